"""Pushes items down the tree of steps, one at a time."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from repomine.execution.calls import FAILED, Caller, Made
from repomine.execution.context import JobContext
from repomine.execution.reusing import Reusing
from repomine.execution.sinks import JobSinks, Target, report_problems
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.repo import Repo, Snapshot
from repomine.workflow import columns, steps
from repomine.workflow.columns import Origin, Row
from repomine.workflow.tasks import Command, Failure

Consumer = Callable[[Any, Origin], None]


def label(node: int, origin: Origin) -> str:
    """Names a call, alike in every job."""
    return f"{node} {origin.blob or origin.commit} {origin.period} {origin.repo} {origin.path}"


class Flow:
    """`feed(node)` takes what a step gives, and hands it to all that follow.

    `handlers` do the steps that are more than a function of one item, and None marks one that is done
    elsewhere. Rows and failures go to `target`, which is the job's sinks unless they are to be held back.
    In that case `delivered` hears whose item a slow step has just handed on. Such steps need `finish`.
    """

    def __init__(
        self,
        job: JobContext,
        sinks: JobSinks,
        handlers: Mapping[int, Consumer | None],
        target: Target | None = None,
        delivered: Callable[[Origin], None] = lambda origin: None,
    ) -> None:
        self._job = job
        self._plan = job.plan
        self._sinks = sinks
        self._handlers = handlers
        self._target = target or sinks
        self._delivered = delivered
        self._reusing: list[Reusing] = []
        self._slow_steps: list[int] = []

    def feed(self, node: int) -> Consumer:
        plan = self._plan
        consumers = list(filter(None, map(self.consumer, plan.children[node])))
        # A walk's units are counted by the range, and picking columns changes no number.
        if plan.walk(node) != node and not isinstance(plan.nodes[node].step, steps.Pick):
            consumers.append(self._target.counter(node))
        if node in plan.stored or node in plan.gathered:
            consumers.append(_as_rows(self._target.rows(node)))
        if plan.nodes[node].item is Snapshot:
            consumers += [self._marker(fold) for fold in self._zeroed(node)]
        if len(consumers) == 1:
            return consumers[0]

        def to_all(item: Any, origin: Origin) -> None:
            for consume in consumers:
                consume(item, origin)

        return to_all

    def consumer(self, node: int) -> Consumer | None:
        """Does a step on each item that its parent gives."""
        step = self._plan.nodes[node].step
        if node in self._handlers:
            return self._handlers[node]
        if isinstance(step, steps.GroupBy):
            return _as_rows(self._target.rows(node))
        if isinstance(step, steps.Each | steps.Where):
            consume = self._holding(node) if self._plan.is_slow(node) else self._calling(node, step)
            return self._picking(node, step.task.command, consume) if step.task.command else consume
        onward = self.feed(node)
        if isinstance(step, steps.Pick):
            read = columns.own_reader(step.columns)
            return self._reading(node, lambda item, origin: onward(read(item), origin))
        assert isinstance(step, steps.ListChanges)
        turn_to = self._job.tally.turn_to

        def changes(commit: Any, origin: Origin) -> None:
            outer = turn_to(node)
            try:
                for change in commit.changes(step.glob, renames=step.renames):
                    onward(change, origin.at(change.path))
            finally:
                turn_to(outer)

        return self._reading(node, changes)

    def deliverer(self, node: int) -> Callable[[Iterable[Made], Origin], None]:
        """Hands what one call of a task yielded to the steps for each kind."""
        targets: dict[int, Consumer] = {}
        for child in self._plan.children[node]:
            chosen = self._plan.nodes[child]
            assert isinstance(chosen.step, steps.Only)
            if chosen.item is Repo:
                targets[chosen.step.kind] = partial(self._sinks.new_repo, child)
            elif chosen.item is Snapshot:
                targets[chosen.step.kind] = partial(self._sinks.new_snapshot, child)
            else:
                targets[chosen.step.kind] = self.feed(child)

        def deliver(made: Iterable[Made], origin: Origin) -> None:
            for kind, values in made:
                if kind in targets:
                    targets[kind](values, origin)
                elif kind == FAILED:
                    self._target.fail(node, origin, Failure(*values))

        return deliver

    def finish(self) -> None:
        for node in sorted(self._slow_steps):  # Parents first.
            self._sinks.holdings[node].flush()
        for reusing in self._reusing:
            reusing.save()

    def _zeroed(self, node: int) -> list[int]:
        """The aggregates for which this is the last step that gives snapshots."""
        plan = self._plan
        folds = []
        for below in plan.below(node):
            if isinstance(plan.nodes[below].step, steps.GroupBy):
                givers = (
                    above for above in plan.lineage(below) if plan.nodes[above].item in (Snapshot, Repo)
                )
                if next(givers) == node:
                    folds.append(below)
        return folds

    def _marker(self, node: int) -> Consumer:
        fold = self._sinks.fold(node)
        return lambda snapshot, origin: self._sinks.in_turn(node, partial(fold.mark, origin))

    def _reading(self, node: int, consume: Consumer) -> Consumer:
        def reading(item: Any, origin: Origin) -> None:
            try:
                consume(item, origin)
            except FetchError:
                raise
            except GitError as error:
                self._target.fail(node, origin, Failure.of(error))

        return reading

    def _picking(self, node: int, command: Command, consume: Consumer) -> Consumer:
        """Unlike a Python task, a command is told where a row came from."""
        from repomine.execution.programs.items import row_picker

        given = self._plan.nodes[self._plan.parent(node)]
        if not given.columns:
            return consume
        pick = row_picker(command, given.columns)
        return lambda values, origin: consume(pick(values, origin), origin)

    def _calling(self, node: int, step: steps.Each | steps.Where) -> Consumer:
        job = self._job
        given = self._plan.nodes[self._plan.parent(node)]
        # Rows flow as their stored values, and become objects again for a task.
        prepare = columns.rebuilder(given.item, given.columns) if given.columns else None
        is_kept = job.keeper.keeps(node) and self._target is self._sinks
        caller = Caller(step.task, job, prepare, is_kept)
        call = caller.call if isinstance(step, steps.Each) else caller.test
        reusing = Reusing(job, node, call) if is_kept else None
        if reusing:
            self._reusing.append(reusing)
        hand_on = self._handing_on(node)
        turn_to = job.tally.turn_to

        def calling(item: Any, origin: Origin) -> None:
            outer = turn_to(node)
            name = label(node, origin)
            made = reusing.call(name, item, origin) if reusing else call(name, item)
            if job.access.problems:
                report_problems(job, self._target, node, origin)
            hand_on(item, origin, made)
            turn_to(outer)

        return calling

    def _holding(self, node: int) -> Consumer:
        from repomine.execution.holding import Holding

        hand_on = self._handing_on(node)

        def onward(item: Any, origin: Origin, made: list[Made]) -> None:
            hand_on(item, origin, made)
            self._delivered(origin)

        holding = Holding(self._job, node, onward, to_the_end=self._target is not self._sinks)
        self._sinks.holdings[node] = holding
        self._slow_steps.append(node)
        return holding.add

    def _handing_on(self, node: int) -> Callable[[Any, Origin, Iterable[Made]], None]:
        """Takes what a call gave: a predicate's verdict on the item, or a task's rows."""
        if isinstance(self._plan.nodes[node].step, steps.Where):
            return self._filter(node)
        deliver = self.deliverer(node)

        def delivering(item: Any, origin: Origin, made: Iterable[Made]) -> None:
            deliver(made, origin)

        return delivering

    def _filter(self, node: int) -> Callable[[Any, Origin, Iterable[Made]], None]:
        """Hands an item on if a predicate's verdict lets it pass."""
        onward = self.feed(node)
        if self._plan.nodes[node].item is Repo:
            onward = self._fetching_first(node, onward)

        def filtering(item: Any, origin: Origin, verdict: Iterable[Made]) -> None:
            for kind, values in verdict:
                if kind == FAILED:
                    self._target.fail(node, origin, Failure(*values))
                else:
                    onward(item, origin)

        return filtering

    def _fetching_first(self, screen: int, onward: Consumer) -> Consumer:
        """What follows a `where` on repositories is fetched only for those that pass."""
        need = self._plan.need_after(screen)

        def fetching(repo: Repo, origin: Origin) -> None:
            self._job.access.store.extend(need.history, need.blobs)
            onward(repo, origin)

        return fetching


def _as_rows(sink: Callable[[Row], None]) -> Consumer:
    return lambda values, origin: sink((*origin, *values))
