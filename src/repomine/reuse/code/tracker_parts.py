"""Which parts of an issue or a pull request a workflow reads, so that no other is requested."""

import functools
import inspect

from repomine.reuse.code.description import Description
from repomine.reuse.code.own import is_own
from repomine.sources.forges.trackers.records import PARTS, RECORDS
from repomine.workflow import steps
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import Task

_WHOLESALE = {"asdict", "astuple", "to_builtins", "encode", "dumps", "getattr", "COLUMNS"}
"""Code with these words may read what it does not name."""


def parts_read(plan: Plan, node: int) -> frozenset[str]:
    step = plan.nodes[node].step
    assert isinstance(step, steps.Tracked)
    names = _named(plan, node) if step.columns is None else step.columns
    return frozenset(PARTS[name] for name in names if name in PARTS)


def _named(plan: Plan, node: int) -> set[str]:
    names: set[str] = set()
    for child in plan.children[node]:
        step = plan.nodes[child].step
        if isinstance(step, steps.Pick):
            names.update(column.name for column in step.columns)
        elif isinstance(step, steps.Each | steps.Where):
            names |= _words(step.task) | (_named(plan, child) if isinstance(step, steps.Where) else set())
    return names


def _words(task: Task) -> set[str]:
    """All that the task's code, and the user's code behind it, could mean. A library's could mean any."""
    if task.command:
        return set(task.command.columns or ())
    function = task.function
    while isinstance(function, functools.partial):
        function = function.func
    (description := Description()).of(task.function)
    words = description.words | description.texts
    words.update(name for name in PARTS for _, text in description.sources.values() if name in str(text))
    is_opaque = not is_own(getattr(inspect.unwrap(function), "__module__", None)) or words & _WHOLESALE
    return set(PARTS) if is_opaque or any(kind.type in RECORDS.values() for kind in task.kinds) else words
