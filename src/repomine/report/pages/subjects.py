"""What a study's tables show of all repositories, or of one."""

from collections import defaultdict

import duckdb

from repomine import formatting
from repomine.report import labels
from repomine.report.charts.table_queries import Sheet, Workbook
from repomine.report.findings import any_table
from repomine.report.findings.known import KNOWN, Known
from repomine.report.html.parts import Finding, Part, Section, Subject, Text
from repomine.report.pages import failures

_TABLES = 12


class Subjects:
    def __init__(self, book: Workbook) -> None:
        self._book = book
        fitting = {
            name: next((it for it in KNOWN if it.fits(book.sheet(name))), None) for name in book.results
        }
        # A user's own tables come first, since those that they built on are not their question.
        self._tables = [
            Known(name, name, "", "", any_table.describe) for name, it in fitting.items() if not it
        ]
        self._tables += [known for known in KNOWN if known.describe and known in fitting.values()]

    def of(self, repository: str | None) -> Subject:
        failed = self._book.sheet("failures", repository)
        warnings, mined = list(failures.warnings(failed)), failures.mined(failed)
        whole = not warnings
        topics: dict[str, list[Part]] = defaultdict(list)
        for known in self._tables[:_TABLES]:
            if sheet := self._book.sheet_of(known.table, repository):
                try:
                    topics[known.topic] += _parts(known, sheet, whole, warnings)
                except duckdb.Error as error:
                    warnings.append(
                        f"The table {sheet.name} could not be drawn ({str(error).splitlines()[0]})."
                    )
        if len(self._tables) > _TABLES:
            warnings.append(f"Only the first {_TABLES} tables are drawn.")
        sections = [Section(topic, parts) for topic, parts in topics.items() if parts]
        sections = sections or [Section("Results", [Text("The tables hold nothing to draw.")])]
        sections.append(Section("Failures", list(failures.parts(failed))))
        return Subject(*self._heading(repository, mined), sections, warnings)

    def _heading(self, repository: str | None, mined: int) -> tuple[str, str]:
        record = self._book.results.manifest
        names = [repository] if repository else [repo.name for repo in record.repositories]
        day = f"{record.finished:%Y-%m-%d}"
        if len(names) == 1:
            return names[0], f"Mined on {day}" if mined else f"It could not be mined on {day}"
        some = labels.listed([formatting.clipped(it, 80) for it in names] or ["Nothing"])
        return f"{mined:,} of " * (mined < len(names)) + labels.repositories(len(names)), f"{some} · {day}"


def _parts(known: Known, sheet: Sheet, whole: bool, warnings: list[str]) -> list[Part]:
    """Having no rows means something only where nothing failed."""
    assert known.describe
    marked = sheet.columns.get("incomplete") == "BOOLEAN"
    rows, incomplete = sheet.totals("count(*)", "count(*) FILTER (incomplete)" if marked else "0")
    if incomplete:
        warnings.append(f"The table {sheet.name} has {formatting.count(incomplete, 'incomplete row')}.")
    if rows or (whole and known.nothing is None):
        return list(known.describe(sheet))
    return [Finding(known.nothing)] if whole and known.nothing else []
