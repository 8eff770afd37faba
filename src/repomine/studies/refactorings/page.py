"""The page of `refactorings`: their kinds, when they were made, and the commits and files with the most."""

from repomine.formatting import count
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import PATHS_AS_THEN, leaders, named
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import TablePart, most_rows

_COMMITS = "count(DISTINCT (repo, commit))"
_RENAMED = "count(*) FILTER (kind = 'rename function')"
_MOVED = "count(*) FILTER (kind = 'move function')"
# One function can be extracted from many, or inlined into many, with a row for each.
_EXTRACTED = "count(DISTINCT (repo, commit, path, function)) FILTER (kind = 'extract function')"
_INLINED = "count(DISTINCT (repo, commit, old_path, old_function)) FILTER (kind = 'inline function')"
_OF_PARAMETERS = "count(*) FILTER (kind LIKE '% parameter')"
_REFACTORINGS = f"{_RENAMED} + {_MOVED} + {_EXTRACTED} + {_INLINED} + {_OF_PARAMETERS}"


def page(report: Page) -> None:
    report.describe("refactorings", "Refactorings", _refactorings, if_empty="No refactoring was found.")


def _refactorings(report: Page, sheet: Sheet) -> None:
    total, commits = sheet.totals(_REFACTORINGS, _COMMITS)
    renamed, moved, extracted, inlined, of_parameters = sheet.totals(
        _RENAMED, _MOVED, _EXTRACTED, _INLINED, _OF_PARAMETERS
    )
    report.figure("Refactorings", total)
    report.figure("Commits with one", commits)
    report.sentence(
        f"{count(commits, 'commit')} renamed {count(renamed, 'function')}, moved {moved:,}, "
        f"extracted {extracted:,} and inlined {inlined:,}, "
        f"and made {count(of_parameters, 'change')} to parameters."
    )
    kinds = {
        "renamed": Measure(_RENAMED, colours.BLUE),
        "moved": Measure(_MOVED, colours.ORANGE),
        "extracted": Measure(_EXTRACTED, colours.GREEN),
        "inlined": Measure(_INLINED, colours.RED),
        "parameters changed": Measure(_OF_PARAMETERS, colours.GREY),
    }
    calendar = Calendar(sheet, rare=True)
    report.add(calendar.measures(f"Refactorings per {calendar.period}", "refactorings", kinds))
    report.add(counts.ranking(sheet, "Refactorings by kind", "refactorings", "kind", _REFACTORINGS))
    if report.several:
        report.add(counts.ranking(sheet, "Refactorings by repository", "refactorings", "repo", _REFACTORINGS))
    else:
        _latest(report, sheet)
    _commits(report, sheet)
    _paths(report, sheet)


def _latest(report: Page, sheet: Sheet) -> None:
    columns = {
        "made on": sheet.day("time"),
        "commit": "left(commit, 12)",
        "kind": "kind",
        "function": "function",
        "from": "concat_ws(' in ', nullif(old_function, function), nullif(old_path, path))",
        "detail": "coalesce(detail, '')",
        "path": "path",
    }
    ties = "commit, path, function, kind, old_path, old_function, detail"
    order = f"{sheet.credible('time')} DESC NULLS LAST, {ties}"
    rows = sheet.listed(*columns.values(), order=order, most=most_rows(sheet.several))
    note = "A function that was extracted from several, or inlined into several, has a row for each."
    report.add(TablePart("The latest refactorings", list(columns), rows, note, total=sheet.total("count(*)")))


def _commits(report: Page, sheet: Sheet) -> None:
    columns = {
        "commit": "left(commit, 12)",
        "refactorings": _REFACTORINGS,
        "files": "count(DISTINCT path)",
        "made on": sheet.day("time"),
    }
    commits = leaders(sheet, "Commits with the most refactorings", columns, "refactorings", grouped=True)
    if commits.first:
        most = f"{commits.first['refactorings']:,}"
        report.sentence(
            commits.lead(f"The commit with the most is {named(commits.first)}, which has {most}.")
        )
    report.add(commits.table)


def _paths(report: Page, sheet: Sheet) -> None:
    columns = {
        "path": "path",
        "commits": _COMMITS,
        "refactorings": _REFACTORINGS,
        "last one": f"max({sheet.day('time')})",
    }
    paths = leaders(sheet, "Paths refactored most often", columns, "commits", PATHS_AS_THEN, grouped=True)
    if paths.first:
        commits = count(paths.first["commits"], "commit")
        report.sentence(paths.lead(f"The path refactored most often was {named(paths.first)}, in {commits}."))
    report.add(paths.table)
