"""Does jobs and fetches, in whichever process it is made. All that it says goes to `send`."""

import errno
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from repomine import masking
from repomine.cache.manager import Arrival, CloneManager
from repomine.execution import output
from repomine.execution.calls import UnusableProgramError
from repomine.execution.context import JobContext
from repomine.execution.journal import Journal
from repomine.execution.ranges import Range
from repomine.execution.runner import Runner
from repomine.git.process import GitError
from repomine.git.refs import Refs
from repomine.git.remote import FetchError
from repomine.git.store import Store
from repomine.history.index import Index
from repomine.history.reader import HistoryReader
from repomine.model.access import BATCH, Access
from repomine.model.pin_facts import MAILMAP, PIN, SHALLOW
from repomine.reuse.agreement import InputReport
from repomine.reuse.basis import Basis, Premise, States
from repomine.reuse.inputs.recorder import Recorder
from repomine.reuse.kept import Keeper, Verifier
from repomine.runtime.protocol import JobFailure, JobSpec, Notice, Outcome, Pinning, RunConfig, Unfit
from repomine.runtime.worker.current_call import CurrentCall
from repomine.runtime.worker.open_repository import OpenRepository
from repomine.sources.source import Login
from repomine.workflow.plan import Plan

if TYPE_CHECKING:
    from repomine.execution.programs.calling import Programs
    from repomine.reuse.slow.line import DeskLine

STALL = 120.0
"""Seconds of silence after which a transfer is given up, unless the time limit is shorter."""
_REPORTS = 0.5
"""The least seconds between two reports of a fetch's progress."""
_SAMPLING_BATCH = 8
"""Commits that are read at a time when only a few rows are wanted."""
_FAILURES = (GitError, OSError, sqlite3.Error, MemoryError)

Send = Callable[[Any], None]


class Setup(NamedTuple):
    config: RunConfig
    cache: Path
    lane: bool
    worker: str
    first: bool
    """Whether the worker is yet to join."""
    has: tuple[str, ...] | None = None
    """What a cluster's worker has. None on the run's own machine."""


class Request(NamedTuple):
    spec: JobSpec
    login: Login | None
    skip: Mapping[str, str]
    resume: bool
    """Whether the slot's journal is that of a lost slot, which had this job."""
    is_followed: bool
    """Whether another job of its repository is queued."""


class OutputPiece(NamedTuple):
    stream: int
    data: bytes


class Received(NamedTuple):
    """See `events.Receiving`."""

    received: float
    size: float
    seconds: float


class Stopped(NamedTuple):
    received: float
    seconds: float


class _UnwantedError(Exception):
    pass


class _SlotWatch:
    """What a job's calls tell their slot, and ask of it."""

    journal: Journal

    def __init__(
        self,
        current_call: CurrentCall,
        recorder: Recorder,
        send: Send,
        raised: Callable[[BaseException], None],
        timeout: float | None,
    ) -> None:
        self.timeout = timeout
        self._current_call = current_call
        self._recorder = recorder
        self._send = send
        self.paused = current_call.paused
        self.progressed = current_call.restart
        self.raised = raised
        self.slots_for_rest = current_call.slots_for_rest
        self.skip: Mapping[str, str] = {}
        self._said: set[str] = set()

    def begin(self, label: str) -> None:
        self._current_call.begin(label)
        self._recorder.begin()

    def end(self, succeeded: bool) -> None:
        self._current_call.end()
        self._recorder.end(succeeded)

    @contextmanager
    def many_calls(self) -> Iterator[None]:
        self._recorder.begin()
        try:
            yield
        finally:
            self.end(succeeded=False)

    @contextmanager
    def stride(self, label: str) -> Iterator[None]:
        self._current_call.begin(label)
        try:
            yield
        finally:
            self._current_call.end()

    def one_ended(self, succeeded: bool) -> None:
        self._recorder.settle(succeeded)

    def notice(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._send(Notice(topic, text))


class Fetcher:
    def __init__(self, setup: Setup, send: Send) -> None:
        stall = min(STALL, setup.config.timeout or STALL)
        self.clones = CloneManager(
            setup.cache, stall=stall, notice=lambda topic, text: send(Notice(topic, text))
        )
        self._invocation = setup.config.invocation
        self._send = send

    def fetch(
        self, request: Request, unwanted: Callable[[], bool] = lambda: False
    ) -> Arrival | Stopped | JobFailure:
        spec = request.spec
        began = time.monotonic()
        reported = 0.0

        def progress(received: float, share: float) -> None:
            nonlocal reported
            seconds = time.monotonic() - began
            if share < 1 and unwanted():
                raise _UnwantedError(received, seconds)
            if share and seconds - reported > _REPORTS:
                reported = seconds
                self._send(Received(received=received, size=received / share, seconds=seconds))

        try:
            return self.clones.fetch(
                spec.source, spec.need, spec.pin, self._invocation, request.login, progress
            )
        except _UnwantedError as error:
            return Stopped(*error.args)
        except _FAILURES as error:
            return _failure(error)


class Executor(Fetcher):
    """`folder` holds the current call and the journal. `raised` hears of each error in a task.

    With `shows_errors`, the standard error of commands' programs is passed on.
    """

    def __init__(
        self,
        setup: Setup,
        send: Send,
        folder: Path,
        load: Callable[[], Plan],
        raised: Callable[[BaseException], None] = lambda error: None,
        quota: output.Quota | None = None,
        line: "DeskLine | None" = None,
        shows_errors: bool = False,
    ) -> None:
        super().__init__(setup, send)
        config = setup.config

        def report(states: States, outputs: list[Premise], read: bool = True) -> None:
            send(InputReport(setup.worker, Basis.of(states, config.salt).states, outputs, read))

        masking.remember(config.secrets)
        self._recorder = Recorder(report, config.expected, config.places, config.outputs, str(folder))
        self._plan = load()
        self._quota = quota
        self._line = line
        self._journal = folder / "journal"
        self._secrets = masking.in_json()
        if setup.first and config.earlier_inputs:
            states = {premise: self._recorder.state_of(premise) for premise in config.earlier_inputs}
            report(states, outputs=[], read=False)
        self._watch = _SlotWatch(CurrentCall(folder), self._recorder, send, raised, config.timeout)
        verifier = Verifier(self._recorder, config.salt, config.waived)
        self._keeper = Keeper(setup.cache / "results", config.shelves, verifier)
        self.repository = OpenRepository(self.clones, config.invocation, self._watch.paused)
        self._index: Index | None = None
        self._worker = setup.worker
        self._programs: Programs | None = None
        if any(task.command for task in self._plan.all_tasks):
            self._programs = self._prepare_programs(setup, folder, shows_errors)

    def _prepare_programs(self, setup: Setup, folder: Path, shows_errors: bool) -> "Programs":
        """A cluster's worker does not join while it lacks a program that it may have to run."""
        from repomine.execution.programs.calling import Programs, problem_with

        study = setup.config.places.study
        if setup.first and setup.has is not None:
            allowed = [task for task in self._plan.all_tasks if set(task.declared.needs) <= set(setup.has)]
            problem = problem_with(allowed, study)
            if problem:
                raise UnusableProgramError(problem)
        return Programs(self._watch, self._recorder, study, folder, shows_errors)

    def work(self, request: Request) -> Outcome | JobFailure:
        began = time.monotonic()
        spec = request.spec
        self._watch.skip = request.skip
        try:
            self._watch.journal = Journal(self._journal, request.resume)
            opening = self.repository.of(spec, request.login, request.is_followed)
            with closing(self._watch.journal), opening as (store, pin):
                outcome = self._mine(spec, store, pin)
        except UnusableProgramError as error:
            self._send(Unfit(self._worker, str(error), has_loaded=True))
            return JobFailure(str(error), passing=True)
        except _FAILURES as error:
            return _failure(error)
        if isinstance(outcome, Outcome):
            outcome.seconds = time.monotonic() - began
            outcome.grown = self.clones.grown
        return outcome

    def close(self) -> None:
        if self._programs:
            self._programs.close()
        self.repository.close()
        self._keeper.close()
        self._recorder.close()
        if self._index:
            self._index.close()

    def _index_of(self, repo: str) -> Index:
        """A repository's jobs come in a row, so the last index stays open."""
        if self._index is None or self._index.repo != repo:
            last = self._index
            self._index = None
            if last:
                last.close()
            self._index = Index(self.clones.cache, repo)
        return self._index

    def _mine(self, spec: JobSpec, store: Store, pin: Refs) -> Outcome | JobFailure:
        watch = self._watch
        pinning = Pinning(spec.pinned_at or int(time.time()), self.clones.branch)
        if spec.range is None:
            pinning.shortfalls = self.clones.shortfalls()
        history = HistoryReader(store, self._index_of(spec.source.key))
        batch = _SAMPLING_BATCH if self._quota else BATCH
        access = Access(spec.source, history, pin, watch.paused, pinning.time, batch)
        self._keeper.begin_job(access.answer)
        if spec.previous and self._keeper.verifier.holds(spec.previous):
            return Outcome(seconds=0, pin=pin, unchanged=True, pinning=pinning)
        pieces = output.Output(
            lambda stream, data: self._send(OutputPiece(stream, data)), self._quota, self._secrets
        )
        job = JobContext(self._plan, access, pieces, watch, self._keeper, self._line, self._programs)
        runner = Runner(job, spec.crowd, spec.costs)
        with closing(access):
            try:
                if spec.range is None:
                    runner.first(spec.stage, spec.earlier)
                else:
                    runner.part(next(output.read([spec.range], Range)), spec.gathered)
            except GitError as error:
                if not store.damaged:
                    raise
                return JobFailure(str(error), passing=not spec.source.local)
        if store.damaged and not spec.source.local:
            return JobFailure("its clone is damaged, and fetching it again did not help", passing=True)
        is_first = spec.range is None
        return Outcome(
            seconds=0,
            pin=pin if is_first else None,
            pinning=pinning if is_first else None,
            failures=runner.sinks.failures,
            lasting_failures=runner.sinks.lasting_failures,
            calls=job.calls,
            children=runner.children,
            units=runner.units,
            basis=self._basis(access, is_first),
            lengths=runner.lengths,
            walked=runner.walked,
            counts=job.tally.counts(),
        )

    def _basis(self, access: Access, is_first: bool) -> Basis:
        if is_first:  # The pin settles all else but the time.
            facts = {PIN, *(fact for fact in access.consulted if fact.kind == "future")}
        else:  # A range meets too many people to list.
            facts = {SHALLOW, *(MAILMAP if fact.kind == "person" else fact for fact in access.consulted)}
        return self._keeper.verifier.basis_of(facts)


def _failure(error: Exception) -> JobFailure:
    if isinstance(error, GitError):
        return JobFailure(str(error), local=isinstance(error, FetchError))
    if isinstance(error, MemoryError):
        return JobFailure("out of memory", passing=True)
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "is full" in str(error)
    return JobFailure("the disk is full" if full else f"{type(error).__name__}: {error}", passing=True)
