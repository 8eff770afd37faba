"""A worker's handle on one child process. Neither it nor anything that it starts outlives the worker."""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from repomine.execution.context import PROGRAMS
from repomine.runtime.worker import spares
from repomine.runtime.worker.current_call import CurrentCall

_START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[3:]; "
    "import repomine.runtime.worker.slot as slot; slot.main()"
)
# The shell's input ends when the worker does, however it does. A thread in the child could not do this
# while a task holds the interpreter.
_GUARD = 'read _; kill -9 "-$1" 2>/dev/null; sleep 0.2; rm -rf "$2"'


class Child:
    """Its first message is its `Setup`."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="repomine-"))
        self.current_call = CurrentCall(self._folder)
        self.journal = self._folder / "journal"
        self.journal.touch()
        self._killed = False
        self.born = time.monotonic()
        self._process, self.connection = self._start()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "repomine-guard", str(self._process.pid), self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _start(self) -> "tuple[subprocess.Popen[bytes] | spares.Spare, Connection]":
        if spares.waiting:
            spare = spares.waiting.pop()
            spare.connection.send(str(self._folder))
            return spare, spare.connection
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), str(self._folder)]
                + [os.path.abspath(entry) for entry in sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # One hash seed, so that a task which loops over a set gives its rows in one order.
                env={**os.environ, "TMPDIR": str(self._folder), "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )
        return process, Connection(ours.detach())

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # Its death shows when its answer is read.
            self.connection.send_bytes(pickle.dumps(message))

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def usable(self) -> bool:
        """One that has waited for days may have lost its folder to a cleaner of temporary files."""
        return not self.ended and self.journal.exists()

    @property
    def has_programs(self) -> bool:
        """Whether it has started a command's program."""
        return (self._folder / PROGRAMS).exists()

    def memory(self, with_descendants: bool) -> int:
        """Its commands' programs always count, since they are known without a search."""
        import psutil

        ids = [self._process.pid]
        if with_descendants:
            with suppress(psutil.Error):
                ids += [process.pid for process in psutil.Process(ids[0]).children(recursive=True)]
        elif self.has_programs:
            from repomine.execution.programs import traces

            ids += traces.running(self._folder)
        total = 0
        for id in ids:
            with suppress(psutil.Error):
                total += psutil.Process(id).memory_info().rss
        return total

    def last_words(self, secrets: Iterable[str]) -> str:
        """What a command's program has said about the present item, as an addition to a failure's reason."""
        if not self.has_programs:
            return ""
        from repomine.execution.programs import traces

        return traces.last_words_in(self._folder, secrets)

    def dismiss(self) -> None:
        """Let an idle child end by itself."""
        self.connection.close()

    def kill(self, patience: float = 0) -> int:
        """End it with all that it started, and return its exit status. Its files stay."""
        if not self._killed:
            self._killed = True
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def stop(self, patience: float = 0) -> None:
        self.dismiss()
        self.kill(patience)
        with self._guard:
            self._guard.kill()
        self.current_call.close()
        shutil.rmtree(self._folder, ignore_errors=True)
