"""One commit's regular files by path, without their content."""

from collections.abc import Callable, Iterable

from repomine.git.diffs import EXECUTABLE, REGULAR, Diff
from repomine.git.process import text
from repomine.history import changes
from repomine.history.reader import sure
from repomine.model.access import Access
from repomine.model.batch import Batch, Window
from repomine.model.blob import File
from repomine.model.blob_reader import BlobReader
from repomine.model.directory import Content


class Listing:
    """It can be brought from a commit to a child by their difference, which costs far less than a new one.

    commit: the id of the commit that it shows, or None for what came before a first commit.
    """

    def __init__(self, access: Access, commit: str | None) -> None:
        self.commit = commit
        self.off_the_clock = access.off_the_clock
        """Wraps work on the whole listing that serves many calls, and must not count toward one's time."""
        self.access = access
        self._fetched_for: Window | None = None
        files = sure(next(changes.deltas(access.history, [commit]))) if commit else []
        self.contents: dict[bytes, Content] = {path: (id, executable) for path, id, executable in files if id}

    def files(self, paths: Iterable[bytes]) -> list[File]:
        """The files at those of the paths that exist. They are fetched together when one is read."""
        ids = {}
        for path in paths:
            if path in self.contents:
                ids[path], _ = self.contents[path]
        reader = BlobReader(self.access, lambda: list(ids.values()))
        return [File.stored(id, path, reader) for path, id in ids.items()]

    def advance(self, batch: Batch, place: int, will_read: Callable[[str], bool]) -> list[bytes]:
        """Go on to the child at this place of the batch, and return the paths that differ."""
        child = batch.commits[place]
        if len(child.parents) > 1 and not batch.first_parent:
            # The batch has only the paths that differ from every parent.
            diff = sure(changes.paths(self.access.history, [child.step])[0])
        else:
            self._fetch_ahead(batch.window(place, renames=False), will_read)
            diff = batch.diff(place, renames=False)
        for number, path in enumerate(diff.paths):
            mode, id = diff.new(number)
            if mode in REGULAR:
                self.contents[path] = id, mode == EXECUTABLE
            else:
                self.contents.pop(path, None)
        self.commit = child.id
        return diff.paths

    def _fetch_ahead(self, window: Window, will_read: Callable[[str], bool]) -> None:
        """A blobless clone gets what the next commits need in one transfer."""
        if not self.access.store.fetch or window is self._fetched_for:
            return
        self._fetched_for = window
        sides = (
            diff.new(number)
            for diff in window.diffs.values()
            if isinstance(diff, Diff)
            for number, path in enumerate(diff.paths)
            if will_read(text(path))
        )
        self.access.store.require([side.id for side in sides if side.mode in REGULAR])
