"""A worker on the run's own machine, for the tasks that ask to run there. It gets no other job."""

import queue
import threading
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from repomine.runtime.protocol import Backlog, Down, Driver, Up
from repomine.runtime.worker.local import LocalWorker
from repomine.scheduling import events as ev
from repomine.sources.source import Source
from repomine.workflow.tasks import CLUSTER


class WithHome:
    """A cluster's `Driver`, with one more worker."""

    def __init__(self, cluster: Driver, home: LocalWorker) -> None:
        self._cluster = cluster
        self._home = home
        self._down: queue.SimpleQueue[Sequence[Down]] = queue.SimpleQueue()
        self._up: queue.Queue[list[Up] | Exception] = queue.Queue(1)
        self._closing = False
        self._thread = threading.Thread(target=self._pump, name="repomine-home", daemon=True)
        self._thread.start()

    def send(self, worker: str, messages: Sequence[Down]) -> None:
        if worker == self._home.info.name:
            self._down.put(messages)
            self._home.wake()
        else:
            self._cluster.send(worker, messages)

    def receive(self, timeout: float) -> list[Up]:
        news = [_marked_as_cluster(message) for message in self._cluster.receive(timeout)]
        with suppress(queue.Empty):
            own = self._up.get_nowait()
            if isinstance(own, Exception):
                raise own
            news += own
        return news

    def wake(self) -> None:
        self._cluster.wake()

    def readers(self, source: Source) -> tuple[str, ...] | None:
        return self._cluster.readers(source)

    def expect(self, backlog: Backlog) -> None:
        self._cluster.expect(backlog)

    def close(self, finished: bool = False) -> None:
        self._closing = True
        self._home.wake()
        with suppress(queue.Empty):
            self._up.get_nowait()
        self._thread.join()
        try:
            self._home.close(finished)
        finally:
            self._cluster.close(finished)

    def _pump(self) -> None:
        while not self._closing:
            news: list[Up] | Exception
            try:
                while not self._down.empty():
                    self._home.send(self._home.info.name, self._down.get())
                news = self._home.receive(1)
            except Exception as error:  # The run raises it, as it would on one machine.
                news = error
            if news and not self._closing:
                self._up.put(news)
                self._cluster.wake()


def _marked_as_cluster(message: Up) -> Up:
    """Ordinary jobs need `CLUSTER`, which keeps them away from the worker at home."""
    if isinstance(message, ev.Joined):
        return ev.Joined(replace(message.worker, has=(*message.worker.has, CLUSTER)))
    return message
