"""The part in a Dask worker: it answers calls, with one `LocalWorker` in a thread for each run."""

import asyncio
import pickle
import queue
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from repomine.cache.manager import CloneManager, default_cache
from repomine.errors import UsageError
from repomine.git import process
from repomine.runtime.cluster import libraries
from repomine.runtime.cluster.link import SILENCE, Gate, WorkerLink, beat, encode, hear
from repomine.runtime.cluster.messages import (
    WINDOW,
    Farewell,
    Inquiry,
    Offer,
    Probe,
    Taken,
    WorkerStatus,
    mark,
    versions,
)
from repomine.runtime.protocol import Dispatch, Done, Unfit, Up
from repomine.runtime.worker.child import Child
from repomine.runtime.worker.local import LocalWorker, first_children
from repomine.scheduling import events as ev
from repomine.scheduling.estimators.estimator import Estimator
from repomine.scheduling.model import Job
from repomine.workflow.tasks import COORDINATOR

_REST = 2.0
"""Seconds after a run until the next run's processes are started, so that they do not slow its end."""


class WorkerConfig(NamedTuple):
    name: str
    slots: int
    cache: Path
    budget: float | None = None
    lanes: int | None = None
    price: float = 0.0
    has: tuple[str, ...] = ()


async def enlist(dask_worker: distributed.Worker) -> None:
    """Make a worker of the user's own Dask cluster answer calls."""
    extensions: dict[str, Any] = dask_worker.extensions
    if "repomine" not in extensions:
        state = dask_worker.state
        resources = {name.casefold() for name, amount in state.total_resources.items() if amount > 0}
        has = tuple(sorted(resources - {COORDINATOR}))
        extensions["repomine"] = Host(
            WorkerConfig(str(dask_worker.name), state.nthreads, default_cache(), has=has)
        )
    extensions["repomine"].begin(dask_worker)


class Host:
    def __init__(self, machine: WorkerConfig, say: Callable[[str], None] = lambda text: None) -> None:
        self.machine = machine
        self.name = machine.name
        """The hub changes it if another worker has it."""
        self.say = say
        self._id = uuid.uuid4().hex
        self._serving: asyncio.Task[None] | None = None
        self._sessions: set[_Session] = set()
        self._estimator = Estimator("window")
        self._learning = threading.Lock()
        self._warm: list[Child] = []
        self._stays_warm = False

    def stay_warm(self) -> None:
        """Keep the next run's first processes started, which spares it Python's start and our imports."""
        self._stays_warm = True
        with suppress(OSError):
            while not self._sessions and len(self._warm) < first_children(self.machine.slots):
                self._warm.append(Child())

    def begin(self, member: distributed.Worker) -> "asyncio.Task[None]":
        """Answer calls until the connection to the scheduler ends."""
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve(member))
        return self._serving

    def close(self) -> None:
        if self._serving:
            self._serving.cancel()

    def learn(self, event: ev.Fetched | ev.Finished, job: Job | None = None) -> None:
        with self._learning:
            if job:
                self._estimator.observe(ev.Submitted([job]))
            self._estimator.observe(event)

    async def _serve(self, member: distributed.Worker) -> None:
        gate = Gate(member.scheduler.address, member.connection_args)
        card = {"name": self.machine.name, "id": self._id, "address": member.address, **versions()}
        tasks: set[asyncio.Task[None]] = set()
        try:
            with suppress(OSError):
                async with gate.dial("lobby", card=card) as comm:
                    self.name = await hear(comm)
                    self.say(f"Joined {gate.address} as {self.name}.")
                    tasks.add(asyncio.create_task(beat(comm)))
                    while True:
                        ticket = await hear(comm)
                        if ticket:  # Otherwise it is a sign of life.
                            task = asyncio.create_task(self._answer(gate, ticket))
                            tasks.add(task)
                            task.add_done_callback(tasks.discard)
        finally:
            for task in list(tasks):
                task.cancel()

    async def _answer(self, gate: Gate, ticket: str) -> None:
        with suppress(OSError):
            async with gate.dial("answer", ticket=ticket) as comm, WorkerLink.over(comm) as link:
                request = pickle.loads(await link.receive())
                if isinstance(request, Offer):
                    await self._work(request, link)
                else:
                    await link.send(encode(await asyncio.to_thread(self._tell, request)))
                    await link.receive()  # The caller hangs up when it has the answer.

    def _tell(self, request: Probe | Inquiry) -> list[str] | WorkerStatus | str:
        if isinstance(request, Probe):
            return [mark(path) for path in request.paths]
        machine = self.machine
        sessions = list(self._sessions)
        try:
            clones = CloneManager(machine.cache, machine.budget)
        except UsageError as error:
            return str(error)
        with self._learning:
            speeds = self._estimator.speeds()
        held = clones.held()
        return WorkerStatus(
            slots=machine.slots,
            runs=len(sessions),
            running=sum(len(session.started) for session in sessions),
            cache=str(machine.cache),
            clones=len(held),
            cached=sum(held.values()),
            budget=clones.budget,
            speeds=speeds,
        )

    async def _work(self, offer: Offer, link: WorkerLink) -> None:
        session = _Session(self, offer, link, self._warm)
        self._warm = []
        self._sessions.add(session)
        session.start()
        try:
            while True:
                # More patience than the run has: giving up here throws away work.
                session.hand(pickle.loads(await link.receive(4 * SILENCE)))
        finally:
            session.hand(Farewell(finished=False))
            self._sessions.discard(session)
            if self._stays_warm:
                asyncio.get_running_loop().call_later(_REST, self.stay_warm)


class _Session(threading.Thread):
    """One run on this worker: it passes messages between the link and a `LocalWorker`."""

    def __init__(self, host: Host, offer: Offer, link: WorkerLink, warm: list[Child]) -> None:
        super().__init__(name="repomine-run", daemon=True)
        self.started: set[int] = set()
        self._host = host
        self._offer = offer
        self._link = link
        self._loop = asyncio.get_running_loop()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._worker: LocalWorker | None = None
        self._jobs: dict[int, Job] = {}
        self._warm = warm

    def hand(self, message: Any) -> None:
        self._inbox.put(message)
        if self._worker:
            self._worker.wake()

    def run(self) -> None:
        name = self._host.name
        machine = self._host.machine
        finished = False
        try:
            process.version()
            reason = libraries.lacking(self._offer.libraries)
            if reason:
                raise UsageError(reason)
            self._worker = LocalWorker(
                self._offer.config,
                name,
                machine.slots,
                machine.cache,
                machine.budget,
                price=machine.price,
                lanes=machine.lanes,
                has=machine.has,
                warm=[child for child in self._warm if child.usable],
            )
            finished = self._pump(self._worker, name)
        except Exception as error:  # The policy's half runs here, and may be the user's.
            known = isinstance(error, UsageError | process.GitError | OSError)
            self._post([Unfit(name, str(error) if known else f"{type(error).__name__}: {error}")])
        finally:
            if self._worker:
                with suppress(OSError):
                    self._worker.close(finished)
            for child in self._warm:
                child.stop()
            self._link.post(self._loop, Farewell(finished))

    def _pump(self, worker: LocalWorker, name: str) -> bool:
        """Pass messages until the run says farewell, and return whether it had finished."""
        bytes_ahead = 0
        while True:
            # While the window is full, the slots wait with their rows.
            while bytes_ahead > WINDOW or not self._inbox.empty():
                heard = self._inbox.get()
                if isinstance(heard, Farewell):
                    return heard.finished
                if isinstance(heard, Taken):
                    bytes_ahead -= heard.size
                    continue
                for command in heard:
                    if isinstance(command, Dispatch):
                        self._jobs[command.job.id] = command.job
                worker.send(name, heard)
            news = worker.receive(1)
            if news:
                bytes_ahead += self._post(news)

    def _post(self, news: list[Up]) -> int:
        size = self._link.post(self._loop, news)
        for message in news:
            if isinstance(message, ev.Started):
                self.started.add(message.job)
            elif isinstance(message, ev.Fetched):
                self._host.learn(message)
            elif isinstance(message, Done | ev.Failed | ev.Cancelled):
                self.started.discard(message.job)
                job = self._jobs.pop(message.job, None)
                if isinstance(message, Done) and not message.outcome.unchanged:
                    self._host.learn(message.finished, job)
            elif isinstance(message, Unfit):
                self._host.say(f"Cannot take part in a run: {message.reason}")
        return size
