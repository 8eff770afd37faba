"""The `Driver` for a cluster. Its links live in an event loop, in a thread of their own."""

import asyncio
import os
import queue
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from repomine.errors import UsageError
from repomine.runtime.cluster import cluster_file, libraries
from repomine.runtime.cluster.link import WorkerLink
from repomine.runtime.cluster.members import Delivery, Members, Way
from repomine.runtime.cluster.messages import WINDOW, Offer, Taken
from repomine.runtime.cluster.paths import LocalRepos, paths_of
from repomine.runtime.protocol import Backlog, Down, Notice, RunConfig, Up
from repomine.scheduling import events as ev
from repomine.sources.source import Source
from repomine.workflow.plan import Plan

_STRAGGLERS = 5.0
"""How many seconds the start waits for the other workers once one is ready, so that the plan has them."""
_T = TypeVar("_T")


def connect(
    cluster: Any, plan: Plan, config: RunConfig, sources: Sequence[Source], say: Callable[[str], None]
) -> "Cluster":
    """Reach a cluster by its file or its `Client`, and wait for a worker."""

    def way() -> Way:
        if isinstance(cluster, str | os.PathLike):
            found = cluster_file.read(Path(cluster))
            return Way(found.address, found.security(), ours=True)
        address = getattr(cluster, "scheduler_address", None)
        address = address or getattr(getattr(cluster, "scheduler", None), "address", None)
        if not address:
            raise UsageError("cluster must be the path of a cluster file, or an open Dask client")
        return Way(address, cluster.security, ours=False)

    driver = Cluster(way, Offer(config, libraries.used(plan)), sources, say)
    try:
        driver.gather()
    except BaseException:
        driver.close()
        raise
    return driver


class Cluster:
    def __init__(
        self, way: Callable[[], Way], offer: Offer, sources: Sequence[Source], say: Callable[[str], None]
    ) -> None:
        self._say = say
        self._arrived: queue.SimpleQueue[Delivery | None] = queue.SimpleQueue()
        self._paths = LocalRepos(sources)
        self._members = Members(way, offer, self._paths.vet, self._arrived.put, say)
        self._links: dict[str, WorkerLink] = {}
        """The workers as the coordinator knows them, so that no message reaches a later life of one."""
        self._taken: dict[WorkerLink, int] = {}
        """The bytes that each worker has not yet been told were taken."""
        self._readers: dict[str, tuple[str, ...] | None] = {}
        """By path."""
        self._awaited = ""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="repomine-cluster", daemon=True)
        self._thread.start()
        self._watching = asyncio.run_coroutine_threadsafe(self._members.watch(), self._loop)

    def gather(self) -> None:
        """Wait for one worker, and a little longer for the others that are there."""
        members = self._members
        first_joined = None
        while not (members.links and members.settled):
            self._check()
            if members.links and first_joined is None:
                first_joined = time.monotonic()
            if first_joined is not None and time.monotonic() - first_joined > _STRAGGLERS:
                return
            time.sleep(0.01)

    def send(self, worker: str, messages: Sequence[Down]) -> None:
        link = self._links.get(worker)
        if link:
            link.post(self._loop, messages)

    def receive(self, timeout: float) -> list[Up]:
        self._check()
        batches = []
        with suppress(queue.Empty):
            batches.append(self._arrived.get(timeout=timeout))
            batches += [self._arrived.get_nowait() for _ in range(self._arrived.qsize())]
        news: list[Up] = []
        for link, messages, size in filter(None, batches):
            news += messages
            self._taken[link] = self._taken.get(link, 0) + size
            if self._taken[link] > WINDOW / 8:
                link.post(self._loop, Taken(self._taken.pop(link)))
            for message in messages:
                if isinstance(message, ev.Joined):
                    self._links[message.worker.name] = link
                    self._readers.clear()
                elif isinstance(message, ev.Left):
                    del self._links[message.worker]
                    self._taken.pop(link, None)
                elif isinstance(message, ev.Failed) and message.reason == "the disk is full":
                    text = f"The disk of worker {message.worker} is full; other workers get those jobs."
                    news.append(Notice(text, text))
        return news

    def wake(self) -> None:
        self._arrived.put(None)

    def readers(self, source: Source) -> tuple[str, ...] | None:
        limits = [able for able in map(self._readers_of, paths_of(source)) if able is not None]
        if not limits:
            return None
        return tuple(name for name in limits[0] if all(name in able for able in limits))

    def _readers_of(self, path: str) -> tuple[str, ...] | None:
        while path not in self._readers:
            if not self._members.links:
                self.gather()
            try:
                self._readers[path] = self._wait(self._paths.readers(path, self._members))
            except OSError:  # A worker left as it was asked.
                time.sleep(0.2)
        return self._readers[path]

    def expect(self, backlog: Backlog) -> None:
        self._members.backlog = backlog

    def close(self, finished: bool = False) -> None:
        try:
            self._wait(self._end(finished))
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _end(self, finished: bool) -> None:
        self._watching.cancel()
        await self._members.leave(finished)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        if tasks:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)

    def _wait(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _check(self) -> None:
        """Raise what ended the watch, and say what the run waits for."""
        if self._watching.done():
            self._watching.result()
        members = self._members
        if not members.settled:
            return
        if members.links:
            awaited = self._paths.awaited(members.links)
        else:
            which = "that can take part" if members.unfit else f"to join {members.way.address}"
            how = ": start one with `repomine worker FILE`" if members.way.ours else ""
            awaited = f"Waiting for a worker {which}{how}."
        if awaited and awaited != self._awaited:
            self._say(awaited)
        self._awaited = awaited
