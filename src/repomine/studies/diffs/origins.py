"""The same rows, with whether each line only moved and where a deleted one was written.

That depends on all earlier commits, so one task takes the history in order. A copied line is a new one
here, unlike in blame, so each origin is a commit that has an added row for the line.
"""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import repomine as rm

from .choice import LineChoice


@dataclass
class TracedLines:
    commit: str
    time: datetime | None
    path: str
    line: rm.Many[int]
    event: rm.Many[str]
    text: rm.Many[str]
    moved: rm.Many[bool]
    origin: rm.Many[str | None]
    origin_time: rm.Many[datetime | None]
    is_merge: bool


class FilePast(NamedTuple):
    """Of one change's lines, by their numbers."""

    moved_in: Set[int]
    moved_out: Set[int]
    origins: Mapping[int, rm.Commit | None]


@rm.task(cheap=True)
def count_lines(globs: tuple[str, ...], commit: rm.Commit) -> bool:
    """Passes no commit, but puts into the index, on all cores, where the changed lines lie."""
    with suppress(rm.GitError):  # The task that reads them reports it.
        for change in commit.changes(globs)[:1]:
            _ = change.hunk_count
    return False


def traced_lines(
    choice: LineChoice, filters: dict[str, Any], repo: rm.Repo, **unread: rm.Ordered[Any]
) -> Iterator[TracedLines | rm.Failure]:
    for traced in repo.trace(copies=False, **filters):
        try:
            yield from _of_commit(choice, traced)
        except rm.GitError as error:
            yield rm.Failure.of(error, commit=traced.commit.id)


def _of_commit(choice: LineChoice, traced: rm.TracedCommit) -> Iterator[TracedLines | rm.Failure]:
    commit = traced.commit
    changes = {change.path: change for change in commit.changes(choice.paths.globs)}
    for path, parts in groupby(choice.of(commit), key=attrgetter("path")):
        change = changes[path]
        try:
            past = FilePast(traced.moved_in(change), traced.moved_out(change), traced.origins(change))
        except rm.GitError as error:
            yield rm.Failure.of(error, path, commit.id)
            continue
        for lines in parts:
            yield rm.Failure.of(lines.error, path, commit.id) if lines.error else _rows(commit, lines, past)


def _rows(commit: rm.Commit, lines: rm.DiffLines, past: FilePast) -> TracedLines:
    moved = []
    origins: list[rm.Commit | None] = []
    for number, event in zip(lines.numbers, lines.events, strict=True):
        if event == "added":
            moved.append(number in past.moved_in)
            origins.append(None)
        else:
            moved.append(number in past.moved_out)
            origins.append(past.origins[number])
    ids = [origin.id if origin else None for origin in origins]
    times = {
        id: origin.time if origin else None for id, origin in dict(zip(ids, origins, strict=True)).items()
    }
    return TracedLines(
        commit=commit.id,
        time=commit.time,
        path=lines.path,
        line=lines.numbers,
        event=lines.events,
        text=lines.texts,
        moved=moved,
        origin=ids,
        origin_time=list(map(times.__getitem__, ids)),
        is_merge=commit.is_merge,
    )
