"""The cache folder: its entries, their locks, and keeping them under a budget.

An entry is a folder, `clones/HASH`, `index/HASH` or `results/KEY`, with a file `lock`. Its users hold
that file with a shared flock and touch it. Only the holder of an exclusive flock removes an entry.
The entries `kept/KEY` hold answers that were paid for. They are outside the budget.

Measuring every entry is slow, so a process trusts its last measurement for a while. Meanwhile, whoever
adds bytes adds their number to `clones/growth`: one big-endian counter of eight bytes, which only rises.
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
from contextlib import ExitStack, contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.git.packs import file_sizes

FORMAT = 1
BLOBS = 1
HISTORY = 2
"""The bits of a clone's level. A higher level serves every lower one, with files fetched as they are read."""
LEVELS = ("tip, files as read", "tip", "history, files as read", "everything")
KEPT = "kept"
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
    """`clone`, `index`, `results`, `kept`, or `leftover` for what an interrupted fetch or removal left."""
    name: str
    holds: str
    size: int
    used: float


def default_cache() -> Path:
    chosen = os.environ.get("REPOMINE_CACHE")
    if chosen:
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("repomine")


def parse_size(text: str) -> int:
    """Bytes, from a size such as `20GB` or `500 MiB`."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise UsageError(f"{text!r} is not a size: write it like 20GB, 1.5TB or 500MiB")
    number, prefix, binary = match.groups()
    base = 1024 if binary else 1000
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return int(float(number) * base**power)


def read_state(folder: Path) -> CloneState | None:
    try:
        state = msgspec.json.decode((folder / "state.json").read_bytes(), type=CloneState)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return state if state.format == FORMAT else None


def measure(folder: Path) -> int:
    """A folder's bytes, in whole blocks."""
    blocks = sum(ceil(size / _BLOCK) for _, size in file_sizes(folder))
    return _BLOCK * (1 + blocks)  # The folder itself takes one.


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
    with ExitStack() as held:
        descriptor = None
        while descriptor is None:
            try:
                with suppress(FileExistsError):
                    folder.mkdir()
                descriptor = held.enter_context(locked(folder / "lock", fcntl.LOCK_SH))
            except FileNotFoundError:  # It is the first of its kind, or another process has just removed it.
                folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        now = time.time_ns()
        os.utime(descriptor, ns=(now, now))
        yield


def _folder_name(repo: str) -> str:
    return hashlib.sha256(repo.encode()).hexdigest()[:32]


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self.clones = self.root / "clones"
        self._growth_file = self.clones / "growth"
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
        for kind in ("results", "index", KEPT):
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
                state = read_state(folder)
                if state:
                    entry = CacheEntry(folder, "clone", state.key, LEVELS[state.level], state.size, used)
                else:
                    entry = CacheEntry(
                        folder, "leftover", folder.name, holds="", size=measure(folder), used=0.0
                    )
                found.append(entry)
        return sorted(found, key=lambda entry: entry.used)

    def size(self) -> int:
        """Its bytes within the budget, by a fresh look at every entry."""
        began = time.monotonic()
        growth = self._growth()
        self._oldest = deque(entry for entry in self.entries() if entry.kind != KEPT)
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
        with locked(self._growth_file) as counter:
            total = int.from_bytes(os.pread(counter, 8, 0)) + max(by, 0)
            os.pwrite(counter, total.to_bytes(8), 0)

    def _growth(self) -> int:
        try:
            with open(self._growth_file, "rb", buffering=0) as counter:
                return int.from_bytes(counter.read(8))
        except FileNotFoundError:
            return 0

    def shrink(self, budget: float, keep: set[str]) -> list[CacheEntry]:
        """Remove the least recently used entries until the rest fit, sparing the clones named in `keep`."""
        if self._is_known_to_fit(budget):
            return []
        removed = self._shrink(budget, keep) if time.monotonic() < self._trusted_until else []
        if not self._is_known_to_fit(budget):
            self.size()
            removed += self._shrink(budget, keep)
        return removed

    def _is_known_to_fit(self, budget: float) -> bool:
        return time.monotonic() < self._trusted_until and self._base + self._growth() <= budget

    def _shrink(self, budget: float, keep: set[str]) -> list[CacheEntry]:
        removed = []
        room = budget - self._growth()
        while self._oldest and self._base > room:
            entry = self._oldest.popleft()
            with suppress(FileNotFoundError):
                if entry.kind != "leftover" and (entry.folder / "lock").stat().st_mtime != entry.used:
                    continue  # It has been used since the last look.
            is_spared = entry.kind == "clone" and entry.name in keep
            if not is_spared and self.remove(entry.folder):
                self._base -= entry.size
                removed.append(entry)
        return removed
