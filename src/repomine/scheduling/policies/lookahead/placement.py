"""The plan: the backlog in groups, and who is to run how many of each.

A job enters with `add`, and is *loose* until `shift` puts it on an agenda. It leaves with `commit`, which
assigns it. Each agenda keeps the sums of its groups' weights, so a weight may change only through this class.
"""

from collections import Counter
from collections.abc import Hashable
from math import log2

from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.estimators import TYPICAL, Estimator
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import STALE, Agenda
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.random_set import RandomSet

GRADES = 12
"""Jobs count as alike within one of so many steps from an amount of work to its double."""


class Placement:
    """Every unplaced job is in one group, and is on one agenda or else yet to be put on one."""

    def __init__(self, controller: Controller, estimator: Estimator) -> None:
        self.controller = controller
        self.estimator = estimator
        self.agendas: dict[str, Agenda] = {}
        self.workers: RandomSet[Agenda] = RandomSet()
        self.loaded: RandomSet[Agenda] = RandomSet()
        """Those with planned jobs."""
        self.hungry: RandomSet[Agenda] = RandomSet()
        """Those with room for a job and none to put there."""
        self.touched: dict[Agenda, None] = {}
        """Those that have changed since they were last fed."""
        self.groups: RandomSet[JobGroup] = RandomSet()
        self.loose: Counter[JobGroup] = Counter()
        """How many jobs of each group are on no agenda."""
        self.holders: dict[str, dict[Agenda, None]] = {}
        """The workers that have each resource."""
        self.unfetched = 0
        """How many fetches are planned and not yet ordered."""
        self._keyed: dict[Hashable, JobGroup] = {}
        self._needing: dict[str, list[JobGroup]] = {}
        """The groups that need each resource."""
        self._created_weight = 0.0
        """The weight of all jobs that other jobs have created."""
        self.fetches = 0
        """How many fetches have ended."""

    def join(self, member: Member) -> None:
        agenda = Agenda(member, self.estimator)
        self.agendas[member.name] = agenda
        self.workers.add(agenda)
        self.touched[agenda] = None
        for resource in member.cached:
            self.holders.setdefault(resource, {})[agenda] = None

    def leave(self, member: Member) -> None:
        agenda = self.agendas.pop(member.name)
        self.clear(agenda)
        self.workers.discard(agenda)
        self.hungry.discard(agenda)
        self.touched.pop(agenda, None)
        for resource in member.cached:
            self._unhold(agenda, resource)

    def add(self, job: Job, failed: bool) -> None:
        likeness = self._likeness(job)
        # Without a resource to share, only likeness ties jobs together. A failed job has its own bans.
        key = job.id if failed else (job.resource or likeness, job.restriction)
        group = self._keyed.get(key)
        if group is None:
            restricted = failed or job.restriction is not None
            group = JobGroup(key, job, restricted, self.estimator)
            self._keyed[key] = group
            self.groups.add(group)
            if job.resource is not None:
                self._needing.setdefault(job.resource, []).append(group)
        weight = group.add(job, likeness, self.estimator)
        if job.parent is not None and job.resource is not None:
            self._created_weight += weight
        self.loose[group] += 1
        self._follow_mean(group)

    def brood(self) -> float:
        """The weight of the jobs that a resource's first jobs are likely to create."""
        return self._created_weight / max(1, self.fetches)

    def wants(self, resource: str) -> bool:
        """Whether some job that is not yet assigned needs the resource."""
        return resource in self._needing

    def planned_for(self, agenda: Agenda, resource: str) -> JobGroup | None:
        return next((group for group in self._needing.get(resource, ()) if group in agenda.counts), None)

    def allows(self, agenda: Agenda, group: JobGroup) -> bool:
        return not group.restricted or self.controller.can_run(agenda.member, group.job)

    def shift(self, agenda: Agenda, group: JobGroup, jobs: int) -> None:
        """Plan so many more, or fewer, of the group's jobs on this worker."""
        self.unfetched -= len(agenda.missing)
        agenda.put(group, agenda.counts.get(group, 0) + jobs)
        self.unfetched += len(agenda.missing)
        if jobs > 0:
            self.loaded.add(agenda)
            self.touched[agenda] = None
        elif not agenda.counts:
            self.loaded.discard(agenda)

    def clear(self, agenda: Agenda) -> None:
        """Make all of an agenda's jobs loose again."""
        for group, jobs in list(agenda.counts.items()):
            self.shift(agenda, group, -jobs)
            self.loose[group] += jobs

    def commit(self, agenda: Agenda, group: JobGroup) -> Job:
        """Assign one of the group's planned jobs."""
        job = group.take(agenda.counts[group])
        self.shift(agenda, group, -1)
        if group.count:
            self._follow_mean(group)
        else:
            self._forget(group)
        self.assign(agenda, job)
        return job

    def assign(self, agenda: Agenda, job: Job) -> None:
        self.controller.assign(agenda.member, job)
        agenda.outlook_at = STALE
        if job.resource is not None and not agenda.at_hand(job.resource):
            agenda.ordered.add(job.resource)
            self.recheck(agenda, job.resource)

    def recheck(self, agenda: Agenda, resource: str) -> None:
        """A resource has been ordered, has come or has gone."""
        if resource in agenda.member.cached:
            self.holders.setdefault(resource, {})[agenda] = None
        else:
            self._unhold(agenda, resource)
        for group in self._needing.get(resource, ()):
            if group in agenda.counts:
                self.shift(agenda, group, 0)

    def resize(self, resource: str) -> None:
        """A resource has been measured, or its fetch has told more of its size."""
        for group in self._needing.get(resource, ()):
            group.reweigh(self.estimator)
            self._set_weights(group, self.estimator.fetch_time(TYPICAL, group.job), group.mean())

    def reweigh(self) -> None:
        """Ask the estimator again for every weight."""
        for group in self.groups:
            group.reweigh(self.estimator)
            group.fetch = self.estimator.fetch_time(TYPICAL, group.job)
            group.work = group.mean()
        for agenda in self.workers:
            agenda.recount()
            agenda.rated_at = STALE

    def _likeness(self, job: Job) -> Hashable:
        """What is equal for jobs of one task whose amounts of work are nearly the same."""
        (_, unit), amount = self.estimator.measure(job)
        likeness: list[Hashable] = [job.task]
        for feature, size in (job.features or {unit: amount}).items():
            grade = round(GRADES * log2(size)) if 0 < size < 1e18 else None
            likeness.append((feature, grade))
        return tuple(likeness)

    def _forget(self, group: JobGroup) -> None:
        self.groups.discard(group)
        del self._keyed[group.key]
        if group.resource is not None:
            self._needing[group.resource].remove(group)
            if not self._needing[group.resource]:
                del self._needing[group.resource]

    def _follow_mean(self, group: JobGroup) -> None:
        """Bring the group's weight up to date, once it is off by more than a hundredth."""
        mean = group.mean()
        if abs(mean - group.work) > 0.01 * mean:
            self._set_weights(group, group.fetch, mean)

    def _set_weights(self, group: JobGroup, fetch: float, work: float) -> None:
        for agenda in group.agendas:
            agenda.work += (work - group.work) * agenda.counts[group]
            if group in agenda.missing:
                agenda.fetch += fetch - group.fetch
            agenda.known_length = None
        group.fetch = fetch
        group.work = work

    def _unhold(self, agenda: Agenda, resource: str) -> None:
        holders = self.holders.get(resource)
        if holders:
            holders.pop(agenda, None)
            if not holders:
                del self.holders[resource]
