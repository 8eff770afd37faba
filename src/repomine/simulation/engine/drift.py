"""Time on a worker whose rates drift.

A drift is a list of steps in the order of time. Before the first step a rate is the nominal one; from each
step on, it is the nominal one times that step's factor. *Nominal seconds* measure an amount of work or
bytes by the time that it takes at the nominal rate.
"""

from typing import Literal

from repomine.simulation.scenarios.schema import Drift

Activity = Literal["fetch", "work"]


def duration(drift: list[Drift], activity: Activity, began: float, nominal_seconds: float) -> float:
    """How long it takes to get so much done."""
    left = nominal_seconds
    time = began
    factor = 1.0
    for step in drift:
        if step.at >= time + left / factor:
            break
        if step.at > time:
            left -= (step.at - time) * factor
            time = step.at
        factor = step.fetch if activity == "fetch" else step.work
    return time - began + left / factor


def carried(drift: list[Drift], began: float, seconds: float) -> float:
    """What a link carries in that time, in nominal seconds."""
    end = began + seconds
    total = 0.0
    time = began
    factor = 1.0
    for step in drift:
        until = min(max(step.at, time), end)
        total += (until - time) * factor
        time = until
        factor = step.fetch
    return total + (end - time) * factor
