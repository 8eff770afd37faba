"""How many commits and persons each month had."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import repomine as rm


@dataclass
class ActiveMonth:
    period: str | None
    commits: int
    authors: int


def monthly_activity(repos: rm.Repos, options: rm.CommitOptions, corrections: rm.Corrections) -> rm.Rows:
    """A row for each month with commits. They are the commits that the table `people` counts."""
    months: rm.Rows = repos.each(partial(count_months, options, corrections))
    return months


@rm.task(reads="history")
def count_months(
    options: rm.CommitOptions, corrections: rm.Corrections, repo: rm.Repo
) -> Iterator[ActiveMonth]:
    people = repo.people(corrections, **options.scope)
    authors_by_month = defaultdict(list)
    for commit in repo.commits(**options.filters):
        time = commit.time
        month = f"{time.year}-{time.month:02}" if time else None
        authors_by_month[month].append(people[commit.id].id)
    for month in sorted(authors_by_month, key=str):
        authors = authors_by_month[month]
        yield ActiveMonth(period=month, commits=len(authors), authors=len(set(authors)))
