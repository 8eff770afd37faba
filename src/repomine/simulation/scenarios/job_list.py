"""A scenario's table of jobs, with numbers and dates as spreadsheets save them and people type them."""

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
from repomine.sources.lists.formats import Row
from repomine.sources.lists.table import Kind, ListTable, heading, is_sum, open_table

_COLUMNS = {heading(name): name for name in JobRow.__struct_fields__ if name != "features"} | {
    "repo": "resource",
    "repository": "resource",
    "arrival": "at",
    "arrivaltime": "at",
}
_TEXT = ("resource", "task", "batch", "name", "parent")
_LISTS = ("after", "only_on", "needs")
_WHOLE = re.compile(r"\d+[.,]0")
_EPOCH = 1e9
"""An arrival after this many seconds is a date, and the run starts with the earliest."""
_SERIALS = (36526, 54789)
"""The years 2000 to 2050, as spreadsheets count days."""

_MARKS = {".": ",", ",": "."}
"""Each decimal mark, with the mark that groups thousands beside it."""
_NUMBER = {
    point: re.compile(rf"\+?(\d*|[1-9]\d{{0,2}}([{group} '\u2019_]\d{{3}})+)([{point}]\d*)?([eE][-+]?\d+)?")
    for point, group in _MARKS.items()
}


def read_jobs(path: Path, features: Collection[str] = ()) -> list[JobRow]:
    """`features` are read besides the estimators' own. Any other unknown column is passed over."""
    columns = {heading(name): name for name in (*FEATURES, *features)} | _COLUMNS
    with open_table(path, Kind(list(columns))) as table:
        places, rows = _places(table, columns), list(table.aligned())
    point = _decimal_mark(table, rows, places)
    jobs = []
    spellings: dict[str, str] = {}
    for row in rows:
        cells = {key: normalize("NFKC", row.cell(place)) for key, place in places.items() if row.cell(place)}
        try:
            if is_sum(row):
                raise ValueError(f"{row.cells[0]!r} looks like a sum, not a job; remove it")
            if "at" in places and cells and cells.keys().isdisjoint(("at", "parent", "after")):
                raise ValueError("`at` is empty")
            jobs.append(job := _job(cells, point))
        except (ValueError, UsageError) as error:
            what, _, key = str(error).partition(" - at `$.")
            raise UsageError(f"{table.where(row)}: {f'`{key}: ' if key else ''}{what}") from None
        if job.resource:
            job.resource = spellings.setdefault(job.resource.casefold(), job.resource)
    _start_clock(path, [job for job in jobs if job.parent is None])
    return jobs


def _start_clock(path: Path, jobs: list[JobRow]) -> None:
    start, end = (pick((job.at for job in jobs), default=0.0) for pick in (min, max))
    if start > _EPOCH:
        for job in jobs:
            job.at -= start
    elif end > _EPOCH:
        raise UsageError(f"{path}: `at` must be a date in every row, or in none")
    elif _SERIALS[0] < start <= end < _SERIALS[1]:
        raise UsageError(
            f"{path}: `at` starts at {start:g}, which may be seconds or a spreadsheet's days; "
            "save the cells as dates, or count the seconds from 0"
        )


def _places(table: ListTable, columns: dict[str, str]) -> dict[str, int]:
    keys = [columns.get(heading(cell)) for cell in table.header]
    if set(keys) - {None} <= set(_COLUMNS.values()) - {"bytes", "seconds"}:
        raise UsageError(
            f"{table.name} needs a header with a column `bytes` or `seconds`, such as resource,bytes"
        )
    absent = [name for name, column in _COLUMNS.items() if column not in keys]
    for cell, key in zip(table.header, keys, strict=True):
        if key and keys.count(key) > 1:
            raise UsageError(f"{table.name}: two columns stand for `{key}`")
        if cell and not key:
            near = [_COLUMNS[name] for name in difflib.get_close_matches(heading(cell), absent, 1, 0.8)]
            if near or ("bytes" in keys and "resource" not in keys):
                raise UsageError(f"{table.name}: unknown column {cell!r}; is it `{[*near, 'resource'][0]}`?")
    return {key: place for place, key in enumerate(keys) if key}


def _decimal_mark(table: ListTable, rows: list[Row], places: dict[str, int]) -> str:
    """The mark under which the first number that tells them apart can be read."""
    doubtful = None
    for row, key in product(rows, [key for key in places if key not in (*_TEXT, *_LISTS)]):
        if "," in (cell := normalize("NFKC", row.cell(places[key]))) or "." in cell:
            marks = [point for point in _MARKS if _NUMBER[point].fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and not doubtful and ("," in cell or table.separator == ";"):
                doubtful = f"{table.where(row)}: `{key}` is {cell!r}"
    if doubtful:
        raise UsageError(f"{doubtful}, which may be a fraction or thousands; write it as 1234 or 1.2340")
    return "."


def _job(cells: dict[str, str], point: str) -> JobRow:
    fields: dict[str, Any] = {}
    for key, cell in cells.items():
        if key in _TEXT:
            fields[key] = cell[:-2] if _WHOLE.fullmatch(cell) else " ".join(cell.split())
        elif key in _LISTS:
            fields[key] = re.findall(r"[^\s,;|]+", cell)
        elif key in JobRow.__struct_fields__:
            fields[key] = _number(key, cell, point)
        else:
            fields.setdefault("features", {})[key] = _number(key, cell, point)
    if fields.keys().isdisjoint(("bytes", "seconds", "features")):
        raise ValueError("a job needs `bytes` or `seconds`")
    return msgspec.convert(fields, JobRow)


def _number(key: str, cell: str, point: str) -> float:
    if cell.replace(point, "", 1).isdecimal():
        return float(cell.replace(point, "."))
    if _NUMBER[point].fullmatch(cell) and re.search(r"^[^eE]*\d", cell):
        return float(re.sub(rf"[^\deE+\-{point}]", "", cell).replace(point, "."))
    if key == "at" and len(cell) >= 8:
        return instant(cell)
    dates = ", or a date such as 2025-01-31 14:00:05" if key == "at" else ""
    raise ValueError(f"`{key}` must be a number from 0 up such as 1234{point}5{dates}, not {cell!r}")
