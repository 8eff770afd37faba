"""A function, and what it needs of the file that it stands in."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

READING = RLock()
"""The readers share their parsers and memory, and lizard's redirects `sys.stderr`. Threads take turns."""


class UnreadableCode(ValueError):
    """The functions of a file cannot be told. The same content always fails in the same way."""


class Outline(NamedTuple):
    """What a function is made of, in the order of its text. The functions inside it are part of it.

    parameters: the names of its parameters. One without a name has an empty text.
    calls: the last name of each thing that it calls, such as `append` for `self.items.append(x)`.
    statements: the tokens of each statement of its body, without comments. A statement that holds others,
        such as a loop, has only its own tokens, and those others follow it.
    """

    parameters: tuple[str, ...]
    calls: tuple[str, ...]
    statements: tuple[tuple[str, ...], ...]


class CodeFile(ABC):
    """One file, as its reader sees it."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.splitlines(keepends=True)

    @abstractmethod
    def functions(self) -> list["Function"]:
        """In the order in which they start. Raises `UnreadableCode`."""

    @abstractmethod
    def code_of(self, function: "Function") -> bytes:
        """A text that is equal for two functions that differ only in layout and comments."""

    @abstractmethod
    def outline_of(self, function: "Function") -> Outline: ...


@dataclass
class Function:
    """A function in a file.

    function: its name. One that has none is called after what holds it.
    signature: its name with its class and its parameters.
    line, end_line: its first line below any attributes or decorators, and its last line.
    nloc: its lines of code.
    complexity: its cyclomatic complexity.
    tokens, parameters: how many of these it has.
    """

    function: str
    signature: str
    line: int
    end_line: int
    nloc: int
    complexity: int
    tokens: int
    parameters: int

    if TYPE_CHECKING:  # Not a field, so not a column.
        _declared: "Declared" = field(init=False)

    @property
    def top_line(self) -> int:
        """The first line of its whole declaration, with the attributes or decorators."""
        return self._declared.top_line

    @property
    def own_name(self) -> str:
        """Its name without the class or the function around it. It is empty for a nameless callback."""
        return self._declared.own_name

    @property
    def owner(self) -> str:
        """The class, the type or the module that it is declared in, or an empty text."""
        return self._declared.owner

    @property
    def text(self) -> bytes:
        """Its declaration alone, without other code that shares its first or last line."""
        return self._declared.text

    @property
    def source(self) -> str:
        """Its whole lines, from `top_line`. It is decoded as `Blob.text` is."""
        return self.source_bytes.decode(errors="backslashreplace")

    @property
    def source_bytes(self) -> bytes:
        """The bytes of `source`."""
        return b"".join(self._declared.file.lines[self.top_line - 1 : self.end_line])

    @cached_property
    def outline(self) -> Outline:
        """The names of its `parameters`, the names that it `calls`, and the tokens of its `statements`."""
        with READING:
            return self._declared.file.outline_of(self)

    def has_code_of(self, other: "Function") -> bool:
        """Whether the two differ only in layout, comments and docstrings. Python's indentation is code."""
        if self.text == other.text:
            return True
        return self._declared.file.code_of(self) == other._declared.file.code_of(other)


class Declared(Struct, gc=False):
    """What a reader knows of a function beyond its columns."""

    file: CodeFile
    own_name: str
    owner: str
    top_line: int
    text: bytes
    start_byte: int = 0
    code: bytes = b""
    parameter_names: tuple[str, ...] = ()
