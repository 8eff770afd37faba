"""One path that a commit changed."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeVar

from repomine.git import line_diffs
from repomine.git.diffs import ABSENT, BLOBS, MODES, SUBMODULE, SYMLINK, Diff, Side
from repomine.git.limits import MAX_BLOB
from repomine.git.line_diffs import Run, is_binary, lines_in
from repomine.git.process import GitError, LimitError, text
from repomine.git.store import too_large
from repomine.history.changes import LineCounts
from repomine.model import hunks, pydriller
from repomine.model.batch import Window
from repomine.model.blob import File
from repomine.model.hunks import Hunk

if TYPE_CHECKING:
    from repomine.code.functions.pairing import FunctionChange
    from repomine.model.blame import Blamed
    from repomine.model.commit import Commit

_T = TypeVar("_T")


def status_of(old_mode: int, new_mode: int) -> str:
    """Of a file that was not renamed."""
    if ABSENT in (old_mode, new_mode):
        return "added" if new_mode else "deleted"
    return "modified" if MODES[old_mode][:2] == MODES[new_mode][:2] else "typechanged"


def kind_of(old_mode: int, new_mode: int) -> str:
    """Of a file that is not binary."""
    return {SYMLINK: "symlink", SUBMODULE: "submodule"}.get(new_mode or old_mode, "text")


class Change:
    """What one commit did to one file.

    commit: the `Commit` that made the change.
    path: the file's path after the change. A deleted file has the path that it had.
    """

    __slots__ = ("_commit_place", "_diff", "_new_mode", "_old_mode", "_place", "_window", "commit", "path")
    COLUMNS: ClassVar[dict[str, Any]] = {
        "old_path": str,
        "status": str,
        "kind": str,
        "added": int,
        "deleted": int,
        "is_merge": bool,
        "rename_limit_hit": bool,
    }

    def __init__(self, commit: "Commit", window: Window, commit_place: int, diff: Diff, place: int) -> None:
        """The commit is at `commit_place` in its batch, and the change at `place` in the commit's diff."""
        self.commit = commit
        self._window = window
        self._commit_place = commit_place
        self._diff = diff
        self._place = place
        self._old_mode, self._new_mode = diff.modes[2 * place : 2 * place + 2]
        self.path = text(diff.paths[place])

    @property
    def path_bytes(self) -> bytes:
        """The path as git stores it."""
        return self._diff.paths[self._place]

    @property
    def old_path(self) -> str | None:
        """The path before a rename, and None for any other change."""
        path = self._diff.old_paths.get(self._place)
        return None if path is None else text(path)

    @property
    def status(self) -> str:
        """`added`, `deleted`, `modified`, `renamed` or `typechanged`."""
        return "renamed" if self._place in self._diff.old_paths else status_of(self._old_mode, self._new_mode)

    @property
    def rename_limit_hit(self) -> bool:
        """Whether the commit was too large for git to look for files that were both renamed and edited."""
        return self._diff.rename_limit_hit

    @property
    def is_merge(self) -> bool:
        """Whether its commit is a merge."""
        return self.commit.is_merge

    @property
    def mode(self) -> str:
        """The file's mode: `100644`, `100755` (executable), `120000` (symlink) or `160000` (submodule)."""
        return MODES[self._new_mode or self._old_mode]

    @property
    def old_mode(self) -> str:
        """The mode before the change, or `000000` for an added file."""
        return MODES[self._old_mode]

    @property
    def kind(self) -> str:
        """`text`, `binary`, `symlink` or `submodule`."""
        kind = kind_of(self._old_mode, self._new_mode)
        return "binary" if kind == "text" and self.added is None else kind

    @property
    def added(self) -> int | None:
        """The number of added lines, or None for a binary or a submodule."""
        return self._counts().added[self._place]

    @property
    def deleted(self) -> int | None:
        """The number of deleted lines, or None for a binary or a submodule."""
        return self._counts().deleted[self._place]

    @property
    def hunk_count(self) -> int:
        """How many runs of changed lines there are. It costs far less than `hunks`."""
        return self._counts().hunks[self._place]

    @property
    def before(self) -> File | None:
        """The file before the change, or None if it was added or is a submodule."""
        mode, id = self._diff.old(self._place)
        path = self._diff.old_paths.get(self._place, self.path_bytes)
        return File.stored(id, path, self._window.blobs) if mode in BLOBS else None

    @property
    def after(self) -> File | None:
        """The file after the change, or None if it was deleted or is a submodule."""
        mode, id = self._diff.new(self._place)
        return File.stored(id, self.path_bytes, self._window.blobs) if mode in BLOBS else None

    @property
    def patch(self) -> str:
        """This change as a whole patch that `git apply` accepts. See `Commit.patch`."""
        return self._part(self.commit._patches)

    @property
    def diff_bytes(self) -> bytes:
        """The bytes of `diff`."""
        found = self._part(self.commit._diffs)
        if not found:
            # Git calls a file beyond the limit binary, unread.
            for file in filter(None, (self.before, self.after)):
                if file.size > MAX_BLOB:
                    raise too_large(file.size)
        return found

    @property
    def diff(self) -> str:
        """The hunks of the unified diff, from the first `@@`."""
        return text(self.diff_bytes)

    @property
    def hunks(self) -> list[Hunk]:
        """The runs of changed lines. A binary file has none."""
        return hunks.grouped(self._runs(), self.lines_deleted, self.lines_added)

    @property
    def lines_added(self) -> dict[int, str]:
        """The text of each added line, by its line number in `after`."""
        return hunks.lines(hunks.after(self._runs()), lambda: self._content(self._diff.new(self._place)))

    @property
    def lines_deleted(self) -> dict[int, str]:
        """The text of each deleted line, by its line number in `before`."""
        return hunks.lines(hunks.before(self._runs()), lambda: self._content(self._diff.old(self._place)))

    @property
    def functions(self) -> list["FunctionChange"]:
        """The functions that it added, deleted, modified or renamed, with the source before and after."""
        from repomine.code.functions.pairing import changed

        return changed(self)

    def blame(
        self,
        lines: Iterable[int] | None = None,
        *,
        ignore_revs: bool = False,
        ignore_whitespace: bool = False,
        moves: bool = False,
    ) -> list["Blamed"]:
        """Find who wrote each line of `before`, or only the given `lines`.

        The options are those of `Snapshot.blame`. If the commit was chosen with `first_parent`, the blame
        keeps to the first-parent line too.
        """
        from repomine.model.blame import BlameFlags, of_change

        before = self.before
        if before is None:
            return []
        flags = BlameFlags(ignore_revs, ignore_whitespace, self.commit._batch.first_parent, moves)
        return of_change(self.commit, before.path_bytes, lines, flags)

    def _part(self, of_commit: Callable[[bool], dict[bytes, _T]]) -> _T:
        parts = of_commit(self._window.renames)
        if self.path_bytes not in parts:  # The whole patch of a merge can show its own deletion as a rename.
            parts = of_commit(False)
        return parts[self.path_bytes]

    def _runs(self) -> list[Run]:
        if self.status == "typechanged" or SUBMODULE in (self._old_mode, self._new_mode):
            return self._replacement()
        counts = self._counts()
        place = self._place
        if counts.outlines[place]:
            return list(line_diffs.runs(counts.outlines[place]))
        if not counts.hunks[place]:
            return []
        return [(0, counts.deleted[place] or 0, counts.added[place] or 0)]  # It came or went as a whole.

    def _replacement(self) -> list[Run]:
        """Git shows all of the old side as deleted, and all of the new one as added."""
        old = self._diff.old(self._place)
        new = self._diff.new(self._place)
        deleted = self._text_lines(old)
        added = self._text_lines(new)
        return [(0, deleted, added)] if (deleted or added) and old != new else []

    def _text_lines(self, side: Side) -> int:
        content = self._content(side)
        return 0 if is_binary(content) else lines_in(content)

    def _content(self, side: Side) -> bytes:
        if side.mode == SUBMODULE:
            return line_diffs.submodule_text(side.id)
        return self._window.blobs.read(side.id) if side.mode else b""

    def _counts(self) -> LineCounts:
        counts = self._window.counts(self._commit_place)
        if counts.failed and self._place in counts.failed:
            reason = counts.failed[self._place]
            raise GitError(reason) if counts.damaged else LimitError(reason)
        return counts

    if not TYPE_CHECKING:  # Type checkers would accept any misspelt name.

        def __getattr__(self, name: str) -> NoReturn:
            raise pydriller.lacking(self, name, pydriller.CHANGE)

    def __repr__(self) -> str:
        paths = f"{self.old_path} -> {self.path}" if self.old_path else self.path
        return f"<Change {self.status} {paths}>"
