"""What each worker did and when, from one pass over a run's traces. Only open jobs are held whole.

A large run has millions of spans and estimates, so those are gathered as bare numbers and given as columns.
"""

from array import array
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from repomine.results.timeline import Interval, Timeline
from repomine.results.trace import Trace
from repomine.scheduling import events as ev
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.metrics import Metrics, Summary
from repomine.scheduling.model import Job

DETAILED = 3000
"""The most spans that are drawn and named one by one."""


class Occupation(IntEnum):
    """What is lost failed, was cancelled, or was cut short."""

    WORK = 0
    FETCH = 1
    LOST_WORK = 2
    LOST_FETCH = 3


class Spans(NamedTuple):
    """Each stretch of work or of fetching."""

    worker: np.ndarray
    """Its number."""
    occupation: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @property
    def side(self) -> np.ndarray:
        """`WORK` or `FETCH`, whether or not it was lost."""
        is_fetch = np.isin(self.occupation, (Occupation.FETCH, Occupation.LOST_FETCH))
        return np.where(is_fetch, Occupation.FETCH, Occupation.WORK)

    @property
    def seconds(self) -> np.ndarray:
        seconds: np.ndarray = self.end - self.start
        return seconds


class JobEstimates(NamedTuple):
    """When each job ended, with its seconds as predicted and as they were."""

    time: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray


class _StartedJob(NamedTuple):
    job: Job
    predicted: float


@dataclass
class WorkerActivity:
    number: int
    slots: int = 0
    lanes: int = 0
    jobs: int = 0
    fetched: float = 0.0
    misses: int = 0


@dataclass
class Invocation:
    trace: Trace
    start: float
    metrics: Summary


class RunActivity:
    """Times are seconds of running: the pauses between invocations are left out."""

    def __init__(self, traces: list[Trace]) -> None:
        self.submitted = 0
        self.workers: dict[str, WorkerActivity] = {}
        self.invocations: list[Invocation] = []
        self.names: list[str] = []
        """Of the first spans."""
        self._spans = array("d")
        self._estimates = array("d")
        self._timeline = Timeline()
        self._estimator = Estimator()
        self._started: dict[tuple[str, int | str], _StartedJob] = {}
        self._open_jobs: dict[int, Job] = {}
        self._arrived: dict[int, float] = {}
        self._completed: dict[int, float] = {}
        self._is_first_pass = True
        """Until an invocation has ended with all repositories mined."""
        for trace in traces:
            self._read(trace)
        if self._is_first_pass:
            for job in self._open_jobs.values():
                self._completed.pop(job.batch, None)

        self.now = self._timeline.now
        self.metrics = self._timeline.metrics.summary()
        worker, occupation, start, end = np.asarray(self._spans).reshape(-1, 4).T
        self.spans = Spans(worker.astype(int), occupation.astype(int), start, end)
        self.estimates = JobEstimates(*np.asarray(self._estimates).reshape(-1, 3).T)
        self.arrived = np.array([self._arrived[batch] for batch in self._completed])
        """When each repository came, in the first pass through them."""
        self.completed = np.array(list(self._completed.values()))

    def _read(self, trace: Trace) -> None:
        start = self._timeline.now
        metrics = Metrics()
        for event, ended in self._timeline.read(trace):
            if event:
                metrics.observe(event, self._timeline.now)
                self._estimator.observe(event)
                self._observe(event, self._timeline.now)
            for interval in ended:
                self._add(interval)
        self.invocations.append(Invocation(trace, start, metrics.summary()))
        if self._completed and not self._open_jobs:
            self._is_first_pass = False

    def _observe(self, event: ev.Event, now: float) -> None:
        if isinstance(event, ev.Submitted):
            self.submitted += len(event.jobs)
            for job in event.jobs:
                self._open_jobs[job.id] = job
                self._arrived.setdefault(job.batch, now)
        elif isinstance(event, ev.Joined):
            worker = self.workers.setdefault(event.worker.name, WorkerActivity(len(self.workers)))
            worker.slots = max(worker.slots, event.worker.slots)
            worker.lanes = max(worker.lanes, event.worker.lanes)
        elif not isinstance(event, ev.Woke) and event.worker in self._timeline.under_way:
            self._on_worker(event, event.worker, now)

    def _on_worker(self, event: ev.Event, name: str, now: float) -> None:
        worker = self.workers[name]
        match event:
            case ev.Started() if event.job in self._open_jobs:
                job = self._open_jobs[event.job]
                self._started[name, job.id] = _StartedJob(job, self._estimator.work_time(name, job))
            case ev.Finished():
                worker.jobs += 1
                started = self._started.get((name, event.job))
                if started:
                    self._estimates.extend((now, started.predicted, event.seconds))
                self._end(event.job, now)
            case ev.Failed() if not event.retry:
                self._end(event.job, now)
            case ev.Fetched():
                worker.fetched += event.transferred
                if event.miss:
                    worker.misses += 1
            case ev.Grew() | ev.FetchFailed():
                worker.fetched += event.transferred

    def _end(self, job_id: int, now: float) -> None:
        job = self._open_jobs.pop(job_id, None)
        if job and self._is_first_pass:
            self._completed[job.batch] = now

    def _add(self, interval: Interval) -> None:
        worker, subject, start, end, completed = interval
        if isinstance(subject, str):
            occupation = Occupation.FETCH if completed else Occupation.LOST_FETCH
            name = f"fetch: {subject}"
        else:
            occupation = Occupation.WORK if completed else Occupation.LOST_WORK
            started = self._started.pop((worker, subject), None)
            name = _name_of(started.job) if started else ""
        self._spans.extend((self.workers[worker].number, occupation, start, end))
        if len(self.names) < DETAILED:
            self.names.append(name)


def _name_of(job: Job) -> str:
    task, _, _ = job.task.partition(" (")  # It ends with the workflow's fingerprint.
    return f"{task}: {job.resource}" if job.resource else task
