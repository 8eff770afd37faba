"""The unplaced jobs of one resource.

A job's weight is its seconds on the typical worker. Within a group, jobs that are alike share one weight, so
a new estimate costs one prediction for each kind of job, however many jobs there are.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from operator import attrgetter
from typing import TYPE_CHECKING

from repomine.scheduling.estimators import TYPICAL, Estimator
from repomine.scheduling.model import Job

if TYPE_CHECKING:
    from repomine.scheduling.policies.lookahead.agenda import Agenda


class _AlikeJobs:
    """Jobs so alike that one estimate serves them all."""

    __slots__ = ("jobs", "key", "weight")

    def __init__(self, key: Hashable, weight: float) -> None:
        self.key = key
        self.weight = weight
        self.jobs: deque[Job] = deque()


_weight = attrgetter("weight")


class JobGroup:
    """Agendas hold counts of these jobs. Which job a count stands for is settled when it is taken."""

    __slots__ = (
        "_kinds",
        "_total",
        "agendas",
        "count",
        "fetch",
        "job",
        "key",
        "longest",
        "number",
        "offspring",
        "resource",
        "restricted",
        "work",
    )

    def __init__(self, key: Hashable, job: Job, restricted: bool, estimator: Estimator) -> None:
        self.key = key
        self.job = job
        """Stands for all of them in what it needs and where it may run."""
        self.number = job.id
        self.resource = job.resource
        self.restricted = restricted
        self.offspring = False
        """Whether some of them were created by another job."""
        self.agendas: list[Agenda] = []
        """Those on which some of them are planned."""
        self.count = 0
        self.fetch = estimator.fetch_time(TYPICAL, job)
        """The weight of fetching their resource."""
        self.work = 0.0
        """The mean weight of a job."""
        self.longest = 0.0
        """The greatest weight of a job."""
        self._total = 0.0
        self._kinds: dict[Hashable, _AlikeJobs] = {}

    def add(self, job: Job, likeness: Hashable, estimator: Estimator) -> float:
        """Take in a job, and give its weight."""
        kind = self._kinds.get(likeness)
        if kind is None:
            kind = _AlikeJobs(likeness, weight=estimator.work_time(TYPICAL, job))
            self._kinds[likeness] = kind
            self.longest = max(self.longest, kind.weight)
        kind.jobs.append(job)
        if job.parent is not None:
            self.offspring = True
        self.count += 1
        self._total += kind.weight
        return kind.weight

    def take(self, share: int) -> Job:
        """The longest job that a worker with this many of them has time for."""
        kinds = self._kinds.values()
        room = share * self.work * 1.2
        fitting = kinds if room >= self.longest else [kind for kind in kinds if kind.weight <= room]
        kind = max(fitting, key=_weight) if fitting else min(kinds, key=_weight)
        job = kind.jobs.popleft()
        self.count -= 1
        self._total -= kind.weight
        if not kind.jobs:
            del self._kinds[kind.key]
            self._total = sum(other.weight * len(other.jobs) for other in kinds)
            self.longest = max(map(_weight, kinds), default=0.0)
        return job

    def mean(self) -> float:
        """What `work` should be. The plan brings it there, along with the agendas that count on it."""
        return self._total / self.count

    def example(self) -> tuple[Job, float]:
        """One of the jobs, with its weight."""
        kind = next(iter(self._kinds.values()))
        return kind.jobs[0], kind.weight

    def reweigh(self, estimator: Estimator) -> None:
        self._total = self.longest = 0.0
        for kind in self._kinds.values():
            kind.weight = estimator.work_time(TYPICAL, kind.jobs[0])
            self._total += kind.weight * len(kind.jobs)
            self.longest = max(self.longest, kind.weight)
