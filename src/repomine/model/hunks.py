"""A file's diff as runs of changed lines."""

from collections.abc import Callable, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from stringzilla import Str

from repomine.git.line_diffs import Run
from repomine.git.process import text

Stretch = tuple[int, int]
"""A first line, counted from 0, and how many lines."""


class Hunk(NamedTuple):
    """A run of changed lines, with no unchanged line between them.

    old_line, new_line: where it starts in the file before and after the change, counted from 1.
    deleted, added: the text of the lines, without their final `\\n`.
    """

    old_line: int
    deleted: list[str]
    new_line: int
    added: list[str]


def after(runs: Sequence[Run]) -> list[Stretch]:
    shifts = accumulate((added - deleted for _, deleted, added in runs), initial=0)
    return [(start + shift, added) for (start, _, added), shift in zip(runs, shifts, strict=False)]


def before(runs: Sequence[Run]) -> list[Stretch]:
    return [run[:2] for run in runs]


def lines(stretches: Sequence[Stretch], read: Callable[[], bytes]) -> dict[int, str]:
    """The text of these lines by their numbers. A file of which none is wanted is not read."""
    found: dict[int, str] = {}
    if wanted := [(start, start + count - 1) for start, count in stretches if count]:
        whole = Str(content := read())
        split = whole.split(b"\n", wanted[-1][1] + 1)  # It makes no object for the lines in between.
        for first, last in wanted:
            begin, end = (
                split[first].offset_within(whole),
                split[last].offset_within(whole) + len(split[last]),
            )
            found.update(enumerate(text(content[begin:end]).split("\n"), first + 1))
    return found


def grouped(runs: Sequence[Run], deleted: dict[int, str], added: dict[int, str]) -> list[Hunk]:
    olds, news = iter(deleted.values()), iter(added.values())
    return [
        Hunk(old + 1, [*islice(olds, gone)], new + 1, [*islice(news, come)])
        for (old, gone), (new, come) in zip(before(runs), after(runs), strict=True)
    ]
