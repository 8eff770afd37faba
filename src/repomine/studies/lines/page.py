"""The page of `lines`: how many there are today, in which languages, and how that has changed."""

from repomine.report.charts.growth import Levels
from repomine.report.kit import amounts
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("lines", amounts.SIZE_AND_GROWTH, _lines)


def _lines(report: Page, sheet: Sheet) -> None:
    amounts.standing(report, Levels(sheet), value="lines", unit="lines", by="language", title="Lines")
