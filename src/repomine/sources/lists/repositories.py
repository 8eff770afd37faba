"""Lists of repositories: typed by hand, saved from a spreadsheet, or exported from a service."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.sources.address import is_repository, parse, remote, shown
from repomine.sources.lists.file_layout import Kind
from repomine.sources.lists.list_columns import abbreviates, candidates, choose, entries, rank
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.table import ListTable, open_table, table_in_memory
from repomine.sources.lists.text import split_choices
from repomine.sources.notes import say
from repomine.sources.pins import is_manifest, pinned, sources_beside
from repomine.sources.source import Mention, Source

MAX_ENTRIES = 5_000_000

_VERSION = "version(number|name)?|release|tag(name)?"
_EXPORTED = "(repository)?(fullname|namewithowner)"
_HEADINGS = (
    f"(clone|repo|repository|github|html|web)url|httpurltorepo|repos?|repository|repositories|{_EXPORTED}"
    "|owner(name|repo)|(repo|repository)name",
    "github|urls?|link|location|path|slug|name|project",
)
_REPOSITORY_LINK = (
    r"(?!https?://(www\.)?github\.com/(topics|sponsors|orgs|users|apps|marketplace|features|collections)/)"
    r"(\w+://((www\.)?(github\.com|bitbucket\.org|codeberg\.org)|git(lab|ea)?\.[^/]+)/[^/]+/[^/]|.*\.git/?$)"
)
_HOSTS = {
    "github": "github.com",
    "gitlab": "gitlab.com",
    "bitbucket": "bitbucket.org",
    "codeberg": "codeberg.org",
}
_COUNT = re.compile(r"(?P<plain>[0-9]{1,12})(?:[.,]0{1,2})?|(?P<grouped>[0-9]{1,3}(?:\W[0-9]{3}){1,3})")
_OTHER_VALUE = re.compile(r"[,;\t|]|^[\d/:.]*$|^n/a$", re.IGNORECASE)
"""Several cells that are not yet split, a number, a date or `n/a`."""
_PATH_ON_HOST = re.compile(r"\w[\w-]*(/[\w.-]+)+")


class RepoColumns(NamedTuple):
    """Which columns of a list say what."""

    addresses: list[int]
    """A row's repository is in the first of them that it fills."""
    exported: list[int]
    """Those in which owner/name is never the clone that may lie beside the list."""
    owner: int | None
    name: int | None
    is_pair: bool
    """Whether `owner` and `name` together are how the list names repositories."""
    host: int | None
    size: int | None
    commits: int | None
    known: dict[str, Source]
    """Where the list is a run's table: that run's repositories, by name."""

    @property
    def also_read(self) -> list[int | None]:
        return [self.owner if self.is_pair else None, self.host]


def repo_kind(base: Path) -> Kind:
    """Relative paths start from `base`."""
    return Kind(_HEADINGS, identify=partial(_identify, base), links=_REPOSITORY_LINK)


def read_frame(frame: object) -> Iterator[Mention]:
    """The repositories in the column `repo` of a run's table, a data frame or rows."""
    table = table_in_memory(frame)
    column = table.find_first("repo")
    of_versions = _histories(table, repo_kind(Path.cwd()), Path.cwd()) if column is None else None
    if of_versions:
        yield from of_versions
        return
    if column is None and table.sample:
        raise UsageError(
            f"a table of repositories needs a column repo; this one has {', '.join(table.header)}"
        )
    known = sources_beside(table.path)
    for name in dict.fromkeys(row.cell(column) for row in table.rows()):
        if name in known:
            yield Mention(name, known[name], login=None)
        else:
            yield Mention(name, *parse(name))


def read_list(spec: str) -> Iterator[Mention]:
    file, _ = split_choices(spec)
    base = Path(file).absolute().parent
    kind = repo_kind(base)
    count = 0
    with open_table(spec, kind) as table:
        mentions = _pinned(table) if any(map(is_manifest, table.records)) else _listed(table, kind, base)
        for count, mention in enumerate(mentions, 1):
            if count > MAX_ENTRIES:
                raise UsageError(f"{table.name} lists more than the limit of {MAX_ENTRIES:,} repositories")
            yield mention
    if not count:
        raise UsageError(f"{table.name} lists no repository")


def _identify(base: Path, text: str) -> str | None:
    """The owner and name, if the text is meant as a repository."""
    if not text or (_OTHER_VALUE.search(text) and not os.path.isdir(base / text)):
        return None
    try:
        source, _ = parse(text, base)
    except UsageError:
        return text if re.fullmatch(r"\w+:/+\S+/\S+", text) else None  # A mistyped address is no title.
    # Words such as `docs` and `note:later` can be read as a folder and as host:path.
    if "/" in text or "@" in text:
        return "/".join(source.key.lower().split("/")[-2:])
    if source.archives:
        return text.lower() if os.path.exists(source.location) else None
    return text.lower() if source.local and is_repository(source.location) else None


def _pinned(table: ListTable) -> list[Mention]:
    try:
        return [Mention("", source, login=None) for record in table.records for source in pinned(record)]
    except UsageError as error:
        raise UsageError(f"{table.name}: {error}") from None


def _histories(table: ListTable, kind: Kind, base: Path) -> Iterator[Mention] | None:
    """None unless the table is a list of versions."""
    if not table.find(_VERSION):
        return None
    from repomine.sources.lists.version_lists import histories, version_columns

    columns = version_columns(table, base)
    return histories(table, kind, columns, base) if columns else None


def _listed(table: ListTable, kind: Kind, base: Path) -> Iterator[Mention]:
    of_versions = _histories(table, kind, base)
    if of_versions:
        yield from of_versions
        return
    columns = repo_columns(table, kind)
    if table.find("commit(id|hash|sha)?|sha|hash"):
        say(f"{table.name}: its commits are not used. To mine only those, use --commits or rm.commits().")
    for row, column in entries(table, kind, columns.addresses, columns.also_read):
        mention = mention_in(table, row, column, columns, base)
        kilobytes = _count(row.cell(columns.size))
        commits = _count(row.cell(columns.commits))
        if kilobytes or commits:
            size = kilobytes * 1024 if kilobytes else None
            mention = mention._replace(source=replace(mention.source, size=size, commits=commits))
        yield mention


def repo_columns(table: ListTable, kind: Kind) -> RepoColumns:
    owner = table.find_first("(repo)?owner(login)?|org|organi[sz]ation")
    name = table.find_first("(repo|repository)(name)?")
    if name is None:
        name = table.find_first("name|project")
    is_pair = owner is not None and name is not None and _is_named_by(name, table, kind)
    addresses = [] if is_pair else choose(table, kind, "repository")
    # The records of several JSON documents need not have the same fields.
    if name is not None and (is_pair or (table.records and table.chosen is None)):
        addresses.append(name)
    is_seart_export = table.find("codelines")
    return RepoColumns(
        addresses=addresses,
        exported=addresses if is_seart_export else table.find(_EXPORTED),
        owner=owner,
        name=name,
        is_pair=is_pair,
        host=_host_column(table),
        size=table.find_first("size|diskusage"),
        commits=table.find_first("commits"),
        known=sources_beside(table.path),
    )


def _is_named_by(name: int, table: ListTable, kind: Kind) -> bool:
    """Whether the user chose this column, or else no other has the whole addresses."""
    if table.chosen is not None:
        return table.chosen == name
    others = [column for column in candidates(table, kind) if column != name]
    return not any(
        rank(table, kind, other) < kind.unknown or abbreviates(table, name, other) for other in others
    )


def _host_column(table: ListTable) -> int | None:
    for column in table.find("(repo|repository)?(host(type|name)?|forge|platform|provider)"):
        if any(_host(row.cell(column)) for row in table.sample):
            return column
    return None


def mention_in(table: ListTable, row: Row, column: int, columns: RepoColumns, base: Path) -> Mention:
    try:
        return _mention(row, column, columns, base)
    except UsageError as error:
        place = f", column {column + 1}" if table.separator else ""
        raise UsageError(f"{table.where(row)}{place}: {error}") from None


def _mention(row: Row, column: int, columns: RepoColumns, base: Path) -> Mention:
    text = row.cell(column)
    if text in columns.known:
        return Mention(text, columns.known[text], login=None)
    host = row.cell(columns.host)
    lacks_owner = columns.owner is not None and column == columns.name and text and "/" not in text
    if lacks_owner:
        text = f"{row.cell(columns.owner)}/{text}"
    is_hosted = lacks_owner or column in columns.exported or host
    if is_hosted and _PATH_ON_HOST.fullmatch(text):
        server = _host(host or "github")
        if not server:
            raise UsageError(f"{shown(host)} is no known host; write its domain name")
        source, login = remote(f"https://{server}/{text}")
    else:
        source, login = parse(text, base)
    return Mention(text, source, login)


def _host(text: str) -> str | None:
    """The domain that a cell names."""
    if text.lower() in _HOSTS:
        return _HOSTS[text.lower()]
    return text if re.fullmatch(r"([\w-]+\.)+[a-z]{2,}(:\d+)?", text) else None


def _count(text: str) -> int | None:
    """A hint only orders the work, so one that is no plain count is left out."""
    found = _COUNT.fullmatch(text)
    if not found:
        return None
    digits = found["plain"] or re.sub(r"\W", "", found["grouped"])
    return int(digits) or None
