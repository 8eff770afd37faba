"""Lists of commits, as data sets publish them: repositories and ids in two columns, or commits' URLs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.sources import pins
from repomine.sources.address import parse, shown
from repomine.sources.corpus import resolve
from repomine.sources.lists.file_layout import Kind, is_comment
from repomine.sources.lists.list_columns import INCLUDES, candidates, cell_text, choose, entries
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.repositories import RepoColumns, mention_in, repo_columns, repo_kind
from repomine.sources.lists.table import ListTable, open_table, table_in_memory
from repomine.sources.notes import say, silenced
from repomine.sources.source import CommitList, ListedCommit, Mention

MAX_COMMITS = 1_000_000
OWN_COLUMNS = ("repo", "commit", "found")
"""Those with which the table `listed` begins."""

_HEADINGS = (
    "commit(hash|id|sha1?)?|sha1?|hash|revision|rev",
    "(?!.*(date|time|message|msg|author|count)).*(commit|sha|hash)(id|url|link)?",
)
_ID = r"(?P<id>[0-9a-f]{7,64})"
_COMMIT = re.compile(
    # A commit's page, also under a pull request, or its address in an API.
    rf"(?P<repo>\S+?)(?:/-|/git)?(?:/(?:pulls?|merge_requests)/\d+)?/(?:commits?|changes)/{_ID}"
    r"(?:\.patch|\.diff)?/?(?:[?#]\S*)?",
    re.IGNORECASE,
)
_IN_MERGE_REQUEST = re.compile(
    rf"(?P<repo>\S+?)(?:/-)?/merge_requests/\d+/diffs\?(?:\S*&)?commit_id={_ID}(?:[&#]\S*)?", re.IGNORECASE
)
_SHORT = re.compile(rf"(?:(?P<repo>\S+/\S+)@)?{_ID}", re.IGNORECASE)
_AS_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+|\d{1,6}", re.IGNORECASE)
"""What a spreadsheet makes of an id such as 1234e56, or 0012345."""
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
"""They must not follow an address in another column into the table and the manifest."""


class _Named(NamedTuple):
    repo: str | None
    id: str


def commit_list_for(given: object, specs: Sequence[Any]) -> CommitList:
    """Read a list that comes with these sources: its ids' one repository, or some of those that it names."""
    corpus = resolve(specs, quiet=True)
    if corpus.searches:
        raise UsageError("a list of commits names its repositories itself, so it takes no search")
    mentions = [Mention("", source, corpus.logins.get(source.key)) for source in corpus.sources]
    commit_list = read_commit_list(given, mentions[0] if len(mentions) == 1 else None)
    named = {mention.source.key for mention in commit_list.mentions}
    for source in corpus.sources:
        if source.key not in named:
            raise UsageError(
                f"the list has no commit of {source.name}. It names its repositories itself, "
                "so leave that source out"
            )
    return commit_list


def read_commit_list(given: object, only: Mention | None = None) -> CommitList:
    """Read a file, a table or rows. `only` is the repository of the ids for which the list names none."""
    if not isinstance(given, str | os.PathLike):
        with silenced(True):
            return _read(table_in_memory(given), Path.cwd(), only)
    spec = os.path.expanduser(given)
    recorded = of_manifest(spec)
    if recorded:
        return recorded
    kind = Kind(_HEADINGS, _identify)
    with open_table(spec, kind) as table:
        commit_list = _read(table, Path(table.name).absolute().parent, only)
    if not commit_list.rows:
        raise UsageError(f"{table.name} lists no commit")
    return commit_list


def of_manifest(spec: str | os.PathLike[str]) -> CommitList | None:
    """The list of the run with this manifest or folder, if it had one."""
    manifest = pins.at(Path(os.path.expanduser(spec)))
    if manifest is None or manifest.listed is None:
        return None
    columns = manifest.listed.columns
    sources = {entry.name: pins.unpinned(entry) for entry in manifest.repositories}
    is_sound = list(_distinct(columns)) == columns
    rows = []
    for row in manifest.listed.rows:
        # Manifests are passed around, and the ids reach git.
        if not (is_sound and row.repo in sources and re.fullmatch(_ID, row.id)):
            raise UsageError(f"{spec}: the manifest's list of commits is malformed, at {shown(row.id)}")
        cells = {column: cell for column, cell in zip(columns, row.cells, strict=False) if cell}
        rows.append((Mention("", sources[row.repo], login=None), row.id, cells))
    return _gathered(columns, rows)


def _named(text: str) -> _Named | None:
    found = _SHORT.fullmatch(text) or _COMMIT.fullmatch(text) or _IN_MERGE_REQUEST.fullmatch(text)
    return _Named(found["repo"], found["id"].lower()) if found else None


def _identify(text: str) -> str | None:
    """Long numbers, such as times and issues' ids, are far more often that than ids of commits."""
    named = _named(text)
    if named is None or (named.id.isdecimal() and not named.repo and len(named.id) < 20):
        return None
    return named.id[:7]


def _read(table: ListTable, base: Path, only: Mention | None) -> CommitList:
    kind = Kind(_HEADINGS, _identify)
    of_repos = repo_kind(base)
    chosen_repos = _take_chosen_repos(table, kind)
    id_columns = choose(table, kind, "commit")
    named = [_named(row.cell(id_columns[0])) for row in table.sample if not is_comment(row)]
    are_urls = all(commit.repo for commit in named if commit)
    columns = None if are_urls else _repo_columns(table, of_repos, id_columns, chosen_repos)
    read = [*id_columns[:1], *(columns.addresses[:1] + columns.also_read if columns else [])]
    width = max([len(table.header), *(len(row.cells) for row in table.sample)])
    others = [column for column in range(width) if column not in read]
    headings = list(_distinct(table.title(column) or f"column_{column + 1}" for column in others))
    mentions: dict[tuple[str, ...], Mention] = {}

    def repository(row: Row, commit: _Named) -> Mention:
        addresses = columns.addresses if columns else []
        address = next((column for column in addresses if row.cell(column)), None)
        if commit.repo:
            try:
                return Mention(commit.repo, *parse(commit.repo, base))
            except UsageError as error:
                raise UsageError(f"{table.where(row)}: {error}") from None
        if columns and address is not None:
            return mention_in(table, row, address, columns, base)
        if only and not columns:
            return only
        advice = "" if columns else "; add a column repo, or give that one repository as the source"
        raise UsageError(f"{table.where(row)}: no repository is named for {commit.id}{advice}")

    def rows() -> Iterator[tuple[Mention, str, dict[str, str]]]:
        naming = [*columns.addresses, *columns.also_read] if columns else []
        for number, (row, column) in enumerate(entries(table, kind, id_columns, read, INCLUDES), 1):
            if number > MAX_COMMITS:
                raise UsageError(f"{table.name} lists more than the limit of {MAX_COMMITS:,} commits")
            commit = _commit_in(table, row, column)
            if table.separator and len(row.cells) > (len(table.header) or width):
                raise UsageError(
                    f"{table.where(row)}: it has more cells than the list has columns; "
                    f"put quotes around a value that holds {table.separator!r}"
                )
            spelling = (commit.repo or "", *map(row.cell, naming))
            if spelling not in mentions:
                mentions[spelling] = repository(row, commit)
            cells = {
                heading: _CREDENTIALS.sub("", cell_text(table, row, other))
                for heading, other in zip(headings, others, strict=True)
                if row.cell(other)
            }
            yield mentions[spelling], commit.id, cells

    commit_list = _gathered(headings, rows())
    repeats = len(commit_list.rows) - len({(row.key, row.id) for row in commit_list.rows})
    if repeats:
        say(f"{table.name}: rows that repeat a commit, which is mined once: {repeats:,}.")
    return commit_list


def _take_chosen_repos(table: ListTable, kind: Kind) -> int | None:
    """Of the columns that the user named, leave that of the commits as the table's, and give the other."""
    with_ids = candidates(table, kind)
    table.chosen = next((column for column in table.all_chosen if column in with_ids), None)
    return next((column for column in table.all_chosen if column not in with_ids), None)


def _repo_columns(
    table: ListTable, kind: Kind, id_columns: Sequence[int], chosen: int | None
) -> RepoColumns | None:
    """None if no column seems to name repositories."""
    has_heading = any(kind.rank(title) == 0 for title in table.header) or table.find("owner|org")
    if chosen is None and not has_heading and not candidates(table, kind).keys() - set(id_columns):
        return None
    chosen_ids = table.chosen
    table.chosen = chosen
    columns = repo_columns(table, kind)
    table.chosen = chosen_ids
    return columns


def _commit_in(table: ListTable, row: Row, column: int) -> _Named:
    text = row.cell(column)
    commit = _named(text)
    if commit:
        return commit
    if not text:
        raise UsageError(f"{table.where(row)}: it names no commit")
    if _AS_NUMBER.fullmatch(text):
        cause = "a spreadsheet may have read it as a number; save the column as text"
    else:
        cause = "give one id of 7 digits or more, or a commit's URL"
    raise UsageError(f"{table.where(row)}: {shown(text)} is not a commit: {cause}")


def _distinct(titles: Iterable[str]) -> Iterator[str]:
    """Names for columns of one table. A second `commit` becomes `commit_2`."""
    taken = set(OWN_COLUMNS)
    for title in titles:
        plain = " ".join(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", title).split()) or "column"
        name = plain
        numbers = count(2)
        while name.lower() in taken:
            name = f"{plain}_{next(numbers)}"
        taken.add(name.lower())
        yield name


def _gathered(columns: list[str], rows: Iterable[tuple[Mention, str, dict[str, str]]]) -> CommitList:
    first_mentions: dict[str, Mention] = {}
    ids: dict[str, set[str]] = defaultdict(set)
    listed = []
    for mention, id, cells in rows:
        key = mention.source.key
        if key not in first_mentions or (mention.login and not first_mentions[key].login):
            first_mentions[key] = mention
        ids[key].add(id)
        listed.append(ListedCommit(key, id, cells))
    mentions = [
        Mention("", replace(mention.source, listed=tuple(sorted(ids[key]))), mention.login)
        for key, mention in first_mentions.items()
    ]
    return CommitList(mentions, columns, listed)
