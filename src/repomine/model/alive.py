"""How many of each commit's lines are alive in a snapshot."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from repomine.git.process import GitError, text
from repomine.history import walks
from repomine.history.lineage import UNKNOWN, BlameOptions, FileVersion, FileVersions, Lineage, Lines, Marks
from repomine.model import blame, globs, shallow
from repomine.model.access import Access
from repomine.model.commit import Ancestry, Commit, commits

if TYPE_CHECKING:
    from repomine.model.repo import Snapshot

Label = TypeVar("Label", bound=Hashable)
_FILES_AT_ONCE = 1000


@dataclass
class Alive(Generic[Label]):
    """The lines of one snapshot, as `Repo.alive` counted them.

    snapshot: the snapshot.
    lines: the number of lines for each label. Lines from missing or unreadable history have the label None.
    """

    snapshot: "Snapshot"
    lines: Counter[Label | None]
    failed: dict[str, str]
    """Why each of these paths is not counted. The empty path stands for all."""
    lasting: bool = False
    """Whether those failures are lasting, as `Failure` means it."""


class _Census:
    """The lines of one snapshot by mark, brought to the next snapshot by difference."""

    def __init__(self, lineage: Lineage, matches: Callable[[str], bool]) -> None:
        self.totals: Counter[int] = Counter()
        self.failed: dict[bytes, GitError] = {}
        self._lineage, self._matches = lineage, matches
        self._files: FileVersions = {}
        self._counted: dict[bytes, Lines] = {}

    def show(self, files: FileVersions) -> None:
        before = self._files
        paths = [path for path, version in files.items() if before.get(path) is not version]
        paths += before.keys() - files.keys()
        self._add([self._counted.pop(path) for path in paths if path in self._counted], -1)
        for path in paths:
            self.failed.pop(path, None)
            version = files.get(path)
            if version and not version.written.is_binary and self._matches(text(path)):
                if isinstance(lines := self._lineage.lines(version), GitError):
                    self.failed[path] = lines
                else:
                    self._counted[path] = lines
        self._add([self._counted[path] for path in paths if path in self._counted], 1)
        self._files = files.copy()

    def _add(self, files: list[Lines], sign: int) -> None:
        import numpy as np

        for start in range(0, len(files), _FILES_AT_ONCE):
            counts = np.bincount(
                np.frombuffer(b"".join(files[start : start + _FILES_AT_ONCE]), np.int64) - UNKNOWN
            )
            (present,) = counts.nonzero()
            self.totals.update(
                dict(zip((present + UNKNOWN).tolist(), (sign * counts[present]).tolist(), strict=True))
            )


def alive(
    access: Access,
    snapshots: Sequence["Snapshot"],
    by: Callable[[Commit], Label],
    glob: globs.Glob,
    ancestry: Iterable[Ancestry],
) -> Iterator[Alive[Label]]:
    if not (wanted := Counter(snapshot.commit for snapshot in snapshots)):
        return
    numbers: dict[Label | None, int] = {None: UNKNOWN}

    def marks(version: FileVersion) -> Marks:
        mark = array("q", [labels[version.commit.id]])
        return lambda first, count: mark * count

    with access.off_the_clock():
        history = list(walks.walk(access.history, list(wanted)))
        # Lines ask for their commits in no order, and in history order those are far quicker to read.
        whole = (ref for ref in history if not access.history.cut_parents(ref.id))
        labels = {it.id: numbers.setdefault(by(it), len(numbers)) for it in commits(access, whole)}
        given = blame.given(ancestry, blame.BlameFlags())
    is_reported = bool(given)  # A task that gave the ancestries has failed on the unreadable commits already.
    shallow.report(access, history)
    lineage = Lineage(access.whole, history, marks, BlameOptions(), given)
    census, visits = _Census(lineage, globs.matcher(globs.patterns(glob))), lineage.visit(wanted.copy())
    # Counts come parents first, which need not be the order of the snapshots.
    waiting: dict[str, tuple[Counter[Label | None], dict[str, str]]] = {}
    for snapshot in snapshots:
        with access.off_the_clock():
            while snapshot.commit not in waiting:
                commit, files = next(visits)
                if isinstance(files, GitError):
                    waiting[commit] = Counter(), {"": str(files)}
                    continue
                census.show(files)
                lines = Counter({name: n for name, mark in numbers.items() if (n := census.totals.get(mark))})
                waiting[commit] = (
                    lines,
                    {text(path): str(census.failed[path]) for path in sorted(census.failed)},
                )
        wanted[snapshot.commit] -= 1
        lines, failed = waiting[snapshot.commit] if wanted[snapshot.commit] else waiting.pop(snapshot.commit)
        yield Alive(snapshot, lines, failed, lasting=bool(failed) and access.is_sound)
    for commit, reason in [*lineage.untraced, *([] if is_reported else lineage.unreadable)]:
        access.report(commit, reason, lasting=access.is_sound)
