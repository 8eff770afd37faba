"""Whether two tasks that were made apart do the same, so that a plan needs only one of them.

Python takes two partials, bound methods or closures for different, however alike they are. Its `==` is also
too generous for our purpose: `1`, `1.0` and `True` are equal, and a task can tell them apart. So tasks are
compared part by part, and types must match. An object of any type that is not listed here is the same only
as itself. At worst, then, a step runs twice.
"""

import dataclasses
import re
from datetime import date, time, timedelta
from functools import partial
from pathlib import PurePath
from types import CellType, FunctionType, MethodType
from typing import Any

from repomine.workflow.tasks import Task

_TOLD_BY_REPR = (float, range, date, time, timedelta, PurePath)


def is_same_task(one: Task, other: Task) -> bool:
    if (one.name, one.declared, one.takes) != (other.name, other.declared, other.takes):
        return False
    if [kind.type for kind in one.kinds] != [kind.type for kind in other.kinds]:
        return False
    return _is_same(one.function, other.function, set())


def filled_cells(function: FunctionType) -> list[CellType]:
    """Those of its closure that hold a value. One is empty until the enclosing function has set it."""
    return [cell for cell in function.__closure__ or () if cell != CellType()]


def _is_same(one: Any, other: Any, met: set[tuple[int, int]]) -> bool:
    """`met` has the pairs of functions and containers that were met before, since one may hold itself."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) in (str, bytes, int, re.Pattern):
        return bool(one == other)
    if isinstance(one, _TOLD_BY_REPR):
        return one == other and repr(one) == repr(other)
    if isinstance(one, FunctionType) and one.__globals__ is not other.__globals__:
        return False
    if isinstance(one, FunctionType | list | dict):
        if (id(one), id(other)) in met:
            return True
        met.add((id(one), id(other)))
    parts = _parts(one)
    other_parts = _parts(other)
    if parts is None or other_parts is None or len(parts) != len(other_parts):
        return False
    return all(_is_same(part, other_part, met) for part, other_part in zip(parts, other_parts, strict=True))


def _parts(thing: Any) -> list[Any] | None:
    """All that a thing consists of, or None if that is unknown."""
    if type(thing) is partial:
        return [thing.func, thing.args, *sorted(thing.keywords.items())]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, FunctionType):
        enclosed = [cell.cell_contents for cell in filled_cells(thing)]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing), *enclosed]
    if type(thing) is list or isinstance(thing, tuple):
        return list(thing)
    if type(thing) is dict:
        return list(thing.items())
    if type(thing) in (set, frozenset):
        return sorted(thing, key=repr)
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        fields = [getattr(thing, field.name, None) for field in dataclasses.fields(thing)]
        return [*fields, getattr(thing, "__dict__", None)]
    return None
