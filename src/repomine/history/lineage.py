"""Blames many files at many commits, in one pass from the oldest commit to the newest.

What `git blame` says of a version of a file follows from what it says of the versions before: a line that
is unchanged against a parent, the first such parent, keeps its origin there. So origins can flow forward.
Each line carries a mark, and a version's lines are worked out only if something asks for them.

What a mark means is up to the caller: a line's own number in the commit that wrote it, or just its year.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from repomine.git import blame_command, line_diffs
from repomine.git.blame_command import Span
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits
from repomine.git.process import GitError, text
from repomine.history import ancestry, commit_tiers
from repomine.history.ancestry import Inheritance, WrittenFile
from repomine.history.index import Tier, key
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


class Loss(NamedTuple):
    """A commit at which lines lost their past."""

    commit: str
    reason: str


class BlameOptions(NamedTuple):
    ignore: frozenset[str] = frozenset()
    whitespace: bool = True
    first_parent: bool = False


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
    ignore, whitespace, first_parent = call.options
    question = call.commit, call.path, call.lines, sorted(ignore), whitespace, first_parent, call.stop
    return key(repr((question, sorted(cuts))).encode())


class Lineage:
    """`commits` have their parents among them, and before them."""

    def __init__(
        self,
        reader: HistoryReader,
        commits: Sequence[CommitRef],
        marks: Callable[[FileVersion], Marks],
        options: BlameOptions,
    ) -> None:
        self.unreadable: list[Loss] = []
        """The commits that had to be stepped over so far."""
        self.untraced: list[Loss] = []
        """Likewise, those in which the past of a file was lost."""
        self.ignored: dict[FileAt, _IgnoredVersion] = {}
        """An ignored commit marks its lines like any other, since few of them are ever asked for."""
        self._behind: dict[FileAt, Lines | GitError] = {}
        self._reader = reader
        self._commits = commits
        self._marks = marks
        self._options = options
        self._ancestry = ancestry.EXACT if options.whitespace else ancestry.BUT_WHITESPACE
        commit_tiers.announce(reader, [self._ancestry], commits)

    def visit(self, wanted: Container[str]) -> Iterator[tuple[str, FileVersions | GitError]]:
        """The files of a wanted commit hold until the next is asked for."""
        children_to_come = Counter(parent for commit in self._commits for parent in commit.parents)
        held: dict[str, FileVersions | _Broken] = {}
        for commit, inheritance in self._inheritances():
            parents = [held[parent] for parent in commit.parents]
            for parent in commit.parents:
                children_to_come[parent] -= 1
            for parent in commit.parents:
                if not children_to_come[parent]:
                    held.pop(parent, None)
            is_last_child = not commit.parents or commit.parents[0] not in held
            state = self._state(commit, inheritance, parents, is_last_child)
            if commit.id in wanted:
                try:
                    state = self._mended(commit.id, state)
                except GitError as error:
                    yield commit.id, error
                else:
                    yield commit.id, state
            if children_to_come[commit.id]:
                held[commit.id] = state

    def lines(self, version: FileVersion) -> "Lines | GitError":
        """The mark of each line. A file's versions are too many for recursion."""
        due = [version]
        while version.lines is None:
            underived = [source for source in due[-1].sources if source and source.lines is None]
            if underived:
                due += underived
                continue
            ready = due.pop()
            if ready.lines is None:
                try:
                    ready.lines = self._derive(ready)
                except GitError as error:
                    ready.lines = error
                ready.sources = []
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

    def _inheritances(self) -> Iterator[tuple[CommitRef, Inheritance | GitError]]:
        for start in range(0, len(self._commits), _WINDOW):
            window = self._commits[start : start + _WINDOW]
            yield from zip(window, self._ancestry.facts(self._reader, window), strict=True)

    def _state(
        self,
        commit: CommitRef,
        inheritance: Inheritance | GitError,
        parents: list[FileVersions | _Broken],
        is_last_child: bool,
    ) -> FileVersions | _Broken:
        try:
            readable = sure(inheritance)
            mended = list(map(self._mended, commit.parents, parents))
            is_known = not self._reader.cut_parents(commit.id)
            return _files_after(commit, readable, mended, is_known, is_last_child)
        except GitError as error:
            self.unreadable.append(Loss(commit.id, str(error)))
            before = parents[0] if parents else {}
            if isinstance(before, _Broken):
                return before._replace(error=error)
            return _Broken(error, last_readable=commit.parents[:1], files=before.copy())

    def _mended(self, commit: str, state: FileVersions | _Broken) -> FileVersions:
        """Step over unreadable commits, by comparing with the last readable one."""
        if not isinstance(state, _Broken):
            return state
        leap = CommitRef(commit, 0, state.last_readable)
        (inheritance,) = self._ancestry.work_out(self._reader, [leap])
        if isinstance(inheritance, GitError):
            raise state.error
        parents = [state.files] if state.last_readable else []
        return _files_after(leap, inheritance, parents, is_known=False, is_last_child=False)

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
                self.untraced.append(Loss(commit, f"{text(written.path)}: {written.failure}"))
            return _unknown(0, line_diffs.lines_in(content))
        marks = self._marks(version) if version.is_known else _unknown
        if commit in self._options.ignore and version.is_known and any(version.sources):
            self.ignored[FileAt(commit, written.path)] = _IgnoredVersion(version, old_lines, marks)
        # What a parent does not explain is left to the next parent, and in the end to the commit itself.
        for place in range(len(old_lines) - 1, 0, -1):
            marks = _slices(_edited(old_lines[place], self._edits(version, place), marks))
        return _edited(old_lines[0], self._edits(version, 0), marks)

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
        changed[written.path] = FileVersion(commit, written, sources, is_known)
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
    numbers = iter(memoryview(edits).cast("I"))
    for start, deleted, added in zip(numbers, numbers, numbers, strict=True):  # Three at a time.
        new += old[kept_from:start]
        new += marks(len(new), added)
        kept_from = start + deleted
    new += old[kept_from:]
    return new
