"""Every function's history, through renames, changed signatures and moves between files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import repomine as rm


@dataclass
class Revision:
    commit: str
    time: datetime | None
    function_id: int
    path: str
    function: str
    signature: str
    line: int
    status: str
    old_path: str | None
    old_function: str | None
    cosmetic: bool


@dataclass
class RevisionWithSource(Revision):
    before: str | None
    after: str | None


@dataclass
class AliveFunction:
    function_id: int
    path: str
    function: str
    signature: str
    line: int
    end_line: int
    commits: int
    authors: int
    incomplete: bool


@dataclass
class FileFunctions:
    blob: str
    functions: list[rm.Function]


@rm.task(version=rm.FUNCTIONS_VERSION)
def trace(
    options: rm.PathOptions, source: bool, commit: rm.Commit
) -> Iterator[rm.FunctionTrace | rm.Failure]:
    yield (found := rm.FunctionTrace.of(commit, options.keeps_change, source))
    yield from (rm.Failure(reason, path, lasting=found.lasting) for path, reason in found.failed.items())


@rm.task(version=rm.FUNCTIONS_VERSION)
def listing(file: rm.Blob) -> Iterator[FileFunctions | rm.Failure]:
    yield (
        rm.Failure(file.unreadable, lasting=True)
        if file.unreadable
        else FileFunctions(file.id, file.functions)
    )


def follow(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    kind: type[Revision],
    repo: rm.Repo,
    traces: rm.Ordered[rm.FunctionTrace],
    end: rm.Ordered[FileFunctions],
) -> Iterator[Revision | RevisionWithSource | AliveFunction]:
    people = repo.people(corrections, **options.scope)
    counted = {commit.id: people[commit.id].id for commit in repo.commits(**options.filters)}
    history, authors = rm.FunctionHistory(), defaultdict[int, list[str]](list)
    for at, traced in traces:
        # A commit that does not count can still rename or move a function.
        for event in history.follow(traced):
            if at.commit in counted:
                authors[event.function_id].append(counted[at.commit])
                row = {"commit": at.commit, "time": at.time, **vars(event)}
                yield kind(**{name: row[name] for name in kind.__dataclass_fields__})
    unread = {gap.path for gap in traces.gaps}
    for at, file in end:
        path = at.path or ""
        for id, it in zip(history.alive(path, file.blob, file.functions), file.functions, strict=True):
            place = id, path, it.function, it.signature, it.line, it.end_line
            yield AliveFunction(*place, len(authors[id]), len(set(authors[id])), bool({None, path} & unread))


def study(
    repos: rm.Repos,
    source: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each commit that added, changed, renamed, moved or deleted each function, and the functions alive.

    source: add each function's source before and after the commit.
    """
    options.commits(repos)  # Refuses wrong options before anything is fetched.
    paths = rm.PathOptions(**{name: getattr(options, name) for name in vars(rm.PathOptions())})
    history = repos.commits(**options.scope, first_parent=options.first_parent)
    followed = repos.in_order(
        partial(
            follow, options, identities.corrections(), kind := RevisionWithSource if source else Revision
        ),
        traces=history.each(partial(trace, paths, source)),
        end=options.files(repos.snapshots("tip", **options.end), *rm.FUNCTION_GLOBS).each(listing),
    )
    return {"functions": followed.only(kind), "alive": followed.only(AliveFunction)}
