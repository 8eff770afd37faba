"""What the steps behind a table leave out, in the terms of the options that studies share."""

from datetime import UTC, datetime
from typing import Any

from repomine.model.selection import CommitChoice, Scope, SnapshotChoice
from repomine.workflow import steps
from repomine.workflow.plan import Derived, Plan


def of_tables(plan: Plan) -> dict[str, dict[str, Any]]:
    """Only for the tables that leave something out. What a task or a `where` leaves out cannot be seen."""
    choices = {name: _of_table(plan, table) for name, table in plan.tables.items()}
    return {name: choice for name, choice in choices.items() if choice}


def ends(plan: Plan) -> set[str]:
    """The branches, and the ends of ranges, that its steps read. The default branch is `HEAD`."""
    return {
        node.step.scope.head for node in plan.nodes if isinstance(node.step, CommitChoice | SnapshotChoice)
    }


def _of_table(plan: Plan, table: int | Derived) -> dict[str, Any]:
    choice: dict[str, Any] = {}
    if isinstance(table, Derived):
        for source in table.inputs.values():
            choice |= _of_table(plan, source)
        return choice
    for node in plan.lineage(table):
        step = plan.nodes[node].step
        if isinstance(step, steps.InOrder):
            for source in step.numbered_inputs.values():
                choice |= _of_table(plan, source)
        else:
            choice |= {option: value for option, value in _of_step(step).items() if value}
    return choice


def _of_step(step: steps.Step) -> dict[str, Any]:
    match step:
        case CommitChoice():
            return _of_scope(step.scope) | {
                "path": list(step.path),
                "author": bool(step.author),
                "message": bool(step.message),
                "sample": step.sample,
                "first_parent": step.first_parent,
                "skip_merges": step.merges is False,
                "skip_bots": step.bots is False,
            }
        case SnapshotChoice():
            return _of_scope(step.scope)
        case steps.ListChanges() | steps.ListFiles():
            return {"path": list(step.glob)}
    return {}


def _of_scope(scope: Scope) -> dict[str, Any]:
    choice: dict[str, Any] = {"tags": [] if scope.tags == ("*",) else list(scope.tags)}
    if scope.since != Scope.since:
        choice["since"] = _day(scope.since)
    if scope.until != Scope.until:
        choice["until"] = _day(scope.until)
    head = "" if scope.head_is_branch or scope.head == "HEAD" else scope.head
    if scope.base or head:
        choice["range"] = f"{scope.base or ''}..{head}"
    if scope.head_is_branch:
        choice["branch"] = scope.head
    return choice


def _day(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
