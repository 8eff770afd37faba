"""Each commit's changes with what came before them.

The traced edits of the study `files` are taken in history order. They cover the history from its start,
whichever commits are chosen, since a commit's past does.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import repomine as rm
from repomine.dates import moment
from repomine.git.history import CommitRef
from repomine.git.line_diffs import lines_in
from repomine.model.selection import CommitChoice
from repomine.studies.files.edits import MERGED_IN, CommitEdits, Edit, FileTrace, trace_commits, unpacked

from .ancestors import Pasts

ExperienceTrace = FileTrace
"""The same type as `FileTrace`. `trace_experience` gives such rows, and `experiences` reads them."""


@dataclass
class Experience:
    """What came before a commit, by the metrics of Kamei and others (2013). Only its ancestors count."""

    commit: str
    """The commit's id."""
    time: datetime | None
    """The committer's date, in UTC."""
    person: rm.Person
    """Its author."""
    edits: list[Edit]
    """Its changes to the files that the options keep."""
    incomplete: bool
    """Whether it or an earlier commit could not be read, or may hold a rename that git did not seek."""
    lt: int
    """The lines that those files had before."""
    ndev: int
    """The persons who had changed any of them."""
    age: float | None
    """The mean of the days since each one's last change, or None if all are new."""
    nuc: int
    """The commits that had changed any of them."""
    exp: int
    """The author's earlier commits."""
    rexp: float
    """Those commits, each weighing 1 / (1 + its age in whole years)."""
    sexp: int
    """Those that changed one of the same folders at the top."""


def trace_experience(repos: rm.Repos, options: rm.CommitOptions) -> rm.Rows:
    """The stream of `ExperienceTrace` rows that `experiences` needs, as an input of `Repos.in_order`."""
    judge = options.paths if options.globs else None
    return trace_commits(repos, _whole(options), count_lines=True, judge=judge)


def experiences(
    repo: rm.Repo, options: rm.CommitOptions, traces: rm.Ordered[FileTrace], people: rm.People
) -> Iterator[Experience]:
    """For each chosen commit, in history order. Merges are left out unless they stand for their branches.

    traces: the rows of `trace_experience` with the same `options`.
    """
    history = [commit.ref for commit in repo.commits(**_whole(options))]
    if CommitChoice.of(**options.filters) == CommitChoice.of(**_whole(options)):
        chosen = {commit.id for commit in history}
    else:
        chosen = {commit.id for commit in repo.commits(**options.filters)}
    failed = {gap.commit for gap in traces.gaps}
    unread = {gap.commit for gap in traces.gaps if not gap.path}
    pasts = Pasts(history)
    lengths = _FileLengths(repo, traces)
    past_is_unsure = False
    for commit, traced in _with_edits(history, traces):
        # Whether a name that was merged in was left behind for another file is known only in hindsight.
        changes = [move for move in traced.moves if move.status != MERGED_IN] + traced.own
        # A file whose lines could not be counted makes only its own commit incomplete.
        if commit.id in unread or any(edit.unsure and edit.counted for edit in changes):
            past_is_unsure = True
        if commit.id in unread or (len(commit.parents) > 1 and not options.first_parent):
            pasts.pass_over(commit, changes)
            continue
        skipped = set(traced.skipped)
        kept = [edit for edit in traced.own if edit.path not in skipped]
        lines_before = lengths.follow(traced, skipped)
        if skipped and not kept:
            pasts.pass_over(commit, changes)
            continue
        person = people[commit.id]
        past = pasts.add(commit, person.id, changes, counted={edit.path for edit in kept})
        if commit.id not in chosen:
            continue
        time = moment(commit.time)
        for edit in kept:
            edit.commit = commit.id
            edit.time = time
        yield Experience(
            commit=commit.id,
            time=time,
            person=person,
            edits=kept,
            incomplete=past_is_unsure or commit.id in failed,
            lt=lines_before,
            ndev=past.ndev,
            age=past.age,
            nuc=past.nuc,
            exp=past.exp,
            rexp=past.rexp,
            sexp=past.sexp,
        )


def _whole(options: rm.CommitOptions) -> dict[str, Any]:
    return options.whole | {"first_parent": options.first_parent}


def _with_edits(
    history: Iterable[CommitRef], traces: rm.Ordered[FileTrace]
) -> Iterator[tuple[CommitRef, CommitEdits]]:
    """Every commit, even one that has no trace because it changed nothing or could not be read."""
    rows = iter(traces)
    no_more = rm.Position(), None
    position, trace = next(rows, no_more)
    for commit in history:
        if trace and position.commit == commit.id:
            yield commit, unpacked(trace)
            position, trace = next(rows, no_more)
        else:
            yield commit, CommitEdits(moves=[], own=[])


def _written_by_merges(traces: rm.Ordered[FileTrace]) -> list[str]:
    """The versions that an edit starts from, and that no earlier edit led to.

    Each file's come from new to old, which is how packs store them.
    """
    known: set[str | None] = set()
    paths: dict[str, str] = {}
    for trace in traces.rows():
        traced = unpacked(trace)
        for blobs in traced.blobs:
            if blobs.before and blobs.before not in known:
                paths[blobs.before] = traced.own[blobs.edit].path
            known.add(blobs.after)
    newest_first = reversed(paths)
    return sorted(newest_first, key=paths.__getitem__)


class _FileLengths:
    """A file's length follows from its edits, so only the versions that merges wrote need to be read."""

    def __init__(self, repo: rm.Repo, traces: rm.Ordered[FileTrace]) -> None:
        self._repo = repo
        self._lines: dict[str | None, int] = {None: 0}
        ids = _written_by_merges(traces)
        store = repo.access.store
        with repo.off_the_clock():
            store.require(ids)
            for id, content in zip(ids, store.read_many(ids), strict=True):
                if isinstance(content, bytes):  # An error comes again where the length is needed.
                    self._lines[id] = lines_in(content)

    def follow(self, traced: CommitEdits, skipped: set[str]) -> int:
        """Take note of a commit, and return the lines that its files had before, but for the `skipped`."""
        total = 0
        for blobs in traced.blobs:
            edit = traced.own[blobs.edit]
            if blobs.before and blobs.before not in self._lines:
                self._lines[blobs.before] = self._repo.blob(blobs.before).lines
            lines_before = self._lines[blobs.before]
            if blobs.after:
                self._lines[blobs.after] = lines_before + edit.added - edit.deleted
            if edit.path not in skipped:
                total += lines_before
        return total
