"""A result table, and the small answers that a page needs from it. DuckDB does the work, out of core."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from operator import itemgetter
from typing import Any

import duckdb

from repomine.errors import UsageError
from repomine.history.clocks import UNSET
from repomine.report.charts.colours import Palette
from repomine.report.kit.batches import PAGE, Batches, Row, rows_of_page
from repomine.report.kit.choice import Choice
from repomine.results.formats import literal
from repomine.results.manifest import TableFile
from repomine.results.tables import Results
from repomine.workflow.columns import quote

NUMBER = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)"
TIME = r"DATE|TIMESTAMP(_\w+| WITH TIME ZONE)?"
_MOST_PAGES = 1000
"""The most repositories that can each have a page."""
_PAGES_OF_A_CORPUS = 20
"""How many of a larger corpus have one."""


class Workbook:
    """A run's tables, whole or for one of the `chosen` repositories."""

    def __init__(self, results: Results, chosen: Mapping[str, int]) -> None:
        """`chosen` has the number of each one's rows."""
        self.results = results
        self.manifest = results.manifest
        self.palette = Palette()
        self.chosen = {name: number for number, name in enumerate(chosen)}
        self.archives = {
            repo.name: len(repo.archives) for repo in self.manifest.repositories if repo.archives
        }
        """The number of archives of each repository that is made from some."""
        self.addressed = {repo.name: repo.addressed for repo in self.manifest.repositories if repo.addressed}
        """The revision of each repository whose address chose one."""
        self._choices: dict[str | None, dict[str, Choice]] = {}
        self.batches = Batches(results.database, list(chosen.values()))
        self._kept: dict[str, str] = {}
        self._pages = ", ".join(map(literal, chosen))

    def choices(self, repository: str | None) -> dict[str, Choice]:
        """By table, on the page of that repository or of the whole run."""
        repositories = self.manifest.repositories
        if len(repositories) == 1:
            repository = repositories[0].name
        revision = self.addressed.get(repository or "")
        if revision not in self._choices:
            self._choices[revision] = {name: Choice(self.manifest, name, revision) for name in self.results}
        return self._choices[revision]

    def sheet_of(self, name: str, repository: str | None) -> "Sheet | None":
        """A table without the column `repo` says nothing of one repository."""
        if repository is None or self.sheet(name).has("repo"):
            return self.sheet(name, repository)
        return None

    def sheet(self, name: str, repository: str | None = None) -> "Sheet":
        if repository is None:
            return Sheet(self, name, f"main.{quote(name)}", None)
        return Sheet(self, name, rows_of_page(self.paged(name), self.chosen[repository]), repository)

    def paged(self, name: str) -> str:
        """A copy of the chosen repositories' rows, with the column `PAGE`.

        One pass over the file serves all pages. In the copy, DuckDB finds a number without a scan.
        """
        if name not in self._kept:
            number = f"enum_code(try_cast(repo::VARCHAR AS ENUM({self._pages})))::INTEGER"
            numbered = f"SELECT *, {number} AS {PAGE} FROM main.{quote(name)}"
            self._kept[name] = self.keep(f"FROM ({numbered}) WHERE {PAGE} NOT NULL")
        return self._kept[name]

    def keep(self, query: str, amend: Callable[[str], None] | None = None) -> str:
        """The name of a temporary table with the query's rows. It is made once, and then given to `amend`."""
        if query not in self._kept:
            table = quote(f"report table {len(self._kept)}")
            self.results.database.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {query}")
            if amend:
                amend(table)
            self._kept[query] = table
        return self._kept[query]


@dataclass(frozen=True)
class Sheet:
    """A query on one table. `where` and `select` make further ones, and nothing is read until it is asked."""

    book: Workbook
    name: str
    """The table's, in the run."""
    source: str
    """What follows FROM."""
    repository: str | None
    """The one to which it is narrowed."""

    @property
    def entry(self) -> TableFile:
        return self.book.manifest.tables[self.name]

    @property
    def choice(self) -> Choice:
        return self.book.choices(self.repository)[self.name]

    @property
    def columns(self) -> dict[str, str]:
        return self.entry.columns

    @property
    def several(self) -> bool:
        """Whether its page is about more than one repository."""
        return self.repository is None and len(self.book.manifest.repositories) > 1

    @property
    def spans_repositories(self) -> bool:
        """Whether its rows must be told apart by their column `repo`."""
        return self.several and self.has("repo")

    @property
    def repo(self) -> str:
        """SQL for a row's repository, which is empty where there is only one."""
        return "repo::VARCHAR" if self.spans_repositories else "''"

    def has(self, *columns: str) -> bool:
        return all(column in self.columns for column in columns)

    def of_type(self, pattern: str) -> list[str]:
        return [name for name, sql in self.columns.items() if re.fullmatch(pattern, sql)]

    def where(self, condition: str) -> "Sheet":
        return self.select("*", f"WHERE {condition}")

    def select(self, cells: str, clauses: str = "") -> "Sheet":
        return replace(self, source=f"(SELECT {cells} FROM {self.source} {clauses})")

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """Any query. It is run for each page anew, so prefer `listed` and `totals`."""
        return self.book.results.database.execute(query, parameters).fetchall()

    def listed(self, *cells: str, order: str = "", most: int | None = None) -> list[Any]:
        """The `cells` of its rows, or of the first `most`. Without an `order`, they come in any."""
        if not order:
            return self._ask(f"SELECT {', '.join(cells)} FROM {self.source}")[:most]
        place = f'row_number() OVER (ORDER BY {order}) AS "report place"'
        leading = self.select("*", f"ORDER BY {order} LIMIT {most}") if most else self
        rows = self._ask(f"SELECT {place}, {', '.join(cells)} FROM {leading.source}")
        return [row[1:] for row in sorted(rows, key=itemgetter(0))]

    def _ask(self, query: str) -> list[Row]:
        if self.repository is None:
            return self.rows(query)
        return self.book.batches.answer(self.book.chosen[self.repository], query)

    def total(self, measure: str) -> Any:
        (value,) = self.totals(measure)
        return value

    def totals(self, *measures: str) -> tuple[Any, ...]:
        (row,) = self.listed(*measures)
        return tuple(row)

    def top(self, key: str, measure: str, most: int) -> list[tuple[Any, ...]]:
        """The keys with the largest measure, and that measure."""
        sums = self.select(f"{key} AS key, ({measure})::DOUBLE AS measure", "GROUP BY 1")
        drawable = sums.where("isfinite(measure) AND measure <> 0")
        return drawable.listed("key", "measure", order="abs(measure) DESC, key", most=most)

    def credible(self, time: str) -> str:
        """The time, or null if it lies in 1970 or after the run. One such would squash a whole axis."""
        last = (self.book.manifest.finished + timedelta(days=2)).timestamp()
        return f"CASE WHEN epoch({time}) BETWEEN {UNSET} AND {last} THEN ({time})::TIMESTAMP END"

    def day(self, time: str) -> str:
        return f"({self.credible(time)})::DATE"

    def placed(self, path: str) -> str:
        """The same path in two repositories is two files."""
        return f"concat(repo, ': ', {path})" if self.spans_repositories else path


@contextmanager
def workbook(results: Results, only: str | None = None, with_pages: bool = True) -> Iterator[Workbook]:
    """For the pages of the largest repositories, or for that of `only`. It closes the results' database."""
    with tempfile.TemporaryDirectory(prefix="repomine-") as spill, closing(results.database) as db:
        db.execute(f"SET memory_limit = '400MB'; SET threads = 2; SET temp_directory = {literal(spill)}")
        try:
            # The whole tables of a single repository are its own.
            if not with_pages or len(results.manifest.repositories) <= 1:
                yield Workbook(results, {})
            else:
                yield Workbook(results, {only: 0} if only else _largest(results))
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise UsageError(f"cannot read the tables in {results.path}: {cause}") from None


def _largest(results: Results) -> dict[str, int]:
    """The repositories that may get a page, with their rows: those with the most rows first."""
    rows: Counter[str] = Counter()
    for name in results:
        if "repo" in results[name].columns:
            counted = results.sql(f"SELECT repo::VARCHAR, count(*) FROM {quote(name)} GROUP BY 1")
            rows.update(dict(counted.fetchall()))
    names = sorted(
        {repo.name for repo in results.manifest.repositories}, key=lambda name: (-rows[name], name)
    )
    if len(names) > _MOST_PAGES:
        names = names[:_PAGES_OF_A_CORPUS]
    return {name: rows[name] for name in names}
