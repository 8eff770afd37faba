"""Late commitment: assign a planned job only when a slot or a lane is about to want it.

Each slot has room for one job. A job that is short beside the round trip of a message takes only a share of
that room, so several are queued and the slot never waits for the network. Tiny jobs are queued more deeply
still, so that they and their results travel in groups. A job that waits for a lane takes no room yet. Lanes
fetch ahead of the slots as long as the line of waiting clones is short and fits the disk.
"""

from math import ceil, exp, inf, log
from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.model import Job
from repomine.scheduling.policies.lookahead.agenda import Agenda
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.placement import Placement

DEEPEST = 48
"""The most jobs that a slot is given at once."""
IDLE = 0.02
"""The share of its time that a slot may spend waiting for messages before it gets a queue."""
NO_DELAY = 1e-4
"""A round trip of fewer seconds costs nothing."""
GROUPED = 0.05
"""The seconds of tiny jobs that a slot is given at once, wherever messages take time."""
AHEAD = 24
"""How many more clones may stand in line while the backlog is long, to bridge a run of slow fetches."""
FEW = 4
BRIEF = 0.1
"""With at most `FEW` jobs for each worker, the longest may decide the end. A trial then puts one off by
no more than the share `BRIEF` of its length."""
TRIALS = 64
"""A trial is chosen among so many groups."""
FULL = 1e-6
"""Room below this is rounding."""


class _Ping(NamedTuple):
    """A job that can start as soon as it arrives, so that the news of its start measures a round trip."""

    job: int
    sent_at: float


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
        self._ping: _Ping | None = None
        self._refill_at = 0
        """A busy worker is given more when it is down to so many jobs."""
        self._fetch_seconds = _Recent()
        self._shares: dict[int, float] = {}
        """How much of a slot's queue each assigned job takes up."""
        self.timed = False
        """Whether the worker has finished a job in this run."""

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Fetched):
            self._fetch_seconds.add(event.seconds)
        elif isinstance(event, ev.Finished):
            self.timed = True
        elif self._ping and self._answers(self._ping, event):
            self.round_trip.add(self._plan.controller.now - self._ping.sent_at)
            self._ping = None

    def _answers(self, ping: _Ping, event: ev.Event) -> bool:
        if isinstance(event, ev.Fetching):
            job = self._member.jobs.get(ping.job)
            return job is not None and job.resource == event.resource
        return isinstance(event, ev.Started) and event.job == ping.job

    def fill(self) -> bool:
        """Assign what is due, and say whether a slot is left with nothing to do or to wait for."""
        agenda = self._agenda
        member = self._member
        if member.fetching:
            self._settle_abandoned_fetches()
        # Counting a deep queue costs its length, so it is topped up in portions.
        if len(member.jobs) > self._refill_at and len(member.started) >= agenda.slots:
            return False

        self._shares = {job_id: self._shares.get(job_id, 1.0) for job_id in member.jobs}
        abandoned = len(agenda.abandoned())
        slots = agenda.slots if agenda.lanes else agenda.slots - abandoned
        room = float(slots)
        awaiting_clones = 0
        for job in member.jobs.values():
            if agenda.lanes and not agenda.at_hand(job.resource):
                awaiting_clones += 1
            else:
                room -= self._shares[job.id]

        while room > FULL:
            group = agenda.next_warm() if agenda.lanes else agenda.next()
            if group is None:
                break
            job = self._commit(group)
            room -= self._shares[job.id]

        if agenda.lanes:
            depth = self._depth(self._fetch_seconds.value)
            most_orders = (agenda.lanes - abandoned) * depth
            while len(agenda.ordered) < most_orders:
                group = agenda.next_cold()
                slot_waits = room - awaiting_clones > FULL
                if group is None or not (slot_waits or self._may_fetch_ahead(group, depth)):
                    break
                self._commit(group)
                awaiting_clones += 1

        self._refill_at = len(member.jobs) - len(member.jobs) // 16
        return len(member.jobs) < slots or (room - awaiting_clones > FULL and not agenda.counts)

    def _settle_abandoned_fetches(self) -> None:
        """Give each fetch whose jobs are gone a new job, or stop it unless it does no harm and may serve."""
        agenda = self._agenda
        plan = self._plan
        for resource in agenda.abandoned():
            if resource in agenda.stopping:
                continue
            group = plan.planned_for(agenda, resource)
            if group:
                plan.commit(agenda, group)  # Otherwise the clone could be evicted as it arrives.
            elif agenda.missing or not plan.wants(resource):
                agenda.stopping.add(resource)
                plan.controller.abandon(self._member, resource)

    def _depth(self, seconds: float) -> int:
        """How many jobs of this length a slot needs at once to be busy while the next one is sent."""
        round_trip = self.round_trip.value
        if not seconds or round_trip < IDLE * seconds or round_trip < NO_DELAY:
            return 1
        return min(DEEPEST, 1 + ceil(2 * round_trip / seconds))

    def _group_size(self, seconds: float) -> int:
        """How many jobs of this length a slot needs at once for its worker to report on them in groups."""
        if not seconds or self.round_trip.value < NO_DELAY:
            return 1
        return min(DEEPEST, int(GROUPED / seconds))

    def _may_fetch_ahead(self, group: JobGroup, depth: int) -> bool:
        """Whether one more clone may join the line of those whose jobs have not begun."""
        agenda = self._agenda
        member = self._member
        short_line = (agenda.slots + agenda.lanes) * depth + 1
        # Where the lanes are the bottleneck, or nearly, each pause of theirs puts off the end.
        pressed = agenda.fetch * agenda.link / agenda.lanes > 0.7 * agenda.work * agenda.pace / agenda.slots
        longest_line = short_line + (AHEAD if pressed else min(AHEAD, len(agenda.counts) // 4))
        if len(agenda.open) >= longest_line:
            return False
        jobs = [*member.jobs.values(), *(other.job for other in agenda.open)]
        in_line = len({job.resource for job in jobs if job.id not in member.started} - {None})
        if in_line >= longest_line:
            return False
        if member.info.disk is None:
            return True
        # A cache drops what was used longest ago. Within half of it, that is never a clone still in line.
        # One huge clone can push all others out, so the line is long only where it takes little room.
        room = member.info.disk / (2 if in_line < short_line else 16)
        by_resource = {job.resource: job for job in (group.job, *jobs) if job.resource is not None}
        return sum(map(self._plan.estimator.sizes.of, by_resource.values())) <= room

    def _commit(self, group: JobGroup) -> Job:
        """Assign a job of this group, or a trial in its place, and note how much room it takes."""
        agenda = self._agenda
        member = self._member
        plan = self._plan
        if not self.timed and len(plan.workers) > 1 and not group.offspring:
            group = self._trial(group)
        if agenda.lanes and not agenda.at_hand(group.resource):
            starts_at_once = len(agenda.ordered) < agenda.lanes and member.info.disk is None
        else:
            starts_at_once = len(member.jobs) < agenda.slots
        slot_only_works = agenda.lanes > 0 or agenda.holds(group.resource)

        job = plan.commit(agenda, group)

        depth = 1
        if self.timed:
            seconds = plan.estimator.cost(agenda.name, job, cached=slot_only_works)
            depth = max(self._depth(seconds), self._group_size(seconds))
        # A clone that fills the disk is evicted as soon as no job is queued for it.
        bulky = job.resource and plan.estimator.sizes.of(job) > (member.info.disk or inf) / 2
        if bulky and group in agenda.counts:
            depth = max(depth, 2)
        self._shares[job.id] = 1 / depth
        if starts_at_once and (self._ping is None or self._ping.job not in member.jobs):
            self._ping = _Ping(job.id, plan.controller.now)
        return job

    def _trial(self, first: JobGroup) -> JobGroup:
        """A worker of unknown speed gets a small job: large enough to time, too small to regret."""
        agenda = self._agenda
        plan = self._plan
        if agenda.member.info.work_rate or plan.estimator.experience(agenda.name, first.job):
            return first
        sample = plan.groups.items[:: len(plan.groups) // TRIALS + 1]
        mean_weight = sum(group.fetch + group.work for group in sample) / len(sample)
        aim = mean_weight / 10

        def misfit(group: JobGroup) -> float:
            return abs(log(_trial_weight(group) / aim))

        warm = agenda.at_hand(first.resource)
        planned = [
            group
            for group in agenda.groups.items[-TRIALS:]
            if agenda.at_hand(group.resource) == warm and not agenda.awaits(group.resource)
        ]
        best = min([first, *planned], key=misfit)
        if not warm and _trial_weight(best) >= 10 * aim:
            # All that is planned here is large, so borrow a job that would have to be fetched for anyway.
            borrowable = [
                group
                for group in sample
                if group.agendas and group in group.agendas[0].missing and not group.restricted
            ]
            best = min([best, *borrowable], key=misfit)

        few_jobs = len(plan.controller.jobs) <= FEW * len(plan.workers)
        if few_jobs and _trial_weight(best) > BRIEF * _trial_weight(first):
            return first
        if best not in agenda.counts:
            plan.shift(best.agendas[0], best, -1)
            plan.shift(agenda, best, 1)
        return best


def _trial_weight(group: JobGroup) -> float:
    return group.fetch + group.longest
