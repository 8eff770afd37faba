"""A commit's changes in a light form, which is quick to make, to ship in rows and to read again."""

from collections.abc import Container
from datetime import datetime
from typing import Literal

import msgspec

from repomine.git.diffs import ABSENT, REGULAR, Diff
from repomine.git.process import text
from repomine.history.changes import LineCounts
from repomine.history.reader import sure
from repomine.model.batch import WINDOW
from repomine.model.change import status_of
from repomine.model.commit import Commit

from .blame_counts import blame_counts

Counting = Literal["numstat", "blame"] | None
MERGED_IN = "merged in"
"""The status of a file that a merge took from another name on its branch."""


class Edit(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One commit's change to one file."""

    path: str
    """The file's path after the commit."""
    status: str
    """As in `Change`."""
    counted: bool = False
    """Whether the commit was chosen, and its change could be read."""
    added: int = 0
    """The lines that it added. A binary file has none."""
    deleted: int = 0
    """The lines that it deleted."""
    hunks: int = 0
    """The runs of lines that it changed."""
    old_path: str | None = None
    """The path before a rename."""
    unsure: bool = False
    """Whether it could not be read, or may be one half of a rename."""
    in_merge: bool = False
    """Whether it was made in a merge that does not stand for its branch."""
    commit: str = ""
    """The commit's id."""
    time: datetime | None = None
    """The committer's date, in UTC."""


def diff_of(commit: Commit) -> Diff:
    """What `Commit.changes` gives, as columns."""
    return sure(commit._batch.window(commit._place, True).diffs[commit._place % WINDOW])


def counts_of(commit: Commit, diff: Diff, lines: Counting) -> LineCounts:
    batch, place = commit._batch, commit._place
    if lines == "blame":
        return blame_counts(batch.access.history, diff, batch.ancestry(place, True))
    return batch.window(place, True).counts(place % WINDOW)


def listed(commit: Commit, diff: Diff, modes: Container[int] = REGULAR) -> tuple[dict[int, Edit], list[Edit]]:
    """The commit's own changes to files of these modes, by place, and those that matter only as renames."""
    own = {}
    for place, (path, old, new) in enumerate(zip(diff.paths, diff.modes[::2], diff.modes[1::2], strict=True)):
        if (new or old) in modes:
            if place in diff.old_paths:
                own[place] = Edit(text(path), "renamed", old_path=text(diff.old_paths[place]))
            else:
                own[place] = edit = Edit(text(path), "modified" if old == new else status_of(old, new))
                edit.unsure = diff.rename_limit_hit and ABSENT in (old, new)
    if not commit.is_merge or commit._batch.first_parent:
        return own, []
    # A merge's changes repeat its branch's, but for the files that it created or renamed.
    moves = [edit for edit in own.values() if edit.old_path]
    created = {edit.path: place for place, edit in own.items() if edit.status == "added"}
    for parent in commit.parents[1:]:
        there = (
            [change for change in commit.changes(base=parent) if change.path in created] if created else []
        )
        moves += [Edit(it.path, MERGED_IN, old_path=it.old_path) for it in there if it.old_path]
        created = {change.path: created[change.path] for change in there if change.status == "added"}
    return {place: msgspec.structs.replace(own[place], in_merge=True) for place in created.values()}, moves
