"""Keeps what a task gave for each commit or snapshot, so that it is called only for what is new or failed."""

import hashlib
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from repomine.execution.calls import FAILED, Made
from repomine.execution.context import JobContext
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.repo import Snapshot
from repomine.workflow.columns import Origin

_SAVING = 0.03
"""The share of its time that a job may spend on saving. A lost slot repeats the calls since its last save."""
_Call = tuple[dict[str, str], list[Made]]
"""The conditions that a call consulted, with their states, and what it gave."""


class KeptCalls:
    """One record in the memo holds all the calls of one step within one commit or snapshot."""

    def __init__(self, job: JobContext, node: int, call: Callable[[str, Any], Iterable[Made]]) -> None:
        self._job, self._node, self._access, self._call = job, node, job.access, call
        self._unit: tuple[str | None, str | None] | None = None
        self._key, self._calls = b"", dict[bytes, _Call]()
        self._unsaved: dict[bytes, list[Made]] = {}
        self._states: dict[str, str] = {}
        self._due = 0.0

    def call(self, label: str, item: Any, origin: Origin) -> Iterable[Made]:
        access = self._access
        if (origin.commit, origin.period) != self._unit:
            self._open(origin)
        name = _name(item, origin)
        if (known := self._calls.get(name)) and all(self._state(it) == was for it, was in known[0].items()):
            access.consulted.update(known[0])
            return known[1]
        made, consulted = access.consulting(self._call, label, item)
        if isinstance(made, list) and not access.problems and all(kind != FAILED for kind, _ in made):
            self._calls[name] = {it: self._state(it) for it in consulted}, made
            self._unsaved[self._key] = [(0, self._calls)]
            if time.monotonic() >= self._due:
                self.save()
        return made

    def save(self) -> None:
        began = time.thread_time()
        if self._unsaved:
            self._job.memos.get(self._node).put(self._unsaved)
        self._unsaved, self._due = {}, time.monotonic() + (time.thread_time() - began) / _SAVING

    def _open(self, origin: Origin) -> None:
        self._unit = origin.commit, origin.period
        unit = repr((origin.repo, *self._unit, self._state("shallow")))
        self._key = hashlib.blake2b(unit.encode(), digest_size=16).digest()
        found = self._unsaved.get(self._key) or self._job.memos.get(self._node).known([self._key]).get(
            self._key
        )
        self._calls = found[0][1] if found else {}

    def _state(self, condition: str) -> str:
        if condition not in self._states:
            self._states[condition] = self._access.condition(condition)
        return self._states[condition]


def _name(item: Any, origin: Origin) -> bytes:
    """Tells apart all that a task could get within one commit or snapshot."""
    if isinstance(item, Change):
        return bytes([item.commit._batch.first_parent, item._window.renames]) + item.path_bytes
    if isinstance(item, Commit | Snapshot):
        return b"first parent" * (isinstance(item, Commit) and item._batch.first_parent)
    return hashlib.blake2b(msgspec.msgpack.encode((origin.path, item)), digest_size=16).digest()
