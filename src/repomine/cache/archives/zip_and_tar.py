"""The members of a zip or tar archive, one at a time and within stated limits.

The format is told from the first bytes, whatever the name says. Nothing is unpacked to disk. The limits are
held against the sizes that members declare, before their content is read: the readers never give more.
"""

import bz2
import calendar
import gzip
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import partial
from typing import IO, Any, NamedTuple, Self, cast

from isal import igzip, isal_zlib

from repomine.git.limits import MAX_FILES
from repomine.git.process import GitError, LimitError

MAX_BYTES = 512 << 30
"""Of an archive, packed or unpacked."""
MAX_EXPANSION = 200
ALWAYS_ALLOWED = 256 << 20
"""The bytes to which an archive may expand, however small it is."""
MAX_MEMBERS = MAX_FILES
CHUNK = 1 << 20
"""The most that is read at once, and so the largest header of a tar's member."""

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_DAMAGE: tuple[Any, ...] = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    isal_zlib.error,
    struct.error,
    OSError,
    EOFError,
    ValueError,
    IndexError,
    OverflowError,
    RecursionError,
)
_SIP = 32
_ZIP64_END = re.compile(rb"PK\x06\x06.{28}(?P<members>.{8}).{16}PK\x06\x07", re.DOTALL)
# Of a zip's member: the system that made it, bits of its flags, and the numbers of its extra fields.
_UNIX = 3
_ENCRYPTED = 0x1
_UTF8 = 0x800
_UNIX_TIME = 0x5455
_UNICODE_NAME = 0x7075


class ArchiveError(GitError):
    """The archive itself is at fault, so another try or another machine would fare no better."""


class MemberKind(Enum):
    FILE = auto()
    EXECUTABLE = auto()
    SYMBOLIC_LINK = auto()
    HARD_LINK = auto()
    FOLDER = auto()
    SPECIAL = auto()
    """A device or a pipe."""


class ArchiveMember(NamedTuple):
    name: bytes
    kind: MemberKind
    size: int
    time: int
    open: Callable[[], IO[bytes] | None]
    """Gives the content, until the next member is asked for."""
    target: bytes | None = None
    """Of a link in a tar. A zip has it as the content."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"the archive is larger than the limit of {MAX_BYTES >> 30} GiB")


@contextmanager
def members_of(file: IO[bytes], size: int) -> Iterator[Iterator[ArchiveMember]]:
    """Damage is an `ArchiveError`, also where it shows as the content of a member is read."""
    try:
        yield _members(file, size)
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # This machine's trouble. bz2's complaints have none.
            raise
        raise ArchiveError(f"the archive is damaged or cut short ({str(error)!r:.200})") from None
    except NotImplementedError as error:
        raise ArchiveError(f"the archive cannot be read, so pack it again as a tar: {error}") from None


def _members(file: IO[bytes], size: int) -> Iterator[ArchiveMember]:
    file.seek(0)
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    if start[257:262] == b"ustar":
        return _of_tar(file, size)
    for magic, decompressed in _DECOMPRESSORS.items():
        if start.startswith(magic):
            return _of_tar(decompressed(file), size)
    if start.startswith(b"PK") or zipfile.is_zipfile(file):  # A jar may start with a script.
        return _of_zip(file, size)
    if b"\0" in start:  # An old tar has no mark.
        file.seek(0)
        return _of_tar(file, size)
    if not start:
        raise ArchiveError("it is an empty file, and no archive")
    if re.search(rb"(?i)<(!doctype html|html|head|body)\b", start):
        raise ArchiveError("it is a web page, and no archive: give the address that downloads the file")
    if start.startswith(b"version https://git-lfs"):
        raise ArchiveError("it is a pointer of Git LFS, and no archive: give the file that it stands for")
    raise ArchiveError("it is neither a zip nor a tar archive")


def _check_unpacked(unpacked: int, packed: int) -> None:
    check_size(unpacked)
    if unpacked > max(ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        raise LimitError(
            f"the archive expands to over the limit of {MAX_EXPANSION} times its size; "
            "if that is meant, give it as a tar without compression"
        )


def _check_count(members: int) -> None:
    if members > MAX_MEMBERS:
        raise LimitError(f"the archive has more than the limit of {MAX_MEMBERS:,} files and folders")


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a missing or garbled header for the end, and would so hide the loss of all the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if str(error) == "end of file header":
                raise
            if not archive.offset:
                raise ArchiveError("it is neither a zip nor a tar archive") from None
            raise tarfile.ReadError(error) from None


class _TarStream:
    """Stands between `tarfile` and the bytes, since it would read headers of any length and number."""

    def __init__(self, stream: IO[bytes], packed: int) -> None:
        self._stream = stream
        self._packed = packed
        self._position = 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK:
            raise LimitError(f"a header in the archive is longer than the limit of {CHUNK >> 20} MiB")
        data = self._stream.read(size)
        self._position += len(data)
        _check_unpacked(self._position, self._packed)
        return data

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("its members overlap")
        if position > self._position:
            _check_unpacked(position, self._packed)
            self._position = self._stream.seek(position)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position


def _of_tar(stream: IO[bytes], packed: int) -> Iterator[ArchiveMember]:
    limited = _TarStream(stream, packed)
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], limited), tarinfo=_StrictHeader, encoding="utf-8")
    unpacked = 0
    for count, header in enumerate(iter(archive.next, None), 1):
        cast(Any, archive).members.clear()  # It would keep every header.
        if header.size < 0:
            raise tarfile.ReadError("a size is negative")
        unpacked += header.size
        _check_unpacked(unpacked, packed)
        _check_count(count)
        is_link = header.issym() or header.islnk()
        yield ArchiveMember(
            name=header.name.encode(errors="surrogateescape"),
            kind=_kind_in_tar(header),
            size=header.size,
            time=int(header.mtime),
            open=partial(archive.extractfile, header),
            target=header.linkname.encode(errors="surrogateescape") if is_link else None,
        )
    while limited.read(CHUNK):  # The checksum of the compression comes last.
        pass


def _kind_in_tar(header: tarfile.TarInfo) -> MemberKind:
    if header.isreg():
        return MemberKind.EXECUTABLE if header.mode & stat.S_IXUSR else MemberKind.FILE
    if header.issym():
        return MemberKind.SYMBOLIC_LINK
    if header.islnk():
        return MemberKind.HARD_LINK
    return MemberKind.FOLDER if header.isdir() else MemberKind.SPECIAL


class _ZipStream:
    """Stands between `zipfile` and the bytes. Of bzip2 and LZMA it unpacks at once all that it has read.

    A kilobyte of those can hold a gigabyte, whatever the member declares. So they are given in sips.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek = file.seek
        self.seekable = file.seekable
        self.tell = file.tell
        self._gives_sips = False

    def read(self, size: int = -1) -> bytes:
        return self._file.read(min(size, _SIP) if self._gives_sips else size)

    def open(self, archive: zipfile.ZipFile, header: zipfile.ZipInfo) -> IO[bytes]:
        self._gives_sips = False
        content = archive.open(header)
        self._gives_sips = header.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        return content


def _of_zip(file: IO[bytes], packed: int) -> Iterator[ArchiveMember]:
    # `zipfile` reads the whole directory before it tells its length. A long one has that near the end.
    file.seek(max(0, packed - (1 << 17)))
    end = _ZIP64_END.search(file.read())
    if end:
        _check_count(int.from_bytes(end["members"], "little"))
    stream = _ZipStream(file)
    archive = zipfile.ZipFile(cast(IO[bytes], stream))
    headers = archive.infolist()
    _check_count(len(headers))
    _check_unpacked(sum(header.file_size for header in headers), packed)
    if any(header.flag_bits & _ENCRYPTED for header in headers):
        raise ArchiveError("the archive is encrypted: pack it again without a password")
    if any(header.header_offset < 0 for header in headers):
        raise zipfile.BadZipFile("its start is missing")
    for header in headers:
        extras = _extra_fields(header.extra)
        name = _name_in_zip(header, extras)
        yield ArchiveMember(
            name=name,
            kind=_kind_in_zip(header, name),
            size=header.file_size,
            time=_time_in_zip(header, extras),
            open=partial(stream.open, archive, header),
        )


def _extra_fields(extra: bytes) -> dict[int, bytes]:
    """Each has a number and a length, in two bytes each, and then its content."""
    fields = {}
    while len(extra) >= 4:
        number, length = struct.unpack_from("<HH", extra)
        fields[number] = extra[4 : 4 + length]
        extra = extra[4 + length :]
    return fields


def _name_in_zip(header: zipfile.ZipInfo, extras: dict[int, bytes]) -> bytes:
    """In UTF-8. Many programs write that without saying so, and Windows may write backslashes."""
    name = header.orig_filename
    if not name.isascii() and not header.flag_bits & _UTF8:
        written = extras[_UNICODE_NAME][5:] if _UNICODE_NAME in extras else name.encode("cp437")
        with suppress(UnicodeDecodeError):  # Then it is in the format's code page, as `zipfile` has read it.
            name = written.decode()
    return re.sub(r"^[A-Za-z]:/", "/", name.replace("\\", "/")).encode()


def _kind_in_zip(header: zipfile.ZipInfo, name: bytes) -> MemberKind:
    mode = header.external_attr >> 16 if header.create_system == _UNIX else 0
    if name.endswith(b"/") or stat.S_ISDIR(mode):
        return MemberKind.FOLDER
    if stat.S_ISLNK(mode):
        return MemberKind.SYMBOLIC_LINK
    return MemberKind.EXECUTABLE if mode & stat.S_IXUSR else MemberKind.FILE


def _time_in_zip(header: zipfile.ZipInfo, extras: dict[int, bytes]) -> int:
    """The format's own time has no zone, and is read as UTC."""
    unix_time = extras.get(_UNIX_TIME, b"")
    if len(unix_time) >= 5 and unix_time[0] & 1:
        return int.from_bytes(unix_time[1:5], "little", signed=True)
    _, month, day, *_ = header.date_time
    return calendar.timegm(header.date_time) if 1 <= month <= 12 and day else 0
