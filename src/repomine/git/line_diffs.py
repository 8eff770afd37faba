"""Line differences between any pairs of blobs, many to a request.

`git diff` and `git blame` disagree on about one changed file in a thousand: without context, git first
cuts off the end that two files share. So there are two questions here, each asked as that command does.
"""

import os
import re
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TypeVar

from stringzilla import Str

from repomine.git.diff_tree import END
from repomine.git.limits import MAX_BLOB
from repomine.git.process import GitError
from repomine.git.store import PIPE_SIZE, Store, too_large

Pair = tuple[str | None, str | None]
"""The old blob and the new one, which differ. Either may be absent."""
Counts = tuple[int, int, int, bytes]
"""Lines added, lines deleted, runs of changed lines, and an outline from which `runs` can place those."""
Run = tuple[int, int, int]
"""A run of changed lines: where it starts in the old blob, from 0; how many go; how many come."""
Edits = bytes
"""The three integers of each `Run`."""

SNIFFED = 8000
"""Git calls a file binary if it has a zero among this many first bytes."""
_AT_ONCE = 4000
_HEADER = re.compile(rb"\n(?:diff --git a/(\d+)|@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@|(B)inary)")
_START = re.compile(rb"\n@@ -(\d+)")
_RUN = re.compile(rb"( *)(?=[-+])(-*)(\+*)")
_SIGNS = bytes.maketrans(b"-@", b"+ ")
_T = TypeVar("_T")


def count(store: Store, pairs: Sequence[Pair]) -> list[Counts | GitError | None]:
    """As `git diff --numstat` counts. None stands for a binary."""

    def read(text: Iterator[bytes], pairs: int) -> list[Counts | None]:
        # Every line's first byte is all that matters. Those of a file's heading are "di-+", or "diB".
        firsts, starts = list[bytes](), list[bytes]()
        for lines in text:
            firsts.append(bytes(map(itemgetter(0), lines.split(b"\n")[1:])))
            starts += _START.findall(lines)
        signs, rest = b"".join(firsts).replace(b"\\", b"").replace(b"di-+", b"di"), iter(starts)
        return [
            None
            if it == b"B"
            else (
                it.count(b"+"),
                it.count(b"-"),
                run.count(b" +"),
                b" ".join(islice(rest, it.count(b"@"))) + it,
            )
            for it, run in zip(signs.split(b"di")[1:], signs.translate(_SIGNS).split(b"di")[1:], strict=True)
        ]

    def whole(old: int, new: int) -> Counts:
        return new, old, int(old + new > 0), b""

    return _compare(store, pairs, ("--unified=1", "--full-index"), read, whole)


def runs(outline: bytes) -> Iterator[Run]:
    starts, *hunks = outline.split(b"@")
    for start, signs in zip(starts.split(), hunks, strict=True):
        line = max(int(start) - 1, 0)
        for same, gone, come in _RUN.findall(signs):
            yield line + len(same), len(gone), len(come)
            line += len(same) + len(gone)


def edits(
    store: Store, pairs: Sequence[Pair], whitespace: bool = True, binaries: bool = False
) -> list[Edits | GitError | None]:
    """As `git blame` sees the changes. None stands for a binary, unless `binaries` are compared too."""

    def read(text: Iterator[bytes], pairs: int) -> list[Edits | None]:
        found: list[list[int] | None] = [[] for _ in range(pairs)]
        place, numbers = 0, list[int]()
        for lines in text:
            for name, start, old, new, binary in _HEADER.findall(lines):
                if start:
                    numbers += int(start) - (old != b"0"), int(old or 1), int(new or 1)
                elif binary:
                    found[place] = None
                else:
                    numbers = found[place := int(name)] = []
        return [None if it is None else array("I", it).tobytes() for it in found]

    def whole(old: int, new: int) -> Edits:
        return array("I", [0, old, new]).tobytes()

    flags = ("--unified=0", "--full-index", *["-w"] * (not whitespace), *["--text"] * binaries)
    return _compare(store, pairs, flags, read, whole, binaries)


def submodule_text(id: str) -> bytes:
    """What a diff shows for a submodule."""
    return f"Subproject commit {id}\n".encode()


def lines_in(content: bytes) -> int:
    return int(Str(content).count(b"\n")) + (content[-1:] not in (b"\n", b""))


def is_binary(content: bytes) -> bool:
    return content.find(b"\0", 0, SNIFFED) >= 0


def _compare(
    store: Store,
    pairs: Sequence[Pair],
    flags: tuple[str, ...],
    read: Callable[[Iterator[bytes], int], list[_T | None]],
    whole: Callable[[int, int], _T],
    binaries: bool = False,
) -> list[_T | GitError | None]:
    def ask(some: Sequence[Pair]) -> Sequence[_T | GitError | None]:
        try:
            return read(_patch(store, some, flags), len(some))
        except GitError as error:
            return [*ask(some[: len(some) // 2]), *ask(some[len(some) // 2 :])] if some[1:] else [error]

    found: dict[Pair, _T | GitError | None] = {}
    both = [pair for pair in dict.fromkeys(pairs) if all(pair)]
    for start in range(0, len(both), _AT_ONCE):
        found.update(zip(some := both[start : start + _AT_ONCE], ask(some), strict=True))
    # Git calls a file beyond the limit binary, unread.
    unread = [(pair, str(id)) for pair, it in found.items() if it is None for id in pair]
    for (pair, _), entry in zip(
        unread, store.look_up([id for _, id in unread]) if unread else (), strict=True
    ):
        if entry and entry[1] > MAX_BLOB:
            found[pair] = too_large(entry[1])
    lone = [pair for pair in dict.fromkeys(pairs) if not all(pair)]
    for pair, content in zip(lone, store.read_many([str(old or new) for old, new in lone]), strict=True):
        if isinstance(content, GitError):
            found[pair] = content
        elif is_binary(content) and not binaries:
            found[pair] = None
        else:
            found[pair] = whole(lines_in(content), 0) if pair[0] else whole(0, lines_in(content))
    return [found[pair] for pair in pairs]


def _patch(store: Store, pairs: Sequence[Pair], flags: tuple[str, ...]) -> Iterator[bytes]:
    """Git's patch in stretches of whole lines, with each line break before its line."""
    sides = (
        [(b"%06d" % place, str(id)) for place, id in enumerate(side)] for side in zip(*pairs, strict=True)
    )
    request = " ".join(map(store.scratch.tree, sides)).encode() + b"\n" + END
    with store.server("diff-tree", "--stdin", "--patch", *flags, scratch=True) as server:
        server.ask(request)
        pending, first = bytearray(), True
        while not pending.endswith(END):
            if not (chunk := os.read(server.answers.fileno(), PIPE_SIZE)):
                raise EOFError
            pending += chunk
            if len(pending) > PIPE_SIZE // 4 and (last := pending.rfind(b"\n", 0, -len(END) - 1)) > 0:
                yield bytes(pending[pending.index(b"\n") * first : last])  # Git first repeats the request.
                del pending[:last]
                first = False
            elif len(chunk) < PIPE_SIZE // 8 and len(pairs) > 64 and not pending.endswith(END):
                time.sleep(0.002)  # Being woken for every few lines costs more than reading them.
        if pending == END:  # It could not read the trees.
            raise EOFError
    yield bytes(pending[pending.index(b"\n") * first : -len(END) - 1])
