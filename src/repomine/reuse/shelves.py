"""Decides for each task whether its calls are kept in the cache, and whom they serve there.

A *shelf* is one task's folder in the cache. Its key stands for the task's code, so a result's basis has to
list only what the call read.

| The task | Its shelf serves |
|---|---|
| has a `version` | every run of the same code, options and build of repomine |
| has none | the updates of one folder of results |
| is `volatile`, or the run has no folder | one invocation, and only for files, which recur in snapshots |
"""

import sys

from msgspec import Struct

from repomine.model.blob import Blob
from repomine.reuse.code.description import Description
from repomine.reuse.code.release import this_build
from repomine.workflow import steps
from repomine.workflow.plan import Plan

_OF_ONE_INVOCATION = "run-"


class Shelf(Struct, frozen=True):
    key: str
    task: str
    inherited: tuple[str, ...] = ()
    """The keys that the task had before edits which, the user said, change no row. They are only read."""

    @property
    def is_passing(self) -> bool:
        return self.key.startswith(_OF_ONE_INVOCATION)


def shelves(plan: Plan, folder: str | None, invocation: str) -> dict[int, Shelf]:
    """By step. `folder` is the name under which the run's folder is known to the cache."""
    found = {}
    for number, node in enumerate(plan.nodes):
        if not isinstance(node.step, steps.Each | steps.Where) or plan.walk(number) is None:
            continue
        task = node.step.task
        parent = plan.parent(number)
        items = [plan.nodes[above].item for above in plan.lineage(parent) if plan.walk(above) is not None]
        takes_files = items[0] is Blob and isinstance(node.step, steps.Each)
        # What follows a task on files is called only when a file changes, and a cheap call beats a look-up.
        if not takes_files and (Blob in items or task.declared.cheap):
            continue
        if task.declared.version is not None and not task.declared.volatile:
            given = plan.nodes[parent].columns, items[0]
            key = Description().digest((task, given, this_build(), sys.version_info[:2]))[:32]
        elif folder and not task.declared.volatile:
            key = f"folder-{folder}-{number}"
        elif takes_files:
            key = f"{_OF_ONE_INVOCATION}{invocation}-{number}"
        else:
            continue
        found[number] = Shelf(key, task.name)
    return found
