"""The controller: events and the time go in, commands come out."""

from collections.abc import Iterable
from random import Random
from typing import Any

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Assign, Cancel, Command, GiveUp, Prefetch, Tell, Wake
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Policy

TRIES = 4
"""How often a job may fail for a passing reason before it is given up."""


class Member:
    """The controller's view of one worker."""

    __slots__ = ("cached", "fetching", "info", "jobs", "name", "started")

    def __init__(self, info: Worker) -> None:
        self.info = info
        self.name = info.name
        self.cached = dict(info.cached)
        self.fetching: dict[str, float] = {}
        """The resources on their way, with the time when each fetch began."""
        self.jobs: dict[int, Job] = {}
        """Assigned here and not yet reported back, in order."""
        self.started: dict[int, float] = {}
        """Those of them that are being worked on, with the time when each began."""


class Controller:
    """Tracks jobs and workers for a policy, and accepts each job's result exactly once."""

    def __init__(self, policy: Policy, seed: int = 0) -> None:
        self.policy = policy
        self.random = Random(seed)
        self.now = 0.0
        self.members: dict[str, Member] = {}
        self.jobs: dict[int, Job] = {}
        """Submitted, and neither accepted nor given up."""
        self.copies: dict[int, list[str]] = {}
        """The workers on which each placed job is."""
        self.sizes: dict[str, float] = {}
        """The bytes of each resource, measured or else hinted."""
        self._failed_on: dict[int, list[str]] = {}
        self._blockers: dict[int, int] = {}
        self._dependants: dict[int, list[int]] = {}
        self._commands: list[Command] = []
        policy.attach(self)

    def handle(self, events: Iterable[ev.Event], now: float) -> list[Command]:
        """The one door. Events from a worker that is not a member are late, and ignored."""
        self.now = now
        for event in events:
            self._apply(event)
        self.policy.decide()
        commands, self._commands = self._commands, []
        return commands

    def can_run(self, member: Member, job: Job) -> bool:
        """Whether the job may go to this worker now. Ask for every job, and again when workers change.

        A job that has failed goes next to a worker on which it has failed least often.
        """
        if job.only_on is not None and member.name not in job.only_on:
            return False
        failed_on = self._failed_on.get(job.id)
        if not failed_on or member.name not in failed_on:
            return True
        here = failed_on.count(member.name)
        return all(
            failed_on.count(name) >= here for name in job.only_on or self.members if name in self.members
        )

    def assign(self, member: Member, job: Job) -> None:
        """Queue a job on a worker. On a second worker it is a backup: the first to finish counts."""
        if (
            job.id not in self.jobs
            or job.id in member.jobs
            or (job.only_on is not None and member.name not in job.only_on)
        ):
            raise ValueError(f"the policy cannot assign job {job.id} to {member.name}")
        member.jobs[job.id] = job
        self.copies.setdefault(job.id, []).append(member.name)
        self._commands.append(Assign(member.name, job))

    def prefetch(self, member: Member, job: Job) -> None:
        self._commands.append(Prefetch(member.name, job))

    def cancel(self, member: Member, job: Job) -> None:
        """Ask a worker to drop a job. It stays there until the worker answers."""
        self._commands.append(Cancel(member.name, job.id))

    def tell(self, member: Member, note: Any) -> None:
        self._commands.append(Tell(member.name, note))

    def wake(self, at: float, token: Any = None) -> None:
        self._commands.append(Wake(at, token))

    def _apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Submitted):
            self._submit(event)
        elif isinstance(event, ev.Joined):
            if event.worker.name in self.members:
                self._apply(ev.Left(event.worker.name))
            joined = self.members[event.worker.name] = Member(event.worker)
            self.sizes.update(joined.cached)
            self.policy.observe(event)
            self.policy.joined(joined)
        elif isinstance(event, ev.Woke):
            self.policy.woke(event.token)
        elif member := self.members.get(event.worker):
            self._report(member, event)

    def _submit(self, event: ev.Submitted) -> None:
        for job in event.jobs:
            self.jobs[job.id] = job
            if job.resource is not None and job.size is not None:
                self.sizes.setdefault(job.resource, job.size)
        self.policy.observe(event)
        for job in event.jobs:
            if blockers := [other for other in job.after if other in self.jobs]:
                self._blockers[job.id] = len(blockers)
                for other in blockers:
                    self._dependants.setdefault(other, []).append(job.id)
            else:
                self.policy.ready(job)

    def _report(self, member: Member, event: ev.Event) -> None:
        match event:
            case ev.Started() if event.job in member.jobs:
                member.started[event.job] = self.now
            case ev.Fetching():
                member.fetching[event.resource] = self.now
            case ev.Fetched():
                member.fetching.pop(event.resource, None)
                member.cached[event.resource] = self.sizes[event.resource] = event.size
            case ev.FetchFailed():
                member.fetching.pop(event.resource, None)
            case ev.Evicted():
                member.cached.pop(event.resource, None)
        self.policy.observe(event)
        match event:
            case ev.Finished() | ev.Failed() | ev.Cancelled() if event.job in member.jobs:
                self._end(member, event)
            case ev.Heard():
                self.policy.heard(member, event.note)
            case ev.Left():
                del self.members[member.name]
                lost = [job for job in member.jobs.values() if self._drop_copy(member, job)]
                self.policy.left(member)
                for job in lost:
                    self.policy.ready(job)

    def _end(self, member: Member, event: ev.Finished | ev.Failed | ev.Cancelled) -> None:
        job = member.jobs.pop(event.job)
        member.started.pop(job.id, None)
        unplaced = self._drop_copy(member, job)
        self.policy.freed(member, job)
        if job.id not in self.jobs:
            return
        if isinstance(event, ev.Finished):
            self._close(job, Accept(member.name, job.id))
            return
        if isinstance(event, ev.Failed):
            failed_on = self._failed_on.setdefault(job.id, [])
            failed_on.append(member.name)
            if unplaced and (not event.retry or len(failed_on) >= TRIES):
                self._close(job, GiveUp(job.id, event.reason))
                return
        if unplaced:
            self.policy.ready(job)

    def _drop_copy(self, member: Member, job: Job) -> bool:
        """Forget one copy of a job, and say whether that leaves it open and without a place."""
        copies = self.copies.get(job.id)
        if copies is None:
            return False
        copies.remove(member.name)
        if not copies:
            del self.copies[job.id]
        return not copies

    def _close(self, job: Job, verdict: Accept | GiveUp) -> None:
        del self.jobs[job.id]
        self._failed_on.pop(job.id, None)
        self._commands.append(verdict)
        for name in self.copies.pop(job.id, ()):
            self._commands.append(Cancel(name, job.id))
        for other in self._dependants.pop(job.id, ()):
            self._blockers[other] -= 1
            if not self._blockers[other]:
                del self._blockers[other]
                self.policy.ready(self.jobs[other])
