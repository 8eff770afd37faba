"""One worker's queue, fetch lanes and slots, as a state machine that every driver shares."""

from random import Random
from typing import Any

from msgspec import Struct

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign, Cancel, Prefetch, ToWorker, Wake
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent


class Fetch(Struct, gc=False):
    """Fetch this job's resource, and answer with `Fetched` or `fetch_failed`."""

    job: Job


class Work(Struct, gc=False):
    """Run the job in a free slot, and answer with `Finished` or `Failed`."""

    job: Job


class Stop(Struct, gc=False):
    """End a running job at once, without an answer."""

    job: int


Action = Fetch | Work | Stop | Wake | ev.Event
"""An event among the actions is to be sent to the controller."""

Happening = ev.Fetched | ev.Evicted | ev.Finished | ev.Failed | ev.Woke


class Station:
    """Starts the first queued job whose resource is at hand, and fetches for the others in order.

    Without lanes the queue is strict: a slot takes the first job, fetches for it, and then works.
    With `stale`, the resources cached at the start are each fetched once more, to refresh them.
    """

    def __init__(self, info: Worker, agent: Agent | None = None, seed: int = 0, stale: bool = False) -> None:
        self.info = info
        self.agent = agent
        self.now = 0.0
        self.cached = dict(info.cached)
        self.queue: dict[int, Job] = {}
        self.running: dict[int, tuple[Job, float]] = {}
        """The jobs being worked on, with the time when each began."""
        self.fetching: dict[str, tuple[Job, float]] = {}
        self._stale = set(info.cached) if stale else set()
        self._wanted: dict[str, Job] = {}
        self._actions: list[Action] = []
        if agent:
            self.random = Random(f"{seed} {info.name}")
            agent.attach(self)

    def start(self, now: float) -> list[Action]:
        """Call once, after the controller has been sent `Joined`."""
        self.now = now
        return self._settle()

    def handle(self, message: ToWorker | Happening, now: float) -> list[Action]:
        self.now = now
        match message:
            case Assign():
                self.queue[message.job.id] = message.job
            case ev.Finished() | ev.Failed():
                del self.running[message.job]
                self._report(message)
            case ev.Fetched():
                del self.fetching[message.resource]
                self._stale.discard(message.resource)
                self.cached[message.resource] = message.size
                self._report(message)
            case ev.Evicted():
                self.cached.pop(message.resource, None)
                self._report(message)
            case Prefetch():
                if message.job.resource is not None and self.info.lanes:
                    self._wanted[message.job.resource] = message.job
            case Cancel():
                self._cancel(message.job)
            case ev.Woke() if self.agent:
                self.agent.woke(message.token)
            case _ if self.agent and not isinstance(message, ev.Woke):
                self.agent.heard(message.note)
        return self._settle()

    def fetch_failed(self, resource: str, reason: str, retry: bool, now: float) -> list[Action]:
        """Fail every job that waits for this resource."""
        self.now = now
        del self.fetching[resource]
        self._report(ev.FetchFailed(self.info.name, resource))
        for job in [job for job in self.queue.values() if job.resource == resource]:
            del self.queue[job.id]
            self._report(ev.Failed(self.info.name, job.id, reason, retry))
        return self._settle()

    def in_use(self) -> set[str]:
        """The resources that must not be evicted."""
        jobs = [*self.queue.values(), *(job for job, _ in self.running.values())]
        return {job.resource for job in jobs if job.resource is not None} | set(self.fetching)

    def say(self, note: Any) -> None:
        self._actions.append(ev.Heard(self.info.name, note))

    def wake(self, at: float, token: Any = None) -> None:
        self._actions.append(Wake(at, token))

    def _report(self, event: ev.Event) -> None:
        self._actions.append(event)
        if self.agent:
            self.agent.observe(event)

    def _cancel(self, job: int) -> None:
        if self.queue.pop(job, None):
            self._report(ev.Cancelled(self.info.name, job))
        elif running := self.running.pop(job, None):
            self._actions.append(Stop(job))
            self._report(ev.Cancelled(self.info.name, job, self.now - running[1]))

    def _at_hand(self, resource: str | None) -> bool:
        return resource is None or (resource in self.cached and resource not in self._stale)

    def _fetch(self, job: Job) -> None:
        if job.resource is not None and job.resource not in self.fetching:
            self.fetching[job.resource] = (job, self.now)
            self._actions.append(Fetch(job))
            self._report(ev.Fetching(self.info.name, job.resource))

    def _settle(self) -> list[Action]:
        free, lanes = self.info.slots - len(self.running), self.info.lanes
        starting = []
        for job in self.queue.values():
            if not free and len(self.fetching) >= lanes:
                break
            if self._at_hand(job.resource):
                if free:
                    free -= 1
                    starting.append(job)
            elif not lanes:
                free -= 1
                self._fetch(job)
            elif len(self.fetching) < lanes:
                self._fetch(job)
        for job in starting:
            del self.queue[job.id]
            self.running[job.id] = (job, self.now)
            self._actions.append(Work(job))
            self._report(ev.Started(self.info.name, job.id))
        while self._wanted and len(self.fetching) < lanes:
            job = self._wanted.pop(next(iter(self._wanted)))
            if not self._at_hand(job.resource):
                self._fetch(job)
        if self.agent:
            self.agent.decide()
        actions, self._actions = self._actions, []
        return actions
