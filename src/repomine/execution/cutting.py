"""Where a history is cut: ahead by predicted seconds, and again by measured ones when a job runs long.

A job that stops early keeps the rows of the commits that it has mined. The rest become ranges of its own,
which follow it in the order of rows. So the tables are the same wherever it stops.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from repomine.execution import walking
from repomine.execution.context import JobContext
from repomine.execution.ranges import Range, Share
from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.history import changes, commit_sizes
from repomine.model.selection import CommitChoice, SnapshotRef
from repomine.scheduling.range_sizes import CEILING, FLOOR, cut
from repomine.workflow import steps

FEWEST_FILES = 16
_MOST_UNITS = 2000
"""Commits or snapshots of usual weight in one job."""
_CHEAP_COMMITS = 128
"""The shortest range of commits that cost next to nothing."""
_UNTIMED_COMMITS = 8
"""The shortest range of commits whose cost is unknown."""
_SHARES_A_SLOT = 8
_FILES_A_SNAPSHOT = 250
"""A job starts by reading a whole tree. So many of its files cost as much as one more snapshot."""
_FIXED = 0.25
"""The share of a usual commit's cost that even an empty one has."""
_LATE = 4
"""A job is late after so many times its predicted seconds."""


class Cost(Struct, frozen=True):
    """What earlier jobs have shown of one walk."""

    seconds: float
    """For one commit or snapshot."""
    feature: str = "files"
    """What tells best which commits cost more than others."""
    timed_here: bool = False
    """Whether this worker's own speed at it is known."""


class Crowd(Struct, frozen=True):
    """What a repository shares the run with."""

    slots: int = 1
    repositories: int = 1
    surveyed: int = 0
    """The repositories whose lengths are known."""
    units: dict[int, int] = {}
    """The commits or snapshots that those have to mine, by walk."""

    def others(self, walk: int, own: int) -> float:
        """The units of all other histories. One that is unknown is taken to be as long as the mean."""
        known = self.units.get(walk, 0)
        unsurveyed = max(0, self.repositories - self.surveyed - 1)
        mean = (known + own) / (self.surveyed + 1)
        return known + unsurveyed * mean


class Cutter:
    def __init__(self, job: JobContext, crowd: Crowd, costs: dict[int, Cost]) -> None:
        self.job = job
        self.crowd = crowd
        self.costs = costs

    def ranges(self, walk: int, units: list[Any]) -> list[Range]:
        slots = self.crowd.slots
        cost = self.costs.get(walk)
        floor: float = 1
        if not isinstance(self.job.plan.nodes[walk].step, CommitChoice):
            if slots > 1 and len(units) > 1:
                floor += self.files(walk, units[-1]) // _FILES_A_SNAPSHOT
        elif self._is_cheap(walk):
            floor = _CHEAP_COMMITS  # What it cost last time says only how much the index had then.
        else:
            floor = min(_CHEAP_COMMITS, FLOOR / cost.seconds) if cost else _UNTIMED_COMMITS
            slots = max(2, slots)  # Even one slot needs early results, to tell the time left.
        ceiling = max(floor, CEILING / cost.seconds) if cost else _MOST_UNITS
        return self.cut(walk, units, slots, self.crowd.others(walk, len(units)), floor, ceiling)

    def ranges_to_fill(self, node: int, commits: list[CommitRef], floor: int) -> list[Range]:
        """Of the commits that the index lacks for an ordered task."""
        others = self.crowd.others(node, len(commits))
        return self.cut(node, commits, self.crowd.slots, others, floor, _MOST_UNITS)

    def cut(
        self, walk: int, units: list[Any], slots: int, others: float, floor: float, ceiling: float
    ) -> list[Range]:
        """`others`, `floor` and `ceiling` count units of usual weight."""
        floor = max(floor, self._fewest_for_slow_steps(walk))
        ceiling = max(ceiling, floor)
        known = self._amounts(walk, units)
        sizes = known.get(self.costs[walk].feature if walk in self.costs else "files")
        if sizes:
            scale = (1 - _FIXED) * len(sizes) / sum(sizes)
            weights = [_FIXED + size * scale for size in sizes]
        else:
            weights = [1.0] * len(units)
        ranges = []
        for part in cut(weights, slots, others, floor, min(ceiling, _MOST_UNITS)):
            totals = {feature: max(1, round(sum(by_unit[part]))) for feature, by_unit in known.items()}
            ranges.append(Range(walk, units[part], amounts=totals))
        return ranges

    def shares(self, walk: int, tip: SnapshotRef) -> list[Range]:
        """Share out one snapshot's files, unless an aggregate of them must be completed in one job."""
        plan = self.job.plan
        wanted = math.ceil(_SHARES_A_SLOT * self.crowd.slots / self.crowd.repositories)
        after_files = (node for listing in self._listings(walk) for node in plan.below(listing))
        folds = [node for node in after_files if isinstance(plan.nodes[node].step, steps.GroupBy)]
        if self.crowd.slots == 1 or wanted == 1 or not all(map(plan.is_open, folds)):
            return []
        files = self.files(walk, tip)
        count = min(wanted, files // max(FEWEST_FILES, self._fewest_for_slow_steps(walk)))
        return [
            Range(walk, [tip], Share(number, count), amounts={"files": files // count})
            for number in range(count)
        ]

    def only_files(self, walk: int) -> bool:
        return self._listings(walk) == self.job.plan.children[walk]

    def files(self, walk: int, snapshot: SnapshotRef) -> int:
        """The most files that one step after this walk sees in a snapshot."""
        nodes = self._listings(walk)
        if not nodes:
            return 0
        listing = next(changes.deltas(self.job.access.history, [snapshot.id]))
        if isinstance(listing, GitError):
            return 0
        return max(len(walking.matching(self.job, node, listing)) for node in nodes)

    def _listings(self, walk: int) -> list[int]:
        plan = self.job.plan
        return [node for node in plan.children[walk] if isinstance(plan.nodes[node].step, steps.ListFiles)]

    def _fewest_for_slow_steps(self, walk: int) -> int:
        """A shorter job could not make as many calls at once as it may."""
        plan = self.job.plan
        slow = [node for node in plan.below(walk) if plan.is_slow(node)]
        return min(_MOST_UNITS, max(map(plan.at_once, slow), default=0))

    def _is_cheap(self, walk: int) -> bool:
        return all(task.declared.cheap for task in self.job.plan.tasks(walk))

    def _amounts(self, walk: int, units: Sequence[Any]) -> dict[str, list[float]]:
        choice = self.job.plan.nodes[walk].step
        # For a cheap walk, reading the index would cost about as much as the work.
        if not isinstance(choice, CommitChoice) or self.crowd.slots == 1 or self._is_cheap(walk):
            return {}
        commits = [unit.on_first_parent() for unit in units] if choice.first_parent else units
        return commit_sizes.known(self.job.access.history.index, commits)


class _Milestone(NamedTuple):
    units: int
    seconds: float


class Stint:
    """One job's way through its units. It ends early if slots are about to idle, or if it is late."""

    def __init__(self, cutter: Cutter, walk: int, units: list[Any]) -> None:
        self.done = len(units)
        self.rest: list[Range] = []
        self._cutter = cutter
        self._walk = walk
        self._units = units
        self._of_commits = isinstance(cutter.job.plan.nodes[walk].step, CommitChoice)
        cost = cutter.costs.get(walk)
        # Until a worker has ended a job, no plan or forecast knows its speed. Commits are cheap to hand back.
        self._is_trial = self._of_commits and not (cost and cost.timed_here)
        predicted = cost.seconds * len(units) if cost and not self._is_trial else 0.0
        self._late_after = min(CEILING, _LATE * max(FLOOR, predicted))
        self._began = time.monotonic()
        self._warm_up: _Milestone | None = None
        """The first units pay for what is read ahead, so they give no rate."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def ends(self, done: int) -> bool:
        """Whether to stop after so many units, and leave the others as `rest`."""
        seconds = self.seconds
        if self._warm_up is None:
            self._warm_up = _Milestone(done, seconds)
            return False
        if seconds < FLOOR / 2:
            return False
        idle_slots = self._cutter.job.watch.slots_for_rest()
        if not idle_slots and seconds <= self._late_after:
            return False
        seconds_a_unit = max(seconds - self._warm_up.seconds, 1e-9) / (done - self._warm_up.units)
        # Each range of snapshots has to start as this one did.
        starting_seconds = 0.0 if self._of_commits else self._warm_up.seconds - seconds_a_unit
        floor = max(FLOOR, 2 * starting_seconds) / seconds_a_unit
        if len(self._units) - done < max(2, 2 * floor):
            return False
        rest = self._cut_rest(done, idle_slots, floor, ceiling=max(floor, CEILING / seconds_a_unit))
        if len(rest) == 1 and seconds < CEILING and not self._is_trial:
            self._late_after = min(CEILING, 2 * seconds)
            return False
        self.done = done
        self.rest = rest
        return True

    def _cut_rest(self, done: int, idle_slots: int, floor: float, ceiling: float) -> list[Range]:
        crowd = self._cutter.crowd
        others = 0.0 if idle_slots else crowd.others(self._walk, len(self._units))
        slots = max(2, idle_slots or crowd.slots)
        return self._cutter.cut(self._walk, self._units[done:], slots, others, floor, ceiling)
