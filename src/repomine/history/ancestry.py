"""Where each file of a commit comes from, by `git blame`'s rules, and how its lines differ from there.

This is the costly half of blame. It needs no other commit's result, so it can be done in any order.

A file that differs from the first parent's is *merged* or *moved* if some parent has its very content, at
that path or at the one from which it was renamed. Otherwise the commit *wrote* it, and it is compared with
its version in each parent that has one. The records below are what the index stores, field by field.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from repomine.git import diffs, line_diffs, similarity
from repomine.git.diffs import ABSENT, REGULAR, Diff, MergedPath
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits, Run
from repomine.git.process import GitError, LimitError
from repomine.git.remote import FetchError
from repomine.history import changes
from repomine.history.commit_tiers import CommitTier
from repomine.history.index import Tier
from repomine.history.reader import HistoryReader, sure


class Descent(Struct, array_like=True, omit_defaults=True, gc=False):
    """How a file follows from the one at `old_path` in the parent of that number, or from nothing."""

    edits: Edits | None = None
    """None where either version is binary or unreadable."""
    parent: int | None = 0
    old_path: bytes | None = None
    """None for the same path."""


class WrittenFile(Struct, array_like=True, omit_defaults=True, gc=False):
    path: bytes
    descents: list[Descent]
    is_binary: bool = False
    failure: str | None = None


class Inheritance(Struct, array_like=True, omit_defaults=True, gc=False):
    """How a commit's regular files differ from its first parent's."""

    written: list[WrittenFile] = []
    gone: list[bytes] = []
    merged: list[bytes] = []
    """Taken as they are from the second parent."""
    moved: list[tuple[bytes, int, bytes]] = []
    """Taken as they are from another place: the path, the parent's number and the path there."""
    damaged: bool = False


class _ChangedFile(NamedTuple):
    """A file that no parent has, with this content, at this path."""

    path: bytes
    old_blobs: list[str | None]
    """What each parent has at the path."""
    blob: str


class _Former(NamedTuple):
    """A renamed file, as a parent has it."""

    path: bytes
    blob: str


class _BlobsToCompare(NamedTuple):
    """Two blobs whose difference is to be noted in `descent`."""

    old_blob: str | None
    blob: str
    descent: Descent
    written: WrittenFile
    inheritance: Inheritance


_Renames = dict[bytes, _Former | LimitError]
"""By new path."""


def runs_in(edits: Edits) -> Iterator[Run]:
    numbers = iter(memoryview(edits).cast("I"))
    return zip(numbers, numbers, numbers, strict=True)  # Three at a time.


def growth(edits: Edits) -> int:
    """The lines that come, less those that go."""
    numbers = memoryview(edits).cast("I")
    return sum(numbers[2::3]) - sum(numbers[1::3])


def work_out(
    reader: HistoryReader, commits: Sequence[CommitRef], whitespace: bool
) -> list[Inheritance | GitError]:
    """Without `whitespace`, a change of nothing else leaves a line as it was."""
    merges = [commit for commit in commits if len(commit.parents) > 1]
    own_paths = dict(zip(merges, changes.merged_paths(reader, merges), strict=True))
    first_parent_diffs = changes.paths(reader, [commit.step for commit in commits])
    inheritances: list[Inheritance | GitError] = []
    comparisons: list[_BlobsToCompare] = []
    for commit, diff in zip(commits, first_parent_diffs, strict=True):
        inheritance = Inheritance()
        try:
            changed = _sort_files(reader, commit, sure(diff), sure(own_paths.get(commit, [])), inheritance)
            renames = _renames_by_parent(reader, commit, sure(diff), changed)
        except FetchError:
            raise
        except GitError as error:
            inheritances.append(error)
            continue
        for file in changed:
            comparisons += _trace(file, renames, inheritance)
        inheritances.append(inheritance)
    _compare(reader, comparisons, whitespace)
    return inheritances


_TIER = Tier[Inheritance](6, Inheritance, lasts=lambda inheritance: not inheritance.damaged)
EXACT = CommitTier("ancestry", _TIER, partial(work_out, whitespace=True))
BUT_WHITESPACE = CommitTier("ancestry -w", _TIER, partial(work_out, whitespace=False), variant="-w")


def _sort_files(
    reader: HistoryReader,
    commit: CommitRef,
    diff: Diff,
    own_paths: list[MergedPath],
    inheritance: Inheritance,
) -> list[_ChangedFile]:
    """Note the files that are gone, or that a parent has as they are. Return the others.

    `own_paths` are those in which a merge differs from every parent, if only by the mode.
    """
    blobs_in_parents = {
        path: [side.id if side.mode in REGULAR else None for side in sides] for path, sides, _ in own_paths
    }
    # Only an octopus has parents between its first and its last.
    middle_diffs = changes.paths(reader, [(commit.id, parent) for parent in commit.parents[1:-1]])
    differing_in_middle = [set(sure(middle).paths) for middle in middle_diffs]
    ids = list(diff.hex_ids())
    files = zip(diff.paths, diff.modes[::2], diff.modes[1::2], ids[::2], ids[1::2], strict=True)
    changed = []
    for path, old_mode, mode, old_blob, blob in files:
        was_regular = old_mode in REGULAR
        if mode not in REGULAR:
            if was_regular:
                inheritance.gone.append(path)
        elif was_regular and old_blob == blob:
            continue
        elif len(commit.parents) < 2:
            changed.append(_ChangedFile(path, [old_blob if was_regular else None], blob))
        elif path in blobs_in_parents and blob not in blobs_in_parents[path]:
            changed.append(_ChangedFile(path, blobs_in_parents[path], blob))
        elif len(commit.parents) == 2:
            inheritance.merged.append(path)
        elif path in blobs_in_parents:
            inheritance.moved.append((path, blobs_in_parents[path].index(blob), path))
        else:
            alike = (number for number, paths in enumerate(differing_in_middle, 1) if path not in paths)
            last_parent = len(commit.parents) - 1
            inheritance.moved.append((path, next(alike, last_parent), path))
    return changed


def _renames_by_parent(
    reader: HistoryReader, commit: CommitRef, first_parent_diff: Diff, changed: list[_ChangedFile]
) -> list[_Renames]:
    renames: list[_Renames] = []
    for number, parent in enumerate(commit.parents):
        new_paths = {file.path for file in changed if file.old_blobs[number] is None}
        if not new_paths:
            renames.append({})
        elif number == 0:
            renames.append(_renames(reader, first_parent_diff, new_paths))
        else:
            (diff,) = diffs.compare(reader.store, [(commit.id, parent)])
            renames.append(_renames(reader, sure(diff), new_paths))
    return renames


def _renames(reader: HistoryReader, diff: Diff, new_paths: set[bytes]) -> _Renames:
    if not diff.deletions:
        return {}
    deleted = {}
    added = {}
    for place, path in enumerate(diff.paths):
        old = diff.old(place)
        new = diff.new(place)
        if new.mode == ABSENT and old.mode in REGULAR:
            deleted[path] = old.id
        elif old.mode == ABSENT and path in new_paths:
            added[path] = new.id
    return {
        path: source if isinstance(source, LimitError) else _Former(source, deleted[source])
        for path, source in similarity.sources(reader.store, deleted, added).items()
    }


def _trace(file: _ChangedFile, renames: list[_Renames], inheritance: Inheritance) -> list[_BlobsToCompare]:
    """Note a file as moved or as written. Return the comparisons that it still needs."""
    written = WrittenFile(file.path, descents=[])
    sources: list[tuple[Descent, str | None]] = []
    for number, renamed in enumerate(renames):
        former = renamed.get(file.path)
        if file.old_blobs[number]:
            sources.append((Descent(parent=number), file.old_blobs[number]))
        elif isinstance(former, LimitError):
            written.failure = str(former)
        elif former:
            sources.append((Descent(parent=number, old_path=former.path), former.blob))
    for descent, old_blob in sources:
        if old_blob == file.blob:
            inheritance.moved.append((file.path, descent.parent or 0, descent.old_path or file.path))
            return []
    inheritance.written.append(written)
    if written.failure:
        return []
    if not sources:
        sources.append((Descent(parent=None), None))
    written.descents = [descent for descent, _ in sources]
    return [
        _BlobsToCompare(old_blob, file.blob, descent, written, inheritance) for descent, old_blob in sources
    ]


def _compare(reader: HistoryReader, oldest_first: list[_BlobsToCompare], whitespace: bool) -> None:
    store = reader.store
    # Each file's versions from new to old, which is how packs store them.
    comparisons = oldest_first[::-1]
    comparisons.sort(key=lambda comparison: comparison.written.path)
    pairs = [(comparison.old_blob, comparison.blob) for comparison in comparisons]
    if store.fetch:
        store.require([blob for pair in pairs for blob in pair if blob])
    for comparison, edits in zip(comparisons, line_diffs.edits(store, pairs, whitespace), strict=True):
        if isinstance(edits, GitError):
            comparison.written.failure = str(edits)
            if not isinstance(edits, LimitError):
                comparison.inheritance.damaged = True
        else:
            comparison.descent.edits = edits

    # Of two versions that git calls binary, the new one may be text.
    unsure = [comparison for comparison in comparisons if comparison.descent.edits is None]
    contents = store.read_many([comparison.blob for comparison in unsure])
    for comparison, content in zip(unsure, contents, strict=True):
        comparison.written.is_binary = isinstance(content, bytes) and line_diffs.is_binary(content)
