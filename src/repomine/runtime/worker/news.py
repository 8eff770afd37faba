"""What a worker has yet to tell its run.

Each report costs the run a round of decisions and a transaction, and on a cluster a passage through the hub.
That is more than a tiny job costs. So while the slots have jobs queued, news waits to go in groups.
"""

import time
from math import inf

from repomine.reuse.slow.requests_and_replies import ToDesk
from repomine.runtime.protocol import Piece, Up

_LINGER = 0.015
"""The least seconds between two reports that can wait."""
_MANY_BYTES = 2**20


class News:
    def __init__(self) -> None:
        self._messages: list[Up] = []
        self._bytes_of_rows = 0
        self._has_more_than_rows = False
        self._is_awaited = False
        """Whether a slow call waits for the answer."""
        self._reported = -inf

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: Up) -> None:
        self._messages.append(message)
        if isinstance(message, Piece):
            self._bytes_of_rows += len(message.data)
        else:
            self._has_more_than_rows = True
            self._is_awaited |= isinstance(message, ToDesk)

    def due(self, wants_jobs: bool) -> float:
        """The time by which it is to be reported. Rows alone can wait even while the worker `wants_jobs`."""
        if not self._messages:
            return inf
        if self._is_awaited or self._bytes_of_rows > _MANY_BYTES or (wants_jobs and self._has_more_than_rows):
            return -inf
        return self._reported + _LINGER

    def take(self) -> list[Up]:
        messages = self._messages
        self._messages = []
        self._bytes_of_rows = 0
        self._has_more_than_rows = False
        self._is_awaited = False
        self._reported = time.monotonic()
        return messages
