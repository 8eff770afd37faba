"""Runs one job: the first of a repository, which cuts its history into ranges, or one that follows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from repomine.execution import gathering, ranges, walks
from repomine.execution.context import JobContext
from repomine.execution.cutting import FEWEST_FILES, Cost, Crowd, Cutter, Stint
from repomine.execution.flow import Consumer, Flow
from repomine.execution.gathering import Gathered
from repomine.execution.output import RANGES, Enough
from repomine.execution.ranges import EarlierRange, Range, RangeSummary
from repomine.execution.sinks import JobSinks, report_problems
from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.repo import Repo
from repomine.model.selection import TIP, CommitChoice, SnapshotChoice, SnapshotRef
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.tasks import Failure


class Runner:
    def __init__(self, job: JobContext, crowd: Crowd, costs: dict[int, Cost]) -> None:
        self.sinks = JobSinks(job)
        self.children: list[RangeSummary] = []
        self.units = 0
        """The commits and snapshots that this job has mined itself."""
        self.lengths: dict[int, int] = {}
        """Those that it has found to mine, by walk."""
        self.walked: dict[int, tuple[int, float]] = {}
        """The units and the seconds of each walk that it has done."""
        self._job, self._plan, self._cutter = job, job.plan, Cutter(job, crowd, costs)
        self._rest: list[Range] = []
        self._ordered: list[int] = []

    def first(self, stage: int, earlier: Sequence[EarlierRange]) -> None:
        access = self._job.access
        with suppress(Enough):
            flow = Flow(self._job, self.sinks, self._handlers(stage, earlier))
            flow.feed(stage)(Repo.opened(access), Origin(access.source.name))
            self._gather_here()
        self._finish()

    def part(self, part: Range, gathered: dict[int, Gathered]) -> None:
        with suppress(Enough):
            if isinstance(self._plan.nodes[part.walk].step, steps.InOrder):
                gathering.call_in_order(self._job, self.sinks, part.walk, gathered)
            elif isinstance(self._plan.nodes[part.walk].step, steps.Tracked):
                from repomine.execution.tracked import hand_on

                hand_on(self._job, self.sinks, part, gathered[part.walk], self._emit)
            elif isinstance(self._plan.nodes[part.walk].step, CommitChoice):
                self._walk(
                    part.walk, [CommitRef(id, time, tuple(parents)) for id, time, parents in part.units]
                )
            else:
                self._walk(part.walk, [SnapshotRef(*unit) for unit in part.units], part.share)
        self._finish()

    def _handlers(self, stage: int, earlier: Sequence[EarlierRange]) -> dict[int, Consumer]:
        handlers: dict[int, Consumer] = {}
        for node in self._plan.below(stage):
            if isinstance(choice := self._plan.nodes[node].step, CommitChoice | SnapshotChoice):
                own = [it for it in earlier if it.summary.walk == node]
                handlers[node] = partial(self._choose, node, choice, own)
            elif isinstance(choice, steps.InOrder | steps.Tracked):
                handlers[node] = partial(lambda node, repo, origin: self._ordered.append(node), node)
        return handlers

    def _gather_here(self) -> None:
        """A short history is taken in order by the job that has just mined it."""
        for node in sorted(self._ordered):
            step, handed_on = self._plan.nodes[node].step, self.children or self._rest or self.sinks.snapshots
            if handed_on or not isinstance(step, steps.InOrder):
                return
            if self._plan.needs(node) or (gathered := gathering.at_hand(self._job, step)) is None:
                return
            self._ordered.remove(node)
            gathering.call_in_order(self._job, self.sinks, node, gathered)

    def _finish(self) -> None:
        for walk, refs in self.sinks.snapshots.items():
            for part in self._cutter.ranges(walk, refs):
                self._emit(part)
        for part in self._rest:  # The snapshots that these yield must follow this job's own.
            self._emit(part)
        # They come last, since each waits: for a tracker, or for all the jobs before it.
        for node in sorted(
            self._ordered, key=lambda n: (isinstance(self._plan.nodes[n].step, steps.InOrder), n)
        ):
            self._emit(Range(node, []))
        self.sinks.finish()
        self._job.output.close()

    def _choose(
        self,
        walk: int,
        choice: CommitChoice | SnapshotChoice,
        earlier: list[EarlierRange],
        repo: Repo,
        origin: Origin,
    ) -> None:
        access = self._job.access
        try:
            if self._job.output.quota:
                self._first_rows(walk, choice.select(access))
                return
            units: list[Any] = list(choice.select(access))
        except GitError as error:
            if access.store.damaged or isinstance(error, FetchError):
                raise
            self.sinks.fail(walk, origin, Failure.of(error))
            return
        finally:
            report_problems(self._job, self.sinks, walk, origin)
        parts: list[Range | RangeSummary] = []
        for stretch, kept in ranges.stretches(units, earlier, self._job.keeper.verifier.holds):
            if kept:
                parts.append(msgspec.structs.replace(kept.summary, kept=kept.job))
            else:
                parts += self._cutter.ranges(walk, units[stretch])
                self.lengths[walk] = self.lengths.get(walk, 0) + stretch.stop - stretch.start
        if choice == TIP and units and len(shares := self._cutter.shares(walk, units[0])) > 1:
            parts = [*shares]
        is_able = self._plan.needs(walk) <= self._plan.needs(self._plan.stage(walk))
        if len(parts) == 1 and isinstance(parts[0], Range) and is_able:
            self._walk(walk, units)
        else:
            for it in parts:
                self._emit(it) if isinstance(it, Range) else self.children.append(it)

    def _first_rows(self, walk: int, units: Iterable[Any]) -> None:
        """Go through a history from its start, in steps so small that little is done in vain."""
        if isinstance(self._plan.nodes[walk].step, CommitChoice):
            walks.walk_commits(self._job, self.sinks, walk, units, _never)
            return
        refs, below = list(units), [self._plan.nodes[node].step for node in self._plan.below(walk)]
        if (
            refs
            and self._cutter.only_files(walk)
            and not any(isinstance(step, steps.GroupBy) for step in below)
        ):
            halvings = (self._cutter.files(walk, first := refs.pop(0)) // FEWEST_FILES).bit_length()
            for share in [(0, 2**halvings), *((1, 2**it) for it in range(halvings, 0, -1))]:
                self._walk(walk, [first], share)
        self._walk(walk, refs)

    def _walk(self, walk: int, units: list[Any], share: tuple[int, int] = (0, 1)) -> None:
        stint = Stint(self._cutter, walk, units)
        ends = _never if self._job.output.quota else stint.ends
        if isinstance(self._plan.nodes[walk].step, CommitChoice):
            walks.walk_commits(self._job, self.sinks, walk, units, ends)
        else:
            walks.walk_snapshots(self._job, self.sinks, walk, units, share, ends)
        self.units += stint.done * (share[0] == 0)
        self._rest += stint.rest
        if share == (0, 1):
            self.walked[walk] = stint.done, stint.seconds

    def _emit(self, part: Range) -> None:
        self._job.output.write(RANGES, part)
        self._job.output.flush(RANGES)
        self.children.append(RangeSummary.of(part))


def _never(done: int) -> bool:
    return False
