"""Making and improving the plan: a first place for new jobs, then exchanges between two workers.

This is a randomised local search. A step draws a giver, one of its groups and a taker. On drafts of their two
agendas it moves that group, and evens the two out by moving others. It keeps the drafts if the two workers
then end sooner, after a charge for each further clone. Moves within a step are judged by the cheap `fluid`
length, and only the outcome by the exact one.
"""

from itertools import islice

from repomine.scheduling.policies.lookahead.agenda import Agenda, Share
from repomine.scheduling.policies.lookahead.forecast import Forecast
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.placement import Placement

POWER = 24
"""Two workers are judged by this norm of their ends: nearly the later end, with some regard for the other."""
THRIFT = 0.12
"""What a second of fetching must save, in seconds of the plan, to be worth a further clone."""
WORKERS = 8
GROUPS = 14
"""How many of each one step considers. This keeps its cost the same in a plan of any size."""
SIZEABLE = 4
FEW = 32
"""While more than `FEW` groups await their first clone, a group gets a second only if it is a sizeable
part of their work: one in `SIZEABLE`. Jobs that they are expected to create count however few they are."""
EXACT = 32
"""Up to this many groups, an agenda's length is worked out piece by piece."""


class _Draft:
    """An agenda with changes that may yet be thrown away."""

    __slots__ = ("agenda", "changes", "end", "fetch", "work")

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.fetch = agenda.fetch
        self.work = agenda.work
        self.end = agenda.fluid(self.fetch, self.work)
        self.changes: dict[JobGroup, int] = {}
        """How many more jobs of each group it has, or how many fewer."""

    def length_before(self) -> float:
        """Without the changes."""
        agenda = self.agenda
        if agenda.slots == 1 and not agenda.lanes:
            return agenda.fluid(agenda.fetch, agenda.work)
        exact = len(agenda.counts) <= EXACT
        if exact and agenda.known_length is not None:
            return agenda.known_length
        length = agenda.length(agenda.fetch, agenda.work, self._shares(changed=False))
        if exact:
            agenda.known_length = length
        return length

    def length_after(self) -> float:
        """With the changes."""
        agenda = self.agenda
        if agenda.slots == 1 and not agenda.lanes:
            return self.end
        return agenda.length(self.fetch, self.work, self._shares(changed=True))

    def _shares(self, changed: bool) -> list[Share]:
        """The groups to work out piece by piece: all of a short agenda, and else those in question."""
        agenda = self.agenda
        shares: list[Share] = []
        if len(agenda.counts) <= EXACT:
            for group, jobs in agenda.counts.items():
                if group not in self.changes:
                    shares.append((group, jobs, group in agenda.missing))
        for group, change in self.changes.items():
            jobs = agenda.counts.get(group, 0)
            if changed:
                jobs += change
            if jobs:
                shares.append((group, jobs, not agenda.holds(group.resource)))
        return shares


class PlacementSearch:
    def __init__(self, plan: Placement, forecast: Forecast) -> None:
        self._plan = plan
        self._update = forecast.update
        self._random = plan.controller.random

    def place(self, group: JobGroup, jobs: int) -> bool:
        """Give new jobs to one worker, and say whether any could take them."""
        plan = self._plan
        if len(plan.workers) == 1 and not group.restricted:
            plan.shift(plan.workers.items[0], group, jobs)
            return True
        candidates = self._candidates(group)
        if not candidates:
            return False
        best = candidates[0]
        if len(candidates) > 1:
            best = min(candidates, key=lambda agenda: self._end_with(agenda, group, jobs))
        plan.shift(best, group, jobs)
        return True

    def _candidates(self, group: JobGroup) -> list[Agenda]:
        """The workers that have the resource, or else a few at random, or else all that can run the jobs."""
        plan = self._plan
        if group.resource is not None:
            near = self._fit(self._near(group), group)
            if near:
                return near
        drawn = self._fit(plan.hungry.some(2, self._random) + plan.workers.some(WORKERS, self._random), group)
        if drawn:
            return drawn
        able = [plan.agendas[member.name] for member in plan.controller.eligible(group.job)]
        return self._fit(able, group) or able

    def _end_with(self, agenda: Agenda, group: JobGroup, jobs: int) -> float:
        """About when the worker would be through, if it had these jobs too."""
        self._update(agenda)
        missing = not agenda.holds(group.resource)
        fetch = agenda.fetch
        if missing and group not in agenda.counts:
            fetch += group.fetch
        end = agenda.fluid(fetch, agenda.work + group.work * jobs)
        if agenda.slots > 1:  # One job cannot be poured over several slots.
            end += agenda.chain(group, jobs, missing) / 4
        return end

    def steal(self, thief: Agenda) -> bool:
        """Find work for a worker that has room, where that ends the run sooner."""
        victims = [agenda for agenda in self._plan.loaded.some(WORKERS, self._random) if agenda is not thief]
        for agenda in victims:
            self._update(agenda)
        victims.sort(key=lambda agenda: -agenda.fluid(agenda.fetch, agenda.work))
        for victim in victims[:4]:
            groups = victim.groups.some(4, self._random)
            groups.sort(key=lambda group: not thief.holds(group.resource))
            for group in groups:
                if self._exchange(victim, thief, group, whole=False):
                    return True
        return False

    def step(self, agenda: Agenda | None = None) -> bool:
        """Try one exchange, which involves the given worker, and say whether it was an improvement."""
        plan = self._plan
        random = self._random
        if not plan.loaded:
            return False
        giver = agenda if agenda and agenda.counts and random.random() < 0.5 else plan.loaded.draw(random)
        # The giver's next group is about to be assigned, so this is the last chance to move it.
        group = giver.next() if random.random() < 0.25 else None
        if group is None:
            group = giver.groups.draw(random)
        taker = agenda if agenda and agenda is not giver else self._draw_taker(giver, group)
        return self._exchange(giver, taker, group, whole=random.random() < 0.5)

    def _draw_taker(self, giver: Agenda, group: JobGroup) -> Agenda:
        """Any other worker, with a leaning to those that need no further clone."""
        random = self._random
        if random.random() < 0.3:
            near = [agenda for agenda in self._near(group) if agenda is not giver]
            if near:
                return random.choice(near)
        while True:
            taker = self._plan.workers.draw(random)
            if taker is not giver:
                return taker

    def _near(self, group: JobGroup) -> list[Agenda]:
        """Some workers that have the group's resource, or are planned to."""
        holders = self._plan.holders.get(group.resource or "", ())
        return [*islice(holders, WORKERS), *group.agendas[:WORKERS]]

    def _fit(self, agendas: list[Agenda], group: JobGroup) -> list[Agenda]:
        return [agenda for agenda in agendas if not agenda.benched and self._plan.allows(agenda, group)]

    def _exchange(self, giver: Agenda, taker: Agenda, group: JobGroup, whole: bool) -> bool:
        """Move a group, or part of it, whatever that does; even the two out with others; keep it if better.

        The second half lets one large group trade places with many small ones, which no series of
        improving single moves would reach.
        """
        if taker.benched or not self._plan.allows(taker, group):
            return False
        self._update(giver)
        self._update(taker)
        giving = _Draft(giver)
        taking = _Draft(taker)

        jobs = giver.counts[group]
        if not whole and jobs > 1:
            jobs = _jobs_to_even_out(giving, taking, group) or 1 + int(self._random.random() * jobs)
        saves_a_fetch = jobs == giver.counts[group] and group in giver.missing
        if not saves_a_fetch and self._wasteful(giver, taker, group):
            return False
        _move(giving, taking, group, jobs, force=True)

        late, early = (giving, taking) if giving.end > taking.end else (taking, giving)
        if not early.agenda.benched:
            self._level(late, early, group)

        if not _improves(giving, taking):
            return False
        for draft in (giving, taking):
            for changed_group, change in draft.changes.items():
                self._plan.shift(draft.agenda, changed_group, change)
        return True

    def _wasteful(self, giver: Agenda, taker: Agenda, group: JobGroup) -> bool:
        """Whether the taker would need a further clone, though unfetched groups could even the two out."""
        if group in taker.counts or taker.holds(group.resource):
            return False
        plan = self._plan
        unfetched = max(len(giver.missing) + len(taker.missing), 2 * plan.unfetched / len(plan.workers))
        weight_of_each = plan.brood()
        if unfetched > FEW:
            weight_of_each += (giver.work + taker.work) / (len(giver.counts) + len(taker.counts))
        return unfetched * weight_of_each > SIZEABLE * group.work * giver.counts[group]

    def _level(self, late: _Draft, early: _Draft, moved: JobGroup) -> None:
        """Pass groups from the later worker to the earlier, starting where its advantage is greatest."""
        source = late.agenda
        target = early.agenda
        for group in self._by_advantage(source, target, moved):
            if late.end <= early.end * 1.005:
                return
            jobs = source.counts[group]
            wasteful = self._wasteful(source, target, group)
            if wasteful and group not in source.missing:
                continue
            moved_whole = _move(late, early, group, jobs)
            if not moved_whole and jobs > 1 and not wasteful:
                part = _jobs_to_even_out(late, early, group)
                if 0 < part < jobs:
                    _move(late, early, group, part)

    def _by_advantage(self, source: Agenda, target: Agenda, moved: JobGroup) -> list[JobGroup]:
        """Some other groups of the source, by the seconds that the target would spend for each one saved."""
        ratios = {}
        for group in source.groups.some(GROUPS, self._random):
            if group is moved or (group.restricted and not self._plan.allows(target, group)):
                continue
            work = group.work * source.counts[group]
            saved = work * source.pace
            if group in source.missing:
                saved += group.fetch * source.link
            added = work * target.pace
            if group not in target.counts and not target.holds(group.resource):
                added += group.fetch * target.link
            # Some noise, so that the same two workers do not always try the same moves.
            ratios[group] = added / saved * (1 + 0.2 * self._random.random())
        return sorted(ratios, key=ratios.__getitem__)


def _improves(giving: _Draft, taking: _Draft) -> bool:
    """Whether the two end sooner with their changes, by enough to pay for any further fetching."""
    giver = giving.agenda
    taker = taking.agenda
    to_beat = _norm(giving.length_before(), taking.length_before()) * 0.9995
    further_fetch = giving.fetch - giver.fetch + taking.fetch - taker.fetch
    to_beat -= THRIFT * further_fetch * (taker.link / (taker.lanes or taker.slots))
    if giving.work < 1e-9 * giver.work:
        # What a worker has begun may be in vain, so it is no excuse for leaving a last job behind it.
        return taking.length_after() < to_beat
    if _norm(giving.end, taking.end) >= to_beat:
        return False
    return _norm(giving.length_after(), taking.length_after()) < to_beat


def _jobs_to_even_out(source: _Draft, target: _Draft, group: JobGroup) -> int:
    """How many of the group's jobs would have to move for both workers to end together."""
    giver = source.agenda
    taker = target.agenda
    gap = source.end - target.end
    if not taker.lanes and group not in taker.counts and not taker.holds(group.resource):
        gap -= group.fetch * taker.link / taker.slots
    closed_by_each = group.work * (giver.pace / giver.slots + taker.pace / taker.slots)
    return max(0, min(giver.counts[group], round(gap / closed_by_each)))


def _move(source: _Draft, target: _Draft, group: JobGroup, jobs: int, force: bool = False) -> bool:
    """Move jobs of a group that the drafts have not changed yet, if that does them good."""
    giver = source.agenda
    taker = target.agenda
    work = group.work * jobs

    missing = not taker.holds(group.resource)
    taker_fetch = target.fetch
    if missing and group not in taker.counts:
        taker_fetch += group.fetch
    taker_end = taker.fluid(taker_fetch, target.work + work)
    if not force and (taker_end >= source.end or taker.chain(group, jobs, missing) >= source.end):
        return False

    giver_fetch = source.fetch
    if jobs == giver.counts[group] and group in giver.missing:
        giver_fetch -= group.fetch
    giver_end = giver.fluid(giver_fetch, source.work - work)
    if not force and _norm(giver_end, taker_end) >= _norm(source.end, target.end):
        return False

    source.changes[group] = -jobs
    source.fetch = giver_fetch
    source.work -= work
    source.end = giver_end
    target.changes[group] = jobs
    target.fetch = taker_fetch
    target.work += work
    target.end = taker_end
    return True


def _norm(one: float, other: float) -> float:
    """The `POWER` norm, in a form that cannot overflow."""
    late, early = (one, other) if one > other else (other, one)
    if early <= 0:
        return late
    return float(late * (1 + (early / late) ** POWER) ** (1 / POWER))
