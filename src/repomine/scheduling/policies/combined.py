"""A policy with an add-on, as in `sparrow+backups`."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, ClassVar

from repomine.scheduling.controller import Controller, Member
from repomine.scheduling.events import Event
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policy import Agent, Policy, PolicyError

INTERFACES = {
    1: "how arriving work enters the inbox",
    2: "the order in which jobs leave the inbox",
    3: "which worker gets a job",
    4: "whether to wait for a job's output, or to repeat or stop the job",
    5: "which output enters the outbox",
    6: "what is measured",
}


class AddOn(Policy):
    """Acts on jobs that another policy has placed. It sees all that the policy sees, but has no agent."""

    interfaces: ClassVar[tuple[int, ...]] = (4,)

    def ready(self, job: Job) -> None:
        """Placing the job is the other policy's business."""

    def wake(self, at: float, token: Any = None) -> None:
        """Use this in place of the controller's `wake`, so that the call comes back here."""
        self.controller.wake(at, _Timer(self, token))


class _Timer:
    """An add-on's token, wrapped so that it finds its way back."""

    def __init__(self, owner: AddOn, token: Any) -> None:
        self.owner = owner
        self.token = token


def combine(parts: list[tuple[str, Policy]]) -> Policy:
    """One policy from named parts. Two that decide on the same interface exclude each other."""
    for (first_name, first), (second_name, second) in combinations(parts, 2):
        shared = set(first.interfaces) & set(second.interfaces)
        if shared:
            interface = min(shared)
            raise PolicyError(
                f"{first_name} and {second_name} cannot be combined: "
                f"both decide on interface {interface}, {INTERFACES.get(interface)}"
            )
    placing = [part for _, part in parts if not isinstance(part, AddOn)]
    add_ons = [part for _, part in parts if isinstance(part, AddOn)]
    last_name, _ = parts[-1]
    if not placing:
        raise PolicyError(f"{last_name} places no jobs; add it to a policy, as in pull+{last_name}")
    if len(placing) > 1:
        raise PolicyError(f"{last_name} cannot be added: it is no subclass of AddOn")
    (base,) = placing
    return Combined(base, *add_ons) if add_ons else base


class Combined(Policy):
    """Passes each hook on to the policy and then to its add-ons. Agents and memory are the policy's alone."""

    def __init__(self, base: Policy, *add_ons: AddOn) -> None:
        self.base = base
        self.parts = (base, *add_ons)
        self.simulator_only = next((part.simulator_only for part in self.parts if part.simulator_only), None)

    def attach(self, controller: Controller) -> None:
        self.controller = controller
        for part in self.parts:
            part.attach(controller)

    def agent(self, worker: Worker) -> Agent | None:
        return self.base.agent(worker)

    def ready(self, job: Job) -> None:
        for part in self.parts:
            part.ready(job)

    def joined(self, member: Member) -> None:
        for part in self.parts:
            part.joined(member)

    def left(self, member: Member) -> None:
        for part in self.parts:
            part.left(member)

    def freed(self, member: Member, job: Job) -> None:
        for part in self.parts:
            part.freed(member, job)

    def observe(self, event: Event) -> None:
        for part in self.parts:
            part.observe(event)

    def heard(self, member: Member, note: Any) -> None:
        self.base.heard(member, note)

    def wants_size(self, job: Job) -> bool:
        return any(part.wants_size(job) for part in self.parts)

    def hinted(self, sizes: Mapping[str, float]) -> None:
        for part in self.parts:
            part.hinted(sizes)

    def woke(self, token: Any) -> None:
        if isinstance(token, _Timer):
            token.owner.woke(token.token)
        else:
            self.base.woke(token)

    def decide(self) -> None:
        for part in self.parts:
            part.decide()

    def memory(self) -> Any:
        return self.base.memory()

    def recall(self, memory: Any) -> None:
        self.base.recall(memory)
