"""Growth curves from a table of snapshots, whose rows give a level: lines, warnings, functions.

Levels do not add up over time. Time is cut into steps, a repository's last snapshot in a step stands for
it, and it counts until the next one. So a curve ends on exactly the totals of the last snapshots.

The work goes through three temporary tables. "report snapshots" has each snapshot with its time and its
place in history. "report stops" has those that stand for a step, each with the step until which it counts.
"report levels" joins the stops to the rows that a chart draws.
"""

from datetime import UTC, datetime

import numpy as np

from repomine.dates import PERIODS
from repomine.history import clocks
from repomine.report.charts import colours, ranks
from repomine.report.charts.plots import REST, Bars, OverTime, Plot, Series
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart

STEPS = 300
_MOST_LAYERS = 10
_MOST_YEARS = 30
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
_SPOKEN = {"%Y": "the end of %Y", "%Y-%m": "%B %Y"}
_LAST = f'SELECT snapshot FROM "report stops" WHERE until = {STEPS}'


def calendar(sheet: Sheet) -> str | None:
    """The format of the table's periods, if they are days, weeks, months or years and not tags."""
    if sheet.columns.get("period") != "VARCHAR":
        return None
    formats = list(PERIODS.values())
    periods = sheet.select("DISTINCT period", "WHERE period IS NOT NULL AND period >= '1971'")
    fits = periods.totals(*(f"bool_and(({sheet.credible(_start(dates))}) IS NOT NULL)" for dates in formats))
    return next((dates for dates, fit in zip(formats, fits, strict=True) if fit), None)


class Levels:
    """The last one made holds the temporary tables, so ask it for its charts before making another."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._periods = calendar(sheet)
        self._dates = self._periods or "%Y-%m-%d"
        self._snapshot = f"hash({sheet.repo}, {'period' if sheet.has('period') else 'commit'})"
        self._list_snapshots()
        _correct_clocks(sheet)

        query = 'SELECT coalesce(min(time), 0), coalesce(max(time), 0) FROM "report snapshots"'
        ((first, last),) = sheet.rows(query)
        sheet.rows(_STOPS, first, (last - first + 1) / STEPS, last)
        ((stops, self._repos),) = sheet.rows('SELECT count(*), count(DISTINCT repo) FROM "report stops"')
        self._is_moving = stops > self._repos
        self._then = self._year_before(first, last)

        self.since = ""
        """What `standing` compares with: a year before the end, or else the start. Empty for tips alone."""
        if self._is_moving and self._then < last:
            spoken = _SPOKEN.get(self._dates, self._dates)
            self.since = datetime.fromtimestamp(self._then, UTC).strftime(spoken)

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
        note = ""
        if self._is_moving and self._repos > 1:
            note = "At each moment, the sum of each repository's latest snapshot."
        return Chart(title, self._stack(unit, by), note, wide=False)

    def curves(self, title: str, unit: str, value: str, fold: str = "sum") -> Chart:
        """A curve for each large repository."""
        self._select(value, None)
        largest = self.sheet.values(
            f'SELECT repo FROM "report levels" WHERE until = {STEPS} AND repo IS NOT NULL GROUP BY repo '
            f"ORDER BY {fold}(value) DESC NULLS LAST, repo LIMIT {ranks.MOST_REPOSITORIES}"
        )
        if not largest:
            return Chart(title, None)
        rows = self.sheet.rows(
            f'SELECT time, {ranks.place_of("repo")} AS place, {fold}(value) FROM "report levels" '
            "WHERE place IS NOT NULL GROUP BY ALL ORDER BY place",
            largest,
        )
        plot: Plot | None
        if self._is_moving:
            plot = ranks.by_repository(self.sheet, "lines", rows, largest, unit, self._dates)
        else:
            plot = Bars.of([(largest[place - 1] or unit, level) for _, place, level in rows], unit)
        note = ""
        if self._repos > ranks.MOST_REPOSITORIES:
            note = f"The {ranks.MOST_REPOSITORIES} highest of {self._repos:,} repositories."
        return Chart(title, plot, note, wide=False)

    def _list_snapshots(self) -> None:
        sheet = self.sheet
        time = f"epoch({sheet.credible(_start(self._periods) if self._periods else 'time')})"
        # Rows without a period come in the order of history. Others may have been sorted in any way.
        place = "row_number() OVER ()"
        if sheet.has("period"):
            place = f"coalesce({time}, 0)::BIGINT * {2**31} + {place}"
        rows = sheet.select(
            f"hash({sheet.repo}) AS repo, {self._snapshot} AS snapshot, {time} AS time, {place} AS place"
        )
        sheet.rows(
            'CREATE OR REPLACE TEMP TABLE "report snapshots" AS '
            f"SELECT repo, snapshot, time, max(place) AS place FROM {rows.source} GROUP BY ALL"
        )

    def _year_before(self, first: float, last: float) -> float:
        """Where there are periods, the start of the one that holds that moment."""
        moment = max(first, last - _YEAR)
        if not self._periods:
            return moment
        (start,) = self.sheet.values('SELECT max(time) FROM "report snapshots" WHERE time <= ?', moment)
        return start or first

    def _select(self, value: str, by: str | None) -> None:
        sheet = self.sheet
        rows = sheet.select(
            f"{sheet.repo} AS repo, ({by or 'NULL'})::VARCHAR AS series, ({value})::DOUBLE AS value, "
            f"{self._snapshot} AS snapshot"
        )
        sheet.rows(
            'CREATE OR REPLACE TEMP VIEW "report levels" AS '
            f"SELECT drawn.repo, series, value, step, until, time FROM {rows.source} drawn "
            'JOIN "report stops" USING (snapshot) WHERE isfinite(coalesce(value, 0))'
        )

    def _stack(self, unit: str, by: str | None) -> Plot | None:
        names = self._layer_names(by)
        rows = self.sheet.rows(
            f"SELECT {ranks.place_of('series')}, step, until, max(time), coalesce(sum(value), 0) "
            'FROM "report levels" GROUP BY ALL',
            names,
        )
        if not rows:
            return None
        changes = np.zeros((len(names) + 1, STEPS + 1))
        times: dict[int, float] = {}
        for place, step, until, time, value in rows:
            layer = place - 1 if place else len(names)  # The last layer gathers the rest.
            changes[layer, step] += value
            changes[layer, until] -= value
            times[step] = max(time, times.get(step, time))
        steps, moments = _held(times)
        levels = changes.cumsum(axis=1)[:, steps].round(6)
        series = self._series(names, levels, unit, by)
        if self._is_moving:
            return OverTime("layers", moments, series, unit, self._dates)
        latest = [(layer.name, layer.values[-1]) for layer in series]
        return Bars.of(latest, unit, [layer.colour for layer in series])

    def _layer_names(self, by: str | None) -> list[str]:
        # Both what was large for long and what is large now deserve a layer.
        weight = f"sum(abs(value) * (until - step + if(until = {STEPS}, {STEPS // 3}, 0)))"
        ranking = self.sheet.rows(
            f'SELECT series FROM "report levels" GROUP BY series HAVING {weight} > 0 '
            f"ORDER BY {weight} DESC, series LIMIT {_MOST_YEARS if by == 'year' else _MOST_LAYERS}"
        )
        names = ranks.keys(ranking)
        return sorted(names) if by == "year" else names

    def _series(self, names: list[str], levels: np.ndarray, unit: str, by: str | None) -> list[Series]:
        """One for each layer that is not zero throughout."""
        if not (by and levels.any()):
            return [Series(unit, levels[0], colours.BLUE)]
        palette = self.sheet.book.palette
        tints = palette.of_years(names) if by == "year" else palette.of(by.strip('"'), names)
        layers = zip([*names, REST], levels, [*tints, colours.GREY], strict=True)
        return [Series(name, level, tint) for name, level, tint in layers if level.any()]


def _start(dates: str) -> str:
    return f"try_strptime(period, '{dates}')"


def _correct_clocks(sheet: Sheet) -> None:
    """Move each snapshot whose time is out of order to where its history puts it."""
    moved = {}
    for places, times in sheet.rows(_DISORDERED):
        corrected = clocks.corrected(times, lambda time: False)
        for place, time, right_time in zip(places, times, corrected, strict=True):
            if right_time != time:
                moved[place] = right_time
    if moved:
        sheet.rows(
            'UPDATE "report snapshots" known SET time = moved.time '
            "FROM (SELECT unnest($1) AS place, unnest($2) AS time) moved WHERE known.place = moved.place",
            list(moved),
            list(moved.values()),
        )


def _held(times: dict[int, float]) -> tuple[list[int], list[float]]:
    """The steps to draw, and when. Over an unusually long pause a level stays flat, and does not slope."""
    in_order = sorted(times)
    pauses = np.diff([times[step] for step in in_order])
    usual = float(np.median(pauses)) if len(pauses) else 0.0
    steps: list[int] = []
    moments: list[float] = []
    for step in in_order:
        if steps and times[step] - moments[-1] > 3 * usual:
            steps.append(steps[-1])
            moments.append(times[step] - usual)
        steps.append(step)
        moments.append(times[step])
    return steps, moments
