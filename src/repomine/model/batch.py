"""Reads ahead along a list of commits, so that what one of them asks for is there for the next ones."""

import threading
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from repomine.git.diffs import Diff
from repomine.git.history import CommitRef, Recorded
from repomine.git.process import GitError
from repomine.history import changes, people
from repomine.history.ancestry import Inheritance, ancestries
from repomine.history.changes import LineCounts
from repomine.model.access import BATCH, Access
from repomine.model.blob_reader import BlobReader

if TYPE_CHECKING:
    from repomine.model.blame import BlameFlags, Blamer

WINDOW = 256


class Window:
    """Some commits' changes."""

    def __init__(self, access: Access, commits: Sequence[CommitRef], renames: bool) -> None:
        self.access, self.renames = access, renames
        self._merges = [len(commit.parents) > 1 for commit in commits]
        self._counts: dict[int, LineCounts] = {}
        self._asked = Counter[bool]()
        self._lock = threading.Lock()
        with access.off_the_clock():
            self.diffs = diffs = changes.changes(access.history, commits, renames)
        self.blobs = BlobReader(
            access, lambda: [id for it in diffs if isinstance(it, Diff) for id in it.blobs()]
        )

    def counts(self, place: int) -> LineCounts:
        if place not in self._counts:
            with self._lock:
                if place not in self._counts:  # Another thread may have counted it while we waited.
                    self._count_from(place)
        return self._counts[place]

    def _count_from(self, place: int) -> None:
        # A task that reads the counts of plain commits may never read those of merges, which are costly.
        alike = self._by_kind[self._merges[place]]
        passed = bisect(alike, place)
        self._asked[self._merges[place]] += 1
        # One that has skipped most commits so far will skip most of the rest.
        is_dense = 3 * self._asked[self._merges[place]] >= passed
        wanted = alike[passed - 1 :] if is_dense else [place]
        self._counts |= self.count(at for at in wanted if at not in self._counts)

    @cached_property
    def _by_kind(self) -> dict[bool, list[int]]:
        """The places of the merges that have changes, and of the other commits that do."""
        filled = [at for at, diff in enumerate(self.diffs) if isinstance(diff, Diff) and diff.paths]
        return {kind: [at for at in filled if self._merges[at] == kind] for kind in (False, True)}

    def count(self, places: Iterable[int]) -> dict[int, LineCounts]:
        diffs = {
            place: diff for place in places if isinstance(diff := self.diffs[place], Diff) and diff.paths
        }
        with self.access.off_the_clock():
            return dict(
                zip(diffs, changes.line_counts(self.access.history, list(diffs.values())), strict=True)
            )


class Batch:
    """With `first_parent`, each merge stands for its branch."""

    def __init__(self, access: Access, commits: Sequence[CommitRef], first_parent: bool = False) -> None:
        self.access, self.commits, self.first_parent = access, commits, first_parent
        self.blamers: dict[BlameFlags, Blamer] = {}
        self.blaming = threading.Lock()
        """Held by the thread that uses one of the `blamers`."""
        self._lock = threading.Lock()
        self._windows: dict[bool, tuple[int, Window]] = {}
        self._ancestries: dict[bool, tuple[int, list[Inheritance | GitError]]] = {}

    @cached_property
    def recorded(self) -> list[Recorded]:
        with self.access.off_the_clock():
            return people.recorded(self.access.history, self.commits)

    def window(self, place: int, renames: bool) -> Window:
        """The commit is at `place % WINDOW` in it."""
        start = place - place % WINDOW
        with self._lock:
            known = self._windows.get(renames)
            if known is None or known[0] != start:
                known = start, Window(self.access, self._compared(start), renames)
                self._windows[renames] = known
        return known[1]

    def ancestry(self, place: int, whitespace: bool) -> Inheritance | GitError:
        start, history = place - place % WINDOW, self.access.history
        with self._lock:
            if (known := self._ancestries.get(whitespace)) is None or known[0] != start:
                shown = history.as_blamed(self._compared(start))
                with self.access.off_the_clock():
                    known = self._ancestries[whitespace] = start, ancestries(history, shown, whitespace)
        return known[1][place - start]

    def _compared(self, start: int) -> Sequence[CommitRef]:
        some = self.commits[start : start + WINDOW]
        return [commit.on_first_parent() for commit in some] if self.first_parent else some


def batches(access: Access, commits: Iterable[CommitRef], first_parent: bool) -> Iterator[Batch]:
    rest, size = iter(commits), access.first_batch
    while some := list(islice(rest, size)):
        yield Batch(access, some, first_parent)
        size = min(4 * size, BATCH)
