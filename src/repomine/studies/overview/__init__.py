"""A first look at a repository: the main answers of the other studies, and its hot spots."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import NamedTuple

import repomine as rm

REPORT = True
"""`repomine run` writes this study's page without being asked."""

HOTSPOTS = """
    SELECT repo, path, language, lines, complexity, commits, churn, owner, owner_share, authors,
        commits * complexity AS score, last_time, person, is_test, is_vendored, is_generated,
        incomplete OR language IS NULL AS incomplete
    FROM changed LEFT JOIN measured USING (repo, path)
    ORDER BY repo, score DESC NULLS LAST, commits DESC, path
"""


class Measured(NamedTuple):
    language: str
    lines: int | None
    complexity: int | None
    is_test: bool
    is_vendored: bool
    is_generated: bool


class Changed(NamedTuple):
    path: str
    commits: int
    authors: int
    churn: int
    last_time: datetime | None
    incomplete: bool
    owner: str | None = None
    person: str | None = None
    owner_share: float | None = None


class Cohort(NamedTuple):
    commit: str
    time: datetime | None
    period: str | None
    year: int | None
    lines: int
    incomplete: bool


class Month(NamedTuple):
    period: str | None
    commits: int
    authors: int


class Tag(NamedTuple):
    tag: str
    commit: str
    time: datetime | None
    tag_time: datetime | None
    previous: str | None
    commits: int
    authors: int
    release_time: datetime | None


@rm.task(version=rm.FUNCTIONS_VERSION)
def measure(file: rm.File) -> Iterator[Measured]:
    roles = file.is_test, file.is_vendored, file.is_generated
    complexity = None if any(roles[1:]) else rm.file_complexity(file)
    yield Measured(file.language, None if file.is_binary else file.lines, complexity, *roles)


@rm.task(cheap=True)
def ancestry(commit: rm.Commit) -> Iterator[rm.Ancestry]:
    yield commit.ancestry()


def year_of(commit: rm.Commit) -> int | None:
    return time.year if (time := commit.author_time) else None


def survey(
    options: rm.CommitOptions,
    tags: tuple[str, ...],
    corrections: rm.Corrections,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
    traced: rm.Ordered[rm.Ancestry],
) -> Iterator[Changed | rm.TruckFactor | Month | Tag | Cohort]:
    people, histories = repo.people(corrections, **options.scope), rm.file_histories(repo, options, traces)
    for it in histories:
        if it.file and options.keeps_file(it.file):
            owners, last = it.owners(people), max(filter(None, (e.time for e in it.edits)), default=None)
            churn = sum(lines for _, lines in owners)
            main = (owners[0][0].name, owners[0][0].id, owners[0][1] / churn) if churn else ()
            yield Changed(it.path, len(it.commits), len(owners), churn, last, it.incomplete, *main)
    yield rm.truck_factor(histories, people, options)
    del histories  # Tracing the lines below needs the room.

    months = defaultdict(list)
    for commit in repo.commits(**options.filters):
        months[f"{time.year}-{time.month:02}" if (time := commit.time) else None].append(people[commit.id].id)
    yield from (Month(it, len(months[it]), len({*months[it]})) for it in sorted(months, key=str))

    people = repo.people(corrections, **options.whole, tags=tags)
    for tag in repo.releases(**options.scope, tags=tags):
        made = len(tag.lead_days), len({people[commit].id for commit in tag.lead_days})
        yield Tag(tag.tag, tag.commit, tag.time, tag.tag_time, tag.previous, *made, tag.release_time)

    for alive in repo.alive(
        repo.snapshots("month", **options.scope), year_of, options.globs, ancestry=traced.rows()
    ):
        at, incomplete = alive.snapshot, bool(alive.failed) or None in alive.lines
        for year in sorted(alive.lines, key=lambda year: year or 0) or [None]:
            yield Cohort(at.commit, at.time, at.period, year, alive.lines[year], incomplete)


def declared(options: rm.PathOptions, end: rm.Snapshot) -> Iterator[rm.DeclaredDependency | rm.Failure]:
    yield from rm.dependencies_in(end, options)


def study(
    repos: rm.Repos,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Size and growth, activity, hot spots, owners, the age of the code, releases and dependencies."""
    shared = {name: value for name, value in asdict(options).items() if name != "tags"}
    chosen, end = rm.CommitOptions(**shared), repos.snapshots("tip", **options.end)
    chosen.snapshots(repos, "month")  # Refuses wrong options before anything is fetched.
    traced = repos.commits(**options.whole, until=options.until).each(ancestry)
    task = partial(survey, chosen, options.tags or ("*",), identities.corrections())
    found = repos.in_order(task, traces=rm.trace_files(repos, chosen, lines="blame"), traced=traced)
    return {
        "hotspots": rm.sql(HOTSPOTS, changed=found.only(Changed), measured=options.files(end).each(measure)),
        "sloc": rm.study("sloc", repos, every="tip", **shared | options.end | {"since": None})["sloc"],
        "by_year": found.only(Cohort),
        "activity": found.only(Month),
        "people": rm.study("people", repos, **shared, **asdict(identities))["people"],
        "truck_factor": found.only(rm.TruckFactor),
        "releases": found.only(Tag),
        "dependencies": end.each(rm.task(reads="files")(partial(declared, options))),
    }
