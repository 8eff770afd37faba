"""When commits were really made, as far as their order can tell.

A commit is made after its parent, so along a first-parent line true dates never fall. The longest run
of dates in order is therefore trusted, and each other commit lies between its trusted neighbours.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count, takewhile

from repomine.git.history import CommitRef
from repomine.history import walks
from repomine.history.reader import HistoryReader

UNSET = 365 * 86400
"""An earlier date, one in 1970, comes from a clock that was never set."""
_SKEW = 86400
"""What a clock that is merely fast, slow or in the wrong zone can be off by."""


def corrected(dates: Sequence[int], is_future: Callable[[int], bool], parent: int | None = None) -> list[int]:
    """The dates of a line of commits, oldest first, changed where needed so that they never fall.

    `parent` is the corrected date of the commit that the line starts from. A commit that is not trusted
    gets the date of the next trusted one, so that its files never appear too early. It gets that of the
    one before if it is within a day of it, or if no trusted one follows.
    """
    earliest = UNSET if parent is None else parent
    if dates and dates[0] >= earliest and list(dates) == sorted(dates) and not is_future(dates[-1]):
        return list(dates)
    possible = [place for place, date in enumerate(dates) if date >= earliest and not is_future(date)]
    trusted = [possible[number] for number in _longest_run([dates[place] for place in possible])]
    if not trusted:
        return [dates[-1] if parent is None else parent for _ in dates]
    found: list[int] = []
    before = parent
    for place in trusted:
        for date in dates[len(found) : place]:
            if before is None or abs(date - before) > _SKEW:
                before = dates[place]
            found.append(before)
        before = dates[place]
        found.append(before)
    after_the_last_trusted = len(dates) - len(found)
    return found + [found[-1]] * after_the_last_trusted


def corrected_history(
    reader: HistoryReader, commits: Sequence[CommitRef], is_future: Callable[[int], bool]
) -> Mapping[str, int]:
    """The corrected date of each commit of a history with branches, which is given parents first."""
    latest_first = sorted([commit.time for commit in commits], reverse=True)
    future = frozenset(takewhile(is_future, latest_first))
    question = walks.digest(commits), future
    return reader.remembered("dates", question, partial(_line_by_line, commits, future.__contains__))


def _line_by_line(commits: Sequence[CommitRef], is_future: Callable[[int], bool]) -> dict[str, int]:
    """The longest first-parent line is judged first, and then each other from where it forks off."""
    ids = [commit.id for commit in commits]
    place_of = dict(zip(ids, count()))
    outside = len(commits)
    parents = [place_of.get(commit.parents[0], outside) if commit.parents else outside for commit in commits]
    depths = [0] * (outside + 1)
    for place, parent in enumerate(parents):
        depths[place] = depths[parent] + 1
    ends = sorted(set(range(outside)).difference(parents))
    dates: dict[int, int] = {}
    for place in sorted(ends, key=depths.__getitem__, reverse=True):
        line = []
        while place != outside and place not in dates:
            line.append(place)
            place = parents[place]
        line.reverse()
        found = corrected([commits[member].time for member in line], is_future, dates.get(place))
        dates.update(zip(line, found, strict=True))
    return dict(zip(map(ids.__getitem__, dates), dates.values(), strict=True))


def _longest_run(dates: Sequence[int]) -> list[int]:
    """The places of a longest subsequence that never falls; of several, one that spans the least time.

    This is patience sorting. Pile k has the places at which a longest run has k + 1 dates. Down a pile
    the dates fall, and so do the starts of their runs, so the first that fits has the latest start.
    """
    piles: list[list[int]] = []
    last_dates: list[int] = []
    predecessors: list[int | None] = []
    starts: list[int] = []
    for place, date in enumerate(dates):
        length = bisect_right(last_dates, date)
        previous = None
        if length:
            pile = piles[length - 1]
            fitting = bisect_left(pile, -date, key=lambda other: -dates[other]) if len(pile) > 1 else 0
            previous = pile[fitting]
        predecessors.append(previous)
        starts.append(date if previous is None else starts[previous])
        if length == len(piles):
            piles.append([place])
            last_dates.append(date)
        else:
            piles[length].append(place)
            last_dates[length] = date
    run: list[int] = []
    last = min(piles[-1], key=lambda end: dates[end] - starts[end]) if piles else None
    while last is not None:
        run.append(last)
        last = predecessors[last]
    return run[::-1]
