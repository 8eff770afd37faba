"""Tags in the order of their release, and the first that holds each commit.

A release is never later than one that contains it. So a commit's first release is the earliest of its own
and its children's, and a few passes over the history answer `git tag --contains` for every commit.
"""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime

from repomine.dates import moment
from repomine.git import refs
from repomine.git.history import CommitRef
from repomine.history import clocks
from repomine.model.access import Access
from repomine.model.selection import Scope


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
    tagged, made = refs.tag_dates(access.refs), clocks.corrected_history(history, access.is_future)
    possible = {name: date for name, date in tagged.items() if not access.is_future(date)}
    believed = {name: max(possible.get(name, 0), made[id]) for name, id in tags.items()}
    released = _in_order(history, tags, believed, made)
    order = sorted(tags, key=lambda name: (released[name], places[tags[name]], name))

    ranks: dict[str, list[int]] = {}
    for rank, name in enumerate(order):
        ranks.setdefault(tags[name], []).append(rank)
    latest: dict[str, int] = {}
    found: dict[int, Release] = {}
    for id, time, parents in history:
        latest[id] = max((latest.get(parent, -1) for parent in parents), default=-1)
        for rank in ranks.get(id, ()):
            name, previous = order[rank], order[latest[id]] if latest[id] >= 0 else None
            dates = moment(time), moment(tagged.get(name, time))
            found[rank] = Release(name, id, *dates, name in tagged, moment(released[name]), previous)
            latest[id] = rank

    first = {id: own[0] for id, own in ranks.items()}
    for id, _, parents in reversed(history):
        for parent in parents if id in first else ():
            first[parent] = min(first[id], first.get(parent, first[id]))
    for id in filter(first.__contains__, places):
        release = found[first[id]]
        release.lead_days[id] = max(0, released[release.tag] - made[id]) / 86400

    chosen = {commit.id for commit in scope.walk(access, first_parent=False)} if scope.base else places
    return [
        found[at] for at, name in enumerate(order) if tags[name] in chosen and scope.holds(released[name])
    ]


def _in_order(
    history: list[CommitRef], tags: dict[str, str], dates: dict[str, int], made: dict[str, int]
) -> dict[str, int]:
    """A tag that is dated after one that contains it was added in hindsight, so it gets its commit's date."""
    names: dict[str, list[str]] = {}
    for name, id in tags.items():
        names.setdefault(id, []).append(name)
    released: dict[str, int] = {}
    limits: dict[str, float] = {}
    for id, _, parents in reversed(history):
        limit = limits.pop(id, math.inf)
        for name in names.get(id, ()):
            released[name] = dates[name] if dates[name] <= limit else int(min(made[id], limit))
        limit = min([limit, *(released[name] for name in names.get(id, ()))])
        for parent in parents:
            limits[parent] = min(limit, limits.get(parent, limit))
    return released
