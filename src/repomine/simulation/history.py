"""What happened in a real run, gathered from its traces."""

from pathlib import Path

from msgspec import Struct

from repomine.errors import UsageError
from repomine.results.trace import Trace, read_traces
from repomine.scheduling import events as ev
from repomine.scheduling.metrics import Metrics
from repomine.scheduling.model import Job, Worker


class Entry(Struct, eq=False):
    """One job, and the try that ended it."""

    job: Job
    submitted: float
    parent: "Entry | None"
    after: "list[Entry]"
    ended: float | None = None
    worker: str = ""
    seconds: float = 0.0
    """For how long it held its slot."""
    failed: bool = False


class History:
    """One invocation, and those that resumed it. The time between them is left out."""

    def __init__(self) -> None:
        self.policy = ""
        self.metrics = Metrics()
        self.entries: list[Entry] = []
        self.workers: dict[str, Worker] = {}
        """As each first joined."""
        self.joins: dict[str, float] = {}
        """Seconds after the first event. A worker of a later invocation counts as there from the start."""
        self.fetches: list[ev.Fetched] = []
        self.invocations = 0
        self._now = 0.0
        self._latest: dict[int, Entry] = {}

    def unfinished(self) -> int:
        return sum(entry.ended is None for entry in self._latest.values())

    def add(self, trace: Trace) -> None:
        self.policy = trace.policy
        self.invocations += 1
        offset = None
        started: dict[tuple[str, int], float] = {}
        for time, event in trace:
            offset = self._now - time if offset is None else offset
            now = self._now = offset + time
            self.metrics.observe(event, now)
            match event:
                case ev.Submitted():
                    self._submit(event.jobs)
                case ev.Joined():
                    self.workers.setdefault(event.worker.name, event.worker)
                    self.joins.setdefault(event.worker.name, now if self.invocations == 1 else 0.0)
                case ev.Fetched() if event.worker in self.workers:
                    self.fetches.append(event)
                case ev.Started():
                    started[event.worker, event.job] = now
                case ev.Finished() | ev.Failed() if event.worker in self.workers:
                    span = now - started.pop((event.worker, event.job), now)
                    if (entry := self._latest.get(event.job)) and (entry.ended is None or entry.failed):
                        entry.ended, entry.worker = now, event.worker
                        entry.failed = isinstance(event, ev.Failed)
                        entry.seconds = span if isinstance(event, ev.Failed) else max(span, event.seconds)

    def _submit(self, jobs: list[Job]) -> None:
        latest = self._latest
        for job in jobs:
            if job.id not in latest or latest[job.id].ended is not None:
                parent = None if job.parent is None else latest.get(job.parent)
                after = [latest[other] for other in job.after if other in latest]
                self.entries.append(entry := Entry(job, self._now, parent, after))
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
