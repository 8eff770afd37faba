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

from repomine.cache.clone_updater import CloneUpdater, gone
from repomine.cache.folder import HISTORY, Cache, default_cache, parse_size, read_state, using
from repomine.cache.updater import Updater, disk_errors
from repomine.errors import UsageError
from repomine.git import packs, refs
from repomine.git.refs import Need, Refs
from repomine.git.remote import Remote
from repomine.git.store import Store
from repomine.git.throttle import HostThrottle
from repomine.git.transfer import OnProgress
from repomine.sources.source import Login, Shortfall, Source
from repomine.sources.tokens import login_for

__all__ = ["Arrival", "CloneManager", "default_cache", "parse_size", "using"]


class Arrival(NamedTuple):
    """What a fetch gave: the clone's bytes, and how many of them were transferred."""

    size: float
    transferred: float
    miss: bool
    """False when a clone that was there only had to be brought up to date."""
    seconds: float = 0.0
    """Without the start of the lane's process, which would make every link look slow at first."""


class _LocalJob(NamedTuple):
    """Jobs that agree in these read the same local repository at the same pin."""

    location: str
    run: str
    head: str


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
        self.shortfalls: Callable[[], list[Shortfall]] = list
        """Tells what was amiss with the archives of the repository that is open."""
        self._budget = budget
        self._open_clone: Updater | None = None
        self._last_local: dict[_LocalJob, refs.LocalRepository] = {}
        """At most one. A repository's jobs come in a row, so it spares most of them two processes."""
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

    @property
    def has_fetched(self) -> bool:
        """Whether anything has been fetched for the clone that is open."""
        return bool(self._open_clone and self._open_clone.transferred)

    def held(self) -> dict[str, float]:
        """The bytes of each clone, by its key."""
        return {entry.name: entry.size for entry in self.cache.cloned() if entry.kind == "clone"}

    def indexed(self) -> dict[str, float]:
        """The local repositories that were mined here, and so have an index and perhaps results."""
        names = (entry.name for entry in self.cache.entries() if entry.kind == "index")
        sizes = {name: local_size(name) for name in names if os.path.isabs(name)}
        return {name: size for name, size in sizes.items() if size}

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
        progress: OnProgress | None = None,
    ) -> Arrival:
        """Bring the clone to what a job needs, ahead of that job."""
        if source.local:
            return Arrival(size=0, transferred=0, miss=False)
        began = time.monotonic()
        if pin is None and source.refs:
            need = replace(need, listed=tuple(_whole_ids(need, source.refs).values()))
        with self._updater(source, run, login, progress) as clone:
            state, _ = clone.update(need, pin)
            return Arrival(
                size=state.size,
                transferred=clone.transferred,
                miss=clone.miss,
                seconds=time.monotonic() - began,
            )

    @contextmanager
    def open(
        self, source: Source, need: Need, pin: Refs | None, run: str, login: Login | None = None
    ) -> Iterator[tuple[Store, Refs]]:
        """The repository's objects and its pin. Whatever is missing is fetched first."""
        if pin is None and source.refs and not source.archives:
            pin = self._pin_from_manifest(source, source.refs, need, run, login)
        self.grown = None
        self.branch = None
        self.shortfalls = list
        if source.local:
            opening = self._in_place(source, need, pin, run)
        else:
            opening = self._cloned(source, need, pin, run, login)
        with opening as store_and_pin:
            yield store_and_pin

    def _pin_from_manifest(
        self, source: Source, recorded: Refs, need: Need, run: str, login: Login | None
    ) -> Refs:
        """A manifest has only the refs that its own study read. The others are pinned as they are now."""
        # Listed commits are sought again by their whole ids, so that one which is lost fails alone.
        sought = _whole_ids(need, recorded)
        need = replace(need, listed=tuple(sought.values()))
        with self.open(replace(source, refs=None), need, None, run, login) as (_, present):
            others = {name: id for name, id in present.items() if not name.startswith(source.whole)}
        pin = {name: id for name, id in (others | recorded).items() if not name.startswith(refs.LISTED)}
        for id, whole_id in sought.items():
            if refs.LISTED + whole_id in present:
                pin[refs.LISTED + id] = present[refs.LISTED + whole_id]
        return pin

    @contextmanager
    def _cloned(
        self, source: Source, need: Need, pin: Refs | None, run: str, login: Login | None
    ) -> Iterator[tuple[Store, Refs]]:
        with self._updater(source, run, login) as clone:
            state = None if pin is None else clone.ready(need, pin)
            if state is None or pin is None:
                state, pin = clone.update(need, pin)
            with disk_errors():
                store = clone.store(state)
            if not state.level & HISTORY:
                store.hide_cuts()
            store.extend = lambda history, blobs: clone.extend(
                state, store, need | Need(history=history, blobs=blobs), pin
            )
            self.shortfalls = lambda: clone.shortfalls(state, pin)
            self._open_clone = clone
            try:
                yield store, pin
            finally:
                self._open_clone = None
                store.close()
                if clone.transferred:
                    latest = read_state(clone.folder) or state  # The job may have fetched files.
                    self.grown = (latest.size, clone.transferred)

    @contextmanager
    def _in_place(
        self, source: Source, need: Need, pin: Refs | None, run: str
    ) -> Iterator[tuple[Store, Refs]]:
        job = _LocalJob(location=source.location, run=run, head=pin.get("HEAD", "") if pin else "")
        remembered = self._last_local.get(job) if pin else None
        local = remembered or refs.find(source.location, need if pin is None else Need())
        with disk_errors():
            store = Store(local.git_dir, local.object_format, self.cache.root / "views")
        with closing(store):
            if pin is None:
                pin = need.pin(store, local.refs) if local.refs else {}
                self.branch = local.branch
            elif pin and not remembered:
                _check_is_still_there(store, pin, local.refs)
                self._last_local = {job: local}
            yield store, pin

    @contextmanager
    def _updater(
        self, source: Source, run: str, login: Login | None, progress: OnProgress | None = None
    ) -> Iterator[Updater]:
        """The clone's entry, which is kept from being removed meanwhile."""
        clone = self._new_updater(source, run, login, progress)
        try:
            with using(clone.folder):
                yield clone
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # Make room for the next try.
                self.cache.shrink(self.cache.size() / 2, set())
            raise
        finally:
            clone.sweep()

    def _new_updater(
        self, source: Source, run: str, login: Login | None, progress: OnProgress | None
    ) -> Updater:
        if source.archives:
            from repomine.cache.archives.updater import ArchiveUpdater

            return ArchiveUpdater(self.cache, source, run, login, self.stall, self.notice, progress)
        login = login or login_for(source, os.environ)
        remote = Remote(
            url=source.location,
            host=HostThrottle(self.cache.root / "hosts", source.location, run, self.notice),
            stall=self.stall,
            login=(login.user, login.secret) if login else None,
            progress=progress,
        )
        return CloneUpdater(
            self.cache, self.cache.clone_of(source.key), source.key, run, remote, source.revisions
        )


def _whole_ids(need: Need, recorded: Refs) -> dict[str, str]:
    """Each listed id, as far as a manifest has spelled it out."""
    return {id: recorded.get(refs.LISTED + id, id) for id in need.listed}


def _check_is_still_there(store: Store, pin: Refs, present: Refs) -> None:
    """Raise if a local repository has lost a pinned commit. One that a ref names needs no look."""
    unnamed = sorted(set(pin.values()) - set(present.values()))
    absent = store.absent(unnamed) if unnamed else []
    if absent:
        raise gone(absent[0])
