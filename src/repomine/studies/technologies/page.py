"""The page of `technologies`: which are used most, and which together."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet
from repomine.report.kit.together import together

SOURCE_OPTIONS = ("search",)
"""The command that reproduces a run leaves it out, since the manifest lists what it found."""


def page(report: Page) -> None:
    report.describe("technologies", "Technologies", _used)
    report.describe("unmatched", "Technologies", _unmatched)
    report.describe("together", "Pairs", _pairs)


def _used(report: Page, sheet: Sheet) -> None:
    sheet = sheet.where("technology IS NOT NULL")
    columns = {"technology": "technology"}
    if report.several:
        columns["repositories"] = "count(DISTINCT repo)"
    columns["files"] = "sum(files)"
    order = "repositories" if report.several else "files"
    used = leaders(sheet, "The most used technologies", columns, order, grouped=True, pooled=True)
    report.figure("Technologies found", used.total)
    uses = []
    for row in used.top:
        where = labels.repositories(row["repositories"]) if report.several else count(row["files"], "file")
        uses.append(f"{named(row)} in {where}")
    if used.total > len(uses):
        report.sentence(f"The study found {used.total:,} technologies, led by {labels.listed(uses)}.")
    elif uses:
        report.sentence(f"The study found {labels.listed(uses)}.")
    else:
        report.sentence("None of the technologies was found.")
    report.add(used.table)
    report.add(counts.ranking(sheet, "Technologies by files", "files", "technology", "sum(files)"))


def _unmatched(report: Page, sheet: Sheet) -> None:
    rows = sheet.rows(f"SELECT extension, technology FROM {sheet.source} ORDER BY ALL")
    extensions = [
        f"{labels.name(extension)} (for {labels.name(technology)})" for extension, technology in rows
    ]
    report.sentence(
        f"No file has these extensions, so check their spelling: {labels.listed(extensions, 10)}."
    )


def _pairs(report: Page, sheet: Sheet) -> None:
    together(
        report, sheet, what="technology", plural="technologies", one="technology_a", other="technology_b"
    )
