"""Chance, drawn by worker and job, so that under one seed every policy meets the same luck.

A generator would give numbers in the order of the calls, which depends on the policy. Here each draw is a
hash of the seed, the worker, the job or resource, and the number of the try.
"""

from hashlib import blake2b
from statistics import NormalDist
from struct import Struct
from typing import NamedTuple

_FOUR_WORDS = Struct("<4I")
_NORMAL = NormalDist()


class Luck(NamedTuple):
    """Of one try at a job or a fetch."""

    noise: float
    """Standard normal. The others are uniform between 0 and 1."""
    straggling: float
    failure: float
    service: float


class Fortune:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._tries: dict[tuple[str, int | str], int] = {}

    def draw(self, worker: str, subject: int | str) -> Luck:
        """For a worker's next try at a job, given by number, or at fetching a resource."""
        tries = self._tries.get((worker, subject), 0) + 1
        self._tries[worker, subject] = tries
        return self._luck(worker, subject, tries)

    def skew(self, resource: str) -> float:
        """Standard normal: how much larger a resource's first objects are than its others."""
        return self._luck(resource).noise

    def forget(self, worker: str, job: int) -> None:
        """The job will not be tried there again."""
        self._tries.pop((worker, job), None)

    def _luck(self, *key: int | str) -> Luck:
        digest = blake2b(repr((self._seed, *key)).encode(), digest_size=_FOUR_WORDS.size).digest()
        # The half keeps each number away from 0, where the normal quantile is infinite.
        uniforms = [(word + 0.5) / 2**32 for word in _FOUR_WORDS.unpack(digest)]
        noise, straggling, failure, service = uniforms
        return Luck(_NORMAL.inv_cdf(noise), straggling, failure, service)
