"""`delay`: as Spark and Hadoop wait for locality (Zaharia et al., 2010; Marković, York, 2025, 2.3.1)."""

from collections import defaultdict
from math import inf

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.general_queue import GeneralQueue, Pulling
from repomine.scheduling.model import Job


class Delay(Pulling):
    """An idle worker takes a job whose clone it has; a job waits a while for a worker that has its clone.

    `wait` is Spark's `spark.locality.wait`: the seconds from when a job is first passed over
    until any worker may take it. A job whose clone nobody has does not wait.
    """

    def __init__(self, *, wait: float = 3.0) -> None:
        if not 0 <= wait < inf:
            raise ValueError(f"wait must be 0 or more seconds, not {wait}")
        super().__init__()
        self._wait = wait
        self._passed = GeneralQueue()
        """The jobs that have been passed over, and wait for a worker that has their clone."""
        self._deadlines: dict[int, float] = {}
        """When any worker may take each of those."""
        self._needing: dict[str, GeneralQueue] = {}
        """The waiting jobs of each resource."""
        self._holders: defaultdict[str, dict[str, Member]] = defaultdict(dict)
        """The workers that have each resource, or are about to."""
        self._local: dict[str, dict[str, None]] = {}
        """For each worker, those of its resources for which jobs may be waiting."""

    def pull(self, member: Member) -> bool:
        job = self._local_job(member) or self._overdue_job(member) or self._homeless_job(member)
        if job is None:
            return False
        self._assign(member, job)
        return True

    def _local_job(self, member: Member) -> Job | None:
        """A job whose clone the worker has. Resources on the way that no job needs are struck off."""
        local = self._local[member.name]
        unneeded = []
        job = None
        for resource in local:
            if resource not in self._needing:
                unneeded.append(resource)
                continue
            job = self._needing[resource].first(self, member)
            if job:
                break
        for resource in unneeded:
            del local[resource]
        return job

    def _overdue_job(self, member: Member) -> Job | None:
        job = self._passed.first(self, member)
        return job if job and self._deadlines[job.id] <= self.controller.now else None

    def _homeless_job(self, member: Member) -> Job | None:
        """The next job whose clone nobody has. Those before it are passed over."""
        while job := self.queue.first(self, member):
            holders = self._holders.get(job.resource or "", {}).values()
            if not self._wait or not any(self.controller.can_run(holder, job) for holder in holders):
                return job
            self._pass_over(job)
        return None

    def _pass_over(self, job: Job) -> None:
        self.queue.discard(job)
        self._passed.add(job)
        deadline = self.controller.now + self._wait
        self._deadlines[job.id] = deadline
        self.controller.wake(deadline, job.id)

    def _assign(self, member: Member, job: Job) -> None:
        self.queue.discard(job)
        self._passed.discard(job)
        self._deadlines.pop(job.id, None)
        if job.resource is not None:
            self._needing[job.resource].discard(job)
            if not self._needing[job.resource]:
                del self._needing[job.resource]
            self._hold(member, job.resource)
        self.controller.assign(member, job)

    def _hold(self, member: Member, resource: str) -> None:
        self._holders[resource][member.name] = member
        self._local[member.name][resource] = None

    def waiting(self) -> bool:
        return bool(self.queue or self._passed)

    def ready(self, job: Job) -> None:
        super().ready(job)
        if job.resource is not None:
            self._needing.setdefault(job.resource, GeneralQueue()).add(job)
            for name in self._holders.get(job.resource, ()):
                self._local[name][job.resource] = None

    def woke(self, token: int) -> None:
        # A driver's timer may fire a little early, and no later event is sure to come.
        if token in self._deadlines and self._deadlines[token] - self.controller.now < self._wait / 2:
            self._deadlines[token] = -inf

    def joined(self, member: Member) -> None:
        super().joined(member)
        self._local[member.name] = {}
        for resource in member.cached:
            self._hold(member, resource)

    def left(self, member: Member) -> None:
        super().left(member)
        del self._local[member.name]
        for holders in self._holders.values():
            holders.pop(member.name, None)

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Evicted | ev.FetchFailed):
            self._holders[event.resource].pop(event.worker, None)
            self._local[event.worker].pop(event.resource, None)
        elif isinstance(event, ev.Fetched):
            self._hold(self.controller.members[event.worker], event.resource)
