"""The controller: events and the time go in, commands come out.

A job is open from its submission until its verdict, which is one `Accept` or one `GiveUp`. While it is open,
it waits for other jobs, or is with the policy, or has copies on workers. The first copy to finish is
accepted, and the others are cancelled. When the last copy is lost, the job goes back to the policy. So a
policy may repeat or move any job, and cannot make a result count twice.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Abandon, Accept, Assign, Cancel, Command, GiveUp, Tell, Wake
from repomine.scheduling.model import Job, Restriction, Worker
from repomine.scheduling.policy import Policy

TRIES = 4
"""How often a job may fail for a passing reason before it is given up."""


class FlowError(ValueError):
    """A move against the flow from inbox to worker to outbox."""


class Member:
    """The controller's view of one worker."""

    __slots__ = ("cached", "fetching", "info", "jobs", "name", "receiving", "started")

    def __init__(self, info: Worker) -> None:
        self.info = info
        self.name = info.name
        self.cached = dict(info.cached)
        self.fetching: dict[str, float] = {}
        """The resources on their way, with the time when each fetch began."""
        self.receiving: dict[str, ev.Receiving] = {}
        """The latest word of those that have told their progress."""
        self.jobs: dict[int, Job] = {}
        """Assigned here and not yet reported back, in order."""
        self.started: dict[int, float] = {}
        """Those of them that are being worked on, with the time when each began."""


class Controller:
    """Tracks jobs and workers for a policy, and accepts each job's result exactly once."""

    def __init__(self, policy: Policy, seed: int = 0, index: int = 0) -> None:
        self.policy = policy
        self.index = index
        """Which one this is, where several controllers share the workers."""
        self.random = Random(seed)
        self.now = 0.0
        self.members: dict[str, Member] = {}
        self.jobs: dict[int, Job] = {}
        """Submitted, and neither accepted nor given up."""
        self.copies: dict[int, list[str]] = {}
        """The workers on which each placed job is."""
        self.sizes: dict[str, float] = {}
        """The bytes of each resource, measured or else hinted."""
        self.commands: list[Command] = []
        """What has been decided so far about the current group of events."""
        self._roster: list[Member] = []
        """The members as a list, which `eligible` can hand out without copying."""
        self._failed_on: dict[int, list[str]] = {}
        """For each open job that has failed, the worker of each failure."""
        self._restricted: Counter[Restriction] = Counter()
        """How many open jobs have each restriction."""
        self._admitted: dict[Restriction, list[Member]] = {}
        """The members that each restriction admits, kept until a worker joins or leaves."""
        self._blockers: dict[int, int] = {}
        """For each job that must come after others, how many of those are open."""
        self._dependants: dict[int, list[int]] = {}
        """For each job, those that wait for it."""
        policy.attach(self)

    def handle(self, events: Iterable[ev.Event | ev.Hinted], now: float) -> list[Command]:
        """The one door. Events from a worker that is not a member are late, and ignored."""
        self.now = now
        policy = self.policy
        # The simulator spends its time here: the commonest events come first, and `match` is too slow.
        for event in events:
            if type(event) is ev.Started:
                member = self.members.get(event.worker)
                if member:
                    if event.job in member.jobs:
                        member.started[event.job] = now
                    policy.observe(event)
            elif type(event) is ev.Finished:
                member = self.members.get(event.worker)
                if member:
                    self._end_copy(member, event)
            elif type(event) is ev.Heard:
                member = self.members.get(event.worker)
                if member:
                    policy.observe(event)
                    policy.heard(member, event.note)
            elif isinstance(event, ev.Joined):
                self._join(event)
            elif isinstance(event, ev.Woke):
                policy.woke(event.token)
            elif isinstance(event, ev.Submitted):
                self._submit(event)
            elif isinstance(event, ev.Hinted):
                policy.hinted(event.sizes)
            elif event.worker in self.members:
                self._take_report(self.members[event.worker], event)
        policy.decide()
        commands = self.commands
        self.commands = []
        return commands

    def can_run(self, member: Member, job: Job) -> bool:
        """Whether the job may go to this worker now. Ask for every job, and again when workers change.

        A job that has failed goes next to a worker on which it has failed least often.
        """
        restriction = job.restriction
        if restriction and not restriction.admits(member.info):
            return False
        failed_on = self._failed_on.get(job.id)
        if not failed_on or member.name not in failed_on:
            return True
        failures_here = failed_on.count(member.name)
        return all(failed_on.count(other.name) >= failures_here for other in self._suited(restriction))

    def eligible(self, job: Job) -> Sequence[Member]:
        """The members that `can_run` the job. For most jobs that is all of them, and costs nothing."""
        suited = self._suited(job.restriction)
        if job.id not in self._failed_on:
            return suited
        return [member for member in suited if self.can_run(member, job)]

    def waiting_for(self) -> dict[Restriction, int]:
        """The kinds of worker that open jobs need and that are not there, each with its number of jobs."""
        return {
            restriction: jobs
            for restriction, jobs in self._restricted.items()
            if jobs and not self._suited(restriction)
        }

    def assign(self, member: Member, job: Job) -> None:
        """Queue a job on a worker. On a second worker it is a backup: the first to finish counts."""
        job_id = job.id
        if job_id not in self.jobs:
            raise FlowError(f"the policy cannot assign job {job_id}, which is not in the inbox, or has ended")
        if job_id in self._blockers:
            raise FlowError(f"the policy cannot assign job {job_id}, which waits for other jobs")
        if job_id in member.jobs:
            raise FlowError(f"the policy cannot assign job {job_id} to {member.name}, which has it already")
        restriction = job.restriction
        if restriction and not restriction.admits(member.info):
            raise FlowError(f"the policy cannot assign job {job_id} to {member.name}, which cannot run it")
        member.jobs[job_id] = job
        if job_id in self.copies:
            self.copies[job_id].append(member.name)
        else:
            self.copies[job_id] = [member.name]
        self.commands.append(Assign(member.name, job))

    def cancel(self, member: Member, job: Job) -> None:
        """Ask a worker to drop a job. It stays there until the worker answers."""
        self.commands.append(Cancel(member.name, job.id))

    def abandon(self, member: Member, resource: str) -> None:
        """Ask a worker to stop a fetch that none of its jobs waits for. Otherwise it runs to its end."""
        self.commands.append(Abandon(member.name, resource))

    def tell(self, member: Member, note: Any) -> None:
        self.commands.append(Tell(member.name, note))

    def wake(self, at: float, token: Any = None) -> None:
        self.commands.append(Wake(at, token))

    def _suited(self, restriction: Restriction | None) -> list[Member]:
        if restriction is None:
            return self._roster
        if restriction not in self._admitted:
            self._admitted[restriction] = [
                member for member in self._roster if restriction.admits(member.info)
            ]
        return self._admitted[restriction]

    def _join(self, event: ev.Joined) -> None:
        name = event.worker.name
        if name in self.members:
            self._leave(self.members[name], ev.Left(name))
        member = Member(event.worker)
        self.members[name] = member
        self._roster.append(member)
        self._admitted.clear()
        self.sizes.update(member.cached)
        self.policy.observe(event)
        self.policy.joined(member)

    def _leave(self, member: Member, event: ev.Left) -> None:
        self.policy.observe(event)
        del self.members[member.name]
        self._roster.remove(member)
        self._admitted.clear()
        lost = []
        for job in member.jobs.values():
            if self._drop_copy(member, job):
                lost.append(job)
        self.policy.left(member)
        for job in lost:
            self.policy.ready(job)

    def _submit(self, event: ev.Submitted) -> None:
        for job in event.jobs:
            if job.id in self.jobs:
                raise FlowError(f"job {job.id} is in the inbox already")
            self.jobs[job.id] = job
            restriction = job.restriction
            if restriction:
                self._restricted[restriction] += 1
            if job.resource is not None and job.size is not None:
                self.sizes.setdefault(job.resource, job.size)
        self.policy.observe(event)
        for job in event.jobs:
            if job.after and any(earlier in self.jobs for earlier in job.after):
                self._hold_back(job)
            else:
                self.policy.ready(job)

    def _hold_back(self, job: Job) -> None:
        blockers = [earlier for earlier in job.after if earlier in self.jobs]
        self._blockers[job.id] = len(blockers)
        for blocker in blockers:
            self._dependants.setdefault(blocker, []).append(job.id)

    def _take_report(self, member: Member, event: ev.Event) -> None:
        match event:
            case ev.Fetching():
                member.fetching[event.resource] = self.now
            case ev.Receiving() if event.resource in member.fetching:
                member.receiving[event.resource] = event
            case ev.Fetched() | ev.FetchFailed():
                member.fetching.pop(event.resource, None)
                member.receiving.pop(event.resource, None)
                if isinstance(event, ev.Fetched):
                    member.cached[event.resource] = self.sizes[event.resource] = event.size
            case ev.Grew() if event.resource in member.cached:
                member.cached[event.resource] = self.sizes[event.resource] = event.size
            case ev.Evicted():
                member.cached.pop(event.resource, None)
            case ev.Failed() | ev.Cancelled():
                self._end_copy(member, event)
                return
            case ev.Left():
                self._leave(member, event)
                return
        self.policy.observe(event)

    def _end_copy(self, member: Member, event: ev.Finished | ev.Failed | ev.Cancelled) -> None:
        self.policy.observe(event)
        job = member.jobs.pop(event.job, None)
        if job is None:
            return
        member.started.pop(job.id, None)
        unplaced = self._drop_copy(member, job)
        if job.id in self.jobs:
            if type(event) is ev.Finished:
                self._close(member, job, Accept(member.name, job.id))
                return
            if type(event) is ev.Failed:
                failed_on = self._failed_on.setdefault(job.id, [])
                failed_on.append(member.name)
                if unplaced and (not event.retry or len(failed_on) >= TRIES):
                    self._close(member, job, GiveUp(job.id, event.reason))
                    return
        self.policy.freed(member, job)
        if unplaced:
            self.policy.ready(job)

    def _drop_copy(self, member: Member, job: Job) -> bool:
        """Forget one copy of a job, and say whether that leaves it open and without a place."""
        copies = self.copies.pop(job.id, None)
        if copies is None:
            return False
        if len(copies) == 1:
            return True
        copies.remove(member.name)
        self.copies[job.id] = copies
        return False

    def _close(self, member: Member, job: Job, verdict: Accept | GiveUp) -> None:
        job_id = job.id
        self.policy.freed(member, job)
        del self.jobs[job_id]
        self.commands.append(verdict)
        restriction = job.restriction
        if restriction:
            self._restricted[restriction] -= 1
        if job_id in self._failed_on:
            del self._failed_on[job_id]
        if job_id in self.copies:
            self.commands += [Cancel(name, job_id) for name in self.copies.pop(job_id)]
        if job_id in self._dependants:
            self._release_dependants(job_id)

    def _release_dependants(self, job_id: int) -> None:
        for dependant in self._dependants.pop(job_id):
            self._blockers[dependant] -= 1
            if not self._blockers[dependant]:
                del self._blockers[dependant]
                self.policy.ready(self.jobs[dependant])
