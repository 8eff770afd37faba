"""The policies' scenes in units of 10 MB, since a first guess cannot tell ten bytes from a hundred."""

from tests.scheduling.policies import scenes
from tests.scheduling.policies.scenes import homes, job, placed, worker

__all__ = ["homes", "job", "placed", "play", "worker"]


def _scaled(rows):
    sized = ("bytes", "fetch_rate", "work_rate", "disk")
    return [{key: value * 1e7 if key in sized else value for key, value in row.items()} for row in rows]


def play(policy, workers, jobs, seed=0, **keys):
    return scenes.play(policy, _scaled(workers), _scaled(jobs), seed, **keys)
