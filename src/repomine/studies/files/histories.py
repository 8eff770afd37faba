"""Each file's history through its renames: the commits are read in ranges, and then followed in order."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile
from typing import Any

import msgspec

from repomine.errors import UsageError
from repomine.git.process import GitError, LimitError
from repomine.history.identities import Person
from repomine.model.blob import File
from repomine.model.commit import Commit
from repomine.model.people import People
from repomine.model.repo import Repo, Snapshot
from repomine.model.selection import CommitChoice
from repomine.workflow.options import CommitOptions
from repomine.workflow.ordered import Ordered, Position
from repomine.workflow.streams import Repos, Rows
from repomine.workflow.tasks import Failure, task

from .edits import MERGED_IN, Counting, Edit, counts_of, diff_of, listed
from .renames import Renames


@dataclass
class FileTrace:
    """A row with one commit's changes to files. `trace_files` gives it, and `file_histories` reads it."""

    data: bytes
    """The changes in a packed form, which only repomine reads."""


@dataclass
class FileHistory:
    """What the chosen commits did to one file, under any of its names."""

    path: str
    """Its last name."""
    file: File | None
    """The file at the end of the chosen history, or None if it is gone."""
    edits: list[Edit]
    """In history order."""
    incomplete: bool
    """Whether a part of its history may be missing."""

    @property
    def commits(self) -> set[str]:
        """The ids of the commits that changed it."""
        return {edit.commit for edit in self.edits}

    def owners(self, people: People) -> list[tuple[Person, int]]:
        """Each author with the lines that they added and deleted, from the most to the fewest."""
        persons, churn = {}, defaultdict[str, int](int)
        for edit in self.edits:
            person = people[edit.commit]
            persons[person.id] = person
            churn[person.id] += edit.added + edit.deleted
        return [(persons[id], churn[id]) for id in sorted(sorted(churn), key=churn.__getitem__, reverse=True)]


_decode = msgspec.msgpack.Decoder(list[Edit]).decode


def trace_files(repos: Repos, options: CommitOptions, lines: Counting = "numstat") -> Rows:
    """The stream of `FileTrace` rows that `file_histories` needs, as an input of `Repos.in_order`.

    lines: how to count added and deleted lines. `"numstat"` counts as `git log --numstat` does. `"blame"`
        counts as `git diff -U0` does, which costs nothing more where `Commit.ancestry` is read too. With
        None, no line is counted.
    """
    if lines not in ("numstat", "blame", None):
        raise UsageError(f"lines must be 'numstat', 'blame' or None, not {lines!r}")
    traces: Rows = repos.commits(**_filters(options)).each(partial(edits, lines))
    return traces


@task(cheap=True)
def edits(lines: Counting, commit: Commit) -> Iterator[FileTrace | Failure]:
    diff = diff_of(commit)
    if not diff.paths:
        return
    own, moves = listed(commit, diff)
    counts = counts_of(commit, diff, lines) if lines and own else None
    for place, edit in own.items():
        if counts and place in counts.failed:
            edit.unsure = True
            yield Failure(counts.failed[place], edit.path, lasting=not counts.damaged)
            continue
        edit.counted = True
        if counts:
            edit.added, edit.deleted = counts.added[place] or 0, counts.deleted[place] or 0
            edit.hunks = counts.hunks[place]
    yield FileTrace(msgspec.msgpack.encode([*moves, *own.values()]))


def file_histories(repo: Repo, options: CommitOptions, traces: Ordered[FileTrace]) -> list[FileHistory]:
    """The history of each file that is alive or that a chosen commit changed, by path.

    traces: the rows of `trace_files` with the same `options`.
    """
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    alive = {file.path: file for file in end.files()} if end else {}
    whole, renames = all(gap.path for gap in traces.gaps), Renames[Edit]()
    for at, step in _steps(repo, options, end, traces):
        if isinstance(step, GitError):
            whole = False
            repo._access.report(at.commit, str(step), isinstance(step, LimitError))
            continue
        # A project that is merged into a folder can leave names behind that other files have.
        step = [edit for edit in step if edit.status != MERGED_IN or edit.old_path not in alive]
        for edit, history in zip(step, renames.follow(step), strict=True):
            edit.commit, edit.time = at.commit or "", at.time
            history.append(edit)
    found, named = [], renames.by_last_name(alive)
    for path in filter(options.keeps, sorted(named.keys() | alive.keys())):
        history = named.get(path, [])
        if (counted := [edit for edit in history if edit.counted]) or path in alive:
            incomplete = not whole or any(edit.unsure for edit in history)
            found.append(FileHistory(path, alive.get(path), counted, incomplete))
    return found


def _filters(options: CommitOptions) -> dict[str, Any]:
    # Off the first-parent line few merges count, so a sample spends no place on them.
    skip_merges = options.skip_merges or bool(options.sample and not options.first_parent)
    return replace(options, path=(), skip_merges=skip_merges).filters


def _steps(
    repo: Repo, options: CommitOptions, end: Snapshot | None, traces: Ordered[FileTrace]
) -> Iterator[tuple[Position, list[Edit] | GitError]]:
    """Each commit's edits. One that does not count, or has a wrong clock, can still rename a file."""
    chosen = ((at, _decode(trace.data)) for at, trace in traces)
    whole: dict[str, Any] = {
        "range": options.range,
        "branch": options.branch,
        "first_parent": options.first_parent,
    }
    if CommitChoice.of(**whole) == CommitChoice.of(**_filters(options)):
        yield from chosen
        return
    counting, coming = {commit.id for commit in repo.commits(**_filters(options))}, next(chosen, None)
    history = repo.commits(**whole)
    if options.since or options.until:
        dated = {commit.id for commit in repo.commits(**options.scope)}
        base = (options.range or "").partition("..")[0]
        reached = {commit.id for commit in repo.commits(range=f"{base}..{end.commit}")} if end else set()
        onward = dropwhile(lambda commit: commit.id not in dated, history)
        history = (commit for commit in onward if commit.id in dated or commit.id in reached)
    for commit in history:
        if coming and coming[0].commit == commit.id:
            yield coming
            coming = next(chosen, None)
        elif commit.id not in counting:
            try:
                own, moves = listed(commit, diff_of(commit))
                yield Position(commit.id), [*moves, *own.values()]
            except GitError as error:
                yield Position(commit.id), error
