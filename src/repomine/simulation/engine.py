"""The event heap: the driver that runs the real controller and stations against a scenario."""

from array import array
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import nan
from random import Random
from typing import Any

from msgspec import Struct

from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Assign, Command, GiveUp, ToWorker, Wake
from repomine.scheduling.controller import Controller
from repomine.scheduling.metrics import Metrics, Summary
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Policy
from repomine.scheduling.station import Action, Fetch, Station, Stop, Work
from repomine.simulation.scenario import Network, Scenario, Workers
from repomine.simulation.workload import Workload, work_seconds

_PATIENCE = 200_000
"""How many timers and rounds of messages may pass, with nothing being done, before a run is called stuck."""

Log = list[tuple[float, ev.Event | Command]]


class Stalled(UsageError):
    """The run cannot end: no worker lives, or the policy leaves jobs unplaced."""


class Run(Struct):
    """One simulated run."""

    metrics: Summary
    arrived: "array[float]"
    completed: "array[float]"
    """When each batch arrived, and when its last job ended."""
    accepted: int
    given_up: int
    policy: Policy
    log: Log
    """If asked for: every event that the controller heard and every command that it gave, with the time."""


def simulate(
    scenario: Scenario, policy: str | Policy = catalog.DEFAULT, seed: int = 0, log: bool = False
) -> Run:
    """Run one policy once. The same seed gives the same run."""
    return _Simulation(scenario, catalog.policy(policy), seed, log).run()


class _Host:
    """One life of a worker."""

    __slots__ = ("alive", "kind", "name", "station", "used", "working")

    def __init__(self, kind: Workers, station: Station) -> None:
        self.kind = kind
        self.name = station.info.name
        self.station = station
        self.alive = True
        self.working: dict[int, ev.Finished | ev.Failed] = {}
        """How each running job is going to end."""
        self.used: dict[str, float] = {}


class _Simulation:
    def __init__(self, scenario: Scenario, policy: Policy, seed: int, log: bool) -> None:
        self.scenario = scenario
        self.policy = policy
        self.seed = seed
        self.controller = Controller(policy, seed)
        self.workload = Workload(scenario, seed)
        self.random = Random(f"machines {seed}")
        self.metrics = Metrics()
        self.log: Log | None = [] if log else None
        self.now = 0.0
        self.heap: list[tuple[float, int, Callable[[Any, Any], None], Any, Any]] = []
        self.order = count()
        self.inbox: list[ev.Event] = []
        self.hosts: dict[str, _Host] = {}
        """The life of each worker that the controller last heard of."""
        self.network = scenario.network
        self.link_free = [0.0, 0.0]
        self.arrived = array("d")
        self.completed = array("d")
        self.batch_of: dict[int, int] = {}
        self.arriving = True
        self.accepted = self.given_up = self.quiet = 0
        self.busy_until = 0.0
        self.tried: set[int] = set()

    def run(self) -> Run:
        for kind in self.scenario.workers:
            for name in kind.names():
                if kind.joins:
                    self._at(kind.joins, self._join, kind, name)
                    self.busy_until = max(self.busy_until, kind.joins)
                else:
                    self._join(kind, name)
        self._next_arrival()
        heap = self.heap
        while self.arriving or self.batch_of:
            if self.inbox and not (heap and heap[0][0] <= self.now):
                self._decide()
            elif heap:
                self.now, _, happen, first, second = heappop(heap)
                happen(first, second)
            else:
                raise self._stalled()
        for event in self.inbox:
            self.metrics.observe(event, self.now)
        summary = self.metrics.summary()
        return Run(
            summary, self.arrived, self.completed, self.accepted, self.given_up, self.policy, self.log or []
        )

    def _at(self, time: float, happen: Callable[[Any, Any], None], first: Any, second: Any = None) -> None:
        heappush(self.heap, (time, next(self.order), happen, first, second))

    def _stalled(self) -> Stalled:
        alive = any(host.alive for host in self.hosts.values())
        why = f"{catalog.label(self.policy)} does not place them" if alive else "no worker lives"
        return Stalled(f"{len(self.batch_of)} jobs are left after {self.now:g} seconds, and {why}")

    # The controller's side

    def _next_arrival(self) -> None:
        if arrival := next(self.workload.arrivals, None):
            self._at(arrival[0], self._arrive, arrival[1])
        else:
            self.arriving = False

    def _arrive(self, jobs: list[Job], _: None) -> None:
        self._submit(jobs)
        self._next_arrival()

    def _submit(self, jobs: list[Job]) -> None:
        self.batch_of.update({job.id: job.batch for job in jobs})
        while len(self.arrived) < len(self.workload.batch_sizes) and any(
            j.batch >= len(self.arrived) for j in jobs[::-1]
        ):
            self.arrived.append(self.now)
            self.completed.append(nan)
        self.inbox.append(ev.Submitted(jobs))
        self.quiet = 0

    def _decide(self) -> None:
        events, self.inbox, now = self.inbox, [], self.now
        for event in events:
            self.metrics.observe(event, now)
        commands = self.controller.handle(events, now)
        if self.log is not None:
            self.log += [(now, entry) for entry in (*events, *commands)]
        self._tick()
        for command in commands:
            if isinstance(command, Accept | GiveUp):
                self.completed[self.batch_of.pop(command.job)] = now
                children = self.workload.children.pop(command.job, None)
                if isinstance(command, GiveUp):
                    self.given_up += 1
                    continue
                self.accepted += 1
                if children:
                    self._submit(children)
            elif isinstance(command, Wake):
                self._at(max(now, command.at), self._hear, None, ev.Woke(command.token))
            elif self.network:
                size = self.network.job_bytes if type(command) is Assign else 0.0
                self._at(
                    self._cross(self.network, 0, size), self._deliver, self.hosts[command.worker], command
                )
            else:
                self._deliver(self.hosts[command.worker], command)

    def _tick(self) -> None:
        self.quiet += 1
        if self.quiet > _PATIENCE + 100 * len(self.hosts):
            if (self.now >= self.busy_until and not self.arriving) or self.quiet > 100 * _PATIENCE:
                raise self._stalled()

    def _cross(self, network: Network, link: int, size: float) -> float:
        """When a message that is sent now arrives. A link keeps its messages in order."""
        sent = max(self.now, self.link_free[link]) + (size / network.bandwidth if network.bandwidth else 0.0)
        self.link_free[link] = sent
        return sent + network.delay

    def _send(self, host: _Host, event: ev.Event) -> None:
        if self.network:
            size = self.network.result_bytes if type(event) is ev.Finished else 0.0
            self._at(self._cross(self.network, 1, size), self._hear, host, event)
        else:
            self._hear(host, event)

    def _hear(self, host: _Host, event: ev.Event) -> None:
        if type(event) is ev.Joined:
            self.hosts[host.name] = host
        self.inbox.append(event)

    # The workers' side

    def _join(self, kind: Workers, name: str, cached: dict[str, float] | None = None) -> None:
        known = self.scenario.speeds_known
        info = Worker(
            name,
            kind.slots,
            self.scenario.lanes(kind),
            kind.disk,
            kind.price,
            {key: self.workload.sizes[key] for key in kind.cached} if cached is None else cached,
            kind.fetch_rate if known else None,
            kind.work_rate * kind.speed if known and kind.work_rate else None,
        )
        host = _Host(kind, Station(info, self.policy.agent(info), self.seed))
        (self._send if self.now else self._hear)(host, ev.Joined(info))
        self._act(host, host.station.start(self.now))
        if kind.dies is not None and cached is None:
            self._at(kind.dies, self._die, host)

    def _die(self, host: _Host, _: None) -> None:
        host.alive = False
        host.working.clear()
        self._send(host, ev.Left(host.name))
        if host.kind.rejoins is not None:
            self.busy_until = max(self.busy_until, host.kind.rejoins)
            self._at(host.kind.rejoins, self._rejoin, host)

    def _rejoin(self, host: _Host, _: None) -> None:
        self._join(host.kind, host.name, dict(host.station.cached))

    def _deliver(self, host: _Host, message: ToWorker | ev.Woke) -> None:
        if host.alive:
            self._act(host, host.station.handle(message, self.now))

    def _act(self, host: _Host, actions: list[Action]) -> None:
        for action in actions:
            if type(action) is Work:
                self._work(host, action.job)
            elif type(action) is Fetch:
                self._fetch(host, action.job.resource or "")
            elif type(action) is Stop:
                del host.working[action.job]
            elif type(action) is Wake:
                self._tick()
                self._at(max(self.now, action.at), self._deliver, host, ev.Woke(action.token))
            else:
                self._send(host, action)  # type: ignore[arg-type]

    def _work(self, host: _Host, job: Job) -> None:
        scenario, kind = self.scenario, host.kind
        if scenario.redraw:
            if job.id in self.tried:
                self.workload.redraw(job)
            self.tried.add(job.id)
        if scenario.jobs:
            seconds = work_seconds(kind, scenario.jobs[job.id])
        else:
            seconds = self.workload.seconds[job.id] / kind.speed
        if scenario.stragglers and self.random.random() < scenario.stragglers.share:
            seconds *= scenario.stragglers.slowdown
        seconds = self._vary(kind, seconds, "work")
        end: ev.Finished | ev.Failed = ev.Finished(host.name, job.id, seconds)
        if scenario.failures and self.random.random() < scenario.failures.jobs:
            end = ev.Failed(host.name, job.id, "the job failed", retry=True)
        if job.resource is not None:
            host.used[job.resource] = self.now
        host.working[job.id] = end
        self._at(self.now + seconds, self._worked, host, end)

    def _worked(self, host: _Host, end: ev.Finished | ev.Failed) -> None:
        if host.working.get(end.job) is end:
            del host.working[end.job]
            self.quiet = 0
            self._act(host, host.station.handle(end, self.now))
            self._evict(host)

    def _fetch(self, host: _Host, resource: str) -> None:
        size, rate = self.workload.sizes[resource], host.kind.fetch_rate
        seconds = self._vary(host.kind, size / rate if rate else 0.0, "fetch")
        self._at(
            self.now + seconds, self._fetched, host, ev.Fetched(host.name, resource, size, size, seconds)
        )

    def _fetched(self, host: _Host, end: ev.Fetched) -> None:
        if not host.alive:
            return
        failures = self.scenario.failures
        if failures and self.random.random() < failures.fetches:
            self._act(host, host.station.fetch_failed(end.resource, "the fetch failed", True, self.now))
            return
        host.used[end.resource] = self.now
        self._act(host, host.station.handle(end, self.now))
        self._evict(host)

    def _evict(self, host: _Host) -> None:
        """Drop the clones that were used longest ago, until the rest fit the disk or are all in use."""
        station, disk = host.station, host.kind.disk
        while disk is not None and sum(station.cached.values()) > disk:
            in_use = station.in_use()
            spare = [resource for resource in station.cached if resource not in in_use]
            if not spare:
                return
            oldest = min(spare, key=lambda resource: host.used.get(resource, -1.0))
            self._act(host, station.handle(ev.Evicted(host.name, oldest), self.now))

    def _vary(self, kind: Workers, seconds: float, rate: str) -> float:
        """How long something takes from now on, given its time at the nominal rate."""
        if noise := self.scenario.noise:
            seconds /= max(self.random.gauss(noise.mean, noise.sd), noise.mean / 10)
        time, factor = self.now, 1.0
        for step in kind.drift:
            if step.at >= time + seconds / factor:
                break
            if step.at > time:
                seconds -= (step.at - time) * factor
                time = step.at
            factor = getattr(step, rate)
        seconds = time - self.now + seconds / factor
        self.busy_until = max(self.busy_until, self.now + seconds)
        return seconds
