"""The clone cache, as workers use it. Any number of processes may share one."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from repomine.cache.folder import Cache, default_cache, parse_size, read_state, using
from repomine.cache.updater import CloneUpdater, disk_errors, gone
from repomine.errors import UsageError
from repomine.git import packs, refs
from repomine.git.host import HostThrottle
from repomine.git.refs import Need, Refs
from repomine.git.remote import Remote
from repomine.git.store import Store
from repomine.git.transfer import Progress
from repomine.sources.model import Login, Source
from repomine.sources.tokens import login_for

__all__ = ["Arrival", "CloneManager", "default_cache", "parse_size", "using"]


class Arrival(NamedTuple):
    size: float
    transferred: float
    miss: bool
    """False when a clone that was there only had to be brought up to date."""
    seconds: float = 0.0
    """Without the start of the lane's process, which would make every link look slow at first."""


def local_size(path: str) -> int:
    """The bytes of a local repository's objects, bare or not, without starting git."""
    return packs.weight(Path(path, ".git")) or packs.weight(Path(path))


class CloneManager:
    """`pin` is None until a repository's first job has fixed its refs; then exactly those ids are used.

    `run` names one invocation, in which a remote is asked for its refs once. A repository's trouble
    is a `GitError`, and a full disk an `OSError` with `ENOSPC`.
    """

    def __init__(
        self,
        cache: Path,
        budget: float | None = None,
        stall: float = 120,
        notice: Callable[[str, str], None] = lambda topic, text: None,
    ) -> None:
        self.notice = notice
        """Tells the user a text, once for each topic."""
        self.cache = Cache(cache)
        self.stall = stall
        self.grown: tuple[float, float] | None = None
        """The clone's size and the bytes transferred, if anything was fetched while it was last open."""
        self.branch: str | None = None
        """What was checked out in the local repository that was last pinned."""
        self._budget = budget
        self._found: tuple[tuple[str, str, str], refs.Local] | None = None
        try:
            self.cache.clones.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cannot keep the cache in {cache}: {error.strerror}; choose one with --cache"
            ) from None

    @cached_property
    def budget(self) -> float:
        """By default, half of the room that the disk would have without the cache."""
        if self._budget is not None:
            return self._budget
        return (shutil.disk_usage(self.cache.root).free + self.cache.size()) / 2

    def held(self) -> dict[str, float]:
        return {entry.name: entry.size for entry in self.cache.cloned() if entry.kind == "clone"}

    def indexed(self) -> dict[str, float]:
        """The local repositories that were mined here, and so have an index and perhaps results."""
        names = (entry.name for entry in self.cache.entries() if entry.kind == "index")
        return {name: size for name in names if os.path.isabs(name) and (size := local_size(name))}

    def evict(self, keep: set[str]) -> list[str]:
        """Get down to the budget, sparing what any process uses. Returns the keys of the clones that went."""
        return [entry.name for entry in self.cache.shrink(self.budget, keep) if entry.kind == "clone"]

    def fetch(
        self,
        source: Source,
        need: Need,
        pin: Refs | None,
        run: str,
        login: Login | None = None,
        progress: Progress | None = None,
    ) -> Arrival:
        if source.local:
            return Arrival(0, 0, False)
        began = time.monotonic()
        with self._clone(source, run, login, progress) as clone:
            state, _ = clone.update(need, pin)
            return Arrival(state.size, clone.transferred, clone.miss, time.monotonic() - began)

    @contextmanager
    def open(
        self, source: Source, need: Need, pin: Refs | None, run: str, login: Login | None = None
    ) -> Iterator[tuple[Store, Refs]]:
        """The repository's objects and its pin. Whatever is missing is fetched first."""
        if pin is None and source.refs:  # A manifest has only the refs that its own study read.
            with self.open(replace(source, refs=None), need, None, run, login) as (_, now):
                pin = {
                    name: id for name, id in now.items() if not name.startswith(source.whole)
                } | source.refs
        self.grown = self.branch = None
        if source.local:
            with self._in_place(source, need, pin, run) as opened:
                yield opened
            return
        with self._clone(source, run, login) as clone:
            state = None if pin is None else clone.ready(need, pin)
            if state is None or pin is None:
                state, pin = clone.update(need, pin)
            with disk_errors():
                store = clone.store(state)
            try:
                yield store, pin
            finally:
                store.close()
                if clone.transferred:
                    self.grown = (read_state(clone.folder) or state).size, clone.transferred

    @contextmanager
    def _in_place(
        self, source: Source, need: Need, pin: Refs | None, run: str
    ) -> Iterator[tuple[Store, Refs]]:
        # A repository's jobs come in a row, so remembering the last one spares most of them two processes.
        asked = (source.location, run, pin.get("HEAD", "") if pin else "")
        known = self._found[1] if pin and self._found and self._found[0] == asked else None
        local = known or refs.find(source.location, need if pin is None else Need())
        with disk_errors():
            store = Store(local.git_dir, local.object_format, self.cache.root / "views")
        with closing(store):
            if pin is None:
                pin, self.branch = need.pin(store, local.refs) if local.refs else {}, local.branch
            elif pin and not known:
                ids = sorted(set(pin.values()) - set(local.refs.values()))
                for id, found in zip(ids, store.look_up(ids) if ids else (), strict=True):
                    if not found:
                        raise gone(id)
                self._found = asked, local
            yield store, pin

    @contextmanager
    def _clone(
        self, source: Source, run: str, login: Login | None, progress: Progress | None = None
    ) -> Iterator[CloneUpdater]:
        login = login or login_for(source, os.environ)
        host = HostThrottle(self.cache.root / "hosts", source.location, run, self.notice)
        remote = Remote(
            source.location, host, self.stall, (login.user, login.secret) if login else None, progress
        )
        folder = self.cache.clone_of(source.key)
        clone = CloneUpdater(self.cache, folder, source.key, run, remote)
        try:
            with using(folder):
                yield clone
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # Make room for the next try.
                self.cache.shrink(self.cache.size() / 2, set())
            raise
        finally:
            clone.sweep()
