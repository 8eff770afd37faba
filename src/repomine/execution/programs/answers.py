"""Reads a program's answer: a JSON list of rows, or an object with rows, a failure or both.

The type of the rows is mirrored as one that msgspec can check. In the mirror each value may be null, as in
a Python task's rows, and an unknown key is refused.
"""

import dataclasses
import enum
import json
import types
import typing
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, Literal

import msgspec

from repomine.execution.calls import Made, failed
from repomine.workflow import columns
from repomine.workflow.commands import SERIAL
from repomine.workflow.tasks import Failure, YieldType

_LONGEST_REASON = 1000
_SCALARS = (bool, int, float, str, bytes, datetime, date)
_UNSET = (type(dataclasses.MISSING), type(msgspec.NODEFAULT))
"""By type, since a class that has travelled to this process brings a copy."""


class BadAnswerError(Exception):
    """Its text goes on after "its answer"."""


class _Report(msgspec.Struct, forbid_unknown_fields=True):
    serial: int | None = None
    failure: str | None = None
    lasting: bool = False
    path: str | None = None
    rows: list[Any] = []


class AnswerReader:
    def __init__(self, kind: YieldType) -> None:
        self._rows_type = types.GenericAlias(list, _mirror_of_row(kind.type))
        self._stored = columns.reader(columns.fields(self._rows_type.__args__[0]))

    def read(self, line: bytes, serial: int | None = None) -> list[Made]:
        """`serial` is the number that the answer must repeat. Raises `BadAnswerError`."""
        try:
            # Unlike msgspec, this takes NaN, and half of an emoji as JavaScript's `slice` leaves it.
            answer = json.loads(line.decode("utf-8-sig"))
        except UnicodeError:
            raise BadAnswerError("is not in UTF-8") from None
        except (ValueError, RecursionError):
            raise BadAnswerError("is not one line of JSON") from None
        try:
            if serial is not None and not (isinstance(answer, dict) and answer.get(SERIAL) == serial):
                raise BadAnswerError(f"is not an object with this item's {SERIAL}, which is {serial}")
            if isinstance(answer, list):
                return self._rows(answer)
            if not (isinstance(answer, dict) and (answer.get("failure") is not None or "rows" in answer)):
                raise BadAnswerError("is not a list of rows")
            report = msgspec.convert(answer, _Report)
            return self._rows(report.rows) + _failure(report)
        except (msgspec.ValidationError, TypeError, UnicodeError) as error:
            raise BadAnswerError(f"does not fit ({error})") from None

    def _rows(self, answer: list[Any]) -> list[Made]:
        return [(0, self._stored(row)) for row in msgspec.convert(answer, self._rows_type)]


def _failure(report: _Report) -> list[Made]:
    if report.failure is None:
        return []
    ((kind, (reason, *rest)),) = failed(Failure(report.failure, report.path, lasting=report.lasting))
    return [(kind, (reason[:_LONGEST_REASON], *rest))]  # Only now, or a part of a secret would stay.


def _mirror_of_row(row_type: type) -> type:
    hints = typing.get_type_hints(row_type)
    defaults = _defaults(row_type)
    fields: list[Any] = []
    for column in columns.fields(row_type):
        mirror = _mirror(hints[column.name])
        if column.is_many:
            (value_type,) = typing.get_args(mirror)
            mirror = columns.Many[value_type]  # type: ignore[valid-type]
        else:
            mirror |= None
        fields.append((column.name, mirror, defaults.get(column.name, msgspec.NODEFAULT)))
    return msgspec.defstruct(row_type.__name__, fields, kw_only=True, forbid_unknown_fields=True)


def _mirror(hint: Any) -> Any:
    """Of a type that `columns.column` has accepted."""
    origin = typing.get_origin(hint)
    arguments = [argument for argument in typing.get_args(hint) if argument not in (None, type(None))]
    if origin is Literal:
        are_texts = all(type(value) is str for value in arguments)
        return Literal[tuple(arguments)] if are_texts else _mirror(type(arguments[0]))
    if origin in (typing.Union, types.UnionType):
        return _mirror(arguments[0]) if len(arguments) == 1 else float
    if hasattr(hint, "__supertype__"):
        return _mirror(hint.__supertype__)
    if columns.is_row_type(hint):
        return _mirror_of_row(hint)
    if origin is not None and issubclass(origin, Mapping):
        return types.GenericAlias(dict, (str, _mirror(arguments[1]) | None))
    if origin is not None:
        return types.GenericAlias(list, _mirror(arguments[0]) | None)
    if issubclass(hint, enum.Enum):  # A member is named as a table has it.
        stored = tuple(map(columns.column("", hint).convert, hint))
        return Literal[stored]
    return next(scalar for scalar in _SCALARS if issubclass(hint, scalar))


def _defaults(row_type: Any) -> dict[str, Any]:
    """For each field that a program may leave out, its default as msgspec takes one."""
    if typing.is_typeddict(row_type):
        values = dict.fromkeys(row_type.__optional_keys__)
    elif hasattr(row_type, "_field_defaults"):
        values = row_type._field_defaults
    else:
        is_dataclass = dataclasses.is_dataclass(row_type)
        fields: Any = dataclasses.fields(row_type) if is_dataclass else msgspec.structs.fields(row_type)
        values = {field.name: field.default for field in fields if not isinstance(field.default, _UNSET)}
        values |= {field.name: field.default_factory() for field in fields if callable(field.default_factory)}
    return {name: msgspec.field(default_factory=_giving(value)) for name, value in values.items()}


def _giving(value: Any) -> Any:
    return lambda: value
