"""What a run and a worker say on a link, beyond the lists of `Down` and `Up` messages."""

import hashlib
import os
import platform
import sys

from msgspec import Struct

from repomine import __version__
from repomine.git import refs
from repomine.git.process import GitError
from repomine.runtime.protocol import RunConfig
from repomine.scheduling.estimators.estimator import Speed

WINDOW = 8 * 2**20
"""The bytes that a worker may send ahead of what the run has taken."""
UNREADABLE = "unreadable: "


class Offer(Struct):
    """Asks a worker to take part in a run."""

    config: RunConfig
    libraries: dict[str, str]


class Taken(Struct):
    """Tells a worker that the run has taken so many more of its bytes."""

    size: int


class Farewell(Struct):
    finished: bool


class Probe(Struct):
    """Asks for the `mark` of each path."""

    paths: list[str]


class Inquiry(Struct):
    """Asks for a `WorkerStatus`."""


class WorkerStatus(Struct):
    slots: int
    runs: int
    running: int
    cache: str
    clones: int
    cached: float
    budget: float
    speeds: list[Speed]


def versions() -> dict[str, str]:
    """What must be equal for functions and messages to travel."""
    python = f"{platform.python_implementation()} {sys.version_info.major}.{sys.version_info.minor}"
    return {"python": python.replace("CPython", "Python"), "repomine": f"repomine {__version__}"}


def mismatch(card: dict[str, str]) -> str | None:
    """Why this process cannot work with that worker, and the remedy."""
    for name, ours in versions().items():
        if card[name] != ours:
            return f"it has {card[name]}, and this machine {ours}: start it with {ours}"
    return None


def mark(path: str) -> str:
    """Equal on two machines only if this path has the same archive, or repository and refs, on both.

    Or if they have the same trouble with it, so that the job fails as it would on a laptop.
    """
    try:
        if os.path.isfile(path):
            from repomine.cache.archives.files import likeness

            return likeness(path)
        found = refs.find(path, refs.Need(tags=True, branches=True))
    except GitError as error:
        return f"{UNREADABLE}{error}"
    return hashlib.sha256(repr(sorted(found.refs.items())).encode()).hexdigest()
