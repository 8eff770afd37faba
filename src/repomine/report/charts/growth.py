"""Growth curves from a table of snapshots, whose rows give a level: lines, warnings, functions.

Levels do not add up over time. Time is cut into steps, a repository's last snapshot in a step stands for
it, and it counts until the next one. So a curve ends on exactly the totals of the last snapshots.
"""

from datetime import UTC, datetime

import numpy as np

from repomine.dates import PERIODS
from repomine.history import clocks
from repomine.report.charts import colours, plots
from repomine.report.charts.table_queries import LARGEST, Sheet, keys, pivot, ranked_by
from repomine.report.html.parts import Chart, View

STEPS = 300
_LAYERS, _YEARS = 10, 30
_YEAR = 365 * 86400

_DISORDERED = """
WITH repos AS (
    SELECT repo FROM "report snapshots"
    QUALIFY time < lag(time IGNORE NULLS) OVER (PARTITION BY repo ORDER BY place))
SELECT list(place ORDER BY place), list(time::BIGINT ORDER BY place)
FROM "report snapshots" SEMI JOIN repos USING (repo) WHERE time IS NOT NULL GROUP BY repo
"""
# A snapshot without a credible time is drawn with the next one.
_STOPS = f"""
CREATE OR REPLACE TEMP TABLE "report stops" AS
WITH lasts AS (
    SELECT repo, floor((time - $1) / $2)::INTEGER AS step, max(place) AS place,
        arg_max(snapshot, place) AS snapshot, max(time) AS time
    FROM "report snapshots" GROUP BY ALL),
sorted AS (
    SELECT repo, place, snapshot,
        coalesce(min(step) OVER onward, {STEPS - 1}) AS step, coalesce(min(time) OVER onward, $3) AS time
    FROM lasts WINDOW onward AS (PARTITION BY repo ORDER BY place DESC ROWS UNBOUNDED PRECEDING)),
kept AS (SELECT repo, step, arg_max(snapshot, place) AS snapshot, max(time) AS time FROM sorted GROUP BY ALL)
SELECT *, lead(step, 1, {STEPS}) OVER (PARTITION BY repo ORDER BY step) AS until FROM kept
"""
_LAST = f'SELECT snapshot FROM "report stops" WHERE until = {STEPS}'


def calendar(sheet: Sheet) -> str | None:
    """The format of the table's periods, if they are days, weeks, months or years and not tags."""
    if sheet.columns.get("period") != "VARCHAR":
        return None
    fits = (f"bool_and(({sheet.credible(_start(dates))}) IS NOT NULL)" for dates in PERIODS.values())
    periods = f"(SELECT DISTINCT period FROM {sheet.source} WHERE period IS NOT NULL AND period >= '1971')"
    (found,) = sheet.rows(f"SELECT {', '.join(fits)} FROM {periods}")
    return next((dates for dates, fit in zip(PERIODS.values(), found, strict=True) if fit), None)


def _start(dates: str) -> str:
    return f"try_strptime(period, '{dates}')"


def _correct_clocks(sheet: Sheet) -> None:
    """Move each snapshot whose time is out of order to where its history puts it."""
    moved = [
        (place, date)
        for places, times in sheet.rows(_DISORDERED)
        for place, time, date in zip(places, times, clocks.corrected(times, lambda time: False), strict=True)
        if date != time
    ]
    if moved:
        sheet.rows(
            'UPDATE "report snapshots" a SET time = b.time '
            "FROM (SELECT unnest($1) AS place, unnest($2) AS time) b WHERE a.place = b.place",
            *map(list, zip(*moved, strict=True)),
        )


class Levels:
    """The last one made holds the temporary tables, so ask it for its charts before making another."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, dates = sheet, calendar(sheet)
        self._dates = dates or "%Y-%m-%d"
        periodic = sheet.has("period")
        self._snapshot = f"hash({sheet.repo}, {'period' if periodic else 'commit'})"
        time = f"epoch({sheet.credible(_start(dates) if dates else 'time')})"
        # Rows without a period come in the order of history. Others may have been sorted in any way.
        place = f"coalesce({time}, 0)::BIGINT * 2147483648 + " * periodic + "row_number() OVER ()"
        snapshots = (
            f"SELECT hash({sheet.repo}) AS repo, {self._snapshot} AS snapshot, {time} AS time, "
            f"{place} AS place FROM {sheet.source}"
        )
        sheet.rows(
            'CREATE OR REPLACE TEMP TABLE "report snapshots" AS '
            f"SELECT repo, snapshot, time, max(place) AS place FROM ({snapshots}) GROUP BY ALL"
        )
        _correct_clocks(sheet)
        ((first, last),) = sheet.rows('SELECT min(time), max(time) FROM "report snapshots"')
        first, last = first or 0.0, last or 0.0
        sheet.rows(_STOPS, first, (last - first + 1) / STEPS, last)
        ((stops, self._repos),) = sheet.rows('SELECT count(*), count(DISTINCT repo) FROM "report stops"')
        self._moving = stops > self._repos
        self._then = max(first, last - _YEAR)
        if dates:
            query = 'SELECT max(time) FROM "report snapshots" WHERE time <= ?'
            self._then = sheet.values(query, self._then)[0] or first
        spoken = {"%Y": "the end of %Y", "%Y-%m": "%B %Y"}.get(self._dates, self._dates)
        self.since = f"{datetime.fromtimestamp(self._then, UTC):{spoken}}" * (
            self._moving and self._then < last
        )
        """What `standing` compares with: a year before the end, or else the start. Empty for tips alone."""

    def latest(self, sheet: Sheet) -> Sheet:
        """The rows of each repository's last snapshot, in this table or in another of the same snapshots."""
        return sheet.where(f"{self._snapshot} IN ({_LAST})")

    def standing(self, value: str, by: str) -> Sheet:
        """For each `name` in a column, its sum `now` and `before`, which is at `since`."""
        earlier = (
            'SELECT arg_max(snapshot, place) FROM "report snapshots" '
            f"WHERE time <= {self._then} GROUP BY repo"
        )
        marks = f"{self._snapshot} IN ({_LAST}) AS is_last, {self._snapshot} IN ({earlier}) AS is_earlier"
        marked = self.sheet.select(f"({by})::VARCHAR AS name, ({value})::DOUBLE AS value, {marks}")
        return marked.select(
            "name, coalesce(sum(value) FILTER (is_last), 0) AS now, "
            "coalesce(sum(value) FILTER (is_earlier), 0) AS before",
            "WHERE (is_last OR is_earlier) AND isfinite(value) GROUP BY name",
        )

    def layers(self, title: str, unit: str, value: str, by: str | None = None) -> Chart:
        """Sums stacked by a column. Years are stacked in their order."""
        self._select(value, by)
        note = "At each moment, the sum of each repository's latest snapshot." * (self._repos > 1)
        return Chart(title, self._stack(unit, by), note * self._moving, wide=False)

    def curves(self, title: str, unit: str, value: str, fold: str = "sum") -> Chart:
        """A curve for each large repository."""
        self._select(value, None)
        largest = self.sheet.values(
            f'SELECT repo FROM "report levels" WHERE until = {STEPS} AND repo IS NOT NULL GROUP BY repo '
            f"ORDER BY {fold}(value) DESC NULLS LAST, repo LIMIT {LARGEST}"
        )
        if not largest:
            return Chart(title, None)
        rows = self.sheet.rows(
            f'SELECT time, {ranked_by("repo")} AS place, {fold}(value) FROM "report levels" '
            "WHERE place IS NOT NULL GROUP BY ALL ORDER BY place",
            largest,
        )
        if self._moving:
            view = plots.curves(*pivot(self.sheet, rows, largest, unit), unit, self._dates)
        else:
            view = plots.bars([(largest[place - 1] or unit, level) for _, place, level in rows], unit)
        note = f"The {LARGEST} highest of {self._repos:,} repositories." * (self._repos > LARGEST)
        return Chart(title, view, note, wide=False)

    def _select(self, value: str, by: str | None) -> None:
        sheet = self.sheet
        sheet.rows(
            'CREATE OR REPLACE TEMP VIEW "report levels" AS '
            "SELECT a.repo, series, value, step, until, time FROM "
            f"(SELECT {sheet.repo} AS repo, ({by or 'NULL'})::VARCHAR AS series, ({value})::DOUBLE AS value, "
            f'{self._snapshot} AS snapshot FROM {sheet.source}) a JOIN "report stops" USING (snapshot) '
            "WHERE isfinite(coalesce(value, 0))"
        )

    def _stack(self, unit: str, by: str | None) -> View | None:
        source, palette = '"report levels"', self.sheet.book.palette
        # Both what was large for long and what is large now deserve a layer.
        weight = f"sum(abs(value) * (until - step + if(until = {STEPS}, {STEPS // 3}, 0)))"
        ranking = self.sheet.rows(
            f"SELECT series FROM {source} GROUP BY series HAVING {weight} > 0 ORDER BY {weight} DESC, series "
            f"LIMIT {_YEARS if by == 'year' else _LAYERS}"
        )
        names = sorted(keys(ranking)) if by == "year" else keys(ranking)
        rows = self.sheet.rows(
            f"SELECT {ranked_by('series')}, step, until, max(time), coalesce(sum(value), 0) "
            f"FROM {source} GROUP BY ALL",
            names,
        )
        if not rows:
            return None
        changes = np.zeros((len(names) + 1, STEPS + 1))
        times: dict[int, float] = {}
        for place, step, until, time, value in rows:
            changes[(place or 0) - 1, [step, until]] += value, -value
            times[step] = max(time, times.get(step, time))
        steps, moments = _held(times)
        levels = changes.cumsum(axis=1)[:, steps].round(6)
        tints = palette.of_years(names) if by == "year" else palette.of((by or "").strip('"'), names)
        labels = zip(
            [*names, plots.REST] if by else [unit] * len(levels), [*tints, colours.GREY], strict=True
        )
        series = [
            plots.Series(name, level, tint if by else colours.BLUE)
            for (name, tint), level in zip(labels, levels, strict=True)
            if level.any()
        ] or [plots.Series(unit, levels[0], colours.BLUE)]
        if not self._moving:
            return plots.bars([(it.name, it.values[-1]) for it in series], unit, [it.colour for it in series])
        return plots.layers(moments, series, unit, self._dates)


def _held(times: dict[int, float]) -> tuple[list[int], list[float]]:
    """The steps to draw, and when. Over an unusually long pause a level stays flat, and does not slope."""
    points = sorted(times.items())
    usual = float(np.median(np.diff([time for _, time in points]))) if len(points) > 1 else 0.0
    drawn = points[:1]
    for step, time in points[1:]:
        if time - drawn[-1][1] > 3 * usual:
            drawn.append((drawn[-1][0], time - usual))
        drawn.append((step, time))
    return [step for step, _ in drawn], [time for _, time in drawn]
