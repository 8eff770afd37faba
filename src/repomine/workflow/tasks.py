"""A user's function, and what its annotations say."""

import functools
import inspect
import os
import re
import types
import typing
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from repomine.errors import UsageError
from repomine.git.process import GitError, LimitError
from repomine.model.blob import File
from repomine.model.repo import Repo, Snapshot
from repomine.workflow import columns
from repomine.workflow.columns import Column

_F = TypeVar("_F", bound=Callable[..., Any])
_Path = str | os.PathLike[str]
Reads = Literal["files", "history", "everything"]
COORDINATOR = "coordinator"
CLUSTER = "cluster"
"""What the run's own machine has, and what the others have. No user gives these."""
MOST_CONCURRENT = 1000
_USUAL_CONCURRENCY = 8


@dataclass(frozen=True)
class Failure:
    """What a task yields to record a failure and go on.

    reason: what went wrong.
    path, commit: where it did, if the step does not say already.
    lasting: whether the repository's content alone is the cause, as with a file that cannot be parsed. Such a
        failure is not tried again, and leaves the command's status 0.
    """

    reason: str
    path: str | None = None
    commit: str | None = None
    lasting: bool = False

    @classmethod
    def of(cls, error: GitError, path: str | None = None, commit: str | None = None) -> "Failure":
        """The failure for what could not be read. It is lasting if that lies beyond one of the limits."""
        return cls(str(error), path, commit, lasting=isinstance(error, LimitError))


class TaskOptions(NamedTuple):
    version: str | None = None
    volatile: bool = False
    reads: Reads | None = None
    cheap: bool = False
    needs: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    concurrency: int | None = None
    keep: bool = False


def capabilities(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """What a task needs or a worker has, in one spelling: letter case and order do not count."""
    texts = [] if given is None else _one_or_many(given)
    names: set[str] = set()
    for text in texts:
        is_text = isinstance(text, str) and text.isprintable()
        words = re.findall(r"[^\s,;]+", text) if is_text else []
        if not words:
            raise UsageError(f"what a task needs or a worker has is a name, such as gpu, not {text!r}")
        names.update(word.casefold() for word in words)
    taken = names & {COORDINATOR, CLUSTER}
    if taken:
        remedy = "for a task on the run's own machine, use @rm.task(on_coordinator=True)"
        raise UsageError(f"the name {min(taken)} is reserved: {remedy}")
    return tuple(sorted(names))


def task(
    *,
    version: str | int | None = None,
    volatile: bool = False,
    reads: Reads | None = None,
    cheap: bool = False,
    needs: str | Iterable[str] = (),
    on_coordinator: bool = False,
    inputs: _Path | Iterable[_Path] = (),
    concurrency: int | None = None,
    keep: bool = False,
) -> Callable[[_F], _F]:
    """Declare what a task's annotations cannot say. The function stays a plain function.

    version: keep its results for other runs and folders. Change it when anything that they depend on does.
    volatile: the task depends on something that can change at any time, so a finished run mines everything
        again.
    reads: what to fetch ahead for it: `"files"` (only those that it reads, perhaps without history),
        `"history"` (commits too) or `"everything"`. Tasks on repositories and snapshots get everything unless
        they say less. A `where` on repositories, and any task on listed commits, get what they read when they
        read it.
    cheap: a call takes microseconds. Its results for commits are then not kept, and two slots may call it for
        one file.
    needs: it runs only on a worker that was started with `--has` and each of these names.
    on_coordinator: it runs on the machine that started the run, even on a cluster.
    inputs: files, folders or patterns that it reads where repomine cannot see it, as through a program. A
        change to their content then counts like one to any other input.
    concurrency: the most calls that are under way at once in the whole run. For an `async def` task it is 8
        unless you say otherwise.
    keep: its calls cost money. Their answers are never dropped from the cache, an equal item is asked only
        once, and a run stops before it would ask again.
    """
    if concurrency is not None and not (type(concurrency) is int and 1 <= concurrency <= MOST_CONCURRENT):
        raise UsageError(f"concurrency must be a number from 1 to {MOST_CONCURRENT}, not {concurrency!r}")
    if keep and volatile:
        raise UsageError("a task cannot be both kept and volatile: to ask again, use --recompute TASK")
    if reads not in (None, *typing.get_args(Reads)):
        raise UsageError(f"reads must be files, history or everything, not {reads!r}")
    needed = capabilities(needs)
    if on_coordinator:
        needed += (COORDINATOR,)
    declared = TaskOptions(
        version=None if version is None else str(version),
        volatile=volatile,
        reads=reads,
        cheap=cheap,
        needs=needed,
        inputs=_paths(inputs),
        concurrency=concurrency,
        keep=bool(keep),
    )

    def declare(function: _F) -> _F:
        function.__dict__["__repomine__"] = declared
        return function

    return declare


def _one_or_many(given: object) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | os.PathLike):
        return list(given)
    return [given]


def _paths(given: _Path | Iterable[_Path]) -> tuple[str, ...]:
    paths = _one_or_many(given)
    for path in paths:
        if not (isinstance(path, str | os.PathLike) and os.fspath(path)):
            raise UsageError(f"a task's inputs are paths of files or folders, not {path!r}")
    return tuple(sorted(map(os.fspath, paths)))


class YieldType(NamedTuple):
    """One of the things that a task yields: a type of row, `Repo` or `Snapshot`."""

    type: type
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Command:
    """What `rm.command` gives. `.each` makes a copy of it for its stream, which is the task's function."""

    words: tuple[str, ...] = field(repr=False)
    rows: type
    name: str
    columns: tuple[str, ...] | None
    """In the copy, all that the program is told but its tree and its serial number."""
    text: bool
    tree: bool
    numbered: bool
    file: str
    """Where it was declared. The copy leaves that to its task, since it decides no row."""
    item: type | None = None
    """In the copy, the type of the stream's items, or None if they are rows."""
    declared: TaskOptions | None = None

    def __call__(self, item: Any) -> NoReturn:
        raise UsageError(f"the command {self.name} runs only in a stream: try stream.each(command).head()")


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]
    name: str = field(compare=False)
    declared: TaskOptions = field(compare=False)
    takes: Any = field(compare=False)
    """The annotation of its input, if it has one."""
    kinds: tuple[YieldType, ...] = field(compare=False)
    is_async: bool = field(default=False, compare=False)
    file: str = field(default="", compare=False)
    """Where a command was declared. A function knows that itself."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def command(self) -> Command | None:
        return self.function if isinstance(self.function, Command) else None

    @property
    def by_path(self) -> bool:
        return self.takes is File

    @property
    def concurrency(self) -> int | None:
        return self.declared.concurrency or (_USUAL_CONCURRENCY if self.is_async else None)

    @property
    def is_slow(self) -> bool:
        return self.declared.keep or self.concurrency is not None


def predicate(function: Callable[..., Any]) -> Task:
    name, declared, takes, _, is_async = _inspect(function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"where() needs a function that returns True or False, and {name} does not")
    return Task(function=function, name=name, declared=declared, takes=takes, kinds=(), is_async=is_async)


def generator(function: Callable[..., Any], batch: bool = False, inputs: Iterable[str] = ()) -> Task:
    name, declared, takes, gives, is_async = _inspect(function, list(inputs))
    example = "Iterator[tuple[rm.File, Row]]" if batch else "Iterator[Row]"
    if is_async:
        example = f"Async{example}"
    remedy = f"annotate it as `-> {example}`, where Row is a dataclass whose fields are the columns"
    origin = typing.get_origin(gives)
    if not (
        isinstance(origin, type) and issubclass(origin, Iterable | AsyncIterable) and typing.get_args(gives)
    ):
        raise UsageError(f"the task {name} does not say what it yields: {remedy}")
    item, *_ = typing.get_args(gives)
    if batch:  # It takes `list[File]`, and yields `tuple[File, Row]`.
        in_list = typing.get_args(takes)
        in_pair = typing.get_args(item)
        takes = in_list[0] if in_list else None
        item = in_pair[-1] if in_pair else None
    is_union = typing.get_origin(item) in (typing.Union, types.UnionType)
    choices = typing.get_args(item) if is_union else [item]
    kinds = []
    for choice in choices:
        if choice in (Repo, Snapshot):
            kinds.append(YieldType(choice))
        elif not columns.is_row_type(choice):
            raise UsageError(f"the task {name} yields {getattr(choice, '__name__', choice)}: {remedy}")
        elif choice is not Failure:
            kinds.append(YieldType(choice, columns.fields(choice)))
    if not kinds or len({kind.type.__name__ for kind in kinds}) < len(kinds):
        raise UsageError(f"the task {name} must yield one type of row, or several with different names")
    if len(kinds) > 1 and any(typing.is_typeddict(kind.type) for kind in kinds):
        raise UsageError(
            f"the task {name} yields several types, and dicts cannot be told apart: use dataclasses"
        )
    return Task(
        function=function, name=name, declared=declared, takes=takes, kinds=tuple(kinds), is_async=is_async
    )


class _Inspected(NamedTuple):
    name: str
    declared: TaskOptions
    takes: Any
    gives: Any
    is_async: bool


def _inspect(function: Callable[..., Any], inputs: Sequence[str] = ()) -> _Inspected:
    """Look through partials, decorators and callable objects for the function that has the annotations."""
    if not callable(function):
        raise UsageError(f"a task is a function, not {type(function).__name__}: pass it without calling it")
    if isinstance(function, Command):
        raise UsageError(f"the command {function.name} can only be given to .each")
    inner = function
    declared = getattr(function, "__repomine__", None)
    while isinstance(inner, functools.partial):
        inner = inner.func
        declared = declared or getattr(inner, "__repomine__", None)
    name = getattr(inner, "__name__", type(inner).__name__)
    outermost = inner if inspect.isroutine(inner) else type(inner).__call__
    inner = inspect.unwrap(outermost)
    try:
        signature = inspect.signature(function)
        signature.bind(None, **dict.fromkeys(inputs))
    except (TypeError, ValueError) as error:
        wanted = f"a repository and {', '.join(inputs)}" if inputs else "one argument"
        raise UsageError(
            f"the task {name} must take {wanted} ({error}); give it others with functools.partial"
        ) from None
    try:
        near = inspect.getclosurevars(inner).nonlocals if inspect.isfunction(inner) else {}
        hints = typing.get_type_hints(inner, localns=dict(near))
    except (NameError, ValueError, AttributeError) as error:
        raise UsageError(f"cannot read the annotations of the task {name}: {error}") from None
    first_parameter = next(iter(signature.parameters))
    return _Inspected(
        name=name,
        declared=declared or TaskOptions(),
        takes=hints.get(first_parameter),
        gives=hints.get("return"),
        is_async=_is_async(outermost) or _is_async(inner),
    )


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
