"""A plan as plain data, without its tasks' code.

That is all that it takes to turn the ledger's rows into tables. So another process can do so while the run is
going, and runs nothing of the study. `Outline.plan` gives a `Plan` again, whose tasks cannot be called.
"""

from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from msgspec import Struct

from repomine.masking import masked
from repomine.model.change import Change
from repomine.model.repo import Repo, Snapshot
from repomine.model.selection import CommitChoice, SnapshotChoice
from repomine.workflow import aggregates, steps
from repomine.workflow.columns import Column
from repomine.workflow.plan import Derived, Plan
from repomine.workflow.tasks import Task, TaskOptions


def _by_name(*kinds: type) -> dict[str, Any]:
    return {kind.__name__: kind for kind in kinds}


_STEPS = _by_name(*steps.Step.__args__, steps.InOrder)
_AGGREGATES = {name: kind for name, kind in vars(aggregates).items() if hasattr(kind, "bind")}
_ITEMS = _by_name(Repo, Snapshot, Change)
"""Those that decide where a job starts, or how rows are stored."""
_WRITTEN_AS_TEXT = _by_name(date, datetime, time, Decimal, UUID, bytes)


class _Value(Struct, array_like=True):
    """As JSON has it, with the name of its class."""

    kind: str
    data: Any


class _ColumnOutline(NamedTuple):
    name: str
    sql: str
    is_many: bool


class _StepOutline(Struct):
    parent: int | None
    step: _Value
    item: str | None
    origin: tuple[str, ...]
    columns: list[_ColumnOutline]


class _QueryOutline(Struct):
    query: str
    parameters: list[_Value]
    inputs: "dict[str, int | _QueryOutline]"


class _UnfitError(Exception):
    """A query cannot be stored."""


class Outline(Struct):
    steps: list[_StepOutline]
    stored: set[int]
    gathered: set[int]
    tables: dict[str, int | _QueryOutline]
    left_out: dict[str, str]
    """The tables whose SQL cannot be stored, each with the reason."""

    @classmethod
    def of(cls, plan: Plan) -> "Outline":
        outline = cls(steps=[], stored=plan.stored, gathered=plan.gathered, tables={}, left_out={})
        for node, parent in zip(plan.nodes, plan.parents, strict=True):
            step = _StepOutline(
                parent=parent,
                step=_Value(type(node.step).__name__, _step_data(node.step)),
                item=next((name for name, item in _ITEMS.items() if node.item is item), None),
                origin=node.origin,
                columns=[_ColumnOutline(own.name, own.sql, own.is_many) for own in node.columns],
            )
            outline.steps.append(step)
        for name, table in plan.tables.items():
            try:
                outline.tables[name] = _table_outline(table)
            except _UnfitError as error:
                outline.left_out[name] = str(error)
        return outline

    def plan(self) -> Plan:
        plan = Plan()
        for number, step in enumerate(self.steps):
            columns = tuple(Column(own.name, own.sql, _never, is_many=own.is_many) for own in step.columns)
            item = _ITEMS.get(step.item or "")
            plan.nodes.append(steps.Node(None, _step(step.step, columns), item, step.origin, columns))
            plan.parents.append(step.parent)
            if step.parent is not None:  # It must have come earlier, so no circle can be made.
                plan.children[step.parent].append(number)
            plan.children.append([])
        plan.stored = self.stored
        plan.gathered = self.gathered
        plan.tables = {name: _table(table) for name, table in self.tables.items()}
        return plan


def _step_data(step: steps.Step) -> Any:
    """Without the filters, which shape no table and could hold a secret."""
    match step:
        case steps.Each() | steps.Where():
            return step.task.name
        case steps.Pick():
            return None
        case steps.GroupBy():
            return step.by, [(name, _Value(type(how).__name__, how)) for name, how in step.aggregates]
        case CommitChoice():
            plain = CommitChoice.of(first_parent=bool(step.first_parent), listed=bool(step.listed))
            return replace(plain, scope=step.scope)
        case SnapshotChoice():
            return replace(step, listed=bool(step.listed))
        case steps.ListChanges():
            return steps.ListChanges(glob=(), renames=True)
        case steps.ListFiles():
            return steps.ListFiles(glob=())
    return step


def _step(value: _Value, columns: tuple[Column, ...]) -> Any:
    kind = _STEPS[value.kind]
    if issubclass(kind, steps.Each | steps.Where):
        return kind(Task(_never, name=str(value.data), declared=TaskOptions(), takes=None, kinds=()))
    if kind is steps.Pick:
        return steps.Pick(columns)
    if kind is steps.GroupBy:
        by, named = msgspec.convert(value.data, tuple[tuple[str, ...], list[tuple[str, _Value]]])
        made = [(name, msgspec.convert(how.data, _AGGREGATES[how.kind])) for name, how in named]
        return steps.GroupBy(by, tuple(made))
    if kind is steps.Root:
        return steps.Root(listed=bool(value.data["listed"]))
    return msgspec.convert(value.data, kind)


def _never(*arguments: Any) -> Any:
    raise AssertionError("an outline has no code")


def _table_outline(table: int | Derived) -> int | _QueryOutline:
    if isinstance(table, int):
        return table
    if any(masked(text) != text for text in (table.query, *map(str, table.parameters))):
        raise _UnfitError("its SQL holds a secret")
    inputs = {name: _table_outline(given) for name, given in table.inputs.items()}
    return _QueryOutline(table.query, list(map(_parameter_outline, table.parameters)), inputs)


def _parameter_outline(parameter: Any) -> _Value:
    given = list(parameter) if isinstance(parameter, tuple) else parameter
    try:
        value = _Value(type(given).__name__, msgspec.json.decode(msgspec.json.encode(given)))
        if _parameter(value) == given:
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise _UnfitError(f"its SQL takes a {type(parameter).__name__} that cannot be stored")


def _parameter(value: _Value) -> Any:
    return msgspec.convert(value.data, _WRITTEN_AS_TEXT.get(value.kind, Any))


def _table(table: int | _QueryOutline) -> int | Derived:
    if isinstance(table, int):
        return table
    inputs = {name: _table(given) for name, given in table.inputs.items()}
    return Derived(table.query, tuple(map(_parameter, table.parameters)), inputs)
