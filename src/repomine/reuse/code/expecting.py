"""Finds in a workflow's code the inputs that no hook may see it read."""

import os
import re
from collections.abc import Iterator

from repomine.reuse.basis import Premise
from repomine.reuse.code.description import Description
from repomine.reuse.inputs import exempt
from repomine.reuse.inputs.recorder import Expected
from repomine.reuse.places import Places
from repomine.workflow.plan import Plan

_NATIVE_READER = re.compile(
    r"(read|scan)_(?!text|bytes)\w+|from_?file|load_model|imread|ParquetFile|dataset|sql|duckdb"
)
"""Functions and libraries that open files in compiled code."""
_FILE_NAME = re.compile(r"[^\n\0]{1,999}\.\w{1,12}")
_MOST_FOLDERS = 20


def expected(plan: Plan, description: Description, places: Places) -> Expected:
    """`description` is that of the plan."""
    declared = {
        Premise.of("contents", _spelling(path, places))
        for task in plan.all_tasks
        for path in task.declared.inputs
    }
    declared |= {
        Premise.of("variable", name)
        for name in description.variables
        if not exempt.is_exempt_variable(name, by_library=False)
    }
    libraries = description.libraries - exempt.OUR_LIBRARIES
    named = {Premise.of("library", name) for name in libraries}
    if any(map(_NATIVE_READER.fullmatch, description.words | libraries)):
        for path in _paths(description.texts):
            named.add(Premise.of("contents" if "*" in path else "file", _spelling(path, places)))
    return Expected(
        declared=tuple(sorted(declared)),
        named=tuple(sorted(named)),
        path_words=frozenset(description.texts) if libraries else None,
    )


def _paths(texts: set[str]) -> Iterator[str]:
    """Each file's name by itself, and after each folder, as in `f"FROM '{DATA}/labels.csv'"`."""
    # A query holds its files in quotes.
    names = {part for text in texts for part in text.split("'") if _FILE_NAME.fullmatch(part)}
    # A bare pattern such as `*.py` is far more often meant for the mined repository.
    yield from (name for name in names if "*" not in name or os.sep in name.lstrip(os.sep))
    tails = [name for name in names if name.startswith(os.sep)]
    if tails:
        folders = sorted(text for text in texts if text.strip(os.sep) and os.path.isdir(text))
        yield from (folder + tail for folder in folders[:_MOST_FOLDERS] for tail in tails)


def _spelling(path: str, places: Places) -> str:
    return places.portable(os.path.normpath(os.path.expanduser(path)))
