"""`rm.Page`, on which a study's `page` function draws."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Literal, get_args

import duckdb
from msgspec import Struct, field

from repomine.errors import UsageError
from repomine.report import labels
from repomine.report.charts import from_rows
from repomine.report.kit.sheets import Sheet, Workbook
from repomine.report.parts import Amount, Figures, Sentence, StudyPart, TablePart, most_rows
from repomine.results.formats import literal
from repomine.workflow.columns import quote

ChartKind = Literal["bars", "lines", "layers", "columns"]
_NOT_AN_AMOUNT = re.compile(r"(.*[_ ])?(year|id|line|number)", re.IGNORECASE)


class Drawing(Struct):
    """What one study says of one repository, or of all."""

    sections: dict[str, list[StudyPart]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    described: list[str] = field(default_factory=list)
    """The run's tables that no further page need describe."""


_LEFT_OUT = {
    "history": "A single archive has no history, so nothing is said of change and age in {}.",
    "commits": "Archives record no authors and no commits, so nothing is said of those in {}.",
}


class Page:
    """What a study's `page` function draws on. It is called for all repositories together, and for each.

    repository: the name of the one that is being drawn, or None where the page is about the whole run.
    several: whether the page is about more than one repository.
    """

    def __init__(
        self,
        book: Workbook,
        repository: str | None,
        drawing: Drawing,
        heading: str,
        tables: Mapping[str, str],
        described: Set[str] = frozenset(),
        suffix: str = "",
    ) -> None:
        """`tables` leads from the study's names to the run's, of which earlier pages `described` some.

        `suffix` ends each heading, where a run holds the tables of one study twice.
        """
        self.repository = repository
        self.several = book.sheet("failures", repository).several
        self._book = book
        self._drawing = drawing
        self._tables = tables
        self._described_earlier = described
        self._suffix = suffix
        self._heading = heading

    def sql(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        """Run a query on the study's tables, under the names that the study gave them, and give its rows.

        On one repository's page the tables hold only its rows. Each `?` takes one of the `parameters`.
        """
        names = {name.lower(): name for name in self._book.manifest.tables}
        names |= {own.lower(): name for own, name in self._tables.items()}
        views = [
            f"{quote(view)} AS NOT MATERIALIZED (FROM {self._source(name)})"
            for view, name in names.items()
            if view in query.lower()
        ]
        if views:
            query = f"WITH {', '.join(views)} FROM (\n{query.rstrip().rstrip(';')}\n)"
        cursor = self._book.results.database.execute(query, parameters)
        columns = [column for column, *_ in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]

    def section(self, heading: str) -> None:
        """Put what follows under this heading. Until then, the heading is the study's name."""
        self._heading = str(heading)

    def sentence(self, text: str) -> None:
        """State a finding, at the top of the page."""
        self.add(Sentence(str(text)))

    def figure(self, name: str, value: object) -> None:
        """Show one number or a short text as a tile, at the top of the page. None shows nothing."""
        if value is not None:
            self.add(Figures({str(name): labels.cell(value)}))

    def table(self, title: str, rows: Iterable[Mapping[str, Any]], *, note: str = "") -> None:
        """List `rows`, such as those of `sql`: up to 20,000, or 2,000 on the page of several repositories."""
        rows = _checked(rows)
        if not rows:
            return
        header = list(rows[0])
        held = rows[: most_rows(self.several)]
        cells = [[_cell(str(column), row.get(column)) for column in header] for row in held]
        self.add(TablePart(str(title), list(map(str, header)), cells, str(note), total=len(rows)))

    def chart(
        self,
        title: str,
        rows: Iterable[Mapping[str, Any]],
        kind: ChartKind = "bars",
        *,
        unit: str = "",
        note: str = "",
    ) -> None:
        """Draw `rows`, such as those of `sql`. Without rows, nothing is shown.

        kind: `"bars"` takes two columns, a name and a number. `"lines"`, `"layers"` and `"columns"` take a
            time or a period, and then either a number for each series, or a series' name and one number.
        unit: what the numbers count, if not what their column is called.
        """
        if kind not in get_args(ChartKind):
            raise UsageError(f"a chart's kind is one of {', '.join(get_args(ChartKind))}, not {kind!r}")
        rows = _checked(rows)
        if not rows:
            return
        if kind == "bars":
            chart = from_rows.bars(str(title), rows, unit)
        else:
            chart = from_rows.over_time(str(title), rows, kind, unit, self._book.palette)
        chart.note = f"{note} {chart.note}".strip()
        self.add(chart)

    def add(self, part: StudyPart) -> None:
        """Add a table or a chart that a helper of the built-in pages has made."""
        self._drawing.sections.setdefault(self._heading + self._suffix, []).append(part)

    def sheet(self, table: str) -> Sheet | None:
        """One of the study's tables, as those helpers take it. None if this page does not have it."""
        if table not in self._tables:
            return None
        return self._book.sheet_of(self._tables[table], self.repository)

    def describe(
        self,
        table: str,
        heading: str,
        draw: Callable[["Page", Sheet], None],
        *,
        if_empty: str | Callable[["Page", Sheet], None] = "",
        needs: Literal["files", "history", "commits"] = "files",
    ) -> None:
        """Call `draw(report, sheet)` under a heading, if this page has the table and has not yet shown it.

        if_empty: a sentence or another function, for a table without rows in a run where nothing failed.
        needs: what the findings rest on. A lone archive has no history, and no archive has real commits with
            their authors. Such repositories are left out, and a sentence says so.
        """
        sheet = self.sheet(table)
        if not sheet or sheet.name in self._described_earlier or sheet.name in self._drawing.described:
            return
        self._drawing.described.append(sheet.name)
        self.section(heading)
        unfit = self._archives_without(needs) if sheet.has("repo") else []
        if unfit:
            sheet = sheet.where(f"repo NOT IN ({', '.join(map(literal, unfit))})")
            if_empty = ""
            self._tell_left_out(needs, len(unfit))
        before = {title: list(parts) for title, parts in self._drawing.sections.items()}
        try:
            if sheet.total("count(*)"):
                draw(self, sheet)
            elif if_empty and self._is_complete():
                if isinstance(if_empty, str):
                    self.sentence(if_empty)
                else:
                    if_empty(self, sheet)
        except duckdb.Error as error:
            self._drawing.sections = before
            cause = str(error).splitlines()[0]
            self._drawing.warnings.append(f"The table {sheet.name} could not be drawn ({cause}).")

    def is_of_archives(self, repository: str | None) -> bool:
        """Whether that repository is made from archives. None stands for the only one of this page."""
        archives = self._book.archives
        if repository or self.repository:
            return (repository or self.repository) in archives
        return bool(archives) and not self.several

    def _archives_without(self, needed: str) -> list[str]:
        """Of the repositories that this page is about."""
        archives = self._book.archives
        names = list(archives) if self.repository is None else list(archives.keys() & {self.repository})
        if needed == "history":
            return [name for name in names if archives[name] == 1]
        return names if needed == "commits" else []

    def _tell_left_out(self, needed: str, repositories: int) -> None:
        which = labels.repositories(repositories) if self.several else "this repository"
        sentence = Sentence(_LEFT_OUT[needed].format(which))
        if not any(sentence in parts for parts in self._drawing.sections.values()):
            self.add(sentence)

    def _source(self, name: str) -> str:
        sheet = self._book.sheet_of(name, self.repository) or self._book.sheet(name).where("false")
        return sheet.source

    def _is_complete(self) -> bool:
        has_gaps = self.repository is None and self._book.manifest.gaps
        return not has_gaps and not self._book.sheet("failures", self.repository).total("count(*)")


def _cell(column: str, value: Any) -> Any:
    """The year 2020 takes no comma."""
    if type(value) is int and _NOT_AN_AMOUNT.fullmatch(column):
        return Amount(str(value), value)
    return value


def _checked(rows: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    rows = list(rows)
    if not all(isinstance(row, Mapping) and row for row in rows):
        raise UsageError("the rows of a table or a chart are dicts, such as those of report.sql(query)")
    return rows
