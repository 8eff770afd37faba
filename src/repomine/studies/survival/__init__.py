"""How much of the code of each year, and of each author, is still there over time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal

import repomine as rm

Clock = Literal["author", "committer"]


@dataclass
class Sample:
    commit: str
    time: datetime | None
    period: str | None


@dataclass
class Year(Sample):
    year: int | None
    lines: int
    incomplete: bool


@dataclass
class Author(Sample):
    author: str | None
    lines: int
    incomplete: bool
    person: str | None


def label(clock: Clock, people: rm.People, commit: rm.Commit) -> tuple[int | None, str, str, bool]:
    written = commit.author_time if clock == "author" else commit.time
    person = people[commit.id]
    return written.year if written else None, person.name, person.id, person.is_bot


@rm.task(cheap=True)
def ancestry(commit: rm.Commit) -> Iterator[rm.Ancestry]:
    yield commit.ancestry()


def count_alive(
    every: str,
    clock: Clock,
    skip_bots: bool,
    options: rm.SnapshotOptions,
    corrections: str,
    repo: rm.Repo,
    traced: rm.Ordered[rm.Ancestry],
) -> Iterator[Year | Author | rm.Failure]:
    reported: dict[str, str] = {}
    snapshots = repo.snapshots(every, **options.scope)
    off_the_branch: dict[str, Any] = {"tags": "*"} if str(every).strip().lower() == "tag" else {}
    people = repo.people(corrections, **off_the_branch | options.scope)
    for alive in repo.alive(snapshots, partial(label, clock, people), options.globs, ancestry=traced.rows()):
        at = alive.snapshot.commit, alive.snapshot.time, alive.snapshot.period
        for path, reason in sorted(alive.failed.items() - reported.items()):
            yield rm.Failure(reason, path or None, alive.snapshot.commit, alive.lasting)
        reported = alive.failed
        years: Counter[int | None] = Counter()
        authors: Counter[tuple[str, str] | None] = Counter()
        for origin, lines in alive.lines.items():
            if not (origin and skip_bots and origin[3]):
                years[origin and origin[0]] += lines
                authors[origin and origin[1:3]] += lines
        incomplete = bool(alive.failed) or None in alive.lines
        # A snapshot without lines still has its row.
        for year in sorted(years, key=lambda year: year or 0) or [None]:
            yield Year(*at, year, years[year], incomplete)
        for author in sorted(authors, key=lambda author: author or ()) or [None]:
            name, person = author or (None, None)
            yield Author(*at, name, authors[author], incomplete, person)


def study(
    repos: rm.Repos,
    every: str = "month",
    clock: Clock = "author",
    skip_bots: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Lines alive over time, by the year in which they were written and by their author.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    clock: whose date gives a line its year.
    skip_bots: leave out lines by dependabot[bot], renovate and the like.
    """
    options.snapshots(repos, every)  # Refuses wrong options before anything is fetched.
    # Dates and the start of a range choose the snapshots. Lines are still traced to the start of history.
    end = (options.range or "").rpartition("..")[2]
    history = repos.commits(until=options.until, range=end and f"..{end}", branch=options.branch)
    task = partial(count_alive, every, clock, skip_bots, options, identities.corrections())
    counted = repos.in_order(task, traced=history.each(ancestry))
    return {"by_year": counted.only(Year), "by_author": counted.only(Author)}
