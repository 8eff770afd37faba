"""One shelf's file: the results of a task's calls, shared by every process of a machine.

It is a SQLite database with two tables:

    results   key, basis, value, checksum    the checksum is the CRC-32 of the other three
    bases     id, data                       the id is a digest of the data

A row that fails its check counts as missing, and a file that SQLite finds damaged is replaced by an empty
one. So damage costs time, and never changes an answer. Results that were paid for are *precious*: their
damaged file is set aside, and the file `lost` then says that some may be missing.

A process claims a key with a lock on one byte of the file `claims` before it computes it. So two slots never
do the same work, and a claim ends with its process, however that ends.
"""

import fcntl
import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 3
PATIENCE = 20.0
"""Seconds after which another process's lock or claim is ignored, since that process may be frozen."""

_KEYS_IN_A_QUERY = 500
_OPENING = 2**32
"""The byte of `claims` that is locked to open or replace the database. It lies beyond those of the keys."""
_NO_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
)
_SCHEMA = """
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, basis, value, checksum) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS bases (id BLOB PRIMARY KEY, data) WITHOUT ROWID;
"""


class StoredResult(NamedTuple):
    key: bytes
    basis: bytes
    """The id of its basis."""
    value: bytes


def basis_id(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def is_damage(error: Exception) -> bool:
    """Whether SQLite complains of its file's content, and not of the disk or of other processes."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code not in _NO_DAMAGE


class ResultStore:
    def __init__(self, folder: Path, task: str, is_precious: bool = False) -> None:
        self.folder = folder
        self._is_precious = is_precious
        if not (folder / "name").exists():
            (folder / "name").write_text(task)
        self._path = folder / f"results-{FORMAT}.sqlite"
        self._claims = os.open(folder / "claims", os.O_RDWR | os.O_CREAT, 0o666)
        self._inode = 0
        self._open(replacing=False)

    def close(self) -> None:
        self._database.close()
        os.close(self._claims)

    def get(self, keys: Sequence[bytes]) -> Iterator[StoredResult]:
        for start in range(0, len(keys), _KEYS_IN_A_QUERY):
            some = keys[start : start + _KEYS_IN_A_QUERY]
            yield from self._results(f"key IN ({','.join('?' * len(some))})", some)

    def starting_with(self, prefix: bytes) -> Iterator[StoredResult]:
        """`prefix` must end in a zero byte."""
        return self._results("key >= ? AND key < ?", [prefix, prefix[:-1] + b"\1"])

    def everything(self) -> Iterator[StoredResult]:
        last = b""
        while True:
            some = self._rows(f"SELECT key FROM results WHERE key > ? LIMIT {_KEYS_IN_A_QUERY}", [last])
            if not some:
                return
            yield from self.get([key for (key,) in some])
            (last,) = some[-1]

    @property
    def has_lost(self) -> bool:
        return (self.folder / "lost").exists()

    def accept_loss(self) -> None:
        (self.folder / "lost").unlink(missing_ok=True)

    def salvage(self) -> None:
        """Check every row. If any is damaged, go on in a new file with all that can still be read."""
        if all(map(_is_sound, self._scan("results"))) and all(map(_is_sound_basis, self._scan("bases"))):
            return
        results = [StoredResult(*row[:-1]) for row in self._scan("results") if _is_sound(row)]
        bases = [row[-1] for row in self._scan("bases") if _is_sound_basis(row)]
        self._database.close()
        self._open(replacing=True)
        self.put(results, bases)

    def _scan(self, table: str) -> Iterator[Any]:
        """Its rows. Where damage ends them, an empty one follows, and then the rest from the other end."""
        for order in ("ASC", "DESC"):
            try:
                yield from self._database.execute(f"SELECT * FROM {table} ORDER BY 1 {order}")
                return
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not is_damage(error):
                    raise
                yield ()

    def basis(self, id: bytes) -> bytes | None:
        for (data,) in self._rows("SELECT data FROM bases WHERE id = ?", [id]):
            if isinstance(data, bytes) and basis_id(data) == id:
                return data
        return None

    def put(self, results: Iterable[StoredResult], bases: Iterable[bytes]) -> bool:
        """Say whether they are stored. A full or busy cache costs only time."""
        rows = [(*result, _checksum(*result)) for result in results]
        with suppress(sqlite3.OperationalError), self._healing(), self._database:
            self._database.executemany(
                "REPLACE INTO bases VALUES (?, ?)", [(basis_id(data), data) for data in bases]
            )
            self._database.executemany("REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
            return True
        return False

    def claim(self, key: bytes) -> bool:
        try:
            fcntl.lockf(self._claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(key))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release_claim(self, key: bytes) -> None:
        fcntl.lockf(self._claims, fcntl.LOCK_UN, 1, zlib.crc32(key))

    def release_claims(self) -> None:
        fcntl.lockf(self._claims, fcntl.LOCK_UN)

    def _results(self, condition: str, parameters: Sequence[bytes]) -> Iterator[StoredResult]:
        for row in self._rows(f"SELECT * FROM results WHERE {condition}", parameters):
            if _is_sound(row):
                key, basis, value, _ = row
                yield StoredResult(key, basis, value)

    def _rows(self, query: str, parameters: Sequence[bytes]) -> list[Any]:
        with self._healing():
            return self._database.execute(query, parameters).fetchall()
        return []

    @contextmanager
    def _healing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if not is_damage(error):
                raise
            self._database.close()
            self._open(replacing=True)

    def _open(self, replacing: bool) -> None:
        fcntl.lockf(self._claims, fcntl.LOCK_EX, 1, _OPENING)  # SQLite does not wait when it changes to WAL.
        try:
            # Another process may have replaced it already.
            if replacing and self._path.exists() and self._path.stat().st_ino == self._inode:
                self._remove()
            try:
                self._connect()
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not is_damage(error):
                    raise
                self._database.close()
                self._remove()
                self._connect()
            self._inode = self._path.stat().st_ino
        finally:
            fcntl.lockf(self._claims, fcntl.LOCK_UN, 1, _OPENING)

    def _connect(self) -> None:
        self._database = sqlite3.Connection(self._path, timeout=PATIENCE, check_same_thread=False)
        self._database.text_factory = bytes
        self._database.executescript(_SCHEMA)
        if self._is_precious:  # They must outlast a power cut too.
            self._database.execute("PRAGMA synchronous=FULL")

    def _remove(self) -> None:
        aside = f"damaged-{time.time_ns()}-"
        if self._is_precious:
            (self.folder / "lost").touch()
        for file in self.folder.glob(f"{self._path.name}*"):
            if self._is_precious:
                file.rename(self.folder / (aside + file.name))
            else:
                file.unlink()


def _is_sound(row: Any) -> bool:
    try:
        key, basis, value, checksum = row
        return bool(_checksum(key, basis, value) == checksum)
    except (TypeError, ValueError):  # Damage has given a value another type.
        return False


def _is_sound_basis(row: Any) -> bool:
    match row:
        case bytes(id), bytes(data):
            return basis_id(data) == id
    return False


def _checksum(key: bytes, basis: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key + basis))
