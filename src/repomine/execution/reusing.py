"""Calls a task only for those commits, changes, snapshots and rows whose result is not kept.

A call's key is a digest of its commit or snapshot, a zero byte, and a name for the item within that. So all
the calls of one commit lie together in the store, and are read at once.
"""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from repomine.execution.calls import Made, is_final
from repomine.execution.context import JobContext
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.pin_facts import SHALLOW
from repomine.model.repo import Snapshot
from repomine.reuse.kept import Kept
from repomine.workflow.columns import Origin


class Reusing:
    def __init__(self, job: JobContext, node: int, call: Callable[[str, Any], Iterable[Made]]) -> None:
        self._job = job
        self._node = node
        self._call = call
        self._unit: tuple[str | None, str | None] | None = None
        self._prefix = b""
        self._kept: dict[bytes, Kept] = {}

    def call(self, label: str, item: Any, origin: Origin) -> Iterable[Made]:
        access = self._job.access
        results = self._job.keeper.of(self._node)
        if (origin.commit, origin.period) != self._unit:
            self._unit = origin.commit, origin.period
            self._prefix = _digest((origin.repo, self._unit)) + b"\0"
            self._kept = results.starting_with(self._prefix)
        key = self._prefix + _name(item, origin)
        if key in self._kept:
            self._job.calls.reused += 1
            access.consulted.update(self._kept[key].facts)
            made: Iterable[Made] = self._kept[key].value
            return made
        made, consulted = access.consulting(self._call, label, item)
        # A call with very many rows has left them on the disk, and is not kept.
        if isinstance(made, list) and is_final(made) and not access.problems:
            facts = frozenset({SHALLOW, *consulted})
            self._kept[key] = Kept(made, facts)
            results.keep(key, made, facts)
            results.save_if_due()
        return made

    def save(self) -> None:
        if self._unit:
            self._job.keeper.of(self._node).save()


def _name(item: Any, origin: Origin) -> bytes:
    """Tells apart all that a task could get within one commit or snapshot."""
    if isinstance(item, Change):
        return _name(item.commit, origin) + bytes([item._window.renames]) + item.path_bytes
    if isinstance(item, Commit):
        return msgspec.msgpack.encode((item._batch.first_parent, item.first_parent, item._batch.bots))
    if isinstance(item, Snapshot):
        return b""
    return _digest((origin.path, item))


def _digest(value: Any) -> bytes:
    return hashlib.blake2b(msgspec.msgpack.encode(value), digest_size=16).digest()
