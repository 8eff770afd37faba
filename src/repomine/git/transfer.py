"""Runs one git that talks to a remote, and ends it when it stalls. That covers every protocol.

Git writes to three pipes: its output, its errors with their progress lines, and its trace of HTTP. Anything
on the first two is a sign of life. The trace is none, since it shows only that git keeps asking. While all is
silent, a `_Pulse` looks for work that prints nothing.
"""

import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from repomine.git import packs, process
from repomine.git.http import CurlTrace

if TYPE_CHECKING:
    import psutil

_RECEIVED = re.compile(rb"Receiving objects:[^\r\n|]*\((\d+)/([1-9]\d*)\), ([\d.]+) ([KMG])iB")
"""As in `Receiving objects:  40% (20/50), 1.50 MiB | 3.00 MiB/s`."""
_UNITS = {b"K": 2**10, b"M": 2**20, b"G": 2**30}
_BUSY_SHARE = 0.1
"""Of one core. A git that uses more is at work."""

OnProgress = Callable[[float, float], None]
"""Is told the bytes received so far, and the share of all objects that they hold."""


class TransferStalled(Exception):
    """Git gave no sign of life for too long."""


class Transfer(NamedTuple):
    status: int
    out: bytes
    err: bytes
    http: CurlTrace

    @property
    def failed(self) -> bool:
        return self.status != 0


def run(
    arguments: list[str],
    environment: dict[str, str],
    stdin: bytes,
    stall: float,
    progress: OnProgress | None,
) -> Transfer:
    """Raises `TransferStalled` after `stall` seconds without a sign of life."""
    out = bytearray()
    err = bytearray()
    trace = CurlTrace()

    def take_errors(chunk: bytes) -> None:
        err.extend(chunk)
        if progress:
            _tell_progress(chunk, progress)

    trace_reader, trace_writer = os.pipe()
    with open(trace_reader, "rb"), selectors.DefaultSelector() as pipes:
        with open(trace_writer, "wb"):  # Our end is closed at once, so that the pipe ends when git does.
            child = _start(arguments, environment | trace.environment(trace_writer), stdin, trace_writer)
        with child, _ended_on_error(child.pid):
            assert child.stdout and child.stderr
            pipes.register(child.stdout, selectors.EVENT_READ, out.extend)
            pipes.register(child.stderr, selectors.EVENT_READ, take_errors)
            pipes.register(trace_reader, selectors.EVENT_READ, trace.feed)
            pulse = _Pulse(child.pid, Path(environment["GIT_DIR"]))
            _listen(child, pipes, trace_reader, pulse, stall)
    return Transfer(status=child.returncode, out=bytes(out), err=bytes(err), http=trace)


def _start(
    arguments: list[str], environment: dict[str, str], stdin: bytes, trace_writer: int
) -> "subprocess.Popen[bytes]":
    with tempfile.TemporaryFile() as requests:  # Unlike a pipe, a file never makes us wait for git.
        requests.write(stdin)
        requests.seek(0)
        return subprocess.Popen(
            [process.program(), *arguments],
            stdin=requests,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            pass_fds=[trace_writer],
        )


def _listen(
    child: "subprocess.Popen[bytes]",
    pipes: selectors.BaseSelector,
    trace_reader: int,
    pulse: "_Pulse",
    stall: float,
) -> None:
    """Hand what comes from each pipe to the function that is registered with it, until git has ended."""
    last_sign = time.monotonic()
    while pipes.get_map():
        only_the_trace_is_open = list(pipes.get_map()) == [trace_reader]
        ready = pipes.select(0.01 if only_the_trace_is_open else min(stall / 4, 2))
        if not ready:
            if child.poll() is not None:
                return  # A daemon that it started, such as ssh's shared connection, holds a pipe.
            if pulse.beats():
                last_sign = time.monotonic()
            elif time.monotonic() - last_sign >= stall:
                raise TransferStalled
        for pipe, _ in ready:
            if pipe.fd != trace_reader:
                last_sign = time.monotonic()
            chunk = os.read(pipe.fd, 1 << 16)
            if chunk:
                take = pipe.data
                take(chunk)
            else:
                pipes.unregister(pipe.fd)


def _tell_progress(errors: bytes, progress: OnProgress) -> None:
    reports = _RECEIVED.findall(errors)
    if reports:
        objects, total, amount, unit = reports[-1]
        progress(float(amount) * _UNITS[unit], int(objects) / int(total))


class _Pulse:
    """Signs of life in a silent git: dumb HTTP only writes, and checking a history only computes."""

    def __init__(self, pid: int, git_dir: Path) -> None:
        self._pid = pid
        self._git_dir = git_dir
        self._taken_at = time.monotonic()
        self._cpu_seconds = 0.0
        self._weight = 0

    def beats(self) -> bool:
        """Whether git has written or computed since this was last asked."""
        cpu_seconds = _cpu_seconds(self._pid)
        now = time.monotonic()
        weight = packs.weight(self._git_dir)
        has_written = weight != self._weight
        has_computed = cpu_seconds - self._cpu_seconds > _BUSY_SHARE * (now - self._taken_at)
        self._taken_at = now
        self._cpu_seconds = cpu_seconds
        self._weight = weight
        return has_written or has_computed


def _cpu_seconds(pid: int) -> float:
    import psutil

    try:
        times = [member.cpu_times() for member in _family(pid)]
    except psutil.Error:
        return 0.0
    return sum(spent.user + spent.system for spent in times)


def _family(pid: int) -> "list[psutil.Process]":
    import psutil

    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


@contextmanager
def _ended_on_error(pid: int) -> Iterator[None]:
    try:
        yield
    except BaseException:
        import psutil

        with suppress(psutil.Error):
            for member in _family(pid):
                with suppress(psutil.Error):
                    member.kill()
        raise
