"""From type annotations to columns, and from a task's values to what is stored.

A stored value is ready for JSON: times are ISO text, bytes are base64, and "NaN" and "Infinity" are text.
A row with fields of the type `Many` stands for several rows, and keeps those fields as lists until the table
is written. So millions of rows need no Python object or call each.
"""

import base64
import binascii
import dataclasses
import enum
import math
import numbers
import operator
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from datetime import date, datetime
from itertools import repeat
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec

from repomine.dates import stamp
from repomine.errors import UsageError

Convert = Callable[[Any], Any]
_DEEPEST = 8
"""Levels of nesting. The limit also ends a type that contains itself."""

_Value = TypeVar("_Value")
_MANY = "a value for each row"
Many: TypeAlias = Annotated[list[_Value], _MANY]
"""The type of a field that holds a list with one value for each of several rows, as in `text: rm.Many[str]`.

A task then yields many rows at once, which is far quicker. All such lists of one object must be equally long,
and its other fields are the same in each row. Tables and aggregates see the single rows. A later task gets
the object as it was yielded.
"""


def _same(value: Any) -> Any:
    return value


class Column(NamedTuple):
    name: str
    sql: str
    """DuckDB's type."""
    convert: Convert
    restore: Convert = _same
    """From a stored value that is not null, back to what a task would have yielded."""
    is_many: bool = False
    """Whether its field is a `Many`. Both functions then take a list of values."""

    @property
    def nested(self) -> bool:
        return self.sql.endswith(("]", ")"))


def quote(name: str) -> str:
    """An identifier for SQL."""
    return '"' + name.replace('"', '""') + '"'


def _wrong(value: Any, wanted: str) -> TypeError:
    return TypeError(f"must be {wanted}, not {type(value).__name__} ({value!r:.40})")


def to_text(value: Any) -> str | None:
    if value is None or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, enum.Enum):
        return to_text(value.value if isinstance(value.value, str) else value.name)
    if not isinstance(value, str):
        raise _wrong(value, "str")
    return value.encode("utf-8", "backslashreplace").decode()


def to_integer(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value < 2**63):
        return value
    if type(value) is not int:
        if not isinstance(value, numbers.Integral):
            raise _wrong(value, "int")
        value = int(value)
    if not -(2**63) <= value < 2**63:
        raise TypeError("does not fit in 64 bits")
    return int(value)


def to_real(value: Any) -> float | str | None:
    if value is None:
        return None
    if not isinstance(value, float | int | numbers.Real):
        raise _wrong(value, "float")
    real = float(value)
    if math.isfinite(real):
        return real
    if math.isnan(real):
        return "NaN"
    return "Infinity" if real > 0 else "-Infinity"


def _to_flag(value: Any) -> bool | None:
    if value is None:
        return None
    if value not in (True, False):
        raise _wrong(value, "bool")
    return bool(value)


def _checked(kind: Any, wanted: str, convert: Convert) -> Convert:
    def checked(value: Any) -> Any:
        if value is None:
            return None
        if not isinstance(value, kind):
            raise _wrong(value, wanted)
        return convert(value)

    return checked


def _to_key(key: Any) -> str | None:
    if key is None:
        raise _wrong(key, "a dict whose keys are str")
    return to_text(key)


_SCALARS: dict[type, tuple[str, Convert]] = {
    bool: ("BOOLEAN", _to_flag),
    int: ("BIGINT", to_integer),
    float: ("DOUBLE", to_real),
    str: ("VARCHAR", to_text),
    enum.Enum: ("VARCHAR", to_text),
    bytes: ("BLOB", _checked(bytes | bytearray, "bytes", lambda value: base64.b64encode(value).decode())),
    datetime: ("TIMESTAMPTZ", _checked(datetime, "datetime", stamp)),
    date: ("DATE", _checked(date, "date", lambda value: value.isoformat()[:10])),
}
_RESTORERS: dict[type, Convert] = {
    float: float,
    bytes: binascii.a2b_base64,
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
}


def is_row_type(kind: Any) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind)
        or typing.is_typeddict(kind)
        or hasattr(kind, "_fields")
        or hasattr(kind, "__struct_fields__")
    )


def fields(kind: type, depth: int = 0) -> tuple[Column, ...]:
    """The columns of a dataclass, NamedTuple, TypedDict or msgspec Struct."""
    try:
        hints = typing.get_type_hints(kind)
        annotated = typing.get_type_hints(kind, include_extras=True)
    except NameError as error:
        raise UsageError(f"cannot read the annotations of {kind.__name__}: {error}") from None
    names = [name for name, hint in hints.items() if typing.get_origin(hint) is not typing.ClassVar]
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    if not names:
        raise UsageError(f"{kind.__name__} has no annotated fields, so it gives no columns")
    found = []
    for name in names:
        where = f"{kind.__name__}.{name}"
        if _MANY not in getattr(annotated[name], "__metadata__", ()):
            found.append(column(name, hints[name], where, depth))
        elif depth:
            raise UsageError(f"{where} is a Many, which only a row's own field can be: use list[...] there")
        else:
            (value_type,) = typing.get_args(hints[name])
            found.append(_many_column(column(name, value_type, where)))
    return tuple(found)


def column(name: str, hint: Any, where: str = "", depth: int = 0) -> Column:
    """The column for a type annotation. `where` names it in an error."""
    origin = typing.get_origin(hint)
    arguments = [argument for argument in typing.get_args(hint) if argument is not type(None)]
    if origin is Literal:  # It stands for the types of its values.
        origin = typing.Union
        arguments = list({type(value) for value in arguments if value is not None})
    if origin in (typing.Union, types.UnionType):
        if len(arguments) == 1:
            return column(name, arguments[0], where, depth)
        if set(arguments) == {int, float}:
            return column(name, float, where, depth)
    if hasattr(hint, "__supertype__"):  # A `NewType`.
        return column(name, hint.__supertype__, where, depth)
    is_nested_bytes = hint is bytes and depth > 0
    if isinstance(hint, type) and not is_nested_bytes:
        for kind in _SCALARS:
            if issubclass(hint, kind):
                return _scalar_column(name, hint, kind)
    if depth < _DEEPEST and is_row_type(hint):
        return _struct_column(name, hint, fields(hint, depth + 1))
    if depth < _DEEPEST and isinstance(origin, type) and arguments:
        if issubclass(origin, Mapping) and arguments[0] is str:
            return _map_column(column(name, arguments[1], where, depth + 1))
        if issubclass(origin, Sequence | Set) and len(set(arguments) - {...}) == 1:
            return _list_column(column(name, arguments[0], where, depth + 1), origin)
    raise UsageError(
        f"{where or name} cannot be a column: its type is {hint!r}. Use str, int, float, bool, bytes, "
        "datetime, date, or a list[...], dict[str, ...] or dataclass of those other than bytes"
    )


def _scalar_column(name: str, hint: type, kind: type) -> Column:
    sql, convert = _SCALARS[kind]
    if issubclass(hint, enum.Enum):
        members = {convert(member): member for member in hint}
        return Column(name, sql, convert, restore=lambda value: members.get(value, value))
    return Column(name, sql, convert, restore=_RESTORERS.get(kind, _same))


def _struct_column(name: str, row_type: type, parts: Sequence[Column]) -> Column:
    names = [part.name for part in parts]
    read = reader(parts, typing.is_typeddict(row_type))
    rebuild = rebuilder(row_type, parts)

    def convert(row: Any) -> dict[str, Any] | None:
        return None if row is None else dict(zip(names, read(row), strict=True))

    members = ", ".join(f"{quote(part.name)} {part.sql}" for part in parts)
    return Column(name, f"STRUCT({members})", convert, restore=lambda stored: rebuild(stored.values()))


def _map_column(item: Column) -> Column:
    def convert(mapping: Mapping[Any, Any]) -> dict[str | None, Any]:
        return {_to_key(key): item.convert(value) for key, value in mapping.items()}

    def restore(stored: dict[str, Any]) -> dict[str, Any]:
        return {key: _restored(item, value) for key, value in stored.items()}

    return Column(item.name, f"MAP(VARCHAR, {item.sql})", _checked(Mapping, "dict", convert), restore)


def _list_column(item: Column, container: type) -> Column:
    make = container if container in (tuple, set, frozenset) else list
    convert_item = item.convert

    def convert(values: Any) -> list[Any]:
        stored = [convert_item(value) for value in values]
        if isinstance(values, Set):  # It has no order of its own.
            stored.sort(key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value)))
        return stored

    def restore(stored: list[Any]) -> Any:
        return make(_restored(item, value) for value in stored)

    return Column(item.name, f"{item.sql}[]", _checked(list | tuple | Set, "a list", convert), restore)


_PLAIN_LISTS = {
    "BIGINT": list[Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None],
    "VARCHAR": list[str | None],
    "BOOLEAN": list[bool | None],
}
"""By a column's type, the lists whose values are stored as they are."""


def _copy_if_plain(values: Sequence[Any], sql: str) -> list[Any] | None:
    """None if a value needs converting. Only C looks at each."""
    if sql not in _PLAIN_LISTS:
        return None
    try:
        copied: list[Any] = msgspec.convert(values, _PLAIN_LISTS[sql])
        msgspec.msgpack.encode(copied)  # It refuses what the type lets pass, such as a lone surrogate.
    except (msgspec.ValidationError, TypeError, UnicodeError):
        return None
    return copied


def _many_column(single: Column) -> Column:
    def convert(values: Any) -> list[Any]:
        if not isinstance(values, list | tuple):
            raise _wrong(values, "a list")
        copied = _copy_if_plain(values, single.sql)
        if copied is not None:
            return copied
        if single.sql == "TIMESTAMPTZ":  # These are slow to convert, and often the same.
            stamps = {time: single.convert(time) for time in set(values)}
            return list(map(stamps.__getitem__, values))
        return list(map(single.convert, values))

    def restore(stored: list[Any]) -> list[Any]:
        return [_restored(single, value) for value in stored]

    return Column(single.name, single.sql, convert, restore, is_many=True)


def many_places(columns: Iterable[Column]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.is_many]


def spread(values: Sequence[Any], listed: Collection[int]) -> Iterator[tuple[Any, ...]]:
    """The single rows for which values stand, if those at the `listed` places are lists."""
    columns = [value if place in listed else repeat(value) for place, value in enumerate(values)]
    return zip(*columns, strict=False)


def _restored(column: Column, value: Any) -> Any:
    return None if value is None else column.restore(value)


def rebuilder(kind: Any, columns: Sequence[Column]) -> Callable[[Iterable[Any]], Any]:
    """Makes a row from its stored values. A dataclass's `__post_init__` has run on them already."""
    names = [column.name for column in columns]
    restored = [(column.name, column.restore) for column in columns if column.restore is not _same]
    is_dataclass = dataclasses.is_dataclass(kind)
    has_slots = any(isinstance(getattr(kind, name, None), types.MemberDescriptorType) for name in names)

    def rebuild(stored: Iterable[Any]) -> Any:
        values = dict(zip(names, stored, strict=True))
        for name, restore in restored:
            if values[name] is not None:
                values[name] = restore(values[name])
        if not is_dataclass:
            return kind(**values)
        row: Any = object.__new__(kind)
        if has_slots:
            for name, value in values.items():
                object.__setattr__(row, name, value)
        else:
            row.__dict__.update(values)
        return row

    return rebuild


def reader(columns: Sequence[Column], mapping: bool = False) -> Callable[[Any], list[Any]]:
    """Gives an object's stored values, or raises a TypeError that names the field."""
    getters = [
        operator.methodcaller("get", column.name) if mapping else operator.attrgetter(column.name)
        for column in columns
    ]
    converters = [column.convert for column in columns]
    many = many_places(columns)

    def read(row: Any) -> list[Any]:
        values: list[Any] = []
        try:
            # This runs for every row, so the loop is left to C. An error leaves the values before its field.
            values.extend(map(operator.call, converters, map(operator.call, getters, repeat(row))))
        except TypeError as error:
            raise TypeError(f"the field {columns[len(values)].name} {error}") from None
        if many and len({len(values[place]) for place in many}) > 1:
            lengths = ", ".join(f"{columns[place].name} has {len(values[place]):,}" for place in many)
            raise TypeError(f"the fields that are Many must have equally many values, but {lengths}")
        return values

    names = {column.name for column in columns}

    def read_mapping(row: Any) -> list[Any]:
        if not row.keys() <= names:  # A misspelt key would leave its column null.
            raise TypeError(f"the key {next(key for key in row if key not in names)!r} is not a field")
        return read(row)

    return read_mapping if mapping else read


def own_reader(columns: Sequence[Column]) -> Callable[[Any], Sequence[Any]]:
    """For repomine's own objects, whose values need no check. Only their times differ from what is stored."""
    if len(columns) < 2 or any(column.sql == "TIMESTAMPTZ" for column in columns):
        return reader(columns)
    return operator.attrgetter(*(column.name for column in columns))


class Origin(NamedTuple):
    """Where an item or a row came from, with None for what does not apply. The time is in its stored form."""

    repo: str
    commit: str | None = None
    time: str | None = None
    period: str | None = None
    path: str | None = None
    blob: str | None = None
    """A file's content. It tells calls apart, and is no column."""

    def at(self, path: str | None) -> "Origin":
        return Origin(self.repo, self.commit, self.time, self.period, path)


ORIGIN = {
    name: column(name, datetime if name == "time" else str) for name in Origin._fields if name != "blob"
}
Row = tuple[Any, ...]
"""A whole origin, then the values of a step's own columns."""


def places(own: Iterable[Column]) -> dict[str, int]:
    """Where each column stands in a `Row`. A task's own column hides a part of the origin that it lacks."""
    return {name: place for place, name in enumerate([*Origin._fields, *(column.name for column in own)])}
