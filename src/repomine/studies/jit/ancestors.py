"""What came before a commit: its ancestors' work on the same files, and its author's own.

A set of commits is an integer with a bit for each, in history order, so that a union or a count costs little.
Only ancestors count. A commit on another branch may be older, but whether a history holds it depends on a
later merge.
"""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from repomine.dates import moment
from repomine.git.history import CommitRef
from repomine.studies.files.renames import Moved, Renames

_DAY = 86_400
_YEAR = 365.25 * _DAY
_BITS = bytes.maketrans(b"01", b"\0\1")


class Past(NamedTuple):
    """Six of the metrics of Kamei and others (2013)."""

    ndev: int
    age: float | None
    nuc: int
    exp: int
    rexp: float
    sexp: int


@dataclass(slots=True)
class _Commits:
    """The bits start at the first commit, so that a set takes room only for the time that it spans."""

    first: int
    bits: int = 0
    authors: set[Hashable] = field(default_factory=set)

    def add(self, place: int) -> None:
        self.bits |= 1 << (place - self.first)


def _union(sets: Iterable[_Commits]) -> int:
    bits = 0
    for it in sets:
        bits |= it.bits << it.first
    return bits


class Pasts:
    """`parents` has those of each commit of a history. Show each commit to `add`, parents first."""

    def __init__(self, parents: Iterable[Sequence[str]]) -> None:
        self._children = Counter(parent for some in parents for parent in some)
        self._reached: dict[str, int] = {}
        """What each commit reaches, for as long as it has a child to come."""
        self._times: list[float] = []
        self._authors: list[Hashable] = []
        self._files = Renames[_Commits]()
        self._subsystems: dict[str, _Commits] = {}
        self._by_author: dict[Hashable, _Commits] = {}
        self._author_times: dict[Hashable, list[float]] = defaultdict(list)

    def add(
        self, commit: CommitRef, author: Hashable | None, changes: Sequence[Moved], counted: Collection[str]
    ) -> Past:
        """The commit's past, for the paths that are `counted`. Without an `author`, it only renames files."""
        place, before, time = len(self._times), 0, commit.time if moment(commit.time) else 0
        for parent in commit.parents:
            self._children[parent] -= 1
            before |= self._reached.get(parent, 0) if self._children[parent] else self._reached.pop(parent, 0)
        if self._children[commit.id]:
            self._reached[commit.id] = before | 1 << place
        self._times.append(time)
        self._authors.append(author)
        histories = self._files.follow(changes)
        if author is None:
            return Past(0, None, 0, 0, 0.0, 0)
        files = []
        for change, notes in zip(changes, histories, strict=True):
            if change.path in counted:
                notes[:] = notes or [_Commits(place)]
                files += notes
        subsystems = [
            self._subsystems.setdefault(it, _Commits(place)) for it in set(map(_subsystem, counted))
        ]
        own = self._by_author.setdefault(author, _Commits(place))
        written = _union([own])
        earlier = written & before
        past = Past(
            *self._of_files(files, before, time),
            earlier.bit_count(),
            self._recent(self._author_times[author], written ^ earlier, time),
            (earlier & _union(subsystems)).bit_count(),
        )
        for it in (*files, *subsystems, own):
            it.add(place)
        for it in files:
            it.authors.add(author)
        insort(self._author_times[author], time)
        return past

    def _of_files(self, files: list[_Commits], before: int, time: float) -> tuple[int, float | None, int]:
        everything = _union(files)
        earlier = everything & before
        authors, aside = len(set[Hashable]().union(*(it.authors for it in files))), everything ^ earlier
        while aside:
            theirs = _union([self._by_author[self._authors[aside.bit_length() - 1]]])
            authors -= not theirs & earlier
            aside ^= aside & theirs
        lasts = [last - 1 for it in files if (last := (it.bits << it.first & before).bit_length())]
        ages = [max(0, time - self._times[last]) / _DAY for last in lasts]
        return authors, sum(ages) / len(ages) if ages else None, earlier.bit_count()

    def _recent(self, times: list[float], aside: int, now: float) -> float:
        """A commit of n whole years ago weighs 1 / (n + 1). `aside` are among `times`, but do not count."""
        digits, end = f"{aside:b}".rstrip("0").encode().translate(_BITS), aside.bit_length()
        others = compress(reversed(self._times[end - len(digits) : end]), digits)
        years = _by_years(times, now) - _by_years(sorted(others), now)
        return sum((count / (year + 1) for year, count in years.items()), 0.0)


def _by_years(times: list[float], now: float) -> Counter[int]:
    years, end = Counter[int](), len(times)
    while end:
        year = max(0, int((now - times[end - 1]) // _YEAR))
        start = bisect_right(times, now - (year + 1) * _YEAR, hi=end - 1)
        years[year], end = end - start, start
    return years


def _subsystem(path: str) -> str:
    """The folder at the top. Files beside those folders make one more."""
    return path.partition("/")[0] if "/" in path else ""
