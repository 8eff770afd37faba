"""`round-robin`: as Flink and Storm place jobs (Marković, York, 2025, sections 2.3 and 4.4.2)."""

from collections import OrderedDict

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class RoundRobin(Policy):
    """Deals each job at once to the next slot in turn, blind to load, speed and caches."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, Member] = OrderedDict()
        self._dealt = 0
        """To the worker whose turn it is."""
        self._held: list[Job] = []
        """Jobs that no present worker can run."""
        self._worker_joined = False

    def ready(self, job: Job) -> None:
        for member in self._turns.values():
            if self.controller.can_run(member, job):
                break
        else:
            self._held.append(job)
            return
        self.controller.assign(member, job)
        self._dealt += 1
        if self._dealt >= member.info.slots:
            self._dealt = 0
            self._turns.move_to_end(member.name)

    def joined(self, member: Member) -> None:
        self._turns[member.name] = member
        self._worker_joined = True

    def left(self, member: Member) -> None:
        del self._turns[member.name]

    def decide(self) -> None:
        # Not in `joined`, or the first of several workers that join together would get every held job.
        if self._worker_joined:
            self._worker_joined = False
            held = self._held
            self._held = []
            for job in held:
                self.ready(job)
