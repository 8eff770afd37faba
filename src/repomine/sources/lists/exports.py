"""The issues in a table that a tracker exported, such as the CSV of Jira, GitLab or Bugzilla."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from repomine import dates
from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.table import Kind, ListTable, is_sum, open_table
from repomine.sources.notes import say

# Patterns of headings. In a tuple, the most telling comes first.
_KEYS = ("issuekey", "key", "iid", "(issue)?number", "issueid", "(bug)?id")
_CREATED = "(date)?(created|opened|reported)(at|on|date|time)?(utc)?|opendate|creation(ts|time)"
_LABELS = "(issue|bug)?type|labels?(name|[0-9]+)?|tracker"
_OUTCOMES = ("resolution", "statereason", "(bug)?status|state")
_FIXED = re.compile(r"(?i)fixed|done|resolved|closed|completed?|implemented|delivered|verified")
_KEY = re.compile(r"(?:(?P<project>[A-Za-z]\w*)-|#)?(?P<number>[0-9]{1,9})(?:\.0)?")
_KIND = Kind([*_KEYS, _CREATED, _LABELS, *_OUTCOMES, "summary|title"])
_COMMIT = re.compile(r"(?i)(\S+/commits?/)?(?![0-9]+$)[0-9a-f]{7,64}/?")


class Exported(NamedTuple):
    project: str | None
    """Jira's, as in `LANG-1234`."""
    number: int
    url: str
    created: datetime | None
    labels: tuple[str, ...]
    """With its type."""
    is_fixed: bool
    is_tracker_wide: bool
    """Whether one series of numbers serves all projects, as in Bugzilla and Redmine."""


class _ExportColumns(NamedTuple):
    key: int
    created: int
    labels: list[int]
    outcome: int | None
    url: int | None
    is_tracker_wide: bool


def is_export(path: str) -> bool:
    """Whether a table has issues, and not commits. Jira's ids of eight digits would pass for commits."""
    with open_table(path, _KIND) as table:
        is_bugzillas = table.find("bugid") and table.find("resolution")
        has_issues = (
            table.find("issuekey") or is_bugzillas or (table.find("|".join(_KEYS)) and table.find(_LABELS))
        )
        has_commits = any(_holds_commits(table, column) for column in range(len(table.header)))
        return bool(has_issues) and not has_commits


def read_export(path: str) -> list[Exported]:
    with open_table(path, _KIND) as table:
        columns = _columns(table)
        issues = [_issue(table, row, columns) for row in table.aligned() if not is_sum(row)]
        used = [columns.key, columns.created, *columns.labels, columns.outcome]
        headings = dict.fromkeys(repr(table.header[column]) for column in used if column is not None)
        say(f"{table.name}: took it as a tracker's export, by its columns {', '.join(headings)}.")
    return issues


def _holds_commits(table: ListTable, column: int) -> bool:
    commits = [row for row in table.sample if _COMMIT.fullmatch(row.cell(column))]
    return len(commits) > len(table.sample) / 2


def _columns(table: ListTable) -> _ExportColumns:
    def lacking(column: str) -> UsageError:
        return UsageError(f"{table.name} lists issues, but has no column {column}; export it with that")

    key = _most_telling(table, _KEYS)
    created = table.find_first(_CREATED)
    labels = table.find(_LABELS)
    if key is None:
        raise lacking("Issue key")
    if created is None:
        raise lacking("Created")
    if not labels:
        raise lacking("Issue Type or Labels")
    return _ExportColumns(
        key=key,
        created=created,
        labels=labels,
        outcome=_most_telling(table, _OUTCOMES),
        url=table.find_first("(web|html)?url"),
        is_tracker_wide=bool(table.find("bugid|tracker")),
    )


def _most_telling(table: ListTable, patterns: Sequence[str]) -> int | None:
    return next((column for pattern in patterns for column in table.find(pattern)), None)


def _issue(table: ListTable, row: Row, columns: _ExportColumns) -> Exported:
    key = _KEY.fullmatch(row.cell(columns.key))
    if not key:
        raise UsageError(
            f"{table.where(row)}: {shown(row.cell(columns.key))} is not an issue's key or number"
        )
    try:
        created = _time(row.cell(columns.created))
    except UsageError as error:
        raise UsageError(f"{table.where(row)}: {error}") from None
    return Exported(
        project=key["project"].upper() if key["project"] else None,
        number=int(key["number"]),
        url=row.cell(columns.url),
        created=created,
        labels=tuple(name for column in columns.labels for name in _names(row.cell(column))),
        is_fixed=columns.outcome is None or bool(_FIXED.fullmatch(row.cell(columns.outcome))),
        is_tracker_wide=columns.is_tracker_wide,
    )


def _time(cell: str) -> datetime | None:
    """A day without a time of day lasts to its end."""
    if not cell:
        return None
    # Jira writes 12/Mar/19.
    with_century = re.sub(r"^(\d\d?[-/ ][A-Za-z]{3}[-/ ])(\d\d)\b", r"\g<1>20\2", cell)
    return dates.moment(dates.span(with_century).last)


def _names(cell: str) -> Iterator[str]:
    return filter(None, map(str.strip, re.split("[,;]", cell)))
