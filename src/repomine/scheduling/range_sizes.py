"""How a history is cut into ranges, in real runs and in their replays.

This is guided self-scheduling (Polychronopoulos and Kuck, 1987): each range takes a share of what is left,
so that large ranges keep the overhead low and small ones let the slots finish together.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

FLOOR = 0.25
"""Seconds. A shorter job is mostly overhead."""
CEILING = 60.0
"""Seconds, and so the most that a kill can lose in one slot."""
_COARSEST = 8
_FINEST = 32
"""A range lasts between these fractions of the whole run. The first results then come early in it."""


def cut(
    weights: Sequence[float], slots: int, others: float = 0.0, floor: float = FLOOR, ceiling: float = CEILING
) -> list[slice]:
    """Consecutive ranges that cover a history, whose commits or snapshots have these predicted weights.

    `others` is the weight of all the run's other histories: a history that is short beside them is one range.
    It, `floor` and `ceiling` are in the unit of the weights. Only a range of one unit exceeds the ceiling,
    and a range is below the floor only where the ceiling or the history's length leaves no choice.
    """
    weight_before = [0.0, *accumulate(weights)]
    total = weight_before[-1]
    run_length = (total + others) / slots
    smallest = min(ceiling, max(floor, run_length / _FINEST)) if slots > 1 else ceiling
    largest = min(ceiling, max(smallest, run_length / _COARSEST))
    own_slots = max(1.0, total / run_length) if run_length else 1.0

    ranges = []
    start = 0
    while start < len(weights):
        done = weight_before[start]
        left = total - done
        aim = min(largest, max(smallest, left / (2 * own_slots)))
        end = bisect_left(weight_before, done + aim, start + 1, len(weights))

        # The unit that fills a range starts the next one instead, if it is too heavy for this one.
        with_last = weight_before[end] - done
        without_last = weight_before[end - 1] - done
        too_heavy = with_last > ceiling or (with_last > 2 * aim and without_last >= floor)
        if too_heavy and end > start + 1:
            end -= 1

        # A rest that is too small for a range of its own joins this one.
        if total - weight_before[end] < smallest and left <= ceiling:
            end = len(weights)
        ranges.append(slice(start, end))
        start = end
    return ranges
