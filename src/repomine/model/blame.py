"""Who wrote a file's lines.

There are two ways to the same answer. `git blame` goes backward from one file, which is quick for a few.
A `Lineage` goes forward through all of history once, which is far quicker for many. Whatever blames goes
through a `Blamer`, and `Blamer.expect` alone chooses between the two. Only a `Lineage` follows moves, so
that the answer never depends on the number of questions.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from repomine.git import history
from repomine.git.diffs import REGULAR, Diff
from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import changes, walks
from repomine.history.file_versions import FileVersion, FileVersions
from repomine.history.lineage import Lineage
from repomine.history.marks import UNKNOWN, FileAt, line_of
from repomine.history.reader import sure
from repomine.history.single_blames import BlameCall, BlameOptions, git_blame
from repomine.model.access import Access
from repomine.model.commit import Commit, CommitsById

FEW = 50
"""Up to so many files, blaming each costs less than one pass through the whole history."""
_QUESTIONS_AHEAD = 256
_SHALLOW = "its lines cannot be blamed: the repository is shallow, and they may be older"


class Blamed(NamedTuple):
    """Where one line comes from.

    line: its number in the file that was blamed.
    commit: the commit that wrote it.
    path, original_line: where that commit put it.
    """

    line: int
    commit: Commit
    path: str
    original_line: int


class BlameFlags(NamedTuple):
    ignore_revs: bool = False
    ignore_whitespace: bool = False
    first_parent: bool = False
    moves: bool = False
    """It implies the first two."""


class Question(NamedTuple):
    """Who wrote these lines, or all lines, of a file?"""

    file: FileAt
    lines: list[int] | None

    @classmethod
    def of(cls, commit: str, path: str | bytes, lines: Iterable[int] | None) -> "Question":
        file = FileAt(commit, path if isinstance(path, bytes) else path.encode())
        return cls(file, None if lines is None else sorted(set(lines)))


class Blamer:
    """Answers questions, in the way that suits the number that it was told to `expect`.

    `history` spares it a walk of its own. It has all the commits that the files come from, parents first.
    With `keeps`, it can `keep` a checkpoint of its pass.
    """

    def __init__(
        self, access: Access, flags: BlameFlags, history: CommitsById | None = None, keeps: bool = False
    ) -> None:
        self._keeps = keeps
        self._access = access
        self._flags = flags
        self._history = history
        self._expected = 0
        self._pass: _ForwardPass | None = None

    def expect(self, files: Sequence[FileAt], perhaps: Iterable[FileAt] = (), answered: int = 0) -> None:
        """Say which files will be asked about. Once those are many, one pass finds them.

        That pass also finds the files of `perhaps`, which is otherwise not iterated over. `answered`
        files were blamed before. The index then has what a pass needs, so they count toward the many.
        """
        self._expected += len(files) + answered
        if self._pass is None and (self._expected > FEW or self._flags.moves):
            with self._access.off_the_clock():
                all_files = [*files, *perhaps]
                self._pass = _ForwardPass(self._access, self._flags, all_files, self._history, self._keeps)

    @property
    def is_flawless(self) -> bool:
        """Whether its answers come from a pass that has met no loss."""
        return self._pass is not None and self._pass.lineage.is_flawless

    def keep(self) -> None:
        if self._pass:
            self._pass.lineage.keep()

    def answer(self, question: Question) -> list[Blamed]:
        if self._flags.ignore_revs or self._flags.moves:
            self._access.ignored()  # This call depends on the list too, if the pass is an earlier one's.
        if self._pass and self._pass.reaches(question.file):
            blamed = self._pass.answer(question)
        elif self._flags.moves:
            blamed = self._from_a_pass_of_its_own(question)
        else:
            blamed = self._from_git(question)
        if question.lines is not None and len(blamed) < len(question.lines):
            lacking = set(question.lines) - {origin.line for origin in blamed}
            raise GitError(f"{text(question.file.path)} has no line {min(lacking)}")
        return blamed

    def answers(self, questions: Sequence[Question]) -> Iterator[list[Blamed] | GitError]:
        for start in range(0, len(questions), _QUESTIONS_AHEAD):
            some = questions[start : start + _QUESTIONS_AHEAD]
            if self._pass and self._flags.ignore_revs and self._access.ignored():
                self._pass.look_behind_ignored(some)
            for question in some:
                try:
                    yield self.answer(question)
                except GitError as error:
                    yield error

    def _from_a_pass_of_its_own(self, question: Question) -> list[Blamed]:
        """The pass is kept, since the next question is likely to be about another file of that commit."""
        last = self._access.carried.setdefault(_LastPass, _LastPass())
        with last.lock:
            if last.flags != self._flags or not (last.forward and last.forward.reaches(question.file)):
                last.forward = None
                with self._access.off_the_clock():
                    last.forward = _ForwardPass(self._access, self._flags, [question.file], self._history)
                last.flags = self._flags
                last.forward.reaches(question.file)
            blamed: list[Blamed] = last.forward.answer(question)
        return blamed

    def _from_git(self, question: Question) -> list[Blamed]:
        access = self._access
        commit, path = question.file
        call = BlameCall(commit, path, question.lines, options_of(access, self._flags, [commit]))
        spans = sure(git_blame(access.whole, [call])[0])
        writers = history.look_up(access.store, sorted({span.commit for span in spans}))
        find = CommitsById(access, writers, self._flags.first_parent).find
        wanted = None if question.lines is None else set(question.lines)
        blamed = [
            Blamed(span.line + step, find(span.commit), text(span.path), original_line=span.first + step)
            for span in spans
            for step in range(span.length)
            if wanted is None or span.line + step in wanted
        ]
        if any(map(access.history.cut_parents, {origin.commit.id for origin in blamed})):
            raise GitError(_SHALLOW)
        return blamed


class _LastPass:
    def __init__(self) -> None:
        self.forward: _ForwardPass | None = None
        self.flags: BlameFlags | None = None
        self.lock = threading.Lock()


class _ForwardPass:
    """Goes only as far as the questions have come, so that the versions behind them can be let go."""

    def __init__(
        self,
        access: Access,
        flags: BlameFlags,
        files: Sequence[FileAt],
        history: CommitsById | None,
        keeps: bool = False,
    ) -> None:
        paths: dict[str, list[bytes]] = defaultdict(list)
        for file in files:
            paths[file.commit].append(file.path)
        if history is None or not history.refs:
            walked = list(walks.walk(access.whole, list(paths), flags.first_parent))
            history = CommitsById(access, walked, flags.first_parent)
        commits = list(history.refs)
        while commits and commits[-1].id not in paths:
            commits.pop()
        followed = [commit.on_first_parent() for commit in commits] if flags.first_parent else commits
        options = options_of(access, flags, list(paths))
        self._access = access
        self.lineage = Lineage(access.whole, access.whole.as_blamed(followed), paths.keys(), options, keeps)
        self._writer = self.lineage.writers.file_of
        self._find = history.find
        self._paths = paths
        self._visits = self.lineage.visit()
        self._questions_to_come = Counter(files)
        self._versions: dict[FileAt, FileVersion | GitError] = {}
        self._answered: dict[FileAt, FileVersion | GitError] = {}
        """The files of the commit that was last asked about, for a task that asks again."""
        self._at: str | None = None
        self._files: FileVersions | GitError = {}

    def reaches(self, file: FileAt) -> bool:
        """Go on to a file, if it is one of those that are still expected. Or it may be at hand."""
        if self._questions_to_come[file] and file not in self._versions:
            with self._access.off_the_clock():
                for commit, files in self._visits:
                    self._at = commit
                    self._files = files
                    for path in self._paths[commit]:
                        self._versions[FileAt(commit, path)] = self._version_here(path)
                    if commit == file.commit:
                        break
        return file in self._versions or file in self._answered or file.commit == self._at

    def answer(self, question: Question) -> list[Blamed]:
        """For a file that it has reached."""
        try:
            marks = self._marks_by_line(question)
        finally:
            self._tick_off(question.file)
        older_marks = self._behind_ignored(marks.values())
        blamed = []
        for line, own_mark in marks.items():
            mark = sure(older_marks.get(own_mark, own_mark))
            if mark == UNKNOWN:
                raise GitError(self._why_unknown())
            commit, path = self._writer(mark)
            blamed.append(Blamed(line, self._find(commit), text(path), original_line=line_of(mark) + 1))
        return blamed

    def look_behind_ignored(self, questions: Sequence[Question]) -> None:
        """Lines that lead through ignored commits need git, which is best asked about many at once."""
        marks: list[int] = []
        for question in questions:
            if self.reaches(question.file):
                with suppress(GitError):  # It is raised again with the answer.
                    marks += self._marks_by_line(question).values()
        self._behind_ignored(marks)

    def _version_here(self, path: bytes) -> FileVersion | GitError:
        if isinstance(self._files, GitError):
            return self._files
        return self._files.get(path) or GitError(f"there is no regular file {text(path)} in {self._at}")

    def _version(self, file: FileAt) -> FileVersion | GitError:
        return self._versions.get(file) or self._answered.get(file) or self._version_here(file.path)

    def _tick_off(self, file: FileAt) -> None:
        if file not in self._versions:
            return
        self._questions_to_come[file] -= 1
        if not self._questions_to_come[file]:
            del self._questions_to_come[file]
            if self._answered and next(iter(self._answered)).commit != file.commit:
                self._answered.clear()
            self._answered[file] = self._versions.pop(file)

    def _marks_by_line(self, question: Question) -> dict[int, int]:
        with self._access.off_the_clock():
            marks = sure(self.lineage.lines(sure(self._version(question.file))))
        lines = range(1, len(marks) + 1) if question.lines is None else question.lines
        return {line: marks[line - 1] for line in lines if 0 < line <= len(marks)}

    def _behind_ignored(self, marks: Iterable[int]) -> dict[int, int | GitError]:
        """For each mark of an ignored commit, that of the line which it stands for.

        The older line may be an ignored commit's too, so each round goes one such commit further back.
        """
        if not self.lineage.ignored:
            return {}
        oldest: dict[int, int | GitError] = {}
        reached = {mark: mark for mark in marks if self._is_ignored(mark)}
        while reached:
            with self._access.off_the_clock():
                behind = self.lineage.behind(map(self._writer, reached.values()))
            going_on = {}
            for mark, current in reached.items():
                lines = behind[self._writer(current)]
                older = lines if isinstance(lines, GitError) else lines[line_of(current)]
                oldest[mark] = older
                # A line for which git has no guess stays with the ignored commit.
                if not isinstance(older, GitError) and older != current and self._is_ignored(older):
                    going_on[mark] = older
            reached = going_on
        return oldest

    def _is_ignored(self, mark: int) -> bool:
        return mark != UNKNOWN and self._writer(mark) in self.lineage.ignored

    def _why_unknown(self) -> str:
        if self._access.history.shallow:
            return _SHALLOW
        losses = [*self.lineage.unreadable, *self.lineage.untraced]
        cause = f"{losses[0].commit}: {losses[0].reason}" if losses else "a file is unreadable"
        return f"its lines cannot be followed through all of history ({cause})"


def options_of(access: Access, flags: BlameFlags, tips: Sequence[str]) -> BlameOptions:
    ignore = access.ignored() if flags.ignore_revs or flags.moves else frozenset[str]()
    if ignore and flags.first_parent:
        ignore = ignore.union(_merges_of(access, tips, ignore))
    whitespace = not (flags.ignore_whitespace or flags.moves)
    return BlameOptions(ignore, whitespace, first_parent=flags.first_parent, moves=flags.moves)


def _merges_of(access: Access, tips: Sequence[str], commits: frozenset[str]) -> Iterator[str]:
    """The merges on the first-parent lines of `tips` that brought nothing but some of these commits."""
    for merge in history.walk(access.store, tips, first_parent=True):
        branches = merge.parents[1:]
        if branches and commits.issuperset(branches):
            brought = history.walk(access.store, [*branches, f"^{merge.parents[0]}"])
            if commits.issuperset(commit.id for commit in brought):
                yield merge.id


class _SharedBlamer:
    """One that a task's threads take turns with."""

    def __init__(self, access: Access, flags: BlameFlags) -> None:
        self.blamer = Blamer(access, flags)
        self.lock = threading.Lock()


def of_change(commit: Commit, path: bytes, lines: Iterable[int] | None, flags: BlameFlags) -> list[Blamed]:
    """A task that has blamed many changes will blame more, so a pass serves the rest of their batch."""
    batch = commit._batch
    question = Question.of(commit.ref.parents[0], path, lines)
    shared = batch.carried.get(flags) or batch.carried.setdefault(flags, _SharedBlamer(batch.access, flags))
    with shared.lock:
        shared.blamer.expect([question.file], _files_before(batch.access, batch.commits, commit._place))
        blamed: list[Blamed] = shared.blamer.answer(question)
    return blamed


def _files_before(access: Access, commits: Sequence[CommitRef], start: int) -> Iterator[FileAt]:
    """The regular files that the commits from `start` on changed, each at the commit's first parent."""
    cuts = access.history.shallow
    children = [commit for commit in commits[start:] if commit.parents and commit.id not in cuts]
    diffs = changes.paths(access.history, [child.step for child in children])
    for child, diff in zip(children, diffs, strict=True):
        if isinstance(diff, Diff):
            for path, old_mode in zip(diff.paths, diff.modes[::2], strict=True):
                if old_mode in REGULAR:
                    yield FileAt(child.parents[0], path)
