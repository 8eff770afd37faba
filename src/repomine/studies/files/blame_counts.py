"""Line counts from the differences that blame needs anyway, so that git compares no file twice.

Blame compares as `git diff -U0` does. For about one changed file in a thousand, that takes another number
of lines for unchanged than `--numstat` does. Added less deleted lines is the same in both.
"""

from repomine.git.diffs import ABSENT, Diff
from repomine.git.process import GitError
from repomine.history import changes
from repomine.history.ancestry import Inheritance
from repomine.history.changes import LineCounts
from repomine.history.reader import HistoryReader


def blame_counts(reader: HistoryReader, diff: Diff, ancestry: Inheritance | GitError) -> LineCounts:
    """Blame's counts hold for a file that was edited in its place. The others get those of `--numstat`.

    They have no outlines.
    """
    size, rest = len(diff.paths), []
    counts = LineCounts([None] * size, [None] * size, [0] * size, outlines=[])
    written = {it.path: it for it in ancestry.written} if isinstance(ancestry, Inheritance) else {}
    for place, path in enumerate(diff.paths):
        if (file := written.get(path)) and file.is_binary and not file.failure:
            continue
        descent = file.descents[0] if file and len(file.descents) == 1 else None
        if (
            descent is None
            or descent.edits is None
            or descent.old_path
            or place in diff.old_paths
            or (descent.parent is None) != (diff.modes[2 * place] == ABSENT)
        ):
            rest.append(place)
            continue
        numbers = memoryview(descent.edits).cast("I")
        added, deleted = counts.added[place], counts.deleted[place] = sum(numbers[2::3]), sum(numbers[1::3])
        counts.hunks[place] = len(numbers) // 3 if added or deleted else 0
    if rest:
        (others,) = changes.line_counts(
            reader, [Diff.of((diff.paths[it], diff.old(it), diff.new(it)) for it in rest)]
        )
        for at, place in enumerate(rest):
            counts.added[place], counts.deleted[place] = others.added[at], others.deleted[at]
            counts.hunks[place] = others.hunks[at]
        counts.failed = {rest[at]: reason for at, reason in others.failed.items()}
    return counts
