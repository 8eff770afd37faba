"""A run's tables, for Python and for SQL."""

import html
import importlib.util
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repomine.errors import UsageError, missing_extra
from repomine.formatting import clipped, count, printable
from repomine.results import formats, manifest
from repomine.results.unfinished import Unfinished
from repomine.workflow.columns import quote

if TYPE_CHECKING:
    import duckdb

_SHOWN = 10
_CELL = 100
"""The most characters of a value that a notebook shows."""


class Table:
    """One table of a run. Iterating gives each row as a dict, and `len` counts the rows.

    name: its name.
    path: its file.
    columns: the names of its columns.
    """

    def __init__(self, results: "Results", name: str) -> None:
        self.name = name
        self._results = results
        self._entry = results.manifest.tables[name]
        self.path = (results.files if results.is_partial else results.path) / Path(self._entry.file).name
        self.columns = list(self._entry.columns)

    @property
    def failures(self) -> "Table":
        """The failures of the run that made it."""
        return self._results.failures

    def relation(self) -> "duckdb.DuckDBPyRelation":
        """Give it as a DuckDB relation, without loading its rows."""
        return self._results.sql(f"FROM {quote(self.name)}")

    def df(self) -> Any:
        """Give it as a pandas frame. This needs the extra `frames`."""
        _require("pandas")
        return self.relation().df()

    def pl(self) -> Any:
        """Give it as a Polars frame. This needs the extra `frames`."""
        _require("polars", "pyarrow")
        return self.relation().pl()

    def arrow(self) -> Any:
        """Give it as an Arrow table. This needs the extra `frames`."""
        _require("pyarrow")
        return self.relation().to_arrow_table()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._results.database.cursor() as cursor:
            cursor.execute(f"SET TimeZone = 'UTC'; FROM {quote(self.name)}")
            while rows := cursor.fetchmany(2048):
                yield from (dict(zip(self.columns, row, strict=True)) for row in rows)

    def __len__(self) -> int:
        return self._entry.rows

    def __repr__(self) -> str:
        heading = _with_notice(f"{self.name}: {len(self):,} rows in {self.path}", self._results)
        return f"{heading}\n{self.relation().limit(_SHOWN)}"

    def _repr_html_(self) -> str:
        rows = self.relation().limit(_SHOWN).project("COLUMNS(*)::VARCHAR").fetchall()
        caption = f"{self.name}: {count(len(self), 'row')}"
        if len(self) > _SHOWN:
            caption += f", the first {_SHOWN}"
        cells = ([clipped("NULL" if cell is None else cell, _CELL) for cell in row] for row in rows)
        return _html(_with_notice(caption, self._results), self.columns, cells)


class Results(Mapping[str, Table]):
    """The tables of a run. `results["name"]` is a `Table`.

    path: the run's folder.
    manifest: what its `manifest.json` records.
    unfinished: None if the run has finished. Otherwise an `Unfinished`, which says what the tables cover.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder).expanduser()
        self.files = self.path.absolute()
        self.manifest = manifest.read(self.path)
        self.unfinished: Unfinished | None = None

    @property
    def is_partial(self) -> bool:
        """Whether the tables are of a run that has not finished. Their files are then temporary."""
        return self.unfinished is not None and self.unfinished.earlier is None

    @property
    def failures(self) -> Table:
        """The table of what could not be mined. Iterating over the results does not list it."""
        return Table(self, "failures")

    @property
    def failures_to_retry(self) -> int:
        """How many of the failures are not lasting, so that another run tries them again."""
        if not len(self.failures) or "lasting" not in self.failures.columns:  # Earlier releases lack it.
            return len(self.failures)
        return len(self.sql("FROM failures WHERE NOT lasting"))

    @cached_property
    def database(self) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection in which each table is a view."""
        db = formats.connect()
        self.add_views(db, {quote(name): name for name in self.manifest.tables})
        return db

    def add_views(self, db: "duckdb.DuckDBPyConnection", views: Mapping[str, str]) -> None:
        """Show tables in another database. `views` leads from a name in SQL to the table's name."""
        import duckdb

        for view, name in views.items():
            table = self.manifest.tables[name]
            path = self.files / Path(table.file).name
            try:
                query = formats.from_file(path, table.columns, table.row_limit)
                db.execute(f"CREATE VIEW {view} AS {query}")
            except (OSError, duckdb.Error) as error:
                cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
                raise UsageError(f"cannot read {path}: {cause}. Run its command again to write it") from None

    def sql(self, query: str, *parameters: Any) -> "duckdb.DuckDBPyRelation":
        """Run a query on the tables. Each `?` in it takes one of the `parameters`."""
        return self.database.sql(query, params=parameters or None)

    def __getitem__(self, name: str) -> Table:
        if name not in self.manifest.tables:
            raise KeyError(_with_notice(f"there is no table {name!r}; there are {', '.join(self)}", self))
        return Table(self, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.manifest.tables if name != "failures")

    def __len__(self) -> int:
        return len(self.manifest.tables) - 1

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {table.rows:,} rows" for name, table in self.manifest.tables.items())
        return _with_notice(f"Results({str(self.path)!r}; {sizes})", self)

    def _repr_html_(self) -> str:
        rows = (
            [name, f"{table.rows:,}", ", ".join(table.columns)]
            for name, table in self.manifest.tables.items()
        )
        return _html(_with_notice(str(self.path), self), ["table", "rows", "columns"], rows)


def _with_notice(text: str, results: Results) -> str:
    return f"{text}. {results.unfinished}" if results.unfinished else text


def _html(caption: str, header: list[str], rows: Iterable[list[str]]) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)

    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
    # Without these classes, Jupyter would typeset what stands between two dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{cells("caption", [caption])}'
        f"<thead><tr>{cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    )


def _require(*packages: str) -> None:
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise missing_extra(f"this needs {package}", "frames")
