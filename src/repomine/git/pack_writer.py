"""Writes objects of our own making into a pack, so that no version or setting of git has a say in their ids.

A pack is `PACK`, the version 2 and the number of objects; each object as its kind and size, followed by its
content through zlib; and the SHA-1 of all that. Its index, which is written last, has these parts:

    the mark and the version    `\\377tOc`, 2
    256 counts                  of the ids whose first byte is at most 0, at most 1, and so on
    the ids                     sorted
    a CRC-32 for each           of the object's bytes in the pack
    an offset for each          in 31 bits; or the top bit, and a place among the far offsets
    the far offsets             in 8 bytes each
    the pack's SHA-1, and the index's own

Other numbers take 4 bytes, and all are big-endian. `git help gitformat-pack` has the whole format.
"""

import hashlib
import struct
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

from isal import isal_zlib

ObjectKind = Literal["commit", "tree", "blob"]

_KIND_NUMBERS = {"commit": 1, "tree": 2, "blob": 3}
_PACK_HEADER = struct.Struct(">4sII")
_FAR = 1 << 31


class _Place(NamedTuple):
    offset: int
    crc: int


class PackWriter:
    """For a clone of ours with SHA-1 ids, by its only writer. Ids are 20 bytes here.

    `present` has the objects of the clone, which are not written again. `finish` adds the new ones to it.
    """

    def __init__(self, git_dir: Path, present: set[bytes]) -> None:
        self._folder = git_dir / "objects" / "pack"
        self._draft = self._folder / "tmp_pack"
        self._file = self._draft.open("w+b")
        self._end = self._file.write(bytes(_PACK_HEADER.size))
        self._present = present
        self._places: dict[bytes, _Place] = {}

    def add(self, kind: ObjectKind, content: bytes) -> bytes:
        id = hashlib.sha1(b"%s %d\0%s" % (kind.encode(), len(content), content)).digest()
        if self._is_new(id):
            packed = _object_header(kind, len(content)) + isal_zlib.compress(content, 1)
            self._places[id] = _Place(offset=self._end, crc=isal_zlib.crc32(packed))
            self._end += self._file.write(packed)
        return id

    def add_large_blob(self, size: int, chunks: Iterable[bytes]) -> bytes:
        """Its id is known only at the end, so a blob that is there already is written and taken back."""
        hasher = hashlib.sha1(b"blob %d\0" % size)
        compressor = isal_zlib.compressobj(1)
        crc = 0

        def write(packed: bytes) -> None:
            nonlocal crc
            crc = isal_zlib.crc32(packed, crc)
            self._file.write(packed)

        write(_object_header("blob", size))
        for chunk in chunks:
            hasher.update(chunk)
            write(compressor.compress(chunk))
        write(compressor.flush())
        id = hasher.digest()
        if self._is_new(id):
            self._places[id] = _Place(offset=self._end, crc=crc)
            self._end = self._file.tell()
        else:
            self._file.seek(self._end)
            self._file.truncate()
        return id

    def finish(self) -> None:
        """Make the objects part of the clone."""
        if not self._places:
            return
        self._file.seek(0)
        self._file.write(_PACK_HEADER.pack(b"PACK", 2, len(self._places)))
        self._file.seek(0)
        checksum = hashlib.file_digest(self._file, "sha1").digest()
        self._file.write(checksum)
        self._file.close()
        pack = self._draft.replace(self._folder / f"pack-{checksum.hex()}.pack")
        self._draft.write_bytes(_index(self._places, checksum))
        self._draft.replace(pack.with_suffix(".idx"))
        self._present.update(self._places)

    def close(self) -> None:
        """Drop whatever was not finished."""
        self._draft.unlink(missing_ok=True)
        self._file.close()

    def _is_new(self, id: bytes) -> bool:
        return id not in self._places and id not in self._present


def _object_header(kind: ObjectKind, size: int) -> bytes:
    """The kind in 3 bits and the size's lowest 4, then 7 more to a byte. A top bit says that more follow."""
    header = bytearray([_KIND_NUMBERS[kind] << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def _index(places: dict[bytes, _Place], pack_checksum: bytes) -> bytes:
    ids = sorted(places)
    first_bytes = Counter(id[0] for id in ids)
    offsets = []
    far_offsets: list[int] = []
    for id in ids:
        offset = places[id].offset
        if offset < _FAR:
            offsets.append(offset)
        else:
            offsets.append(_FAR | len(far_offsets))
            far_offsets.append(offset)
    index = bytearray(b"\377tOc\0\0\0\2")
    index += struct.pack(">256I", *accumulate(first_bytes[byte] for byte in range(256)))
    for id in ids:
        index += id
    index += struct.pack(f">{len(ids)}I", *(places[id].crc for id in ids))
    index += struct.pack(f">{len(ids)}I", *offsets)
    index += struct.pack(f">{len(far_offsets)}Q", *far_offsets)
    index += pack_checksum
    return bytes(index + hashlib.sha1(index).digest())
