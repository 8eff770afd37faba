"""What happened in a real run, gathered from its traces.

A trace holds the events of one invocation. An invocation that leaves jobs open is continued by the next
one, so a recording spans as many traces as it took to end every job.
"""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from repomine.errors import UsageError
from repomine.results.timeline import Timeline
from repomine.results.trace import Trace, read_traces
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker
from repomine.simulation.engine.shared_link import SharedLink


class RecordedJob(Struct, eq=False):
    """One job, and the try that ended it."""

    job: Job
    submitted: float
    parent: "RecordedJob | None"
    awaited: "list[RecordedJob]" = []
    """The jobs that had to end before it was submitted, if it takes their rows in order."""
    ended: float | None = None
    worker: str = ""
    seconds: float = 0.0
    """For how long it held its slot."""
    failed: bool = False


class RecordedFetch(NamedTuple):
    event: ev.Fetched
    seconds: float
    """For how long it held its lane."""
    alone: float
    """What it would have taken alone, if it shared the link with the worker's other fetches."""

    def link_seconds(self, shared_link: bool) -> float:
        """Its time with the link to itself, under either assumption about the link."""
        return self.alone if shared_link else self.seconds


class Recording:
    """One invocation, and those that resumed it. The time between them is left out."""

    def __init__(self) -> None:
        self.policy = ""
        self.timeline = Timeline()
        self.jobs: list[RecordedJob] = []
        self.workers: dict[str, Worker] = {}
        """As each first joined."""
        self.joins: dict[str, float] = {}
        """Seconds after the first event. A worker of a later invocation counts as there from the start."""
        self.fetches: list[RecordedFetch] = []
        self.departures = 0
        self.round_trips: list[float] = []
        """From a job's creation to its start, where it was next for a free slot of its parent's worker."""
        self.divisible = False
        self.invocations = 0
        self._last_ended: RecordedJob | None = None
        self._latest: dict[int, RecordedJob] = {}
        """By id. A job that has ended may be submitted again."""

    def unfinished(self) -> int:
        return len([entry for entry in self._latest.values() if entry.ended is None])

    def add(self, trace: Trace) -> None:
        self.policy = trace.policy
        self.divisible = trace.divisible
        self.invocations += 1
        self._last_ended = None
        free_since: dict[str, float] = {}
        links: dict[str, SharedLink[None]] = {}
        for event, ended_spans in self.timeline.read(trace):
            now = self.timeline.now
            under_way = self.timeline.under_way
            match event:
                case ev.Submitted():
                    self._submit(event.jobs)
                case ev.Joined():
                    name = event.worker.name
                    self.workers.setdefault(name, event.worker)
                    self.joins.setdefault(name, now if self.invocations == 1 else 0.0)
                    free_since[name] = now
                    links[name] = SharedLink()
                case ev.Left():
                    self.departures += 1
                case ev.Fetching() if event.worker in under_way:
                    links[event.worker].start(event.resource, now, None)
                case ev.Fetched() | ev.FetchFailed() if ended_spans:
                    fetch = links[event.worker].end(event.resource, now)
                    if isinstance(event, ev.Fetched):
                        self.fetches.append(RecordedFetch(event, seconds=fetch.seconds, alone=fetch.alone))
                case ev.Started() if event.worker in under_way:
                    self._time_round_trip(event, free_since[event.worker])
                    free_since[event.worker] = now
                case ev.Finished() | ev.Failed() | ev.Cancelled() if event.worker in under_way:
                    # What is under way is known by a job's number, or by the resource that is fetched.
                    running = [subject for subject in under_way[event.worker] if isinstance(subject, int)]
                    was_full = len(running) + len(ended_spans) >= self.workers[event.worker].slots
                    if was_full:
                        free_since[event.worker] = now
                    if not isinstance(event, ev.Cancelled):
                        self._end(event, sum(span.end - span.start for span in ended_spans))

    def _end(self, event: ev.Finished | ev.Failed, slot_seconds: float) -> None:
        """The first try that succeeds counts, or else the last that failed."""
        entry = self._latest.get(event.job)
        if entry is None or (entry.ended is not None and not entry.failed):
            return
        self._last_ended = entry
        entry.ended = self.timeline.now
        entry.worker = event.worker
        if isinstance(event, ev.Failed):
            entry.failed = True
            entry.seconds = slot_seconds
        else:
            entry.failed = False
            entry.seconds = max(slot_seconds, event.seconds)
            entry.job = event.part_of(entry.job)

    def _time_round_trip(self, event: ev.Started, free_since: float) -> None:
        entry = self._latest.get(event.job)
        if entry and entry.parent and entry.parent.worker == event.worker and free_since <= entry.submitted:
            self.round_trips.append(self.timeline.now - entry.submitted)

    def _submit(self, jobs: list[Job]) -> None:
        """A repository that comes just as a job ends was yielded by that job."""
        now = self.timeline.now
        just_ended = self._last_ended if self._last_ended and self._last_ended.ended == now else None
        for job in jobs:
            earlier = self._latest.get(job.id)
            if earlier and earlier.ended is None:  # A resumed run submits its open jobs again.
                continue
            awaited = [self._latest[number] for number in job.after if number in self._latest]
            if job.parent is not None:
                parent = self._latest.get(job.parent)
            else:
                parent = None if awaited else just_ended
            entry = RecordedJob(job, submitted=now, parent=parent, awaited=awaited)
            self.jobs.append(entry)
            self._latest[job.id] = entry


def read_recordings(run_dir: Path) -> list[Recording]:
    """A new recording starts where a finished run was run again."""
    recordings: list[Recording] = []
    for trace in read_traces(run_dir):
        if not recordings or not recordings[-1].unfinished():
            recordings.append(Recording())
        recordings[-1].add(trace)
    if not recordings:
        raise UsageError(
            f"{run_dir} holds no trace of a run; give the folder that `repomine run --out` wrote"
        )
    return recordings
