"""Reads a study's parameters as flags.

Each parameter after `repos` is a flag, of the type that its annotation or its default has. A parameter that
is a dataclass gives one flag for each field. A docstring's line `name: text` is the help of that flag.
"""

import dataclasses
import enum
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from repomine.errors import UsageError

REQUIRED = inspect.Parameter.empty
_EXPECTED = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}


class FlagGroup(NamedTuple):
    """A parameter that is a dataclass."""

    parameter: str
    kind: type


class Flag(NamedTuple):
    name: str
    hint: Any
    default: Any
    help: str
    group: FlagGroup | None = None

    @property
    def spelling(self) -> str:
        return "--" + self.name.strip("_").replace("_", "-")

    @property
    def collection(self) -> type | None:
        """What holds the values, where the flag may be repeated."""
        hint = _without_choices(self.hint)
        container = typing.get_origin(hint) or hint
        if container is Sequence:
            return list
        return container if container in (list, tuple, set, frozenset) else None

    @property
    def kind(self) -> Any:
        """The type of one value."""
        hint = _without_choices(self.hint)
        if not self.collection:
            return hint
        return next(iter(typing.get_args(hint)), str)

    def read(self, given: Any) -> Any:
        """What the study gets for a value that was typed or passed: `2020` is as good as `"2020"`."""
        is_optional = self.default is None or type(None) in typing.get_args(self.hint)
        if given is None and is_optional:
            return None
        if not self.collection:
            return self._read_one(given)
        if isinstance(given, Set):  # Its order differs from run to run, and exclusions must come last.
            given = sorted(given, key=lambda value: (str(value).startswith("!"), str(value)))
        elif isinstance(given, str) or not isinstance(given, Iterable):
            given = [given]
        return self.collection(map(self._read_one, given))

    def _read_one(self, given: Any) -> Any:
        kind = self.kind
        if typing.get_origin(kind) is Literal:
            return self._read_choice(given, typing.get_args(kind))
        if isinstance(kind, enum.EnumType):
            return self._read_choice(given, kind)
        if kind in (date, datetime):
            from repomine.dates import span

            first_second, _ = span(given)
            start = datetime.fromtimestamp(first_second, UTC)
            return start if kind is datetime else start.date()
        if kind not in _EXPECTED:
            return given
        if kind is bool or isinstance(given, bool):
            if type(given) is kind:
                return given
        elif isinstance(given, str | Real | date | PurePath):
            with suppress(ValueError):
                return kind(str(given))
        raise UsageError(f"{self.name} must be {_EXPECTED[kind]}, not {given!r}")

    def _read_choice(self, given: Any, members: Iterable[Any]) -> Any:
        choices = {_as_typed(member): member for member in members}
        if _as_typed(given) not in choices:
            raise UsageError(f"{self.name} must be one of {', '.join(choices)}, not {given!r}")
        return choices[_as_typed(given)]


def flags_of(function: Callable[..., Any]) -> list[Flag]:
    hints = typing.get_type_hints(function)
    helps = _helps(function.__doc__)
    flags = []
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default = parameter.default
        hint = hints.get(parameter.name, str if default in (REQUIRED, None) else type(default))
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            flags += [
                flag._replace(
                    default=getattr(default, flag.name, flag.default),
                    help=helps.get(flag.name) or flag.help,
                    group=FlagGroup(parameter.name, hint),
                )
                for flag in flags_of_fields(hint)
            ]
        else:
            flags.append(Flag(parameter.name, hint, default, helps.get(parameter.name, "")))
    # Many studies have a seed of their own, which then takes the place of that of the sample.
    has_own_seed = any(flag.name == "seed" and not flag.group for flag in flags)
    return [flag for flag in flags if not (has_own_seed and flag.name == "seed" and _is_shared(flag))]


def _is_shared(flag: Flag) -> bool:
    from repomine.workflow.options import CommitOptions

    return flag.group is not None and issubclass(flag.group.kind, CommitOptions)


def distinct(flags: Iterable[Flag]) -> list[Flag]:
    """Two dataclasses can have a field in common, such as `bot`. It is one flag, which sets both."""
    return list({(flag.name, bool(flag.group)): flag for flag in flags}.values())


def flags_of_fields(kind: type) -> list[Flag]:
    """One flag for each field of a dataclass."""
    hints = typing.get_type_hints(kind)
    helps: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        helps |= _helps(base.__doc__)
    return [
        Flag(field.name, hints[field.name], _default_of(field), helps.get(field.name, ""))
        for field in dataclasses.fields(kind)
    ]


def arguments(flags: Sequence[Flag], values: Mapping[str, Any]) -> dict[str, Any]:
    """The study's keyword arguments, given the values of some of its flags."""
    found = {}
    fields: dict[FlagGroup, dict[str, Any]] = {}
    for flag in flags:
        if flag.group:
            fields.setdefault(flag.group, {})[flag.name] = values.get(flag.name, flag.default)
        elif flag.name in values:
            found[flag.name] = values[flag.name]
    for group, group_values in fields.items():
        found[group.parameter] = group.kind(**group_values)
    return found


def _default_of(field: dataclasses.Field[Any]) -> Any:
    if callable(field.default_factory):
        return field.default_factory()
    return REQUIRED if field.default is dataclasses.MISSING else field.default


def _as_typed(choice: Any) -> str:
    return str(getattr(choice, "value", choice))


def _helps(docstring: str | None) -> dict[str, str]:
    entries = re.findall(r"(?m)^(\w+): (.*(?:\n +\S.*)*)", inspect.cleandoc(docstring or ""))
    return {name: " ".join(text.split()) for name, text in entries}


def _without_choices(hint: Any) -> Any:
    """Without `| None`. Of several other choices, the first that a flag can give."""
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return hint
    choices = [choice for choice in typing.get_args(hint) if choice is not type(None)]
    for preferred in (str, float):
        if preferred in choices:
            return preferred
    return choices[0]
