"""Runs one git that talks to a remote, and ends it when it stalls. That covers every protocol."""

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

Progress = Callable[[float, float], None]
"""Is told the bytes received so far, and the share of all objects that they hold."""


class TransferStalled(Exception):
    """Git gave no sign of life for too long."""


class Transfer(NamedTuple):
    status: int
    out: bytes
    err: bytes
    http: CurlTrace


def run(
    arguments: list[str],
    environment: dict[str, str],
    stdin: bytes,
    stall: float,
    progress: Progress | None,
) -> Transfer:
    out, err, trace = bytearray(), bytearray(), CurlTrace()
    reading, writing = os.pipe()
    with open(reading, "rb") as traced, selectors.DefaultSelector() as pipes:
        with open(writing, "wb"), tempfile.TemporaryFile() as requests:
            requests.write(stdin)
            requests.seek(0)
            child = subprocess.Popen(
                [process.program(), *arguments],
                stdin=requests,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment | trace.environment(writing),
                pass_fds=[writing],
            )
        with child, _ended_on_error(child.pid):
            for pipe, take in ((child.stdout, out.extend), (child.stderr, err.extend), (traced, trace.feed)):
                assert pipe
                pipes.register(pipe, selectors.EVENT_READ, take)
            heard, pulse = time.monotonic(), _Pulse(child.pid, Path(environment["GIT_DIR"]))
            while pipes.get_map():
                only_traced = list(pipes.get_map()) == [reading]
                ready = pipes.select(0.01 if only_traced else min(stall / 4, 2))
                if not ready and child.poll() is not None:
                    break  # A daemon that it started, such as ssh's shared connection, holds a pipe.
                if any(key.fd != reading for key, _ in ready) or (not ready and pulse.beats()):
                    heard = time.monotonic()
                elif not ready and time.monotonic() - heard >= stall:
                    raise TransferStalled
                for key, _ in ready:
                    chunk = os.read(key.fd, 1 << 16)
                    key.data(chunk)
                    if not chunk:
                        pipes.unregister(key.fd)
                    elif progress and (amounts := _RECEIVED.findall(chunk)):
                        objects, total, amount, unit = amounts[-1]
                        progress(float(amount) * 1024 ** (b"KMG".index(unit) + 1), int(objects) / int(total))
    return Transfer(child.returncode, bytes(out), bytes(err), trace)


class _Pulse:
    """Signs of life in a silent git: dumb HTTP only writes, and checking a history only computes."""

    def __init__(self, pid: int, git_dir: Path) -> None:
        self._pid, self._git_dir = pid, git_dir
        self._last = (time.monotonic(), 0.0, 0)

    def beats(self) -> bool:
        import psutil

        busy = 0.0
        with suppress(psutil.Error):
            busy = sum(sum(member.cpu_times()[:2]) for member in _family(self._pid))
        then, was_busy, weighed = self._last
        self._last = now, _, weight = time.monotonic(), busy, packs.weight(self._git_dir)
        return weight != weighed or busy - was_busy > (now - then) / 10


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
