"""Tags in the order of their release, and the first that holds each commit.

A release is never later than one that contains it. So a commit's first release is the earliest of its own
and its children's, and a few passes over the history answer `git tag --contains` for every commit.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from repomine.dates import moment
from repomine.git import refs
from repomine.git.history import CommitRef
from repomine.history import clocks
from repomine.model.access import Access
from repomine.model.selection import Scope

_DAY = 86_400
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


def releases(access: Access, scope: Scope) -> list[Release]:
    # As for snapshots, a range without an end ends at the default branch, and no other tag's history counts.
    whole = replace(scope, base=None, tags=()) if scope.base else scope.with_tags()
    history = list(whole.walk(access, first_parent=False))
    places = {commit.id: place for place, commit in enumerate(history)}
    tags = {name: id for name, id in refs.tags(access.refs, scope.tags).items() if id in places}

    tag_dates = refs.tag_dates(access.refs)
    commit_dates = clocks.corrected_history(history, access.is_future)
    possible = {name: date for name, date in tag_dates.items() if not access.is_future(date)}
    believed = {name: max(possible.get(name, 0), commit_dates[id]) for name, id in tags.items()}
    release_dates = _in_order(history, tags, believed, commit_dates)

    # A release's rank is its place in this order.
    order = sorted(tags, key=lambda name: (release_dates[name], places[tags[name]], name))
    ranks: _Ranks = defaultdict(list)
    for rank, name in enumerate(order):
        ranks[tags[name]].append(rank)

    previous_ranks = _previous_ranks(history, ranks)
    found = []
    for rank, name in enumerate(order):
        commit = history[places[tags[name]]]
        found.append(
            Release(
                tag=name,
                commit=commit.id,
                time=moment(commit.time),
                tag_time=moment(tag_dates.get(name, commit.time)),
                annotated=name in tag_dates,
                release_time=moment(release_dates[name]),
                previous=order[previous_ranks[rank]] if rank in previous_ranks else None,
            )
        )

    first_ranks = _first_ranks(history, ranks)
    for commit in history:
        if commit.id in first_ranks:
            release = found[first_ranks[commit.id]]
            waited = max(0, release_dates[release.tag] - commit_dates[commit.id])
            release.lead_days[commit.id] = waited / _DAY

    chosen = {commit.id for commit in scope.walk(access, first_parent=False)} if scope.base else places
    return [
        release for release in found if release.commit in chosen and scope.holds(release_dates[release.tag])
    ]


def _previous_ranks(history: list[CommitRef], ranks: _Ranks) -> dict[int, int]:
    """For each release that contains another, the latest of those."""
    latest_held: dict[str, int] = {}
    previous = {}
    for commit in history:
        latest = max(
            (latest_held[parent] for parent in commit.parents if parent in latest_held), default=None
        )
        for rank in ranks.get(commit.id, ()):
            if latest is not None:
                previous[rank] = latest
            latest = rank
        if latest is not None:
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
    history: list[CommitRef], tags: dict[str, str], tag_dates: dict[str, int], commit_dates: dict[str, int]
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
