"""One worker's part of the plan: what it is to run, in which order, and when it will be through.

The *order* is kept in two heaps: the warm groups could start at once, and the cold ones need a fetch first.

The *length* has two estimates. `fluid` pours the sums of the planned weights over the slots and lanes, on top
of the *outlook*, which is what the worker has been assigned already. It takes constant time. `length` also
heeds that a job cannot be split and cannot begin before its clone has come, and costs a look at each group.
"""

from bisect import bisect_right
from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

from msgspec import Struct

from repomine.scheduling.controller import Member
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.policies.lookahead.group import JobGroup
from repomine.scheduling.policies.lookahead.random_set import RandomSet
from repomine.scheduling.policies.lookahead.slowdown import Slowdown

OVERLAP = 0.05
"""The share of the lighter of fetching and working that the heavier is not trusted to hide."""

STALE = -1
"""In place of the time of an outlook, or the lesson of the rates: they must be worked out again."""

Share = tuple[JobGroup, int, bool]
"""A group, how many of its jobs, and whether its resource must be fetched for them."""


class _Turn(Struct, order=True):
    """A group's place in an agenda's order. The least goes first."""

    clone_waits_since: float
    minus_length: float
    group_number: int
    serial: int
    """Unique, so that groups are never compared."""
    group: JobGroup


class Agenda:
    """Times are seconds from now. `forecast` keeps the rates and the outlook up to date."""

    def __init__(self, member: Member, estimator: Estimator) -> None:
        self.member = member
        self.name = member.name
        self.slots = member.info.slots
        self.lanes = member.info.lanes
        self.benched = False
        """Whether the worker costs more than the time it would save."""

        # What is planned, and the state of its clones
        self.counts: dict[JobGroup, int] = {}
        """How many jobs of each group are planned here."""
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
        self._warm: list[_Turn] = []
        self._cold: list[_Turn] = []
        self._serials = count()

        # The rates
        self.link = self.pace = 1.0
        """Seconds here for each second of a fetch's weight, and of a job's."""
        self.link_drag = self.pace_drag = 1.0
        """How much slower than estimated the worker has proved on what it has not finished."""
        self.slowdown = Slowdown(member, estimator)
        self.rated_at = STALE
        """The estimator's lesson at which the rates were set."""

        # The outlook
        self.outlook_at: float = STALE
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
        self.slot_free = 0.0
        self.lane_free = 0.0
        self.queued = 0.0
        """The seconds of assigned work that has not begun."""
        self._slot_ends = [0.0]
        """When each slot ends its present job, the earliest first."""
        self._work_to_reach = [0.0]
        """For each of those, the seconds of work that would fill the earlier slots up to it."""
        self.known_length: float | None = None
        """The last result of `length` for the whole agenda, while it holds."""

    def holds(self, resource: str | None) -> bool:
        """Whether a job on this resource needs no further fetch."""
        return resource is None or resource in self.member.cached or self.awaits(resource)

    def awaits(self, resource: str | None) -> bool:
        """Whether the resource has been ordered, or is on its way."""
        if resource in self.ordered:
            return True
        return resource in self.member.fetching and resource not in self.stopping

    def abandoned(self) -> list[str]:
        """The fetches whose jobs are gone. Each keeps its lane or slot until it has been stopped."""
        return [resource for resource in self.member.fetching if resource not in self.ordered]

    def at_hand(self, resource: str | None) -> bool:
        """Whether a job on this resource could start at once."""
        return resource is None or (resource in self.member.cached and resource not in self.unchecked)

    def put(self, group: JobGroup, jobs: int) -> None:
        """Plan this many of the group's jobs here. With the same number, take note of its resource."""
        before = self.counts.get(group, 0)
        self.work += (jobs - before) * group.work
        self.known_length = None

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
            if not self.counts:  # No rounding error may stay behind as work.
                self.work = 0.0

    def recount(self) -> None:
        """Start the sums and the order afresh."""
        self.work = sum(group.work * jobs for group, jobs in self.counts.items())
        self.fetch = sum(group.fetch for group in self.counts if group in self.missing)
        self.known_length = None
        self._warm = [self._turn(group) for group in self.counts if self.at_hand(group.resource)]
        self._cold = [self._turn(group) for group in self.counts if not self.at_hand(group.resource)]
        heapify(self._warm)
        heapify(self._cold)

    # The order

    def next_warm(self) -> JobGroup | None:
        """The first group that could start at once."""
        while self._warm:
            group = self._warm[0].group
            if group in self.counts and self.at_hand(group.resource):
                return group
            heappop(self._warm)
        return None

    def next_cold(self) -> JobGroup | None:
        """The first group that would start with a fetch."""
        while self._cold:
            turn = self._cold[0]
            group = turn.group
            # An evicted clone has lost its place at the front, or each fetch would evict the next in line.
            evicted = turn.clone_waits_since != inf and group.resource not in self.member.cached
            valid = group in self.counts and not evicted
            if valid and not self.at_hand(group.resource) and group.resource not in self.ordered:
                return group
            heappop(self._cold)
        return None

    def next(self) -> JobGroup | None:
        """The first group of either kind."""
        warm = self.next_warm()
        cold = self.next_cold()
        if warm and cold:
            return warm if self._warm[0] < self._cold[0] else cold
        return warm or cold

    def _enqueue(self, group: JobGroup) -> None:
        # Entries are never taken out from the middle. Those that no longer hold are skipped at the top.
        if len(self._warm) + len(self._cold) > 3 * len(self.counts) + 32:
            self.recount()
        elif self.at_hand(group.resource):
            heappush(self._warm, self._turn(group))
        else:
            heappush(self._cold, self._turn(group))

    def _turn(self, group: JobGroup) -> _Turn:
        """Long pieces first, which leaves short ones to even out the end.

        Before them comes whatever would otherwise keep a clone waiting on a limited disk, oldest first.
        """
        clone_waits_since = inf
        takes_room = group.resource in self.member.cached and self.member.info.disk is not None
        if takes_room or (group.offspring and self.at_hand(group.resource)):
            clone_waits_since = self.arrived.get(group.resource or "", 0.0)
        length = group.longest
        if group.resource is not None:
            length += group.fetch + group.work * (self.counts[group] - 1)
        return _Turn(clone_waits_since, -length, group.number, next(self._serials), group)

    # The length

    def set_outlook(self, running: list[float], queued: float, slot_free: float, lane_free: float) -> None:
        """Take in when each slot ends its present job, and how many seconds of work are queued behind."""
        ends = sorted(running)
        work_to_reach = [0.0]
        for slot in range(1, len(ends)):
            work_to_reach.append(work_to_reach[-1] + slot * (ends[slot] - ends[slot - 1]))
        self._slot_ends = ends
        self._work_to_reach = work_to_reach
        self.queued = queued
        self.slot_free = slot_free
        self.lane_free = lane_free
        self.known_length = None

    def fluid(self, fetch: float, work: float) -> float:
        """When these weights would be done, if they could be poured over the slots and lanes."""
        fetching = fetch * self.link
        working = work * self.pace + self.queued
        if not self.lanes:
            working += fetching
        if self.slots == 1 or working <= 0:
            slots_done = self._slot_ends[0] + working
        else:
            slots_used = bisect_right(self._work_to_reach, working)
            rest = working - self._work_to_reach[slots_used - 1]
            slots_done = self._slot_ends[slots_used - 1] + rest / slots_used
        if not self.lanes or fetching < 1e-9:
            return slots_done
        fetching /= self.lanes
        return max(slots_done, self.lane_free + fetching) + OVERLAP * min(fetching, working / self.slots)

    def chain(self, group: JobGroup, jobs: int, missing: bool) -> float:
        """The earliest end of these jobs, if they came first."""
        start = max(self.slot_free, self.arrivals.get(group.resource, 0.0))
        if missing:
            fetch = group.fetch * self.link
            start = max(start, self.lane_free + fetch) if self.lanes else start + fetch
        first_round = group.longest if jobs == group.count else group.work
        further_rounds = (jobs - 1) // self.slots
        return start + (first_round + further_rounds * group.work) * self.pace

    def length(self, fetch: float, work: float, shares: Iterable[Share]) -> float:
        """Like `fluid`, but a job among `shares` is in one piece and follows its fetch."""
        fluid = self.fluid(fetch, work)
        end = fluid
        if self.lanes:
            end = self._end_with_lanes(shares, fluid)
        elif self.slots > 1:
            for group, jobs, missing in shares:
                end = max(end, self.chain(group, jobs, missing))
        # The fluid part keeps a reason to shed the jobs that are not the last to end.
        return 0.9 * end + 0.1 * fluid

    def _end_with_lanes(self, shares: Iterable[Share], end: float) -> float:
        """Put off `end` until, after each clone's arrival, there is time for it and all later ones."""
        link = self.link / self.lanes
        pace = self.pace / self.slots
        # Each stage is when a clone arrives, and the seconds of work that cannot begin before.
        stages = [(self.arrivals[resource], work / self.slots) for resource, work in self.coming.items()]
        to_fetch = []
        for group, jobs, missing in shares:
            work = group.work * jobs
            if missing:
                to_fetch.append((group.fetch + work, group.fetch, work))
            elif group.resource in self.coming:
                stages.append((self.arrivals[group.resource], work * pace))
            if self.slots > 1 or not missing:
                end = max(end, self.chain(group, jobs, missing))

        # The lanes take the longest group first.
        to_fetch.sort(reverse=True)
        arrival = self.lane_free
        for _, fetch, work in to_fetch:
            arrival += fetch * link
            stages.append((arrival, work * pace))

        stages.sort(reverse=True)
        work_to_follow = 0.0
        for arrival, seconds in stages:
            work_to_follow += seconds
            if arrival + work_to_follow > end:
                end = arrival + work_to_follow
        return max(end, self.slot_free + work_to_follow)
