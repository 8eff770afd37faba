"""A worker that runs its jobs in the calling process: for debuggers, and for quick looks."""

import tempfile
import threading
from collections import deque
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.cache.manager import CloneManager
from repomine.execution.output import Quota
from repomine.reuse.slow.requests_and_replies import DeskReply, ToDesk
from repomine.runtime.protocol import JobFailure, RunConfig
from repomine.runtime.worker.jobs import Executor
from repomine.runtime.worker.station_driver import Duty, StationDriver
from repomine.scheduling import model
from repomine.sources.source import Login
from repomine.workflow.plan import Plan

if TYPE_CHECKING:
    from repomine.reuse.slow.desk import Desk
    from repomine.reuse.slow.line import DeskLine


class TaskRaised(BaseException):
    """Carries a task's error past all that would turn it into a failure."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class InlineWorker(StationDriver):
    """With `debug`, a task's first error ends the run. With a `quota`, each job ends when that is filled."""

    def __init__(
        self,
        config: RunConfig,
        plan: Plan,
        clones: CloneManager,
        logins: Mapping[str, Login],
        debug: bool,
        quota: Quota | None,
        has: tuple[str, ...],
        desk: "Desk | None",
    ) -> None:
        info = model.Worker("local", 1, 0, clones.budget, 0, clones.held(), has=has)
        super().__init__(config, info, clones, logins, alone=True)

        def raised(error: BaseException) -> None:
            if debug or isinstance(error, KeyboardInterrupt):
                raise TaskRaised(error)

        self._due: deque[Duty] = deque()
        self._woken = threading.Event()
        self._folder = tempfile.TemporaryDirectory(prefix="repomine-")
        self._executor = Executor(
            self._setup(lane=False),
            lambda message: self._hear(self._due[0] if self._due else None, message),
            Path(self._folder.name),
            lambda: plan,
            raised,
            quota,
            _direct_line(desk) if desk else None,
            shows_errors=True,
        )
        self._introduce(None)

    def wake(self) -> None:
        self._woken.set()

    def close(self, finished: bool = False) -> None:
        self._executor.close()
        self._folder.cleanup()
        super().close(finished)

    def _begin(self, duty: Duty) -> JobFailure | None:
        self._due.append(duty)
        return None

    def _stop(self, job: int) -> None:
        self._due = deque(duty for duty in self._due if duty.lane or duty.job.id != job)

    def _stop_fetch(self, resource: str) -> None:
        """It hears nothing while it fetches."""

    def _hand_back(self, job: int, slots: int) -> None:
        """It has one slot, so nobody could take the rest."""

    def _pass_on(self, reply: DeskReply) -> None:
        """Its line to the desk is direct."""

    def _news_due(self) -> float:
        """No job runs while news waits, so it never does."""
        return -inf if self._news else inf

    def _wait(self, seconds: float) -> bool:
        if self._due and not self._news:  # What the run has not heard yet may stop it.
            duty = self._due[0]
            request = self._request(duty, skip={}, resume=False)
            answer = self._executor.fetch(request) if duty.lane else self._executor.work(request)
            self._hear(self._due.popleft(), answer)
            return False
        woken = self._woken.wait(seconds)
        self._woken.clear()
        return woken


def _direct_line(desk: "Desk") -> "DeskLine":
    """The coordinator hears nothing while a job runs in its own thread."""
    from repomine.reuse.slow.line import DeskLine

    def poll() -> None:
        for reply in desk.replies():
            line.hear(reply)

    def send(message: ToDesk) -> None:
        desk.hear(message)
        poll()

    line = DeskLine("local", send, poll)
    return line
