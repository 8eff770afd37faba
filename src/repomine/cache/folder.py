"""The cache folder: its entries, their locks, and keeping them under a budget.

An entry is a folder, `clones/HASH`, `index/HASH` or `results/KEY`, with a file `lock`. Its users hold
that file with a shared flock and touches it. Only the holder of an exclusive flock removes an entry.
"""

import fcntl
import hashlib
import os
import re
import shutil
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.git.packs import file_sizes

FORMAT = 1
HISTORY, BLOBS = 2, 1
"""The bits of a clone's level. A higher level serves every lower one, with files fetched as they are read."""
LEVELS = ("tip, files as read", "tip", "history, files as read", "everything")
_BLOCK = 4096


class CloneState(Struct):
    """What a clone holds. It is replaced only after git has finished, so it never promises too much."""

    key: str
    copy: str
    """The subfolder with the repository. A deeper or healed copy is made beside it, as it may be in use."""
    made_by: str
    """The run that made the copy."""
    object_format: str
    level: int
    tips: set[str] = set()
    """The ids that are there with all that the level promises."""
    size: int = 0
    format: int = FORMAT


class CacheEntry(NamedTuple):
    folder: Path
    kind: str
    """`clone`, `index`, `results`, or `leftover` for what an interrupted fetch or removal left."""
    name: str
    holds: str
    size: int
    used: float


def default_cache() -> Path:
    if chosen := os.environ.get("REPOMINE_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("repomine")


def parse_size(text: str) -> int:
    """Bytes, from a size such as `20GB` or `500 MiB`."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise UsageError(f"{text!r} is not a size: write it like 20GB, 1.5TB or 500MiB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def read_state(folder: Path) -> CloneState | None:
    try:
        state = msgspec.json.decode((folder / "state.json").read_bytes(), type=CloneState)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return state if state.format == FORMAT else None


def measure(folder: Path) -> int:
    """A folder's bytes, in whole blocks."""
    return _BLOCK * (1 + sum(-(-size // _BLOCK) for _, size in file_sizes(folder)))


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, mode)
        # The entry may have been removed while we waited.
        if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
            raise FileNotFoundError(path)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Create an entry if need be, mark it as used now, and keep it from being removed."""
    while True:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            folder.mkdir()
        lock = locked(folder / "lock", fcntl.LOCK_SH)
        with suppress(FileNotFoundError):
            descriptor = lock.__enter__()
            break
    try:
        now = time.time_ns()
        os.utime(descriptor, ns=(now, now))
        yield
    finally:
        lock.__exit__(None, None, None)


def _folder_name(repo: str) -> str:
    return hashlib.sha256(repo.encode()).hexdigest()[:32]


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self.clones = self.root / "clones"
        self._oldest: deque[CacheEntry] = deque()
        self._base = 0
        """The cache's bytes, less `_growth()`."""
        self._trusted_until = 0.0

    def clone_of(self, repo: str) -> Path:
        return self.clones / _folder_name(repo)

    def index_of(self, repo: str) -> Path:
        return self.root / "index" / _folder_name(repo)

    def entries(self) -> list[CacheEntry]:
        """Everything that repomine has put here, least recently used first."""
        found = self.cloned()
        for kind in ("results", "index"):
            for folder in (self.root / kind).glob("*"):
                with suppress(FileNotFoundError, NotADirectoryError):
                    used = os.stat(f"{folder}/lock").st_mtime
                    with open(f"{folder}/name", "rb") as label:
                        name = label.read().decode("utf-8", "replace").strip()
                    found.append(CacheEntry(folder, kind, name, "", measure(folder), used))
        return sorted(found, key=lambda entry: entry.used)

    def cloned(self) -> list[CacheEntry]:
        """The clones and the leftovers."""
        found = []
        for folder in self.clones.glob("?" * 32):
            with suppress(FileNotFoundError, NotADirectoryError):
                used = (folder / "lock").stat().st_mtime
                if state := read_state(folder):
                    found.append(
                        CacheEntry(folder, "clone", state.key, LEVELS[state.level], state.size, used)
                    )
                else:
                    found.append(CacheEntry(folder, "leftover", folder.name, "", measure(folder), 0.0))
        return sorted(found, key=lambda entry: entry.used)

    def size(self) -> int:
        """Its bytes, by a fresh look at every entry."""
        began, growth = time.monotonic(), self._growth()
        self._oldest = deque(self.entries())
        self._base = sum(entry.size for entry in self._oldest) - growth
        # Looking at every entry then takes at most a hundredth of the time.
        self._trusted_until = began + max(1, 100 * (time.monotonic() - began))
        return self._base + growth

    def remove(self, folder: Path) -> bool:
        """Remove an entry, unless a process uses it."""
        try:
            with locked(folder / "lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                self.discard(folder)
        except BlockingIOError:
            return False
        except FileNotFoundError:
            pass
        return True

    def discard(self, folder: Path) -> None:
        """Remove an entry whose exclusive lock is held. A kill leaves the whole entry, or a leftover."""
        (folder / "state.json").unlink(missing_ok=True)
        self.clones.mkdir(0o700, exist_ok=True)
        doomed = folder.rename(self.clones / uuid.uuid4().hex)
        for part in doomed.iterdir():
            if part.is_dir():
                shutil.rmtree(part, ignore_errors=True)
        shutil.rmtree(doomed, ignore_errors=True)

    def grow(self, by: int) -> None:
        """Count new bytes, so that other processes know of them without looking at every entry."""
        with locked(self.clones / "growth") as counter:
            total = int.from_bytes(os.pread(counter, 8, 0)) + max(by, 0)
            os.pwrite(counter, total.to_bytes(8), 0)

    def _growth(self) -> int:
        try:
            with (self.clones / "growth").open("rb") as counter:
                return int.from_bytes(counter.read(8))
        except FileNotFoundError:
            return 0

    def shrink(self, budget: float, keep: set[str]) -> list[CacheEntry]:
        """Remove the least recently used entries until the rest fit, sparing the clones named in `keep`."""
        removed = self._shrink(budget, keep) if time.monotonic() < self._trusted_until else []
        if time.monotonic() >= self._trusted_until or self._base + self._growth() > budget:
            self.size()
            removed += self._shrink(budget, keep)
        return removed

    def _shrink(self, budget: float, keep: set[str]) -> list[CacheEntry]:
        removed, room = [], budget - self._growth()
        while self._oldest and self._base > room:
            entry = self._oldest.popleft()
            try:
                if entry.kind != "leftover" and (entry.folder / "lock").stat().st_mtime != entry.used:
                    continue
            except FileNotFoundError:
                pass
            if not (entry.kind == "clone" and entry.name in keep) and self.remove(entry.folder):
                self._base -= entry.size
                removed.append(entry)
        return removed
