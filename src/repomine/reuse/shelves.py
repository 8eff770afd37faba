"""Decides for each task whether its calls are kept in the cache, and whom they serve there.

A *shelf* is one task's folder in the cache. Its key stands for the task's code, so a result's basis has to
list only what the call read.

| The task | Its shelf serves |
|---|---|
| has a `version` | every run of the same code, options and build of repomine |
| has none, or takes rows in order | the updates of one folder of results |
| is `volatile`, or the run has no folder | one invocation, and only for files, which recur in snapshots |
| has `keep` | every run of a task of that name, whatever its code; that is in each answer's basis |
"""

import sys
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from repomine.model.blob import Blob
from repomine.reuse.code import fingerprint
from repomine.reuse.code.description import Description, digest
from repomine.reuse.code.release import this_build
from repomine.reuse.places import Places
from repomine.workflow import steps
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import Task

_OF_ONE_INVOCATION = "run-"


class Keeping(Struct, frozen=True):
    """What the answers of a kept task are tested against."""

    code: str
    columns: str
    other_codes: tuple[str, ...]
    """Those of the workflow's other kept tasks, which may have the same name."""
    keeps_rows: bool = False
    waived: frozenset[bytes] = frozenset()
    """The ids of the bases that count as holding for this folder."""


class Shelf(Struct, frozen=True):
    key: str
    task: str
    inherited: tuple[str, ...] = ()
    """The keys that the task had before edits which, the user said, change no row. They are only read."""
    is_slow: bool = False
    """Whether the run's desk has it, and not each worker."""
    concurrency: int | None = None
    keeping: Keeping | None = None
    not_before: int = 0
    """When the user asked to recompute the task, in nanoseconds since 1970."""
    is_ordered: bool = False
    """Whether it holds the states of an ordered task's folds, in place of results of calls."""

    @property
    def is_passing(self) -> bool:
        return self.key.startswith(_OF_ONE_INVOCATION)


def shelves(
    plan: Plan, folder: str | None, invocation: str, places: Places, recomputed: Mapping[str, int]
) -> dict[int, Shelf]:
    """By step. `folder` is the name under which the run's folder is known to the cache.

    `recomputed` has the time from which a task's results count, by its name.
    """
    found = {}
    kept_tasks = [task for task in plan.all_tasks if task.declared.keep]
    codes = {task: fingerprint.of_kept_task(task, places) for task in kept_tasks}
    for number, node in enumerate(plan.nodes):
        if not isinstance(node.step, steps.Each | steps.Where):
            continue
        task = node.step.task
        not_before = recomputed.get(task.name, 0)
        if task.declared.keep:
            shelf = _kept_shelf(task, codes)
        else:
            key = _key(plan, number, task, folder, invocation)
            if key is None:
                continue
            shelf = Shelf(f"{key}-{not_before}" if not_before else key, task.name)
        found[number] = replace(
            shelf,
            is_slow=plan.is_slow(number),
            concurrency=task.concurrency,
            not_before=not_before,
            is_ordered=number in plan.ordered,
        )
    return found


def _kept_shelf(task: Task, codes: dict[Task, str]) -> Shelf:
    """Tasks of one name, such as two partials with different models, are told apart by their order."""
    namesakes = [other for other in codes if other.name == task.name]
    columns = [[(column.name, column.sql) for column in kind.columns] for kind in task.kinds]
    keeping = Keeping(
        code=codes[task],
        columns=repr(columns),
        other_codes=tuple(code for other, code in codes.items() if other != task),
    )
    return Shelf(digest((task.name, namesakes.index(task)))[:32], task.name, keeping=keeping)


def _key(plan: Plan, number: int, task: Task, folder: str | None, invocation: str) -> str | None:
    """None where the task's calls are not stored."""
    of_folder = f"folder-{folder}-{number}" if folder and not task.declared.volatile else None
    if number in plan.ordered:
        return of_folder
    is_slow = plan.is_slow(number)
    if plan.walk(number) is None and not is_slow:
        return None
    parent = plan.parent(number)
    items = [plan.nodes[above].item for above in plan.lineage(parent) if plan.walk(above) is not None]
    item = plan.nodes[parent].item
    takes_files = item is Blob and isinstance(plan.nodes[number].step, steps.Each)
    # What follows a task on files is called only when a file changes, and a cheap call beats a look-up.
    if not (takes_files or is_slow) and (Blob in items or task.declared.cheap):
        return None
    if task.declared.version is not None and not task.declared.volatile:
        given = plan.nodes[parent].columns, item
        return Description().digest((task, given, is_slow, this_build(), sys.version_info[:2]))[:32]
    if of_folder:
        return of_folder
    return f"{_OF_ONE_INVOCATION}{invocation}-{number}" if takes_files or is_slow else None
