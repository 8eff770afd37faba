"""A run's side of its links: it calls every worker that the hub lists, and calls again after a break."""

import asyncio
import pickle
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import msgspec
from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError

from repomine import __version__
from repomine.errors import RunError, UsageError
from repomine.runtime.cluster import host, hub
from repomine.runtime.cluster.link import PULSE, SILENCE, Gate, WorkerLink, encode, hear
from repomine.runtime.cluster.messages import Farewell, Offer, mismatch
from repomine.runtime.protocol import Backlog, Unfit, Up
from repomine.scheduling import events as ev

OTHER_HUB = f"the scheduler runs another version of repomine than {__version__}: install the same on both"
_SECOND_CHANCE = 15.0
"""Seconds after which an unfit worker is tried again: its package may have been installed."""
_GONE = 2 * SILENCE
"""Seconds after which a scheduler of the user's counts as gone for good."""
_REPORTS = 0.25
"""Seconds between two reports of the backlog."""


class Delivery(NamedTuple):
    link: WorkerLink
    messages: list[Up]
    size: int = 0


class Way(NamedTuple):
    address: str
    security: Security
    ours: bool
    """Whether `repomine cluster start` started it."""

    def gate(self) -> Gate:
        return Gate(self.address, self.security.get_connection_args("client"))

    def trouble(self, error: OSError) -> str:
        if isinstance(error, FatalCommClosedError):
            return f"the scheduler at {self.address} has other credentials: copy its cluster file again"
        trouble = f"no scheduler answers at {self.address}"
        if self.ours:
            trouble += (
                ": is `repomine cluster start` running there, with a --host that this machine can reach?"
            )
        return trouble


class Members:
    """Lives in one event loop. `vet` says why a worker must not join, and `deliver` gets what they send."""

    def __init__(
        self,
        way: Callable[[], Way],
        offer: Offer,
        vet: Callable[[Gate, str], Awaitable[str | None]],
        deliver: Callable[[Delivery], None],
        say: Callable[[str], None],
    ) -> None:
        self._find_way = way
        self._offer = encode(offer)
        self._vet = vet
        self._deliver = deliver
        self._say = say
        self.way = way()
        self.gate = self.way.gate()
        self.links: dict[str, WorkerLink] = {}
        """Those who have joined."""
        self.unfit: dict[str, str] = {}
        self.reached = False
        self.backlog = Backlog(jobs=1, seconds=0.0, busy=[])
        self._cards: dict[str, dict[str, str]] = {}
        self._strangers: list[str] = []
        """The addresses of Dask's workers that do not answer calls yet."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._ever_joined: set[str] = set()
        self._ending = False
        self._client: Any = None

    @property
    def settled(self) -> bool:
        """Whether every worker that is there has joined or proved unfit."""
        there = (*self._cards, *self._strangers)
        return self.reached and all(name in self.links or name in self.unfit for name in there)

    async def watch(self) -> None:
        """Ends only with an error, or by being cancelled."""
        ever_reached = False
        lost_at = 0.0
        while True:
            try:
                async with self._installed(), self.gate.dial("watch") as comm, self._reporting():
                    while (roster := await hear(comm)) is not None:
                        if ever_reached and not self.reached:
                            self._say("The scheduler is back.")
                        ever_reached = True
                        self.reached = True
                        self._meet(roster["cards"], roster["strangers"])
                raise UsageError(OTHER_HUB)
            except OSError as error:
                if not ever_reached:
                    raise UsageError(self.way.trouble(error)) from None
                if self.reached:
                    lost_at = time.monotonic()
                    self._say(
                        f"Waiting for the scheduler at {self.way.address}, which has stopped answering."
                    )
                if not self.way.ours and time.monotonic() - lost_at > _GONE:
                    raise RunError(
                        f"Dask's scheduler at {self.way.address} is gone. "
                        "Nothing is lost: the same call with another cluster goes on from here"
                    ) from None
                self.reached = False
                self._cards = {}
                self._strangers = []
                await asyncio.sleep(0.2)
                with suppress(UsageError):  # A restart may have written another address.
                    self.way = self._find_way()
                    self.gate = self.way.gate()

    async def leave(self, finished: bool) -> None:
        self._ending = True
        parting = [self._tasks[name] for name in self.links]
        for link in list(self.links.values()):
            await link.send(encode(Farewell(finished)))
        if parting:
            await asyncio.wait(parting, timeout=PULSE)

    def _meet(self, cards: dict[str, dict[str, str]], strangers: list[str]) -> None:
        self._cards = cards
        self._strangers = strangers
        for name, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[name]
                task.result()
        for name in (*cards, *strangers):
            if name not in self._tasks:
                work = self._keep(name) if name in cards else self._enlist(name)
                self._tasks[name] = asyncio.create_task(work)

    async def _keep(self, name: str) -> None:
        while (card := self._cards.get(name)) and not self._ending:
            reason = None
            with suppress(OSError):
                reason = mismatch(card) or await self._vet(self.gate, name) or await self._session(name)
            if reason:
                self._refuse(name, reason)
            until = time.monotonic() + (_SECOND_CHANCE if reason else 0.2)
            while self._cards.get(name) == card and time.monotonic() < until and not self._ending:
                await asyncio.sleep(0.1)

    async def _session(self, name: str) -> str | None:
        """One life of a worker in this run. Returns the reason if it proved unfit."""
        async with self.gate.dial("call", worker=name) as comm, WorkerLink.over(comm) as link:
            await link.send(self._offer)
            try:
                while True:
                    data = await link.receive()
                    messages = pickle.loads(data)
                    if isinstance(messages, Farewell):
                        break
                    for message in messages:
                        if isinstance(message, Unfit):
                            return message.reason
                        if isinstance(message, ev.Joined):
                            self._joined(name, link)
                    self._deliver(Delivery(link, messages, len(data)))
            finally:
                if self.links.pop(name, None) and not self._ending:
                    self._deliver(Delivery(link, [ev.Left(name)]))
                    self._say(f"Lost worker {name}; its jobs go to the others.")
        return None

    def _joined(self, name: str, link: WorkerLink) -> None:
        was_unfit = self.unfit.pop(name, None)
        if was_unfit or name in self._ever_joined:
            self._say(f"Worker {name} is back.")
        self._ever_joined.add(name)
        self.links[name] = link

    def _refuse(self, name: str, reason: str) -> None:
        if self.unfit.get(name) != reason:
            self._say(f"Worker {name} cannot take part: {reason}")
        self.unfit[name] = reason

    @asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        """Let Dask see the run, which has no task of Dask's."""

        async def report() -> None:
            while True:
                with suppress(OSError):
                    async with self.gate.dial("backlog") as comm:
                        while True:
                            await comm.write(msgspec.to_builtins(self.backlog))
                            await asyncio.sleep(_REPORTS)
                await asyncio.sleep(PULSE)

        task = asyncio.create_task(report())
        try:
            yield
        finally:
            task.cancel()

    @asynccontextmanager
    async def _installed(self) -> AsyncIterator[None]:
        """Put the hub into a scheduler of the user's. Their own client belongs to another event loop."""
        if self.way.ours:
            yield
            return
        self._client = Client(
            self.way.address,
            security=self.way.security,
            asynchronous=True,
            set_as_default=False,
            timeout=SILENCE,
        )
        async with self._client:
            try:
                await self._client.run_on_scheduler(hub.install)
            except OSError:
                raise
            except Exception as error:
                raise UsageError(f"Dask's scheduler cannot load repomine: {_remedy(error)}") from None
            yield

    async def _enlist(self, address: str) -> None:
        while address in self._strangers:
            try:
                async with asyncio.timeout(SILENCE):
                    await self._client.run(host.enlist, workers=[address])
            except OSError:
                pass
            except Exception as error:
                if address in self._strangers:
                    self._refuse(address, _remedy(error))
                await asyncio.sleep(_SECOND_CHANCE)
            await asyncio.sleep(PULSE)


def _remedy(error: Exception) -> str:
    return f"{error}. Install repomine {__version__} there, with its extra `cluster`."
