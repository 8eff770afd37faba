"""Guesses which old line each new one stands for, in a commit that its project calls mere formatting.

A formatter breaks, joins and sorts lines, and changes their punctuation, but it keeps their words. So a new
line is expected as far into the deleted run as it is into the added one, by the count of letters. If the two
runs have the same words, that settles it. Otherwise it stands for the only deleted line with its very words,
or else for the one near the expected place that shares most words with it.

A line that replaces nothing and resembles nothing is the commit's own. A line without words, such as a brace
or a blank, stands for the next old line if that has none either, and otherwise goes with the line above it.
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
        above = start - 1
        for step, offset in enumerate(_expected(old_words, new_words)):
            words = new_words[step]
            expected = start + offset
            if not words:
                is_next_wordless = deleted.words.get(above + 1) == ()
                guess = above + 1 if is_next_wordless else max(above, 0)
            elif have_same_words:
                guess = expected
            else:
                similar = deleted.most_like(words, near=expected)
                if similar is None and not deleted_count:
                    continue
                guess = expected if similar is None else similar
            yield first + step, guess
            above = guess


def _words(line: bytes) -> _Words:
    return tuple(_WORD.findall(line))


def _expected(old: list[_Words], new: list[_Words]) -> Iterator[int]:
    """For each new line with words, the old one that is as far into its run."""
    old_ends = list(accumulate(sum(map(len, words)) for words in old))
    new_sizes = [sum(map(len, words)) for words in new]
    old_total = old_ends[-1] if old else 0
    new_total = sum(new_sizes)
    before = 0
    for size in new_sizes:
        yield bisect_right(old_ends, before * old_total // new_total) if old_total and size else 0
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
