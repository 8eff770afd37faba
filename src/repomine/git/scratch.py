"""Objects of our own making. Git compares blobs in bulk only as parts of trees.

They are written as loose objects into a temporary folder: `KIND SIZE\\0CONTENT` in zlib's format, in a file
that is named after its hash, with the first two digits as a folder.
"""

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
        """Store an object, and return its id."""
        whole = b"%s %d\0%s" % (kind, len(content), content)
        id = hashlib.new(self._format, whole).hexdigest()
        file = self.path / id[:2] / id[2:]
        with self._lock:
            if file not in self._files:
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(zlib.compress(whole, level=0))
                self._files.add(file)
        return id

    def tree(self, blobs: Iterable[tuple[bytes, str]]) -> str:
        """The names must be in order. Git reads a slash in one as it would a folder's."""
        entries = [b"100644 %s\0%s" % (name, bytes.fromhex(id)) for name, id in blobs]
        return self.write(b"tree", b"".join(entries))

    def close(self) -> None:
        self._folder.cleanup()
