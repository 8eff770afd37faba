"""Charts of a table whose rows can be counted and added up. Keys and measures are SQL."""

from math import floor, log10

import numpy as np

from repomine import formatting
from repomine.report.charts import plots
from repomine.report.charts.table_queries import LARGEST, Sheet, keys, pivot, ranked_by
from repomine.report.html.parts import Chart

_BARS, _CELLS = 12, 24
_SPANS = (("day", 120, "%Y-%m-%d"), ("week", 1000, "%G-W%V"), ("month", 9200, "%Y-%m"), ("year", 1e9, "%Y"))
"""A period, the most days that it serves for, and its format."""


def ranking(sheet: Sheet, title: str, unit: str, key: str, measure: str = "count(*)") -> Chart:
    top = sheet.top(key, measure, _BARS)
    return Chart(title, plots.bars(top, unit) if top else None, wide=False)


class Calendar:
    """A table's rows by day, week, month or year, whichever gives a readable number of bars.

    `rare` events get longer periods. A table that is by `period` already keeps that one.
    """

    def __init__(self, sheet: Sheet, time: str = "time", rare: bool = False, period: str = "") -> None:
        time = sheet.credible(time)
        seconds, strays = sheet.totals(
            f"epoch(max({time})) - epoch(min({time}))", f"count(*) - count({time})"
        )
        days = (seconds or 0) / 86400 * (6 if rare else 1)
        fitting = (span for span in _SPANS if (span[0] == period if period else days <= span[1]))
        self.period, _, self._dates = next(fitting)
        self._sheet = sheet.where(f"{time} IS NOT NULL")
        self._start = f"epoch(date_trunc('{self.period}', {time}))"
        self._note = f"Leaves out {formatting.count(strays, 'row')} without a credible date." * bool(strays)

    def by_repository(
        self, title: str, unit: str, measure: str = "count(*)", stacked: bool = True, wide: bool = True
    ) -> Chart:
        sheet, repo = self._sheet, self._sheet.repo
        if stacked and len(sheet.book.results.manifest.repositories) > LARGEST:
            repo = "''"  # So many would be slivers under one grey bar.
        largest = keys(sheet.top(repo, measure if stacked else "count(*)", LARGEST))
        rows = sheet.rows(
            f"SELECT {self._start}, {ranked_by(repo)}, ({measure})::DOUBLE FROM {sheet.source} GROUP BY 1, 2",
            largest,
        )
        times, series = pivot(sheet, (row for row in rows if row[1]), largest, unit)
        draw = plots.columns if stacked else plots.curves
        return Chart(title, draw(times, series, unit, self._dates) if times else None, self._note, wide)

    def measures(
        self, title: str, unit: str, measures: dict[str, tuple[str, str]], wide: bool = True
    ) -> Chart:
        """Each name has its SQL and its colour."""
        sheet, cells = self._sheet, ", ".join(f"({measure})::DOUBLE" for measure, _ in measures.values())
        if not (
            rows := sheet.rows(f"SELECT {self._start}, {cells} FROM {sheet.source} GROUP BY 1 ORDER BY 1")
        ):
            return Chart(title, None)
        times, *values = zip(*rows, strict=True)
        series = [
            plots.Series(name, it, measures[name][1]) for name, it in zip(measures, values, strict=True)
        ]
        return Chart(title, plots.columns(times, series, unit, self._dates), self._note, wide)


def pairs(sheet: Sheet, title: str, unit: str, one: str, other: str, value: str) -> Chart:
    """A symmetric heat map."""
    listed = (
        f"(FROM (SELECT ({one})::VARCHAR AS a, ({other})::VARCHAR AS b, ({value})::DOUBLE AS value "
        f"FROM {sheet.source}) WHERE a <> b AND isfinite(value) AND value <> 0)"
    )
    # Taking the strongest pairs, and not the busiest names, leaves no name without a partner.
    strongest = sheet.rows(f"SELECT a, b FROM {listed} ORDER BY abs(value) DESC, a, b LIMIT {_CELLS**2}")
    chosen: dict[str, None] = {}
    for pair in strongest:
        if len(chosen.keys() | set(pair)) <= _CELLS:
            chosen |= dict.fromkeys(pair)
    if not (names := list(chosen)):
        return Chart(title, None)
    cells = np.full((len(names), len(names)), np.nan)
    query = f"SELECT {ranked_by('a')} AS i, {ranked_by('b')} AS j, sum(value) FROM {listed} WHERE i + j > 0"
    found = sheet.rows(f"{query} GROUP BY ALL", names)
    for i, j, amount in found:
        cells[j - 1, i - 1] = amount
    for i, j, amount in found:  # Where both directions are given, each keeps its own value.
        cells[i - 1, j - 1] = amount
    order = _neighbourly(np.nan_to_num(cells))
    names = [names[place] for place in order]
    view = plots.heat(names, names, cells[np.ix_(order, order)], unit)
    note = f"Shows {unit}, for up to {_CELLS} names from the strongest pairs."
    return Chart(title, view, note, wide=len(names) > 8)


def _neighbourly(cells: np.ndarray) -> list[int]:
    """An order in which each name follows those that it is closest to, so that groups show as blocks."""
    order, left = [0], list(range(1, len(cells)))
    while left:
        order.append(left.pop(int(cells[np.ix_(order[-3:], left)].sum(axis=0).argmax())))
    return order


def spread(sheet: Sheet, title: str, value: str, across: str, unit: str) -> Chart:
    """A histogram. Where values span orders of magnitude, its bins grow as 1, 2, 5, 10."""
    source = f"(FROM (SELECT ({value})::DOUBLE AS value FROM {sheet.source}) WHERE isfinite(value))"
    ((low, high, whole),) = sheet.rows(
        f"SELECT min(value), max(value), bool_and(value = floor(value)) FROM {source}"
    )
    if low is None or low == high or high - low > 1e30:
        return Chart(title, None)
    power = floor(log10(high - low))
    if low >= 0 and high > 30 * max(low, 1):
        edges = [0.0, *(step * 10.0**ten for ten in range(power + 2) for step in (1, 2, 5))]
    else:
        width = max(
            next(w for w in np.array([0.1, 0.2, 0.5, 1]) * 10.0**power if high - low <= 20 * w), whole
        )
        edges = [(floor(low / width) + place) * float(width) for place in range(23)]
    query = f"SELECT len(list_filter($1, lambda edge: edge <= value)), count(*) FROM {source} GROUP BY 1"
    counts: dict[int, int] = dict(sheet.rows(query, [round(edge, 9 - power) for edge in edges[1:-1]]))

    def name(start: float, end: float) -> str:
        end -= whole
        return f"{start:,.14g}" if start == end else f"{start:,.14g}\N{EN DASH}{end:,.14g}"

    bins = [(name(*edges[i : i + 2]), counts.get(i, 0)) for i in range(min(counts), max(counts) + 1)]
    return Chart(title, plots.histogram(bins, across, unit), wide=False)
