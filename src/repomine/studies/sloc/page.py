"""The page of `sloc`.

The table counts prose and data as code too, which would make many a project look like its manual. The page
keeps them apart.
"""

from repomine.code.languages import is_programming
from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import named
from repomine.report.kit.sheets import Sheet
from repomine.results.formats import literal


def page(report: Page) -> None:
    report.describe("sloc", amounts.SIZE_AND_GROWTH, _sloc)


def _sloc(report: Page, sheet: Sheet) -> None:
    languages = sheet.total("list(DISTINCT language ORDER BY language) FILTER (language IS NOT NULL)") or []
    programming = ["", *filter(is_programming, languages)]  # SQL has no empty list.
    is_source = f"language IN ({', '.join(map(literal, programming))})"
    levels = Levels(sheet)
    amounts.standing(
        report,
        levels,
        value=f"if({is_source}, code, 0)",
        unit="lines of code",
        by="language",
        title="Code",
        # Of a single snapshot, the lines by their year make the better picture.
        chart=bool(levels.since) or not report.sheet("by_year"),
    )
    _prose_and_data(report, levels, f"if({is_source}, 0, code)")
    if levels.since:
        comments = f"if({is_source}, comment, 0)"
        report.add(levels.layers("Comments by language", "lines of comment", comments, "language"))


def _prose_and_data(report: Page, levels: Levels, value: str) -> None:
    sums = levels.standing(value, "language")
    lines = sums.total("sum(now)")
    if not lines:
        return
    title = f"Prose and data {levels.sheet.choice.today}, by language"
    languages = amounts.largest(levels, sums, title, "language", "lines")
    shares = labels.listed([f"{row['share']} {named(row)}" for row in languages.top])
    report.sentence(f"Prose, data and files of no known language have {count(lines, 'line')}: {shares}.")
    report.add(languages.table)
