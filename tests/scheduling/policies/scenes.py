"""Small simulated runs whose every event can be worked out by hand."""

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign
from repomine.simulation import load, simulate


def worker(name, **keys):
    """Fetches a byte a second and works through a byte a second, unless told otherwise."""
    return {"name": name, "fetch_rate": 1, "work_rate": 1, **keys}


def job(resource, size=10, **keys):
    return {"resource": resource, "bytes": size, **keys}


def play(policy, workers, jobs, seed=0, **keys):
    return simulate(load({"workers": workers, "jobs": jobs, **keys}), policy, seed, log=True)


def placed(run):
    """(time, job, worker) of each assignment."""
    return [(time, entry.job.id, entry.worker) for time, entry in run.log if isinstance(entry, Assign)]


def homes(run):
    """The last worker of each job, in the jobs' order."""
    last = {job: worker for _, job, worker in placed(run)}
    return [last[job] for job in sorted(last)]


def said(run):
    """(worker, note) of all that the workers said."""
    return [(entry.worker, entry.note) for _, entry in run.log if isinstance(entry, ev.Heard)]
