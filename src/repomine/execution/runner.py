"""Runs one job: the first of a repository, which cuts its history into ranges, or one that follows.

Tables take their rows in the order of the jobs: a job's own, and then those of each job that it has emitted.
A job that waits, for a tracker or for the rows of the others, is therefore emitted last.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec

from repomine.execution import filling, gathering, ranges, walking
from repomine.execution.context import JobContext
from repomine.execution.cutting import FEWEST_FILES, Cost, Crowd, Cutter, Stint
from repomine.execution.flow import Consumer, Flow
from repomine.execution.gathering import Gathered
from repomine.execution.output import RANGES, Enough
from repomine.execution.ranges import WHOLE, EarlierRange, Range, RangeSummary, Share
from repomine.execution.sinks import JobSinks, report_problems
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.repo import Repo
from repomine.model.selection import TIP, CommitChoice, SnapshotChoice, SnapshotRef
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.tasks import Failure


class _ChosenWalk(NamedTuple):
    walk: int
    units: list[Any]
    parts: list[Range | RangeSummary]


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
        self._job = job
        self._plan = job.plan
        self._cutter = Cutter(job, crowd, costs)
        self._chosen: list[_ChosenWalk] = []
        self._rest: list[Range] = []
        """What it hands back."""
        self._waiting: dict[int, Range] = {}
        """By step, the jobs that must wait for a tracker or for other jobs."""

    def first(self, stage: int, earlier: Sequence[EarlierRange]) -> None:
        access = self._job.access
        self._job.tally.start(stage)
        with suppress(Enough):
            flow = Flow(self._job, self.sinks, self._handlers(stage, earlier))
            flow.feed(stage)(Repo.opened(access), Origin(access.source.name))
            flow.finish()
            self._start_walks()
            self._gather_here()
        self._finish()

    def part(self, part: Range, gathered: dict[int, Gathered]) -> None:
        step = self._plan.nodes[part.walk].step
        self._job.tally.start(part.walk)
        with suppress(Enough):
            if part.tiers:
                filling.fill(self._job, part.tiers, part.commits())
                self.units += len(part.units)
            elif isinstance(step, steps.InOrder):
                self._call_in_order(part, gathered)
            elif isinstance(step, steps.Tracked):
                from repomine.execution.tracked import hand_on

                hand_on(self._job, self.sinks, part, gathered[part.walk], self._emit)
            elif isinstance(step, CommitChoice):
                self._walk(part.walk, part.commits())
            else:
                self._walk(part.walk, [SnapshotRef(*unit) for unit in part.units], part.share)
        self._finish()

    def _handlers(self, stage: int, earlier: Sequence[EarlierRange]) -> dict[int, Consumer]:
        handlers: dict[int, Consumer] = {}
        for node in self._plan.below(stage):
            step = self._plan.nodes[node].step
            if isinstance(step, CommitChoice | SnapshotChoice):
                own_earlier = [known for known in earlier if known.summary.walk == node]
                handlers[node] = partial(self._choose, node, step, own_earlier)
            elif isinstance(step, steps.InOrder | steps.Tracked):
                handlers[node] = partial(self._defer, node)
        return handlers

    def _defer(self, node: int, repo: Repo, origin: Origin) -> None:
        self._waiting[node] = Range(node, [])

    def _gather_here(self) -> None:
        """A short history is taken in order by the job that has just mined it."""
        for node in sorted(self._waiting):
            step = self._plan.nodes[node].step
            has_other_jobs = self.children or self._rest or self.sinks.snapshots
            if has_other_jobs or not isinstance(step, steps.InOrder) or self._plan.needs(node):
                return
            gathered = gathering.at_hand(self._job, step)
            if gathered is None:
                return
            self._call_in_order(self._waiting.pop(node), gathered)

    def _call_in_order(self, part: Range, gathered: dict[int, Gathered]) -> None:
        self._job.tally.turn_to(part.walk)
        to_fill = gathering.call_in_order(self._job, self.sinks, self._cutter, part, gathered)
        if to_fill:
            self._rest += to_fill
            self._waiting[part.walk] = Range(part.walk, [], restarts=part.restarts + 1)
            self.lengths[part.walk] = sum(len(some.units) for some in to_fill)

    def _finish(self) -> None:
        for walk, refs in self.sinks.snapshots.items():
            for part in self._cutter.ranges(walk, refs):
                self._emit(part)
        for part in self._rest:  # The snapshots that these yield must follow this job's own.
            self._emit(part)
        # An ordered task may take a tracker's rows, so it comes later.
        ordered = self._plan.ordered
        for node in sorted(self._waiting, key=lambda node: (node in ordered, node)):
            self._emit(self._waiting[node])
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
        outer = self._job.tally.turn_to(walk)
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
            self._job.tally.turn_to(outer)
        parts = self._divided(walk, units, earlier)
        if len(units) == 1 and isinstance(choice, SnapshotChoice) and choice.every == TIP.every:
            shares = self._cutter.shares(walk, units[0])
            if len(shares) > 1:
                parts = list(shares)
        self._chosen.append(_ChosenWalk(walk, units, parts))

    def _start_walks(self) -> None:
        """A walk of one range is mined at once, unless other slots would wait for their ranges meanwhile."""
        new_ranges = [sum(isinstance(part, Range) for part in chosen.parts) for chosen in self._chosen]
        keeps_others_waiting = self._cutter.crowd.slots > 1 and max(new_ranges, default=0) > 1
        for walk, units, parts in self._chosen:
            is_able = self._plan.needs(walk) <= self._plan.needs(self._plan.stage(walk))
            if len(parts) == 1 and isinstance(parts[0], Range) and is_able and not keeps_others_waiting:
                self._walk(walk, units)
                continue
            for part in parts:
                if isinstance(part, Range):
                    self._emit(part)
                else:
                    self.children.append(part)

    def _divided(
        self, walk: int, units: list[Any], earlier: list[EarlierRange]
    ) -> list[Range | RangeSummary]:
        """New ranges, and between them the summaries of the earlier ones that still hold."""
        parts: list[Range | RangeSummary] = []
        for stretch, kept in ranges.stretches(units, earlier, self._job.keeper.verifier.holds):
            if kept:
                parts.append(msgspec.structs.replace(kept.summary, kept=kept.job))
            else:
                parts += self._cutter.ranges(walk, units[stretch])
                self.lengths[walk] = self.lengths.get(walk, 0) + stretch.stop - stretch.start
        return parts

    def _first_rows(self, walk: int, units: Iterable[Any]) -> None:
        """Go through a history from its start, in steps so small that little is done in vain."""
        plan = self._plan
        if isinstance(plan.nodes[walk].step, CommitChoice):
            walking.walk_commits(self._job, self.sinks, walk, units, _never)
            return
        snapshots = list(units)
        is_aggregated = any(isinstance(plan.nodes[node].step, steps.GroupBy) for node in plan.below(walk))
        if snapshots and self._cutter.only_files(walk) and not is_aggregated:
            # Of the first snapshot's files, such as an eighth, the next eighth, a quarter and then the rest.
            first = snapshots.pop(0)
            fewest = 1 if any(map(plan.is_slow, plan.below(walk))) else FEWEST_FILES
            halvings = (self._cutter.files(walk, first) // fewest).bit_length()
            self._walk(walk, [first], Share(0, 2**halvings))
            for power in range(halvings, 0, -1):
                self._walk(walk, [first], Share(1, 2**power))
        self._walk(walk, snapshots)

    def _walk(self, walk: int, units: list[Any], share: Share = WHOLE) -> None:
        self._job.tally.turn_to(walk)
        stint = Stint(self._cutter, walk, units)
        ends = _never if self._job.output.quota else stint.ends
        if isinstance(self._plan.nodes[walk].step, CommitChoice):
            walking.walk_commits(self._job, self.sinks, walk, units, ends)
        else:
            walking.walk_snapshots(self._job, self.sinks, walk, units, share, ends)
        self._rest += stint.rest
        if share.number == 0:  # A snapshot that is shared out counts once.
            self.units += stint.done
            self._job.tally.items[walk] += stint.done
        if share == WHOLE:
            self.walked[walk] = stint.done, stint.seconds

    def _emit(self, part: Range) -> None:
        self._job.output.write(RANGES, part)
        self._job.output.flush(RANGES)
        self.children.append(RangeSummary.of(part))


def _never(done: int) -> bool:
    return False
