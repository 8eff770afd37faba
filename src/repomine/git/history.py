"""Lists commits and reads what they record."""

import re
from collections.abc import Sequence
from contextlib import suppress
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
"""The name, address and date of the author, the same of the committer, and the message."""
_LARGEST = 2**63 - 1
"""A commit can record any number, and a table holds none above this."""


def walk(store: Store, revisions: Sequence[str], *, first_parent: bool = False) -> list[CommitRef]:
    """The commits that ids and `^ids` select: parents first, and otherwise oldest first.

    Dates are never given to git, which would stop at the first commit with a wrong clock.
    """
    store.require_history()
    options = ["--first-parent"] if first_parent else []
    return _list(store, revisions, *options, "--date-order", "--reverse")


def look_up(store: Store, commits: Sequence[str]) -> list[CommitRef]:
    """These commits alone, in their order."""
    return _list(store, commits, "--no-walk=unsorted") if commits else []


def check(store: Store, commits: Sequence[str]) -> None:
    """Raise if a commit in the history of these cannot be read."""
    store.run("rev-list", "--quiet", "--stdin", stdin=_lines(commits))


def _list(store: Store, revisions: Sequence[str], *options: str) -> list[CommitRef]:
    answer = store.run("rev-list", "--timestamp", "--parents", *options, "--stdin", stdin=_lines(revisions))
    commits = []
    for line in answer.decode().splitlines():
        time, id, *parents = line.split()
        # Git reads a negative time as a huge unsigned one.
        commits.append(CommitRef(id, min(int(time), _LARGEST), tuple(parents)))
    return commits


def recorded_parents(store: Store, commit: str) -> tuple[str, ...]:
    """Git shows the commits at which a shallow history is cut as if they had none."""
    header = store.read(commit).partition(b"\n\n")[0]
    return tuple(id.decode() for id in re.findall(rb"(?m)^parent (\w+)$", header))


def read(store: Store, commits: Sequence[str]) -> list[Recorded]:
    """What these commits record, in their order. No commit may be named twice."""
    flags = ("--no-walk=unsorted", "--stdin", "-z", "--encoding=UTF-8", "--date=raw")
    layout = "--format=" + "%x00".join(_FIELDS)
    return parse(store.run("log", *flags, layout, stdin=_lines(commits)))


def parse(answer: bytes) -> list[Recorded]:
    """Read the `_FIELDS` of many commits, each of which ends in a zero byte."""
    *fields, rest = answer.split(b"\0")
    width = len(_FIELDS)
    if not rest:
        with suppress(ValueError):
            return [_recorded(fields[start : start + width]) for start in range(0, len(fields), width)]
    raise GitError("git's list of commits is malformed")


def _recorded(fields: list[bytes]) -> Recorded:
    author_name, author_email, author_date, committer_name, committer_email, committer_date, message = fields
    author_time, author_offset = _time_and_offset(author_date)
    committer_time, committer_offset = _time_and_offset(committer_date)
    return Recorded(
        author_name=author_name,
        author_email=author_email,
        author_time=author_time,
        author_offset=author_offset,
        committer_name=committer_name,
        committer_email=committer_email,
        committer_time=committer_time,
        committer_offset=committer_offset,
        message=message,
    )


def _time_and_offset(date: bytes) -> tuple[int | None, int | None]:
    """`7200 -0330` gives 7200 and -210. Git prints nothing for a date that it cannot read."""
    if not date:
        return None, None
    time, zone = map(int, date.split())
    hours, minutes = divmod(abs(zone), 100)
    offset = min(hours * 60 + minutes, _LARGEST)
    return min(time, _LARGEST), -offset if zone < 0 else offset


def _lines(revisions: Sequence[str]) -> bytes:
    return "".join(f"{revision}\n" for revision in revisions).encode()
