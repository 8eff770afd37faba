"""The part in Dask's scheduler. It handles plain data only, so it can list workers of any version.

Each connection names its role. A worker waits in a `lobby`. A run's `call` gets a ticket, which the hub
passes to that lobby. The worker then opens an `answer` with the ticket, and the hub relays between the
call and the answer. A run also has a `watch` on who is there, and reports its `backlog`.
"""

import asyncio
import itertools
import uuid
from contextlib import suppress
from math import ceil
from statistics import fmean
from typing import Any, NamedTuple

import dask
from dask.utils import parse_timedelta
from distributed import Scheduler, SchedulerPlugin
from distributed.comm.core import Comm
from distributed.core import Status
from distributed.scheduler import WorkerState

from repomine.runtime.cluster.link import OPERATION, PULSE, SILENCE, hear


class _Lobby(NamedTuple):
    """A worker's standing connection, on which it is told of calls."""

    comm: Comm
    card: dict[str, Any]


class _PendingRequest(NamedTuple):
    caller: Comm
    answer: asyncio.Future[Comm]


def install(dask_scheduler: Scheduler, ours: bool = False) -> None:
    """With `ours`, every Dask worker comes to the hub by itself."""
    if OPERATION not in dask_scheduler.handlers:
        hub = Hub(dask_scheduler, ours)
        dask_scheduler.add_plugin(hub, name=OPERATION)
        dask_scheduler.handlers[OPERATION] = hub.serve
        dask_scheduler.handlers["adaptive_target"] = hub.adaptive_target


class Hub(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler, ours: bool) -> None:
        self._scheduler = scheduler
        self._ours = ours
        self._lobbies: dict[str, _Lobby] = {}
        self._calls: dict[str, _PendingRequest] = {}
        """By ticket."""
        self._changed = asyncio.Event()
        self._backlogs: dict[Comm, dict[str, Any]] = {}
        """The latest `Backlog` of each run."""

    def adaptive_target(self, target_duration: float | str | None = None) -> int:
        """Dask's own rule, with the runs' jobs for tasks: enough workers to end within the duration."""
        scheduler = self._scheduler
        runs = self._backlogs.values()
        duration = parse_timedelta(target_duration or dask.config.get("distributed.adaptive.target-duration"))
        slots = sum(max(1, min(run["jobs"], run["seconds"] / duration)) for run in runs)
        threads = fmean([worker.nthreads for worker in scheduler.workers.values()] or [1])
        return max(ceil(slots / threads), scheduler.adaptive_target(duration))

    def valid_workers_downscaling(
        self, scheduler: Scheduler, workers: list[WorkerState]
    ) -> list[WorkerState]:
        names = {name for run in self._backlogs.values() for name in run["busy"]}
        busy = {lobby.card["address"] for name, lobby in self._lobbies.items() if name in names}
        return [worker for worker in workers if worker.address not in busy]

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._announce()

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        for lobby in self._lobbies.values():
            if lobby.card["address"] == worker:
                lobby.comm.abort()
        self._announce()

    async def serve(self, comm: Comm, role: str, **details: Any) -> Status:
        roles: dict[str, Any] = {
            "watch": self._watch,
            "backlog": self._backlog,
            "lobby": self._lobby,
            "call": self._call,
            "answer": self._answer,
        }
        try:
            with suppress(OSError):
                await roles[role](comm, **details)
        finally:
            comm.abort()
        return Status.dont_reply

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _watch(self, comm: Comm) -> None:
        """Tell who is here, at each change and as a sign of life."""
        while True:
            changed = self._changed
            cards = {name: lobby.card for name, lobby in self._lobbies.items()}
            known = {card["address"] for card in cards.values()}
            strangers = (
                [] if self._ours else [address for address in self._scheduler.workers if address not in known]
            )
            await comm.write({"cards": cards, "strangers": strangers})
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), PULSE)
            await asyncio.sleep(0.02)  # Many workers may arrive at once.

    async def _backlog(self, comm: Comm) -> None:
        try:
            while True:
                self._backlogs[comm] = await hear(comm, 8 * SILENCE)
                self._scheduler.idle_since = None
        finally:
            self._backlogs.pop(comm, None)

    def _name_for(self, card: dict[str, Any]) -> str:
        # A worker that comes back may find its old connection not yet timed out, and keeps its name.
        for name, lobby in self._lobbies.items():
            if lobby.card["id"] == card["id"]:
                return name
        name = str(card["name"])
        numbers = itertools.count(2)
        while name in self._lobbies:
            name = f"{card['name']}-{next(numbers)}"
        return name

    async def _lobby(self, comm: Comm, card: dict[str, Any]) -> None:
        name = self._name_for(card)
        lobby = _Lobby(comm, card)
        self._lobbies[name] = lobby
        try:
            await comm.write(name)
            self._announce()
            while True:
                await comm.write(await hear(comm))
        finally:
            if self._lobbies.get(name) is lobby:
                del self._lobbies[name]
                self._announce()

    async def _call(self, comm: Comm, worker: str) -> None:
        if worker not in self._lobbies:
            return
        ticket = uuid.uuid4().hex
        call = _PendingRequest(caller=comm, answer=asyncio.Future())
        self._calls[ticket] = call
        try:
            await self._lobbies[worker].comm.write(ticket)
            other = await asyncio.wait_for(call.answer, SILENCE)
        finally:
            del self._calls[ticket]
        await _relay(comm, other)

    async def _answer(self, comm: Comm, ticket: str) -> None:
        call = self._calls.get(ticket)
        if call and not call.answer.done():
            call.answer.set_result(comm)
            await _relay(comm, call.caller)


async def _relay(source: Comm, target: Comm) -> None:
    try:
        while True:
            await target.write(await hear(source, 8 * SILENCE))
    finally:
        with suppress(OSError):
            await asyncio.wait_for(target.close(), PULSE)  # Its last words may still be on their way.
