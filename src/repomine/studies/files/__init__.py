"""Process metrics of each file, following its renames, and the files that change together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import permutations
from statistics import median

import repomine as rm

MINOR = 0.05
"""The share below which an author is a minor owner (Bird and others, "Don't touch my code!", 2011)."""


@dataclass
class FileMetrics:
    path: str
    alive: bool
    commits: int
    added: int
    deleted: int
    churn: int
    hunks: int
    median_hunks: float
    authors: int
    main_owner: str | None
    main_share: float | None
    minor_owners: int
    first_time: datetime | None
    last_time: datetime | None
    incomplete: bool


@dataclass
class Coupling:
    path: str
    other: str
    together: int
    confidence: float


def follow_files(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    widest: int,
    least: int,
    repo: rm.Repo,
    traces: rm.Ordered[rm.FileTrace],
) -> Iterator[FileMetrics | Coupling]:
    touched, people = defaultdict(list), repo.people(corrections, **options.scope)
    for history in rm.file_histories(repo, options, traces):
        if history.edits:
            yield metrics(history, history.owners(people))
            for commit in history.commits:
                touched[commit].append(history.path)
    yield from couplings([paths for paths in touched.values() if len(paths) <= widest], least)


def metrics(history: rm.FileHistory, owners: list[tuple[rm.Person, int]]) -> FileMetrics:
    churn, added = sum(lines for _, lines in owners), sum(edit.added for edit in history.edits)
    hunks, times = [it.hunks for it in history.edits], [it.time for it in history.edits if it.time]
    return FileMetrics(
        *(history.path, history.file is not None, len(history.commits), added, churn - added, churn),
        *(sum(hunks), median(hunks), len(owners)),
        main_owner=owners[0][0].id if churn else None,
        main_share=owners[0][1] / churn if churn else None,
        minor_owners=sum(lines < MINOR * churn for _, lines in owners),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        incomplete=history.incomplete,
    )


def couplings(commits: list[list[str]], least: int) -> Iterator[Coupling]:
    alone = Counter(path for paths in commits for path in paths)
    pairs = Counter(
        pair for paths in commits for pair in permutations((p for p in paths if alone[p] >= least), 2)
    )
    for (path, other), together in sorted(item for item in pairs.items() if item[1] >= least):
        yield Coupling(path, other, together, together / alone[path])


def study(
    repos: rm.Repos,
    max_files: int = 30,
    min_together: int = 2,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each file's commits, churn, hunks and owners, following renames, and the files that change together.

    max_files: a commit that changes more files than this says nothing about coupling.
    min_together: list two files if at least so many commits changed both.
    """
    task = partial(follow_files, options, identities.corrections(), max_files, min_together)
    mined = repos.in_order(task, traces=rm.trace_files(repos, options))
    return {"files": mined.only(FileMetrics), "coupling": mined.only(Coupling)}
