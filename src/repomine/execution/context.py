"""What every step of one job works with."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from repomine.execution.journal import Journal
from repomine.execution.output import Output
from repomine.execution.tally import Tally
from repomine.model.access import Access
from repomine.reuse.kept import Keeper
from repomine.workflow.plan import Plan

if TYPE_CHECKING:
    from repomine.execution.programs.calling import Programs
    from repomine.reuse.slow.line import DeskLine

PROGRAMS = "programs"
"""The folder within a slot's that tells of its commands' programs."""


class Postponed(BaseException):
    """Ends a task's call, which a later job makes again. It passes a task's `except Exception`."""


class CallCounts(Struct):
    """Calls of tasks. A batch counts once for each of its files."""

    made: int = 0
    reused: int = 0


class Watch(Protocol):
    """Whoever can end this process when a call hangs, and tell afterwards which call it was."""

    skip: Mapping[str, str]
    """The calls that have ended a process before, with the reason."""
    journal: Journal
    timeout: float | None

    def begin(self, label: str) -> None: ...
    def end(self, succeeded: bool) -> None: ...
    def paused(self) -> AbstractContextManager[None]: ...
    def notice(self, topic: str, text: str) -> None: ...

    def many_calls(self) -> AbstractContextManager[None]:
        """Wraps calls that are made side by side, in place of `begin` and `end`."""

    def stride(self, label: str) -> AbstractContextManager[None]:
        """Wraps a time in which one of those has the thread to itself."""

    def one_ended(self, succeeded: bool) -> None: ...

    def progressed(self) -> None:
        """Start the call's clock again."""

    def slots_for_rest(self) -> int:
        """How many slots could share the rest of this job. It is 0 while they have other work."""

    def raised(self, error: BaseException) -> None:
        """Hears of an error in a task, and may raise to end the run."""


@dataclass
class JobContext:
    plan: Plan
    access: Access
    output: Output
    watch: Watch
    keeper: Keeper
    line: "DeskLine | None" = None
    """Where the workflow has slow steps."""
    programs: "Programs | None" = None
    """Where it has commands."""
    calls: CallCounts = field(default_factory=CallCounts)
    tally: Tally = field(default_factory=Tally)
