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
from repomine.workflow.columns import ORIGIN, Column, Origin
from repomine.workflow.sameness import is_same_task
from repomine.workflow.steps import Node
from repomine.workflow.tasks import Task


class Derived(NamedTuple):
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
        return next(n for n in self.lineage(node) if self._starts(n, Repo, steps.Root))

    def walk(self, node: int) -> int | None:
        """The nearest walk within the stage."""
        for n in self.lineage(node):
            if self._starts(n, Snapshot, CommitChoice | SnapshotChoice):
                return n
            if self._starts(n, Repo, steps.Root):
                break
        return None

    def _starts(self, node: int, item: type, step: Any) -> bool:
        it = self.nodes[node]
        return isinstance(it.step, step) or (isinstance(it.step, steps.Only) and it.item is item)

    def first_parent(self, table: int | Derived) -> bool:
        """Whether all of a table's rows come from commits that were chosen with `first_parent`."""
        if isinstance(table, Derived):
            return bool(table.inputs) and all(map(self.first_parent, table.inputs.values()))
        choice = None if (walk := self.walk(table)) is None else self.nodes[walk].step
        return isinstance(choice, CommitChoice) and choice.first_parent

    def columns(self, node: int) -> list[Column]:
        return [*(ORIGIN[name] for name in self.nodes[node].origin), *self.nodes[node].columns]

    def listed(self, node: int) -> list[int]:
        """The places of the columns that are stored as lists, so that one line holds a commit's rows."""
        it, columns = self.nodes[node], enumerate(self.columns(node))
        given = self.nodes[self.parents[node] or 0]
        if isinstance(it.step, steps.Pick) and given.item is Change:
            return [place for place, column in columns if column.name not in ("repo", "commit", "time")]
        if isinstance(it.step, steps.GroupBy) and not self.is_open(node):
            outer = {*it.step.by} & {*given.origin} - {"path"}
            return [place for place, column in columns if column.name not in outer]
        return []

    def tasks(self, node: int) -> list[Task]:
        found = (self.nodes[n].step for n in self.below(node))
        return [step.task for step in found if isinstance(step, steps.Each | steps.Where)]

    def needs(self, start: int) -> set[str]:
        """What a worker must have for the jobs that start at this step."""
        step = self.nodes[start].step
        found = set(step.task.declared.needs if isinstance(step, steps.Each | steps.Where) else ())
        return found.union(*(self.needs(it) for it in self.children[start] if not self.starts_job(it)))

    def starts_job(self, node: int) -> bool:
        waits = isinstance(self.nodes[node].step, steps.InOrder | steps.Tracked)
        return waits or node in (self.stage(node), self.walk(node))

    @property
    def divisible(self) -> bool:
        """Whether more slots would split a repository into more jobs."""
        return any(self.walk(node) is not None for node in range(len(self.nodes)))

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
        if isinstance(step, CommitChoice | SnapshotChoice | steps.ListChanges | steps.ListFiles | steps.Root):
            names = {CommitChoice: "commits", SnapshotChoice: "snapshots", steps.Root: "fetch"}
            return names.get(type(step), type(step).__name__.lower())
        return self.name(self.parents[node] or 0)

    def is_open(self, node: int) -> bool:
        """Whether this is an aggregate whose groups can span jobs, and so must be merged afterwards."""
        fold, walk = self.nodes[node].step, self.walk(node)
        if not isinstance(fold, steps.GroupBy):
            return False
        choice = None if walk is None else self.nodes[walk].step
        if not isinstance(choice, CommitChoice | SnapshotChoice) or choice == TIP:
            return True
        unit = "period" if isinstance(choice, SnapshotChoice) and choice.has_period else "commit"
        return not {"repo", unit} <= set(fold.by)

    def gaps(self, node: int, origin: Origin) -> Iterator[tuple[int, Origin]]:
        """The aggregates and gathered rows that lack something when a step fails, and where."""
        for fold in self.below(node):
            if isinstance(self.nodes[fold].step, steps.GroupBy) or fold in self.gathered:
                if self.stage(fold) != self.stage(node):
                    yield fold, Origin("")  # Some repository that has no rows at all.
                elif self.walk(fold) != self.walk(node):
                    yield fold, Origin(origin.repo)
                else:
                    yield fold, origin

    def need(self, stage: int) -> Need:
        """What a stage reads. All stages pin the same refs, so that they see one repository alike."""
        total = Need()
        for node in range(len(self.nodes)):
            need = self._need(node)
            own = (parent := self.parents[node]) is not None and self.stage(parent) == stage
            total |= need if own else Need(False, False, need.tags, need.branches, need.revisions)
        return total

    def _need(self, node: int) -> Need:
        step, walk = self.nodes[node].step, self.walk(node)
        choice = None if walk is None else self.nodes[walk].step
        # One transfer of all blobs beats batches only where nearly all of them are read.
        whole = choice in (CommitChoice.of(), CommitChoice.of(merges=False), SnapshotChoice("commit"))
        if isinstance(step, CommitChoice):
            return step.scope.need
        if isinstance(step, SnapshotChoice):
            return step.need
        if isinstance(step, steps.ListChanges | steps.ListFiles):
            return Need(
                blobs=whole and (step.renames if isinstance(step, steps.ListChanges) else not step.glob)
            )
        if isinstance(step, steps.Each | steps.Where):
            item = self.nodes[self.parents[node] or 0].item
            free = item in (Repo, Snapshot) or (item is Change and whole and isinstance(step, steps.Each))
            reads = step.task.declared.reads or ("everything" if free else "files")
            every_ref = item is Repo and reads != "files"
            return Need(reads != "files", reads == "everything", every_ref, every_ref)
        return Need()


def make(tables: streams.Tables) -> tuple[Plan, dict[int, tuple[Any, ...]]]:
    """The plan, and the sources of each root. They stay apart, because a URL can hold a password."""
    if not isinstance(tables, Mapping) or not tables:
        raise UsageError("a study returns its tables by name, such as {'commits': repos.commits()}")
    planner = _Planner()
    planner.plan.tables = {name: planner.table(name, given) for name, given in tables.items()}
    if len({name.lower() for name in tables}) < len(tables):
        raise UsageError("two tables' names differ only in letter case, so their files could be one")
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
            node = replace(node, step=steps.Root())
        plan.nodes.append(node)
        plan.parents.append(parent)
        plan.children.append([])
        if parent is not None:
            plan.children[parent].append(number)
            if isinstance(node.step, steps.Only) and node.item is Snapshot:
                self._refuse_snapshots_from_files(parent)
        return number

    def _refuse_snapshots_from_files(self, task: int) -> None:
        plan = self.plan
        in_its_stage = [number for number in plan.lineage(task) if plan.stage(number) == plan.stage(task)]
        if any(plan.nodes[number].item is Blob for number in in_its_stage):
            raise UsageError(f"the task {plan.name(task)} reads files, so it cannot yield snapshots")
