"""The estimator, and with it the one cost function.

A prediction for a worker comes from the first of these that exists:

1. the worker's own track, unless that is short and another worker's is long enough;
2. for a short track, the typical worker's curve, scaled to the track;
3. the rate that the worker declared;
4. the typical worker's curve for the task, or for one in the same unit, scaled by the worker's other tasks;
5. the first guess.

A memory is stored as `{"format": "estimator 1", "tracks": [...], "sizes": {resource: bytes}}`. Each track is
`[worker, task, unit, [[amount, seconds], ...]]`, with a null task for fetching.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from math import exp, inf, sqrt
from typing import Any, Literal, NamedTuple

import msgspec

from repomine.scheduling import events as ev
from repomine.scheduling.estimators.adaptive import Adaptive
from repomine.scheduling.estimators.methods import (
    Calibration,
    HistoricMean,
    Linear,
    Measurement,
    Method,
    WindowedMean,
)
from repomine.scheduling.estimators.sizes import Sizes
from repomine.scheduling.estimators.track import INSTANT, Activity
from repomine.scheduling.model import Job, Worker

METHODS: dict[str, Callable[[], Method] | None] = {
    "fixed": None,
    "calibration": Calibration,
    "mean": HistoricMean,
    "window": WindowedMean,
    "linear": Linear,
    "adaptive": Adaptive,
}

RATES = {"fetch": 20e6, "bytes": 40e6, "lines": 100_000.0, "commits": 1000.0, "files": 1000.0, "jobs": 1.0}
"""The first guess, in units a second. Any other feature starts at the rate of `files`."""
FEATURES = ("lines", "commits", "files")
"""Of a job's features, the first in this order stands for its amount of work until one proves better."""
PROOF = 3
"""So many predictions from a feature must have been checked before their error counts."""
TYPICAL = ""
"""No worker has this name, so the estimator answers for the median one."""
DECLARED = 0.1
"""The spread of a rate that a worker declares, until it has been put to the test."""
REMEMBERED = 512
"""The most tracks that a memory holds."""

ActivityKey = tuple[str | None, str]
"""A task and the unit in which its jobs are measured."""
FETCH: ActivityKey = (None, "fetch")


class Lesson(NamedTuple):
    """One measurement."""

    worker: str
    activity: ActivityKey
    amount: float
    seconds: float


class _Memory(msgspec.Struct):
    format: Literal["estimator 1"]
    tracks: list[tuple[str, str | None, str, list[Measurement]]]
    sizes: dict[str, float] = {}


class Speed(msgspec.Struct, frozen=True):
    """How fast a worker has lately been at one task, or at fetching if `task` is None."""

    worker: str
    task: str | None
    unit: str
    per_second: float
    samples: int


class Estimator:
    """Predicts seconds for a worker, given by name, and corrects itself from what it `observe`s.

    `method` is a name in `METHODS`, or makes a `Method`. `rates` replaces entries of the first guess.
    `feature` names the one to predict from; without it, each task uses the one that has predicted it best.
    With `share`, a worker or task without a history starts from those that have one.
    """

    def __init__(
        self,
        method: str | Callable[[], Method] = "adaptive",
        *,
        rates: Mapping[str, float] | None = None,
        feature: str | None = None,
        share: bool = True,
    ) -> None:
        if not callable(method) and method not in METHODS:
            raise ValueError(f"there is no estimator {method!r}; choose from {', '.join(METHODS)}")
        self._make = METHODS[method] if isinstance(method, str) else method
        if self._make and not isinstance(self._make(), Method):
            raise ValueError("an estimator must be a subclass of repomine.scheduling.estimators.Method")
        self._rates = {**RATES, **(rates or {})}
        for unit, rate in self._rates.items():
            if not (isinstance(rate, int | float) and 0 < rate < inf):
                raise ValueError(f"the rate of {unit} must be above 0, not {rate!r}")
        self._feature = feature
        self._units: dict[tuple[str, ...], str] = {}
        """For a task and the features that its jobs have, the one in use."""
        self.share = share
        self.learns = self._make is not None
        self.has_defaults = self._make is Adaptive and not rates and feature is None and share
        self.lessons = 0
        """Grows whenever a prediction may have changed."""
        self._activities: dict[ActivityKey, Activity] = {}
        self._scales: dict[tuple[str, ActivityKey], float] = {}
        """The factor on the typical curve for a worker with few measurements, until the next lesson."""
        self._workers: dict[str, Worker] = {}
        self._jobs: dict[int, Job] = {}
        self._created: set[str | None] = set()
        """The tasks of the jobs that other jobs have created."""
        self.sizes = Sizes()

    def cost(self, worker: str, job: Job, cached: bool) -> float:
        """The seconds that a job takes from one slot of a worker that has its resource, or has not."""
        return self.work_time(worker, job) + (0.0 if cached else self.fetch_time(worker, job))

    def fetch_time(self, worker: str, job: Job) -> float:
        if job.resource is None:
            return 0.0
        return self.predict(worker, FETCH, self.sizes.of(job))

    def work_time(self, worker: str, job: Job) -> float:
        key, amount = self.measure(job)
        return self.predict(worker, key, amount)

    def experience(self, worker: str, job: Job | None = None) -> int:
        """How many jobs like this one the worker has been timed on; without a job, how many fetches.

        `TYPICAL` has the experience of all.
        """
        key = FETCH
        if job:
            key, _ = self.measure(job)
        activity = self._activities.get(key)
        if activity is None:
            return 0
        if worker == TYPICAL:
            return activity.count
        track = activity.tracks.get(worker)
        return track.count if track else 0

    def knows(self, worker: str) -> bool:
        """Whether the worker has declared how fast it works, or has been timed at work."""
        timed = (worker in activity.tracks for key, activity in self._activities.items() if key != FETCH)
        return bool(self._declared(worker, "bytes")) or any(timed)

    def spread(self, worker: str, job: Job) -> float:
        """The usual relative error of `work_time`, as the deviation of log(actual / predicted)."""
        key, _ = self.measure(job)
        _, unit = key
        activity = self._activities.get(key)
        track = activity.tracks.get(worker) if activity else None
        tested = track is not None and track.count > 1
        if not tested and self._declared(worker, unit):
            return DECLARED
        return sqrt(track.variance) if track else 1.0

    def speeds(self) -> list[Speed]:
        """What has been learned or recalled, to show to a person."""
        units_by_task: dict[str | None, list[str]] = {}
        for task, unit in self._activities:
            units_by_task.setdefault(task, []).append(unit)
        speeds = []
        for task, units in units_by_task.items():
            unit = self._best_unit(task, units)
            for worker, track in self._activities[task, unit].tracks.items():
                amounts, times = zip(*track.tamed(), strict=True)
                speed = Speed(
                    worker=worker,
                    task=task,
                    unit=unit if task else "bytes",
                    per_second=sum(amounts) / sum(times),
                    samples=track.count,
                )
                speeds.append(speed)
        return sorted(speeds, key=lambda speed: (speed.worker, speed.task or "", speed.unit))

    def observe(self, event: ev.Event) -> Lesson | None:
        """Learn from an event, and give its lesson. A job counts only if its `Submitted` was seen too."""
        if isinstance(event, ev.Finished):
            job = self._jobs.pop(event.job, None)
            if job:
                return self._learn_work(event.worker, event.part_of(job), event.seconds)
        elif isinstance(event, ev.Fetched):
            self.sized(event.resource, event.size)
            if event.miss:
                self.learn(event.worker, FETCH, event.size, event.seconds)
                return Lesson(event.worker, FETCH, event.size, event.seconds)
        elif isinstance(event, ev.Receiving):
            self.sizes.glimpse(event.resource, event.received, event.size)
            self.lessons += 1
            if self.experience(event.worker) < PROOF:
                self.learn(event.worker, FETCH, event.received, event.seconds)
        elif isinstance(event, ev.Submitted):
            for job in event.jobs:
                self._jobs[job.id] = job
                self.sizes.hint(job)
                if job.parent is not None and job.task not in self._created:
                    self._created.add(job.task)
                    self._scales.clear()
        elif isinstance(event, ev.Joined):
            self._workers[event.worker.name] = event.worker
            for resource, size in event.worker.cached.items():
                self.sized(resource, size)
        return None

    def _learn_work(self, worker: str, job: Job, seconds: float) -> Lesson:
        key, amount = self.measure(job)
        _, unit = key
        # The other features are learned too, since one of them may come to predict the task better.
        if job.features and unit != self._feature:
            for other_unit, other_amount in job.features.items():
                if other_unit != unit:
                    self.learn(worker, (job.task, other_unit), other_amount, seconds)
        self.learn(worker, key, amount, seconds)
        return Lesson(worker, key, amount, seconds)

    def learn(self, worker: str, key: ActivityKey, amount: float, seconds: float) -> None:
        # An empty job says nothing about speed.
        if self._make and 1e-9 < amount < 1e18 and 0 <= seconds < 1e18:
            # Taken out and put back, so that the activities stay in the order of their last use.
            activity = self._activities.pop(key) if key in self._activities else Activity()
            self._activities[key] = activity
            activity.learn(worker, amount, max(seconds, INSTANT), self._make)
            self._scales.clear()
            self._units.clear()
            self.lessons += 1

    def sized(self, resource: str, size: float) -> None:
        """Note the measured bytes of a resource."""
        self.sizes.measure(resource, size)
        self.lessons += 1

    def hinted(self, sizes: Mapping[str, float]) -> None:
        """Note the bytes of resources as their forge counts them."""
        for resource, size in sizes.items():
            self.sizes.hint_from_forge(resource, size)
        self.lessons += 1

    def memory(self) -> Any:
        """The latest measurements and sizes as JSON data. Any method can start from them."""
        tracks = [
            [worker, task, unit, [[amount, round(seconds, 6)] for amount, seconds in track.recent]]
            for (task, unit), activity in self._activities.items()
            for worker, track in activity.tracks.items()
        ]
        return {"format": "estimator 1", "tracks": tracks[-REMEMBERED:], "sizes": self.sizes.memory()}

    def recall(self, memory: Any) -> None:
        """Start from a `memory()`. Anything else, such as another policy's, is passed over."""
        try:
            stored = msgspec.convert(memory, _Memory)
        except msgspec.ValidationError:
            return
        self.sizes.recall(stored.sizes)
        for worker, task, unit, samples in stored.tracks:
            for amount, seconds in samples:
                self.learn(worker, (task, unit), amount, seconds)

    def measure(self, job: Job) -> tuple[ActivityKey, float]:
        """What kind of work a job is, and how much of it."""
        features = job.features
        if not features:
            if job.resource is None and job.size is None:
                return (job.task, "jobs"), 1.0
            return (job.task, "bytes"), self.sizes.of(job)
        if len(features) == 1:
            (unit,) = features
        else:
            kind = (job.task, *features)
            if kind not in self._units:
                self._units[kind] = self._best_unit(job.task, features)
            unit = self._units[kind]
        return (job.task, unit), features[unit]

    def _best_unit(self, task: str | None, units: Collection[str]) -> str:
        """The unit that the user chose, or else the one that has predicted the task best."""
        if self._feature in units:
            return str(self._feature)
        ranked = [unit for unit in FEATURES if unit in units] + sorted(set(units) - set(FEATURES))

        def error(unit: str) -> float:
            activity = self._activities.get((task, unit))
            return activity.error if activity and activity.checked >= PROOF else inf

        return min(ranked, key=error)

    def predict(self, worker: str, key: ActivityKey, amount: float) -> float:
        """The seconds for so much of an activity, as `measure` gives the two."""
        if not 0 < amount < inf:
            amount = 0.0
        activity = self._activities.get(key)
        track = activity.tracks.get(worker) if activity else None
        if activity and track:
            assert activity.elder
            if track.count >= track.needs or not self.share or activity.elder.count < track.needs:
                return track.predict(amount)
        else:
            _, unit = key
            declared_rate = self._declared(worker, unit)
            if declared_rate:
                return max(amount / declared_rate, INSTANT)
            activity = activity or self._last_activity_in(unit)
            if activity is None or not self.share:
                guessed_rate = self._rates.get(unit, self._rates["files"])
                return max(amount / guessed_rate, INSTANT)

        scale = self._scales.get((worker, key))
        if scale is None:
            scale = self._scale(worker, key, activity)
            self._scales[worker, key] = scale
        return max(activity.typical(amount) * scale, INSTANT)

    def _scale(self, worker: str, key: ActivityKey, activity: Activity) -> float:
        """How many times longer than the typical worker this one takes."""
        lag = self._lag(worker, key)
        track = activity.tracks.get(worker)
        return activity.scale(track, lag) if track else exp(lag)

    def _declared(self, worker: str, unit: str) -> float | None:
        """The rate that the worker gave for this unit when it joined."""
        info = self._workers.get(worker)
        if info and unit == "fetch":
            return info.fetch_rate
        if info and unit == "bytes":
            return info.work_rate
        return None

    def _last_activity_in(self, unit: str) -> Activity | None:
        for (_, its_unit), activity in reversed(self._activities.items()):
            if its_unit == unit:
                return activity
        return None

    def _lag(self, worker: str, key: ActivityKey) -> float:
        """How a worker compares with the rest on other tasks. Its link says nothing of its processor.

        Nor do first jobs say anything of their children: some mine a history, and some only cut it up.
        """
        if key == FETCH:
            return 0.0
        task, _ = key
        lags = []
        for other_key, activity in self._activities.items():
            if other_key in (key, FETCH) or worker not in activity.tracks:
                continue
            other_task, _ = other_key
            if task not in self._created or other_task in self._created:
                lags.append(activity.lag(worker))
        return sum(lags) / len(lags) if lags else 0.0


def remaining(expected: float, elapsed: float) -> float:
    """The seconds left of something under way. What is overdue needs as long again as it is late."""
    return abs(expected - elapsed)


def replay(
    trace: Iterable[tuple[float, ev.Event]], estimator: Estimator | None = None
) -> Iterator[tuple[float, str, float, float]]:
    """Yield (time, worker, predicted, actual) for each finished job's work, as predicted when it started."""
    estimator = estimator or Estimator()
    jobs: dict[int, Job] = {}
    predicted: dict[tuple[str, int], float] = {}
    for time, event in trace:
        if isinstance(event, ev.Submitted):
            jobs.update((job.id, job) for job in event.jobs)
        elif isinstance(event, ev.Started) and event.job in jobs:
            predicted[event.worker, event.job] = estimator.work_time(event.worker, jobs[event.job])
        elif isinstance(event, ev.Finished) and (event.worker, event.job) in predicted:
            yield time, event.worker, predicted.pop((event.worker, event.job)), event.seconds
        estimator.observe(event)
