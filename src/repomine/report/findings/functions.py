"""How complex functions are, and how often they change."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar
from repomine.report.charts.growth import Levels
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.defects import THEN
from repomine.report.findings.leaders import leaders, named
from repomine.report.html.parts import Figures, Finding, Part

_FUNCTION = {"function": "function", "file": "concat(path, ':', line)"}


def complexity(sheet: Sheet) -> Iterator[Part]:
    levels = Levels(sheet)
    total, mean = levels.latest(sheet).totals("sum(functions)", "weighted_avg(mean_complexity, functions)")
    if total:
        yield Figures({"Functions": labels.cell(total), "Mean complexity": labels.cell(mean)})
        yield Finding(
            f"Today's code has {count(total, 'function')}, "
            f"with a mean cyclomatic complexity of {labels.cell(mean)}."
        )
    if levels.since or sheet.several:
        yield levels.curves("Mean complexity of a function", "complexity", "mean_complexity", "avg")
        yield levels.layers("Functions", "functions", "functions", "repo" if sheet.several else None)


def _latest(sheet: Sheet) -> Sheet:
    return Levels(sheet.beside("complexity", "commit time") or sheet).latest(sheet)


def measured(sheet: Sheet) -> Iterator[Part]:
    latest = _latest(sheet)
    columns = _FUNCTION | {"complexity": "complexity", "lines of code": "nloc"}
    table = leaders(latest, "The most complex functions today", columns, "complexity")
    for row in table.top[:1]:
        yield table.lead(
            f"The most complex function is {row['function']} in {named(row, 'file')}, "
            f"with a complexity of {row['complexity']:,}."
        )
    yield table
    yield counts.spread(
        latest, "Complexity of today's functions", "complexity", "cyclomatic complexity", "functions"
    )


def touched(sheet: Sheet) -> Iterator[Part]:
    columns = {"path": "path", "changes": "count(*)", "last change": f"max({sheet.day('time')})"}
    note = THEN
    if known := sheet.beside("functions", "commit time path complexity"):
        sheet = sheet.select(
            f"*, (repo, path) IN (SELECT (repo, path) FROM {_latest(known).source}) AS is_there"
        )
        columns["today"], note = "if(is_there, NULL, 'gone')", "A path is gone if it has no function today."
    yield leaders(sheet, "Paths whose functions changed most often", columns, "changes", note, grouped=True)


def alive(sheet: Sheet) -> Iterator[Part]:
    columns = _FUNCTION | {"commits": "commits", "authors": "authors"}
    table = leaders(
        sheet, "Functions changed most often", columns, "commits", "Renames and moves are followed."
    )
    yield Figures({"Functions today": f"{table.total:,}"})
    for row in table.top[:1]:
        work = f"{count(row['commits'], 'commit')} by {count(row['authors'], 'author')}"
        yield table.lead(
            f"The function changed most often is {row['function']} in {named(row, 'file')}, with {work}."
        )
    yield table
    yield counts.spread(sheet, "Authors of a function", "authors", "authors", "functions")


def events(sheet: Sheet) -> Iterator[Part]:
    kinds = {
        "added": ("count(*) FILTER (status = 'added')", colours.GREEN),
        "code changed": (
            "count(*) FILTER (status NOT IN ('added', 'deleted') AND NOT cosmetic)",
            colours.BLUE,
        ),
        "only layout, comments or place": ("count(*) FILTER (cosmetic)", colours.GREY),
        "deleted": ("-count(*) FILTER (status = 'deleted')", colours.RED),
    }
    added, changed, cosmetic, deleted = sheet.totals(*(measure for measure, _ in kinds.values()))
    yield Figures(
        {"Added": f"{added:,}", "Deleted": f"{-deleted:,}", "Changes to their code": f"{changed:,}"}
    )
    yield Finding(
        f"The commits added {count(added, 'function')}, deleted {-deleted:,}, "
        f"and made {count(changed, 'change')} to their code. "
        f"Another {cosmetic:,} touched only layout, comments or a function's place."
    )
    calendar = Calendar(sheet)
    yield calendar.measures(f"Changes to functions per {calendar.period}", "functions", kinds)
