"""The one place where a user's code is called. Whatever goes wrong there costs that call alone."""

import errno
import os
import traceback
import typing
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from repomine.errors import UsageError
from repomine.execution.context import JobContext
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.repo import Repo, Snapshot
from repomine.workflow import columns
from repomine.workflow.columns import to_text
from repomine.workflow.tasks import Failure, Task

FAILED = -1
NEEDS_DEBUG = "a debugger cannot stop a task in another process: add --debug (debug=True)"
Made = tuple[int, Any]
"""One thing that a task yielded: its place in the task's kinds or FAILED, and its stored form."""

_OURS = os.path.dirname(__file__) + os.sep
"""Where the frames around a task's come from."""


class CallError(Exception):
    """A call gave nothing. The message is the failure's reason."""


class _WrongRowError(Exception):
    pass


def failed(reason: str) -> list[Made]:
    return [(FAILED, (reason, None, None))]


class Caller:
    """`prepare` makes the task's argument from an item, where they differ.

    The results of a `memoised` task outlive their slot anyway, so they enter only a resumed job's journal.
    """

    def __init__(
        self, task: Task, job: JobContext, prepare: Callable[[Any], Any] | None = None, memoised: bool = False
    ) -> None:
        self.task = task
        self._function: Callable[[Any], Any] = task.function
        if prepare:
            self._function = lambda item: task.function(prepare(item))
        self._watch, self._access, self._memoised = job.watch, job.access, memoised or task.declared.cheap
        self._kinds: dict[str, tuple[int, Callable[[Any], Any]]] = {"Failure": (FAILED, _failure)}
        for place, (kind, its_columns) in enumerate(task.kinds):
            mapping = typing.is_typeddict(kind)
            read = _FAN_OUT.get(kind) or columns.reader(its_columns, mapping)
            self._kinds["dict" if mapping else kind.__name__] = place, read

    def guarded(self, label: str, work: Callable[[Any], Any], item: Any, shared: bool = False) -> Any:
        """A `shared` label stands for calls that differ from one try to the next, so none is replayed."""
        journal, access = self._watch.journal, self._access
        if journal.resumed and (earlier := journal.replay(label)):
            result, reason, access.problems, damaged, consulted = earlier
            access.store.damaged |= damaged
            access.consulted |= consulted
        elif shared or (self._memoised and not journal.resumed):
            result, reason = self._attempt(label, work, item)
        else:
            (result, reason), consulted = access.consulting(self._attempt, label, work, item)
            journal.write(label, (result, reason, access.problems, access.store.damaged, consulted))
        if reason is not None:
            raise CallError(reason)
        return result

    def _attempt(self, label: str, work: Callable[[Any], Any], item: Any) -> tuple[Any, str | None]:
        """The call's result, or the reason why there is none."""
        watch = self._watch
        if label in watch.skip:
            return None, watch.skip[label]
        watch.begin(label)
        try:
            result = work(item)
        except BaseException as error:
            watch.end(succeeded=False)
            # A lost connection or a full disk is no fault of this call: the job is tried again.
            if isinstance(error, FetchError) or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
                raise
            try:
                watch.raised(error)
            except BaseException:
                error.add_note(
                    f"The task {self.task.name} raised this in {self._access.source.name}, for {item!r:.200}"
                )
                raise
            return None, self._explain(error)
        finally:
            self._access.end_call()
        watch.end(succeeded=True)
        return result, None

    def test(self, label: str, item: Any) -> Iterable[Made]:
        """A predicate's verdict: one empty row if the item passes, none if it does not, or a failure."""
        try:
            return [(0, None)] if self.guarded(label, lambda item: bool(self._function(item)), item) else []
        except CallError as error:
            return failed(str(error))

    def call(self, label: str, item: Any) -> Iterable[Made]:
        """All that the task yields, or a failure alone: half of a call's rows would mislead."""
        try:
            return self._watch.journal.rows(self.guarded(label, self._collect, item))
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

        return typing.cast(list[list[Made]], self.guarded(label, collect, files, len(files) > 1))

    def _collect(self, item: Any) -> Any:
        yielded = self._function(item)
        if yielded is None or type(yielded).__name__ in self._kinds:
            raise _WrongRowError("it must yield its rows, not return one")
        return self._watch.journal.spool(map(self._stored, yielded))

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
        if type(error).__name__ == "BdbQuit":  # A debugger has no terminal here.
            return NEEDS_DEBUG
        if isinstance(error, SystemExit):
            return f"the task called exit({error.code!r})"
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [frame for frame in frames if not frame.filename.startswith(_OURS)]
        # A syntax error would come with a picture of its line, which makes no sense in a table's cell.
        lines = (
            [f"{type(error).__name__}: {error}\n"]
            if isinstance(error, SyntaxError)
            else traceback.format_exception_only(error)
        )
        said = "out of memory: " * isinstance(error, MemoryError) + "".join(lines)
        self._watch.notice(
            self.task.name, f"The task {self.task.name} failed:\n{''.join(frames.format()[-8:])}{said[:2000]}"
        )
        own = [frame for frame in frames if frame.filename == frames[0].filename][-1:]
        place = "".join(f" ({os.path.basename(frame.filename)}, line {frame.lineno})" for frame in own)
        return f"{to_text(said.strip()[:1000])}{place}"


def _failure(failure: Failure) -> Any:
    return to_text(str(failure.reason)), to_text(failure.path), to_text(failure.commit)


def _source(repo: Repo) -> Any:
    return msgspec.to_builtins(repo.source)


def _snapshot(snapshot: Snapshot) -> Any:
    return tuple(snapshot._ref)


_FAN_OUT: dict[type, Callable[[Any], Any]] = {Repo: _source, Snapshot: _snapshot}
