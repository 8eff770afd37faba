"""Things that occur in the same repositories."""

from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet


def together(report: Page, sheet: Sheet, *, what: str, plural: str, one: str, other: str) -> None:
    """`one` and `other` are SQL for the two sides, and the column `repos` counts where both occur."""
    if not sheet.several:
        return
    columns = {what: one, "with": other, "repositories": "repos"}
    pairs = leaders(sheet, "The most common pairs", columns, "repositories")
    if pairs.first and pairs.first["repositories"] > 1:
        pair = f"{named(pairs.first)} with {pairs.first['with']}"
        users = labels.repositories(pairs.first["repositories"])
        report.sentence(pairs.lead(f"The most common pair is {pair}, in {users}."))
    report.add(pairs.table)
    title = f"{plural.capitalize()} that occur together"
    report.add(counts.pairs(sheet, title, "repositories", one, other, "repos"))
