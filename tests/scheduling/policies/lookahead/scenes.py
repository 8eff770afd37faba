"""The policies' scenes in units of 10 MB, since a first guess cannot tell ten bytes from a hundred."""

from tests.scheduling.policies import scenes
from tests.scheduling.policies.scenes import homes, job, logged, placed, repositories, worker

__all__ = ["homes", "job", "logged", "placed", "play", "repositories", "worker"]

UNIT = 1e7
SIZED = ("bytes", "fetch_rate", "work_rate", "disk")


def _scaled(rows):
    return [{key: value * UNIT if key in SIZED else value for key, value in row.items()} for row in rows]


def play(policy, workers, jobs, seed=0, **keys):
    return scenes.play(policy, _scaled(workers), _scaled(jobs), seed, **keys)
