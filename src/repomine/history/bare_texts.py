"""The lines of many versions of files, without their white space.

Going back through history, one commit's old version is the next one's new version. And an old version is the
new one with its changes undone, since those were found without regard to white space. So most versions are
spliced from lines that are at hand, and only the deleted lines are cut out of a blob. If none was deleted,
the blob is not even read.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from repomine.git import line_diffs
from repomine.git.line_diffs import Run
from repomine.git.process import GitError, LimitError
from repomine.git.store import Store

_WHITE_SPACE = b" \t\r"
_MOST_LINES_KEPT = 250_000
"""Of the texts that wait for a later use."""


class WantedText(NamedTuple):
    blob: str
    successor: str | None = None
    """A blob that `runs` made of this one."""
    runs: Sequence[Run] = ()

    @property
    def has_deletions(self) -> bool:
        return any(deleted for _, deleted, _ in self.runs)


class BareTexts:
    """`take` must be called with each of the `groups`, in their order."""

    def __init__(self, store: Store, groups: Iterable[Sequence[WantedText]]) -> None:
        self._store = store
        self._uses_to_come: Counter[str] = Counter()
        to_read = []
        for group in groups:
            for wanted in group:
                is_spliced = wanted.successor in self._uses_to_come
                if wanted.blob not in self._uses_to_come and (wanted.has_deletions or not is_spliced):
                    to_read.append(wanted.blob)
                self._uses_to_come[wanted.blob] += 1
                if wanted.successor and is_spliced:
                    self._uses_to_come[wanted.successor] += 1
        store.require(list(self._uses_to_come))
        self._unread = set(to_read)
        self._stream = store.read_many(to_read)
        self._seen: set[str] = set()
        self._kept: dict[str, list[bytes]] = {}
        self._lines_kept = 0

    def take(self, group: Sequence[WantedText]) -> dict[str, list[bytes]] | GitError:
        """By blob. A binary has no lines, and nor has a file beyond the limit."""
        texts = {}
        failure = None
        for wanted in group:
            blob = wanted.blob
            is_spliced = wanted.successor in self._seen
            self._seen.add(blob)
            try:
                if blob not in self._kept:
                    self._kept[blob] = self._lines(wanted)
                    self._lines_kept += len(self._kept[blob])
                texts[blob] = self._kept[blob]
            except GitError as error:
                failure = error
            self._count_use(blob)
            if wanted.successor and is_spliced:
                self._count_use(wanted.successor)
        while self._lines_kept > _MOST_LINES_KEPT:
            self._forget(next(iter(self._kept)))
        return failure or texts

    def finish(self) -> None:
        """Git can serve again only after a whole answer."""
        for _ in self._stream:
            pass

    def _count_use(self, blob: str) -> None:
        self._uses_to_come[blob] -= 1
        if not self._uses_to_come[blob]:
            self._forget(blob)

    def _forget(self, blob: str) -> None:
        self._lines_kept -= len(self._kept.pop(blob, ()))

    def _lines(self, wanted: WantedText) -> list[bytes]:
        if wanted.successor not in self._kept:
            return _bare_lines(self._content(wanted.blob))
        content = self._content(wanted.blob) if wanted.has_deletions else b""
        return _undone(self._kept[wanted.successor], wanted.runs, content)

    def _content(self, blob: str) -> bytes:
        if blob in self._unread:
            self._unread.remove(blob)
            content = next(self._stream)
        else:
            (content,) = self._store.read_many([blob])
        if isinstance(content, LimitError):
            return b""
        if isinstance(content, GitError):
            raise content
        return b"" if line_diffs.is_binary(content) else content


def _bare_lines(content: bytes) -> list[bytes]:
    lines = content.translate(None, _WHITE_SPACE).split(b"\n")
    if not content or content.endswith(b"\n"):
        lines.pop()
    return lines


def _undone(new_lines: list[bytes], runs: Sequence[Run], old_content: bytes) -> list[bytes]:
    last_needed = max((start + deleted for start, deleted, _ in runs if deleted), default=0)
    with_white_space = old_content.split(b"\n", last_needed)
    lines: list[bytes] = []
    kept_from = 0
    for start, deleted, added in runs:
        kept_until = kept_from + start - len(lines)
        lines += new_lines[kept_from:kept_until]
        if deleted:
            lines += _bare_lines(b"\n".join(with_white_space[start : start + deleted]) + b"\n")
        kept_from = kept_until + added
    lines += new_lines[kept_from:]
    return lines
