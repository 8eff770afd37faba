"""The parts into which a repository's work is cut, and which parts of an earlier run still hold."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from repomine.reuse.basis import Basis


class Range(Struct, array_like=True):
    walk: int
    """Or a step that takes rows in order, which has no units."""
    units: list[Any]
    """`CommitRef`s or `SnapshotRef`s."""
    share: tuple[int, int] = (0, 1)
    """Which part of a lone snapshot's files, and of how many."""
    amounts: dict[str, int] = {}
    """Its `files` and `lines`, where they are known beforehand."""


class RangeSummary(Struct, array_like=True):
    """What the ledger knows of a range without opening it."""

    walk: int
    length: int
    first: str = ""
    """The digest of its first unit."""
    digest: str = ""
    kept: int | None = None
    """The earlier job whose rows it has. No `Range` is sent for it."""
    amounts: dict[str, int] = {}

    @classmethod
    def of(cls, part: Range) -> "RangeSummary":
        if part.share != (0, 1) or not part.units:
            return cls(part.walk, len(part.units), amounts=part.amounts)
        return cls(
            part.walk, len(part.units), _digest(part.units[:1]), _digest(part.units), None, part.amounts
        )


class EarlierRange(Struct, array_like=True):
    """One that was mined with no failure that another try might mend."""

    job: int
    summary: RangeSummary
    basis: Basis
    """What its rows depend on in the pin, besides its commits."""


def stretches(
    units: Sequence[Any], earlier: Sequence[EarlierRange], holds: Callable[[Basis], bool]
) -> Iterator[tuple[slice, EarlierRange | None]]:
    """Divide a walk into the earlier ranges that still hold, and the stretches between those."""
    starts = {known.summary.first: known for known in earlier if holds(known.basis)}
    new = at = 0
    while starts and at < len(units):
        found = starts.get(_digest(units[at : at + 1]))
        if found and _digest(units[at : at + found.summary.length]) == found.summary.digest:
            if new < at:
                yield slice(new, at), None
            new = at + found.summary.length
            yield slice(at, new), starts.pop(found.summary.first)
            at = new
        else:
            at += 1
    if new < len(units):
        yield slice(new, len(units)), None


def _digest(units: Sequence[Any]) -> str:
    return hashlib.blake2b(msgspec.json.encode(units), digest_size=12).hexdigest()
