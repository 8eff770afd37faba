"""`random`: the baseline that needs no knowledge at all."""

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class RandomChoice(Policy):
    """Send each job at once to a worker chosen at random."""

    def __init__(self) -> None:
        self._new: list[Job] = []
        self._homeless: list[Job] = []
        """Jobs that no present worker can run."""

    def ready(self, job: Job) -> None:
        self._new.append(job)

    def joined(self, member: Member) -> None:
        self._new += self._homeless
        self._homeless.clear()

    def decide(self) -> None:
        for job in self._new:
            members = self.controller.eligible(job)
            if members:
                self.controller.assign(self.controller.random.choice(members), job)
            else:
                self._homeless.append(job)
        self._new.clear()
