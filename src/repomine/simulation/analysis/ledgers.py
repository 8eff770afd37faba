"""The controller's ledger as Table I of the warehouse paper, whose jobs are our batches.

The second job of batch 3 has the input `i3.2` and the output `o3.2`. `i3.2=o3.1` says that it takes the
first one's output, and `i3.7=(o3.2 o3.4)` that a job takes several.
"""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.scheduling.model import Job
from repomine.simulation.analysis.schedules import Schedule
from repomine.simulation.scenarios.schema import Scenario
from repomine.simulation.scenarios.workload import Workload, listed_batches, predecessors

HEADER = ("Job ID", "Inputs", "Outputs", "Arrival Time", "Completion Time")


class LedgerLine(NamedTuple):
    batch: int
    """From 1."""
    inputs: str
    outputs: str
    arrived: float
    completed: float | None


def ledger(scenario: Scenario, schedule: Schedule) -> Iterator[LedgerLine]:
    """A row for each batch."""
    for index, (jobs, labels) in enumerate(_labelled_batches(scenario)):
        completed = float(schedule.completed[index])
        yield LedgerLine(
            batch=index + 1,
            inputs="; ".join(_input(job, labels) for job in jobs),
            outputs="; ".join(f"o{labels[job.id]}" for job in jobs),
            arrived=float(schedule.arrived[index]),
            completed=None if math.isnan(completed) else completed,
        )


def write_ledger(path: Path, scenario: Scenario, schedule: Schedule) -> None:
    """As CSV. Replaces an earlier ledger, and no other file."""
    try:
        if path.is_file() and not _may_replace(path):
            raise UsageError(f"{path} exists and is no ledger; choose another name")
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(HEADER)
            writer.writerows(ledger(scenario, schedule))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _may_replace(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(100).strip()
    return first_line in (b"", ",".join(HEADER).encode())


def _labelled_batches(scenario: Scenario) -> Iterator[tuple[list[Job], dict[int, str]]]:
    """Each batch's jobs, with labels for them and for all that they wait for."""
    if scenario.arrivals:
        # The seed changes the times, but not the jobs.
        for _, jobs in Workload(scenario, seed=0).arrivals:
            yield jobs, _labels(jobs)
        return
    # A listed job may wait for one of another batch.
    batches = listed_batches(scenario)
    labels = {}
    for jobs in batches:
        labels.update(_labels(jobs))
    for jobs in batches:
        yield jobs, labels


def _labels(batch: list[Job]) -> dict[int, str]:
    return {job.id: f"{job.batch + 1}.{place}" for place, job in enumerate(batch, 1)}


def _input(job: Job, labels: dict[int, str]) -> str:
    own = f"i{labels[job.id]}"
    taken = [f"o{labels[other]}" for other in predecessors(job)]
    if not taken:
        return own
    if len(taken) == 1:
        return f"{own}={taken[0]}"
    return f"{own}=({' '.join(taken)})"
