"""Objects of our own making. Git compares blobs in bulk only as parts of trees."""

import hashlib
import tempfile
import threading
import zlib
from collections.abc import Iterable
from pathlib import Path


class Scratch:
    def __init__(self, object_format: str) -> None:
        self._format = object_format
        self._folder = tempfile.TemporaryDirectory(prefix="repomine-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name)
        self._files: set[Path] = set()
        self._lock = threading.Lock()

    def write(self, kind: bytes, content: bytes) -> str:
        whole = b"%s %d\0%s" % (kind, len(content), content)
        id = hashlib.new(self._format, whole).hexdigest()
        with self._lock:
            if (file := self.path / id[:2] / id[2:]) not in self._files:
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(zlib.compress(whole, 0))
                self._files.add(file)
        return id

    def tree(self, blobs: Iterable[tuple[bytes, str]]) -> str:
        """The names must be in order. Git reads a slash in one as it would a folder's."""
        return self.write(
            b"tree", b"".join([b"100644 %s\0%s" % (name, bytes.fromhex(id)) for name, id in blobs])
        )

    def close(self) -> None:
        self._folder.cleanup()
