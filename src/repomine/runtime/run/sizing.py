"""Asks the forges how large the repositories are, beside the first fetches. The run never waits for it."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.scheduling.model import Job
from repomine.sources.source import Source
from repomine.sources.tokens import has_token

if TYPE_CHECKING:
    from repomine.sources.forges.sizes import ForgeSizes


class Sizing:
    """A thread of its own does the asking. It starts with the first repository that is worth it."""

    def __init__(self, wake: Callable[[], None], enabled: bool) -> None:
        self._wake = wake
        self._environ = dict(os.environ)
        self._may_ask = enabled and has_token(self._environ)
        self._noted: dict[str, tuple[Job, Source]] = {}
        """By key, the repositories that have come since the last `ask`."""
        self._questions: queue.SimpleQueue[list[Source]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[ev.Hinted] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        self._waking = threading.Lock()

    def note(self, job: Job, source: Source) -> None:
        if self._may_ask and job.parent is None and not (source.local or source.archives):
            self._noted[source.key] = (job, source)

    def ask(self, controller: Controller) -> None:
        """Call it after the policy has decided. If it has placed every job, a size would change nothing."""
        # Workers tell the sizes of their clones when they join.
        if not self._noted or not controller.members:
            return
        policy = controller.policy
        wanted = [(job, source) for job, source in self._noted.values() if policy.wants_size(job)]
        self._noted = {}
        if not any(job.id in controller.jobs and job.id not in controller.copies for job, _ in wanted):
            return
        self._questions.put([source for _, source in wanted])
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, daemon=True)
            self._thread.start()

    def answers(self) -> list[ev.Hinted]:
        return [self._answers.get() for _ in range(self._answers.qsize())]

    def close(self) -> None:
        """A request under way is left behind, and then wakes nobody."""
        with self._waking:
            self._stopped.set()
        self._questions.put([])

    def _serve(self) -> None:
        from repomine.sources.forges.sizes import ForgeSizes

        with suppress(OSError):
            forges = ForgeSizes(self._environ)
            while not self._stopped.is_set():
                self._ask_all(forges, self._gathered())

    def _gathered(self) -> list[Source]:
        """Repositories that came one by one during the last request share the next."""
        sources = self._questions.get()
        while not self._questions.empty():
            sources += self._questions.get()
        return [] if self._stopped.is_set() else sources

    def _ask_all(self, forges: "ForgeSizes", sources: list[Source]) -> None:
        began = time.monotonic()
        for sizes in forges.of(sources):
            self._tell(sizes)
            # GitHub limits the share of the time that it spends on one user, so rest as long again.
            if self._stopped.wait(time.monotonic() - began):
                return
            began = time.monotonic()

    def _tell(self, sizes: dict[str, float]) -> None:
        with self._waking:
            if sizes and not self._stopped.is_set():
                self._answers.put(ev.Hinted(sizes))
                self._wake()
