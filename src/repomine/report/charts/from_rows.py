"""The chart of the rows that a study's page hands to `Page.chart`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from numbers import Number
from typing import Any

from repomine import dates
from repomine.errors import UsageError
from repomine.report import labels
from repomine.report.charts.colours import Palette
from repomine.report.charts.plots import Bars, OverTime, Series, Shape
from repomine.report.parts import Chart

_MOST_BARS = 24
_MOST_SERIES = 10
_MOST_TIMES = 2000


def bars(title: str, rows: Sequence[Mapping[str, Any]], unit: str) -> Chart:
    columns = list(rows[0])
    if len(columns) != 2:
        raise UsageError(f"bars take two columns, a name and a number, not {', '.join(columns)}")
    name, value = columns
    ranking = [(row[name], _number(row, value)) for row in rows[:_MOST_BARS]]
    note = f"These are the first {_MOST_BARS} of {len(rows):,}." if len(rows) > _MOST_BARS else ""
    return Chart(title, Bars.of(ranking, unit or value), note, wide=False)


def over_time(
    title: str, rows: Sequence[Mapping[str, Any]], shape: Shape, unit: str, palette: Palette
) -> Chart:
    """After the time come a number for each series, or else a series' name and one number."""
    time, *others = rows[0]
    if not others:
        raise UsageError(f"{shape} take a time and at least one number, not only {time}")
    is_named = len(others) == 2 and any(isinstance(row[others[0]], str) for row in rows)
    dated = [row for row in rows if row[time] is not None]
    values: dict[str, dict[float, float | None]] = defaultdict(dict)
    for row in dated:
        if is_named:
            numbers = {labels.name(row[others[0]]): _number(row, others[1])}
        else:
            numbers = {column: _number(row, column) for column in others}
        start = _start(row[time])
        for name, number in numbers.items():
            if start in values[name]:
                raise UsageError(f"{name} has two rows for the {time} {row[time]}: group the rows first")
            values[name][start] = number
    times = sorted({start for by_time in values.values() for start in by_time})
    if len(times) > _MOST_TIMES:
        raise UsageError(f"a chart takes up to {_MOST_TIMES:,} times, not {len(times):,}: use longer periods")

    names = _largest(values)
    colours = palette.of(others[0] if is_named else title, names)
    missing = 0 if shape == "layers" else None
    series = [
        Series(name, [values[name].get(start, missing) for start in times], colour)
        for name, colour in zip(names, colours, strict=True)
    ]
    notes = []
    if len(names) < len(values):
        notes.append(f"These are the {len(names)} largest of {len(values):,} series.")
    if len(dated) < len(rows):
        notes.append("Rows without a time are left out.")
    unit = unit or (others[-1] if is_named or len(others) == 1 else "")
    are_months = all(re.fullmatch(r"\d{4}-\d\d", str(row[time])) for row in dated)
    plot = OverTime(shape, times, series, unit, "%Y-%m" if are_months else "%Y-%m-%d") if times else None
    return Chart(title, plot, " ".join(notes))


def _largest(values: Mapping[str, Mapping[float, float | None]]) -> list[str]:
    """In the order in which they were given."""
    sizes = {name: sum(abs(value or 0) for value in by_time.values()) for name, by_time in values.items()}
    kept = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_SERIES]
    return [name for name in values if name in kept]


def _number(row: Mapping[str, Any], column: str) -> float | None:
    if row[column] is None:
        return None
    if not isinstance(row[column], Number):
        raise UsageError(f"a chart needs numbers in the column {column}, not {row[column]!r}")
    return float(row[column])


def _start(time: Any) -> float:
    if isinstance(time, str) and "-W" in time:
        return datetime.strptime(f"{time}-1", "%G-W%V-%u").replace(tzinfo=UTC).timestamp()
    first_second, _ = dates.span(time)
    return first_second
