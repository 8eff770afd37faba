"""A run's traces on one clock, read into the intervals in which a worker ran a job or fetched."""

from collections.abc import Iterator
from typing import NamedTuple

from repomine.results.trace import Trace
from repomine.scheduling import events as ev
from repomine.scheduling.metrics import Metrics


class Interval(NamedTuple):
    worker: str
    subject: int | str
    """A job's number, or the resource that was fetched."""
    start: float
    end: float
    completed: bool
    """False if it failed, was cancelled, or was cut short."""


class Timeline:
    """Times are seconds of running: the pauses between invocations are left out."""

    def __init__(self) -> None:
        self.now = 0.0
        self.metrics = Metrics()
        self.under_way: dict[str, dict[int | str, float]] = {}
        """For each worker that is there, when each of its jobs and fetches began."""

    def read(self, trace: Trace) -> Iterator[tuple[ev.Event | None, list[Interval]]]:
        """Each event of the next invocation, with the intervals that it ends. None is the invocation's end.

        No worker outlasts its invocation, though a trace does not record that they leave.
        """
        offset = None
        for time, event in trace:
            if offset is None:
                offset = self.now - time
            self.now = offset + time
            yield event, self._observe(event)
        cut_short = []
        for worker in list(self.under_way):
            cut_short += self._observe(ev.Left(worker))
        yield None, cut_short

    def _observe(self, event: ev.Event) -> list[Interval]:
        self.metrics.observe(event, self.now)
        match event:
            case ev.Joined():
                lost = self._leave(event.worker.name)
                self.under_way[event.worker.name] = {}
                return lost
            case ev.Left():
                return self._leave(event.worker)
            case ev.Started() if event.worker in self.under_way:
                self.under_way[event.worker][event.job] = self.now
            case ev.Fetching() if event.worker in self.under_way:
                self.under_way[event.worker][event.resource] = self.now
            case ev.Finished() | ev.Failed() | ev.Cancelled():
                return self._end(event.worker, event.job, completed=isinstance(event, ev.Finished))
            case ev.Fetched() | ev.FetchFailed():
                return self._end(event.worker, event.resource, completed=isinstance(event, ev.Fetched))
        return []

    def _end(self, worker: str, subject: int | str, completed: bool) -> list[Interval]:
        start = self.under_way.get(worker, {}).pop(subject, None)
        return [] if start is None else [Interval(worker, subject, start, self.now, completed)]

    def _leave(self, worker: str) -> list[Interval]:
        began = self.under_way.pop(worker, {})
        return [
            Interval(worker, subject, start, self.now, completed=False) for subject, start in began.items()
        ]
