"""A study's page: what its tables show for all repositories and for each, and the details of its run."""

import shlex
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from repomine import formatting
from repomine.errors import UsageError
from repomine.report.charts.table_queries import Sheet, Workbook
from repomine.report.html.parts import Amount, Chooser, Page, Part, Section, TablePart, Text
from repomine.report.pages import reproduction
from repomine.report.pages.subjects import Subjects
from repomine.results.formats import literal
from repomine.results.tables import Results
from repomine.workflow.columns import quote

_ROWS, _COLUMNS = 5, 24
_CORPUS = 1000
"""The most repositories that can each have a page."""
_SAMPLE = 20
"""How many of a larger corpus have one."""


@contextmanager
def page(results: Results, only: str | None, run: list[Section]) -> Iterator[Page]:
    """The repositories' own pages are worked out as they are needed, so the tables must stay open."""
    record = results.manifest
    with tempfile.TemporaryDirectory(prefix="repomine-") as spill, closing(results.database) as db:
        db.execute(f"SET memory_limit = '400MB'; SET threads = 2; SET temp_directory = {literal(spill)}")
        try:
            # With one repository, the whole tables are its own.
            several = len(record.repositories) > 1
            narrowed = only if several else None
            chosen = [narrowed] if narrowed else _largest(results) if several else []
            book = Workbook(results, chosen)
            subjects = Subjects(book)
            previews = [_preview(sheet) for name in results if (sheet := book.sheet_of(name, narrowed))]
            details = [
                Section("The tables", previews),
                *run,
                Section("Reproduce", list(reproduction.parts(results, only))),
            ]
            title = Path(record.study).stem if record.study else results.path.resolve().name
            made = Page(title, subjects.of(narrowed), details)
            if several and not only:
                command = f"repomine report {shlex.quote(reproduction.word(str(results.path)))} --repo NAME"
                made.chooser = Chooser(len(record.repositories), map(subjects.of, chosen), command)
            yield made
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise UsageError(f"cannot read the tables in {results.path}: {cause}") from None


def _largest(results: Results) -> list[str]:
    """The repositories that may get a page, those with the most rows first."""
    rows: Counter[str] = Counter()
    for name in results:
        if "repo" in results[name].columns:
            counted = results.sql(f"SELECT repo::VARCHAR, count(*) FROM {quote(name)} GROUP BY 1")
            rows.update(dict(counted.fetchall()))
    names = sorted({repo.name for repo in results.manifest.repositories}, key=lambda it: (-rows[it], it))
    return names if len(names) <= _CORPUS else names[:_SAMPLE]


def _preview(sheet: Sheet) -> Part:
    if not sheet.entry.rows:
        return Text(f"{sheet.entry.file}: no rows")
    columns = list(sheet.columns)[:_COLUMNS]
    cells = (
        quote(name) if sheet.columns[name] in ("BIGINT", "DOUBLE") else f"left({quote(name)}::VARCHAR, 100)"
        for name in columns
    )
    found = sheet.rows(f"SELECT {', '.join(cells)} FROM {sheet.source} LIMIT {_ROWS}")
    # A number here may be a year, which takes no comma.
    rows = [[Amount(str(it), it) if isinstance(it, int) else it for it in row] for row in found]
    height, width = formatting.count(sheet.entry.rows, "row"), formatting.count(len(sheet.columns), "column")
    note = "Its first rows." * (sheet.entry.rows > _ROWS)
    return TablePart(f"{sheet.entry.file}: {height}, {width}", columns, rows, note, folded=True)
