"""Blame that looks through a revert, to the commit that first wrote the lines which it brought back.

A revert is a commit whose message names an earlier one, in the words of `git revert`. The lines that it added
to a file are matched with those that the earlier commit had deleted there. Each such line is then blamed
again, as it stood before that deletion, which may lead through a further revert.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

import repomine as rm
from repomine.git.history import CommitRef
from repomine.history.marks import FileAt
from repomine.model.blame import Question
from repomine.model.commit import commits

_REVERTS = re.compile(r"(?i)\breverts?\s+commit\s+([0-9a-f]{7,64})\b")


class Reverts:
    """Those in `history`, which has parents first."""

    def __init__(
        self, repo: rm.Repo, blame: Callable[[Question], list[rm.Blamed]], history: Sequence[CommitRef]
    ) -> None:
        self._access = repo.access
        self._blame = blame
        self._history = history
        self._places_by_id = sorted(range(len(history)), key=self._id_at)
        self._reverted: dict[str, list[CommitRef]] = {}
        self._restored: dict[tuple[str, str], dict[int, rm.Blamed]] = {}
        """By commit and path, and then by line there."""

    def files_undone(self, last: int) -> Iterator[FileAt]:
        """All that looking through the reverts up to this place in history may lead to."""
        for commit in commits(self._access, self._history[: last + 1]):
            with suppress(rm.GitError):  # It is raised again if a line leads there.
                yield from [_file_before(change) for change in self._undone_by(commit)]

    def look_through(self, origins: list[rm.Blamed]) -> list[rm.Blamed]:
        first_origins = []
        for origin in origins:
            file = origin.commit.id, origin.path
            if file not in self._restored:
                self._restored[file] = dict(self._brought_back(origin.commit, origin.path))
            earlier = self._restored[file].get(origin.original_line)
            first_origins.append(earlier._replace(line=origin.line) if earlier else origin)
        return first_origins

    def _brought_back(self, revert: rm.Commit, path: str) -> Iterator[tuple[int, rm.Blamed]]:
        """The lines that a revert added to a file and a reverted commit had deleted, with their origins."""
        for undone in self._undone_by(revert):
            if (undone.old_path or undone.path) != path:
                continue
            undoing = next((change for change in self._changes(revert.ref) if change.path == path), None)
            old_numbers = _same_lines(undoing.lines_added, undone.lines_deleted) if undoing else {}
            if old_numbers:
                origins = self._blame(Question(_file_before(undone), sorted(old_numbers.values())))
                yield from zip(old_numbers, self.look_through(origins), strict=True)

    def _undone_by(self, revert: rm.Commit) -> Iterator[rm.Change]:
        """The changes to regular files that a commit says it reverts."""
        if revert.id not in self._reverted:
            self._reverted[revert.id] = list(self._named_by(revert))
        for reverted in self._reverted[revert.id]:
            yield from (change for change in self._changes(reverted) if change.old_mode.startswith("100"))

    def _named_by(self, revert: rm.Commit) -> Iterator[CommitRef]:
        message = revert.message.lower()
        if "revert" not in message:  # Far quicker than the pattern.
            return
        for name in _REVERTS.findall(message):
            place = self._place(name)
            # Only what came earlier can be undone, which also keeps `look_through` from going in circles.
            is_earlier = place is not None and place < (self._place(revert.id) or 0)
            if place is not None and is_earlier and self._history[place].parents:
                yield self._history[place]

    def _changes(self, commit: CommitRef) -> list[rm.Change]:
        return next(commits(self._access, [commit], first_parent=True)).changes()

    def _place(self, name: str) -> int | None:
        """Of the only commit whose id begins so."""
        start = bisect_left(self._places_by_id, name, key=self._id_at)
        nearest = self._places_by_id[start : start + 2]
        matching = [place for place in nearest if self._id_at(place).startswith(name)]
        return matching[0] if len(matching) == 1 else None

    def _id_at(self, place: int) -> str:
        return self._history[place].id


def _file_before(change: rm.Change) -> FileAt:
    assert change.before
    return FileAt(change.commit.parents[0], change.before.path_bytes)


def _same_lines(new: dict[int, str], old: dict[int, str]) -> dict[int, int]:
    """For each of the new lines that is an old one, the old one's number."""
    new_numbers = list(new)
    old_numbers = list(old)
    new_texts = list(new.values())
    old_texts = list(old.values())
    if new_texts == old_texts:
        return dict(zip(new_numbers, old_numbers, strict=True))
    return {
        new_numbers[new_start + step]: old_numbers[old_start + step]
        for new_start, old_start, size in SequenceMatcher(None, new_texts, old_texts).get_matching_blocks()
        for step in range(size)
    }
