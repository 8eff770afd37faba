"""What came before a commit: its ancestors' work on the same files, and its author's own.

Only ancestors count. A commit on another branch may be older, but whether a history holds it depends on a
later merge.

A set of commits is an integer with a bit for each, in history order, so that a union or a count costs little.
Each file, subsystem and author has the set of its commits so far, and each commit that of its ancestors. A
metric is then the size of an intersection. Few commits so far are no ancestors, so where a metric needs more
than a size, it starts from the figure for all of them and takes those few away.
"""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from repomine.dates import moment
from repomine.git.history import CommitRef
from repomine.studies.files.renames import Moved, Renames

_DAY = 86_400
_YEAR = 365.25 * _DAY
_DIGITS_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


class Past(NamedTuple):
    """Six of the metrics of Kamei and others (2013), which `Experience` describes."""

    ndev: int
    age: float | None
    nuc: int
    exp: int
    rexp: float
    sexp: int


@dataclass(slots=True)
class _CommitSet:
    """The bits start at the first commit, so that a set takes room only for the time that it spans."""

    first: int
    bits_from_first: int = 0
    authors: set[str] = field(default_factory=set)
    """Of a file's commits."""

    @property
    def bits(self) -> int:
        return self.bits_from_first << self.first

    def add(self, place: int) -> None:
        self.bits_from_first |= 1 << (place - self.first)


def _union(commit_sets: Iterable[_CommitSet]) -> int:
    bits = 0
    for commits in commit_sets:
        bits |= commits.bits
    return bits


class Pasts:
    """Show each commit of the `history` to `add` or to `pass_over`, parents first."""

    def __init__(self, history: Iterable[CommitRef]) -> None:
        self._children_to_come = Counter(parent for commit in history for parent in commit.parents)
        self._reached: dict[str, int] = {}
        """What each commit reaches, for as long as it has a child to come."""
        self._times: list[int] = []
        self._authors: list[str] = []
        self._by_file = Renames[_CommitSet]()
        self._by_subsystem: dict[str, _CommitSet] = {}
        self._by_author: dict[str, _CommitSet] = {}
        self._sorted_times_by_author: dict[str, list[int]] = defaultdict(list)

    def pass_over(self, commit: CommitRef, changes: Sequence[Moved]) -> None:
        """A commit that is nobody's work still links its parents to its children, and renames files."""
        self._enter(commit, author="")
        self._by_file.follow(changes)

    def add(self, commit: CommitRef, author: str, changes: Sequence[Moved], counted: Collection[str]) -> Past:
        """The commit's past, for the paths that are `counted`. It is then part of its descendants' past."""
        place = len(self._times)
        ancestors = self._enter(commit, author)
        time = self._times[place]
        files = self._files(changes, counted, place)
        subsystems = [
            self._by_subsystem.setdefault(name, _CommitSet(place)) for name in set(map(subsystem, counted))
        ]
        authors_commits = self._by_author.setdefault(author, _CommitSet(place))

        to_files = _union(files)
        by_author = authors_commits.bits
        earlier_by_author = by_author & ancestors
        past = Past(
            ndev=self._developers(files, to_files, ancestors),
            age=self._mean_age(files, ancestors, time),
            nuc=(to_files & ancestors).bit_count(),
            exp=earlier_by_author.bit_count(),
            rexp=self._recent_experience(author, by_author ^ earlier_by_author, time),
            sexp=(earlier_by_author & _union(subsystems)).bit_count(),
        )

        for commits in (*files, *subsystems, authors_commits):
            commits.add(place)
        for file in files:
            file.authors.add(author)
        insort(self._sorted_times_by_author[author], time)
        return past

    def _enter(self, commit: CommitRef, author: str) -> int:
        """Give the commit the next place, and return its ancestors."""
        place = len(self._times)
        self._times.append(commit.time if moment(commit.time) else 0)
        self._authors.append(author)
        ancestors = 0
        for parent in commit.parents:
            ancestors |= self._reached.get(parent, 0)
            self._children_to_come[parent] -= 1
            if not self._children_to_come[parent]:
                self._reached.pop(parent, None)
        if self._children_to_come[commit.id]:
            self._reached[commit.id] = ancestors | (1 << place)
        return ancestors

    def _files(self, changes: Sequence[Moved], counted: Collection[str], place: int) -> list[_CommitSet]:
        """The commits of each counted file, under any of its names."""
        files = []
        for change, notes in zip(changes, self._by_file.follow(changes), strict=True):
            if change.path in counted:
                if not notes:
                    notes.append(_CommitSet(place))
                files += notes
        return files

    def _developers(self, files: list[_CommitSet], to_files: int, ancestors: int) -> int:
        """How many persons changed one of the files in one of the ancestors."""
        authors: set[str] = set()
        for file in files:
            authors |= file.authors
        earlier = to_files & ancestors
        elsewhere = to_files ^ earlier
        while elsewhere:
            author = self._authors[elsewhere.bit_length() - 1]
            theirs = self._by_author[author].bits
            if not theirs & earlier:  # They have changed these files only on other branches.
                authors.remove(author)
            elsewhere ^= elsewhere & theirs
        return len(authors)

    def _mean_age(self, files: list[_CommitSet], ancestors: int, now: int) -> float | None:
        """The days since the last ancestor that changed each file. New files have no age."""
        ages = []
        for file in files:
            earlier = file.bits & ancestors
            if earlier:
                last_change = self._times[earlier.bit_length() - 1]
                ages.append(max(0, now - last_change) / _DAY)
        return sum(ages) / len(ages) if ages else None

    def _recent_experience(self, author: str, elsewhere: int, now: int) -> float:
        """A commit of n whole years ago weighs 1 / (n + 1). Those `elsewhere` are no ancestors."""
        counts = _count_by_age(self._sorted_times_by_author[author], now)
        for years, count in _count_by_age(sorted(self._times_of(elsewhere)), now).items():
            counts[years] -= count
        return sum([count / (years + 1) for years, count in counts.items()], 0.0)

    def _times_of(self, commits: int) -> Iterable[int]:
        """The times of a set's commits, newest first, without a loop in Python over its bits.

        The set 0b101100 becomes the flags 1, 0, 1, 1, which choose among the places 5, 4, 3 and 2.
        """
        if not commits:
            return ()
        lowest_bit = commits & -commits
        from_the_oldest = commits >> (lowest_bit.bit_length() - 1)
        flags = f"{from_the_oldest:b}".encode().translate(_DIGITS_AS_FLAGS)
        end = commits.bit_length()
        return compress(reversed(self._times[end - len(flags) : end]), flags)


def _count_by_age(sorted_times: list[int], now: int) -> dict[int, int]:
    """How many of the times lie each number of whole years back. Later times count as this year's."""
    counts = {}
    end = len(sorted_times)
    while end:
        years = max(0, int((now - sorted_times[end - 1]) // _YEAR))
        start = bisect_right(sorted_times, now - (years + 1) * _YEAR, hi=end - 1)
        counts[years] = end - start
        end = start
    return counts


def subsystem(path: str) -> str:
    """The folder at the top. Files beside those folders make one more."""
    return path.partition("/")[0] if "/" in path else ""
