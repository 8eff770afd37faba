"""A file's diff as runs of changed lines.

The index keeps only where each run lies in the old file, and how many lines go and come. Its place in the
new file follows from the runs before it, and its text is cut from the two blobs when a task asks for it.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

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


def before(runs: Sequence[Run]) -> list[Stretch]:
    """Where the deleted lines lie in the old file."""
    return [(start, deleted) for start, deleted, _ in runs]


def after(runs: Sequence[Run]) -> list[Stretch]:
    """Where the added lines lie in the new file."""
    stretches = []
    shift = 0
    for start, deleted, added in runs:
        stretches.append((start + shift, added))
        shift += added - deleted
    return stretches


def lines(stretches: Sequence[Stretch], read: Callable[[], bytes]) -> dict[int, str]:
    """The text of these lines by their numbers. A file of which none is wanted is not read."""
    wanted = [(start, start + count) for start, count in stretches if count]
    if not wanted:
        return {}
    _, last_end = wanted[-1]
    file_lines = read().split(b"\n", last_end)
    found: dict[int, str] = {}
    for start, end in wanted:
        # Decoding a stretch at once is faster than decoding each of its lines.
        decoded = text(b"\n".join(file_lines[start:end]))
        found.update(enumerate(decoded.split("\n"), start + 1))
    return found


def grouped(runs: Sequence[Run], deleted: dict[int, str], added: dict[int, str]) -> list[Hunk]:
    """Deals out the text of a file's deleted and added lines to its runs."""
    deleted_texts = iter(deleted.values())
    added_texts = iter(added.values())
    return [
        Hunk(
            old_line=old_start + 1,
            deleted=list(islice(deleted_texts, deleted_count)),
            new_line=new_start + 1,
            added=list(islice(added_texts, added_count)),
        )
        for (old_start, deleted_count), (new_start, added_count) in zip(
            before(runs), after(runs), strict=True
        )
    ]
