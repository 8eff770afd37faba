"""The page of `issues`: what is open, the oldest of it, and the usual waits."""

from functools import partial

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.charts.plots import Histogram
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Formatted, Headings, leaders
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart

_HOURS_IN = {"hour": 1, "day": 24, "week": 168, "month": 720, "quarter": 2160, "year": 8760}


def page(report: Page) -> None:
    report.describe("issues", "Issues", partial(_tickets, noun="issue"), if_empty="There are no issues.")
    report.describe("pulls", "Pull requests", _pulls, if_empty="There are no pull requests.")


def _tickets(report: Page, sheet: Sheet, noun: str) -> None:
    plural = f"{noun}s"
    total, still_open = sheet.totals("count(*)", "count(*) - count(closed_time)")
    report.figure(plural.capitalize(), total)
    report.figure(f"Open {plural}", still_open)
    text = f"Of {count(total, noun)}, {still_open:,} {'is' if still_open == 1 else 'are'} open."
    usual = _median_wait(sheet, "closed_time")
    if usual:
        text += f" Half of the others were closed within {usual}."
    report.sentence(text)
    report.add(_opened_and_closed(sheet, plural))
    columns: Headings = {
        "title": "title",
        "number": Formatted("number", str),
        "author": "author",
        "opened": sheet.day("created_time"),
    }
    waiting = sheet.where("closed_time IS NULL")
    report.add(leaders(waiting, f"The oldest open {plural}", columns, "opened", rising=True).table)
    report.add(_waits(sheet, f"Time to close {plural}", "closed_time", plural))


def _pulls(report: Page, sheet: Sheet) -> None:
    _tickets(report, sheet, "pull request")
    usual = _median_wait(sheet, "first_review_time")
    if usual:
        report.sentence(
            f"Half of the pull requests that were reviewed had their first review within {usual}."
        )
    report.add(_waits(sheet, "Time to first review", "first_review_time", "pull requests"))


def _opened_and_closed(sheet: Sheet, plural: str) -> Chart:
    # A row for each opening and each closing, so that both lie on one calendar.
    events = sheet.select("unnest([created_time, closed_time]) AS time, unnest([true, false]) AS opens")
    calendar = Calendar(events.where("time IS NOT NULL"))
    flow = {
        "opened": Measure("count_if(opens)", colours.ORANGE),
        "closed": Measure("-count_if(NOT opens)", colours.BLUE),
    }
    return calendar.measures(f"{plural.capitalize()} opened and closed per {calendar.period}", plural, flow)


def _median_wait(sheet: Sheet, end: str) -> str:
    seconds = sheet.total(f"median(epoch({end}) - epoch(created_time))")
    return "" if seconds is None else labels.period(max(seconds, 0) / 86400)


def _waits(sheet: Sheet, title: str, end: str, plural: str) -> Chart:
    """Its bins are fixed, since waits run from minutes to years. Those still waiting have a bar too."""
    names = [*_HOURS_IN, "longer", "not yet"]
    edges = [3600 * hours for hours in _HOURS_IN.values()]
    passed = f"len(list_filter({edges}, lambda edge: edge <= epoch({end}) - epoch(created_time)))"
    place = f"if({end} IS NULL, {names.index('not yet')}, {passed})"
    counts = dict(sheet.rows(f"SELECT {place}, count(*) FROM {sheet.source} GROUP BY 1"))
    bins = {name: counts.get(number, 0) for number, name in enumerate(names)}
    return Chart(title, Histogram(bins, "after opening, within one", plural), wide=False)
