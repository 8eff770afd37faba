"""The workflow of a run with what each step did, as the report draws it.

It is kept in `.repomine/workflow.json`, and belongs to the manifest with the same time of finishing.
"""

from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from repomine.workflow.tree import Line

_FILE = Path(".repomine", "workflow.json")


class StepFigures(Struct):
    items: int = 0
    seconds: float = 0.0
    failures: int = 0


class WorkflowRecord(Struct):
    finished: datetime
    lines: list[Line]
    figures: list[StepFigures]
    """For each step of the plan."""
    uncounted: int = 0
    """The repositories that have kept the rows of another release, whose steps may have been others."""


def write(record: WorkflowRecord, folder: Path) -> None:
    (folder / _FILE).parent.mkdir(exist_ok=True)
    (folder / _FILE).write_bytes(msgspec.json.encode(record))


def read(folder: Path, finished: datetime) -> WorkflowRecord | None:
    """None where it is missing, damaged, or left from earlier tables."""
    try:
        record = msgspec.json.decode((folder / _FILE).read_bytes(), type=WorkflowRecord)
    except (OSError, ValueError):
        return None
    return record if record.finished == finished else None
