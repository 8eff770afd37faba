"""A file of compressed segments, each with the records of some keys. It is only ever appended to.

Any number of processes may read and append. Whatever fails its checksum counts as absent, and the next
writer cuts it off, so neither a kill nor damage can change an answer.
A `Segments` serves one thread at a time.

A segment is laid out so:

    1 byte     the tier
    4 bytes    the number of keys, little-endian
    4 bytes    the size of the data, little-endian
    12 bytes   for each key
    4 bytes    the CRC-32 of all the above, big-endian
    the data   one zstd frame, which has a checksum of its own
"""

import fcntl
import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

KEY = 12
"""Bytes in a key."""
_HEAD = struct.Struct("<BII")
_CHECKSUM = 4


class _SegmentHead(NamedTuple):
    tier: int
    keys: bytes
    data_start: int
    data_size: int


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
        head = self._head(place, os.fstat(self._file).st_size)
        if head is None:
            return None
        try:
            return _split(head.keys), self._decompress(os.pread(self._file, head.data_size, head.data_start))
        except (zstandard.ZstdError, MemoryError):
            return None

    def append(self, tier: int, keys: Sequence[bytes], data: bytes) -> int:
        """Returns the bytes written."""
        packed = self._compress(data)
        head = _HEAD.pack(tier, len(keys), len(packed)) + b"".join(keys)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            size = self._catch_up()
            if size > self._end:
                os.ftruncate(self._file, self._end)
            return os.pwrite(self._file, head + _checksum(head) + packed, min(size, self._end))
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def _catch_up(self) -> int:
        """Take note of what has been appended, and return the file's size."""
        file_size = os.fstat(self._file).st_size
        if file_size < self._end:
            self._end = 0
        while head := self._head(self._end, file_size):
            segment_end = head.data_start + head.data_size
            self._unlisted[head.tier].append((self._end, head.keys))
            self.sizes[head.tier] += segment_end - self._end
            self._end = segment_end
        return file_size

    def _head(self, place: int, file_size: int) -> _SegmentHead | None:
        """None unless a whole segment with a sound head starts here."""
        if place >= file_size:
            return None
        numbers = os.pread(self._file, _HEAD.size, place)
        if len(numbers) < _HEAD.size:
            return None
        tier, key_count, data_size = _HEAD.unpack(numbers)
        data_start = place + _HEAD.size + key_count * KEY + _CHECKSUM
        if data_start + data_size > file_size:
            return None
        rest = os.pread(self._file, key_count * KEY + _CHECKSUM, place + _HEAD.size)
        keys = rest[:-_CHECKSUM]
        if rest[-_CHECKSUM:] != _checksum(numbers + keys):
            return None
        return _SegmentHead(tier, keys, data_start, data_size)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM)


def _split(keys: bytes) -> list[bytes]:
    return [keys[start : start + KEY] for start in range(0, len(keys), KEY)]
