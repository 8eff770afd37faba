"""Brings one cached clone to the commits and the depth that a job needs."""

import errno
import fcntl
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from repomine.cache.folder import BLOBS, HISTORY, Cache, CloneState, locked, measure, read_state
from repomine.git import history, packs, store
from repomine.git.process import GitError
from repomine.git.refs import Need, Refs
from repomine.git.remote import FULL_DISK, FetchError, NoHead, NoShallow, Refused, Remote
from repomine.git.store import Store

_BROKEN = re.compile(
    # Objects and packs that cannot be read.
    r"corrupt|(bad|invalid) object|inflate|packfile|index file|pack index|unable to (read|parse)"
    # Objects that should be there and are not.
    r"|necessary objects|unresolved delta|could not read [0-9a-f]|from promisor remote"
    # The clone's own files.
    r"|not a git repo|bad (\w+ )?config|repo(sitory)? (version|extension)|extensions\."
    r"|(bad|invalid) shallow|packed-refs|cannot lock"
)
"""Complaints that can come from the clone's own state, and so may be cured by a new copy."""


class CloneUpdater:
    """One entry, for a caller that is `using` it. Writers take turns; readers never wait for them."""

    def __init__(self, cache: Cache, folder: Path, key: str, run: str, remote: Remote) -> None:
        self.cache, self.folder, self.key, self.run, self.remote = cache, folder, key, run, remote
        self.transferred = 0
        self.miss = False

    def ready(self, need: Need, pin: Refs) -> CloneState | None:
        """The clone's state, if it already has everything."""
        state = self._sound(need)
        return state if state and state.tips.issuperset(pin.values()) else None

    def update(self, need: Need, pin: Refs | None) -> tuple[CloneState, Refs]:
        with self._writing():
            listed = self._listed(need) if pin is None else pin
            ids = set((need.select(listed) if pin is None else pin).values())
            state = self._sound(need)
            if state and pin is None and state.level & HISTORY and self._is_shallow(state):
                state.tips = set()  # The remote was shallow itself, and may have more by now.
            if state and self._extend(state, ids):
                try:
                    pinned = self._pin(state, need, listed) if pin is None else pin
                except GitError:
                    if not self._must_be_replaced(state):
                        raise
                if not self._must_be_replaced(state):
                    self._save(state)
                    return state, pinned
            state = self._copy(need, ids)
            pinned = self._pin(state, need, listed) if pin is None else pin
            self._save(state)
            return state, pinned

    def store(self, state: CloneState) -> Store:
        """The copy's objects. Whoever meets damage in them marks the copy, so that it is replaced."""
        git_dir = self.folder / state.copy

        def fetch(ids: list[str]) -> None:
            try:
                self._add_blobs(state, ids)
            except GitError as error:
                if state.made_by != self.run and _BROKEN.search(str(error)):
                    raise objects.damage(str(error)) from None
                raise

        def mark_damaged() -> None:
            with suppress(OSError):
                (git_dir / "damaged").touch()

        views = self.cache.root / "views"
        objects = Store(
            git_dir, state.object_format, views, None if state.level & BLOBS else fetch, mark_damaged
        )
        return objects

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

    def _sound(self, need: Need) -> CloneState | None:
        state = read_state(self.folder)
        if state is None or state.level < _level(need) or not (self.folder / state.copy / "HEAD").exists():
            return None
        return None if self._must_be_replaced(state) else state

    def _must_be_replaced(self, state: CloneState) -> bool:
        # Damage in a copy that this run has made lies with the remote, and fetching again would not end.
        return state.made_by != self.run and (self.folder / state.copy / "damaged").exists()

    def _pin(self, state: CloneState, need: Need, listed: Refs) -> Refs:
        if not listed:
            return {}
        with closing(self.store(state)) as objects:
            pin = need.pin(objects, listed)
            if state.made_by != self.run and not pin.keys() >= set(need.revisions):
                # Either the remote has no such revision, or the copy has lost a commit, which raises here.
                history.check(objects, list(pin.values()))
        state.tips.update(pin.values())
        return pin

    def _is_shallow(self, state: CloneState) -> bool:
        return (self.folder / state.copy / "shallow").exists()

    def _listed(self, need: Need) -> Refs:
        """The remote's refs, asked for once in a run."""
        note, everything = self.folder / "listed.json", bool(need.tags or need.branches or need.revisions)
        with suppress(FileNotFoundError, msgspec.DecodeError):
            run, complete, refs = msgspec.json.decode(note.read_bytes(), type=tuple[str, bool, Refs])
            if run == self.run and complete >= everything:
                return refs
        head = None if everything else self._follow_head(need)
        refs = {"HEAD": head} if head else self.remote.list_refs()
        note.write_bytes(msgspec.json.encode((self.run, not head, refs)))
        return refs

    def _follow_head(self, need: Need) -> str | None:
        """Fetch HEAD by name, if that works. A listing would bring a line for every pull request too."""
        state = self._sound(need) or self._blank(need, "sha1")
        try:
            self._fetch(state, {"HEAD"})
            head = self.remote.fetched_head(self.folder / state.copy)
        except GitError as error:
            if isinstance(error, NoHead | NoShallow | Refused) or _BROKEN.search(str(error)):
                return None
            raise
        state.tips = state.tips - {"HEAD"} | {head}
        self._save(state)
        return head

    def _extend(self, state: CloneState, ids: set[str]) -> CloneState | None:
        """Add to the present copy. None means that it takes a new one."""
        if ids and _object_format(ids) != state.object_format:
            return None
        try:
            self._fetch(state, ids)
            return None if self._absent(state, ids) else state
        except (NoShallow, Refused):
            if state.level & HISTORY:
                raise
        except GitError as error:
            if not _BROKEN.search(str(error)):
                raise
        return None

    def _copy(self, need: Need, ids: set[str]) -> CloneState:
        """Fetch into a new copy. Going deeper would transfer nearly everything again anyway."""
        state = self._blank(need, _object_format(ids))
        try:
            self._fetch(state, ids)
        except NoShallow:
            state.level = HISTORY | BLOBS
            self._fetch(state, ids)
        except Refused:
            state.level |= HISTORY
            self._fetch(state, ids)
        return state

    def _blank(self, need: Need, object_format: str) -> CloneState:
        before = read_state(self.folder)
        level = max(_level(need), before.level if before else 0) | BLOBS * need.blobs
        state = CloneState(self.key, f"{uuid.uuid4().hex[:8]}.git", self.run, object_format, level)
        store.create(self.folder / state.copy, state.object_format)
        self.miss = True
        return state

    def _fetch(self, state: CloneState, ids: set[str]) -> None:
        if not (missing := sorted(ids - state.tips)):
            return
        git_dir, history, blobs = self.folder / state.copy, state.level >= HISTORY, bool(state.level & BLOBS)
        with self._counting(state):
            try:
                whole = self.remote.fetch(git_dir, missing, history=history, blobs=blobs)
            except Refused:
                if not history:
                    raise
                # Some servers give only what their refs name now. The pinned commits may lie behind those.
                named = sorted(set(self.remote.list_refs().values()))
                whole = bool(named) and self.remote.fetch(git_dir, named, history=True, blobs=blobs)
                if absent := self._absent(state, ids):
                    raise gone(absent[0]) from None
        if whole and not state.tips and self.miss:
            state.level |= BLOBS
        state.tips.update(missing)

    def _absent(self, state: CloneState, ids: set[str]) -> list[str]:
        with closing(self.store(state)) as objects:
            asked = sorted(ids)
            return [id for id, found in zip(asked, objects.look_up(asked), strict=True) if not found]

    def _add_blobs(self, state: CloneState, ids: list[str]) -> None:
        git_dir = self.folder / state.copy
        with self._writing():
            # Another slot may have fetched them while we waited.
            if absent := self._absent(state, set(ids)):
                with self._counting(state):
                    try:
                        self.remote.fetch_blobs(git_dir, absent)
                    except Refused:
                        # The server gives files only with their commits. Readers stay with this copy.
                        whole = self._copy(Need(blobs=True, history=state.level >= HISTORY), state.tips)
                        packs.adopt(git_dir, self.folder / whole.copy)
                        self._save(whole)
            if current := read_state(self.folder):
                self._save(current)

    @contextmanager
    def _counting(self, state: CloneState) -> Iterator[None]:
        git_dir = self.folder / state.copy
        before = packs.weight(git_dir)
        yield
        self.transferred += max(0, packs.weight(git_dir) - before)
        with closing(self.store(state)) as objects:
            packs.tidy(git_dir, objects)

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
        state.size = measure(self.folder / state.copy)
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
        if any(FULL_DISK.search(part) and "remote:" not in part for part in str(error).split("; ")):
            raise OSError(errno.ENOSPC, "the disk of the clone cache is full") from None
        raise


def gone(id: str) -> FetchError:
    return FetchError(f"the pinned commit {id} is no longer in the repository: its history was rewritten")


def _level(need: Need) -> int:
    return HISTORY * need.history | BLOBS * need.blobs


def _object_format(ids: set[str]) -> str:
    return "sha256" if any(len(id) == 64 for id in ids) else "sha1"
