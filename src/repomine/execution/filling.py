"""Fills the index on all cores, for a task that takes rows in order.

Nobody declares what such a task will read. It simply starts, and a pass over history announces the facts that
it needs. If the index lacks enough of them for several jobs, the call is ended and leaves nothing behind. Its
job hands back those commits as ranges, and after them itself, to be started again. So exactly what the task
reads is filled, whichever tags, branches and flags it chose, and a full index costs no job at all.

Each machine has its own index. So a range also sends its facts to the ledger, as pieces of the stream
`FACTS`, and the job that starts again adds to its index those that it lacks. All this saves only time: a fact
that did not arrive is worked out where it is read.

Whoever follows lines goes on to ask who wrote them. So a range also puts its commits' authors and messages
into the index. Those are not sent, since another machine reads them from git about as quickly.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from repomine.execution.context import JobContext, Postponed
from repomine.execution.cutting import Cutter
from repomine.execution.output import FACTS, decompress
from repomine.execution.ranges import Range
from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.history import ancestry, authors, moves
from repomine.history.commit_tiers import CommitTier
from repomine.history.reader import HistoryReader

TIERS: dict[str, CommitTier[Any]] = {
    tier.name: tier for tier in (ancestry.EXACT, ancestry.BUT_WHITESPACE, moves.MOVED)
}

_WINDOW = 1024
"""Commits that are worked out together. The search for moves reads each of their files whole only once."""
_SHORTEST_RANGE = 256
_MOST_RESTARTS = 3
"""A task that asks for more and more would otherwise repeat its beginning each time."""
_SECONDS_TO_SPARE = 5.0
_SECONDS_A_COMMIT = 0.001
"""A task is not ended once it has run for longer than the filling would, by these two."""


class _FactsPiece(msgspec.Struct, array_like=True):
    tier: str
    keys: list[bytes]
    facts: msgspec.Raw
    """A list, with the fact for each of the `keys`."""
    unreadable: list[bytes]
    """The keys of the commits that gave none."""


def fill(job: JobContext, names: Sequence[str], commits: Sequence[CommitRef]) -> None:
    """Do one range."""
    for start in range(0, len(commits), _WINDOW):
        window = commits[start : start + _WINDOW]
        for name in names:
            piece = _worked_out(job.access.history, TIERS[name], window)
            job.output.write_piece(FACTS, msgspec.msgpack.encode(piece))
        with suppress(GitError):
            authors.recorded(job.access.history, window)


def _worked_out(reader: HistoryReader, tier: CommitTier[Any], commits: Sequence[CommitRef]) -> _FactsPiece:
    sound = {}
    unreadable = []
    for key, fact in zip(tier.keys(commits), tier.facts(reader, commits), strict=True):
        if isinstance(fact, GitError):
            unreadable.append(key)
        else:
            sound[key] = fact
    facts = msgspec.Raw(msgspec.msgpack.encode(list(sound.values())))
    return _FactsPiece(tier.name, keys=list(sound), facts=facts, unreadable=unreadable)


class Filler:
    """Attends one start of the ordered task that `part` stands for."""

    def __init__(self, job: JobContext, cutter: Cutter, part: Range, pieces: Iterable[bytes]) -> None:
        self.handed_back: list[Range] = []
        """The ranges that are to fill the index, if the task was ended."""
        self._job = job
        self._cutter = cutter
        self._part = part
        self._tried: dict[str, set[bytes]] = defaultdict(set)
        """By tier, the keys that ranges have had in vain. Another range would do no better with them."""
        for piece in pieces:
            self._adopt(msgspec.msgpack.decode(decompress(piece), type=_FactsPiece))
        self._began = time.monotonic()

    def hear(
        self, reader: HistoryReader, tiers: Sequence[CommitTier[Any]], commits: Sequence[CommitRef]
    ) -> None:
        # The task may have opened another repository by itself.
        is_own = reader is self._job.access.history
        may_restart = self._part.restarts < _MOST_RESTARTS and not self._job.output.quota
        if is_own and may_restart and not self.handed_back:
            self.handed_back = self._ranges(tiers, self._lacking(tiers, commits))
        if self.handed_back:
            raise Postponed

    def _lacking(self, tiers: Sequence[CommitTier[Any]], commits: Sequence[CommitRef]) -> list[CommitRef]:
        places: set[int] = set()
        for tier in tiers:
            keys = tier.keys(commits)
            lacking = self._job.access.history.index.lacking(tier.tier, keys) - self._tried[tier.name]
            places.update(place for place, key in enumerate(keys) if key in lacking)
        return [commits[place] for place in sorted(places)]

    def _ranges(self, tiers: Sequence[CommitTier[Any]], commits: list[CommitRef]) -> list[Range]:
        """None, where the task does better to go on."""
        if time.monotonic() - self._began > _SECONDS_TO_SPARE + _SECONDS_A_COMMIT * len(commits):
            return []
        ranges = self._cutter.ranges_to_fill(self._part.walk, commits, floor=_SHORTEST_RANGE)
        names = tuple(tier.name for tier in tiers)
        return [msgspec.structs.replace(part, tiers=names) for part in ranges] if len(ranges) > 1 else []

    def _adopt(self, piece: _FactsPiece) -> None:
        reader = self._job.access.history
        tier = TIERS[piece.tier].tier
        self._tried[piece.tier].update(piece.unreadable)
        if reader.index.lacking(tier, piece.keys):
            facts = tier.decode(bytes(piece.facts))
            reader.facts(tier, piece.keys, lambda places: [facts[place] for place in places])
            self._tried[piece.tier].update(reader.index.lacking(tier, piece.keys))
