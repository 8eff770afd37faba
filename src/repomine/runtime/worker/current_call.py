"""A page of shared memory on which a slot says which call it is in, and since when.

It costs no system call to write, and can be read after the slot has died. The page holds, in this order:

    double   when the call began: 0 between calls, and infinity while its clock is stopped
    uint32   the length of its label
    uint64   how many calls the slot has begun
    bytes    the label
    uint32   at the page's very end, and written by the worker: how many slots could share the job's rest
"""

import math
import mmap
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_HEAD = struct.Struct("dIQ")
_TIME = struct.Struct("d")
_SLOTS = struct.Struct("I")
_SIZE = 4096
LONGEST = _SIZE - _HEAD.size - _SLOTS.size


class RunningCall(NamedTuple):
    label: str
    began: float


class CurrentCall:
    def __init__(self, folder: Path) -> None:
        self._calls = 0
        self._lock = threading.Lock()
        self._pauses = 0
        self._elapsed = 0.0
        path = folder / "call"
        if not path.exists():
            path.write_bytes(bytes(_SIZE))
        with path.open("r+b") as file:
            self._page = mmap.mmap(file.fileno(), _SIZE)

    def begin(self, label: str) -> None:
        raw = label.encode("utf-8", "surrogatepass")[:LONGEST]
        self._page[_HEAD.size : _HEAD.size + len(raw)] = raw
        self._calls += 1
        _HEAD.pack_into(self._page, 0, time.monotonic(), len(raw), self._calls)

    def restart(self) -> None:
        """Set the call's clock back to zero, unless it is paused."""
        (began,) = _TIME.unpack_from(self._page)
        if began != math.inf:
            _TIME.pack_into(self._page, 0, time.monotonic())

    def end(self) -> None:
        _HEAD.pack_into(self._page, 0, 0, 0, self._calls)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the call's clock, until the last of the task's threads that did so goes on."""
        with self._lock:
            if not self._pauses:
                (began,) = _TIME.unpack_from(self._page)
                self._elapsed = time.monotonic() - began
                _TIME.pack_into(self._page, 0, math.inf)
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    _TIME.pack_into(self._page, 0, time.monotonic() - self._elapsed)

    def read(self) -> RunningCall | None:
        began, length, _ = _HEAD.unpack_from(self._page)
        if not (length and began):
            return None
        raw = self._page[_HEAD.size : _HEAD.size + length]
        return RunningCall(raw.decode("utf-8", "ignore"), began)

    @property
    def calls(self) -> int:
        """How many calls the slot has begun in its life."""
        _, _, calls = _HEAD.unpack_from(self._page)
        return int(calls)

    def offer_slots(self, slots: int) -> None:
        _SLOTS.pack_into(self._page, _SIZE - _SLOTS.size, slots)

    def slots_for_rest(self) -> int:
        return int(_SLOTS.unpack_from(self._page, _SIZE - _SLOTS.size)[0])

    def close(self) -> None:
        self._page.close()
