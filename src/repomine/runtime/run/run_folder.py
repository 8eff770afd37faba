"""A run's folder: one run at a time in it, and no file replaced that repomine did not write."""

import atexit
import fcntl
import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from repomine.errors import UsageError
from repomine.results import manifest
from repomine.reuse.result_store import is_damage
from repomine.runtime.run.ledger import Ledger

LEDGER = Path(".repomine", "ledger.sqlite")

_OwnedFiles = dict[str, list[str | None]]
"""By name: the digests that a file may have if it is ours. While it is replaced, it has either of two."""


class Folder:
    """With `fresh`, a ledger that cannot be read is set aside, and `say` tells where."""

    def __init__(self, path: Path, fresh: bool, say: Callable[[str], None]) -> None:
        self.path = path
        self._state = path / ".repomine"
        self.scratch = self._state / "scratch"
        self._ledger_file = path / LEDGER
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self._state / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise UsageError(
                f"cannot write to {path}: {error.strerror}; choose another folder with --out"
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.scratch, ignore_errors=True)
            if fresh and self._ledger_file.exists() and not self._knows_its_files():
                say(f"The ledger is damaged. It and the earlier tables are now in {self._set_aside()}.")
            self._is_new = not self._ledger_file.exists()
            self.ledger = Ledger(self._ledger_file)
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, BlockingIOError):
                raise UsageError(f"another run is using {path}") from None
            raise

    def close(self) -> None:
        self.ledger.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        os.close(self._lock)

    def clear(self) -> None:
        """Forget every row and trace. The tables stay until new ones replace them.

        `ledger` is then a new file, so neither damage nor a deleted value stays behind in it.
        """
        if self._is_new:
            return
        self.scratch.mkdir()
        with closing(Ledger(self.scratch / "ledger.sqlite")) as blank:
            blank.set("files", self._owned())
            blank.set("round", self.ledger.get("round", 0, int))
            blank.commit()
        self.ledger.close()
        self._ledger_file.with_suffix(".sqlite-wal").unlink(missing_ok=True)
        os.replace(self.scratch / "ledger.sqlite", self._ledger_file)
        self.scratch.rmdir()
        self.ledger = Ledger(self._ledger_file)
        for trace in self._state.glob("trace-*"):
            trace.unlink()

    def check(self, names: Iterable[str], original: Path | None = None) -> bool:
        """Refuse to go on if a file of these names is not ours. Say whether they are all there.

        The files are looked for in the `original`, if this folder has only a copy of that one's ledger.
        """
        owned = self._owned()
        all_present = True
        for name in names:
            file = (original or self.path) / name
            if not os.path.lexists(file):
                all_present = False
            elif _digest(file) not in owned.get(name, ()):
                how = (
                    "was changed after repomine wrote it" if name in owned else "was not written by repomine"
                )
                raise UsageError(f"{file} {how}, so it is not replaced: move it, or use another --out")
        return all_present

    def publish(self, names: list[str], drop_others: bool) -> None:
        """Move finished files from `scratch` into place. A kill leaves each one whole, and known as ours."""
        self.check(names)
        owned = self._owned()
        for name in names:
            with (self.scratch / name).open("rb") as file:
                os.fsync(file.fileno())
            owned[name] = [_digest(self.path / name) or "", _digest(self.scratch / name)]
        self.ledger.set("files", owned)
        self.ledger.commit()
        for name in names:
            os.replace(self.scratch / name, self.path / name)
        if drop_others:
            for name in owned.keys() - set(names):
                if _digest(self.path / name) in owned[name]:
                    (self.path / name).unlink()

    def _owned(self) -> _OwnedFiles:
        return dict(self.ledger.get("files", {}, _OwnedFiles))

    def _knows_its_files(self) -> bool:
        """That and the number of its round is all that a fresh run needs of the ledger."""
        try:
            with closing(Ledger(self._ledger_file)) as ledger:
                ledger.get("round", 0, int)
                return bool(ledger.get("files", {}, _OwnedFiles)) or ledger.is_intact()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            return False

    def _set_aside(self) -> Path:
        """Nothing now tells whether the user has edited the tables, so they are not replaced either."""
        aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=self._state))
        names = []
        with suppress(UsageError):
            names = [*(table.file for table in manifest.read(self.path).tables.values()), manifest.FILE]
        tables = [self.path / Path(name).name for name in names]
        for file in [*tables, *self._state.glob("ledger.sqlite*")]:
            with suppress(FileNotFoundError):
                file.rename(aside / file.name)
        return aside


def remove_at_exit(folder: Path) -> None:
    owner = os.getpid()

    def remove() -> None:
        if os.getpid() == owner:  # A forked process runs its parent's handlers too.
            shutil.rmtree(folder, ignore_errors=True)

    atexit.register(remove)


def _digest(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
