"""What keeping a tracker's copy up to date needs of a service."""

from collections.abc import Generator, Iterator
from typing import NamedTuple, Protocol

from repomine.sources.forges.trackers.records import Issue, RecordKind
from repomine.sources.source import Wait

PAGE = 100
"""The most that either service gives in one page."""


class TrackerSubject(NamedTuple):
    """What is read of a repository's tracker. Each subject has its own copy, so none can leak to another."""

    kind: RecordKind
    confidential: bool = False
    """Whether GitLab's confidential issues and internal notes belong to it."""


class Stub(NamedTuple):
    """An issue or pull request, as far as a listing tells."""

    number: int
    updated: float
    handle: str
    """What the service finds the rest by."""


class StubPage(NamedTuple):
    """One page of a listing."""

    stubs: list[Stub]
    cursor: str | None
    """None on the last page."""
    total: int | None
    """Of the whole tracker, where the service says it."""
    time: float
    has_blanks: bool = False
    """Whether the service failed to name some of its entries."""


class FetchedRecord(NamedTuple):
    """What became of a stub."""

    stub: Stub
    time: float
    """The server's, before it was read."""
    record: Issue | None = None
    problem: str | None = None
    """Why the record is missing or lacks something."""
    denied: tuple[str, ...] = ()
    """If the problem is a permission that the token lacks, the columns that it touches."""
    is_stopgap: bool = False
    """The record lacks a whole part, so an older one is better."""
    is_confidential: bool = False
    """It is left out for that reason."""
    internal_notes: int = 0
    """How many of its notes are left out for that reason."""

    @property
    def is_gone(self) -> bool:
        """It has been deleted or transferred."""
        return not (self.record or self.problem or self.is_confidential)


class Tracker(Protocol):
    """One repository's issues, or its pull requests. Its methods raise `UsageError`."""

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, StubPage]:
        """A page: the oldest first, or `by_change`, the last changed first."""

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        """In the order given, with nested pages to their end."""

    def counts(self, count: int, last: StubPage) -> Generator[Wait, None, bool]:
        """Whether the service has just so many."""
