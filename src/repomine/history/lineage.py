"""Blames many files at many commits, in one pass from the oldest commit to the newest.

What `git blame` says of a version of a file follows from what it says of the versions before: a line that
is unchanged against a parent, the first such parent, keeps its origin there. So origins can flow forward.
Each line carries a mark, and a version's lines are worked out only if something asks for them.

With `moves`, a version also borrows blocks of marks from the first parent's versions of any files. A lender
hands those out as soon as its own lines are known, so a borrower never keeps more of it than the block.

A pass starts from the kept files of earlier commits where it can. See `checkpoints`.
"""

from array import array
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from typing import Any, NamedTuple

from repomine.git import line_diffs
from repomine.git.blame_command import Span
from repomine.git.history import CommitRef
from repomine.git.line_diffs import Edits
from repomine.git.process import GitError, text
from repomine.history import ancestry, commit_tiers, moves
from repomine.history.ancestry import Inheritance
from repomine.history.checkpoints import Checkpoint, Route
from repomine.history.commit_tiers import CommitTier
from repomine.history.file_versions import FileVersion, FileVersions
from repomine.history.marks import FileAt, Lines, Writers, in_a_row, unknown, unpacked
from repomine.history.moves import Moves
from repomine.history.reader import HistoryReader, sure
from repomine.history.single_blames import BlameCall, BlameOptions, git_blame

_WINDOW = 256


class LostPast(NamedTuple):
    """A commit at which lines lost their past."""

    commit: str
    reason: str


class LineSources(NamedTuple):
    """All that the index says of where a commit's lines come from."""

    commit: CommitRef
    inheritance: Inheritance | GitError
    moves: Moves | GitError


class _Broken(NamedTuple):
    """A commit whose changes are unknown, and the files of the last readable one before it."""

    error: GitError
    last_readable: tuple[str, ...]
    """That commit, or none."""
    files: FileVersions


class _IgnoredVersion(NamedTuple):
    version: FileVersion
    old_lines: list[Lines]
    first_mark: int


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
    """One pass, which stops at each `wanted` commit.

    `commits` have their parents among them, and before them. With `keeps`, it can `keep` a checkpoint.
    """

    def __init__(
        self,
        reader: HistoryReader,
        commits: Sequence[CommitRef],
        wanted: Set[str],
        options: BlameOptions,
        keeps: bool = False,
    ) -> None:
        self.unreadable: list[LostPast] = []
        """The commits that had to be stepped over so far."""
        self.untraced: list[LostPast] = []
        """Likewise, those in which the past of a file was lost."""
        self.ignored: dict[FileAt, _IgnoredVersion] = {}
        """An ignored commit marks its lines like any other, since few of them are ever asked for."""
        self.writers = Writers(commits)
        self._behind: dict[FileAt, Lines | GitError] = {}
        self._reader = reader
        self._wanted = wanted
        self._options = options
        self._has_lost_lines = False
        self._checkpoint = Checkpoint(reader, options)
        self._route: Route = self._checkpoint.route(commits, wanted, keeps)
        self._to_keep: dict[str, FileVersions] = {}
        announce(reader, self._route.commits, options)

    @property
    def is_flawless(self) -> bool:
        """Whether all of history that it has needed so far was there, and could be read."""
        has_losses = self.unreadable or self.untraced or self._has_lost_lines
        return not (has_losses or self._reader.shallow or self._reader.store.damaged)

    def visit(self) -> Iterator[tuple[str, FileVersions | GitError]]:
        """The files of a wanted commit hold until the next is asked for."""
        for provenance, files in self._walk(before=(), after=self._wanted):
            yield provenance.commit.id, files

    def steps(self) -> Iterator[tuple[LineSources, FileVersions | GitError]]:
        """Likewise, but with the files of each wanted commit's first parent."""
        return self._walk(before=self._wanted, after=())

    def keep(self) -> None:
        """Renew the checkpoint if that is due. Call it last: the losses that it may meet concern nobody.

        A later pass would not hear of a loss before its checkpoint, so there must be none.
        """
        if not (self._to_keep and self._to_keep.keys() == self._route.to_keep and self.is_flawless):
            return
        versions = {version: None for files in self._to_keep.values() for version in files.values()}
        unread = list(versions)
        while unread and self.is_flawless:
            version = unread.pop()
            if version.written.is_binary:
                sources = [source for source in version.sources if source and source not in versions]
                versions.update(dict.fromkeys(sources))
                unread += sources
            elif version.packed is None:
                self.lines(version)
        if self.is_flawless:
            self._checkpoint.replace(self._to_keep, list(versions), self.writers)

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
                    self._has_lost_lines = True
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
        route = self._route
        children_to_come = Counter(parent for commit in route.commits for parent in commit.parents)
        held: dict[str, FileVersions | _Broken] = {}
        for id, kept_files in self._checkpoint.restore(route.starts, self.writers).items():
            held[id] = kept_files
            self._note(id, kept_files)
        for provenance in provenances(self._reader, route.commits, self._options):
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
            self._note(commit.id, state)
            if commit.id in after:
                files = self._shown(commit.id, state)
                if not isinstance(files, GitError):
                    state = files
                yield provenance, files
            if children_to_come[commit.id]:
                held[commit.id] = state

    def _note(self, commit: str, state: FileVersions | _Broken) -> None:
        if commit in self._route.to_keep and not isinstance(state, _Broken):
            self._to_keep[commit] = state.copy()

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
            files = _files_after(commit, readable, moved, mended, is_known, is_last_child)
            if self._route.to_keep:
                self._derive_at_once(files[written.path] for written in readable.written)
            return files
        except GitError as error:
            self.unreadable.append(LostPast(commit.id, str(error)))
            before = parents[0] if parents else {}
            if isinstance(before, _Broken):
                return before._replace(error=error)
            return _Broken(error, last_readable=commit.parents[:1], files=before.copy())

    def _derive_at_once(self, versions: Iterable[FileVersion]) -> None:
        """A checkpoint needs nearly all lines, and a version that waits keeps all earlier ones in memory.

        One that needs git or may meet a loss still waits to be asked for.
        """
        for version in versions:
            written = version.written
            has_edits = all(descent.edits is not None for descent in written.descents)
            if has_edits and not (written.failure or self._has_lost_lines or version.awaited()):
                version.settle(self._derive(version))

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
        if version.packed is not None:
            return unpacked(version.packed)
        commit = version.commit.id
        written = version.written
        of_sources = [source.lines if source else array("q") for source in version.sources]
        old_lines = [lines for lines in of_sources if isinstance(lines, array)]
        if written.failure or len(old_lines) < len(of_sources):
            # Its past is lost, but its future need not be.
            content = self._reader.store.read(self._blob(version))
            if written.failure:
                self.untraced.append(LostPast(commit, f"{text(written.path)}: {written.failure}"))
            return unknown(line_diffs.lines_in(content))
        edits = [self._edits(version, place) for place in range(len(old_lines))]
        length = len(old_lines[0]) + ancestry.growth(edits[0])
        if version.is_known:
            first_mark = self.writers.add(commit, written.path)
            lines = in_a_row(first_mark, length)
            if commit in self._options.ignore and not self._options.moves and any(version.sources):
                self.ignored[FileAt(commit, written.path)] = _IgnoredVersion(version, old_lines, first_mark)
        else:
            lines = unknown(length)
        # The first parent that explains a line has the last word.
        for place in reversed(range(len(old_lines))):
            _inherit(lines, old_lines[place], edits[place])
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
            lines += in_a_row(ignored.first_mark + start, span.length)
    return lines


def _inherit(lines: Lines, old: Lines, edits: Edits) -> None:
    """Give the lines that `edits` left alone the marks that they have in `old`."""
    kept_from = 0
    shift = 0
    for start, deleted, added in ancestry.runs_in(edits):
        lines[kept_from + shift : start + shift] = old[kept_from:start]
        kept_from = start + deleted
        shift += added - deleted
    lines[kept_from + shift :] = old[kept_from:]
