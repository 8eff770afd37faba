"""`registry`: the Resource-Registry scheduler (Marković, York, 2025, section 5.1, Listings 1 and 2).

The registry records which workers have each resource. A job whose resource has a record goes straight to one
of those workers. Any other goes to the general queue, and the worker that takes it is entered for its
resource. The thesis's workers write to the registry themselves; here the controller's side does it for them.
"""

from collections import defaultdict
from collections.abc import Callable
from math import inf

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.general_queue import Pulling
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent

MISSED = 3
"""So many heartbeats may be missing before a worker's records are removed."""


def least_busy(job: Job, holders: list[Member]) -> Member:
    """Listing 1's getPreferredWorker."""
    return min(holders, key=lambda member: len(member.jobs) / member.info.slots)


class Registry(Pulling):
    """A job goes to a worker that has its clone, however busy; other jobs go to the first idle worker.

    `prefer(job, holders)` chooses among the workers that have the clone, or gives None for the
    general queue. A worker with jobs sends a heartbeat every `heartbeat` seconds.
    """

    def __init__(
        self, *, prefer: Callable[[Job, list[Member]], Member | None] = least_busy, heartbeat: float = 10.0
    ) -> None:
        if not callable(prefer):
            raise ValueError(f"prefer must be a function, as in prefer=file.py:name, not {prefer!r}")
        if not 0 < heartbeat < inf:
            raise ValueError(f"heartbeat must be above 0 seconds, not {heartbeat}")
        super().__init__()
        self._prefer = prefer
        self._heartbeat = heartbeat
        self._registry: defaultdict[str, dict[str, Member]] = defaultdict(dict)
        self._last_heard: dict[str, float] = {}
        """Of the workers whose records are in the registry."""

    def agent(self, worker: Worker) -> Agent:
        return Heart(self._heartbeat)

    def ready(self, job: Job) -> None:
        """Listing 1's sendJob."""
        preferred = self._preferred_worker(job)
        if preferred:
            self._consume_job(preferred, job)
        else:
            self.queue.add(job)

    def pull(self, member: Member) -> bool:
        job = self.queue.take(self, member)
        if job is None:
            return False
        # The thesis's jobs come as a stream, ours often all at once, before any record exists.
        # So the registry is asked again when a job's turn has come.
        self._consume_job(self._preferred_worker(job) or member, job)
        return True

    def _preferred_worker(self, job: Job) -> Member | None:
        records = self._registry.get(job.resource or "", {})
        for member in list(records.values()):
            if member.jobs and self.controller.now - self._last_heard[member.name] > MISSED * self._heartbeat:
                self._remove_records(member)
        holders = [member for member in records.values() if self.controller.can_run(member, job)]
        return self._prefer(job, holders) if holders else None

    def _consume_job(self, member: Member, job: Job) -> None:
        """Listing 2's consumeJob: the record is made before the clone is."""
        if member.name in self._last_heard:
            if not member.jobs:  # An idle worker sends no heartbeats, so its silence counts from now.
                self._last_heard[member.name] = self.controller.now
            if job.resource is not None:
                self._registry[job.resource][member.name] = member
        self.controller.assign(member, job)

    def joined(self, member: Member) -> None:
        """Listing 2's onStartup."""
        self._add_records(member)
        self.may_pull(member)

    def left(self, member: Member) -> None:
        super().left(member)
        self._remove_records(member)

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Submitted | ev.Joined | ev.Left | ev.Woke):
            return
        # Every message is a sign of life, and the heartbeat fills the silences.
        member = self.controller.members[event.worker]
        if member.name not in self._last_heard:
            self._add_records(member)
        self._last_heard[member.name] = self.controller.now
        if isinstance(event, ev.Evicted | ev.FetchFailed):
            self._registry[event.resource].pop(member.name, None)
        elif isinstance(event, ev.Fetched):
            self._registry[event.resource][member.name] = member

    def _add_records(self, member: Member) -> None:
        self._last_heard[member.name] = self.controller.now
        for resource in (*member.cached, *member.fetching):
            self._registry[resource][member.name] = member

    def _remove_records(self, member: Member) -> None:
        self._last_heard.pop(member.name, None)
        for records in self._registry.values():
            records.pop(member.name, None)


class Heart(Agent):
    """Beats only while the worker has jobs: an idle worker's silence holds nothing up."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._beating = False

    def decide(self) -> None:
        if not self._beating and self._busy():
            self._beating = True
            self.station.wake(self.station.now + self._period)

    def woke(self, token: None) -> None:
        self._beating = False
        if self._busy():
            self.station.say("heartbeat")

    def _busy(self) -> bool:
        return bool(self.station.queue or self.station.running)
