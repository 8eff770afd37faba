"""A repository, as a task sees it."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self, Unpack

from repomine.errors import UsageError
from repomine.git import history, refs
from repomine.git.process import GitError, LimitError
from repomine.history.identities import Corrections
from repomine.model import bulk_blame, globs, shallow, tracing
from repomine.model.access import Access
from repomine.model.alive import Alive, Label, alive
from repomine.model.blame import Blamed, BlameFlags, Question
from repomine.model.blob import Blob, File
from repomine.model.blob_reader import BlobReader
from repomine.model.commit import Commit, commits
from repomine.model.people import People
from repomine.model.releases import Release, TaggedHistory
from repomine.model.selection import (
    CommitChoice,
    CommitFilters,
    Scope,
    ScopeFilters,
    SnapshotChoice,
    check_options,
)
from repomine.model.snapshot import Snapshot
from repomine.model.tracing import Split, TracedCommit
from repomine.sources.source import Source

__all__ = ["Repo", "Snapshot"]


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
        repo.source = access.source
        repo._opened = access
        return repo

    @property
    def _access(self) -> Access:
        if self._opened is None:
            raise UsageError(f"{self.name} is not fetched yet: yield it, and read it in the next step")
        return self._opened

    @property
    def access(self) -> Access:
        """The job's way into the repository, for a study that works with the model's own parts."""
        return self._access

    def off_the_clock(self) -> AbstractContextManager[None]:
        """Wraps work on a whole history, which must not count toward the time limit for one row."""
        return self._access.off_the_clock()

    def report(self, error: GitError, commit: str | None = None) -> None:
        """Record a failure, from a function that returns its result and so cannot yield one."""
        self._access.report(commit, str(error), lasting=isinstance(error, LimitError))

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
        return {
            name.removeprefix(refs.BRANCHES): id
            for name, id in self._access.refs.items()
            if name.startswith(refs.BRANCHES)
        }

    def releases(self, **options: Unpack[ScopeFilters]) -> list[Release]:
        """List every tag in the order of its release, each with the commits that it was first to hold.

        tags, branch: which tags count as releases.
        since, until, range: which of those releases to list.
        """
        check_options("releases", options, ScopeFilters)
        tagged = self.tagged_history(**options)
        return tagged.chosen(tagged.releases())

    def tagged_history(self, **options: Unpack[ScopeFilters]) -> TaggedHistory:
        """The tags with their history, for several questions. The options are those of `releases`."""
        check_options("tagged_history", options, ScopeFilters)
        return TaggedHistory(self._access, Scope.of(options))

    def people(self, corrections: Corrections | str = "", **options: Unpack[ScopeFilters]) -> People:
        """Work out who is who among the authors and co-authors of the default branch and the chosen one.

        corrections: what `PeopleOptions.corrections` gave, or the text of a mailmap. They win over the
            repository's own mailmap and over the rules.
        """
        check_options("people", options, ScopeFilters)
        if isinstance(corrections, str):
            corrections = Corrections(mailmap=corrections)
        return People(self._access, Scope.of(options), corrections)

    def commits(self, **options: Unpack[CommitFilters]) -> Iterator[Commit]:
        """Iterate over the commits, oldest first. The options are those of `Repos.commits`."""
        choice = CommitChoice.of(**options)
        return choice.commits(self._access, choice.select(self._access))

    def commit(self, revision: str) -> Commit:
        """Find one commit by its id, a tag or a branch."""
        (ref,) = history.look_up(self._access.store, [self._access.resolve(revision)])
        return next(commits(self._access, [shallow.with_parents(self._access, ref)]))

    def snapshots(self, every: str | int = "commit", **options: Unpack[ScopeFilters]) -> list[Snapshot]:
        """List the snapshots, oldest first. The arguments are those of `Repos.snapshots`."""
        chosen = SnapshotChoice.of(every, **options).select(self._access)
        return [Snapshot(self._access, ref.id, ref.time, ref.period) for ref in chosen]

    def files(self, glob: globs.Glob = None) -> list[File]:
        """List the regular files at the tip that match."""
        tip = self.tip
        return tip.files(glob) if tip else []

    def blob(self, id: str) -> Blob:
        """The content with this id, without a name. It is read when it is first used."""
        return Blob.stored(id, b"", BlobReader(self._access, lambda: [id]))

    def blame(
        self,
        files: Iterable[tuple[str, str | bytes, Iterable[int] | None]],
        *,
        ignore_revs: bool = False,
        ignore_whitespace: bool = False,
        first_parent: bool = False,
        moves: bool = False,
    ) -> Iterator[list[Blamed] | GitError]:
        """Blame many files in one pass over history, which is far quicker than one by one.

        It yields what `Snapshot.blame` would return for each file, or the `GitError` that it would raise.

        files: the commit id, the path and the lines (or None for all) of each file.
        """
        flags = BlameFlags(ignore_revs, ignore_whitespace, first_parent, moves)
        return bulk_blame.many(self._access, [Question.of(*file) for file in files], flags)

    def alive(
        self,
        snapshots: Iterable[Snapshot],
        by: Callable[[Commit], Label],
        glob: globs.Glob | Callable[[str], bool] = None,
        *,
        moves: bool = False,
        by_file: bool = False,
        copies: bool = True,
    ) -> Iterator[Alive[Label]]:
        """Count each snapshot's lines by a label, `by(commit)`, of the commit that wrote them.

        The counts equal those from blaming every text file, but each change in history is compared only once.

        glob: the files that count, as patterns or as a function of the path.
        moves: as for `Snapshot.blame`.
        by_file: also count each file by itself, in `Alive.files`.
        copies: with False, `moves` takes a copied line for a new one, written by whoever copied it.
        """
        return alive(self._access, list(snapshots), by, glob, moves=moves, by_file=by_file, copies=copies)

    def trace(self, *, copies: bool = True, **options: Unpack[CommitFilters]) -> Iterator[TracedCommit]:
        """Iterate over the commits as `commits` does, and say of their changed lines where they came from.

        It is one pass over history, which follows lines as `blame` does with `moves`.

        copies: as for `alive`.
        """
        choice = CommitChoice.of(**options)
        return tracing.trace(self._access, list(choice.select(self._access)), choice.first_parent, copies)

    def splits(self, snapshot: Snapshot, start: Container[str] | None = None) -> list[Split]:
        """List the files that were split off others in a snapshot's history, oldest first.

        start: ids of commits. The search then starts at the first of them, which is quicker.
        """
        return tracing.splits(self._access, snapshot.commit, start)

    def __repr__(self) -> str:
        return f"Repo({self.name!r})"
