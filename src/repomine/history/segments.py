"""A file of compressed segments, each with the records of some keys. It is only ever appended to.

Any number of processes may read and append. Whatever fails its checksum counts as absent, and the next
writer cuts it off, so neither a kill nor damage can change an answer.
A `Segments` serves one thread at a time.
"""

import fcntl
import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import zstandard

KEY = 12
"""Bytes in a key."""
_HEAD = struct.Struct("<BII")
"""The tier, the number of keys, and the size of the data. The keys follow, then a checksum, then the data."""
_CHECKSUM = 4


class Segments:
    def __init__(self, path: Path) -> None:
        self.sizes: Counter[int] = Counter()
        """The bytes of each tier."""
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._end = 0
        self._unlisted: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        self._places: dict[int, dict[bytes, int]] = defaultdict(dict)
        self._compress = zstandard.ZstdCompressor(write_checksum=True).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def close(self) -> None:
        os.close(self._file)

    def places(self, tier: int, keys: Sequence[bytes]) -> list[int | None]:
        """Where the newest segment with each key starts."""
        self._catch_up()
        places = self._places[tier]
        for place, listed in self._unlisted.pop(tier, ()):
            places.update(dict.fromkeys(_split(listed), place))
        return [places.get(key) for key in keys]

    def read(self, place: int) -> tuple[list[bytes], bytes] | None:
        """A segment's keys and its data."""
        if (head := self._head(place, os.fstat(self._file).st_size)) is None:
            return None
        _, keys, start, size = head
        try:
            return _split(keys), self._decompress(os.pread(self._file, size, start))
        except (zstandard.ZstdError, MemoryError):
            return None

    def append(self, tier: int, keys: Sequence[bytes], data: bytes) -> int:
        """Returns the bytes written."""
        packed = self._compress(data)
        head = _HEAD.pack(tier, len(keys), len(packed)) + b"".join(keys)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            if (size := self._catch_up()) > self._end:
                os.ftruncate(self._file, self._end)
            return os.pwrite(self._file, head + _checksum(head) + packed, min(size, self._end))
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def _catch_up(self) -> int:
        """Take note of what has been appended, and return the file's size."""
        if (total := os.fstat(self._file).st_size) < self._end:
            self._end = 0
        while head := self._head(self._end, total):
            tier, keys, start, size = head
            self._unlisted[tier].append((self._end, keys))
            self.sizes[tier] += start + size - self._end
            self._end = start + size
        return total

    def _head(self, place: int, total: int) -> tuple[int, bytes, int, int] | None:
        """The tier, the keys, and the start and size of the data."""
        if place >= total or len(head := os.pread(self._file, _HEAD.size, place)) < _HEAD.size:
            return None
        tier, count, size = _HEAD.unpack(head)
        start = place + _HEAD.size + count * KEY + _CHECKSUM
        if start + size > total:
            return None
        rest = os.pread(self._file, count * KEY + _CHECKSUM, place + _HEAD.size)
        keys = rest[:-_CHECKSUM]
        return (tier, keys, start, size) if rest[-_CHECKSUM:] == _checksum(head + keys) else None


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM)


def _split(keys: bytes) -> list[bytes]:
    return [keys[start : start + KEY] for start in range(0, len(keys), KEY)]
