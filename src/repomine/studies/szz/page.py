"""The page of `szz`: the fixes, and the commits that introduced what they fixed."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import PATHS_AS_THEN, leaders, named
from repomine.report.kit.sheets import Sheet

_FIXES = "count(DISTINCT (repo, commit))"
_LAST_NAMES = "A file is followed through its renames, and has its last name. It may since have been deleted."


def page(report: Page) -> None:
    report.describe("szz", "Fixes", _fixes, if_empty="No commit was taken for a fix.", needs="commits")


def days_between(sheet: Sheet, start: str, end: str) -> Sheet:
    """The column `days`, for the rows that have both times."""
    days = f"greatest(0, epoch({end}) - epoch({start})) / 86400 AS days"
    return sheet.select(days, f"WHERE {start} IS NOT NULL AND {end} IS NOT NULL")


def _fixes(report: Page, sheet: Sheet) -> None:
    blamed = sheet.where("introduced_by IS NOT NULL")
    fixes = sheet.where("time IS NOT NULL").total(_FIXES)
    traced, suspects = blamed.totals(_FIXES, "count(DISTINCT (repo, introduced_by))")
    report.figure("Fixes", fixes)
    report.figure("Fixes with a suspect", traced)
    report.figure("Suspects", suspects)
    report.sentence(
        f"The lines of {traced:,} of {count(fixes, 'fix', 'fixes')} lead back to {count(suspects, 'commit')}."
    )
    ages = days_between(blamed, "introduced_time", "time")
    median_age = ages.total("median(days)")
    if median_age is not None:
        report.sentence(
            f"Half of those lines were fixed within {labels.period(median_age)} of being written."
        )
    _files(report, blamed)
    _suspects(report, blamed)
    calendar = counts.Calendar(blamed, rare=True)
    title = f"Fixes with a suspect, per {calendar.period}"
    report.add(calendar.by_repository(title, "fixes", _FIXES, wide=False))
    report.add(counts.spread(ages, "Age of a line when it was fixed", "floor(days)", "days", "lines"))


def _files(report: Page, blamed: Sheet) -> None:
    if blamed.has("last_path"):
        name = "coalesce(last_path, path)"
        note = _LAST_NAMES
    else:  # An earlier release wrote the table.
        name = "path"
        note = PATHS_AS_THEN
    columns = {"file": name, "fixes": _FIXES, "last fix": f"max({blamed.day('time')})"}
    files = leaders(blamed, "Files fixed most often", columns, "fixes", note, grouped=True)
    if files.first:
        fixes = count(files.first["fixes"], "fix", "fixes")
        report.sentence(files.lead(f"The file fixed most often is {named(files.first)}, with {fixes}."))
    report.add(files.table)


def _suspects(report: Page, blamed: Sheet) -> None:
    columns = {"commit": "left(introduced_by, 12)", "fixes": _FIXES, "made on": blamed.day("introduced_time")}
    suspects = leaders(blamed, "Commits that the most fixes lead back to", columns, "fixes", grouped=True)
    report.add(suspects.table)
