"""A line's origin as one number, so that a file's blame is an array that can be sliced and joined.

A *writer* is a commit and a path: a version of a file that has lines of its own. A mark has the writer's
number in its high bits, and the line's number there, counted from 0, in the low ones.
"""

from array import array
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import zstandard

from repomine.git.history import CommitRef

Lines: TypeAlias = "array[int]"
"""A mark for each line, as 64-bit integers."""
UNKNOWN = 0
"""The mark of a line from a part of history that is missing or unreadable."""
LINE_BITS = 32


class FileAt(NamedTuple):
    commit: str
    path: bytes


class Writers:
    """The writers of one history. The first stands for those that are unknown."""

    def __init__(self, history: Sequence[CommitRef]) -> None:
        self.history = history
        self.place_of = {commit.id: place for place, commit in enumerate(history)}
        self.nowhere = len(history)
        """The place of a commit that is unknown, or not in this history."""
        self.places = array("q", [self.nowhere])
        """For each writer, the place of its commit in history."""
        self.paths = [b""]

    def add(self, commit: str, path: bytes) -> int:
        """Returns the mark of the new writer's first line."""
        first_mark = len(self.paths) << LINE_BITS
        self.places.append(self.place_of[commit])
        self.paths.append(path)
        return first_mark

    def file_of(self, mark: int) -> FileAt:
        """For any mark but `UNKNOWN`."""
        writer = mark >> LINE_BITS
        return FileAt(self.history[self.places[writer]].id, self.paths[writer])


def line_of(mark: int) -> int:
    return mark % (1 << LINE_BITS)


def unknown(count: int) -> Lines:
    return array("q", [UNKNOWN]) * count


def in_a_row(first_mark: int, count: int) -> Lines:
    """The lines of a version that has written them all."""
    import numpy as np

    return array("q", np.arange(first_mark, first_mark + count, dtype=np.int64).tobytes())


def packed(lines: Lines) -> bytes:
    """Each mark less the one before, which is mostly 1, as little-endian 64-bit integers in a zstd frame."""
    import numpy as np

    marks = np.frombuffer(lines, np.int64)
    steps = marks.astype("<i8")
    steps[1:] -= marks[:-1]
    frame = zstandard.compress(steps.tobytes(), 1)
    return bytes(memoryview(frame))  # The frame itself holds on to as much memory as the marks take.


def unpacked(frame: bytes) -> Lines:
    import numpy as np

    return array("q", np.frombuffer(zstandard.decompress(frame), "<i8").cumsum().tobytes())
