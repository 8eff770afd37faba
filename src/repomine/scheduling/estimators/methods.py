"""The thesis's ways to learn a formula (sections 6.4.2 and 7.2)."""

from collections import deque
from typing import ClassVar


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
        self._speed = self._speed or amount / seconds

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
        self._x = self._y = self._xx = self._xy = 0.0

    def learn(self, amount: float, seconds: float) -> None:
        # Welford's update: plain sums of squared byte counts would cancel to noise.
        self._count += 1
        step = amount - self._x
        self._x += step / self._count
        self._y += (seconds - self._y) / self._count
        self._xx += step * (amount - self._x)
        self._xy += step * (seconds - self._y)

    def predict(self, amount: float) -> float:
        steepest = self._y / self._x
        slope = min(max(self._xy / self._xx, 0.0), steepest) if self._xx else steepest
        return self._y + slope * (amount - self._x)
