"""The page of `jit`: the share of buggy commits, over time and by their size."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.charts.plots import Histogram
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, share
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Chart
from repomine.studies.szz.page import days_between

_BUGGY = "count(*) FILTER (buggy)"
_BUGGY_SHARE = "avg(coalesce(buggy, false)::INT)"
_SIZE_BY_DIGITS = {1: "under 10", 2: "10 to 99", 3: "100 to 999", 4: "1,000 or more"}


def page(report: Page) -> None:
    report.describe("jit", "Buggy commits", _commits, needs="commits")


def _commits(report: Page, sheet: Sheet) -> None:
    total, buggy = sheet.totals("count(*)", _BUGGY)
    part = labels.percent(buggy / total)
    report.figure("Commits", total)
    report.figure("Known to be buggy", buggy)
    report.figure("Their share", part)
    report.sentence(f"Later fixes lead back to {buggy:,} of {count(total, 'commit')}, or {part}.")
    waits = days_between(sheet, "time", "fixed_time")
    median_wait = waits.total("median(days)")
    if median_wait is not None:
        report.sentence(
            f"Half of those had their first fix within {labels.period(median_wait)}, "
            "so recent commits look cleaner than they are."
        )
    report.add(_over_time(sheet))
    if buggy:
        _by_size(report, sheet)
    report.add(
        counts.spread(waits, "Time until a commit was known to be buggy", "floor(days)", "days", "commits")
    )
    if report.several:
        columns: Headings = {"repository": "repo", "commits": "count(*)", "buggy": share(_BUGGY_SHARE)}
        title = "Repositories by their share of buggy commits"
        report.add(leaders(sheet, title, columns, "buggy", grouped=True).table)


def _over_time(sheet: Sheet) -> Chart:
    kinds = {
        "buggy": Measure(_BUGGY, colours.RED),
        "not known to be": Measure("count(*) FILTER (NOT buggy)", colours.GREY),
    }
    calendar = Calendar(sheet)
    return calendar.measures(f"Commits that introduced a defect, per {calendar.period}", "commits", kinds)


def _by_size(report: Page, sheet: Sheet) -> None:
    digits = f"least(length((la + ld)::BIGINT::VARCHAR), {max(_SIZE_BY_DIGITS)})"
    sizes = sheet.select(f"{digits} AS digits, {_BUGGY_SHARE}", "WHERE la + ld >= 0 GROUP BY 1")
    shares = {_SIZE_BY_DIGITS[length]: buggy for length, buggy in sizes.listed("*", order="digits")}
    if len(shares) > 1:
        smallest, *_, largest = shares
        report.sentence(
            f"Of the commits that change {smallest} lines, {labels.percent(shares[smallest])} are buggy. "
            f"Of those that change {largest}, {labels.percent(shares[largest])} are."
        )
    if shares:
        bins = {size: round(100 * buggy, 1) for size, buggy in shares.items()}
        plot = Histogram(bins, "lines added and deleted", "% of commits")
        report.add(Chart("Buggy commits by their size", plot, wide=False))
