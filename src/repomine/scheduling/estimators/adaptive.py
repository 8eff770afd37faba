"""Model selection on a sliding window, which the thesis leaves open (section 8.3, item 3).

A model is a polynomial, given by its coefficients from the constant up. It is fitted by least squares, with
each job weighted by the inverse square of its length, so that errors count relatively. In the fit, `x` is a
job's amount divided by the largest in the window, which keeps its powers small, and `y` is its seconds.
"""

from collections import deque
from collections.abc import Sequence
from math import hypot, inf, log, sqrt

from msgspec import Struct

from repomine.scheduling.estimators.methods import Measurement, Method

WINDOW = 32
DOUBT = 0.02
"""Added to each squared relative error, so that a curve through all of a few points proves nothing."""
STREAK = 3
"""So many surprises in a row, all on one side, mean that the worker's speed has changed."""


class _Candidate(Struct, gc=False):
    coefficients: Sequence[float]
    complexity: float
    """How many coefficients it is charged for."""
    error: float


class Adaptive(Method):
    """The best of a constant, a proportional, a linear, a quadratic and a cubic fit to the latest jobs.

    Errors count relative to a job's length, since jobs last from milliseconds to hours.
    Each further coefficient must earn a penalty like that of the Bayesian information criterion.
    """

    needs = 6

    def __init__(self) -> None:
        self._samples: deque[Measurement] = deque(maxlen=WINDOW)
        self._count = 0
        self._next_fit = 0
        """The count at which the fit is out of date."""
        self._surprises: list[float] = []
        """Measured over predicted seconds, for the present streak."""
        self._line = (0.0, 0.0)
        """The seconds of an empty job, and of each unit."""
        self._curve: list[float] = []
        """The chosen polynomial, if it is more than a line."""
        self._smallest_amount = 0.0
        self._largest_amount = 0.0
        self._least_seconds = 0.0
        self._usual_error = 0.0

    @property
    def degree(self) -> int:
        """Of the chosen polynomial."""
        self.predict(0.0)
        return max(1, len(self._curve) - 1)

    def learn(self, amount: float, seconds: float) -> None:
        if self._count >= self.needs:
            self._watch(seconds / self.predict(amount))
        self._samples.append((amount, seconds))
        self._count += 1

    def predict(self, amount: float) -> float:
        if self._count >= self._next_fit:
            self._fit()
        base, slope = self._line
        if not self._curve:
            return base + slope * amount
        # A polynomial says nothing outside its data: from the nearest end, the line takes over.
        inside = min(max(amount, self._smallest_amount), self._largest_amount)
        x = inside / self._largest_amount
        seconds = 0.0
        for coefficient in reversed(self._curve):
            seconds = seconds * x + coefficient
        return max(seconds, self._least_seconds) * (base + slope * amount) / (base + slope * inside)

    def _watch(self, ratio: float) -> None:
        """After a change of speed, rescale the old jobs: their shape still holds, their level does not."""
        if abs(log(ratio)) < max(0.2, 2.5 * self._usual_error):
            self._surprises.clear()
            return
        if self._surprises and (self._surprises[0] > 1) != (ratio > 1):
            self._surprises.clear()
        self._surprises.append(ratio)
        # No fit until the streak is settled, or it would absorb the surprises.
        self._next_fit = self._count + 2
        if len(self._surprises) == STREAK:
            change = sorted(self._surprises)[STREAK // 2]
            for index in range(len(self._samples) - STREAK + 1):
                amount, seconds = self._samples[index]
                self._samples[index] = (amount, seconds * change)
            self._surprises.clear()
            self._next_fit = 0

    def _fit(self) -> None:
        # One more job moves a long history little, so fits grow rarer.
        self._next_fit = self._count + min(1 + self._count // 8, WINDOW // 2)
        amounts, times = zip(*self._samples, strict=True)
        largest = max(amounts)
        self._smallest_amount = min(amounts)
        self._largest_amount = largest
        self._least_seconds = min(times) / 2
        points = [(amount / largest, seconds) for amount, seconds in self._samples]
        count = len(points)
        highest_degree = 1
        if count >= 12:
            highest_degree = 3
        elif count >= 8:
            highest_degree = 2

        # Weights from the measurements alone favour the short ones, so they only start the iteration.
        powers, products = _moments(points, times, degree=1)
        for degree in (1, highest_degree):
            base, slope = _line(powers, products)
            powers, products = _moments(points, [base + slope * x for x, _ in points], degree)
        line = _line(powers, products)

        proportional = (0.0, sum(y / x for x, y in points) / count)
        constant = (sum(times) / count, 0.0)
        candidates = [
            _Candidate(proportional, complexity=1, error=_error(proportional, points)),
            # A constant costs more than its one coefficient: from a few points, believe that size matters.
            _Candidate(constant, complexity=1.5, error=_error(constant, points)),
            _Candidate(line, complexity=2, error=_error(line, points)),
        ]
        for size in range(3, highest_degree + 2):
            curve = _solve(powers, products, size)
            if curve:
                candidates.append(_Candidate(curve, complexity=size, error=_error(curve, points)))
        penalty = log(count) + 2
        best = min(
            candidates, key=lambda model: count * log(model.error + DOUBT) + model.complexity * penalty
        )

        if best.complexity > 2:
            self._curve = list(best.coefficients)
            base, slope = line
        else:
            self._curve = []
            base, slope = best.coefficients
        self._line = (base, slope / largest)
        self._usual_error = sqrt(best.error / max(1, count - best.complexity))


def _error(model: Sequence[float], points: list[Measurement]) -> float:
    """The sum of squared logarithmic errors: ten times too short is as bad as ten times too long."""
    a, b, c, d = (*model, 0.0, 0.0)[:4]
    try:
        return hypot(*[log((a + x * (b + x * (c + x * d))) / y) for x, y in points]) ** 2
    except ValueError:  # The curve dips to zero or below.
        return inf


def _moments(
    points: list[Measurement], scales: Sequence[float], degree: int
) -> tuple[list[float], list[float]]:
    """The sums of x^k, and of y * x^k, with each term divided by its point's scale squared.

    Each sum has a variable of its own, named after its k, since this loop is where a fit spends its time.
    """
    power0 = power1 = power2 = power3 = power4 = power5 = power6 = 0.0
    product0 = product1 = product2 = product3 = 0.0
    for (x, y), scale in zip(points, scales, strict=True):
        term0 = 1 / (scale * scale)
        term1 = term0 * x
        term2 = term1 * x
        power0 += term0
        power1 += term1
        power2 += term2
        product0 += term0 * y
        product1 += term1 * y
        if degree > 1:
            term3 = term2 * x
            term4 = term3 * x
            power3 += term3
            power4 += term4
            power5 += term4 * x
            power6 += term4 * x * x
            product2 += term2 * y
            product3 += term3 * y
    return [power0, power1, power2, power3, power4, power5, power6], [product0, product1, product2, product3]


def _line(powers: list[float], products: list[float]) -> tuple[float, float]:
    """The base and the slope of the best line that has neither below zero."""
    base, slope = _solve(powers, products, 2) or (0.0, 0.0)
    if base <= 0:
        return 0.0, products[1] / powers[2]
    if slope < 0:
        return products[0] / powers[0], 0.0
    return base, slope


def _solve(powers: list[float], products: list[float], size: int) -> list[float]:
    """Solve the normal equations for `size` coefficients, by Gauss-Jordan elimination.

    Give nothing if the amounts are too alike for so many.
    """
    rows = [[*powers[i : i + size], products[i]] for i in range(size)]
    for i, pivot in enumerate(rows):
        if pivot[i] <= 1e-9 * powers[2 * i]:
            return []
        for row in rows:
            if row is not pivot:
                factor = row[i] / pivot[i]
                for j in range(i, size + 1):
                    row[j] -= factor * pivot[j]
    return [row[size] / row[i] for i, row in enumerate(rows)]
