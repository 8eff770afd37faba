"""A history's commits in order. Git must read all of them to name the first, so a long walk is kept.

The index's folder has one file for the last long walk from one tip, and one for the last from several
revisions, such as all tags. Two more hold the like along first parents. Each is a `_Walk`. One that answers
another question is ignored.

Naming ancestors beside their tip changes nothing in a walk. So the tip's also serves its snapshots,
and it holds the tip's first parents.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import msgspec

from repomine.git import history
from repomine.git.history import CommitRef
from repomine.history.documents import IndexDocument
from repomine.history.index import key
from repomine.history.reader import HistoryReader

_LONG = 2000
_MOST_SHORT = 8
_Parents = dict[int, list[int | str]]
"""By place, for commits that do not simply follow the one before. A parent outside the walk has its id."""


class _Walk(msgspec.Struct, array_like=True):
    """Parents come first, so each is named by how many places before its child it stands."""

    question: str
    ids: bytes
    """Those of all commits, joined."""
    gaps: list[int]
    """The seconds from each commit to the next."""
    parents: msgspec.Raw
    """`_Parents`."""


def walk(reader: HistoryReader, revisions: Sequence[str], first_parent: bool = False) -> Iterator[CommitRef]:
    """As `history.walk`."""
    distinct = list(dict.fromkeys(revisions))
    commits = _known(reader, distinct, first_parent)
    if commits:
        return iter(commits)
    if first_parent and len(distinct) == 1:
        whole = _known(reader, distinct, first_parent=False)
        if whole:
            return _first_parents(whole)

    commits = history.walk(reader.store, distinct, first_parent=first_parent)
    question = _question(reader, distinct)
    if len(commits) >= _LONG:
        name = _name(first_parent, has_one_tip=len(distinct) == 1)
        IndexDocument(reader.index, name, _Walk).replace(_packed(question, commits))
        reader.remembered(name, question, lambda: commits)
    elif len(reader.short_walks) < _MOST_SHORT:
        reader.short_walks[question, first_parent] = commits
    return iter(commits)


def digest(commits: Iterable[CommitRef]) -> bytes:
    """Stands for these commits in this order."""
    return key("".join([commit.id for commit in commits]).encode())


def _known(reader: HistoryReader, revisions: Sequence[str], first_parent: bool) -> list[CommitRef] | None:
    question = _question(reader, revisions)
    if (question, first_parent) in reader.short_walks:
        return reader.short_walks[question, first_parent]
    has_one_tip = len(revisions) == 1
    name = _name(first_parent, has_one_tip)
    kept = IndexDocument(reader.index, name, _Walk).read()
    if kept and kept.question == question:
        return reader.remembered(name, question, partial(_unpacked, kept))
    if not has_one_tip:
        name = _name(first_parent, has_one_tip=True)
        kept = IndexDocument(reader.index, name, _Walk).read()
        if kept and _serves(reader, kept, revisions):
            return reader.remembered(name, kept.question, partial(_unpacked, kept))
    return None


def _name(first_parent: bool, has_one_tip: bool) -> str:
    name = "line" if first_parent else "walk"
    return name if has_one_tip else f"{name}s"


def _first_parents(commits: Sequence[CommitRef]) -> Iterator[CommitRef]:
    """The line that leads to the last of them."""
    line = [commits[-1]]
    for commit in reversed(commits):
        if line[-1].parents and commit.id == line[-1].parents[0]:
            line.append(commit)
    return reversed(line)


def _question(reader: HistoryReader, revisions: Sequence[str]) -> str:
    return " ".join([*revisions, "cut at", *sorted(reader.shallow)])


def _serves(reader: HistoryReader, kept: _Walk, revisions: Sequence[str]) -> bool:
    """Whether it is the walk from one of the revisions, and holds all the others."""
    ids = _ids(kept)
    tip = ids[-1]
    return tip in revisions and kept.question == _question(reader, [tip]) and set(ids).issuperset(revisions)


def _packed(question: str, commits: list[CommitRef]) -> _Walk:
    places = {commit.id: place for place, commit in enumerate(commits)}
    gaps = []
    parents: _Parents = {}
    previous = CommitRef("", 0)
    for place, commit in enumerate(commits):
        gaps.append(commit.time - previous.time)
        if commit.parents != (previous.id,):
            parents[place] = [
                place - places[parent] if parent in places else parent for parent in commit.parents
            ]
        previous = commit
    return _Walk(
        question=question,
        ids=bytes.fromhex("".join(places)),
        gaps=gaps,
        parents=msgspec.Raw(msgspec.msgpack.encode(parents)),
    )


def _ids(kept: _Walk) -> list[str]:
    width = len(kept.ids) // len(kept.gaps)
    return kept.ids.hex(" ", width).split()


def _unpacked(kept: _Walk) -> list[CommitRef]:
    ids = _ids(kept)
    parents: list[tuple[str, ...]] = [(), *zip(ids[:-1])]
    for place, named in msgspec.msgpack.decode(kept.parents, type=_Parents).items():
        parents[place] = tuple(
            [parent if isinstance(parent, str) else ids[place - parent] for parent in named]
        )
    return list(map(CommitRef, ids, accumulate(kept.gaps), parents))
