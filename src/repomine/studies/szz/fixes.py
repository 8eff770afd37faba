"""Lists of fixing commits, each with the time at which its bug was reported.

A list may be any table, as published data sets are. Its columns are known by their headings, which the
patterns below see in lower case and without spaces or punctuation.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from repomine import dates
from repomine.errors import UsageError

_HEADINGS = (
    "fixcommit",
    "(?!.*(induc|introduc|prefix|before|parent)).*fix.*",
    "commit(hash|id|sha|url)?|sha1?|hash|revision",
)
"""Of the column of fixes, the surest first."""
_REPORTED = (
    "(?!.*(fix|clos|resol|updat|induc|introduc|commit))"
    "((.*(report|issue|ticket)(ed|ing)?|bug)(date|time)|dateof(bug)?report"
    "|((bug|issue|ticket|report|date)?(reported|opened)|(bug|issue|ticket|report)created)"
    "(at|on|date|time)?)(utc)?"
)
"""The heading of a report's date, such as `Date reported`, but not `Fix date`."""
_LIKE_A_DATE = r"\d{1,4}([-/.])\d\d?\1\d\d"
_NO_DATE = r"(?i)|-|#?n/?a|n[ao]ne?|nat|null"
_LISTED = (
    r"(?i)(?:\S+/commits?/)?(?P<id>[0-9a-f]{7,64})"
    r"(?:/|/?[#?]\S*|\.patch|\.diff| (?![0-9a-f]{7,}$|[ ,;|]).*)?"
)
"""An id, its page, or its line in `git log --oneline`."""


@dataclass(frozen=True)
class Fix:
    """A commit that fixed a bug.

    id: at least 7 digits of its hash, in lower case.
    reported: when the bug was reported, with a time zone. What was written later is not its cause.
    """

    id: str
    reported: datetime | None = None


def read_fixes(given: Iterable[str]) -> tuple[Fix, ...]:
    """Read fixing commits. Each entry is a file that lists them, or ids with commas between them."""
    fixes: list[Fix] = []
    for entry in given:
        path, _, _ = entry.partition("#")  # What follows chooses a column or rows.
        if os.path.exists(entry) or os.path.exists(path):
            listed = list(_read_file(entry))
            if not listed:
                raise UsageError(f"{entry} lists no fix_commit")
            fixes += listed
        else:
            fixes += _read_ids(entry)
    return tuple(Fix(id, reported) for id, reported in sorted(report_times(fixes).items()))


def report_times(fixes: Iterable[Fix]) -> dict[str, datetime | None]:
    """By id. A fix that closes several reports has the time of the earliest."""
    times: dict[str, datetime | None] = {}
    for fix in fixes:
        times[fix.id] = min(filter(None, (times.get(fix.id), fix.reported)), default=None)
    return times


def _identify(text: str) -> str | None:
    listed = re.fullmatch(_LISTED, text)
    return listed["id"].lower() if listed else None


def _read_ids(entry: str) -> Iterator[Fix]:
    for name in entry.split(","):
        id = _identify(name.strip())
        if not id or " " in name.strip():
            raise UsageError(
                f"--fixes {entry}: {name!r} is neither a file nor a commit id of 7 digits or more"
            )
        yield Fix(id)


def _read_file(path: str) -> Iterator[Fix]:
    from repomine.sources.address import shown
    from repomine.sources.lists.list_columns import choose, entries
    from repomine.sources.lists.table import Kind, open_table
    from repomine.sources.notes import say

    kind = Kind(_HEADINGS, _identify)
    with open_table(path, kind) as table:
        date_columns = table.find(_REPORTED)
        has_dates = any(re.match(_LIKE_A_DATE, cell) for row in table.sample for cell in row.cells)
        if has_dates and not (date_columns or table.filters):
            say(f"{table.name}: its dates are not used. Head those of bug reports 'reported'.")
        for row, column in entries(table, kind, choose(table, kind, "fix_commit"), date_columns):
            text = row.cell(column).replace("\N{NO-BREAK SPACE}", " ")
            if not text:
                continue
            id = _identify(text)
            if not id:
                raise UsageError(f"{table.where(row)}: {shown(text)} is not one fix_commit")
            if date_columns and len(row.cells) > len(table.header):
                raise UsageError(
                    f"{table.where(row)}: it has more cells than headings; put quotes around each"
                )
            try:
                reported = _earliest(row.cell(place) for place in date_columns)
            except UsageError as error:
                raise UsageError(f"{table.where(row)}: {error}") from None
            yield Fix(id, reported)


def _earliest(cells: Iterable[str]) -> datetime | None:
    """A day without a time of day lasts to its end."""
    spans = [dates.span(cell) for cell in cells if not re.fullmatch(_NO_DATE, cell)]
    return dates.moment(min((end for _, end in spans), default=None))
