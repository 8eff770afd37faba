"""Connections to the hub, and the link between a run and a worker."""

import asyncio
import pickle
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import cloudpickle
from distributed.comm.core import Comm, connect

from repomine.scheduling.commands import Tell
from repomine.scheduling.events import Heard

OPERATION = "repomine-2"
"""The scheduler's handler. The number is the version of what is said to the hub."""
PULSE = 2.0
"""Seconds between signs of life."""
SILENCE = 15.0
"""Seconds without one, after which the other end counts as gone."""
_CHUNK = 65536
"""Each chunk is a sign of life, so a large message on a slow line is no silence."""
_NOTES = (Tell, Heard)


class Gate(NamedTuple):
    """The way to a scheduler. Every trouble on it is an `OSError`, as `TimeoutError` is."""

    address: str
    arguments: dict[str, Any]

    @asynccontextmanager
    async def dial(self, role: str, **details: Any) -> AsyncIterator[Comm]:
        async with asyncio.timeout(SILENCE):
            comm = await connect(self.address, timeout=SILENCE / 3, **self.arguments)
        try:
            await comm.write({"op": OPERATION, "role": role, **details})
            yield comm
        finally:
            comm.abort()

    async def ask(self, worker: str, question: Any) -> Any:
        async with self.dial("call", worker=worker) as comm, WorkerLink.over(comm) as link:
            await link.send(encode(question))
            return pickle.loads(await link.receive())


async def hear(comm: Comm, patience: float | None = None) -> Any:
    async with asyncio.timeout(patience or SILENCE):
        return await comm.read()


def encode(message: Any) -> bytes:
    """Only a policy's notes can be of the user's own classes. Those need cloudpickle, which is far slower."""
    has_notes = isinstance(message, Sequence) and any(isinstance(part, _NOTES) for part in message)
    return bytes(cloudpickle.dumps(message)) if has_notes else pickle.dumps(message)


class WorkerLink:
    """Messages of any size, in order. They travel as pairs `(chunk, is_last)`; `None` is a sign of life."""

    def __init__(self, comm: Comm) -> None:
        self._comm = comm
        self._turn = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def over(cls, comm: Comm) -> AsyncIterator["WorkerLink"]:
        pulse = asyncio.create_task(beat(comm))
        try:
            yield cls(comm)
        finally:
            pulse.cancel()

    async def send(self, data: bytes) -> None:
        """Never waits for the other end, and never fails: a broken link shows in `receive`."""
        async with self._turn:
            with suppress(OSError):
                for start in range(0, len(data), _CHUNK):
                    end = start + _CHUNK
                    await self._comm.write((data[start:end], end >= len(data)))

    def post(self, loop: asyncio.AbstractEventLoop, message: Any) -> int:
        """Send from another thread, and return the size."""
        data = encode(message)
        sending = self.send(data)
        try:
            asyncio.run_coroutine_threadsafe(sending, loop)
        except RuntimeError:  # The loop has ended, and the link with it.
            sending.close()
        return len(data)

    async def receive(self, patience: float | None = None) -> bytes:
        chunks = []
        while True:
            heard = await hear(self._comm, patience)
            if heard:
                chunk, is_last = heard
                chunks.append(chunk)
                if is_last:
                    return b"".join(chunks)


async def beat(comm: Comm) -> None:
    with suppress(OSError):
        while True:
            await asyncio.sleep(PULSE)
            await comm.write(None)
