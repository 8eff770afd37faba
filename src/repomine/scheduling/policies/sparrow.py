"""`sparrow`: Ousterhout, Wendell, Zaharia and Stoica, SOSP 2013.

The controller keeps no view of the load, so many can share the workers. It asks a few workers at random.
Each worker answers one controller's probes in order, so an answer needs no label.

A probe is the number of the controller that sent it. Without late binding, the worker answers at once with
its load, and when all have answered the jobs go to the least loaded. With late binding, the worker answers
`None` when the probe's turn comes, and holds a slot. The controller sends a job if one is left, and then
`None`, which releases the slot.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent, Policy


class _ProbedJobs:
    """Jobs that share their probes."""

    __slots__ = ("jobs", "loads", "unanswered")

    def __init__(self, jobs: list[Job], probes: int) -> None:
        self.jobs = jobs[::-1]
        """Those that have no worker yet, with the next one last."""
        self.unanswered = probes
        self.loads: dict[Member, float] = {}


class Sparrow(Policy):
    """Probe a few random workers for each job, and take the least loaded or the first that is free.

    `probes` is their number per job; 1 leaves no choice. With `batch_sampling` a batch's jobs pool their
    probes. With `late_binding` a probe waits in the worker's queue and asks for a job when its turn comes.
    """

    def __init__(self, probes: float = 2, batch_sampling: bool = True, late_binding: bool = True) -> None:
        if not 1 <= probes <= 1000:
            raise ValueError("probes must be from 1 to 1000")
        self._probes = probes
        self._batch_sampling = batch_sampling
        self._late_binding = late_binding
        self._new: list[Job] = []
        self._homeless: list[Job] = []
        """Jobs that no present worker can run."""
        self._asked: dict[Member, list[_ProbedJobs]] = {}
        """For each worker, what its unanswered probes were for, the oldest first."""

    def agent(self, worker: Worker) -> Agent:
        return _Reservations() if self._late_binding else _LoadReporter()

    def ready(self, job: Job) -> None:
        self._new.append(job)

    def joined(self, member: Member) -> None:
        self._asked[member] = []
        self._new += self._homeless
        self._homeless.clear()

    def left(self, member: Member) -> None:
        for sample in self._asked.pop(member):
            sample.unanswered -= 1
            if not sample.unanswered:
                self._conclude(sample)

    def decide(self) -> None:
        if not self._new:
            return
        controller = self.controller
        batches: dict[int, list[Job]] = defaultdict(list)
        everyone: Sequence[Member] = ()
        for job in self._new:
            members = controller.eligible(job)
            if not members:
                self._homeless.append(job)
            elif self._batch_sampling and len(members) == len(controller.members):
                batches[job.batch].append(job)
                everyone = members
            else:
                self._probe([job], members)
        self._new.clear()
        for jobs in batches.values():
            self._probe(jobs, everyone)

    def _probe(self, jobs: list[Job], members: Sequence[Member]) -> None:
        controller = self.controller
        probes = math.ceil(self._probes * len(jobs))
        rounds, rest = divmod(probes, len(members))
        probed = controller.random.sample(members, rest)
        if rounds:
            # Asking twice tells nothing new, but each job needs a reservation.
            everyone = controller.random.sample(members, len(members))
            probed = everyone * rounds + probed if self._late_binding else everyone
        sample = _ProbedJobs(jobs, len(probed))
        for member in probed:
            self._asked[member].append(sample)
            controller.tell(member, controller.index)

    def heard(self, member: Member, note: float | None) -> None:
        controller = self.controller
        sample = self._asked[member].pop(0)
        if note is not None:
            sample.loads[member] = note
        else:
            if sample.jobs and controller.can_run(member, sample.jobs[-1]):
                controller.assign(member, sample.jobs.pop())
            controller.tell(member, None)
        sample.unanswered -= 1
        if not sample.unanswered:
            self._conclude(sample)

    def _conclude(self, sample: _ProbedJobs) -> None:
        """Give the jobs to the least loaded of those that answered. What is left is probed for anew."""
        loads = [
            (load, order, member)
            for order, (member, load) in enumerate(sample.loads.items())
            if member in self._asked
        ]
        heapq.heapify(loads)
        while loads and sample.jobs:
            load, order, member = loads[0]
            if not self.controller.can_run(member, sample.jobs[-1]):
                break
            self.controller.assign(member, sample.jobs.pop())
            heapq.heapreplace(loads, (load + 1 / member.info.slots, order, member))
        self._new += reversed(sample.jobs)


class _LoadReporter(Agent):
    """Answers a probe with its jobs per slot."""

    many_controllers = True

    def heard(self, note: int) -> None:
        station = self.station
        station.say((len(station.queue) + len(station.running)) / station.info.slots, to=note)


class _Reservations(Agent):
    """Queues probes. A free slot asks the first one's controller for a job, and is held until it answers."""

    many_controllers = True

    def __init__(self) -> None:
        self._controllers: list[int] = []
        """The sender of each queued probe."""
        self._held = 0
        """The slots that wait for a controller's answer."""

    def heard(self, note: int | None) -> None:
        if note is None:
            self._held -= 1
        else:
            self._controllers.append(note)

    def decide(self) -> None:
        station = self.station
        while self._controllers:
            slots_taken = self._held + len(station.queue) + len(station.running)
            if slots_taken >= station.info.slots:
                break
            self._held += 1
            station.say(None, to=self._controllers.pop(0))
