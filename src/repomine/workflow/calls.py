"""The one place where a user's code is called. Whatever goes wrong there costs that call alone."""

import errno
import os
import pickle
import tempfile
import traceback
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, Protocol

import msgspec

from repomine.errors import UsageError
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.workflow import columns
from repomine.workflow.columns import to_text
from repomine.workflow.repo import Repo, Snapshot
from repomine.workflow.tasks import Failure, Task

FAILED = -1
Made = tuple[int, Any]
"""One thing that a task yielded: its place in the task's kinds or FAILED, and its stored form."""

_IN_MEMORY = 10_000
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Watch(Protocol):
    """Whoever can end this process when a call hangs, and tell afterwards which call it was."""

    skip: Mapping[str, str]
    """The calls that have ended a process before, with the reason."""

    def begin(self, label: str) -> None: ...
    def end(self) -> None: ...
    def paused(self) -> AbstractContextManager[None]: ...
    def notice(self, topic: str, text: str) -> None: ...


class CallError(Exception):
    """A call gave nothing. The message is the failure's reason."""


class _WrongRowError(Exception):
    pass


def failed(reason: str) -> list[Made]:
    return [(FAILED, (reason, None, None))]


class Caller:
    """`prepare` makes the task's argument from an item, where they differ."""

    def __init__(self, task: Task, watch: Watch, prepare: Callable[[Any], Any] | None = None) -> None:
        self.task = task
        self._function: Callable[[Any], Any] = task.function
        if prepare:
            self._function = lambda item: task.function(prepare(item))
        self._watch = watch
        self._kinds: dict[str, tuple[int, Callable[[Any], Any]]] = {"Failure": (FAILED, _failure)}
        for place, (kind, its_columns) in enumerate(task.kinds):
            mapping = typing.is_typeddict(kind)
            read = _FAN_OUT.get(kind) or columns.reader(its_columns, mapping)
            self._kinds["dict" if mapping else kind.__name__] = place, read

    def guarded(self, label: str, work: Callable[[Any], Any], item: Any) -> Any:
        watch = self._watch
        if label in watch.skip:
            raise CallError(watch.skip[label])
        watch.begin(label)
        try:
            return work(item)
        except BaseException as error:
            # A lost connection or a full disk is no fault of this call: the job is tried again.
            if isinstance(error, FetchError) or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
                raise
            raise CallError(self._explain(error)) from None
        finally:
            watch.end()

    def test(self, label: str, item: Any) -> bool:
        return bool(self.guarded(label, lambda item: bool(self._function(item)), item))

    def call(self, label: str, item: Any) -> Iterable[Made]:
        """All that the task yields, or a failure alone: half of a call's rows would mislead."""
        try:
            return typing.cast(Iterable[Made], self.guarded(label, self._collect, item))
        except CallError as error:
            return failed(str(error))

    def call_batch(self, label: str, files: list[Any]) -> list[list[Made]]:
        def collect(files: list[Any]) -> list[list[Made]]:
            made: dict[int, list[Made]] = {id(file): [] for file in files}
            for pair in self._function(list(files)):
                if not (isinstance(pair, tuple) and len(pair) == 2 and id(pair[0]) in made):
                    raise _WrongRowError("it must yield pairs of one of the files that it got, and a row")
                made[id(pair[0])].append(self._stored(pair[1]))
            return list(made.values())

        return typing.cast(list[list[Made]], self.guarded(label, collect, files))

    def _collect(self, item: Any) -> Iterable[Made]:
        yielded = self._function(item)
        if yielded is None or type(yielded).__name__ in self._kinds:
            raise _WrongRowError("it must yield its rows, not return one")
        made = map(self._stored, yielded)
        first = list(islice(made, _IN_MEMORY))
        if len(first) < _IN_MEMORY:
            return first
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `_unspool`)
        while first:
            pickle.dump(first, spool)
            first = list(islice(made, _IN_MEMORY))
        return _unspool(spool)

    def _stored(self, thing: Any) -> Made:
        # By name, because a class that travelled with the workflow can also be imported here.
        for kind in type(thing).__mro__:
            if known := self._kinds.get(kind.__name__):
                try:
                    return known[0], known[1](thing)
                except TypeError as error:
                    raise _WrongRowError(f"in a {kind.__name__}, {error}") from None
        wanted = " or ".join(kind.type.__name__ for kind in self.task.kinds)
        raise _WrongRowError(
            f"it yielded {type(thing).__name__} ({thing!r:.40}), but is annotated with {wanted}"
        )

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, GitError | UsageError | _WrongRowError):
            return str(error)
        if isinstance(error, SystemExit):
            return f"the task called exit({error.code!r})"
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [frame for frame in frames if not frame.filename.startswith(f"{_PACKAGE}/workflow/calls")]
        said = "out of memory: " * isinstance(error, MemoryError) + "".join(
            traceback.format_exception_only(error)
        )
        self._watch.notice(
            self.task.name, f"The task {self.task.name} failed:\n{''.join(frames.format()[-8:])}{said[:2000]}"
        )
        own = [frame for frame in frames if frame.filename == frames[0].filename][-1:]
        place = "".join(f" ({os.path.basename(frame.filename)}, line {frame.lineno})" for frame in own)
        return f"{to_text(said.strip()[:1000])}{place}"


def _unspool(spool: typing.IO[bytes]) -> Iterator[Made]:
    with spool:
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield from pickle.load(spool)


def _failure(failure: Failure) -> Any:
    return to_text(str(failure.reason)), to_text(failure.path), to_text(failure.commit)


def _source(repo: Repo) -> Any:
    return msgspec.to_builtins(repo.source)


def _stop(snapshot: Snapshot) -> Any:
    return tuple(snapshot._stop)


_FAN_OUT: dict[type, Callable[[Any], Any]] = {Repo: _source, Snapshot: _stop}
