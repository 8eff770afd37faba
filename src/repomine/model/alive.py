"""How many of each commit's lines are alive in a snapshot.

In one pass over history, each line is marked with the number of its commit's label. Most files stay the same
from one snapshot to the next, so the counts are carried over and only the files that differ are counted anew.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from repomine.git.process import GitError, text
from repomine.history import walks
from repomine.history.lineage import UNKNOWN, FileVersion, FileVersions, Lineage, Lines, Marks
from repomine.model import blame, globs, shallow
from repomine.model.access import Access
from repomine.model.commit import Commit, commits
from repomine.model.snapshot import Snapshot

Label = TypeVar("Label", bound=Hashable)
_FILES_AT_ONCE = 1000


@dataclass
class Alive(Generic[Label]):
    """The lines of one snapshot, as `Repo.alive` counted them.

    snapshot: the snapshot.
    lines: the number of lines for each label. Lines from missing or unreadable history have the label None.
    """

    snapshot: Snapshot
    lines: Counter[Label | None]
    failed: dict[str, str]
    """Why each of these paths is not counted. The empty path stands for all."""
    lasting: bool = False
    """Whether those failures are lasting, as `Failure` means it."""
    files: dict[str, Counter[Label | None]] = field(default_factory=dict)
    """With `by_file`, the same as `lines` for each text file, by path. An empty file has no label."""


class _LineTally(NamedTuple):
    lines_by_mark: dict[int, int]
    failed: dict[str, str]
    files: dict[bytes, Lines]


class _Census:
    """The lines of one snapshot by mark, brought to the next snapshot by difference."""

    def __init__(self, lineage: Lineage, matches: Callable[[str], bool], by_file: bool) -> None:
        self._by_file = by_file
        self._lineage = lineage
        self._matches = matches
        self._totals: Counter[int] = Counter()
        self._failed: dict[bytes, GitError] = {}
        self._files: FileVersions = {}
        self._counted: dict[bytes, Lines] = {}

    def tally(self, files: FileVersions | GitError) -> _LineTally:
        if isinstance(files, GitError):
            return _LineTally({}, failed={"": str(files)}, files={})
        before = self._files
        differing = [path for path, version in files.items() if before.get(path) is not version]
        differing += before.keys() - files.keys()
        self._add([self._counted.pop(path) for path in differing if path in self._counted], sign=-1)
        for path in differing:
            self._failed.pop(path, None)
            version = files.get(path)
            if version and not version.written.is_binary and self._matches(text(path)):
                lines = self._lineage.lines(version)
                if isinstance(lines, GitError):
                    self._failed[path] = lines
                else:
                    self._counted[path] = lines
        self._add([self._counted[path] for path in differing if path in self._counted], sign=1)
        self._files = files.copy()
        failed = {text(path): str(self._failed[path]) for path in sorted(self._failed)}
        return _LineTally(dict(self._totals), failed, files=self._counted.copy() if self._by_file else {})

    def _add(self, files: list[Lines], sign: int) -> None:
        import numpy as np

        for start in range(0, len(files), _FILES_AT_ONCE):
            marks = np.frombuffer(b"".join(files[start : start + _FILES_AT_ONCE]), np.int64)
            counts = np.bincount(marks - UNKNOWN)  # It takes no negative number.
            (places,) = counts.nonzero()
            present = (places + UNKNOWN).tolist()
            differences = (sign * counts[places]).tolist()
            self._totals.update(dict(zip(present, differences, strict=True)))


def alive(
    access: Access,
    snapshots: Sequence[Snapshot],
    by: Callable[[Commit], Label],
    glob: globs.Glob | Callable[[str], bool],
    moves: bool,
    by_file: bool,
    copies: bool,
) -> Iterator[Alive[Label]]:
    if not snapshots:
        return
    snapshots_to_come = Counter(snapshot.commit for snapshot in snapshots)
    mark_of_label: dict[Label | None, int] = {None: UNKNOWN}
    mark_of_commit: dict[str, int] = {}

    def marks(version: FileVersion) -> Marks:
        one_line = array("q", [mark_of_commit[version.commit.id]])
        return lambda first, count: one_line * count

    with access.off_the_clock():
        history = list(walks.walk(access.history, list(snapshots_to_come)))
        options = blame.options_of(access, blame.BlameFlags(moves=moves), list(snapshots_to_come))
        lineage = Lineage(access.whole, history, marks, options._replace(copies=copies))
        # Lines ask for their commits in no order, and in history order those are far quicker to read.
        uncut = (ref for ref in history if not access.history.cut_parents(ref.id))
        for commit in commits(access, uncut):
            mark_of_commit[commit.id] = mark_of_label.setdefault(by(commit), len(mark_of_label))
    shallow.report(access, history)

    matches = glob if callable(glob) else globs.matcher(globs.patterns(glob), access)
    census = _Census(lineage, matches, by_file)
    label_of_mark = {mark: label for label, mark in mark_of_label.items()}
    visits = lineage.visit(set(snapshots_to_come))
    # Tallies come parents first, which need not be the order of the snapshots.
    tallies: dict[str, _LineTally] = {}
    for snapshot in snapshots:
        with access.off_the_clock():
            while snapshot.commit not in tallies:
                visited, files = next(visits)
                tallies[visited] = census.tally(files)
        totals, failed, counted = tallies[snapshot.commit]
        snapshots_to_come[snapshot.commit] -= 1
        if not snapshots_to_come[snapshot.commit]:
            del tallies[snapshot.commit]
        lines = Counter({label: totals[mark] for label, mark in mark_of_label.items() if totals.get(mark)})
        lines_by_file: dict[str, Counter[Label | None]] = {}
        for path in sorted(counted):
            # Two paths that are not UTF-8 may read the same.
            of_file = lines_by_file.setdefault(text(path), Counter())
            of_file.update({label_of_mark[mark]: count for mark, count in Counter(counted[path]).items()})
        yield Alive(snapshot, lines, failed, lasting=bool(failed) and access.is_sound, files=lines_by_file)
    for loss in [*lineage.untraced, *lineage.unreadable]:
        access.report(loss.commit, loss.reason, lasting=access.is_sound)
