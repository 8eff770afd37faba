"""The driver that runs the real controller against simulated machines, from an event heap.

Each step does one of three things. It lets the next occurrence happen, which may move the clock. Or it gives
the controller the events in its inbox, and carries out the commands. Or it puts what the workers have said
on the network. The clock moves only when nothing waits to be heard or sent, so all that happens at one time
reaches the controller together. Without a network, the workers write straight into the inbox.
"""

import gc
from array import array
from collections.abc import Callable
from heapq import heappop, heappush
from math import inf, nan
from typing import Any, NamedTuple, NoReturn

from msgspec import Struct

from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Assign, Command, GiveUp, ToWorker, Wake
from repomine.scheduling.controller import Controller, FlowError
from repomine.scheduling.metrics import Metrics, SlotTime, Summary
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy, PolicyError
from repomine.simulation.engine.federation import Federation
from repomine.simulation.engine.machines import Machines, Occurrence, SimulatedWorker
from repomine.simulation.scenarios.schema import Network, Scenario
from repomine.simulation.scenarios.workload import Workload

_PATIENCE = 200_000
"""How many steps may pass, with nothing being done or still to come, before a run is called stuck."""
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
"""A large run holds millions of objects and makes few cycles, so collecting often only costs time."""

Log = list[tuple[float, ev.Event | Command]]


class Stalled(UsageError):
    """The run cannot end: no worker lives, or the policy leaves jobs unplaced."""


class Run(Struct):
    """One simulated run."""

    metrics: Summary
    slot_time: SlotTime
    last_worker: str
    arrived: "array[float]"
    completed: "array[float]"
    """When each batch arrived, and when its last job ended."""
    accepted: int
    given_up: int
    policy: Policy
    workload: Workload
    log: Log
    """If asked for: every event that the controller heard and every command that it gave, with the time."""


def simulate(
    scenario: Scenario, policy: str | Policy = catalog.DEFAULT, seed: int = 0, log: bool = False
) -> Run:
    """Run one policy once. The same seed gives the same run."""
    try:
        instance = catalog.policy(policy)
    except PolicyError as error:
        raise UsageError(str(error)) from None
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        return _Simulation(scenario, instance, seed, log).run()
    except (PolicyError, FlowError) as error:
        raise UsageError(f"{catalog.label(policy)}: {error}") from error
    except Stalled as error:
        raise Stalled(f"{catalog.label(policy)}, seed {seed}: {error}") from None
    finally:
        gc.set_threshold(*thresholds)


class _Headway(NamedTuple):
    """Changes as long as jobs end, or time moves towards something that is still to come."""

    accepted: int
    given_up: int
    busy_until: float
    useful_time: float


_Letter = tuple[SimulatedWorker, ToWorker]
"""A command, with the life of the worker that it is meant for."""


class _Simulation(Machines):
    def __init__(self, scenario: Scenario, policy: Policy, seed: int, log: bool) -> None:
        super().__init__(scenario, policy, seed)
        self.controller: Controller | Federation
        if scenario.controllers > 1:
            self.controller = Federation(policy, seed, scenario.controllers)
        else:
            self.controller = Controller(policy, seed)
        self.metrics = Metrics()
        self.log: Log | None = [] if log else None
        self.inbox = self.sent
        self.network: Network | None = None
        self.wire: list[Occurrence] = []
        """Messages under way. They are few, so a heap of their own is faster."""
        self.downlink_free_at = 0.0
        self.uplink_free_at = 0.0
        self.arrived = array("d")
        self.completed = array("d")
        self.open_jobs: dict[int, Job] = {}
        self.next_arrival: float | None = None
        self.accepted = 0
        self.given_up = 0

    def run(self) -> Run:
        self._set_up()
        # The loop below runs several times for each job, and local names are faster.
        heap = self.heap
        wire = self.wire
        inbox = self.inbox
        sent = self.sent
        open_jobs = self.open_jobs
        now = 0.0
        while True:
            headway = self._headway()
            for _ in range(_PATIENCE + 100 * (len(self.hosts) + len(open_jobs))):
                # A heap's first entry is its earliest, and an entry's first field is its time.
                queue = wire if wire[0][0] <= heap[0][0] else heap
                if queue[0][0] <= now or not (inbox or sent):
                    now, _, happen, argument = heappop(queue)
                    if now == inf:
                        self._stall()
                    self.now = now
                    happen(argument)
                elif inbox:
                    self._decide(now)
                    if not open_jobs and self.next_arrival is None:
                        return self._finish()
                else:
                    self._send_up()
            if self._headway() == headway:
                self._stall()

    def _set_up(self) -> None:
        # With this entry neither heap is ever empty, and a run that reaches it has stalled.
        end_of_time: Occurrence = (inf, 0, lambda _: None, None)
        self.heap.append(end_of_time)
        self.wire.append(end_of_time)
        self.start()
        # The network comes only now, so the workers that are there from the start are known at once.
        if self.scenario.network:
            self.network = self.scenario.network
            self.sent = []
        self._await_arrival()

    def _headway(self) -> _Headway:
        last_planned = max(self.busy_until, self.next_arrival or 0)
        return _Headway(self.accepted, self.given_up, self.busy_until, min(self.now, last_planned))

    def _stall(self) -> NoReturn:
        raise Stalled(f"{self._why_stalled()}; jobs left: {len(self.open_jobs):,}")

    def _why_stalled(self) -> str:
        if not any(host.alive for host in self.hosts.values()):
            return "no worker lives"
        if isinstance(self.controller, Controller):
            wanted = self.controller.waiting_for()
            if wanted:
                return f"jobs wait for {', and for '.join(map(str, wanted))}"
        return "the policy places no more jobs"

    def _finish(self) -> Run:
        for event in self.inbox:  # The last copies that were cancelled have used their slots too.
            self.metrics.observe(event, self.now)
        return Run(
            metrics=self.metrics.summary(),
            slot_time=self.metrics.slot_time(),
            last_worker=self.metrics.last_worker,
            arrived=self.arrived,
            completed=self.completed,
            accepted=self.accepted,
            given_up=self.given_up,
            policy=self.policy,
            workload=self.workload,
            log=self.log or [],
        )

    # Arrivals

    def _await_arrival(self) -> None:
        """Only the next arrival is on the heap, so a long stream's jobs are made as they come."""
        self.next_arrival, jobs = next(self.workload.arrivals, (None, []))
        if self.next_arrival is not None:
            self.at(self.next_arrival, self._arrive, jobs)

    def _arrive(self, jobs: list[Job]) -> None:
        last_batch = max([job.batch for job in jobs])
        while len(self.arrived) <= last_batch:
            self.arrived.append(self.now)
            self.completed.append(nan)
        self._submit(jobs)
        self._await_arrival()

    def _submit(self, jobs: list[Job]) -> None:
        for job in jobs:
            self.open_jobs[job.id] = job
        self.inbox.append(ev.Submitted(jobs))

    # The controller

    def _decide(self, now: float) -> None:
        events = self.inbox
        network = self.network
        for event in events:
            if type(event) is not ev.Started:  # The metrics have no use for it, and this spares a call.
                self.metrics.observe(event, now)
        commands = self.controller.handle(events, now)
        if self.log is not None:
            self.log += [(now, entry) for entry in (*events, *commands)]
        events.clear()
        letters = []
        for command in commands:
            if isinstance(command, Accept):
                self.accepted += 1
                job = self.open_jobs.pop(command.job)
                self.completed[job.batch] = now
                if job.id in self.workload.children:
                    self._submit(self.workload.children[job.id])
            elif isinstance(command, Wake):
                woke: list[ev.Event] = [ev.Woke(command.token)]
                self.at(max(now, command.at), self.inbox.extend, woke)
            elif isinstance(command, GiveUp):
                self.given_up += 1
                job = self.open_jobs.pop(command.job)
                self.completed[job.batch] = now
            elif network:
                letters.append((self.hosts[command.worker], command))
            else:
                self.deliver(self.hosts[command.worker], command)
        if letters and network:
            self._send_down(network, letters)

    # The network has one link down to the workers and one up. Each keeps its messages in order, and only
    # jobs and results take time on it.

    def _send_down(self, network: Network, letters: list[_Letter]) -> None:
        if not network.bandwidth:
            self._put_on_wire(self.now + network.delay, self._deliver_all, letters)
            return
        free_at = max(self.now, self.downlink_free_at)
        for letter in letters:
            _, command = letter
            if type(command) is Assign:
                free_at += network.job_bytes / network.bandwidth
            self._put_on_wire(free_at + network.delay, self._deliver_all, [letter])
        self.downlink_free_at = free_at

    def _send_up(self) -> None:
        network = self.network
        if not network:
            return
        if not network.bandwidth:
            self._put_on_wire(self.now + network.delay, self.inbox.extend, self.sent.copy())
        else:
            free_at = max(self.now, self.uplink_free_at)
            for event in self.sent:
                if type(event) is ev.Finished:
                    free_at += network.result_bytes / network.bandwidth
                self._put_on_wire(free_at + network.delay, self.inbox.extend, [event])
            self.uplink_free_at = free_at
        self.sent.clear()

    def _put_on_wire(self, arrives_at: float, receive: Callable[[Any], None], message: Any) -> None:
        heappush(self.wire, (arrives_at, next(self.tie_breaker), receive, message))

    def _deliver_all(self, letters: list[_Letter]) -> None:
        for host, command in letters:
            self.deliver(host, command)

    def introduce(self, host: SimulatedWorker) -> None:
        """Until its `Joined` has crossed the network, commands are meant for a worker's former life."""
        if self.network:
            self._send_up()
            sent_at = max(self.now, self.uplink_free_at)
            self._put_on_wire(sent_at + self.network.delay, super().introduce, host)
        else:
            super().introduce(host)
