"""Repositories and snapshots, as a task sees them."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Self, Unpack

from repomine.dates import moment
from repomine.errors import UsageError
from repomine.git import history, refs
from repomine.git.process import GitError, text
from repomine.history import changes
from repomine.history.reader import sure
from repomine.model import blame, globs, shallow
from repomine.model.access import Access
from repomine.model.alive import Alive, Label, alive
from repomine.model.blame import Blamed, BlameFlags, Blamer, Question
from repomine.model.blob import File
from repomine.model.blob_reader import BlobReader
from repomine.model.commit import Ancestry, Commit, commits
from repomine.model.people import People
from repomine.model.releases import Release, releases
from repomine.model.selection import (
    CommitChoice,
    CommitFilters,
    Scope,
    ScopeFilters,
    SnapshotChoice,
    SnapshotRef,
    check_options,
)
from repomine.sources.model import Source


class Snapshot:
    """A repository's files as of one commit.

    repo: the repository's name, as in the column `repo`.
    commit: the commit's id.
    period: the period or the tag that it stands for, such as `2020-09`, or None.
    """

    COLUMNS: ClassVar[dict[str, Any]] = {}

    def __init__(self, access: Access, commit: str, seconds: int, period: str | None = None) -> None:
        self._access = access
        self._ref = SnapshotRef(commit, seconds, period)
        self.repo = access.source.name
        self.commit = commit
        self.period = period

    @property
    def time(self) -> datetime | None:
        """The committer's date of its commit, in UTC."""
        return moment(self._ref.time)

    def files(self, glob: globs.Glob = None) -> list[File]:
        """The regular files that match, in path order. They are fetched together when one is read."""
        found = self._listing(glob)
        reader = BlobReader(self._access, lambda: [id for id, _ in found.values()])
        return [File.stored(id, path, reader) for path, (id, _) in found.items()]

    def directory(self, glob: globs.Glob = None) -> Path:
        """Write the regular files that match into a temporary folder, and return its path.

        Each use gives a folder of its own, which keeps its files until the task's call ends. The next call
        reuses the folders, and writes only what differs. With `rm.open`, where no call ends, every folder
        stays until the repository is closed. The folders in use may hold 16 GiB together.

        A folder has no symbolic link and no `.git`. A file that cannot be put there becomes a failure.
        """
        folder, left_out = self._access.directories.show(self._listing(glob))
        for path, why in left_out.items():
            self._access.report(self.commit, f"{text(path)}: {why}", lasting=not self._access.store.damaged)
        return folder

    def _listing(self, glob: globs.Glob) -> dict[bytes, tuple[str, bool]]:
        matches = globs.matcher(globs.patterns(glob))
        listing = sure(next(changes.deltas(self._access.history, [self.commit])))
        return {path: (id, executable) for path, id, executable in listing if id and matches(text(path))}

    def blame(
        self,
        path: str | bytes,
        lines: Iterable[int] | None = None,
        *,
        ignore_revs: bool = False,
        ignore_whitespace: bool = False,
        first_parent: bool = False,
    ) -> list[Blamed]:
        """Who wrote each of a file's lines, or only `lines`, as `git blame` says. It follows renames.

        ignore_revs: look through the commits that the tip's `.git-blame-ignore-revs` lists.
        first_parent: name the merge that brought a line, in place of the commit on its branch.
        """
        flags = BlameFlags(ignore_revs, ignore_whitespace, first_parent)
        return Blamer(self._access, flags).answer(Question.of(self.commit, path, lines))

    def __repr__(self) -> str:
        words = (
            self.commit[:10],
            f"{self.time:%Y-%m-%d}" if self.time else None,
            self.period and f"for {self.period}",
        )
        return f"<Snapshot {' '.join(filter(None, words))}>"


class Repo:
    """A repository. To have another one mined too, a task yields `Repo(address)`."""

    COLUMNS: ClassVar[dict[str, Any]] = {"url": str}

    def __init__(self, address: str) -> None:
        from repomine.sources.address import parse

        self.source: Source = parse(str(address))[0]
        self._opened: Access | None = None

    @classmethod
    def opened(cls, access: Access) -> Self:
        repo = cls.__new__(cls)
        repo.source, repo._opened = access.source, access
        return repo

    @property
    def _access(self) -> Access:
        if self._opened is None:
            raise UsageError(f"{self.name} is not fetched yet: yield it, and read it in the next step")
        return self._opened

    @property
    def name(self) -> str:
        """Its name in the column `repo`: host and path, or a folder's real path."""
        return self.source.name

    @property
    def url(self) -> str:
        """The address or the folder from which it is read."""
        return self.source.location

    @property
    def tip(self) -> Snapshot | None:
        """The snapshot at the tip of the default branch, or None in an empty repository."""
        return next(iter(self.snapshots("tip")), None)

    @property
    def tags(self) -> dict[str, str]:
        """The commit id of each tag, by name."""
        return refs.tags(self._access.refs)

    @property
    def branches(self) -> dict[str, str]:
        """The commit id of each branch, by name."""
        pinned, prefix = self._access.refs, refs.BRANCHES
        return {name.removeprefix(prefix): id for name, id in pinned.items() if name.startswith(prefix)}

    def releases(self, **options: Unpack[ScopeFilters]) -> list[Release]:
        """List the tags in the order of their release, each with the commits that it was first to hold.

        tags, branch: which tags count as releases.
        since, until, range: which of those releases to list.
        """
        check_options("releases", options, ScopeFilters)
        return releases(self._access, Scope.of(options))

    def people(self, corrections: str = "", **options: Unpack[ScopeFilters]) -> People:
        """Work out who is who among the authors of the default branch, and of the chosen `branch`.

        corrections: the text of a mailmap, which wins over the repository's own and over the rules.
        """
        check_options("people", options, ScopeFilters)
        return People(self._access, Scope.of(options), corrections)

    def commits(self, **options: Unpack[CommitFilters]) -> Iterator[Commit]:
        """Iterate over the commits, oldest first. The options are those of `Repos.commits`."""
        choice = CommitChoice.of(**options)
        return commits(self._access, choice.select(self._access), choice.first_parent)

    def commit(self, revision: str) -> Commit:
        """Find one commit by its id, a tag or a branch."""
        (ref,) = history.look_up(self._access.store, [self._access.resolve(revision)])
        return next(commits(self._access, [shallow.with_parents(self._access, ref)]))

    def snapshots(self, every: str | int = "commit", **options: Unpack[ScopeFilters]) -> list[Snapshot]:
        """List the snapshots, oldest first. The arguments are those of `Repos.snapshots`."""
        return [
            Snapshot(self._access, *ref) for ref in SnapshotChoice.of(every, **options).select(self._access)
        ]

    def files(self, glob: globs.Glob = None) -> list[File]:
        """List the regular files at the tip that match."""
        return tip.files(glob) if (tip := self.tip) else []

    def blame(
        self,
        files: Iterable[tuple[str, str | bytes, Iterable[int] | None]],
        *,
        ignore_revs: bool = False,
        ignore_whitespace: bool = False,
        first_parent: bool = False,
        ancestry: Iterable[Ancestry] = (),
    ) -> Iterator[list[Blamed] | GitError]:
        """Blame many files in one pass over history, which is far quicker than one by one.

        It yields what `Snapshot.blame` would return for each file, or the `GitError` that it would raise.

        files: the commit id, the path and the lines (or None for all) of each file.
        ancestry: what `Commit.ancestry` gave elsewhere, so that it need not be worked out here.
        """
        flags = BlameFlags(ignore_revs, ignore_whitespace, first_parent)
        return blame.many(self._access, [Question.of(*file) for file in files], flags, ancestry)

    def alive(
        self,
        snapshots: Iterable[Snapshot],
        by: Callable[[Commit], Label],
        glob: globs.Glob = None,
        *,
        ancestry: Iterable[Ancestry] = (),
    ) -> Iterator[Alive[Label]]:
        """Count each snapshot's lines by a label, `by(commit)`, of the commit that wrote them.

        The counts equal those from blaming every text file, but each change in history is compared only once.
        `ancestry` is as in `blame`.
        """
        return alive(self._access, list(snapshots), by, glob, ancestry)

    def __repr__(self) -> str:
        return f"Repo({self.name!r})"
