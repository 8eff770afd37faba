"""Repositories that share commits or files."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report.charts import counts
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named
from repomine.report.html.parts import Figures, Finding, Part
from repomine.results.formats import literal


def pairs(sheet: Sheet) -> Iterator[Part]:
    if sheet.repository:  # A pair is listed once, so the repository may be on either side.
        sheet = sheet.book.sheet(sheet.name).where(f"{literal(sheet.repository)} IN (repo, other)")
    columns = {"repository": "repo", "shares with": "other", "commits": "commits", "file contents": "blobs"}
    table = leaders(sheet, "Repositories with the most in common", columns, "file contents")
    (forks,) = sheet.totals("count(*) FILTER (commits > 0)")
    yield Figures(
        {"Pairs of forks": f"{forks:,}", "Pairs with only copied files": f"{table.total - forks:,}"}
    )
    for row in table.top[:1]:
        shared = f"{count(row['commits'], 'commit')} and {count(row['file contents'], 'file content')}"
        yield table.lead(f"{named(row)} and {row['shares with']} have the most in common: {shared}.")
    if not table.rows:
        yield Finding("No commit or file is shared with another repository.")
    yield table
    yield counts.pairs(sheet, "Commits in common", "commits", "repo", "other", "commits")
    yield counts.pairs(sheet, "File contents in common", "contents", "repo", "other", "blobs")


def blobs(sheet: Sheet) -> Iterator[Part]:
    columns = {"path": "path", "repositories with it": "repos", "first seen here": sheet.day("time")}
    yield leaders(sheet, "The most copied file contents", columns, "repositories with it")
