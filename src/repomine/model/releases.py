"""Tags in the order of their release, and the first that holds each commit.

A release is never later than one that contains it. So a commit's first release is the earliest of its own
and its children's, and a few passes over the history answer `git tag --contains` for every commit.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain

from repomine.dates import moment
from repomine.git import refs
from repomine.git.history import CommitRef
from repomine.history import clocks
from repomine.history.strata import Strata
from repomine.model.access import Access
from repomine.model.selection import Scope

_DAY = 86_400
_NO_RANK = -1
_Ranks = dict[str, list[int]]
"""The ranks of each tagged commit's releases, in rising order."""


@dataclass
class Release:
    """A tag, with the commits that it was the first to ship.

    tag: the tag's name.
    commit: the id of its commit.
    annotated: whether the tag has a date and a message of its own.
    """

    tag: str
    commit: str
    time: datetime | None
    """The commit's date."""
    tag_time: datetime | None
    """The tag's date as recorded. A lightweight tag has the date of its commit."""
    annotated: bool
    release_time: datetime | None
    """The same as `tag_time`, or the commit's date if the tag's date is impossible."""
    previous: str | None
    """The latest release that it contains."""
    lead_days: dict[str, float] = field(default_factory=dict, repr=False)
    """For each commit that no earlier release holds, the days that it waited for this one."""


class TaggedHistory:
    """The tags of a history, with the commits that they reach."""

    def __init__(self, access: Access, scope: Scope) -> None:
        self._access = access
        self._scope = scope
        # As for snapshots, a range without an end ends at the default branch. No other tag's history counts.
        whole = replace(scope, base=None, tags=()) if scope.base else scope.with_tags()
        self._history = list(whole.walk(access, first_parent=False))
        self._places = {commit.id: place for place, commit in enumerate(self._history)}
        self._tags = {
            name: id for name, id in refs.tags(access.refs, scope.tags).items() if id in self._places
        }
        self._tag_dates = refs.tag_dates(access.refs)
        self._commit_dates = clocks.corrected_history(access.history, self._history, access.is_future)
        possible = {name: date for name, date in self._tag_dates.items() if not access.is_future(date)}
        believed = {
            name: max(possible.get(name, 0), self._commit_dates[id]) for name, id in self._tags.items()
        }
        self._release_dates = _in_order(self._history, self._tags, believed, self._commit_dates)

    @property
    def end(self) -> datetime | None:
        """The date of the last commit or release that the options allow."""
        dates = chain(self._commit_dates.values(), self._release_dates.values())
        last = max((date for date in dates if date <= self._scope.until), default=None)
        return None if last is None else moment(last)

    def releases(self, tags: Iterable[str] | None = None) -> list[Release]:
        """All tags in the order of their release, whatever the dates and the range, or only those named."""
        order = sorted(
            self._tags if tags is None else tags,
            key=lambda name: (self._release_dates[name], self._places[self._tags[name]], name),
        )
        # A release's rank is its place in this order.
        ranks: _Ranks = defaultdict(list)
        for rank, name in enumerate(order):
            ranks[self._tags[name]].append(rank)
        previous = {rank: order[earlier] for rank, earlier in _previous_ranks(self._history, ranks).items()}
        found = [self._release(name, previous.get(rank)) for rank, name in enumerate(order)]
        first_ranks = _first_ranks(self._history, ranks)
        for commit in self._history:
            if commit.id in first_ranks:
                release = found[first_ranks[commit.id]]
                waited = max(0, self._release_dates[release.tag] - self._commit_dates[commit.id])
                release.lead_days[commit.id] = waited / _DAY
        return found

    def chosen(self, releases: Iterable[Release]) -> list[Release]:
        """Those of these releases that lie within the dates and the range."""
        scope = self._scope
        in_range = self._ids(scope) if scope.base else self._places
        return [
            release
            for release in releases
            if release.commit in in_range and scope.holds(self._release_dates[release.tag])
        ]

    def on_branch(self) -> set[str]:
        """The ids of the commits that the branch itself reaches, without any tag."""
        return self._ids(replace(self._scope, base=None, tags=()))

    def between(self, earlier: str | None, later: str) -> Iterator[str]:
        """The ids of the commits that one tag has and another lacks, as in `git rev-list earlier..later`.

        They come in no particular order.
        """
        return self._strata.between(None if earlier is None else self._tags[earlier], self._tags[later])

    @cached_property
    def _strata(self) -> Strata:
        return Strata(self._history, self._tags.values())

    def _ids(self, scope: Scope) -> set[str]:
        return {commit.id for commit in scope.walk(self._access, first_parent=False)}

    def _release(self, name: str, previous: str | None) -> Release:
        commit = self._history[self._places[self._tags[name]]]
        return Release(
            tag=name,
            commit=commit.id,
            time=moment(commit.time),
            tag_time=moment(self._tag_dates.get(name, commit.time)),
            annotated=name in self._tag_dates,
            release_time=moment(self._release_dates[name]),
            previous=previous,
        )


def _previous_ranks(history: list[CommitRef], ranks: _Ranks) -> dict[int, int]:
    """For each release that contains another, the latest of those."""
    latest_held: dict[str, int] = {}
    previous = {}
    for commit in history:
        latest = _NO_RANK
        for parent in commit.parents:
            latest = max(latest, latest_held.get(parent, _NO_RANK))
        for rank in ranks.get(commit.id, ()):
            if latest != _NO_RANK:
                previous[rank] = latest
            latest = rank
        latest_held[commit.id] = latest
    return previous


def _first_ranks(history: list[CommitRef], ranks: _Ranks) -> dict[str, int]:
    """For each commit that is released, the first release that holds it."""
    first = {id: min(own) for id, own in ranks.items()}
    for commit in reversed(history):
        if commit.id in first:
            rank = first[commit.id]
            for parent in commit.parents:
                first[parent] = min(rank, first.get(parent, rank))
    return first


def _in_order(
    history: list[CommitRef], tags: dict[str, str], tag_dates: dict[str, int], commit_dates: Mapping[str, int]
) -> dict[str, int]:
    """A tag that is dated after one that contains it was added in hindsight, so it gets its commit's date."""
    names_by_commit = defaultdict(list)
    for name, id in tags.items():
        names_by_commit[id].append(name)
    released: dict[str, int] = {}
    limits: dict[str, float] = {}  # The date of the earliest release among a commit's descendants.
    for commit in reversed(history):
        limit = limits.pop(commit.id, math.inf)
        parents_limit = limit
        for name in names_by_commit.get(commit.id, ()):
            if tag_dates[name] <= limit:
                released[name] = tag_dates[name]
            else:
                released[name] = int(min(commit_dates[commit.id], limit))
            parents_limit = min(parents_limit, released[name])
        for parent in commit.parents:
            limits[parent] = min(parents_limit, limits.get(parent, math.inf))
    return released
