"""The aggregates. Each is exact, so neither the order of rows nor the split into jobs can change it.

An accumulator takes a value with a weight: how many times it occurs, or -1 to take it out again.
Its `state` is JSON data that another accumulator can `merge`. Null values are left out, as in SQL.

Sums of floats are kept as integers, in units of the smallest float, so nothing is rounded until the end.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
        self.total = 0
        self.count = 0

    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            self.total += value * weight
            self.count += weight

    def state(self) -> Any:
        return [hex(self.total), self.count]  # JSON's numbers cannot hold every total.

    def merge(self, state: Any) -> None:
        total, count = state
        self.total += int(total, 16)
        self.count += count

    def order(self) -> Any:
        """A key that sorts larger totals first."""
        return 0, -self.total

    def result(self) -> Any:
        return to_integer(self.total)


class _RunningCount(_Total):
    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            self.total += weight
            self.count += weight


class _Real(_Total):
    """A sum or a mean, rounded once at the end."""

    __slots__ = ("mean", "non_finite")

    def __init__(self, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.non_finite: dict[str, int] = {}
        """How many values are "NaN", "Infinity" and "-Infinity"."""

    def add(self, value: Any, weight: int) -> None:
        if isinstance(value, str):
            self.non_finite[value] = self.non_finite.get(value, 0) + weight
            self.count += weight
        elif value is not None:
            numerator, denominator = value.as_integer_ratio()
            exponent = denominator.bit_length() - 1  # The denominator is a power of two.
            super().add(numerator << (_SCALE - exponent), weight)

    def state(self) -> Any:
        return [*super().state(), self.non_finite]

    def merge(self, state: Any) -> None:
        *finite, non_finite = state
        super().merge(finite)
        for value, weight in non_finite.items():
            self.non_finite[value] = self.non_finite.get(value, 0) + weight

    def order(self) -> Any:
        """Larger sums first, and NaN before all."""
        if not any(self.non_finite.values()):
            return super().order()
        return {"NaN": -2, "Infinity": -1, "-Infinity": 1}[self.result()], 0

    def result(self) -> Any:
        non_finite = [float(value) for value, weight in self.non_finite.items() if weight]
        if non_finite:
            return to_real(sum(non_finite))
        divisor = self.count if self.mean else 1
        if not divisor:
            return None
        try:
            return self.total / (divisor << _SCALE)
        except OverflowError:
            return "Infinity" if self.total > 0 else "-Infinity"


class _Bag:
    """A multiset, whose result is the number of distinct values."""

    def __init__(self) -> None:
        self.counts: dict[Any, int] = {}

    def add(self, value: Any, weight: int) -> None:
        if value is not None:
            count = self.counts.get(value, 0) + weight
            if count:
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
    if sql != "DOUBLE":
        return 0, value
    if value == "NaN":
        return 1, 0
    return 0, float(value)


class _Extreme(_Bag):
    """Keeps every value in order where values can be taken out, and otherwise only the best."""

    def __init__(self, largest: bool, sql: str, live: bool) -> None:
        super().__init__()
        self.end = -1 if largest else 0
        self.sql = sql
        self.live = live
        self.sorted: list[tuple[Any, Any]] = []
        """Each value, after its rank."""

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
        if not self.sorted:
            return None
        _, value = self.sorted[self.end]
        return value


class _RunningTop:
    """Takes pairs of a value and its amount."""

    def __init__(self, n: int, sql: str, total: Callable[[], _Total], live: bool) -> None:
        self.n = n
        self.sql = sql
        self.new_total = total
        self.totals: dict[Any, _Total] = {}
        self.sorted: list[tuple[Any, ...]] | None = [] if live else None
        """Kept in order only if values can be taken out, since the result is then asked for often."""

    def add(self, pair: Any, weight: int) -> None:
        value, amount = pair
        if value is None or amount is None:
            return
        if self.sorted is not None and value in self.totals:
            del self.sorted[bisect_left(self.sorted, self._entry(value))]
        total = self.totals.get(value)
        if total is None:
            total = self.new_total()
            self.totals[value] = total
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
            self.totals.setdefault(value, self.new_total()).merge(part)

    def result(self) -> Any:
        if self.sorted is None:
            best = nsmallest(self.n, map(self._entry, self.totals))
        else:
            best = self.sorted[: self.n]
        return [{"value": value, "total": self.totals[value].result()} for *_, value in best]


Maker = Callable[[bool], Accumulator]
"""Makes an accumulator; the argument says whether values will be taken out again."""


class Aggregate:
    def inputs(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return (getattr(self, "column", None) or "repo",)  # `repo` is never null, so it counts every row.

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        """The result's type, and how to accumulate it."""
        raise NotImplementedError

    def _number_type(self, column: Column) -> str:
        """The type of the column's sum. Refuses a column that has none."""
        if column.sql not in ("BIGINT", "DOUBLE", "BOOLEAN"):
            raise UsageError(f"{type(self).__name__} needs numbers, and {column.name} is {column.sql}")
        return "DOUBLE" if column.sql == "DOUBLE" else "BIGINT"


@dataclass(frozen=True)
class Count(Aggregate):
    """The number of rows.

    column: if given, only the rows in which it is not null count.
    """

    column: str | None = None

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        return "BIGINT", lambda live: _RunningCount()


@dataclass(frozen=True)
class Sum(Aggregate):
    """The sum, or 0 where there are no values. It is exact, as `Mean` is.

    column: a column of numbers.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        if self._number_type(columns[self.column]) == "DOUBLE":
            return "DOUBLE", lambda live: _Real(mean=False)
        return "BIGINT", lambda live: _Total()


@dataclass(frozen=True)
class Mean(Aggregate):
    """The mean. It is worked out exactly and rounded once, so the split into jobs cannot change a digit.

    column: a column of numbers.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        self._number_type(columns[self.column])
        return "DOUBLE", lambda live: _Real(mean=True)


@dataclass(frozen=True)
class Min(Aggregate):
    """The smallest value.

    column: the column that holds the values.
    """

    column: str

    def bind(self, columns: Mapping[str, Column]) -> tuple[str, Maker]:
        sql = columns[self.column].sql
        if sql == "BLOB":
            raise UsageError(f"{type(self).__name__} cannot order {self.column}, which is bytes")
        largest = isinstance(self, Max)
        return sql, lambda live: _Extreme(largest, sql, live)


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
        total_sql = self._number_type(columns[self.by]) if self.by else "BIGINT"
        total: Callable[[], _Total]
        if not self.by:
            total = _RunningCount
        elif total_sql == "DOUBLE":
            total = partial(_Real, mean=False)
        else:
            total = _Total
        result = f'STRUCT("value" {sql}, total {total_sql})[]'
        return result, lambda live: _RunningTop(self.n, sql, total, live)
