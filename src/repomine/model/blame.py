"""Who wrote a file's lines."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec

from repomine.git import history
from repomine.git.diffs import REGULAR, Diff
from repomine.git.history import CommitRef
from repomine.git.process import GitError, text
from repomine.history import changes, lineage, walks
from repomine.history.lineage import UNKNOWN, BlameCall, BlameOptions, FileVersion, Lineage, Writer
from repomine.history.reader import sure
from repomine.model.access import Access
from repomine.model.commit import Ancestry, Commit, by_id

_FEW = 50
"""Up to so many files, blaming each costs less than one pass through the whole history."""
_AHEAD = 256
_LINE = 2**32 - 1
"""A mark has its line in these bits, and the place of its writer in the others."""
_unpack = msgspec.msgpack.Decoder(tuple[str, bool, bool, msgspec.Raw]).decode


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


class Question(NamedTuple):
    """Who wrote these lines, or all lines, of a file at a commit?"""

    commit: str
    path: bytes
    lines: list[int] | None

    @classmethod
    def of(cls, commit: str, path: str | bytes, lines: Iterable[int] | None) -> "Question":
        numbers = None if lines is None else sorted({*lines})
        return cls(commit, path if isinstance(path, bytes) else path.encode(), numbers)


def given(rows: Iterable[Ancestry], flags: BlameFlags) -> dict[str, bytes]:
    """The ancestries that were worked out with these flags, by commit."""
    unpacked = (_unpack(row.data) for row in rows)
    return {
        id: bytes(it) for id, *made, it in unpacked if made == [flags.ignore_whitespace, flags.first_parent]
    }


class Blamer:
    """Asks git about one file at a time, until it is told what to `prepare` for.

    `history` spares it a walk of its own. It has all the commits that the files come from, parents first.
    """

    def __init__(self, access: Access, flags: BlameFlags, history: Sequence[CommitRef] = ()) -> None:
        self.asked = 0
        self._access, self._flags, self._history = access, flags, history
        self._lineage: Lineage | None = None
        self._versions: dict[tuple[str, bytes], FileVersion | GitError] = {}
        self._uses: Counter[tuple[str, bytes]] = Counter()
        self._visits: Iterator[str] = iter(())
        self._writers: list[Writer] = []

    def prepare(self, files: Sequence[tuple[str, bytes]], ancestries: dict[str, bytes]) -> None:
        """Find these files, each at its commit, in one pass through their history."""
        access, paths = self._access, dict[str, list[bytes]]()
        for commit, path in files:
            paths.setdefault(commit, []).append(path)
        with access.off_the_clock():
            commits = self._history or list(walks.walk(access.whole, list(paths), self._flags.first_parent))
            self._find = lru_cache(1 << 14)(by_id(access, commits, self._flags.first_parent))
            followed = [it.on_first_parent() for it in commits] if self._flags.first_parent else commits
            followed = access.whole.as_blamed(followed)
            self._lineage = Lineage(
                access.whole, followed, self._marks, self._options(list(paths)), ancestries
            )
        self._visits, self._uses = self._visit(self._lineage, paths), Counter(files)

    def _visit(self, traced: Lineage, paths: dict[str, list[bytes]]) -> Iterator[str]:
        """Goes only as far as the questions have come, so that the versions behind them can be let go."""
        for commit, found in traced.visit(paths):
            for path in paths[commit]:
                version = found if isinstance(found, GitError) else found.get(path)
                absent = f"there is no regular file {text(path)} in {commit}"
                self._versions[commit, path] = version or GitError(absent)
            yield commit

    def _is_traced(self, asked: Question) -> bool:
        with self._access.off_the_clock():
            while self._uses[asked[:2]] and asked[:2] not in self._versions and next(self._visits, None):
                pass
        return asked[:2] in self._versions

    def answer(self, asked: Question) -> list[Blamed]:
        self.asked += 1
        if self._flags.ignore_revs:
            self._access.ignored()
        found = self._from_lineage(asked) if self._is_traced(asked) else self._from_git(asked)
        if asked.lines is not None and len(found) < len(asked.lines):
            lacking = min({*asked.lines} - {it.line for it in found})
            raise GitError(f"{text(asked.path)} has no line {lacking}")
        return found

    def answers(self, questions: Sequence[Question]) -> Iterator[list[Blamed] | GitError]:
        """Those that lead through ignored commits need git, which is asked about many at once."""
        for start in range(0, len(questions), _AHEAD):
            some = questions[start : start + _AHEAD]
            if self._lineage and self._flags.ignore_revs and self._access.ignored():
                marks = list[int]()
                for asked in filter(self._is_traced, some):
                    with suppress(GitError):  # It is raised again below.
                        marks += self._marks_of(asked).values()
                self._behind_ignored(marks)
            for asked in some:
                try:
                    yield self.answer(asked)
                except GitError as error:
                    yield error

    def _marks(self, version: FileVersion) -> lineage.Marks:
        base = len(self._writers) << 32
        self._writers.append((version.commit.id, version.written.path))
        return lambda first, count: array("q", range(base + first, base + first + count))

    def _from_lineage(self, asked: Question) -> list[Blamed]:
        try:
            marks = self._marks_of(asked)
        finally:
            self._uses[asked[:2]] -= 1
            if not self._uses[asked[:2]]:
                del self._uses[asked[:2]], self._versions[asked[:2]]
        found, older = [], self._behind_ignored(marks.values())
        for line, mark in marks.items():
            if (mark := sure(older.get(mark, mark))) == UNKNOWN:
                raise self._unknown()
            commit, path = self._writers[mark >> 32]
            found.append(Blamed(line, self._find(commit), text(path), (mark & _LINE) + 1))
        return found

    def _marks_of(self, asked: Question) -> dict[int, int]:
        assert self._lineage
        with self._access.off_the_clock():
            marks = sure(self._lineage.lines(sure(self._versions[asked[:2]])))
        lines = range(1, len(marks) + 1) if asked.lines is None else asked.lines
        return {line: marks[line - 1] for line in lines if 0 < line <= len(marks)}

    def _behind_ignored(self, marks: Iterable[int]) -> dict[int, int | GitError]:
        """For each mark, that of the line which it stands for when ignored commits are looked through."""
        assert self._lineage
        found: dict[int, int | GitError] = {}
        ignored, steps = self._lineage.ignored, {mark: mark for mark in marks if self._lineage.ignored}
        while steps := {
            m: at for m, at in steps.items() if at != UNKNOWN and self._writers[at >> 32] in ignored
        }:
            with self._access.off_the_clock():
                behind = self._lineage.behind(self._writers[at >> 32] for at in steps.values())
            for mark, at in [*steps.items()]:
                older = behind[self._writers[at >> 32]]
                found[mark] = step = older if isinstance(older, GitError) else older[at & _LINE]
                # A line for which git has no guess stays with the ignored commit.
                steps[mark] = UNKNOWN if isinstance(step, GitError) or step == at else step
        return found

    def _from_git(self, asked: Question) -> list[Blamed]:
        access, wanted = self._access, None if asked.lines is None else {*asked.lines}
        spans = sure(lineage.git_blame(access.whole, [BlameCall(*asked, self._options([asked.commit]))])[0])
        commits = history.look_up(access.store, sorted({span.commit for span in spans}))
        find = by_id(access, commits, self._flags.first_parent)
        found = [
            Blamed(span.line + step, find(span.commit), text(span.path), span.first + step)
            for span in spans
            for step in range(span.length)
            if wanted is None or span.line + step in wanted
        ]
        if any(access.history.cut_parents(id) for id in {line.commit.id for line in found}):
            raise self._unknown()
        return found

    def _unknown(self) -> GitError:
        if self._access.history.shallow or not self._lineage:
            return GitError("its lines cannot be blamed: the repository is shallow, and they may be older")
        commit, reason = [*self._lineage.unreadable, *self._lineage.untraced, ("", "a file is unreadable")][0]
        return GitError(
            f"its lines cannot be followed through all of history ({f'{commit}: ' * bool(commit)}{reason})"
        )

    def _options(self, tips: Sequence[str]) -> BlameOptions:
        ignore = self._access.ignored() if self._flags.ignore_revs else frozenset[str]()
        if ignore and self._flags.first_parent:
            ignore |= {*self._merges_of(tips, ignore)}
        return BlameOptions(ignore, not self._flags.ignore_whitespace, self._flags.first_parent)

    def _merges_of(self, tips: Sequence[str], commits: frozenset[str]) -> Iterator[str]:
        """The merges on the first-parent lines of `tips` that brought nothing but some of these commits."""
        for id, _, parents in history.walk(self._access.store, tips, first_parent=True):
            if len(parents) > 1 and commits.issuperset(parents[1:]):
                brought = history.walk(self._access.store, [*parents[1:], f"^{parents[0]}"])
                if commits.issuperset(commit.id for commit in brought):
                    yield id


def many(
    access: Access, questions: Sequence[Question], flags: BlameFlags, ancestry: Iterable[Ancestry]
) -> Iterator[list[Blamed] | GitError]:
    blamer = Blamer(access, flags)
    if len(questions) > _FEW:
        blamer.prepare([asked[:2] for asked in questions], given(ancestry, flags))
    yield from blamer.answers(questions)


def of_change(commit: Commit, path: bytes, lines: Iterable[int] | None, flags: BlameFlags) -> list[Blamed]:
    """A task that has blamed many changes will blame more, so the rest of their batch is prepared at once."""
    batch = commit._batch
    question = Question.of(commit._ref.parents[0], path, lines)
    with batch.blaming:
        if flags not in batch.blamers:
            batch.blamers[flags] = Blamer(batch.access, flags)
        blamer = batch.blamers[flags]
        if blamer.asked == _FEW:
            blamer.prepare(_files_before(batch.access, batch.commits[commit._place :]), {})
        return blamer.answer(question)


def _files_before(access: Access, commits: Sequence[CommitRef]) -> list[tuple[str, bytes]]:
    """The regular files that these commits changed, each at the commit's first parent."""
    children = [commit for commit in commits if commit.parents and commit.id not in access.history.shallow]
    with access.off_the_clock():
        diffs = changes.paths(access.history, [child.step for child in children])
    return [
        (child.parents[0], path)
        for child, diff in zip(children, diffs, strict=True)
        if isinstance(diff, Diff)
        for path, old_mode in zip(diff.paths, diff.modes[::2], strict=True)
        if old_mode in REGULAR
    ]
