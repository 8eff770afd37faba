"""The aggregates. Each is exact, so neither the order of rows nor the split into jobs can change it.

An accumulator takes a value with a weight: how many times it occurs, or -1 to take it out again.
Its `state` is JSON data that another accumulator can `merge`. Null values are left out, as in SQL.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any, Protocol

from repomine.errors import UsageError
from repomine.workflow.columns import Column, to_integer, to_real

_SCALE = 1074
"""Every finite float is a whole multiple of 2 ** -1074."""


class Accumulator(Protocol):
    def add(self, value: Any, weight: int, /) -> None: ...
    def state(self) -> Any: ...
    def merge(self, state: Any, /) -> None: ...
    def result(self) -> Any: ...


class _Total:
    __slots__ = ("count", "total")

    def __init__(self) -> None:
        self.total = self.count = 0

    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            self.total += value * weight
            self.count += weight

    def state(self) -> Any:
        return [hex(self.total), self.count]

    def merge(self, state: Any) -> None:
        self.total += int(state[0], 16)
        self.count += state[1]

    def order(self) -> Any:
        return 0, -self.total

    def result(self) -> Any:
        return to_integer(self.total)


class _Count(_Total):
    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            self.total += weight
            self.count += weight


class _Real(_Total):
    """A sum or a mean, rounded once at the end."""

    __slots__ = ("mean", "odd")

    def __init__(self, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.odd: dict[str, int] = {}
        """How many values are "NaN", "Infinity" and "-Infinity"."""

    def add(self, value: Any, weight: int) -> None:
        if isinstance(value, str):
            self.odd[value] = self.odd.get(value, 0) + weight
            self.count += weight
        elif value is not None:
            top, bottom = value.as_integer_ratio()
            super().add(top << (_SCALE + 1 - bottom.bit_length()), weight)

    def state(self) -> Any:
        return [*super().state(), self.odd]

    def merge(self, state: Any) -> None:
        super().merge(state)
        for value, weight in state[2].items():
            self.odd[value] = self.odd.get(value, 0) + weight

    def order(self) -> Any:
        """Larger sums first, and NaN before all."""
        if not any(self.odd.values()):
            return super().order()
        return {"NaN": -2, "Infinity": -1, "-Infinity": 1}[self.result()], 0

    def result(self) -> Any:
        if odd := [float(value) for value, weight in self.odd.items() if weight]:
            return to_real(sum(odd))
        if self.mean and not self.count:
            return None
        try:
            return self.total / ((self.count if self.mean else 1) << _SCALE)
        except OverflowError:
            return "Infinity" if self.total > 0 else "-Infinity"


class _Bag:
    """A multiset, whose result is the number of distinct values."""

    def __init__(self) -> None:
        self.counts: dict[Any, int] = {}

    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            if count := self.counts.get(value, 0) + weight:
                self.counts[value] = count
            else:
                del self.counts[value]

    def state(self) -> Any:
        return list(self.counts)

    def merge(self, state: Any) -> None:
        self.counts.update(dict.fromkeys(state, 1))

    def result(self) -> Any:
        return len(self.counts)


def rank(value: Any, sql: str) -> Any:
    """A key that sorts stored values as DuckDB does: NaN above all numbers, and null last."""
    if value is None:
        return 2, 0
    return (1, 0) if sql == "DOUBLE" and value == "NaN" else (0, float(value) if sql == "DOUBLE" else value)


class _Extreme(_Bag):
    """Keeps every value in order where values can be taken out, and otherwise only the best."""

    def __init__(self, end: int, sql: str, live: bool) -> None:
        super().__init__()
        self.end, self.sql, self.live = end, sql, live
        self.sorted: list[tuple[Any, Any]] = []

    def add(self, value: Any, weight: int) -> None:
        if value is None:
            return
        entry = rank(value, self.sql), value
        if not self.live:
            self.sorted = [sorted([*self.sorted, entry])[self.end]]
            return
        if value not in self.counts:
            insort(self.sorted, entry)
        super().add(value, weight)
        if value not in self.counts:
            del self.sorted[bisect_left(self.sorted, entry)]

    def state(self) -> Any:
        return self.result()

    def merge(self, state: Any) -> None:
        self.add(state, 1)

    def result(self) -> Any:
        return self.sorted[self.end][1] if self.sorted else None


class _Top:
    """Takes pairs of a value and its amount."""

    def __init__(self, n: int, sql: str, total: Callable[[], _Total], live: bool) -> None:
        self.n, self.sql, self.total = n, sql, total
        self.totals: dict[Any, _Total] = {}
        self.sorted: list[tuple[Any, ...]] | None = [] if live else None

    def add(self, pair: Any, weight: int) -> None:
        value, amount = pair
        if value is None or amount is None:
            return
        if self.sorted is not None and value in self.totals:
            del self.sorted[bisect_left(self.sorted, self._entry(value))]
        total = self.totals.get(value) or self.totals.setdefault(value, self.total())
        total.add(amount, weight)
        if not total.count:
            del self.totals[value]
        elif self.sorted is not None:
            insort(self.sorted, self._entry(value))

    def _entry(self, value: Any) -> tuple[Any, ...]:
        return self.totals[value].order(), rank(value, self.sql), value

    def state(self) -> Any:
        return [[value, total.state()] for value, total in self.totals.items()]

    def merge(self, state: Any) -> None:
        for value, part in state:
            self.totals.setdefault(value, self.total()).merge(part)

    def result(self) -> Any:
        best = (
            nsmallest(self.n, map(self._entry, self.totals)) if self.sorted is None else self.sorted[: self.n]
        )
        return [{"value": value, "total": self.totals[value].result()} for *_, value in best]


Maker = Callable[[bool], Accumulator]
"""Makes an accumulator; the argument says whether values will be taken out again."""


class Aggregate:
    def inputs(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return (getattr(self, "column", None) or "repo",)

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        """The result's type, and how to accumulate it."""
        raise NotImplementedError

    def _is_real(self, column: Column) -> bool:
        if column.sql not in ("BIGINT", "DOUBLE", "BOOLEAN"):
            raise UsageError(f"{type(self).__name__} needs numbers, and {column.name} is {column.sql}")
        return column.sql == "DOUBLE"


@dataclass(frozen=True)
class Count(Aggregate):
    """The number of rows.

    column: if given, only the rows in which it is not null count.
    """

    column: str | None = None

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        return "BIGINT", lambda live: _Count()


@dataclass(frozen=True)
class Sum(Aggregate):
    """The sum, or 0 where there are no values. It is exact, as `Mean` is.

    column: a column of numbers.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        if self._is_real(columns[self.column]):
            return "DOUBLE", lambda live: _Real(mean=False)
        return "BIGINT", lambda live: _Total()


@dataclass(frozen=True)
class Mean(Aggregate):
    """The mean. It is worked out exactly and rounded once, so the split into jobs cannot change a digit.

    column: a column of numbers.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        self._is_real(columns[self.column])
        return "DOUBLE", lambda live: _Real(mean=True)


@dataclass(frozen=True)
class Min(Aggregate):
    """The smallest value.

    column: the column that holds the values.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        sql, end = columns[self.column].sql, -isinstance(self, Max)
        if sql == "BLOB":
            raise UsageError(f"{type(self).__name__} cannot order {self.column}, which is bytes")
        return sql, lambda live: _Extreme(end, sql, live)


class Max(Min):
    """The largest value."""


@dataclass(frozen=True)
class Distinct(Aggregate):
    """The number of different values.

    column: the column that holds them.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        return "BIGINT", lambda live: _Bag()


@dataclass(frozen=True)
class Top(Aggregate):
    """The most frequent values, as a list of `{value, total}`. Ties go to the smaller value.

    column: the column that holds the values.
    n: how many to keep.
    by: if given, values are ranked by their sum of this column instead.
    """

    column: str
    n: int = 10
    by: str | None = None

    def inputs(self) -> tuple[str, ...]:
        return self.column, self.by or "repo"

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        sql = columns[self.column].sql
        if not isinstance(self.n, int) or self.n < 1 or sql == "BLOB":
            raise UsageError(f"Top needs a column that is not bytes, and an n above 0; it has {self}")
        real = bool(self.by and self._is_real(columns[self.by]))
        total: Callable[[], _Total] = (lambda: _Real(mean=False)) if real else _Total if self.by else _Count
        result = f'STRUCT("value" {sql}, total {"DOUBLE" if real else "BIGINT"})[]'
        return result, lambda live: _Top(self.n, sql, total, live)
