"""Second copies of assigned jobs that would hold up the end.

A busy worker takes a copy that is expected to win. An idle one has nothing to lose, and takes one that would
win if the delay so far were all the holder's fault.
"""

from math import inf
from typing import NamedTuple

from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.forecast import Forecast
from repomine.scheduling.policies.lookahead.placement import Placement

GAIN = 0.85
"""A copy must be expected to end within this share of the time that the job has left."""
CRITICAL = 0.8
"""An idle worker takes a chance only on a job that may last for this share of the time left."""
HOPELESS = 3.0
"""A job that would last so many times longer than a helper's whole plan is copied without waiting."""
MOST = 3
"""How many workers may compete for one job."""
HELPERS = 8
"""So many hungry workers and so many others are asked for an offer. A review ends after as many refusals."""
RESTART = 0.25
"""The seconds that a copy of a running job must save at least, since stopping the loser costs a process."""


class _Volunteer(NamedTuple):
    helper: Agenda
    end: float
    wins: bool
    """Whether the copy is expected to end first. Otherwise it is only a chance."""


class _Terms(NamedTuple):
    """What a copy of a job has to beat."""

    deadline: float
    """A copy that ends before this is expected to win."""
    chance: float
    """An idle worker's copy that ends before this might win."""
    stretch: float
    """How many times longer than estimated the job would take anywhere."""
    begun: bool


class SecondCopies:
    """A job that has not begun is simply moved. One that has goes on, and the first to finish counts."""

    def __init__(self, plan: Placement, forecast: Forecast) -> None:
        self._plan = plan
        self._forecast = forecast
        self._copied: dict[int, None] = {}
        """The open jobs that have been copied, in order."""
        self._dropped: set[tuple[str, int]] = set()
        """The copies, by worker and job, that have been cancelled and are not yet gone."""

    def review(self, delay: float) -> None:
        """Every agenda is up to date. A gain must outweigh the `delay` of messages."""
        plan = self._plan
        copies = plan.controller.copies
        self._copied = {job_id: None for job_id in self._copied if job_id in copies}
        self._dropped = {(name, job_id) for name, job_id in self._dropped if name in copies.get(job_id, ())}
        for job_id in self._copied:
            self._give_way(job_id)

        # The job that may end latest comes first.
        late = sorted(
            (-risk, job_id, agenda.name)
            for agenda in plan.workers
            for job_id, risk in agenda.risks.items()
            if risk > delay and job_id in copies
        )
        planned = (agenda.fluid(agenda.fetch, agenda.work) for agenda in plan.loaded)
        assigned = (
            plan.agendas[name].ends[job_id] for _, job_id, name in late if self._first_to_end(job_id) == name
        )
        horizon = max([0.0, *planned, *assigned])

        refused = 0
        for _, job_id, name in late:
            if self._first_to_end(job_id) != name or len(self._contenders(job_id, name)) >= MOST:
                continue
            copied = self._copy(plan.agendas[name], plan.controller.jobs[job_id], delay, horizon)
            if not copied:
                refused += 1
                if refused > HELPERS:
                    return

    def _contenders(self, job_id: int, best: str) -> list[str]:
        """The copies that are at work, or will be before the best one ends."""
        agendas = self._plan.agendas
        resource = self._plan.controller.jobs[job_id].resource
        end = agendas[best].ends[job_id]
        return [
            name for name in self._live_copies(job_id) if agendas[name].arrivals.get(resource, 0.0) <= end
        ]

    def _live_copies(self, job_id: int) -> list[str]:
        return [name for name in self._plan.controller.copies[job_id] if (name, job_id) not in self._dropped]

    def _first_to_end(self, job_id: int) -> str | None:
        agendas = self._plan.agendas
        return min(self._live_copies(job_id), key=lambda name: agendas[name].ends[job_id], default=None)

    def _copy(self, holder: Agenda, job: Job, delay: float, horizon: float) -> bool:
        """Give a copy to the helper that would end it first, and say whether any was good enough."""
        plan = self._plan
        random = plan.controller.random
        terms = self._terms(holder, job, delay, horizon)
        offers = []
        for helper in plan.hungry.some(HELPERS, random) + plan.workers.some(HELPERS, random):
            member = helper.member
            if helper.benched or job.id in member.jobs or not plan.controller.can_run(member, job):
                continue
            offer = self._offer(helper, holder, job, terms)
            if offer:
                offers.append(offer)
        if not offers:
            return False

        best = min(offers, key=lambda offer: offer.end)
        helper = best.helper
        plan.assign(helper, job)
        self._forecast.update(helper)
        if len(helper.member.jobs) >= helper.slots:
            plan.hungry.discard(helper)
        self._copied[job.id] = None
        if best.wins and not terms.begun and job.resource not in holder.member.fetching:
            self._drop(holder, job)
        return True

    def _terms(self, holder: Agenda, job: Job, delay: float, horizon: float) -> _Terms:
        """`horizon` is when the whole plan is expected to end."""
        copies = [self._plan.agendas[name] for name in self._live_copies(job.id)]
        begun = job.id in holder.member.started
        overhead = delay + RESTART if begun else delay
        risk = min(agenda.risks[job.id] for agenda in copies)
        return _Terms(
            deadline=GAIN * holder.ends[job.id] - overhead,
            chance=GAIN * risk - overhead if risk >= CRITICAL * horizon else 0.0,
            stretch=max(agenda.stretch.get(job.id, 1.0) for agenda in copies),
            begun=begun,
        )

    def _offer(self, helper: Agenda, holder: Agenda, job: Job, terms: _Terms) -> _Volunteer | None:
        estimator = self._plan.estimator
        start, fetch = self._start(helper, job, holder.growth.get(job.resource, 1.0))
        usual_work = estimator.work_time(helper.name, job) * helper.pace_drag
        work = usual_work * terms.stretch
        end = start + work

        # What the helper has planned is put off by the copy, and must not become the new end.
        own_end = helper.fluid(helper.fetch + fetch / helper.link, helper.work + work / helper.pace)
        # Sizes that the helper has yet to find out may show that this job is not the last after all.
        cold = helper.next_cold()
        sure = not cold or estimator.sizes.known(cold.job) or terms.deadline > HOPELESS * own_end
        if sure and max(end, own_end) < terms.deadline:
            return _Volunteer(helper, end, wins=True)

        idle = not (helper.counts or helper.slot_free or helper.coming)
        end_with_luck = start + usual_work if terms.begun else end
        if idle and end_with_luck < terms.chance:
            return _Volunteer(helper, end, wins=False)
        return None

    def _start(self, helper: Agenda, job: Job, growth: float) -> tuple[float, float]:
        """When a copy could start there, and how long its fetch would take."""
        start = max(helper.slot_free, helper.arrivals.get(job.resource, 0.0))
        if helper.holds(job.resource):
            return start, 0.0
        fetch = self._plan.estimator.fetch_time(helper.name, job) * helper.link_drag * growth
        if helper.lanes:
            return max(start, helper.lane_free + fetch), fetch
        return start + fetch, fetch

    def _give_way(self, job_id: int) -> None:
        """Drop a backup that is losing and keeps other jobs waiting. The oldest copy always goes on.

        A copy at work gives way only to one that began before it, since a forecast is less sure than a lead.
        One whose fetch is under way stays, since dropping it would free nothing.
        """
        best = self._first_to_end(job_id)
        if best is None:
            return
        agendas = self._plan.agendas
        lead = agendas[best].member.started.get(job_id, inf)
        for name in self._live_copies(job_id)[1:]:
            agenda = agendas[name]
            member = agenda.member
            job = member.jobs[job_id]
            behind = name != best and member.started.get(job_id, inf) >= lead
            in_the_way = bool(agenda.counts) or len(member.jobs) > agenda.slots
            if behind and in_the_way and job.resource not in member.fetching:
                self._drop(agenda, job)

    def _drop(self, agenda: Agenda, job: Job) -> None:
        self._dropped.add((agenda.name, job.id))
        self._plan.controller.cancel(agenda.member, job)
