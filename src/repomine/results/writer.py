"""Turns the ledger's pieces into tables. DuckDB streams them, so a table can be larger than memory."""

import errno
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import duckdb
import msgspec

from repomine.errors import UsageError
from repomine.execution import folding, output
from repomine.execution.output import FailureRow
from repomine.masking import masked
from repomine.results import formats
from repomine.results.manifest import TableFile
from repomine.workflow.columns import Origin, quote
from repomine.workflow.plan import Derived, Plan

FAILURE_COLUMNS = dict.fromkeys(("repo", "commit", "path", "step", "reason"), "VARCHAR") | {
    "lasting": "BOOLEAN"
}
_STREAMING_MEMORY = 512 * 2**20
"""Stored tables only pass through, so more would not help them."""
_LEAST_MEMORY = 256 * 2**20
"""DuckDB's buffers need room, however little the run has."""


class Stored(Protocol):
    def pieces(self, stream: int) -> Iterator[bytes]: ...
    def gaps(self) -> Iterator[tuple[int, Origin]]: ...
    def failures(self) -> Iterator[FailureRow]: ...


class _QueryError(UsageError):
    """A derived table cannot be made."""


def write_tables(
    plan: Plan, stored: Stored, format: str, folder: Path, memory: int, sealed: bool = False
) -> dict[str, TableFile]:
    """The tables that were written. A derived one that failed is missing, and has a row in `failures`.

    Queries use up to `memory` bytes, and then spill into `folder`. If `sealed`, they can reach no file
    outside it.
    """
    # One thread keeps the rows, and the sums of floats in a query, in one order.
    db = formats.connect(threads=1, preserve_insertion_order=False, temp_directory=str(folder / "spill"))
    try:
        with closing(db):
            if sealed:
                db.execute(f"SET allowed_directories = [{formats.literal(folder.absolute())}]")
                db.execute("SET enable_external_access = false")
            return _Writer(plan, stored, db, folder).write(format, max(memory, _LEAST_MEMORY))
    except duckdb.IOException as error:
        raise OSError(errno.EIO, str(error).splitlines()[0]) from None


def check_queries(plan: Plan) -> dict[str, list[str]]:
    """Run the SQL on empty tables, so that a mistake shows before the mining. Gives the columns."""

    def empty(columns: Mapping[str, str]) -> str:
        return f"SELECT {', '.join(f'NULL::{sql} AS {quote(name)}' for name, sql in columns.items())} LIMIT 0"

    with (
        tempfile.TemporaryDirectory(prefix="repomine-") as spill,
        closing(formats.connect(threads=1, temp_directory=spill)) as db,
    ):
        queries = _TableQueries(plan, db, lambda node: empty(_columns(plan, node)), empty(FAILURE_COLUMNS))
        return {name: db.sql(queries.of(name, table)).columns for name, table in plan.tables.items()}


def _columns(plan: Plan, node: int) -> dict[str, str]:
    return {column.name: column.sql for column in plan.columns(node)}


def _types(db: duckdb.DuckDBPyConnection, query: str) -> dict[str, str]:
    return {name: sql for name, sql, *_ in db.execute(f"DESCRIBE {query}").fetchall()}


def _query_error(name: str, error: duckdb.Error) -> _QueryError:
    cause = str(error)
    if isinstance(error, duckdb.OutOfMemoryException):  # The rest is advice on settings that users lack.
        cause = f"{cause.splitlines()[0]}. Give the run more memory or disk, or simplify the query"
    return _QueryError(f"the SQL of the table {name} failed: {masked(cause)}")


class _TableQueries:
    """The query that gives each table. A derived one is computed once, into a temporary table."""

    def __init__(
        self, plan: Plan, db: duckdb.DuckDBPyConnection, stored: Callable[[int], str], failures: str
    ) -> None:
        self._db = db
        self._stored = stored
        self._failures = failures
        self._names = {table.query: name for name, table in plan.tables.items() if isinstance(table, Derived)}
        self._made: dict[str, str | _QueryError] = {}

    def of(self, name: str, table: int | Derived) -> str:
        key = repr(table)
        if key not in self._made:
            try:
                self._made[key] = self._stored(table) if isinstance(table, int) else self._derive(name, table)
            except _QueryError as error:
                self._made[key] = error
        made = self._made[key]
        if isinstance(made, _QueryError):
            raise made
        return made

    def _derive(self, name: str, table: Derived) -> str:
        views = {"failures": self._failures}
        for view, given in table.inputs.items():
            # An error names the input as the run does, if it is one of the run's tables.
            its_name = self._names.get(given.query, view) if isinstance(given, Derived) else view
            views[view] = self.of(its_name, given)
        made = quote(f"derived {len(self._made)}")
        try:
            for view, query in views.items():
                self._db.execute(f"CREATE OR REPLACE VIEW {quote(view)} AS {query}")
            self._db.execute(f"CREATE TABLE {made} AS {table.query}", table.parameters or None)
        except duckdb.Error as error:
            raise _query_error(name, error) from None
        # DuckDB sums integers in 128 bits, which Parquet could hold only as floats.
        cells = (
            f"{quote(column)}::BIGINT AS {quote(column)}" if sql == "HUGEINT" else quote(column)
            for column, sql in _types(self._db, made).items()
        )
        return f"SELECT {', '.join(cells)} FROM {made}"


class _Writer:
    def __init__(self, plan: Plan, stored: Stored, db: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._plan = plan
        self._stored = stored
        self._db = db
        self._folder = folder
        self._numbers = itertools.count()
        self._largest_piece = 0
        self._memory = _LEAST_MEMORY
        self._gaps: dict[int, set[Origin]] = defaultdict(set)
        for node, origin in stored.gaps():
            self._gaps[node].add(origin)

    def write(self, format: str, memory: int) -> dict[str, TableFile]:
        self._allow(min(memory, _STREAMING_MEMORY))
        failures = self._load_failures(self._stored.failures())
        queries = _TableQueries(self._plan, self._db, self._rows, failures)
        tables = self._write_stored(queries, format)
        self._allow(memory)
        lost = []
        for name, table in self._plan.tables.items():
            if isinstance(table, Derived):
                try:
                    tables[name] = self._copy_derived(name, queries.of(name, table), format)
                except _QueryError as error:
                    cause, _, _ = str(error).partition("\n\nLINE ")
                    reason = f"the table {name} is not written: {cause}"
                    lost.append(FailureRow(repo=None, commit=None, path=None, step="sql", reason=reason))
        for name, written in tables.items():
            written.first_parent = self._plan.first_parent(self._plan.tables[name])
        if lost:
            failures = self._load_failures(itertools.chain(lost, self._stored.failures()))
        tables["failures"] = self._copy("failures", failures, format)
        return {name: tables[name] for name in (*self._plan.tables, "failures") if name in tables}

    def _write_stored(self, queries: _TableQueries, format: str) -> dict[str, TableFile]:
        tables = {}
        for name, table in self._plan.tables.items():
            if isinstance(table, int):
                try:
                    tables[name] = self._copy(name, queries.of(name, table), format)
                except duckdb.ConversionException as error:
                    cause = str(error).splitlines()[0]
                    raise UsageError(f"the table {name} cannot be written: {cause}") from None
        return tables

    def _allow(self, memory: int) -> None:
        """Raised where the largest piece could not otherwise be read."""
        self._memory = memory
        reading = min(memory, _STREAMING_MEMORY) + 16 * self._largest_piece
        self._db.execute(f"SET memory_limit = '{max(memory, reading)}B'")

    def _load_failures(self, failure_rows: Iterable[FailureRow]) -> str:
        row = output.row_type(range(len(FAILURE_COLUMNS)))
        rows = (
            row(
                failure.repo,
                failure.commit,
                failure.path,
                failure.step,
                masked(failure.reason),
                failure.lasting,
            )
            for failure in failure_rows
        )
        return self._load(output.pack(rows), FAILURE_COLUMNS)

    def _copy_derived(self, name: str, query: str, format: str) -> TableFile:
        try:
            return self._copy(name, query, format)
        except duckdb.IOException:  # The disk is to blame, and the run stops with its old tables in place.
            raise
        except duckdb.Error as error:
            raise _query_error(name, error) from None

    def _copy(self, name: str, query: str, format: str) -> TableFile:
        columns = _types(self._db, query)
        path = self._folder / f"{name}.{format}"
        options = formats.FORMATS[format]
        if format == "parquet":
            options += ", ROW_GROUP_SIZE_BYTES '32MB'"
        selection = f"SELECT {formats.to_file(format, columns)} FROM ({query})"
        copy = f"COPY ({selection}) TO {formats.literal(path.absolute())} ({options})"
        ((rows,),) = self._db.execute(copy).fetchall()
        return TableFile(file=path.name, rows=rows, columns=columns, row_limit=formats.row_limit(path))

    def _rows(self, node: int) -> str:
        pieces = self._stored.pieces(node)
        if self._plan.is_open(node):
            shape = folding.Shape(self._plan, node)
            for origin in self._gaps[node]:
                shape.add_gap(origin)
            pieces = output.pack(folding.merge(shape, self._sorted(pieces, shape)))
        return self._load(pieces, _columns(self._plan, node), self._plan.listed(node))

    def _sorted(self, pieces: Iterable[bytes], shape: folding.Shape) -> Iterator[Any]:
        keys = {f"key{place}": column.sql for place, column in enumerate(shape.keys)}
        partials = self._load(pieces, keys | {"partial": "VARCHAR"})
        cursor = self._db.execute(f"SELECT partial FROM ({partials}) ORDER BY {', '.join(keys) or '1'}")
        while rows := cursor.fetchmany(500):
            yield from (msgspec.json.decode(partial) for (partial,) in rows)

    def _load(self, pieces: Iterable[bytes], columns: Mapping[str, str], listed: Sequence[int] = ()) -> str:
        path = self._folder / f"{next(self._numbers)}.rows.gz"
        largest = 1
        with path.open("wb") as file:
            for piece in pieces:
                file.write(piece)
                raw_size = int.from_bytes(piece[-4:], "little")  # Gzip ends with it.
                largest = max(largest, raw_size)
            if not file.tell():
                file.write(output.compress(b""))
        self._largest_piece = max(self._largest_piece, largest)
        self._allow(self._memory)
        # DuckDB cuts row groups by its buffers. Those must not depend on how the work was split.
        return formats.from_file(path, columns, max(largest, 2 * output.PIECE_BYTES), stored=listed)
