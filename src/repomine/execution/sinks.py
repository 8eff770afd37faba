"""Where a job's rows, failures and new work end up."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from repomine.execution.context import JobContext
from repomine.execution.folding import Fold, getter
from repomine.execution.output import FAILURES, GAPS, REPOS, FailureRow, row_type
from repomine.masking import masked
from repomine.model.selection import SnapshotRef
from repomine.workflow import columns, steps
from repomine.workflow.columns import Origin, Row
from repomine.workflow.tasks import Failure

if TYPE_CHECKING:
    from repomine.execution.holding import Holding


class Target(Protocol):
    """Takes what a flow's steps give."""

    def rows(self, node: int) -> Callable[[Row], None]:
        """Takes the rows of an aggregate or of a table."""

    def counter(self, node: int) -> Callable[[Any, Origin], None]:
        """Takes each item that a step gives."""

    def fail(self, node: int, origin: Origin, failure: Failure) -> None: ...


class JobSinks:
    def __init__(self, job: JobContext) -> None:
        self.failures = 0
        self.lasting_failures = 0
        self.snapshots: dict[int, list[SnapshotRef]] = {}
        """Those that tasks have yielded, by walk."""
        self.holdings: dict[int, Holding] = {}
        """By slow step."""
        self._plan = job.plan
        self._output = job.output
        self._tally = job.tally
        self._folds: dict[int, Fold] = {}
        self._yielded: set[tuple[int, str]] = set()

    def fold(self, node: int) -> Fold:
        if node not in self._folds:
            self._folds[node] = Fold(self._plan, node, self._output)
        return self._folds[node]

    def in_turn(self, node: int, action: Callable[[], None]) -> None:
        """Do something to an aggregate when the rows that slow steps still hold back have reached it."""
        for above in self._plan.lineage(node):
            if above in self.holdings:
                action = partial(self.holdings[above].then, action)
        action()

    def rows(self, node: int) -> Callable[[Row], None]:
        plan = self._plan
        if isinstance(plan.nodes[node].step, steps.GroupBy):
            return self._folding(node)
        place_of = columns.places(plan.nodes[node].columns)
        stored = plan.columns(node)
        pick = getter([place_of[column.name] for column in stored])
        line = row_type(range(len(stored)))
        listed = plan.listed(node)
        write = self._output.write

        def write_plain(row: Row) -> None:
            write(node, line(*pick(row)))

        def write_listed(row: Row) -> None:
            cells = ([value] if place in listed else value for place, value in enumerate(pick(row)))
            write(node, line(*cells))

        many = columns.many_places(stored)
        if not many:
            return write_listed if listed else write_plain

        def write_many(row: Row) -> None:
            values = pick(row)
            write(node, line(*values), len(values[many[0]]))

        return write_many

    def _folding(self, node: int) -> Callable[[Row], None]:
        add = self.fold(node).add
        own = self._plan.nodes[self._plan.parent(node)].columns
        many = [len(Origin._fields) + place for place in columns.many_places(own)]

        def add_each(row: Row) -> None:
            for single in columns.spread(row, many):
                add(single)

        return add_each if many else add

    def counter(self, node: int) -> Callable[[Any, Origin], None]:
        items = self._tally.items
        many = columns.many_places(self._plan.nodes[node].columns)

        def count_one(item: Any, origin: Origin) -> None:
            items[node] += 1

        def count_many(values: Any, origin: Origin) -> None:
            items[node] += len(values[many[0]])

        return count_many if many else count_one

    def fail(self, node: int, origin: Origin, failure: Failure) -> None:
        row = FailureRow(
            repo=origin.repo,
            commit=failure.commit or origin.commit,
            path=failure.path or origin.path,
            step=self._plan.name(node),
            reason=failure.reason,
            node=node,
            lasting=failure.lasting,
        )
        self.record(row)
        self.gap(node, origin, failure.path)

    def record(self, failure: FailureRow) -> None:
        self.failures += 1
        if failure.lasting:
            self.lasting_failures += 1
        self._output.write(FAILURES, replace(failure, reason=masked(failure.reason)))

    def gap(self, node: int, origin: Origin, path: str | None = None) -> None:
        """`path` is one that a task named. Its rows' keys need not follow it, so aggregates cannot."""
        for lacking, where in self._plan.gaps(node, origin):
            if lacking in self._plan.gathered:
                self._output.write(GAPS, (lacking, where.at(path or where.path)))
            else:
                self.in_turn(lacking, partial(self.fold(lacking).gap, where))

    def new_repo(self, stage: int, source: Any, origin: Origin) -> None:
        if (stage, source["key"]) not in self._yielded:
            self._yielded.add((stage, source["key"]))
            self._output.write(REPOS, (stage, source))

    def new_snapshot(self, walk: int, ref: Any, origin: Origin) -> None:
        self.snapshots.setdefault(walk, []).append(SnapshotRef(*ref))

    def finish(self) -> None:
        for fold in self._folds.values():
            fold.finish()


def report_problems(job: JobContext, target: Target, node: int, origin: Origin) -> None:
    problems = set(job.access.problems)
    job.access.problems = []
    # A task's threads report them in any order.
    for problem in sorted(problems, key=lambda problem: (problem.commit or "", problem.reason)):
        target.fail(node, origin, Failure(problem.reason, commit=problem.commit, lasting=problem.lasting))
