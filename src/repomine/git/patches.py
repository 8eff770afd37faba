"""A commit's changes as text.

The paths in a patch's headings are quoted and can be ambiguous. So git is asked for the raw list of changes
too, which comes first and ends in two zero bytes. The patch then has one section for each entry of that list,
in the same order, and each section starts with a line `diff --git`.
"""

import base64
import re
import string
import zlib

from repomine.git import diff_tree
from repomine.git.diff_tree import Comparison
from repomine.git.diffs import RENAMES
from repomine.git.process import GitError
from repomine.git.store import Store

_HEADING = b"diff --git "
_LENGTH_LETTERS = string.ascii_uppercase + string.ascii_lowercase
"""A line of a binary patch starts with its number of bytes: `A` for 1, and so on to `z` for 52."""


def hunks(store: Store, step: Comparison, renames: bool) -> dict[bytes, bytes]:
    """Each path's unified diff, from the first `@@`."""
    by_path = _sections(store, step, renames)
    return {path: b"".join(map(_from_first_hunk, sections)) for path, sections in by_path.items()}


def whole(store: Store, step: Comparison, renames: bool) -> dict[bytes, str]:
    """Each path's patch, as `git apply` takes it."""
    by_path = _sections(store, step, renames, "--binary", "--full-index")
    return {
        path: "".join(_as_text(store, section) for section in sections) for path, sections in by_path.items()
    }


def _sections(store: Store, step: Comparison, renames: bool, *flags: str) -> dict[bytes, list[bytes]]:
    if renames:
        flags += RENAMES
    (answer,) = diff_tree.answers(store, ("--raw", "-z", "--patch", *flags), [step])
    if isinstance(answer, GitError):
        raise answer
    raw, _, patch = answer.partition(b"\0\0")
    if not raw:
        return {}

    bodies = iter(patch.split(b"\n" + _HEADING))
    fields = iter(raw.split(b"\0"))
    by_path = {}
    for head in fields:
        status = head.split()[-1]
        if status.startswith(b"R"):
            next(fields)  # The old path.
        path = next(fields)
        # Git shows a change of type as a deletion and an addition.
        count = 2 if status.startswith(b"T") else 1
        by_path[path] = [b"%s%s\n" % (_HEADING, next(bodies, b"")) for _ in range(count)]

    # The split has left the first section its heading, and the last one its line break.
    first = next(iter(by_path.values()))
    first[0] = first[0].removeprefix(_HEADING)
    last = next(reversed(by_path.values()))
    last[-1] = last[-1].removesuffix(b"\n")
    return by_path


def _from_first_hunk(section: bytes) -> bytes:
    line_break = section.find(b"\n@@ ")
    return section[line_break + 1 :] if line_break >= 0 else b""


def _as_text(store: Store, section: bytes) -> str:
    """Lines in another encoding than UTF-8 would not survive as text, so they travel as a binary's do."""
    try:
        return section.decode()
    except UnicodeDecodeError:
        head = section[: section.index(b"\n--- ") + 1].decode()
    old_id, new_id = re.findall(r"(?m)^index (\w+)\.\.(\w+)", head)[0]
    return f"{head}GIT binary patch\n{_literal(store, new_id)}{_literal(store, old_id)}"


def _literal(store: Store, id: str) -> str:
    """A blob as a binary patch holds it: deflated, in lines of base 85. An id of zeros stands for no file."""
    content = store.read(id) if id.strip("0") else b""
    packed = zlib.compress(content)
    width = len(_LENGTH_LETTERS)
    lines = [f"literal {len(content)}"]
    for start in range(0, len(packed), width):
        piece = packed[start : start + width]
        lines.append(_LENGTH_LETTERS[len(piece) - 1] + base64.b85encode(piece, pad=True).decode())
    return "\n".join(lines) + "\n\n"
