"""How much of the code of each year, and of each author, is still there over time.

Each line is labelled by the commit that wrote it, which is not one that moved or reformatted it. Each
snapshot's lines are counted by label.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import repomine as rm
from repomine.studies.sloc.own_code import own_paths

Clock = Literal["author", "committer"]


@dataclass
class OfYear:
    commit: str
    time: datetime | None
    period: str | None
    year: int | None
    lines: int
    incomplete: bool


@dataclass
class OfAuthor:
    commit: str
    time: datetime | None
    period: str | None
    author: str | None
    lines: int
    incomplete: bool
    person: str | None
    is_bot: bool


class LineLabel(NamedTuple):
    """When a line was written, and by whom."""

    year: int | None
    author: str | None
    person: str | None
    is_bot: bool


UNTRACED = LineLabel(year=None, author=None, person=None, is_bot=False)


@dataclass(frozen=True)
class Counting:
    every: str
    clock: Clock
    skip_bots: bool
    plain: bool
    own_code: bool
    options: rm.SnapshotOptions
    corrections: rm.Corrections
    by_author: bool = True
    """Without it nobody is told from anybody, which is quicker."""

    @property
    def scope_of_people(self) -> dict[str, Any]:
        """A tag may lie off the branch, and its authors count too."""
        is_by_tag = str(self.every).strip().lower() == "tag"
        return {"tags": "*", **self.options.scope} if is_by_tag else self.options.scope


def count_alive(
    counting: Counting, repo: rm.Repo, **unread: rm.Ordered[Any]
) -> Iterator[OfYear | OfAuthor | rm.Failure]:
    @cache  # Not sooner than needed, since `alive` may have this task started again.
    def people() -> rm.People:
        return repo.people(counting.corrections, **counting.scope_of_people)

    def authorship(commit: rm.Commit) -> LineLabel:
        written = commit.author_time if counting.clock == "author" else commit.time
        year = written.year if written else None
        if not counting.by_author:
            return LineLabel(year, author=None, person=None, is_bot=False)
        person = people()[commit.id]
        return LineLabel(year, author=person.name, person=person.id, is_bot=person.is_bot)

    snapshots = repo.snapshots(counting.every, **counting.options.scope)
    failed_before: dict[str, str] = {}
    chosen = own_paths(repo, counting.options) if counting.own_code else counting.options.globs
    for alive in repo.alive(snapshots, authorship, chosen, moves=not counting.plain):
        for path, reason in sorted(alive.failed.items() - failed_before.items()):
            yield rm.Failure(reason, path or None, alive.snapshot.commit, alive.lasting)
        failed_before = alive.failed
        yield from rows_of(alive, counting.skip_bots)


def rows_of(alive: rm.Alive[LineLabel], skip_bots: bool) -> Iterator[OfYear | OfAuthor]:
    years: Counter[int | None] = Counter()
    authors: Counter[tuple[str | None, str | None]] = Counter()
    bots = set()
    for label, lines in alive.lines.items():
        year, author, person, is_bot = label or UNTRACED
        if not (skip_bots and is_bot):
            years[year] += lines
            authors[author, person] += lines
        if is_bot:
            bots.add(person)
    if not years:  # A snapshot without lines still has its rows.
        years[None] = 0
        authors[None, None] = 0

    commit = alive.snapshot.commit
    time = alive.snapshot.time
    period = alive.snapshot.period
    incomplete = bool(alive.failed) or None in alive.lines
    for year in sorted(years, key=lambda year: year or 0):
        yield OfYear(commit, time, period, year=year, lines=years[year], incomplete=incomplete)
    for author, person in sorted(authors, key=lambda names: () if None in names else names):
        yield OfAuthor(
            commit=commit,
            time=time,
            period=period,
            author=author,
            lines=authors[author, person],
            incomplete=incomplete,
            person=person,
            is_bot=person in bots,
        )


def lines_alive(repos: rm.Repos, counting: Counting) -> Any:
    """The stream of both types of row. Choose one with `.only`."""
    options = counting.options
    options.snapshots(repos, counting.every)  # Refuses wrong options before anything is fetched.
    task = partial(count_alive, counting)
    if options.branch or options.range:
        # The run learns from its steps which revision it reads, and would otherwise name the default branch.
        return repos.in_order(task, end=repos.snapshots("tip", **options.whole))
    return repos.in_order(task)


def own_code_by_year(repos: rm.Repos, options: rm.SnapshotOptions, plain: bool) -> rm.Rows:
    """The table `by_year` of `survival --own-code`, for a study that needs no other."""
    counting = Counting(
        every="month",
        clock="author",
        skip_bots=False,
        plain=plain,
        own_code=True,
        options=options,
        corrections=rm.Corrections(),
        by_author=False,
    )
    by_year: rm.Rows = lines_alive(repos, counting).only(OfYear)
    return by_year


def study(
    repos: rm.Repos,
    every: str = "month",
    clock: Clock = "author",
    skip_bots: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
    plain: bool = False,
    own_code: bool = False,
) -> rm.Tables:
    """Lines alive over time, by the year in which they were written and by their author.

    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    clock: whose date gives a line its year.
    skip_bots: leave out lines by dependabot[bot], renovate and the like.
    plain: give each line to the last commit that touched it, as `git blame` does, even if that only moved
        or reformatted it.
    own_code: only the project's own code, without prose, data, notebooks, vendored and generated files.
    """
    counting = Counting(every, clock, skip_bots, plain, own_code, options, identities.corrections())
    counted = lines_alive(repos, counting)
    return {"by_year": counted.only(OfYear), "by_author": counted.only(OfAuthor)}
