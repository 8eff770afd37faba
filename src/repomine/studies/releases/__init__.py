"""Each tag with what it brought, and each commit with the first release that held it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import repomine as rm


@dataclass
class Contribution:
    counts: bool
    """Whether it changes a file of those that were asked for."""
    added: int
    deleted: int


@dataclass
class ReleaseRow:
    tag: str
    commit: str
    time: datetime | None
    tag_time: datetime | None
    previous: str | None
    commits: int
    authors: int
    added: int
    deleted: int
    annotated: bool
    release_time: datetime | None
    incomplete: bool


@dataclass
class Shipped:
    commit: str | None
    time: datetime | None
    tag: str | None
    lead_days: float | None


def weigh(options: rm.SnapshotOptions, commit: rm.Commit) -> Iterator[Contribution]:
    changes = [] if commit.is_merge else list(filter(options.keeps_change, commit.changes()))
    added, deleted = sum(it.added or 0 for it in changes), sum(it.deleted or 0 for it in changes)
    yield Contribution(bool(changes) or not options.path, added, deleted)


def ship(
    options: rm.SnapshotOptions, corrections: rm.Corrections, repo: rm.Repo, work: rm.Ordered[Contribution]
) -> Iterator[ReleaseRow | Shipped]:
    releases, people = repo.releases(**options.scope), repo.people(corrections, **tagged(options))
    first = {commit: release for release in releases for commit in release.lead_days}
    weighed = {at.commit: row for at, row in work}
    shows_unreleased = not (options.since or options.until or options.range)
    for at in [*(at for at, row in work if row.counts), *(at for at in work.gaps if at.commit)]:
        if at.commit in first:
            yield Shipped(at.commit, at.time, first[at.commit].tag, first[at.commit].lead_days[at.commit])
        elif shows_unreleased:
            yield Shipped(at.commit, at.time, None, None)
    for it in releases:
        commits = [commit for commit in it.lead_days if commit not in weighed or weighed[commit].counts]
        rows = [weighed[commit] for commit in commits if commit in weighed]
        made = len(commits), len({people[commit].id for commit in commits})
        lines = sum(row.added for row in rows), sum(row.deleted for row in rows)
        tag = it.tag, it.commit, it.time, it.tag_time, it.previous
        yield ReleaseRow(*tag, *made, *lines, it.annotated, it.release_time, len(rows) < len(commits))


def tagged(options: rm.SnapshotOptions) -> dict[str, Any]:
    """Dates and the start of a range choose the releases. What those brought can be older."""
    return options.whole | {"tags": options.tags or "*"}


def study(
    repos: rm.Repos,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each tag with its date and what it brought, and each commit's first release with its lead time.

    since: only releases from this date on: 2020, 2020-09 or 2020-09-13.
    range: A..B, the releases that B has and A lacks.
    branch: only the tags that this branch reaches.
    """
    options.snapshots(repos, "tag")  # Refuses wrong options before anything is fetched.
    history = repos.commits(**tagged(options))
    work = history.each(rm.task(cheap=True, reads="everything")(partial(weigh, options)))
    rows = repos.in_order(partial(ship, options, identities.corrections()), work=work)
    return {"releases": rows.only(ReleaseRow), "shipped": rows.only(Shipped)}
