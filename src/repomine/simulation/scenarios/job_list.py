"""A scenario's table of jobs, with numbers and dates as spreadsheets save them and people type them.

The headings are matched to the fields of `JobRow` and to the known features. A whole file has one decimal
mark, which is settled by the first number that can be read in only one way. If the arrivals are dates, the
run starts with the earliest.
"""

import difflib
import re
from collections.abc import Collection
from itertools import product
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec

from repomine.dates import instant
from repomine.errors import UsageError
from repomine.scheduling.estimators.estimator import FEATURES
from repomine.simulation.scenarios.schema import JobRow
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.table import Kind, ListTable, heading, is_sum, open_table

_FIELDS_BY_HEADING = {
    **{heading(name): name for name in JobRow.__struct_fields__ if name != "features"},
    "repo": "resource",
    "repository": "resource",
    "arrival": "at",
    "arrivaltime": "at",
}
_TEXT_FIELDS = ("resource", "task", "batch", "name", "parent")
_LIST_FIELDS = ("after", "only_on", "needs")
_WHOLE_WITH_ZERO = re.compile(r"(\d+)[.,]0")
"""A spreadsheet may save the name 1 as 1.0."""
_EARLIEST_DATE = 1e9
"""An arrival after this many seconds is a date."""
_SERIAL_OF_2000 = 36526
_SERIAL_OF_2050 = 54789
"""As spreadsheets count days."""
_SHORTEST_DATE = len("20250131")


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{thousands_mark} '\u2019_]\d{{3}})+"
    fraction = rf"[{decimal_mark}]\d*"
    exponent = r"[eE][-+]?\d+"
    return re.compile(rf"\+?(\d*|{grouped})({fraction})?({exponent})?")


_NUMBER_BY_DECIMAL_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def read_jobs(path: Path, features: Collection[str] = ()) -> list[JobRow]:
    """`features` are read besides the estimators' own. Any other unknown column is passed over."""
    keys_by_heading = {heading(name): name for name in (*FEATURES, *features)} | _FIELDS_BY_HEADING
    with open_table(path, Kind(list(keys_by_heading))) as table:
        columns = _find_columns(table, keys_by_heading)
        rows = list(table.aligned())
    decimal_mark = _decimal_mark(table, rows, columns)
    jobs = []
    spellings: dict[str, str] = {}
    for row in rows:
        try:
            job = _job(row, columns, decimal_mark)
        except (ValueError, UsageError) as error:
            raise UsageError(f"{table.where(row)}: {_key_first(error)}") from None
        if job.resource:
            job.resource = spellings.setdefault(job.resource.casefold(), job.resource)
        jobs.append(job)
    _start_clock(path, [job for job in jobs if job.parent is None])
    return jobs


def _key_first(error: Exception) -> str:
    """msgspec's "Expected `float` - at `$.bytes`" becomes "`bytes`: Expected `float`"."""
    problem, _, key = str(error).partition(" - at `$.")
    return f"`{key}: {problem}" if key else problem


def _start_clock(path: Path, jobs: list[JobRow]) -> None:
    first = min((job.at for job in jobs), default=0.0)
    last = max((job.at for job in jobs), default=0.0)
    if first > _EARLIEST_DATE:
        for job in jobs:
            job.at -= first
    elif last > _EARLIEST_DATE:
        raise UsageError(f"{path}: `at` must be a date in every row, or in none")
    elif _SERIAL_OF_2000 < first <= last < _SERIAL_OF_2050:
        raise UsageError(
            f"{path}: `at` starts at {first:g}, which may be seconds or a spreadsheet's days; "
            "save the cells as dates, or count the seconds from 0"
        )


def _find_columns(table: ListTable, keys_by_heading: dict[str, str]) -> dict[str, int]:
    """The column of each field and feature that the table has."""
    keys = [keys_by_heading.get(heading(cell)) for cell in table.header]
    not_about_work = set(_FIELDS_BY_HEADING.values()) - {"bytes", "seconds"}
    if all(key is None or key in not_about_work for key in keys):
        raise UsageError(
            f"{table.name} needs a header with a column `bytes` or `seconds`, such as resource,bytes"
        )
    for cell, key in zip(table.header, keys, strict=True):
        if key and keys.count(key) > 1:
            raise UsageError(f"{table.name}: two columns stand for `{key}`")
        if cell and not key:
            meant = _probably_meant(cell, keys)
            if meant:
                raise UsageError(f"{table.name}: unknown column {cell!r}; is it `{meant}`?")
    return {key: column for column, key in enumerate(keys) if key}


def _probably_meant(cell: str, present: list[str | None]) -> str | None:
    """The missing field that an unknown heading may stand for."""
    absent = [name for name, field in _FIELDS_BY_HEADING.items() if field not in present]
    similar = difflib.get_close_matches(heading(cell), absent, n=1, cutoff=0.8)
    if similar:
        return _FIELDS_BY_HEADING[similar[0]]
    if "bytes" in present and "resource" not in present:
        return "resource"
    return None


def _decimal_mark(table: ListTable, rows: list[Row], columns: dict[str, int]) -> str:
    """The mark under which the first number that tells them apart can be read."""
    numeric_keys = [key for key in columns if key not in (*_TEXT_FIELDS, *_LIST_FIELDS)]
    first_doubt = None
    for row, key in product(rows, numeric_keys):
        cell = normalize("NFKC", row.cell(columns[key]))
        if "," not in cell and "." not in cell:
            continue
        marks = [mark for mark, number in _NUMBER_BY_DECIMAL_MARK.items() if number.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
        # 1.234 is a fraction, unless semicolons hint at a country whose decimal mark is the comma.
        if marks and not first_doubt and ("," in cell or table.separator == ";"):
            first_doubt = f"{table.where(row)}: `{key}` is {cell!r}"
    if first_doubt:
        raise UsageError(f"{first_doubt}, which may be a fraction or thousands; write it as 1234 or 1.2340")
    return "."


def _job(row: Row, columns: dict[str, int], decimal_mark: str) -> JobRow:
    if is_sum(row):
        raise ValueError(f"{row.cells[0]!r} looks like a sum, not a job; remove it")
    cells = {key: normalize("NFKC", row.cell(column)) for key, column in columns.items() if row.cell(column)}
    if "at" in columns and cells and cells.keys().isdisjoint(("at", "parent", "after")):
        raise ValueError("`at` is empty")
    fields: dict[str, Any] = {}
    for key, cell in cells.items():
        if key in _TEXT_FIELDS:
            fields[key] = _text(cell)
        elif key in _LIST_FIELDS:
            fields[key] = re.findall(r"[^\s,;|]+", cell)
        elif key in JobRow.__struct_fields__:
            fields[key] = _number(key, cell, decimal_mark)
        else:
            fields.setdefault("features", {})[key] = _number(key, cell, decimal_mark)
    if fields.keys().isdisjoint(("bytes", "seconds", "features")):
        raise ValueError("a job needs `bytes` or `seconds`")
    return msgspec.convert(fields, JobRow)


def _text(cell: str) -> str:
    whole = _WHOLE_WITH_ZERO.fullmatch(cell)
    return whole[1] if whole else " ".join(cell.split())


def _number(key: str, cell: str, decimal_mark: str) -> float:
    if cell.replace(decimal_mark, "", 1).isdecimal():
        return float(cell.replace(decimal_mark, "."))
    # The pattern alone would pass "." and "e5", which have no digit before the exponent.
    if _NUMBER_BY_DECIMAL_MARK[decimal_mark].fullmatch(cell) and re.search(r"^[^eE]*\d", cell):
        ungrouped = re.sub(rf"[^\deE+\-{decimal_mark}]", "", cell)
        return float(ungrouped.replace(decimal_mark, "."))
    if key == "at" and len(cell) >= _SHORTEST_DATE:
        return instant(cell)
    or_date = ", or a date such as 2025-01-31 14:00:05" if key == "at" else ""
    raise ValueError(f"`{key}` must be a number from 0 up such as 1234{decimal_mark}5{or_date}, not {cell!r}")
