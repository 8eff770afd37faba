"""What each worker did and when, from one pass over a run's traces. Only open jobs are held whole."""

from array import array
from dataclasses import dataclass
from enum import IntEnum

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
    """Work is even, and fetching is odd. What is lost failed, was cancelled, or was cut short."""

    WORK = 0
    FETCH = 1
    LOST_WORK = 2
    LOST_FETCH = 3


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
        self.machines: dict[str, WorkerActivity] = {}
        self.invocations: list[Invocation] = []
        self.names: list[str] = []
        """Of the first spans."""
        self._spans, self._estimates = array("d"), array("d")
        self._timeline, self._estimator = Timeline(), Estimator()
        self._started: dict[tuple[str, int | str], tuple[Job, float]] = {}
        """Each running job, with its predicted seconds."""
        self._jobs: dict[int, Job] = {}
        self._arrived: dict[int, float] = {}
        self._completed: dict[int, float] = {}
        self._mining = True
        for trace in traces:
            self._read(trace)
        for job in self._jobs.values() if self._mining else ():
            self._completed.pop(job.batch, None)
        self.now, self.metrics = self._timeline.now, self._timeline.metrics.summary()
        self.spans = np.asarray(self._spans).reshape(-1, 4)
        """Rows of the machine's number, the kind, the start and the end."""
        self.estimates = np.asarray(self._estimates).reshape(-1, 3)
        """Rows of the time, and of a job's predicted and actual seconds."""
        self.batches = np.array([(self._arrived[batch], end) for batch, end in self._completed.items()])
        """When each repository came and went, in the first run through them."""

    def _read(self, trace: Trace) -> None:
        start, own = self._timeline.now, Metrics()
        for event, ended in self._timeline.read(trace):
            if event:
                own.observe(event, self._timeline.now)
                self._estimator.observe(event)
                self._observe(event, self._timeline.now)
            for interval in ended:
                self._add(interval)
        self.invocations.append(Invocation(trace, start, own.summary()))
        self._mining &= bool(self._jobs or not self._completed)

    def _observe(self, event: ev.Event, now: float) -> None:
        if isinstance(event, ev.Submitted):
            self.submitted += len(event.jobs)
            for job in event.jobs:
                self._jobs[job.id] = job
                self._arrived.setdefault(job.batch, now)
        elif isinstance(event, ev.Joined):
            machine = self.machines.setdefault(event.worker.name, WorkerActivity(len(self.machines)))
            machine.slots = max(machine.slots, event.worker.slots)
            machine.lanes = max(machine.lanes, event.worker.lanes)
        elif not isinstance(event, ev.Woke) and event.worker in self._timeline.under_way:
            self._on_worker(event, event.worker, now)

    def _on_worker(self, event: ev.Event, worker: str, now: float) -> None:
        machine = self.machines[worker]
        match event:
            case ev.Started() if job := self._jobs.get(event.job):
                self._started[worker, job.id] = job, self._estimator.work_time(worker, job)
            case ev.Finished():
                machine.jobs += 1
                if started := self._started.get((worker, event.job)):
                    self._estimates.extend((now, started[1], event.seconds))
                self._end(event.job, now)
            case ev.Failed() if not event.retry:
                self._end(event.job, now)
            case ev.Fetched():
                machine.fetched += event.transferred
                machine.misses += event.miss
            case ev.Grew() | ev.FetchFailed():
                machine.fetched += event.transferred

    def _end(self, id: int, now: float) -> None:
        if (job := self._jobs.pop(id, None)) and self._mining:
            self._completed[job.batch] = now

    def _add(self, interval: Interval) -> None:
        worker, subject, start, end, completed = interval
        kind = Occupation(isinstance(subject, str) + 2 * (not completed))
        self._spans.extend((self.machines[worker].number, kind, start, end))
        job, _ = self._started.pop((worker, subject), (Job(0), 0.0))
        if len(self.names) < DETAILED:
            # A task's name ends with the workflow's fingerprint.
            task, resource = job.task.partition(" (")[0], job.resource
            if isinstance(subject, str):
                task, resource = "fetch", subject
            self.names.append(f"{task}: {resource}" if resource else task)
