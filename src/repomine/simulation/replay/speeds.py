"""How fast each worker of a real run was, told apart from how hard its jobs happened to be.

The logarithm of a time is its task's trend in the amount, plus an effect of the worker, one of the
repository, and noise. Both effects are random, so a difference that chance can explain shrinks to none.
The trend is taken out first. The effects and the three variances are then fitted in turn, by expectation
maximisation.
"""

from collections import defaultdict
from math import log
from typing import NamedTuple

import numpy as np

_MINOR = 0.2
"""A task with less than this share of the largest task's time is mostly overhead, and is passed over."""
_TINY = 1e-6
_ROUNDS = 300
_STEEPEST = 1.5
"""A time grows at most with this power of the amount."""


class Timing(NamedTuple):
    worker: str
    task: object
    repository: object
    amount: float
    seconds: float


class _RandomEffect:
    """What each worker, or each repository, adds to the logarithm of a time."""

    def __init__(self, members: np.ndarray, variance: float) -> None:
        self.members = members
        """For each timing, the number of its worker or repository."""
        self.values = np.zeros(members.max() + 1)
        self.variance = variance

    def refit(self, residuals: np.ndarray, noise: float) -> float:
        """Updates the residuals in place, and gives the mean variance of the new values."""
        residuals += self.values[self.members]
        weights = np.bincount(self.members) + noise / self.variance
        self.values = np.bincount(self.members, residuals) / weights
        residuals -= self.values[self.members]
        uncertainty = noise / weights
        # One more in the divisor leans towards no effect, where the timings are too few to tell.
        self.variance = float((self.values**2 + uncertainty).sum()) / (len(self.values) + 1)
        return float(uncertainty[self.members].mean())


def speeds(timings: list[Timing]) -> dict[str, float]:
    """Each worker's speed beside the typical one's."""
    tasks = _major_tasks(timings)
    kept = [timing for task in tasks for timing in task]
    names = list(dict.fromkeys(timing.worker for timing in kept))
    if len(names) < 2:
        return {}
    residuals = np.concatenate([_detrended(task) for task in tasks])
    noise = float(residuals.var()) + _TINY
    workers = _RandomEffect(_numbered([timing.worker for timing in kept]), noise)
    repositories = _RandomEffect(_numbered([(timing.task, timing.repository) for timing in kept]), noise)
    for _ in range(_ROUNDS):
        uncertainty = workers.refit(residuals, noise)
        uncertainty += repositories.refit(residuals, noise)
        residuals -= residuals.mean()
        noise = max(float(residuals.var()) + uncertainty, _TINY)
    relative_speeds = np.exp(workers.values.mean() - workers.values)
    return dict(zip(names, relative_speeds.tolist(), strict=True))


def _major_tasks(timings: list[Timing]) -> list[list[Timing]]:
    by_task = defaultdict(list)
    for timing in timings:
        by_task[timing.task].append(timing)
    totals = {task: sum(timing.seconds for timing in group) for task, group in by_task.items()}
    least = _MINOR * max(totals.values(), default=0.0)
    return [group for task, group in by_task.items() if totals[task] >= least]


def _detrended(timings: list[Timing]) -> np.ndarray:
    """The logarithms of one task's times, less what the amounts explain."""
    log_amounts = np.array([log(max(timing.amount, _TINY)) for timing in timings])
    log_times = np.array([log(max(timing.seconds, _TINY)) for timing in timings])
    # The slope comes from within each worker, as a policy gives large jobs to fast workers.
    workers = _numbered([timing.worker for timing in timings])
    worker_means = np.bincount(workers, log_amounts) / np.bincount(workers)
    deviations = log_amounts - worker_means[workers]
    spread = deviations @ deviations
    slope = np.clip(deviations @ log_times / spread, 0, _STEEPEST) if spread > _TINY else 1.0
    residuals: np.ndarray = log_times - slope * log_amounts
    residuals -= residuals.mean()
    return residuals


def _numbered(keys: list[object]) -> np.ndarray:
    """`["b", "a", "b"]` gives `[0, 1, 0]`."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)
