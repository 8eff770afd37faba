"""The page of `shared`: the repositories with the most in common, and the most copied files."""

from repomine.formatting import count
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet
from repomine.results.formats import literal

_HEADING = "Forks and copies"


def page(report: Page) -> None:
    report.describe("pairs", _HEADING, _pairs, if_empty=_pairs)
    report.describe("blobs", _HEADING, _blobs)


def _pairs(report: Page, sheet: Sheet) -> None:
    if report.repository:  # A pair is listed once, so the repository may be on either side.
        sheet = sheet.book.sheet(sheet.name).where(f"{literal(report.repository)} IN (repo, other)")
    columns = {"repository": "repo", "shares with": "other", "commits": "commits", "file contents": "blobs"}
    pairs = leaders(sheet, "Repositories with the most in common", columns, "file contents")
    forks = sheet.total("count(*) FILTER (commits > 0)")
    report.figure("Pairs of forks", forks)
    report.figure("Pairs with only copied files", pairs.total - forks)
    row = pairs.first
    if not row:
        report.sentence("No commit or file is shared with another repository.")
        return
    shared = f"{count(row['commits'], 'commit')} and {count(row['file contents'], 'file content')}"
    report.sentence(pairs.lead(f"{named(row)} and {row['shares with']} have the most in common: {shared}."))
    report.add(pairs.table)
    report.add(counts.pairs(sheet, "Commits in common", "commits", "repo", "other", "commits"))
    report.add(counts.pairs(sheet, "File contents in common", "contents", "repo", "other", "blobs"))


def _blobs(report: Page, sheet: Sheet) -> None:
    columns = {"path": "path", "repositories with it": "repos", "first seen here": sheet.day("time")}
    report.add(leaders(sheet, "The most copied file contents", columns, "repositories with it").table)
