"""The text of the lines that commits added and deleted, read ahead along a batch.

Git is quick only when it gets many files at once, and their text may be larger than memory. So one stream
serves a run of commits, and each takes its own lines from it. While commits ask one after another, each run
is longer than the last. A commit that asks out of turn starts a new stream for itself alone.
"""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from repomine.git.diffs import BLOBS, Diff
from repomine.git.line_diffs import Pair
from repomine.git.process import GitError, text
from repomine.history import changes
from repomine.model import globs
from repomine.model.batch import WINDOW, Batch

if TYPE_CHECKING:
    from repomine.git.diff_lines import Found

_GROWTH = 8
_LINES_AHEAD = 200


class DiffLines(NamedTuple):
    """Some of the lines that a commit added to one file or deleted from it, in the order of the patch.

    path: the file's path, as in `Change`.
    numbers: each line's number from 1, in the new file if it was added and in the old one if deleted.
    events: `added` or `deleted`, for each line.
    texts: each line without its final `\\n`.
    error: why the file cannot be read. The lists are then empty.
    """

    path: str
    numbers: list[int]
    events: list[str]
    texts: list[str]
    error: GitError | None = None


class _DiffedFile(NamedTuple):
    commit_place: int
    path: bytes


class _PatchStream:
    """The lines of up to `length` commits from `start`, within one window."""

    def __init__(self, batch: Batch, start: int, length: int, patterns: tuple[str, ...]) -> None:
        from repomine.git import diff_lines  # It needs numpy, which is slow to import.

        window = batch.window(start, renames=True)
        store = batch.access.store
        self.length = length
        self.next_place = start
        self.end = min(start + length, window.end)
        self._access = batch.access
        self._files: list[_DiffedFile] = []
        pairs: list[Pair] = []
        needed: list[str] = []
        for commit_place in range(start, self.end):
            diff = window.diffs[commit_place]
            if not isinstance(diff, Diff):
                continue
            by_place = changes.compared_blobs(window.access.history, diff)
            for place in globs.changed(diff, patterns, batch.access) if patterns else by_place:
                old, new = by_place.get(place, (None, None))
                if old != new:
                    self._files.append(_DiffedFile(commit_place, diff.paths[place]))
                    pairs.append((old, new))
                    if store.fetch:
                        needed += [id for mode, id in (diff.old(place), diff.new(place)) if mode in BLOBS]
        with batch.access.off_the_clock():
            store.require(needed)
        self._found = diff_lines.read(store, pairs)
        self._ahead: deque[Found] = deque()

    def _has_more(self) -> bool:
        """Reads some files at once, since stopping the clock costs as much as a small file."""
        if not self._ahead:
            lines = 0
            with self._access.off_the_clock():  # It may be a later commit's work.
                for place, found in self._found:
                    self._ahead.append((place, found))
                    lines += 1 if isinstance(found, GitError) else len(found.texts)
                    if lines >= _LINES_AHEAD:
                        break
        return bool(self._ahead)

    def of_next_commit(self) -> Iterator[DiffLines]:
        while self._has_more():
            place, found = self._ahead[0]
            file = self._files[place]
            if file.commit_place != self.next_place:
                break
            self._ahead.popleft()
            if isinstance(found, GitError):
                yield DiffLines(text(file.path), numbers=[], events=[], texts=[], error=found)
            else:
                yield DiffLines(text(file.path), found.numbers, found.events, found.texts)
        self.next_place += 1


def of_commit(batch: Batch, place: int, patterns: tuple[str, ...]) -> Iterator[DiffLines]:
    batch.diff(place, renames=True)  # Refuses a commit whose changes are unknown.
    key = DiffLines, patterns
    # The stream is taken out while it is read, so no other thread gets it, and nobody gets one left half-way.
    stream: _PatchStream | None = batch.carried.pop(key, None)
    if stream is None or stream.next_place != place:
        stream = _PatchStream(batch, place, 1, patterns)
    elif place == stream.end:
        stream = _PatchStream(batch, place, min(_GROWTH * stream.length, WINDOW), patterns)
    yield from stream.of_next_commit()
    batch.carried[key] = stream
