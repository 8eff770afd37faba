"""A history's commits in order. Git must read all of them to name the first, so a long walk is kept."""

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
    gaps: list[int]
    """The seconds from each commit to the next."""
    parents: dict[int, list[int | str]]
    """Of the commits that do not simply follow the one before. A parent outside the walk has its id."""


def walk(reader: HistoryReader, revisions: Sequence[str], first_parent: bool = False) -> Iterator[CommitRef]:
    """As `history.walk`."""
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
    befores = [CommitRef("", 0), *commits]
    gaps = [commit.time - before.time for commit, before in zip(commits, befores, strict=False)]
    parents: dict[int, list[int | str]] = {
        place: [place - places[it] if it in places else it for it in commit.parents]
        for place, commit in enumerate(commits)
        if commit.parents != (befores[place].id,)
    }
    packed = msgspec.msgpack.encode(_Walk(question, bytes.fromhex("".join(places)), gaps, parents))
    with suppress(OSError):
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_bytes(zstandard.ZstdCompressor(1, write_checksum=True).compress(packed))
        draft.replace(path)


def _unpacked(kept: _Walk) -> Iterator[CommitRef]:
    width, time, ids = len(kept.ids) // len(kept.gaps), 0, list[str]()
    for place, gap in enumerate(kept.gaps):
        time += gap
        ids.append(kept.ids[place * width : (place + 1) * width].hex())
        if (named := kept.parents.get(place)) is None:
            yield CommitRef(ids[-1], time, (ids[-2],))
        else:
            yield CommitRef(
                ids[-1], time, tuple([it if isinstance(it, str) else ids[place - it] for it in named])
            )
