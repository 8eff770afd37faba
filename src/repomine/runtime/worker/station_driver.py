"""Carries out one station's decisions, and turns what its jobs say into messages for the run."""

import os
import pickle
import shutil
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from repomine.cache.manager import Arrival, CloneManager
from repomine.reuse.agreement import InputReport
from repomine.reuse.slow.requests_and_replies import DeskReply, ToDesk
from repomine.runtime.protocol import (
    Backlog,
    Dispatch,
    Done,
    Down,
    HandBack,
    JobFailure,
    JobSpec,
    Notice,
    Outcome,
    Piece,
    RunConfig,
    Unfit,
    Up,
    Welcome,
)
from repomine.runtime.timers import Timers
from repomine.runtime.worker.jobs import OutputPiece, Received, Request, Setup, Stopped
from repomine.runtime.worker.news import News
from repomine.scheduling import events as ev
from repomine.scheduling import model
from repomine.scheduling.commands import Assign, Wake
from repomine.scheduling.station import Action, Fetch, Station, Stop, StopFetch, Work
from repomine.sources.source import Login, Source


@dataclass
class Duty:
    """A job, or its fetch, that is under way."""

    job: model.Job
    lane: bool = False
    crashes: int = 0
    began: float = field(default_factory=time.monotonic)
    attempt: str = field(default_factory=lambda: os.urandom(8).hex())
    pieces: int = 0
    is_followed: bool = False
    """Whether its slot may keep the repository open, for a job that was queued as this one began."""


class StationDriver(ABC):
    """`alone` says that there is no other worker to try what this one cannot fetch."""

    def __init__(
        self,
        config: RunConfig,
        info: model.Worker,
        clones: CloneManager,
        logins: Mapping[str, Login],
        alone: bool,
    ) -> None:
        self.info = info
        self._config = config
        self._clones = clones
        self._logins = logins
        self._alone = alone
        self._station = Station(info, stale=True)
        self._specs: dict[int, JobSpec] = {}
        self._timers = Timers()
        self._news = News()
        self._introduced = False

    @abstractmethod
    def _begin(self, duty: Duty) -> JobFailure | None: ...

    @abstractmethod
    def _stop(self, job: int) -> None: ...

    @abstractmethod
    def _stop_fetch(self, resource: str) -> None: ...

    @abstractmethod
    def _hand_back(self, job: int, slots: int) -> None: ...

    @abstractmethod
    def _pass_on(self, reply: DeskReply) -> None: ...

    @abstractmethod
    def _wait(self, seconds: float) -> bool:
        """Let the jobs go on for about so long, and say whether `wake` was called."""

    def send(self, worker: str, messages: Sequence[Down]) -> None:
        for message in messages:
            now = time.monotonic()
            if isinstance(message, Welcome):
                agent = pickle.loads(message.agent) if message.agent else None
                self._station = Station(self.info, agent, stale=True)
                self._carry_out(self._station.start(now))
            elif isinstance(message, Dispatch):
                self._specs[message.job.id] = message.spec
                self._carry_out(self._station.handle(Assign(worker, message.job), now))
            elif isinstance(message, DeskReply):
                self._pass_on(message)
            elif isinstance(message, HandBack):
                self._hand_back(message.job, message.slots)
            else:
                self._carry_out(self._station.handle(message, now))

    def receive(self, timeout: float) -> list[Up]:
        deadline = time.monotonic() + timeout
        while True:
            now = time.monotonic()
            until = min(deadline, self._news_due())
            woken = self._wait(self._timers.seconds_to_wait(now, at_most=until - now))
            now = time.monotonic()
            for token in self._timers.due(now):
                self._carry_out(self._station.handle(ev.Woke(token), now))
            if now >= self._news_due():
                return self._news.take()
            if woken or now >= deadline:
                return []

    def readers(self, source: Source) -> None:
        return None

    def expect(self, backlog: Backlog) -> None:
        return None

    def close(self, finished: bool = False) -> None:
        if finished:
            for shelf in self._config.shelves.values():
                if shelf.is_passing:
                    shutil.rmtree(self._clones.cache.root / "results" / shelf.key, ignore_errors=True)
            self._clones.evict(set())

    def _news_due(self) -> float:
        return self._news.due(wants_jobs=len(self._station.queue) <= self.info.slots)

    def _setup(self, lane: bool) -> Setup:
        return Setup(
            config=self._config,
            cache=self._clones.cache.root,
            lane=lane,
            worker=self.info.name,
            first=not self._introduced,
            has=None if self._alone else self.info.has,
        )

    def _request(self, duty: Duty, skip: Mapping[str, str], resume: bool) -> Request:
        spec = self._specs[duty.job.id]
        return Request(spec, self._logins.get(spec.source.key), skip, resume, duty.is_followed)

    def _carry_out(self, actions: list[Action]) -> None:
        pending = deque(actions)
        while pending:
            action = pending.popleft()
            if isinstance(action, Fetch) and self._specs[action.job.id].source.local:
                # Nothing travels. From now on, this worker's index is the one that knows the repository.
                at_hand = ev.Fetched(
                    self.info.name,
                    str(action.job.resource),
                    size=action.job.size or 0,
                    transferred=0,
                    seconds=0,
                    miss=False,
                )
                pending += self._station.handle(at_hand, time.monotonic())
            elif isinstance(action, Work | Fetch):
                duty = Duty(action.job, lane=isinstance(action, Fetch))
                failure = self._begin(duty)
                if failure:
                    pending += self._failure(duty, failure)
            elif isinstance(action, Stop):
                self._stop(action.job)
            elif isinstance(action, StopFetch):
                self._stop_fetch(action.resource)
            elif isinstance(action, Wake):
                self._timers.add(action)
            else:
                if isinstance(action, ev.Finished | ev.Failed | ev.Cancelled):
                    self._specs.pop(action.job, None)
                if not isinstance(action, ev.Finished):  # `Done` has gone out for it.
                    self._news.add(action)

    def _hear(self, duty: Duty | None, message: Any) -> None:
        if isinstance(message, InputReport | Notice | Unfit | ToDesk):
            self._news.add(message)
        elif message is None or duty is None:
            self._introduce(message.reason if message else None)
        elif isinstance(message, OutputPiece):
            self._news.add(Piece(duty.job.id, duty.attempt, message.stream, duty.pieces, message.data))
            duty.pieces += 1
        elif isinstance(message, Received):
            self._news.add(ev.Receiving(self.info.name, str(duty.job.resource), *message))
        else:
            self._answered(duty, message)

    def _introduce(self, problem: str | None) -> None:
        """The worker joins when its first slot has loaded the workflow."""
        if not self._introduced:
            self._introduced = True
            self._news.add(Unfit(self.info.name, problem) if problem else ev.Joined(self.info))

    def _answered(self, duty: Duty, answer: Outcome | Arrival | Stopped | JobFailure) -> None:
        name = self.info.name
        resource = str(duty.job.resource)
        station = self._station
        now = time.monotonic()
        if isinstance(answer, JobFailure):
            self._carry_out(self._failure(duty, answer))
        elif isinstance(answer, Stopped):
            self._carry_out(
                station.handle(ev.FetchFailed(name, resource, answer.received, answer.seconds), now)
            )
        elif isinstance(answer, Outcome):
            if answer.grown:
                size, transferred = answer.grown
                self._carry_out(station.handle(ev.Grew(name, resource, size, transferred), now))
            finished = ev.Finished(name, duty.job.id, answer.seconds, answer.part_done(duty.job))
            self._news.add(Done(finished, duty.attempt, duty.pieces, answer))
            self._carry_out(station.handle(finished, now))
        else:
            fetched = ev.Fetched(name, resource, answer.size, answer.transferred, answer.seconds, answer.miss)
            self._carry_out(station.handle(fetched, now))
        if duty.job.resource is not None:
            with suppress(OSError):
                for key in self._clones.evict(station.in_use()):
                    self._carry_out(station.handle(ev.Evicted(name, key), now))

    def _failure(self, duty: Duty, failure: JobFailure) -> list[Action]:
        retry = failure.passing or (failure.local and not self._alone)
        now = time.monotonic()
        if duty.lane:
            return self._station.fetch_failed(str(duty.job.resource), failure.reason, retry, now)
        return self._station.handle(ev.Failed(self.info.name, duty.job.id, failure.reason, retry), now)
