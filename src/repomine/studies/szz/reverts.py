"""Blame that looks through a revert, to the commit that first wrote the lines which it brought back."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from repomine.git.history import CommitRef
from repomine.git.process import GitError
from repomine.model.access import Access
from repomine.model.blame import Blamed, BlameFlags, Blamer, Question
from repomine.model.change import Change
from repomine.model.commit import Commit, commits

_REVERTS = re.compile(r"(?i)\breverts?\s+commit\s+([0-9a-f]{7,64})\b")


class RevertBlamer(Blamer):
    """A revert is a commit whose message names an earlier one of `history`, in the words of `git revert`."""

    def __init__(self, access: Access, flags: BlameFlags, history: Sequence[CommitRef]) -> None:
        super().__init__(access, flags, history)
        self._by_id = sorted(range(len(history)), key=lambda place: history[place].id)
        self._reverted: dict[str, tuple[CommitRef, ...]] = {}
        self._restored: dict[tuple[str, str], dict[int, Blamed]] = {}

    def prepare(self, files: Sequence[tuple[str, bytes]], ancestries: dict[str, bytes]) -> None:
        # Which reverts will be blamed is not known yet, and one pass serves them all.
        undone = []
        for commit in commits(self._access, self._history):
            with suppress(GitError):  # It is raised again if a line leads there.
                undone += [_source(change) for change in self._undone_by(commit)]
        super().prepare([*files, *undone], ancestries)

    def answer(self, asked: Question) -> list[Blamed]:
        found = super().answer(asked)
        for at, it in enumerate(found):
            if (key := (it.commit.id, it.path)) not in self._restored:
                self._restored[key] = dict(self._brought_back(it.commit, it.path))
            if original := self._restored[key].get(it.original_line):
                found[at] = original._replace(line=it.line)
        return found

    def _brought_back(self, revert: Commit, path: str) -> Iterator[tuple[int, Blamed]]:
        """The lines that a revert added to a file and a reverted commit had deleted, with their origins."""
        for undone in self._undone_by(revert):
            if (undone.old_path or undone.path) != path:
                continue
            own = [change for change in self._changes(revert._ref) if change.path == path]
            pairs = _same_lines(own[0].lines_added, undone.lines_deleted) if own else {}
            origins = self.answer(Question.of(*_source(undone), pairs.values())) if pairs else []
            yield from zip(pairs, origins, strict=True)

    def _undone_by(self, revert: Commit) -> Iterator[Change]:
        if revert.id not in self._reverted:
            names = _REVERTS.findall(message) if "revert" in (message := revert.message.lower()) else ()
            # Only what came earlier can be undone, which also keeps `answer` from going in circles.
            places = (at for at in map(self._place, names) if 0 <= at < self._place(revert.id))
            self._reverted[revert.id] = tuple(it for at in places if (it := self._history[at]).parents)
        for ref in self._reverted[revert.id]:
            yield from (it for it in self._changes(ref) if it.old_mode.startswith("100"))

    def _changes(self, ref: CommitRef) -> list[Change]:
        return next(commits(self._access, [ref], first_parent=True)).changes()

    def _place(self, name: str) -> int:
        start = bisect_left(self._by_id, name, key=lambda place: self._history[place].id)
        found = [at for at in self._by_id[start : start + 2] if self._history[at].id.startswith(name)]
        return found[0] if len(found) == 1 else -1


def _source(change: Change) -> tuple[str, bytes]:
    assert change.before
    return change.commit.parents[0], change.before.path_bytes


def _same_lines(new: dict[int, str], old: dict[int, str]) -> dict[int, int]:
    news, olds = list(new), list(old)
    if list(new.values()) == list(old.values()):
        return dict(zip(news, olds, strict=True))
    blocks = SequenceMatcher(None, list(new.values()), list(old.values())).get_matching_blocks()
    return {news[a + step]: olds[b + step] for a, b, size in blocks for step in range(size)}
