"""What a snapshot's dependency files declare, and how a commit changed that, as rows.

Dependency files inherit from and include one another, so a commit can change what a file declares without
touching it. The inventory of a commit's files is therefore carried from each commit to the next, and reads
again only what the changed paths can affect.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import zip_longest

import repomine as rm
from repomine.code import packages
from repomine.code.packages import Dependency, Malformed
from repomine.git.process import text
from repomine.model import globs
from repomine.model.listing import Listing


@dataclass
class DeclaredDependency:
    """One entry of a dependency file. It is a row of the study `dependencies`.

    path: the file that declares it.
    ecosystem: such as `pypi` or `npm`.
    package: the package's name, or None for a URL or a folder that does not name it.
    requirement: the versions that are asked for.
    scope: a `DependencyScope`.
    """

    path: str
    ecosystem: str
    package: str | None
    requirement: str | None
    scope: str


@dataclass
class DependencyEvent:
    """What one commit did to one dependency.

    path, ecosystem, package, scope: as in `DeclaredDependency`.
    event: `added`, `changed` or `removed`.
    before, after: the requirement before and after the commit.
    """

    path: str
    ecosystem: str
    package: str | None
    scope: str
    event: str
    before: str | None
    after: str | None
    incomplete: bool
    """Whether an unreadable part of the file changed too, so that the package may only seem to change."""


class _DependencyFiles:
    """One commit's files, and what they declare."""

    def __init__(self, listing: Listing, options: rm.PathOptions) -> None:
        from repomine.code.packages.inventory import GLOBS, Inventory  # The readers are slow to import.

        self.listing = listing
        self._options = options
        self._stored_paths = {text(path): path for path in listing.contents}
        unwanted = rm.PathOptions(skip_vendored=options.skip_vendored).globs
        self._matches = globs.matcher((*GLOBS, *unwanted))
        self.inventory = Inventory(self._matches, options.keeps, self._find, self._skips)
        self.inventory.update(self._stored_paths.keys())

    def advance(self, child: rm.Commit) -> dict[str, list[Dependency | Malformed]]:
        """Go on to a child. Gives the former entries of the files that it may have changed."""
        changed = {text(path): path for path in child.apply_to(self.listing, will_read=self._matches)}
        self._stored_paths.update(changed)
        return self.inventory.update(changed.keys())

    def _find(self, paths: Set[str]) -> list[rm.File]:
        return self.listing.files(
            self._stored_paths[path] for path in sorted(paths) if path in self._stored_paths
        )

    def _skips(self, path: str) -> bool:
        return not all(map(self._options.keeps_file, self._find({path})))


def dependencies_in(
    snapshot: rm.Snapshot, options: rm.PathOptions | None = None
) -> Iterator[DeclaredDependency | rm.Failure]:
    """Give each entry of a snapshot's dependency files, and a `Failure` for what cannot be read.

    The files are read together, since they inherit from and include one another.
    """
    files = _DependencyFiles(snapshot.listing(), options or rm.PathOptions())
    for path, entries in sorted(files.inventory.entries.items()):
        for entry in entries:
            if isinstance(entry, Dependency):
                yield DeclaredDependency(
                    path=path,
                    ecosystem=entry.ecosystem,
                    package=entry.package,
                    requirement=entry.requirement,
                    scope=entry.scope,
                )
            else:
                yield _failure(entry, path)


def dependency_events(
    commit: rm.Commit, options: rm.PathOptions | None = None
) -> Iterator[DependencyEvent | rm.Failure]:
    """Give the dependencies that a commit added, changed or removed, compared with its first parent.

    A `Failure` is given only at the commit that brought the problem.
    """
    options = options or rm.PathOptions()
    parent = commit.parents[0] if commit.parents else None
    key = _DependencyFiles, options
    files = commit.carried.pop(key, None)  # An error must not leave half a step behind.
    if files is None or files.listing.commit != parent:
        listing = commit.listing_before()
        with listing.off_the_clock():
            files = _DependencyFiles(listing, options)
    entries_before = files.advance(commit)
    entries_after = {path: files.inventory.entries.get(path, []) for path in entries_before}
    commit.carried[key] = files

    for path, old in entries_before.items():
        new = entries_after[path]
        if old == new:
            continue
        old_problems = _problems(old)
        new_problems = _problems(new)
        for description, problem in new_problems.items():
            if description not in old_problems:
                yield _failure(problem, path)
        yield from _events(path, old, new, incomplete=old_problems.keys() != new_problems.keys())


def _events(
    path: str, old: Sequence[Dependency | Malformed], new: Sequence[Dependency | Malformed], incomplete: bool
) -> Iterator[DependencyEvent]:
    old_requirements = _requirements(old)
    new_requirements = _requirements(new)
    for key in sorted(old_requirements.keys() | new_requirements.keys()):
        ecosystem, package, scope = key
        gone = sorted((old_requirements[key] - new_requirements[key]).elements())
        come = sorted((new_requirements[key] - old_requirements[key]).elements())
        pairs: Iterable[tuple[str | None, str | None]]
        if package:
            pairs = zip_longest(gone, come)
        else:  # Two URLs without a name need not be one package.
            pairs = [*((before, None) for before in gone), *((None, after) for after in come)]
        for before, after in pairs:
            yield DependencyEvent(
                path=path,
                ecosystem=ecosystem,
                package=package or None,
                scope=scope,
                event=_event(before, after),
                before=before or None,
                after=after or None,
                incomplete=incomplete,
            )


def _requirements(
    entries: Sequence[Dependency | Malformed],
) -> defaultdict[tuple[str, str, str], Counter[str]]:
    """By ecosystem, package and scope. A file can ask for one package several times."""
    found: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for entry in entries:
        if isinstance(entry, Dependency):
            found[entry.ecosystem, entry.package or "", entry.scope][entry.requirement or ""] += 1
    return found


def _event(before: str | None, after: str | None) -> str:
    if before is None:
        return "added"
    return "removed" if after is None else "changed"


def _problems(entries: Sequence[Dependency | Malformed]) -> dict[str, Malformed]:
    """By what stays the same when lines move."""
    problems = [entry for entry in entries if isinstance(entry, Malformed)]
    return {re.sub(r"\b(line|char) +\d+", "", str(problem)): problem for problem in problems}


def _failure(problem: Malformed, path: str) -> rm.Failure:
    verdict = "not read" if isinstance(problem, packages.Unread) else "malformed"
    return rm.Failure(f"{verdict}: {problem}", path, lasting=True)
