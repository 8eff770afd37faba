"""One stream's rows of one repository, as an ordered task reads them.

A fold over them goes on from where an earlier run's stood. Its state depends on nothing but its functions,
the files that those read, and the rows so far. So it is kept on the task's shelf with a digest of the
functions and of those rows, and serves while the stream still begins with the same bytes. That needs no
knowledge of history: a rewritten commit changes a row, and the fold starts again.

The commits of a branch that is merged later are older than the last ones, and come before them. So the state
is kept a 32nd of the stream before its end, and anew when the rest has become twice as long.
"""

import hashlib
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import zstandard

from repomine import masking
from repomine.execution import output
from repomine.execution.context import JobContext
from repomine.reuse.code.closed import ClosedCode, OpaqueError
from repomine.workflow import columns
from repomine.workflow.ordered import Ordered, Position

LONG = 2**16
"""The bytes of the shortest stream that is worth a kept state."""
_PARTS = 32
_LARGEST_STATE = 2**28

_State = TypeVar("_State")


class _KeptState(NamedTuple):
    code: str
    length: int
    """Of the stream's beginning, in bytes."""
    beginning: bytes
    """Its digest."""
    state: bytes


class KeptStates:
    """Those of one call of an ordered task. Each fold has its place by the order in which they begin."""

    def __init__(self, job: JobContext, node: int) -> None:
        self._job = job
        self._node = node
        self._numbers = count()

    @property
    def is_possible(self) -> bool:
        return self._job.keeper.keeps(self._node)

    def next_key(self) -> bytes:
        return hashlib.sha256(repr((self._job.access.source.name, next(self._numbers))).encode()).digest()

    def get(self, key: bytes) -> _KeptState | None:
        kept = self._job.keeper.of(self._node).get([key]).get(key)
        return _KeptState(*kept.value) if kept else None

    def keep(self, key: bytes, state: _KeptState) -> None:
        results = self._job.keeper.of(self._node)
        results.keep(key, state)
        results.save()

    def explain(self, obstacle: OpaqueError) -> None:
        task = self._job.keeper.shelf(self._node).task
        text = f"The fold in {task} will start from the first row at each update, because of {obstacle}."
        self._job.watch.notice(f"fold in {task}", text)


class OrderedRows(Ordered[Any]):
    def __init__(
        self, job: JobContext, stream: int, pieces: Sequence[bytes], gaps: list[Position], states: KeptStates
    ) -> None:
        super().__init__(lambda: self._rows(map(output.decompress, pieces)), gaps)
        self._job = job
        self._stream = stream
        self._pieces = pieces
        self._states = states

    def fold(self, step: Callable[[_State, Position, Any], object], start: Callable[[], _State]) -> _State:
        if not self._states.is_possible or self._length < LONG:
            return super().fold(step, start)
        key = self._states.next_key()
        try:
            code = ClosedCode(step, start)
        except OpaqueError as obstacle:
            self._states.explain(obstacle)
            return super().fold(step, start)

        with self._job.access.off_the_clock():
            kept = self._states.get(key)
            if kept and (kept.code != code.fingerprint or kept.beginning != self._digest(kept.length)):
                kept = None
            restored = code.unpacked(zstandard.decompress(kept.state)) if kept else None
        state: _State = restored if kept else start()  # type: ignore[assignment]
        done = kept.length if kept else 0

        def advance(begin: int, end: int) -> None:
            for position, row in self._rows(self._lines(begin, end)):
                step(state, position, row)

        rest = self._length // _PARTS
        if self._length - done > 2 * rest:
            cut = self._line_end(self._length - rest)
            advance(done, cut)
            done = cut
            try:
                with self._job.access.off_the_clock():
                    packed = _packed(state, code, code_now=ClosedCode(step, start))
                    self._states.keep(key, _KeptState(code.fingerprint, cut, self._digest(cut), packed))
            except OpaqueError as obstacle:
                self._states.explain(obstacle)
        advance(done, self._length)
        return state

    @cached_property
    def _lengths(self) -> list[int]:
        return [output.length_of(piece) for piece in self._pieces]

    @property
    def _length(self) -> int:
        return sum(self._lengths)

    def _lines(self, begin: int, end: int) -> Iterator[bytes]:
        """The stream's bytes between two offsets, piece by piece."""
        offset = 0
        for piece, length in zip(self._pieces, self._lengths, strict=True):
            if begin < offset + length and offset < end:
                yield output.decompress(piece)[max(0, begin - offset) : end - offset]
            offset += length

    def _line_end(self, offset: int) -> int:
        """Where the line at this offset ends."""
        return offset + next(self._lines(offset, self._length)).index(b"\n") + 1

    def _digest(self, length: int) -> bytes:
        digest = hashlib.sha256()
        for lines in self._lines(0, length):
            digest.update(lines)
        return digest.digest()

    def _rows(self, texts: Iterable[bytes]) -> Iterator[tuple[Position, Any]]:
        plan = self._job.plan
        node = plan.nodes[self._stream]
        row_type = node.item or namedtuple("Row", [column.name for column in node.columns])
        rebuild = columns.rebuilder(row_type, node.columns)
        origin_width = len(node.origin)
        # A column that the stream lacks is taken from after its last.
        places = [
            node.origin.index(name) if name in node.origin else origin_width for name in Position._fields
        ]
        position_values = itemgetter(*places)
        origin_values = None
        position = Position()
        # A task gets an object with fields that are `Many` as it was yielded.
        listed = [] if columns.many_places(node.columns) else plan.listed(self._stream)
        for row in output.rows(texts, origin_width + len(node.columns), listed):
            if row[:origin_width] != origin_values:
                origin_values = row[:origin_width]
                position = position_of(*position_values((*origin_values, None)))
                self._job.watch.progressed()
            yield position, rebuild(row[origin_width:])


def position_of(commit: str | None, time: str | None, period: str | None, path: str | None) -> Position:
    return Position(commit, datetime.fromisoformat(time) if time else None, period, path)


def _packed(state: Any, code: ClosedCode, code_now: ClosedCode) -> bytes:
    if code_now.fingerprint != code.fingerprint:
        raise OpaqueError("a value outside its state, which it changes")
    pickled = code.packed(state)
    if any(secret in pickled for secret in masking.in_json()):
        raise OpaqueError("a secret in its state")
    packed = zstandard.compress(pickled, 1)
    if len(packed) > _LARGEST_STATE:
        raise OpaqueError(f"a state of over {_LARGEST_STATE // 2**20} MB")
    return packed
