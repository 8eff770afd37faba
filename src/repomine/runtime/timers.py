"""The wake-ups that a policy, or its half on a worker, has asked for."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from repomine.scheduling.commands import Wake


class _Alarm(NamedTuple):
    at: float
    number: int
    """Keeps timers of one moment in the order in which they were set."""
    token: Any


class Timers:
    def __init__(self) -> None:
        self._heap: list[_Alarm] = []
        self._numbers = itertools.count()

    def add(self, wake: Wake) -> None:
        heapq.heappush(self._heap, _Alarm(wake.at, next(self._numbers), wake.token))

    def seconds_to_wait(self, now: float, at_most: float) -> float:
        if self._heap:
            at_most = min(at_most, self._heap[0].at - now)
        return max(0, at_most)

    def due(self, now: float) -> Iterator[Any]:
        """Take out the tokens whose time has come, also of timers that are set meanwhile."""
        while self._heap and self._heap[0].at <= now:
            yield heapq.heappop(self._heap).token
