"""Tells that a folder's run has not finished, and what its readers then get.

From its start until its tables are in place, a run has the file `.repomine/unfinished`, which holds the time
of that start. It locks the file before it gives it that name, and keeps the lock for as long as it lives. So
a reader that tests the lock can tell a run that is going from one that was stopped, and is in no run's way.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from repomine.formatting import count, enumerated, printable

_FILE = Path(".repomine", "unfinished")


class Unfinished(Struct, frozen=True, kw_only=True):
    """What the results of a run that is going or was stopped cover. As text, it says so in sentences.

    is_going: False if the run was stopped.
    finished: how many repositories the tables have.
    total: how many the run has so far.
    earlier: None, unless the tables are the whole ones of an earlier run in the folder. It is then the time
        at which that one finished, and `finished` and `total` are its own.
    may_grow: whether a search or a task may add repositories.
    provisional: the tables in which a row can depend on several repositories, and so may still change.
    left_out: the tables that cannot be made before the run ends, each with the reason.
    """

    is_going: bool
    finished: int
    total: int
    earlier: datetime | None = None
    may_grow: bool = False
    provisional: list[str] = []
    left_out: dict[str, str] = {}

    def __str__(self) -> str:
        state = "is still going" if self.is_going else "was stopped"
        total = count(self.total, "repository", "repositories")
        if self.earlier:
            return (
                f"A later run {state}. These are the tables of the run of {total} that finished on "
                f"{self.earlier:%Y-%m-%d at %H:%M} UTC, and they have nothing of the later one. "
                "To see what that has finished, add --partial (partial=True)."
            )
        at_least = "at least " if self.may_grow else ""
        verb = "is" if self.finished == 1 else "are"
        sentences = [f"The run {state}: {self.finished:,} of {at_least}{total} {verb} finished."]
        if self.finished:
            sentences.append("The tables have only the finished ones, but the failures are all those so far.")
        else:
            sentences.append("The tables are still empty, except for any failures so far.")
        if self.finished and self.provisional:
            sentences.append(
                f"In {enumerated(self.provisional)}, any figure across repositories is provisional."
            )
        sentences += [f"The table {name} is left out: {reason}." for name, reason in self.left_out.items()]
        return printable(" ".join(sentences))


class Mark(NamedTuple):
    started: datetime
    is_going: bool


@contextmanager
def marked(folder: Path) -> Iterator[None]:
    """The mark stays if the block raises, or if the process is killed."""
    file = folder / _FILE
    draft = file.with_suffix(".new")
    with draft.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        held.write(datetime.now(UTC).isoformat())
        held.flush()
        os.replace(draft, file)
        yield
        unmark(folder)


def unmark(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def mark_of(folder: Path) -> Mark | None:
    with suppress(OSError, ValueError), (folder / _FILE).open() as file:
        started = datetime.fromisoformat(file.read(100)).astimezone(UTC)
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Mark(started, is_going=True)
        return Mark(started, is_going=False)
    return None
