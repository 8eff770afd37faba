"""Line differences between any pairs of blobs, many to a process.

Git compares blobs in bulk only as parts of trees, so the pairs become two scratch trees.
"""

import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from repomine.git.limits import MAX_BLOB
from repomine.git.process import GitError
from repomine.git.store import Store, too_large

Hunk = tuple[int, int, int]
"""Where the old lines start, counted from 0; how many go; how many come."""
Pair = tuple[str | None, str]

_BATCH_BYTES = 32 * 2**20
_HEADER = re.compile(rb"\n(?:diff --git a/(\d+)|@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@)")


def hunks(store: Store, pairs: Sequence[Pair], whitespace: bool = True) -> Iterator[list[Hunk] | GitError]:
    """The hunks from each old blob, or from nothing, to its new one, exactly as `git blame` sees them."""
    for start in range(0, len(pairs), 2048):
        window = pairs[start : start + 2048]
        ids = list({id: None for pair in window for id in pair if id})
        sizes = {id: found and found[1] for id, found in zip(ids, store.look_up(ids), strict=True)}
        batch: list[Pair] = []
        total = 0
        for pair in window:
            error = None
            for id in filter(None, pair):
                if (size := sizes[id]) is None:
                    error = store.damage(f"object {id} is absent")
                elif size > MAX_BLOB:
                    error = too_large(size)
                else:
                    total += size
            if not error:
                batch.append(pair)
            if error or total > _BATCH_BYTES:
                yield from _compare(store, batch, whitespace)
                batch, total = [], 0
            if error:
                yield error
        yield from _compare(store, batch, whitespace)


def _compare(store: Store, pairs: Sequence[Pair], whitespace: bool) -> Sequence[list[Hunk] | GitError]:
    if not pairs:
        return []
    try:
        with tempfile.TemporaryDirectory() as scratch:
            trees = [_tree(store, Path(scratch), side) for side in zip(*pairs, strict=True)]
            flags = ["--patch", "--unified=0", "--text", *([] if whitespace else ["-w"])]
            patch = store.run("diff-tree", *flags, *trees, also=Path(scratch))
    except GitError as error:
        if len(pairs) == 1:
            return [error]
        half = len(pairs) // 2
        return [*_compare(store, pairs[:half], whitespace), *_compare(store, pairs[half:], whitespace)]
    found: list[list[Hunk]] = [[] for _ in pairs]
    current = found[0]
    for index, start, old, new in _HEADER.findall(b"\n" + patch):
        if index:
            current = found[int(index)]
        else:
            current.append((int(start) - (old != b"0"), int(old or 1), int(new or 1)))
    return found


def _tree(store: Store, objects: Path, blobs: Sequence[str | None]) -> str:
    entries = b"".join(b"100644 %06d\0%s" % (at, bytes.fromhex(id)) for at, id in enumerate(blobs) if id)
    whole = b"tree %d\0%s" % (len(entries), entries)
    id = hashlib.new(store.object_format, whole).hexdigest()
    os.makedirs(objects / id[:2], exist_ok=True)
    (objects / id[:2] / id[2:]).write_bytes(zlib.compress(whole, 0))
    return id
