"""A snapshot as a folder on disk, brought from one commit to the next by difference.

The folder holds regular files and folders, and nothing else. No symbolic link is made, and one that a
tool left behind is removed before anything is written. So no path in it can lead outside.
"""

import errno
import os
import re
import stat
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from repomine.git.process import GitError, LimitError
from repomine.git.store import Store
from repomine.history.reader import sure

MAX_BYTES = 16 << 30

Content = tuple[str, bool]
"""A blob's id, and whether the file is executable."""

# macOS ignores some code points in names, and Windows drives ignore final dots and know short names.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)
_BAD_NAME = (errno.EEXIST, errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)


class FileError(ValueError):
    """A file of a repository that cannot be put on disk."""


def check(path: bytes) -> None:
    for part in _IGNORED.sub("", path.decode(errors="replace")).split("/"):
        if part in ("", ".", ".."):
            raise FileError("the path could lead outside its folder")
        if _GIT.fullmatch(part):
            raise FileError("git would take the path for a repository's own data")


def write(root: bytes, path: bytes, data: bytes, executable: bool, folders: set[bytes]) -> os.stat_result:
    """Create a file below `root`. `folders` holds those that we made there; no other is entered."""
    check(path)
    try:
        if path.rpartition(b"/")[0] not in folders:
            for folder in _above(path):
                if folder not in folders:
                    os.mkdir(root + b"/" + folder, 0o700)
                    folders.add(folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        permissions = 0o700 if executable else 0o600
        with open(os.open(root + b"/" + path, flags, permissions), "wb") as file:
            file.write(data)
            file.flush()
            # Dated back, so that a tool's edit shows even within one tick of the file system's clock.
            seconds_ago = time.time_ns() - 3 * 10**9
            os.utime(file.fileno(), ns=(seconds_ago, seconds_ago))
            return os.fstat(file.fileno())
    except OSError as error:
        if error.errno not in _BAD_NAME:
            raise
        cause = "another file has that name" if error.errno == errno.EEXIST else error.strerror
        raise FileError(f"the file system refuses the path: {cause}") from None


class Directories:
    """The folders of one job. A folder that was handed out is left alone until `release`.

    They are then handed out again in the same order. So the first folder of each call differs little from
    the first of the call before, and likewise the second.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._in_use: list[Directory] = []
        self._free: list[Directory] = []
        self._bytes_in_use = 0

    def show(self, files: Mapping[bytes, Content]) -> tuple[Path, dict[bytes, str]]:
        """A folder with just these files, and those that are left out of it, with the reasons."""
        with self._lock:
            directory = self._free.pop() if self._free else Directory(self._store)
            self._in_use.append(directory)
        self._reserve(directory.measure(files))
        return directory.path, directory.show(files)

    def release(self) -> None:
        """Let the folders in use be handed out again. Those that were not needed this time are removed."""
        if not self._in_use:
            return
        with self._lock:
            unneeded = self._free
            self._free = self._in_use[::-1]
            self._in_use = []
            self._bytes_in_use = 0
        for directory in unneeded:
            directory.close()

    def close(self) -> None:
        self.release()
        while self._free:
            self._free.pop().close()

    def _reserve(self, size: int) -> None:
        limit = f"the limit of {MAX_BYTES >> 30} GiB"
        if size > MAX_BYTES:
            raise LimitError(f"the snapshot is larger than {limit} for a directory")
        with self._lock:
            if self._bytes_in_use + size > MAX_BYTES:
                raise LimitError(
                    f"the directories in use would be larger than {limit}: "
                    "let a task take one snapshot at a time, since a folder stays until its call ends"
                )
            self._bytes_in_use += size


class Directory:
    """One folder, which remembers what it has written."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._scratch = tempfile.TemporaryDirectory(prefix="repomine-", ignore_cleanup_errors=True)
        self.path = Path(self._scratch.name, "snapshot").resolve()
        self._root = os.fsencode(self.path)
        self._written: dict[bytes, tuple[Content, tuple[int, ...]]] = {}
        self._sizes: dict[str, int] = {}

    def close(self) -> None:
        self._scratch.cleanup()

    def show(self, files: Mapping[bytes, Content]) -> dict[bytes, str]:
        """Make the folder hold just these files. Returns those that are left out, with the reasons."""
        folders = self._tidy(files)
        has_kept_files = bool(self._written)
        absent = {path: files[path] for path in sorted(files.keys() - self._written.keys())}
        contents = self._store.read_many([id for id, _ in absent.values()])
        left_out = {}
        names_clash = False
        for (path, (_, executable)), data in zip(absent.items(), contents, strict=True):
            try:
                status = write(self._root, path, sure(data), executable, folders)
                self._written[path] = files[path], _signature(status)
            except (GitError, FileError) as error:
                left_out[path] = str(error)
                if isinstance(error.__context__, FileExistsError):
                    names_clash = True
        if names_clash and has_kept_files:
            # Where letter case is ignored, the first name in order wins, whichever commit came before.
            self._tidy({})
            return self.show(files)
        return left_out

    def measure(self, files: Mapping[bytes, Content]) -> int:
        """The bytes of these files. Those that a blobless clone lacks are fetched, as `show` needs them."""
        ids = {id for id, _ in files.values()}
        new = sorted(ids - self._sizes.keys())
        self._store.require(new)
        found = zip(new, self._store.look_up(new), strict=True)
        self._sizes |= {id: entry[1] if entry else 0 for id, entry in found}
        self._sizes = {id: self._sizes[id] for id in ids}
        return sum(self._sizes[id] for id, _ in files.values())

    def _tidy(self, files: Mapping[bytes, Content]) -> set[bytes]:
        """Remove all but the wanted files that are still as we wrote them. Returns the folders that stay."""
        if self.path.is_symlink() or not self.path.is_dir():
            self.path.unlink(missing_ok=True)
            self.path.mkdir(0o700)
        self.path.chmod(0o700)
        intact = {}
        visited = [b""]
        needed = {b""}
        for folder in visited:
            with os.scandir(self._root + b"/" + folder) as listing:
                entries = list(listing)
            for entry in entries:
                path = folder + b"/" + entry.name if folder else entry.name
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    if stat.S_IMODE(status.st_mode) != 0o700:
                        os.chmod(entry.path, 0o700)
                    visited.append(path)
                elif self._written.get(path, ()) == (files.get(path), _signature(status)):
                    intact[path] = self._written[path]
                    needed.add(folder)
                else:
                    os.unlink(entry.path)
        for folder in reversed(visited):
            if folder in needed:
                needed.add(folder.rpartition(b"/")[0])
            else:
                os.rmdir(self._root + b"/" + folder)
        self._written = intact
        return needed


def _above(path: bytes) -> list[bytes]:
    return [path[: slash.start()] for slash in re.finditer(b"/", path)]


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
