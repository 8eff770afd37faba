"""Every function's history, through renames, changed signatures and moves between files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial

import repomine as rm

from .following import FunctionHistory, FunctionTrace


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
def trace(options: rm.PathOptions, source: bool, commit: rm.Commit) -> Iterator[FunctionTrace | rm.Failure]:
    traced = FunctionTrace.of(commit, options.keeps_change, source)
    yield traced
    for path, reason in traced.failed.items():
        yield rm.Failure(reason, path, lasting=traced.lasting)


@rm.task(version=rm.FUNCTIONS_VERSION)
def listing(file: rm.Blob) -> Iterator[FileFunctions | rm.Failure]:
    try:
        yield FileFunctions(blob=file.id, functions=file.functions)
    except (rm.UnreadableCode, TimeoutError) as error:
        yield rm.Failure(str(error), lasting=isinstance(error, rm.UnreadableCode))


def follow(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    row_type: type[Revision],
    repo: rm.Repo,
    traces: rm.Ordered[FunctionTrace],
    end: rm.Ordered[FileFunctions],
) -> Iterator[Revision | RevisionWithSource | AliveFunction]:
    people = repo.people(corrections, **options.scope)
    author_of_chosen = {commit.id: people[commit.id].id for commit in repo.commits(**options.filters)}
    columns = [column.name for column in fields(row_type)]
    history = FunctionHistory()
    authors_by_function = defaultdict(list)
    unread_paths = {gap.path for gap in traces.gaps}
    once_in_unread_files = set()
    for position, traced in traces:
        # A commit that does not count can still rename or move a function.
        for event in history.follow(traced):
            if event.path in unread_paths:
                once_in_unread_files.add(event.function_id)
            if position.commit in author_of_chosen:
                authors_by_function[event.function_id].append(author_of_chosen[position.commit])
                values = {"commit": position.commit, "time": position.time, **vars(event)}
                yield row_type(**{column: values[column] for column in columns})

    lacks_commits = any(gap.path is None for gap in traces.gaps)
    for position, file in end:
        path = position.path or ""
        ids = history.alive(path, file.blob, file.functions)
        for id, function in zip(ids, file.functions, strict=True):
            authors = authors_by_function[id]
            yield AliveFunction(
                function_id=id,
                path=path,
                function=function.function,
                signature=function.signature,
                line=function.line,
                end_line=function.end_line,
                commits=len(authors),
                authors=len(set(authors)),
                incomplete=lacks_commits or path in unread_paths or id in once_in_unread_files,
            )


def study(
    repos: rm.Repos,
    source: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """Each commit that added, changed, renamed, moved or deleted each function, and the functions alive.

    source: add each function's source before and after the commit.
    """
    if repos.is_listed:  # A listed merge is compared with its first parent.
        options = replace(options, first_parent=True)
    options.commits(repos)  # Refuses wrong options before anything is fetched.
    row_type = RevisionWithSource if source else Revision
    history = repos.commits(**options.scope, first_parent=options.first_parent)
    followed = repos.in_order(
        partial(follow, options, identities.corrections(), row_type),
        traces=history.each(partial(trace, options.paths, source)),
        end=options.files(repos.snapshots("tip", **options.end), *rm.FUNCTION_GLOBS).each(listing),
    )
    return {"functions": followed.only(row_type), "alive": followed.only(AliveFunction)}
