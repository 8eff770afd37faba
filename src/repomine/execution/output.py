"""What a job gives: streams of JSON lines, cut into compressed pieces of bounded size.

A table's line is an object whose keys are the places of its columns: `{"c0": "a/repo", "c1": 7}`. Where the
plan has columns as `listed`, each of those holds a list, and the line stands for one row for each element.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from isal import igzip

from repomine.masking import MASK
from repomine.workflow.columns import spread

PIECE_BYTES = 4 * 2**20
_NEWLINE = ord("\n")

# A table's stream has its step's number. These are the others:
FAILURES = -1
"""`FailureRow`s."""
GAPS = -2
"""The number of an open aggregate or of gathered rows, and the origin of a part that they lack."""
REPOS = -3
"""A stage's number, and a repository that a task yielded for it."""
RANGES = -4
"""One piece for each new job."""
FACTS = -5
"""What a range has put into its machine's index. These pieces hold no lines; see `filling.py`."""


class FailureRow(msgspec.Struct, frozen=True, array_like=True):
    repo: str | None
    commit: str | None
    path: str | None
    step: str
    reason: str
    blob: str | None = None
    """A file's content. It fails once, however many commits hold it."""
    node: int = 0
    """The step in which the file failed, since several can have one task."""
    lasting: bool = False


@lru_cache
def row_type(places: range | tuple[int, ...]) -> Callable[..., Any]:
    """Makes a stored row from the values of the columns at these places."""
    return msgspec.defstruct("Row", [f"c{place}" for place in places], gc=False)


class Quota(msgspec.Struct):
    """How many more rows of one stream are wanted."""

    stream: int
    rows: int


class Enough(Exception):
    """Ends a job whose further rows nobody waits for."""


class Output:
    """With a `quota`, the row that fills it raises `Enough`. `secrets` are masked in tables' rows."""

    def __init__(
        self, send: Callable[[int, bytes], None], quota: Quota | None = None, secrets: Sequence[bytes] = ()
    ) -> None:
        self.quota = quota
        self._send = send
        self._secrets = secrets
        self._encode = msgspec.json.Encoder().encode_into
        self._sent: set[int] = set()
        self._buffers: dict[int, bytearray] = defaultdict(bytearray)

    def write(self, stream: int, line: Any, rows: int = 1) -> None:
        buffer = self._buffers[stream]
        self._encode(line, buffer, -1)
        buffer.append(_NEWLINE)
        if self.quota or len(buffer) >= PIECE_BYTES:
            self._wrote(stream, rows)

    def write_lines(self, stream: int, lines: bytes, rows: int) -> None:
        """Rows that are encoded already."""
        self._buffers[stream] += lines
        self._wrote(stream, rows)

    def write_piece(self, stream: int, data: bytes) -> None:
        self._send(stream, compress(data))

    def _wrote(self, stream: int, rows: int) -> None:
        if len(self._buffers[stream]) >= PIECE_BYTES:
            self.flush(stream)
        if self.quota and stream == self.quota.stream:
            self.quota.rows -= rows
            if self.quota.rows <= 0:
                raise Enough

    def held(self, stream: int) -> list[bytes] | None:
        """A stream's pieces, unless some have gone out."""
        if stream in self._sent:
            return None
        return [self._piece(stream, self._buffers.get(stream, bytearray()))]

    def flush(self, stream: int) -> None:
        self._sent.add(stream)
        self._send(stream, self._piece(stream, self._buffers.pop(stream)))

    def _piece(self, stream: int, lines: bytearray) -> bytes:
        is_table = stream >= 0
        if is_table:
            for secret in self._secrets:
                lines = lines.replace(secret, MASK.encode())
        return compress(lines)

    def close(self) -> None:
        for stream in list(self._buffers):
            self.flush(stream)


def compress(lines: bytes | bytearray) -> bytes:
    """In the format of gzip, but four times as quickly as zlib writes it."""
    return igzip.compress(lines, 1, mtime=0)


def decompress(piece: bytes) -> bytes:
    lines: bytes = igzip.decompress(piece)  # type: ignore[no-untyped-call]
    return lines


def length_of(piece: bytes) -> int:
    """Its bytes when decompressed, which gzip notes in the last four."""
    return int.from_bytes(piece[-4:], "little")


def pack(lines: Iterable[Any]) -> Iterator[bytes]:
    """One stream's pieces."""
    pieces: list[bytes] = []
    output = Output(lambda _, piece: pieces.append(piece))
    for line in lines:
        output.write(0, line)
        if pieces:
            yield pieces.pop()
    output.close()
    yield from pieces


@lru_cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def read(pieces: Iterable[bytes], kind: Any) -> Iterator[Any]:
    decoder = _decoder(kind)
    for piece in pieces:
        yield from decoder.decode_lines(decompress(piece))


def rows(texts: Iterable[bytes], width: int, listed: Collection[int]) -> Iterator[Sequence[Any]]:
    """A table's decompressed lines as rows of stored values. A column that a line lacks is null."""
    line = msgspec.defstruct("Line", [(f"c{place}", Any, None) for place in range(width)], gc=False)
    lines = chain.from_iterable(map(msgspec.json.Decoder(line).decode_lines, texts))
    for values in map(msgspec.structs.astuple, lines):
        if listed:
            yield from spread(values, listed)
        else:
            yield values
