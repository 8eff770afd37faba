"""The page of `syntax`: today's matches by capture, their trend, and the files that have the most."""

from functools import partial

from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("syntax", "Matches", _captures)
    report.describe(
        "matches", "Matches", partial(amounts.files_with_the_most, totals="syntax", unit="matches")
    )


def _captures(report: Page, sheet: Sheet) -> None:
    amounts.standing(report, Levels(sheet), value="matches", unit="matches", by="capture", title="Matches")
