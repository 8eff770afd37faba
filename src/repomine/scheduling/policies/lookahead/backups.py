"""Second copies of assigned jobs that would hold up the end.

A busy worker takes a copy that is expected to win. An idle one has nothing to lose, and takes one that would
win if the delay so far were all the holder's fault.
"""

from math import inf

from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.forecast import Forecast
from repomine.scheduling.policies.lookahead.plan import Placement

GAIN = 0.85
"""A copy must be expected to end within this share of the time that the job has left."""
CRITICAL = 0.8
"""An idle worker takes a chance only on a job that may last for this share of the time left."""
HOPELESS = 3.0
"""A job that would last so many times longer than a helper's whole plan is copied without waiting."""
MOST = 3
"""How many workers may compete for one job."""
HELPERS = 8
RESTART = 0.25
"""The seconds that a copy of a running job must save at least, since stopping the loser costs a process."""


class SecondCopies:
    """A job that has not begun is simply moved. One that has goes on, and the first to finish counts."""

    def __init__(self, plan: Placement, forecast: Forecast) -> None:
        self._plan = plan
        self._forecast = forecast
        self._copied: dict[int, None] = {}
        self._dropped: set[tuple[str, int]] = set()

    def review(self, delay: float) -> None:
        """Every agenda is up to date. A gain must outweigh the `delay` of messages."""
        plan = self._plan
        copies = plan.controller.copies
        self._copied = {number: None for number in self._copied if number in copies}
        self._dropped = {(name, number) for name, number in self._dropped if name in copies.get(number, ())}
        for number in self._copied:
            self._give_way(number)
        late = sorted(
            (-risk, number, agenda.name)
            for agenda in plan.workers
            for number, risk in agenda.risks.items()
            if risk > delay and number in copies
        )
        planned = (agenda.fluid(agenda.fetch, agenda.work) for agenda in plan.loaded)
        assigned = (plan.agendas[name].ends[number] for _, number, name in late if self._best(number) == name)
        horizon = max([0.0, *planned, *assigned])
        refused = 0
        for _, number, name in late:
            if self._best(number) == name and len(self._contenders(number, name)) < MOST:
                refused += not self._copy(plan.agendas[name], plan.controller.jobs[number], delay, horizon)
                if refused > HELPERS:
                    return

    def _contenders(self, number: int, best: str) -> list[str]:
        """The copies that are at work, or will be before the best one ends."""
        agendas, resource = self._plan.agendas, self._plan.controller.jobs[number].resource
        end = agendas[best].ends[number]
        return [name for name in self._live(number) if agendas[name].arrivals.get(resource, 0.0) <= end]

    def _live(self, number: int) -> list[str]:
        return [name for name in self._plan.controller.copies[number] if (name, number) not in self._dropped]

    def _best(self, number: int) -> str | None:
        agendas = self._plan.agendas
        return min(self._live(number), key=lambda name: agendas[name].ends[number], default=None)

    def _copy(self, holder: Agenda, job: Job, delay: float, horizon: float) -> bool:
        plan, random = self._plan, self._plan.controller.random
        copies = [plan.agendas[name] for name in self._live(job.id)]
        stretch = max(agenda.stretch.get(job.id, 1.0) for agenda in copies)
        working = job.id in holder.member.started
        cost = delay + RESTART * working
        deadline = GAIN * holder.ends[job.id] - cost
        risk = min(agenda.risks[job.id] for agenda in copies)
        chance = GAIN * risk - cost if risk >= CRITICAL * horizon else 0.0
        offers = []
        for helper in plan.hungry.some(HELPERS, random) + plan.workers.some(HELPERS, random):
            member = helper.member
            if helper.benched or job.id in member.jobs or not plan.controller.can_run(member, job):
                continue
            start, fetch = self._start(helper, job, holder.growth.get(job.resource, 1.0))
            usual = plan.estimator.work_time(helper.name, job) * helper.pace_drag
            work = usual * stretch
            # What the helper has planned is put off by the copy, and must not become the new end.
            rest = helper.fluid(helper.fetch + fetch / helper.link, helper.work + work / helper.pace)
            # Sizes that the helper has yet to find out may show that this job is not the last after all.
            cold = helper.next_cold()
            due = not cold or plan.estimator.sizes.known(cold.job) or deadline > HOPELESS * rest
            wins = due and max(start + work, rest) < deadline
            idle = not (helper.counts or helper.slot_free or helper.coming)
            if wins or (idle and start + (usual if working else work) < chance):
                offers.append((start + work, helper, wins))
        if not offers:
            return False
        _, helper, wins = min(offers, key=lambda offer: offer[0])
        plan.assign(helper, job)
        self._forecast.update(helper)
        if len(helper.member.jobs) >= helper.slots:
            plan.hungry.discard(helper)
        self._copied[job.id] = None
        if wins and not working and job.resource not in holder.member.fetching:
            self._drop(holder, job)
        return True

    def _start(self, helper: Agenda, job: Job, growth: float) -> tuple[float, float]:
        """When a copy could start there, and how long its fetch would take."""
        start = max(helper.slot_free, helper.arrivals.get(job.resource, 0.0))
        if helper.holds(job.resource):
            return start, 0.0
        fetch = self._plan.estimator.fetch_time(helper.name, job) * helper.link_drag * growth
        return (max(start, helper.lane_free + fetch) if helper.lanes else start + fetch), fetch

    def _give_way(self, number: int) -> None:
        """Drop a backup that is losing and keeps other jobs waiting. The oldest copy always goes on.

        A copy at work gives way only to one that began before it, since a forecast is less sure than a lead.
        One whose fetch is under way stays, since dropping it would free nothing.
        """
        if (best := self._best(number)) is None:
            return
        agendas = self._plan.agendas
        lead = agendas[best].member.started.get(number, inf)
        for name in self._live(number)[1:]:
            agenda, member = agendas[name], agendas[name].member
            behind = name != best and member.started.get(number, inf) >= lead
            fetching = member.jobs[number].resource in member.fetching
            if behind and not fetching and (agenda.counts or len(member.jobs) > agenda.slots):
                self._drop(agenda, member.jobs[number])

    def _drop(self, agenda: Agenda, job: Job) -> None:
        self._dropped.add((agenda.name, job.id))
        self._plan.controller.cancel(agenda.member, job)
