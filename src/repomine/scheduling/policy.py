"""What a scheduling policy is. Subclass `Policy`, and `Agent` if it has a half on the workers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from collections.abc import Mapping

    from repomine.scheduling.controller import Controller, Member
    from repomine.scheduling.events import Event
    from repomine.scheduling.model import Job, Worker
    from repomine.scheduling.station import Station


class PolicyError(ValueError):
    """The policy that was asked for cannot be made."""


class Policy:
    """Places jobs by calling its controller's `assign`, `cancel`, `abandon`, `tell` and `wake`.

    Every hook runs after the controller has updated its own view.
    """

    interfaces: ClassVar[tuple[int, ...]] = (2, 3)
    """The interfaces of the warehouse model on which the policy decides: 2 is the order in which jobs
    leave the inbox, 3 their placement, and 4 whether to wait for an output or to repeat or stop the job."""
    simulator_only: str | None = None
    """Why the policy cannot serve a real run, if it cannot."""
    controller: Controller

    def attach(self, controller: Controller) -> None:
        self.controller = controller

    def agent(self, worker: Worker) -> Agent | None:
        """Make the policy's half for a worker. It is pickled, so it must not refer to the policy."""
        return None

    def ready(self, job: Job) -> None:
        """A job needs a place: it is new, or its last copy was lost, failed or cancelled."""
        raise NotImplementedError

    def joined(self, member: Member) -> None:
        """A worker has joined."""

    def left(self, member: Member) -> None:
        """A worker is gone. Its jobs come back through `ready`."""

    def freed(self, member: Member, job: Job) -> None:
        """A job is off a worker that lives on: it finished, failed or was dropped."""

    def observe(self, event: Event) -> None:
        """Sees every event, to learn from it. A finished job is still in `controller.jobs`."""

    def heard(self, member: Member, note: Any) -> None:
        """The policy's half on a worker has said something."""

    def wants_size(self, job: Job) -> bool:
        """Whether a real run should ask the forge how large this job's repository is."""
        return False

    def hinted(self, sizes: Mapping[str, float]) -> None:
        """A forge has told the bytes of these resources. Our clones differ from them by some factor."""

    def woke(self, token: Any) -> None:
        """A time asked for with `wake` has come."""

    def decide(self) -> None:
        """Runs once after each group of events."""

    def memory(self) -> Any:
        """What is worth keeping for the next run, as JSON data."""
        return None

    def recall(self, memory: Any) -> None:
        """Start from an earlier run's `memory()`."""


class Agent:
    """A policy's half on one worker. It reads its station and calls `say` and `wake` on it."""

    many_controllers: ClassVar[bool] = False
    """Whether it can serve several controllers, saying each note `to` the one that it is for."""
    station: Station

    def attach(self, station: Station) -> None:
        self.station = station

    def heard(self, note: Any) -> None:
        """The policy has said something."""

    def observe(self, event: Event) -> None:
        """Sees each event that its station reports, to learn from it."""

    def woke(self, token: Any) -> None:
        """A time asked for with `wake` has come."""

    def decide(self) -> None:
        """Runs when the worker starts, and after everything that happens to it."""
