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


@rm.task(cheap=True, reads="everything")
def weigh(options: rm.PathOptions, commit: rm.Commit) -> Iterator[Contribution]:
    changes = [] if commit.is_merge else commit.changes()
    if options.globs:
        changes = [change for change in changes if options.keeps_change(change)]
    yield Contribution(
        counts=bool(changes) or not options.path,
        added=sum(change.added or 0 for change in changes),
        deleted=sum(change.deleted or 0 for change in changes),
    )


def ship(
    options: rm.SnapshotOptions, corrections: rm.Corrections, repo: rm.Repo, work: rm.Ordered[Contribution]
) -> Iterator[ReleaseRow | Shipped]:
    releases = repo.releases(**options.scope)
    people = repo.people(corrections, **tagged(options))
    contributions = {}
    counting = []
    for position, contribution in work:
        contributions[position.commit] = contribution
        if contribution.counts:
            counting.append(position)
    unread = [gap for gap in work.gaps if gap.commit]

    first_release = {commit: release for release in releases for commit in release.lead_days}
    shows_unreleased = not (options.since or options.until or options.range)
    for position in counting + unread:
        commit = position.commit
        if commit in first_release:
            release = first_release[commit]
            yield Shipped(
                commit=commit, time=position.time, tag=release.tag, lead_days=release.lead_days[commit]
            )
        elif shows_unreleased:
            yield Shipped(commit=commit, time=position.time, tag=None, lead_days=None)
    for release in releases:
        yield summary(release, contributions, people)


def summary(
    release: rm.Release, contributions: dict[str | None, Contribution], people: rm.People
) -> ReleaseRow:
    """A commit that could not be read has no contribution. It counts, but its lines are missing."""
    commits = [id for id in release.lead_days if id not in contributions or contributions[id].counts]
    known = [contributions[id] for id in commits if id in contributions]
    return ReleaseRow(
        tag=release.tag,
        commit=release.commit,
        time=release.time,
        tag_time=release.tag_time,
        previous=release.previous,
        commits=len(commits),
        authors=len({people[id].id for id in commits}),
        added=sum(contribution.added for contribution in known),
        deleted=sum(contribution.deleted for contribution in known),
        annotated=release.annotated,
        release_time=release.release_time,
        incomplete=len(known) < len(commits),
    )


@rm.task(reads="history")
def list_releases(
    options: rm.SnapshotOptions, corrections: rm.Corrections, repo: rm.Repo
) -> Iterator[ReleaseRow]:
    people = repo.people(corrections, **tagged(options))
    for release in repo.releases(**options.scope):
        yield summary(release, {}, people)


def releases_without_lines(repos: rm.Repos, options: rm.SnapshotOptions, identities: rm.PeopleOptions) -> Any:
    """The table `releases`, for a reader who needs neither its lines nor `incomplete`.

    Without `path` every commit counts, so no commit's changes need to be read.
    """
    if options.path:
        return study(repos, options, identities)["releases"]
    return repos.each(partial(list_releases, options, identities.corrections()))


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
    work = history.each(partial(weigh, options.paths))
    rows = repos.in_order(partial(ship, options, identities.corrections()), work=work)
    return {"releases": rows.only(ReleaseRow), "shipped": rows.only(Shipped)}
