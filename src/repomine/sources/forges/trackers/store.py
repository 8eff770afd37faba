"""What has been read of trackers, in SQLite. Each page is committed with the place that it leads to."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.sources.forges.trackers.protocol import FetchedRecord, Stub
from repomine.sources.forges.trackers.records import Kind

FORMAT = 1
_TABLES = f"""
BEGIN;
CREATE TABLE trackers (id INTEGER PRIMARY KEY, repo TEXT, kind TEXT, place BLOB, UNIQUE (repo, kind));
CREATE TABLE items (id INTEGER PRIMARY KEY, tracker INTEGER, number INTEGER, handle TEXT, created REAL,
                    updated REAL, read REAL, scan INTEGER, problem TEXT, size INTEGER,
                    UNIQUE (tracker, number));
CREATE TABLE records (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, data BLOB);
PRAGMA user_version = {FORMAT};
COMMIT
"""


class Scan(Struct):
    """A listing that is under way: of all, or of those that changed `since`."""

    since: float | None
    began: float | None = None
    cursor: str | None = None


class Place(Struct):
    """How far a tracker has been read. Its times are the server's."""

    address: str = ""
    parts: frozenset[str] = frozenset()
    as_of: float | None = None
    """All that had changed by then has been read."""
    scan: Scan | None = None
    scans: int = 0
    round: int = 0
    """The last round of the run that read it to its end."""
    shortfall: str | None = None
    version: str = ""
    """Changes whenever a record does."""


class TrackerStore:
    """Any thread may use it. It holds what the services answered, and nothing of the requests."""

    def __init__(self, path: Path) -> None:
        self._db, self._lock = sqlite3.connect(path, check_same_thread=False), threading.RLock()
        try:
            # As for the ledger: one process has it, so it works on network file systems.
            self._db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "PRAGMA foreign_keys=ON"
            )
            if not (version := self.ask("PRAGMA user_version")[0][0]):
                self._db.executescript(_TABLES)
            elif version > FORMAT:
                raise UsageError(f"{path} has format {version}, and this repomine reads {FORMAT}: upgrade it")
        except BaseException as error:
            self._db.close()
            if type(error) is sqlite3.DatabaseError:
                raise UsageError(
                    f"{path} is damaged ({error}); delete it to read the trackers again"
                ) from None
            raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def ask(self, query: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            yield


class Copy:
    """One repository's issues, or its pull requests, as far as they have been read."""

    def __init__(self, store: TrackerStore, repo: str, kind: Kind) -> None:
        self.kind, self._store, self._ask = kind, store, store.ask
        with store.transaction():
            self._ask("INSERT OR IGNORE INTO trackers (repo, kind, place) VALUES (?, ?, '{}')", repo, kind)
        ((self._id, place),) = self._ask(
            "SELECT id, place FROM trackers WHERE repo = ? AND kind = ?", repo, kind
        )
        self.place = msgspec.json.decode(place, type=Place)

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._store.transaction():
            yield
            self._ask("UPDATE trackers SET place = ? WHERE id = ?", msgspec.json.encode(self.place), self._id)

    def expect(self, address: str, parts: frozenset[str]) -> None:
        """Records of another tracker, or with too few parts, are dropped."""
        if address != self.place.address or not parts <= self.place.parts:
            with self.changing():
                self.place = Place(address, parts)
                self._drop("true")

    def count(self) -> int:
        return int(self._ask("SELECT count(*) FROM items WHERE tracker = ?", self._id)[0][0])

    def outdated(self, stubs: Sequence[Stub]) -> list[Stub]:
        """Notes that the current scan has listed these, and returns those that must be fetched."""
        # Times are in seconds, so what was read in the second of its change may have changed again.
        current = "tracker = ? AND number = ? AND updated = ? AND read > updated + 1 AND problem IS NULL"
        with self._store.transaction():
            for it in stubs:
                query = "UPDATE items SET scan = ? WHERE tracker = ? AND number = ?"
                self._ask(query, self.place.scans, self._id, it.number)
        query = f"SELECT 1 FROM items WHERE {current}"
        return [it for it in stubs if not self._ask(query, self._id, it.number, it.updated)]

    def put(self, page: Sequence[FetchedRecord]) -> None:
        with self.changing():
            for it in page:
                self._put(it) if it.record or it.problem else self._drop("number = ?", it.stub.number)

    def drop_unlisted(self) -> None:
        self._drop("scan <> ?", self.place.scans)

    def problems(self) -> list[tuple[Stub, str]]:
        query = "SELECT number, updated, handle, problem FROM items WHERE tracker = ? AND problem NOT NULL"
        return [(Stub(*row[:3]), row[3]) for row in self._ask(f"{query} ORDER BY number", self._id)]

    def sizes(self) -> list[tuple[int, int]]:
        """The id and the bytes of each record, oldest first."""
        return self._ask(
            "SELECT id, size FROM items WHERE tracker = ? AND size ORDER BY created, number", self._id
        )

    def record(self, id: int) -> bytes:
        """As JSON."""
        return zlib.decompress(self._ask("SELECT data FROM records WHERE item = ?", id)[0][0])

    def _put(self, it: FetchedRecord) -> None:
        number, updated, handle = it.stub
        self._ask("INSERT OR IGNORE INTO items (tracker, number) VALUES (?, ?)", self._id, number)
        ((id,),) = self._ask("SELECT id FROM items WHERE tracker = ? AND number = ?", self._id, number)
        query = "UPDATE items SET handle = ?, updated = ?, read = ?, scan = ?, problem = ? WHERE id = ?"
        self._ask(query, handle, updated, it.time, self.place.scans, it.problem, id)
        if it.record:
            data = zlib.compress(text := msgspec.json.encode(it.record), 1)
            if not self._ask("SELECT 1 FROM records WHERE item = ? AND data = ?", id, data):
                self._ask("REPLACE INTO records VALUES (?, ?)", id, data)
                created = it.record.created_time.timestamp()
                self._ask("UPDATE items SET created = ?, size = ? WHERE id = ?", created, len(text), id)
                self.place.version = os.urandom(8).hex()

    def _drop(self, condition: str, *values: Any) -> None:
        self._ask(f"DELETE FROM items WHERE tracker = ? AND {condition}", self._id, *values)
        if self._ask("SELECT changes()")[0][0]:
            self.place.version = os.urandom(8).hex()
