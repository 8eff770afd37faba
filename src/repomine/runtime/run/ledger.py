"""The run's inbox and outbox, in SQLite. Whatever has been committed here survives any kill.

The table `mines` has each repository in each stage of the workflow. Its first job
has the position "", and a job's children extend its position, so sorting by position gives the order of rows.
A job's rows are the pieces of its accepted attempt. Accepting it again replaces those, and the
descendants that it does not keep.

Pieces and ranges carry the CRC-32 of their data, since neither SQLite nor DuckDB would notice a flipped bit.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from repomine.errors import UsageError
from repomine.execution.output import RANGES
from repomine.execution.ranges import EarlierRange, RangeSummary
from repomine.execution.tally import StepCount
from repomine.git.refs import Refs
from repomine.reuse.agreement import InputReading
from repomine.reuse.basis import Basis, Premise, joined
from repomine.runtime.protocol import Done, Piece, Pinning
from repomine.runtime.run import live_copy
from repomine.sources.source import Source

_MIGRATIONS = (
    """
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE mines (id INTEGER PRIMARY KEY, stage INTEGER, key TEXT, source BLOB, round INTEGER, pin BLOB,
                    UNIQUE (stage, key));
CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, mine INTEGER, position TEXT, walk INTEGER,
                   length INTEGER, open INTEGER, attempt TEXT, failures INTEGER DEFAULT 0, given_up TEXT,
                   UNIQUE (mine, position));
CREATE TABLE ranges (job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, data BLOB);
CREATE TABLE pieces (job INTEGER REFERENCES jobs ON DELETE CASCADE, attempt TEXT, stream INTEGER,
                     number INTEGER, data BLOB, UNIQUE (job, attempt, stream, number));
CREATE TABLE links (job INTEGER REFERENCES jobs ON DELETE CASCADE, mine INTEGER, PRIMARY KEY (job, mine));
CREATE TABLE found (search TEXT, mine INTEGER, round INTEGER, PRIMARY KEY (search, mine));
""",
    """
ALTER TABLE mines ADD pinning BLOB;
ALTER TABLE mines ADD release TEXT;
UPDATE mines SET release = '0.1.0';
ALTER TABLE ranges ADD summary BLOB;
ALTER TABLE ranges ADD conditions BLOB;
ALTER TABLE jobs ADD units INTEGER DEFAULT 0;
CREATE TABLE inputs (name TEXT, worker TEXT, state TEXT, PRIMARY KEY (name, worker));
""",
    """
ALTER TABLE jobs ADD lasting_failures INTEGER DEFAULT 0;
ALTER TABLE jobs ADD calls_made INTEGER DEFAULT 0;
ALTER TABLE jobs ADD calls_reused INTEGER DEFAULT 0;
ALTER TABLE pieces ADD checksum INTEGER;
ALTER TABLE ranges RENAME TO ranges_2;
CREATE TABLE ranges (job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, data BLOB, summary BLOB,
                     checksum INTEGER);
INSERT INTO ranges SELECT job, data, summary, NULL FROM ranges_2;
DROP TABLE ranges_2;
CREATE TABLE bases (job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, data BLOB);
DROP TABLE inputs;
CREATE TABLE inputs (kind TEXT, name BLOB, worker TEXT, state TEXT, PRIMARY KEY (kind, name, worker));
CREATE TABLE outputs (kind TEXT, name BLOB, PRIMARY KEY (kind, name));
""",
    """
ALTER TABLE jobs ADD counts BLOB;
ALTER TABLE mines ADD takes_part INTEGER DEFAULT 0;
ALTER TABLE mines ADD is_held INTEGER DEFAULT 0;
""",
)
"""Each leads from one format to the next, the first from an empty file."""
FORMAT = len(_MIGRATIONS)
_DIGITS = 8
"""Of a position, for each generation."""
_ACCEPTED_ROWS = "pieces p JOIN jobs j ON j.id = job AND j.attempt = p.attempt WHERE stream >= 0"
_AT_OR_BELOW = "mine = ?1 AND position >= ?2 AND position < ?2 || '~'"
"""A job and its descendants, given the repository and the position. `~` sorts after every digit."""
_STILL_OPEN = """
    SELECT 1 FROM jobs j WHERE mine = mines.id AND open AND NOT EXISTS (
        SELECT 1 FROM jobs WHERE mine = j.mine AND given_up NOT NULL AND j.position LIKE position || '%')
"""
"""A repository's jobs that are yet to be done. Those below a job that was given up never will be."""
_LOG_PAGES = 1000
"""After so many, the log is written into the main file."""
_encode = msgspec.json.encode


class DamagedLedgerError(sqlite3.DatabaseError):
    """Damage that SQLite itself does not see."""


def _decode(data: bytes, type: Any = Any, codec: Any = msgspec.json) -> Any:
    try:
        return codec.decode(data, type=type)
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        raise DamagedLedgerError(f"a record cannot be read: {error}") from None


def _checked(data: bytes, checksum: int | None) -> bytes:
    """What format 2 stored has no checksum."""
    if not isinstance(data, bytes) or checksum not in (None, zlib.crc32(data)):
        raise DamagedLedgerError("stored rows do not match their checksum")
    return data


class RepoState(msgspec.Struct):
    id: int
    stage: int
    source: Source
    round: int
    """The last round that looked at the repository. A round starts when a finished run is run again."""
    pin: Refs | None
    pinning: Pinning | None = None
    build: str | None = None
    """The build of repomine that made its rows."""


class JobRecord(NamedTuple):
    """A job as the ledger has it."""

    id: int
    repo: int
    position: str
    walk: int | None
    length: int
    open: bool
    attempt: str | None
    failures: int
    given_up: str | None
    units: int
    """The commits and snapshots that it mined itself."""
    lasting_failures: int
    calls_made: int
    calls_reused: int
    encoded_counts: bytes | None

    @property
    def has_failures_to_retry(self) -> bool:
        return self.failures > self.lasting_failures

    @property
    def counts(self) -> dict[int, StepCount]:
        """By step."""
        if self.encoded_counts is None:
            return {}
        return dict(_decode(self.encoded_counts, dict[int, StepCount], msgspec.msgpack))


class Participant(NamedTuple):
    """A repository of the latest invocation, in one stage."""

    id: int
    key: str
    name: str
    is_begun: bool
    """Whether its first job has been done in this round, so that the rows which it has are current."""
    is_finished: bool


class Ledger:
    def __init__(self, path: Path) -> None:
        db = sqlite3.connect(path)
        self._db = db
        try:
            # One process has it, so it needs no shared memory, and works on network file systems.
            db.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST"
            )
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version < FORMAT:
                steps = "".join(_MIGRATIONS[version:])
                db.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT")
            elif version > FORMAT:
                raise UsageError(
                    f"{path} has format {version}, and this repomine reads format {FORMAT}: upgrade it"
                )
            self._folder = os.open(path.parent, os.O_RDONLY)
        except BaseException:
            db.close()
            raise
        self._is_being_copied = False

    def commit(self) -> None:
        if self._db.in_transaction and live_copy.is_being_copied(self._folder) != self._is_being_copied:
            self._is_being_copied = not self._is_being_copied
            self._db.execute(f"PRAGMA wal_autocheckpoint = {0 if self._is_being_copied else _LOG_PAGES}")
        self._db.commit()

    def close(self) -> None:
        self._db.close()
        if self._folder >= 0:
            os.close(self._folder)
            self._folder = -1

    def is_intact(self) -> bool:
        return bool(self._db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))

    def get(self, name: str, default: Any = None, type: Any = Any) -> Any:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return _decode(row[0], type) if row else default

    def set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, _encode(value)])

    def has_rows(self) -> bool:
        return self._db.execute(f"SELECT 1 FROM {_ACCEPTED_ROWS}").fetchone() is not None

    def first_rows(self) -> dict[int, bytes]:
        """One piece of each table's stream."""
        query = f"SELECT stream, min(p.rowid) FROM {_ACCEPTED_ROWS} GROUP BY stream ORDER BY stream"
        rows = self._db.execute(query).fetchall()
        read = "SELECT data FROM pieces WHERE rowid = ?"
        return {stream: self._db.execute(read, [row]).fetchone()[0] for stream, row in rows}

    def readings(self) -> list[InputReading]:
        rows = self._db.execute("SELECT kind, name, worker, state FROM inputs")
        return [InputReading(Premise(kind, name), worker, state) for kind, name, worker, state in rows]

    def note_reading(self, reading: InputReading) -> None:
        values = [*reading.premise, reading.worker, reading.state]
        self._db.execute("REPLACE INTO inputs VALUES (?, ?, ?, ?)", values)

    def outputs(self) -> list[Premise]:
        return [Premise(kind, name) for kind, name in self._db.execute("SELECT kind, name FROM outputs")]

    def note_output(self, output: Premise) -> None:
        self._db.execute("REPLACE INTO outputs VALUES (?, ?)", output)

    def forget_premises(self) -> None:
        """Forget what the rows rest on, and the names under which their calls are kept."""
        self._db.execute("DELETE FROM inputs")
        self._db.execute("DELETE FROM facts WHERE name IN ('mixed', 'waived', 'name', 'shelves')")

    def count_mined(self, other_than: Iterable[int]) -> int:
        """How many other repositories have been mined."""
        query = "SELECT mine FROM jobs WHERE position = '' AND attempt IS NOT NULL"
        return len({repo for (repo,) in self._db.execute(query)}.difference(other_than))

    def enter(self, stage: int, source: Source) -> RepoState:
        """A repository's state, with its first job if it is new."""
        query = "SELECT id FROM mines WHERE stage = ? AND key = ?"
        row = self._db.execute(query, [stage, source.key]).fetchone()
        if row:
            return self.repo(row[0])
        query = "INSERT INTO mines (stage, key, source, round) VALUES (?, ?, ?, 0)"
        id = self._db.execute(query, [stage, source.key, _encode(source)]).lastrowid
        self._db.execute("INSERT INTO jobs (mine, position, length, open) VALUES (?, '', 0, 1)", [id])
        return RepoState(id=id or 0, stage=stage, source=source, round=0, pin=None)

    def repo(self, id: int) -> RepoState:
        query = "SELECT stage, source, round, pin, pinning, release FROM mines WHERE id = ?"
        stage, source, round, pin, pinning, release = self._db.execute(query, [id]).fetchone()
        return RepoState(
            id=id,
            stage=stage,
            source=_decode(source, type=Source),
            round=round,
            pin=_decode(pin or b"null"),
            pinning=_decode(pinning or b"null", type=Pinning | None),
            build=release,
        )

    def forget_participants(self) -> None:
        """An invocation may list other repositories than the last one did."""
        self._db.execute("UPDATE mines SET takes_part = 0, is_held = 0 WHERE takes_part")

    def participants(self) -> list[Participant]:
        is_begun = "round = ? AND NOT (SELECT open FROM jobs WHERE mine = mines.id AND position = '')"
        waits = f"is_held OR EXISTS ({_STILL_OPEN})"
        query = f"SELECT id, key, source, {is_begun}, {waits} FROM mines WHERE takes_part"
        return [
            Participant(id, key, _decode(source, Source).name, bool(begun), is_finished=begun and not waiting)
            for id, key, source, begun, waiting in self._db.execute(query, [self.get("round")])
        ]

    def hold(self, repo: int, is_held: bool) -> None:
        """While a repository waits for its tracker, any of its closed jobs may be opened again."""
        self._db.execute("UPDATE mines SET is_held = ? WHERE id = ?", [is_held, repo])

    def save(self, repo: RepoState) -> None:
        """It then takes part in this invocation."""
        values = [_encode(repo.source), repo.round, _encode(repo.pin), _encode(repo.pinning), repo.build]
        settings = "source = ?, round = ?, pin = ?, pinning = ?, release = ?, takes_part = 1"
        self._db.execute(f"UPDATE mines SET {settings} WHERE id = ?", [*values, repo.id])

    def jobs(self, repo: int, below: str = "") -> list[JobRecord]:
        """The job at a position, then its descendants, in order."""
        query = f"SELECT * FROM jobs WHERE {_AT_OR_BELOW} ORDER BY position"
        return list(map(JobRecord._make, self._db.execute(query, [repo, below])))

    def range(self, job: int) -> bytes | None:
        row = self._db.execute("SELECT data, checksum FROM ranges WHERE job = ?", [job]).fetchone()
        return _checked(*row) if row else None

    def mark(self, job: int, *, open: bool, given_up: str | None = None) -> None:
        """Open or close a job, and keep the rows that it has."""
        self._db.execute("UPDATE jobs SET open = ?, given_up = ? WHERE id = ?", [open, given_up, job])
        self._db.execute(
            "DELETE FROM pieces WHERE job = ?1 AND attempt IS NOT (SELECT attempt FROM jobs WHERE id = ?1)",
            [job],
        )

    def add(self, piece: Piece) -> None:
        values = [*msgspec.structs.astuple(piece), zlib.crc32(piece.data)]
        self._db.execute("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?, ?, ?, ?)", values)

    def has_all(self, done: Done) -> bool:
        query = "SELECT count(*) FROM pieces WHERE job = ? AND attempt = ?"
        return bool(self._db.execute(query, [done.job, done.attempt]).fetchone()[0] == done.pieces)

    def bases(self, repo: int) -> dict[int, Basis]:
        """By job."""
        query = "SELECT job, data FROM jobs JOIN bases ON job = id WHERE mine = ?"
        return {job: _decode(data, Basis, msgspec.msgpack) for job, data in self._db.execute(query, [repo])}

    def earlier_ranges(self, repo: int, bases: dict[int, Basis]) -> list[EarlierRange]:
        """Those of a repository's own ranges that need no other try, nor any of their descendants."""
        _, *ranges = self.jobs(repo)
        found = []
        for _, group in groupby(ranges, lambda job: job.position[:_DIGITS]):
            family = list(group)
            if all(job.id in bases and _is_settled_range(job) for job in family):
                basis = joined([bases[job.id] for job in family])
                summary = self._summary(family[0].id)
                if basis and summary:
                    found.append(EarlierRange(family[0].id, summary, basis))
        return found

    def amounts(self, job: int) -> dict[str, int]:
        summary = self._summary(job)
        return summary.amounts if summary else {}

    def _summary(self, job: int) -> RangeSummary | None:
        row = self._db.execute("SELECT summary FROM ranges WHERE job = ?", [job]).fetchone()
        return _decode(row[0], RangeSummary) if row and row[0] else None

    def accept(self, job: JobRecord, done: Done) -> None:
        """Make an attempt's pieces the job's rows, and its new and kept ranges the job's children."""
        db = self._db
        outcome = done.outcome
        children = {
            f"{job.position}{place:0{_DIGITS}x}": child for place, child in enumerate(outcome.children)
        }
        if job.attempt is not None:  # Only an accepted attempt leaves descendants and links.
            self._drop_descendants(job, children)
            db.execute("DELETE FROM links WHERE job = ?", [job.id])
        db.execute(
            "UPDATE jobs SET attempt = :attempt, units = :units, failures = :failures,"
            " lasting_failures = :lasting, calls_made = :made, calls_reused = :reused, counts = :counts"
            " WHERE id = :job",
            {
                "attempt": done.attempt,
                "units": outcome.units,
                "failures": outcome.failures,
                "lasting": outcome.lasting_failures,
                "made": outcome.calls.made,
                "reused": outcome.calls.reused,
                "counts": msgspec.msgpack.encode(outcome.counts),
                "job": job.id,
            },
        )
        if outcome.basis:
            db.execute("REPLACE INTO bases VALUES (?, ?)", [job.id, msgspec.msgpack.encode(outcome.basis)])
        self.mark(job.id, open=False)
        new_children = {position: child for position, child in children.items() if child.kept is None}
        if new_children:
            self._add_ranges(job, new_children)

    def _drop_descendants(self, job: JobRecord, children: dict[str, RangeSummary]) -> None:
        """Those that are kept step aside, behind a `~`, while the others go, and then take new places."""
        db = self._db
        move = f"UPDATE jobs SET position = ?3 || substr(position, length(?2) + 1) WHERE {_AT_OR_BELOW}"
        for position, child in children.items():
            if child.kept is not None:
                (old,) = db.execute("SELECT position FROM jobs WHERE id = ?", [child.kept]).fetchone()
                db.execute(move, [job.repo, old, f"~{position}"])
        db.execute(f"DELETE FROM jobs WHERE {_AT_OR_BELOW} AND position > ?2", [job.repo, job.position])
        db.execute(move, [job.repo, "~", ""])

    def _add_ranges(self, job: JobRecord, children: dict[str, RangeSummary]) -> None:
        """Make a job of each new child. Their ranges came in the same order, as the pieces of `RANGES`."""
        db = self._db
        query = "SELECT rowid FROM pieces WHERE job = ? AND stream = ? ORDER BY number"
        pieces = [piece for (piece,) in db.execute(query, [job.id, RANGES])]
        for (position, child), piece in zip(children.items(), pieces, strict=True):
            query = "INSERT INTO jobs (mine, position, walk, length, open) VALUES (?, ?, ?, ?, 1)"
            id = db.execute(query, [job.repo, position, child.walk, child.length]).lastrowid
            query = "INSERT INTO ranges SELECT ?, data, ?, checksum FROM pieces WHERE rowid = ?"
            db.execute(query, [id, _encode(child), piece])
            db.execute("DELETE FROM pieces WHERE rowid = ?", [piece])

    def pieces(self, job: int, stream: int) -> Iterator[bytes]:
        query = (
            "SELECT data, checksum FROM pieces WHERE job = ?1 AND stream = ?2"
            " AND attempt = (SELECT attempt FROM jobs WHERE id = ?1) ORDER BY number"
        )
        return (_checked(data, checksum) for data, checksum in self._db.execute(query, [job, stream]))

    def link(self, job: int, repo: int) -> None:
        """Note that a job's task yielded a repository."""
        self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", [job, repo])

    def linked(self, repo: int) -> list[int]:
        query = "SELECT DISTINCT links.mine FROM jobs JOIN links ON job = id WHERE jobs.mine = ? ORDER BY 1"
        return [id for (id,) in self._db.execute(query, [repo])]

    def note_found(self, search: str, repos: Iterable[int], round: int) -> None:
        self._db.executemany("REPLACE INTO found VALUES (?, ?, ?)", [(search, id, round) for id in repos])

    def found(self, search: str, since: int) -> list[int]:
        query = "SELECT mine FROM found WHERE search = ? AND round >= ? ORDER BY mine"
        return [id for (id,) in self._db.execute(query, [search, since])]


def _is_settled_range(job: JobRecord) -> bool:
    return job.length > 0 and not (job.open or job.has_failures_to_retry) and job.given_up is None
