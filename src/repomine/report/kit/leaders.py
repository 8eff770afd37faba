"""The rows that lead a table by some measure, to be listed and to be named in a sentence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from repomine.formatting import count
from repomine.report import labels
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Amount, TablePart, most_rows

PATHS_AS_THEN = "A path is as it was at the time, so its file may since have been renamed or deleted."


class Formatted(NamedTuple):
    """SQL for a number, with the way to show it."""

    sql: str
    show: Callable[[Any], str]


Headings = dict[str, str | Formatted]
"""The SQL of each column, by its heading."""


@dataclass
class Leaders:
    table: TablePart
    top: list[dict[str, Any]]
    """The first three rows, by heading."""
    total: int
    """The rows, also those that are not listed."""
    tied: int
    """The rows that are level with the first."""

    @property
    def first(self) -> dict[str, Any] | None:
        return self.top[0] if self.top else None

    def lead(self, text: str) -> str:
        """Complete a sentence that puts the first row above the others."""
        return f"{text} That is a tie with {count(self.tied, 'other')}." if self.tied else text


def leaders(
    sheet: Sheet,
    title: str,
    columns: Mapping[str, str | Formatted],
    order: str,
    note: str = "",
    *,
    grouped: bool = False,
    pooled: bool = False,
    rising: bool = False,
) -> Leaders:
    """`order` is the heading of a column. Each repository has rows of its own, unless they are `pooled`."""
    if sheet.spans_repositories and not pooled and "repository" not in columns:
        columns = {**columns, "repository": "repo"}
    aliases = {heading: f"cell{place}" for place, heading in enumerate(columns)}
    cells = ", ".join(f"{_sql(column)} AS {aliases[heading]}" for heading, column in columns.items())
    candidates = sheet.select(cells, "GROUP BY ALL" if grouped else "")
    by = aliases[order]
    counted = candidates.select(
        f"count(*) OVER () AS total, count(*) OVER (PARTITION BY {by}) - 1 AS tied, *"
    )
    ranking = f"{by} {'ASC' if rising else 'DESC'} NULLS LAST, {', '.join(aliases.values())}"
    found = counted.listed("*", order=ranking, most=most_rows(sheet.several))
    total, tied, *_ = found[0] if found else (0, 0)
    rows = [list(map(_shown, columns.values(), values)) for _, _, *values in found]
    return Leaders(
        table=TablePart(
            title, list(columns), rows, note.strip(), order=None if rising else order, total=total
        ),
        top=[dict(zip(columns, row, strict=True)) for row in rows[:3]],
        total=total,
        tied=tied,
    )


def share(sql: str) -> Formatted:
    return Formatted(f"({sql})::DOUBLE", labels.percent)


def share_of_all(measure: str) -> Formatted:
    return share(f"{measure} / nullif(sum({measure}) OVER (), 0)")


def named(row: dict[str, Any], heading: str = "") -> str:
    """A row by its first cell or by another, and by its repository where it has one."""
    heading = heading or next(iter(row))
    name = labels.name(row[heading])
    if heading != "repository" and "repository" in row:
        return f"{name} ({labels.name(row['repository'])})"
    return name


def _sql(column: str | Formatted) -> str:
    return column if isinstance(column, str) else column.sql


def _shown(column: str | Formatted, value: Any) -> Any:
    if isinstance(column, str) or value is None:
        return value
    return Amount(column.show(value), value)
