"""What has been read of trackers, in SQLite. Each page is committed with the place that it leads to.

    trackers  One row for each copy: the repository's key, the subject as `issue`, `pull`,
              `issue confidential` or `pull confidential`, and the `Place` as JSON.
    items     One row for each issue or pull request that a listing has named. `updated` is its time of
              change, `read` the server's time when it was fetched, and `scan` the last scan that named it.
              Of a confidential issue that is left out, there is this row and no record.
    records   An item's record as JSON, compressed with zlib. The item's `size` is that of the JSON.

The store holds what the services answered, and nothing of the requests.
"""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from repomine.errors import UsageError
from repomine.sources.forges.trackers.interface import FetchedRecord, Stub, TrackerSubject
from repomine.sources.forges.trackers.records import Issue

FORMAT = 2
_SETTINGS = (
    "locking_mode=EXCLUSIVE",  # As for the ledger: one process has it, so it works on network file systems.
    "journal_mode=WAL",
    "synchronous=NORMAL",
    "foreign_keys=ON",
    "secure_delete=ON",  # An issue that has become confidential leaves no text behind.
)
_FORMAT_1 = (
    "CREATE TABLE trackers (id INTEGER PRIMARY KEY, repo TEXT, kind TEXT, place BLOB, UNIQUE (repo, kind))",
    """CREATE TABLE items (id INTEGER PRIMARY KEY, tracker INTEGER, number INTEGER, handle TEXT, created REAL,
                           updated REAL, read REAL, scan INTEGER, problem TEXT, size INTEGER,
                           UNIQUE (tracker, number))""",
    "CREATE TABLE records (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, data BLOB)",
)
_COLUMNS_OF_FORMAT_2 = (
    "denied TEXT DEFAULT ''",
    "confidential INTEGER DEFAULT 0",
    "internal_notes INTEGER DEFAULT 0",
)


class Scan(Struct):
    """A listing that is under way: of all, or of those that changed `since`."""

    since: float | None
    began: float | None = None
    cursor: str | None = None
    has_blanks: bool = False
    """Whether the service has failed to name some of its entries."""


class Place(Struct):
    """How far a tracker has been read. Its times are the server's."""

    address: str = ""
    parts: frozenset[str] = frozenset()
    as_of: float | None = None
    """All that had changed by then has been read."""
    scan: Scan | None = None
    scans: int = 0
    """How many scans have begun."""
    round: int = 0
    """The last round of the run that read it to its end."""
    shortfall: str | None = None
    version: str = ""
    """Changes whenever a record does."""

    def begin(self, scan: Scan) -> None:
        self.scan = scan
        self.scans += 1


class ItemProblem(NamedTuple):
    stub: Stub
    reason: str
    denied: list[str]
    """As in `FetchedRecord`."""


class LeftOut(NamedTuple):
    confidential_issues: int
    internal_notes: int


class TrackerStore:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._lock = threading.RLock()
        try:
            for setting in _SETTINGS:
                self.ask(f"PRAGMA {setting}")
            version = self.value("PRAGMA user_version")
            if version > FORMAT:
                raise UsageError(f"{path} has format {version}, and this repomine reads {FORMAT}: upgrade it")
            if version < FORMAT:
                self._upgrade(version)
        except BaseException as error:
            self._db.close()
            if type(error) is sqlite3.DatabaseError:
                remedy = "delete it to read the trackers again"
                raise UsageError(f"{path} is damaged ({error}); {remedy}") from None
            raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def ask(self, query: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """Of a query that gives one row with one column."""
        ((value,),) = self.ask(query, *values)
        return value

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            yield

    def _upgrade(self, version: int) -> None:
        """Format 1 lacked issue types and some comments, so its records stay only until they are read again.

        It also did not mark what is confidential on GitLab, so those copies count as confidential ones.
        """
        with self.transaction():
            self.ask("BEGIN")
            for statement in _FORMAT_1 if version == 0 else ():
                self.ask(statement)
            for column in _COLUMNS_OF_FORMAT_2:
                self.ask(f"ALTER TABLE items ADD COLUMN {column}")
            self.ask("UPDATE items SET read = 0")
            for id, kind, stored_place in self.ask("SELECT id, kind, place FROM trackers"):
                place = msgspec.json.decode(stored_place, type=Place)
                place.begin(Scan(since=None))
                place.round = 0
                api, _, _ = place.address.partition(" ")
                name = _name(TrackerSubject(kind, confidential=api.endswith("/api/v4")))
                query = "UPDATE trackers SET kind = ?, place = ? WHERE id = ?"
                self.ask(query, name, msgspec.json.encode(place), id)
            self.ask(f"PRAGMA user_version = {FORMAT}")


class Copy:
    """One repository's issues, or its pull requests, as far as they have been read."""

    def __init__(self, store: TrackerStore, repo: str, subject: TrackerSubject) -> None:
        self.subject = subject
        self._store = store
        self._ask = store.ask
        name = _name(subject)
        with store.transaction():
            self._ask("INSERT OR IGNORE INTO trackers (repo, kind, place) VALUES (?, ?, '{}')", repo, name)
        ((self._id, place),) = self._ask(
            "SELECT id, place FROM trackers WHERE repo = ? AND kind = ?", repo, name
        )
        self.place = msgspec.json.decode(place, type=Place)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A transaction that also saves `place`."""
        with self._store.transaction():
            yield
            self._ask("UPDATE trackers SET place = ? WHERE id = ?", msgspec.json.encode(self.place), self._id)

    def expect(self, address: str, parts: frozenset[str]) -> None:
        """Records of another tracker, or with too few parts, are dropped."""
        if address != self.place.address or not parts <= self.place.parts:
            self.clear(address, parts)

    def clear(self, address: str = "", parts: frozenset[str] = frozenset()) -> None:
        with self.changing():
            self.place = Place(address, parts)
            self._drop("true")

    def count(self) -> int:
        """As the service counts them, with those that are left out."""
        return int(self._store.value("SELECT count(*) FROM items WHERE tracker = ?", self._id))

    def count_records(self) -> int:
        return int(self._store.value("SELECT count(size) FROM items WHERE tracker = ?", self._id))

    def left_out(self) -> LeftOut:
        query = "SELECT total(confidential), total(internal_notes) FROM items WHERE tracker = ?"
        ((issues, notes),) = self._ask(query, self._id)
        return LeftOut(confidential_issues=int(issues), internal_notes=int(notes))

    def note_listed(self, stubs: Sequence[Stub]) -> None:
        """The current scan has named these."""
        query = "UPDATE items SET scan = ? WHERE tracker = ? AND number = ?"
        with self._store.transaction():
            for stub in stubs:
                self._ask(query, self.place.scans, self._id, stub.number)

    def outdated(self, stubs: Sequence[Stub]) -> list[Stub]:
        """Those that are new, or have changed since they were fetched."""
        # Times are in seconds, so what was read in the second of its change may have changed again.
        query = "SELECT 1 FROM items WHERE tracker = ? AND number = ? AND updated = ? AND read > updated + 1"
        return [stub for stub in stubs if not self._ask(query, self._id, stub.number, stub.updated)]

    def unlisted(self) -> list[Stub]:
        """Those that the current scan has not named."""
        query = "SELECT number, updated, handle FROM items WHERE tracker = ? AND scan <> ? ORDER BY number"
        return [Stub(*row) for row in self._ask(query, self._id, self.place.scans)]

    def drop_unlisted(self) -> None:
        self._drop("scan <> ?", self.place.scans)

    def put(self, page: Sequence[FetchedRecord]) -> None:
        with self.changing():
            for fetched in page:
                if fetched.is_gone:
                    self._drop("number = ?", fetched.stub.number)
                else:
                    self._put(fetched)

    def problems(self) -> list[ItemProblem]:
        query = """SELECT number, updated, handle, problem, denied FROM items
                   WHERE tracker = ? AND problem NOT NULL ORDER BY number"""
        return [
            ItemProblem(Stub(number, updated, handle), reason, denied.split())
            for number, updated, handle, reason, denied in self._ask(query, self._id)
        ]

    def sizes(self) -> list[tuple[int, int]]:
        """The id and the bytes of each record, oldest first."""
        query = "SELECT id, size FROM items WHERE tracker = ? AND size ORDER BY created, number"
        return self._ask(query, self._id)

    def record(self, id: int) -> bytes:
        """As JSON."""
        return zlib.decompress(self._store.value("SELECT data FROM records WHERE item = ?", id))

    def _put(self, fetched: FetchedRecord) -> None:
        stub = fetched.stub
        self._ask("INSERT OR IGNORE INTO items (tracker, number) VALUES (?, ?)", self._id, stub.number)
        query = "SELECT id, size NOT NULL FROM items WHERE tracker = ? AND number = ?"
        ((id, has_record),) = self._ask(query, self._id, stub.number)
        self._update(
            id,
            handle=stub.handle,
            updated=stub.updated,
            read=fetched.time,
            scan=self.place.scans,
            problem=fetched.problem,
            denied=" ".join(fetched.denied),
            confidential=fetched.is_confidential,
            internal_notes=fetched.internal_notes,
        )
        if fetched.is_confidential and has_record:
            self._ask("DELETE FROM records WHERE item = ?", id)
            self._update(id, size=None)
            self._note_change()
        elif fetched.record and not (fetched.is_stopgap and has_record):
            self._put_record(id, fetched.record)

    def _put_record(self, id: int, record: Issue) -> None:
        text = msgspec.json.encode(record)
        data = zlib.compress(text, 1)
        if not self._ask("SELECT 1 FROM records WHERE item = ? AND data = ?", id, data):
            self._ask("REPLACE INTO records VALUES (?, ?)", id, data)
            self._update(id, created=record.created_time.timestamp(), size=len(text))
            self._note_change()

    def _update(self, id: int, **columns: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._ask(f"UPDATE items SET {assignments} WHERE id = ?", *columns.values(), id)

    def _drop(self, condition: str, *values: Any) -> None:
        self._ask(f"DELETE FROM items WHERE tracker = ? AND {condition}", self._id, *values)
        if self._store.value("SELECT changes()"):
            self._note_change()

    def _note_change(self) -> None:
        self.place.version = os.urandom(8).hex()


def _name(subject: TrackerSubject) -> str:
    return f"{subject.kind} confidential" if subject.confidential else subject.kind
