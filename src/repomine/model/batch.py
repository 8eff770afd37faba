"""Reads ahead along a list of commits, so that what one of them asks for is there for the next ones.

A batch reads its commits' authors and messages all at once. Changes take more room, so it holds those of one
window of commits at a time. Git rebuilds an old version of a file from the newer ones, and begins again for
each window. So where the commits are read one after another, a window is as long as there is room for.
"""

import threading
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from repomine.git.diffs import Diff
from repomine.git.history import CommitRef, Recorded
from repomine.git.process import GitError
from repomine.history import authors, changes
from repomine.history.changes import LineCounts
from repomine.history.reader import sure
from repomine.model.access import BATCH, Access
from repomine.model.blob_reader import BlobReader

WINDOW = 256
"""The commits of a short window. A long one grows by so many."""
_FILES_IN_A_LONG_WINDOW = 20_000
_AHEAD = 16
"""Lines are counted ahead for at most so many times the commits that a task has asked for."""


@dataclass
class _Asking:
    """How often a batch's line counts have been read, by whether the commits are merges."""

    asked: Counter[bool] = field(default_factory=Counter)
    offered: Counter[bool] = field(default_factory=Counter)
    """The commits with changes in the windows so far."""


class Window:
    """The changes of some commits in a row. Each commit is named by its place in the batch."""

    def __init__(self, batch: "Batch", start: int, is_long: bool, renames: bool, asking: _Asking) -> None:
        access = batch.access
        self.access = access
        self.renames = renames
        self.diffs: dict[int, Diff | GitError] = {}
        self.end = start
        self._is_merge: dict[int, bool] = {}
        self._counts: dict[int, LineCounts] = {}
        self._unasked: dict[int, LineCounts] = {}
        """Those that were counted ahead."""
        self._asking = asking
        self._lock = threading.Lock()
        files = self._grow(batch)
        while is_long and files < _FILES_IN_A_LONG_WINDOW and self.end < len(batch.commits):
            files += self._grow(batch)
        self._passed_before = asking.offered.copy()
        asking.offered.update({is_merge: len(places) for is_merge, places in self._with_changes.items()})
        readable = [diff for diff in self.diffs.values() if isinstance(diff, Diff)]
        self.blobs = BlobReader(access, lambda: [id for diff in readable for id in diff.blobs()])

    def counts(self, place: int) -> LineCounts:
        if place not in self._counts:
            with self._lock:
                if place not in self._counts:  # Another thread may have counted it while we waited.
                    self._asking.asked[self._is_merge[place]] += 1
                    if place not in self._unasked:
                        self._count_from(place)
                    self._counts[place] = self._unasked.pop(place)
        return self._counts[place]

    def count(self, places: Iterable[int]) -> dict[int, LineCounts]:
        """The line counts of those of these commits that have changes."""
        diffs = {}
        for place in places:
            diff = self.diffs[place]
            if isinstance(diff, Diff) and diff.paths:
                diffs[place] = diff
        with self.access.off_the_clock():
            counts = changes.line_counts(self.access.history, list(diffs.values()))
        return dict(zip(diffs, counts, strict=True))

    def _grow(self, batch: "Batch") -> int:
        """Take in the next commits, and return how many files they changed."""
        commits = batch.commits[self.end : self.end + WINDOW]
        if batch.first_parent or batch.listed:
            commits = [commit.on_first_parent() for commit in commits]
        with self.access.off_the_clock():
            diffs = changes.changes(self.access.history, commits, self.renames)
        self.diffs.update(enumerate(diffs, self.end))
        self._is_merge.update(enumerate([len(commit.parents) > 1 for commit in commits], self.end))
        self.end += len(commits)
        return sum(len(diff.paths) for diff in diffs if isinstance(diff, Diff))

    def _count_from(self, place: int) -> None:
        # A task that reads the counts of plain commits may never read those of merges, which are costly.
        is_merge = self._is_merge[place]
        alike = self._with_changes[is_merge]
        passed = bisect(alike, place)
        asked = self._asking.asked[is_merge]
        # One that has skipped most commits so far will skip most of the rest.
        is_dense = 2 * asked >= self._passed_before[is_merge] + passed
        ahead = alike[passed : passed + _AHEAD * asked] if is_dense else []
        unknown = [other for other in ahead if other not in self._counts and other not in self._unasked]
        self._unasked |= self.count([place, *unknown])

    @cached_property
    def _with_changes(self) -> dict[bool, list[int]]:
        """The places of the commits that have changes, by whether they are merges."""
        places: dict[bool, list[int]] = {False: [], True: []}
        for place, diff in self.diffs.items():
            if isinstance(diff, Diff) and diff.paths:
                places[self._is_merge[place]].append(place)
        return places


class Batch:
    """With `first_parent`, each merge stands for its branch. `bots` are the user's patterns for bots.

    So does a merge among `listed` commits, though blame then still looks into branches.
    """

    def __init__(
        self,
        access: Access,
        commits: Sequence[CommitRef],
        first_parent: bool = False,
        bots: tuple[str, ...] = (),
        listed: bool = False,
    ) -> None:
        self.access = access
        self.commits = commits
        self.first_parent = first_parent
        self.bots = bots
        self.listed = listed
        self.carried: dict[Hashable, Any] = {}
        """What the work on one commit leaves for the next ones."""
        self._lock = threading.Lock()
        self._asking: dict[bool, _Asking] = defaultdict(_Asking)
        self._windows: dict[bool, Window] = {}

    @cached_property
    def recorded(self) -> list[Recorded]:
        with self.access.off_the_clock():
            return authors.recorded(self.access.history, self.commits)

    def window(self, place: int, renames: bool, reads_on: bool = False) -> Window:
        """One with the commit at this place. `reads_on` says that the later commits will be read too."""
        with self._lock:
            window = self._windows.get(renames)
            if window is None or place not in window.diffs:
                start = place - place % WINDOW
                is_long = reads_on or (window is not None and window.end == start)
                window = Window(self, start, is_long, renames, self._asking[renames])
                self._windows[renames] = window
        return window

    def diff(self, place: int, renames: bool) -> Diff:
        """One commit's changes. Raises `GitError` if they cannot be read."""
        return sure(self.window(place, renames).diffs[place])


def batches(
    access: Access,
    commits: Iterable[CommitRef],
    first_parent: bool,
    bots: tuple[str, ...] = (),
    listed: bool = False,
) -> Iterator[Batch]:
    """They grow, so that the first commit comes soon and the later ones cheaply."""
    rest = iter(commits)
    size = access.first_batch
    while some := list(islice(rest, size)):
        yield Batch(access, some, first_parent, bots, listed)
        size = min(4 * size, BATCH)
