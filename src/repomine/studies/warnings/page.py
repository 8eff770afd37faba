"""The page of `warnings`: today's counts by rule, their trend, and the files that have the most."""

from functools import partial

from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("warnings", "Warnings", _rules)
    report.describe(
        "findings", "Warnings", partial(amounts.files_with_the_most, totals="warnings", unit="warnings")
    )


def _rules(report: Page, sheet: Sheet) -> None:
    amounts.standing(report, Levels(sheet), value="warnings", unit="warnings", by="rule", title="Warnings")
