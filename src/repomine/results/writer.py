"""Turns the ledger's pieces into tables. DuckDB streams them, so a table can be larger than memory."""

import errno
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import duckdb
import msgspec

from repomine.errors import UsageError
from repomine.results import formats
from repomine.results.manifest import Table
from repomine.workflow import folding, output
from repomine.workflow.columns import Origin, quote
from repomine.workflow.output import Flaw
from repomine.workflow.plan import Derived, Plan

FAILURE_COLUMNS = dict.fromkeys(("repo", "commit", "path", "step", "reason"), "VARCHAR")
_MEMORY = 512 * 2**20


class Stored(Protocol):
    def pieces(self, stream: int) -> Iterator[bytes]: ...
    def gaps(self) -> Iterator[tuple[int, Origin]]: ...
    def failures(self) -> Iterator[Flaw]: ...


def write_tables(plan: Plan, stored: Stored, format: str, folder: Path) -> dict[str, Table]:
    # One thread keeps the rows, and the sums of floats in a query, in one order.
    db = formats.connect(threads=1, preserve_insertion_order=False, temp_directory=str(folder / "spill"))
    try:
        with closing(db):
            return _Writer(plan, stored, db, folder).write(format)
    except duckdb.IOException as error:
        raise OSError(errno.EIO, str(error).splitlines()[0]) from None


def check_queries(plan: Plan) -> dict[str, list[str]]:
    """Run the SQL on empty tables, so that a mistake shows before the mining. Gives the columns."""

    def empty(columns: Mapping[str, str]) -> str:
        return f"SELECT {', '.join(f'NULL::{sql} AS {quote(name)}' for name, sql in columns.items())} LIMIT 0"

    with closing(formats.connect(threads=1)) as db:
        queries = _Queries(db, lambda node: empty(_columns(plan, node)), empty(FAILURE_COLUMNS))
        return {name: db.sql(queries.of(name, table)).columns for name, table in plan.tables.items()}


def _columns(plan: Plan, node: int) -> dict[str, str]:
    return {column.name: column.sql for column in plan.columns(node)}


class _Queries:
    """The query that gives each table. A derived one is computed once, into a temporary table."""

    def __init__(self, db: duckdb.DuckDBPyConnection, stored: Callable[[int], str], failures: str) -> None:
        self._db, self._stored, self._failures = db, stored, failures
        self._made: dict[str, str] = {}

    def of(self, name: str, table: int | Derived) -> str:
        if (key := repr(table)) not in self._made:
            self._made[key] = self._stored(table) if isinstance(table, int) else self._derive(name, table)
        return self._made[key]

    def _derive(self, name: str, table: Derived) -> str:
        views = {"failures": self._failures} | {n: self.of(n, given) for n, given in table.inputs.items()}
        made = quote(f"derived {len(self._made)}")
        try:
            for view, query in views.items():
                self._db.execute(f"CREATE OR REPLACE VIEW {quote(view)} AS {query}")
            self._db.execute(f"CREATE TABLE {made} AS {table.query}", table.parameters or None)
        except duckdb.IOException:
            raise
        except duckdb.Error as error:
            raise UsageError(f"the SQL of the table {name} failed: {error}") from None
        # DuckDB sums integers in 128 bits, which Parquet could hold only as floats.
        described = self._db.execute(f"DESCRIBE {made}").fetchall()
        cells = (f"{quote(n)}{'::BIGINT' * (sql == 'HUGEINT')} AS {quote(n)}" for n, sql, *_ in described)
        return f"SELECT {', '.join(cells)} FROM {made}"


class _Writer:
    def __init__(self, plan: Plan, stored: Stored, db: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._plan, self._stored, self._db, self._folder = plan, stored, db, folder
        self._numbers = itertools.count()
        self._longest = 0
        self._gaps: dict[int, set[Origin]] = defaultdict(set)
        for node, origin in stored.gaps():
            self._gaps[node].add(tuple(origin))  # type: ignore[arg-type]

    def write(self, format: str) -> dict[str, Table]:
        row = output.row_type(range(len(FAILURE_COLUMNS)))
        flaws = (row(f.repo, f.commit, f.path, f.step, f.reason) for f in self._stored.failures())
        failures = self._load(output.pack(flaws), FAILURE_COLUMNS)
        queries = _Queries(self._db, self._rows, failures)
        tables = {
            name: self._copy(name, queries.of(name, table), format)
            for name, table in self._plan.tables.items()
        }
        return tables | {"failures": self._copy("failures", failures, format)}

    def _copy(self, name: str, query: str, format: str) -> Table:
        columns = {row[0]: row[1] for row in self._db.execute(f"DESCRIBE {query}").fetchall()}
        path = self._folder / f"{name}.{format}"
        options = formats.FORMATS[format] + (", ROW_GROUP_SIZE_BYTES '32MB'" if format == "parquet" else "")
        selection = f"SELECT {formats.to_file(format, columns)} FROM ({query})"
        try:
            ((rows,),) = self._db.execute(
                f"COPY ({selection}) TO {formats.literal(path.absolute())} ({options})"
            ).fetchall()
        except duckdb.ConversionException as error:
            raise UsageError(f"the table {name} cannot be written: {str(error).splitlines()[0]}") from None
        return Table(path.name, rows, columns, formats.row_limit(path))

    def _rows(self, node: int) -> str:
        pieces = self._stored.pieces(node)
        if self._plan.is_open(node):
            shape = folding.Shape(self._plan, node)
            for origin in self._gaps[node]:
                shape.add_gap(origin)
            pieces = output.pack(folding.merge(shape, self._sorted(pieces, shape)))
        return self._load(pieces, _columns(self._plan, node))

    def _sorted(self, pieces: Iterable[bytes], shape: folding.Shape) -> Iterator[Any]:
        keys = {f"key{place}": column.sql for place, column in enumerate(shape.keys)}
        partials = self._load(pieces, keys | {"partial": "VARCHAR"})
        cursor = self._db.execute(f"SELECT partial FROM ({partials}) ORDER BY {', '.join(keys) or '1'}")
        while rows := cursor.fetchmany(500):
            yield from (msgspec.json.decode(partial) for (partial,) in rows)

    def _load(self, pieces: Iterable[bytes], columns: Mapping[str, str]) -> str:
        path, longest = self._folder / f"{next(self._numbers)}.rows.gz", 1
        with path.open("wb") as file:
            for piece in pieces:
                file.write(piece)
                longest = max(longest, int.from_bytes(piece[-4:], "little"))  # Gzip ends with the raw size.
            if not file.tell():
                file.write(output.compress(b""))
        self._longest = max(self._longest, longest)
        self._db.execute(f"SET memory_limit = '{_MEMORY + 16 * self._longest}B'")
        return formats.from_file(path, columns, longest, stored=True)
