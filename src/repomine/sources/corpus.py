"""From SOURCE arguments to repositories and searches."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import Any

from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.sources.address import (
    ARCHIVE_MARK,
    SEARCH_PREFIXES,
    is_repository,
    local,
    names_archive,
    page_revision,
    parse,
    shown,
)
from repomine.sources.lists.text import split_choices
from repomine.sources.notes import silenced
from repomine.sources.source import CommitList, Corpus, Frame, Login, Mention, Search, Source

_LIST_NAME = re.compile(r"\.(txt|csv|tsv|json|jsonl|ndjson|lst|list|gz|xlsx?|ods|parquet)$", re.IGNORECASE)
_DEFAULT_BRANCH = "HEAD"


def resolve(specs: Iterable[Any], quiet: bool = False) -> Corpus:
    """Each repository once, in the order and spelling of its first mention.

    A spec is a string, a path, a search, a table with the column `repo`, or a `CommitList`.
    """
    with silenced(quiet):
        return _resolve(specs)


def _resolve(specs: Iterable[Any]) -> Corpus:
    sources: dict[str, Source] = {}
    searches: dict[str, Search] = {}
    logins: dict[str, Login] = {}
    for spec in specs:
        if isinstance(spec, str) and spec.lower().startswith(SEARCH_PREFIXES):
            from repomine.sources.forges.searches import from_spec

            spec = from_spec(spec)
        if isinstance(spec, str | os.PathLike | Frame | CommitList):
            for text, source, login in _mentions(spec):
                revision = None if source.local or source.archives else page_revision(text)
                if revision:
                    source = replace(source, revisions=(revision,))
                known = sources.get(source.key)
                sources[source.key] = _merged(known, source, login) if known else source
                if login:
                    logins[source.key] = _joined(logins.get(source.key), login, source)
        elif hasattr(spec, "pages"):
            searches.setdefault(spec.spec, spec)
        else:
            raise UsageError(f"a source is a string, a path, a search or a table, not {type(spec).__name__}")
    _check_names(sources.values())
    return Corpus(sources=list(sources.values()), searches=list(searches.values()), logins=logins)


def _joined(first: Login | None, second: Login, source: Source) -> Login:
    """The credentials of two mentions of one repository."""
    addresses = first.addresses if first else {}
    if any(addresses.get(tag, address) != address for tag, address in second.addresses.items()):
        raise UsageError(
            f"two addresses of {source.name} differ only in what may be a secret. "
            "If they are one archive, give one. "
            "If not, give each a name of its own, in a list with the columns name, version, date and url"
        )
    return replace(second, addresses=addresses | second.addresses)


def _check_names(sources: Collection[Source]) -> None:
    """A list of versions may give any name, and rows are told apart by it."""
    projects = {source.name for source in sources if source.has_versions}
    for source in sources:
        if source.name in projects and not source.has_versions:
            raise UsageError(
                f"{source.name} is both a repository and a name in a list of versions; rename it"
            )


def check_revisions(corpora: Iterable[Corpus], ends: Collection[str]) -> None:
    """Refuse an address whose branch the rest of the workflow contradicts.

    `ends` are the branches, and the ends of ranges, that its steps read.
    """
    known: dict[str, tuple[str, ...]] = {}
    for source in (source for corpus in corpora for source in corpus.sources):
        if known.setdefault(source.key, source.revisions) != source.revisions:
            raise UsageError(
                f"the addresses of {source.name} differ in their branch, but a run pins it once. "
                "Give the same address everywhere, and choose with branch= in each step"
            )
        for revision, end in product(source.revisions, sorted(ends)):
            is_the_same = f"{_short(revision)}/".startswith(f"{_short(end)}/")
            if _DEFAULT_BRANCH not in (revision, end) and not is_the_same:
                raise UsageError(
                    f"the address of {source.name} points to {shown(_short(revision))}, but --branch or "
                    f"--range chooses {shown(end)}. Drop the option, or end the address after the name"
                )


def _short(revision: str) -> str:
    return re.sub(r"^(refs/)?(heads|tags)/", "", revision)


def _mentions(spec: str | os.PathLike[str] | Frame | CommitList) -> Iterator[Mention]:
    """Those of a list, a table or a run's folder, or else the one of the argument itself."""
    if isinstance(spec, CommitList):
        yield from spec.mentions
        return
    if isinstance(spec, Frame):
        from repomine.sources.lists.repositories import read_frame

        yield from read_frame(spec.rows)
        return
    text = os.fspath(spec)
    path = os.path.expanduser(text)
    if os.path.isdir(path):
        manifest = os.path.join(path, "manifest.json")
        if not is_repository(path) and os.path.isfile(manifest):
            path = manifest
    if names_archive(path, base=None):
        if "/" not in path and not os.path.exists(path.removesuffix(ARCHIVE_MARK)):
            raise UsageError(f"there is no archive {shown(text)}")
        yield Mention(text, *parse(path if isinstance(spec, str) else os.path.abspath(path)))
        return
    file, _ = split_choices(path)
    # A linked work tree's `.git` is a file.
    if os.path.exists(file) and not os.path.isdir(file) and os.path.basename(file) != ".git":
        from repomine.sources.lists.repositories import read_list

        yield from read_list(path)
    elif not os.path.exists(path) and _looks_like_list(text):
        hint = f"; for a repository of that name, write github.com/{text}" if _is_short(text) else ""
        raise UsageError(f"there is no list file {shown(text)}{hint}")
    elif isinstance(spec, str):
        source, login = parse(text)
        yield Mention(text, source, login)
    else:
        yield Mention(text, local(path), login=None)


def _looks_like_list(text: str) -> bool:
    name, _, _ = text.partition("#")
    is_address = re.match(r"[^/]*:|\w[\w.-]*\.[a-z]{2,}/.*/", name)
    return bool(_LIST_NAME.search(name)) and not is_address


def _is_short(text: str) -> bool:
    """Whether it could be `owner/name`."""
    return bool(re.fullmatch(r"[\w-]+/[\w.-]+", text))


def _merged(first: Source, second: Source, second_login: Login | None) -> Source:
    """Two mentions of one repository."""
    first_refs = first.refs or {}
    second_refs = second.refs or {}
    if any(first_refs[name] != second_refs[name] for name in first_refs.keys() & second_refs.keys()):
        raise UsageError(f"{first.name} is pinned to different commits by two manifests; give one of them")
    revisions: set[str] = set()
    if first.revisions or second.revisions:
        revisions = {*(first.revisions or [_DEFAULT_BRANCH]), *(second.revisions or [_DEFAULT_BRANCH])}
    if revisions and (first_refs or second_refs):
        raise UsageError(f"{first.name} is pinned by a manifest, and its address names a branch; give one")
    if first.has_versions and first.archives != second.archives:
        from repomine.sources.archives.succession import history

        if first.refs or second.refs:
            raise UsageError(
                f"{first.name} has other versions in a manifest than elsewhere; give one of them"
            )
        return history(first.name, first.archives + second.archives)
    return replace(
        first,
        # Credentials hold for the URL that they were typed into, and for no other scheme.
        location=second.location if second_login else first.location,
        size=first.size or second.size,
        commits=first.commits or second.commits,
        refs=first_refs | second_refs or None,
        whole=tuple(sorted({*first.whole, *second.whole})),
        listed=tuple(sorted({*first.listed, *second.listed})),
        revisions=tuple(sorted(revisions)),
    )
