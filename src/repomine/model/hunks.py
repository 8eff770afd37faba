"""A file's diff as runs of changed lines."""

import re
from typing import NamedTuple

from repomine.git.process import text

_START = re.compile(r"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?")


class Hunk(NamedTuple):
    """A run of changed lines, with no unchanged line between them.

    old_line, new_line: where it starts in the file before and after the change, counted from 1.
    deleted, added: the text of the lines, without their final `\\n`.
    """

    old_line: int
    deleted: list[str]
    new_line: int
    added: list[str]


def parse(diff: bytes) -> list[Hunk]:
    hunks: list[Hunk] = []
    old = new = 0
    current = None
    for line in text(diff).split("\n"):
        sign = line[:1]
        if sign in ("-", "+"):
            if current is None:
                hunks.append(current := Hunk(old, [], new, []))
            if sign == "-":
                current.deleted.append(line[1:])
                old += 1
            else:
                current.added.append(line[1:])
                new += 1
        elif sign == " ":
            old, new, current = old + 1, new + 1, None
        elif start := _START.match(line):
            # An empty side is placed by the line before it.
            old, new, current = int(start[1]) + bool(start[2]), int(start[3]) + bool(start[4]), None
    return hunks
