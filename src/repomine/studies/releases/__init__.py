"""Each release with what it brought, and each commit with the first release that held it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import repomine as rm

from .bringing import Brought, VersionedTags

_NAMED_SERIES = 8


@dataclass(frozen=True)
class ReleaseOptions:
    """What counts as a release.

    series: the main series of a monorepo, by the start of its tags, such as ignore or @changesets/cli.
    all_tags: take every tag for a release, and the latest one that it contains for its previous one.
    """

    series: str | None = None
    all_tags: bool = False

    def __post_init__(self) -> None:
        if self.all_tags and self.series is not None:
            raise rm.UsageError("with --all-tags there are no series, so it cannot go with --series")


@dataclass
class Contribution:
    counts: bool
    """Whether it changes a file of those that were asked for."""
    added: int
    deleted: int


@dataclass
class TagRow:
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
class ReleaseRow(TagRow):
    series: str
    version: str
    prerelease: bool
    main_series: bool
    version_order: int
    recent: bool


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
    options: rm.SnapshotOptions,
    choice: ReleaseOptions,
    corrections: rm.Corrections,
    repo: rm.Repo,
    work: rm.Ordered[Contribution] | None = None,
) -> Iterator[TagRow | ReleaseRow | Shipped | rm.Failure]:
    """Without `work`, every commit counts, no line does, and no commit is listed as shipped."""
    tagged = repo.tagged_history(**options.scope)
    people = repo.people(corrections, **with_tags(options))
    contributions = {position.commit: contribution for position, contribution in work or ()}
    if choice.all_tags:
        shipping = tagged.releases()
        for tag in tagged.chosen(shipping):
            yield summary(Brought(tag, tag.previous, tag.lead_days), contributions, people)
    else:
        versions = VersionedTags(repo, tagged, choice.series)
        if choice.series is not None and versions.main is None:
            names = ", ".join(map(repr, versions.series_names[:_NAMED_SERIES])) or "none"
            yield rm.Failure(f"it has no series of releases {choice.series!r}; it has {names}", lasting=True)
            return
        shipping = versions.shipping() if work else []
        for brought, place in versions.releases():
            yield ReleaseRow(**vars(summary(brought, contributions, people)), **place._asdict())
    if work:
        shows_unreleased = not (options.since or options.until or options.range)
        yield from shipments(work, tagged.chosen(shipping), tagged.on_branch() if shows_unreleased else set())


def shipments(work: rm.Ordered[Contribution], releases: list[rm.Release], due: set[str]) -> Iterator[Shipped]:
    """`due` are the commits that get a row even if no release holds them."""
    first_release = {commit: release for release in releases for commit in release.lead_days}
    counting = [position for position, contribution in work if contribution.counts]
    unread = [gap for gap in work.gaps if gap.commit]
    for position in counting + unread:
        commit = position.commit
        if commit in first_release:
            release = first_release[commit]
            yield Shipped(
                commit=commit, time=position.time, tag=release.tag, lead_days=release.lead_days[commit]
            )
        elif commit in due:
            yield Shipped(commit=commit, time=position.time, tag=None, lead_days=None)


def summary(brought: Brought, contributions: dict[str | None, Contribution], people: rm.People) -> TagRow:
    """A commit that could not be read has no contribution. It counts, but its lines are missing."""
    release = brought.release
    commits = [id for id in brought.commits if id not in contributions or contributions[id].counts]
    known = [contributions[id] for id in commits if id in contributions]
    authors = map(people.__getitem__, commits)
    return TagRow(
        tag=release.tag,
        commit=release.commit,
        time=release.time,
        tag_time=release.tag_time,
        previous=brought.previous,
        commits=len(commits),
        authors=len({author.id for author in authors if not author.is_bot}),
        added=sum(contribution.added for contribution in known),
        deleted=sum(contribution.deleted for contribution in known),
        annotated=release.annotated,
        release_time=release.release_time,
        incomplete=len(known) < len(commits),
    )


def releases_without_lines(
    repos: rm.Repos,
    options: rm.SnapshotOptions,
    identities: rm.PeopleOptions,
    choice: ReleaseOptions = ReleaseOptions(),
) -> Any:
    """The table `releases`, for a reader who needs neither its lines nor `incomplete`.

    Without `path` every commit counts, so no commit's changes need to be read.
    """
    if options.path:
        return study(repos, options, identities, choice)["releases"]
    task = rm.task(reads="history")(partial(ship, options, choice, identities.corrections()))
    return repos.in_order(task).only(TagRow if choice.all_tags else ReleaseRow)


def with_tags(options: rm.SnapshotOptions) -> dict[str, Any]:
    """Dates and the start of a range choose the releases. What those brought can be older."""
    return options.whole | {"tags": options.tags or "*"}


def study(
    repos: rm.Repos,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
    choice: ReleaseOptions = ReleaseOptions(),
) -> rm.Tables:
    """Each release with its version and what it brought, and each commit's first release with its lead time.

    since: only releases from this date on: 2020, 2020-09 or 2020-09-13.
    range: A..B, the releases that B has and A lacks.
    branch: only the tags that this branch reaches.
    """
    options.snapshots(repos, "tag")  # Refuses wrong options before anything is fetched.
    work = repos.commits(**with_tags(options)).each(partial(weigh, options.paths))
    rows = repos.in_order(partial(ship, options, choice, identities.corrections()), work=work)
    return {"releases": rows.only(TagRow if choice.all_tags else ReleaseRow), "shipped": rows.only(Shipped)}
