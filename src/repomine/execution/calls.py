"""The one place where a user's code is called. Whatever goes wrong there costs that call alone.

What a call gives is a list of `Made`: its rows in their stored form, or failures. The list is plain data, so
it can wait in the journal for a fresh slot, or in the cache for another run.
"""

import errno
import os
import traceback
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from typing import Any, NamedTuple

import msgspec

from repomine.errors import UsageError
from repomine.execution.context import JobContext, Postponed
from repomine.git.process import GitError, LimitError
from repomine.git.redaction import redact
from repomine.git.remote import FetchError
from repomine.masking import masked
from repomine.model.access import Problem
from repomine.model.pin_facts import PinFact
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
_SHOWN_FRAMES = 8
_LONGEST_NOTICE = 2000
_LONGEST_REASON = 1000


class CallError(Exception):
    """A call gave nothing."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class ProgramError(Exception):
    """A command's program gave no usable answer for one item."""


class UnusableProgramError(Exception):
    """A command's program does not start on this machine, which is no item's fault."""


class _WrongRowError(Exception):
    pass


class _RowKind(NamedTuple):
    place: int
    stored: Callable[[Any], Any]


class _JournalEntry(NamedTuple):
    result: Any
    failure: Failure | None
    problems: list[Problem]
    met_damage: bool
    consulted: set[PinFact]


def failed(failure: Failure) -> list[Made]:
    return [(FAILED, _stored_failure(failure))]


def is_final(made: list[Made]) -> bool:
    """Whether another try would give the same."""
    return all(Failure(*values).lasting for kind, values in made if kind == FAILED)


class Caller:
    """`prepare` makes the task's argument from an item, where they differ.

    The results of a task that `is_kept` outlive their slot, so they enter only a resumed job's journal.
    """

    def __init__(
        self, task: Task, job: JobContext, prepare: Callable[[Any], Any] | None = None, is_kept: bool = False
    ) -> None:
        self.task = task
        self._function: Callable[[Any], Any] = task.function
        if task.command:
            assert job.programs
            self._function = job.programs.function(task, job.access)
        elif prepare:
            self._function = lambda item: task.function(prepare(item))
        self._as_stored: Callable[[Any], Iterator[Made]] = iter if task.command else self.all_stored
        self._watch = job.watch
        self._access = job.access
        self._calls = job.calls
        self._is_quickly_redone = is_kept or task.declared.cheap
        self._kinds = {"Failure": _RowKind(FAILED, _stored_failure)}
        self._first_many: dict[int, int] = {}
        """For each kind with fields that are `Many`, the place of the first."""
        for place, (kind, its_columns) in enumerate(task.kinds):
            many = columns.many_places(its_columns)
            if many:
                self._first_many[place] = many[0]
            is_mapping = typing.is_typeddict(kind)
            stored = _FAN_OUT.get(kind) or columns.reader(its_columns, is_mapping)
            self._kinds["dict" if is_mapping else kind.__name__] = _RowKind(place, stored)

    def test(self, label: str, item: Any) -> Iterable[Made]:
        """A predicate's verdict: one empty row if the item passes, none if it does not, or a failure."""
        self._calls.made += 1
        try:
            passes = self._guarded(label, lambda item: bool(self._function(item)), item)
        except CallError as error:
            return failed(error.failure)
        return [(0, None)] if passes else []

    def call(self, label: str, item: Any) -> Iterable[Made]:
        """All that the task yields, or a failure alone: half of a call's rows would mislead."""
        self._calls.made += 1
        try:
            return self._watch.journal.rows(self._guarded(label, self._collect, item))
        except CallError as error:
            return failed(error.failure)

    def call_batch(self, label: str, items: list[Any]) -> list[list[Made]]:
        """What the task yields for each item. Raises `CallError`."""
        self._calls.made += len(items)
        made: list[list[Made]] = self._guarded(label, self._collect_batch, items, shared=len(items) > 1)
        return made

    def _guarded(self, label: str, work: Callable[[Any], Any], item: Any, shared: bool = False) -> Any:
        """A `shared` label stands for calls that differ from one try to the next, so none is replayed."""
        journal = self._watch.journal
        access = self._access
        earlier: _JournalEntry | None = journal.replay(label) if journal.resumed else None
        if earlier:
            result = earlier.result
            failure = earlier.failure
            access.problems = earlier.problems
            access.store.damaged |= earlier.met_damage
            access.consulted |= earlier.consulted
        elif shared or (self._is_quickly_redone and not journal.resumed):
            result, failure = self._attempt(label, work, item)
        else:
            (result, failure), consulted = access.consulting(self._attempt, label, work, item)
            entry = _JournalEntry(result, failure, access.problems, access.store.damaged, consulted)
            journal.write(label, entry)
        if failure:
            raise CallError(failure)
        return result

    def _attempt(self, label: str, work: Callable[[Any], Any], item: Any) -> tuple[Any, Failure | None]:
        """The call's result, or why there is none."""
        watch = self._watch
        if label in watch.skip:
            return None, Failure(watch.skip[label])
        watch.begin(label)
        try:
            result = work(item)
        except BaseException as error:
            # The call would end the same way next time, so it is kept, with the inputs that it has read.
            watch.end(succeeded=isinstance(error, LimitError))
            return None, self.failure_of(error, item)
        finally:
            self._access.end_call()
        watch.end(succeeded=True)
        return result, None

    def failure_of(self, error: BaseException, item: Any) -> Failure:
        """Raises the error again if it is no fault of the call, which is then made again."""
        is_disk_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        if is_disk_full or isinstance(error, FetchError | Postponed | UnusableProgramError):
            raise error
        self._tell_of(error, item)
        return Failure(self._explain(error), lasting=isinstance(error, LimitError))

    def _tell_of(self, error: BaseException, item: Any) -> None:
        try:
            self._watch.raised(error)
        except BaseException:
            repo = self._access.source.name
            error.add_note(f"The task {self.task.name} raised this in {repo}, for {item!r:.200}")
            raise

    def _collect(self, item: Any) -> Any:
        weigh = self._rows_in if self._first_many else None
        return self._watch.journal.spool(self._as_stored(self._function(item)), weigh)

    def all_stored(self, yielded: Any) -> Iterator[Made]:
        if yielded is None or type(yielded).__name__ in self._kinds:
            raise _WrongRowError("it must yield its rows, not return one")
        return map(self.stored, yielded)

    def _rows_in(self, made: Made) -> int:
        kind, values = made
        return max(len(values[self._first_many[kind]]), 1) if kind in self._first_many else 1

    def _collect_batch(self, items: list[Any]) -> list[list[Made]]:
        return self.by_item(items, self._function(list(items)))

    def by_item(self, items: list[Any], pairs: Iterable[Any]) -> list[list[Made]]:
        made: dict[int, list[Made]] = {id(item): [] for item in items}
        for pair in pairs:
            if not (isinstance(pair, tuple) and len(pair) == 2 and id(pair[0]) in made):
                raise _WrongRowError("it must yield pairs of one of the items that it got, and a row")
            item, row = pair
            made[id(item)].append(self.stored(row))
        return list(made.values())

    def stored(self, thing: Any) -> Made:
        # By name, because a class that travelled with the workflow can also be imported here.
        for kind in type(thing).__mro__:
            known = self._kinds.get(kind.__name__)
            if known:
                try:
                    return known.place, known.stored(thing)
                except TypeError as error:
                    raise _WrongRowError(f"in a {kind.__name__}, {error}") from None
        wanted = " or ".join(kind.type.__name__ for kind in self.task.kinds)
        shown = masked(repr(thing))[:40]
        raise _WrongRowError(f"it yielded {type(thing).__name__} ({shown}), but is annotated with {wanted}")

    def _explain(self, error: BaseException) -> str:
        """The failure's reason. The user also sees one traceback for each task."""
        if isinstance(error, GitError | UsageError | _WrongRowError):
            return str(error)
        if isinstance(error, ProgramError):
            self._watch.notice(self.task.name, f"The task {self.task.name} failed: {error}")
            return str(error)
        if type(error).__name__ == "BdbQuit":  # A debugger has no terminal here.
            return NEEDS_DEBUG
        if isinstance(error, SystemExit):
            return f"the task called exit({error.code!r})"
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [frame for frame in frames if not frame.filename.startswith(_OURS)]
        said = redact(_message(error))  # Before it is cut, or a part of a secret would stay.
        stack = masked("".join(frames.format()[-_SHOWN_FRAMES:]))
        name = self.task.name
        self._watch.notice(name, f"The task {name} failed:\n{stack}{said[:_LONGEST_NOTICE]}")
        reason = to_text(said.strip()[:_LONGEST_REASON])
        if not frames:
            return str(reason)
        last_own = next(frame for frame in reversed(frames) if frame.filename == frames[0].filename)
        return f"{reason} ({os.path.basename(last_own.filename)}, line {last_own.lineno})"


def _message(error: BaseException) -> str:
    if isinstance(error, SyntaxError):  # It would come with a picture of its line, which suits no table.
        return f"{type(error).__name__}: {error}\n"
    message = "".join(traceback.format_exception_only(error))
    return f"out of memory: {message}" if isinstance(error, MemoryError) else message


def _stored_failure(failure: Failure) -> Any:
    reason, path, commit, lasting = astuple(failure)
    return to_text(masked(str(reason))), to_text(path), to_text(commit), bool(lasting)


def _stored_repo(repo: Repo) -> Any:
    return msgspec.to_builtins(repo.source)


def _stored_snapshot(snapshot: Snapshot) -> Any:
    return tuple(snapshot._ref)


_FAN_OUT: dict[type, Callable[[Any], Any]] = {Repo: _stored_repo, Snapshot: _stored_snapshot}
