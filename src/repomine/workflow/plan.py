"""A workflow's tree as numbered steps, with what follows from its shape: stages, fetching, tables."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from repomine.errors import UsageError
from repomine.git.refs import Need
from repomine.model.blob import Blob
from repomine.model.change import Change
from repomine.model.repo import Repo, Snapshot
from repomine.model.selection import TIP, CommitChoice, SnapshotChoice
from repomine.workflow import steps, streams
from repomine.workflow.columns import ORIGIN, Column, Origin, many_places
from repomine.workflow.sameness import is_same_task
from repomine.workflow.steps import Node
from repomine.workflow.tasks import Task

_NAMES = {
    steps.Root: "fetch",
    CommitChoice: "commits",
    SnapshotChoice: "snapshots",
    steps.ListChanges: "listchanges",
    steps.ListFiles: "listfiles",
}


class Derived(NamedTuple):
    """A table that SQL makes from others."""

    query: str
    parameters: tuple[Any, ...]
    inputs: "dict[str, int | Derived]"


class Plan:
    """A stage is a step that gives repositories, with what is done to each of them.

    A walk is a step that gives commits or snapshots: the place where work can be split into jobs.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.parents: list[int | None] = []
        self.children: list[list[int]] = []
        self.stored: set[int] = set()
        """The steps whose rows are kept."""
        self.gathered: set[int] = set()
        """The steps whose rows go to a task that takes them in order."""
        self.tables: dict[str, int | Derived] = {}

    def parent(self, node: int) -> int:
        """Of a step that is no root."""
        parent = self.parents[node]
        assert parent is not None
        return parent

    def lineage(self, node: int | None) -> Iterator[int]:
        """The step, then its ancestors."""
        while node is not None:
            yield node
            node = self.parents[node]

    def below(self, node: int) -> Iterator[int]:
        """The step and its descendants."""
        yield node
        for child in self.children[node]:
            yield from self.below(child)

    def stage(self, node: int) -> int:
        return next(above for above in self.lineage(node) if self._is_stage(above))

    def walk(self, node: int) -> int | None:
        """The nearest walk within the stage."""
        for above in self.lineage(node):
            if self._is_walk(above):
                return above
            if self._is_stage(above):
                break
        return None

    def _is_stage(self, node: int) -> bool:
        return isinstance(self.nodes[node].step, steps.Root) or self._is_yielded(node, Repo)

    def _is_walk(self, node: int) -> bool:
        is_chosen = isinstance(self.nodes[node].step, CommitChoice | SnapshotChoice)
        return is_chosen or self._is_yielded(node, Snapshot)

    def _is_yielded(self, node: int, item: type) -> bool:
        return isinstance(self.nodes[node].step, steps.Only) and self.nodes[node].item is item

    def _choice(self, node: int) -> steps.Step | None:
        """The step of its walk."""
        walk = self.walk(node)
        return None if walk is None else self.nodes[walk].step

    def first_parent(self, table: int | Derived) -> bool:
        """Whether all of a table's rows come from commits that were chosen with `first_parent`, or listed."""
        if isinstance(table, Derived):
            return bool(table.inputs) and all(map(self.first_parent, table.inputs.values()))
        choice = self._choice(table)
        return isinstance(choice, CommitChoice) and (choice.first_parent or choice.listed)

    def columns(self, node: int) -> list[Column]:
        return [*(ORIGIN[name] for name in self.nodes[node].origin), *self.nodes[node].columns]

    def listed(self, node: int) -> list[int]:
        """The places of the columns that are stored as lists, so that one line holds many rows."""
        step = self.nodes[node].step
        if isinstance(step, steps.Pick) and self.nodes[self.parent(node)].item is Change:
            unlisted = {"repo", "commit", "time"}
        elif isinstance(step, steps.GroupBy) and not self.is_open(node):
            origin = self.nodes[self.parent(node)].origin
            unlisted = {name for name in step.by if name in origin and name != "path"}
        elif isinstance(step, steps.GroupBy):
            return []
        else:
            return many_places(self.columns(node))
        return [place for place, column in enumerate(self.columns(node)) if column.name not in unlisted]

    def tasks(self, node: int) -> list[Task]:
        steps_below = (self.nodes[below].step for below in self.below(node))
        return [step.task for step in steps_below if isinstance(step, steps.Each | steps.Where)]

    def needs(self, start: int) -> set[str]:
        """What a worker must have for the jobs that start at this step."""
        step = self.nodes[start].step
        names = set(step.task.declared.needs if isinstance(step, steps.Each | steps.Where) else ())
        for child in self.children[start]:
            if not self.starts_job(child):
                names |= self.needs(child)
        return names

    def is_slow(self, node: int) -> bool:
        """Whether this step's calls go by the run's desk, which `reuse.slow` describes."""
        step = self.nodes[node].step
        if not isinstance(step, steps.Each | steps.Where):
            return False
        takes_batches = isinstance(step, steps.Each) and step.batch > 0
        return step.task.is_slow or (takes_batches and self.nodes[self.parent(node)].item is not Blob)

    def at_once(self, node: int) -> int:
        """How many items one slot can have in a slow step's calls at a time."""
        step = self.nodes[node].step
        assert isinstance(step, steps.Each | steps.Where)
        calls = step.task.concurrency if step.task.is_async else None
        batch = step.batch if isinstance(step, steps.Each) else None
        return (calls or 1) * (batch or 1)

    def starts_job(self, node: int) -> bool:
        waits = isinstance(self.nodes[node].step, steps.InOrder | steps.Tracked)
        return waits or self._is_stage(node) or self._is_walk(node)

    @property
    def ordered(self) -> list[int]:
        """The steps that take rows in order."""
        return [number for number, node in enumerate(self.nodes) if isinstance(node.step, steps.InOrder)]

    @property
    def divisible(self) -> bool:
        """Whether more slots could split a repository into more jobs."""
        return bool(self.ordered) or any(map(self._is_walk, range(len(self.nodes))))

    @property
    def all_tasks(self) -> list[Task]:
        return [node.step.task for node in self.nodes if isinstance(node.step, steps.Each | steps.Where)]

    @property
    def volatile(self) -> bool:
        return any(task.declared.volatile for task in self.all_tasks)

    def name(self, node: int) -> str:
        """The step, as the table of failures calls it."""
        step = self.nodes[node].step
        if isinstance(step, steps.Each | steps.Where):
            return step.task.name
        if isinstance(step, steps.Tracked):
            return f"{step.kinds[0]}s"
        return _NAMES.get(type(step)) or self.name(self.parent(node))

    def is_open(self, node: int) -> bool:
        """Whether this is an aggregate whose groups can span jobs, and so must be merged afterwards."""
        step = self.nodes[node].step
        if not isinstance(step, steps.GroupBy):
            return False
        choice = self._choice(node)
        if not isinstance(choice, CommitChoice | SnapshotChoice) or choice == TIP:
            return True
        unit = "period" if isinstance(choice, SnapshotChoice) and choice.has_period else "commit"
        return not {"repo", unit} <= set(step.by)

    def gaps(self, node: int, origin: Origin) -> Iterator[tuple[int, Origin]]:
        """The aggregates and gathered rows that lack something when a step fails, and where."""
        for below in self.below(node):
            if isinstance(self.nodes[below].step, steps.GroupBy) or below in self.gathered:
                if self.stage(below) != self.stage(node):
                    yield below, Origin("")  # Some repository that has no rows at all.
                elif self.walk(below) != self.walk(node):
                    yield below, Origin(origin.repo)
                else:
                    yield below, origin

    def is_listed(self, node: int) -> bool:
        """Whether the step's repositories come from a list of commits."""
        start = self.nodes[self.stage(node)].step
        return isinstance(start, steps.Root) and start.listed

    @property
    def reads_commits(self) -> bool:
        """Whether a list of commits makes a difference to any step."""
        for number, node in enumerate(self.nodes):
            if isinstance(node.step, CommitChoice | SnapshotChoice) and node.step.listed:
                return True
            if type(node.step) is steps.Each and self.nodes[self.parent(number)].item is Repo:
                return True
        return False

    def need(self, start: int) -> Need:
        """What is fetched ahead of the jobs that start at this step.

        All stages pin the same refs, so that they see one repository alike.
        """
        screens = (node for node in self.lineage(start) if self._is_stage(node) or self._is_screen(node))
        total = self.need_after(next(screens))
        for node in range(len(self.nodes)):
            total |= self._need(node).refs_alone
        return total

    def need_after(self, node: int) -> Need:
        """What the following steps read, up to the next stage or screen."""
        total = Need()
        for child in self.children[node]:
            total |= self._need(child)
            if not (self._is_stage(child) or self._is_screen(child)):
                total |= self.need_after(child)
        return total

    def _is_screen(self, node: int) -> bool:
        """Whether it is a `where` on repositories."""
        return isinstance(self.nodes[node].step, steps.Where) and self.nodes[node].item is Repo

    def leave_out_history(self) -> None:
        """Where nothing else reads history, let listed commits be read without it."""
        for number, node in enumerate(self.nodes):
            step = node.step
            if isinstance(step, CommitChoice | SnapshotChoice) and step.listed:
                alone = not self.need(number).history
                self.nodes[number] = replace(node, step=replace(step, alone=alone))

    def _need(self, node: int) -> Need:
        step = self.nodes[node].step
        if isinstance(step, CommitChoice | SnapshotChoice):
            return step.need
        if isinstance(step, steps.ListChanges):
            return Need(blobs=step.renames and self._sees_all_history(node))
        if isinstance(step, steps.ListFiles):
            return Need(blobs=not step.glob and self._sees_all_history(node))
        if not isinstance(step, steps.Each | steps.Where):
            return Need()
        if self._is_screen(node) and not step.task.declared.reads:
            return Need(tags=True, branches=True)  # History and files come if it reads them.
        item = self.nodes[self.parent(node)].item
        if item is not Repo and self.is_listed(node):
            return Need()  # What a task declares is meant for a whole history.
        reads_all_changes = item is Change and isinstance(step, steps.Each) and self._sees_all_history(node)
        by_default = "everything" if item in (Repo, Snapshot) or reads_all_changes else "files"
        reads = step.task.declared.reads or by_default
        history = reads != "files"
        every_ref = item is Repo and history
        return Need(history=history, blobs=reads == "everything", tags=every_ref, branches=every_ref)

    def _sees_all_history(self, node: int) -> bool:
        """One transfer of all blobs beats batches only where nearly all of them are read."""
        every_commit = CommitChoice.of(listed=False)
        whole = (every_commit, replace(every_commit, merges=False), SnapshotChoice("commit"))
        return self._choice(node) in whole


def make(tables: streams.Tables) -> tuple[Plan, dict[int, tuple[Any, ...]]]:
    """The plan, and the sources of each root. They stay apart, because a URL can hold a password."""
    if not isinstance(tables, Mapping) or not tables:
        raise UsageError("a study returns its tables by name, such as {'commits': repos.commits()}")
    planner = _Planner()
    planner.plan.tables = {name: planner.table(name, given) for name, given in tables.items()}
    if len({name.lower() for name in tables}) < len(tables):
        raise UsageError("two tables' names differ only in letter case, so their files could be one")
    planner.plan.leave_out_history()
    return planner.plan, planner.sources


class _Planner:
    """Numbers the steps, parents first. Equal steps on one parent get one number, and so run once."""

    def __init__(self) -> None:
        self.plan = Plan()
        self.sources: dict[int, tuple[Any, ...]] = {}
        self._numbers: dict[tuple[int | None, Hashable], int] = {}
        self._tasks: list[Task] = []

    def table(self, name: str, given: Any) -> int | Derived:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,99}", name)) or name.lower() == "failures":
            raise UsageError(
                f"{name!r} cannot name a table: use letters, digits, _ and -, and not 'failures'"
            )
        if isinstance(given, streams.Sql):
            inputs = {alias: self.table(alias, source) for alias, source in given.inputs.items()}
            return Derived(given.query, given.parameters, inputs)
        if isinstance(given, streams.Mixed):
            raise UsageError(f"the table {name} has rows of several types: choose one with .only(Type)")
        if not isinstance(given, streams.Stream | streams.Aggregated):
            raise UsageError(f"the table {name} must be a stream or an aggregate, not {type(given).__name__}")
        number = self._number(given.rows() if isinstance(given, streams.Stream) else given.node)
        self.plan.stored.add(number)
        return number

    def _number(self, node: Node) -> int:
        parent = self._number(node.parent) if node.parent else None
        step = node.step
        if isinstance(step, steps.Each | steps.Where):
            step = replace(step, task=self._first_alike(step.task))
        if isinstance(step, steps.InOrder):
            assert parent is not None
            step = self._with_numbered_inputs(step, parent)
        # Columns hold functions that are made anew each time. On one parent, their names say all.
        identity = tuple(column.name for column in step.columns) if isinstance(step, steps.Pick) else step
        if (parent, identity) not in self._numbers:
            self._numbers[parent, identity] = self._add(replace(node, parent=None, step=step), parent)
        return self._numbers[parent, identity]

    def _first_alike(self, task: Task) -> Task:
        for earlier in self._tasks:
            if is_same_task(earlier, task):
                return earlier
        self._tasks.append(task)
        return task

    def _with_numbered_inputs(self, step: steps.InOrder, parent: int) -> steps.InOrder:
        inputs = {name: self._number(node) for name, node in step.inputs if isinstance(node, Node)}
        if any(self.plan.stage(number) != self.plan.stage(parent) for number in inputs.values()):
            raise UsageError(f"the inputs of {step.task.name} must come from the same repositories as it")
        self.plan.gathered.update(inputs.values())
        return replace(step, inputs=tuple(inputs.items()))

    def _add(self, node: Node, parent: int | None) -> int:
        plan = self.plan
        number = len(plan.nodes)
        if isinstance(node.step, steps.Root):
            self.sources[number] = node.step.specs
            node = replace(node, step=replace(node.step, specs=()))
        plan.nodes.append(node)
        plan.parents.append(parent)
        plan.children.append([])
        if parent is not None:
            plan.children[parent].append(number)
            if isinstance(node.step, steps.Only) and node.item is Snapshot:
                self._refuse_snapshots_from_files(parent)
            if many_places(node.columns):
                self._refuse_many_from_files(parent)
        return number

    def _refuse_many_from_files(self, task: int) -> None:
        """A file's rows enter and leave the snapshots one by one."""
        plan = self.plan
        if any(isinstance(plan.nodes[above].step, steps.ListFiles) for above in plan.lineage(task)):
            raise UsageError(f"the task {plan.name(task)} is on files, so it cannot use Many: yield each row")

    def _refuse_snapshots_from_files(self, task: int) -> None:
        plan = self.plan
        in_its_stage = [number for number in plan.lineage(task) if plan.stage(number) == plan.stage(task)]
        if any(plan.nodes[number].item is Blob for number in in_its_stage):
            raise UsageError(f"the task {plan.name(task)} reads files, so it cannot yield snapshots")
