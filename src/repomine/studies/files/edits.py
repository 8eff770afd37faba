"""The stream of traced edits: each commit's changes in a form that is quick to make, to ship and to read.

Tracing a commit needs no other commit, so it runs on all cores. The studies `files`, `people` and `jit` then
take the traces in history order. A commit without changes has no trace.

A merge's changes repeat those of its branch. So unless it stands for that branch, its trace has only the
files that it created, and its renames, which count for nothing but keep each file's history whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec

import repomine as rm
from repomine.git.diffs import ABSENT, BLOBS, REGULAR, Diff
from repomine.git.process import text
from repomine.model.change import status_of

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
    is_regular: bool = True
    """Whether the file is neither a symbolic link nor a submodule."""
    commit_files: int = 0
    """How many files its commit changed, whether or not the options choose them."""


class EditList(list[Edit]):
    """It is pickled as MessagePack, which is read several times as quickly."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _edit_list, (msgspec.msgpack.encode(self),)


def _edit_list(packed: bytes) -> EditList:
    return EditList(msgspec.msgpack.decode(packed, type=list[Edit]))


class TextBlobs(msgspec.Struct, array_like=True, gc=False):
    """The ids of a text file before and after an edit. They are None where it does not exist."""

    edit: int
    """The edit's place among the commit's own."""
    before: str | None
    after: str | None


class CommitEdits(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a `FileTrace` holds."""

    moves: list[Edit]
    """The renames of a merge, which are not its own edits."""
    own: list[Edit]
    packed_blobs: bytes = b""
    """Few readers want these, and the others need not unpack them."""
    skipped: list[str] = []
    """The paths of the own edits that the options for files leave out, if the trace was given any."""

    @property
    def blobs(self) -> list[TextBlobs]:
        """For the text files whose lines were counted."""
        return _decode_blobs(self.packed_blobs) if self.packed_blobs else []


class _Moves(msgspec.Struct, array_like=True, gc=False):
    """The beginning of `CommitEdits`."""

    moves: list[Edit]


_decode_moves = msgspec.msgpack.Decoder(_Moves).decode
_decode_edits = msgspec.msgpack.Decoder(CommitEdits).decode
_decode_blobs = msgspec.msgpack.Decoder(list[TextBlobs]).decode


@dataclass
class FileTrace:
    """A row with one commit's changes to files. `trace_files` gives it, and `file_histories` reads it."""

    data: bytes
    """The changes in a packed form, which only repomine reads."""


def unpacked(trace: FileTrace) -> CommitEdits:
    return _decode_edits(trace.data)


def moves_in(trace: FileTrace) -> list[Edit]:
    return _decode_moves(trace.data).moves


def trace_commits(
    repos: rm.Repos, filters: dict[str, Any], count_lines: bool, judge: rm.PathOptions | None = None
) -> rm.Rows:
    """The `FileTrace` of each commit that the filters choose. Studies that ask alike share one stream."""
    traces: rm.Rows = repos.commits(**filters).each(partial(edits, count_lines, judge))
    return traces


@rm.task(cheap=True)
def edits(
    count_lines: bool, judge: rm.PathOptions | None, commit: rm.Commit
) -> Iterator[FileTrace | rm.Failure]:
    diff = commit.change_columns()
    if not diff.paths:
        return
    moves, own = uncounted_edits(commit, diff)
    traced = CommitEdits(moves=moves, own=list(own.values()))
    for edit in traced.own:
        edit.counted = True
    if count_lines and own:
        counts = commit.line_counts()
        ids = diff.hex_ids()
        blobs = []
        for number, (place, edit) in enumerate(own.items()):
            added = counts.added[place]
            if place in counts.failed:
                edit.counted = False
                edit.unsure = True
                yield rm.Failure(counts.failed[place], edit.path, lasting=not counts.damaged)
            elif added is not None:
                edit.added = added
                edit.deleted = counts.deleted[place] or 0
                edit.hunks = counts.hunks[place]
                before = ids[2 * place] if diff.modes[2 * place] in BLOBS else None
                after = ids[2 * place + 1] if diff.modes[2 * place + 1] in BLOBS else None
                blobs.append(TextBlobs(number, before, after))
        traced.packed_blobs = msgspec.msgpack.encode(blobs)
    if judge and own:
        changes = commit.changes()
        traced.skipped = [edit.path for place, edit in own.items() if not judge.keeps_change(changes[place])]
    yield FileTrace(msgspec.msgpack.encode(traced))


class UncountedEdits(NamedTuple):
    moves: list[Edit]
    own: dict[int, Edit]
    """By their place in the commit's diff."""


def uncounted_edits(commit: rm.Commit, diff: Diff) -> UncountedEdits:
    """What a commit did to which paths. No line is counted."""
    own = {}
    columns = zip(diff.paths, diff.modes[::2], diff.modes[1::2], strict=True)
    for place, (path, old_mode, new_mode) in enumerate(columns):
        if place in diff.old_paths:
            edit = Edit(text(path), "renamed", old_path=text(diff.old_paths[place]))
        elif old_mode == new_mode:
            edit = Edit(text(path), "modified")
        else:
            edit = Edit(text(path), status_of(old_mode, new_mode))
            edit.unsure = diff.rename_limit_hit and ABSENT in (old_mode, new_mode)
        edit.is_regular = (new_mode or old_mode) in REGULAR
        own[place] = edit
    if commit.is_merge and not commit.first_parent:
        return _of_merge(commit, own)
    return UncountedEdits(moves=[], own=own)


def _of_merge(merge: rm.Commit, changed: dict[int, Edit]) -> UncountedEdits:
    """A merge has created a file only if that is new to every parent, under any name."""
    moves = [edit for edit in changed.values() if edit.old_path]
    created = {edit.path: place for place, edit in changed.items() if edit.status == "added"}
    for parent in merge.parents[1:]:
        if not created:
            break
        changes = [change for change in merge.changes(base=parent) if change.path in created]
        for change in changes:
            if change.old_path:
                is_regular = changed[created[change.path]].is_regular
                moves.append(Edit(change.path, MERGED_IN, old_path=change.old_path, is_regular=is_regular))
        created = {change.path: created[change.path] for change in changes if change.status == "added"}
    own = {place: changed[place] for place in created.values()}
    for edit in own.values():
        edit.in_merge = True
    return UncountedEdits(moves, own)
