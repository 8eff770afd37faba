"""Answers the queries of many repositories' pages at once.

A page asks some eighty small queries, and DuckDB spends far longer on planning each than on running it. But
the pages ask the same queries, apart from the condition that picks their rows. So once a query has come
from a second page, it is joined laterally to the numbers of the pages that follow, and DuckDB works out all
of their answers in one plan. A page's code knows nothing of that. A query that has one repository's own value
in its text does not come again, and is simply run by itself.

Pages are grouped into batches with a bounded number of rows, and only one batch's answers are held.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import duckdb

Row = tuple[Any, ...]

PAGE = '"report page"'
"""The column that has the number of a row's page."""
_ORDER_OF_THE_TABLE = "row_number() OVER ()"
_ASKED_SINGLY = 1
_MOST_ROWS = 500_000
_MOST_PAGES = 500


def rows_of_page(table: str, page: int) -> str:
    """What follows FROM, for a table that has the column `PAGE`."""
    return f"(SELECT * EXCLUDE ({PAGE}) FROM {table} {_picking(page)}"


def _picking(page: int) -> str:
    return f"WHERE {PAGE} = {page})"


class Batches:
    def __init__(self, database: duckdb.DuckDBPyConnection, sizes: Sequence[int]) -> None:
        """`sizes` has each page's rows, in all tables together."""
        self._database = database
        self._sizes = sizes
        self._batch = range(0)
        self._asked: Counter[str] = Counter()
        self._answers: dict[str, dict[int, list[Row]]] = {}

    def answer(self, page: int, query: str) -> list[Row]:
        """The rows of a query on that page's rows, in any order."""
        if _ORDER_OF_THE_TABLE in query:  # A join does not keep it.
            return self._database.execute(query).fetchall()
        if page not in self._batch:
            self._begin(page)
        for_all = query.replace(_picking(page), self._picking_each())
        self._asked[for_all] += 1
        if self._asked[for_all] == _ASKED_SINGLY + 1 and page < self._batch[-1]:
            self._answers[for_all] = self._of_pages(range(page, self._batch.stop), for_all)
        known = self._answers.get(for_all, {}).get(page)
        return self._database.execute(query).fetchall() if known is None else list(known)

    def _begin(self, first: int) -> None:
        stop = first + 1
        rows = self._sizes[first]
        for size in self._sizes[stop : first + _MOST_PAGES]:
            rows += size
            if rows > _MOST_ROWS:
                break
            stop += 1
        self._batch = range(first, stop)
        self._asked.clear()
        self._answers.clear()

    def _picking_each(self) -> str:
        """The bounds spare DuckDB the rows of other batches."""
        return f"WHERE {PAGE} = pages.page AND {PAGE} BETWEEN {self._batch[0]} AND {self._batch[-1]})"

    def _of_pages(self, pages: range, query: str) -> dict[int, list[Row]]:
        numbers = f"(SELECT range::INTEGER AS page FROM range({pages.start}, {pages.stop})) pages"
        try:
            rows = self._database.execute(f"FROM {numbers}, LATERAL ({query})").fetchall()
        except duckdb.Error:
            return {}  # Each page then asks by itself, so that one's bad value is not the fault of all.
        answers: dict[int, list[Row]] = {page: [] for page in pages}
        for row in rows:
            answers[row[0]].append(row[1:])
        return answers
