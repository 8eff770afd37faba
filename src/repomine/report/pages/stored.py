"""The pages of users' studies, drawn during the run and kept as data.

A report never runs code that it found in a folder. So the run draws each such page, for all repositories
and for each of the largest, into `.repomine/pages.json`. The file holds plain text and numbers, and belongs
to the manifest with the same time of finishing. Since anyone may have written it, each drawing is decoded
into typed parts and tried out before it is used.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from repomine.errors import UsageError
from repomine.masking import masked
from repomine.report.html import elements
from repomine.report.kit.drawing import Drawing
from repomine.report.kit.sheets import Workbook, workbook
from repomine.report.pages.study_calls import StudyTables, study_calls
from repomine.results.makers import Drawer, StudyCall
from repomine.results.tables import Results

_FILE = Path(".repomine", "pages.json")
_ALL = ""
"""In place of a repository's name."""


class StoredPage(Struct):
    study: str
    call: int
    tables: dict[str, str]
    drawings: dict[str, Raw] = {}
    """By repository."""
    errors: dict[str, str] = {}
    """By repository, where the page raised."""

    def drawing(self, repository: str | None) -> Drawing:
        """Raises `UsageError`, with the end of a sentence, where there is none."""
        key = repository or _ALL
        error = self.errors.get(key) or (None if key in self.drawings else self.errors.get(_ALL))
        if error:
            raise UsageError(f"could not be drawn ({error.splitlines()[-1].strip()})")
        if key not in self.drawings:
            raise UsageError("was not drawn for this repository")
        try:
            return _decoded(self.drawings[key])
        except Exception:
            raise UsageError("is damaged") from None


class _StoredPages(Struct):
    finished: datetime
    pages: list[StoredPage]


def draw_during_run(folder: Path, calls: Iterable[StudyCall]) -> list[str]:
    """Draw and store the pages of the users' studies among `calls`. Gives what went wrong, in sentences."""
    studies = {(call.study.name, call.number): call.study for call in calls if not call.study.is_built_in}
    results = Results(folder)
    try:
        with workbook(results) as book:
            pages = [
                _drawn(call, studies[call.study, call.call], book, [None, *book.chosen])
                for call in study_calls(results.manifest, lambda name: None)
                if call.has_page and not call.built_in and (call.study, call.call) in studies
            ]
        _write(results, pages)
    except (UsageError, OSError) as error:
        return [f"The tables are written, but their page is not: {error}"]
    return [f"The tables are written, but {_mistake(page)}" for page in pages if page.errors]


def draw_again(book: Workbook, study: Drawer, calls: list[StudyTables], only: str | None) -> list[StoredPage]:
    """The folder's pages, with those of `study` drawn anew.

    They are stored, unless `only` one is asked for or the run has not finished.
    Where the manifest does not name that study, its page gets all tables, under their names in the run.
    """
    if not study.has_page:
        raise UsageError(
            f"{study.name} has no page: define `def page(report: rm.Page) -> None` beside `study`"
        )
    own_calls = [call for call in calls if call.study == study.name and not call.built_in]
    whole_run = StudyTables(study.name, tables={name: name for name in book.results})
    repositories: list[str | None] = [only] if only else [None, *book.chosen]
    pages = [_drawn(call, study, book, repositories) for call in own_calls or [whole_run]]
    for page in pages:
        if not page.drawings:
            raise UsageError(_mistake(page))
    if own_calls:
        pages += [page for page in read(book.results) if page.study != study.name]
    if not only and not book.results.is_partial:
        with suppress(OSError):  # A folder that cannot be written still gets its report, with --out.
            _write(book.results, pages)
    return pages


def read(results: Results) -> list[StoredPage]:
    """Nothing where the file is missing, damaged, or left from earlier tables."""
    file = results.path / _FILE
    if not file.is_file():
        return []
    try:
        stored = msgspec.json.decode(file.read_bytes(), type=_StoredPages)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return []
    if stored.finished != results.manifest.finished:
        return []
    return [page for page in stored.pages if set(page.tables.values()) <= set(results)]


def copy(results: Results, to: Results) -> None:
    """To a copy of the same tables."""
    _write(to, read(results))


def _drawn(call: StudyTables, study: Drawer, book: Workbook, repositories: list[str | None]) -> StoredPage:
    page = StoredPage(call.study, call.call, call.tables)
    for repository in repositories:
        try:
            encoded = Raw(msgspec.json.encode(call.drawn(study, book, repository, frozenset())))
            _decoded(encoded)
        except (Exception, SystemExit) as error:
            page.errors[repository or _ALL] = masked(
                str(error) if isinstance(error, UsageError) else repr(error)
            )
            if repository is None:  # It would most likely fail alike for each.
                break
        else:
            page.drawings[repository or _ALL] = encoded
    return page


def _decoded(encoded: Raw) -> Drawing:
    """Raises for whatever could not be written into a report, such as rows of unequal length."""
    drawing = msgspec.json.decode(encoded, type=Drawing)
    for parts in drawing.sections.values():
        for part in parts:
            if not elements.is_empty(part):
                elements.of(part)
    return drawing


def _mistake(page: StoredPage) -> str:
    repository, error = next(iter(page.errors.items()))
    where = f" for {repository}" if repository else ""
    return f"the page of {page.study} could not be drawn{where}: {error}"


def _write(results: Results, pages: list[StoredPage]) -> None:
    file = results.path / _FILE
    file.parent.mkdir(exist_ok=True)
    draft = file.with_name(f"pages-{os.urandom(6).hex()}.json")
    try:
        draft.write_bytes(msgspec.json.encode(_StoredPages(results.manifest.finished, pages)))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
