"""Student's confidence intervals."""

from collections.abc import Sequence
from functools import cache
from math import cos, pi, sin, sqrt, tan
from statistics import stdev

RISK = 0.05
_BISECTIONS = 60
"""Enough for every bit of a float."""


def half_width(values: Sequence[float]) -> float | None:
    """Of the 95% interval for the mean of independent values."""
    if len(values) < 2:
        return None
    return student(len(values) - 1, RISK) * stdev(values) / sqrt(len(values))


@cache
def student(freedom: int, risk: float) -> float:
    """The t that |T| exceeds with probability `risk`.

    It is found by bisection, not on t, which has no upper limit, but on the angle of `_within`.
    """
    low = 0.0
    high = pi / 2
    for _ in range(_BISECTIONS):
        angle = (low + high) / 2
        if _within(freedom, angle) < 1 - risk:
            low = angle
        else:
            high = angle
    return sqrt(freedom) * tan(low)


def _within(freedom: int, angle: float) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), by Abramowitz and Stegun 26.7.3 and 26.7.4."""
    first_power = freedom % 2
    term = cos(angle) ** first_power
    series = 0.0
    for power in range(first_power, freedom - 1, 2):
        series += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    if freedom % 2 == 0:
        return sin(angle) * series
    return (angle + sin(angle) * series) * 2 / pi
