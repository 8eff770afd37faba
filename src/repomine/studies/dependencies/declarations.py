"""What a snapshot's dependency files declare, and how a commit changed that, as rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import zip_longest
from weakref import WeakKeyDictionary

from repomine.code import packages
from repomine.code.packages import Dependency, Malformed
from repomine.git.diffs import REGULAR, Diff
from repomine.git.process import text
from repomine.history import changes
from repomine.history.reader import sure
from repomine.model import globs
from repomine.model.access import Access
from repomine.model.batch import WINDOW, Batch, Window
from repomine.model.blob import File
from repomine.model.blob_reader import BlobReader
from repomine.model.commit import Commit
from repomine.model.repo import Snapshot
from repomine.workflow.options import PathOptions
from repomine.workflow.tasks import Failure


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


class _Tree:
    """One commit's files, and what they declare."""

    def __init__(self, access: Access, commit: str | None, options: PathOptions) -> None:
        from repomine.code.packages.inventory import GLOBS, Inventory  # The readers are slow to import.

        self.commit, self._access = commit, access
        self._window: Window | None = None
        listing = sure(next(changes.deltas(access.history, [commit]))) if commit else []
        self._files = {text(path): (path, id) for path, id, _ in listing if id}
        self._matches = globs.matcher((*GLOBS, *PathOptions(skip_vendored=options.skip_vendored).globs))

        def skips(path: str) -> bool:
            return not all(map(options.keeps_file, self._find({path})))

        self.inventory = Inventory(self._matches, options.keeps, self._find, skips)
        self.inventory.update(self._files.keys())

    def advance(self, commit: Commit) -> dict[str, list[Dependency | Malformed]]:
        """Go on to a child. Gives the former entries of the files that it may have changed."""
        if commit.is_merge and not commit._batch.first_parent:
            diff = sure(changes.paths(self._access.history, [commit._ref.step])[0])
        else:
            window = commit._batch.window(commit._place, renames=False)
            self._fetch_ahead(window)
            diff = sure(window.diffs[commit._place % WINDOW])
        for place, path in enumerate(diff.paths):
            mode, id = diff.new(place)
            if mode in REGULAR:
                self._files[text(path)] = path, id
            else:
                self._files.pop(text(path), None)
        self.commit = commit.id
        return self.inventory.update(set(map(text, diff.paths)))

    def _fetch_ahead(self, window: Window) -> None:
        if self._access.store.fetch and window is not self._window:
            self._window = window
            diffs = (diff for diff in window.diffs if isinstance(diff, Diff))
            sides = (
                it.new(at) for it in diffs for at, path in enumerate(it.paths) if self._matches(text(path))
            )
            self._access.store.require([id for mode, id in sides if mode in REGULAR])

    def _find(self, paths: Set[str]) -> list[File]:
        found = [self._files[path] for path in sorted(paths) if path in self._files]
        reader = BlobReader(self._access, lambda: [id for _, id in found])
        return [File.stored(id, path, reader) for path, id in found]


_LAST: WeakKeyDictionary[Batch, dict[PathOptions, _Tree]] = WeakKeyDictionary()
"""Commits come in order, so each mostly starts from the tree that the one before left."""


def dependencies_in(
    snapshot: Snapshot, options: PathOptions | None = None
) -> Iterator[DeclaredDependency | Failure]:
    """Give each entry of a snapshot's dependency files, and a `Failure` for what cannot be read.

    The files are read together, since they inherit from and include one another.
    """
    tree = _Tree(snapshot._access, snapshot.commit, options or PathOptions())
    for path, entries in sorted(tree.inventory.entries.items()):
        for entry in entries:
            yield (
                DeclaredDependency(path, **vars(entry))
                if isinstance(entry, Dependency)
                else _failure(entry, path)
            )


def dependency_events(
    commit: Commit, options: PathOptions | None = None
) -> Iterator[DependencyEvent | Failure]:
    """Give the dependencies that a commit added, changed or removed, compared with its first parent.

    A `Failure` is given only at the commit that brought the problem.
    """
    options, parent = options or PathOptions(), next(iter(commit.parents), None)
    trees = _LAST.setdefault(commit._batch, {})
    tree = trees.pop(options, None)  # An error must not leave half a step behind.
    if tree is None or tree.commit != parent:
        commit.changes(renames=False)  # Refuses a commit whose parent the repository lacks.
        with commit._batch.access.off_the_clock():
            tree = _Tree(commit._batch.access, parent, options)
    changed = [
        (path, old, tree.inventory.entries.get(path, [])) for path, old in tree.advance(commit).items()
    ]
    trees[options] = tree
    for path, old, new in changed:
        if old != new:
            unread, now_unread = _problems(old), _problems(new)
            yield from (_failure(problem, path) for what, problem in now_unread.items() if what not in unread)
            yield from _events(path, old, new, unread.keys() != now_unread.keys())


def _events(
    path: str, old: Sequence[Dependency | Malformed], new: Sequence[Dependency | Malformed], incomplete: bool
) -> Iterator[DependencyEvent]:
    counts: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for entries, sign in ((old, -1), (new, 1)):
        for it in entries:
            if isinstance(it, Dependency):
                counts[it.ecosystem, it.package or "", it.scope][it.requirement or ""] += sign
    for (ecosystem, package, scope), count in sorted(counts.items()):
        gone, come = sorted((-count).elements()), sorted(count.elements())
        # Two URLs without a name need not be one package.
        for before, after in zip_longest(gone, come if package else [None] * len(gone) + [*come]):
            event = "added" if before is None else "removed" if after is None else "changed"
            yield DependencyEvent(
                path, ecosystem, package or None, scope, event, before or None, after or None, incomplete
            )


def _problems(entries: Sequence[Dependency | Malformed]) -> dict[str, Malformed]:
    """By what stays the same when lines move."""
    return {re.sub(r"\b(line|char) +\d+", "", str(it)): it for it in entries if isinstance(it, Malformed)}


def _failure(problem: Malformed, path: str) -> Failure:
    verdict = "not read" if isinstance(problem, packages.Unread) else "malformed"
    return Failure(f"{verdict}: {problem}", path, lasting=True)
