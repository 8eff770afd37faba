"""Charts of a table whose rows can be counted and added up. Keys and measures are SQL."""

from itertools import pairwise
from math import floor, inf, log10
from typing import NamedTuple

import numpy as np

from repomine.formatting import count
from repomine.report.charts import ranks
from repomine.report.charts.plots import Bars, HeatMap, Histogram, OverTime, Series, Shape
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart

_MOST_BARS = 12
_MOST_NAMES = 24


class Measure(NamedTuple):
    sql: str
    colour: str


class _Grain(NamedTuple):
    most_days: float
    """The longest history that it serves for."""
    dates: str


_GRAINS = {
    "day": _Grain(120, "%Y-%m-%d"),
    "week": _Grain(1000, "%G-W%V"),
    "month": _Grain(9200, "%Y-%m"),
    "year": _Grain(inf, "%Y"),
}


def ranking(sheet: Sheet, title: str, unit: str, key: str, measure: str = "count(*)") -> Chart:
    top = sheet.top(key, measure, _MOST_BARS)
    return Chart(title, Bars.of(top, unit) if top else None, wide=False)


class Calendar:
    """A table's rows by day, week, month or year, whichever gives a readable number of bars.

    `rare` events get longer periods. A table that is by `period` already keeps that one.
    """

    def __init__(self, sheet: Sheet, time: str = "time", rare: bool = False, period: str = "") -> None:
        time = sheet.credible(time)
        seconds, undated = sheet.totals(
            f"epoch(max({time})) - epoch(min({time}))", f"count(*) - count({time})"
        )
        days = (seconds or 0) / 86400
        if rare:
            days *= 6
        self.period = period or next(name for name, grain in _GRAINS.items() if days <= grain.most_days)
        self._dates = _GRAINS[self.period].dates
        self._sheet = sheet.where(f"{time} IS NOT NULL")
        self._start = f"epoch(date_trunc('{self.period}', {time}))"
        self._note = f"Leaves out {count(undated, 'row')} without a credible date." if undated else ""

    def by_repository(
        self, title: str, unit: str, measure: str = "count(*)", stacked: bool = True, wide: bool = True
    ) -> Chart:
        sheet = self._sheet
        repo = sheet.repo
        if stacked and len(sheet.book.manifest.repositories) > ranks.MOST_REPOSITORIES:
            repo = "''"  # So many would be slivers under one grey bar.
        largest = ranks.keys(sheet.top(repo, measure if stacked else "count(*)", ranks.MOST_REPOSITORIES))
        sums = sheet.select(
            f"{self._start}, {repo}, ({measure})::DOUBLE", f"{ranks.among(repo, largest)} GROUP BY 1, 2"
        )
        rows = sums.listed("*")
        shape: Shape = "columns" if stacked else "lines"
        return Chart(
            title, ranks.by_repository(sheet, shape, rows, largest, unit, self._dates), self._note, wide
        )

    def measures(self, title: str, unit: str, measures: dict[str, Measure], wide: bool = True) -> Chart:
        sheet = self._sheet
        cells = ", ".join(f"({measure.sql})::DOUBLE" for measure in measures.values())
        rows = sheet.select(f'{self._start} AS "report start", {cells}', "GROUP BY 1").listed(
            "*", order='"report start"'
        )
        if not rows:
            return Chart(title, None)
        times, *columns = zip(*rows, strict=True)
        series = [
            Series(name, values, measure.colour)
            for (name, measure), values in zip(measures.items(), columns, strict=True)
        ]
        return Chart(title, OverTime("columns", times, series, unit, self._dates), self._note, wide)


def pairs(sheet: Sheet, title: str, unit: str, one: str, other: str, value: str) -> Chart:
    """A symmetric heat map."""
    paired = sheet.select(f"({one})::VARCHAR AS a, ({other})::VARCHAR AS b, ({value})::DOUBLE AS value")
    paired = paired.where("a <> b AND isfinite(value) AND value <> 0")
    names = _in_strongest_pairs(paired)
    if not names:
        return Chart(title, None)
    places = f"{ranks.place_of('a')} - 1 AS i, {ranks.place_of('b')} - 1 AS j"
    sums = sheet.rows(
        f"SELECT {places}, sum(value) FROM {paired.source} WHERE i + j NOT NULL GROUP BY ALL", names
    )
    cells = np.full((len(names), len(names)), np.nan)
    for row, column, amount in sums:
        cells[column, row] = amount
    for row, column, amount in sums:  # Where both directions are given, each keeps its own value.
        cells[row, column] = amount
    order = _neighbourly(np.nan_to_num(cells))
    names = [names[place] for place in order]
    plot = HeatMap(names, names, cells[np.ix_(order, order)].tolist(), unit)
    note = f"Shows {unit}, for up to {_MOST_NAMES} names from the strongest pairs."
    return Chart(title, plot, note, wide=len(names) > 8)


def _in_strongest_pairs(paired: Sheet) -> list[str]:
    """Taking the strongest pairs, and not the busiest names, leaves no name without a partner."""
    chosen: list[str] = []
    for pair in paired.listed("a", "b", order="abs(value) DESC, a, b", most=_MOST_NAMES**2):
        new = [name for name in pair if name not in chosen]
        if len(chosen) + len(new) <= _MOST_NAMES:
            chosen += new
    return chosen


def _neighbourly(cells: np.ndarray) -> list[int]:
    """An order in which each name follows those that it is closest to, so that groups show as blocks."""
    order = [0]
    left = list(range(1, len(cells)))
    while left:
        closeness = cells[np.ix_(order[-3:], left)].sum(axis=0)
        order.append(left.pop(int(closeness.argmax())))
    return order


def spread(sheet: Sheet, title: str, value: str, across: str, unit: str) -> Chart:
    """A histogram."""
    values = sheet.select(f"({value})::DOUBLE AS value").where("isfinite(value)")
    low, high, are_whole = values.totals("min(value)", "max(value)", "bool_and(value = floor(value))")
    if low is None or low == high or high - low > 1e30:
        return Chart(title, None)
    power = floor(log10(high - low))
    edges = _edges(low, high, power, are_whole)
    inner_edges = [round(edge, 9 - power) for edge in edges[1:-1]]
    bin_of_value = f"len(list_filter({inner_edges}::DOUBLE[], lambda edge: edge <= value))"
    counts: dict[int, int] = dict(values.select(f"{bin_of_value}, count(*)", "GROUP BY 1").listed("*"))
    names = [_bin_name(start, end - 1 if are_whole else end) for start, end in pairwise(edges)]
    bins: dict[str, float] = {}
    for place in range(min(counts), max(counts) + 1):
        bins[names[place]] = bins.get(names[place], 0) + counts.get(place, 0)
    return Chart(title, Histogram(bins, across, unit), wide=False)


def _edges(low: float, high: float, power: int, are_whole: bool) -> list[float]:
    """Up to twenty bins of a round width. Where values span orders of magnitude, they grow as 1, 2, 5, 10."""
    if low >= 0 and high > 30 * max(low, 1):
        return [0.0, *(step * 10.0**exponent for exponent in range(power + 2) for step in (1, 2, 5))]
    widths = (share * 10.0**power for share in (0.1, 0.2, 0.5, 1))
    width = next(width for width in widths if high - low <= 20 * width)
    if are_whole:
        width = max(width, 1.0)
    return [(floor(low / width) + place) * width for place in range(23)]


def _bin_name(first: float, last: float) -> str:
    return f"{first:,.14g}" if first == last else f"{first:,.14g}\N{EN DASH}{last:,.14g}"
