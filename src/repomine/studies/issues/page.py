"""The page of `issues`: what is open, the oldest of it, and the usual waits."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.charts.plots import Histogram
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Formatted, Headings, leaders
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart, TablePart
from repomine.sources.forges.trackers.records import BOT_ENDING

_OPEN = "state = 'open'"
_BY_A_BOT = f"coalesce(ends_with(author, '{BOT_ENDING}'), false)"
_WAITS = {
    "under 1 hour": 1,
    "1 to 24 hours": 24,
    "1 to 7 days": 7 * 24,
    "1 to 4 weeks": 28 * 24,
    "1 to 3 months": 91 * 24,
    "3 to 12 months": 365 * 24,
}
"""The bins of a chart, each with the hours at which it ends."""
# In seconds, or null. What was imported from another tracker can have ended before it began.
_WAIT = "if({end} < created_time, 0, epoch({end}) - epoch(created_time))"
_CLOSING = f"if({_OPEN}, NULL, {_WAIT.format(end='closed_time')})"
_REVIEW = _WAIT.format(end="first_review_time")
_USUAL_CLOSING = f"median({_CLOSING}) FILTER (NOT {_BY_A_BOT})"


def page(report: Page) -> None:
    report.describe("issues", "Issues", _issues, if_empty="There are no issues.")
    report.describe("pulls", "Pull requests", _pulls, if_empty="There are no pull requests.")


def _issues(report: Page, sheet: Sheet) -> None:
    _tickets(report, sheet, "issue")
    report.add(_waits(sheet, "Time to close issues", _CLOSING, "issues", {"still open": _OPEN}))


def _pulls(report: Page, sheet: Sheet) -> None:
    plural = "pull requests"
    _tickets(report, sheet, "pull request")
    by_people = sheet.where(f"NOT {_BY_A_BOT}")
    total, reviewed, seconds = by_people.totals("count(*)", f"count({_REVIEW})", f"median({_REVIEW})")
    if reviewed:
        report.sentence(
            f"Another person reviewed {reviewed:,} of the {total:,} that people opened. "
            f"The median wait for the first review was {_duration(seconds)}."
        )
    report.add(_waits(sheet, f"Time to close or merge {plural}", _CLOSING, plural, {"still open": _OPEN}))
    without = {"still waiting": _OPEN, "never reviewed": f"NOT {_OPEN}"}
    report.add(_waits(sheet, "Time to first review", _REVIEW, plural, without))


def _tickets(report: Page, sheet: Sheet, noun: str) -> None:
    plural = f"{noun}s"
    total, still_open, merged, by_bots, seconds = sheet.totals(
        "count(*)",
        f"count(*) FILTER ({_OPEN})",
        "count(*) FILTER (state = 'merged')",
        f"count(*) FILTER ({_BY_A_BOT})",
        _USUAL_CLOSING,
    )
    report.figure(plural.capitalize(), total)
    report.figure(f"Open {plural}", still_open)
    text = f"Of {count(total, noun)}, {still_open:,} {'is' if still_open == 1 else 'are'} open"
    if merged:
        text += f", {merged:,} {'was' if merged == 1 else 'were'} merged"
        text += f" and {total - still_open - merged:,} closed without a merge"
    text += f". Bots opened {by_bots:,} of the {total:,}." if by_bots else "."
    report.sentence(text)
    if seconds is not None:
        ended = "The merged and closed ones" if merged else "The closed ones"
        if by_bots:
            ended += " that people opened"
        report.sentence(f"{ended} were open for a median of {_duration(seconds)}.")
    if sheet.spans_repositories:
        report.add(_by_repository(sheet, plural))
    report.add(_opened_and_closed(sheet, plural))
    report.add(_oldest(sheet.where(_OPEN), plural))


def _by_repository(sheet: Sheet, plural: str) -> TablePart:
    columns: Headings = {
        "repository": "repo",
        plural: "count(*)",
        "open": f"count(*) FILTER ({_OPEN})",
        "median time to close": Formatted(_USUAL_CLOSING, _duration),
        "last opened": f"max({sheet.day('created_time')})",
    }
    note = "The median leaves out those that bots opened."
    return leaders(sheet, f"{plural.capitalize()} by repository", columns, plural, note, grouped=True).table


def _oldest(still_open: Sheet, plural: str) -> TablePart:
    columns: Headings = {
        "title": "title",
        "number": Formatted("number", str),
        "author": "coalesce(author, '(deleted user)')",
        "opened": still_open.day("created_time"),
        "last changed": still_open.day("updated_time"),
    }
    return leaders(still_open, f"The oldest open {plural}", columns, "opened", rising=True).table


def _opened_and_closed(sheet: Sheet, plural: str) -> Chart:
    # A row for each opening and each closing, so that both lie on one calendar.
    times = f"[created_time, if({_OPEN}, NULL, closed_time)]"
    events = sheet.select(f"unnest({times}) AS time, unnest([true, false]) AS opens")
    calendar = Calendar(events.where("time IS NOT NULL"))
    flow = {
        "opened": Measure("count_if(opens)", colours.ORANGE),
        "closed": Measure("-count_if(NOT opens)", colours.BLUE),
    }
    return calendar.measures(f"{plural.capitalize()} opened and closed per {calendar.period}", plural, flow)


def _duration(seconds: float) -> str:
    return labels.period(seconds / 86400) if seconds >= 60 else "under a minute"


def _waits(sheet: Sheet, title: str, wait: str, plural: str, unended: dict[str, str]) -> Chart:
    """Its bins are fixed, since waits run from minutes to years.

    `unended` has a further bar's name and condition, for each kind of row whose `wait` is null.
    """
    conditions = {}
    start = 0
    for name, hours in _WAITS.items():
        conditions[name] = f"{wait} >= {3600 * start} AND {wait} < {3600 * hours}"
        start = hours
    conditions["over a year"] = f"{wait} >= {3600 * start}"
    conditions |= {name: f"{wait} IS NULL AND {condition}" for name, condition in unended.items()}
    by_people = sheet.where(f"NOT {_BY_A_BOT}")
    counts = by_people.totals(*(f"count(*) FILTER ({condition})" for condition in conditions.values()))
    plot = Histogram(dict(zip(conditions, counts, strict=True)), "time after opening", plural)
    return Chart(title, plot if any(counts) else None, "Those that bots opened are left out.", wide=False)
