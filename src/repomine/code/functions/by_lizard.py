"""The reader of C, C++ and the languages without a table. lizard reads tokens, and not syntax."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from operator import attrgetter

import lizard
import lizard_languages

from repomine.code.functions import pieces
from repomine.code.functions.directives import with_braces_once
from repomine.code.functions.function import CodeFile, Declared, Function, Outline

_LONGEST_HEAD = 50
"""How many lines the decorators or the return type above a function's name may take."""
_LIKE_C = {"c", "h", "cpp", "cc", "cxx", "hh", "hpp"}
_PREPROCESSED = {*_LIKE_C, "m", "mm"}
_PART_OF_HEAD = re.compile(rb"[ \t]*+(?:[A-Za-z_]|\[\[)[^;{}/\\]*[\w*&>)\]][ \t]*+\r?\n")
"""In C, a line such as `static char *` or `template <class T>`."""
_NAMELESS = re.compile(r"\(anonymous\)|anonymous__\d+")
_NO_CALLS = {
    "if",
    "elif",
    "elseif",
    "for",
    "foreach",
    "while",
    "switch",
    "catch",
    "return",
    "sizeof",
    "function",
}


class LizardFile(CodeFile):
    def __init__(self, data: bytes, ending: str, in_pieces: bool) -> None:
        super().__init__(data)
        self._ending = ending
        self._in_pieces = in_pieces

    def functions(self) -> list[Function]:
        source = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", "ignore").read()  # As lizard's command.
        if self._ending in _PREPROCESSED:
            source = with_braces_once(source)
        measure = pieces.in_pieces if self._in_pieces else pieces.whole
        return [
            self._function(found) for found in sorted(measure(self._ending, source), key=attrgetter("line"))
        ]

    def _function(self, found: pieces.Measures) -> Function:
        function = Function(
            function=found.name,
            signature=found.signature,
            line=found.line,
            end_line=found.end_line,
            nloc=found.nloc,
            complexity=found.complexity,
            tokens=found.tokens,
            parameters=len(found.parameter_names),
        )
        lines = self.lines
        if self._ending in _LIKE_C:
            top = _top_with_return_type(lines, found.line - 1)
        else:
            top = _top_with_decorators(lines, found.line - 1)
        owner, own_name = _split_name(found.name)
        text = b"".join(lines[top : found.end_line])
        function._declared = Declared(
            self, own_name, owner, top + 1, text, parameter_names=found.parameter_names
        )
        return function

    def code_of(self, function: Function) -> bytes:
        return _code(self._ending, function.text)

    def outline_of(self, function: Function) -> Outline:
        tokens = list(_tokens(self._ending, function.text))
        # Without a brace, the head is taken to be the first line.
        opening = "{" if tokens.count("{") and _has_braces(self._ending) else "\n"
        body = tokens[tokens.index(opening) + 1 :] if opening in tokens else tokens
        words = [token for token in body if token.strip()]
        calls = [
            name
            for name, after in pairwise(words)
            if after == "(" and name.isidentifier() and name not in _NO_CALLS
        ]
        ends = ("{", "}", ";") if ";" in words else ("{", "}", "\n")
        statements: list[list[str]] = [[]]
        for token in body:
            if token in ends:
                statements.append([])
            elif token.strip():
                statements[-1].append(token)
        return Outline(
            parameters=function._declared.parameter_names,
            calls=tuple(calls),
            statements=tuple(tuple(statement) for statement in statements if statement),
        )


def _has_braces(ending: str) -> bool:
    return ending.lower() not in ("lua", "erl", "gd", "ml", "fs", "sql") and not ending.lower().startswith(
        "f"
    )


@lru_cache(1 << 14)
def _split_name(name: str) -> tuple[str, str]:
    """`("B", "f")` for `A::B::f`."""
    *around, own_name = re.split(r"::|\.", _NAMELESS.sub("", name))
    return around[-1] if around else "", own_name


def _top_with_return_type(lines: Sequence[bytes], first: int) -> int:
    top = first
    while max(0, first - _LONGEST_HEAD) < top < len(lines) and _PART_OF_HEAD.fullmatch(lines[top - 1]):
        top -= 1
    return top


def _top_with_decorators(lines: Sequence[bytes], first: int) -> int:
    """Where the decorators above a line start. One of several lines ends in a bracket."""
    while 0 < first < len(lines):
        above = first - 1
        last = lines[above].strip()
        if not last.startswith(b"@"):
            if not last.endswith(b")"):
                break
            indent = _indent(lines[first])
            while above > max(0, first - _LONGEST_HEAD) and _continues(lines[above], indent):
                above -= 1
            if not lines[above].startswith(b"@", indent):
                break
        first = above
    return first


def _continues(line: bytes, indent: int) -> bool:
    return _indent(line) > indent or line.lstrip().startswith((b")", b"]", b"}"))


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


@lru_cache(8)  # In a minified file, all functions have the same line for their text.
def _code(ending: str, text: bytes) -> bytes:
    tokens = _tokens(ending, text)
    if ending == "gd":
        return "\0".join(_with_depths(tokens)).encode()
    return "\0".join(token for token in tokens if token.strip()).encode()


def _tokens(ending: str, source: bytes) -> Iterator[str]:
    """With the white space, and without the comments."""
    text = source.decode(errors="backslashreplace").replace("\r\n", "\n").replace("\r", "\n")
    # The readers of these pages look for code between tags.
    name = "a.ts" if ending in ("vue", "svelte") else f"a.{ending}"
    reader = lizard_languages.get_reader_for(name)(lizard.FileInfoBuilder(name))
    for token in reader.generate_tokens(text):
        if token != "\\\n" and reader.get_comment_from_token(token) is None:
            yield token


def _with_depths(tokens: Iterator[str]) -> Iterator[str]:
    """For a language in which indentation is code: each statement after its depth."""
    indents: list[int] = []
    indent = 0
    words: list[str] = []
    for token in chain(tokens, "\n"):
        if token == "\n" and type(token) is str:  # A line break inside a statement is of a subclass.
            if words:
                indents = [*(outer for outer in indents if outer < indent), indent]
                yield from ("\n" + "\t" * len(indents), *words)
            indent = 0
            words = []
        elif not token.isspace():
            words.append(token)
        elif not words:
            indent = len(token.expandtabs())
