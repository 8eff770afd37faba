"""Counts the items that each step of one job gives, and the time that it takes.

At any moment exactly one step has the clock, so the steps' times add up to the job's. A step keeps it while
its items are stored or aggregated, and lends it to each later step that does work of its own.

The counts go to the ledger with the job's rows. So they count as those do: once, when the job is accepted.
"""

from collections import defaultdict
from time import perf_counter
from typing import NamedTuple


class StepCount(NamedTuple):
    items: int
    seconds: float


class Tally:
    def __init__(self) -> None:
        self.items: dict[int, int] = defaultdict(int)
        """By step."""
        self._seconds: dict[int, float] = defaultdict(float)
        self._step = 0
        self._since = perf_counter()

    def start(self, step: int) -> None:
        self._step = step
        self._since = perf_counter()

    def turn_to(self, step: int) -> int:
        """Give the clock to a step. Returns the one that had it."""
        now = perf_counter()
        earlier = self._step
        self._seconds[earlier] += now - self._since
        self._step = step
        self._since = now
        return earlier

    def counts(self) -> dict[int, StepCount]:
        self.turn_to(self._step)
        return {
            step: StepCount(self.items[step], self._seconds[step]) for step in {*self.items, *self._seconds}
        }
