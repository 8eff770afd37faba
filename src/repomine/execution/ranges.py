"""The parts into which a repository's work is cut, and which parts of an earlier run still hold.

The ledger stores a `Range` and its summary as JSON arrays, so a new field goes last and has a default.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from repomine.git.history import CommitRef
from repomine.reuse.basis import Basis


class Share(NamedTuple):
    """One of several equal parts, counted from 0."""

    number: int
    of: int


WHOLE = Share(0, 1)


class Range(Struct, array_like=True):
    walk: int
    """Or a step that reads a tracker or takes rows in order, which has no units of its own."""
    units: list[Any]
    """`CommitRef`s or `SnapshotRef`s."""
    share: Share = WHOLE
    """Of a lone snapshot's files, or of a tracker's records."""
    amounts: dict[str, int] = {}
    """Its `files` and `lines`, where they are known beforehand."""
    tiers: tuple[str, ...] = ()
    """With any, the job only fills these tiers of the index for its commits, ahead of an ordered task."""
    restarts: int = 0
    """How often the ordered task has been ended to have the index filled."""

    def commits(self) -> list[CommitRef]:
        return [CommitRef(id, time, tuple(parents)) for id, time, parents in self.units]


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
        summary = cls(part.walk, len(part.units), amounts=part.amounts)
        if part.share == WHOLE and part.units:
            summary.first = _digest(part.units[:1])
            summary.digest = _digest(part.units)
        return summary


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
    by_first_unit = {known.summary.first: known for known in earlier if holds(known.basis)}
    new_from = 0
    place = 0
    while by_first_unit and place < len(units):
        known = by_first_unit.get(_digest(units[place : place + 1]))
        if not known or _digest(units[place : place + known.summary.length]) != known.summary.digest:
            place += 1
            continue
        if new_from < place:
            yield slice(new_from, place), None
        new_from = place + known.summary.length
        yield slice(place, new_from), known
        del by_first_unit[known.summary.first]
        place = new_from
    if new_from < len(units):
        yield slice(new_from, len(units)), None


def _digest(units: Sequence[Any]) -> str:
    return hashlib.blake2b(msgspec.json.encode(units), digest_size=12).hexdigest()
