"""Archives on this machine. They are read in place."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import IO, NamedTuple

from repomine.cache.archives.zip_and_tar import check_size
from repomine.git.remote import FetchError

_SAMPLE = 1 << 16


class Arrived(NamedTuple):
    """An archive that is ready to be read."""

    file: IO[bytes]
    size: int
    digest: str
    """Its SHA-256."""
    stamp: str | None
    """What tells, without reading it, whether it has changed since."""


@contextmanager
def read_in_place(path: str, stamp: str | None) -> Iterator[Arrived | None]:
    """The archive, or None if it still has this stamp."""
    with _opened(path) as file:
        present_stamp = _stamp(file)
        if present_stamp == stamp:
            yield None
            return
        size = os.fstat(file.fileno()).st_size
        check_size(size)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        yield Arrived(file=file, size=size, digest=digest, stamp=present_stamp)
        if _stamp(file) != present_stamp:
            raise FetchError("the archive changed while it was read: run again")


def likeness(path: str) -> str:
    """Tells two machines' files apart without reading them whole. A pin's digest has the last word."""
    with _opened(path) as file:
        start = file.read(_SAMPLE)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE))
        return f"{size} {hashlib.sha256(start + file.read()).hexdigest()}"


def _opened(path: str) -> BufferedReader:
    if not os.path.isfile(path):
        raise FetchError("there is no such file")
    try:
        return open(path, "rb")
    except OSError as error:
        raise FetchError(f"cannot read the archive: {error.strerror}") from None


def _stamp(file: IO[bytes]) -> str:
    status = os.fstat(file.fileno())
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
