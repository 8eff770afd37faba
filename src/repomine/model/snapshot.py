"""A repository's files as of one commit."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from repomine.dates import moment
from repomine.git.process import text
from repomine.model import globs
from repomine.model.access import Access
from repomine.model.blame import Blamed, BlameFlags, Blamer, Question
from repomine.model.blob import File
from repomine.model.listing import Listing


class SnapshotRef(NamedTuple):
    """A snapshot's place in history."""

    id: str
    time: int
    period: str | None = None


class Snapshot:
    """A repository's files as of one commit.

    commit: the commit's id.
    period: the period or the tag that it stands for, such as `2020-09`, or None.
    """

    COLUMNS: ClassVar[dict[str, Any]] = {}

    def __init__(self, access: Access, commit: str, seconds: int, period: str | None = None) -> None:
        self._access = access
        self._ref = SnapshotRef(commit, seconds, period)
        self.commit = commit
        self.period = period

    @property
    def repo(self) -> str:
        """The repository's name, as in the column `repo`."""
        return self._access.repo_name()

    @property
    def time(self) -> datetime | None:
        """The committer's date of its commit, in UTC."""
        return moment(self._ref.time)

    def files(self, glob: globs.Glob = None) -> list[File]:
        """The regular files that match, in path order. They are fetched together when one is read."""
        listing = self.listing()
        return listing.files(_matching(listing, glob))

    def directory(self, glob: globs.Glob = None) -> Path:
        """Write the regular files that match into a temporary folder, and return its path.

        Each use gives a folder of its own, which keeps its files until the task's call ends. The next call
        reuses the folders, and writes only what differs. With `rm.open`, where no call ends, every folder
        stays until the repository is closed. The folders in use may hold 16 GiB together.

        A folder has no symbolic link and no `.git`. A file that cannot be put there becomes a failure.
        """
        listing = self.listing()
        contents = {path: listing.contents[path] for path in _matching(listing, glob)}
        folder, left_out = self._access.directories.show(contents)
        for path, why in left_out.items():
            self._access.report(self.commit, f"{text(path)}: {why}", lasting=not self._access.store.damaged)
        return folder

    def listing(self) -> Listing:
        return Listing(self._access, self.commit)

    def blame(
        self,
        path: str | bytes,
        lines: Iterable[int] | None = None,
        *,
        ignore_revs: bool = False,
        ignore_whitespace: bool = False,
        first_parent: bool = False,
        moves: bool = False,
    ) -> list[Blamed]:
        """Who wrote each of a file's lines, or only `lines`, as `git blame` says. It follows renames.

        ignore_revs: look through the commits that the tip's `.git-blame-ignore-revs` lists.
        first_parent: name the merge that brought a line, in place of the commit on its branch.
        moves: let a line keep its origin when it is moved or copied, within a file or between the files of
            a commit. It implies `ignore_revs` and `ignore_whitespace`. It takes a pass over the whole
            history for each snapshot, so for many snapshots use `Repo.blame`.
        """
        flags = BlameFlags(ignore_revs, ignore_whitespace, first_parent, moves)
        return Blamer(self._access, flags).answer(Question.of(self.commit, path, lines))

    def __repr__(self) -> str:
        words = [self.commit[:10]]
        if self.time:
            words.append(f"{self.time:%Y-%m-%d}")
        if self.period:
            words.append(f"for {self.period}")
        return f"<Snapshot {' '.join(words)}>"


def _matching(listing: Listing, glob: globs.Glob) -> list[bytes]:
    matches = globs.matcher(globs.patterns(glob), listing.access)
    return [path for path in listing.contents if matches(text(path))]
