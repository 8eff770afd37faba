"""A file's functions as lizard measures them, with their source."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, starmap, zip_longest
from operator import eq, itemgetter
from typing import TYPE_CHECKING, ClassVar

import lizard_languages

from repomine.code.content import Content
from repomine.code.functions import pieces
from repomine.code.languages import OTHER, extensions

FUNCTION_GLOBS = extensions(*(ending for reader in lizard_languages.languages() for ending in reader.ext))
"""Globs for the files in which lizard looks for functions."""

_ENDINGS = {
    "C": "c h",
    "C#": "cs",
    "C++": "cpp cc cxx c h hh hpp",
    "COBOL": "cob",
    "Dart": "dart",
    "Erlang": "erl",
    "F#": "fs",
    "Fortran": "f f90 f95 f03 f08 for ftn fpp",
    "Fortran Free Form": "f90 f f95 f03 f08 for",
    "GDScript": "gd",
    "Gherkin": "feature",
    "Go": "go",
    "Gradle Kotlin DSL": "kts",
    "Groovy": "groovy gradle",
    "Java": "java",
    "JavaScript": "js jsx",
    "Kotlin": "kt kts",
    "Lua": "lua",
    "OCaml": "ml",
    "Objective-C": "m mm",
    "Objective-C++": "mm",
    "PHP": "php",
    "PLSQL": "sql",
    "PLpgSQL": "sql",
    "Perl": "pl",
    "Python": "py",
    "R": "r",
    "Ruby": "rb",
    "Rust": "rs",
    "SQL": "sql",
    "Scala": "scala",
    "Solidity": "sol",
    "Svelte": "svelte",
    "Swift": "swift",
    "Twig": "twig",
    "TypeScript": "ts tsx",
    "Vue": "vue",
    "Zig": "zig",
}
"""Lizard takes its reader and dialect from an extension. A file with another one gets the first."""
_LONGEST_DECORATOR = 50


@dataclass
class Function:
    """A function in a file, as lizard measures it.

    function, signature: its name, without and with its parameters.
    line, end_line: its first and last line.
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
        _file: ClassVar["_Lines"]

    @property
    def source(self) -> str:
        """Its whole lines, with the decorators or annotations above it. It is decoded as `Blob.text` is."""
        return self.source_bytes.decode(errors="backslashreplace")

    @property
    def source_bytes(self) -> bytes:
        """The bytes of `source`."""
        lines = self._file.lines
        return b"".join(lines[_top(lines, self.line - 1) : self.end_line])

    def has_code_of(self, other: "Function") -> bool:
        """Whether the two differ only in layout, comments and docstrings. Python's indentation is code."""
        return _same_code(self._file.ending, self.source_bytes, other.source_bytes)


class _Lines:
    """Split on first use, since measuring needs no source."""

    def __init__(self, ending: str, data: bytes) -> None:
        self.ending, self._data = ending, data
        self._lines: list[bytes] = []

    @property
    def lines(self) -> list[bytes]:
        if not self._lines:
            self._lines = self._data.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
        return self._lines


def file_complexity(file: Content) -> int | None:
    """The sum of the cyclomatic complexities of a file's functions. It is None if none can be read.

    For one version of a file, this costs less than `Blob.functions`, which prepares for further versions.
    """
    found = [] if file.unreadable else functions_in(file, pieces.whole)
    return sum(function.complexity for function in found) or None


def functions_in(
    file: Content, measure: Callable[[str, str], list[pieces.Measures]] = pieces.measure
) -> list[Function]:
    if (ending := _ending(file)) is None:
        return []
    if reason := file.unreadable:
        raise ValueError(reason)
    if file.is_binary:
        return []
    source = io.TextIOWrapper(io.BytesIO(file.data), "utf-8-sig", "ignore").read()  # As lizard's command.
    lines = _Lines(ending, file.data)
    found = [Function(*figures) for figures in sorted(measure(ending, source), key=itemgetter(2))]
    for function in found:
        function._file = lines  # type: ignore[misc]
    return found


def _ending(file: Content) -> str | None:
    own, endings = file.name.rpartition(".")[2], _ENDINGS.get(file.language, "").split()
    if file.name.lower().endswith(".d.ts"):
        return "d.ts"
    if endings:
        return own if own.lower() in endings else endings[0]
    # Linguist knows neither TTCN nor Structured Text, whose `.st` it gives to others.
    is_unknown = file.language == OTHER or own.lower() == "st"
    return own if is_unknown and lizard_languages.get_reader_for(f"a.{own}") and "." in file.name else None


def _top(lines: Sequence[bytes], first: int) -> int:
    """Where the decorators above a line start. One of several lines ends in a bracket."""
    while 0 < first < len(lines):
        above = first - 1
        if not (last := lines[above].strip()).startswith(b"@"):
            if not last.endswith(b")"):
                break
            indent = _indent(lines[first])
            while above > max(0, first - _LONGEST_DECORATOR) and (
                _indent(lines[above]) > indent or lines[above].lstrip()[:1] in (b")", b"]", b"}")
            ):
                above -= 1
            if not lines[above].startswith(b"@", indent):
                break
        first = above
    return first


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


@lru_cache(8)  # In a minified file, all functions have the same line for their source.
def _same_code(ending: str, one: bytes, other: bytes) -> bool:
    return one == other or all(starmap(eq, zip_longest(_code(ending, one), _code(ending, other))))


def _code(ending: str, source: bytes) -> Iterator[str]:
    text = source.decode(errors="backslashreplace").replace("\r\n", "\n").replace("\r", "\n")
    # These readers look for code inside a page.
    reader = lizard_languages.get_reader_for(f"a.{'ts' if ending in ('vue', 'svelte') else ending}")
    tokens = reader.generate_tokens(f"<?php {text}" if ending == "php" else text)
    tokens = (token for token in tokens if reader.get_comment_from_token(token) is None)
    if issubclass(reader, lizard_languages.PythonReader):
        return _statements(tokens)
    return (token for token in tokens if token.strip() and token != "\\\n")


def _statements(tokens: Iterator[str]) -> Iterator[str]:
    """Each statement that is more than a string, after its depth."""
    indents: list[int] = []
    indent, words = 0, list[str]()
    for token in chain(tokens, "\n"):
        if token != "\n" or type(token) is not str:  # The reader marks a line break inside a statement.
            if token != "\\\n" and not token.isspace():
                words.append(token)
            elif not words:
                indent = len(token.expandtabs())
            continue
        quoted = words[1:] if words and words[0] in ("r", "R", "u", "U") else words
        if words and not (len(quoted) == 1 and quoted[0][0] in "'\""):
            indents = [*(outer for outer in indents if outer < indent), indent]
            yield from ("\n" + "\t" * len(indents), *words)
        indent, words = 0, []
