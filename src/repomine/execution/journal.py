"""What the calls of a job have given so far, so that a fresh slot can go on where a lost one stood.

The file is a series of records: two 32-bit sizes, a label in UTF-8, and a pickle. A record without a label is
a chunk of one call's many rows, and the call's own record then has the places of its chunks.
"""

import pickle
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from os import SEEK_CUR
from pathlib import Path
from typing import Any

_SIZES = struct.Struct("II")
_CHUNK = 10_000


class Spooled(tuple[int, ...]):
    """The places of a call's chunks."""


class Journal:
    def __init__(self, path: Path, resume: bool) -> None:
        self.resumed = resume
        self._file = path.open("r+b" if resume else "w+b", buffering=0)
        self._earlier: dict[str, deque[int]] = defaultdict(deque)
        self._end = 0
        if resume:
            self._find_records(file_size=path.stat().st_size)

    def _find_records(self, file_size: int) -> None:
        while self._end + _SIZES.size <= file_size:
            label_size, value_size = self._sizes_at(self._end)
            record_end = self._end + _SIZES.size + label_size + value_size
            if record_end > file_size:
                break  # The slot was lost as it wrote this.
            label = self._file.read(label_size).decode("utf-8", "surrogatepass")
            self._earlier[label].append(self._end)
            self._end = record_end
        self._file.truncate(self._end)
        self._file.seek(self._end)

    def close(self) -> None:
        if self._end:
            self._file.truncate(0)
        self._file.close()

    def write(self, label: str, value: Any) -> int:
        """Returns the record's place."""
        encoded_label = label.encode("utf-8", "surrogatepass")
        pickled = pickle.dumps(value)
        unwritten = memoryview(_SIZES.pack(len(encoded_label), len(pickled)) + encoded_label + pickled)
        place = self._end
        self._end += len(unwritten)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        return place

    def replay(self, label: str) -> Any:
        """What an earlier slot wrote under this label, in its order, or None."""
        places = self._earlier.get(label)
        return self._read(places.popleft()) if places else None

    def spool(self, rows: Iterator[Any], weigh: Callable[[Any], int] | None = None) -> list[Any] | Spooled:
        """A call's rows. Many of them wait on the disk. `weigh` says for how many rows each one stands."""
        places: list[int] = []
        while True:
            chunk, is_full = _next_chunk(rows, weigh)
            if not (is_full or places):
                return chunk
            places.append(self.write("", chunk))
            if not is_full:
                return Spooled(places)

    def rows(self, spooled: list[Any] | Spooled) -> Iterable[Any]:
        if isinstance(spooled, list):
            return spooled
        return (row for place in spooled for row in self._read(place))

    def _read(self, place: int) -> Any:
        label_size, value_size = self._sizes_at(place)
        self._file.seek(label_size, SEEK_CUR)
        value = pickle.loads(self._file.read(value_size))
        self._file.seek(self._end)
        return value

    def _sizes_at(self, place: int) -> tuple[int, int]:
        self._file.seek(place)
        return _SIZES.unpack(self._file.read(_SIZES.size))


def _next_chunk(rows: Iterator[Any], weigh: Callable[[Any], int] | None) -> tuple[list[Any], bool]:
    """Some rows, and whether they fill a chunk."""
    if weigh is None:
        chunk = list(islice(rows, _CHUNK))
        return chunk, len(chunk) == _CHUNK
    chunk = []
    weight = 0
    for row in rows:
        chunk.append(row)
        weight += weigh(row)
        if weight >= _CHUNK:
            return chunk, True
    return chunk, False
