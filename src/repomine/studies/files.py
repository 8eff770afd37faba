"""Process metrics of each file, following its renames, and the files that change together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import permutations
from statistics import median
from typing import NamedTuple

import repomine as rm
from repomine.studies.options import CommitOptions
from repomine.studies.support.renames import Renames

MINOR = 0.05
"""The share below which an author is a minor owner (Bird and others, "Don't touch my code!", 2011)."""


@dataclass
class Metrics:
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


class Edit(NamedTuple):
    commit: str
    time: datetime | None
    author: str
    added: int
    deleted: int
    hunks: int


def follow_files(
    options: CommitOptions, widest: int, least: int, repo: rm.Repo
) -> Iterator[Metrics | Coupling | rm.Failure]:
    chosen = {commit.id for commit in repo.commits(**replace(options, path=(), skip_merges=True).filters)}
    renames: Renames[Edit | None] = Renames()
    whole = True
    # A commit that does not count can still rename a file.
    for commit in repo.commits(**options.scope):
        try:
            changes = [change for change in commit.changes() if change.mode.startswith("100")]
        except rm.GitError as error:
            whole = False
            yield rm.Failure(str(error), commit=commit.id)
            continue
        for change, edits in zip(changes, renames.follow(changes), strict=True):
            try:
                if commit.id in chosen:
                    hunks = change.hunks
                    lines = sum(len(hunk.added) for hunk in hunks), sum(len(hunk.deleted) for hunk in hunks)
                    author = commit.author_email.lower() or commit.author_name
                    edits.append(Edit(commit.id, commit.time, author, *lines, len(hunks)))
            except rm.GitError as error:
                edits.append(None)
                yield rm.Failure(str(error), change.path, commit.id)
    scope = options.scope | {"since": None, "branch": None if options.branch == "*" else options.branch}
    alive = {file.path for tip in repo.snapshots("tip", **scope) for file in tip.files()}
    touched = defaultdict(set)
    for path, history in renames.by_last_name(alive).items():
        if options.keeps(path) and (known := [edit for edit in history if edit]):
            yield metrics(path, path in alive, known, not (whole and all(history)))
            for edit in known:
                touched[edit.commit].add(path)
    yield from couplings([paths for paths in touched.values() if len(paths) <= widest], least)


def metrics(path: str, alive: bool, edits: list[Edit], incomplete: bool) -> Metrics:
    owners: Counter[str] = Counter()
    for edit in edits:
        owners[edit.author] += edit.added + edit.deleted
    churn, added = owners.total(), sum(edit.added for edit in edits)
    main = max(sorted(owners), key=owners.__getitem__)
    hunks, times = [edit.hunks for edit in edits], [edit.time for edit in edits if edit.time]
    return Metrics(
        *(path, alive, len({edit.commit for edit in edits}), added, churn - added, churn),
        *(sum(hunks), median(hunks), len(owners)),
        main_owner=main if churn else None,
        main_share=owners[main] / churn if churn else None,
        minor_owners=sum(lines < MINOR * churn for lines in owners.values()),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        incomplete=incomplete,
    )


def couplings(commits: list[set[str]], least: int) -> Iterator[Coupling]:
    alone = Counter(path for paths in commits for path in paths)
    pairs = Counter(
        pair for paths in commits for pair in permutations((p for p in paths if alone[p] >= least), 2)
    )
    for (path, other), together in sorted(item for item in pairs.items() if item[1] >= least):
        yield Coupling(path, other, together, together / alone[path])


def study(
    repos: rm.Repos, max_files: int = 30, min_together: int = 2, options: CommitOptions = CommitOptions()
) -> rm.Tables:
    """Each file's commits, churn, hunks and owners, following renames, and the files that change together.

    max_files: a commit that changes more files than this says nothing about coupling.
    min_together: list two files if at least so many commits changed both.
    """
    options.commits(repos)  # Refuses wrong options before anything is fetched.
    mined = repos.each(partial(follow_files, options, max_files, min_together))
    return {"files": mined.only(Metrics), "coupling": mined.only(Coupling)}
