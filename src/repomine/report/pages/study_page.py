"""A run's report: what its tables show for all repositories and for each, and the details of the run."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from repomine.formatting import count
from repomine.report.kit.sheets import Sheet, Workbook, workbook
from repomine.report.pages import reproduction, stored, workflow_page
from repomine.report.pages.study_calls import FindBuiltIn, study_calls
from repomine.report.pages.subjects import Subjects
from repomine.report.parts import Amount, Chooser, Document, Paragraph, Part, Section, TablePart
from repomine.results.makers import Drawer
from repomine.results.tables import Results
from repomine.workflow.columns import quote

_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 24


@contextmanager
def document(
    results: Results, only: str | None, run: list[Section], find_built_in: FindBuiltIn, again: Drawer | None
) -> Iterator[Document]:
    """The repositories' own pages are worked out as they are needed, so the tables must stay open.

    `again` is a study whose page is drawn anew.
    """
    manifest = results.manifest
    with workbook(results, only) as book:
        repository = only if book.chosen else None
        calls = study_calls(manifest, find_built_in)
        pages = stored.draw_again(book, again, calls, repository) if again else stored.read(results)
        subjects = Subjects(book, calls, pages, find_built_in)
        details = _details(book, only, run, find_built_in)
        title = Path(manifest.study).stem if manifest.study else results.path.resolve().name
        made = Document(title, subjects.of(repository), details, notice=str(results.unfinished or ""))
        if book.chosen and not only:
            command = f"repomine report {shlex.quote(reproduction.word(str(results.path)))} --repo NAME"
            if results.is_partial:
                command += " --partial"
            made.chooser = Chooser(len(manifest.repositories), map(subjects.of, book.chosen), command)
        yield made


def details_alone(results: Results, run: list[Section], find_built_in: FindBuiltIn) -> list[Section]:
    with workbook(results, with_pages=False) as book:
        return _details(book, None, run, find_built_in)


def _details(
    book: Workbook, only: str | None, run: list[Section], find_built_in: FindBuiltIn
) -> list[Section]:
    results = book.results
    sheets = [book.sheet_of(name, only if book.chosen else None) for name in results]
    details = [
        Section("The tables", [_preview(sheet) for sheet in sheets if sheet]),
        *([] if only else workflow_page.sections(results)),
        *run,
    ]
    if not results.is_partial:  # There is no manifest yet to mine it again from.
        parts = reproduction.parts(results, only, find_built_in(results.manifest.study or ""))
        details.append(Section("Reproduce", list(parts)))
    return details


def _preview(sheet: Sheet) -> Part:
    entry = sheet.entry
    name = sheet.name if sheet.book.results.is_partial else entry.file
    if not entry.rows:
        return Paragraph(f"{name}: no rows")
    columns = list(sheet.columns)[:_PREVIEW_COLUMNS]
    cells = (
        quote(name) if sheet.columns[name] in ("BIGINT", "DOUBLE") else f"left({quote(name)}::VARCHAR, 100)"
        for name in columns
    )
    found = sheet.rows(f"SELECT {', '.join(cells)} FROM {sheet.source} LIMIT {_PREVIEW_ROWS}")
    # A number here may be a year, which takes no comma.
    rows = [[Amount(str(cell), cell) if isinstance(cell, int) else cell for cell in row] for row in found]
    title = f"{name}: {count(entry.rows, 'row')}, {count(len(sheet.columns), 'column')}"
    note = "Its first rows." if entry.rows > _PREVIEW_ROWS else ""
    return TablePart(title, columns, rows, note, folded=True)
