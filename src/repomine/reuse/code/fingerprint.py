"""A workflow's code and options as premises: one digest that decides, and parts that say what differs."""

import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repomine import masking
from repomine.reuse.basis import ABSENT, Basis, Premise, States
from repomine.reuse.code.description import Description, digest
from repomine.reuse.code.release import this_build
from repomine.reuse.places import Places
from repomine.workflow import steps
from repomine.workflow.plan import Plan
from repomine.workflow.sameness import filled_cells
from repomine.workflow.tasks import Task, TaskOptions

WORKFLOW = Premise("workflow")
_STEPS = Premise("steps")
_PYTHON = Premise("python")


def study_folder(description: Description) -> Path:
    """Where the first task was written. A notebook's or a prompt's is the working folder."""
    file = next((file for file in description.files if not file.startswith("<")), "")
    if "ipykernel" in file or not os.path.isfile(file):
        return Path.cwd()
    return Path(file).parent


def published(plan: Plan) -> str:
    """The manifest's digest of the workflow, by which runs of the same code can be told."""
    description = Description()
    plain = digest((description.plan(plan), this_build()))
    if not masking.of_options() and all(masking.masked(text) == text for text in description.texts):
        return plain
    # Whoever has the study's code could otherwise try out short secrets against it.
    return hashlib.scrypt(plain.encode(), salt=b"repomine", n=2**14, r=8, p=1, dklen=32).hex()


def states(plan: Plan, options: Mapping[str, Any], places: Places) -> States:
    description = Description(places)
    found = {WORKFLOW: description.plan(plan), _PYTHON: repr(sys.version_info[:2])}
    for name, value in options.items():
        found[Premise.of("option", name)] = places.portable(repr(value))
    for name, described in description.definitions.items():
        found[Premise.of("definition", name)] = digest(described)
    for name, text in description.sources.items():
        found[Premise.of("definition", f"the module {name}")] = digest(text.source)
    for task in plan.all_tasks:
        premise = Premise.of("settings", task.name)
        found[premise] = Description(places).digest((found.get(premise), _settings(task)))
    others = [node.step for node in plan.nodes if not isinstance(node.step, steps.Each | steps.Where)]
    found[_STEPS] = Description(places).digest((others, [task.name for task in plan.all_tasks], plan.parents))
    return found


def of_kept_task(task: Task, places: Places) -> str:
    """The digest of its code and of what it is given. It has nothing of this build of repomine."""
    return _KeptDescription(places).digest(task.function)[:32]


class _KeptDescription(Description):
    """Without what cannot change a paid answer: a secret, and where or how fast the task runs."""

    def of(self, thing: Any) -> Any:
        if isinstance(thing, TaskOptions):
            return thing.version
        return super().of(masking.masked(thing) if type(thing) is str else thing)


def differences(earlier: Basis, now: States) -> list[Premise]:
    """Nothing if the workflow does the same. Otherwise the parts that differ, as far as they can be named."""
    changed = earlier.changed(lambda premise: now.get(premise, ABSENT))
    if WORKFLOW not in changed:
        return []
    if _PYTHON in changed:
        return [_PYTHON]
    options = [premise for premise in changed if premise.kind == "option"]
    options += [premise for premise in now if premise.kind == "option" and premise not in earlier.states]
    # A definition that is no longer used tells less than the one that stopped using it.
    parts = [premise for premise in changed if premise in now and premise.kind not in ("option", "workflow")]
    if options:  # They explain other settings and steps.
        return options + [premise for premise in parts if premise.kind == "definition"]
    return parts or [WORKFLOW]


def _settings(task: Task) -> Any:
    """What the task is declared with, and the values that are bound to it."""
    function = task.function
    bound: list[Any] = []
    while isinstance(function, functools.partial):
        bound += [*function.args, *function.keywords.items()]
        function = function.func
    if inspect.isfunction(function):
        bound += [cell.cell_contents for cell in filled_cells(function)]
    return task.declared, [value for value in bound if not callable(value)]
