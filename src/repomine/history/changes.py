"""What each commit changed: its paths, then its renames, then its line counts, then its text.

Each tier is worked out only for those who read it, and builds on the one before. Paths and renames are kept
by the ids of the commits that were compared. Line counts are kept by the modes and ids of the files, so they
serve every commit that makes the same change.

A result for many commits has a `GitError` in the place of each that cannot be read.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from repomine.git import diffs, line_diffs, patches
from repomine.git.diff_tree import Comparison
from repomine.git.diffs import ABSENT, BLOBS, EXECUTABLE, REGULAR, SUBMODULE, Diff, MergedPath
from repomine.git.history import CommitRef
from repomine.git.limits import MAX_FILES, RENAME_LIMIT
from repomine.git.process import GitError, LimitError
from repomine.git.trees import too_many_files
from repomine.history.index import Tier, commit_keys, key
from repomine.history.reader import HistoryReader, sure


class LineCounts(Struct, array_like=True, omit_defaults=True, gc=False):
    """For each path of a `Diff`. A binary has None, and so has a file that `failed`."""

    added: list[int | None]
    deleted: list[int | None]
    hunks: list[int]
    outlines: list[bytes]
    """For `line_diffs.runs`. A file that was added, deleted or only moved has none."""
    failed: dict[int, str] = {}
    damaged: bool = False


PATHS = Tier[Diff](1, Diff)
_MERGED = Tier[list[MergedPath]](2, list[MergedPath])
_RENAMES = Tier[dict[bytes, bytes]](3, dict[bytes, bytes])
COUNTS = Tier[LineCounts](4, LineCounts, lasts=lambda counts: not counts.damaged)
_TEXT = Tier[dict[bytes, bytes]](5, dict[bytes, bytes], bulky=True)

_Diffs = dict[CommitRef, Diff | GitError]
Delta = list[tuple[bytes, str | None, bool]]
"""How the regular files changed: each path, its new blob or None, and whether it is executable."""


def paths(reader: HistoryReader, steps: Sequence[Comparison]) -> list[Diff | GitError]:
    """Each commit against one other, without renames."""

    def work_out(unknown: list[int]) -> Sequence[Diff | GitError]:
        return diffs.compare(reader.store, [steps[place] for place in unknown])

    return reader.facts(PATHS, commit_keys(steps), work_out)


def merged_paths(reader: HistoryReader, merges: Sequence[CommitRef]) -> list[list[MergedPath] | GitError]:
    """The paths in which each merge differs from all of its parents."""
    steps = [(merge.id, *merge.parents) for merge in merges]

    def work_out(unknown: list[int]) -> Sequence[list[MergedPath] | GitError]:
        return diffs.merged_paths(reader.store, [steps[place] for place in unknown])

    return reader.facts(_MERGED, commit_keys(steps), work_out)


def changes(reader: HistoryReader, commits: Sequence[CommitRef], renames: bool) -> list[Diff | GitError]:
    """Against the first parent. For a merge, only the paths that differ from every parent."""
    found = _cuts(reader, commits)
    merges = [commit for commit in commits if len(commit.parents) > 1 and commit not in found]
    found.update(_own_changes(reader, merges))
    plain = [commit for commit in commits if commit not in found]
    found.update(_against_first_parents(reader, plain))
    if renames:
        whole = {commit: found[commit] for commit in plain}
        # A merge's own new file may come from one that only its first parent had.
        adding = [merge for merge in merges if _adds_files(found[merge])]
        whole.update(_against_first_parents(reader, adding))
        found.update(_with_renames(reader, whole, shown=found))
    return [found[commit] for commit in commits]


def _cuts(reader: HistoryReader, commits: Sequence[CommitRef]) -> _Diffs:
    """Where a shallow history ends, git would take the absent parent for damage."""
    store = reader.store
    if store.lacks_history and store.absent([parent for commit in commits for parent in commit.parents]):
        store.require_history()
    reason = "its changes are unknown: the repository is shallow, and lacks its parent"
    return {commit: GitError(reason) for commit in commits if commit.parents and commit.id in reader.shallow}


def _own_changes(reader: HistoryReader, merges: Sequence[CommitRef]) -> _Diffs:
    found: _Diffs = {}
    for merge, own in zip(merges, merged_paths(reader, merges), strict=True):
        if isinstance(own, GitError):
            found[merge] = own
        else:
            found[merge] = Diff.of((path, in_parents[0], merged) for path, in_parents, merged in own)
    return found


def _against_first_parents(reader: HistoryReader, commits: Sequence[CommitRef]) -> _Diffs:
    if not commits:
        return {}
    return dict(zip(commits, paths(reader, [commit.step for commit in commits]), strict=True))


def _adds_files(diff: Diff | GitError) -> bool:
    return isinstance(diff, Diff) and diff.additions > 0


def _with_renames(reader: HistoryReader, whole: _Diffs, shown: _Diffs) -> _Diffs:
    """Those of the `shown` diffs that change when renames are sought in the `whole` ones."""
    found: _Diffs = {}
    moving = {}
    for commit, diff in whole.items():
        if isinstance(diff, GitError):
            found[commit] = diff
        elif diff.additions and diff.deletions:
            moving[commit] = diff
    if moving:
        for commit, moves in zip(moving, _renames(reader, moving), strict=True):
            if isinstance(moves, GitError):
                found[commit] = moves
            else:
                found[commit] = _renamed(moving[commit], moves, sure(shown[commit]))
    return found


def _renames(reader: HistoryReader, moving: dict[CommitRef, Diff]) -> list[dict[bytes, bytes] | GitError]:
    """For each commit, the old path of each renamed file by its new one."""
    commits = list(moving)

    def work_out(unknown: list[int]) -> list[dict[bytes, bytes] | GitError]:
        asked = [commits[place] for place in unknown]
        if reader.store.fetch:
            reader.store.require([id for commit in asked for id in _added_or_deleted_blobs(moving[commit])])
        return diffs.renames(reader.store, [commit.step for commit in asked])

    return reader.facts(_RENAMES, commit_keys([commit.step for commit in commits]), work_out)


def _added_or_deleted_blobs(diff: Diff) -> Iterator[str]:
    for place in range(len(diff.paths)):
        old = diff.old(place)
        new = diff.new(place)
        if old.mode == ABSENT and new.mode in BLOBS:
            yield new.id
        elif new.mode == ABSENT and old.mode in BLOBS:
            yield old.id


def _renamed(diff: Diff, moves: dict[bytes, bytes], shown: Diff) -> Diff:
    """The paths of `shown`, which is all or a part of `diff`, with each rename as one change."""
    places = {path: place for place, path in enumerate(diff.paths)}
    sources = {moves[path] for path in shown.paths if path in moves}
    kept = [path for path in shown.paths if path not in sources]
    result = Diff.of((path, diff.old(places[moves.get(path, path)]), diff.new(places[path])) for path in kept)
    result.old_paths = {place: moves[path] for place, path in enumerate(kept) if path in moves}
    pairs_left = (diff.additions - len(moves)) * (diff.deletions - len(moves))
    result.rename_limit_hit = pairs_left > RENAME_LIMIT**2
    return result


def line_counts(reader: HistoryReader, wanted: Sequence[Diff]) -> list[LineCounts]:
    """As `git log --numstat` gives them."""

    def work_out(unknown: list[int]) -> list[LineCounts]:
        return _count(reader, [wanted[place] for place in unknown])

    keys = [key(diff.modes + diff.ids) for diff in wanted]
    return list(map(sure, reader.facts(COUNTS, keys, work_out)))


class _BlobPair(NamedTuple):
    """Two versions of a file to compare, and where their counts belong."""

    path: bytes
    old: str | None
    new: str | None
    only_moved: bool
    """Then all that is unknown is whether it is binary, so it is compared with nothing."""
    counts: LineCounts
    place: int


def _count(reader: HistoryReader, wanted: list[Diff]) -> list[LineCounts]:
    store = reader.store
    if store.fetch:
        store.require([id for diff in wanted for id in diff.blobs()])
    found = [_no_lines(len(diff.paths)) for diff in wanted]
    pairs: list[_BlobPair] = []
    for diff, counts in zip(wanted, found, strict=True):
        pairs += _blob_pairs(reader, diff, counts)
    # Each file's versions from new to old, which is how packs store them.
    pairs.reverse()
    pairs.sort(key=attrgetter("path"))

    answers = line_diffs.count(store, [(pair.old, pair.new) for pair in pairs])
    for pair, answer in zip(pairs, answers, strict=True):
        counts = pair.counts
        place = pair.place
        if not isinstance(answer, tuple):  # It is None for a binary.
            counts.added[place] = counts.deleted[place] = None
            if answer:
                counts.failed[place] = str(answer)
                counts.damaged |= not isinstance(answer, LimitError)
        elif not pair.only_moved:
            counts.added[place], counts.deleted[place], counts.hunks[place], counts.outlines[place] = answer
    return found


def _no_lines(files: int) -> LineCounts:
    return LineCounts(added=[0] * files, deleted=[0] * files, hunks=[0] * files, outlines=[b""] * files)


def _blob_pairs(reader: HistoryReader, diff: Diff, counts: LineCounts) -> Iterator[_BlobPair]:
    """What to compare for a diff. A submodule has nothing, and is marked so in the `counts`."""
    by_place = compared_blobs(reader, diff)
    for place, path in enumerate(diff.paths):
        if place not in by_place:
            counts.added[place] = counts.deleted[place] = None
            continue
        old, new = by_place[place]
        only_moved = old == new
        yield _BlobPair(path, None if only_moved else old, new, only_moved, counts, place)


def compared_blobs(reader: HistoryReader, diff: Diff) -> dict[int, line_diffs.Pair]:
    """The old blob and the new one at each place of a diff, unless that is a submodule's."""
    ids = diff.hex_ids()
    columns = zip(diff.modes[::2], diff.modes[1::2], ids[::2], ids[1::2], strict=True)
    by_place: dict[int, line_diffs.Pair] = {}
    for place, (old_mode, new_mode, old_id, new_id) in enumerate(columns):
        if SUBMODULE in (old_mode, new_mode):
            if new_mode not in BLOBS:
                continue
            old_id = reader.store.scratch.write(b"blob", line_diffs.submodule_text(old_id))
        by_place[place] = (None if old_mode == ABSENT else old_id, None if new_mode == ABSENT else new_id)
    return by_place


def text(reader: HistoryReader, step: Comparison, renames: bool) -> dict[bytes, bytes]:
    """Each path's unified diff."""

    def work_out(_: list[int]) -> list[dict[bytes, bytes]]:
        _require(reader, step)
        return [patches.hunks(reader.store, step, renames)]

    question = (*step, "renames") if renames else step
    (found,) = reader.facts(_TEXT, commit_keys([question]), work_out)
    return sure(found)


def patch(reader: HistoryReader, step: Comparison, renames: bool) -> dict[bytes, str]:
    """Each path's whole patch. That holds binaries too, and is not kept."""
    _require(reader, step)
    return patches.whole(reader.store, step, renames)


def _require(reader: HistoryReader, step: Comparison) -> None:
    if reader.store.fetch:
        reader.store.require(sure(paths(reader, [step])[0]).blobs())


def deltas(
    reader: HistoryReader, commits: Sequence[str], adjacent: bool = False
) -> Iterator[Delta | GitError]:
    """For each commit, how its files differ from the last readable commit's before it.

    Only the differences between `adjacent` commits are worth keeping. Ever more commits are compared ahead,
    each with the one before. After a failure those comparisons have the wrong base, so it starts again.
    """
    most_ahead = 256 if adjacent else 64
    ahead = 1
    done = 0
    file_count = 0
    base: tuple[str, ...] = ()
    while done < len(commits):
        some = commits[done : done + ahead]
        ahead = min(8 * ahead, most_ahead)
        steps = [(some[0], *base), *zip(some[1:], some, strict=False)]
        found = paths(reader, steps) if adjacent and base else diffs.compare(reader.store, steps)
        for commit, diff in zip(some, found, strict=True):
            done += 1
            if isinstance(diff, Diff) and file_count + diff.additions - diff.deletions > MAX_FILES:
                diff = too_many_files()
            if isinstance(diff, GitError):
                yield diff
                ahead = 1
                break
            yield _delta(diff)
            base = (commit,)
            file_count += diff.additions - diff.deletions


def _delta(diff: Diff) -> Delta:
    columns = zip(diff.paths, diff.modes[::2], diff.modes[1::2], diff.hex_ids()[1::2], strict=True)
    return [
        (path, new_id if new_mode in REGULAR else None, new_mode == EXECUTABLE)
        for path, old_mode, new_mode, new_id in columns
        if new_mode in REGULAR or old_mode in REGULAR
    ]
