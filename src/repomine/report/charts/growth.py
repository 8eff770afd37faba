"""Growth curves from a table of snapshots, whose rows give a level: lines, warnings, functions.

Levels do not add up over time. Time is cut into steps, a repository's last snapshot in a step stands for
it, and it counts until the next one. So a curve ends on exactly the totals of the last snapshots.
"""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from repomine.dates import PERIODS
from repomine.report.charts import colours, ranks
from repomine.report.charts.plots import REST, Bars, OverTime, Plot, Series
from repomine.report.charts.snapshots import STEPS, YEAR, SnapshotSteps, start_of_period
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart

_MOST_LAYERS = 10
_MOST_YEARS = 30
_SPOKEN = {"%Y": "the end of %Y", "%Y-%m": "%B %Y"}


def calendar(sheet: Sheet) -> str | None:
    """The format of the table's periods, if they are days, weeks, months or years and not tags."""
    if sheet.columns.get("period") != "VARCHAR":
        return None
    formats = list(PERIODS.values())
    periods = sheet.select("DISTINCT period", "WHERE period IS NOT NULL AND period >= '1971'")
    fits = periods.totals(
        *(f"bool_and(({sheet.credible(start_of_period(dates))}) IS NOT NULL)" for dates in formats)
    )
    return next((dates for dates, fit in zip(formats, fits, strict=True) if fit), None)


class Levels:
    def __init__(self, sheet: Sheet) -> None:
        """The sheet has all of its table's snapshots, though its values may be changed."""
        self.sheet = sheet
        periods = calendar(sheet)
        self._dates = periods or "%Y-%m-%d"
        self._steps = SnapshotSteps(sheet, periods)
        self._snapshot = self._steps.key
        self._last = f"SELECT snapshot FROM {self._steps.stops} WHERE until = {STEPS}"
        timed_stops = replace(sheet, source=f"{self._steps.stops}, {self._steps.spans}")
        stops, self._repos, earlier, last = timed_stops.totals(
            "count(*)", "count(DISTINCT repo)", "max(earlier)", "max(last)"
        )
        self._is_moving = stops > self._repos

        self.earlier = datetime.fromtimestamp(earlier or 0, UTC)
        self.spans_a_year = (last or 0) - (earlier or 0) >= YEAR
        self.since = ""
        """What `standing` compares with: a year before the end, or else the start. Empty for tips alone."""
        if self._is_moving and earlier < last:
            spoken = _SPOKEN.get(self._dates, self._dates)
            self.since = self.earlier.strftime(spoken)

    def latest(self, sheet: Sheet) -> Sheet:
        """The rows of each repository's last snapshot, in this table or in another of the same snapshots."""
        return sheet.where(f"{self._snapshot} IN ({self._last})")

    def standing(self, value: str, by: str) -> Sheet:
        """For each `name` in a column, its sum `now` and `before`, which is at `since`."""
        earlier = f"SELECT snapshot FROM {self._steps.earlier}"
        marks = (
            f"{self._snapshot} IN ({self._last}) AS is_last, {self._snapshot} IN ({earlier}) AS is_earlier"
        )
        marked = self.sheet.select(f"({by})::VARCHAR AS name, ({value})::DOUBLE AS value, {marks}")
        return marked.select(
            "name, coalesce(sum(value) FILTER (is_last), 0) AS now, "
            "coalesce(sum(value) FILTER (is_earlier), 0) AS before",
            "WHERE (is_last OR is_earlier) AND isfinite(value) GROUP BY name",
        )

    def layers(self, title: str, unit: str, value: str, by: str | None = None) -> Chart:
        """Sums stacked by a column. Years are stacked in their order."""
        note = ""
        if self._is_moving and self._repos > 1:
            note = "At each moment, the sum of each repository's latest snapshot."
        return Chart(title, self._stack(self._levels(value, by), unit, by), note, wide=False)

    def curves(self, title: str, unit: str, value: str, fold: str = "sum") -> Chart:
        """A curve for each large repository."""
        levels = self._levels(value, None)
        latest = levels.select(
            f"repo, {fold}(value) AS level", f"WHERE until = {STEPS} AND repo IS NOT NULL GROUP BY repo"
        )
        ranking = latest.listed(
            "repo", "level", order="level DESC NULLS LAST, repo", most=ranks.MOST_REPOSITORIES
        )
        largest = ranks.keys(ranking)
        if not largest:
            return Chart(title, None)
        plot: Plot | None
        if self._is_moving:
            points = levels.select(
                f"time, repo, {fold}(value)", f"{ranks.among('repo', largest)} GROUP BY ALL"
            )
            rows = points.listed("*")
            plot = ranks.by_repository(self.sheet, "lines", rows, largest, unit, self._dates)
        else:
            plot = Bars.of([(repo or unit, level) for repo, level in ranking], unit)
        note = ""
        if self._repos > ranks.MOST_REPOSITORIES:
            note = f"The {ranks.MOST_REPOSITORIES} highest of {self._repos:,} repositories."
        return Chart(title, plot, note, wide=False)

    def _levels(self, value: str, by: str | None) -> Sheet:
        """The rows that a chart draws, each with the steps for which it counts."""
        rows = self.sheet.select(
            f"{self.sheet.repo} AS repo, {ranks.named(by or 'NULL')} AS series, ({value})::DOUBLE AS value, "
            f"{self._snapshot} AS snapshot"
        )
        return rows.select(
            "drawn.repo, series, value, step, until, time",
            f"drawn JOIN {self._steps.stops} USING (snapshot) WHERE isfinite(coalesce(value, 0))",
        )

    def _stack(self, levels: Sheet, unit: str, by: str | None) -> Plot | None:
        # Both what was large for long and what is large now deserve a layer.
        weight = f"sum(abs(value) * (until - step + if(until = {STEPS}, {STEPS // 3}, 0)))"
        largest = levels.select(
            f"series, {weight} AS weight",
            f"GROUP BY series HAVING weight > 0 ORDER BY weight DESC, series "
            f"LIMIT {_MOST_YEARS if by == 'year' else _MOST_LAYERS}",
        )
        names = ranks.keys(
            largest.listed("series", order="series" if by == "year" else "weight DESC, series")
        )
        rows = levels.select(
            "layers.series, step, until, max(time), coalesce(sum(value), 0)",
            f"LEFT JOIN {largest.source} layers USING (series) GROUP BY ALL",
        ).listed("*")
        if not rows:
            return None
        changes = np.zeros((len(names) + 1, STEPS + 1))
        times: dict[int, float] = {}
        for name, step, until, time, value in rows:
            layer = names.index(name) if name in names else len(names)  # The last layer gathers the rest.
            changes[layer, step] += value
            changes[layer, until] -= value
            times[step] = max(time, times.get(step, time))
        steps, moments = _held(times)
        heights = changes.cumsum(axis=1)[:, steps].round(6)
        series = self._series(names, heights, unit, by)
        if self._is_moving:
            return OverTime("layers", moments, series, unit, self._dates)
        latest = [(layer.name, layer.values[-1]) for layer in series]
        return Bars.of(latest, unit, [layer.colour for layer in series])

    def _series(self, names: list[str], levels: np.ndarray, unit: str, by: str | None) -> list[Series]:
        """One for each layer that is not zero throughout."""
        if not (by and levels.any()):
            return [Series(unit, levels[0], colours.BLUE)]
        palette = self.sheet.book.palette
        tints = palette.of_years(names) if by == "year" else palette.of(by.strip('"'), names)
        layers = zip([*names, REST], levels, [*tints, colours.GREY], strict=True)
        return [Series(name, level, tint) for name, level, tint in layers if level.any()]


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
