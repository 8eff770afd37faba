"""What keeping a tracker's copy up to date needs of a service."""

from collections.abc import Generator, Iterator
from typing import NamedTuple, Protocol

from repomine.sources.forges.trackers.records import Issue
from repomine.sources.model import Wait

PAGE = 100


class Stub(NamedTuple):
    """An issue or pull request, as far as a listing tells."""

    number: int
    updated: float
    handle: str
    """What the service finds the rest by."""


class Listing(NamedTuple):
    stubs: list[Stub]
    cursor: str | None
    """None on the last page."""
    total: int | None
    """Of the whole tracker, where the service says it."""
    time: float


class FetchedRecord(NamedTuple):
    """With neither a record nor a problem, it has been deleted or transferred."""

    stub: Stub
    record: Issue | None
    problem: str | None
    time: float
    """The server's, before it was read."""


class Tracker(Protocol):
    """One repository's issues, or its pull requests. Its methods raise `UsageError`."""

    def listing(self, by_change: bool, cursor: str | None) -> Generator[Wait, None, Listing]:
        """A page: the oldest first, or `by_change`, the last changed first."""

    def fetch(self, stubs: list[Stub]) -> Iterator[Wait | list[FetchedRecord]]:
        """In the order given, with nested pages to their end."""

    def counts(self, count: int, last: Listing) -> Generator[Wait, None, bool]:
        """Whether the service has just so many."""
