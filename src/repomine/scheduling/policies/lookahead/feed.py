"""Late commitment: assign a planned job only when a slot or a lane is about to want it."""

from math import ceil, exp, inf, log

from repomine.scheduling import events as ev
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.plan import Placement

DEEPEST = 48
"""The most jobs that a slot is given at once."""
IDLE = 0.02
"""The share of its time that a slot may spend waiting for messages before it gets a queue."""
AHEAD = 24
"""How many more clones may stand in line while the backlog is long, to bridge a run of slow fetches."""
FEW, BRIEF = 4, 0.1
"""With at most `FEW` jobs for each worker, the longest may decide the end. A trial then puts one off by
no more than the share `BRIEF` of its length."""
FULL = 1e-6
"""Room below this is rounding."""


class _Recent:
    """A moving geometric mean, which one long job among short ones hardly stirs."""

    __slots__ = ("_log", "value")

    def __init__(self) -> None:
        self.value = self._log = 0.0

    def add(self, seconds: float) -> None:
        latest = log(max(seconds, 1e-5))
        self._log = self._log + (latest - self._log) / 8 if self.value else latest
        self.value = exp(self._log)


class Feed:
    """Keeps one worker's slots and lanes busy, with as little as that takes."""

    def __init__(self, plan: Placement, agenda: Agenda) -> None:
        self._plan = plan
        self._agenda = agenda
        self._member = agenda.member
        self.round_trip = _Recent()
        self._sent: tuple[int, float] | None = None
        """A job that can start as soon as it arrives, and when it was assigned."""
        self._low = 0
        self._fetches = _Recent()
        self._shares: dict[int, float] = {}
        """How much of a slot's queue each assigned job takes up."""
        self.timed = False

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Started):
            if self._sent and self._sent[0] == event.job:
                self.round_trip.add(self._plan.controller.now - self._sent[1])
                self._sent = None
        elif isinstance(event, ev.Fetching):
            job = self._member.jobs.get(self._sent[0]) if self._sent else None
            if self._sent and job and job.resource == event.resource:
                self.round_trip.add(self._plan.controller.now - self._sent[1])
                self._sent = None
        elif isinstance(event, ev.Fetched):
            self._fetches.add(event.seconds)
        elif isinstance(event, ev.Finished):
            self.timed = True

    def fill(self) -> bool:
        """Assign what is due, and say whether a slot is left with nothing to do or to wait for."""
        agenda, member = self._agenda, self._member
        for resource in agenda.abandoned():
            if resource in agenda.stopping:
                continue
            if group := self._plan.planned_for(agenda, resource):
                self._plan.commit(agenda, group)  # Otherwise the clone could be evicted as it arrives.
            elif agenda.missing or not self._plan.wants(resource):
                agenda.stopping.add(resource)
                self._plan.controller.abandon(member, resource)
        # Counting a deep queue costs its length, so it is topped up in portions.
        if len(member.jobs) > self._low and len(member.started) >= agenda.slots:
            return False
        shares = self._shares = {number: self._shares.get(number, 1.0) for number in member.jobs}
        abandoned = len(agenda.abandoned())
        slots = agenda.slots - (0 if agenda.lanes else abandoned)
        room = float(slots)
        coming = 0
        for job in member.jobs.values():
            if agenda.lanes and not agenda.at_hand(job.resource):
                coming += 1
            else:
                room -= shares[job.id]
        while room > FULL and (group := agenda.next_warm() if agenda.lanes else agenda.next()):
            room -= shares[self._commit(group).id]
        if agenda.lanes:
            depth = self._depth(self._fetches.value)
            lanes = (agenda.lanes - abandoned) * depth
            while len(agenda.ordered) < lanes and (group := agenda.next_cold()):
                if room - coming <= FULL and not self._may_fetch_ahead(group, depth):
                    break
                self._commit(group)
                coming += 1
        self._low = len(member.jobs) - len(member.jobs) // 16
        return len(member.jobs) < slots or (room - coming > FULL and not agenda.counts)

    def _depth(self, seconds: float) -> int:
        """How many jobs of this length a slot needs at once to be busy while the next one is sent."""
        if not seconds or self.round_trip.value < IDLE * seconds or self.round_trip.value < 1e-4:
            return 1
        return min(DEEPEST, 1 + ceil(2 * self.round_trip.value / seconds))

    def _may_fetch_ahead(self, group: JobGroup, depth: int) -> bool:
        agenda, member = self._agenda, self._member
        few = (agenda.slots + agenda.lanes) * depth + 1
        # Where the lanes are the bottleneck, or nearly, each pause of theirs puts off the end.
        pressed = agenda.fetch * agenda.link / agenda.lanes > 0.7 * agenda.work * agenda.pace / agenda.slots
        many = few + (AHEAD if pressed else min(AHEAD, len(agenda.counts) // 4))
        if len(agenda.open) >= many:
            return False
        jobs = [*member.jobs.values(), *(other.job for other in agenda.open)]
        waiting = len({job.resource for job in jobs if job.id not in member.started} - {None})
        if waiting >= many or member.info.disk is None:
            return waiting < many
        # A cache drops what was used longest ago. Within half of it, that is never a clone still in line.
        # One huge clone can push all others out, so the line is long only where it takes little room.
        sizes = {job.resource: job for job in (group.job, *jobs) if job.resource is not None}
        room = member.info.disk / (2 if waiting < few else 16)
        return sum(map(self._plan.estimator.sizes.of, sizes.values())) <= room

    def _commit(self, group: JobGroup) -> Job:
        agenda, member = self._agenda, self._member
        if len(self._plan.workers) > 1 and not self.timed and not group.offspring:
            group = self._trial(group)
        prompt = len(member.jobs) < agenda.slots
        if agenda.lanes and not agenda.at_hand(group.resource):
            prompt = len(agenda.ordered) < agenda.lanes and member.info.disk is None
        spared = bool(agenda.lanes) or agenda.holds(group.resource)
        job = self._plan.commit(agenda, group)
        seconds = self._plan.estimator.cost(agenda.name, job, spared) if self.timed else 0.0
        # A clone that fills the disk is evicted as soon as no job is queued for it.
        bulky = job.resource and self._plan.estimator.sizes.of(job) > (member.info.disk or inf) / 2
        self._shares[job.id] = 1 / max(self._depth(seconds), 2 if bulky and group in agenda.counts else 1)
        if prompt and (self._sent is None or self._sent[0] not in member.jobs):
            self._sent = (job.id, self._plan.controller.now)
        return job

    def _trial(self, first: JobGroup) -> JobGroup:
        """A worker of unknown speed gets a small job: large enough to time, too small to regret."""
        agenda, plan = self._agenda, self._plan
        if agenda.member.info.work_rate or plan.estimator.experience(agenda.name, first.job):
            return first
        sample = plan.groups.items[:: len(plan.groups) // 64 + 1]
        aim = sum(group.fetch + group.work for group in sample) / len(sample) / 10
        warm = agenda.at_hand(first.resource)
        groups = [
            group
            for group in agenda.groups.items[-64:]
            if agenda.at_hand(group.resource) == warm and not agenda.awaits(group.resource)
        ]

        def misfit(group: JobGroup) -> float:
            return abs(log((group.fetch + group.longest) / aim))

        best = min([first, *groups], key=misfit)
        if not warm and best.fetch + best.longest >= 10 * aim:
            # All that is planned here is large, so borrow a job that would have to be fetched for anyway.
            others = [g for g in sample if g.agendas and g in g.agendas[0].missing and not g.restricted]
            best = min([best, *others], key=misfit)
        few = len(plan.controller.jobs) <= FEW * len(plan.workers)
        if few and best.fetch + best.longest > BRIEF * (first.fetch + first.longest):
            return first
        if best not in agenda.counts:
            plan.shift(best.agendas[0], best, -1)
            plan.shift(agenda, best, 1)
        return best
