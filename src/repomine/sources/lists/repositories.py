"""Lists of repositories: typed by hand, saved from a spreadsheet, or exported from a service."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.sources.address import is_repository, parse, remote, shown
from repomine.sources.lists.columns import abbreviates, candidates, choose, entries, rank
from repomine.sources.lists.table import Kind, ListTable, open_table
from repomine.sources.lists.text import split_choices
from repomine.sources.manifest import is_manifest, pinned
from repomine.sources.model import Login, Source

Entry = tuple[str, Source, Login | None]
"""An address as it is listed, its repository, and the credentials typed into it."""

MAX_ENTRIES = 5_000_000

_EXPORTED = "(repository)?(fullname|namewithowner)"
_HEADINGS = (
    f"(clone|repo|repository|github|html|web)url|httpurltorepo|repos?|repository|repositories|{_EXPORTED}"
    "|owner(name|repo)|(repo|repository)name",
    "github|urls?|link|location|path|slug|name|project",
)
_FORGES = (
    r"(?!https?://(www\.)?github\.com/(topics|sponsors|orgs|users|apps|marketplace|features|collections)/)"
    r"(\w+://((www\.)?(github\.com|bitbucket\.org|codeberg\.org)|git(lab|ea)?\.[^/]+)/[^/]+/[^/]|.*\.git/?$)"
)
_HOSTS = {
    "github": "github.com",
    "gitlab": "gitlab.com",
    "bitbucket": "bitbucket.org",
    "codeberg": "codeberg.org",
}
_COUNT = re.compile(r"([0-9]{1,12})(?:[.,]0{1,2})?|([0-9]{1,3}(?:\W[0-9]{3}){1,3})")


def read_list(spec: str) -> Iterator[Entry]:
    base, count = Path(split_choices(spec)[0]).absolute().parent, 0
    kind = Kind(_HEADINGS, partial(_identify, base), _FORGES)
    with open_table(spec, kind) as table:
        found = _pinned(table) if any(map(is_manifest, table.records)) else _listed(table, kind, base)
        for count, entry in enumerate(found, 1):
            if count > MAX_ENTRIES:
                raise UsageError(f"{table.name} lists more than the limit of {MAX_ENTRIES:,} repositories")
            yield entry
    if not count:
        raise UsageError(f"{table.name} lists no repository")


def _identify(base: Path, text: str) -> str | None:
    """The owner and name, if the text is meant as a repository."""
    if re.search(r"[,;\t|]|^[\d/:.]*$|^n/a$", text, re.IGNORECASE) and not os.path.isdir(
        text and base / text
    ):
        return None
    try:
        source, _ = parse(text, base)
    except UsageError:
        return text if re.fullmatch(r"\w+:/+\S+/\S+", text) else None  # A mistyped address is no title.
    # Words such as `docs` and `note:later` can be read as a folder and as host:path.
    if "/" in text or "@" in text:
        return "/".join(source.key.lower().split("/")[-2:])
    return text.lower() if source.local and is_repository(source.location) else None


def _pinned(table: ListTable) -> list[Entry]:
    try:
        return [("", source, None) for record in table.records for source in pinned(record)]
    except UsageError as error:
        raise UsageError(f"{table.name}: {error}") from None


def _listed(table: ListTable, kind: Kind, base: Path) -> Iterator[Entry]:
    def find(pattern: str) -> int | None:
        return next(iter(table.find(pattern)), None)

    owner, name = find("(repo)?owner(login)?|org|organi[sz]ation"), find("(repo|repository)(name)?")
    name = find("name|project") if name is None else name
    size, commits, unknown = find("size|diskusage"), find("commits"), len(kind.headings)
    hosts = table.find("(repo|repository)?(host(type|name)?|forge|platform|provider)")
    host = next((at for at in hosts if any(_host(row.cell(at)) for row in table.sample)), None)
    others = [at for at in candidates(table, kind) if at != name]
    is_pair = None not in (owner, name) and table.chosen in (None, name)
    if name is not None and table.chosen is None:
        is_pair &= not any(rank(table, kind, at) < unknown or abbreviates(table, name, at) for at in others)
    columns = [] if is_pair else choose(table, kind, "repository")
    # The records of several JSON documents need not have the same fields.
    if name is not None and (is_pair or (table.records and table.chosen is None)):
        columns.append(name)
    # In an export, owner/name is not the clone that may lie beside the list.
    exported = columns if table.find("codelines") else table.find(_EXPORTED)
    for row, column in entries(table, kind, columns, [owner if is_pair else None, host]):
        text = row.cell(column)
        try:
            if paired := owner is not None and column == name and text and "/" not in text:
                text = f"{row.cell(owner)}/{text}"
            if (paired or column in exported or row.cell(host)) and re.fullmatch(
                r"\w[\w-]*(/[\w.-]+)+", text
            ):
                if not (server := _host(row.cell(host) or "github")):
                    raise UsageError(f"{shown(row.cell(host))} is no known host; write its domain name")
                source, login = remote(f"https://{server}/{text}")
            else:
                source, login = parse(text, base)
        except UsageError as error:
            place = f", column {column + 1}" if table.separator else ""
            raise UsageError(f"{table.where(row)}{place}: {error}") from None
        kilobytes, length = _count(row.cell(size)), _count(row.cell(commits))
        if kilobytes or length:
            source = replace(source, size=kilobytes and kilobytes * 1024, commits=length)
        yield text, source, login


def _host(text: str) -> str | None:
    return _HOSTS.get(text.lower(), text if re.fullmatch(r"([\w-]+\.)+[a-z]{2,}(:\d+)?", text) else None)


def _count(text: str) -> int | None:
    """A hint only orders the work, so one that is no plain count is left out."""
    match = _COUNT.fullmatch(text)
    return int(match[1] or re.sub(r"\W", "", match[2])) or None if match else None
