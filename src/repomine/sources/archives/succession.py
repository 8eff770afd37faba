"""The versions of a project that has only archives: their tags, and which follows which.

Versions follow each other by date, and those of one date by their numbers. A backport is the exception: 1.4.9
that came out after 2.0 follows 1.4.8, on a line of its own. In a single line it would seem to undo all of
2.0, and the next version to write it all again. Commit ids rest on these rules, so they must not change.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.sources.source import Archive, Source

MAX_VERSIONS = 10_000
"""Of one project."""

_NOT_IN_A_TAG = re.compile(r"[\s\x00-\x1f\x7f~^:?*\[\\/]+|@\{|\.(?=\.|$|lock$)|^[.-]|^@$")
_NUMBERS = re.compile(r"\d{1,18}(\.\d{1,18})+|^v?\d{1,18}(?!\.?\d)")
_PRERELEASE = re.compile(r"[-_.]?(?P<stage>dev|alpha|beta|pre|rc|[abm](?=\d))", re.IGNORECASE)
_STAGES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "m": 3, "pre": 3, "rc": 4}
_FINAL = 5


class Successor(NamedTuple):
    archive: Archive
    parent: Archive | None
    is_backport: bool


def tag_of(version: str) -> str:
    """The version, with `_` for whatever git allows in no tag's name."""
    return _NOT_IN_A_TAG.sub("_", version)


def history(name: str, archives: Iterable[Archive]) -> Source:
    """The repository of these versions. Its `location` is a file's, if any is one, and else the newest's."""
    by_tag: dict[str, Archive] = {}
    for archive in archives:
        if by_tag.setdefault(archive.tag, archive) != archive:
            raise UsageError(f"{name!r} has two archives or two dates for version {archive.tag!r}")
    if len(by_tag) > MAX_VERSIONS:
        raise UsageError(f"{name!r} has more than the limit of {MAX_VERSIONS:,} versions")
    ordered = sorted(by_tag.values(), key=_order)
    files = [archive for archive in ordered if archive.is_file]
    location = (files or ordered)[-1].location
    return Source(key=f"(versions)/{name}", name=name, location=location, archives=tuple(ordered))


def successors(archives: Iterable[Archive]) -> Iterator[Successor]:
    """Parents first. The last that is no backport is the tip."""
    earlier: dict[tuple[int, ...], Archive] = {}
    """The latest version with these numbers."""
    tip: Archive | None = None
    for archive in sorted(archives, key=_order):
        numbers = _numbers(archive.tag)
        below = []
        if tip and numbers and numbers < _numbers(tip.tag):
            # Without an earlier version of its series, the project has only begun to count anew.
            below = [other for other in earlier if other[:1] == numbers[:1] and other <= numbers]
        if below:
            yield Successor(archive, parent=earlier[max(below)], is_backport=True)
        else:
            yield Successor(archive, parent=tip, is_backport=False)
            tip = archive
        earlier[numbers] = archive


def _numbers(tag: str) -> tuple[int, ...]:
    """`v1.4.0rc2` gives 1 and 4, as `1.4` does."""
    found = _NUMBERS.search(tag)
    numbers = [int(number) for number in re.findall(r"\d+", found[0])] if found else []
    while len(numbers) > 1 and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)


def _order(archive: Archive) -> tuple[int, tuple[int, ...], int, str, str]:
    numbers = _NUMBERS.search(archive.tag)
    prerelease = _PRERELEASE.match(archive.tag, numbers.end()) if numbers else None
    stage = _STAGES[prerelease["stage"].lower()] if prerelease else _FINAL
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), archive.tag)
    return archive.time or 0, _numbers(archive.tag), stage, padded, archive.tag
