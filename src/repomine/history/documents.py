"""Files of the index that are read and replaced whole, such as a long walk.

Each is one value in MessagePack, compressed with zstd. One that is damaged counts as absent.
"""

import os
import threading
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec
import zstandard

from repomine.history.index import FORMAT, Index

_Content = TypeVar("_Content")


class IndexDocument(Generic[_Content]):
    def __init__(self, index: Index, name: str, kind: type[_Content]) -> None:
        self._index = index
        self._path = index.folder / f"{name}-{FORMAT}"
        self._kind = kind

    def read(self) -> _Content | None:
        with suppress(OSError, zstandard.ZstdError, msgspec.DecodeError, MemoryError):
            return msgspec.msgpack.decode(zstandard.decompress(self._path.read_bytes()), type=self._kind)
        return None

    def replace(self, content: _Content) -> None:
        """A full disk costs only time."""
        packed = zstandard.ZstdCompressor(1, write_checksum=True).compress(msgspec.msgpack.encode(content))
        draft = self._path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with suppress(OSError):
            draft.write_bytes(packed)
            draft.replace(self._path)
            self._index.note_growth(len(packed))
