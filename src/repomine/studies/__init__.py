"""Finds a study by name or file, and reads its parameters as flags.

Each module beside this one is a built-in study. It uses only what `rm` exports, so a copy of it works too.
"""

import dataclasses
import difflib
import enum
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from numbers import Real
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from repomine.errors import UsageError
from repomine.masking import masked_options

if TYPE_CHECKING:
    from repomine.workflow.streams import Aggregated, Sql, Stream

BUILT_IN = (
    *("overview", "commits", "changes", "lines", "sloc", "files", "survival", "szz", "shared"),
    *("complexity", "functions", "warnings", "syntax", "dependencies", "technologies", "releases"),
    *("issues", "people", "jit"),
)
REQUIRED = inspect.Parameter.empty
_EXPECTED = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}


class Flag(NamedTuple):
    name: str
    hint: Any
    default: Any
    help: str
    group: str | None = None
    """The parameter of whose dataclass this is a field."""

    @property
    def spelling(self) -> str:
        return "--" + self.name.strip("_").replace("_", "-")

    @property
    def collection(self) -> type | None:
        """What holds the values, where the flag may be repeated."""
        kind = typing.get_origin(plain := _plain(self.hint)) or plain
        return list if kind is Sequence else kind if kind in (list, tuple, set, frozenset) else None

    @property
    def kind(self) -> Any:
        """The type of one value."""
        return (typing.get_args(_plain(self.hint)) or [str])[0] if self.collection else _plain(self.hint)

    def read(self, given: Any) -> Any:
        """What the study gets for a value that was typed or passed: `2020` is as good as `"2020"`."""
        if given is None and (self.default is None or type(None) in typing.get_args(self.hint)):
            return None
        if not self.collection:
            return self._read_one(given)
        if isinstance(given, Set):  # Its order differs from run to run, and exclusions must come last.
            given = sorted(given, key=lambda value: (str(value).startswith("!"), str(value)))
        several = isinstance(given, Iterable) and not isinstance(given, str)
        return self.collection(map(self._read_one, given if several else [given]))

    def _read_one(self, given: Any) -> Any:
        kind, text = self.kind, str(given)
        if typing.get_origin(kind) is Literal or isinstance(kind, enum.EnumType):
            members: Any = typing.get_args(kind) or kind
            choices = {str(getattr(member, "value", member)): member for member in members}
            if (text := str(getattr(given, "value", given))) in choices:
                return choices[text]
            raise UsageError(f"{self.name} must be one of {', '.join(choices)}, not {given!r}")
        if kind in (date, datetime):
            from repomine.dates import span

            start = datetime.fromtimestamp(span(given)[0], UTC)
            return start if kind is datetime else start.date()
        if kind not in _EXPECTED or (kind is bool and isinstance(given, bool)):
            return given
        if bool not in (kind, type(given)) and isinstance(given, str | Real | date | PurePath):
            with suppress(ValueError):
                return kind(text)
        raise UsageError(f"{self.name} must be {_EXPECTED[kind]}, not {given!r}")


class Study:
    """A function `study(repos, ...)`. Lines such as `name: text` in its docstring describe its flags."""

    def __init__(self, spec: str) -> None:
        self._file = None if spec.lower() in BUILT_IN else Path(spec).expanduser()
        self.name = self._file.stem if self._file else spec.lower()
        module = (
            self._load(self._file) if self._file else importlib.import_module(f"repomine.studies.{self.name}")
        )
        if not callable(function := getattr(module, "study", None)):
            raise UsageError(f"{spec} must define `def study(repos: rm.Repos) -> rm.Tables`")
        self.function: Callable[..., Any] = function
        self.description = re.split(r"\n(?=\w+: )", inspect.getdoc(function) or "")[0].strip()
        self._groups: dict[str, type] = {}
        with self._own_errors():
            self.flags = list(self._flags())

    def tables(self, repos: Any, values: dict[str, Any]) -> Any:
        masked_options({flag.name: flag.default for flag in self.flags if flag.default is not REQUIRED})
        masked_options(values)
        arguments = {f.name: values[f.name] for f in self.flags if f.name in values and not f.group}
        with self._own_errors():
            for group, kind in self._groups.items():
                fields = {f.name: values.get(f.name, f.default) for f in self.flags if f.group == group}
                arguments[group] = kind(**fields)
            return self.function(repos, **arguments)

    def _flags(self) -> Iterator[Flag]:
        hints, notes = typing.get_type_hints(self.function), _notes(self.function.__doc__)
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            default = parameter.default
            hint = hints.get(name, str if default in (REQUIRED, None) else type(default))
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
                yield Flag(name, hint, default, notes.get(name, ""))
                continue
            self._groups[name] = hint
            inner = {
                key: text for kind in reversed(hint.__mro__) for key, text in _notes(kind.__doc__).items()
            }
            for field in dataclasses.fields(hint):
                own = field.default_factory() if callable(field.default_factory) else field.default
                value = getattr(default, field.name, REQUIRED if own is dataclasses.MISSING else own)
                text = notes.get(field.name) or inner.get(field.name, "")
                yield Flag(field.name, typing.get_type_hints(hint)[field.name], value, text, name)

    def _load(self, file: Path) -> types.ModuleType:
        if not file.is_file():
            near = "".join(f" (did you mean {n}?)" for n in difflib.get_close_matches(str(file), BUILT_IN, 1))
            raise UsageError(
                f"there is no study {file}{near}: give a Python file, or one of {', '.join(BUILT_IN)}"
            )
        # As for a script, its neighbours can be imported. Its own name must not hide a library's.
        if sys.path[:1] != [folder := str(file.resolve().parent)]:
            sys.path.insert(0, folder)
        found = (
            importlib.util.find_spec(file.stem)
            if file.stem.isidentifier() and file.stem not in sys.modules
            else None
        )
        name = file.stem if found and found.origin == str(file.resolve()) else "__study__"
        module = sys.modules[name] = types.ModuleType(name)
        if name == file.stem:
            module.__file__, module.__spec__ = str(file.resolve()), found
        else:
            module.__file__ = str(file.resolve().with_suffix(".py"))
        with self._own_errors():
            exec(compile(file.read_bytes(), str(file.resolve()), "exec", dont_inherit=True), module.__dict__)
        return module

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """Show a traceback for a mistake in the user's file, without our frames."""
        try:
            yield
        except Exception as error:
            if self._file is None:
                raise
            package = os.path.dirname(os.path.dirname(__file__))
            frames = traceback.extract_tb(error.__traceback__)
            frames[:] = [frame for frame in frames if not frame.filename.startswith((package, "<frozen"))]
            if isinstance(error, UsageError):
                place = "".join(
                    f"{Path(frame.filename).name}, line {frame.lineno}: " for frame in frames[-1:]
                )
                raise UsageError(f"{place}{error}") from None
            told = "".join([*frames.format(), *traceback.format_exception_only(error)]).rstrip()
            raise UsageError(f"{self._file} has a mistake:\n{told}") from None


def study(
    name: str | os.PathLike[str], repos: Any, /, **options: Any
) -> "dict[str, Stream | Aggregated | Sql]":
    """Give the tables of a built-in study, or of the one in a Python file, to run or to build on.

    repos: a stream of repositories, or anything that `rm.repos` takes.
    options: the study's flags, with `_` for `-`.
    """
    from repomine.workflow import streams

    found = Study(os.fspath(name))
    flags = {flag.name: flag for flag in found.flags}
    if unknown := [option for option in options if option not in flags]:
        near = "".join(f" (did you mean {n}?)" for n in difflib.get_close_matches(unknown[0], flags, 1))
        raise UsageError(
            f"{found.name} has no option {unknown[0]}{near}; it has {', '.join(flags) or 'none'}"
        )
    if missing := [
        flag.name for flag in found.flags if flag.default is REQUIRED and flag.name not in options
    ]:
        raise UsageError(f"{found.name} needs a value for {' and '.join(missing)}")
    values = {option: flags[option].read(value) for option, value in options.items()}
    return dict(found.tables(repos if isinstance(repos, streams.Repos) else streams.repos(repos), values))


def _notes(docstring: str | None) -> dict[str, str]:
    found = re.findall(r"(?m)^(\w+): (.*(?:\n +\S.*)*)", inspect.cleandoc(docstring or ""))
    return {name: " ".join(text.split()) for name, text in found}


def _plain(hint: Any) -> Any:
    """Without `| None`. Of several other choices, the first that a flag can give."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        choices = [choice for choice in typing.get_args(hint) if choice is not type(None)]
        return str if str in choices else float if float in choices else choices[0]
    return hint
