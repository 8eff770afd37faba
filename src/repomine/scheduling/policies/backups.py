"""`+backups`: speculative execution, after MapReduce and Spark."""

from collections import OrderedDict, defaultdict, deque
from statistics import median

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policies.combined import AddOn

_WINDOW = 31
"""How many of a task's latest times make its median."""


class Backups(AddOn):
    """Start a copy in an idle slot when a job has run `after` times as long as its task's median."""

    def __init__(self, after: float = 1.5) -> None:
        if not after > 0:
            raise ValueError("after must be above 0")
        self._after = after
        self._times: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))
        self._untimed: dict[str, list[tuple[Member, Job]]] = {}
        """Jobs that began before any of their task had finished."""
        self._overdue: OrderedDict[int, Job] = OrderedDict()
        self._idle: OrderedDict[str, Member] = OrderedDict()

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Started | ev.Finished) and (job := self.controller.jobs.get(event.job)):
            if isinstance(event, ev.Started):
                self._watch(self.controller.members[event.worker], job)
            else:
                self._times[job.task].append(event.seconds)
                for member, other in self._untimed.pop(job.task, ()):
                    self._watch(member, other)

    def _watch(self, member: Member, job: Job) -> None:
        if not self._times[job.task]:
            self._untimed.setdefault(job.task, []).append((member, job))
        elif (began := member.started.get(job.id)) is not None:
            self.wake(began + self._after * median(self._times[job.task]), (member, job, began))

    def woke(self, token: tuple[Member, Job, float]) -> None:
        member, job, began = token
        if member.started.get(job.id) == began and self.controller.copies.get(job.id) == [member.name]:
            self._overdue[job.id] = job

    def ready(self, job: Job) -> None:
        self._overdue.pop(job.id, None)

    def joined(self, member: Member) -> None:
        self._idle[member.name] = member

    def left(self, member: Member) -> None:
        self._idle.pop(member.name, None)

    def freed(self, member: Member, job: Job) -> None:
        self._idle[member.name] = member
        self._overdue.pop(job.id, None)

    def decide(self) -> None:
        placed = []
        for job in self._overdue.values():
            if not self._idle:
                break
            if member := self._idle_for(job):
                self.controller.assign(member, job)
                placed.append(job.id)
        for number in placed:
            del self._overdue[number]

    def _idle_for(self, job: Job) -> Member | None:
        full, found = [], None
        for member in self._idle.values():
            if len(member.jobs) >= member.info.slots:
                full.append(member.name)
            elif job.id not in member.jobs and self.controller.can_run(member, job):
                found = member
                break
        for name in full:
            del self._idle[name]
        return found
