"""The added and deleted lines between pairs of blobs, as columns. No Python code runs for a single line.

Git is asked as `line_diffs.count` asks it, so these are the very lines that are counted. Its patch arrives in
stretches of bounded size. There it marks lines with `>` and `<`, which cannot be taken for a file's heading.
The first byte of a line then says all:

    diff --git a/000007 b/000007       the pair's place
    @@ -3,3 +3,3 @@                    the numbers of the next old line and the next new one
     same                              counts on both sides
    <old                               is deleted, with the number 4
    >new                               is added, with the number 4

A blob without a partner needs no diff: all its lines come or go.
"""

import heapq
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from repomine.git import line_diffs
from repomine.git.line_diffs import Pair
from repomine.git.process import GitError, text
from repomine.git.store import Store

MOST_LINES = 8192
"""In one `LineColumns`."""

_BYTES_AT_ONCE = 2**18
_FLAGS = ("--unified=1", "--output-indicator-new=>", "--output-indicator-old=<")
_BREAK, _ADDED, _DELETED, _SAME, _HUNK, _FILE, _BINARY = b"\n>< @dB"
_HUNK_STARTS = re.compile(rb"\n@@ -(\d+)\S* \+(\d+)")
_PLACE = re.compile(rb"diff --git a/(\d+)")
_EVENTS = np.array(["deleted", "added"], dtype=object)


class LineColumns(NamedTuple):
    """Some of one pair's lines, in the order of its patch."""

    numbers: list[int]
    events: list[str]
    texts: list[str]

    def part(self, start: int, end: int | None = None) -> "LineColumns":
        return LineColumns(self.numbers[start:end], self.events[start:end], self.texts[start:end])

    def followed_by(self, more: "LineColumns") -> "LineColumns":
        return LineColumns(self.numbers + more.numbers, self.events + more.events, self.texts + more.texts)


Found = tuple[int, LineColumns | GitError]
"""A pair's place, and some of its lines or the reason why it gives none."""


def read(store: Store, pairs: Sequence[Pair]) -> Iterator[Found]:
    """In the order of the pairs. A binary gives nothing."""
    two_sided = {place: pair for place, pair in enumerate(pairs) if all(pair)}
    one_sided = {place: pair for place, pair in enumerate(pairs) if not all(pair)}
    compared = _cut_by_content(_compared(store, two_sided))
    return heapq.merge(compared, _whole_files(store, one_sided), key=itemgetter(0))


def _cut_by_content(found: Iterator[Found]) -> Iterator[Found]:
    """Where a stretch of the patch ends is a matter of timing, which must not show in the pieces.

    Parquet's row groups end where a piece does, so a table's bytes would differ from run to run.
    """
    no_lines = LineColumns([], [], [])
    for place, of_pair in groupby(found, key=itemgetter(0)):
        held = no_lines
        errors = []
        for _, some in of_pair:
            if isinstance(some, GitError):  # It is a pair's last word.
                errors.append((place, some))
                continue
            held = held.followed_by(some) if held.texts else some
            while length := _full_piece(held.texts):
                yield place, held.part(0, length)
                held = held.part(length)
        if held.texts:
            yield place, held
        yield from errors


def _full_piece(texts: list[str]) -> int | None:
    """How many of the first lines fill a piece, unless all of them are too few."""
    if len(texts) < MOST_LINES and sum(map(len, texts)) < _BYTES_AT_ONCE:
        return None
    sizes = list(accumulate(map(len, texts[:MOST_LINES])))
    return min(bisect_left(sizes, _BYTES_AT_ONCE) + 1, MOST_LINES)


def _bounded(place: int, columns: LineColumns, start: int, end: int) -> Iterator[Found]:
    for first in range(start, end, MOST_LINES):
        yield place, columns.part(first, min(first + MOST_LINES, end))


def _whole_files(store: Store, pairs: dict[int, Pair]) -> Iterator[Found]:
    contents = store.read_many([str(old or new) for old, new in pairs.values()])
    for (place, (old, _)), content in zip(pairs.items(), contents, strict=True):
        if isinstance(content, GitError):
            yield place, content
        elif not line_diffs.is_binary(content):
            yield from _whole_file(place, content, event="deleted" if old else "added")


def _whole_file(place: int, content: bytes, event: str) -> Iterator[Found]:
    start = 0
    number = 1
    while start < len(content):
        end = content.find(b"\n", start + _BYTES_AT_ONCE) + 1 or len(content)
        texts = text(content[start:end].removesuffix(b"\n")).split("\n")
        columns = LineColumns(list(range(number, number + len(texts))), [event] * len(texts), texts)
        yield from _bounded(place, columns, 0, len(texts))
        start = end
        number += len(texts)


def _compared(store: Store, pairs: dict[int, Pair]) -> Iterator[Found]:
    places = list(pairs)
    for start in range(0, len(places), line_diffs.PAIRS_AT_ONCE):
        some = places[start : start + line_diffs.PAIRS_AT_ONCE]
        yield from _despite_damage(store, {place: pairs[place] for place in some})


def _despite_damage(store: Store, pairs: dict[int, Pair]) -> Iterator[Found]:
    """One damaged blob ends the whole request. The pairs that are not done are then asked for one by one."""
    last_place = -1
    lines_given = 0
    try:
        for place, found in _PatchReader(store, pairs).read():
            if place != last_place:
                last_place = place
                lines_given = 0
            if isinstance(found, LineColumns):
                lines_given += len(found.texts)
            yield place, found
    except GitError:
        for place, pair in pairs.items():
            if place > last_place:
                yield from _alone(store, place, pair, skipped=0)
            elif place == last_place and lines_given:
                yield from _alone(store, place, pair, skipped=lines_given)


def _alone(store: Store, place: int, pair: Pair, skipped: int) -> Iterator[Found]:
    try:
        for _, found in _PatchReader(store, {place: pair}).read():
            if isinstance(found, GitError):
                yield place, found
                continue
            yield from _bounded(place, found, skipped, len(found.texts))
            skipped = max(skipped - len(found.texts), 0)
    except GitError as error:
        yield place, error


class _PatchReader:
    """A stretch may end anywhere in a file's patch, so the file and its line numbers are carried over."""

    def __init__(self, store: Store, pairs: dict[int, Pair]) -> None:
        self._store = store
        self._pairs = pairs
        self._places = list(pairs)
        self._place = -1
        self._next_old = 0
        self._next_new = 0

    def read(self) -> Iterator[Found]:
        for stretch in line_diffs.patch(self._store, list(self._pairs.values()), _FLAGS):
            if stretch:
                yield from self._by_file(stretch)

    def _by_file(self, stretch: bytes) -> Iterator[Found]:
        data = np.frombuffer(stretch, np.uint8)
        starts = np.flatnonzero(data == _BREAK) + 1
        signs = data[starts]
        is_added = signs == _ADDED
        is_changed = is_added | (signs == _DELETED)
        columns = LineColumns(
            numbers=self._numbers(stretch, signs)[is_changed].tolist(),
            events=_EVENTS[is_added[is_changed].view(np.uint8)].tolist(),
            texts=_texts(data, starts, is_changed),
        )

        headings = np.flatnonzero((signs == _FILE) | (signs == _BINARY))
        changed_before = np.cumsum(is_changed)[headings]
        done = 0
        for start, end in zip(starts[headings].tolist(), changed_before.tolist(), strict=True):
            yield from _bounded(self._place, columns, done, end)
            done = end
            named = _PLACE.match(stretch, start)
            if named:
                self._place = self._places[int(named[1])]
            else:
                for error in line_diffs.beyond_the_limit(self._store, [self._pairs[self._place]]).values():
                    yield self._place, error
        yield from _bounded(self._place, columns, done, len(columns.texts))

    def _numbers(self, stretch: bytes, signs: NDArray[np.uint8]) -> NDArray[np.intp]:
        """For each line of the patch, its number in the new file if it is added, and else in the old one."""
        is_hunk = signs == _HUNK
        both_starts = list(map(int, chain.from_iterable(_HUNK_STARTS.findall(stretch))))
        old_starts = [self._next_old, *both_starts[::2]]
        new_starts = [self._next_new, *both_starts[1::2]]
        is_same = signs == _SAME
        old = _counted_on(old_starts, is_hunk, counts=is_same | (signs == _DELETED))
        new = _counted_on(new_starts, is_hunk, counts=is_same | (signs == _ADDED))
        self._next_old = int(old[-1]) + 1
        self._next_new = int(new[-1]) + 1
        return np.where(signs == _ADDED, new, old)


def _counted_on(firsts: list[int], is_hunk: NDArray[np.bool_], counts: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Numbers the lines that count: from `firsts[0]` before any hunk, and from the next in each hunk."""
    counted = np.cumsum(counts)
    counted_before = np.concatenate([[0], counted[is_hunk]])
    shifts = np.array(firsts) - counted_before - 1
    numbers: NDArray[np.intp] = counted + shifts[np.cumsum(is_hunk)]
    return numbers


def _texts(data: NDArray[np.uint8], starts: NDArray[np.intp], is_changed: NDArray[np.bool_]) -> list[str]:
    """From `b"\\n same\\n<old\\n>new"`, make `["old", "new"]`."""
    lengths = np.diff(starts, append=len(data) + 1)
    is_kept = np.repeat(is_changed, lengths)
    is_kept[starts] = False
    return text(data[is_kept].tobytes()).split("\n")[1:]
