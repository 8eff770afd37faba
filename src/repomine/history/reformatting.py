"""Guesses which old line each new one stands for, in a commit that its project calls mere formatting.

A formatter breaks, joins and sorts lines, and changes their punctuation, but it keeps their words. So a new
line is expected as far into the deleted run as it is into the added one, by the count of letters. If the two
runs have the same words, that settles it. Otherwise it stands for the only deleted line with its very words,
or else for the one near the expected place that shares most words with it.

A line that replaces nothing and resembles nothing is the commit's own, unless it has no word at all. Such a
line, like the blank one between two functions, goes with the line above it.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from repomine.git.line_diffs import Run, lines_in

_NEAR = 10
"""Lines above and below the expected place."""
_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
_Words = tuple[bytes, ...]


def guesses(old_content: bytes, content: bytes, runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
    """Each added line that stands for an old one, and that line. Both count from 0."""
    if not lines_in(old_content):
        return
    old_lines = old_content.lower().split(b"\n")
    lines = content.lower().split(b"\n")
    deleted = _DeletedLines(old_lines, runs)
    growth = 0
    for start, deleted_count, added_count in runs:
        first = start + growth
        growth += added_count - deleted_count
        new_words = list(map(_words, lines[first : first + added_count]))
        old_words = [deleted.words[number] for number in range(start, start + deleted_count)]
        have_same_words = list(chain(*old_words)) == list(chain(*new_words))
        for step, offset in enumerate(_expected(old_words, new_words)):
            words = new_words[step]
            expected = max(start + offset, 0)
            if have_same_words or not words:
                yield first + step, expected
                continue
            similar = deleted.most_like(words, near=expected)
            if similar is not None:
                yield first + step, similar
            elif deleted_count:
                yield first + step, expected


def _words(line: bytes) -> _Words:
    return tuple(_WORD.findall(line))


def _expected(old: list[_Words], new: list[_Words]) -> Iterator[int]:
    """For each new line, the old one that is as far into its run. Where there is none, the one above: -1."""
    old_ends = list(accumulate(sum(map(len, words)) for words in old))
    new_sizes = [sum(map(len, words)) for words in new]
    old_total = old_ends[-1] if old else 0
    new_total = sum(new_sizes)
    before = 0
    for step, size in enumerate(new_sizes):
        if old_total and new_total:
            # A line without letters goes with the last letter above it.
            letter = before if size else max(before - 1, 0)
            yield bisect_right(old_ends, letter * old_total // new_total)
        else:
            yield min(step, len(old) - 1)
        before += size


class _DeletedLines:
    def __init__(self, lines: list[bytes], runs: Sequence[Run]) -> None:
        numbers = [number for start, deleted, _ in runs for number in range(start, start + deleted)]
        self.words = {number: _words(lines[number]) for number in numbers}
        self._by_words: dict[_Words, list[int]] = defaultdict(list)
        for number, words in self.words.items():
            self._by_words[words].append(number)

    def most_like(self, words: _Words, near: int) -> int | None:
        """It must have half of the words."""
        alike = self._by_words.get(words, [])
        if len(alike) == 1:
            return alike[0]
        distinct = set(words)
        ranked = [
            (len(distinct.intersection(self.words[number])), -abs(number - near), number)
            for number in range(near - _NEAR, near + _NEAR + 1)
            if number in self.words
        ]
        shared, _, best = max(ranked, default=(0, 0, 0))
        return best if 2 * shared >= len(distinct) else None
