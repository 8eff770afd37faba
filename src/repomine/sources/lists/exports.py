"""The issues in a table that a tracker exported, such as Jira's or GitLab's CSV."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from repomine import dates
from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists.formats import Row
from repomine.sources.lists.table import Kind, ListTable, is_sum, open_table
from repomine.sources.notes import say

_KEYS = ("issuekey", "key", "iid", "(issue)?number", "issueid", "(bug)?id")
_CREATED = "(date)?(created|opened|reported)(at|on|date|time)?(utc)?"
_LABELS = "(issue)?type|labels?(name|[0-9]+)?|tracker"
_OUTCOMES = ("resolution", "statereason", "status|state")
_FIXED = re.compile(r"(?i)fixed|done|resolved|closed|completed?|implemented|delivered|verified")
_KEY = re.compile(r"(?:([A-Za-z]\w*)-|#)?([0-9]{1,9})(?:\.0)?")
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


def is_export(path: str) -> bool:
    """Whether a table has issues, and not commits. Jira's ids of eight digits would pass for commits."""
    with open_table(path, _KIND) as table:
        has_commits = any(
            2 * sum(bool(_COMMIT.fullmatch(row.cell(at))) for row in table.sample) > len(table.sample)
            for at in range(len(table.header))
        )
        is_tracked = table.find("issuekey") or (table.find("|".join(_KEYS)) and table.find(_LABELS))
        return bool(is_tracked) and not has_commits


def read_export(path: str) -> list[Exported]:
    with open_table(path, _KIND) as table:
        key = next(at for pattern in _KEYS for at in table.find(pattern))
        created, labels = table.find(_CREATED)[:1], table.find(_LABELS)
        outcomes = [at for pattern in _OUTCOMES for at in table.find(pattern)][:1]
        for found, what in ((created, "Created"), (labels, "Issue Type or Labels")):
            if not found:
                raise UsageError(f"{table.name} lists issues, but has no column {what}; export it with that")
        rows = (row for row in table.aligned() if not is_sum(row))
        issues = [_issue(table, row, key, created[0], labels, outcomes) for row in rows]
        used = dict.fromkeys(repr(table.header[at]) for at in (key, *created, *labels, *outcomes))
        say(f"{table.name}: took it as a tracker's export, by its columns {', '.join(used)}.")
    return issues


def _issue(
    table: ListTable, row: Row, key: int, created: int, labels: list[int], outcomes: list[int]
) -> Exported:
    if not (found := _KEY.fullmatch(row.cell(key))):
        raise UsageError(f"{table.where(row)}: {shown(row.cell(key))} is not an issue's key or number")
    # Jira writes 12/Mar/19, and a day without a time of day lasts to its end.
    typed = re.sub(r"^(\d\d?[-/ ][A-Za-z]{3}[-/ ])(\d\d)\b", r"\g<1>20\2", row.cell(created))
    try:
        time = dates.moment(dates.span(typed)[1]) if typed else None
    except UsageError as error:
        raise UsageError(f"{table.where(row)}: {error}") from None
    return Exported(
        found[1] and found[1].upper(),
        int(found[2]),
        next((row.cell(at) for at in table.find("(web|html)?url")), ""),
        time,
        tuple(name for at in labels for name in _names(row.cell(at))),
        all(_FIXED.fullmatch(row.cell(at)) for at in outcomes),
    )


def _names(cell: str) -> Iterator[str]:
    return filter(None, map(str.strip, re.split("[,;]", cell)))
