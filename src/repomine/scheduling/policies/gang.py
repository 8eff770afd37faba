"""`gang`: the jobs of a batch run in the same time slices, which makes the cluster one shared processor.

The rows of Ousterhout's matrix (1982) take turns. A row holds at most one job for each slot.

A new row goes first, and the turn passes by a clock that no arrival or departure resets. That makes a
symmetric queue (Kelly, 1979), whose mean latency is E[S] / (1 - load) for slices of any length.
"""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice
from math import inf

from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.events import Event, Finished
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent, Policy, PolicyError

_Row = dict[Member, list[Job]]

_SLICES_PER_JOB = 4
_ROWS_TRIED = 8
"""How many rows a new batch tries for room, so that a long backlog costs no more."""


class Gang(Policy):
    """Run a batch's jobs together, and let the batches take turns in time slices.

    `slice` is in seconds; by default it is a quarter of the mean time of the jobs that have finished.
    """

    interfaces = (2, 3, 4)
    simulator_only = "only the simulator can suspend and resume a job"

    def __init__(self, slice: float | None = None) -> None:
        if slice is not None and not 1e-9 <= slice < inf:
            raise ValueError("slice must be a number of seconds above 0")
        self._slice = slice
        self._rows: deque[_Row] = deque()
        """The first one has the turn."""
        self._turn: _Row = {}
        self._tick = 0.0
        self._timed = False
        self._row_of: dict[int, _Row] = {}
        self._new: list[Job] = []
        self._homeless: list[Job] = []
        self._worked = 0.0
        self._finished = 0
        self._last_end = 0.0

    def attach(self, controller: Controller) -> None:
        if controller.index:
            raise PolicyError("gang needs one controller, which keeps the slices of all workers in step")
        self.controller = controller

    def agent(self, worker: Worker) -> Agent:
        return _Switch()

    def observe(self, event: Event) -> None:
        if type(event) is Finished:
            self._worked += event.seconds
            self._finished += 1
            self._last_end = self.controller.now

    def ready(self, job: Job) -> None:
        self._new.append(job)

    def joined(self, member: Member) -> None:
        self._new += self._homeless
        self._homeless.clear()

    def left(self, member: Member) -> None:
        for row in list(self._rows):
            for job in list(row.get(member, ())):
                self.freed(member, job)
                if job.id not in member.jobs:
                    self._new.append(job)

    def freed(self, member: Member, job: Job) -> None:
        row = self._row_of.pop(job.id)
        row[member].remove(job)
        if not row[member]:
            del row[member]
        if not row:
            del self._rows[next(place for place, other in enumerate(self._rows) if other is row)]

    def woke(self, token: None) -> None:
        self._timed = False
        self._rows.rotate(-1)

    def decide(self) -> None:
        grown = bool(self._new)
        if grown:
            self._admit()
        if self._rows and (grown or self._rows[0] is not self._turn):
            self._switch(self._rows[0])
        seconds = self._slice or self._default_slice()
        if len(self._rows) > 1 and seconds and not self._timed:
            self._timed = True
            self._tick += seconds * (max(0.0, self.controller.now - self._tick) // seconds + 1)
            self.controller.wake(self._tick)

    def _default_slice(self) -> float:
        """It grows while nothing ends, or a few tiny jobs would have long ones cut into endless slices."""
        if not self._finished:
            return 0.0
        usual = self._worked / self._finished / _SLICES_PER_JOB
        return max(usual, (self.controller.now - self._last_end) / 200)

    def _admit(self) -> None:
        gangs: dict[int, list[Job]] = {}
        for job in self._new:
            if self.controller.eligible(job):
                gangs.setdefault(job.batch, []).append(job)
            else:
                self._homeless.append(job)
        self._new.clear()
        for jobs in gangs.values():
            for row in islice(self._rows, _ROWS_TRIED):
                if len(places := self._fit(jobs, row)) == len(jobs):
                    self._enter(places, row)
                    break
            else:
                while jobs:  # A batch that is wider than the cluster takes several rows.
                    self._rows.appendleft({})
                    self._enter(self._fit(jobs, self._rows[0]), self._rows[0])
                    jobs = [job for job in jobs if job.id not in self._row_of]

    def _fit(self, jobs: list[Job], row: _Row) -> list[tuple[Member, Job]]:
        """Places in a row for as many of the jobs as fit, from the first on."""
        taken: Counter[Member] = Counter()
        places = []
        members: Sequence[Member] = ()
        for job in jobs:
            if (eligible := self.controller.eligible(job)) is not members:
                members, place = eligible, 0
            while place < len(members) and (
                len(row.get(members[place], ())) + taken[members[place]] >= members[place].info.slots
            ):
                place += 1
            if place == len(members):
                break
            taken[members[place]] += 1
            places.append((members[place], job))
        return places

    def _enter(self, places: list[tuple[Member, Job]], row: _Row) -> None:
        for member, job in places:
            row.setdefault(member, []).append(job)
            self._row_of[job.id] = row

    def _switch(self, row: _Row) -> None:
        controller = self.controller
        if row is not self._turn:
            for member in self._turn | row:
                controller.tell(member, [job.id for job in row.get(member, ())])
            self._turn = row
        for member, jobs in row.items():
            for job in jobs:
                if job.id not in member.jobs:
                    controller.assign(member, job)


class _Switch(Agent):
    """Hears which jobs have the turn."""

    def heard(self, note: list[int]) -> None:
        station = self.station
        for job in [*station.running, *station.queue]:
            station.suspend(job)
        for job in note:
            if job in station.suspended:
                station.resume(job)
