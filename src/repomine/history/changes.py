"""What each commit changed: its paths, then its renames, then its line counts, then its text.

Each tier is worked out only for those who read it, and builds on the one before.
"""

from collections.abc import Iterator, Sequence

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

Delta = list[tuple[bytes, str | None, bool]]
"""How the regular files changed: each path, its new blob or None, and whether it is executable."""


def paths(reader: HistoryReader, steps: Sequence[Comparison]) -> list[Diff | GitError]:
    """Each commit against one other, without renames."""
    return reader.facts(
        PATHS, commit_keys(steps), lambda some: diffs.compare(reader.store, [steps[i] for i in some])
    )


def merged_paths(reader: HistoryReader, merges: Sequence[CommitRef]) -> list[list[MergedPath] | GitError]:
    steps = [(merge.id, *merge.parents) for merge in merges]
    return reader.facts(
        _MERGED, commit_keys(steps), lambda some: diffs.merged_paths(reader.store, [steps[i] for i in some])
    )


def changes(reader: HistoryReader, commits: Sequence[CommitRef], renames: bool) -> list[Diff | GitError]:
    """Against the first parent. For a merge, only the paths that differ from every parent."""
    found: dict[CommitRef, Diff | GitError] = {}
    for commit in commits if reader.shallow else ():
        if commit.parents and commit.id in reader.shallow:  # Git would take the absent parent for damage.
            found[commit] = GitError(
                "its changes are unknown: the repository is shallow, and lacks its parent"
            )
    merges = [it for it in commits if len(it.parents) > 1 and it not in found]
    for merge, own in zip(merges, merged_paths(reader, merges), strict=True):
        found[merge] = own if isinstance(own, GitError) else Diff.of((p, old[0], new) for p, old, new in own)
    # A merge's own new file may come from one that only its first parent had.
    owns = {it: diff for it in merges if isinstance(diff := found[it], Diff) and renames and diff.additions}
    rest = [it for it in commits if it not in found or it in owns]
    found.update(zip(rest, paths(reader, [it.step for it in rest]), strict=True))
    moving = {
        it: diff for it in rest if isinstance(diff := found[it], Diff) and diff.additions and diff.deletions
    }
    if renames and moving:
        for (commit, diff), moves in zip(moving.items(), _renames(reader, moving), strict=True):
            found[commit] = (
                moves if isinstance(moves, GitError) else _renamed(diff, moves, owns.pop(commit, diff))
            )
    found.update((merge, own) for merge, own in owns.items() if isinstance(found[merge], Diff))
    return [found[commit] for commit in commits]


def _renames(reader: HistoryReader, moving: dict[CommitRef, Diff]) -> list[dict[bytes, bytes] | GitError]:
    steps, whole = [commit.step for commit in moving], list(moving.values())

    def work_out(some: list[int]) -> list[dict[bytes, bytes] | GitError]:
        if reader.store.fetch:
            sides = (
                (d.old(at), d.new(at)) for d in map(whole.__getitem__, some) for at in range(len(d.paths))
            )
            lone = (side for old, new in sides if ABSENT in (old.mode, new.mode) for side in (old, new))
            reader.store.require([side.id for side in lone if side.mode in BLOBS])
        return diffs.renames(reader.store, [steps[at] for at in some])

    return reader.facts(_RENAMES, commit_keys(steps), work_out)


def _renamed(diff: Diff, moves: dict[bytes, bytes], shown: Diff) -> Diff:
    """The paths of `shown`, which is all or a part of `diff`, with each rename as one change."""
    places = {path: place for place, path in enumerate(diff.paths)}
    sources = {moves[path] for path in shown.paths if path in moves}
    kept = [path for path in shown.paths if path not in sources]
    result = Diff.of((it, diff.old(places[moves.get(it, it)]), diff.new(places[it])) for it in kept)
    result.old_paths = {place: moves[path] for place, path in enumerate(kept) if path in moves}
    result.rename_limit_hit = (diff.additions - len(moves)) * (diff.deletions - len(moves)) > RENAME_LIMIT**2
    return result


def line_counts(reader: HistoryReader, wanted: Sequence[Diff]) -> list[LineCounts]:
    """As `git log --numstat` gives them."""
    keys = [key(diff.modes + diff.ids) for diff in wanted]
    return list(
        map(sure, reader.facts(COUNTS, keys, lambda some: _count(reader, [wanted[at] for at in some])))
    )


def _count(reader: HistoryReader, wanted: list[Diff]) -> list[LineCounts]:
    store = reader.store
    if store.fetch:
        store.require([id for diff in wanted for id in diff.blobs()])
    found = [LineCounts([0] * n, [0] * n, [0] * n, [b""] * n) for n in (len(it.paths) for it in wanted)]
    asked: list[tuple[bytes, int, int, str | None, str | None]] = []
    for number, diff in enumerate(wanted):
        ids = iter(diff.hex_ids())
        sides = zip(diff.paths, diff.modes[::2], diff.modes[1::2], ids, ids, strict=True)
        for place, (path, old_mode, new_mode, old, new) in enumerate(sides):
            if SUBMODULE in (old_mode, new_mode):
                if new_mode not in BLOBS:
                    found[number].added[place] = found[number].deleted[place] = None
                    continue
                old = store.scratch.write(b"blob", line_diffs.submodule_text(old))
            # Of a file that only moved, all that is unknown is whether it is binary.
            asked.append(
                (path, -number, place, old if old_mode and old != new else None, new if new_mode else None)
            )
    asked.sort()  # Each file's versions from new to old, which is how packs store them.
    for (_, back, place, old_id, _), it in zip(
        asked, line_diffs.count(store, [it[3:] for it in asked]), strict=True
    ):
        counts = found[-back]
        if isinstance(it, tuple):
            if old_id or not wanted[-back].modes[2 * place]:
                counts.added[place], counts.deleted[place], counts.hunks[place], counts.outlines[place] = it
        else:
            counts.added[place] = counts.deleted[place] = None
            if it:
                counts.failed[place] = str(it)
                counts.damaged |= not isinstance(it, LimitError)
    return found


def text(reader: HistoryReader, step: Comparison, renames: bool) -> dict[bytes, bytes]:
    """Each path's unified diff."""

    def work_out(_: list[int]) -> list[dict[bytes, bytes]]:
        _require(reader, step)
        return [patches.hunks(reader.store, step, renames)]

    return sure(reader.facts(_TEXT, commit_keys([(*step, "renames" * renames)]), work_out)[0])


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

    Only the differences between `adjacent` commits are worth keeping.
    """
    done, files, ahead = 0, 0, 1
    base: tuple[str, ...] = ()
    while done < len(commits):
        some = commits[done : done + ahead]
        steps = [(some[0], *base), *zip(some[1:], some, strict=False)]
        for diff in paths(reader, steps) if adjacent and base else diffs.compare(reader.store, steps):
            if isinstance(diff, Diff) and files + diff.additions - diff.deletions > MAX_FILES:
                diff = too_many_files()
            done += 1
            if isinstance(diff, GitError):
                yield diff
                ahead = 1
                break
            sides = zip(diff.paths, diff.modes[::2], diff.modes[1::2], diff.hex_ids()[1::2], strict=True)
            yield [
                (path, id if new in REGULAR else None, new == EXECUTABLE)
                for path, old, new, id in sides
                if new in REGULAR or old in REGULAR
            ]
            base, files = (commits[done - 1],), files + diff.additions - diff.deletions
        else:
            ahead = min(8 * ahead, 256 if adjacent else 64)
