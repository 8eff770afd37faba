"""Child processes that are forked ahead of need, which spares each of them Python's start and our imports.

Only the command does this, before it has a thread, and only for built-in studies:
a user's task is promised a fresh interpreter with a fixed hash seed.
"""

import os
import socket
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

_Serve = Callable[[Connection, Path], None]

waiting: list["Spare"] = []


class Spare:
    """It has the part of `subprocess.Popen` that a worker uses. An unused one ends with its parent."""

    def __init__(self, serve: _Serve) -> None:
        ours, theirs = (Connection(end.detach()) for end in socket.socketpair())
        self.connection = ours
        self._status: int | None = None
        self.pid = os.fork()
        if self.pid == 0:
            for connection in (ours, *(spare.connection for spare in waiting)):
                connection.close()
            _live(theirs, serve)
        theirs.close()

    def poll(self, flags: int = os.WNOHANG) -> int | None:
        if self._status is None:
            ended, status = os.waitpid(self.pid, flags)
            if ended:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status

    def wait(self, timeout: float | None = None) -> int:
        deadline = time.monotonic() + (timeout or 0)
        flags = 0 if timeout is None else os.WNOHANG
        while (status := self.poll(flags)) is None:
            if time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired("slot", timeout or 0)
            time.sleep(0.001)
        return status


def fork(count: int) -> None:
    import cloudpickle  # noqa: F401 (each would need it to open the bundle)

    from repomine.runtime.worker import slot

    for _ in range(count):
        waiting.append(Spare(slot.serve))


def _live(connection: Connection, serve: _Serve) -> NoReturn:
    status = 1
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        folder = connection.recv()
        os.environ["TMPDIR"] = folder
        tempfile.tempdir = folder
        serve(connection, Path(folder))
        status = 0
    except (EOFError, KeyboardInterrupt):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)  # The rest of this stack is the command's.
