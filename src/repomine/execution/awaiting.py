"""Makes the calls of an `async` task side by side. Only a workflow that has such a task imports this.

The loop runs only here, so no call is under way while the job does anything else. A call goes in *strides*,
from one `await` to the next. During each, the slot's page names that call, so one that crashes or blocks is
blamed as any other is. Its time limit counts only the waits, and thus nothing that other calls did.
"""

import asyncio
import atexit
import inspect
import time
import types
from collections.abc import AsyncIterable, Awaitable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from repomine.execution.calls import Made
from repomine.execution.slow_calls import CallResult, PlannedCall, SlowCalls
from repomine.model.access import Access, Problem
from repomine.model.directory import Directories
from repomine.model.pin_facts import PinFact
from repomine.reuse.slow.line import POLL_SECONDS
from repomine.workflow.tasks import MOST_CONCURRENT, Failure


class _Belongings:
    """What `Access` has for the call under way, when there is only one."""

    def __init__(self, access: Access) -> None:
        self.consulted: set[PinFact] = access.carried_facts()
        self.problems: list[Problem] = []
        self.directories = Directories(access.store)


_BELONGINGS: ContextVar[_Belongings] = ContextVar("belongings")


class _OfThisCall:
    """Stands in for one of them. A thread that lacks its call's context gets the one that all calls share."""

    def __init__(self, name: str, shared: _Belongings) -> None:
        self._name = name
        self._shared = shared

    def __getattr__(self, attribute: str) -> Any:
        return getattr(getattr(_BELONGINGS.get(self._shared), self._name), attribute)


def await_all(calls: SlowCalls, groups: list[list[bytes]]) -> None:
    loop = _loop()
    awaiter = _Awaiter(calls, groups)
    with awaiter.telling_calls_apart():
        main = loop.create_task(awaiter.run())
        try:
            _run(loop, main)
        except BaseException:
            main.cancel()
            with suppress(BaseException):
                _run(loop, main)
            raise
    if awaiter.fatal:
        raise awaiter.fatal


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process's life, since a task may keep a client that is bound to it."""
    loop = asyncio.new_event_loop()
    # For `asyncio.to_thread`, which would otherwise run only a few at a time.
    loop.set_default_executor(ThreadPoolExecutor(2 * MOST_CONCURRENT))
    atexit.register(loop.close)
    return loop


def _run(loop: asyncio.AbstractEventLoop, main: asyncio.Task[None]) -> None:
    if asyncio._get_running_loop() is None:
        loop.run_until_complete(main)
        return
    with ThreadPoolExecutor(1) as beside:  # A notebook has its own loop in this thread.
        try:
            beside.submit(loop.run_until_complete, main).result()
        finally:
            loop.call_soon_threadsafe(main.cancel)


class _Awaiter:
    def __init__(self, calls: SlowCalls, groups: list[list[bytes]]) -> None:
        self.fatal: BaseException | None = None
        """What ends the job. The calls under way are paid for, so they end first."""
        self._calls = calls
        self._watch = calls.job.watch
        self._access = calls.job.access
        self._workers = min(len(groups), calls.shelf.concurrency or 1)
        self._groups = iter(groups)
        self._shared = _Belongings(self._access)
        self._consulted = self._access.consulted
        self._striding_seconds = 0.0
        self._is_cancelled = False

    @contextmanager
    def telling_calls_apart(self) -> Iterator[None]:
        access = self._access
        own = {name: getattr(access, name) for name in vars(self._shared)}
        for name in own:
            setattr(access, name, _OfThisCall(name, self._shared))
        try:
            with self._watch.many_calls(), closing(self._shared.directories):
                yield
        finally:
            for name, value in own.items():
                setattr(access, name, value)
            access.consulted.update(self._shared.consulted)
            access.end_call()

    async def run(self) -> None:
        workers = {asyncio.create_task(self._work()) for _ in range(self._workers)}
        try:
            while workers:
                _, workers = await asyncio.wait(workers, timeout=POLL_SECONDS)
                self._calls.line.poll()
        finally:
            self._is_cancelled = True
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self) -> None:
        try:
            for keys in self._groups:
                await self._take_turn(keys)
        except BaseException as error:
            self.fatal = self.fatal or error

    async def _take_turn(self, keys: list[bytes]) -> None:
        calls = self._calls
        if self.fatal:
            return
        reply = await asyncio.wrap_future(calls.line.ask(calls.node, keys, for_turn=True))
        with closing(calls.turn(keys, reply)) as turn, suppress(StopIteration):
            call = next(turn)
            while not self.fatal:
                call = turn.send(await self._call(call))

    async def _call(self, call: PlannedCall) -> CallResult:
        self._calls.job.calls.made += len(call.items)
        own = _Belongings(self._access)
        token = _BELONGINGS.set(own)
        try:
            made = await self._attempt(call)
        finally:
            _BELONGINGS.reset(token)
            own.directories.close()
        self._consulted.update(own.consulted)
        return CallResult(made, own.consulted | self._shared.consulted, own.problems + self._shared.problems)

    async def _attempt(self, call: PlannedCall) -> list[list[Made]] | Failure:
        watch = self._watch
        if call.label in watch.skip:
            return Failure(watch.skip[call.label])
        limit = asyncio.timeout(None)
        try:
            async with limit:
                with self._timing(limit):
                    made: list[list[Made]] = await self._in_strides(call.label, self._made(call.items))
        except BaseException as error:
            if self._is_cancelled:
                raise
            if limit.expired():
                failure = Failure(f"the task exceeded the time limit of {watch.timeout:g} s (--timeout)")
            else:
                failure = self._calls.caller.failure_of(error, call.items[0])
            watch.one_ended(succeeded=failure.lasting)
            return failure
        watch.one_ended(succeeded=True)
        return made

    async def _made(self, items: list[Any]) -> list[list[Made]]:
        calls = self._calls
        given = calls.caller.task.function(list(items) if calls.batch else items[0])
        if inspect.isawaitable(given):
            given = await given
        if calls.is_test:
            return [[(0, None)] if given else []]
        if isinstance(given, AsyncIterable):
            # A task may yield one object again and again, so each is read as it comes.
            if not calls.batch:
                return [[calls.caller.stored(row) async for row in given]]
            given = [pair async for pair in given]
        if calls.batch:
            return calls.caller.by_item(items, given)
        return [list(calls.caller.all_stored(given))]

    @contextmanager
    def _timing(self, limit: asyncio.Timeout) -> Iterator[None]:
        seconds = self._watch.timeout
        if not seconds:
            yield
            return
        loop = asyncio.get_running_loop()
        deadline = time.monotonic() - self._striding_seconds + seconds

        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            left = deadline - (time.monotonic() - self._striding_seconds)
            if left > 0:
                timer = loop.call_later(left, check)
            else:
                limit.reschedule(loop.time())

        timer = loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()

    def _in_strides(self, label: str, work: Coroutine[Any, Any, Any]) -> Awaitable[Any]:
        @types.coroutine
        def strides() -> Generator[Any, None, Any]:
            thrown: BaseException | None = None
            while True:
                began = time.monotonic()
                try:
                    with self._watch.stride(label):
                        awaited = work.throw(thrown) if thrown else work.send(None)
                except StopIteration as end:
                    return end.value
                finally:
                    self._striding_seconds += time.monotonic() - began
                try:
                    yield awaited
                    thrown = None
                except BaseException as error:
                    thrown = error

        return strides()
