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
"""The jobs that run in the same time slice, by worker."""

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
        """The row that the workers were last told to run."""
        self._tick = 0.0
        """When the latest slice ends."""
        self._timer_set = False
        self._row_of: dict[int, _Row] = {}
        self._new: list[Job] = []
        self._homeless: list[Job] = []
        """Jobs that no present worker can run."""
        self._seconds_worked = 0.0
        self._jobs_finished = 0
        self._last_end = 0.0

    def attach(self, controller: Controller) -> None:
        if controller.index:
            raise PolicyError("gang needs one controller, which keeps the slices of all workers in step")
        self.controller = controller

    def agent(self, worker: Worker) -> Agent:
        return _Switch()

    def observe(self, event: Event) -> None:
        if type(event) is Finished:
            self._seconds_worked += event.seconds
            self._jobs_finished += 1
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
                # The controller hands back only the jobs that had been assigned.
                if job.id not in member.jobs:
                    self._new.append(job)

    def freed(self, member: Member, job: Job) -> None:
        row = self._row_of.pop(job.id)
        row[member].remove(job)
        if not row[member]:
            del row[member]
        if not row:
            place = next(place for place, other in enumerate(self._rows) if other is row)
            del self._rows[place]

    def woke(self, token: None) -> None:
        self._timer_set = False
        self._rows.rotate(-1)

    def decide(self) -> None:
        grown = bool(self._new)
        if grown:
            self._admit()
        if self._rows and (grown or self._rows[0] is not self._turn):
            self._switch(self._rows[0])
        seconds = self._slice or self._default_slice()
        if len(self._rows) > 1 and seconds and not self._timer_set:
            self._timer_set = True
            ticks_missed = max(0.0, self.controller.now - self._tick) // seconds
            self._tick += seconds * (ticks_missed + 1)
            self.controller.wake(self._tick)

    def _default_slice(self) -> float:
        """It grows while nothing ends, or a few tiny jobs would have long ones cut into endless slices."""
        if not self._jobs_finished:
            return 0.0
        usual = self._seconds_worked / self._jobs_finished / _SLICES_PER_JOB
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
            self._place_gang(jobs)

    def _place_gang(self, jobs: list[Job]) -> None:
        """Put the jobs into a row that has room for them all, or else into new rows."""
        for row in islice(self._rows, _ROWS_TRIED):
            places = self._fit(jobs, row)
            if len(places) == len(jobs):
                self._enter(places, row)
                return
        while jobs:  # A batch that is wider than the cluster takes several rows.
            row = {}
            self._rows.appendleft(row)
            self._enter(self._fit(jobs, row), row)
            jobs = [job for job in jobs if job.id not in self._row_of]

    def _fit(self, jobs: list[Job], row: _Row) -> list[tuple[Member, Job]]:
        """Places in a row for as many of the jobs as fit, from the first on."""
        taken: Counter[Member] = Counter()
        places = []
        members: Sequence[Member] = ()
        first_open = 0
        for job in jobs:
            # For jobs that may go to the same workers, the search goes on where it stopped.
            eligible = self.controller.eligible(job)
            if eligible is not members:
                members = eligible
                first_open = 0
            while first_open < len(members):
                member = members[first_open]
                if len(row.get(member, ())) + taken[member] < member.info.slots:
                    break
                first_open += 1
            if first_open == len(members):
                break
            taken[member] += 1
            places.append((member, job))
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
