"""Each file's history through its renames: the commits are traced in ranges, and then followed in order.

Only the chosen commits are traced. One that the options leave out can still rename a file, so its paths are
read while the others are followed.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile
from typing import Any, Literal

import repomine as rm
from repomine.model.selection import CommitChoice

from .edits import MERGED_IN, Edit, EditList, FileTrace, moves_in, trace_commits, uncounted_edits, unpacked
from .renames import Renames

Counting = Literal["numstat", "blame"] | None


@dataclass
class FileHistory:
    """What the chosen commits did to one file, under any of its names."""

    path: str
    """Its last name."""
    file: rm.File | None
    """The file at the end of the chosen history, or None if it is gone."""
    edits: list[Edit]
    """In history order."""
    incomplete: bool
    """Whether a part of its history may be missing."""

    @property
    def commits(self) -> set[str]:
        """The ids of the commits that changed it."""
        return {edit.commit for edit in self.edits}

    def owners(self, people: rm.People) -> list[tuple[rm.Person, int]]:
        """Each author with the lines that they added and deleted, from the most to the fewest."""
        persons = {}
        churn: Counter[str] = Counter()
        for edit in self.edits:
            person = people[edit.commit]
            persons[person.id] = person
            churn[person.id] += edit.added + edit.deleted
        ranked = sorted(churn, key=lambda id: (-churn[id], id))
        return [(persons[id], churn[id]) for id in ranked]


def trace_files(repos: rm.Repos, options: rm.CommitOptions, lines: Counting = "numstat") -> rm.Rows:
    """The stream of `FileTrace` rows that `file_histories` needs, as an input of `Repos.in_order`.

    lines: with None, no line is counted. With `"numstat"` or `"blame"`, added and deleted lines are counted
        as `git log --numstat` does.
    """
    if lines not in ("numstat", "blame", None):
        raise rm.UsageError(f"lines must be 'numstat', 'blame' or None, not {lines!r}")
    return trace_commits(repos, _filters(options), count_lines=lines is not None)


def file_histories(
    repo: rm.Repo, options: rm.CommitOptions, traces: rm.Ordered[FileTrace]
) -> list[FileHistory]:
    """The history of each file that is alive or that a chosen commit changed, by path.

    traces: the rows of `trace_files` with the same `options`.
    """
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    alive = {file.path: file for file in end.files()} if end else {}
    lacks_commits = any(not gap.path for gap in traces.gaps)
    if _is_filtered(repo, options):
        trail = _Trail(taken=alive)
        for position, edits in _edits_by_commit(repo, options, end, traces):
            if isinstance(edits, rm.GitError):
                lacks_commits = True
                repo.report(edits, position.commit)
            else:
                trail.follow(position, edits)
    else:
        # The kept trail holds only while what it was given is the same, so it is given no more than it needs.
        taken = traces.fold(_note_names_left_behind, set) & alive.keys()
        trail = traces.fold(_Trail.follow_trace, partial(_Trail, taken))

    by_path = trail.renames.by_last_name(alive)
    histories = []
    paths = sorted(by_path.keys() | alive.keys())
    if options.globs:
        paths = [path for path in paths if options.keeps(path, repo)]
    for path in paths:
        # Files that ended under one name come one after the other.
        all_edits = [trail.edits[number] for number in sorted(by_path.get(path, []))]
        counted = [edit for edit in all_edits if edit.counted]
        if counted or path in alive:
            incomplete = lacks_commits or any(edit.unsure for edit in all_edits)
            histories.append(
                FileHistory(path=path, file=alive.get(path), edits=counted, incomplete=incomplete)
            )
    return histories


@dataclass
class _Trail:
    """The edits so far, by file."""

    taken: Container[str]
    """A project that is merged into a folder leaves its names behind. Other files have these in the end."""
    edits: EditList = field(default_factory=EditList)
    renames: Renames[int] = field(default_factory=Renames)
    """Each file's notes are the numbers of its edits."""

    def follow(self, position: rm.Position, edits: list[Edit]) -> None:
        followed = [
            edit
            for edit in edits
            if edit.is_regular and not (edit.status == MERGED_IN and edit.old_path in self.taken)
        ]
        for edit, numbers in zip(followed, self.renames.follow(followed), strict=True):
            edit.commit = position.commit or ""
            edit.time = position.time
            edit.commit_files = len(edits)
            numbers.append(len(self.edits))
            self.edits.append(edit)

    def follow_trace(self, position: rm.Position, trace: FileTrace) -> None:
        self.follow(position, _all_edits(trace))


def _note_names_left_behind(names: set[str], position: rm.Position, trace: FileTrace) -> None:
    names.update(move.old_path for move in moves_in(trace) if move.old_path and move.status == MERGED_IN)


def _all_edits(trace: FileTrace) -> list[Edit]:
    traced = unpacked(trace)
    return traced.moves + traced.own


def _filters(options: rm.CommitOptions) -> dict[str, Any]:
    # Off the first-parent line few merges count, so a sample spends no place on them.
    skip_merges = options.skip_merges or bool(options.sample and not options.first_parent)
    return replace(options, path=(), skip_merges=skip_merges).filters


def _unfiltered(options: rm.CommitOptions) -> dict[str, Any]:
    return {
        "range": options.range,
        "branch": options.branch,
        "first_parent": options.first_parent,
        "listed": False,
    }


def _is_filtered(repo: rm.Repo, options: rm.CommitOptions) -> bool:
    choice = CommitChoice.of(**_filters(options))
    has_filters = replace(choice, listed=False) != CommitChoice.of(**_unfiltered(options))
    return has_filters or choice.is_of_list(repo.access)


def _edits_by_commit(
    repo: rm.Repo, options: rm.CommitOptions, end: rm.Snapshot | None, traces: rm.Ordered[FileTrace]
) -> Iterator[tuple[rm.Position, list[Edit] | rm.GitError]]:
    """The edits of the chosen commits, and between them those of the others."""
    traced = ((position, _all_edits(trace)) for position, trace in traces)
    chosen = {commit.id for commit in repo.commits(**_filters(options))}
    no_more: tuple[rm.Position, list[Edit]] = rm.Position(), []
    position, edits = next(traced, no_more)
    for commit in _commits_that_may_rename(repo, options, end):
        if position.commit == commit.id:
            yield position, edits
            position, edits = next(traced, no_more)
        elif commit.id not in chosen:
            try:
                moves, own = uncounted_edits(commit, commit.change_columns())
                yield rm.Position(commit.id), [*moves, *own.values()]
            except rm.GitError as error:
                yield rm.Position(commit.id), error


def _commits_that_may_rename(
    repo: rm.Repo, options: rm.CommitOptions, end: rm.Snapshot | None
) -> Iterable[rm.Commit]:
    """From the first commit within the dates up to the end, with those between whose clocks are wrong."""
    history = repo.commits(**_unfiltered(options))
    if not (options.since or options.until):
        return history
    dated = {commit.id for commit in repo.commits(**options.scope)}
    base = (options.range or "").partition("..")[0]
    reached = (
        {commit.id for commit in repo.commits(range=f"{base}..{end.commit}", listed=False)} if end else set()
    )
    onward = dropwhile(lambda commit: commit.id not in dated, history)
    return (commit for commit in onward if commit.id in dated or commit.id in reached)
