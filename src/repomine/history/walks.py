"""A history's commits in order. Git must read all of them to name the first, so a long walk is kept.

The index's folder has one file for the last long walk from one tip, and one for the last from several
revisions, such as all tags. Two more hold the like along first parents. Each is a `_Walk`. One that answers
another question is ignored.

Naming ancestors beside their tip changes nothing in a walk. So the tip's also serves its snapshots.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import msgspec

from repomine.git import history
from repomine.git.history import CommitRef
from repomine.history.documents import IndexDocument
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
    distinct = list(dict.fromkeys(revisions))
    question = _question(reader, distinct)
    if known := reader.short_walks.get((question, first_parent)):
        return iter(known)
    name = "line" if first_parent else "walk"
    from_one_tip = IndexDocument(reader.index, name, _Walk)
    document = from_one_tip if len(distinct) == 1 else IndexDocument(reader.index, f"{name}s", _Walk)
    kept = document.read()
    if kept and kept.question == question:
        return _unpacked(kept)
    if document is not from_one_tip:
        kept = from_one_tip.read()
        if kept and _serves(reader, kept, distinct):
            return _unpacked(kept)
    commits = history.walk(reader.store, distinct, first_parent=first_parent)
    if len(commits) >= _LONG:
        document.replace(_packed(question, commits))
    elif len(reader.short_walks) < _MOST_SHORT:
        reader.short_walks[question, first_parent] = commits
    return iter(commits)


def _question(reader: HistoryReader, revisions: Sequence[str]) -> str:
    return " ".join([*revisions, "cut at", *sorted(reader.shallow)])


def _serves(reader: HistoryReader, kept: _Walk, revisions: Sequence[str]) -> bool:
    """Whether it is the walk from one of the revisions, and holds all the others."""
    ids = _ids(kept)
    tip = ids[-1]
    return tip in revisions and kept.question == _question(reader, [tip]) and set(ids).issuperset(revisions)


def _packed(question: str, commits: list[CommitRef]) -> _Walk:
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
    return kept


def _ids(kept: _Walk) -> list[str]:
    width = len(kept.ids) // len(kept.gaps)
    return kept.ids.hex(" ", width).split()


def _unpacked(kept: _Walk) -> Iterator[CommitRef]:
    ids = _ids(kept)
    for place, time in enumerate(accumulate(kept.gaps)):
        named = kept.parents.get(place)
        if named is None:
            parents: tuple[str, ...] = (ids[place - 1],)
        else:
            parents = tuple([parent if isinstance(parent, str) else ids[place - parent] for parent in named])
        yield CommitRef(ids[place], time, parents)
