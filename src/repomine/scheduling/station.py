"""One worker's queue, fetch lanes and slots, as a state machine that every driver shares.

A job is queued, then running, then gone; the simulator can also suspend it. Each message first changes that
state. The station then settles: it starts the jobs and fetches for which there is now room, lets its agent
decide, and returns all that its driver is to do.
"""

from collections import OrderedDict
from functools import cached_property
from itertools import chain, islice
from random import Random
from typing import Any

from msgspec import Struct

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Abandon, Assign, Cancel, Tell, ToWorker, Wake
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
    keep: bool = False
    """Keep its progress for its next `Work`. Only the simulator can."""


class StopFetch(Struct, gc=False):
    """End a fetch, and answer with `FetchFailed`, or with `Fetched` if it is too late."""

    resource: str


Action = Fetch | Work | Stop | StopFetch | Wake | ev.Event
"""An event among the actions is to be sent to the controller."""

Happening = ev.Fetched | ev.FetchFailed | ev.Grew | ev.Evicted | ev.Finished | ev.Failed | ev.Woke

_SIGHT = 64
"""How far past its slots a station looks into its queue, so that a long queue costs no more."""


class Station:
    """Starts the first queued job whose resource is at hand, and fetches for the others in order.

    Without lanes the queue is strict: a slot takes the first job, fetches for it, and then works.
    Lanes fetch ahead only as far as the disk allows.
    With `stale`, the resources cached at the start are each fetched once more, to refresh them.
    """

    def __init__(self, info: Worker, agent: Agent | None = None, seed: int = 0, stale: bool = False) -> None:
        self.info = info
        self.agent = agent
        self.now = 0.0
        self.cached = dict(info.cached)
        self.queue: OrderedDict[int, Job] = OrderedDict()
        self.running: dict[int, tuple[Job, float]] = {}
        """The jobs being worked on, with the time when each began."""
        self.fetching: dict[str, tuple[Job, float]] = {}
        """The resources on their way, with the job that asked for each and the time when it began."""
        self.suspended: dict[int, Job] = {}
        self._seed = seed
        self._stale = dict(info.cached) if stale else {}
        self._parents: tuple[str, ...] = ()
        """Resources of jobs that ended since the last fetch did. Their children may be on the way."""
        self._actions: list[Action] = []
        if agent:
            agent.attach(self)

    @cached_property
    def random(self) -> Random:
        return Random(f"{self._seed} {self.info.name}")

    def start(self, now: float) -> list[Action]:
        """Call once, after the controller has been sent `Joined`."""
        self.now = now
        return self._settle()

    def handle(self, message: ToWorker | Happening, now: float) -> list[Action]:
        self.now = now
        agent = self.agent
        if type(message) is Assign:
            job = message.job
            # The commonest case at warehouse scale needs no look at the queue.
            if not (agent or self.queue) and job.resource is None and len(self.running) < self.info.slots:
                self.running[job.id] = (job, now)
                return [Work(job), ev.Started(message.worker, job.id)]
            self.queue[job.id] = job
        elif type(message) is ev.Finished or type(message) is ev.Failed:
            job, _ = self.running.pop(message.job)
            if job.resource is not None and job.parent is None:
                self._parents = (*self._parents, job.resource)[-self.info.slots :]
            if not agent and not self.queue:
                return [message]
            self._report(message)
        elif type(message) is Tell and agent:
            agent.heard(message.note)
        elif type(message) is ev.Woke and agent:
            agent.woke(message.token)
        elif type(message) is Cancel:
            self._cancel(message.job)
        elif type(message) is Abandon:
            if message.resource in self.fetching:
                self._actions.append(StopFetch(message.resource))
        elif type(message) is ev.FetchFailed:
            del self.fetching[message.resource]
            self._report(message)
        elif type(message) is ev.Fetched:
            del self.fetching[message.resource]
            self._parents = ()
            self._stale.pop(message.resource, None)
            self.cached[message.resource] = message.size
            self._report(message)
        elif type(message) is ev.Grew:
            if message.resource in self.cached:
                self.cached[message.resource] = message.size
            self._report(message)
        elif type(message) is ev.Evicted:
            self.cached.pop(message.resource, None)
            self._report(message)
        return self._settle()

    def fetch_failed(self, resource: str, reason: str, retry: bool, now: float) -> list[Action]:
        """Fail every job that waits for this resource."""
        self.now = now
        del self.fetching[resource]
        self._report(ev.FetchFailed(self.info.name, resource))
        waiting = [job for job in self.queue.values() if job.resource == resource]
        for job in waiting:
            del self.queue[job.id]
            self._report(ev.Failed(self.info.name, job.id, reason, retry))
        return self._settle()

    def in_use(self) -> set[str]:
        """The resources that must not be evicted: those of running jobs, and of the next ones that fit."""
        # Otherwise a job whose fetch outlasts its time slice would never find its clone.
        aside = (job.resource for job in self.suspended.values() if job.resource is not None)
        return {*self._next_resources(), *self.fetching, *aside, *self._parents}

    def say(self, note: Any, to: int = 0) -> None:
        self._actions.append(ev.Heard(self.info.name, note, to))

    def wake(self, at: float, token: Any = None) -> None:
        self._actions.append(Wake(at, token))

    def suspend(self, job: int) -> None:
        """Set a running or queued job aside. A policy that does this can only be simulated."""
        if job in self.running:
            self.suspended[job], _ = self.running.pop(job)
            self._actions.append(Stop(job, keep=True))
        else:
            self.suspended[job] = self.queue.pop(job)

    def resume(self, job: int) -> None:
        self.queue[job] = self.suspended.pop(job)

    def _report(self, event: ev.Event) -> None:
        self._actions.append(event)
        if self.agent:
            self.agent.observe(event)

    def _cancel(self, job_id: int) -> None:
        seconds_worked = 0.0
        if job_id in self.running:
            _, began = self.running.pop(job_id)
            seconds_worked = self.now - began
            self._actions.append(Stop(job_id))
        elif job_id in self.suspended:
            del self.suspended[job_id]
            self._actions.append(Stop(job_id))
        elif job_id in self.queue:
            del self.queue[job_id]
        else:
            return
        self._report(ev.Cancelled(self.info.name, job_id, seconds_worked))

    def _next_resources(self) -> dict[str, float]:
        """The running jobs' resources, then the queue's until the disk is full. Each slot gets one anyway."""
        slots = self.info.slots
        disk = self.info.disk
        running = (job for job, _ in self.running.values())
        queued = islice(self.queue.values(), slots + _SIGHT)
        sizes: dict[str, float] = {}
        total = 0.0
        for place, job in enumerate(chain(running, queued)):
            if job.resource is not None and job.resource not in sizes:
                # The hint decides, so that learning the true size does not undo the fetch.
                if place >= slots and disk is not None and total + (job.size or 0.0) > disk:
                    break
                sizes[job.resource] = self.cached.get(job.resource, job.size or 0.0)
                total += sizes[job.resource]
        return sizes

    def _settle(self) -> list[Action]:
        if self.queue and (len(self.running) < self.info.slots or len(self.fetching) < self.info.lanes):
            self._advance()
        if self.agent:
            self.agent.decide()
        actions = self._actions
        self._actions = []
        return actions

    def _advance(self) -> None:
        """Start the jobs and the fetches for which there is room."""
        info = self.info
        free_slots = info.slots - len(self.running)
        if self.fetching and not info.lanes:  # A fetch holds its slot even if its job is gone.
            needed = {job.resource for job in islice(self.queue.values(), free_slots)}
            free_slots = max(0, free_slots - len(self.fetching.keys() - needed))

        starting: list[Job] = []
        lacking = []
        in_sight = info.slots + _SIGHT if info.lanes else free_slots
        for job in islice(self.queue.values(), in_sight):
            resource = job.resource
            if resource is not None and (resource not in self.cached or resource in self._stale):
                lacking.append((resource, job))
            elif len(starting) < free_slots:
                starting.append(job)

        for job in starting:
            del self.queue[job.id]
            self.running[job.id] = (job, self.now)
            self._actions.append(Work(job))
            self._report(ev.Started(info.name, job.id))

        for resource, job in lacking:
            if resource in self.fetching:
                continue
            if len(self.fetching) >= (info.lanes or info.slots):
                break
            if info.disk is not None and resource not in self._next_resources():
                break
            self.fetching[resource] = (job, self.now)
            self._actions.append(Fetch(job))
            self._report(ev.Fetching(info.name, resource))
