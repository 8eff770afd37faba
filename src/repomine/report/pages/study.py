"""A study's page: what its tables show for all repositories and for each, and the details of its run."""

import shlex
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from repomine import formatting
from repomine.errors import UsageError
from repomine.report import labels
from repomine.report.charts.table_queries import Sheet, Workbook
from repomine.report.findings import any_table
from repomine.report.findings.known import KNOWN, Known
from repomine.report.html.parts import Amount, Chooser, Finding, Page, Part, Section, Subject, TablePart, Text
from repomine.report.pages import failures, reproduction
from repomine.results.formats import literal
from repomine.results.tables import Results
from repomine.workflow.columns import quote

_TABLES, _ROWS, _COLUMNS = 12, 5, 24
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
            described = _described(book)
            previews = [_preview(sheet) for name in results if (sheet := book.sheet_of(name, narrowed))]
            details = [
                Section("The tables", previews),
                *run,
                Section("Reproduce", list(reproduction.parts(results, only))),
            ]
            title = Path(record.study).stem if record.study else results.path.resolve().name
            made = Page(title, _subject(book, described, narrowed), details)
            if several and not only:
                command = f"repomine report {shlex.quote(reproduction.word(str(results.path)))} --repo NAME"
                subjects = (_subject(book, described, name) for name in chosen)
                made.chooser = Chooser(len(record.repositories), subjects, command)
            yield made
        except duckdb.Error as error:
            raise UsageError(f"cannot read the tables in {results.path}: {_cause(error)}") from None


def _cause(error: duckdb.Error) -> str:
    return str(error).splitlines()[0]


def _largest(results: Results) -> list[str]:
    """The repositories that may get a page, those with the most rows first."""
    rows: Counter[str] = Counter()
    for name in results:
        if "repo" in results[name].columns:
            rows.update(
                dict(results.sql(f"SELECT repo::VARCHAR, count(*) FROM {quote(name)} GROUP BY 1").fetchall())
            )
    names = sorted(
        dict.fromkeys(repo.name for repo in results.manifest.repositories), key=lambda it: -rows[it]
    )
    return names if len(names) <= _CORPUS else names[:_SAMPLE]


def _heading(failed: Sheet) -> tuple[str, str]:
    record = failed.book.results.manifest
    names = [failed.repository] if failed.repository else [repo.name for repo in record.repositories]
    mined, day = failures.mined(failed), f"{record.finished:%Y-%m-%d}"
    if len(names) == 1:
        return names[0], f"Mined on {day}" if mined else f"It could not be mined on {day}"
    some = labels.listed([formatting.clipped(it, 80) for it in names] or ["Nothing"])
    return f"{mined:,} of " * (mined < len(names)) + labels.repositories(len(names)), f"{some} · {day}"


def _subject(book: Workbook, described: list[Known], repository: str | None) -> Subject:
    failed = book.sheet("failures", repository)
    subject, mined = (
        Subject(*_heading(failed), [], list(failures.warnings(failed))),
        failures.mined(failed) > 0,
    )
    topics: dict[str, list[Part]] = defaultdict(list)
    for known in described[:_TABLES]:
        if sheet := book.sheet_of(known.table, repository):
            try:
                topics[known.topic] += _parts(known, sheet, mined, subject.warnings)
            except duckdb.Error as error:
                subject.warnings.append(f"The table {sheet.name} could not be drawn ({_cause(error)}).")
    subject.sections = [Section(topic, parts) for topic, parts in topics.items() if parts]
    if not subject.sections:
        subject.sections.append(Section("Results", [Text("The tables hold nothing to draw.")]))
    if len(described) > _TABLES:
        subject.warnings.append(f"Only the first {_TABLES} tables are drawn.")
    subject.sections.append(Section("Failures", list(failures.parts(failed))))
    return subject


def _described(book: Workbook) -> list[Known]:
    """A user's own tables come first, since those that they built on are not their question."""
    sheets = [book.sheet(name) for name in book.results]
    fitting = {sheet.name: next((it for it in KNOWN if it.fits(sheet)), None) for sheet in sheets}
    own = [Known(name, name, "", "", any_table.describe) for name, known in fitting.items() if not known]
    return own + [known for known in KNOWN if known.describe and known in fitting.values()]


def _parts(known: Known, sheet: Sheet, mined: bool, warnings: list[str]) -> list[Part]:
    assert known.describe
    marked = sheet.columns.get("incomplete") == "BOOLEAN"
    rows, incomplete = sheet.totals("count(*)", "count(*) FILTER (incomplete)" if marked else "0")
    if incomplete:
        lacking = formatting.count(incomplete, "incomplete row")
        warnings.append(f"The table {sheet.name} has {lacking}.")
    if rows or (mined and known.nothing is None):
        return list(known.describe(sheet))
    return [Finding(known.nothing)] if mined and known.nothing else []


def _preview(sheet: Sheet) -> Part:
    if not sheet.entry.rows:
        return Text(f"{sheet.entry.file}: no rows")
    columns = list(sheet.columns)[:_COLUMNS]
    cells = (
        quote(name) if sheet.columns[name] in ("BIGINT", "DOUBLE") else f"left({quote(name)}::VARCHAR, 100)"
        for name in columns
    )
    found = sheet.rows(f"SELECT {', '.join(cells)} FROM {sheet.source} LIMIT {_ROWS}")
    rows = [
        [Amount(str(it), it) if isinstance(it, int) else it for it in row] for row in found
    ]  # Such as years.
    height, width = formatting.count(sheet.entry.rows, "row"), formatting.count(len(sheet.columns), "column")
    note = "Its first rows." * (sheet.entry.rows > _ROWS)
    return TablePart(f"{sheet.entry.file}: {height}, {width}", columns, rows, note, folded=True)
