"""Lists commits and reads what they record."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from repomine.git.process import GitError
from repomine.git.store import Store


class CommitRef(NamedTuple):
    """A commit's place in history. `time` is the committer's, in seconds since 1970."""

    id: str
    time: int
    parents: tuple[str, ...] = ()

    @property
    def step(self) -> tuple[str, ...]:
        """The comparison with its first parent."""
        return self.id, *self.parents[:1]

    def on_first_parent(self) -> "CommitRef":
        """As the first-parent line sees it: a merge is one commit that makes all of its branch's changes."""
        return CommitRef(self.id, self.time, self.parents[:1])


class Recorded(Struct, array_like=True, gc=False):
    """A commit's people and message. An offset is in minutes east of UTC."""

    author_name: bytes
    author_email: bytes
    author_time: int | None
    author_offset: int | None
    committer_name: bytes
    committer_email: bytes
    committer_time: int | None
    committer_offset: int | None
    message: bytes


_FIELDS = ("%an", "%ae", "%ad", "%cn", "%ce", "%cd", "%B")
_LATEST = 2**63 - 1


def walk(store: Store, revisions: Sequence[str], *, first_parent: bool = False) -> list[CommitRef]:
    """The commits that ids and `^ids` select: parents first, and otherwise oldest first.

    Dates are never given to git, which would stop at the first commit with a wrong clock.
    """
    return _list(store, revisions, *["--first-parent"] * first_parent, "--date-order", "--reverse")


def look_up(store: Store, commits: Sequence[str]) -> list[CommitRef]:
    return _list(store, commits, "--no-walk=unsorted") if commits else []


def check(store: Store, commits: Sequence[str]) -> None:
    """Raise if a commit in the history of these cannot be read."""
    store.run("rev-list", "--quiet", "--stdin", stdin=_lines(commits))


def _list(store: Store, revisions: Sequence[str], *options: str) -> list[CommitRef]:
    answer = store.run("rev-list", "--timestamp", "--parents", *options, "--stdin", stdin=_lines(revisions))
    rows = (line.split() for line in answer.decode().splitlines())
    # Git reads a negative time as a huge unsigned one.
    return [CommitRef(row[1], min(int(row[0]), _LATEST), tuple(row[2:])) for row in rows]


def recorded_parents(store: Store, commit: str) -> tuple[str, ...]:
    """Git shows the commits at which a shallow history is cut as if they had none."""
    header = store.read(commit).partition(b"\n\n")[0]
    return tuple(id.decode() for id in re.findall(rb"(?m)^parent (\w+)$", header))


def read(store: Store, commits: Sequence[str]) -> list[Recorded]:
    """What these commits record, in their order. No commit may be named twice."""
    flags = ("--no-walk=unsorted", "--stdin", "-z", "--encoding=UTF-8", "--date=raw")
    return parse(store.run("log", *flags, "--format=" + "%x00".join(_FIELDS), stdin=_lines(commits)))


def parse(answer: bytes) -> list[Recorded]:
    *fields, rest = answer.split(b"\0")
    try:
        if rest:
            raise ValueError
        rows = zip(*[iter(fields)] * len(_FIELDS), strict=True)
        return [Recorded(*_person(*row[:3]), *_person(*row[3:6]), row[6]) for row in rows]
    except ValueError:
        raise GitError("git's list of commits is malformed") from None


def _person(name: bytes, email: bytes, date: bytes) -> tuple[bytes, bytes, int | None, int | None]:
    if not date:
        return name, email, None, None
    time, zone = map(int, date.split())
    hours, minutes = divmod(abs(zone), 100)
    return name, email, min(time, _LATEST), min(hours * 60 + minutes, _LATEST) * (-1 if zone < 0 else 1)


def _lines(items: Sequence[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()
