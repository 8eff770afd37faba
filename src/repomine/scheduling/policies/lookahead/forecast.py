"""What the estimator and the clock say about a worker: its rates, and when its assigned jobs will end."""

from heapq import heapify, heapreplace
from math import exp

from repomine.scheduling.estimators import TYPICAL, remaining
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.plan import Placement

DRIFT = 1.1
"""An estimate that has moved by this factor is news."""
FETCH_SPREAD = 0.25
"""The deviation of the logarithm of a fetch's time, on a link that has been timed."""
OVERDUE, STRAGGLING = 1.5, 3.0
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
        self._weighed = (0.0, 0)

    def update(self, agenda: Agenda) -> None:
        now, crowd = self._controller.now, len(self._plan.workers) // CROWD
        own_news = agenda.seen < 0
        if own_news or now - agenda.seen > crowd * GLANCE:
            agenda.seen = now
            self._look(agenda)
        unheard = self._estimator.lessons - agenda.priced
        if agenda.priced < 0 or unheard > (0 if own_news else crowd * CROWD * 8):
            self._price(agenda)

    def check_weights(self) -> None:
        """Weigh the backlog again if it has drifted, as often as its size allows."""
        plan, estimator, now = self._plan, self._estimator, self._controller.now
        then, lessons = self._weighed
        size = len(plan.groups)
        if not size or now - then < size * 2e-4 or estimator.lessons - lessons <= min(lessons, size // 8):
            return
        group = plan.groups.draw(self._controller.random)
        job, weight = group.example()
        if _differ(estimator.work_time(TYPICAL, job), weight) or _differ(
            estimator.fetch_time(TYPICAL, job), group.fetch
        ):
            self._weighed = (now, estimator.lessons)
            plan.reweigh()
            self.news = True

    def _price(self, agenda: Agenda) -> None:
        """Compare a few of the weights in use with what the estimator now says of this worker."""
        estimator, name = self._estimator, agenda.name
        groups = (agenda.groups.items or self._plan.groups.items)[:2]
        if not groups:
            return
        if first := agenda.next():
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
        if agenda.priced >= 0 and (_differ(pace, agenda.pace) or _differ(link, agenda.link)):
            self.news = True
        agenda.pace, agenda.link = pace, link
        agenda.priced = estimator.lessons
        agenda.finish = None

    def _cramped(self, agenda: Agenda, job: Job) -> float:
        """By what factor a small disk, which holds few such clones at a time, slows the lanes down."""
        if agenda.lanes < 2 or (disk := agenda.member.info.disk) is None:
            return 1.0
        return min(agenda.lanes, max(1.0, agenda.lanes * 2 * self._estimator.sizes.of(job) / disk))

    def _look(self, agenda: Agenda) -> None:
        member, estimator, name = agenda.member, self._estimator, agenda.name
        ends = agenda.ends = {}
        risks = agenda.risks = {}
        agenda.stretch, agenda.growth = {}, {}
        running = [0.0] * agenda.slots
        for slot, (number, began) in zip(range(agenda.slots), member.started.items(), strict=False):
            ends[number], risks[number] = self._work_left(agenda, member.jobs[number], began)
            running[slot] = ends[number]

        arrivals = agenda.arrivals = {}
        latest: dict[str | None, float] = {}
        waiting = [job for job in member.jobs.values() if job.id not in ends]
        if member.fetching:
            wanted = {job.resource: job for job in waiting}
            for resource, began in member.fetching.items():
                job = wanted.get(resource) or Job(-1, "", resource, self._controller.sizes.get(resource))
                arrivals[resource], latest[resource] = self._fetch_left(agenda, job, began)
                if resource not in wanted and not agenda.lanes:
                    running[running.index(min(running))] += arrivals[resource]

        lanes = sorted([*arrivals.values(), *[0.0] * agenda.lanes])[-agenda.lanes :] or [0.0]
        slots = running.copy()
        heapify(slots)
        queued, free = 0.0, slots[0]
        coming = agenda.coming = {}
        if agenda.lanes:  # A job that has its clone overtakes the others.
            waiting.sort(key=lambda job: not agenda.at_hand(job.resource))
        for job in waiting:
            work = estimator.work_time(name, job) * agenda.pace_drag
            if job.resource in agenda.growth and estimator.measure(job)[0][1] == "bytes":
                agenda.stretch[job.id] = agenda.growth[job.resource]
                work *= agenda.stretch[job.id]
            arrival = arrivals.get(job.resource, 0.0)
            if not arrival and not agenda.at_hand(job.resource):
                fetch = self._fetch_time(agenda, job) * agenda.link_drag
                arrival = arrivals[job.resource] = (lanes[0] if agenda.lanes else slots[0]) + fetch
                heapreplace(lanes, arrival)
            end = ends[job.id] = max(arrival, slots[0]) + work
            worst = latest.get(job.resource)
            risks[job.id] = max(end, worst + work * exp(estimator.spread(name, job))) if worst else end
            if job.resource in member.receiving and job.parent is None:
                risks[job.id] += self._brood(agenda, job)
            queued += work if agenda.lanes else end - slots[0]
            heapreplace(slots, end)
            if arrival and agenda.lanes:
                coming[job.resource] = coming.get(job.resource, 0.0) + work
            else:
                free = slots[0]
        agenda.set_outlook(running, queued, free, lanes[0])

    def _brood(self, agenda: Agenda, job: Job) -> float:
        """For how long the jobs that a first job creates would keep this worker, if it had the only clone."""
        sizes = self._estimator.sizes
        return self._plan.brood() * sizes.of(job) / sizes.of(Job(-1)) * agenda.pace / agenda.slots

    def _fetch_time(self, agenda: Agenda, job: Job) -> float:
        seconds = self._estimator.fetch_time(agenda.name, job)
        # A refresh brings only what is new.
        return seconds / 10 if job.resource in agenda.member.cached else seconds

    def _work_left(self, agenda: Agenda, job: Job, began: float) -> tuple[float, float]:
        """The seconds left of a running job, as expected and at worst. A delay counts against the worker."""
        estimator, elapsed = self._estimator, self._controller.now - began
        expected, spread = estimator.work_time(agenda.name, job), estimator.spread(agenda.name, job)
        left = max(_left(expected, elapsed, spread), expected * agenda.pace_drag - elapsed)
        if elapsed > expected:
            # The more a worker's jobs have varied, the more a delay is put down to the job itself.
            timed = estimator.experience(agenda.name, job)
            blame = min(0.8, spread**2 / (spread**2 + 0.1)) if timed else 0.3
            agenda.stretch[job.id] = ((elapsed + left) / expected) ** blame
            if (drag := (elapsed / expected) ** (1 - blame)) > agenda.pace_drag * DRIFT:
                agenda.pace_drag, agenda.priced = drag, -1
        return left, max(left, _at_worst(expected * agenda.pace_drag, elapsed, spread))

    def _fetch_left(self, agenda: Agenda, job: Job, began: float) -> tuple[float, float]:
        """The same for a fetch. Until it tells its progress, its time so far hints at an unknown size."""
        estimator, elapsed = self._estimator, self._controller.now - began
        expected = max(self._fetch_time(agenda, job), 1e-6)
        known, size = estimator.sizes.known(job), estimator.sizes.of(job)
        if report := agenda.member.receiving.get(job.resource or ""):
            whole = report.seconds * max(1.0, size / max(report.received, 1.0))
            if (drag := (whole / expected) ** 0.7) > agenda.link_drag * DRIFT:
                agenda.link_drag, agenda.priced = drag, -1
            left = _left(whole, elapsed, 0.0)
            return left, max(left, _at_worst(whole, elapsed, FETCH_SPREAD))
        timed = estimator.experience(agenda.name) or agenda.member.info.fetch_rate
        spread, blame, growth = FETCH_SPREAD if timed else 1.0, 0.3, 1.0
        if known:
            left = _left(expected, elapsed, spread)
        elif timed and (larger := estimator.sizes.above(size * elapsed / expected)):
            growth = larger / size
            expected *= growth
            left = _left(expected, elapsed, spread)
        else:  # Sizes have a long tail: beyond those seen, a fetch is no nearer its end for having lasted.
            left, blame = max(expected, elapsed), 0.85 if timed else 0.3
        left = max(left, expected * agenda.link_drag - elapsed)
        if elapsed > expected:
            growth *= 1.0 if known else ((elapsed + left) / expected) ** blame
            if (drag := (elapsed / expected) ** (1 - blame)) > agenda.link_drag * DRIFT:
                agenda.link_drag, agenda.priced = drag, -1
        agenda.growth[job.resource] = growth
        return left, max(left, _at_worst(expected * agenda.link_drag, elapsed, spread))


def _left(expected: float, elapsed: float, spread: float) -> float:
    return max(remaining(expected, elapsed), min(1.0, spread) * elapsed / 2, 1e-6)


def _at_worst(expected: float, elapsed: float, spread: float) -> float:
    """What has outlasted the usual error may be a straggler, whose end is not in sight."""
    longest = expected * exp(max(spread, 0.1))
    overdue = elapsed >= min(longest, OVERDUE * expected)
    return max(longest - elapsed, STRAGGLING * elapsed * overdue)


def _differ(one: float, other: float) -> bool:
    return one > other * DRIFT or other > one * DRIFT
