"""How many lines each commit has alive, from one snapshot of a series to the next.

Most files stay the same between snapshots, so only those that differ are counted, and a tally is the change
in each commit's lines. The tallies of a long history are kept in the index. A later series takes those with
which it begins, provided that it chooses the same paths.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from msgspec import Struct

from repomine.git.process import GitError, text
from repomine.history import checkpoints
from repomine.history.documents import IndexDocument
from repomine.history.file_versions import FileVersions
from repomine.history.lineage import Lineage
from repomine.history.marks import LINE_BITS, Lines, Writers
from repomine.history.reader import HistoryReader
from repomine.history.single_blames import BlameOptions

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

Numbers: TypeAlias = "NDArray[int64]"
_FILES_AT_ONCE = 16
"""Few enough for their marks to stay in the processor's cache."""
_MOST_KEPT = 2**24
"""Changes in all tallies together."""


class Tally(NamedTuple):
    places: Numbers
    """Of the commits whose lines have changed, in history. Unknown commits stand after the last."""
    changes: Numbers


class _KeptTallies(Struct, array_like=True):
    ignored: list[str]
    is_chosen: dict[bytes, bool]
    """For each path that was met."""
    history: list[str]
    snapshots: list[str]
    tallies: list[bytes]
    """The places and then the changes, as little-endian 32-bit integers."""


class Census:
    """The lines of one snapshot by commit, brought to the next snapshot by difference."""

    def __init__(self, lineage: Lineage, chooses: Callable[[bytes], bool], earlier: Sequence[Tally]) -> None:
        """Its first tally is to follow the `earlier` ones."""
        self.failed: dict[bytes, GitError] = {}
        self.counted: dict[bytes, Lines] = {}
        self._lineage = lineage
        self._chooses = chooses
        self._files: FileVersions = {}
        self._to_undo = [Tally(places, -changes) for places, changes in earlier]

    def tally(self, files: FileVersions) -> Tally:
        before = self._files
        differing = sorted(path for path, version in files.items() if before.get(path) is not version)
        differing += before.keys() - files.keys()
        gone = [self.counted.pop(path) for path in differing if path in self.counted]
        for path in differing:
            self.failed.pop(path, None)
            version = files.get(path)
            if version and not version.written.is_binary and self._chooses(path):
                lines = self._lineage.lines(version)
                if isinstance(lines, GitError):
                    self.failed[path] = lines
                else:
                    self.counted[path] = lines
        self._files = files.copy()
        come = [self.counted[path] for path in differing if path in self.counted]
        parts = [*self._to_undo, *_tallies_of(gone, come, self._lineage.writers)]
        self._to_undo = []
        return _summed(parts)


def _tallies_of(gone: list[Lines], come: list[Lines], writers: Writers) -> list[Tally]:
    """A commit may stand in them more than once."""
    import numpy as np

    # Counting into a cell for each writer is quicker than sorting, unless the lines are few.
    if 8 * sum(map(len, gone + come)) > len(writers.places):
        changes = _lines_by_writer(come, writers) - _lines_by_writer(gone, writers)
        changed = np.flatnonzero(changes)
        return [Tally(np.frombuffer(writers.places, np.int64)[changed], changes[changed])]
    losers, lost = np.unique(places_of(gone, writers), return_counts=True)
    gainers, gained = np.unique(places_of(come, writers), return_counts=True)
    return [Tally(losers, -lost), Tally(gainers, gained)]


def _lines_by_writer(files: list[Lines], writers: Writers) -> Numbers:
    import numpy as np

    counts = np.zeros(len(writers.places), np.int64)
    for start in range(0, len(files), _FILES_AT_ONCE):
        np.add.at(counts, _writer_numbers(files[start : start + _FILES_AT_ONCE]), 1)
    return counts


def _writer_numbers(files: list[Lines]) -> Numbers:
    import numpy as np

    return np.frombuffer(b"".join(files), np.int64) >> LINE_BITS


def places_of(files: list[Lines], writers: Writers) -> Numbers:
    """For each of their lines, the place of its commit in history."""
    import numpy as np

    return np.frombuffer(writers.places, np.int64).take(_writer_numbers(files))


def _summed(tallies: Sequence[Tally]) -> Tally:
    import numpy as np

    nothing = np.empty(0, np.int64)
    all_places = np.concatenate([nothing, *(tally.places for tally in tallies)])
    all_changes = np.concatenate([nothing, *(tally.changes for tally in tallies)])
    places, positions = np.unique(all_places, return_inverse=True)
    changes = np.bincount(positions, weights=all_changes).astype(np.int64)
    return Tally(places[changes != 0], changes[changes != 0])


class TallyStore:
    """The kept tallies of one series of snapshots, which are given in history order."""

    def __init__(
        self,
        reader: HistoryReader,
        options: BlameOptions,
        history: Sequence[str],
        snapshots: Sequence[str],
        matches: Callable[[str], bool],
    ) -> None:
        self._document = IndexDocument(reader.index, f"tallies-{checkpoints.variant(options)}", _KeptTallies)
        self._ignored = sorted(options.ignore)
        self._history = history
        self._snapshots = snapshots
        self._matches = matches
        self._is_chosen: dict[bytes, bool] = {}
        self._packed: list[bytes] = []
        self._room = _MOST_KEPT
        self._is_worth_it = len(history) >= checkpoints.LONG and len(snapshots) > 1 and not reader.shallow

    def chooses(self, path: bytes) -> bool:
        if path not in self._is_chosen:
            self._is_chosen[path] = bool(self._matches(text(path)))
        return self._is_chosen[path]

    def first_tallies(self) -> list[Tally]:
        """Those of as many of the first snapshots as are known."""
        import numpy as np

        kept = self._document.read() if self._is_worth_it else None
        if kept is None or kept.ignored != self._ignored or kept.snapshots[0] != self._snapshots[0]:
            return []
        if any(self.chooses(path) != was_chosen for path, was_chosen in kept.is_chosen.items()):
            return []
        place_of = {commit: place for place, commit in enumerate(self._history)}
        new_places = np.array([place_of.get(commit, len(place_of)) for commit in kept.history])
        tallies = []
        for snapshot, kept_snapshot, packed in zip(
            self._snapshots, kept.snapshots, kept.tallies, strict=False
        ):
            if snapshot != kept_snapshot:
                break
            old_places, changes = np.frombuffer(packed, "<i4").astype(np.int64).reshape(2, -1)
            tallies.append(Tally(new_places[old_places], changes))
        return tallies

    def add(self, tally: Tally) -> None:
        """Take that of the next snapshot, whether it was known or is new."""
        import numpy as np

        self._room -= len(tally.places)
        if self._is_worth_it and self._room >= 0:
            self._packed.append(np.concatenate(tally).astype("<i4").tobytes())

    def keep(self) -> None:
        """No line in the tallies may be of unknown origin."""
        if self._packed:
            kept = _KeptTallies(
                ignored=self._ignored,
                is_chosen=self._is_chosen,
                history=list(self._history),
                snapshots=list(self._snapshots[: len(self._packed)]),
                tallies=self._packed,
            )
            self._document.replace(kept)
