"""One worker's part of the plan: what it is to run, in which order, and when it will be through."""

from bisect import bisect_right
from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

from repomine.scheduling.controller import Member
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.random_set import RandomSet

OVERLAP = 0.05
"""The share of the lighter of fetching and working that the heavier is not trusted to hide."""

PlannedJob = tuple[float, float, int, int, JobGroup]
Share = tuple[JobGroup, int, bool]
"""A group, how many of its jobs, and whether its resource must be fetched for them."""


class Agenda:
    """Times are seconds from now. `forecast` keeps the rates and the outlook up to date."""

    def __init__(self, member: Member) -> None:
        self.member = member
        self.name = member.name
        self.slots = member.info.slots
        self.lanes = member.info.lanes
        self.benched = False
        """Whether the worker costs more than the time it would save."""

        self.counts: dict[JobGroup, int] = {}
        self.groups: RandomSet[JobGroup] = RandomSet()
        self.missing: set[JobGroup] = set()
        """The planned groups whose resource is neither here nor ordered."""
        self.fetch = self.work = 0.0
        """The weights of all planned fetches and jobs."""
        self.ordered: set[str] = set()
        """The resources that assigned jobs are waiting for."""
        self.stopping: set[str] = set()
        """The fetches that the worker has been asked to stop."""
        self.unchecked: set[str] = set()
        """Clones from before this run that must be refreshed before use."""
        self.arrived: dict[str, float] = {}
        """When each resource was fetched in this run."""
        self.open: dict[JobGroup, None] = {}
        """The planned groups whose resource was fetched in this run, and takes room until they are done."""
        self._warm: list[PlannedJob] = []
        self._cold: list[PlannedJob] = []
        self._order = count()

        self.link = self.pace = 1.0
        """Seconds here for each second of a fetch's weight, and of a job's."""
        self.link_drag = self.pace_drag = 1.0
        """How much slower than estimated the worker has proved on what it has not finished."""
        self.priced = -1
        """The estimator's lesson at which the rates were set."""
        self.seen = -1.0
        """The time at which the outlook was set."""
        self.ends: dict[int, float] = {}
        """When each assigned job will end."""
        self.arrivals: dict[str | None, float] = {}
        """When each resource that they wait for will be here."""
        self.coming: dict[str | None, float] = {}
        """The seconds of assigned work that wait for each of those on a lane."""
        self.risks: dict[int, float] = {}
        """When each may end, if the doubts about this worker come true."""
        self.stretch: dict[int, float] = {}
        """How many times longer than estimated a job would take anywhere, to judge by its time so far."""
        self.growth: dict[str | None, float] = {}
        """The same for a fetch."""
        self.slot_free = self.lane_free = self.queued = 0.0
        self._steps = [0.0]
        self._levels = [0.0]
        self.finish: float | None = None
        """The last result of `length` for the whole agenda, while it holds."""

    def holds(self, resource: str | None) -> bool:
        """Whether a job on this resource needs no further fetch."""
        return resource is None or resource in self.member.cached or self.awaits(resource)

    def awaits(self, resource: str | None) -> bool:
        return resource in self.ordered or (
            resource in self.member.fetching and resource not in self.stopping
        )

    def abandoned(self) -> list[str]:
        """The fetches whose jobs are gone. Each keeps its lane or slot until it has been stopped."""
        return [resource for resource in self.member.fetching if resource not in self.ordered]

    def at_hand(self, resource: str | None) -> bool:
        return resource is None or (resource in self.member.cached and resource not in self.unchecked)

    def put(self, group: JobGroup, jobs: int) -> None:
        """Plan this many of the group's jobs here. With the same number, take note of its resource."""
        before = self.counts.get(group, 0)
        self.work += (jobs - before) * group.work
        self.finish = None
        missing = jobs > 0 and not self.holds(group.resource)
        if missing and group not in self.missing:
            self.missing.add(group)
            self.fetch += group.fetch
        elif not missing and group in self.missing:
            self.missing.remove(group)
            self.fetch = self.fetch - group.fetch if self.missing else 0.0
        if jobs and group.resource in self.arrived:
            self.open[group] = None
        else:
            self.open.pop(group, None)
        if jobs:
            self.counts[group] = jobs
            if not before:
                self.groups.add(group)
                group.agendas.append(self)
            if jobs >= before:
                self._enqueue(group)
        elif before:
            del self.counts[group]
            self.groups.discard(group)
            group.agendas.remove(self)
            if not self.counts:
                self.work = 0.0

    def recount(self) -> None:
        """Start the sums and the order afresh."""
        self.work = sum(group.work * jobs for group, jobs in self.counts.items())
        self.fetch = sum(group.fetch for group in self.counts if group in self.missing)
        self.finish = None
        self._warm = [self._entry(g) for g in self.counts if self.at_hand(g.resource)]
        self._cold = [self._entry(g) for g in self.counts if not self.at_hand(g.resource)]
        heapify(self._warm)
        heapify(self._cold)

    # The order

    def next_warm(self) -> JobGroup | None:
        """The first group that could start at once."""
        heap = self._warm
        while heap:
            group = heap[0][-1]
            if group in self.counts and self.at_hand(group.resource):
                return group
            heappop(heap)
        return None

    def next_cold(self) -> JobGroup | None:
        """The first group that would start with a fetch."""
        heap = self._cold
        while heap:
            since, *_, group = heap[0]
            # An evicted clone has lost its place at the front, or each fetch would evict the next in line.
            holds = group in self.counts and (since == inf or group.resource in self.member.cached)
            if holds and not self.at_hand(group.resource) and group.resource not in self.ordered:
                return group
            heappop(heap)
        return None

    def next(self) -> JobGroup | None:
        warm, cold = self.next_warm(), self.next_cold()
        return warm if cold is None or (warm and self._warm[0] < self._cold[0]) else cold

    def _enqueue(self, group: JobGroup) -> None:
        # Entries are never taken out from the middle. Those that no longer hold are skipped at the top.
        if len(self._warm) + len(self._cold) > 3 * len(self.counts) + 32:
            self.recount()
        elif self.at_hand(group.resource):
            heappush(self._warm, self._entry(group))
        else:
            heappush(self._cold, self._entry(group))

    def _entry(self, group: JobGroup) -> PlannedJob:
        """Long pieces first, which leaves short ones to even out the end.

        Before them comes whatever would otherwise keep a clone waiting on a limited disk, oldest first.
        """
        since = inf
        here = group.resource in self.member.cached
        if (here and self.member.info.disk is not None) or (group.offspring and self.at_hand(group.resource)):
            since = self.arrived.get(group.resource or "", 0.0)
        piece = group.longest
        if group.resource is not None:
            piece += group.fetch + group.work * (self.counts[group] - 1)
        return since, -piece, group.number, next(self._order), group

    # The length

    def set_outlook(self, running: list[float], queued: float, slot_free: float, lane_free: float) -> None:
        """Take in when each slot ends its present job, and how many seconds of work are queued behind."""
        self._levels = levels = sorted(running)
        self._steps = steps = [0.0]
        for slot in range(1, len(levels)):
            steps.append(steps[-1] + slot * (levels[slot] - levels[slot - 1]))
        self.queued, self.slot_free, self.lane_free = queued, slot_free, lane_free
        self.finish = None

    def fluid(self, fetch: float, work: float) -> float:
        """When these weights would be done, if they could be poured over the slots and lanes."""
        fetch *= self.link
        work = work * self.pace + self.queued
        if not self.lanes:
            work += fetch
        if self.slots == 1 or work <= 0:
            level = self._levels[0] + work
        else:
            slots = bisect_right(self._steps, work)
            level = self._levels[slots - 1] + (work - self._steps[slots - 1]) / slots
        if not self.lanes or fetch < 1e-9:
            return level
        fetch /= self.lanes
        return max(level, self.lane_free + fetch) + OVERLAP * min(fetch, work / self.slots)

    def chain(self, group: JobGroup, jobs: int, missing: bool) -> float:
        """The earliest end of these jobs, if they came first."""
        start = max(self.slot_free, self.arrivals.get(group.resource, 0.0))
        if missing:
            fetch = group.fetch * self.link
            start = max(start, self.lane_free + fetch) if self.lanes else start + fetch
        work = group.longest if jobs == group.count else group.work
        return start + (work + (jobs - 1) // self.slots * group.work) * self.pace

    def length(self, fetch: float, work: float, shares: Iterable[Share]) -> float:
        """Like `fluid`, but a job among `shares` is in one piece and follows its fetch."""
        end = fluid = self.fluid(fetch, work)
        if self.lanes:
            link, pace = self.link / self.lanes, self.pace / self.slots
            cold = []
            # Each stage is when a clone arrives, and the seconds of work that cannot begin before.
            stages = [(self.arrivals[resource], work / self.slots) for resource, work in self.coming.items()]
            for group, jobs, missing in shares:
                if missing:
                    cold.append((group.fetch + group.work * jobs, group.fetch, group.work * jobs))
                elif group.resource in self.coming:
                    stages.append((self.arrivals[group.resource], group.work * jobs * pace))
                if self.slots > 1 or not missing:
                    end = max(end, self.chain(group, jobs, missing))
            cold.sort(reverse=True)
            lane = self.lane_free
            for _, fetch, work in cold:
                lane += fetch * link
                stages.append((lane, work * pace))
            stages.sort(reverse=True)
            rest = 0.0
            for arrival, seconds in stages:
                rest += seconds
                if arrival + rest > end:
                    end = arrival + rest
            end = max(end, self.slot_free + rest)
        elif self.slots > 1:
            end = max([end, *(self.chain(*share) for share in shares)])
        # The fluid part keeps a reason to shed the jobs that are not the last to end.
        return 0.9 * end + 0.1 * fluid
