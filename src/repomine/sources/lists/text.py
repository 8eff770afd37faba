"""A user's file as text, plain or gzipped, within stated limits."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from repomine.errors import UsageError

MAX_BYTES = 8 << 30
MAX_EXPANSION = 200
"""Of gzip. Real lists expand 5 to 30 times."""
MAX_LINE = 4 << 20
MAX_LINES = 10_000_000
ZIP = "PK\x03\x04"
PARQUET = "PAR1"

_ALWAYS_ALLOWED = 2 << 20
"""The bytes to which a gzip file may expand, however small it is."""
_GZIP = b"\x1f\x8b"


class _Meter(io.RawIOBase):
    """Counts the bytes that pass, and stops at the limits. For gzip, `packed` counts the packed ones."""

    def __init__(self, name: str, file: io.BufferedIOBase, packed: "_Meter | None" = None) -> None:
        self._name = name
        self._file = file
        self._packed = packed
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self.count += size
        _check_size(self._name, self.count)
        if self._packed and self.count > max(_ALWAYS_ALLOWED, MAX_EXPANSION * self._packed.count):
            raise UsageError(f"{self._name} expands to over the limit of {MAX_EXPANSION} times its size")
        return size


def split_choices(spec: str) -> tuple[str, list[str]]:
    """The file and the choices of `FILE#column#column=value`. A file's own name may hold `#`."""
    parts = spec.split("#")
    for end in range(len(parts), 1, -1):
        file = "#".join(parts[:end])
        if os.path.exists(file):
            return file, parts[end:]
    file, *choices = parts
    return file, choices


@contextmanager
def open_text(name: str) -> Iterator[tuple[TextIO, str]]:
    """The file, and how it starts.

    Bytes that are not UTF-8 become surrogates, so that they matter only in the cells that are used.
    """
    try:
        with open(name, "rb") as file:
            _check_size(name, os.fstat(file.fileno()).st_size)
            meter = _Meter(name, file)
            if file.peek(len(_GZIP)).startswith(_GZIP):
                meter = _Meter(name, gzip.open(meter), meter)  # noqa: SIM115 (it owns no descriptor)
            buffer = io.BufferedReader(meter, 1 << 16)
            start = buffer.peek()[:1024]
            if b"\0" in start and not start.startswith((ZIP.encode(), PARQUET.encode())):
                raise UsageError(f"{name} is not UTF-8 text; save it as UTF-8 or as .xlsx")
            text = io.TextIOWrapper(buffer, "utf-8-sig", "surrogateescape")
            yield text, start.decode("utf-8-sig", "ignore").lstrip()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"{name} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def lines(file: TextIO, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise UsageError(f"{name}, line {number}: longer than the limit of {MAX_LINE:,} characters")
        if number > MAX_LINES:
            raise UsageError(f"{name} has more than the limit of {MAX_LINES:,} lines")
        yield line.lstrip("\ufeff")  # Files that were joined keep their byte-order marks.


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_BYTES >> 30} GiB")
