"""A user's file of any format as one table: a header, and the rows that the user's choices keep.

Choices follow the file's name, each after a `#`: a column, by its heading or its number; `column=value`,
which keeps the rows with that value, or all of them for `any`; and `sheet=title`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path
from shlex import quote

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists import frames
from repomine.sources.lists.file_layout import SAMPLE, FileLayout, filled, layout_of, of_frame
from repomine.sources.lists.file_layout import Kind as Kind
from repomine.sources.lists.file_layout import heading as heading
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.text import open_text, split_choices

_TRUE = frozenset(("true", "t", "yes", "y", "1", "x", "✓", "include", "included", "keep"))
_FALSE = frozenset(("false", "f", "no", "n", "0", "exclude", "excluded", "drop"))


class ListTable:
    """Its rows can be gone through once, and its `sample` of the first ones at any time."""

    def __init__(self, name: str, choices: list[str], layout: FileLayout, path: Path | None) -> None:
        self.name = name
        self.path = path
        self.header = layout.header.cells
        self.separator = layout.separator
        self.records = layout.records
        self.filters: dict[int, str] = {}
        """The value that the user wants in a column."""
        self.chosen: int | None = None
        """The column that the user named."""
        self.all_chosen: list[int] = []
        """Each one that they named, for a list that is read from two columns."""
        self._choices = choices
        self._unit = layout.unit
        for choice in choices:
            column, equals, value = choice.partition("=")
            if not equals:
                self.chosen = self._place(column)
                self.all_chosen.append(self.chosen)
            elif column != "sheet":
                self.filters[self._place(column)] = truth(value)
        below_header = (row for row in filled(layout.rows) if row.number > layout.header.number)
        # Files that were joined repeat their header.
        body = (row for row in below_header if row.cells != self.header)
        self.sample = list(islice(body, SAMPLE))
        self._rows = chain(self.sample, body)

    def rows(self) -> Iterator[Row]:
        wanted = {column: value for column, value in self.filters.items() if value != "any"}
        is_any_kept = False
        for row in self._rows:
            if all(truth(row.cell(column)) == value for column, value in wanted.items()):
                is_any_kept = True
                yield row
        if wanted and not is_any_kept:
            conditions = " and ".join(choice for choice in self._choices if "=" in choice)
            raise UsageError(f"{self.name}: no row has {conditions}")

    def aligned(self) -> Iterator[Row]:
        """The rows, for a reader of several columns, which a stray separator would shift."""
        for row in self.rows():
            if len(row.cells) > len(self.header):
                raise UsageError(
                    f"{self.where(row)}: {len(row.cells)} cells under {len(self.header)} headings; "
                    f"put quotes around a value that holds {self.separator!r}"
                )
            yield row

    def find(self, pattern: str) -> list[int]:
        """The columns with such a heading, but those that the user waived."""
        return [
            column
            for column, text in enumerate(self.header)
            if re.fullmatch(pattern, heading(text)) and self.filters.get(column) != "any"
        ]

    def find_first(self, pattern: str) -> int | None:
        return next(iter(self.find(pattern)), None)

    def title(self, column: int) -> str:
        """A column's heading as it is typed, if it has one."""
        return self.header[column] if column < len(self.header) else ""

    def label(self, column: int) -> str:
        """The heading by which the user can choose a column, or else its number."""
        title = self.title(column)
        can_be_typed = heading(title) and title.isprintable() and not re.search("[#=@]", title)
        if can_be_typed and len(self.find(heading(title))) == 1:
            return title
        return str(column + 1)

    def spelled(self, choice: str) -> str:
        """What to type for one more choice."""
        return quote("#".join([self.name, *self._choices, choice]))

    def where(self, row: Row) -> str:
        return f"{self.name}, {self._unit} {row.number}"

    def _place(self, column: str) -> int:
        """Of the column that the user means by a number or a heading."""
        number = int(column[:9]) if column.isdecimal() else 0
        if number:
            return number - 1
        found = self.find(heading(column))
        if len(found) == 1:
            return found[0]
        known = f"its columns are {', '.join(map(shown, self.header))}" if self.header else "it has no header"
        raise UsageError(f"{self.name} has {len(found) or 'no'} columns {column!r}; {known}. Give its number")


def truth(text: str) -> str:
    """One spelling for all that mean true, and one for false."""
    folded = text.casefold()
    if folded in _TRUE:
        return "true"
    if folded in _FALSE:
        return "false"
    return folded


def is_sum(row: Row) -> bool:
    return row.cells[0].lower().rstrip(":") in ("total", "sum", "subtotal", "grand total")


def table_in_memory(frame: object) -> ListTable:
    """Of a run's table, a data frame or rows."""
    path = getattr(frame, "path", None)
    return ListTable(
        "the table", [], of_frame(frames.in_memory(frame)), path if isinstance(path, Path) else None
    )


@contextmanager
def open_table(spec: str | os.PathLike[str], kind: Kind) -> Iterator[ListTable]:
    name, choices = split_choices(os.fspath(spec))
    # Each way to read the file asks about the same cells, and the answer can take a look at the disk.
    kind = kind._replace(identify=cache(kind.identify))
    with open_text(name) as (file, start):
        yield ListTable(name, choices, layout_of(file, start, name, choices, kind), Path(name))
