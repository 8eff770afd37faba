"""The page of `complexity`: its trend, today's most complex functions, and where functions change."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.charts.growth import Levels
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import PATHS_AS_THEN, leaders, named
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("complexity", "Complexity", _trend)
    report.describe("functions", "Functions", _functions)
    report.describe("touched", "Functions", _touched)


def _trend(report: Page, sheet: Sheet) -> None:
    levels = Levels(sheet)
    total, mean = levels.latest(sheet).totals("sum(functions)", "weighted_avg(mean_complexity, functions)")
    if total:
        report.figure("Functions", total)
        report.figure("Mean complexity", mean)
        report.sentence(
            f"{labels.capital(sheet.choice.todays('code'))} has {count(total, 'function')}, "
            f"with a mean cyclomatic complexity of {labels.cell(mean)}."
        )
    if levels.since or sheet.several:
        report.add(levels.curves("Mean complexity of a function", "complexity", "mean_complexity", "avg"))
        report.add(levels.layers("Functions", "functions", "functions", "repo" if sheet.several else None))


def _of_today(report: Page, functions: Sheet) -> Sheet:
    """Only the table `complexity` knows of a snapshot without any function."""
    return Levels(report.sheet("complexity") or functions).latest(functions)


def _functions(report: Page, sheet: Sheet) -> None:
    today = _of_today(report, sheet)
    columns = {
        "function": "function",
        "file": "concat(path, ':', line)",
        "complexity": "complexity",
        "lines of code": "nloc",
    }
    functions = leaders(today, f"The most complex functions {sheet.choice.today}", columns, "complexity")
    row = functions.first
    if row:
        which = f"{row['function']} in {named(row, 'file')}"
        text = f"The most complex function is {which}, with a complexity of {row['complexity']:,}."
        report.sentence(functions.lead(text))
    report.add(functions.table)
    title = f"Complexity of {sheet.choice.todays('functions')}"
    report.add(counts.spread(today, title, "complexity", "cyclomatic complexity", "functions"))


def _touched(report: Page, sheet: Sheet) -> None:
    columns = {"path": "path", "changes": "count(*)", "last change": f"max({sheet.day('time')})"}
    note = PATHS_AS_THEN
    functions = report.sheet("functions")
    if functions:
        paths_today = _of_today(report, functions).select("(repo, path)")
        sheet = sheet.select(f"*, (repo, path) IN {paths_today.source} AS is_there")
        columns[sheet.choice.today] = "if(is_there, NULL, 'gone')"
        note = f"A path is gone if it has no function {sheet.choice.today}."
    paths = leaders(sheet, "Paths whose functions changed most often", columns, "changes", note, grouped=True)
    report.add(paths.table)
