"""Where each file of a commit comes from, by `git blame`'s rules, and how its lines differ from there.

This is the costly half of blame. It needs no other commit's result, so it can be done in any order.
"""

from collections.abc import Sequence

from msgspec import Struct

from repomine.git import diffs, line_diffs, similarity
from repomine.git.diffs import ABSENT, REGULAR, Diff, MergedPath, Side
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits
from repomine.git.process import GitError, LimitError
from repomine.git.remote import FetchError
from repomine.history import changes
from repomine.history.index import Tier, commit_keys
from repomine.history.reader import HistoryReader, sure


class Descent(Struct, array_like=True, omit_defaults=True, gc=False):
    """How a file follows from the one at `old_path` in the parent of that number, or from nothing."""

    edits: Edits | None = None
    """None where either version is binary or unreadable."""
    parent: int | None = 0
    old_path: bytes | None = None
    """None for the same path."""


class Written(Struct, array_like=True, omit_defaults=True, gc=False):
    path: bytes
    descents: list[Descent]
    is_binary: bool = False
    failure: str | None = None


class Inheritance(Struct, array_like=True, omit_defaults=True, gc=False):
    """How a commit's regular files differ from its first parent's."""

    written: list[Written] = []
    gone: list[bytes] = []
    merged: list[bytes] = []
    """Taken as they are from the second parent."""
    moved: list[tuple[bytes, int, bytes]] = []
    """Taken as they are from another place: the path, the parent's number and the path there."""
    damaged: bool = False


_ANCESTRY = Tier[Inheritance](6, Inheritance, lasts=lambda ancestry: not ancestry.damaged)
_Question = tuple[bytes, int, Inheritance, Written, Descent, str | None, str]


def ancestries(
    reader: HistoryReader, commits: Sequence[CommitRef], whitespace: bool
) -> list[Inheritance | GitError]:
    """Without `whitespace`, a change of nothing else leaves a line as it was."""
    keys = commit_keys([(it.id, *it.parents, "" if whitespace else "-w") for it in commits])
    return reader.facts(
        _ANCESTRY, keys, lambda some: work_out(reader, [commits[at] for at in some], whitespace)
    )


def work_out(
    reader: HistoryReader, commits: Sequence[CommitRef], whitespace: bool
) -> list[Inheritance | GitError]:
    merges = [it for it in commits if len(it.parents) > 1]
    owns = dict(zip(merges, changes.merged_paths(reader, merges), strict=True))
    found: list[Inheritance | GitError] = []
    asked: list[_Question] = []
    for commit, diff in zip(commits, changes.paths(reader, [it.step for it in commits]), strict=True):
        try:
            ancestry, candidates = _sort(reader, commit, sure(diff), sure(owns.get(commit, [])))
            for written, descent, old, new in _trace(reader, commit, sure(diff), ancestry, candidates):
                asked.append((written.path, -len(asked), ancestry, written, descent, old, new))
            found.append(ancestry)
        except FetchError:
            raise
        except GitError as error:
            found.append(error)
    asked.sort()  # Each file's versions from new to old, which is how packs store them.
    pairs = [question[-2:] for question in asked]
    if reader.store.fetch:
        reader.store.require([id for pair in pairs for id in pair if id])
    for question, edits in zip(asked, line_diffs.edits(reader.store, pairs, whitespace), strict=True):
        ancestry, written, descent = question[2:5]
        if isinstance(edits, GitError):
            written.failure = str(edits)
            ancestry.damaged |= not isinstance(edits, LimitError)
        else:
            descent.edits = edits
    # Of two versions that git calls binary, the new one may be text.
    unsure = [(written, new) for *_, written, descent, _, new in asked if descent.edits is None]
    for (written, _), content in zip(unsure, reader.store.read_many([id for _, id in unsure]), strict=True):
        written.is_binary = isinstance(content, bytes) and line_diffs.is_binary(content)
    return found


def _sort(
    reader: HistoryReader, commit: CommitRef, diff: Diff, own: list[MergedPath]
) -> tuple[Inheritance, list[tuple[bytes, list[str | None], str]]]:
    """Tell the files that some parent has as they are from the others, which get their parents' blobs."""
    ancestry, candidates, ids = (
        Inheritance(),
        list[tuple[bytes, list[str | None], str]](),
        iter(diff.hex_ids()),
    )
    in_parents = {path: [it.id if it.mode in REGULAR else None for it in sides] for path, sides, _ in own}
    middle = [
        {*sure(it).paths} for it in changes.paths(reader, [(commit.id, p) for p in commit.parents[1:-1]])
    ]
    for path, old_mode, mode, old, new in zip(
        diff.paths, diff.modes[::2], diff.modes[1::2], ids, ids, strict=True
    ):
        if mode not in REGULAR:
            if old_mode in REGULAR:
                ancestry.gone.append(path)
        elif old == new and old_mode in REGULAR:
            continue
        elif len(commit.parents) < 2:
            candidates.append((path, [old if old_mode in REGULAR else None], new))
        elif path in in_parents and new not in in_parents[path]:
            candidates.append((path, in_parents[path], new))
        elif not middle:
            ancestry.merged.append(path)
        else:
            same = (number for number, differing in enumerate([*middle, set()], 1) if path not in differing)
            ancestry.moved.append(
                (path, in_parents[path].index(new) if path in in_parents else next(same), path)
            )
    return ancestry, candidates


def _trace(
    reader: HistoryReader,
    commit: CommitRef,
    diff: Diff,
    ancestry: Inheritance,
    candidates: list[tuple[bytes, list[str | None], str]],
) -> list[tuple[Written, Descent, str | None, str]]:
    """Add the candidates to the ancestry. Returns the blobs that are still to be compared."""
    renamed = [
        _renamed(
            reader, diff if not number else sure(diffs.compare(reader.store, [(commit.id, parent)])[0]), added
        )
        if (added := {path for path, olds, _ in candidates if olds[number] is None})
        else {}
        for number, parent in enumerate(commit.parents)
    ]
    pairs = []
    for path, olds, new in candidates:
        written, sources = Written(path, []), list[tuple[Descent, str | None]]()
        for number, old in enumerate(olds[: len(commit.parents)]):
            if old:
                sources.append((Descent(None, number), old))
            elif isinstance(source := renamed[number].get(path), LimitError):
                written.failure = str(source)
            elif source:
                sources.append((Descent(None, number, source[0]), source[1]))
        if whole := [descent for descent, old in sources if old == new]:
            ancestry.moved.append((path, whole[0].parent or 0, whole[0].old_path or path))
            continue
        ancestry.written.append(written)
        if not written.failure:
            for descent, blob in sources or [(Descent(None, None), None)]:
                written.descents.append(descent)
                pairs.append((written, descent, blob, new))
    return pairs


def _renamed(
    reader: HistoryReader, diff: Diff, paths: set[bytes]
) -> dict[bytes, tuple[bytes, str] | LimitError]:
    """The old path and blob of those that were renamed."""
    if not diff.deletions:
        return {}
    sides: list[tuple[bytes, Side, Side]] = [
        (it, diff.old(at), diff.new(at)) for at, it in enumerate(diff.paths)
    ]
    deleted = {path: old.id for path, old, new in sides if new.mode == ABSENT and old.mode in REGULAR}
    added = {path: new.id for path, old, new in sides if old.mode == ABSENT and path in paths}
    found = similarity.sources(reader.store, deleted, added).items()
    return {path: old if isinstance(old, LimitError) else (old, deleted[old]) for path, old in found}
