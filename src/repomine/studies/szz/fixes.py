"""Lists of fixing commits, each with the time at which its bug was reported."""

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
_REPORTED = (
    "(?!.*(fix|clos|resol|updat|induc|introduc|commit))"
    "((.*(report|issue|ticket)(ed|ing)?|bug)(date|time)|dateof(bug)?report"
    "|((bug|issue|ticket|report|date)?(reported|opened)|(bug|issue|ticket|report)created)"
    "(at|on|date|time)?)(utc)?"
)
# An id, its page, or its line in `git log --oneline`.
_LISTED = r"(?i)(?:\S+/commits?/)?([0-9a-f]{7,64})(?:/|/?[#?]\S*|\.patch|\.diff| (?![0-9a-f]{7,}$|[ ,;|]).*)?"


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
    found: list[Fix] = []
    for entry in given:
        if os.path.exists(entry) or os.path.exists(entry.partition("#")[0]):
            if not (listed := list(_read_file(entry))):
                raise UsageError(f"{entry} lists no fix_commit")
            found += listed
            continue
        for name in entry.split(","):
            if not (id := _identify(name.strip())) or " " in name.strip():
                raise UsageError(
                    f"--fixes {entry}: {name!r} is neither a file nor a commit id of 7 digits or more"
                )
            found.append(Fix(id))
    return tuple(Fix(*it) for it in sorted(report_times(found).items()))


def report_times(fixes: Iterable[Fix]) -> dict[str, datetime | None]:
    """By id. A fix that closes several reports has the time of the earliest."""
    times: dict[str, datetime | None] = {}
    for fix in fixes:
        times[fix.id] = min(filter(None, (times.get(fix.id), fix.reported)), default=None)
    return times


def _identify(text: str) -> str | None:
    return found[1].lower() if (found := re.fullmatch(_LISTED, text)) else None


def _read_file(path: str) -> Iterator[Fix]:
    from repomine.sources.address import shown
    from repomine.sources.lists.columns import choose, entries
    from repomine.sources.lists.table import Kind, open_table
    from repomine.sources.notes import say

    kind = Kind(_HEADINGS, _identify)
    with open_table(path, kind) as table:
        dated = table.find(_REPORTED)
        cells = [cell for row in table.sample for cell in row.cells]
        if not (dated or table.filters) and any(re.match(r"\d{1,4}([-/.])\d\d?\1\d\d", it) for it in cells):
            say(f"{table.name}: its dates are not used. Head those of bug reports 'reported'.")
        for row, column in entries(table, kind, choose(table, kind, "fix_commit"), dated):
            if not (text := row.cell(column).replace("\xa0", " ")):
                continue
            if not (id := _identify(text)):
                raise UsageError(f"{table.where(row)}: {shown(text)} is not one fix_commit")
            if dated and len(row.cells) > len(table.header):
                raise UsageError(
                    f"{table.where(row)}: it has more cells than headings; put quotes around each"
                )
            typed = [
                it for at in dated if not re.fullmatch(r"(?i)|-|#?n/?a|n[ao]ne?|nat|null", it := row.cell(at))
            ]
            try:
                # A day without a time of day lasts to its end.
                yield Fix(id, dates.moment(min((dates.span(it)[1] for it in typed), default=None)))
            except UsageError as error:
                raise UsageError(f"{table.where(row)}: {error}") from None
