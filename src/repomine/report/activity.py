"""What each worker did and when, from one pass over a run's traces."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from repomine.results.trace import Trace
from repomine.scheduling import events as ev
from repomine.scheduling.estimators import Estimator, replay
from repomine.scheduling.metrics import Metrics, Summary

DETAILED = 3000
"""The most spans that are drawn and named one by one."""


class Kind(IntEnum):
    WORK = 0
    FETCH = 1
    LOST_WORK = 2
    LOST_FETCH = 3
    """Failed, cancelled, or cut short by the end of its worker or of the run."""


@dataclass
class Machine:
    number: int
    slots: int = 1
    lanes: int = 0
    jobs: int = 0
    fetched: float = 0.0
    misses: int = 0


@dataclass
class Invocation:
    trace: Trace
    start: float
    metrics: Summary


class Activity:
    """Times are seconds of running: the pauses between invocations are left out."""

    def __init__(self, traces: list[Trace]) -> None:
        self.now = 0.0
        self.machines: dict[str, Machine] = {}
        self.invocations: list[Invocation] = []
        self.names: list[str] = []
        """Of the first spans."""
        self._spans, self._metrics = array("d"), Metrics()
        self._open: dict[str, dict[int | str, float]] = {}
        self._jobs: dict[int, tuple[str, str | None]] = {}
        estimates, estimator = array("d"), Estimator()
        for trace in traces:
            for time, _, predicted, actual in replay(self._events(trace), estimator):
                estimates.extend((time, predicted, actual))
        self.metrics = self._metrics.summary()
        self.spans = np.asarray(self._spans).reshape(-1, 4)
        """Rows of the machine's number, the kind, the start and the end."""
        self.estimates = np.asarray(estimates).reshape(-1, 3)
        """Rows of the time, and of a job's predicted and actual seconds."""

    def _events(self, trace: Trace) -> Iterator[tuple[float, ev.Event]]:
        start, offset, own = self.now, None, Metrics()
        for time, event in trace:
            offset = start - time if offset is None else offset
            self.now = offset + time
            own.observe(event, self.now)
            self._observe(event)
            yield self.now, event
        for worker in list(self._open):
            self._observe(ev.Left(worker))
        self.invocations.append(Invocation(trace, start, own.summary()))

    def _observe(self, event: ev.Event) -> None:
        self._metrics.observe(event, self.now)
        if isinstance(event, ev.Submitted):
            if len(self.names) < DETAILED:
                self._jobs.update((job.id, (job.task, job.resource)) for job in event.jobs)
        elif isinstance(event, ev.Joined):
            self._leave(name := event.worker.name)
            machine = self.machines.setdefault(name, Machine(len(self.machines), 0))
            machine.slots = max(machine.slots, event.worker.slots)
            machine.lanes = max(machine.lanes, event.worker.lanes)
            self._open[name] = {}
        elif not isinstance(event, ev.Woke) and event.worker in self._open:
            self._on_worker(event, event.worker)

    def _on_worker(self, event: ev.Event, worker: str) -> None:
        machine = self.machines[worker]
        match event:
            case ev.Started():
                self._open[worker][event.job] = self.now
            case ev.Finished():
                machine.jobs += 1
                self._close(worker, event.job, Kind.WORK)
            case ev.Failed() | ev.Cancelled():
                self._close(worker, event.job, Kind.LOST_WORK)
            case ev.Fetching():
                self._open[worker][event.resource] = self.now
            case ev.Fetched():
                machine.fetched += event.transferred
                machine.misses += event.miss
                self._close(worker, event.resource, Kind.FETCH)
            case ev.FetchFailed():
                self._close(worker, event.resource, Kind.LOST_FETCH)
            case ev.Left():
                self._leave(worker)

    def _leave(self, worker: str) -> None:
        for what in list(self._open.get(worker, ())):
            self._close(worker, what, Kind.LOST_FETCH if isinstance(what, str) else Kind.LOST_WORK)
        self._open.pop(worker, None)

    def _close(self, worker: str, what: int | str, kind: Kind) -> None:
        if (start := self._open[worker].pop(what, None)) is None:
            return
        self._spans.extend((self.machines[worker].number, kind, start, self.now))
        if len(self.names) < DETAILED:
            task, resource = ("fetch", what) if isinstance(what, str) else self._jobs.get(what, ("job", None))
            # A task's name ends with the workflow's fingerprint.
            self.names.append(task.partition(" (")[0] + (f": {resource}" if resource else ""))
        else:
            self._jobs.clear()
