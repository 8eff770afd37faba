"""Fetches the commits and the depth that a job needs into the cached clone of a git repository.

Commits that a user names by id are asked for by id, which also reaches those that only a pull request holds.
An abbreviated id cannot be asked for, and some servers give only what their refs name. Then the history of
all branches and tags is fetched, and if that lacks the commit, the history of all pull requests.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from repomine.cache.folder import BLOBS, HISTORY, Cache, CloneState, read_state
from repomine.cache.updater import Updater
from repomine.git import addressed, history, packs, store
from repomine.git.process import GitError
from repomine.git.refs import ID_LENGTHS, PULLS, Need, Refs
from repomine.git.remote import FetchError, NoHead, NoShallow, Refused, Remote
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
_NO_COMMIT = re.compile(r"bad revision '(?P<id>[0-9a-f]+)'")
"""What git says of a file's id that was fetched as a commit's."""
_IDS_AT_ONCE = 500
"""A request is repeated for each id in it that the server lacks."""


class _ListedRefs(msgspec.Struct, array_like=True):
    """The content of `listed.json`."""

    run: str
    is_complete: bool
    """False if the remote was asked only for its HEAD."""
    refs: Refs


class CloneUpdater(Updater):
    """For a git repository."""

    def __init__(
        self, cache: Cache, folder: Path, key: str, run: str, remote: Remote, revisions: tuple[str, ...] = ()
    ) -> None:
        """`revisions` are those of its `Source`."""
        super().__init__(cache, folder, key, run)
        self.remote = remote
        self._revisions = revisions
        self._depth = 1
        """The generations of commits that a copy without history gets."""

    def store(self, state: CloneState) -> Store:
        objects = super().store(state)

        def fetch(ids: list[str]) -> None:
            try:
                self._add_blobs(state, ids)
            except GitError as error:
                if state.made_by != self.run and _is_about_the_clone(error):
                    raise objects.damage(str(error)) from None
                raise

        if not state.level & BLOBS:
            objects.fetch = fetch
        return objects

    def update(self, need: Need, pin: Refs | None) -> tuple[CloneState, Refs]:
        self._depth = 2 if need.listed else 1
        with self._writing():
            if pin is None:
                state, pin = self._update_as_addressed(need)
            else:
                ids = set(pin.values())
                state = self._extended(self._sound(need), ids) or self._copy(need, ids)
            self._save(state)
            return state, pin

    def _update_as_addressed(self, need: Need) -> tuple[CloneState, Refs]:
        listed = self._listed(need | Need(branches=True)) if self._revisions else {}
        revision = addressed.revision(listed, self._revisions) if listed else None
        if revision is None:
            return self._update_and_pin(need)
        state, pin = self._update_and_pin(need | Need(revisions=(revision,)))
        with closing(self.store(state)) as objects:
            return state, addressed.as_head(objects, pin, revision)

    def _update_and_pin(self, need: Need) -> tuple[CloneState, Refs]:
        if any(len(id) not in ID_LENGTHS for id in need.listed):
            need |= Need(history=True)
        listed = self._listed(need)
        ids = set(need.select(listed).values())
        state = self._sound(need)
        if state and state.level & HISTORY and (self._git_dir(state) / "shallow").exists():
            state.tips = set()  # The remote was shallow itself, and may have more by now.
        state = self._extended(state, ids)
        if state:
            # Pinning reads tags and commits, so it can be the first to meet damage.
            try:
                state = self._with_named_commits(state, need, listed)
                pin = self._pin(state, need, listed)
                if not self._must_be_replaced(state):
                    return state, pin
            except GitError:
                if not self._must_be_replaced(state):
                    raise
        state = self._with_named_commits(self._copy(need, ids), need, listed)
        return state, self._pin(state, need, listed)

    def _with_named_commits(self, state: CloneState, need: Need, listed: Refs) -> CloneState:
        """Add those of the commits that `need` names by id which the remote has."""
        if not listed:
            return state
        length = len(listed["HEAD"])
        named = need.ids(listed)
        whole = {id for id in named if len(id) == length}
        abbreviated = {id for id in named if len(id) < length}
        unsettled = abbreviated if self._fetch_by_id(state, whole, listed["HEAD"]) else abbreviated | whole
        if not unsettled:
            return state
        at_hand = {*need.select(listed).values(), *(whole & state.tips)}
        for further in ((), PULLS):
            ids = at_hand | set(self.remote.list_refs(further).values())
            extended = self._extended(state, ids) if state.level & HISTORY else None
            state = extended or self._copy(need | Need(history=True), ids)
            with closing(self.store(state)) as objects:
                if all(objects.commits_of(sorted(unsettled))):
                    break
        return state

    def _fetch_by_id(self, state: CloneState, ids: set[str], head: str) -> bool:
        """Fetch those that the remote has. False if it may have more than it gives in this way."""
        wanted = sorted(ids - state.tips)
        if wanted and state.level & HISTORY:
            wanted = self._absent(state, set(wanted))
        gives_any_id = False
        for start in range(0, len(wanted), _IDS_AT_ONCE):
            some = set(wanted[start : start + _IDS_AT_ONCE])
            while some:
                try:
                    with self._transferring(state):
                        self._fetch_at_level(state, sorted(some))
                except NoShallow:
                    return False
                except Refused as refusal:
                    gives_any_id = gives_any_id or self._gives_any_id(state, head)
                    if not (gives_any_id and some & refusal.ids):
                        return False
                    some -= refusal.ids
                except FetchError as error:
                    no_commit = _NO_COMMIT.search(str(error))
                    if not (no_commit and no_commit["id"] in some):
                        raise
                    some.remove(no_commit["id"])
                else:
                    state.tips |= some
                    break
        return True

    def _gives_any_id(self, state: CloneState, head: str) -> bool:
        """Whether a refusal means that the remote lacks a commit. It is asked for one that it must have."""
        with closing(self.store(state)) as objects:
            parents = history.recorded_parents(objects, head)
        if not parents:
            return False
        with tempfile.TemporaryDirectory(".git", dir=self.folder) as empty:
            store.create(Path(empty), state.object_format)
            try:
                self.remote.fetch(Path(empty), parents[:1], history=False, blobs=False)
            except (NoShallow, Refused):
                return False
        return True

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

    def _listed(self, need: Need) -> Refs:
        """The remote's refs, asked for once in a run."""
        file = self.folder / "listed.json"
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            listing = msgspec.json.decode(file.read_bytes(), type=_ListedRefs)
            if listing.run == self.run and (listing.is_complete or not need.beyond_head):
                return listing.refs
        head = None if need.beyond_head else self._follow_head(need)
        if head:
            listing = _ListedRefs(run=self.run, is_complete=False, refs={"HEAD": head})
        else:
            listing = _ListedRefs(run=self.run, is_complete=True, refs=self.remote.list_refs(need.pull_refs))
        file.write_bytes(msgspec.json.encode(listing))
        return listing.refs

    def _follow_head(self, need: Need) -> str | None:
        """Fetch HEAD by name, if that works. A listing would bring a line for every pull request too."""
        state = self._sound(need) or self._blank(need, "sha1")
        try:
            self._fetch(state, {"HEAD"})
            head = self.remote.fetched_head(self._git_dir(state))
        except GitError as error:
            if isinstance(error, NoHead | NoShallow | Refused) or _is_about_the_clone(error):
                return None
            raise
        state.tips.discard("HEAD")
        state.tips.add(head)
        self._save(state)
        return head

    def _extended(self, state: CloneState | None, ids: set[str]) -> CloneState | None:
        """Add to the present copy, if there is one. None means that it takes a new one."""
        if state is None or (ids and _object_format(ids) != state.object_format):
            return None
        try:
            self._fetch(state, ids)
            return None if self._absent(state, ids) else state
        except (NoShallow, Refused):
            if state.level & HISTORY:  # Otherwise a copy with the whole history may still be had.
                raise
        except GitError as error:
            if not _is_about_the_clone(error):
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

    def _fetch(self, state: CloneState, ids: set[str]) -> None:
        """Add these commits or tags to a copy, with all that its level promises."""
        missing = sorted(ids - state.tips)
        if not missing:
            return
        with self._transferring(state):
            try:
                has_blobs = self._fetch_at_level(state, missing)
            except Refused:
                if not state.level & HISTORY:
                    raise
                # Some servers give only what their refs name now. The pinned commits may lie behind those.
                for further in ((), PULLS):
                    named = sorted(set(self.remote.list_refs(further).values()))
                    has_blobs = bool(named) and self._fetch_at_level(state, named)
                    absent = self._absent(state, ids)
                    if not absent:
                        break
                else:
                    raise gone(absent[0]) from None
        is_first_fetch = self.miss and not state.tips
        if has_blobs and is_first_fetch:  # A server without filters sends the files unasked.
            state.level |= BLOBS
        state.tips.update(missing)

    def _fetch_at_level(self, state: CloneState, ids: list[str]) -> bool:
        """Says whether their blobs came too."""
        return self.remote.fetch(
            self._git_dir(state),
            ids,
            history=bool(state.level & HISTORY),
            blobs=bool(state.level & BLOBS),
            depth=self._depth,
        )

    def _absent(self, state: CloneState, ids: set[str]) -> list[str]:
        with closing(self.store(state)) as objects:
            return objects.absent(sorted(ids))

    def _add_blobs(self, state: CloneState, ids: list[str]) -> None:
        with self._writing():
            absent = self._absent(state, set(ids))  # Another slot may have fetched them while we waited.
            if absent:
                with self._transferring(state):
                    self._fetch_blobs(state, absent)
            # Saving notes the new size. Another slot may have changed the state, so ours is not the one.
            current = read_state(self.folder)
            if current:
                self._save(current)

    def _fetch_blobs(self, state: CloneState, ids: list[str]) -> None:
        try:
            self.remote.fetch_blobs(self._git_dir(state), ids)
        except Refused:
            # The server gives files only with their commits. Readers stay with this copy.
            whole = self._copy(Need(blobs=True, history=bool(state.level & HISTORY)), state.tips)
            packs.adopt(self._git_dir(state), self._git_dir(whole))
            self._save(whole)

    @contextmanager
    def _transferring(self, state: CloneState) -> Iterator[None]:
        """Count what arrives in a copy meanwhile, and tidy its packs afterwards."""
        git_dir = self._git_dir(state)
        before = packs.weight(git_dir)
        yield
        self.transferred += max(0, packs.weight(git_dir) - before)
        with closing(self.store(state)) as objects:
            packs.tidy(git_dir, objects)


def gone(id: str) -> FetchError:
    return FetchError(f"the pinned commit {id} is no longer in the repository: its history was rewritten")


def _is_about_the_clone(error: GitError) -> bool:
    return bool(_BROKEN.search(str(error)))


def _object_format(ids: set[str]) -> str:
    return "sha256" if any(len(id) == 64 for id in ids) else "sha1"
