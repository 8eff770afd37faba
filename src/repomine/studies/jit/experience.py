"""Each commit's changes with what came before them: the commits are read in ranges, and then put in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from repomine.dates import moment
from repomine.git.diffs import BLOBS, MODES
from repomine.git.line_diffs import lines_in
from repomine.history.identities import Person
from repomine.model.access import Access
from repomine.model.commit import Commit
from repomine.model.people import People
from repomine.model.repo import Repo
from repomine.model.selection import CommitChoice
from repomine.studies.files.edits import MERGED_IN, Edit, counts_of, diff_of, listed
from repomine.workflow.options import CommitOptions
from repomine.workflow.ordered import Ordered
from repomine.workflow.streams import Repos, Rows
from repomine.workflow.tasks import Failure, task

from .ancestors import Pasts

_Versions = list[tuple[str | None, str | None, int, bool]]
"""For each text file: its blobs before and after, the lines that it gained, and whether it counts."""
_decode = msgspec.msgpack.Decoder(tuple[list[Edit], _Versions]).decode


@dataclass
class ExperienceTrace:
    """A row with one commit's changes. `trace_experience` gives it, and `experiences` reads it."""

    data: bytes
    """The changes in a packed form, which only repomine reads."""


@dataclass
class Experience:
    """What came before a commit, by the metrics of Kamei and others (2013). Only its ancestors count."""

    commit: str
    """The commit's id."""
    time: datetime | None
    """The committer's date, in UTC."""
    person: Person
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


def trace_experience(repos: Repos, options: CommitOptions) -> Rows:
    """The stream of `ExperienceTrace` rows that `experiences` needs, as an input of `Repos.in_order`."""
    traces: Rows = repos.commits(**_whole(options)).each(partial(edits, options))
    return traces


@task(cheap=True)
def edits(options: CommitOptions, commit: Commit) -> Iterator[ExperienceTrace | Failure]:
    if not (diff := diff_of(commit)).paths:
        return
    own, moves = listed(commit, diff, range(len(MODES)))
    versions: _Versions = []
    if options.first_parent or not commit.is_merge:
        counts, ids = counts_of(commit, diff, "numstat"), diff.hex_ids()
        blobs = [id if mode in BLOBS else None for mode, id in zip(diff.modes, ids, strict=True)]
        kept = list(map(options.keeps_change, commit.changes())) if options.globs else None
        for place, edit in own.items():
            edit.counted = kept is None or kept[place]
            if place in counts.failed:
                yield Failure(counts.failed[place], edit.path, lasting=not counts.damaged)
            elif (added := counts.added[place]) is not None:
                edit.added, edit.deleted, edit.hunks = added, counts.deleted[place] or 0, counts.hunks[place]
                versions.append((blobs[2 * place], blobs[2 * place + 1], added - edit.deleted, edit.counted))
    # Whether such a name was left behind for another file is known only in hindsight.
    moves = [edit for edit in moves if edit.status != MERGED_IN]
    yield ExperienceTrace(msgspec.msgpack.encode(([*moves, *own.values()], versions)))


def experiences(
    repo: Repo, options: CommitOptions, traces: Ordered[ExperienceTrace], people: People
) -> Iterator[Experience]:
    """For each chosen commit, in history order. Merges are left out unless they stand for their branches.

    traces: the rows of `trace_experience` with the same `options`.
    """
    access = repo._access
    choice, whole = CommitChoice.of(**options.filters), CommitChoice.of(**_whole(options))
    history = list(whole.select(access))
    chosen = {commit.id for commit in (history if choice == whole else choice.select(access))}
    pasts, lengths = Pasts(commit.parents for commit in history), dict[str | None, int]({None: 0})
    failed, unread = {it.commit for it in traces.gaps}, {it.commit for it in traces.gaps if not it.path}
    rows, unsure, is_narrowed = iter(traces), False, bool(options.globs)
    coming = next(rows, None)
    for commit in history:
        step, lines = list[Edit](), 0
        if coming and coming[0].commit == commit.id:
            step, versions = _decode(coming[1].data)
            lines, coming = _lines_before(access, versions, lengths), next(rows, None)
        unsure = unsure or commit.id in unread or any(edit.unsure for edit in step)
        own, time = [edit for edit in step if edit.counted], moment(commit.time)
        is_merge = len(commit.parents) > 1 and not options.first_parent
        if is_merge or commit.id in unread or (is_narrowed and step and not own):
            pasts.add(commit, None, step, ())
            continue
        person = people[commit.id]
        past = pasts.add(commit, person.id, step, {edit.path for edit in own})
        if commit.id in chosen:
            for edit in own:
                edit.commit, edit.time = commit.id, time
            yield Experience(commit.id, time, person, own, unsure or commit.id in failed, lines, *past)


def _whole(options: CommitOptions) -> dict[str, Any]:
    return options.whole | {"first_parent": options.first_parent}


def _lines_before(access: Access, versions: _Versions, lengths: dict[str | None, int]) -> int:
    """A file's length follows from its changes, so few files need to be read."""
    total = 0
    for before, after, gained, counted in versions:
        if before and before not in lengths:
            access.store.require([before])
            lengths[before] = lines_in(access.store.read(before))
        if after:
            lengths[after] = lengths[before] + gained
        total += lengths[before] * counted
    return total
