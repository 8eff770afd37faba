"""What the jobs so far have shown of the work: how long the histories are, and what a commit costs."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from repomine.execution.cutting import Cost, Crowd
from repomine.runtime.protocol import Outcome
from repomine.scheduling.estimators import TYPICAL, Estimator
from repomine.scheduling.estimators.estimator import FEATURES, REMEMBERED
from repomine.scheduling.model import Job

_FADING = 0.9
"""What a measurement keeps of its weight with each later one."""


class Costs:
    """`name` gives the task under which a walk's jobs are learned, in this run and in later ones."""

    def __init__(self, estimator: Estimator, name: Callable[[int], str], walks: list[int]) -> None:
        self._estimator = estimator
        self._name = name
        self._walks = walks
        self._spent: dict[str, tuple[float, float]] = {}
        """Units and seconds, by task."""
        self._timed: set[tuple[str, int]] = set()
        """Workers, each with a walk of which it has done a range in this run."""
        self._surveyed = 0
        self._units: Counter[int] = Counter()
        self._by_worker: dict[str, dict[int, Cost]] = {}
        """The answers of `by_walk`, until the next job ends."""

    def observe(self, worker: str, outcome: Outcome) -> None:
        self._by_worker.clear()
        if outcome.pin is not None:
            self._surveyed += 1
        if outcome.lengths:
            self._units.update(outcome.lengths)
        for walk, (units, seconds) in outcome.walked.items():
            if outcome.pin is None:  # Estimators learn a first job under another task.
                self._timed.add((worker, walk))
            task = self._name(walk)
            # Taking it out first keeps the latest tasks at the end, and those are remembered.
            earlier_units, earlier_seconds = self._spent.pop(task, (0.0, 0.0))
            self._spent[task] = units + _FADING * earlier_units, seconds + _FADING * earlier_seconds

    def crowd(self, slots: int, repositories: int) -> Crowd:
        return Crowd(slots, repositories, self._surveyed, dict(self._units))

    def by_walk(self, worker: str) -> dict[int, Cost]:
        if worker not in self._by_worker:
            self._by_worker[worker] = self._present_costs(worker)
        return self._by_worker[worker]

    def _present_costs(self, worker: str) -> dict[int, Cost]:
        found = {}
        for walk in self._walks:
            task = self._name(walk)
            units, seconds = self._spent.get(task, (0, 0))
            if units > 0 and seconds > 0:
                found[walk] = Cost(seconds / units, self._feature(task), (worker, walk) in self._timed)
        return found

    def memory(self) -> Any:
        latest = list(self._spent.items())[-REMEMBERED:]
        return self._estimator.memory(), dict(latest)

    def recall(self, memory: Any) -> None:
        speeds, self._spent = msgspec.convert(memory, tuple[Any, dict[str, tuple[float, float]]])
        if not self._estimator.lessons:  # One that the policy shares has recalled them already.
            self._estimator.recall(speeds)

    def _feature(self, task: str) -> str:
        """The estimator's choice, once it has had one."""
        estimator = self._estimator
        tried = [
            feature
            for feature in FEATURES
            if estimator.experience(TYPICAL, Job(0, task, features={feature: 1}))
        ]
        if len(tried) < 2:
            return "files"
        (_, feature), _ = estimator.measure(Job(0, task, features=dict.fromkeys(tried, 1)))
        return feature
