"""What the estimator and the clock say about a worker: its rates, and when its assigned jobs will end.

The *rates* turn the plan's weights into this worker's seconds. The *outlook* plays its assigned jobs through
on its slots and lanes, and gives each an expected end and a *risk*, which is its end at worst.

The estimator learns only from what has ended, so what is overdue is judged here. Its delay is split in two.
One part, the *blame*, is put down to the job or the fetch itself: it would take that much longer anywhere
(`stretch`, `growth`). The rest is put down to the worker, and slows all that it does (the *drags*).
"""

from heapq import heapify, heapreplace
from math import exp

from repomine.scheduling.estimators import TYPICAL, remaining
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import STALE, Agenda
from repomine.scheduling.policies.lookahead.placement import Placement

DRIFT = 1.1
"""An estimate that has moved by this factor is news."""
FETCH_SPREAD = 0.25
"""The deviation of the logarithm of a fetch's time, on a link that has been timed."""
OVERDUE = 1.5
STRAGGLING = 3.0
"""What has taken `OVERDUE` times its estimate may need `STRAGGLING` times as long again."""
CROWD = 32
GLANCE = 0.05
"""For every `CROWD` workers, one that has reported nothing keeps its outlook `GLANCE` seconds longer, and
its rates until the others have taught the estimator a few things each."""


class Forecast:
    """Looks at a worker only when asked, so workers that nobody compares cost nothing."""

    def __init__(self, plan: Placement) -> None:
        self._plan = plan
        self._controller = plan.controller
        self._estimator = plan.estimator
        self.news = False
        """Whether some worker's rates have changed enough to call the plan into question."""
        self._weighed_at = 0.0
        self._lessons_when_weighed = 0

    def update(self, agenda: Agenda) -> None:
        """Work out the outlook and the rates again, if they are out of date."""
        now = self._controller.now
        crowds = len(self._plan.workers) // CROWD
        has_reported = agenda.outlook_at == STALE
        if has_reported or now - agenda.outlook_at > crowds * GLANCE:
            agenda.outlook_at = now
            self._set_outlook(agenda)
        lessons_to_ignore = 0 if has_reported else crowds * CROWD * 8
        if agenda.rated_at == STALE or self._estimator.lessons - agenda.rated_at > lessons_to_ignore:
            self._set_rates(agenda)

    def check_weights(self) -> None:
        """Weigh the backlog again if a random group's weights have drifted, as often as its size allows."""
        plan = self._plan
        estimator = self._estimator
        now = self._controller.now
        groups = len(plan.groups)
        if not groups or now - self._weighed_at < groups * 2e-4:
            return
        new_lessons = estimator.lessons - self._lessons_when_weighed
        if new_lessons <= min(self._lessons_when_weighed, groups // 8):
            return
        group = plan.groups.draw(self._controller.random)
        job, weight = group.example()
        work_drifted = _differ(estimator.work_time(TYPICAL, job), weight)
        if work_drifted or _differ(estimator.fetch_time(TYPICAL, job), group.fetch):
            self._weighed_at = now
            self._lessons_when_weighed = estimator.lessons
            plan.reweigh()
            self.news = True

    def _set_rates(self, agenda: Agenda) -> None:
        """Compare a few of the weights in use with what the estimator now says of this worker."""
        estimator = self._estimator
        name = agenda.name
        groups = (agenda.groups.items or self._plan.groups.items)[:2]
        if not groups:
            return
        first = agenda.next()
        if first:
            groups.append(first)
        work = work_weight = fetch = fetch_weight = 0.0
        for group in groups:
            job, weight = group.example()
            work += estimator.work_time(name, job)
            work_weight += weight
            fetch += estimator.fetch_time(name, job) * self._cramped(agenda, job)
            fetch_weight += group.fetch
        pace = agenda.pace_drag * work / work_weight
        link = agenda.link_drag * fetch / fetch_weight if fetch_weight else agenda.link
        if agenda.rated_at != STALE and (_differ(pace, agenda.pace) or _differ(link, agenda.link)):
            self.news = True
        agenda.pace = pace
        agenda.link = link
        agenda.rated_at = estimator.lessons
        agenda.known_length = None

    def _cramped(self, agenda: Agenda, job: Job) -> float:
        """By what factor a small disk, which holds few such clones at a time, slows the lanes down."""
        disk = agenda.member.info.disk
        if agenda.lanes < 2 or disk is None:
            return 1.0
        return min(agenda.lanes, max(1.0, agenda.lanes * 2 * self._estimator.sizes.of(job) / disk))

    def _set_outlook(self, agenda: Agenda) -> None:
        """Play the assigned jobs through: those at work, then the fetches under way, then the queue."""
        member = agenda.member
        agenda.ends = {}
        agenda.risks = {}
        agenda.stretch = {}
        agenda.growth = {}
        agenda.arrivals = {}
        agenda.coming = {}

        busy_for = [0.0] * agenda.slots
        for slot, (job_id, began) in zip(range(agenda.slots), member.started.items(), strict=False):
            expected, at_worst = self._work_left(agenda, member.jobs[job_id], began)
            agenda.ends[job_id] = expected
            agenda.risks[job_id] = at_worst
            busy_for[slot] = expected

        waiting = [job for job in member.jobs.values() if job.id not in agenda.ends]
        arrivals_at_worst: dict[str | None, float] = {}
        if member.fetching:
            wanted = {job.resource: job for job in waiting}
            for resource, began in member.fetching.items():
                job = wanted.get(resource)
                if job is None:
                    job = Job(id=-1, task="", resource=resource, size=self._controller.sizes.get(resource))
                expected, at_worst = self._fetch_left(agenda, job, began)
                agenda.arrivals[resource] = expected
                arrivals_at_worst[resource] = at_worst
                if resource not in wanted and not agenda.lanes:  # It holds a slot, though its job is gone.
                    busy_for[busy_for.index(min(busy_for))] += expected

        self._play_queue(agenda, waiting, busy_for, arrivals_at_worst)

    def _play_queue(
        self,
        agenda: Agenda,
        waiting: list[Job],
        busy_for: list[float],
        arrivals_at_worst: dict[str | None, float],
    ) -> None:
        """Give each waiting job the lane and the slot that are free first."""
        estimator = self._estimator
        arrivals = agenda.arrivals
        # Both are heaps of the times at which each is free.
        slots = busy_for.copy()
        heapify(slots)
        lanes = [0.0]
        if agenda.lanes:
            idle_lanes = [0.0] * agenda.lanes
            lanes = sorted([*arrivals.values(), *idle_lanes])[-agenda.lanes :]
            # A job that has its clone overtakes the others.
            waiting.sort(key=lambda job: not agenda.at_hand(job.resource))

        queued = 0.0
        slot_free = slots[0]
        for job in waiting:
            resource = job.resource
            work = estimator.work_time(agenda.name, job) * agenda.pace_drag
            if resource in agenda.growth:
                (_, unit), _ = estimator.measure(job)
                if unit == "bytes":  # A repository that proves larger also takes longer to mine.
                    agenda.stretch[job.id] = agenda.growth[resource]
                    work *= agenda.growth[resource]

            arrival = arrivals.get(resource, 0.0)
            if not arrival and not agenda.at_hand(resource):
                fetch_start = lanes[0] if agenda.lanes else slots[0]
                arrival = fetch_start + self._fetch_time(agenda, job) * agenda.link_drag
                arrivals[resource] = arrival
                heapreplace(lanes, arrival)

            end = max(arrival, slots[0]) + work
            risk = end
            if resource in arrivals_at_worst:
                work_at_worst = work * max(exp(estimator.spread(agenda.name, job)), agenda.slowdown.doubt)
                risk = max(end, arrivals_at_worst[resource] + work_at_worst)
            if resource in agenda.member.receiving and job.parent is None:
                risk += self._brood(agenda, job)
            agenda.ends[job.id] = end
            agenda.risks[job.id] = risk

            queued += work if agenda.lanes else end - slots[0]
            heapreplace(slots, end)
            if arrival and agenda.lanes:
                agenda.coming[resource] = agenda.coming.get(resource, 0.0) + work
            else:
                slot_free = slots[0]
        agenda.set_outlook(busy_for, queued, slot_free, lane_free=lanes[0])

    def _brood(self, agenda: Agenda, job: Job) -> float:
        """For how long the jobs that a first job creates would keep this worker, if it had the only clone."""
        sizes = self._estimator.sizes
        mean_size = sizes.mean()
        return self._plan.brood() * sizes.of(job) / mean_size * agenda.pace / agenda.slots

    def _fetch_time(self, agenda: Agenda, job: Job) -> float:
        seconds = self._estimator.fetch_time(agenda.name, job)
        # A refresh brings only what is new.
        return seconds / 10 if job.resource in agenda.member.cached else seconds

    def _work_left(self, agenda: Agenda, job: Job, began: float) -> tuple[float, float]:
        """The seconds left of a running job, as expected and at worst. A delay counts against the worker."""
        estimator = self._estimator
        elapsed = self._controller.now - began
        expected = estimator.work_time(agenda.name, job)
        spread = estimator.spread(agenda.name, job)
        left = max(_left(expected, elapsed, spread), expected * agenda.pace_drag - elapsed)
        if elapsed > expected:
            # The more a worker's jobs have varied, the more a delay is put down to the job itself.
            timed = estimator.experience(agenda.name, job)
            blame = min(0.8, spread**2 / (spread**2 + 0.1)) if timed else 0.3
            agenda.stretch[job.id] = ((elapsed + left) / expected) ** blame
            _drag_pace(agenda, (elapsed / expected) ** (1 - blame))
        at_worst = _at_worst(expected * agenda.pace_drag, elapsed, spread)
        # The drag grows with this very job's delay, so the job would never look overdue beside it.
        if elapsed >= OVERDUE * expected:
            at_worst = max(at_worst, STRAGGLING * elapsed)
        return left, max(left, at_worst, expected * agenda.slowdown.doubt - elapsed)

    def _fetch_left(self, agenda: Agenda, job: Job, began: float) -> tuple[float, float]:
        """The same for a fetch."""
        elapsed = self._controller.now - began
        expected = max(self._fetch_time(agenda, job), 1e-6)
        report = agenda.member.receiving.get(job.resource or "")
        if report is None:
            return self._silent_fetch_left(agenda, job, expected, elapsed)
        size = self._estimator.sizes.of(job)
        rate = agenda.slowdown.rate(report.resource) or max(report.received, 1.0) / max(report.seconds, 1e-6)
        whole = report.seconds + max(0.0, size - report.received) / rate
        _drag_link(agenda, (whole / expected) ** 0.7)
        left = _left(whole, elapsed, spread=0.0)
        return left, max(left, _at_worst(whole, elapsed, FETCH_SPREAD))

    def _silent_fetch_left(
        self, agenda: Agenda, job: Job, expected: float, elapsed: float
    ) -> tuple[float, float]:
        """Until a fetch tells its progress, its time so far hints at an unknown size."""
        sizes = self._estimator.sizes
        size_known = sizes.known(job)
        link_timed = self._estimator.experience(agenda.name) or agenda.member.info.fetch_rate
        spread = FETCH_SPREAD if link_timed else 1.0
        blame = 0.3
        growth = 1.0
        if size_known:
            left = _left(expected, elapsed, spread)
        else:
            guessed_size = sizes.of(job)
            larger_size = sizes.above(guessed_size * elapsed / expected) if link_timed else None
            if larger_size:
                growth = larger_size / guessed_size
                expected *= growth
                left = _left(expected, elapsed, spread)
            else:
                # Sizes have a long tail: beyond those seen, a fetch is no nearer its end for having lasted.
                left = max(expected, elapsed)
                if link_timed:
                    blame = 0.85

        left = max(left, expected * agenda.link_drag - elapsed)
        if elapsed > expected:
            if not size_known:
                growth *= ((elapsed + left) / expected) ** blame
            _drag_link(agenda, (elapsed / expected) ** (1 - blame))
        agenda.growth[job.resource] = growth
        return left, max(left, _at_worst(expected * agenda.link_drag, elapsed, spread))


def _drag_pace(agenda: Agenda, drag: float) -> None:
    if drag > agenda.pace_drag * DRIFT:
        agenda.pace_drag = drag
        agenda.rated_at = STALE


def _drag_link(agenda: Agenda, drag: float) -> None:
    if drag > agenda.link_drag * DRIFT:
        agenda.link_drag = drag
        agenda.rated_at = STALE


def _left(expected: float, elapsed: float, spread: float) -> float:
    """The less sure an estimate is, the less its being due means that the end is near."""
    return max(remaining(expected, elapsed), min(1.0, spread) * elapsed / 2, 1e-6)


def _at_worst(expected: float, elapsed: float, spread: float) -> float:
    """What has outlasted the usual error may be a straggler, whose end is not in sight."""
    longest = expected * exp(max(spread, 0.1))
    if elapsed >= min(longest, OVERDUE * expected):
        return max(longest - elapsed, STRAGGLING * elapsed)
    return longest - elapsed


def _differ(one: float, other: float) -> bool:
    return one > other * DRIFT or other > one * DRIFT
