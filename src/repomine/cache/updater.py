"""How an entry of the cache is changed while others read it, whatever its source.

A clone's entry in the cache holds:

    state.json      the `CloneState`, which names the present copy and says what that holds
    XXXXXXXX.git/   a copy: a bare repository. A file `damaged` in it says that a reader has met damage
    listed.json     the remote's refs, as one run was told them
    writer          the lock under which all of this is changed
    unfinished      there while a writer works, so the next one knows of a kill and clears the debris

A copy only ever gains objects, so it can be read while it is extended. Where extending will not do, because
the copy is too shallow or is damaged, a new one is made beside it. The old one stays for its readers until
nobody uses the entry.
"""

import errno
import fcntl
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from repomine.cache.folder import BLOBS, HISTORY, Cache, CloneState, locked, measure, read_state
from repomine.git import packs, store
from repomine.git.process import GitError
from repomine.git.refs import Need, Refs
from repomine.git.remote import FULL_DISK
from repomine.git.store import Store
from repomine.sources.source import Shortfall


class Updater(ABC):
    """One entry, for a caller that is `using` it. Writers take turns; readers never wait for them."""

    def __init__(self, cache: Cache, folder: Path, key: str, run: str) -> None:
        self.cache = cache
        self.folder = folder
        self.key = key
        self.run = run
        self.transferred = 0
        self.miss = False
        """Whether a new copy had to be made."""

    @abstractmethod
    def update(self, need: Need, pin: Refs | None) -> tuple[CloneState, Refs]:
        """Fetch what is missing. Without a `pin`, one is made from the source as it is now."""

    def shortfalls(self, state: CloneState, pin: Refs) -> list[Shortfall]:
        """What the pinned commits lack of their source."""
        return []

    def ready(self, need: Need, pin: Refs) -> CloneState | None:
        """The clone's state, if it already has everything."""
        state = self._sound(need)
        return state if state and state.tips.issuperset(pin.values()) else None

    def extend(self, state: CloneState, objects: Store, need: Need, pin: Refs) -> None:
        """Give a copy that is being read all that a greater need asks for.

        That takes a new copy. The reader stays with its own, which is given the new one's packs.
        """
        if state.level >= _level(need):
            return
        deeper, _ = self.update(need, pin)
        with self._writing():
            packs.adopt(self._git_dir(state), self._git_dir(deeper))
        state.level = deeper.level
        if deeper.level & HISTORY:
            objects.show_history(cuts=self._git_dir(deeper) / "shallow")

    def store(self, state: CloneState) -> Store:
        """The copy's objects. Whoever meets damage in them marks the copy, so that it is replaced."""

        def mark_damaged() -> None:
            with suppress(OSError):
                (self._git_dir(state) / "damaged").touch()

        return Store(
            git_dir=self._git_dir(state),
            object_format=state.object_format,
            views=self.cache.root / "views",
            on_damage=mark_damaged,
        )

    def sweep(self) -> None:
        """Once nobody uses the entry, drop the copies that were replaced or never finished."""
        with suppress(OSError):
            copies = list(self.folder.glob("*.git"))
            if len(copies) == 1 and (self.folder / "state.json").exists():
                return
            with locked(self.folder / "lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                state = read_state(self.folder)
                if state is None:
                    self.cache.discard(self.folder)
                    return
                for copy in copies:
                    if copy.name != state.copy:
                        shutil.rmtree(copy)

    def _git_dir(self, state: CloneState) -> Path:
        return self.folder / state.copy

    def _sound(self, need: Need) -> CloneState | None:
        """The state of the present copy, if that is deep enough and not known to be damaged."""
        state = read_state(self.folder)
        if state is None or state.level < _level(need):
            return None
        if not (self._git_dir(state) / "HEAD").exists() or self._must_be_replaced(state):
            return None
        return state

    def _must_be_replaced(self, state: CloneState) -> bool:
        # Damage in a copy that this run has made lies with the remote, and fetching again would not end.
        return state.made_by != self.run and (self._git_dir(state) / "damaged").exists()

    def _blank(self, need: Need, object_format: str) -> CloneState:
        """Make an empty copy. Its level is never below that of the copy which it replaces."""
        before = read_state(self.folder)
        level = max(_level(need), before.level if before else 0)
        if need.blobs:
            level |= BLOBS
        state = CloneState(
            key=self.key,
            copy=f"{uuid.uuid4().hex[:8]}.git",
            made_by=self.run,
            object_format=object_format,
            level=level,
        )
        store.create(self._git_dir(state), object_format)
        self.miss = True
        return state

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with locked(self.folder / "writer"), disk_errors():
            unfinished = self.folder / "unfinished"
            if unfinished.exists():
                for copy in self.folder.glob("*.git"):
                    packs.clear_debris(copy)
            unfinished.touch()
            yield
            unfinished.unlink()

    def _save(self, state: CloneState) -> None:
        before = read_state(self.folder)
        state.size = measure(self._git_dir(state))
        self.cache.grow(state.size - (before.size if before else 0))
        draft = self.folder / "state.new"
        draft.write_bytes(msgspec.json.encode(state))
        draft.replace(self.folder / "state.json")


@contextmanager
def disk_errors() -> Iterator[None]:
    """Tell a full disk, which is this machine's trouble, from the repository's."""
    try:
        yield
    except GitError as error:
        own_complaints = (part for part in str(error).split("; ") if "remote:" not in part)
        if any(map(FULL_DISK.search, own_complaints)):
            raise OSError(errno.ENOSPC, "the disk of the clone cache is full") from None
        raise


def _level(need: Need) -> int:
    level = 0
    if need.history or need.revisions:  # A revision such as `main~3` is found by walking.
        level |= HISTORY
    if need.blobs:
        level |= BLOBS
    return level
