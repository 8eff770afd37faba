"""`+backups`: speculative execution, after MapReduce and Spark."""

from collections import OrderedDict, defaultdict, deque
from statistics import median
from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.model import Job
from repomine.scheduling.policies.combined import AddOn

_WINDOW = 31
"""How many of a task's latest times make its median."""


class _Attempt(NamedTuple):
    member: Member
    job: Job
    began: float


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
        jobs = self.controller.jobs
        if isinstance(event, ev.Started) and event.job in jobs:
            self._watch(self.controller.members[event.worker], jobs[event.job])
        elif isinstance(event, ev.Finished) and event.job in jobs:
            task = jobs[event.job].task
            self._times[task].append(event.seconds)
            for member, job in self._untimed.pop(task, ()):
                self._watch(member, job)

    def _watch(self, member: Member, job: Job) -> None:
        """Ask to be woken when the job will be overdue."""
        times = self._times[job.task]
        if not times:
            self._untimed.setdefault(job.task, []).append((member, job))
        elif job.id in member.started:
            began = member.started[job.id]
            self.wake(began + self._after * median(times), _Attempt(member, job, began))

    def woke(self, token: _Attempt) -> None:
        member, job, began = token
        still_running = member.started.get(job.id) == began
        if still_running and self.controller.copies.get(job.id) == [member.name]:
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
            member = self._idle_for(job)
            if member:
                self.controller.assign(member, job)
                placed.append(job.id)
        for job_id in placed:
            del self._overdue[job_id]

    def _idle_for(self, job: Job) -> Member | None:
        """An idle worker that can take a copy. Those on the way that prove to be busy are struck off."""
        full = []
        found = None
        for member in self._idle.values():
            if len(member.jobs) >= member.info.slots:
                full.append(member.name)
            elif job.id not in member.jobs and self.controller.can_run(member, job):
                found = member
                break
        for name in full:
            del self._idle[name]
        return found
