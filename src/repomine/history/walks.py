"""A history's commits in order. Git must read all of them to name the first, so a long walk is kept.

The index's folder has one file for the last long walk, and one for the last along first parents. Each is a
`_Walk` in MessagePack, compressed with zstd. A file that is damaged or answers another question is ignored.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import zstandard

from repomine.git import history
from repomine.git.history import CommitRef
from repomine.history.index import FORMAT
from repomine.history.reader import HistoryReader

_LONG = 2000
_MOST_SHORT = 8


class _Walk(msgspec.Struct, array_like=True):
    """Parents come first, so each is named by how many places before its child it stands."""

    question: str
    ids: bytes
    """Those of all commits, joined."""
    gaps: list[int]
    """The seconds from each commit to the next."""
    parents: dict[int, list[int | str]]
    """Of the commits that do not simply follow the one before. A parent outside the walk has its id."""


def walk(reader: HistoryReader, revisions: Sequence[str], first_parent: bool = False) -> Iterator[CommitRef]:
    """As `history.walk`."""
    reader.store.require_history()
    question = " ".join([*dict.fromkeys(revisions), "cut at", *sorted(reader.shallow)])
    if known := reader.short_walks.get((question, first_parent)):
        return iter(known)
    path = reader.index.folder / f"{'line' if first_parent else 'walk'}-{FORMAT}"
    with suppress(OSError, zstandard.ZstdError, msgspec.DecodeError, MemoryError):
        kept = msgspec.msgpack.decode(zstandard.decompress(path.read_bytes()), type=_Walk)
        if kept.question == question:
            return _unpacked(kept)
    commits = history.walk(reader.store, list(dict.fromkeys(revisions)), first_parent=first_parent)
    if len(commits) >= _LONG:
        _keep(path, question, commits)
    elif len(reader.short_walks) < _MOST_SHORT:
        reader.short_walks[question, first_parent] = commits
    return iter(commits)


def _keep(path: Path, question: str, commits: list[CommitRef]) -> None:
    places = {commit.id: place for place, commit in enumerate(commits)}
    kept = _Walk(question=question, ids=bytes.fromhex("".join(places)), gaps=[], parents={})
    previous = CommitRef("", 0)
    for place, commit in enumerate(commits):
        kept.gaps.append(commit.time - previous.time)
        if commit.parents != (previous.id,):
            kept.parents[place] = [
                place - places[parent] if parent in places else parent for parent in commit.parents
            ]
        previous = commit
    packed = msgspec.msgpack.encode(kept)
    with suppress(OSError):
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_bytes(zstandard.ZstdCompressor(1, write_checksum=True).compress(packed))
        draft.replace(path)


def _unpacked(kept: _Walk) -> Iterator[CommitRef]:
    width = len(kept.ids) // len(kept.gaps)
    time = 0
    ids: list[str] = []
    for place, gap in enumerate(kept.gaps):
        time += gap
        named = kept.parents.get(place)
        if named is None:
            parents: tuple[str, ...] = (ids[place - 1],)
        else:
            parents = tuple([parent if isinstance(parent, str) else ids[place - parent] for parent in named])
        id = kept.ids[place * width : (place + 1) * width].hex()
        ids.append(id)
        yield CommitRef(id, time, parents)
