"""What each job of a real run must wait for, in the terms that a scenario has.

In a scenario, a job comes when its `parent` ends, and can then wait only for that parent's other children.
But a job that takes rows in order waits for any of its repository's jobs. So in a repository that has such a
job, all jobs become children of the first one, and each waits for the sibling that really created it.

A job that waited for a tracker too has no such place. It comes at the time at which it really came.
"""

from typing import NamedTuple

from repomine.simulation.replay.recording import RecordedJob


class Predecessors(NamedTuple):
    parent: RecordedJob | None
    siblings: list[RecordedJob]


def precedence(ended: list[RecordedJob]) -> dict[RecordedJob, Predecessors]:
    """For jobs in the order of their submission, which the answer keeps."""
    first_jobs = _first_jobs(ended)
    with_order = {first for entry, first in first_jobs.items() if entry.awaited and first is not entry}
    found = {}
    for entry, first in first_jobs.items():
        if first in with_order and first is not entry:
            siblings = [other for other in _origins(entry) if other in first_jobs and other is not first]
            found[entry] = Predecessors(parent=first, siblings=siblings)
        else:
            found[entry] = Predecessors(entry.parent if entry.parent in first_jobs else None, siblings=[])
    return found


def _first_jobs(ended: list[RecordedJob]) -> dict[RecordedJob, RecordedJob]:
    """For each job, the one job of its repository from which it descends. That may be the job itself."""
    first_jobs: dict[RecordedJob, RecordedJob] = {}
    for entry in ended:
        of_repository = [other for other in _origins(entry) if other.job.batch == entry.job.batch]
        candidates = {first_jobs[other] for other in of_repository if other in first_jobs}
        first_jobs[entry] = candidates.pop() if len(candidates) == 1 else entry
    return first_jobs


def _origins(entry: RecordedJob) -> list[RecordedJob]:
    """The jobs whose end made it come."""
    return [entry.parent] if entry.parent else entry.awaited
