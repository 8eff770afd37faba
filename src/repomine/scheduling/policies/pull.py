"""`pull`: one central queue, from which an idle slot takes the next job."""

from collections import OrderedDict, deque

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class Pull(Policy):
    """An idle slot takes the next job, and an idle lane takes one to fetch for."""

    def __init__(self) -> None:
        self._queue: deque[Job] = deque()
        self._passed: deque[Job] = deque()
        """Jobs that no idle worker could run. A freed slot takes one back, so no decision scans them."""
        self._idle: OrderedDict[str, Member] = OrderedDict()

    def ready(self, job: Job) -> None:
        # Finishing what has begun frees its clone, so a job's children go first.
        if job.parent is None:
            self._queue.append(job)
        else:
            self._queue.appendleft(job)

    def joined(self, member: Member) -> None:
        self._idle[member.name] = member
        self._reconsider()

    def left(self, member: Member) -> None:
        self._idle.pop(member.name, None)
        self._reconsider()

    def freed(self, member: Member, job: Job) -> None:
        self._idle[member.name] = member
        if self._passed:
            for place, other in enumerate(self._passed):
                if self.controller.can_run(member, other):
                    del self._passed[place]
                    self._queue.appendleft(other)
                    break

    def decide(self) -> None:
        queue, idle, controller = self._queue, self._idle, self.controller
        while queue and idle:
            job = queue.popleft()
            for member in idle.values():
                if controller.can_run(member, job):
                    break
            else:
                self._passed.append(job)
                continue
            controller.assign(member, job)
            if len(member.jobs) < member.info.slots + member.info.lanes:
                idle.move_to_end(member.name)
            else:
                del idle[member.name]

    def _reconsider(self) -> None:
        self._queue.extendleft(reversed(self._passed))
        self._passed.clear()
