"""Process metrics of each file, following its renames, and the files that change together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import permutations
from statistics import median

import repomine as rm

from .edits import FileTrace
from .histories import FileHistory, file_histories, trace_files

MINOR = 0.05
"""The share below which an author is a minor owner (Bird and others, "Don't touch my code!", 2011)."""
MAX_FILES = 30
MIN_TOGETHER = 2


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
    main_owner_name: str | None


@dataclass
class Coupling:
    path: str
    other: str
    together: int
    confidence: float


def follow_files(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    max_files: int,
    min_together: int,
    repo: rm.Repo,
    traces: rm.Ordered[FileTrace],
) -> Iterator[FileMetrics | Coupling]:
    people = repo.people(corrections, **options.scope)
    histories = file_histories(repo, options, traces)
    for history in histories:
        if history.edits:
            yield metrics(history, people)
    yield from couplings(narrow_commits(histories, max_files), min_together)


def narrow_commits(histories: Sequence[FileHistory], max_files: int) -> list[list[str]]:
    """The paths that each commit changed, of those commits that say something about coupling."""
    paths_by_commit = defaultdict(list)
    for history in histories:
        for commit in history.commits:
            paths_by_commit[commit].append(history.path)
    return [paths for paths in paths_by_commit.values() if len(paths) <= max_files]


def metrics(history: FileHistory, people: rm.People) -> FileMetrics:
    added = sum(edit.added for edit in history.edits)
    deleted = sum(edit.deleted for edit in history.edits)
    churn = added + deleted
    hunks = [edit.hunks for edit in history.edits]
    times = [edit.time for edit in history.edits if edit.time]
    owners = history.owners(people)
    main_owner, main_churn = owners[0]
    return FileMetrics(
        path=history.path,
        alive=history.file is not None,
        commits=len(history.commits),
        added=added,
        deleted=deleted,
        churn=churn,
        hunks=sum(hunks),
        median_hunks=median(hunks),
        authors=len(owners),
        main_owner=main_owner.id if churn else None,
        main_share=main_churn / churn if churn else None,
        minor_owners=len([person for person, lines in owners if lines < MINOR * churn]),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        incomplete=history.incomplete,
        main_owner_name=main_owner.name if churn else None,
    )


def couplings(commits: list[list[str]], min_together: int) -> Iterator[Coupling]:
    """`commits` has the paths that each one changed."""
    commits_of = Counter(path for paths in commits for path in paths)
    together: Counter[tuple[str, str]] = Counter()
    for paths in commits:
        # A pair occurs no more often than either of its files, so rare ones need not be paired at all.
        frequent = [path for path in paths if commits_of[path] >= min_together]
        together.update(permutations(frequent, 2))
    for path, other in sorted(pair for pair, count in together.items() if count >= min_together):
        count = together[path, other]
        yield Coupling(path=path, other=other, together=count, confidence=count / commits_of[path])


def study(
    repos: rm.Repos,
    max_files: int = MAX_FILES,
    min_together: int = MIN_TOGETHER,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each file's commits, churn, hunks and owners, following renames, and the files that change together.

    max_files: a commit that changes more files than this says nothing about coupling.
    min_together: list two files if at least so many commits changed both.
    """
    task = partial(follow_files, options, identities.corrections(), max_files, min_together)
    mined = repos.in_order(task, traces=trace_files(repos, options))
    return {"files": mined.only(FileMetrics), "coupling": mined.only(Coupling)}
