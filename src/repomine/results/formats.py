"""The SQL that writes and reads each format.

Every table reads back exactly, whatever its format. Parquet needs no help. In JSONL and CSV, bytes are
written in Base64. In CSV, nested values are written as JSON, null is an empty cell without quotes, and
text that a spreadsheet would run gets an apostrophe before it. Reading undoes each of these.
"""

import glob
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.errors import UsageError
from repomine.formatting import printable
from repomine.workflow.columns import quote

if TYPE_CHECKING:
    import duckdb

FORMATS = {
    "parquet": "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1",
    "jsonl": "FORMAT json",
    "csv": "FORMAT csv, HEADER",
}
# A cell that a spreadsheet would run gets an apostrophe. So does such a cell that starts with
# apostrophes already, which is what makes the guard reversible.
_FORMULA = r"'*(?:\s*[-=+@]|[\t\r])"
_LEAST_BUFFER = 2**20
_LONGEST_ROW = 2**30
_SMALL_FILE = 2**24


def connect(**settings: str | int | bool) -> "duckdb.DuckDBPyConnection":
    import duckdb

    spill = settings.get("temp_directory")
    if spill:
        settings["temp_directory"] = path_text(Path(str(spill)))
    db = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    db.execute("SET TimeZone = 'UTC'")
    with suppress(duckdb.InvalidInputException):  # A notebook without widgets has no bar to turn off.
        db.execute("SET enable_progress_bar = false")
    return db


def path_text(path: Path) -> str:
    """DuckDB names files in UTF-8, whatever the locale."""
    try:
        return os.fsencode(path).decode()
    except UnicodeError:
        raise UsageError(printable(f"the path {path} is not UTF-8, which DuckDB needs: rename it")) from None


def literal(text: object) -> str:
    text = path_text(text) if isinstance(text, Path) else text
    return "'" + str(text).replace("'", "''") + "'"


def _is_nested(sql: str) -> bool:
    return sql.endswith("]") or sql.startswith(("STRUCT", "MAP"))


def _is_text(sql: str) -> bool:
    return sql in ("VARCHAR", "BLOB") or (sql.startswith("ENUM") and not _is_nested(sql))


def guarded(expression: str) -> str:
    pattern = literal(f"^({_FORMULA})")
    return f"regexp_replace({expression}, {pattern}, '''\\1')"


def _unguarded(expression: str) -> str:
    pattern = literal(f"^'({_FORMULA})")
    return f"regexp_replace({expression}, {pattern}, '\\1')"


def to_file(format: str, columns: Mapping[str, str]) -> str:
    """The select list that turns a table's columns into those of its file."""
    cells = []
    for name, sql in columns.items():
        cell = quote(name)
        if format != "parquet" and sql == "BLOB":
            cell = f"to_base64({cell})"
        if format == "csv" and _is_nested(sql):
            cell = f"to_json({cell})"
        elif format == "csv" and _is_text(sql):
            cell = guarded(f"{cell}::VARCHAR")
        cells.append(f"{cell} AS {quote(name)}")
    return ", ".join(cells)


def row_limit(path: Path) -> int:
    """Bytes that hold any row of a large text file, so that a reader need not buffer all of it. Else 0."""
    if path.suffix == ".parquet" or path.stat().st_size <= _SMALL_FILE:
        return 0
    is_csv = path.suffix == ".csv"
    longest = _SMALL_FILE
    size = 0
    quotes = 0
    with path.open("rb") as file:
        for line in file:
            size += len(line)
            if is_csv:
                quotes += line.count(b'"')
            if quotes % 2 == 0:  # Otherwise the line ends inside a cell.
                longest = max(longest, size + 1)
                size = 0
    return longest


def from_file(
    path: Path, columns: Mapping[str, str], longest: int = 0, stored: Sequence[int] | None = None
) -> str:
    """The query that reads a table back exactly.

    With `stored`, the file has the ledger's lines, in which the columns at those places are lists.
    """
    file = f"{literal(glob.escape(path_text(path.absolute())))}, hive_partitioning = false"
    if path.suffix == ".parquet":
        return f"SELECT * FROM read_parquet({file})"
    is_csv = path.suffix == ".csv"
    longest = min(max(longest or path.stat().st_size, _LEAST_BUFFER), _LONGEST_ROW)
    cells = []
    types = []
    for place, (name, sql) in enumerate(columns.items()):
        key = name if stored is None else f"c{place}"
        cell = quote(key)
        is_written_as_text = sql == "BLOB" or (is_csv and (_is_text(sql) or _is_nested(sql)))
        type_in_file = "VARCHAR" if is_written_as_text else sql
        if stored and place in stored:
            cell = f"unnest({cell})"
            type_in_file += "[]"
        if is_csv and _is_text(sql):
            cell = _unguarded(cell)
        if is_csv and _is_nested(sql):
            cell = f"json_transform({cell}, {literal(json.dumps(sql))})"
        if sql == "BLOB":
            cell = f"from_base64({cell})"
        cells.append(f"{cell} AS {quote(name)}")
        types.append(f"{literal(key)}: {literal(type_in_file)}")
    if is_csv:
        reader = (
            f"read_csv({file}, auto_detect = false, header = true, quote = '\"', escape = '\"',"
            f" allow_quoted_nulls = false, max_line_size = {longest}, buffer_size = {longest},"
            " parallel = false"  # The parallel reader gives up on long cells that hold line breaks.
        )
    else:
        reader = f"read_json({file}, format = 'newline_delimited', maximum_object_size = {longest}"
    return f"SELECT {', '.join(cells)} FROM {reader}, columns = {{{', '.join(types)}}})"
