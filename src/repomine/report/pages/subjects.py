"""What a run's tables show of all repositories, or of one.

Users' pages come from what the run stored, and built-in ones are drawn now. A study draws before those that
it builds on, and no table is described twice. A table that no page answers for is judged by its columns.
"""

from collections import defaultdict
from collections.abc import Iterator

from repomine.errors import UsageError
from repomine.formatting import clipped, count
from repomine.report import labels
from repomine.report.kit import choice
from repomine.report.kit.drawing import Drawing, Page
from repomine.report.kit.sheets import Workbook
from repomine.report.pages import any_table, failures
from repomine.report.pages.stored import StoredPage
from repomine.report.pages.study_calls import FindBuiltIn, StudyTables
from repomine.report.parts import Paragraph, Part, Section, Subject

_MOST_TABLES = 12
"""Of those that are judged by their columns."""
_ADVICE = "`repomine report DIR --study FILE` draws it again."


class Subjects:
    def __init__(
        self, book: Workbook, calls: list[StudyTables], stored: list[StoredPage], find_built_in: FindBuiltIn
    ) -> None:
        self._book = book
        self._stored = stored
        studies = ((call, find_built_in(call.study)) for call in calls if call.built_in)
        self._built_in = [(call, study) for call, study in studies if study and study.has_page]
        in_stored_pages = {name for page in stored for name in page.tables.values()}
        self._missing = [
            call.study
            for call in calls
            if call.has_page and not call.built_in and in_stored_pages.isdisjoint(call.tables.values())
        ]

    def of(self, repository: str | None) -> Subject:
        failed = self._book.sheet("failures", repository)
        warnings = [*failures.warnings(failed), *self._incomplete(repository)]
        warnings += map(self._why_missing, self._missing)
        by_heading: dict[str, list[Part]] = defaultdict(list)
        # With no repository, a study's page would report zeros as its findings.
        is_too_early = self._book.results.is_partial and not self._book.manifest.repositories
        for drawing in [] if is_too_early else self._drawings(repository):
            warnings += drawing.warnings
            for heading, parts in drawing.sections.items():
                by_heading[heading] += parts
        sections = [Section(heading, parts) for heading, parts in by_heading.items() if parts]
        sections = sections or [Section("Results", [Paragraph("The tables hold nothing to draw.")])]
        sections.append(Section("Failures", list(failures.parts(failed))))
        lost = failures.lost(failed)
        name, caption = self._heading(repository, lost)
        chosen = self._chosen(repository, failed.several)
        if chosen:
            caption += f" · Chosen: {chosen}"
        return Subject(name, caption, sections, warnings, has_failed=repository in lost)

    def _chosen(self, repository: str | None, several: bool) -> str:
        phrases = [choice.in_words(self._book.choices(repository))]
        if several and self._book.addressed:
            revisions = self._book.addressed.items()
            each = [f"{choice.revision_in_words(revision)} of {name}" for name, revision in revisions]
            phrases.append(labels.listed(each))
        return "; ".join(filter(None, phrases))

    def _why_missing(self, study: str) -> str:
        if self._book.results.is_partial:
            return f"The run draws the page of {study} as it ends. To see it now, add --study FILE."
        return f"The page of {study} is not in this folder. {_ADVICE}"

    def _drawings(self, repository: str | None) -> list[Drawing]:
        """The user's own come first, since what they built on is not their question."""
        answered_for: set[str] = set()
        own = []
        for page in self._stored:
            try:
                own.append(page.drawing(repository))
            except UsageError as error:
                own.append(Drawing(warnings=[f"The page of {page.study} {error}. {_ADVICE}"]))
            else:
                answered_for.update(page.tables.values())
        for call, _ in self._built_in:
            answered_for.update(call.tables.values())
        others = [name for name in self._book.results if name not in answered_for]
        drawings = [*own, self._by_their_columns(others, repository)]
        for call, study in self._built_in:
            described = {name for drawing in drawings for name in drawing.described}
            try:
                drawings.append(call.drawn(study, self._book, repository, described))
            except (TypeError, ValueError, LookupError, ArithmeticError) as error:
                # A table is not what the manifest says that it is.
                drawings.append(
                    Drawing(warnings=[f"The page of {call.study} could not be drawn ({error!r})."])
                )
        return drawings

    def _by_their_columns(self, tables: list[str], repository: str | None) -> Drawing:
        drawing = Drawing()
        report = Page(self._book, repository, drawing, "", {name: name for name in tables})
        for name in tables[:_MOST_TABLES]:
            report.describe(name, name, any_table.describe)
        if len(tables) > _MOST_TABLES:
            drawing.warnings.append(f"Only the first {_MOST_TABLES} tables are drawn.")
        return drawing

    def _incomplete(self, repository: str | None) -> Iterator[str]:
        for name in self._book.results:
            if self._book.manifest.tables[name].columns.get("incomplete") != "BOOLEAN":
                continue
            sheet = self._book.sheet_of(name, repository)
            rows = sheet.total("count(*) FILTER (incomplete)") if sheet else 0
            if rows:
                yield f"The table {name} has {count(rows, 'incomplete row')}."

    def _heading(self, repository: str | None, lost: set[str]) -> tuple[str, str]:
        manifest = self._book.manifest
        names = [repository] if repository else [repo.name for repo in manifest.repositories]
        day = f"{manifest.finished:%Y-%m-%d}"
        mined = [clipped(name, 80) for name in names if name not in lost]
        unfinished = self._book.results.unfinished
        if unfinished and not unfinished.earlier and not repository:
            some = labels.listed(mined or ["Nothing yet"])
            heading = f"{unfinished.finished:,} of {labels.repositories(unfinished.total)} finished"
            return heading, f"{some} · as of {manifest.finished:%Y-%m-%d %H:%M} UTC"
        if len(names) == 1:
            return names[0], f"Mined on {day}" if mined else f"It could not be mined on {day}"
        heading = labels.repositories(len(names))
        if len(mined) < len(names):
            heading = f"{len(mined):,} of {heading}"
        some = labels.listed(mined or ["Nothing"])
        return heading, f"{some} · {day}"
