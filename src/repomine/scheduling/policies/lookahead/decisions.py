"""The policy: what is done on each event, and how much thought it may cost.

Events only keep the plan true. After each group of them, `decide` does this:

1. It puts new jobs on agendas.
2. It improves the plan by exchanges, for as many steps as it can afford.
3. It assigns the jobs that are due.
4. It lets the workers that are left with nothing steal planned jobs.
5. Now and then it reviews all workers, and backs up what is late.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from math import inf
from typing import Any

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.estimators import Estimator, Method
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import STALE, Agenda
from repomine.scheduling.policies.lookahead.feed import Feed
from repomine.scheduling.policies.lookahead.forecast import Forecast
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.placement import Placement
from repomine.scheduling.policies.lookahead.search import PlacementSearch
from repomine.scheduling.policies.lookahead.second_copies import SecondCopies
from repomine.scheduling.policy import Policy
from repomine.scheduling.prices import Quote, checked_hour_value, too_dear

# Thought is counted in steps of the search, since a policy has no clock. Finished work earns them.
ALLOWANCE = 2000.0
STEPS_PER_JOB = 3.0
STEPS_PER_SECOND = 50.0
BURST = 200
"""The most steps in one decision."""
PATIENCE = 40
"""After so many steps in vain the plan is left alone until there is news."""
REPLAN = 1 / 8
"""The plan is made anew once a forge has told the sizes of this share of its groups."""
SOONEST = 0.05
"""The least time between two timers."""


class Lookahead(Policy):
    """Plans the whole backlog from learned rates and caches, commits late and backs up stragglers.

    `hour_value` is what ending an hour sooner is worth, in the unit of the workers' prices; without it,
    prices do not count. `estimator` is a name in `estimators.METHODS`, or a `Method` class.
    """

    interfaces = (2, 3, 4)

    def __init__(
        self,
        *,
        hour_value: float = inf,
        backups: bool = True,
        estimator: str | Callable[[], Method] = "adaptive",
    ) -> None:
        self.estimator = Estimator(estimator)
        self._hour_value = checked_hour_value(hour_value)
        self._backs_up = backups

    def attach(self, controller: Controller) -> None:
        super().attach(controller)
        self._plan = Placement(controller, self.estimator)
        self._forecast = Forecast(self._plan)
        self._search = PlacementSearch(self._plan, self._forecast)
        self._backups = SecondCopies(self._plan, self._forecast)
        self._feeds: dict[Agenda, Feed] = {}
        self._failed: set[int] = set()
        """The open jobs that have failed, and so may not go to every worker."""
        self._homeless: Counter[JobGroup] = Counter()
        """How many jobs of each group no present worker can run."""
        self._refreshing: set[Agenda] = set()
        """The workers that have been seen to bring their old clones up to date."""
        self._steps_left = ALLOWANCE
        self._patience = 0
        """How many more steps may be in vain."""
        self._earned: list[tuple[Agenda, int]] = []
        """The workers that are about to commit, with the steps that each has earned."""
        self._new_hints = 0
        """How many sizes have been told since the plan was last made anew."""
        self._alarm = inf
        """When the next review is due. Without a time, it is due now."""

    def memory(self) -> Any:
        return self.estimator.memory()

    def recall(self, memory: Any) -> None:
        self.estimator.recall(memory)

    def ready(self, job: Job) -> None:
        self._plan.add(job, failed=job.id in self._failed)

    def joined(self, member: Member) -> None:
        self._plan.join(member)
        agenda = self._plan.agendas[member.name]
        self._feeds[agenda] = Feed(self._plan, agenda)
        self._members_changed()

    def left(self, member: Member) -> None:
        agenda = self._plan.agendas[member.name]
        del self._feeds[agenda]
        self._refreshing.discard(agenda)
        self._plan.leave(member)
        self._members_changed()

    def freed(self, member: Member, job: Job) -> None:
        agenda = self._plan.agendas[member.name]
        resource = job.resource
        if resource in agenda.ordered and all(other.resource != resource for other in member.jobs.values()):
            agenda.ordered.remove(resource)
            self._plan.recheck(agenda, resource)

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Submitted | ev.Joined | ev.Woke | ev.Left):
            self.estimator.observe(event)
            return
        plan = self._plan
        agenda = plan.agendas[event.worker]
        agenda.slowdown.observe(event)
        self.estimator.observe(event)
        agenda.outlook_at = STALE
        self._feeds[agenda].observe(event)
        if isinstance(event, ev.Started):
            return
        plan.touched[agenda] = None
        if isinstance(event, ev.Finished):
            agenda.pace_drag = 1.0
            self._failed.discard(event.job)
            if len(plan.workers) > 1:
                steps = min(STEPS_PER_JOB, event.seconds * STEPS_PER_SECOND)
                self._steps_left += steps
                self._earned.append((agenda, int(steps / 2)))
        elif isinstance(event, ev.Failed):
            if event.retry:
                self._failed.add(event.job)
        elif isinstance(event, ev.Receiving):
            plan.resize(event.resource)
        elif isinstance(event, ev.Fetching | ev.Fetched | ev.FetchFailed | ev.Evicted):
            self._track_cache(agenda, event)

    def wants_size(self, job: Job) -> bool:
        return not self.estimator.sizes.known(job)

    def hinted(self, sizes: Mapping[str, float]) -> None:
        plan = self._plan
        self.estimator.hinted(sizes)
        self._new_hints += len(sizes)
        if self._new_hints < REPLAN * len(plan.groups):
            return
        self._new_hints = 0
        for agenda in plan.workers:
            plan.clear(agenda)
            agenda.outlook_at = STALE
        plan.reweigh()
        self._steps_left = max(self._steps_left, ALLOWANCE)

    def woke(self, token: Any) -> None:
        if token == self._alarm:
            self._alarm = inf

    def decide(self) -> None:
        plan = self._plan
        new_jobs = self._place_loose_jobs()
        if len(plan.workers) < 2:  # There is nobody to move a job to.
            self._earned.clear()
            self._feed()
            return

        self._forecast.check_weights()
        if self._alarm == inf:
            self._bench_dear_workers()
        self._improve()
        starved = self._feed()

        if plan.loaded and new_jobs:
            self._steal(starved + plan.hungry.some(new_jobs, self.controller.random))
        elif plan.loaded and starved:
            self._steal(starved)

        if not self.controller.jobs:
            return
        review_steps = len(plan.workers) / 4
        if self._alarm == inf:
            self._review()
        elif self._steps_left > review_steps and any(agenda in plan.hungry for agenda in starved):
            self._steps_left -= review_steps
            self._review()

    def _members_changed(self) -> None:
        self._plan.loose.update(self._homeless)
        self._homeless.clear()
        self._patience = PATIENCE

    def _track_cache(
        self, agenda: Agenda, event: ev.Fetching | ev.Fetched | ev.FetchFailed | ev.Evicted
    ) -> None:
        """Follow a worker's cache."""
        plan = self._plan
        member = agenda.member
        resource = event.resource
        agenda.stopping.discard(resource)
        if isinstance(event, ev.Fetching):
            if resource in member.cached and agenda not in self._refreshing:
                # This worker brings its old clones up to date, so each needs a lane before it is of use.
                self._refreshing.add(agenda)
                agenda.unchecked = member.cached.keys() - agenda.arrived.keys()
                agenda.ordered |= agenda.unchecked & {job.resource for job in member.jobs.values()}
                agenda.recount()
        elif isinstance(event, ev.Fetched):
            agenda.link_drag = 1.0
            agenda.arrived[resource] = self.controller.now
            agenda.ordered.discard(resource)
            agenda.unchecked.discard(resource)
            plan.fetches += 1
            plan.resize(resource)
        elif isinstance(event, ev.Evicted):
            agenda.arrived.pop(resource, None)
            agenda.unchecked.discard(resource)
            # A queued job that needs the clone will have it fetched again.
            if any(job.resource == resource and job.id not in member.started for job in member.jobs.values()):
                agenda.ordered.add(resource)
        plan.recheck(agenda, resource)

    def _place_loose_jobs(self) -> int:
        """Put new jobs on agendas, the largest groups first, and say how many there were."""
        plan = self._plan
        if not plan.loose or not plan.workers:
            return 0
        loose = plan.loose
        plan.loose = Counter()
        placed = 0
        for group in sorted(loose, key=lambda group: -group.fetch - group.work * group.count):
            if self._search.place(group, loose[group]):
                placed += loose[group]
            else:
                self._homeless[group] += loose[group]
        self._patience = max(self._patience, min(PATIENCE, 2 * placed))
        return placed

    def _improve(self) -> None:
        """Search first around the workers that are about to commit, and then anywhere while that helps."""
        plan = self._plan
        for agenda, steps in self._earned:
            if steps and agenda in plan.workers:
                self._steps_left -= steps
                for _ in range(steps):
                    self._search.step(agenda)
        self._earned.clear()

        if self._forecast.news:
            self._forecast.news = False
            self._patience = PATIENCE
        for _ in range(int(min(BURST, self._steps_left))):
            if self._patience <= 0 or not plan.loaded:
                break
            self._steps_left -= 1
            improved = self._search.step()
            if improved:
                self._patience = PATIENCE
            else:
                self._patience -= 1

    def _feed(self) -> list[Agenda]:
        """Commit what is due on the workers that have changed, and give those that want more."""
        plan = self._plan
        touched = plan.touched
        plan.touched = {}
        starved = []
        for agenda in touched:
            wants_more = self._feeds[agenda].fill()
            if wants_more and not agenda.benched:
                plan.hungry.add(agenda)
                starved.append(agenda)
            else:
                plan.hungry.discard(agenda)
        return starved

    def _steal(self, thieves: list[Agenda], patience: int = 8) -> None:
        """Find planned jobs for these workers' idle slots, until `patience` tries have been in vain."""
        plan = self._plan
        for thief in dict.fromkeys(thieves):
            for _ in range(thief.slots):
                if not plan.loaded or not patience:
                    return
                if thief not in plan.hungry:
                    break
                if not self._search.steal(thief):
                    patience -= 1
                    break
                self._feed()

    def _review(self) -> None:
        """Look at every worker, since what is overdue sends no event, and set the time for the next look."""
        plan = self._plan
        self._steal(plan.hungry.some(64, self.controller.random), patience=32)
        for agenda in plan.workers:
            self._forecast.update(agenda)
        if self._backs_up:
            round_trip = max(feed.round_trip.value for feed in self._feeds.values())
            self._backups.review(delay=0.02 + 2 * round_trip)
        self._set_alarm()

    def _set_alarm(self) -> None:
        """Review again after an eighth of the median worker's time, unless an alarm is set for about then."""
        plan = self._plan
        now = self.controller.now
        ends = sorted(
            max(agenda.fluid(agenda.fetch, agenda.work), *agenda.ends.values())
            for agenda in plan.workers
            if agenda.ends
        )
        if not ends:
            return
        median_end = ends[len(ends) // 2]
        alarm = now + max(median_end / 8, SOONEST, len(plan.workers) * 2e-3)
        if alarm < now + (self._alarm - now) / 2:
            self._alarm = alarm
            self.controller.wake(alarm, token=alarm)

    def _bench_dear_workers(self) -> None:
        """Keep jobs from the workers that are not worth their price."""
        plan = self._plan
        if self._hour_value == inf or not plan.loaded:
            return
        for agenda in plan.workers:
            self._forecast.update(agenda)
        fetch = sum(agenda.fetch for agenda in plan.workers)
        work = sum(agenda.work for agenda in plan.workers)
        quotes = [
            Quote(agenda.member.info, fetching=fetch * agenda.link, working=work * agenda.pace)
            for agenda in plan.workers
        ]
        dear = too_dear(quotes, self._hour_value)
        for agenda in plan.workers:
            # A worker is judged by its price only once its speed is known.
            known = self._feeds[agenda].timed or agenda.member.info.work_rate is not None
            benched = known and agenda.name in dear
            if benched != agenda.benched:
                agenda.benched = benched
                plan.touched[agenda] = None
                if benched:
                    plan.clear(agenda)
        self._place_loose_jobs()
