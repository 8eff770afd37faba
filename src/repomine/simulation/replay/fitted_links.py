"""What a real run's fetches say about its workers' links and its repositories.

A clone's time is its bytes over a typical rate, times a factor of the repository, over the speed of the
worker's link. Whether a worker's fetches shared one link is decided first, by which assumption lets the
bytes explain the times better.
"""

from collections import defaultdict
from math import log
from statistics import fmean

import numpy as np

from repomine.scheduling.estimators.estimator import RATES
from repomine.simulation.replay.recording import RecordedFetch, Recording
from repomine.simulation.replay.speeds import Timing, speeds

_ENOUGH_CLONES = 4
"""How many clones of a worker it takes to see a trend in them."""
_TINY = 1e-6


class FittedLinks:
    def __init__(self, recording: Recording) -> None:
        self._fetches = recording.fetches
        clones = [fetch for fetch in recording.fetches if fetch.event.miss and fetch.event.transferred]
        self.cloned = {(clone.event.worker, clone.event.resource) for clone in clones}
        """Which worker cloned which resource."""
        self.shared = _misfit(clones, shared_link=True) < _misfit(clones, shared_link=False)
        self.sizes = _sizes(recording, clones)
        self._speeds = speeds([self._timing(clone) for clone in clones])

        seconds_at_typical_speed = defaultdict(list)
        for clone in clones:
            seconds = max(clone.link_seconds(self.shared), _TINY) * self._speeds.get(clone.event.worker, 1.0)
            seconds_at_typical_speed[clone.event.resource].append(seconds)
        self._typical_seconds = {
            resource: fmean(seconds) for resource, seconds in seconds_at_typical_speed.items()
        }
        self.typical_rate = RATES["fetch"]
        if clones:
            cloned_bytes = sum(self.sizes[resource] for resource in self._typical_seconds)
            self.typical_rate = cloned_bytes / sum(self._typical_seconds.values())

    def fetch_rate(self, worker: str) -> float:
        return self.typical_rate * self._speeds.get(worker, 1.0)

    def fetch_factor(self, resource: str) -> float:
        """How many times longer than its bytes suggest the resource took."""
        if resource not in self._typical_seconds or not self.sizes[resource]:
            return 1.0
        return self._typical_seconds[resource] * self.typical_rate / self.sizes[resource]

    def refresh_seconds(self, worker: str) -> float:
        """The mean time to bring a clone that it had up to date."""
        seconds = [
            fetch.link_seconds(self.shared)
            for fetch in self._fetches
            if fetch.event.worker == worker and not fetch.event.miss
        ]
        return fmean(seconds) if seconds else 0.0

    def _timing(self, clone: RecordedFetch) -> Timing:
        return Timing(
            worker=clone.event.worker,
            task="fetch",
            repository=clone.event.resource,
            amount=clone.event.transferred,
            seconds=clone.link_seconds(self.shared),
        )


def _sizes(recording: Recording, clones: list[RecordedFetch]) -> dict[str, float]:
    """Each resource's bytes. What a clone transferred is the best measure, so it is taken last."""
    sizes: dict[str, float] = {}
    for worker in recording.workers.values():
        sizes.update(worker.cached)
    for fetch in recording.fetches:
        sizes[fetch.event.resource] = fetch.event.size
    for clone in clones:
        sizes[clone.event.resource] = clone.event.transferred
    return sizes


def _misfit(clones: list[RecordedFetch], shared_link: bool) -> float:
    """How much of each worker's times for cloning the bytes leave unexplained.

    It is the sum of the squares that remain when a line is fitted to their logarithms.
    """
    points_by_worker = defaultdict(list)
    for clone in clones:
        log_size = log(clone.event.transferred)
        log_time = log(max(clone.link_seconds(shared_link), _TINY))
        points_by_worker[clone.event.worker].append((log_size, log_time))
    misfit = 0.0
    for points in points_by_worker.values():
        if len(points) >= _ENOUGH_CLONES:
            sizes, times = (column - column.mean() for column in np.array(points).T)
            explained = (sizes @ times) ** 2 / (sizes @ sizes + _TINY)
            misfit += float(times @ times - explained)
    return misfit
