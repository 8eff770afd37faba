"""The page of `diffs`: when and where the lines came and went, and how old the deleted ones were."""

import repomine as rm
from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours
from repomine.report.charts.counts import Calendar, Measure, spread
from repomine.report.kit.leaders import PATHS_AS_THEN, leaders, named
from repomine.report.kit.sheets import Sheet

_ADDED = "count(*) FILTER (event = 'added')"
_DELETED = "count(*) FILTER (event = 'deleted')"
_EVENTS = {"added": Measure(_ADDED, colours.GREEN), "deleted": Measure(f"-{_DELETED}", colours.RED)}
_MOST_TO_LIST = 200_000
"""Among more lines than this, the latest few say nothing."""


def page(report: rm.Page) -> None:
    report.describe(
        "diffs", "Added and deleted lines", _diffs, if_empty="No chosen line was added or deleted."
    )


def _diffs(report: rm.Page, sheet: Sheet) -> None:
    # On the first-parent line a merge stands for its branch. Elsewhere it repeats the branch's lines.
    with_merges = sheet.entry.first_parent or bool(sheet.book.manifest.options.get("first_parent"))
    counted = sheet if with_merges else sheet.where("NOT is_merge")
    which = "" if with_merges else ", without merges"
    added, deleted, commits = counted.totals(_ADDED, _DELETED, "count(DISTINCT (repo, commit))")
    report.figure("Lines added", added)
    report.figure("Lines deleted", deleted)
    pattern = sheet.book.manifest.options.get("match")
    matching = f" that match {labels.name(pattern)}" if pattern else ""
    report.sentence(
        f"The table has {added:,} added and {count(deleted, 'deleted line')}{matching}, "
        f"from {count(commits, 'commit')}{which}."
    )
    calendar = Calendar(counted)
    report.add(calendar.measures(f"Lines in the table per {calendar.period}{which}", "lines", _EVENTS))
    if report.several:
        columns = {"repository": "repo", "lines": "count(*)", "added": _ADDED, "deleted": _DELETED}
        report.add(leaders(counted, "Lines by repository", columns, "lines", grouped=True).table)
    _paths(report, counted)
    if sheet.has("origin"):
        _origins(report, counted)
    if added + deleted <= _MOST_TO_LIST:
        _latest(report, counted)


def _paths(report: rm.Page, sheet: Sheet) -> None:
    columns = {"path": "path", "lines": "count(*)", "added": _ADDED, "deleted": _DELETED}
    paths = leaders(
        sheet, "Paths with the most added and deleted lines", columns, "lines", PATHS_AS_THEN, grouped=True
    )
    row = paths.first
    if row:
        lines = f"{row['added']:,} added and {row['deleted']:,} deleted"
        text = f"The path with the most is {named(row)}, with {lines}."
        report.sentence(paths.lead(text))
    report.add(paths.table)


def _origins(report: rm.Page, sheet: Sheet) -> None:
    moved, total = sheet.totals("count(*) FILTER (moved)", "count(*)")
    if total:
        report.sentence(
            f"Of all these lines, {labels.percent(moved / total)} only moved or were reformatted."
        )
    days = f"greatest(epoch({sheet.credible('time')}) - epoch({sheet.credible('origin_time')}), 0) / 86400"
    dated = f"{sheet.credible('time')} IS NOT NULL AND {sheet.credible('origin_time')} IS NOT NULL"
    ages = sheet.where(f"NOT moved AND {dated}").select(f"{days} AS days")
    removed, young = ages.totals("count(*)", "count(*) FILTER (days <= 14)")
    if removed:
        report.sentence(
            f"Of the {count(removed, 'line')} that were changed or removed, "
            f"{labels.percent(young / removed)} were at most two weeks old. "
            "That leaves out the lines that are still there."
        )
        report.add(spread(ages, "Age of a line when it was removed", "floor(days)", "days", "lines"))


def _latest(report: rm.Page, sheet: Sheet) -> None:
    columns = {
        "time": sheet.credible("time"),
        "commit": "commit[:10]",
        "place": "concat(path, ':', line)",
        "event": "event",
        "text": "if(length(trim(text)) > 160, trim(text)[:159] || '…', trim(text))",
    }
    report.add(leaders(sheet, "The latest lines", columns, "time").table)
