"""`pull`: one central queue, from which an idle slot takes the next job."""

from collections import OrderedDict, deque

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class Pull(Policy):
    """An idle slot takes the next job, and an idle lane takes one to fetch for."""

    def __init__(self) -> None:
        self._queue: deque[Job] = deque()
        self._idle: OrderedDict[str, Member] = OrderedDict()

    def ready(self, job: Job) -> None:
        # Finishing what has begun frees its clone, so a job's children go first.
        if job.parent is None:
            self._queue.append(job)
        else:
            self._queue.appendleft(job)

    def joined(self, member: Member) -> None:
        self._idle[member.name] = member

    def left(self, member: Member) -> None:
        self._idle.pop(member.name, None)

    def freed(self, member: Member, job: Job) -> None:
        self._idle[member.name] = member

    def decide(self) -> None:
        passed = []
        while self._queue and self._idle:
            job = self._queue.popleft()
            for member in self._idle.values():
                if self.controller.can_run(member, job):
                    break
            else:
                passed.append(job)
                continue
            self.controller.assign(member, job)
            del self._idle[member.name]
            if len(member.jobs) < member.info.slots + member.info.lanes:
                self._idle[member.name] = member
        self._queue.extendleft(reversed(passed))
