"""`opinionated`: Crossflow's accept or decline (Marković, York, 2025, sections 2.2.5 and 4.4.3)."""

from collections.abc import Callable
from typing import NamedTuple

from repomine.scheduling.controller import Member
from repomine.scheduling.general_queue import Pulling
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent
from repomine.scheduling.station import Station

Criterion = Callable[[Station, Job], bool]


class WorkerReply(NamedTuple):
    job: int
    accepted: bool


def has_clone(station: Station, job: Job) -> bool:
    """The thesis's criterion: the job's repository is on this worker, or on its way."""
    return job.resource is None or job.resource in station.cached or job.resource in station.fetching


class Opinionated(Pulling):
    """An idle worker declines a job whose clone it lacks, but accepts it on seeing it again.

    `accept(station, job)` is the worker's criterion. It runs on the worker.
    """

    def __init__(self, *, accept: Criterion = has_clone) -> None:
        if not callable(accept):
            raise ValueError(f"accept must be a function, as in accept=file.py:name, not {accept!r}")
        super().__init__()
        self._accept = accept
        self._offers: dict[str, dict[int, Job]] = {}
        """For each worker, the jobs that it has been offered and has not answered."""
        self._declined: dict[int, set[str]] = {}
        """For each waiting job, the workers that have declined it."""

    def agent(self, worker: Worker) -> Agent:
        return Opinion(self._accept)

    def pull(self, member: Member) -> bool:
        job = self.queue.first(self, member)
        if job is None or self._is_anothers_turn(member, job):
            return False
        self.queue.discard(job)
        self._offers[member.name][job.id] = job
        self.controller.tell(member, job)
        return True

    def _is_anothers_turn(self, member: Member, job: Job) -> bool:
        """A short queue would hand a job straight back, before the other idle workers have seen it."""
        declined = self._declined.get(job.id, ())
        members = self.controller.members
        if member.name not in declined or len(self._declined) > len(members):
            return False
        return any(
            name not in declined and Pulling.room(self, other) > 0 and self.controller.can_run(other, job)
            for name, other in members.items()
        )

    def heard(self, member: Member, note: WorkerReply) -> None:
        job = self._offers[member.name].pop(note.job, None)
        if job is None:
            return
        if note.accepted:
            self._declined.pop(job.id, None)
            self.controller.assign(member, job)
        else:
            self._declined.setdefault(job.id, set()).add(member.name)
            self.queue.add(job)
            self.may_pull(member)

    def room(self, member: Member) -> float:
        return super().room(member) - len(self._offers[member.name])

    def joined(self, member: Member) -> None:
        super().joined(member)
        self._offers[member.name] = {}

    def left(self, member: Member) -> None:
        super().left(member)
        for job in self._offers.pop(member.name).values():
            self.queue.add(job)


class Opinion(Agent):
    """The worker's side. It declines each repository at most once, so the offers come to an end."""

    def __init__(self, accept: Criterion) -> None:
        self._accept = accept
        self._flagged: set[str | int] = set()

    def heard(self, note: Job) -> None:
        flag = note.id if note.resource is None else note.resource
        accepted = flag in self._flagged or bool(self._accept(self.station, note))
        if not accepted:
            self._flagged.add(flag)
        self.station.say(WorkerReply(note.id, accepted))
