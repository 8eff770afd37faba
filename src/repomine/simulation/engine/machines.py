"""The simulated workers: they carry out their stations' actions, in the time that the scenario says.

When a station starts a job or a fetch, its outcome and its duration are drawn at once, and its end is put
on a heap of occurrences. Nothing is ever taken out of the heap early. If the job is stopped or the worker
dies, the worker merely forgets it, and the occurrence finds that out when its time comes.
"""

from collections.abc import Callable
from functools import partial
from heapq import heappush
from itertools import count
from math import exp, inf
from random import Random
from typing import Any, TypeVar

from msgspec import Struct

from repomine.scheduling import events as ev
from repomine.scheduling.commands import ToWorker, Wake
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Policy, PolicyError
from repomine.scheduling.station import Action, Fetch, Happening, Station, Stop, StopFetch, Work
from repomine.simulation.engine import drift
from repomine.simulation.engine.luck import Fortune, Luck
from repomine.simulation.engine.shared_link import SharedLink
from repomine.simulation.scenarios.schema import Scenario, Workers
from repomine.simulation.scenarios.workload import Workload, work_seconds

Argument = TypeVar("Argument")

Occurrence = tuple[float, int, Callable[[Any], None], Any]
"""What happens when: the time, a counter that breaks ties, a function and its argument."""

JobEnd = ev.Finished | ev.Failed

_FOR_THE_MACHINE = {Work, Stop, Fetch, StopFetch, Wake}
"""A station's other actions are events for the controller."""
_FIRST_REPORT = 1.0
"""Seconds until a fetch first tells its progress. The reports then grow rarer, which git's do not."""
_BLUR = 0.6
"""The deviation of the logarithm of a size that is extrapolated from a fetch's first objects.

It shrinks in step with the bytes that are missing. The packs of five real repositories gave 0.56.
"""


class _JobUnderWay(Struct, eq=False):
    host: "SimulatedWorker"
    end: JobEnd
    ends_at: float


class _FetchUnderWay(Struct, eq=False):
    host: "SimulatedWorker"
    end: ev.Fetched
    began: float
    luck: Luck

    def is_live(self) -> bool:
        return self.host.alive and self.host.fetching.get(self.end.resource) is self


class SimulatedWorker:
    """One life of a worker."""

    __slots__ = ("alive", "fetching", "kind", "last_used", "link", "name", "station", "working")

    def __init__(self, kind: Workers, station: Station) -> None:
        self.kind = kind
        self.name = station.info.name
        self.station = station
        self.alive = True
        self.working: dict[int, _JobUnderWay] = {}
        self.fetching: dict[str, _FetchUnderWay] = {}
        self.last_used: dict[str, float] = {}
        """By resource."""
        self.link: SharedLink[_FetchUnderWay] | None = SharedLink() if kind.shared_link else None


class Machines:
    """The clock, the heap and the workers. What the workers have to tell the controller gathers in `sent`."""

    def __init__(self, scenario: Scenario, policy: Policy, seed: int) -> None:
        self.scenario = scenario
        self.policy = policy
        self.seed = seed
        self.workload = Workload(scenario, seed)
        self.fortune = Fortune(seed)
        self.now = 0.0
        self.heap: list[Occurrence] = []
        self.tie_breaker = count()
        self.sent: list[ev.Event] = []
        self.hosts: dict[str, SimulatedWorker] = {}
        """The life of each worker that the controller last heard of."""
        self.busy_until = 0.0
        """The latest time for which a job's or a fetch's end, or a worker's coming, is set."""
        for kind in scenario.workers:
            self.busy_until = max(self.busy_until, kind.joins, kind.rejoins or 0.0)
        self._needs_no_luck = _needs_no_luck(scenario)
        self._tried: set[int] = set()
        """The jobs that draw a new service time when they are repeated."""
        self._suspended: dict[tuple[SimulatedWorker, int], tuple[float, JobEnd]] = {}
        """The seconds that each suspended job has left, and how it is going to end."""

    def at(self, time: float, happen: Callable[[Argument], None], argument: Argument) -> None:
        heappush(self.heap, (time, next(self.tie_breaker), happen, argument))

    def introduce(self, host: SimulatedWorker) -> None:
        """Let commands reach this life of a worker."""
        self.hosts[host.name] = host

    def start(self) -> None:
        for kind in self.scenario.workers:
            cached = {resource: self.workload.sizes[resource] for resource in kind.cached}
            for name in kind.names():
                if kind.joins:
                    self.at(kind.joins, partial(self._join, kind, name), cached)
                else:
                    self._join(kind, name, cached)

    def deliver(self, host: SimulatedWorker, message: ToWorker | Happening) -> None:
        if host.alive:
            self._act(host, host.station.handle(message, self.now))

    def _act(self, host: SimulatedWorker, actions: list[Action]) -> None:
        for action in actions:
            if type(action) not in _FOR_THE_MACHINE:
                self.sent.append(action)  # type: ignore[arg-type]
            elif type(action) is Work:
                self._start_job(host, action.job)
            elif type(action) is Stop:
                self._stop_job(host, action)
            elif type(action) is Fetch:
                self._start_fetch(host, action.job.resource or "")
            elif type(action) is StopFetch:
                self._stop_fetch(host, action.resource)
            elif type(action) is Wake:
                self.at(max(self.now, action.at), partial(self.deliver, host), ev.Woke(action.token))

    # A worker's life

    def _join(self, kind: Workers, name: str, cached: dict[str, float]) -> None:
        info = self._describe(kind, name, cached)
        agent = self.policy.agent(info)
        if agent and self.scenario.controllers > 1 and not agent.many_controllers:
            raise PolicyError("its half on the workers serves one controller only; set `controllers` to 1")
        host = SimulatedWorker(kind, Station(info, agent, self.seed, stale=bool(kind.refresh)))
        self.sent.append(ev.Joined(info))
        self.introduce(host)
        if agent:
            self._act(host, host.station.start(self.now))
        if kind.dies is not None and self.now < kind.dies:
            self.at(kind.dies, self._die, host)

    def _describe(self, kind: Workers, name: str, cached: dict[str, float]) -> Worker:
        """What the worker tells the controller of itself."""
        speeds_known = self.scenario.speeds_known
        return Worker(
            name=name,
            slots=kind.slots,
            lanes=self.scenario.lanes(kind),
            disk=kind.disk,
            price=kind.price,
            cached=cached,
            fetch_rate=kind.fetch_rate if speeds_known else None,
            work_rate=kind.work_rate * kind.speed if speeds_known and kind.work_rate else None,
            has=kind.has,
        )

    def _die(self, host: SimulatedWorker) -> None:
        host.alive = False
        host.working.clear()
        self.sent.append(ev.Left(host.name))
        if host.kind.rejoins is not None:
            self.at(host.kind.rejoins, partial(self._join, host.kind, host.name), dict(host.station.cached))

    # Jobs

    def _start_job(self, host: SimulatedWorker, job: Job) -> None:
        end: JobEnd
        if self._needs_no_luck and not self._suspended:
            seconds = self.workload.seconds[job.id] / host.kind.speed
            end = ev.Finished(host.name, job.id, seconds)
        elif (host, job.id) in self._suspended:
            seconds, end = self._suspended.pop((host, job.id))
        else:
            seconds, end = self._draw_try(host, job)
        ends_at = self.now + seconds
        running = _JobUnderWay(host, end, ends_at)
        host.working[job.id] = running
        # This runs for every job, so it does without calls of `max` and `at`.
        if ends_at > self.busy_until:
            self.busy_until = ends_at
        heappush(self.heap, (ends_at, next(self.tie_breaker), self._end_job, running))

    def _draw_try(self, host: SimulatedWorker, job: Job) -> tuple[float, JobEnd]:
        """How long one try at a job takes, and how it ends."""
        scenario = self.scenario
        luck = self.fortune.draw(host.name, job.id)
        seconds = self._nominal_seconds(host.kind, job, luck)
        if scenario.stragglers and luck.straggling < scenario.stragglers.share:
            seconds *= scenario.stragglers.slowdown
        seconds = self._vary(host.kind, seconds, "work", luck)
        if job.resource is not None:
            host.last_used[job.resource] = self.now
        if scenario.failures and luck.failure < scenario.failures.jobs:
            return seconds, ev.Failed(host.name, job.id, "the job failed", retry=True)
        return seconds, ev.Finished(host.name, job.id, seconds)

    def _nominal_seconds(self, kind: Workers, job: Job, luck: Luck) -> float:
        scenario = self.scenario
        if not scenario.arrivals:
            return work_seconds(kind, scenario.jobs[job.id])
        if job.id in self._tried:
            seconds = self.workload.redraw(job, scenario.arrivals, Random(luck.service))
        else:
            seconds = self.workload.seconds[job.id]
        if scenario.redraw:
            self._tried.add(job.id)
        return (seconds + kind.work.get("seconds", 0.0)) / kind.speed

    def _stop_job(self, host: SimulatedWorker, stop: Stop) -> None:
        self._suspended.pop((host, stop.job), None)
        stopped = host.working.pop(stop.job, None)
        if stopped and stop.keep:
            self._suspended[host, stop.job] = (stopped.ends_at - self.now, stopped.end)

    def _end_job(self, running: _JobUnderWay) -> None:
        host = running.host
        end = running.end
        if host.working.get(end.job) is not running:
            return
        del host.working[end.job]
        if not self._needs_no_luck and type(end) is ev.Finished:
            self.fortune.forget(host.name, end.job)
        self._act(host, host.station.handle(end, self.now))
        if host.kind.disk:
            self._evict(host)

    # Fetches

    def _start_fetch(self, host: SimulatedWorker, resource: str) -> None:
        size = self.workload.sizes[resource]
        miss = resource not in host.station.cached
        if not miss:
            nominal_seconds = host.kind.refresh
        elif host.kind.fetch_rate:
            nominal_seconds = size / host.kind.fetch_rate * self.workload.fetch_factors.get(resource, 1.0)
        else:
            nominal_seconds = 0.0
        luck = self.fortune.draw(host.name, resource)
        seconds = self._vary(host.kind, nominal_seconds, "fetch", luck)
        transferred = size if miss else 0.0
        end = ev.Fetched(host.name, resource, size=size, transferred=transferred, seconds=seconds, miss=miss)
        fetch = _FetchUnderWay(host, end, began=self.now, luck=luck)
        host.fetching[resource] = fetch
        if miss and (host.link or seconds > _FIRST_REPORT):
            self.at(self.now + _FIRST_REPORT, self._report_progress, fetch)
        if host.link:
            host.link.start(resource, self.now, fetch)
            self._watch_link(host.link)
        else:
            self.busy_until = max(self.busy_until, self.now + seconds)
            self.at(self.now + seconds, self._end_fetch, fetch)

    def _share_received(self, fetch: _FetchUnderWay) -> float:
        host = fetch.host
        spent = host.link.alone(fetch.end.resource, self.now) if host.link else self.now - fetch.began
        whole = drift.carried(host.kind.drift, fetch.began, fetch.end.seconds)
        if not whole:
            return 1.0
        return min(1.0, drift.carried(host.kind.drift, fetch.began, spent) / whole)

    def _report_progress(self, fetch: _FetchUnderWay) -> None:
        if not fetch.is_live():
            return
        end = fetch.end
        seconds = self.now - fetch.began
        share = self._share_received(fetch)
        misjudgement = exp(_BLUR * (1 - share) * self.fortune.skew(end.resource))
        progress = ev.Receiving(
            end.worker,
            end.resource,
            received=end.size * share,
            size=end.size * max(share, misjudgement),
            seconds=seconds,
        )
        self.sent.append(progress)
        self.at(self.now + max(_FIRST_REPORT, seconds / 2), self._report_progress, fetch)

    def _stop_fetch(self, host: SimulatedWorker, resource: str) -> None:
        fetch = host.fetching.pop(resource)
        received = fetch.end.transferred * self._share_received(fetch)
        if host.link:
            host.link.end(resource, self.now)
            self._watch_link(host.link)
        self.deliver(host, ev.FetchFailed(host.name, resource, received, self.now - fetch.began))

    def _watch_link(self, link: SharedLink[_FetchUnderWay]) -> None:
        """Each start and end moves the next end, and voids the time that was set for it."""
        if not link.fetches:
            return
        seconds_left, next_to_end = min(
            (sharer.item.end.seconds - link.alone(resource, self.now), resource)
            for resource, sharer in link.fetches.items()
        )
        ends_at = self.now + max(0.0, seconds_left) * len(link.fetches)
        self.busy_until = max(self.busy_until, ends_at)
        self.at(ends_at, partial(self._end_shared_fetch, link, link.changes), next_to_end)

    def _end_shared_fetch(self, link: SharedLink[_FetchUnderWay], changes_then: int, resource: str) -> None:
        if link.changes != changes_then:
            return
        ended = link.end(resource, self.now)
        fetch = ended.item
        fetch.end.seconds = ended.seconds
        self._watch_link(link)
        self._end_fetch(fetch)

    def _end_fetch(self, fetch: _FetchUnderWay) -> None:
        if not fetch.is_live():
            return
        host = fetch.host
        resource = fetch.end.resource
        del host.fetching[resource]
        failures = self.scenario.failures
        if failures and fetch.luck.failure < failures.fetches:
            self._act(host, host.station.fetch_failed(resource, "the fetch failed", True, self.now))
            return
        host.last_used[resource] = self.now
        self.deliver(host, fetch.end)
        self._evict(host)

    def _evict(self, host: SimulatedWorker) -> None:
        """Drop the clones that were used longest ago, until the rest fit the disk or are all in use."""
        station = host.station
        disk = host.kind.disk
        while disk is not None and sum(station.cached.values()) > disk:
            in_use = station.in_use()
            spare = [resource for resource in station.cached if resource not in in_use]
            if not spare:
                return
            oldest = min(spare, key=lambda resource: host.last_used.get(resource, -inf))
            self.deliver(host, ev.Evicted(host.name, oldest))

    def _vary(self, kind: Workers, seconds: float, activity: drift.Activity, luck: Luck) -> float:
        """How long something takes from now on, given its time at the nominal rate."""
        noise = self.scenario.noise
        if noise:
            seconds /= max(noise.mean + noise.sd * luck.noise, noise.mean / 10)
        if kind.drift:
            return drift.duration(kind.drift, activity, self.now, seconds)
        return seconds


def _needs_no_luck(scenario: Scenario) -> bool:
    """Whether every try at a job succeeds, in the job's own seconds over its worker's speed."""
    if scenario.jobs or scenario.noise or scenario.stragglers or scenario.failures or scenario.redraw:
        return False
    return not any(kind.drift or kind.work for kind in scenario.workers)
