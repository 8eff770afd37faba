"""How large the resources are: those that were measured, and from them those that were not."""

from bisect import bisect_left, bisect_right
from collections import deque
from itertools import accumulate
from typing import NamedTuple

from repomine.scheduling.model import Job

SIZE = 20e6
"""A resource's bytes while no resource's are known."""
SAMPLE = 256
"""The latest so many sizes stand for their distribution."""
CHECKED = 64
"""The factor by which hints are off is taken from the latest so many."""
REMEMBERED = 10_000


class _Glimpse(NamedTuple):
    """What a fetch under way has shown."""

    received: float
    size: float


class _SortedSample(NamedTuple):
    sizes: list[float]
    sum_before: list[float]


class _Check(NamedTuple):
    """A hint beside what was then measured."""

    factor: float
    weight: float


class _Hints:
    """Sizes from one source, and the factor by which those that were then measured had been off.

    The factor is a median, so that one wrong hint does not spoil the others. Each hint weighs as much as the
    lesser of its two sizes, since a tiny clone is mostly git's own files.
    """

    def __init__(self) -> None:
        self.sizes: dict[str, float] = {}
        self._checks: deque[_Check] = deque(maxlen=CHECKED)
        self._factor = 1.0

    def corrected(self, size: float) -> float:
        return size * self._factor

    def check(self, resource: str, size: float) -> None:
        hint = self.sizes.pop(resource, None)
        if not hint or size <= 0:
            return
        self._checks.append(_Check(factor=size / hint, weight=min(size, hint)))
        checks = sorted(self._checks)
        weight_so_far = list(accumulate(check.weight for check in checks))
        self._factor = checks[bisect_left(weight_so_far, weight_so_far[-1] / 2)].factor


class Sizes:
    """An earlier run's size is only a hint, since another study may fetch more of a repository, or less."""

    def __init__(self) -> None:
        self._measured: dict[str, float] = {}
        self._measured_bytes = 0.0
        self._given = _Hints()
        self._from_forge = _Hints()
        self._recalled = _Hints()
        self._glimpsed: dict[str, _Glimpse] = {}
        """From each resource's fetch that has come furthest."""
        self._sample: deque[float] = deque(maxlen=SAMPLE)
        self._sorted_sample: _SortedSample | None = None

    def of(self, job: Job) -> float:
        """The resource's bytes: measured, recalled, hinted or glimpsed, or else the mean."""
        resource = job.resource
        if resource in self._measured:
            return self._measured[resource]
        if resource in self._recalled.sizes:
            return self._recalled.corrected(self._recalled.sizes[resource])
        if job.size is not None:
            return self._given.corrected(job.size)
        glimpse = self._glimpsed.get(resource or "")
        if resource in self._from_forge.sizes:
            size = self._from_forge.corrected(self._from_forge.sizes[resource])
            if glimpse is None or glimpse.received <= size:
                return size
        return glimpse.size if glimpse else self.mean()

    def mean(self) -> float:
        if self._measured_bytes:
            return self._measured_bytes / len(self._measured)
        return SIZE

    def known(self, job: Job) -> bool:
        sources = self._measured, self._recalled.sizes, self._from_forge.sizes, self._glimpsed
        return job.size is not None or any(job.resource in sizes for sizes in sources)

    def above(self, least: float) -> float | None:
        """The mean of the measured sizes above this one, if there are any."""
        if self._sorted_sample is None:
            sizes = sorted(self._sample)
            self._sorted_sample = _SortedSample(sizes, sum_before=[0.0, *accumulate(sizes)])
        sizes, sum_before = self._sorted_sample
        first = bisect_right(sizes, least)
        if first == len(sizes):
            return None
        return (sum_before[-1] - sum_before[first]) / (len(sizes) - first)

    def hint(self, job: Job) -> None:
        if job.resource is not None and job.size and job.resource not in self._measured:
            self._given.sizes[job.resource] = job.size

    def hint_from_forge(self, resource: str, size: float) -> None:
        self._from_forge.sizes[resource] = size
        if resource in self._measured:  # The fetch was quicker than the forge.
            self._from_forge.check(resource, self._measured[resource])

    def glimpse(self, resource: str, received: float, size: float) -> None:
        if resource not in self._measured:
            latest = _Glimpse(received, size)
            self._glimpsed[resource] = max(latest, self._glimpsed.get(resource, latest))

    def measure(self, resource: str, size: float) -> None:
        self._glimpsed.pop(resource, None)
        if resource not in self._measured:
            self._sample.append(size)
            self._sorted_sample = None
        self._measured_bytes += size - self._measured.get(resource, 0.0)
        self._measured[resource] = size
        for hints in self._given, self._from_forge, self._recalled:
            hints.check(resource, size)

    def memory(self) -> dict[str, float]:
        sizes = self._recalled.sizes | self._measured
        return dict(list(sizes.items())[-REMEMBERED:])

    def recall(self, sizes: dict[str, float]) -> None:
        self._recalled.sizes |= {key: size for key, size in sizes.items() if 0 < size < 1e18}
