"""Small simulated runs whose every event can be worked out by hand."""

from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign
from repomine.simulation import load, simulate


class Assignment(NamedTuple):
    time: float
    job: int
    worker: str


def worker(name, **keys):
    """Fetches a byte a second and works through a byte a second, unless told otherwise."""
    return {"name": name, "fetch_rate": 1, "work_rate": 1, **keys}


def job(resource, size=10, **keys):
    return {"resource": resource, "bytes": size, **keys}


def repositories(count, size=10):
    """One job each for the repositories r0, r1 and so on."""
    return [job(f"r{number}", size) for number in range(count)]


def play(policy, workers, jobs, seed=0, **keys):
    return simulate(load({"workers": workers, "jobs": jobs, **keys}), policy, seed, log=True)


def logged(run, kind):
    """The events or commands of one kind, in order."""
    return [entry for _, entry in run.log if isinstance(entry, kind)]


def placed(run):
    return [
        Assignment(time, entry.job.id, entry.worker) for time, entry in run.log if isinstance(entry, Assign)
    ]


def homes(run):
    """The last worker of each job, in the jobs' order."""
    last = {assignment.job: assignment.worker for assignment in placed(run)}
    return [last[job] for job in sorted(last)]


def said(run):
    """(worker, note) of all that the workers said."""
    return [(event.worker, event.note) for event in logged(run, ev.Heard)]
