"""Line differences between any pairs of blobs, many to a request.

Git compares trees, not lists of blobs. So the old blobs of a request go into one scratch tree and the new
ones into another, each named by the place of its pair, and one long-lived `git diff-tree` compares the two.
A blob without a partner needs no diff: all its lines come or go.

`git diff` and `git blame` disagree on about one changed file in a thousand: without context, git first
cuts off the end that two files share. So there are two questions here, each asked as that command does:
`count` with a line of context, and `edits` with none.

A patch can have millions of lines, so no Python code runs for a single line. `count` keeps only the first
byte of each, its sign. What it keeps of a file is an outline, which the index stores: the old line at which
each hunk starts, with spaces between these numbers, and then the signs, in which `@` opens a hunk.

    @@ -3,3 +3,4 @@
     same
    -old
    +new                 has the outline    b"3 20@ -++ @ -"
    +new
     same
    @@ -20,2 +21 @@
     same
    -old
"""

import os
import re
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TypeVar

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
"""The three integers of each `Run`, as an `array("I")` holds them."""

SNIFFED = 8000
"""Git calls a file binary if it has a zero among this many first bytes."""

PAIRS_AT_ONCE = 4000
_HEADER = re.compile(
    rb"\n(?:diff --git a/(?P<place>\d+)"
    rb"|@@ -(?P<old_start>\d+)(?:,(?P<deleted>\d+))? \+\d+(?:,(?P<added>\d+))? @@"
    rb"|(?P<binary>B)inary)"
)
_HUNK_START = re.compile(rb"\n@@ -(\d+)")
_RUN = re.compile(rb"(?P<same> *)(?=[-+])(?P<deleted>-*)(?P<added>\+*)")
_CHANGED_OR_NOT = bytes.maketrans(b"-@", b"+ ")
_Answer = TypeVar("_Answer")


def count(store: Store, pairs: Sequence[Pair]) -> list[Counts | GitError | None]:
    """As `git diff --numstat` counts. None stands for a binary."""
    flags = ["--unified=1"]
    return _compare(store, pairs, flags, _counts_in, _counts_of_whole_file, binaries=False)


def edits(
    store: Store, pairs: Sequence[Pair], whitespace: bool = True, binaries: bool = False
) -> list[Edits | GitError | None]:
    """As `git blame` sees the changes. None stands for a binary, unless `binaries` are compared too."""
    flags = ["--unified=0"]
    if not whitespace:
        flags.append("-w")
    if binaries:
        flags.append("--text")
    return _compare(store, pairs, flags, _edits_in, _edits_of_whole_file, binaries=binaries)


def runs(outline: bytes) -> Iterator[Run]:
    starts, *hunks = outline.split(b"@")
    for start, signs in zip(starts.split(), hunks, strict=True):
        line = max(int(start) - 1, 0)
        for same, deleted, added in _RUN.findall(signs):
            line += len(same)
            yield line, len(deleted), len(added)
            line += len(deleted)


def submodule_text(id: str) -> bytes:
    """What a diff shows for a submodule."""
    return f"Subproject commit {id}\n".encode()


def lines_in(content: bytes) -> int:
    """As git counts them: a last line needs no line break."""
    breaks = content.count(b"\n")
    if content and not content.endswith(b"\n"):
        return breaks + 1
    return breaks


def is_binary(content: bytes) -> bool:
    return content.find(b"\0", 0, SNIFFED) >= 0


def _counts_in(patch: Iterable[bytes], pair_count: int) -> list[Counts | None]:
    signs = []
    hunk_starts = []
    for stretch in patch:
        lines = stretch.split(b"\n")[1:]
        signs.append(bytes(map(itemgetter(0), lines)))
        hunk_starts += _HUNK_START.findall(stretch)

    unused_starts = iter(hunk_starts)
    found: list[Counts | None] = []
    for file_signs in _split_by_file(b"".join(signs)):
        if file_signs == b"B":
            found.append(None)
            continue
        added = file_signs.count(b"+")
        deleted = file_signs.count(b"-")
        starts = islice(unused_starts, file_signs.count(b"@"))
        outline = b" ".join(starts) + file_signs
        found.append((added, deleted, _count_runs(file_signs), outline))
    return found


def _split_by_file(signs: bytes) -> list[bytes]:
    """From `b"di-+@ -+diB"`, make `[b"@ -+", b"B"]`.

    A file's heading has the lines `diff` and `index`, and then either `---` and `+++`, or `Binary files`.
    A backslash begins git's remark that a file lacks its last line break.
    """
    without_remarks = signs.replace(b"\\", b"")
    return without_remarks.replace(b"di-+", b"di").split(b"di")[1:]


def _count_runs(signs: bytes) -> int:
    """`b"@ -+ @-"` becomes `b"  ++  +"`, in which a run starts twice."""
    return signs.translate(_CHANGED_OR_NOT).count(b" +")


def _counts_of_whole_file(deleted: int, added: int) -> Counts:
    run_count = 1 if deleted or added else 0
    return added, deleted, run_count, b""


def _edits_in(patch: Iterable[bytes], pair_count: int) -> list[Edits | None]:
    # With `-w`, git says nothing of a pair that differs only in white space.
    by_place: list[list[int] | None] = [[] for _ in range(pair_count)]
    place = 0
    numbers: list[int] = []
    for stretch in patch:
        for file_name, old_start, deleted, added, binary in _HEADER.findall(stretch):
            if old_start:
                # Git counts from 1, but where nothing is deleted it names the line before the run.
                start = int(old_start) if deleted == b"0" else int(old_start) - 1
                numbers += (start, int(deleted or 1), int(added or 1))
            elif binary:
                by_place[place] = None
            else:
                place = int(file_name)
                numbers = []
                by_place[place] = numbers
    return [None if found is None else array("I", found).tobytes() for found in by_place]


def _edits_of_whole_file(deleted: int, added: int) -> Edits:
    return array("I", [0, deleted, added]).tobytes()


def _compare(
    store: Store,
    pairs: Sequence[Pair],
    flags: Sequence[str],
    read_patch: Callable[[Iterable[bytes], int], list[_Answer | None]],
    of_whole_file: Callable[[int, int], _Answer],
    binaries: bool,
) -> list[_Answer | GitError | None]:
    """An answer for each pair: by `read_patch` where both blobs exist, and else by `of_whole_file`."""

    def ask(batch: Sequence[Pair]) -> Sequence[_Answer | GitError | None]:
        try:
            return read_patch(patch(store, batch, flags), len(batch))
        except GitError as error:
            if len(batch) == 1:
                return [error]
            # One damaged blob fails the whole request. Halving finds it, and saves the others.
            middle = len(batch) // 2
            return [*ask(batch[:middle]), *ask(batch[middle:])]

    distinct = dict.fromkeys(pairs)
    answers: dict[Pair, _Answer | GitError | None] = {}

    two_sided = [pair for pair in distinct if all(pair)]
    for start in range(0, len(two_sided), PAIRS_AT_ONCE):
        batch = two_sided[start : start + PAIRS_AT_ONCE]
        answers.update(zip(batch, ask(batch), strict=True))
    called_binary = [pair for pair, answer in answers.items() if answer is None]
    answers.update(beyond_the_limit(store, called_binary))

    one_sided = [pair for pair in distinct if not all(pair)]
    contents = store.read_many([str(old or new) for old, new in one_sided])
    for (old, new), content in zip(one_sided, contents, strict=True):
        if isinstance(content, GitError):
            answers[old, new] = content
        elif is_binary(content) and not binaries:
            answers[old, new] = None
        elif old:
            answers[old, new] = of_whole_file(lines_in(content), 0)
        else:
            answers[old, new] = of_whole_file(0, lines_in(content))
    return [answers[pair] for pair in pairs]


def beyond_the_limit(store: Store, called_binary: Sequence[Pair]) -> dict[Pair, GitError]:
    """Git calls a file beyond the limit binary without reading it. That is an error, and no answer."""
    if not called_binary:
        return {}
    sides = [(pair, str(blob)) for pair in called_binary for blob in pair]
    entries = store.look_up([blob for _, blob in sides])
    errors: dict[Pair, GitError] = {}
    for (pair, _), entry in zip(sides, entries, strict=True):
        if entry is None:
            continue
        _, size = entry
        if size > MAX_BLOB:
            errors[pair] = too_large(size)
    return errors


def patch(store: Store, pairs: Sequence[Pair], flags: Sequence[str]) -> Iterator[bytes]:
    """Git's patch in stretches of whole lines, with each line break before its line."""
    old_tree = _tree_of(store, [old for old, _ in pairs])
    new_tree = _tree_of(store, [new for _, new in pairs])
    request = f"{old_tree} {new_tree}\n".encode()
    is_long_request = len(pairs) > 64
    with store.server("diff-tree", "--stdin", "--patch", "--full-index", *flags, scratch=True) as server:
        server.ask(request + END)
        pending = bytearray()
        skipped = len(request) - 1  # Git first repeats the request.
        while True:
            chunk = os.read(server.answers.fileno(), PIPE_SIZE)
            if not chunk:
                raise EOFError
            pending += chunk
            if pending.endswith(END):
                break
            if len(pending) > PIPE_SIZE // 4:
                # The last bytes stay, since they may be the beginning of `END`.
                last_break = pending.rfind(b"\n", 0, -len(END) - 1)
                if last_break > 0:
                    yield bytes(pending[skipped:last_break])
                    del pending[:last_break]
                    skipped = 0
                    continue
            if is_long_request and len(chunk) < PIPE_SIZE // 8:
                time.sleep(0.002)  # Being woken for every few lines costs more than reading them.
        if pending == END:  # Git could not read the trees.
            raise EOFError
    yield bytes(pending[skipped : -len(END) - 1])


def _tree_of(store: Store, blobs: Sequence[str | None]) -> str:
    """Writes a scratch tree in which each blob is named by its place."""
    return store.scratch.tree([(b"%06d" % place, str(blob)) for place, blob in enumerate(blobs)])
