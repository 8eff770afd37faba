"""Issues and pull requests."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import Column, leaders
from repomine.report.html.parts import Chart, Figures, Finding, Part

_WAITS = {"hour": 1, "day": 24, "week": 168, "month": 720, "quarter": 2160, "year": 8760}
"""In hours."""


def issues(sheet: Sheet, one: str = "issue") -> Iterator[Part]:
    what, waiting = f"{one}s", sheet.where("closed_time IS NULL")
    total, closed = sheet.totals("count(*)", "count(closed_time)")
    yield Figures({what.capitalize(): f"{total:,}", f"Open {what}": f"{total - closed:,}"})
    text = f"Of {count(total, one)}, {total - closed:,} {'is' if total - closed == 1 else 'are'} open."
    if usual := _usual(sheet, "closed_time"):
        text += f" Half of the others were closed within {usual}."
    yield Finding(text)
    # A row for each opening and each closing, so that both lie on one calendar.
    events = sheet.select("unnest([created_time, closed_time]) AS time, unnest([true, false]) AS opens")
    calendar = Calendar(events.where("time IS NOT NULL"))
    flow = {"opened": ("count_if(opens)", colours.ORANGE), "closed": ("-count_if(NOT opens)", colours.BLUE)}
    yield calendar.measures(f"{what.capitalize()} opened and closed per {calendar.period}", what, flow)
    columns: dict[str, Column] = {
        "title": "title",
        "number": ("number", str),
        "author": "author",
        "opened": sheet.day("created_time"),
    }
    yield leaders(waiting, f"The oldest open {what}", columns, "opened", rising=True)
    yield _wait(sheet, f"Time to close {what}", "closed_time", what)


def pulls(sheet: Sheet) -> Iterator[Part]:
    yield from issues(sheet, "pull request")
    if usual := _usual(sheet, "first_review_time"):
        yield Finding(f"Half of the pull requests that were reviewed had their first review within {usual}.")
    yield _wait(sheet, "Time to first review", "first_review_time", "pull requests")


def _usual(sheet: Sheet, end: str) -> str:
    (seconds,) = sheet.totals(f"median(epoch({end}) - epoch(created_time))")
    return "" if seconds is None else labels.period(max(seconds, 0) / 86400)


def _wait(sheet: Sheet, title: str, end: str, what: str) -> Chart:
    """Its bins are fixed, since waits run from minutes to years. Those still waiting have a bar too."""
    edges = ", ".join(str(3600 * hours) for hours in _WAITS.values())
    place = f"len(list_filter([{edges}], lambda edge: edge <= epoch({end}) - epoch(created_time)))"
    names = [*_WAITS, "longer", "not yet"]
    query = f"SELECT if({end} IS NULL, {len(names) - 1}, {place}), count(*) FROM {sheet.source} GROUP BY 1"
    found = dict(sheet.rows(query))
    bins = [(name, found.get(at, 0)) for at, name in enumerate(names)]
    return Chart(title, plots.histogram(bins, "after opening, within one", what), wide=False)
