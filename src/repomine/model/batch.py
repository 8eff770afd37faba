"""Reads ahead along a list of commits, so that what one of them asks for is there for the next ones.

A batch reads its commits' authors and messages all at once. Changes take more room, so it holds those of one
window of commits at a time.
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
from repomine.history import authors, changes
from repomine.history.changes import LineCounts
from repomine.history.reader import sure
from repomine.model.access import BATCH, Access
from repomine.model.blob_reader import BlobReader

WINDOW = 256
_AHEAD = 16
"""Lines are counted ahead for at most so many times the commits that a task has asked for."""


@dataclass
class _Asking:
    """How often a batch's line counts have been read, by whether the commits are merges."""

    asked: Counter[bool] = field(default_factory=Counter)
    offered: Counter[bool] = field(default_factory=Counter)
    """The commits with changes in the windows so far."""


class Window:
    """Some commits' changes."""

    def __init__(self, access: Access, commits: Sequence[CommitRef], renames: bool, asking: _Asking) -> None:
        self.access = access
        self.renames = renames
        self._is_merge = [len(commit.parents) > 1 for commit in commits]
        self._counts: dict[int, LineCounts] = {}
        self._unasked: dict[int, LineCounts] = {}
        """Those that were counted ahead."""
        self._asking = asking
        self._lock = threading.Lock()
        with access.off_the_clock():
            self.diffs = changes.changes(access.history, commits, renames)
        self._passed_before = asking.offered.copy()
        asking.offered.update({is_merge: len(places) for is_merge, places in self._with_changes.items()})
        readable = [diff for diff in self.diffs if isinstance(diff, Diff)]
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
        for place, diff in enumerate(self.diffs):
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
        self._windows: dict[bool, tuple[int, Window]] = {}

    @cached_property
    def recorded(self) -> list[Recorded]:
        with self.access.off_the_clock():
            return authors.recorded(self.access.history, self.commits)

    def window(self, place: int, renames: bool) -> Window:
        """The commit is at `place % WINDOW` in it."""
        start = place - place % WINDOW
        with self._lock:
            held_start, window = self._windows.get(renames, (None, None))
            if window is None or held_start != start:
                window = Window(self.access, self._compared(start), renames, self._asking[renames])
                self._windows[renames] = start, window
        return window

    def diff(self, place: int, renames: bool) -> Diff:
        """One commit's changes. Raises `GitError` if they cannot be read."""
        return sure(self.window(place, renames).diffs[place % WINDOW])

    def _compared(self, start: int) -> Sequence[CommitRef]:
        commits = self.commits[start : start + WINDOW]
        return (
            [commit.on_first_parent() for commit in commits] if self.first_parent or self.listed else commits
        )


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
