"""A file's content, as a task sees it."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from repomine.code import comments, languages, notebooks, roles, syntax
from repomine.code.comments import CodeComment
from repomine.code.notebooks import Notebook, NotebookError
from repomine.git.line_diffs import is_binary, lines_in
from repomine.git.process import GitError, LimitError, text
from repomine.git.remote import FetchError
from repomine.model import directory
from repomine.model.access import Access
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
    def is_text(self) -> bool:
        """Whether it is no binary, or is source in UTF-8 that only has a zero byte in a literal."""
        if not self.is_binary:
            return True
        return roles.has_zeros_only_in_literals(self.data) and languages.is_programming(self.language)

    @property
    def is_notebook(self) -> bool:
        """Whether it is a Jupyter notebook, and `.gitattributes` does not call it prose or data."""
        if not self.name.lower().endswith(".ipynb"):
            return False
        language = self._language_of_the_file()
        return language == languages.NOTEBOOK or languages.is_programming(language)

    @property
    def code(self) -> bytes:
        """The bytes to parse. They are `data`, but a binary has none, and a notebook only its code cells.

        Each line of a cell keeps its number in the notebook's JSON, and the other lines are empty.
        """
        if self.is_notebook:
            return self._notebook().code_in_place()
        return self.data if self.is_text else b""

    @property
    def lines(self) -> int:
        """The number of lines. A last line without a newline counts."""
        return lines_in(self.data)

    @property
    def language(self) -> str:
        """The language as GitHub's Linguist names it, or `Other`.

        `.gitattributes` can state it, and a notebook has its kernel's. The content is read only if the name
        leaves a doubt.
        """
        language = self._language_of_the_file()
        if language == languages.NOTEBOOK and self.is_notebook:
            return self._notebook().language
        return language

    def _language_of_the_file(self) -> str:
        stated = self._stated().language
        if stated:
            return languages.as_stated(stated, self.name, self._start)
        return languages.language_of(self.name, self._start)

    @property
    def _access(self) -> Access | None:
        return self._reader.access if self._reader else None

    def _stated(self) -> roles.Stated:
        return self._reader.access.attributes().of(self._path) if self._reader else roles.NOTHING_STATED

    def _notebook(self) -> Notebook:
        """One that is `unreadable` has no cells."""
        try:
            return notebooks.read(self.data)
        except (NotebookError, LimitError):
            return Notebook(languages.NOTEBOOK, [])

    def _start(self) -> bytes:
        try:
            return self.data[: languages.START]
        except LimitError:
            return b""

    @property
    def line_kinds(self) -> list[comments.LineKind]:
        """The kind of each line: `code`, `comment`, `docstring` or `blank`. A binary has no lines.

        In a notebook, each line of JSON outside the code cells is `blank`.
        """
        if self.is_notebook:
            notebook = self._notebook()
            kinds = comments.line_kinds(_Cells(notebook, self.language))
            return notebook.kinds_in_place(kinds, self.lines)
        return comments.line_kinds(self) if self.is_text else []

    @property
    def line_counts(self) -> dict[comments.LineKind, int]:
        """How many lines are of each kind. It costs less than `line_kinds`.

        In a notebook, only the lines of the code cells count.
        """
        if self.is_notebook:
            return comments.line_counts(_Cells(self._notebook(), self.language))
        return comments.line_counts(self if self.is_text else Blob(self.name, b""))

    @property
    def comments(self) -> list[CodeComment]:
        """Its comments in order, those after code too. Docstrings and a compiler's directives are none."""
        return comments.comments_in(self)

    @property
    def is_source(self) -> bool:
        """Whether it is a program's code, and neither prose nor data nor stated to be documentation."""
        return not self._stated().documentation and languages.is_programming(self.language)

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
        elif not self.is_text:
            reason = "it has zero bytes, as a binary has"
        else:
            return notebooks.fault(self.data) if self.is_notebook else None
        holds_code = self.is_notebook or languages.is_programming(self.language)
        return f"the source file cannot be read as text: {reason}" if holds_code else None

    @property
    def syntax(self) -> "Tree | None":
        """The tree-sitter tree of `code`. None for a binary, or for a language without a grammar.

        The file is parsed on each use. C, C++ and Shell need the extra `syntax`.
        """
        if self.language not in syntax.GRAMMARS or not self.is_text:
            return None
        return syntax.parse(text(self.code), self.language, self.name)

    @property
    def functions(self) -> list["Function"]:
        """Its functions, in the order in which they start. Raises `UnreadableCode` if they cannot be told."""
        from repomine.code.functions.finding import functions_in

        return functions_in(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'path', self.name)} {self.id[:10]}>"


class _Cells(Blob):
    """A notebook's code cells, as a file of their own."""

    __slots__ = ("_language",)

    def __init__(self, notebook: Notebook, language: str) -> None:
        super().__init__("cells", notebook.code())
        self._language = language

    @property
    def language(self) -> str:
        return self._language

    @property
    def is_text(self) -> bool:
        return True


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
        """Whether it is other people's code, by `.gitattributes` or else by its path."""
        stated = self._stated().vendored
        return matcher(roles.VENDORED)(self.path) if stated is None else stated

    @property
    def is_test(self) -> bool:
        """Whether its path marks it as a test, or as a test's data."""
        return matcher(roles.TESTS)(self.path)

    @property
    def is_generated(self) -> bool:
        """Whether a tool wrote it, by `.gitattributes` or else by its path or a comment at its top."""
        stated = self._stated().generated
        if stated is not None:
            return stated
        return matcher(roles.GENERATED)(self.path) or roles.says_generated(self.data)

    @property
    def is_own_code(self) -> bool:
        """Whether it is source that is neither vendored nor generated."""
        return self.is_source and not (self.is_vendored or self.is_generated)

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
