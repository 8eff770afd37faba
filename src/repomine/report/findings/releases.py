"""Releases, and how long a commit waits for one."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named
from repomine.report.html.parts import Figures, Finding, Part


def releases(sheet: Sheet) -> Iterator[Part]:
    columns = {
        "tag": "tag",
        "released": sheet.credible("release_time"),
        "commits": "commits",
        "authors": "authors",
    }
    table = leaders(sheet, "The latest releases", columns, "released")
    yield Figures({"Releases": f"{table.total:,}"})
    gap = "epoch(release_time) - lag(epoch(release_time)) OVER (PARTITION BY repo ORDER BY release_time)"
    (usual,) = sheet.select(f"({gap}) / 86400 AS days").where("days > 0").totals("median(days)")
    for row in table.top[:1]:
        which = f"The latest of {table.total:,} releases" if table.total > 1 else "The only release"
        when = f", of {row['released']:%Y-%m-%d}" if row["released"] else ""
        pause = f" The median time between two releases is {labels.period(usual)}." if usual else ""
        yield Finding(f"{which} is {named(row)}{when}.{pause}")
    yield table
    calendar = Calendar(sheet, "release_time", rare=True)
    yield calendar.by_repository(f"Releases per {calendar.period}", "releases", wide=False)


def shipped(sheet: Sheet) -> Iterator[Part]:
    lead, waiting = sheet.totals("median(lead_days)", "count(*) FILTER (tag IS NULL)")
    if lead is not None:
        yield Figures({"Median lead time": labels.period(max(lead, 0))})
        yield Finding(
            f"Half of the released commits waited at most {labels.period(max(lead, 0))} for their release."
        )
    if waiting:
        yield Figures({"Unreleased commits": f"{waiting:,}"})
        yield Finding(f"{count(waiting, 'commit is', 'commits are')} in no release yet.")
    yield counts.spread(sheet, "Time from a commit to its release", "floor(lead_days)", "days", "commits")
