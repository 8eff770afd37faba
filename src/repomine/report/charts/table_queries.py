"""A result table, and the small answers that a page needs from it. DuckDB does the work, out of core."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from repomine.history.clocks import UNSET
from repomine.report.charts.colours import Palette
from repomine.report.charts.plots import Series
from repomine.results.formats import literal
from repomine.results.manifest import TableFile
from repomine.results.tables import Results
from repomine.workflow.columns import quote

LARGEST = 10
"""How many repositories get a curve of their own."""
NUMBER = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)"
TIME = r"DATE|TIMESTAMP(_\w+| WITH TIME ZONE)?"


class Workbook:
    """A run's tables, whole or for one of the `chosen` repositories."""

    def __init__(self, results: Results, chosen: Sequence[str]) -> None:
        self.results, self.palette = results, Palette()
        self._chosen = {name: place for place, name in enumerate(chosen)}
        self._copied: set[str] = set()

    def sheet_of(self, name: str, repository: str | None) -> "Sheet | None":
        """A table without the column `repo` says nothing of one repository."""
        return self.sheet(name, repository) if repository is None or self.sheet(name).has("repo") else None

    def sheet(self, name: str, repository: str | None = None) -> "Sheet":
        if repository is None:
            return Sheet(self, name, quote(name), None)
        # One pass over the file serves all pages. In the copy, DuckDB finds a number without a scan.
        copy = quote(f"{name} by repository")
        if name not in self._copied:
            number = f"enum_code(try_cast(repo::VARCHAR AS ENUM({', '.join(map(literal, self._chosen))})))"
            self.results.database.execute(
                f"CREATE TEMP TABLE {copy} AS "
                f'FROM (SELECT *, {number} AS "report page" FROM {quote(name)}) WHERE "report page" NOT NULL'
            )
            self._copied.add(name)
        return Sheet(
            self, name, f'(FROM {copy} WHERE "report page" = {self._chosen[repository]})', repository
        )


@dataclass(frozen=True)
class Sheet:
    book: Workbook
    name: str
    source: str
    """What follows FROM."""
    repository: str | None
    """The one to which it is narrowed."""

    @property
    def entry(self) -> TableFile:
        return self.book.results.manifest.tables[self.name]

    @property
    def columns(self) -> dict[str, str]:
        return self.entry.columns

    @property
    def several(self) -> bool:
        """Whether its page is about more than one repository."""
        return self.repository is None and len(self.book.results.manifest.repositories) > 1

    @property
    def repo(self) -> str:
        return "repo::VARCHAR" if self.several and "repo" in self.columns else "''"

    def has(self, names: str) -> bool:
        return set(names.split()) <= self.columns.keys()

    def of_type(self, pattern: str) -> list[str]:
        return [name for name, sql in self.columns.items() if re.fullmatch(pattern, sql)]

    def beside(self, name: str, columns: str) -> "Sheet | None":
        """Another table of the same repositories, if the run has it with these columns."""
        found = name in self.book.results.manifest.tables and self.book.sheet(name).has(f"repo {columns}")
        return self.book.sheet(name, self.repository) if found else None

    def where(self, condition: str) -> "Sheet":
        return self.select("*", f"WHERE {condition}")

    def select(self, cells: str, clauses: str = "") -> "Sheet":
        return replace(self, source=f"(SELECT {cells} FROM {self.source} {clauses})")

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.book.results.database.execute(query, parameters).fetchall()

    def values(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *parameters)]

    def totals(self, *measures: str) -> tuple[Any, ...]:
        return self.rows(f"SELECT {', '.join(measures)} FROM {self.source}")[0]

    def top(self, key: str, measure: str, most: int) -> list[tuple[Any, ...]]:
        """The keys with the largest measure, and that measure."""
        return self.rows(
            f"FROM (SELECT {key} AS key, ({measure})::DOUBLE AS measure FROM {self.source} GROUP BY 1) "
            f"WHERE isfinite(measure) AND measure <> 0 ORDER BY abs(measure) DESC, key LIMIT {most}"
        )

    def credible(self, time: str) -> str:
        """The time, or null if it lies in 1970 or after the run. One such would squash a whole axis."""
        last = (self.book.results.manifest.finished + timedelta(days=2)).timestamp()
        return f"CASE WHEN epoch({time}) BETWEEN {UNSET} AND {last} THEN ({time})::TIMESTAMP END"

    def day(self, time: str) -> str:
        return f"({self.credible(time)})::DATE"

    def placed(self, name: str) -> str:
        """The same path in two repositories is two files."""
        return name if self.repo == "''" else f"concat(repo, ': ', {name})"


def ranked_by(key: str) -> str:
    """A key's place, from 1, in the list that is the query's first parameter. Null for the rest."""
    return f"list_position($1::VARCHAR[], coalesce(({key})::VARCHAR, '(none)'))"


def keys(ranking: Iterable[tuple[Any, ...]]) -> list[str]:
    """The list that `ranked_by` needs."""
    return ["(none)" if row[0] is None else row[0] for row in ranking]


def pivot(
    sheet: Sheet, rows: Iterable[tuple[Any, ...]], repos: list[str], unit: str
) -> tuple[list[float], list[Series]]:
    """Turn rows of (time, place among the repositories, value) into the times, and a series for each."""
    found: dict[int, dict[float, float]] = defaultdict(dict)
    for time, place, value in rows:
        found[place][time] = value
    times = sorted({time for values in found.values() for time in values})
    colours = sheet.book.palette.of("repo" if any(repos) else "", repos)
    return times, [
        Series(name or unit, list(map(found[place].get, times)), colour)
        for place, (name, colour) in enumerate(zip(repos, colours, strict=True), 1)
        if place in found
    ]
