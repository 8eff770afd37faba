"""The repository that a slot has open. Tiny jobs that are queued in a row share one opening, with its gits.

An open clone cannot be evicted. So it stays open only while another of its jobs is queued, and the worker
says when none has come after all. One that a job has found damaged, or has fetched for, is opened anew.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple

from repomine.cache.manager import CloneManager
from repomine.git.refs import Refs
from repomine.git.store import Store
from repomine.runtime.protocol import JobSpec
from repomine.sources.source import Login

_LONGEST = 1.0
"""Seconds after which no further job shares an opening, since a git keeps all commits that it has read."""


class _Opening(NamedTuple):
    spec: JobSpec
    """Of the first job that used it."""
    store: Store
    pin: Refs
    began: float
    closing: ExitStack

    def serves(self, spec: JobSpec) -> bool:
        first = self.spec
        return spec.pin == self.pin and spec.source == first.source and spec.need == first.need


class OpenRepository:
    """`paused` stops the clock of a task's call, for which a fetch must not count."""

    def __init__(
        self, clones: CloneManager, run: str, paused: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._clones = clones
        self._run = run
        self._paused = paused
        self._kept: _Opening | None = None

    @contextmanager
    def of(self, spec: JobSpec, login: Login | None, is_followed: bool) -> Iterator[tuple[Store, Refs]]:
        """For one job, which `is_followed` if another of its repository is queued."""
        if self._kept and not self._kept.serves(spec):
            self.close()
        opening = self._kept or self._open(spec, login)
        self._kept = None
        with opening.closing:
            yield opening.store, opening.pin
            is_young = time.monotonic() - opening.began < _LONGEST
            is_as_opened = not (opening.store.damaged or self._clones.has_fetched)
            if is_followed and spec.range is not None and is_young and is_as_opened:
                self._kept = opening._replace(closing=opening.closing.pop_all())

    def close(self) -> None:
        kept = self._kept
        self._kept = None
        if kept:
            kept.closing.close()

    def _open(self, spec: JobSpec, login: Login | None) -> _Opening:
        closing = ExitStack()
        store, pin = closing.enter_context(
            self._clones.open(spec.source, spec.need, spec.pin, self._run, login)
        )
        if store.fetch:
            store.fetch = self._off_the_clock(store.fetch)
        store.extend = self._off_the_clock(store.extend)
        return _Opening(spec, store, pin, time.monotonic(), closing)

    def _off_the_clock(self, transfer: Callable[..., None]) -> Callable[..., None]:
        def pausing(*arguments: Any) -> None:
            with self._paused():
                transfer(*arguments)

        return pausing
