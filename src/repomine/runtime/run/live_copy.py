"""Copies a SQLite database that another process is writing, without opening it as a database.

A run keeps its ledger to itself, so SQLite would let no reader in. But a copy of its files is enough. SQLite
appends each transaction to a log, and a *checkpoint* later writes the log's pages into the main file. Only
after that is the log begun anew, and it then gets another header. So if the main file is copied first and the
log second, and the header has stayed the same, the copied log has every page that changed under the reader.
Its checksums let SQLite drop a transaction that was cut off. The copy is then the database as of one commit.

A busy run could begin its log anew during each try at a large ledger. So a reader holds a shared lock on the
folder, which the run only tests: while it is held, the run puts its checkpoints off. It never waits.
"""

import errno
import fcntl
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

_HEADER_BYTES = 32
_TRIES = 20
_PAUSE = 0.02


def copy(database: Path, target: Path) -> None:
    folder = os.open(database.parent, os.O_RDONLY)
    try:
        for _ in range(_TRIES):
            with suppress(OSError):  # The lock only spares further tries.
                fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
            before = _generation(database)
            shutil.copyfile(database, target)
            try:
                shutil.copyfile(_log(database), _log(target))
            except FileNotFoundError:
                _log(target).unlink(missing_ok=True)
            if _generation(database) == before:
                return
            time.sleep(_PAUSE)
    finally:
        os.close(folder)
    raise OSError(errno.EBUSY, "it changes faster than it can be read from here", str(database))


def is_being_copied(folder: int) -> bool:
    """`folder` is a descriptor of the one that holds the database."""
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some file systems cannot lock a folder at all.
        return isinstance(error, BlockingIOError)
    fcntl.flock(folder, fcntl.LOCK_UN)
    return False


def _log(database: Path) -> Path:
    return database.with_name(f"{database.name}-wal")


def _generation(database: Path) -> object:
    """Stays the same for as long as a copy is sound. Without a log, the main file must not change at all."""
    status = database.stat()
    with suppress(FileNotFoundError), _log(database).open("rb") as log:
        header = log.read(_HEADER_BYTES)
        if header:
            return status.st_ino, header
    return status.st_ino, status.st_size, status.st_mtime_ns
