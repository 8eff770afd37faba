"""Which of the lines that a commit seems to have written are older: moved, copied, or only reformatted.

It starts from the commit's ancestry without white space, and like that needs no other commit's result. The
lines that no parent explains are sought (see `blocks`) in the first parent's versions of the files that the
commit changed or deleted. A commit that its project lists as formatting has a record of its own, which also
holds the guesses of `reformatting`. So an edit of that list spoils no other record.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from repomine.git import line_diffs
from repomine.git.diffs import Diff
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Run
from repomine.git.process import GitError, LimitError
from repomine.git.store import Store
from repomine.history import ancestry, blocks, changes, reformatting
from repomine.history.ancestry import Inheritance, WrittenFile
from repomine.history.blocks import Block, NewText, OldText
from repomine.history.commit_tiers import CommitTier
from repomine.history.index import Tier
from repomine.history.reader import HistoryReader, sure

Moves = dict[bytes, list[Block]]
"""By the path to which the blocks came."""

_MOST_LINES_KEPT = 250_000
"""Of the texts that wait for another commit to use them."""


class FirstDescent(NamedTuple):
    """A text file's path in the first parent, and its changes since."""

    old_path: bytes
    runs: list[Run]


class _Receiver(NamedTuple):
    """A file with lines that no parent explains."""

    path: bytes
    blob: str
    added: list[range]
    descent: FirstDescent | None


class _Donor(NamedTuple):
    """The old version of a changed file."""

    blob: str
    runs: list[Run] | None
    """None if the whole file went."""


class _Search(NamedTuple):
    receivers: list[_Receiver]
    donors: dict[bytes, _Donor]

    def blobs(self) -> list[str]:
        return [file.blob for file in self.receivers] + [donor.blob for donor in self.donors.values()]


def work_out(reader: HistoryReader, commits: Sequence[CommitRef], guess: bool) -> list[Moves | GitError]:
    """With `guess`, the commits are taken for mere formatting."""
    inheritances = ancestry.BUT_WHITESPACE.facts(reader, commits)
    diffs = changes.paths(reader, [commit.step for commit in commits])
    found: dict[int, Moves | GitError] = {}
    searches: dict[int, _Search] = {}
    # From new to old, which is how packs store a file's versions.
    for place in reversed(range(len(commits))):
        try:
            search = _search(sure(inheritances[place]), sure(diffs[place]))
        except GitError as error:
            found[place] = error
            continue
        if search.receivers and search.donors:
            searches[place] = search
    texts = _Texts(reader.store, [blob for search in searches.values() for blob in search.blobs()])
    for place, search in searches.items():
        try:
            moves = _moves(search, texts.take(search.blobs()))
            found[place] = _with_guesses(reader.store, search, moves) if guess else moves
        except GitError as error:
            found[place] = error
    texts.finish()
    return [found.get(place, {}) for place in range(len(commits))]


_TIER = Tier[Moves](8, Moves)
MOVED = CommitTier("moves", _TIER, partial(work_out, guess=False))
_REFORMATTED = CommitTier("moves in formatting", _TIER, partial(work_out, guess=True), variant="formatting")


def of(
    reader: HistoryReader, commits: Sequence[CommitRef], formatting: Container[str]
) -> list[Moves | GitError]:
    found = MOVED.facts(reader, commits)
    listed = [place for place, commit in enumerate(commits) if commit.id in formatting]
    if listed:
        guessed = _REFORMATTED.facts(reader, [commits[place] for place in listed])
        for place, moves in zip(listed, guessed, strict=True):
            found[place] = moves
    return found


def first_descent(written: WrittenFile) -> FirstDescent | None:
    """None for a new file and for a binary."""
    if not written.descents:
        return None
    descent = written.descents[0]
    if descent.parent != 0 or descent.edits is None:
        return None
    return FirstDescent(descent.old_path or written.path, list(ancestry.runs_in(descent.edits)))


def added_runs(runs: Iterable[Run]) -> list[range]:
    added = []
    growth = 0
    for start, deleted_count, added_count in runs:
        if added_count:
            added.append(range(start + growth, start + growth + added_count))
        growth += added_count - deleted_count
    return added


def deleted_runs(runs: Iterable[Run]) -> list[range]:
    return [range(start, start + deleted) for start, deleted, _ in runs if deleted]


def unexplained(written: WrittenFile) -> list[range]:
    """The lines that are new against every parent. A binary has none."""
    by_parent = [added_runs(ancestry.runs_in(descent.edits or b"")) for descent in written.descents]
    common = by_parent[0] if by_parent and not written.failure else []
    for runs in by_parent[1:]:
        common = list(_overlaps(common, runs))
    return common


def _overlaps(some: list[range], others: list[range]) -> Iterator[range]:
    place = 0
    for run in some:
        while place < len(others) and others[place].start < run.stop:
            other = others[place]
            if other.stop > run.start:
                yield range(max(run.start, other.start), min(run.stop, other.stop))
            if other.stop > run.stop:
                break
            place += 1


def _search(inheritance: Inheritance, diff: Diff) -> _Search:
    if inheritance.damaged:
        raise GitError("a file cannot be read, so the lines that moved are unknown")
    search = _Search(receivers=[], donors={})
    if not inheritance.written:
        return search
    places = {path: place for place, path in enumerate(diff.paths)}
    renamed_whole = {old_path for _, _, old_path in inheritance.moved}
    for path in inheritance.gone:
        if path not in renamed_whole:
            search.donors[path] = _Donor(diff.old(places[path]).id, runs=None)
    for written in inheritance.written:
        descent = first_descent(written)
        if descent:
            search.donors[descent.old_path] = _Donor(diff.old(places[descent.old_path]).id, descent.runs)
        added = unexplained(written)
        if added:
            blob = diff.new(places[written.path]).id
            search.receivers.append(_Receiver(written.path, blob, added, descent))
    return search


class _Texts:
    """Reads blobs in the order of their first use. One commit's old version is another's new one."""

    def __init__(self, store: Store, uses: list[str]) -> None:
        self._store = store
        self._uses_to_come = Counter(uses)
        self._unread = set(uses)
        store.require(list(self._uses_to_come))
        self._stream = store.read_many(list(self._uses_to_come))
        self._kept: dict[str, list[bytes]] = {}
        self._lines_kept = 0

    def take(self, blobs: list[str]) -> dict[str, list[bytes]]:
        """The bare lines of the next blobs. A binary has none, and nor has a file beyond the limit."""
        texts = {blob: self._lines(blob) for blob in dict.fromkeys(blobs)}
        self._uses_to_come.subtract(blobs)
        for blob, lines in texts.items():
            if self._uses_to_come[blob] and isinstance(lines, list):
                self._kept[blob] = lines
                self._lines_kept += len(lines)
        while self._lines_kept > _MOST_LINES_KEPT:
            self._lines_kept -= len(self._kept.pop(next(iter(self._kept))))
        return {blob: sure(lines) for blob, lines in texts.items()}

    def finish(self) -> None:
        """Git can serve again only after a whole answer."""
        for _ in self._stream:
            pass

    def _lines(self, blob: str) -> list[bytes] | GitError:
        if blob in self._kept:
            self._lines_kept -= len(self._kept[blob])
            return self._kept.pop(blob)
        if blob in self._unread:
            self._unread.remove(blob)
            content = next(self._stream)
        else:
            (content,) = self._store.read_many([blob])
        if isinstance(content, GitError):
            return [] if isinstance(content, LimitError) else content
        return [] if line_diffs.is_binary(content) else blocks.bare_lines(content)


def _moves(search: _Search, texts: dict[str, list[bytes]]) -> Moves:
    old_texts: dict[bytes, OldText] = {}
    for path, donor in search.donors.items():
        lines = texts[donor.blob]
        deleted = [range(len(lines))] if donor.runs is None else deleted_runs(donor.runs)
        old_texts[path] = OldText(path, lines, deleted)
    new_texts = []
    for file in search.receivers:
        former = old_texts[file.descent.old_path] if file.descent else None
        new_texts.append(NewText(file.path, texts[file.blob], file.added, former))
    return blocks.find(new_texts, list(old_texts.values()))


def _with_guesses(store: Store, search: _Search, moves: Moves) -> Moves:
    """A block that moved is surer than a guess. A copy is not: formatting makes many lines equal."""
    for file in search.receivers:
        if file.descent is None:
            continue
        source, runs = file.descent
        old_content = store.read(search.donors[source].blob)
        kept = [block for block in moves.get(file.path, []) if not block.is_copy]
        open_lines = {line for run in file.added for line in run}
        for block in kept:
            open_lines.difference_update(block.lines)
        guessed: list[Block] = []
        for line, old_line in reformatting.guesses(old_content, store.read(file.blob), runs):
            if line not in open_lines:
                continue
            last = guessed[-1] if guessed else None
            if last and (line, old_line) == (last.lines.stop, last.source_lines.stop):
                last.length += 1
            else:
                guessed.append(Block(line, 1, source, source_first=old_line))
        moves[file.path] = sorted(kept + guessed, key=lambda block: block.first)
    return moves
