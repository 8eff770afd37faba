"""How large the resources are: those that were measured, and from them those that were not."""

from bisect import bisect_right
from collections import deque
from itertools import accumulate

from repomine.scheduling.model import Job

SIZE = 20e6
"""A resource's bytes while no resource's are known."""
SAMPLE = 256
"""The latest so many sizes stand for their distribution."""
REMEMBERED = 10_000


class _Hints:
    """Sizes from one source, and the factor by which those that were then measured had been off."""

    def __init__(self) -> None:
        self.sizes: dict[str, float] = {}
        self._hinted = self._found = 1.0

    def corrected(self, size: float) -> float:
        return size * self._found / self._hinted

    def check(self, resource: str, size: float) -> None:
        if hint := self.sizes.pop(resource, None):
            self._hinted += hint
            self._found += size


class Sizes:
    """An earlier run's size is only a hint, since another study may fetch more of a repository, or less."""

    def __init__(self) -> None:
        self._measured: dict[str, float] = {}
        self._given, self._recalled = _Hints(), _Hints()
        self._glimpsed: dict[str, tuple[float, float]] = {}
        """From the fetch that has come furthest: the bytes received, and the size that they point to."""
        self._bytes = 0.0
        self._sample: deque[float] = deque(maxlen=SAMPLE)
        self._tail: tuple[list[float], list[float]] | None = None
        """The sample in order, and its running sums."""

    def of(self, job: Job) -> float:
        """The resource's bytes: measured, recalled, hinted or glimpsed, or else the mean."""
        if job.resource is not None:
            if (size := self._measured.get(job.resource)) is not None:
                return size
            if (size := self._recalled.sizes.get(job.resource)) is not None:
                return self._recalled.corrected(size)
        if job.size is not None:
            return self._given.corrected(job.size)
        if glimpse := self._glimpsed.get(job.resource or ""):
            return glimpse[1]
        return self._bytes / len(self._measured) if self._bytes else SIZE

    def known(self, job: Job) -> bool:
        sources = self._measured, self._recalled.sizes, self._glimpsed
        return job.size is not None or any(job.resource in sizes for sizes in sources)

    def above(self, least: float) -> float | None:
        """The mean of the measured sizes above this one, if there are any."""
        if self._tail is None:
            ordered = sorted(self._sample)
            self._tail = ordered, [0.0, *accumulate(ordered)]
        ordered, sums = self._tail
        place = bisect_right(ordered, least)
        return (sums[-1] - sums[place]) / (len(ordered) - place) if place < len(ordered) else None

    def hint(self, job: Job) -> None:
        if job.resource is not None and job.size and job.resource not in self._measured:
            self._given.sizes[job.resource] = job.size

    def glimpse(self, resource: str, received: float, size: float) -> None:
        if resource not in self._measured:
            self._glimpsed[resource] = max((received, size), self._glimpsed.get(resource, (0.0, 0.0)))

    def measure(self, resource: str, size: float) -> None:
        self._glimpsed.pop(resource, None)
        if resource not in self._measured:
            self._sample.append(size)
            self._tail = None
        self._bytes += size - self._measured.get(resource, 0.0)
        self._measured[resource] = size
        self._given.check(resource, size)
        self._recalled.check(resource, size)

    def memory(self) -> dict[str, float]:
        return dict(list((self._recalled.sizes | self._measured).items())[-REMEMBERED:])

    def recall(self, sizes: dict[str, float]) -> None:
        self._recalled.sizes |= {key: size for key, size in sizes.items() if 0 < size < 1e18}
