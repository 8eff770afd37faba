"""One running program, which gets a line for each item and answers with a line.

An answer does not name its item, so a stray line could pass for the next item's answer. To rule that out,
the opening brace of each item is sent ahead, as soon as the program has started or has answered:

    to the program:     {    "path":"a.py"}⏎            {    "path":"b.py"}⏎            {
    from the program:   banner               [answer]⏎ stray                 [answer]⏎

A program that has taken the brace is back at its reading, and cannot answer before the rest follows. So all
that it has written by then belongs to its start, or to the item that it has just had. The brace is left over
at the end, which is why a program is ended by a signal and not by the end of its input.
"""

import fcntl
import os
import select
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from repomine.execution.programs import traces

LONGEST_ANSWER = 64 * 2**20
_LONGEST_BANNER = 2**20
_MOST_ERRORS = 2**20
"""Bytes of standard error, beyond which only the end is kept."""
_READ_BYTES = 2**16
_TICK_SECONDS = 0.05
_YIELDS = 3
_FIRST_PAUSE_SECONDS = 0.00002
_GRACE_SECONDS = 1
# The shell's input ends when this process does, however it does. It then ends the program's whole group.
_GUARD = "trap '' TERM; read _; kill -9 0"


class EndedError(Exception):
    """The program has ended, or has closed its output."""


class OverflowingError(Exception):
    """The program writes more than an answer may hold."""


class ProgramProcess:
    """`waiting` hears, many times a second, for how long the program has been silent."""

    def __init__(self, words: list[str], slot_folder: Path, waiting: Callable[[float], None]) -> None:
        self.output = bytearray()
        """What it has written since it got the present item."""
        self._waiting = waiting
        self._is_output_closed = False
        folder = traces.folder_in(slot_folder)
        folder.mkdir(exist_ok=True)
        with ExitStack() as undo:
            # Its end of the pipe stays open here too, to tell how much it has not read yet.
            self._its_input, self._input = os.pipe()
            undo.callback(os.close, self._its_input)
            undo.callback(os.close, self._input)
            self._errors = os.open(folder / "starting", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            undo.callback(os.close, self._errors)
            guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "repomine-guard"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            undo.enter_context(guard)
            self._group = guard.pid
            self._process = subprocess.Popen(
                words,
                stdin=self._its_input,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                # Python would hold its answers back in a buffer, and keep a set in another order each time.
                env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0"},
                process_group=self._group,
            )
            undo.enter_context(self._process)
            undo.callback(self._signal, signal.SIGKILL)
            trace = (folder / "starting").rename(folder / str(self._process.pid))
            undo.callback(trace.unlink, missing_ok=True)
            self._closing = undo.pop_all()
        assert self._process.stdout
        self._output = self._process.stdout.fileno()
        os.set_blocking(self._input, False)
        self._readable = select.poll()
        self._readable.register(self._output, select.POLLIN)
        self._either = select.poll()
        self._either.register(self._output, select.POLLIN)
        self._either.register(self._input, select.POLLOUT)

    @property
    def status(self) -> int | None:
        """None while it runs, and below 0 for a signal."""
        return self._process.poll()

    def kill(self) -> None:
        """End it with all that it has started."""
        self._closing.close()

    def dismiss(self) -> None:
        """Give it a moment to tidy up first."""
        self._signal(signal.SIGTERM)
        self.await_end()
        self.kill()

    def await_end(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)

    def take_errors(self) -> bytes:
        """The end of what it has written to standard error since this was last called."""
        if not os.lseek(self._errors, 0, os.SEEK_END):
            return b""
        errors = traces.end_of(self._errors)
        os.ftruncate(self._errors, 0)
        return errors

    def await_start(self) -> None:
        """Raises `EndedError` or `OverflowingError`. Its banner is then in `output`."""
        os.write(self._input, b"{")
        self._await_reading(_LONGEST_BANNER)

    def ask(self, item: bytes) -> None:
        """Send a JSON object with its line's end, and wait until a whole line is in `output`.

        Raises `EndedError` or `OverflowingError`.
        """
        self.output.clear()
        self._send(memoryview(item)[1:])
        began = time.monotonic()
        searched = 0
        while self.output.find(b"\n", searched) < 0:
            searched = len(self.output)
            if not self._receive(_TICK_SECONDS, LONGEST_ANSWER):
                self._tick(began)

    def await_reading(self) -> None:
        """Wait until all that it writes for this item is in `output`. Raises as `ask` does."""
        # After a line that came too early, it could otherwise take the item and the brace in one read.
        if not self._has_read_all():
            self._await_reading(LONGEST_ANSWER)
        os.write(self._input, b"{")
        self._await_reading(LONGEST_ANSWER)

    def _send(self, rest: memoryview) -> None:
        """Its output is read meanwhile, or both could wait for room in a pipe."""
        began = time.monotonic()
        while True:
            with suppress(BlockingIOError):
                rest = rest[os.write(self._input, rest) :]
            if not rest:
                return
            is_ready = self._either.poll(_TICK_SECONDS * 1000)
            self._receive(0, LONGEST_ANSWER)
            if not is_ready or self._is_output_closed:
                self._tick(began)

    def _await_reading(self, most: int) -> None:
        """No event tells that a pipe is empty, so we look ever less often."""
        for _ in range(_YIELDS):
            if self._has_read_all():
                break
            os.sched_yield()
        began = time.monotonic()
        pause = _FIRST_PAUSE_SECONDS
        while not self._has_read_all():
            if self._receive(0, most):
                continue
            self._tick(began)
            time.sleep(pause)
            pause = min(1.5 * pause, _TICK_SECONDS / 5)
        while self._receive(0, most):
            pass

    def _has_read_all(self) -> bool:
        unread = fcntl.ioctl(self._its_input, termios.FIONREAD, bytes(4))
        return not int.from_bytes(unread, sys.byteorder)

    def _receive(self, seconds: float, most: int) -> bool:
        """Say whether anything came."""
        if not self._readable.poll(seconds * 1000):
            return False
        data = os.read(self._output, _READ_BYTES)
        self._is_output_closed = not data
        self.output += data
        if len(self.output) > most:
            raise OverflowingError
        return bool(data)

    def _tick(self, began: float) -> None:
        """Its child may hold the output open when the program itself is gone."""
        if self._is_output_closed or (self.status is not None and not self._readable.poll(0)):
            raise EndedError
        if os.lseek(self._errors, 0, os.SEEK_END) > _MOST_ERRORS:
            os.write(self._errors, self.take_errors())
        self._waiting(time.monotonic() - began)

    def _signal(self, number: signal.Signals) -> None:
        """A program may have made a group of its own, as `timeout` does."""
        groups = [self._group, self._process.pid] if self.status is None else [self._group]
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
