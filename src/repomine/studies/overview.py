"""A first look at a repository: the main answers of the other studies, and its hot spots."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import repomine as rm

HOTSPOTS = """
    SELECT repo, path, language, lines, complexity, coalesce(files.commits, 0) AS commits,
        coalesce(churn, 0) AS churn, people.name AS owner, main_share AS owner_share,
        coalesce(authors, 0) AS authors, files.commits * complexity AS score, files.last_time,
        main_owner AS person, is_test, is_vendored, is_generated, coalesce(incomplete, false) AS incomplete
    FROM measured LEFT JOIN files USING (repo, path)
    LEFT JOIN (SELECT *, person AS main_owner FROM people) AS people USING (repo, main_owner)
    ORDER BY repo, score DESC NULLS LAST, commits DESC, path
"""


@dataclass
class Measured:
    language: str
    lines: int | None
    complexity: int | None
    is_test: bool
    is_vendored: bool
    is_generated: bool


@dataclass
class Month:
    period: str | None
    commits: int
    authors: int


@rm.task(version=rm.FUNCTIONS_VERSION)
def measure(file: rm.File) -> Iterator[Measured]:
    roles = file.is_test, file.is_vendored, file.is_generated
    functions = [] if any(roles[1:]) or file.unreadable else file.functions
    complexity = sum(function.complexity for function in functions) or None
    yield Measured(file.language, None if file.is_binary else file.lines, complexity, *roles)


def months(corrections: str, repo: rm.Repo) -> Iterator[Month]:
    people, authors = repo.people(corrections), dict[str | None, list[str]]()
    for commit in repo.commits():
        authors.setdefault(f"{commit.time:%Y-%m}" if commit.time else None, []).append(people[commit.id].id)
    for month in sorted(authors, key=str):
        yield Month(month, len(authors[month]), len(set(authors[month])))


def study(
    repos: rm.Repos,
    options: rm.PathOptions = rm.PathOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Size and growth, activity, hot spots, owners, the age of the code, releases and dependencies."""
    paths = asdict(options)
    both = paths | asdict(identities)
    people, files = rm.study("people", repos, **both), rm.study("files", repos, **both)["files"]
    measured = options.files(repos).each(measure)
    return {
        "hotspots": rm.sql(HOTSPOTS, measured=measured, files=files, people=people["people"]),
        "sloc": rm.study("sloc", repos, every="tip", **paths)["sloc"],
        "by_year": rm.study("survival", repos, **both)["by_year"],
        "activity": repos.each(partial(months, identities.corrections())),
        "people": people["people"],
        "truck_factor": people["truck_factor"],
        "releases": rm.study("releases", repos, **paths)["releases"],
        "dependencies": rm.study("dependencies", repos, **paths)["dependencies"],
    }
