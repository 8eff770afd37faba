"""A task's results by what it was given, shared by every process of a machine.

A process claims a key with a lock on one byte of a file before it computes it. So two slots never
do the same work, and a claim ends with its process, however that ends.

Each result names its basis: the inputs that its process had read by then. It serves only where those are
still the same. A basis extends an earlier one, so that many inputs do not cost their square.
"""

import fcntl
import os
import sqlite3
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec

from repomine.execution import inputs
from repomine.execution.calls import FAILED, Made

FORMAT = 2
PATIENCE = 20.0
"""Seconds after which another process's claim is ignored, since that process may be frozen."""
_CLAIM_SECONDS = 0.05
"""About how much work is claimed at once. It is also the most that a crash can lose."""
_CLAIM_KEYS = 256


class InputsRead(Protocol):
    """The part of a `Recorder` that a memo needs."""

    read: dict[str, str]
    changes: int

    def adopt(self, states: dict[str, str]) -> None: ...


class _Basis(msgspec.Struct, array_like=True):
    parent: int
    salt: str
    inputs: dict[str, str]


class Memo:
    def __init__(self, folder: Path, name: str, recorder: InputsRead) -> None:
        if not (folder / "name").exists():
            (folder / "name").write_text(name)
        self._claims = os.open(folder / "claims", os.O_RDWR | os.O_CREAT, 0o666)
        self._appetite = 1
        self._recorder = recorder
        self._holds = {0: True}
        """Whether each basis that has been met is as it was. Basis 0 has no inputs."""
        self._basis, self._based_on, self._changes = 0, dict[str, str](), 0
        self._decode = msgspec.msgpack.Decoder(list[tuple[int, Any]]).decode
        path = folder / f"results-{FORMAT}.sqlite"
        fcntl.lockf(self._claims, fcntl.LOCK_EX, 1, 2**32)  # SQLite does not wait when it changes to WAL.
        try:
            self._db = _connect(path)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            path.unlink()  # It is damaged, and only a cache.
            self._db = _connect(path)
        finally:
            fcntl.lockf(self._claims, fcntl.LOCK_UN)

    def close(self) -> None:
        self._db.close()
        os.close(self._claims)

    def known(self, keys: Sequence[bytes]) -> dict[bytes, list[Made]]:
        found = {}
        for start in range(0, len(keys), 500):
            some = keys[start : start + 500]
            query = f"SELECT key, basis, made FROM results WHERE key IN ({','.join('?' * len(some))})"
            rows = self._db.execute(query, some).fetchall()
            holds = {basis: self._check(basis) for basis in {row[1] for row in rows}}
            found.update({key: self._decode(made) for key, basis, made in rows if holds[basis]})
        return found

    def _check(self, basis: int) -> bool:
        unchecked = []
        while basis not in self._holds:
            (data,) = self._db.execute("SELECT data FROM bases WHERE id = ?", [basis]).fetchone()
            unchecked.append((basis, stored := msgspec.msgpack.decode(data, type=_Basis)))
            basis = stored.parent
        holds, states = self._holds[basis], dict[str, str]()
        for basis, stored in reversed(unchecked):
            now = {input: inputs.state(input) for input in stored.inputs} if holds else {}
            holds = holds and stored.inputs == {i: inputs.salted(s, stored.salt) for i, s in now.items()}
            self._holds[basis] = holds
            states |= now if holds else {}
        self._recorder.adopt(states)
        return holds

    def _present_basis(self) -> int:
        """Store what this process has read since its last basis."""
        if self._changes != self._recorder.changes:
            read = self._recorder.read
            if not self._based_on.items() <= read.items():
                self._basis, self._based_on = 0, {}
            if news := read.items() - self._based_on.items():
                salt, id = os.urandom(16).hex(), int.from_bytes(os.urandom(7))
                basis = _Basis(
                    self._basis, salt, {input: inputs.salted(state, salt) for input, state in news}
                )
                with self._db:
                    self._db.execute("INSERT INTO bases VALUES (?, ?)", [id, msgspec.msgpack.encode(basis)])
                self._basis, self._holds[id] = id, True
                self._based_on.update(news)
            self._changes = self._recorder.changes
        return self._basis

    def fill(
        self, keys: Sequence[bytes], compute: Callable[[list[bytes]], list[list[Made]]], batch: int = 0
    ) -> dict[bytes, list[Made]]:
        """Compute these keys, but for those that another process does meanwhile. Failures are not kept."""
        found: dict[bytes, list[Made]] = {}
        waiting = deque(keys)
        waited = 0.0
        while waiting:
            claimed: list[bytes] = []
            try:
                for _ in range(len(waiting)):
                    key = waiting.popleft()
                    (claimed if self._claim(key) or waited > PATIENCE else waiting).append(key)
                    if len(claimed) >= (batch or self._appetite):
                        break
                found |= self.known(claimed)
                if lacking := [key for key in claimed if key not in found]:
                    found |= self.compute(lacking, compute)
            finally:
                fcntl.lockf(self._claims, fcntl.LOCK_UN)
            if not claimed:
                time.sleep(pause := 0.002 + waited / 10)
                waited += pause
            elif waited <= PATIENCE:
                waited = 0.0
        return found

    def _claim(self, key: bytes) -> bool:
        try:
            fcntl.lockf(self._claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(key))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def compute(
        self, keys: list[bytes], compute: Callable[[list[bytes]], list[list[Made]]]
    ) -> dict[bytes, list[Made]]:
        """Without a claim, for work so cheap that doing some of it twice costs less than claiming it."""
        began = time.monotonic()
        results = dict(zip(keys, compute(keys), strict=True))
        pace = len(keys) / max(time.monotonic() - began, 1e-6)
        self._appetite = max(1, min(int(pace * _CLAIM_SECONDS), 4 * self._appetite, _CLAIM_KEYS))
        self.put({key: made for key, made in results.items() if all(kind != FAILED for kind, _ in made)})
        return results

    def put(self, results: dict[bytes, list[Made]]) -> None:
        sound = [(key, msgspec.msgpack.encode(made)) for key, made in results.items()]
        with suppress(sqlite3.OperationalError), self._db:  # A full or busy cache costs only time.
            self._db.executemany(f"REPLACE INTO results VALUES (?, {self._present_basis()}, ?)", sound)


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=PATIENCE)
    db.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
        "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, basis INTEGER, made BLOB) WITHOUT ROWID;"
        "CREATE TABLE IF NOT EXISTS bases (id INTEGER PRIMARY KEY, data BLOB NOT NULL)"
    )
    return db


class Memos:
    """The memos of one process. `keys` has each task's folder and name. `hold` prevents eviction."""

    def __init__(
        self,
        folder: Path,
        keys: dict[int, tuple[str, str]],
        hold: Callable[[Path], AbstractContextManager[object]],
        recorder: InputsRead,
    ) -> None:
        self._folder, self._keys, self._hold, self._recorder = folder, keys, hold, recorder
        self._open: dict[str, Memo] = {}
        self._stack = ExitStack()

    def keeps(self, node: int) -> bool:
        return node in self._keys

    def get(self, node: int) -> Memo:
        key, name = self._keys[node]
        if key not in self._open:
            self._stack.enter_context(self._hold(self._folder / key))
            self._open[key] = self._stack.enter_context(
                closing(Memo(self._folder / key, name, self._recorder))
            )
        return self._open[key]

    def close(self) -> None:
        self._stack.close()
