"""Commits. What is costly is read on first use, for a batch of commits at once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

from repomine.dates import moment
from repomine.formatting import clipped
from repomine.git.diffs import Diff
from repomine.git.history import CommitRef, Recorded, look_up
from repomine.git.process import GitError, text
from repomine.history import bots, changes
from repomine.history.changes import LineCounts
from repomine.history.identities import Identity
from repomine.history.reader import sure
from repomine.model import diff_text, globs, pydriller, shallow
from repomine.model.access import Access, MappedPerson
from repomine.model.batch import Batch, batches
from repomine.model.change import Change
from repomine.model.diff_text import DiffLines
from repomine.model.listing import Listing
from repomine.model.pin_facts import SHALLOW

if TYPE_CHECKING:
    from repomine.model.snapshot import Snapshot

_COMMITS_AT_HAND = 2**14


class Signature(NamedTuple):
    """An author or a committer: by `.mailmap`, then as recorded. `offset` is minutes east of UTC."""

    name: bytes
    email: bytes
    recorded_name: bytes
    recorded_email: bytes
    time: int | None
    offset: int | None


class Details(NamedTuple):
    author: Signature
    committer: Signature
    message: bytes


def commits(
    access: Access,
    refs: Iterable[CommitRef],
    first_parent: bool = False,
    bot_patterns: tuple[str, ...] = (),
    listed: bool = False,
) -> Iterator["Commit"]:
    """With `first_parent` or `listed`, each merge stands for its branch."""
    found = batches(access, refs, first_parent, bot_patterns, listed)
    return (Commit(batch, place) for batch in found for place in range(len(batch.commits)))


class CommitsById:
    """Each commit is read by itself, since those that are asked for lie all over the history."""

    def __init__(self, access: Access, refs: Sequence[CommitRef], first_parent: bool) -> None:
        self.refs = refs
        known = {ref.id: ref for ref in refs}
        self.find = lru_cache(_COMMITS_AT_HAND)(
            lambda id: Commit(Batch(access, [known[id]], first_parent), 0)
        )


class Commit:
    """One commit. Names and addresses follow the `.mailmap` at the repository's tip.

    id: the full hash.
    parents: the ids of its parents.
    is_merge: whether it has more than one parent.
    """

    COLUMNS: ClassVar[dict[str, Any]] = {
        "parents": list[str],
        "author_name": str,
        "author_email": str,
        "author_time": datetime,
        "author_offset": int,
        "committer_name": str,
        "committer_email": str,
        "committer_offset": int,
        "message": str,
        "is_merge": bool,
        "author_name_recorded": str,
        "author_email_recorded": str,
        "committer_name_recorded": str,
        "committer_email_recorded": str,
        "co_authors": list[Identity],
        "is_bot": bool,
        "agent": str,
        "agent_evidence": str,
    }

    def __init__(self, batch: Batch, place: int) -> None:
        self._batch = batch
        self._place = place
        self._ref = batch.commits[place]
        self.id = self._ref.id
        self.parents = list(self._ref.parents)
        self.is_merge = len(self.parents) > 1

    @property
    def ref(self) -> CommitRef:
        return self._ref

    @property
    def first_parent(self) -> bool:
        """Whether a merge stands for its branch: it was chosen with `first_parent`, or from a list."""
        return self._batch.first_parent or (self._batch.listed and self.is_merge)

    @property
    def carried(self) -> dict[Hashable, Any]:
        """What the work on one commit leaves for the next ones that are read with it."""
        return self._batch.carried

    @property
    def is_repo_damaged(self) -> bool:
        """Whether damage has been met, so that a failure may pass once the clone is mended."""
        return bool(self._batch.access.store.damaged)

    @property
    def raw(self) -> Details:
        """The `author`, the `committer` and the `message`, with their text as bytes."""
        record = self._recorded
        access = self._batch.access

        def signature(name: bytes, email: bytes, time: int | None, offset: int | None) -> Signature:
            access.person(name, email)  # Notes that the result depends on `.mailmap`.
            proper_name, proper_email = access.mailmap.apply(name, email)
            return Signature(
                name=proper_name,
                email=proper_email,
                recorded_name=name,
                recorded_email=email,
                time=time,
                offset=offset,
            )

        return Details(
            author=signature(
                record.author_name, record.author_email, record.author_time, record.author_offset
            ),
            committer=signature(
                record.committer_name, record.committer_email, record.committer_time, record.committer_offset
            ),
            message=record.message,
        )

    @property
    def _recorded(self) -> Recorded:
        return self._batch.recorded[self._place]

    @property
    def _author(self) -> MappedPerson:
        record = self._recorded
        return self._batch.access.person(record.author_name, record.author_email)

    @property
    def _committer(self) -> MappedPerson:
        record = self._recorded
        return self._batch.access.person(record.committer_name, record.committer_email)

    @property
    def repo(self) -> str:
        """The repository's name, as in the column `repo`."""
        return self._batch.access.repo_name()

    @property
    def time(self) -> datetime | None:
        """The committer's date, in UTC."""
        return moment(self._ref.time)

    @property
    def message(self) -> str:
        """The whole message, without its final newline."""
        return text(self._recorded.message).rstrip("\n")

    @property
    def author_name(self) -> str:
        """The author's name."""
        return self._author.name

    @property
    def author_email(self) -> str:
        """The author's address."""
        return self._author.email

    @property
    def author_time(self) -> datetime | None:
        """The author's date, in UTC."""
        return moment(self._recorded.author_time)

    @property
    def author_offset(self) -> int | None:
        """The author's time zone, in minutes east of UTC."""
        return self._recorded.author_offset

    @property
    def committer_name(self) -> str:
        """The committer's name."""
        return self._committer.name

    @property
    def committer_email(self) -> str:
        """The committer's address."""
        return self._committer.email

    @property
    def committer_offset(self) -> int | None:
        """The committer's time zone, in minutes east of UTC."""
        return self._recorded.committer_offset

    @property
    def author_name_recorded(self) -> str:
        """The author's name before `.mailmap` is applied."""
        return text(self._recorded.author_name)

    @property
    def author_email_recorded(self) -> str:
        """The author's address before `.mailmap` is applied."""
        return text(self._recorded.author_email)

    @property
    def committer_name_recorded(self) -> str:
        """The committer's name before `.mailmap` is applied."""
        return text(self._recorded.committer_name)

    @property
    def committer_email_recorded(self) -> str:
        """The committer's address before `.mailmap` is applied."""
        return text(self._recorded.committer_email)

    @property
    def co_authors(self) -> list[Identity]:
        """The name and address in each `Co-authored-by:` line of the message."""
        return [Identity(name, email) for name, email in bots.co_author_lines(self.message)]

    @property
    def is_bot(self) -> bool:
        """Whether the author is a bot or a coding agent, or matches one of the `bot_patterns`."""
        return bots.is_bot(self._author.name, self._author.email, self._batch.bots)

    @property
    def agent(self) -> str | None:
        """The coding agent that signed it as its author or as a helper, such as `Claude Code`."""
        signed = self._signed
        return signed.agent if signed else None

    @property
    def agent_evidence(self) -> str | None:
        """Where the agent signed: `author`, `name`, `co-author`, `trailer` or `footer`."""
        signed = self._signed
        return signed.evidence if signed else None

    @property
    def _signed(self) -> bots.Signed | None:
        return bots.signature(self._author.name, self._author.email, self.message, self.co_authors)

    @property
    def snapshot(self) -> "Snapshot":
        """The repository's files as of this commit."""
        from repomine.model.snapshot import Snapshot

        return Snapshot(self._batch.access, self.id, self._ref.time)

    @property
    def parent(self) -> "Commit | None":
        """Its first parent, or None for a first commit."""
        if not self.parents:
            return None
        access = self._batch.access
        if self.id in access.history.shallow and access.store.absent(self.parents[:1]):
            raise GitError(f"the repository is shallow, and lacks the parent of {self.id[:10]}")
        (ref,) = look_up(access.store, [access.resolve(self.parents[0])])
        batch = Batch(access, [shallow.with_parents(access, ref)], self._batch.first_parent, self._batch.bots)
        return Commit(batch, 0)

    def checkout(self) -> AbstractContextManager[Path]:
        """Check the commit out into a temporary folder: `with commit.checkout() as folder`.

        The folder is a git work tree with a detached HEAD and the commit's whole history, but no branch or
        tag. No hook or filter runs, and a link that leaves the tree is a plain file. Several can be open at
        once. After the block the folder serves the next checkout, which writes only what differs.
        """
        access = self._batch.access
        access.consulted.add(SHALLOW)
        store = access.whole.store
        pinned = [f"^{id}" for id in access.refs.values()]
        store.complete([self.id, *pinned])  # An id may name a commit that the pin does not reach.
        return access.work_trees.at(self.id)

    def changes(
        self, glob: globs.Glob = None, *, renames: bool = True, base: str | None = None
    ) -> list[Change]:
        """List the files that the commit changed, compared with its first parent.

        A merge lists only the files that differ from every parent. If it was chosen with `first_parent` or
        from a list of commits, it lists all that it brought.

        glob: keep only the files that match one pattern or several.
        renames: with False, a renamed file is one deletion and one addition.
        base: compare with this commit instead. It is an id, or in a task on a `Repo` also a tag or a branch.
        """
        access = self._batch.access
        if base is not None:
            compared = self._ref._replace(parents=(access.resolve(base),))
            view = Commit(Batch(access, [compared], self._batch.first_parent, self._batch.bots), 0)
            view.parents = self.parents
            view.is_merge = self.is_merge
            return view.changes(glob, renames=renames)
        window = self._batch.window(self._place, renames)
        diff = sure(window.diffs[self._place])
        places = globs.changed(diff, globs.patterns(glob), access) if glob else range(len(diff.paths))
        return [Change(self, window, self._place, diff, place) for place in places]

    def diff_lines(self, glob: globs.Glob = None) -> Iterator[DiffLines]:
        """Iterate over the added and deleted lines of `changes(glob)`, some thousands at most at a time.

        It is several times quicker than `Change.hunks`, and holds little of a large commit in memory.
        """
        return diff_text.of_commit(self._batch, self._place, globs.patterns(glob))

    def change_columns(self) -> Diff:
        """What `changes()` gives, without an object for each file."""
        return self._batch.diff(self._place, renames=True)

    def line_counts(self) -> LineCounts:
        """The line counts for the paths of `change_columns`, which must not be empty."""
        return self._batch.window(self._place, renames=True).counts(self._place)

    def listing_before(self) -> Listing:
        """The files of its first parent."""
        self._batch.diff(self._place, renames=False)  # Refuses a parent that the repository lacks.
        with self._batch.access.off_the_clock():
            return Listing(self._batch.access, self.parents[0] if self.parents else None)

    def apply_to(self, listing: Listing, will_read: Callable[[str], bool]) -> list[bytes]:
        """Bring a listing of its first parent to this commit, and return the paths that differ."""
        return listing.advance(self._batch, self._place, will_read)

    @property
    def patch(self) -> str:
        """All that differs from the first parent, as a patch that `git apply` accepts.

        It has renames, modes and binary files. A file that is not UTF-8 appears in git's binary form, so that
        it survives as text.
        """
        return "".join(self._patches(renames=True).values())

    def _patches(self, renames: bool) -> dict[bytes, str]:
        read = self._read
        if ("patches", renames) not in read:
            self._batch.diff(self._place, renames)  # Refuses a parent that the repository lacks.
            read["patches", renames] = changes.patch(self._batch.access.history, self._ref.step, renames)
        return read["patches", renames]

    def _diffs(self, renames: bool) -> dict[bytes, bytes]:
        read = self._read
        if ("diffs", renames) not in read:
            read["diffs", renames] = changes.text(self._batch.access.history, self._ref.step, renames)
        return read["diffs", renames]

    @cached_property
    def _read(self) -> dict[tuple[str, bool], dict[bytes, Any]]:
        return {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Commit) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    if not TYPE_CHECKING:  # Type checkers would accept any misspelt name.

        def __getattr__(self, name: str) -> NoReturn:
            raise pydriller.lacking(self, name, pydriller.COMMIT)

    def __repr__(self) -> str:
        day = f"{self.time:%Y-%m-%d} " if self.time else ""
        subject = self.message.partition("\n")[0]
        return f"<Commit {self.id[:10]} {day}{self.author_name}: {clipped(subject, 72)}>"
