"""Which of the lines that a commit seems to have written are older: moved, copied, or only reformatted.

It starts from the commit's ancestry without white space, and like that needs no other commit's result. The
lines that no parent explains are sought (see `blocks`) in the first parent's versions of the files that the
commit changed or deleted. A commit that its project lists as formatting has a record of its own, which also
holds the guesses of `reformatting`. So an edit of that list spoils no other record.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from repomine.git.diffs import Diff
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Run
from repomine.git.process import GitError
from repomine.git.store import Store
from repomine.history import ancestry, blocks, changes, reformatting
from repomine.history.ancestry import Inheritance, WrittenFile
from repomine.history.bare_texts import BareTexts, WantedText
from repomine.history.blocks import Block, NewText, OldText
from repomine.history.commit_tiers import CommitTier
from repomine.history.index import Tier
from repomine.history.reader import HistoryReader, sure

Moves = dict[bytes, list[Block]]
"""By the path to which the blocks came."""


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


class _BlockSearch(NamedTuple):
    receivers: list[_Receiver]
    donors: dict[bytes, WantedText]
    """The old versions of the changed files. One without a successor was deleted."""
    texts: list[WantedText]
    """Of both."""


def work_out(reader: HistoryReader, commits: Sequence[CommitRef], guess: bool) -> list[Moves | GitError]:
    """With `guess`, the commits are taken for mere formatting."""
    inheritances = ancestry.BUT_WHITESPACE.facts(reader, commits)
    diffs = changes.paths(reader, [commit.step for commit in commits])
    found: dict[int, Moves | GitError] = {}
    searches: dict[int, _BlockSearch] = {}
    # From new to old, which is how packs store a file's versions.
    for place in reversed(range(len(commits))):
        try:
            search = _search(sure(inheritances[place]), sure(diffs[place]))
        except GitError as error:
            found[place] = error
            continue
        if search.donors:
            searches[place] = search
    texts = BareTexts(reader.store, [search.texts for search in searches.values()])
    for place, search in searches.items():
        try:
            moves = _moves(search, sure(texts.take(search.texts)))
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


def _search(inheritance: Inheritance, diff: Diff) -> _BlockSearch:
    if inheritance.damaged:
        raise GitError("a file cannot be read, so the lines that moved are unknown")
    added = {written.path: unexplained(written) for written in inheritance.written}
    if not any(added.values()):
        return _BlockSearch(receivers=[], donors={}, texts=[])
    ids = diff.hex_ids()
    old_blobs = dict(zip(diff.paths, ids[::2], strict=True))
    blobs = dict(zip(diff.paths, ids[1::2], strict=True))
    renamed_whole = {old_path for _, _, old_path in inheritance.moved}
    donors = {path: WantedText(old_blobs[path]) for path in inheritance.gone if path not in renamed_whole}
    receivers = []
    for written in inheritance.written:
        blob = blobs[written.path]
        descent = first_descent(written)
        if descent:
            donors[descent.old_path] = WantedText(old_blobs[descent.old_path], blob, descent.runs)
        if added[written.path]:
            receivers.append(_Receiver(written.path, blob, added[written.path], descent))
    return _BlockSearch(
        receivers, donors, texts=[*(WantedText(file.blob) for file in receivers), *donors.values()]
    )


def _moves(search: _BlockSearch, texts: dict[str, list[bytes]]) -> Moves:
    old_texts: dict[bytes, OldText] = {}
    for path, donor in search.donors.items():
        lines = texts[donor.blob]
        deleted = deleted_runs(donor.runs) if donor.successor else [range(len(lines))]
        old_texts[path] = OldText(path, lines, deleted)
    new_texts = []
    for file in search.receivers:
        former = old_texts[file.descent.old_path] if file.descent else None
        new_texts.append(NewText(file.path, texts[file.blob], file.added, former))
    return blocks.find(new_texts, list(old_texts.values()))


def _with_guesses(store: Store, search: _BlockSearch, moves: Moves) -> Moves:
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
