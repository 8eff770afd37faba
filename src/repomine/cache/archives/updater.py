"""Brings the cached clone of one archive, or of a project's versions, to what a job needs.

Beside its objects, a copy holds two kinds of record as JSON, which are written after the objects:

    archives/DIGEST     the `ArchiveTree` of the archive with this SHA-256
    archives/at-HASH    the last `_Sighting` of one version at one address

Commits cost next to nothing, so they are made anew from the trees whenever a pin is made or is not there
yet. A pin has each archive's digest. A worker that lacks one of them fetches the archive, and refuses it if
it has another. A version that a pin lacks stays out.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from repomine.cache.archives import files
from repomine.cache.archives.archive_tree import ArchiveTree, write_tree
from repomine.cache.archives.commits import write_commits
from repomine.cache.archives.zip_and_tar import ArchiveError, members_of
from repomine.cache.folder import Cache, CloneState
from repomine.cache.updater import Updater
from repomine.git import packs
from repomine.git.pack_writer import PackWriter
from repomine.git.process import GitError, LimitError
from repomine.git.refs import ARCHIVES, TAGS, Need, Refs, archive_digests
from repomine.git.remote import FetchError
from repomine.git.throttle import HostThrottle
from repomine.git.transfer import OnProgress
from repomine.sources.source import Archive, Login, Shortfall, Source

if TYPE_CHECKING:
    from repomine.cache.archives.download import Downloader

_EVERYTHING = Need(history=True, blobs=True)

_Record = TypeVar("_Record")


class _Sighting(msgspec.Struct):
    run: str = ""
    """The last one that looked. A run looks once."""
    digest: str | None = None
    stamp: str | None = None
    trouble: str | None = None
    """Why that run got no archive. `digest` is then of what an earlier run got, if that may stand in."""
    is_lasting: bool = False
    """Whether the trouble lies in the archive itself."""


class ArchiveUpdater(Updater):
    def __init__(
        self,
        cache: Cache,
        source: Source,
        run: str,
        login: Login | None,
        stall: float,
        notice: Callable[[str, str], None],
        progress: OnProgress | None,
    ) -> None:
        super().__init__(cache, cache.clone_of(source.key), source.key, run)
        self._source = source
        self._secret_addresses = login.addresses if login else {}
        self._stall = stall
        self._notice = notice
        self._progress = progress
        self._downloader: Downloader | None = None
        self._objects: set[bytes] | None = None
        """The ids in the copy, once they were needed."""

    def update(self, need: Need, pin: Refs | None) -> tuple[CloneState, Refs]:
        with self._writing():
            state = self._sound(_EVERYTHING)
            if state:
                try:
                    updated = self._update(state, need, pin)
                    if not self._must_be_replaced(state):
                        return state, updated
                except GitError:
                    if not self._must_be_replaced(state):
                        raise
            state = self._blank(_EVERYTHING, "sha1")
            return state, self._update(state, need, pin)

    def shortfalls(self, state: CloneState, pin: Refs) -> list[Shortfall]:
        digests = archive_digests(pin)
        found = []
        for archive in self._source.archives:
            about = f"version {archive.tag} ({archive.location})" if archive.tag else "the archive"
            sighting = self._sighting(state, archive)
            trouble = sighting.trouble if sighting.run == self.run else None
            if archive.tag not in digests:
                cause = trouble or "it was missing when the history was pinned"
                found.append(Shortfall(f"{about} is left out: {cause}", is_lasting=sighting.is_lasting))
                continue
            if trouble:
                found.append(Shortfall(f"{about} is mined as the cache has it: {trouble}", lacks_rows=False))
            tree = self._tree(state, digests[archive.tag])
            for flaw in tree.flaws if tree else ():
                found.append(Shortfall(f"in {about}, {flaw}", is_lasting=True))
        return found

    def _update(self, state: CloneState, need: Need, pin: Refs | None) -> Refs:
        self._objects = None
        fixed = pin or self._source.refs
        try:
            digests = self._gather(state, archive_digests(fixed) if fixed else None)
            trees = {archive: self._tree(state, digest) for archive, digest in digests.items()}
            with self._pack(state) as pack:
                refs = write_commits({archive: read for archive, read in trees.items() if read}, pack)
            if fixed and fixed.get("HEAD") != refs.get("HEAD"):
                raise GitError("its versions or their dates are not those that were pinned")
            with closing(self.store(state)) as objects:
                packs.tidy(self._git_dir(state), objects)
                if pin is None:
                    pin = need.pin(objects, refs)
                    for archive, digest in digests.items():
                        commit = refs[TAGS + archive.tag if archive.tag else "HEAD"]
                        pin[f"{ARCHIVES}{digest}/{archive.tag}"] = commit
            state.tips.update(refs.values(), pin.values())
            return pin
        finally:
            if self._downloader:
                self._downloader.close()
                self._downloader = None
            if packs.weight(
                self._git_dir(state)
            ):  # What came before a failure or a stop need not come again.
                self._save(state)

    def _gather(self, state: CloneState, pinned: dict[str, str] | None) -> dict[Archive, str]:
        """Put the archives' trees into the copy, and give their digests. Without a pin, some may fail."""
        archives = [archive for archive in self._source.archives if pinned is None or archive.tag in pinned]
        digests = {}
        failed = []
        for done, archive in enumerate(archives):
            wanted = pinned[archive.tag] if pinned else None
            if wanted and self._tree(state, wanted):
                digests[archive] = wanted
                continue
            sighting = self._look(state, archive, self._reporter(done, len(archives)))
            if wanted and sighting.digest != wanted:
                raise _error(archive, sighting, wanted)
            if sighting.digest:
                digests[archive] = sighting.digest
            if sighting.trouble:
                failed.append(_error(archive, sighting))
        if failed and len(failed) == len(archives):
            raise failed[0]
        return digests

    def _reporter(self, done: int, count: int) -> OnProgress:
        """For the next archive, after `done` of `count`. Each is taken to be as large as the others."""
        before = self.transferred

        def report(received: float, share: float) -> None:
            if self._progress:
                self._progress(before + received, (done + share) / count)

        return report

    def _look(self, state: CloneState, archive: Archive, progress: OnProgress) -> _Sighting:
        """Find out what is at an archive's address now, and take it in."""
        last = self._sighting(state, archive)
        if last.digest and not self._tree(state, last.digest):
            last = _Sighting()
        if last.run == self.run:
            return last
        sighting = _Sighting(run=self.run, digest=last.digest, stamp=last.stamp)
        try:
            with ExitStack() as stack:
                arrived = stack.enter_context(self._get(archive, last.stamp, progress))
                if arrived:
                    self.transferred += arrived.size
                    tree = self._tree(state, arrived.digest) or self._take_in(state, arrived)
                    stack.close()  # A file may turn out to have changed meanwhile.
                    self._write(self._record(state, arrived.digest), tree)
                    sighting = _Sighting(run=self.run, digest=arrived.digest, stamp=arrived.stamp)
        except FetchError as error:
            sighting.trouble = str(error)
        except (ArchiveError, LimitError) as error:
            sighting = _Sighting(run=self.run, trouble=str(error), is_lasting=True)
        self._write(self._sighting_file(state, archive), sighting)
        return sighting

    def _get(
        self, archive: Archive, stamp: str | None, progress: OnProgress
    ) -> AbstractContextManager[files.Arrived | None]:
        if archive.is_file:
            return files.read_in_place(archive.location, stamp)
        if self._downloader is None:
            from repomine.cache.archives.download import Downloader

            def throttle(url: str) -> HostThrottle:
                return HostThrottle(self.cache.root / "hosts", url, self.run, self._notice)

            self._downloader = Downloader(self.folder, throttle, self._stall)
        return self._downloader.get(
            self._secret_addresses.get(archive.tag, archive.location), stamp, progress
        )

    def _take_in(self, state: CloneState, arrived: files.Arrived) -> ArchiveTree:
        with self._pack(state) as pack, members_of(arrived.file, arrived.size) as members:
            tree = write_tree(members, pack)
        if not (self.folder / "state.json").exists():  # Without it, a kill would cost all that has come.
            self._save(state)
        if tree.has_git_folder:
            self._notice(
                "git folder in an archive",
                f"{self._source.name} holds a .git, which is left out. "
                "To mine that history, unpack the archive.",
            )
        return tree

    @contextmanager
    def _pack(self, state: CloneState) -> Iterator[PackWriter]:
        if self._objects is None:
            self._objects = self._objects_in(state)
        with closing(PackWriter(self._git_dir(state), self._objects)) as pack:
            yield pack
            pack.finish()

    def _objects_in(self, state: CloneState) -> set[bytes]:
        if not packs.weight(self._git_dir(state)):
            return set()
        with closing(self.store(state)) as objects:
            listing = objects.run(
                "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"
            )
        return set(map(bytes.fromhex, listing.decode().split()))

    def _tree(self, state: CloneState, digest: str) -> ArchiveTree | None:
        return self._read(self._record(state, digest), ArchiveTree)

    def _sighting(self, state: CloneState, archive: Archive) -> _Sighting:
        return self._read(self._sighting_file(state, archive), _Sighting) or _Sighting()

    def _sighting_file(self, state: CloneState, archive: Archive) -> Path:
        place = hashlib.sha256(f"{archive.tag} {archive.location}".encode()).hexdigest()
        return self._record(state, f"at-{place[:32]}")

    def _record(self, state: CloneState, name: str) -> Path:
        return self._git_dir(state) / "archives" / name

    @staticmethod
    def _read(file: Path, kind: type[_Record]) -> _Record | None:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(file.read_bytes(), type=kind)
        return None

    @staticmethod
    def _write(file: Path, record: ArchiveTree | _Sighting) -> None:
        file.parent.mkdir(exist_ok=True)
        draft = file.with_name("draft")
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(file)


def _error(archive: Archive, sighting: _Sighting, wanted: str | None = None) -> GitError:
    """Why a sighting is of no use. A `FetchError` lets another machine try."""
    cause = sighting.trouble or (
        f"the archive has changed since it was pinned: its SHA-256 was {wanted}, and is {sighting.digest}"
    )
    about = f"version {archive.tag} ({archive.location}): " if archive.tag else ""
    is_hopeless = sighting.is_lasting and not wanted
    return ArchiveError(about + cause) if is_hopeless else FetchError(about + cause)
