"""The page of `functions`: those changed most often, and all changes over time."""

from repomine.formatting import count
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet

_ADDED = "count(*) FILTER (status = 'added')"
_CHANGED = "count(*) FILTER (status NOT IN ('added', 'deleted') AND NOT cosmetic)"
_COSMETIC = "count(*) FILTER (cosmetic)"
_DELETED = "count(*) FILTER (status = 'deleted')"


def page(report: Page) -> None:
    report.describe("alive", "Functions", _alive)
    report.describe("functions", "Their history", _events)


def _alive(report: Page, sheet: Sheet) -> None:
    columns = {
        "function": "function",
        "file": "concat(path, ':', line)",
        "commits": "commits",
        "authors": "authors",
    }
    note = "Renames and moves are followed."
    functions = leaders(sheet, "Functions changed most often", columns, "commits", note)
    report.figure(f"Functions {sheet.choice.today}", functions.total)
    row = functions.first
    if row:
        which = f"{row['function']} in {named(row, 'file')}"
        work = f"{count(row['commits'], sheet.choice.of('commit'))} by {count(row['authors'], 'author')}"
        report.sentence(functions.lead(f"The function changed most often is {which}, with {work}."))
    report.add(functions.table)
    report.add(counts.spread(sheet, "Authors of a function", "authors", "authors", "functions"))


def _events(report: Page, sheet: Sheet) -> None:
    added, changed, cosmetic, deleted = sheet.totals(_ADDED, _CHANGED, _COSMETIC, _DELETED)
    report.figure("Added", added)
    report.figure("Deleted", deleted)
    report.figure("Changes to their code", changed)
    report.sentence(
        f"The commits added {count(added, 'function')}, deleted {deleted:,}, "
        f"and made {count(changed, 'change')} to their code. "
        f"Another {cosmetic:,} touched only layout, comments or a function's place."
    )
    kinds = {
        "added": Measure(_ADDED, colours.GREEN),
        "code changed": Measure(_CHANGED, colours.BLUE),
        "only layout, comments or place": Measure(_COSMETIC, colours.GREY),
        "deleted": Measure(f"-{_DELETED}", colours.RED),
    }
    calendar = Calendar(sheet)
    report.add(calendar.measures(f"Changes to functions per {calendar.period}", "functions", kinds))
