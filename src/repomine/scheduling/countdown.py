"""The time that a run has left, under any policy: the estimator's predictions, added up.

Every speed and size comes from the `Estimator`. A job's *weight* is its seconds on the typical worker. The
estimator does not know which jobs belong together, so a repository's first job and those that it creates are
kept as a *family*. A family's open jobs are as much heavier than predicted as its finished ones were. A first
job that has not ended stands for its whole family, which weighs what the others did for their size.

The run ends when the slots and lanes are through with all weights and bytes, unless one job, one worker's
queue or one repository takes longer than that. A job that hands back its rest when it runs long, as the
ranges of a real run do, is not taken to hold up the end.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from math import hypot

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.estimators import TYPICAL, Estimator, remaining
from repomine.scheduling.estimators.estimator import FETCH, ActivityKey
from repomine.scheduling.model import Job

_REST = 3e-4
"""For each job and family that it looked at, an answer holds so many seconds. That bounds its CPU time."""
_TRUST = 0.3
"""The estimator's prediction counts as much as this share of a job that was timed in the same family."""
_FEW = 8
"""So many jobs are used to compare the workers, and so many repositories may hold up the end."""


@dataclass
class _Tally:
    jobs: int = 0
    amount: float = 0.0
    seconds: float = 0.0


@dataclass(eq=False)
class _Family:
    first: Job
    first_end: ev.Finished | None = None
    finished: dict[tuple[str, ActivityKey], _Tally] = field(default_factory=dict)
    """The created jobs that have finished, by worker and activity."""

    def finished_weight(self, paces: dict[str, float]) -> float:
        weight = sum(tally.seconds / paces[worker] for (worker, _), tally in self.finished.items())
        if self.first_end:
            weight += self.first_end.seconds / paces[self.first_end.worker]
        return weight


class Countdown:
    """Give it every event that the controller hears, and ask it between two groups of events.

    `taught` is an estimator that the policy teaches. Without one, the countdown teaches its own.
    """

    def __init__(self, controller: Controller, taught: Estimator | None = None) -> None:
        self.estimator = taught or Estimator()
        self._teaches = taught is None
        self._controller = controller
        self._open: dict[int, Job] = {}
        self._family_of: dict[int, _Family] = {}
        self._begun: list[_Family] = []
        """The families whose first job has finished."""
        self._workers: set[str] = set()
        """All that have finished a job, though they may have left."""
        self._latest_input: deque[Job] = deque(maxlen=_FEW)
        self._latest_created: deque[Job] = deque(maxlen=_FEW)
        self._handing_back: set[str] = set()
        """The tasks whose jobs have been seen to leave their rest to other jobs."""
        self._end = 0.0
        self._holds_until = 0.0

    def hinted(self, sizes: Mapping[str, float]) -> None:
        if self._teaches:
            self.estimator.hinted(sizes)

    def observe(self, event: ev.Event) -> None:
        if self._teaches:
            self.estimator.observe(event)
        if isinstance(event, ev.Submitted):
            for job in event.jobs:
                self._open[job.id] = job
                if job.parent in self._family_of:
                    self._family_of[job.id] = self._family_of[job.parent]
                    self._latest_created.append(job)
                else:
                    self._family_of[job.id] = _Family(job)
                    self._latest_input.append(job)
        elif isinstance(event, ev.Finished) and event.job in self._open:
            job = self._open.pop(event.job)
            family = self._family_of[job.id]
            self._workers.add(event.worker)
            if self._is_first(job):
                family.first_end = event
                self._begun.append(family)
            else:
                part_done = event.part_of(job)
                if part_done.features != job.features:
                    self._handing_back.add(job.task)
                key, amount = self.estimator.measure(part_done)
                tally = family.finished.setdefault((event.worker, key), _Tally())
                tally.jobs += 1
                tally.amount += amount
                tally.seconds += event.seconds

    def seconds_left(self) -> float | None:
        """For the jobs submitted so far and all that they will create. None while there is no telling."""
        controller = self._controller
        if not (self._begun and controller.members) or controller.waiting_for():
            return None
        if controller.now >= min(self._holds_until, self._end):
            paces = self._paces()
            self._end = controller.now + self._time_for(self._weights(paces), paces)
            self._holds_until = controller.now + _REST * (len(controller.jobs) + len(self._begun))
        return self._end - controller.now

    def _is_first(self, job: Job) -> bool:
        return self._family_of[job.id].first.id == job.id

    def _may_divide(self, job: Job) -> bool:
        return bool(self._latest_created) and self._is_first(job)

    def _running(self) -> list[tuple[Member, Job, float]]:
        """The open jobs at work whose weight is their own, each with its worker and its seconds so far."""
        controller = self._controller
        return [
            (member, controller.jobs[job_id], controller.now - began)
            for member in controller.members.values()
            for job_id, began in member.started.items()
            if job_id in controller.jobs and not self._may_divide(controller.jobs[job_id])
        ]

    def _paces(self) -> dict[str, float]:
        """Each worker's seconds for one of the typical worker's."""
        estimator = self.estimator
        # First jobs say little where there are others, since some walk a history and some only cut it up.
        examples = self._latest_created or self._latest_input
        typical = sum(estimator.work_time(TYPICAL, job) for job in examples)
        paces = {
            worker: sum(estimator.work_time(worker, job) for job in examples) / typical
            for worker in self._workers.union(self._controller.members)
        }
        # The estimator hears last from the slowest workers. Until then, an overdue job shows their pace.
        for member, job, elapsed in self._running():
            weight = estimator.work_time(TYPICAL, job)
            expected = weight * paces[member.name]
            if elapsed > expected and not estimator.experience(member.name, job):
                paces[member.name] = (elapsed + remaining(expected, elapsed)) / weight
        return paces

    def _weights(self, paces: dict[str, float]) -> dict[int, float]:
        """Of each open job."""
        jobs = self._controller.jobs.values()
        weights = {job.id: self.estimator.work_time(TYPICAL, job) for job in jobs}
        if self._latest_created:
            self._correct_created_jobs(weights, paces)
            self._add_coming_families(weights, paces)
        return weights

    def _correct_created_jobs(self, weights: dict[int, float], paces: dict[str, float]) -> None:
        """Scale each family's jobs by how much heavier than predicted its others have proved."""
        proved: dict[_Family, float] = defaultdict(float)
        predicted: dict[_Family, float] = defaultdict(float)
        for family in self._begun:
            for (worker, key), tally in family.finished.items():
                proved[family] += tally.seconds / paces[worker]
                predicted[family] += tally.jobs * self.estimator.predict(
                    TYPICAL, key, tally.amount / tally.jobs
                )
        usual_excess = sum(proved.values()) / sum(predicted.values()) if any(proved.values()) else 1.0

        def corrected(job: Job) -> float:
            family = self._family_of[job.id]
            trust = _TRUST * weights[job.id]
            return weights[job.id] * (proved[family] + trust * usual_excess) / (predicted[family] + trust)

        # Quick jobs end first, so the finished ones alone would make a family look light.
        for member, job, elapsed in self._running():
            so_far = elapsed / paces[member.name]
            expected = corrected(job)
            if so_far > expected:
                proved[self._family_of[job.id]] += so_far + remaining(expected, so_far)
                predicted[self._family_of[job.id]] += weights[job.id]

        for job in self._controller.jobs.values():
            if not self._is_first(job):
                weights[job.id] = corrected(job)

    def _add_coming_families(self, weights: dict[int, float], paces: dict[str, float]) -> None:
        """Give each open first job the weight of a whole family of its size."""
        jobs = self._controller.jobs.values()
        open_weight: dict[_Family, float] = defaultdict(float)
        for job in jobs:
            open_weight[self._family_of[job.id]] += weights[job.id]

        known_weight: dict[ActivityKey, float] = defaultdict(float)
        known_size: dict[ActivityKey, float] = defaultdict(float)
        for family in self._begun:
            key, size = self.estimator.measure(family.first)
            known_weight[key] += family.finished_weight(paces) + open_weight[family]
            known_size[key] += size

        for job in filter(self._is_first, jobs):
            key, size = self.estimator.measure(job)
            if known_size[key]:
                weights[job.id] = known_weight[key] * size / known_size[key]

    def _time_for(self, weights: dict[int, float], paces: dict[str, float]) -> float:
        """The seconds in which the present workers get through these weights, and fetch for them."""
        controller = self._controller
        members = controller.members.values()
        seconds_left: dict[int, float] = {}
        weights_left = dict(weights)
        for member, job, elapsed in self._running():
            seconds = remaining(weights[job.id] * paces[member.name], elapsed)
            if job.id not in seconds_left or seconds < seconds_left[job.id]:
                seconds_left[job.id] = seconds
                weights_left[job.id] = seconds / paces[member.name]

        whole = {
            job.id
            for job in controller.jobs.values()
            if not self._may_divide(job) and job.task not in self._handing_back
        }
        longest_running = max((seconds_left[job_id] for job_id in whole & seconds_left.keys()), default=0.0)
        heaviest_waiting = max((weights[job_id] for job_id in whole - seconds_left.keys()), default=0.0)
        quickest_pace = min(paces[member.name] for member in members)
        longest_job = max(longest_running, heaviest_waiting * quickest_pace)

        speeds = {member: member.info.slots / paces[member.name] for member in members}
        longest_queue = 0.0
        for member in members:
            only_here = [job_id for job_id in member.jobs if controller.copies.get(job_id) == [member.name]]
            queue = sum(weights_left[job_id] for job_id in only_here if job_id in whole)
            longest_queue = max(longest_queue, queue / speeds[member])

        fetching, longest_resource = self._fetching(weights_left, speeds)
        working = sum(weights_left.values()) / sum(speeds.values())
        if any(member.info.lanes for member in members):
            # Lanes and slots wait for each other most where they are about equally busy.
            everything = hypot(working, fetching)
        else:
            everything = working + fetching
        # The slots do not end together: the others idle for half of the last job that one of them starts.
        other_slots = sum(member.info.slots for member in members) - 1
        everything += heaviest_waiting * other_slots / sum(speeds.values()) / 2
        return max(everything, longest_job, longest_queue, longest_resource)

    def _fetching(self, weights: dict[int, float], speeds: dict[Member, float]) -> tuple[float, float]:
        """The seconds of all fetches, and of the longest way through one resource's fetch and its work."""
        estimator = self.estimator
        loads: dict[str, float] = defaultdict(float)
        sizes: dict[str, float] = {}
        for job in self._controller.jobs.values():
            if job.resource is not None:
                loads[job.resource] += weights[job.id]
                sizes[job.resource] = estimator.sizes.of(job)
        mean_size = estimator.sizes.mean()
        rates = {member: mean_size / estimator.predict(member.name, FETCH, mean_size) for member in speeds}
        best_rate = max(rates.values())

        held = {resource for member in speeds for resource in member.cached}
        bytes_left = {resource: size for resource, size in sizes.items() if resource not in held}
        arrivals: dict[str, float] = {}
        for member in speeds:
            for resource, began in member.fetching.items():
                if resource not in bytes_left:
                    continue
                report = member.receiving.get(resource)
                rate = report.received / report.seconds if report and report.received else rates[member]
                left = remaining(sizes[resource], rate * (self._controller.now - began))
                if resource not in arrivals or left / rate < arrivals[resource]:
                    arrivals[resource] = left / rate
                    bytes_left[resource] = left

        longest = 0.0
        for resource in nlargest(_FEW, loads, key=loads.__getitem__):
            arrival = arrivals.get(resource, bytes_left.get(resource, 0.0) / best_rate)
            holders_speed = sum(speed for member, speed in speeds.items() if resource in member.cached)
            # Its holders do it all, or the others clone it too and help.
            alone = arrival + loads[resource] / (holders_speed or max(speeds.values()))
            helped = max(arrival, sizes[resource] / best_rate) + loads[resource] / sum(speeds.values())
            longest = max(longest, min(alone, helped))

        joint_rate = sum(rate * (member.info.lanes or member.info.slots) for member, rate in rates.items())
        return sum(bytes_left.values()) / joint_rate, longest
