"""`pull`: one central queue, from which an idle slot takes the next job."""

from collections import OrderedDict, deque

from repomine.scheduling.controller import Member
from repomine.scheduling.general_queue import GeneralQueue
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class PullPolicy(Policy):
    """An idle slot takes the next job, and an idle lane takes one to fetch for."""

    def __init__(self) -> None:
        self._queue: deque[Job] = deque()
        self._first: deque[Job] = deque()
        """Finishing what has begun frees its clone, so the jobs that other jobs created go first."""
        self._passed = GeneralQueue()
        """Jobs that no idle worker could run. A freed slot takes one back, so no decision scans them."""
        self._idle: OrderedDict[str, Member] = OrderedDict()

    def ready(self, job: Job) -> None:
        if job.parent is None:
            self._queue.append(job)
        else:
            self._first.append(job)

    def joined(self, member: Member) -> None:
        self._idle[member.name] = member
        self._reconsider()

    def left(self, member: Member) -> None:
        self._idle.pop(member.name, None)
        self._reconsider()

    def freed(self, member: Member, job: Job) -> None:
        self._idle[member.name] = member
        if self._passed:
            passed = self._passed.take(self, member)
            if passed:
                self._first.appendleft(passed)

    def decide(self) -> None:
        controller = self.controller
        idle = self._idle
        while idle and (self._first or self._queue):
            job = self._first.popleft() if self._first else self._queue.popleft()
            for member in idle.values():
                if controller.can_run(member, job):
                    break
            else:
                self._passed.add(job)
                continue
            controller.assign(member, job)
            if len(member.jobs) < member.info.slots + member.info.lanes:
                idle.move_to_end(member.name)
            else:
                del idle[member.name]

    def _reconsider(self) -> None:
        """The workers have changed, so the jobs that were passed over get another turn."""
        self._first.extendleft(reversed(list(self._passed)))
        self._passed = GeneralQueue()
