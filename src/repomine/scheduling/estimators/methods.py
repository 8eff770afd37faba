"""The thesis's ways to learn a formula (sections 6.4.2 and 7.2)."""

from collections import deque
from typing import ClassVar

Measurement = tuple[float, float]
"""An amount of work, and the seconds that it took."""


class Method:
    """Fits seconds to an amount (bytes, commits, lines) for one worker and one task.

    `learn` gets positive numbers only, and runs at least once before `predict`.
    The estimator screens what goes in and bounds what comes out, so a method need do neither.
    """

    needs: ClassVar[int] = 1
    """With fewer measurements than this, a more experienced worker's curve is scaled to them instead."""

    def learn(self, amount: float, seconds: float) -> None:
        raise NotImplementedError

    def predict(self, amount: float) -> float:
        raise NotImplementedError


class Calibration(Method):
    """The speed of the first job, for ever."""

    def __init__(self) -> None:
        self._speed = 0.0

    def learn(self, amount: float, seconds: float) -> None:
        if not self._speed:
            self._speed = amount / seconds

    def predict(self, amount: float) -> float:
        return amount / self._speed


class HistoricMean(Method):
    """The mean speed of all jobs so far."""

    def __init__(self) -> None:
        self._count = 0
        self._speed = 0.0

    def learn(self, amount: float, seconds: float) -> None:
        self._count += 1
        self._speed += (amount / seconds - self._speed) / self._count

    def predict(self, amount: float) -> float:
        return amount / self._speed


class WindowedMean(Method):
    """The mean speed of the last `window` jobs."""

    def __init__(self, window: int = 10) -> None:
        if window < 1:
            raise ValueError(f"window must be at least 1, not {window}")
        self._speeds: deque[float] = deque(maxlen=window)

    def learn(self, amount: float, seconds: float) -> None:
        self._speeds.append(amount / seconds)

    def predict(self, amount: float) -> float:
        return amount * len(self._speeds) / sum(self._speeds)


class Linear(Method):
    """Least squares over all jobs so far: seconds = a + b * amount, with neither a nor b below zero."""

    def __init__(self) -> None:
        self._count = 0
        self._mean_amount = 0.0
        self._mean_seconds = 0.0
        self._variation = 0.0
        """The sum of the amounts' squared deviations from their mean."""
        self._covariation = 0.0
        """The sum of the products of the amounts' and the seconds' deviations."""

    def learn(self, amount: float, seconds: float) -> None:
        # Welford's update: plain sums of squared byte counts would cancel to noise.
        self._count += 1
        deviation = amount - self._mean_amount
        self._mean_amount += deviation / self._count
        self._mean_seconds += (seconds - self._mean_seconds) / self._count
        self._variation += deviation * (amount - self._mean_amount)
        self._covariation += deviation * (seconds - self._mean_seconds)

    def predict(self, amount: float) -> float:
        # The steepest line that is allowed goes through the origin.
        slope = self._mean_seconds / self._mean_amount
        if self._variation:
            fitted = self._covariation / self._variation
            slope = min(max(fitted, 0.0), slope)
        return self._mean_seconds + slope * (amount - self._mean_amount)
