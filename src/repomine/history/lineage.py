"""Blames many files at many commits, in one pass from the oldest commit to the newest.

What `git blame` says of a version of a file follows from what it says of the versions before: a line that
is unchanged against a parent, the first such parent, keeps its origin there. So origins can flow forward.
Each line carries a mark, and a version's lines are worked out only if something asks for them.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import msgspec

from repomine.git import blame, line_diffs
from repomine.git.blame import Span
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits
from repomine.git.process import GitError, text
from repomine.history import ancestry
from repomine.history.ancestry import Inheritance, Written
from repomine.history.index import Tier, key
from repomine.history.reader import HistoryReader, sure

Lines: TypeAlias = "array[int]"
"""A mark for each line, as 64-bit integers."""
Marks = Callable[[int, int], Lines]
"""Marks for lines that a version wrote itself, given the first, counted from 0, and how many."""
Writer = tuple[str, bytes]
"""A commit, and a path that it wrote."""
UNKNOWN = -1
"""The mark of a line from a part of history that is missing or unreadable."""

_WINDOW = 256
_BLAMES_AT_ONCE = 3
_BLAMES = Tier[list[Span]](7, list[Span], bulky=True)
_decode = msgspec.msgpack.Decoder(Inheritance).decode


class BlameOptions(NamedTuple):
    ignore: frozenset[str] = frozenset()
    whitespace: bool = True
    first_parent: bool = False


@dataclass(slots=True, eq=False)
class FileVersion:
    """Content that `commit` made at a path. Moved or merged whole, it stays one version."""

    commit: CommitRef
    written: Written
    sources: "list[FileVersion | None]"
    """One for each descent. They are let go when `lines` are known."""
    known: bool
    """Whether its own lines can be put down to `commit`."""
    lines: "Lines | GitError | None" = None


FileVersions = dict[bytes, FileVersion]


class _Broken(NamedTuple):
    """A commit whose changes are unknown, and the last one before it whose files are known."""

    error: GitError
    last: tuple[str, ...]
    files: FileVersions


class BlameCall(NamedTuple):
    """One file's blame, which git finds by going backward, as far as `stop`."""

    commit: str
    path: bytes
    lines: Sequence[int] | None
    options: BlameOptions
    stop: Sequence[str] = ()


def git_blame(reader: HistoryReader, calls: Sequence[BlameCall]) -> list[list[Span] | GitError]:
    def ask(at: int) -> list[Span] | GitError:
        commit, path, lines, options, stop = calls[at]
        flags = {"whitespace": options.whitespace, "first_parent": options.first_parent}
        try:
            ignore = sorted(options.ignore)
            return blame.blame(reader.store, commit, path, lines=lines, ignore=ignore, stop=stop, **flags)
        except GitError as error:
            return error

    def work_out(some: list[int]) -> list[list[Span] | GitError]:
        from concurrent.futures import ThreadPoolExecutor

        # Each is a process of its own, and they are asked for when a repository's other jobs have ended.
        with ThreadPoolExecutor(_BLAMES_AT_ONCE) as threads:
            return list(threads.map(ask, some))

    questions = ((*it[:3], sorted(it.options.ignore), *it.options[1:], it.stop) for it in calls)
    return reader.facts(
        _BLAMES, [key(repr((it, sorted(reader.shallow))).encode()) for it in questions], work_out
    )


class Lineage:
    """`commits` are a whole history, parents first. `given` has encoded ancestries, and is emptied."""

    def __init__(
        self,
        reader: HistoryReader,
        commits: Sequence[CommitRef],
        marks: Callable[[FileVersion], Marks],
        options: BlameOptions,
        given: dict[str, bytes],
    ) -> None:
        self.unreadable: list[tuple[str, str]] = []
        """The commits that had to be stepped over so far, with the reasons."""
        self.untraced: list[tuple[str, str]] = []
        """Likewise, those in which the past of a file was lost."""
        self.ignored: dict[Writer, tuple[FileVersion, list[Lines], Marks]] = {}
        """An ignored commit marks its lines like any other, since few of them are ever asked for."""
        self._behind: dict[Writer, Lines | GitError] = {}
        self._reader, self._commits, self._marks = reader, commits, marks
        self._options, self._given = options, given

    def visit(self, wanted: Container[str]) -> Iterator[tuple[str, FileVersions | GitError]]:
        """The files of a wanted commit hold until the next is asked for."""
        children = Counter(parent for commit in self._commits for parent in commit.parents)
        held: dict[str, FileVersions | _Broken] = {}
        for commit, found in self._ancestries():
            parents = [held[parent] for parent in commit.parents]
            for parent in commit.parents:
                children[parent] -= 1
            state: FileVersions | _Broken
            try:
                state = self._step(
                    commit, sure(found), list(map(self._mended, commit.parents, parents)), children
                )
            except GitError as error:
                self.unreadable.append((commit.id, str(error)))
                before = parents[0] if parents else {}
                last = before[1:] if isinstance(before, _Broken) else (commit.parents[:1], before.copy())
                state = _Broken(error, *last)
            for parent in commit.parents:
                if not children[parent]:
                    held.pop(parent, None)
            if commit.id in wanted:
                try:
                    yield commit.id, (state := self._mended(commit.id, state))
                except GitError as error:
                    yield commit.id, error
            if children[commit.id]:
                held[commit.id] = state

    def lines(self, version: FileVersion) -> "Lines | GitError":
        """The mark of each line."""
        due = [version]
        while version.lines is None:
            if waiting := [it for it in due[-1].sources if it and it.lines is None]:
                due += waiting
            elif (last := due.pop()).lines is None:
                try:
                    last.lines = self._derive(last)
                except GitError as error:
                    last.lines = error
                last.sources = []
        return version.lines

    def behind(self, writers: Iterable[Writer]) -> dict[Writer, "Lines | GitError"]:
        """For at least these of `ignored`, the marks of the older lines that their lines stand for.

        Git guesses which those are, so git is asked.
        """
        calls = {}
        for writer in {it for it in writers if it not in self._behind}:
            commit = self.ignored[writer][0].commit
            options = BlameOptions(frozenset([commit.id]), self._options.whitespace, len(commit.parents) == 1)
            calls[writer] = BlameCall(*writer, None, options, commit.parents)
        for writer, spans in zip(
            calls, git_blame(self._reader, [*calls.values()]) if calls else (), strict=True
        ):
            self._behind[writer] = (
                spans if isinstance(spans, GitError) else _guessed(*self.ignored[writer], spans)
            )
        return self._behind

    def _ancestries(self) -> Iterator[tuple[CommitRef, Inheritance | GitError]]:
        for start in range(0, len(self._commits), _WINDOW):
            window = self._commits[start : start + _WINDOW]
            lacking = [commit for commit in window if commit.id not in self._given]
            read = iter(
                ancestry.ancestries(self._reader, lacking, self._options.whitespace) if lacking else ()
            )
            for commit in window:
                yield commit, _decode(it) if (it := self._given.pop(commit.id, None)) else next(read)

    def _mended(self, commit: str, state: FileVersions | _Broken) -> FileVersions:
        """Step over unreadable commits, by comparing with the last readable one."""
        if not isinstance(state, _Broken):
            return state
        leap = CommitRef(commit, 0, state.last)
        (found,) = ancestry.work_out(self._reader, [leap], self._options.whitespace)
        if isinstance(found, GitError):
            raise state.error
        return self._step(leap, found, [state.files][: len(state.last)], Counter(state.last), known=False)

    def _step(
        self,
        commit: CommitRef,
        found: Inheritance,
        parents: list[FileVersions],
        children: Counter[str],
        known: bool = True,
    ) -> FileVersions:
        known = known and not self._reader.cut_parents(commit.id)
        made = {path: parents[1][path] for path in found.merged}
        made.update((path, parents[number][old]) for path, number, old in found.moved)
        for it in found.written:
            sources = [
                None if d.parent is None else parents[d.parent][d.old_path or it.path] for d in it.descents
            ]
            made[it.path] = FileVersion(commit, it, sources, known)
        # The last child takes over its parent's files. The others need a copy.
        files = {} if not parents else parents[0].copy() if children[commit.parents[0]] else parents[0]
        for path in found.gone:
            files.pop(path, None)
        files.update(made)
        return files

    def _derive(self, version: FileVersion) -> Lines:
        olds = [source.lines if source else array("q") for source in version.sources]
        readable = [lines for lines in olds if isinstance(lines, array)]
        if version.written.failure or len(readable) < len(olds):
            # Its past is lost, but its future need not be.
            content = self._reader.store.read(self._blob(version))
            if reason := version.written.failure:
                self.untraced.append((version.commit.id, f"{text(version.written.path)}: {reason}"))
            return _unknown(0, line_diffs.lines_in(content))
        marks = self._marks(version) if version.known else _unknown
        if version.commit.id in self._options.ignore and version.known and any(version.sources):
            self.ignored[version.commit.id, version.written.path] = version, readable, marks
        # What a parent does not explain is left to the next parent, and in the end to the commit itself.
        for place in range(len(olds) - 1, 0, -1):
            marks = _slices(_apply(readable[place], self._edits(version, place), marks))
        return _apply(readable[0], self._edits(version, 0), marks)

    def _edits(self, version: FileVersion, place: int) -> Edits:
        if (edits := version.written.descents[place].edits) is not None:
            return edits
        # Blame reads a binary as text. That matters so seldom that it is left until now.
        source = version.sources[place]
        pair = self._blob(source) if source else None, self._blob(version)
        return sure(line_diffs.edits(self._reader.store, [pair], self._options.whitespace, True)[0]) or b""

    def _blob(self, version: FileVersion) -> str:
        name = version.commit.id.encode() + b":" + version.written.path
        id = self._reader.store.run("rev-parse", "--verify", "--end-of-options", name).decode().strip()
        self._reader.store.require([id])
        return id


def _guessed(version: FileVersion, olds: list[Lines], marks: Marks, spans: list[Span]) -> Lines:
    parents = (version.commit.parents[it.parent or 0] for it in version.written.descents)
    by_parent, lines = dict(zip(parents, olds, strict=True)), array("q")
    for span in spans:
        start, old = span.first - 1, by_parent.get(span.commit)
        lines += marks(start, span.length) if old is None else old[start : start + span.length]
    return lines


def _unknown(first: int, count: int) -> Lines:
    return array("q", [UNKNOWN]) * count


def _slices(lines: Lines) -> Marks:
    return lambda first, count: lines[first : first + count]


def _apply(old: Lines, edits: Edits, marks: Marks) -> Lines:
    new = array("q")
    at, numbers = 0, iter(memoryview(edits).cast("I"))
    for start, deleted, added in zip(numbers, numbers, numbers, strict=True):
        new += old[at:start]
        new += marks(len(new), added)
        at = start + deleted
    new += old[at:]
    return new
