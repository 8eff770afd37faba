"""Many independent controllers on the same workers, behind one controller's door."""

import copy
from collections import defaultdict
from collections.abc import Iterable

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Command, Wake
from repomine.scheduling.controller import Controller
from repomine.scheduling.model import Job
from repomine.scheduling.policy import Policy


class Federation:
    """Batches are dealt out in turn. A controller hears of every worker, but only of its own jobs."""

    def __init__(self, policy: Policy, seed: int, count: int) -> None:
        policies = [policy, *(copy.deepcopy(policy) for _ in range(count - 1))]
        self._controllers = [
            Controller(own_policy, seed * count + number, number)
            for number, own_policy in enumerate(policies)
        ]
        self._owners: dict[int, int] = {}
        """The number of each job's controller."""

    def handle(self, events: Iterable[ev.Event], now: float) -> list[Command]:
        commands: list[Command] = []
        for owner, inbox in self._route(events).items():
            for command in self._controllers[owner].handle(inbox, now):
                if isinstance(command, Wake):
                    # The token comes back in `Woke`, and then says whose alarm it was.
                    commands.append(Wake(command.at, (owner, command.token)))
                else:
                    commands.append(command)
        return commands

    def _route(self, events: Iterable[ev.Event]) -> dict[int, list[ev.Event]]:
        """What each controller is to hear."""
        inboxes: dict[int, list[ev.Event]] = defaultdict(list)
        for event in events:
            if isinstance(event, (ev.Started, ev.Finished, ev.Failed, ev.Cancelled)):
                inboxes[self._owners[event.job]].append(event)
            elif isinstance(event, ev.Heard):
                inboxes[event.to].append(event)
            elif isinstance(event, ev.Woke):
                owner, token = event.token
                inboxes[owner].append(ev.Woke(token))
            elif isinstance(event, ev.Submitted):
                for owner, jobs in self._deal(event.jobs).items():
                    inboxes[owner].append(ev.Submitted(jobs))
            else:
                for owner in range(len(self._controllers)):
                    inboxes[owner].append(event)
        return inboxes

    def _deal(self, jobs: list[Job]) -> dict[int, list[Job]]:
        shares: dict[int, list[Job]] = defaultdict(list)
        for job in jobs:
            owner = job.batch % len(self._controllers)
            self._owners[job.id] = owner
            shares[owner].append(job)
        return shares
