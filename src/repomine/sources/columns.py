"""Which column of a table, or field of a record, holds the repository."""

import re
from pathlib import Path
from typing import NamedTuple

from repomine.errors import UsageError
from repomine.sources.address import is_repository, parse
from repomine.sources.table import SEPARATORS, Row, cell, heading, sample

_CERTAIN = [
    "cloneurl",
    "httpurltorepo",
    "repourl",
    "repositoryurl",
    "githuburl",
    "htmlurl",
    "weburl",
    "repository",
    "repo",
    "github",
    "fullname",
    "namewithowner",
    "ownername",
    "ownerrepo",
    "reponame",
    "repositoryname",
    "repositories",
    "repos",
]
HEADINGS = (*_CERTAIN, "url", "urls", "link", "location", "path", "slug", "name", "project")
"""Headings of the repository's column, the most telling first."""
OWNER_HEADINGS = ("owner", "repoowner", "org", "organization", "organisation", "user")
_NEVER = ("homepage", "website", "description", "branch", "defaultbranch", "license")


class Layout(NamedTuple):
    separator: str
    header: Row
    """Line 0 with no cells, if the table has none. The repositories follow it."""
    column: int
    owner: int | None = None
    """The column of owners, if `column` holds bare names."""


def find_layout(name: str, start: list[str], base: Path) -> Layout:
    """Goes by what the cells hold, since a column may have any heading or none."""
    readings = []
    for separator in SEPARATORS:
        rows = sample(start, separator)
        found = [_addresses(cells, base) for _, cells in rows]
        readings.append((separator, rows, found))
    # Paths hold spaces, so spaces separate only when nothing else gives as much.
    separator, rows, found = max(readings, key=lambda r: (sum(map(bool, r[2])), r[0] != " "))
    named = _named_header(rows)
    headings = [heading(text) for text in named[1]] if named else []
    data = [row for (number, _), row in zip(rows, found, strict=True) if row and number > (named or (0,))[0]]
    data = [{c: name for c, name in row.items() if cell(headings, c) not in _NEVER} for row in data]
    columns = sorted({column for row in data for column in row})
    known = [column for column in columns if cell(headings, column) in HEADINGS]
    if known and named:
        known.sort(key=lambda column: HEADINGS.index(headings[column]))
        rivals = [] if headings[known[0]] in _CERTAIN else known
        return Layout(separator, named, _choose(name, known, rivals, data, rows))
    if split := _owner_and_name(readings):
        return split
    columns = [column for column in columns if 2 * sum(column in row for row in data) > len(data)]
    if columns:
        column = _choose(name, columns, columns, data, rows)
        first = next(index for index, row in enumerate(found) if column in row)
        return Layout(separator, _any_header(rows[:first], rows[first], column), column)
    for separator, rows, _ in readings:
        if named := _named_header(rows):
            # No cell is a repository: reading the likeliest column tells the user why not.
            headings = [heading(text) for text in named[1]]
            return Layout(separator, named, headings.index(next(h for h in HEADINGS if h in headings)))
    raise UsageError(f"{name} lists no repository: no column holds URLs, paths or owner/name")


def is_comment(text: str) -> bool:
    return text.startswith(("#", "// ")) and not re.fullmatch(r"#\d+", text)


def _addresses(cells: list[str], base: Path) -> dict[int, str]:
    """The last part of the name of each repository in a row, by column."""
    found = {}
    for column, text in enumerate([] if is_comment(cells[0]) else cells[:200]):
        if not text or re.search(r"[,;\t|]|^[\d/:.]+$|^n/a$|^owner/(name|repo)$", text, re.IGNORECASE):
            continue
        try:
            source, _ = parse(text, base)
        except UsageError:
            continue
        # Words such as `docs` and `12:30` can be read as a folder and as host:path.
        if "/" in text or "@" in text or (source.local and is_repository(source.location)):
            found[column] = source.key.rpartition("/")[2].lower()
    return found


def _named_header(rows: list[Row]) -> Row | None:
    """The row with a known heading, if it comes before anything like an address."""
    found = None
    for row in rows:
        if any(heading(text) in HEADINGS for text in row[1]):
            # A title may be such a word too, but it fills fewer cells.
            if found is None or len(row[1]) > len(found[1]) or (len(row[1]) == 1 == len(found[1])):
                found = row
        if any(
            re.fullmatch(r"\S*[a-z]\S*/\S+", text, re.I) and heading(text) not in HEADINGS for text in row[1]
        ):
            return None if found is row else found
    return found


def _any_header(above: list[Row], first: Row, column: int) -> Row:
    """The header among the rows above the first repository. What follows it must be repositories."""
    header: Row = (0, [])
    for row in above:
        if re.fullmatch(r"\S*[a-z]\S*[/:]\S+", cell(row[1], column), re.I) and not is_comment(row[1][0]):
            break  # A mistyped address is no title.
        header = row
        if len(first[1]) > 1 and sum(map(bool, row[1])) >= sum(map(bool, first[1])) > 2:
            break
    return header


def _choose(
    name: str, columns: list[int], rivals: list[int], data: list[dict[int, str]], rows: list[Row]
) -> int:
    """The first column, or one that names the same repositories with their host."""
    best = columns[0]
    same = [c for c in columns if 2 * sum(row.get(c) == row.get(best) for row in data) > len(data)]
    for rival in rivals:
        if rival not in same and 2 * sum(rival in row for row in data) > len(data):
            raise UsageError(
                f"{name}: columns {min(best, rival) + 1} and {max(best, rival) + 1} hold different "
                "repositories; give one to a line, or head the right column 'repository'"
            )
    return next((c for c in same if any("://" in cell(cells, c) for _, cells in rows)), best)


def _owner_and_name(readings: list[tuple[str, list[Row], list[dict[int, str]]]]) -> Layout | None:
    for separator, rows, _ in readings:
        if header := _named_header(rows):
            headings = [heading(text) for text in header[1]]
            if owner := next((h for h in OWNER_HEADINGS if h in headings), None):
                column = next(h for h in HEADINGS if h in headings)
                return Layout(separator, header, headings.index(column), headings.index(owner))
    return None
