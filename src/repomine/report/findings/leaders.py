"""The rows that lead a table by some measure, to be listed and to be named in a sentence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts.table_queries import Sheet
from repomine.report.html.parts import Amount, Finding, TablePart

_ROWS = 40

Column = str | tuple[str, Callable[[Any], str]]
"""SQL, perhaps with the way to show the number that it gives."""


@dataclass
class Leaders(TablePart):
    total: int = 0
    """The rows, also those that are not listed."""
    tied: int = 0
    """The rows that are level with the first."""

    def lead(self, text: str) -> Finding:
        """A sentence that puts the first row above the others."""
        return Finding(text + f" That is a tie with {count(self.tied, 'other')}." * (self.tied > 0))

    @property
    def top(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows[:3]]


def leaders(
    sheet: Sheet,
    title: str,
    columns: Mapping[str, Column],
    order: str,
    note: str = "",
    *,
    grouped: bool = False,
    pooled: bool = False,
    rising: bool = False,
) -> Leaders:
    """`order` is the name of a column. Each repository has rows of its own, unless they are `pooled`."""
    if sheet.repo != "''" and not pooled and "repository" not in columns:
        columns = {**columns, "repository": "repo"}
    given = [(it, None) if isinstance(it, str) else it for it in columns.values()]
    cells = ", ".join(f"{sql} AS cell{place}" for place, (sql, _) in enumerate(given))
    ties = ", ".join(f"cell{place}" for place in range(len(given)))
    by = f"cell{list(columns).index(order)}"
    found = sheet.rows(
        f"SELECT *, count(*) OVER (), count(*) OVER (PARTITION BY {by}) - 1 "
        f"FROM (SELECT {cells} FROM {sheet.source} {'GROUP BY ALL' * grouped}) "
        f"ORDER BY {by} {'ASC' if rising else 'DESC'} NULLS LAST, {ties} LIMIT {_ROWS}"
    )
    rows = [
        [
            Amount(show(it), it) if show and it is not None else it
            for it, (_, show) in zip(row, given, strict=False)
        ]
        for row in found
    ]
    total, tied = found[0][-2:] if found else (0, 0)
    note += f" These are the first {_ROWS} of {total:,}." * (total > _ROWS)
    falls = None if rising else order
    return Leaders(title, list(columns), rows, note.strip(), order=falls, total=total, tied=tied)


def share(sql: str) -> Column:
    return f"({sql})::DOUBLE", labels.percent


def share_of_all(measure: str) -> Column:
    return share(f"{measure} / nullif(sum({measure}) OVER (), 0)")


def named(row: dict[str, Any], column: str = "") -> str:
    """A row by its first cell or by another, and by its repository where it has one."""
    column = column or next(iter(row))
    beside = column != "repository" and "repository" in row
    return labels.name(row[column]) + (f" ({labels.name(row['repository'])})" if beside else "")
