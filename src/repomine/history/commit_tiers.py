"""Facts about single commits, which any process can work out ahead of a pass over history.

A pass such as blame's must go in order, but most of its cost is in facts that need no other commit. Before
it starts, it calls `announce` with the tiers and the commits that it will read. By itself that does nothing,
and the pass works the facts out as it goes. But whoever runs it may be `listening`, and can have the index
filled on all cores first. See `execution/filling.py`.

To add a tier, make a `CommitTier`, announce it, and list it in `TIERS` there.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic

from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.history.index import Fact, Tier, commit_keys
from repomine.history.reader import HistoryReader


@dataclass(frozen=True)
class CommitTier(Generic[Fact]):
    """A tier of the index with one fact for each commit and its parents."""

    name: str
    """What stands for it between processes."""
    tier: Tier[Fact]
    work_out: Callable[[HistoryReader, Sequence[CommitRef]], Sequence[Fact | GitError]]
    variant: str = ""
    """Enters the keys, so that facts which were made with different flags can share a tier."""

    def keys(self, commits: Sequence[CommitRef]) -> list[bytes]:
        return commit_keys([(commit.id, *commit.parents, self.variant) for commit in commits])

    def facts(self, reader: HistoryReader, commits: Sequence[CommitRef]) -> list[Fact | GitError]:
        def work_out_some(places: list[int]) -> Sequence[Fact | GitError]:
            return self.work_out(reader, [commits[place] for place in places])

        return reader.facts(self.tier, self.keys(commits), work_out_some)


Listener = Callable[[HistoryReader, Sequence[CommitTier[Any]], Sequence[CommitRef]], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(reader: HistoryReader, tiers: Sequence[CommitTier[Any]], commits: Sequence[CommitRef]) -> None:
    """Say that these facts are about to be read. A listener may raise, to end the task for now."""
    listener = _listener.get()
    if listener:
        listener(reader, tiers, commits)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear what is announced in this thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
