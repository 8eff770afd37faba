"""Lists of release archives, with a name, a version, a date and an address in each row."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple

from repomine import dates
from repomine.errors import UsageError
from repomine.sources.address import names_archive, shown
from repomine.sources.archives import succession
from repomine.sources.archives.addresses import located
from repomine.sources.lists.file_layout import Kind
from repomine.sources.lists.list_columns import cell_text, entries
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.table import ListTable
from repomine.sources.notes import say
from repomine.sources.source import Archive, Login, Mention

_HEADINGS = {
    "name": ("name", "(project|package|library)(name)?"),
    "version": ("version", "version(number|name)|release|tag(name)?"),
    "date": ("date", "(release|upload|publication)(date|time)|(released|published|uploaded)(at|on)?|time"),
    "url": ("url", "(download|archive|tarball|source)(url|link)?|link|address|location|path|file(name)?"),
}
"""For each column: its heading, and those that serve if no column has that one."""
_LONGEST_NAME = 200
_DAY_OR_MONTH_FIRST = re.compile(r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})\b")


class VersionColumns(NamedTuple):
    name: int
    version: int
    date: int
    url: int


def version_columns(table: ListTable, base: Path) -> VersionColumns | None:
    """None if the table is no list of versions."""

    def holds_archives(column: int) -> bool:
        return any(names_archive(row.cell(column), base) for row in table.sample)

    found = {}
    for role, headings in _HEADINGS.items():
        choices = [table.find(pattern) for pattern in headings]
        if role == "url":
            choices = [list(filter(holds_archives, columns)) for columns in (table.all_chosen, *choices)]
        found[role] = next(filter(None, choices), [])
    if not (found["version"] and found["url"]):
        return None
    lacking = [role for role, columns in found.items() if not columns]
    if lacking:
        say(
            f"{table.name}: each archive is a repository of its own. "
            f"For a history of the versions, add the column {' and the column '.join(lacking)}."
        )
        return None
    for role, columns in found.items():
        if len(columns) > 1:
            labels = " or ".join(repr(table.label(column)) for column in columns)
            raise UsageError(f"{table.name}: the {role} could be in column {labels}; head only one {role!r}")
    return VersionColumns(**{role: columns[0] for role, columns in found.items()})


def histories(table: ListTable, kind: Kind, columns: VersionColumns, base: Path) -> Iterator[Mention]:
    archives: dict[str, dict[str, Archive]] = defaultdict(dict)
    """By name and tag."""
    secret_addresses: dict[str, dict[str, str]] = defaultdict(dict)
    renamed = {}
    spellings: dict[str, str] = {}
    date_order = _date_order([row.cell(columns.date) for row in table.sample])
    for row, _ in entries(table, kind, [columns.url], also=columns):
        name, version, date, url = _cells(table, row, columns)
        try:
            _check_spelling(name, spellings)
            date = _DAY_OR_MONTH_FIRST.sub(date_order, date)
            location, whole_address = located(url, base)
            archive = Archive(location, tag=succession.tag_of(version), time=_seconds(date))
        except UsageError as error:
            raise UsageError(f"{table.where(row)}: {error}") from None
        if archives[name].setdefault(archive.tag, archive) != archive:
            raise UsageError(
                f"{table.where(row)}: an earlier row has another archive or date for version {archive.tag!r} "
                f"of {name!r}; keep one row for each version"
            )
        if whole_address:
            secret_addresses[name][archive.tag] = whole_address
        if archive.tag != version:
            renamed[version] = archive.tag
    if renamed:
        version, tag = next(iter(renamed.items()))
        say(
            f"{table.name}: versions that git allows as no tag: {len(renamed):,}. "
            f"{version!r} is tagged {tag!r}."
        )
    backports = []
    for name, by_tag in archives.items():
        source = succession.history(name, by_tag.values())
        login = (
            Login(user="", secret="", addresses=secret_addresses[name]) if secret_addresses[name] else None
        )
        backports += [(name, step) for step in succession.successors(source.archives) if step.is_backport]
        yield Mention("", source, login)
    if backports:
        name, first = backports[0]
        say(
            f"{table.name}: versions that came out after a higher one: {len(backports):,}, such as "
            f"{first.archive.tag!r} of {name!r}. They have tags, but are not on the branch main."
        )


def _cells(table: ListTable, row: Row, columns: VersionColumns) -> list[str]:
    if table.separator and len(row.cells) > len(table.header):
        raise UsageError(
            f"{table.where(row)}: it has more cells than the list has columns; "
            f"put quotes around a value that holds {table.separator!r}"
        )
    cells = [cell_text(table, row, column) for column in columns]
    for role, text in zip(columns._fields, cells, strict=True):
        if not text:
            raise UsageError(f"{table.where(row)}: it has no {role}")
        if role != "url" and (len(text) > _LONGEST_NAME or not text.isprintable()):
            raise UsageError(f"{table.where(row)}: {shown(text)} is no {role}")
    name, version, date, url = cells
    return [unicodedata.normalize("NFC", name), unicodedata.normalize("NFC", version), date, url]


def _check_spelling(name: str, spellings: dict[str, str]) -> None:
    """`Flask` and `flask` would be two histories with holes. `spellings` remembers the earlier names."""
    plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    if spellings.setdefault(plain, name) != name:
        raise UsageError(
            f"{name!r} and {spellings[plain]!r} differ only in their spelling; "
            "write them alike if they are one project, and otherwise more apart"
        )


def _date_order(sample: list[str]) -> str:
    """A template that puts the year first in dates such as 03/04/2020, if others in the column settle how."""
    matches = [found for found in map(_DAY_OR_MONTH_FIRST.match, sample) if found]
    is_day_first = any(int(found["first"]) > 12 for found in matches)
    is_month_first = any(int(found["second"]) > 12 for found in matches)
    if is_day_first == is_month_first:
        return r"\g<0>"
    return r"\g<year>-\g<second>-\g<first>" if is_day_first else r"\g<year>-\g<first>-\g<second>"


def _seconds(date: str) -> int:
    """Registries give dates in more forms than people type: as seconds since 1970, and as HTTP does."""
    as_in_http = parsedate_tz(date) if re.match(r"[A-Z][a-z]{2},? .* (GMT|UTC|[+-]\d{4})$", date) else None
    if re.fullmatch(r"[0-9]{9,10}", date):
        seconds = int(date)
    elif as_in_http:
        seconds = mktime_tz(as_in_http)
    else:
        seconds = dates.span(date).first
    if dates.moment(seconds) is None:
        raise UsageError(f"git cannot record the date {date!r}")
    return seconds
