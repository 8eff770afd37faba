"""The repositories of an earlier run, at the commits that it mined."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from repomine.errors import UsageError
from repomine.sources.address import is_repository, local, parse, shown
from repomine.sources.source import Archive, Source

FORMAT = 1

_SIGNED_WITHIN = 256
"""The bytes within which a manifest names the release that wrote it."""
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REF_NAME = re.compile(r"[^\x00-\x1f-][^\x00-\x1f]*")
"""It holds no control character, and does not start like an option."""


class PinnedArchive(msgspec.Struct):
    location: str
    version: str | None
    date: datetime | None
    sha256: str | None
    """Null if it could not be had. The repository's `refs` have it too, and there it binds."""


class Repository(msgspec.Struct):
    name: str
    location: str
    commit: str | None = None
    refs: dict[str, str] = {}
    fanned_out: bool = False
    """A task yielded it."""
    pinned_at: datetime | None = None
    branch: str | None = None
    """What was checked out in a local repository, or else the ref or id that its address pointed to."""
    repomine: str | None = None
    """The release that made its rows."""
    archives: list[PinnedArchive] | msgspec.UnsetType = msgspec.UNSET

    @property
    def addressed(self) -> str | None:
        """The ref or id that its address chose in place of the default branch."""
        return None if self.location.startswith("/") else self.branch


class ListedRow(msgspec.Struct, array_like=True):
    repo: str
    id: str
    """In lower case, and perhaps abbreviated."""
    cells: list[str | None]


class ListedTable(msgspec.Struct):
    """A list of commits, with the headings of its other columns."""

    columns: list[str]
    rows: list[ListedRow]


class Pins(msgspec.Struct, kw_only=True):
    """The part of a manifest that makes it a source. `results.manifest.Manifest` adds the rest."""

    format: int = FORMAT
    repomine: str
    finished: datetime | None = None
    pinned: tuple[str, ...] = ()
    """The prefixes under which each repository's `refs` are complete."""
    listed: ListedTable | None = None
    """The list of commits that the run was given."""
    repositories: list[Repository]


_Part = TypeVar("_Part", bound=Pins)


def is_manifest(document: Any) -> bool:
    return isinstance(document, dict) and "repomine" in document and "format" in document


def checked(document: Any, part: type[_Part]) -> _Part:
    """A manifest's JSON as `Pins`, or as a class that has more of it."""
    if not is_manifest(document):
        raise UsageError("it is not a repomine manifest")
    if document["format"] != FORMAT:
        raise UsageError(
            f"the manifest has format {document['format']!r:.20}, and this repomine reads format {FORMAT}; "
            f"install repomine {document['repomine']!s:.20} or later"
        )
    try:
        manifest = msgspec.convert(document, part)
        msgspec.json.encode(manifest)  # JSON can spell text that cannot be stored.
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise UsageError(f"the manifest is malformed: {error}") from None
    return manifest


def pinned(document: Any) -> list[Source]:
    """Leaves out the repositories that a task yielded, since it will yield them again."""
    pins = checked(document, Pins)
    return [_source(entry, pins) for entry in pins.repositories if not entry.fanned_out]


def at(path: Path) -> Pins | None:
    """The manifest in this file or folder, if it is a sound one."""
    try:
        file = path / "manifest.json" if path.is_dir() and not is_repository(str(path)) else path
        if not file.is_file():  # A pipe can be read only once.
            return None
        with file.open("rb") as content:
            start = content.read(_SIGNED_WITHIN)
            if not (start.startswith(b"{") and b'"repomine"' in start):
                return None
            return checked(msgspec.json.decode(start + content.read()), Pins)
    except (OSError, ValueError, UsageError):
        return None


def sources_beside(table: Path | None) -> dict[str, Source]:
    """The repositories of the run whose folder holds this file, by name.

    The column `repo` does not tell how a repository was reached, as by SSH, but the manifest does.
    """
    pins = at(table.parent) if table else None
    return {entry.name: unpinned(entry) for entry in pins.repositories} if pins else {}


def pinned_archives(source: Source, pin: dict[str, str]) -> list[PinnedArchive]:
    from repomine.git.refs import archive_digests  # To read a manifest takes nothing of git.

    digests = archive_digests(pin)
    return [
        PinnedArchive(
            location=archive.location,
            version=archive.tag or None,
            date=None if archive.time is None else datetime.fromtimestamp(archive.time, UTC),
            sha256=digests.get(archive.tag),
        )
        for archive in source.archives
    ]


def _of_archives(name: str, recorded: list[PinnedArchive]) -> Source:
    from repomine.sources.archives import addresses, succession

    archives = []
    for archive in recorded:
        location, _ = addresses.located(archive.location, base=None)
        if len(recorded) == 1 and archive.version is None:
            return addresses.of_location(location)
        is_dated = archive.date and archive.date.tzinfo and archive.date.timestamp() >= 0
        if not (archive.version and archive.date and is_dated):
            raise UsageError(f"{shown(name)} has an archive with a malformed version or date")
        archives.append(Archive(location, succession.tag_of(archive.version), int(archive.date.timestamp())))
    return succession.history(name, archives)


def unpinned(entry: Repository) -> Source:
    if entry.archives:
        source = _of_archives(entry.name, entry.archives)
    elif entry.location.startswith("/"):
        source = local(entry.location)
    else:
        source, _ = parse(entry.location)
    revisions = (entry.addressed,) if entry.addressed else ()
    return msgspec.structs.replace(source, name=entry.name, revisions=revisions)


def _source(entry: Repository, pins: Pins) -> Source:
    source = unpinned(entry)
    refs = entry.refs
    if not refs and entry.commit:
        refs = {"HEAD": entry.commit}
    if not refs:
        return source
    # Manifests are passed around, and these strings reach git's arguments and input.
    for name, target in refs.items():
        if not (_OBJECT_ID.fullmatch(target) and _REF_NAME.fullmatch(name)):
            raise UsageError(f"{shown(entry.name)} has a malformed pin: {shown(name)} at {shown(target)}")
    when = entry.pinned_at or pins.finished
    pinned_at = int(when.timestamp()) if when else None
    return msgspec.structs.replace(source, refs=refs, whole=pins.pinned, pinned_at=pinned_at, revisions=())
