"""Finds the blocks of a commit's added lines that stood in the old versions of its files.

Lines are compared without their white space. As for `git blame -M -C`, a block needs 20 letters and digits
within a file and 40 between files, so that a closing brace or a `return None` is nobody's quotation.

A block can lie only in a *stretch*: added lines in a row, each of which some old version has. Most commits
have none with enough letters. A stretch is read from top to bottom. At an *anchor*, which is any line but the
shortest, each of its old places is grown into a block, upward and downward, and the longest is taken. The
search goes on below it. Only a few places of a line are tried, so a file of repeated lines costs time in
proportion to its length.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, count
from typing import NamedTuple

from msgspec import Struct

_LETTERS_WITHIN_A_FILE = 20
_LETTERS_BETWEEN_FILES = 40
_SHORTEST_ANCHOR = 3
"""Shorter lines can be part of a block, but no search starts at them."""
_MOST_PLACES = 8
"""Of one line in one file."""
_MOST_FILES = 8
"""That are searched for one line, besides its own."""
_ONES = re.compile(b"\1+")
# In UTF-8, each character beyond ASCII has one byte from 0xC0 up, and so counts as one letter.
_NO_LETTERS = bytes(byte for byte in range(0xC0) if not bytes([byte]).isalnum())
_NO_LETTERS_BUT_BREAKS = _NO_LETTERS.replace(b"\n", b"")


class Block(Struct, array_like=True, omit_defaults=True, gc=False):
    """`length` lines from `first` on, which the first parent has in `source`. Lines count from 0."""

    first: int
    length: int
    source: bytes
    source_first: int
    is_copy: bool = False
    """Whether most of them also stay where they were."""

    @property
    def lines(self) -> range:
        return range(self.first, self.first + self.length)

    @property
    def source_lines(self) -> range:
        return range(self.source_first, self.source_first + self.length)


@dataclass(eq=False, slots=True)
class OldText:
    path: bytes
    lines: list[bytes]
    deleted: Sequence[range]
    places: dict[bytes, list[int]] = field(default_factory=dict)
    """Of the anchors."""
    is_deleted: bytes = b""
    """A 1 or a 0 for each line, once there are `places`."""

    def lost_most(self, first: int, length: int) -> bool:
        """Whether the commit deleted more than half of these lines."""
        return 2 * self.is_deleted.count(1, first, first + length) > length


class NewText(NamedTuple):
    path: bytes
    lines: list[bytes]
    added: Sequence[range]
    former: OldText | None
    """The same file before the commit."""


def letters(text: bytes) -> int:
    return len(text.translate(None, _NO_LETTERS))


def find(new_texts: Sequence[NewText], old_texts: Sequence[OldText]) -> dict[bytes, list[Block]]:
    """By new path, in the order of their lines."""
    added: set[bytes] = set()
    for new in new_texts:
        for run in new.added:
            added.update(new.lines[run.start : run.stop])
    shared = [added.intersection(old.lines) for old in old_texts]
    known = set[bytes]().union(*shared)
    stretches = [(new, stretch) for new in new_texts for stretch in _stretches(new, known)]
    if not stretches:
        return {}

    in_stretches: set[bytes] = set()
    for new, stretch in stretches:
        in_stretches.update(new.lines[stretch.start : stretch.stop])
    anchors = {line for line in in_stretches if len(line) >= _SHORTEST_ANCHOR and letters(line)}
    holding = [old for old, lines in zip(old_texts, shared, strict=True) if not anchors.isdisjoint(lines)]
    holders = _holders(anchors, holding)
    found: dict[bytes, list[Block]] = {}
    for new, stretch in stretches:
        for block in _blocks_in(new, stretch, holders):
            found.setdefault(new.path, []).append(block)
    return found


def _stretches(new: NewText, known: set[bytes]) -> Iterator[range]:
    for run in new.added:
        lines = new.lines[run.start : run.stop]
        for match in _ONES.finditer(bytes(map(known.__contains__, lines))):
            start, stop = match.span()
            if _has_letters(lines[start:stop], _LETTERS_WITHIN_A_FILE):
                yield range(run.start + start, run.start + stop)


def _has_letters(lines: list[bytes], needed: int) -> bool:
    text = b"".join(lines)
    return len(text) >= needed and letters(text) >= needed


def _holders(anchors: set[bytes], old_texts: Sequence[OldText]) -> dict[bytes, list[OldText]]:
    """The old texts that have each anchor. Texts and places from which it was deleted come first."""
    losers: dict[bytes, list[OldText]] = defaultdict(list)
    keepers: dict[bytes, list[OldText]] = defaultdict(list)
    for old in old_texts:
        old.is_deleted = _flags(old.deleted, len(old.lines))
        numbers = compress(count(), map(anchors.__contains__, old.lines))
        for number in sorted(numbers, key=old.is_deleted.__getitem__, reverse=True):
            line = old.lines[number]
            places = old.places.get(line)
            if places is None:
                old.places[line] = [number]
                (losers if old.is_deleted[number] else keepers)[line].append(old)
            elif len(places) < _MOST_PLACES:
                places.append(number)
    return {line: [*losers.get(line, ()), *keepers.get(line, ())][:_MOST_FILES] for line in anchors}


def _flags(runs: Sequence[range], length: int) -> bytes:
    flags = bytearray(length)
    for run in runs:
        flags[run.start : run.stop] = b"\1" * len(run)
    return bytes(flags)


def _blocks_in(new: NewText, stretch: range, holders: dict[bytes, list[OldText]]) -> Iterator[Block]:
    search = _StretchSearch(new, stretch)
    for anchor, line in enumerate(search.lines):
        if anchor >= search.top and line in holders:
            block = search.longest_block(anchor, holders[line])
            if block:
                search.top = block.first + block.length
                block.first += stretch.start
                yield block


class _StretchSearch:
    """Lines count from the start of the stretch."""

    def __init__(self, new: NewText, stretch: range) -> None:
        self.lines = new.lines[stretch.start : stretch.stop]
        self.top = 0
        """The first line below the blocks so far."""
        self._former = new.former
        letters_by_line = b"\n".join(self.lines).translate(None, _NO_LETTERS_BUT_BREAKS).split(b"\n")
        self._letters_before = [0, *accumulate(map(len, letters_by_line))]

    def longest_block(self, anchor: int, holders: list[OldText]) -> Block | None:
        """Of two that are equally long, a move wins over a copy, and then the file's own past wins."""
        former = self._former
        if former:
            holders = [former, *(old for old in holders if old is not former)]
        room = len(self.lines) - self.top
        letters_left = self._letters_before[-1] - self._letters_before[self.top]
        best = None
        best_rank = (0, False)
        for old in holders:
            needed = _LETTERS_WITHIN_A_FILE if old is former else _LETTERS_BETWEEN_FILES
            if letters_left < needed:
                break
            for place in old.places.get(self.lines[anchor], ()):
                shift = place - anchor
                if best and best.length == room and not old.lost_most(self.top + shift, room):
                    continue
                first, end = self._grown(old.lines, anchor, shift)
                if self._letters_before[end] - self._letters_before[first] < needed:
                    continue
                length = end - first
                is_move = old.lost_most(first + shift, length)
                if (length, is_move) > best_rank:
                    best = Block(first, length, old.path, source_first=first + shift, is_copy=not is_move)
                    best_rank = (length, is_move)
                    if length == room and is_move:
                        return best
        return best

    def _grown(self, old: list[bytes], anchor: int, shift: int) -> tuple[int, int]:
        """Where the lines around `anchor` that equal the old ones `shift` further down begin and end."""
        lines = self.lines
        first = anchor
        while first > self.top and first + shift and lines[first - 1] == old[first - 1 + shift]:
            first -= 1
        end = anchor + 1
        bottom = min(len(lines), len(old) - shift)
        while end < bottom and lines[end] == old[end + shift]:
            end += 1
        return first, end
