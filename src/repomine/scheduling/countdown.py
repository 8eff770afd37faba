"""The time that a run has left, under any policy.

A repository's first job and those that it creates are a family. Work is counted in seconds of the typical
worker. Jobs that exist are predicted from the finished ones of their task, and above all of their family.
A family is predicted as a whole, from the size of its repository and the cost of the other families, until
its first job has ended and some job like those that it created has been timed.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from heapq import nlargest
from math import hypot, inf, log
from statistics import fmean
from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.estimators import TYPICAL, Estimator, remaining
from repomine.scheduling.estimators.estimator import ActivityKey
from repomine.scheduling.model import Job

_REST = 3e-4
"""For each job that it looked at, a forecast holds so many seconds. That bounds its share of the CPU."""
_PRIOR = 4.0
"""The weight of the belief that cost is proportional to size, as a sum of squared logarithms."""
_USUAL = 0.3
"""The usual speed counts as much as this share of a job that was timed in the same family."""
_HEAVIEST = 8
"""Of so many resources, it checks whether one alone outlasts the rest."""


class _Coming(NamedTuple):
    size: float
    left: float
    """The bytes that have yet to arrive."""
    seconds: float = inf
    """Until they have, where a fetch has told its progress."""


class _Late(NamedTuple):
    """A running job that is overdue, with the seconds that it will have taken."""

    job: Job
    worker: str
    seconds: float


_Overdue = dict[ActivityKey, tuple[float, float]]
"""The work and the amount of one family's late jobs."""


@dataclass
class _Spent:
    """On some finished jobs: the seconds by worker, and their amounts by unit."""

    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    amounts: Counter[str] = field(default_factory=Counter)

    def work(self, paces: dict[str, float]) -> float:
        return sum(seconds / paces[worker] for worker, seconds in self.seconds.items())


@dataclass(eq=False)
class _Family:
    first: Job
    tasks: dict[str, _Spent] = field(default_factory=dict)


class Countdown:
    """Give it every event that the controller hears, and ask it between two groups of events."""

    def __init__(self, controller: Controller) -> None:
        self.estimator = Estimator()
        self._controller = controller
        self._open: dict[int, Job] = {}
        self._families: dict[int, _Family] = {}
        """Of every job."""
        self._surveyed: list[_Family] = []
        """Those whose first job has finished."""
        self._tasks: dict[str, _Spent] = defaultdict(_Spent)
        self._timings: dict[ActivityKey, dict[str, list[float]]] = defaultdict(dict)
        """For each worker, the sums of its seconds and of its amounts."""
        self._created: set[str] = set()
        """The tasks of the jobs that other jobs have created."""
        self._end = self._due = 0.0

    def observe(self, event: ev.Event) -> None:
        self.estimator.observe(event)
        if isinstance(event, ev.Submitted):
            for job in event.jobs:
                self._open[job.id] = job
                parent = None if job.parent is None else self._families.get(job.parent)
                self._families[job.id] = parent or _Family(job)
                if parent:
                    self._created.add(job.task)
        elif isinstance(event, ev.Finished) and (done := self._open.pop(event.job, None)):
            family = self._families[done.id]
            if done is family.first:
                self._surveyed.append(family)
            key, amount = self.estimator.measure(done := event.part_of(done))
            for spent in self._tasks[done.task], family.tasks.setdefault(done.task, _Spent()):
                spent.seconds[event.worker] += event.seconds
                spent.amounts.update(done.features or {key[1]: amount})
            sums = self._timings[key].setdefault(event.worker, [0.0, 0.0])
            sums[:] = sums[0] + event.seconds, sums[1] + amount

    def seconds_left(self) -> float | None:
        """For the jobs submitted so far and all that they will create. None while there is no telling."""
        controller = self._controller
        if not (self._tasks and controller.members) or controller.waiting_for():
            return None
        if controller.now >= min(self._due, self._end):
            self._end = controller.now + self._forecast()
            self._due = controller.now + _REST * (len(controller.jobs) + len(self._surveyed))
        return self._end - controller.now

    def _forecast(self) -> float:
        controller, members = self._controller, self._controller.members.values()
        late = self._late()
        paces = self._paces(late)
        sizes = self._unfetched()
        work = self._work(paces, sizes, late)
        running: dict[int, float] = {}
        for member in members:
            for number, began in member.started.items():
                if number in work:
                    pace = paces[member.name]
                    left = remaining(work[number] * pace, controller.now - began)
                    if number not in running or left < running[number]:
                        running[number] = left
                        if not self._may_divide(number):
                            work[number] = left / pace
        quickest = min(paces[member.name] for member in members)
        longest = max(
            (running.get(n, seconds * quickest) for n, seconds in work.items() if not self._may_divide(n)),
            default=0.0,
        )
        for member in members:
            bound = (n for n in member.jobs if len(controller.copies.get(n, ())) == 1)
            queue = sum(work[n] for n in bound if not self._may_divide(n))
            longest = max(longest, queue * paces[member.name] / member.info.slots)
        speeds = {member: member.info.slots / paces[member.name] for member in members}
        working = sum(work.values()) / sum(speeds.values())
        fetching, chain = self._fetching(sizes, work, speeds)
        beside = any(member.info.lanes for member in members)
        # Lanes and slots wait for each other most where they are about equally busy.
        both = hypot(working, fetching) if beside else working + fetching
        # The slots do not end together: the others idle for part of the last job that one of them starts.
        waiting = (seconds for n, seconds in work.items() if n not in running and not self._may_divide(n))
        slots = sum(member.info.slots for member in members)
        ragged = max(waiting, default=0.0) * (slots - 1) / sum(speeds.values()) / 4
        return max(longest, chain, both + ragged)

    def _late(self) -> list[_Late]:
        """Quick jobs end first, so the finished ones alone make jobs look easy and workers fast."""
        controller, paces = self._controller, self._paces([])
        totals, late = {task: spent.work(paces) for task, spent in self._tasks.items()}, []
        for member in controller.members.values():
            for number, began in member.started.items():
                if (job := controller.jobs.get(number)) and not self._may_divide(number):
                    expected = self._job(job, totals, paces, {}) * paces[member.name]
                    if (elapsed := controller.now - began) > expected:
                        late.append(_Late(job, member.name, elapsed + remaining(expected, elapsed)))
        return late

    def _may_divide(self, job: int) -> bool:
        return bool(self._created) and self._families[job].first.id == job

    def _paces(self, late: list[_Late]) -> dict[str, float]:
        """Each worker's seconds for one of the typical worker's, to judge by the task that took longest.

        First jobs say little where there are others, since some walk a history and some only cut it up.
        """
        paces: dict[str, float] = defaultdict(lambda: 1.0)
        keys = [key for key in self._timings if key[0] in self._created or not self._created]
        if not keys:
            return paces
        longest = max(keys, key=lambda key: sum(seconds for seconds, _ in self._timings[key].values()))
        timings = dict(self._timings[longest])
        for job, worker, seconds in late:
            key, amount = self.estimator.measure(job)
            if key == longest:
                spent, done = timings.get(worker, (0.0, 0.0))
                timings[worker] = [spent + seconds, done + amount]
        seconds, amount = (sum(sums[place] for sums in timings.values()) for place in (0, 1))
        if seconds > 0 and amount > 0:
            doubt = seconds / len(timings) / 10
            for worker, (spent, done) in timings.items():
                paces[worker] = (spent + doubt) / (done * seconds / amount + doubt)
        return paces

    def _unfetched(self) -> dict[str, _Coming]:
        """The resources that are wanted and that no worker has."""
        members, estimator = self._controller.members.values(), self.estimator
        held = set().union(*(member.cached for member in members))
        jobs = {
            job.resource: job
            for job in self._controller.jobs.values()
            if job.resource is not None and job.resource not in held
        }
        found = {key: _Coming(size, size) for key, job in jobs.items() for size in [estimator.sizes.of(job)]}
        for member in members:
            for resource, began in member.fetching.items():
                if resource in found and (report := member.receiving.get(resource)) and report.received:
                    size, rate = max(found[resource].size, report.received), report.received / report.seconds
                    left = remaining(size, rate * (self._controller.now - began))
                    found[resource] = min(
                        found[resource], _Coming(size, left, left / rate), key=lambda it: it.seconds
                    )
                    jobs.pop(resource, None)
                elif job := jobs.pop(resource, None):
                    size = found[resource].size
                    got = size * (self._controller.now - began) / estimator.fetch_time(member.name, job)
                    if not estimator.sizes.known(job):
                        size = estimator.sizes.above(got) or 2 * got
                    found[resource] = _Coming(size, remaining(size, got))
        return found

    def _fetching(
        self, unfetched: dict[str, _Coming], work: dict[int, float], speeds: dict[Member, float]
    ) -> tuple[float, float]:
        """The seconds of all fetches, and of the longest way through one resource's fetch and its work."""
        estimator, usual = self.estimator, Job(-1, resource="")
        rates = {one: estimator.sizes.of(usual) / estimator.fetch_time(one.name, usual) for one in speeds}
        joint = sum(rate * (one.info.lanes or one.info.slots) for one, rate in rates.items())
        if not joint:
            return 0.0, 0.0
        loads: dict[str, float] = defaultdict(float)
        for number, seconds in work.items():
            if (resource := self._open[number].resource) is not None:
                loads[resource] += seconds
        chain, rate = 0.0, max(rates.values())
        for resource in nlargest(_HEAVIEST, loads, key=loads.__getitem__):
            load, coming = loads[resource], unfetched.get(resource)
            size = coming.size if coming else estimator.sizes.of(Job(-1, resource=resource))
            near = sum(speed for one, speed in speeds.items() if resource in one.cached) or max(
                speeds.values()
            )
            wait = 0.0 if not coming else coming.seconds if coming.seconds < inf else coming.left / rate
            # Its holders do it all, or the others clone it too and help.
            chain = max(chain, min(wait + load / near, max(wait, size / rate) + load / sum(speeds.values())))
        return sum(coming.left for coming in unfetched.values()) / joint, chain

    def _work(
        self, paces: dict[str, float], unfetched: dict[str, _Coming], late: list[_Late]
    ) -> dict[int, float]:
        """Of each open job. A first job stands for its whole family."""
        estimator, work = self.estimator, {}
        totals = {task: spent.work(paces) for task, spent in self._tasks.items()}
        members: dict[_Family, list[Job]] = defaultdict(list)
        overdue: dict[_Family, _Overdue] = defaultdict(dict)
        for job, worker, seconds in late:
            own, (key, amount) = overdue[self._families[job.id]], estimator.measure(job)
            spent, done = own.get(key, (0.0, 0.0))
            own[key] = spent + seconds / paces[worker], done + amount
        for job in self._controller.jobs.values():
            members[family := self._families[job.id]].append(job)
            work[job.id] = self._job(job, totals, paces, overdue.get(family, {}))
        blind = dict.fromkeys(
            family
            for family, jobs in members.items()
            if jobs[0] is family.first or not estimator.experience(TYPICAL, jobs[0])
        )
        costs: dict[ActivityKey, list[tuple[float, float]]] = defaultdict(list)
        for family in self._surveyed if blind else ():
            key, amount = estimator.measure(family.first)
            cost = sum(spent.work(paces) for spent in family.tasks.values())
            cost += sum(work[job.id] for job in members.get(family, ()))
            if amount > 0 and cost > 0 and family not in blind:
                costs[key].append((amount, cost))
        laws = {key: _power_law(points) for key, points in costs.items()}
        for family in blind:
            key, amount = estimator.measure(first := family.first)
            if first.resource in unfetched and not first.features:
                amount = unfetched[first.resource].size
            if key in laws and amount > 0:
                scale = laws[key][0] * amount ** laws[key][1] / sum(work[job.id] for job in members[family])
                work |= {job.id: work[job.id] * scale for job in members[family]}
        return work

    def _job(self, job: Job, totals: dict[str, float], paces: dict[str, float], late: _Overdue) -> float:
        key, amount = self.estimator.measure(job)
        unit = key[1]
        if not (amount > 0 and totals.get(job.task) and (measured := self._tasks[job.task].amounts[unit])):
            return self.estimator.work_time(TYPICAL, job)
        work, done = late.get(key, (0.0, 0.0))
        work, done = work + _USUAL * amount * totals[job.task] / measured, done + _USUAL * amount
        if own := self._families[job.id].tasks.get(job.task):
            work, done = work + own.work(paces), done + own.amounts[unit]
        return work * amount / done


def _power_law(points: list[tuple[float, float]]) -> tuple[float, float]:
    """The factor and the power that give a cost from an amount. With few points, the power stays near 1."""
    logs = [(log(amount), log(cost)) for amount, cost in points]
    across, up = fmean(x for x, _ in logs), fmean(y for _, y in logs)
    together = sum((x - across) * (y - up) for x, y in logs)
    power = min(max((together + _PRIOR) / (sum((x - across) ** 2 for x, _ in logs) + _PRIOR), 0.0), 1.0)
    return sum(cost for _, cost in points) / sum(amount**power for amount, _ in points), power
