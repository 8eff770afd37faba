"""Prints the answer to a query, for `sql` and `query`."""

import argparse
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.errors import UsageError
from repomine.formatting import printable
from repomine.results import formats

if TYPE_CHECKING:
    import duckdb

_ASCII_BORDERS = str.maketrans("┌┬┐├┼┤└┴┘─│·…", "+++++++++-|.~")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("table", "csv", "jsonl"),
        type=str.lower,
        help="how to print the answer (default: a table on a terminal, and otherwise CSV)",
    )
    parser.add_argument(
        "--rows", type=int, default=40, metavar="N", help="the most that a table shows (default: 40)"
    )


@contextmanager
def mistakes(hint: str) -> Iterator[None]:
    """DuckDB's errors are the query's. The `hint` follows one about a missing table."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
            message += f"\n{hint}"
        raise UsageError(printable(message)) from None


def checked(query: str) -> str:
    """An argument can hold bytes that are no text, which DuckDB cannot take."""
    try:
        query.encode()
    except UnicodeError:
        raise UsageError(printable(f"the query is not UTF-8: {query}")) from None
    return query


def show(db: "duckdb.DuckDBPyConnection", query: str, parsed: argparse.Namespace) -> None:
    format = parsed.format or ("table" if sys.stdout.isatty() else "csv")
    relation = db.sql(query)
    if relation is None:  # The statement has no result.
        return
    if format == "table":
        _draw(relation, parsed.rows)
    else:
        _write(db, relation, format)


def _draw(relation: "duckdb.DuckDBPyRelation", rows: int) -> None:
    width = shutil.get_terminal_size((200, 0)).columns
    with redirect_stdout(io.StringIO()) as drawn:
        relation.show(max_rows=max(1, rows), max_width=width)
    table = printable(drawn.getvalue().rstrip())
    has_borders = "─".encode(sys.stdout.encoding or "utf-8", "ignore")
    print(table if has_borders else table.translate(_ASCII_BORDERS))


def _write(db: "duckdb.DuckDBPyConnection", relation: "duckdb.DuckDBPyRelation", format: str) -> None:
    """Print the answer exactly as a run would write it to a file."""
    relation.create_view("the answer")
    relation = db.sql('FROM "the answer"')  # The view tells columns of one name apart.
    columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "rows")
        selection = f'SELECT {formats.to_file(format, columns)} FROM "the answer"'
        db.execute(f"COPY ({selection}) TO {formats.literal(path)} ({formats.FORMATS[format]})")
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
