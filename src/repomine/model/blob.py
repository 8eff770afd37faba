"""A file's content, as a task sees it."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from repomine.code import comments, roles, syntax
from repomine.code.comments import CodeComment
from repomine.code.languages import START, is_programming, language_of
from repomine.git.line_diffs import is_binary, lines_in
from repomine.git.process import GitError, LimitError, text
from repomine.git.remote import FetchError
from repomine.model import directory
from repomine.model.blob_reader import BlobReader
from repomine.model.globs import matcher

if TYPE_CHECKING:
    from tree_sitter import Tree

    from repomine.code.functions.function import Function


class Blob:
    """A file's content and name, without its folder.

    A task that takes one runs once for each distinct content and name, however many commits and folders hold
    it. To test a task, make one with `Blob("a.py", "x = 1")`.

    id: git's id of the content.
    name: the last part of the file's path.
    """

    __slots__ = ("_data", "_path", "_reader", "id", "name")
    COLUMNS: ClassVar[dict[str, Any]] = {"name": str, "id": str, "language": str, "size": int}

    def __init__(self, name: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.id = hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
        self.name = name.rpartition("/")[2]
        self._path = name.encode()
        self._data: bytes | None = data
        self._reader: BlobReader | None = None

    @classmethod
    def stored(cls, id: str, path: bytes, reader: BlobReader) -> Self:
        """A blob of a repository, read when its content is first used."""
        blob = cls.__new__(cls)
        blob.id = id
        blob.name = text(path.rpartition(b"/")[2])
        blob._path = path
        blob._data = None
        blob._reader = reader
        return blob

    @property
    def data(self) -> bytes:
        """The content as bytes."""
        if self._data is None:
            assert self._reader
            self._data = self._reader.read(self.id)
        return self._data

    @property
    def text(self) -> str:
        """The content decoded as UTF-8. A byte that is not UTF-8 appears as `\\xNN`."""
        return text(self.data)

    @property
    def size(self) -> int:
        """The size in bytes. It is known even for a file that is too large to read."""
        return self._reader.size(self.id) if self._data is None and self._reader else len(self.data)

    @property
    def is_binary(self) -> bool:
        """Whether git takes the file for a binary."""
        return is_binary(self.data)

    @property
    def lines(self) -> int:
        """The number of lines. A last line without a newline counts."""
        return lines_in(self.data)

    @property
    def language(self) -> str:
        """The language as GitHub's Linguist names it, or `Other`.

        The content is read only if the name leaves a doubt.
        """
        return language_of(self.name, self._start)

    def _start(self) -> bytes:
        try:
            return self.data[:START]
        except LimitError:
            return b""

    @property
    def line_kinds(self) -> list[comments.LineKind]:
        """The kind of each line: `code`, `comment`, `docstring` or `blank`. A binary has no lines."""
        return [] if self.is_binary else comments.line_kinds(self)

    @property
    def line_counts(self) -> dict[comments.LineKind, int]:
        """How many lines are of each kind. It costs less than `line_kinds`."""
        return comments.line_counts(Blob(self.name, b"") if self.is_binary else self)

    @property
    def comments(self) -> list[CodeComment]:
        """Its comments in order, those after code too. Docstrings and a compiler's directives are none."""
        return [] if self.is_binary else comments.comments_in(self)

    @property
    def is_source(self) -> bool:
        """Whether it is a program's code, and neither prose nor data."""
        return is_programming(self.language)

    @property
    def is_lfs_pointer(self) -> bool:
        """Whether it is a pointer to a file in Git LFS. repomine never fetches that file."""
        return roles.is_lfs_pointer(self.data)

    @property
    def unreadable(self) -> str | None:
        """Why this source file cannot be read as text, or None if it can or is not source.

        A task that reads code should yield the reason as a `Failure`.
        """
        if self.is_lfs_pointer:
            reason = "it is a Git LFS pointer, and its content is not in the repository"
        elif roles.is_wide_text(self.data):
            reason = "it is in UTF-16 or UTF-32, and only UTF-8 and its like are read"
        elif self.is_binary:
            reason = "it has zero bytes, as a binary has"
        else:
            return None
        return f"the source file cannot be read as text: {reason}" if self.is_source else None

    @property
    def syntax(self) -> "Tree | None":
        """The tree-sitter tree of `text`. None for a binary, or for a language without a grammar.

        The file is parsed on each use. C, C++ and Shell need the extra `syntax`.
        """
        if self.language not in syntax.GRAMMARS or self.is_binary:
            return None
        return syntax.parse(self.text, self.language, self.name)

    @property
    def functions(self) -> list["Function"]:
        """Its functions, in the order in which they start. Raises `UnreadableCode` if they cannot be told."""
        from repomine.code.functions.finding import functions_in

        return functions_in(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'path', self.name)} {self.id[:10]}>"


class File(Blob):
    """A `Blob` with its path. A task that takes one runs once for each distinct path and content."""

    __slots__ = ()

    @property
    def path(self) -> str:
        """The path from the top of the repository, decoded as `text` is."""
        return text(self._path)

    @property
    def path_bytes(self) -> bytes:
        """The path as git stores it."""
        return self._path

    @property
    def is_vendored(self) -> bool:
        """Whether its path marks it as other people's code."""
        return matcher(roles.VENDORED)(self.path)

    @property
    def is_test(self) -> bool:
        """Whether its path marks it as a test, or as a test's data."""
        return matcher(roles.TESTS)(self.path)

    @property
    def is_generated(self) -> bool:
        """Whether a tool wrote it, by its path or by a comment at its top."""
        return matcher(roles.GENERATED)(self.path) or roles.says_generated(self.data)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the file at its path below `folder`, which must not exist yet. Raises `FileError`."""
        try:
            data = self.data
        except FetchError:  # No fault of this file: the job is tried again.
            raise
        except GitError as error:
            raise directory.FileError(str(error)) from None
        os.mkdir(folder)
        directory.write(os.fsencode(folder), self._path, data, executable=False, folders=set())
        return Path(folder, os.fsdecode(self._path))
