"""Tables whose columns have names and types: Parquet files, data frames, a run's tables, and rows in Python.

Each gives its header as row 0, and then its rows with every value as text.
"""

import dataclasses
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import IO, Any

from repomine.errors import UsageError
from repomine.sources.lists.list_formats import Row, row

_ROWS_AT_ONCE = 2048


def parquet(content: IO[bytes], name: str) -> Iterator[Row]:
    import duckdb

    # DuckDB needs a file in which it can seek, and would read `*` and `[` in a user's path as a pattern.
    with tempfile.NamedTemporaryFile(prefix="repomine-") as copy:
        shutil.copyfileobj(content, copy)
        copy.flush()
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
                db.execute("SET TimeZone = 'UTC'")
                db.execute("SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?)", [copy.name])
                header = [heading for heading, *_ in db.description]
                portions = iter(lambda: db.fetchmany(_ROWS_AT_ONCE), [])
                yield from _numbered(header, (values for portion in portions for values in portion))
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(copy.name, name)
            raise UsageError(f"{name} is not a readable Parquet file: {cause}") from None


def in_memory(frame: Any) -> Iterator[Row]:
    if hasattr(frame, "fetchall"):  # DuckDB.
        return _numbered(list(frame.columns), frame.fetchall())
    records = [_fields(record) for record in _records(frame)]
    header = list(dict.fromkeys(name for record in records for name in record))
    return _numbered(header, ([record.get(name) for name in header] for record in records))


def _records(frame: Any) -> Iterable[Any]:
    if hasattr(frame, "to_dicts"):  # Polars.
        return list(frame.to_dicts())
    if hasattr(frame, "to_pylist"):  # Arrow.
        return list(frame.to_pylist())
    if hasattr(frame, "itertuples"):  # pandas, which has several marks for a missing value.
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if isinstance(frame, Mapping) or not isinstance(frame, Iterable):
        raise UsageError(f"expected a file, a table or a list of rows, not {type(frame).__name__}")
    return frame


def _fields(record: Any) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if hasattr(record, "_asdict"):
        return dict(record._asdict())
    if isinstance(record, str):
        return {"commit": record}
    if isinstance(record, tuple | list) and len(record) == 2:
        repo, commit = record
        return {"repo": repo, "commit": commit}
    raise UsageError(f"a row is a dict, a dataclass or a pair (repo, commit), not {type(record).__name__}")


def _numbered(header: list[Any], rows: Iterable[Iterable[Any]]) -> Iterator[Row]:
    yield row(0, list(map(str, header)))
    for number, values in enumerate(rows, 1):
        yield row(number, list(map(_text, values)))


def _text(value: object) -> str:
    """As DuckDB spells it, so that a table gives the same in memory as in its file."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.tzinfo:
        return f"{value.astimezone(UTC).replace(tzinfo=None)}+00"
    return str(value)
