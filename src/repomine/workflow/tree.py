"""A plan as the lines of a tree, in a user's words. `--explain` prints them, and the report draws them.

A line stands for one or more of the plan's steps. The step that turns commits into rows has none of its own,
and a task that yields one type of row shares its line with that type. A table is a leaf below the step whose
rows it has. One that SQL makes has several inputs, so those tables stand under a root of their own.
"""

from collections import defaultdict
from collections.abc import Iterator
from time import gmtime, strftime

from msgspec import Struct

from repomine.formatting import clipped, enumerated, printable
from repomine.masking import masked
from repomine.model.blob import Blob
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.repo import Repo, Snapshot
from repomine.model.selection import ALL_BRANCHES, CommitChoice, Scope, SnapshotChoice
from repomine.workflow import steps
from repomine.workflow.plan import Derived, Plan

_ITEMS: dict[type | None, str] = {
    Repo: "repositories",
    Commit: "commits",
    Change: "changed files",
    Snapshot: "snapshots",
    Blob: "files",
}
RECORDS = {"issue": "issues", "pull": "pull requests"}
_LONGEST_CHOICE = 100


class Line(Struct, omit_defaults=True):
    depth: int
    text: str
    number: int | None = None
    """By which other lines refer to it."""
    detail: str = ""
    steps: list[int] = []
    """The steps of the plan whose time and failures are its own."""
    giver: int | None = None
    """The step whose items it counts."""
    is_timed: bool = False
    """Aggregates and types of row are not: their time is that of the step before them."""
    table: str | None = None


def lines(plan: Plan) -> list[Line]:
    """Each comes after its parent, which is the last line before it that is less deep."""
    return _Tree(plan).lines


class _Tree:
    def __init__(self, plan: Plan) -> None:
        self.lines: list[Line] = []
        self._plan = plan
        self._numbered = 0
        self._line_of: dict[int, Line] = {}
        for node, parent in enumerate(plan.parents):
            if parent is None:
                self._add(node, depth=0)
        self._readers: dict[int | None, list[str]] = defaultdict(list)
        """By a line's number: those that take its rows, and do not stand below it."""
        self._add_ordered_inputs()
        self._add_queries()
        for line in self.lines:
            if line.number in self._readers:
                goes_on = f"for {enumerated(list(dict.fromkeys(self._readers[line.number])))}"
                line.detail = "; ".join(filter(None, [line.detail, goes_on]))
            line.text = printable(masked(line.text))
            line.detail = printable(masked(line.detail))

    def _add(self, node: int, depth: int) -> None:
        plan = self._plan
        if self._has_own_line(node):
            self._numbered += 1
            text, details = _words(plan, node)
            line = Line(depth, text, self._numbered, detail=", ".join(details))
            is_passive = isinstance(plan.nodes[node].step, steps.GroupBy | steps.Only)
            line.is_timed = plan.starts_job(node) or not is_passive
            self.lines.append(line)
            depth += 1
        else:
            line = self._line_of[plan.parent(node)]
        self._line_of[node] = line
        line.steps.append(node)
        if not isinstance(plan.nodes[node].step, steps.Each | steps.Pick | steps.GroupBy):
            line.giver = node
        for name, table in plan.tables.items():
            if table == node:
                self.lines.append(Line(depth, f"table {name}", table=name))
        for child in plan.children[node]:
            self._add(child, depth)

    def _has_own_line(self, node: int) -> bool:
        step = self._plan.nodes[node].step
        if isinstance(step, steps.Only):
            return not _yields_one_type_of_row(self._plan, self._plan.parent(node))
        return not isinstance(step, steps.Pick)

    def _add_ordered_inputs(self) -> None:
        for node in self._plan.ordered:
            step = self._plan.nodes[node].step
            assert isinstance(step, steps.InOrder)
            line = self._line_of[node]
            numbers = [self._line_of[given].number for given in step.numbered_inputs.values()]
            for number in numbers:
                self._readers[number].append(f"step {line.number}")
            inputs = enumerated([f"step {number}" for number in numbers])
            how = f"takes {inputs} in history order" if inputs else "once for each repository"
            line.detail = ", ".join(filter(None, [how, line.detail]))

    def _add_queries(self) -> None:
        queries = {name: table for name, table in self._plan.tables.items() if isinstance(table, Derived)}
        if queries:
            self.lines.append(Line(0, "SQL", detail="when the mining has ended"))
        for name, query in queries.items():
            inputs = list(dict.fromkeys(self._inputs(name, query)))
            detail = f"from {enumerated(inputs)}" if inputs else ""
            self.lines.append(Line(1, f"table {name}", detail=detail, table=name))

    def _inputs(self, name: str, query: Derived) -> Iterator[str]:
        for given in query.inputs.values():
            same = [other for other, table in self._plan.tables.items() if table == given]
            if same:
                yield f"table {same[0]}"
            elif isinstance(given, Derived):
                yield from self._inputs(name, given)
            else:
                number = self._line_of[given].number
                self._readers[number].append(f"table {name}")
                yield f"step {number}"


def _yields_one_type_of_row(plan: Plan, task: int) -> bool:
    step = plan.nodes[task].step
    assert isinstance(step, steps.Each)
    return len(step.task.kinds) == 1 and step.task.kinds[0].type not in _ITEMS


def _words(plan: Plan, node: int) -> tuple[str, list[str]]:
    """What a step is called, and what else there is to say of it."""
    step = plan.nodes[node].step
    match step:
        case steps.Root():
            return "repositories", ["from a list of commits"] if step.listed else []
        case CommitChoice():
            return "listed commits" if step.listed else "commits", [
                *_of_commits(step),
                *_of_scope(step.scope),
            ]
        case SnapshotChoice():
            return _snapshots(step), list(_of_scope(step.scope))
        case steps.ListChanges():
            return "changed files", [*_matching(step.glob), *([] if step.renames else ["without renames"])]
        case steps.ListFiles():
            return "files", _matching(step.glob)
        case steps.Tracked():
            kinds = enumerated([RECORDS[kind] for kind in step.kinds])
            return kinds, ["from the tracker", *(["confidential ones too"] if step.confidential else [])]
        case steps.Where():
            return f"those that pass {step.task.name}", list(_of_task(step))
        case steps.Each():
            gives = (
                f", giving {_items(step.task.kinds[0].type)}" if _yields_one_type_of_row(plan, node) else ""
            )
            return f"task {step.task.name}{gives}", list(_of_task(step))
        case steps.GroupBy():
            text = f"aggregate by {enumerated(list(step.by))}" if step.by else "aggregate of all"
            return text, [
                f"gives {enumerated([name for name, _ in step.aggregates])}"
            ] if step.aggregates else []
    return _items(plan.nodes[node].item), []


def _items(item: type | None) -> str:
    return _ITEMS.get(item) or f"{item.__name__ if item else 'its'} rows"


def _of_task(step: steps.Each | steps.Where) -> Iterator[str]:
    task = step.task
    if isinstance(step, steps.Each) and step.batch:
        yield f"in batches of {step.batch:,}"
    if task.concurrency:
        yield f"at most {task.concurrency:,} calls at once"
    if task.declared.keep:
        yield "its answers are kept"
    if task.declared.volatile:
        yield "volatile"
    if task.declared.needs:
        yield f"needs {enumerated(list(task.declared.needs))}"


def _of_commits(choice: CommitChoice) -> Iterator[str]:
    if choice.first_parent:
        yield "on the first-parent line"
    for noun, wanted in ("merges", choice.merges), ("bots", choice.bots):
        if wanted is not None:
            yield f"only {noun}" if wanted else f"without {noun}"
    for noun, pattern in ("author", choice.author), ("message", choice.message):
        if pattern:
            yield f"whose {noun} matches {_short(pattern)}"
    if choice.path:
        yield f"that change {_short(' '.join(choice.path))}"
    if choice.sample:
        yield f"a sample of {choice.sample:,}"


def _snapshots(choice: SnapshotChoice) -> str:
    if choice.every == "tip":
        return "snapshot at the tip"
    if isinstance(choice.every, int):
        return f"snapshots, {choice.every:,} spread evenly"
    return f"snapshots, one for each {'listed commit' if choice.listed else choice.every}"


def _of_scope(scope: Scope) -> Iterator[str]:
    if scope.base:
        yield f"in {scope.base}..{scope.head}"
    elif scope.head == ALL_BRANCHES:
        yield "on all branches"
    elif scope.head != Scope.head:
        yield f"up to {scope.head}"
    if scope.tags:
        yield "with all tags" if scope.tags == ("*",) else f"with the tags {_short(' '.join(scope.tags))}"
    if scope.since != Scope.since:
        yield f"since {_day(scope.since)}"
    if scope.until != Scope.until:
        yield f"until {_day(scope.until)}"


def _day(seconds: int) -> str:
    return strftime("%Y-%m-%d", gmtime(seconds))


def _matching(glob: tuple[str, ...]) -> list[str]:
    return [f"matching {_short(' '.join(glob))}"] if glob else []


def _short(text: str) -> str:
    """A secret is masked before it is cut, or a part of it would stay."""
    return clipped(" ".join(masked(text).split()), _LONGEST_CHOICE)
