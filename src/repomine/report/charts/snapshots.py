"""Which snapshots of a table stand for which steps of time. It is worked out once, for all pages together.

There are four temporary tables, each with the number of the page. The first has each snapshot with its time
and its place in history. `spans` has each page's first and last time, and the time `earlier` with which the
last is compared. `stops` has the snapshots that stand for a step, each with the step until which it counts.
`earlier` has each repository's last snapshot up to that earlier time.
"""

from functools import partial

from repomine.history import clocks
from repomine.report.kit.batches import PAGE, rows_of_page
from repomine.report.kit.sheets import Sheet

STEPS = 300
YEAR = 365 * 86400

_DISORDERED = """
WITH repos AS (
    SELECT repo FROM {snapshots}
    QUALIFY time < lag(time IGNORE NULLS) OVER (PARTITION BY repo ORDER BY place))
SELECT list(place ORDER BY place), list(time::BIGINT ORDER BY place)
FROM {snapshots} SEMI JOIN repos USING (repo) WHERE time IS NOT NULL GROUP BY repo
"""
# Where there are periods, the earlier time is the start of the one that holds the moment a year ago.
_SPANS = f"""
WITH ends AS (
    SELECT {PAGE}, coalesce(min(time), 0) AS first, coalesce(max(time), 0) AS last
    FROM {{snapshots}} GROUP BY 1),
moments AS (SELECT *, greatest(first, last - {YEAR}) AS moment FROM ends)
SELECT {PAGE}, first, last,
    if({{has_periods}}, coalesce(max(time) FILTER (time <= moment), first), moment) AS earlier
FROM moments JOIN {{snapshots}} USING ({PAGE}) GROUP BY {PAGE}, first, last, moment
"""
# A snapshot without a credible time is drawn with the next one.
_STOPS = f"""
WITH lasts AS (
    SELECT {PAGE}, repo, last, floor((time - first) / ((last - first + 1) / {STEPS}))::INTEGER AS step,
        max(place) AS place, arg_max(snapshot, place) AS snapshot, max(time) AS time
    FROM {{snapshots}} JOIN {{spans}} USING ({PAGE}) GROUP BY ALL),
sorted AS (
    SELECT {PAGE}, repo, place, snapshot,
        coalesce(min(step) OVER onward, {STEPS - 1}) AS step, coalesce(min(time) OVER onward, last) AS time
    FROM lasts WINDOW onward AS (PARTITION BY repo ORDER BY place DESC ROWS UNBOUNDED PRECEDING)),
kept AS (
    SELECT {PAGE}, repo, step, arg_max(snapshot, place) AS snapshot, max(time) AS time
    FROM sorted GROUP BY ALL)
SELECT *, lead(step, 1, {STEPS}) OVER (PARTITION BY repo ORDER BY step) AS until FROM kept
"""
_EARLIER = f"""
SELECT {PAGE}, arg_max(snapshot, place) AS snapshot
FROM {{snapshots}} JOIN {{spans}} USING ({PAGE}) WHERE time <= earlier GROUP BY {PAGE}, repo
"""


class SnapshotSteps:
    """`spans`, `stops` and `earlier` are SQL for the rows of the sheet's page."""

    def __init__(self, sheet: Sheet, periods: str | None) -> None:
        """`periods` is the format of the table's periods, if they tell the time."""
        book = sheet.book
        is_of_one = sheet.repository is not None
        repo = "repo::VARCHAR" if is_of_one else sheet.repo
        self.key = f"hash({repo}, {'period' if sheet.has('period') else 'commit'})"
        """SQL for the snapshot of a row."""
        if is_of_one:
            table = book.paged(sheet.name)
        else:
            table = book.sheet(sheet.name).select(f"*, 0 AS {PAGE}").source
        time = f"epoch({sheet.credible(start_of_period(periods) if periods else 'time')})"
        # Rows without a period come in the order of history. Others may have been sorted in any way.
        place = "row_number() OVER ()"
        if sheet.has("period"):
            place = f"coalesce({time}, 0)::BIGINT * {2**31} + {place}"
        cells = f"{PAGE}, hash({repo}) AS repo, {self.key} AS snapshot, {time} AS time, {place} AS place"
        snapshots = book.keep(
            f"SELECT {PAGE}, repo, snapshot, time, max(place) AS place "
            f"FROM (SELECT {cells} FROM {table}) GROUP BY ALL",
            amend=partial(_correct_clocks, sheet),
        )
        spans = book.keep(_SPANS.format(snapshots=snapshots, has_periods=bool(periods)))
        stops = book.keep(_STOPS.format(snapshots=snapshots, spans=spans))
        earlier = book.keep(_EARLIER.format(snapshots=snapshots, spans=spans))

        page = 0 if sheet.repository is None else book.chosen[sheet.repository]
        self.spans = rows_of_page(spans, page)
        self.stops = rows_of_page(stops, page)
        self.earlier = rows_of_page(earlier, page)


def start_of_period(dates: str) -> str:
    return f"try_strptime(period, '{dates}')"


def _correct_clocks(sheet: Sheet, snapshots: str) -> None:
    """Move each snapshot whose time is out of order to where its history puts it."""
    moved = {}
    for places, times in sheet.rows(_DISORDERED.format(snapshots=snapshots)):
        corrected = clocks.corrected(times, lambda time: False)
        for place, time, right_time in zip(places, times, corrected, strict=True):
            if right_time != time:
                moved[place] = right_time
    if moved:
        sheet.rows(
            f"UPDATE {snapshots} known SET time = moved.time "
            "FROM (SELECT unnest($1) AS place, unnest($2) AS time) moved WHERE known.place = moved.place",
            list(moved),
            list(moved.values()),
        )
