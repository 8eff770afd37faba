"""What became of lines, commit by commit: which only moved, where the deleted ones were written, and which
files were split off others. All of it rests on `history/moves.py`, as blame with `moves` does.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from repomine.git.diffs import MODES, REGULAR
from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import lineage, moves, walks
from repomine.history.ancestry import Inheritance, WrittenFile
from repomine.history.blocks import Block
from repomine.history.file_versions import FileVersions
from repomine.history.lineage import Lineage, LineSources
from repomine.history.marks import UNKNOWN
from repomine.history.reader import sure
from repomine.model import blame, shallow
from repomine.model.access import Access
from repomine.model.change import Change
from repomine.model.commit import Commit, CommitsById, commits
from repomine.model.line_sets import ByLine, LineSet

_REGULAR_MODES = [MODES[mode] for mode in REGULAR]
_WriterOfLine = Callable[[int], Commit | None]


class Split(NamedTuple):
    """A new file, at least half of whose lines were taken out of other files.

    commit: the id of the commit that made it.
    path: its path in that commit.
    source: the file that gave most, by its path before that commit.
    """

    commit: str
    path: str
    source: str


class TracedCommit:
    """One commit of `Repo.trace`. It can be asked until the next one is taken.

    Lines have the numbers of `Change.lines_added` and `Change.lines_deleted`. A line *only moved* if it went
    to another place or file, or if nothing but its white space or its formatting changed. A copy is new.

    commit: the `Commit`.
    """

    def __init__(
        self,
        commit: Commit,
        provenance: LineSources,
        writers: Callable[[bytes], _WriterOfLine],
    ) -> None:
        self.commit = commit
        self._provenance = provenance
        self._writers = writers

    def written(self, change: Change) -> Set[int]:
        """Those of a change's added lines that blame gives to this commit: neither moved nor copied."""
        blocks = self._moves.get(change.path_bytes, [])
        brought = LineSet(block.lines for block in blocks)
        return self._added(change).difference(self._kept(change)).difference(brought)

    def moved_in(self, change: Change) -> Set[int]:
        """Those of a change's added lines that only moved."""
        blocks = self._moves.get(change.path_bytes, [])
        arrived = LineSet(block.lines for block in blocks if not block.is_copy)
        return self._kept(change).union(self._added(change).intersection(arrived))

    def moved_out(self, change: Change) -> Set[int]:
        """Those of a change's deleted lines that only moved."""
        before = change.before
        if before is None or change.old_mode not in _REGULAR_MODES:
            return LineSet()
        deleted = LineSet(moves.deleted_runs(change._runs()))
        lost = deleted
        for runs in self._deleted_on_the_way.get(before.path_bytes, []):
            lost = lost.intersection(LineSet(runs))
        taken = LineSet(block.source_lines for block in self._taken.get(before.path_bytes, []))
        return deleted.difference(lost.difference(taken))

    def origins(self, change: Change) -> Mapping[int, Commit | None]:
        """The commit that wrote each of a change's deleted lines.

        It is None for a symbolic link, a submodule, and a line from missing or unreadable history.
        """
        deleted = LineSet(moves.deleted_runs(change._runs()))
        before = change.before
        if not deleted or before is None or change.old_mode not in _REGULAR_MODES:
            return ByLine(deleted, lambda line: None)
        return ByLine(deleted, self._writers(before.path_bytes))

    def _added(self, change: Change) -> LineSet:
        return LineSet(moves.added_runs(change._runs()))

    def _kept(self, change: Change) -> LineSet:
        """The added lines that a parent has in the same place, but for white space or the file's name."""
        if change.mode not in _REGULAR_MODES:
            return LineSet()
        written = self._written.get(change.path_bytes)
        return self._added(change).difference(LineSet(moves.unexplained(written) if written else []))

    @property
    def _inheritance(self) -> Inheritance:
        return sure(self._provenance.inheritance)

    @property
    def _moves(self) -> moves.Moves:
        return sure(self._provenance.moves)

    @cached_property
    def _written(self) -> dict[bytes, WrittenFile]:
        return {written.path: written for written in self._inheritance.written}

    @cached_property
    def _deleted_on_the_way(self) -> dict[bytes, list[list[range]]]:
        """By old path, the runs that were deleted on the way to each file that descends from it."""
        runs: dict[bytes, list[list[range]]] = defaultdict(list)
        for _, parent, old_path in self._inheritance.moved:
            if parent == 0:
                runs[old_path].append([])
        for written in self._inheritance.written:
            descent = moves.first_descent(written)
            if descent:
                runs[descent.old_path].append(moves.deleted_runs(descent.runs))
        return runs

    @cached_property
    def _taken(self) -> dict[bytes, list[Block]]:
        """The blocks that moved, by their source."""
        taken = defaultdict(list)
        for blocks in self._moves.values():
            for block in blocks:
                if not block.is_copy:
                    taken[block.source].append(block)
        return taken


def trace(
    access: Access, chosen: Sequence[CommitRef], first_parent: bool, copies: bool
) -> Iterator[TracedCommit]:
    """`chosen` has parents before their children."""
    if not chosen:
        return
    with access.off_the_clock():
        history = _history_of(access, chosen, first_parent)
        followed = [commit.on_first_parent() for commit in history] if first_parent else history
        flags = blame.BlameFlags(first_parent=first_parent, moves=True)
        options = blame.options_of(access, flags, tips=[history[-1].id])
        wanted = {commit.id for commit in chosen}
        past = Lineage(access.whole, followed, wanted, options._replace(copies=copies))
    find = CommitsById(access, history, first_parent).find
    files: FileVersions | GitError = {}

    def writers(path: bytes) -> _WriterOfLine:
        with access.off_the_clock():
            line_marks = sure(past.lines(sure(files)[path]))

        def writer_of(line: int) -> Commit | None:
            mark = line_marks[line - 1]
            return None if mark == UNKNOWN else find(past.writers.file_of(mark).commit)

        return writer_of

    steps = past.steps()
    for commit in commits(access, chosen, first_parent):
        with access.off_the_clock():
            provenance, files = next(steps)
        yield TracedCommit(commit, provenance, writers)
    for loss in [*past.untraced, *past.unreadable]:
        access.report(loss.commit, loss.reason, lasting=access.is_sound)


def _history_of(access: Access, chosen: Sequence[CommitRef], first_parent: bool) -> list[CommitRef]:
    """The chosen commits in their order, and before each those of its ancestors that are not there yet."""
    parents = {parent for commit in chosen for parent in commit.parents[: 1 if first_parent else None]}
    tips = [commit.id for commit in chosen if commit.id not in parents]
    history = list(walks.walk(access.history, tips, first_parent))
    needed_at = {commit.id: place for place, commit in enumerate(chosen)}
    for commit in reversed(history):
        place = needed_at[commit.id]
        for parent in commit.parents[: 1 if first_parent else None]:
            needed_at[parent] = min(place, needed_at.get(parent, place))
    return sorted(history, key=lambda commit: needed_at[commit.id])


def splits(access: Access, tip: str, start: Container[str] | None) -> list[Split]:
    with access.off_the_clock():
        history = list(walks.walk(access.history, [tip]))
        options = blame.options_of(access, blame.BlameFlags(moves=True), [tip])
        searched = history
        if start is not None:
            searched = list(dropwhile(lambda commit: commit.id not in start, history))
        lineage.announce(access.whole, searched, options)
        found = []
        for commit, inheritance, moved in lineage.provenances(access.whole, searched, options):
            try:
                if len(commit.parents) == 1:
                    for path, source in _split_off(sure(inheritance), sure(moved)):
                        found.append(Split(commit.id, text(path), text(source)))
            except GitError as error:
                access.report(commit.id, str(error), lasting=access.is_sound)
    shallow.report(access, history)
    return found


def _split_off(inheritance: Inheritance, moved: moves.Moves) -> Iterator[tuple[bytes, bytes]]:
    """Each new file that is split off, and its source.

    Blame takes a large part of a deleted file for that file, renamed. If several are, each is listed.
    """
    heirs = defaultdict(list)
    for written in inheritance.written:
        descent = moves.first_descent(written)
        if descent:
            heirs[descent.old_path].append(written.path)
            continue
        given: Counter[bytes] = Counter()
        for block in moved.get(written.path, []):
            if not block.is_copy:
                given[block.source] += block.length
        if given and 2 * given.total() >= sum(map(len, moves.unexplained(written))):
            yield written.path, max(given, key=given.__getitem__)
    for source, paths in heirs.items():
        if len(paths) > 1:
            yield from ((path, source) for path in paths)
