"""How many of each commit's lines are alive in a snapshot.

One pass over history tallies each commit's lines from snapshot to snapshot (see `history/tallies.py`). Those
tallies know no labels, so the index can keep them for any study. They are summed by label here.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import walks
from repomine.history.lineage import Lineage
from repomine.history.marks import Lines, Writers
from repomine.history.single_blames import BlameOptions
from repomine.history.tallies import Census, Tally, TallyStore, places_of
from repomine.model import blame, globs, shallow
from repomine.model.access import Access
from repomine.model.commit import Commit, commits
from repomine.model.snapshot import Snapshot

Label = TypeVar("Label", bound=Hashable)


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


class _Count(NamedTuple):
    """What became of one snapshot. Without a tally, none of its files could be read."""

    commit: str
    tally: Tally | None
    failed: dict[str, str]
    files: dict[bytes, Lines]


class _Series:
    """Counts snapshots in history order: the first ones from the index, and the others in one pass."""

    def __init__(
        self,
        access: Access,
        history: Sequence[CommitRef],
        snapshots: Sequence[str],
        options: BlameOptions,
        matches: Callable[[str], bool],
        by_file: bool,
    ) -> None:
        self._access = access
        self._snapshots = snapshots
        self._by_file = by_file
        self._store = TallyStore(access.whole, options, [commit.id for commit in history], snapshots, matches)
        self._known = [] if by_file else self._store.first_tallies()
        wanted = set(snapshots[len(self._known) :])
        self.lineage = Lineage(access.whole, history, wanted, options, keeps=True)

    def counts(self) -> Iterator[_Count]:
        for commit, tally in zip(self._snapshots, self._known, strict=False):
            self._store.add(tally)
            yield _Count(commit, tally, failed={}, files={})
        census = Census(self.lineage, self._store.chooses, earlier=self._known)
        for commit, files in self.lineage.visit():
            if isinstance(files, GitError):
                yield _Count(commit, tally=None, failed={"": str(files)}, files={})
                continue
            tally = census.tally(files)
            self._store.add(tally)
            failed = {text(path): str(census.failed[path]) for path in sorted(census.failed)}
            yield _Count(commit, tally, failed, files=census.counted.copy() if self._by_file else {})

    def finish(self) -> None:
        for loss in [*self.lineage.untraced, *self.lineage.unreadable]:
            self._access.report(loss.commit, loss.reason, lasting=self._access.is_sound)
        with self._access.off_the_clock():
            if len(self._known) < len(self._snapshots) and self.lineage.is_flawless:
                self._store.keep()
            self.lineage.keep()


class _LabelTotals(Generic[Label]):
    """Sums lines by label. Labels are numbered in the order of their first commits, after None."""

    def __init__(self, access: Access, history: Sequence[CommitRef], by: Callable[[Commit], Label]) -> None:
        import numpy as np

        numbers: dict[Label | None, int] = {None: 0}
        uncut = (ref for ref in history if not access.history.cut_parents(ref.id))
        by_id = {commit.id: numbers.setdefault(by(commit), len(numbers)) for commit in commits(access, uncut)}
        self._labels = list(numbers)
        self._number_at = np.array([*(by_id.get(ref.id, 0) for ref in history), 0])
        self._totals = np.zeros(len(numbers), np.int64)

    def after(self, tally: Tally) -> Counter[Label | None]:
        import numpy as np

        np.add.at(self._totals, self._number_at[tally.places], tally.changes)
        (present,) = self._totals.nonzero()
        labels = map(self._labels.__getitem__, present.tolist())
        return Counter(dict(zip(labels, self._totals[present].tolist(), strict=True)))

    def by_file(self, files: dict[bytes, Lines], writers: Writers) -> dict[str, Counter[Label | None]]:
        lines_by_file: dict[str, Counter[Label | None]] = {}
        for path in sorted(files):
            numbers = Counter(self._number_at[places_of([files[path]], writers)].tolist())
            # Two paths that are not UTF-8 may read the same.
            of_file = lines_by_file.setdefault(text(path), Counter())
            of_file.update({self._labels[number]: count for number, count in numbers.items()})
        return lines_by_file


def _history_of(access: Access, tips: list[str]) -> list[CommitRef]:
    """Where that is the default branch's, its walk is taken, which other questions need too."""
    head = access.refs.get("HEAD")
    if head and head in tips:
        history = list(walks.walk(access.history, [head]))
        if {commit.id for commit in history}.issuperset(tips):
            return history
    return list(walks.walk(access.history, tips))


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
    matches = glob if callable(glob) else globs.matcher(globs.patterns(glob), access)
    with access.off_the_clock():
        history = _history_of(access, list(snapshots_to_come))
        options = blame.options_of(access, blame.BlameFlags(moves=moves), list(snapshots_to_come))
        in_order = [commit.id for commit in history if commit.id in snapshots_to_come]
        series = _Series(access, history, in_order, options._replace(copies=copies), matches, by_file)
        totals = _LabelTotals(access, history, by)
    shallow.report(access, history)

    counts = series.counts()
    # Counts come parents first, which need not be the order of the snapshots.
    counted: dict[str, tuple[_Count, Counter[Label | None]]] = {}
    for snapshot in snapshots:
        with access.off_the_clock():
            while snapshot.commit not in counted:
                count = next(counts)
                counted[count.commit] = count, totals.after(count.tally) if count.tally else Counter()
        count, lines = counted[snapshot.commit]
        snapshots_to_come[snapshot.commit] -= 1
        if not snapshots_to_come[snapshot.commit]:
            del counted[snapshot.commit]
        yield Alive(
            snapshot,
            lines.copy(),
            count.failed,
            lasting=bool(count.failed) and access.is_sound,
            files=totals.by_file(count.files, series.lineage.writers),
        )
    series.finish()
