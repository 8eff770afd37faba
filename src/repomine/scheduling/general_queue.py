"""The thesis's general queue (section 4.2), which its policies share."""

from collections import OrderedDict
from collections.abc import Iterator
from heapq import merge

from msgspec import Struct

from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job, Restriction
from repomine.scheduling.policy import Policy


class _Ticket(Struct, order=True, gc=False):
    """A job's place in the queue. Tickets sort in the order in which their jobs are served."""

    from_input: bool
    """False for a job that another job created."""
    number: int
    job: Job


class GeneralQueue:
    """First in, first out, among the jobs that a worker can run.

    Jobs that other jobs created go first. Crossflow gives each task its own queue, so there too they
    do not wait behind the whole input, by which time their clone could have been evicted.
    """

    def __init__(self) -> None:
        # A line for each restriction, so that no worker searches through jobs that it can never run.
        self._lines: dict[tuple[bool, Restriction | None], OrderedDict[int, _Ticket]] = {}
        self._issued = 0  # A policy gets copied, which `itertools.count` cannot be.

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __iter__(self) -> Iterator[Job]:
        lines = [line.values() for line in self._lines.values()]
        return (ticket.job for ticket in merge(*lines))

    def add(self, job: Job) -> None:
        from_input = job.parent is None
        key = (from_input, job.restriction)
        if key not in self._lines:
            self._lines[key] = OrderedDict()
        self._issued += 1
        self._lines[key][job.id] = _Ticket(from_input, self._issued, job)

    def discard(self, job: Job) -> None:
        key = (job.parent is None, job.restriction)
        line = self._lines.get(key)
        if line is not None:
            line.pop(job.id, None)
            if not line:
                del self._lines[key]

    def first(self, policy: Policy, member: Member) -> Job | None:
        """The first job that this worker can run."""
        heads = self.heads(policy, member)
        return heads[0] if heads else None

    def heads(self, policy: Policy, member: Member) -> list[Job]:
        """For each restriction, the first job that this worker can run. The earliest comes first."""
        heads = []
        for (_, restriction), line in self._lines.items():
            if restriction is None or restriction.admits(member.info):
                for ticket in line.values():
                    if policy.controller.can_run(member, ticket.job):
                        heads.append(ticket)
                        break
        return [ticket.job for ticket in sorted(heads)]

    def take(self, policy: Policy, member: Member) -> Job | None:
        job = self.first(policy, member)
        if job:
            self.discard(job)
        return job


class Pulling(Policy):
    """A policy whose workers pull from a general queue. They take turns, the longest idle first."""

    def __init__(self) -> None:
        self.queue = GeneralQueue()
        self._idle: OrderedDict[str, Member] = OrderedDict()

    def pull(self, member: Member) -> bool:
        """Give an idle worker one job, and say whether there was any."""
        raise NotImplementedError

    def room(self, member: Member) -> float:
        """How many more jobs a worker can begin: one for each slot, and one to fetch for on each lane."""
        return member.info.slots + member.info.lanes - len(member.jobs)

    def waiting(self) -> bool:
        return bool(self.queue)

    def ready(self, job: Job) -> None:
        self.queue.add(job)

    def joined(self, member: Member) -> None:
        self.may_pull(member)

    def freed(self, member: Member, job: Job) -> None:
        self.may_pull(member)

    def may_pull(self, member: Member) -> None:
        self._idle[member.name] = member

    def left(self, member: Member) -> None:
        self._idle.pop(member.name, None)

    def decide(self) -> None:
        unserved = []
        while self._idle and self.waiting():
            name, member = self._idle.popitem(last=False)
            if self.room(member) <= 0:
                continue
            if not self.pull(member):
                unserved.append(member)
            elif self.room(member) > 0:
                self._idle[name] = member
        # A worker that got nothing keeps its place at the front.
        for member in reversed(unserved):
            self._idle[member.name] = member
            self._idle.move_to_end(member.name, last=False)
