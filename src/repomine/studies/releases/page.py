"""The page of `releases`: the latest ones, and how long a commit waits for one."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("releases", "Releases", _releases, if_empty="No tag marks a release.")
    report.describe("shipped", "Releases", _shipped)


def _releases(report: Page, sheet: Sheet) -> None:
    columns = {
        "tag": "tag",
        "released": sheet.credible("release_time"),
        "commits": "commits",
        "authors": "authors",
    }
    releases = leaders(sheet, "The latest releases", columns, "released")
    report.figure("Releases", releases.total)
    latest = releases.first
    if latest:
        which = f"The latest of {releases.total:,} releases" if releases.total > 1 else "The only release"
        when = f", of {latest['released']:%Y-%m-%d}" if latest["released"] else ""
        text = f"{which} is {named(latest)}{when}."
        usual = _median_days_apart(sheet)
        if usual:
            text += f" The median time between two releases is {labels.period(usual)}."
        report.sentence(text)
    report.add(releases.table)
    calendar = counts.Calendar(sheet, "release_time", rare=True)
    report.add(calendar.by_repository(f"Releases per {calendar.period}", "releases", wide=False))


def _median_days_apart(sheet: Sheet) -> float | None:
    gap = "epoch(release_time) - lag(epoch(release_time)) OVER (PARTITION BY repo ORDER BY release_time)"
    days: float | None = sheet.select(f"({gap}) / 86400 AS days").where("days > 0").total("median(days)")
    return days


def _shipped(report: Page, sheet: Sheet) -> None:
    lead_days, waiting = sheet.totals("median(lead_days)", "count(*) FILTER (tag IS NULL)")
    if lead_days is not None:
        lead = labels.period(max(lead_days, 0))
        report.figure("Median lead time", lead)
        report.sentence(f"Half of the released commits waited at most {lead} for their release.")
    if waiting:
        report.figure("Unreleased commits", waiting)
        report.sentence(f"{count(waiting, 'commit is', 'commits are')} in no release yet.")
    report.add(
        counts.spread(sheet, "Time from a commit to its release", "floor(lead_days)", "days", "commits")
    )
