"""The simulated workers: they carry out their stations' actions, in the time that the scenario says."""

from collections.abc import Callable
from copy import copy
from heapq import heappush
from itertools import count
from math import exp, inf
from random import Random
from typing import Any, NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.commands import ToWorker, Wake
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Policy, PolicyError
from repomine.scheduling.station import Action, Fetch, Happening, Station, Stop, StopFetch, Work
from repomine.simulation.engine.link import SharedLink
from repomine.simulation.engine.luck import Fortune, Luck
from repomine.simulation.scenarios.schema import Scenario, Workers
from repomine.simulation.scenarios.workload import Workload, work_seconds

Occurrence = tuple[float, int, Callable[[Any, Any], None], Any, Any]
"""What happens when: the time, a counter that breaks ties, a function and its two arguments."""


_OWN = {Work, Stop, Fetch, StopFetch, Wake}
"""The actions that are no events for the controller."""
_FIRST_REPORT = 1.0
"""Seconds until a fetch first tells its progress. The reports then grow rarer, which git's do not."""
_BLUR = 0.6
"""The deviation of the logarithm of a size that is extrapolated from a fetch's first objects.

It shrinks in step with the bytes that are missing. The packs of five real repositories gave 0.56.
"""


class _Transfer(NamedTuple):
    end: ev.Fetched
    began: float
    luck: Luck


class SimulatedWorker:
    """One life of a worker."""

    __slots__ = ("alive", "kind", "link", "name", "station", "transfers", "used", "working")

    def __init__(self, kind: Workers, station: Station) -> None:
        self.kind = kind
        self.name = station.info.name
        self.station = station
        self.alive = True
        self.working: dict[int, Occurrence] = {}
        """When and how each running job is going to end."""
        self.transfers: dict[str, _Transfer] = {}
        self.used: dict[str, float] = {}
        self.link: SharedLink[ev.Fetched] | None = SharedLink() if kind.shared_link else None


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
        self.order = count()
        self.sent: list[ev.Event] = []
        self.hosts: dict[str, SimulatedWorker] = {}
        """The life of each worker that the controller last heard of."""
        self.busy_until = 0.0
        """The latest time for which a job's or a fetch's end, or a worker's coming, is set."""
        self._plain = not (scenario.jobs or scenario.noise or scenario.stragglers or scenario.failures)
        self._plain &= not (scenario.redraw or any(kind.drift or kind.work for kind in scenario.workers))
        self._tried: set[int] = set()
        self._suspended: dict[tuple[SimulatedWorker, int], tuple[float, ev.Finished | ev.Failed]] = {}
        for kind in scenario.workers:
            self.busy_until = max(self.busy_until, kind.joins, kind.rejoins or 0.0)

    def at(self, time: float, happen: Callable[[Any, Any], None], first: Any, second: Any = None) -> None:
        heappush(self.heap, (time, next(self.order), happen, first, second))

    def introduce(self, host: SimulatedWorker) -> None:
        """Let commands reach this life of a worker."""
        self.hosts[host.name] = host

    def start(self) -> None:
        for kind in self.scenario.workers:
            cached = {key: self.workload.sizes[key] for key in kind.cached}
            for name in kind.names():
                if kind.joins:
                    self.at(kind.joins, self._join, kind, (name, cached))
                else:
                    self._join(kind, (name, cached))

    def deliver(self, host: SimulatedWorker, message: ToWorker | Happening) -> None:
        if host.alive:
            self._act(host, host.station.handle(message, self.now))

    def _join(self, kind: Workers, who: tuple[str, dict[str, float]]) -> None:
        scenario, (name, cached) = self.scenario, who
        fetch_rate = kind.fetch_rate if scenario.speeds_known else None
        work_rate = kind.work_rate * kind.speed if scenario.speeds_known and kind.work_rate else None
        lanes = scenario.lanes(kind)
        info = Worker(name, kind.slots, lanes, kind.disk, kind.price, cached, fetch_rate, work_rate, kind.has)
        agent = self.policy.agent(info)
        if agent and scenario.controllers > 1 and not agent.many_controllers:
            raise PolicyError("its half on the workers serves one controller only; set `controllers` to 1")
        host = SimulatedWorker(kind, Station(info, agent, self.seed, stale=bool(kind.refresh)))
        self.sent.append(ev.Joined(info))
        self.introduce(host)
        if agent:
            self._act(host, host.station.start(self.now))
        if kind.dies is not None and self.now < kind.dies:
            self.at(kind.dies, self._die, host)

    def _die(self, host: SimulatedWorker, _: None) -> None:
        host.alive = False
        host.working.clear()
        self.sent.append(ev.Left(host.name))
        if host.kind.rejoins is not None:
            self.at(host.kind.rejoins, self._join, host.kind, (host.name, dict(host.station.cached)))

    def _act(self, host: SimulatedWorker, actions: list[Action]) -> None:
        for action in actions:
            if type(action) not in _OWN:
                self.sent.append(action)  # type: ignore[arg-type]
            elif type(action) is Work:
                job = action.job
                end: ev.Finished | ev.Failed
                if self._plain and not self._suspended:
                    seconds = self.workload.seconds[job.id] / host.kind.speed
                    end = ev.Finished(host.name, job.id, seconds)
                elif (host, job.id) in self._suspended:
                    seconds, end = self._suspended.pop((host, job.id))
                else:
                    seconds, end = self._try(host, job)
                time = self.now + seconds
                if time > self.busy_until:
                    self.busy_until = time
                entry = host.working[job.id] = (time, next(self.order), self._worked, host, end)
                heappush(self.heap, entry)
            elif type(action) is Stop:
                self._suspended.pop((host, action.job), None)
                if (stopped := host.working.pop(action.job, None)) and action.keep:
                    self._suspended[host, action.job] = (stopped[0] - self.now, copy(stopped[4]))
            elif type(action) is Fetch:
                self._fetch(host, action.job.resource or "")
            elif type(action) is StopFetch:
                self._stop_fetch(host, action.resource)
            elif type(action) is Wake:
                self.at(max(self.now, action.at), self.deliver, host, ev.Woke(action.token))

    def _try(self, host: SimulatedWorker, job: Job) -> tuple[float, ev.Finished | ev.Failed]:
        """How long one try at a job takes, and how it ends."""
        scenario, kind = self.scenario, host.kind
        luck = self.fortune.draw(host.name, job.id)
        if arrivals := scenario.arrivals:
            seconds = self.workload.seconds[job.id]
            if job.id in self._tried:
                seconds = self.workload.redraw(job, arrivals, Random(luck.service))
            seconds = (seconds + kind.work.get("seconds", 0.0)) / kind.speed
            if scenario.redraw:
                self._tried.add(job.id)
        else:
            seconds = work_seconds(kind, scenario.jobs[job.id])
        if scenario.stragglers and luck.straggling < scenario.stragglers.share:
            seconds *= scenario.stragglers.slowdown
        seconds = self._vary(kind, seconds, "work", luck)
        if job.resource is not None:
            host.used[job.resource] = self.now
        if scenario.failures and luck.failure < scenario.failures.jobs:
            return seconds, ev.Failed(host.name, job.id, "the job failed", retry=True)
        return seconds, ev.Finished(host.name, job.id, seconds)

    def _worked(self, host: SimulatedWorker, end: ev.Finished | ev.Failed) -> None:
        entry = host.working.get(end.job)
        if entry and entry[4] is end:
            del host.working[end.job]
            if not self._plain and type(end) is ev.Finished:
                self.fortune.forget(host.name, end.job)
            self._act(host, host.station.handle(end, self.now))
            if host.kind.disk:
                self._evict(host)

    def _fetch(self, host: SimulatedWorker, resource: str) -> None:
        size, rate = self.workload.sizes[resource], host.kind.fetch_rate
        miss = resource not in host.station.cached
        seconds = size / rate * self.workload.fetch_factors.get(resource, 1.0) if rate else 0.0
        luck = self.fortune.draw(host.name, resource)
        seconds = self._vary(host.kind, seconds if miss else host.kind.refresh, "fetch", luck)
        end = ev.Fetched(host.name, resource, size, size if miss else 0.0, seconds, miss)
        transfer = host.transfers[resource] = _Transfer(end, self.now, luck)
        if miss and (host.link or seconds > _FIRST_REPORT):
            self.at(self.now + _FIRST_REPORT, self._report, host, transfer)
        if host.link:
            host.link.start(resource, self.now, end)
            self._watch_link(host, host.link)
        else:
            self.busy_until = max(self.busy_until, self.now + seconds)
            self.at(self.now + seconds, self._fetched, host, end)

    def _share(self, host: SimulatedWorker, transfer: _Transfer) -> float:
        """How much of it has arrived."""
        end, began, _ = transfer
        spent = host.link.alone(end.resource, self.now) if host.link else self.now - began
        whole = _carried(host.kind, began, end.seconds)
        return min(1.0, _carried(host.kind, began, spent) / whole) if whole else 1.0

    def _report(self, host: SimulatedWorker, transfer: _Transfer) -> None:
        end, seconds = transfer.end, self.now - transfer.began
        if host.alive and host.transfers.get(end.resource) is transfer:
            share = self._share(host, transfer)
            size = end.size * max(share, exp(_BLUR * (1 - share) * self.fortune.skew(end.resource)))
            self.sent.append(ev.Receiving(host.name, end.resource, end.size * share, size, seconds))
            self.at(self.now + max(_FIRST_REPORT, seconds / 2), self._report, host, transfer)

    def _stop_fetch(self, host: SimulatedWorker, resource: str) -> None:
        transfer = host.transfers.pop(resource)
        received = transfer.end.transferred * self._share(host, transfer)
        if host.link:
            host.link.end(resource, self.now)
            self._watch_link(host, host.link)
        self.deliver(host, ev.FetchFailed(host.name, resource, received, self.now - transfer.began))

    def _watch_link(self, host: SimulatedWorker, link: SharedLink[ev.Fetched]) -> None:
        """Each start and end moves the next end, and voids the time that was set for it."""
        if link.fetches:
            left, resource = min(
                (end.seconds - link.alone(key, self.now), key) for key, (_, _, end) in link.fetches.items()
            )
            time = self.now + max(0.0, left) * len(link.fetches)
            self.busy_until = max(self.busy_until, time)
            self.at(time, self._link_due, host, (link, link.changes, resource))

    def _link_due(self, host: SimulatedWorker, due: tuple[SharedLink[ev.Fetched], int, str]) -> None:
        link, changes, resource = due
        if changes == link.changes:
            end, seconds, _ = link.end(resource, self.now)
            end.seconds = seconds
            self._watch_link(host, link)
            self._fetched(host, end)

    def _fetched(self, host: SimulatedWorker, end: ev.Fetched) -> None:
        transfer = host.transfers.get(end.resource)
        if not (host.alive and transfer and transfer.end is end):
            return
        failures, luck = self.scenario.failures, host.transfers.pop(end.resource).luck
        if failures and luck.failure < failures.fetches:
            self._act(host, host.station.fetch_failed(end.resource, "the fetch failed", True, self.now))
            return
        host.used[end.resource] = self.now
        self.deliver(host, end)
        self._evict(host)

    def _evict(self, host: SimulatedWorker) -> None:
        """Drop the clones that were used longest ago, until the rest fit the disk or are all in use."""
        station, disk = host.station, host.kind.disk
        while disk is not None and sum(station.cached.values()) > disk:
            in_use = station.in_use()
            spare = [resource for resource in station.cached if resource not in in_use]
            if not spare:
                return
            self.deliver(host, ev.Evicted(host.name, min(spare, key=lambda key: host.used.get(key, -inf))))

    def _vary(self, kind: Workers, seconds: float, rate: str, luck: Luck) -> float:
        """How long something takes from now on, given its time at the nominal rate."""
        if noise := self.scenario.noise:
            seconds /= max(noise.mean + noise.sd * luck.noise, noise.mean / 10)
        time, factor = self.now, 1.0
        for step in kind.drift:
            if step.at >= time + seconds / factor:
                break
            if step.at > time:
                seconds -= (step.at - time) * factor
                time = step.at
            factor = getattr(step, rate)
        return time - self.now + seconds / factor


def _carried(kind: Workers, began: float, seconds: float) -> float:
    """What a drifting link carries in that time, in seconds at its nominal rate."""
    carried, time, factor = 0.0, began, 1.0
    for step in kind.drift:
        until = min(max(step.at, time), began + seconds)
        carried, time, factor = carried + (until - time) * factor, until, step.fetch
    return carried + (began + seconds - time) * factor
