"""Finds the blocks of a commit's added lines that stood in the old versions of its files.

Lines are compared without their white space. As for `git blame -M -C`, a block needs 20 letters and digits
within a file and 40 between files, so that a closing brace or a `return None` is nobody's quotation.

Each run of added lines is read from top to bottom. At a line that some old version has, each of its places
there is grown into a block, upward and downward, and the longest is taken. The search goes on below it. Only
a few places of a line are tried, so a file of repeated lines costs time in proportion to its length.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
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
_WHITE_SPACE = b" \t\r"
# In UTF-8, each character beyond ASCII has one byte from 0xC0 up, and so counts as one letter.
_NO_LETTERS = bytes(byte for byte in range(0xC0) if not bytes([byte]).isalnum())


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
    """Of the lines that the commit added somewhere."""
    is_deleted: bytes = b""
    """A 1 or a 0 for each line, once there are `places`."""


class NewText(NamedTuple):
    path: bytes
    lines: list[bytes]
    added: Sequence[range]
    former: OldText | None
    """The same file before the commit."""


def bare_lines(content: bytes) -> list[bytes]:
    """The lines without their white space."""
    lines = content.translate(None, _WHITE_SPACE).split(b"\n")
    if not content or content.endswith(b"\n"):
        lines.pop()
    return lines


def letters(text: bytes) -> int:
    return len(text.translate(None, _NO_LETTERS))


def find(new_texts: Sequence[NewText], old_texts: Sequence[OldText]) -> dict[bytes, list[Block]]:
    """By new path, in the order of their lines."""
    added: set[bytes] = set()
    for new in new_texts:
        for run in new.added:
            lines = new.lines[run.start : run.stop]
            if letters(b"".join(lines)) >= _LETTERS_WITHIN_A_FILE:
                added.update(lines)
    anchors = {line for line in added if len(line) >= _SHORTEST_ANCHOR}
    holders = _holders(anchors, old_texts) if anchors else {}
    if not holders:
        return {}
    found = {}
    for new in new_texts:
        blocks = [block for run in new.added for block in _blocks_in(new, run, holders)]
        if blocks:
            found[new.path] = blocks
    return found


def _holders(anchors: set[bytes], old_texts: Sequence[OldText]) -> dict[bytes, list[OldText]]:
    """The old texts that have each anchor. Texts and places from which it was deleted come first."""
    losers: dict[bytes, list[OldText]] = defaultdict(list)
    keepers: dict[bytes, list[OldText]] = defaultdict(list)
    for old in old_texts:
        numbers = list(compress(count(), map(anchors.__contains__, old.lines)))
        if not numbers:
            continue
        old.is_deleted = _flags(old.deleted, len(old.lines))
        numbers.sort(key=old.is_deleted.__getitem__, reverse=True)
        for number in numbers:
            line = old.lines[number]
            places = old.places.get(line)
            if places is None:
                old.places[line] = [number]
                (losers if old.is_deleted[number] else keepers)[line].append(old)
            elif len(places) < _MOST_PLACES:
                places.append(number)
    lines = [line for line in losers.keys() | keepers.keys() if letters(line)]
    return {line: [*losers.get(line, ()), *keepers.get(line, ())][:_MOST_FILES] for line in lines}


def _flags(runs: Sequence[range], length: int) -> bytes:
    flags = bytearray(length)
    for run in runs:
        flags[run.start : run.stop] = b"\1" * len(run)
    return bytes(flags)


def _blocks_in(new: NewText, run: range, holders: dict[bytes, list[OldText]]) -> Iterator[Block]:
    free = run
    for anchor in compress(run, map(holders.__contains__, new.lines[run.start : run.stop])):
        if anchor in free:
            block = _longest_block(new, anchor, free, holders[new.lines[anchor]])
            if block:
                yield block
                free = range(block.lines.stop, run.stop)


def _longest_block(new: NewText, anchor: int, free: range, holders: list[OldText]) -> Block | None:
    """Of two that are equally long, a move wins over a copy, and then the file's own past over another's."""
    lines = new.lines
    if new.former:
        holders = [new.former, *(old for old in holders if old is not new.former)]
    best = None
    best_rank = (0, False)
    for old in holders:
        needed = _LETTERS_WITHIN_A_FILE if old is new.former else _LETTERS_BETWEEN_FILES
        for place in old.places.get(lines[anchor], ()):
            shift = place - anchor
            first, end = _grown(lines, old.lines, anchor, shift, free)
            length = end - first
            is_move = 2 * old.is_deleted.count(1, first + shift, end + shift) > length
            if (length, is_move) > best_rank and letters(b"".join(lines[first:end])) >= needed:
                best = Block(first, length, old.path, source_first=first + shift, is_copy=not is_move)
                best_rank = (length, is_move)
    return best


def _grown(lines: list[bytes], old: list[bytes], anchor: int, shift: int, free: range) -> tuple[int, int]:
    """Where the lines around `anchor` that equal the old ones `shift` further down begin and end."""
    first = anchor
    top = max(free.start, -shift)
    while first > top and lines[first - 1] == old[first - 1 + shift]:
        first -= 1
    end = anchor + 1
    bottom = min(free.stop, len(old) - shift)
    while end < bottom and lines[end] == old[end + shift]:
        end += 1
    return first, end
