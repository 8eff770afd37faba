"""How a commit changed what the dependency files declare.

A declaration that is no longer seen is not always gone. If its file got a part that cannot be read, it may
stand in that part. If its file was deleted, it may stand in another of its ecosystem that got such a part, as
when a build moves to another tool. It is then `unreadable` and not `removed`. One that appears when such a
part disappears is likewise `readable` and not `added`. One that leaves a file and enters another, for the
same purpose, has `moved`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import repomine as rm

from .declarations import DeclaredDependency, DependencyFiles, FileContents


@dataclass
class DependencyEvent:
    """What one commit did to one dependency.

    path, ecosystem, package, scope, role, own: as in `DeclaredDependency`.
    event: `added`, `changed`, `moved` or `removed`. It is `unreadable` if the declaration may still be there,
        in what cannot be read, and `readable` if it may have been there before.
    before, after: the requirement before and after the commit.
    incomplete: whether an unreadable part of the file changed too, so that the package may only seem to
        change.
    old_path: the file that a `moved` declaration has left.
    """

    path: str
    ecosystem: str
    package: str | None
    scope: str
    event: str
    before: str | None
    after: str | None
    incomplete: bool
    role: str
    own: bool
    old_path: str | None = None


class _Difference:
    """What only one side of a commit has, in the files that the commit may have changed."""

    def __init__(
        self, side: Mapping[str, FileContents], other: Mapping[str, FileContents], files: DependencyFiles
    ) -> None:
        self._side = side
        self.problems = {path: _without(side[path], other[path]) for path in side}
        self._kinds_with_problems = {files.kind(path) for path, found in self.problems.items() if found}
        self._packages = {(row.ecosystem, row.package) for found in side.values() for row in _rows(found)}

    def may_hide(self, row: DeclaredDependency) -> bool:
        """Whether a declaration of the other side may stand in what cannot be read of this one."""
        if self.problems[row.path]:
            return True
        has_moved = (row.ecosystem, row.package) in self._packages
        is_replaced = not self._side[row.path] and (row.ecosystem, row.role) in self._kinds_with_problems
        return is_replaced and not has_moved


def dependency_events(
    commit: rm.Commit, options: rm.PathOptions | None = None
) -> Iterator[DependencyEvent | rm.Failure]:
    """Give the dependencies that a commit added, changed, moved or removed, compared with its first parent.

    A `Failure` is given only at the commit that brought the problem.
    """
    options = options or rm.PathOptions()
    parent = commit.parents[0] if commit.parents else None
    key = DependencyFiles, options
    files = commit.carried.pop(key, None)  # An error must not leave half a step behind.
    if files is None or files.listing.commit != parent:
        listing = commit.listing_before()
        with listing.off_the_clock():
            files = DependencyFiles(listing, options)
    old = files.advance(commit)
    new = {path: files.contents(path) for path in old}
    commit.carried[key] = files

    before = _Difference(old, new, files)
    after = _Difference(new, old, files)
    for path in old:
        yield from after.problems[path]
    yield from _with_moves(list(_events_by_file(old, new, before, after)))


def _events_by_file(
    old: Mapping[str, FileContents], new: Mapping[str, FileContents], before: _Difference, after: _Difference
) -> Iterator[DependencyEvent]:
    for path in old:
        for gone, come in _pairs(_rows(old[path]), _rows(new[path])):
            if gone and come:
                row = come
                event = "changed"
            elif come:
                row = come
                event = "readable" if before.may_hide(come) else "added"
            else:
                assert gone
                row = gone
                event = "unreadable" if after.may_hide(gone) else "removed"
            yield DependencyEvent(
                path=path,
                ecosystem=row.ecosystem,
                package=row.package,
                scope=row.scope,
                event=event,
                before=gone.requirement if gone else None,
                after=come.requirement if come else None,
                incomplete=event in ("readable", "unreadable")
                or bool(before.problems[path] or after.problems[path]),
                role=row.role,
                own=row.own,
            )


def _with_moves(events: list[DependencyEvent]) -> list[DependencyEvent]:
    """Make one event of a removal and an addition of the same package, with the same scope and role."""
    places: defaultdict[tuple[_Purpose, str], list[int]] = defaultdict(list)
    for place, event in enumerate(events):
        if event.package and event.event in ("added", "removed"):
            places[_purpose(event), event.role].append(place)

    remaining = dict(enumerate(events))
    for alike in places.values():
        # In the order of their requirements, so that those which stay the same tend to meet.
        alike.sort(key=lambda place: events[place].before or events[place].after or "")
        removals = [place for place in alike if events[place].event == "removed"]
        additions = [place for place in alike if events[place].event == "added"]
        for removal, addition in zip(removals, additions, strict=False):
            gone = remaining.pop(removal)
            come = events[addition]
            incomplete = gone.incomplete or come.incomplete
            remaining[addition] = replace(
                come, event="moved", before=gone.before, old_path=gone.path, incomplete=incomplete
            )
    return list(remaining.values())


class _Purpose(NamedTuple):
    """What stays the same when a declaration is changed."""

    ecosystem: str
    package: str
    scope: str


def _pairs(
    old: list[DeclaredDependency], new: list[DeclaredDependency]
) -> Iterator[tuple[DeclaredDependency | None, DeclaredDependency | None]]:
    """Each declaration that only one version of a file has, beside any that took its place."""
    gone = _only_in(old, new)
    come = _only_in(new, old)
    for purpose in sorted(gone.keys() | come.keys()):
        if purpose.package:
            yield from zip_longest(gone[purpose], come[purpose])
        else:  # Two URLs without a name need not be one package.
            yield from zip_longest(gone[purpose], [])
            yield from zip_longest([], come[purpose])


def _only_in(
    rows: list[DeclaredDependency], others: list[DeclaredDependency]
) -> defaultdict[_Purpose, list[DeclaredDependency]]:
    """A file can ask for one package several times, and each time counts."""
    unmatched = Counter((_purpose(row), row.requirement) for row in others)
    found = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.requirement or ""):
        purpose = _purpose(row)
        if unmatched[purpose, row.requirement]:
            unmatched[purpose, row.requirement] -= 1
        else:
            found[purpose].append(row)
    return found


def _purpose(row: DeclaredDependency | DependencyEvent) -> _Purpose:
    return _Purpose(ecosystem=row.ecosystem, package=row.package or "", scope=row.scope)


def _rows(contents: FileContents) -> list[DeclaredDependency]:
    return [found for found in contents if isinstance(found, DeclaredDependency)]


def _without(contents: FileContents, others: FileContents) -> list[rm.Failure]:
    """The failures that only the first has."""
    known = _failures(others)
    return [failure for reason, failure in _failures(contents).items() if reason not in known]


def _failures(contents: Iterable[DeclaredDependency | rm.Failure]) -> dict[str, rm.Failure]:
    """By what stays the same when lines move."""
    failures = [found for found in contents if isinstance(found, rm.Failure)]
    return {re.sub(r"\b(line|char) +\d+", "", failure.reason): failure for failure in failures}
