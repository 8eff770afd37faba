"""What happened in a real run, gathered from its traces."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from repomine.errors import UsageError
from repomine.results.timeline import Timeline
from repomine.results.trace import Trace, read_traces
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker
from repomine.simulation.engine.link import SharedLink


class RecordedJob(Struct, eq=False):
    """One job, and the try that ended it."""

    job: Job
    submitted: float
    parent: "RecordedJob | None"
    ended: float | None = None
    worker: str = ""
    seconds: float = 0.0
    """For how long it held its slot."""
    failed: bool = False


class RecordedFetch(NamedTuple):
    fetch: ev.Fetched
    seconds: float
    """For how long it held its lane."""
    alone: float
    """What it would have taken alone, if it shared the link with the worker's other fetches."""


class History:
    """One invocation, and those that resumed it. The time between them is left out."""

    def __init__(self) -> None:
        self.policy = ""
        self.timeline = Timeline()
        self.entries: list[RecordedJob] = []
        self.workers: dict[str, Worker] = {}
        """As each first joined."""
        self.joins: dict[str, float] = {}
        """Seconds after the first event. A worker of a later invocation counts as there from the start."""
        self.transfers: list[RecordedFetch] = []
        self.departures = 0
        self.round_trips: list[float] = []
        """From a job's creation to its start, where it was next for a free slot of its parent's worker."""
        self.divisible = False
        self.invocations = 0
        self._last_ended: RecordedJob | None = None
        self._latest: dict[int, RecordedJob] = {}

    def unfinished(self) -> int:
        return sum(entry.ended is None for entry in self._latest.values())

    def add(self, trace: Trace) -> None:
        self.policy, self.divisible = trace.policy, trace.divisible
        self.invocations += 1
        self._last_ended = None
        taken_until: dict[str, float] = {}
        links: dict[str, SharedLink[None]] = {}
        for event, ended in self.timeline.read(trace):
            now, under_way = self.timeline.now, self.timeline.under_way
            match event:
                case ev.Submitted():
                    self._submit(event.jobs)
                case ev.Joined():
                    self.workers.setdefault(event.worker.name, event.worker)
                    self.joins.setdefault(event.worker.name, now if self.invocations == 1 else 0.0)
                    taken_until[event.worker.name] = now
                    links[event.worker.name] = SharedLink()
                case ev.Left():
                    self.departures += 1
                case ev.Fetching() if event.worker in under_way:
                    links[event.worker].start(event.resource, now, None)
                case ev.Fetched() | ev.FetchFailed() if ended:
                    _, seconds, alone = links[event.worker].end(event.resource, now)
                    if isinstance(event, ev.Fetched):
                        self.transfers.append(RecordedFetch(event, seconds, alone))
                case ev.Started() if event.worker in under_way:
                    self._time_round_trip(event, taken_until[event.worker])
                    taken_until[event.worker] = now
                case ev.Finished() | ev.Failed() | ev.Cancelled() if event.worker in under_way:
                    running = sum(isinstance(subject, int) for subject in under_way[event.worker])
                    if running + len(ended) >= self.workers[event.worker].slots:
                        taken_until[event.worker] = now
                    if not isinstance(event, ev.Cancelled):
                        self._end(event, sum(one.end - one.start for one in ended))

    def _end(self, event: ev.Finished | ev.Failed, span: float) -> None:
        if (entry := self._latest.get(event.job)) and (entry.ended is None or entry.failed):
            self._last_ended = entry
            entry.ended, entry.worker = self.timeline.now, event.worker
            entry.failed = isinstance(event, ev.Failed)
            entry.job = entry.job if isinstance(event, ev.Failed) else event.part_of(entry.job)
            entry.seconds = span if isinstance(event, ev.Failed) else max(span, event.seconds)

    def _time_round_trip(self, event: ev.Started, free_since: float) -> None:
        entry = self._latest.get(event.job)
        if entry and entry.parent and entry.parent.worker == event.worker and free_since <= entry.submitted:
            self.round_trips.append(self.timeline.now - entry.submitted)

    def _submit(self, jobs: list[Job]) -> None:
        """A repository that comes just as a job ends was yielded by that job."""
        latest, now = self._latest, self.timeline.now
        cause = self._last_ended if self._last_ended and self._last_ended.ended == now else None
        for job in jobs:
            if job.id not in latest or latest[job.id].ended is not None:
                parent = cause if job.parent is None else latest.get(job.parent)
                self.entries.append(entry := RecordedJob(job, now, parent))
                latest[job.id] = entry


def histories(run_dir: Path) -> list[History]:
    """A new history starts where a finished run was run again."""
    found: list[History] = []
    for trace in read_traces(run_dir):
        if not found or not found[-1].unfinished():
            found.append(History())
        found[-1].add(trace)
    if not found:
        raise UsageError(
            f"{run_dir} holds no trace of a run; give the folder that `repomine run --out` wrote"
        )
    return found
