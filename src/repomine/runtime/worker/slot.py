"""The program of a worker's child process: a slot, which runs jobs, or a lane, which fetches.

It answers each request on its connection with pieces and notices, and last with an `Outcome`,
an `Arrival` or a `JobFailure`. `None` asks a lane to stop its fetch, which then answers with `Stopped`.
It asks a slot to close the repository that it has kept open.
"""

import gc
import importlib
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, NoReturn

from repomine.errors import UsageError
from repomine.execution import bundle
from repomine.execution.calls import NEEDS_DEBUG, UnusableProgramError
from repomine.masking import masked
from repomine.runtime.protocol import JobFailure
from repomine.runtime.worker.jobs import Executor, Fetcher, OutputPiece, Request, Setup

if TYPE_CHECKING:
    from repomine.reuse.slow.line import DeskLine

_MANY_BYTES = 2**16


class _Sender:
    """Sends lists of messages. Small pieces go with the next message, so a tiny job wakes its worker once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unsent: list[Any] = []
        self._bytes_of_rows = 0
        self._lock = threading.Lock()  # A task's threads report what they write.

    def send(self, message: Any) -> None:
        with self._lock:
            self._unsent.append(message)
            if isinstance(message, OutputPiece):
                self._bytes_of_rows += len(message.data)
                if self._bytes_of_rows < _MANY_BYTES:
                    return
            messages = self._unsent
            self._unsent = []
            self._bytes_of_rows = 0
            self._connection.send_bytes(pickle.dumps(messages))


def main() -> None:
    serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))


def serve(connection: Connection, folder: Path) -> None:
    gc.set_threshold(20_000, 20, 20)  # Jobs make many small objects, and few cycles.
    gc.freeze()
    gc.enable()  # It was off for the imports.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A task may print what the terminal cannot show.
    sys.breakpointhook = _refuse_breakpoint
    os.set_inheritable(connection.fileno(), False)
    send = _Sender(connection).send
    with suppress(EOFError, ConnectionError):
        setup: Setup = connection.recv()
        importlib.invalidate_caches()  # Packages may have been installed while it waited.
        if setup.lane:
            fetcher = Fetcher(setup, send)
            while True:
                request = connection.recv()
                if request:  # A wish to stop may come after its fetch has ended.
                    send(fetcher.fetch(request, connection.poll))
        line = None
        next_request: Callable[[], Request | None] = connection.recv
        if setup.config.needs_desk:
            from repomine.reuse.slow.line import DeskLine

            line = DeskLine(setup.worker, send)
            next_request = _listen(connection, line)
        try:
            executor = Executor(setup, send, folder, lambda: bundle.unpack(setup.config.bundle), line=line)
        except UnusableProgramError as error:
            send(JobFailure(str(error)))
            return
        except Exception as error:
            remedy = " Install it there." if isinstance(error, ModuleNotFoundError) else ""
            send(JobFailure(masked(f"{type(error).__name__}: {error}.{remedy}")))
            return
        gc.freeze()
        send(None)  # It is ready.
        with closing(executor):
            while True:
                request = next_request()
                if request is None:
                    executor.repository.close()
                    continue
                answer = executor.work(request)
                sys.stdout.flush()
                send(answer)


def _listen(connection: Connection, line: "DeskLine") -> Callable[[], Request | None]:
    """Read in a thread, so that the desk's replies never make the worker wait for a busy slot."""
    requests: SimpleQueue[Request | EOFError | None] = SimpleQueue()

    def read() -> None:
        with suppress(EOFError, OSError):
            while True:
                message = connection.recv()
                if isinstance(message, Request | None):
                    requests.put(message)
                else:
                    line.hear(message)
        requests.put(EOFError())

    def next_request() -> Request | None:
        request = requests.get()
        if isinstance(request, EOFError):
            raise request
        return request

    threading.Thread(target=read, name="repomine-desk", daemon=True).start()
    return next_request


def _refuse_breakpoint(*arguments: Any, **options: Any) -> NoReturn:
    raise UsageError(NEEDS_DEBUG)
