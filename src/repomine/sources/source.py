"""What a source of repositories gives the runtime."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec import Struct


class Archive(Struct, frozen=True, omit_defaults=True):
    """A zip or tar archive, which becomes one commit."""

    location: str
    """An HTTP URL without secrets, or an absolute path."""
    tag: str = ""
    """From a list of versions: the version, as its tag is named."""
    time: int | None = None
    """From a list of versions: its date, in seconds since 1970."""

    @property
    def is_file(self) -> bool:
        return self.location.startswith("/")


class Shortfall(Struct, frozen=True):
    """What was amiss with a repository's archives, though the repository could be made. It is a failure."""

    reason: str
    is_lasting: bool = False
    lacks_rows: bool = True


class Source(Struct, frozen=True, omit_defaults=True):
    """One repository. It holds no secret, so it can be stored and sent to workers."""

    key: str
    """Equal for all spellings of one repository: host and whole path, or the real local path."""
    name: str
    """The `repo` column: `github.com/pallets/flask`, or an absolute path."""
    location: str
    """The URL to fetch, or the absolute path to read in place."""
    local: bool = False
    size: int | None = None
    """A hint of the clone's bytes."""
    commits: int | None = None
    """A hint of the history's length."""
    refs: dict[str, str] | None = None
    """From a manifest: the object ids to mine, by `HEAD`, full ref name or revision."""
    whole: tuple[str, ...] = ()
    """The prefixes, such as `refs/tags/`, under which `refs` has all that there were."""
    pinned_at: int | None = None
    """When `refs` were pinned, in seconds since 1970."""
    listed: tuple[str, ...] = ()
    """From a list of commits: its ids for this repository, sorted, in lower case and perhaps abbreviated."""
    archives: tuple[Archive, ...] = ()
    """What it is made from, if not from git: one archive, or one for each version."""
    revisions: tuple[str, ...] = ()
    """From each address of a page in a browser: the branch, tag or commit, perhaps with a path after it."""

    @property
    def has_versions(self) -> bool:
        return bool(self.archives and self.archives[0].tag)


class Gap(Struct, frozen=True):
    """Repositories that a search could not list."""

    search: str
    reason: str


class SearchPage(Struct, frozen=True):
    """Some results of a search. `cursor` resumes after them, and is None on the last page."""

    sources: list[Source]
    gaps: list[Gap]
    cursor: str | None


class Wait(Struct, frozen=True):
    """The search needs a pause, which its caller shows and makes."""

    seconds: float
    reason: str


class Search(Protocol):
    @property
    def spec(self) -> str:
        """The search as typed, such as `github:language:go`."""

    def pages(self, cursor: str | None = None) -> Iterator[SearchPage | Wait]:
        """Raises `UsageError` when the service refuses the search or stays out of reach."""


class Login(Struct, frozen=True):
    user: str
    secret: str
    addresses: dict[str, str] = {}
    """For archives, in place of those two: each whole address that holds a secret, by `Archive.tag`."""

    def __repr__(self) -> str:
        return "Login(...)"


class Mention(NamedTuple):
    """A repository, as an argument or a list names it."""

    text: str
    source: Source
    login: Login | None
    """The credentials that were typed into its address."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A table in memory, given as a source."""

    rows: object


class ListedCommit(NamedTuple):
    """A row of a list of commits."""

    key: str
    """Its repository's."""
    id: str
    cells: dict[str, str]
    """The filled ones of the list's other columns, by heading."""


@dataclass(frozen=True, eq=False, repr=False)
class CommitList:
    mentions: list[Mention]
    """Each repository once, with its ids."""
    columns: list[str]
    """The headings of the other columns."""
    rows: list[ListedCommit]


class Corpus(Struct):
    """What a user's SOURCE arguments stand for."""

    sources: list[Source]
    """Each repository once."""
    searches: list[Search]
    logins: dict[str, Login]
    """Credentials that were typed into URLs, by `Source.key`. They are kept in memory only."""
