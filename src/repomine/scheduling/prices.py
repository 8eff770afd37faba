"""Trading time for money: which workers are worth their price.

A policy's `hour_value` is what ending an hour sooner is worth. Workers with a joint speed S and a joint price
P then spend (hour_value + P) / S on a unit of work. One more worker lowers that exactly if its own price over
its speed is less, so the best set is the cheapest few.
"""

from collections.abc import Iterable
from typing import NamedTuple

from repomine.scheduling.model import Worker


class Quote(NamedTuple):
    """The seconds that one worker would spend on some jobs. All quotes are for the same jobs."""

    worker: Worker
    fetching: float
    working: float

    @property
    def speed(self) -> float:
        worker = self.worker
        if worker.lanes:
            return 1 / max(self.fetching / worker.lanes, self.working / worker.slots)
        return worker.slots / (self.fetching + self.working)


def checked_hour_value(hour_value: float) -> float:
    if hour_value is None or not hour_value >= 0:
        raise ValueError(f"hour_value must be 0 or more, not {hour_value}")
    return hour_value


def too_dear(quotes: Iterable[Quote], hour_value: float) -> set[str]:
    """The names of the workers to do without, so that the bill plus the value of the waiting is least."""
    ranked = sorted(quotes, key=lambda quote: quote.worker.price / quote.speed)
    joint_price = hour_value
    joint_speed = 0.0
    for rank, quote in enumerate(ranked):
        price = quote.worker.price
        if price * joint_speed > joint_price * quote.speed:
            return {dear.worker.name for dear in ranked[rank:]}
        joint_price += price
        joint_speed += quote.speed
    return set()
