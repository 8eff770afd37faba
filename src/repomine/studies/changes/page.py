"""The page of `changes`: the lines added and deleted, and the paths changed most often."""

from repomine.formatting import count
from repomine.report.charts import colours
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet

# What became of each path: the last commit that added, deleted or renamed it.
_FATES = """
    SELECT repo, path, arg_max_null(fate, place) AS fate
    FROM (
        SELECT repo, unnest([path, old_path]) AS path, place,
            unnest([if(status = 'deleted', status, NULL), 'renamed to ' || path]) AS fate
        FROM (SELECT repo, path, old_path, status, row_number() OVER () AS place FROM {changes})
        WHERE status IN ('added', 'deleted', 'renamed'))
    GROUP BY ALL
"""
_CHURN = {"added": Measure("sum(added)", colours.GREEN), "deleted": Measure("-sum(deleted)", colours.RED)}


def page(report: Page) -> None:
    report.describe("changes", "Changes", _changes)


def _changes(report: Page, sheet: Sheet) -> None:
    # On the first-parent line a merge stands for its branch. Elsewhere it repeats the branch's changes.
    with_merges = sheet.entry.first_parent
    counted = sheet if with_merges else sheet.where("NOT is_merge")
    which = "" if with_merges else ", without merges"
    added, deleted = counted.totals("coalesce(sum(added), 0)", "coalesce(sum(deleted), 0)")
    report.figure("Lines added", added)
    report.figure("Lines deleted", deleted)
    report.sentence(f"The commits added {count(added, 'line')} and deleted {deleted:,}{which}.")
    calendar = Calendar(counted)
    report.add(calendar.measures(f"Lines added and deleted per {calendar.period}{which}", "lines", _CHURN))
    _paths(
        report, counted.select("*", f"LEFT JOIN ({_FATES.format(changes=sheet.source)}) USING (repo, path)")
    )


def _paths(report: Page, sheet: Sheet) -> None:
    columns = {
        "path": "path",
        "commits": "count(*)",
        "added": "sum(added)",
        "deleted": "sum(deleted)",
        "last change": f"max({sheet.day('time')})",
        "since then": "fate",
    }
    note = "A file that was renamed counts apart under each of its paths. The study files adds those up."
    paths = leaders(sheet, "Paths changed most often", columns, "commits", note, grouped=True)
    row = paths.first
    if row:
        fate = f", and has since been {row['since then']}" if row["since then"] else ""
        text = f"The path changed most often is {named(row)}. It had {count(row['commits'], 'commit')}{fate}."
        report.sentence(paths.lead(text))
    report.add(paths.table)
