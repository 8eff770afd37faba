"""Blames many files at many commits, in one pass from the oldest commit to the newest.

What `git blame` says of a version of a file follows from what it says of the versions before: a line that
is unchanged against a parent, the first such parent, keeps its origin there. So origins can flow forward.
Each line carries a mark, and a version's lines are worked out only if something asks for them.

With `moves`, a version also borrows blocks of marks from the first parent's versions of any files. A lender
hands those out as soon as its own lines are known, so a borrower never keeps more of it than the block.

What a mark means is up to the caller: a line's own number in the commit that wrote it, or just its year.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from repomine.git import blame_command, line_diffs
from repomine.git.blame_command import Span
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits
from repomine.git.process import GitError, text
from repomine.history import ancestry, commit_tiers, moves
from repomine.history.ancestry import Inheritance, WrittenFile
from repomine.history.blocks import Block
from repomine.history.commit_tiers import CommitTier
from repomine.history.index import Tier, key
from repomine.history.moves import Moves
from repomine.history.reader import HistoryReader, sure

Lines: TypeAlias = "array[int]"
"""A mark for each line, as 64-bit integers."""
Marks = Callable[[int, int], Lines]
"""Marks for lines that a version wrote itself, given the first, counted from 0, and how many."""
UNKNOWN = -1
"""The mark of a line from a part of history that is missing or unreadable."""

_WINDOW = 256
_BLAMES_AT_ONCE = 3
_BLAMES = Tier[list[Span]](7, list[Span], bulky=True)


class FileAt(NamedTuple):
    commit: str
    path: bytes


class LostPast(NamedTuple):
    """A commit at which lines lost their past."""

    commit: str
    reason: str


class BlameOptions(NamedTuple):
    ignore: frozenset[str] = frozenset()
    whitespace: bool = True
    first_parent: bool = False
    moves: bool = False
    """Only a `Lineage` follows them. It needs `whitespace` to be off."""
    copies: bool = True
    """Whether `moves` also follows a block whose source stays where it was."""


class LineSources(NamedTuple):
    """All that the index says of where a commit's lines come from."""

    commit: CommitRef
    inheritance: Inheritance | GitError
    moves: Moves | GitError


@dataclass(slots=True, eq=False)
class _Loan:
    block: Block
    marks: "Lines | FileVersion"
    """The lender, until its lines are known."""

    def settle(self, lines: "Lines | GitError") -> None:
        first = self.block.source_first
        length = self.block.length
        self.marks = _unknown(first, length) if isinstance(lines, GitError) else lines[first : first + length]


@dataclass(slots=True, eq=False)
class FileVersion:
    """Content that `commit` made at a path. Moved or merged whole, it stays one version."""

    commit: CommitRef
    written: WrittenFile
    sources: "list[FileVersion | None]"
    """One for each descent. They are let go when `lines` are known."""
    is_known: bool
    """Whether its own lines can be put down to `commit`."""
    lines: "Lines | GitError | None" = None
    borrowed: Sequence[_Loan] = ()
    promised: list[_Loan] = field(default_factory=list)

    def lend(self, block: Block) -> _Loan:
        loan = _Loan(block, marks=self)
        if self.lines is None:
            self.promised.append(loan)
        else:
            loan.settle(self.lines)
        return loan

    def awaited(self) -> "list[FileVersion]":
        """The versions whose lines must be worked out before its own."""
        versions = [source for source in self.sources if source and source.lines is None]
        if self.borrowed:
            versions += [loan.marks for loan in self.borrowed if isinstance(loan.marks, FileVersion)]
        return versions

    def settle(self, lines: "Lines | GitError") -> None:
        self.lines = lines
        self.sources = []
        self.borrowed = ()
        while self.promised:
            self.promised.pop().settle(lines)


FileVersions = dict[bytes, FileVersion]


class _Broken(NamedTuple):
    """A commit whose changes are unknown, and the files of the last readable one before it."""

    error: GitError
    last_readable: tuple[str, ...]
    """That commit, or none."""
    files: FileVersions


class _IgnoredVersion(NamedTuple):
    version: FileVersion
    old_lines: list[Lines]
    marks: Marks


class BlameCall(NamedTuple):
    """One file's blame, which git finds by going backward, as far as `stop`."""

    commit: str
    path: bytes
    lines: Sequence[int] | None
    options: BlameOptions
    stop: Sequence[str] = ()


def git_blame(reader: HistoryReader, calls: Sequence[BlameCall]) -> list[list[Span] | GitError]:
    def ask(call: BlameCall) -> list[Span] | GitError:
        try:
            return blame_command.blame(
                reader.store,
                call.commit,
                call.path,
                lines=call.lines,
                ignore=sorted(call.options.ignore),
                stop=call.stop,
                whitespace=call.options.whitespace,
                first_parent=call.options.first_parent,
            )
        except GitError as error:
            return error

    def work_out(places: list[int]) -> list[list[Span] | GitError]:
        from concurrent.futures import ThreadPoolExecutor

        # Each is a process of its own, and they are asked for when a repository's other jobs have ended.
        with ThreadPoolExecutor(_BLAMES_AT_ONCE) as threads:
            return list(threads.map(ask, [calls[place] for place in places]))

    return reader.facts(_BLAMES, [_key_of(call, reader.shallow) for call in calls], work_out)


def _key_of(call: BlameCall, cuts: frozenset[str]) -> bytes:
    ignore, whitespace, first_parent, *_ = call.options
    question = call.commit, call.path, call.lines, sorted(ignore), whitespace, first_parent, call.stop
    return key(repr((question, sorted(cuts))).encode())


def announce(reader: HistoryReader, commits: Sequence[CommitRef], options: BlameOptions) -> None:
    """Say that `provenances` is about to be read. Ignored commits are too few to be worth it."""
    tiers: list[CommitTier[Any]] = [_ancestry(options)]
    if options.moves:
        tiers.append(moves.MOVED)
    commit_tiers.announce(reader, tiers, commits)


def provenances(
    reader: HistoryReader, commits: Sequence[CommitRef], options: BlameOptions
) -> Iterator[LineSources]:
    for start in range(0, len(commits), _WINDOW):
        window = commits[start : start + _WINDOW]
        inheritances = _ancestry(options).facts(reader, window)
        moved: Sequence[Moves | GitError] = [{}] * len(window)
        if options.moves:
            moved = moves.of(reader, window, formatting=options.ignore)
            if not options.copies:
                moved = list(map(_without_copies, moved))
        yield from map(LineSources, window, inheritances, moved)


def _without_copies(moved: Moves | GitError) -> Moves | GitError:
    if isinstance(moved, GitError):
        return moved
    return {path: [block for block in blocks if not block.is_copy] for path, blocks in moved.items()}


def _ancestry(options: BlameOptions) -> CommitTier[Inheritance]:
    return ancestry.EXACT if options.whitespace else ancestry.BUT_WHITESPACE


class Lineage:
    """`commits` have their parents among them, and before them."""

    def __init__(
        self,
        reader: HistoryReader,
        commits: Sequence[CommitRef],
        marks: Callable[[FileVersion], Marks],
        options: BlameOptions,
    ) -> None:
        self.unreadable: list[LostPast] = []
        """The commits that had to be stepped over so far."""
        self.untraced: list[LostPast] = []
        """Likewise, those in which the past of a file was lost."""
        self.ignored: dict[FileAt, _IgnoredVersion] = {}
        """An ignored commit marks its lines like any other, since few of them are ever asked for."""
        self._behind: dict[FileAt, Lines | GitError] = {}
        self._reader = reader
        self._commits = commits
        self._marks = marks
        self._options = options
        announce(reader, commits, options)

    def visit(self, wanted: Container[str]) -> Iterator[tuple[str, FileVersions | GitError]]:
        """The files of a wanted commit hold until the next is asked for."""
        for provenance, files in self._walk(before=(), after=wanted):
            yield provenance.commit.id, files

    def steps(self, wanted: Container[str]) -> Iterator[tuple[LineSources, FileVersions | GitError]]:
        """Likewise, but with the files of each wanted commit's first parent."""
        return self._walk(before=wanted, after=())

    def lines(self, version: FileVersion) -> "Lines | GitError":
        """The mark of each line. A file's versions are too many for recursion."""
        due = [version]
        while version.lines is None:
            awaited = due[-1].awaited()
            if awaited:
                due += awaited
                continue
            ready = due.pop()
            if ready.lines is None:
                try:
                    ready.settle(self._derive(ready))
                except GitError as error:
                    ready.settle(error)
        return version.lines

    def behind(self, files: Iterable[FileAt]) -> dict[FileAt, "Lines | GitError"]:
        """For at least these of `ignored`, the marks of the older lines that their lines stand for.

        Git guesses which those are, so git is asked.
        """
        calls = {}
        for file in set(files).difference(self._behind):
            commit = self.ignored[file].version.commit
            options = BlameOptions(
                ignore=frozenset([commit.id]),
                whitespace=self._options.whitespace,
                first_parent=len(commit.parents) == 1,
            )
            calls[file] = BlameCall(commit.id, file.path, lines=None, options=options, stop=commit.parents)
        answers = git_blame(self._reader, list(calls.values())) if calls else []
        for file, spans in zip(calls, answers, strict=True):
            self._behind[file] = spans if isinstance(spans, GitError) else _guessed(self.ignored[file], spans)
        return self._behind

    def _walk(
        self, before: Container[str], after: Container[str]
    ) -> Iterator[tuple[LineSources, FileVersions | GitError]]:
        children_to_come = Counter(parent for commit in self._commits for parent in commit.parents)
        held: dict[str, FileVersions | _Broken] = {}
        for provenance in provenances(self._reader, self._commits, self._options):
            commit = provenance.commit
            parents = [held[parent] for parent in commit.parents]
            if commit.id in before:
                yield provenance, self._shown(commit.parents[0], parents[0]) if parents else {}
            for parent in commit.parents:
                children_to_come[parent] -= 1
            for parent in commit.parents:
                if not children_to_come[parent]:
                    held.pop(parent, None)
            is_last_child = not commit.parents or commit.parents[0] not in held
            state = self._state(provenance, parents, is_last_child)
            if commit.id in after:
                files = self._shown(commit.id, state)
                if not isinstance(files, GitError):
                    state = files
                yield provenance, files
            if children_to_come[commit.id]:
                held[commit.id] = state

    def _shown(self, commit: str, state: FileVersions | _Broken) -> FileVersions | GitError:
        try:
            return self._mended(commit, state)
        except GitError as error:
            return error

    def _state(
        self, provenance: LineSources, parents: list[FileVersions | _Broken], is_last_child: bool
    ) -> FileVersions | _Broken:
        commit, inheritance, moved = provenance
        try:
            readable = sure(inheritance)
            mended = list(map(self._mended, commit.parents, parents))
            is_known = not self._reader.cut_parents(commit.id)
            if isinstance(moved, GitError):
                self.untraced.append(LostPast(commit.id, str(moved)))
                moved = {}
            return _files_after(commit, readable, moved, mended, is_known, is_last_child)
        except GitError as error:
            self.unreadable.append(LostPast(commit.id, str(error)))
            before = parents[0] if parents else {}
            if isinstance(before, _Broken):
                return before._replace(error=error)
            return _Broken(error, last_readable=commit.parents[:1], files=before.copy())

    def _mended(self, commit: str, state: FileVersions | _Broken) -> FileVersions:
        """Step over unreadable commits, by comparing with the last readable one."""
        if not isinstance(state, _Broken):
            return state
        leap = CommitRef(commit, 0, state.last_readable)
        (inheritance,) = _ancestry(self._options).work_out(self._reader, [leap])
        if isinstance(inheritance, GitError):
            raise state.error
        parents = [state.files] if state.last_readable else []
        return _files_after(leap, inheritance, {}, parents, is_known=False, is_last_child=False)

    def _derive(self, version: FileVersion) -> Lines:
        """Its lines, once those of its sources are known."""
        commit = version.commit.id
        written = version.written
        of_sources = [source.lines if source else array("q") for source in version.sources]
        old_lines = [lines for lines in of_sources if isinstance(lines, array)]
        if written.failure or len(old_lines) < len(of_sources):
            # Its past is lost, but its future need not be.
            content = self._reader.store.read(self._blob(version))
            if written.failure:
                self.untraced.append(LostPast(commit, f"{text(written.path)}: {written.failure}"))
            return _unknown(0, line_diffs.lines_in(content))
        marks = self._marks(version) if version.is_known else _unknown
        is_left_to_git = commit in self._options.ignore and not self._options.moves
        if is_left_to_git and version.is_known and any(version.sources):
            self.ignored[FileAt(commit, written.path)] = _IgnoredVersion(version, old_lines, marks)
        # What a parent does not explain is left to the next parent, and in the end to the commit itself.
        for place in range(len(old_lines) - 1, 0, -1):
            marks = _slices(_edited(old_lines[place], self._edits(version, place), marks))
        lines = _edited(old_lines[0], self._edits(version, 0), marks)
        for loan in version.borrowed:
            assert isinstance(loan.marks, array)
            first = loan.block.first
            lines[first : first + loan.block.length] = loan.marks
        return lines

    def _edits(self, version: FileVersion, place: int) -> Edits:
        edits = version.written.descents[place].edits
        if edits is not None:
            return edits
        # Blame reads a binary as text. That matters so seldom that it is left until now.
        source = version.sources[place]
        old_blob = self._blob(source) if source else None
        pair = old_blob, self._blob(version)
        (as_text,) = line_diffs.edits(self._reader.store, [pair], self._options.whitespace, binaries=True)
        return sure(as_text) or b""

    def _blob(self, version: FileVersion) -> str:
        name = version.commit.id.encode() + b":" + version.written.path
        blob = self._reader.store.run("rev-parse", "--verify", "--end-of-options", name).decode().strip()
        self._reader.store.require([blob])
        return blob


def _files_after(
    commit: CommitRef,
    inheritance: Inheritance,
    moved: Moves,
    parents: list[FileVersions],
    is_known: bool,
    is_last_child: bool,
) -> FileVersions:
    """The first parent's last child takes over its files. The others need a copy."""
    changed = {path: parents[1][path] for path in inheritance.merged}
    for path, number, old_path in inheritance.moved:
        changed[path] = parents[number][old_path]
    for written in inheritance.written:
        sources = [
            None if descent.parent is None else parents[descent.parent][descent.old_path or written.path]
            for descent in written.descents
        ]
        version = FileVersion(commit, written, sources, is_known)
        if written.path in moved:
            version.borrowed = [parents[0][block.source].lend(block) for block in moved[written.path]]
        changed[written.path] = version
    files = parents[0] if parents else {}
    if not is_last_child:
        files = files.copy()
    for path in inheritance.gone:
        files.pop(path, None)
    files.update(changed)
    return files


def _guessed(ignored: _IgnoredVersion, spans: list[Span]) -> Lines:
    version = ignored.version
    parents = (version.commit.parents[descent.parent or 0] for descent in version.written.descents)
    lines_by_parent = dict(zip(parents, ignored.old_lines, strict=True))
    lines = array("q")
    for span in spans:
        start = span.first - 1
        if span.commit in lines_by_parent:
            lines += lines_by_parent[span.commit][start : start + span.length]
        else:
            lines += ignored.marks(start, span.length)
    return lines


def _unknown(first: int, count: int) -> Lines:
    return array("q", [UNKNOWN]) * count


def _slices(lines: Lines) -> Marks:
    return lambda first, count: lines[first : first + count]


def _edited(old: Lines, edits: Edits, marks: Marks) -> Lines:
    new = array("q")
    kept_from = 0
    for start, deleted, added in ancestry.runs_in(edits):
        new += old[kept_from:start]
        new += marks(len(new), added)
        kept_from = start + deleted
    new += old[kept_from:]
    return new
