"""Keeps what has been learned of speeds and costs, from one run for the next."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec


class Learner(Protocol):
    def memory(self) -> Any: ...
    def recall(self, memory: Any) -> None: ...


def recall(learner: Learner, cache: Path) -> None:
    """What earlier runs learned only speeds this one up, so it may be missing or unreadable."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = msgspec.json.decode(_file(learner, cache).read_bytes())
        if stored["format"] == 1:
            learner.recall(stored["memory"])


def remember(learner: Learner, cache: Path) -> None:
    memory = learner.memory()
    if memory is None:
        return
    path = _file(learner, cache)
    draft = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(msgspec.json.encode({"format": 1, "memory": memory}))
        draft.replace(path)


def _file(learner: Learner, cache: Path) -> Path:
    return cache / "learned" / f"{type(learner).__name__}.json"
