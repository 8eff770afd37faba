"""A repository's objects together with its index."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, cast

from repomine.git import history
from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.git.store import Store
from repomine.history.index import Fact, Index, Tier

_Answer = TypeVar("_Answer")


@dataclass
class HistoryReader:
    store: Store
    index: Index
    short_walks: dict[tuple[str, bool], list[CommitRef]] = field(default_factory=dict)
    """Those that are too short to be worth a file."""

    def facts(
        self,
        tier: Tier[Fact],
        keys: Sequence[bytes],
        work_out: Callable[[list[int]], Sequence[Fact | GitError]],
    ) -> list[Fact | GitError]:
        return self.index.facts(self.store, tier, keys, work_out)

    def remembered(self, kind: str, question: Hashable, work_out: Callable[[], _Answer]) -> _Answer:
        """An answer about a whole history, which a slot's later jobs get too. Nobody may change it."""
        last_question, answer = self.index.at_hand.get(kind, (None, None))
        if last_question != question:
            answer = work_out()
            self.index.at_hand[kind] = question, answer
        return cast(_Answer, answer)

    @property
    def shallow(self) -> frozenset[str]:
        """The commits that git shows without parents. History that is yet to be fetched is no such cut."""
        return frozenset() if self.store.lacks_history else self._cuts

    @cached_property
    def _cuts(self) -> frozenset[str]:
        file = self.store.shallow_file
        return frozenset(file.read_text().split() if file.exists() else ())

    def as_blamed(self, commits: Sequence[CommitRef]) -> list[CommitRef]:
        """Git shows a cut as a first commit, and so does blame."""
        return [commit._replace(parents=()) if commit.id in self.shallow else commit for commit in commits]

    def cut_parents(self, commit: str) -> tuple[str, ...]:
        """The parents that the repository lacks, if its history is cut at this commit."""
        return history.recorded_parents(self.store, commit) if commit in self.shallow else ()


def sure(fact: Fact | GitError) -> Fact:
    """The fact, or its error raised."""
    if isinstance(fact, GitError):
        raise fact
    return fact
