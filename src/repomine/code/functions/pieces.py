"""Runs lizard. A C file is read piece by piece, so that a new version costs only the pieces that changed.

A file is cut between functions. Each piece is read with a probe after it: a small known function. If lizard
measures the probe just as it does alone, then it left the piece in the state in which it starts a file, and
the next piece can be read on its own. If not, as when the cut fell in a string, the piece grows, at worst to
the end of the file.

What a piece gives depends on nothing but its text, so remembering it cannot change a result.
Readers that carry more state than a probe shows, such as C++'s list of type names, get whole files.
"""

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import cache
from typing import Any, NamedTuple

import lizard

from repomine.code.functions.function import UnreadableCode
from repomine.code.functions.recent import RecentValues

_PROBE = "int probe__(int a) { a && b; }\n"
_CLOSERS = "// */ ` ' \" ''' \"\"\"\n"
"""They follow a probe, so that a string or a comment that the piece left open swallows it."""
_TOP_BRACE = re.compile(r"\n\}[ \t]*\n(?!\s*catch)")
_RAW_STRING = re.compile(r'R"[^\s()\\]{0,16}\(')
_ORDERS = ("GENERATED CODE", "#lizard forgive", "// Code generated")
"""At a comment with these words, lizard leaves out a function or the rest of the file."""
_BRACE_LANGUAGES = {"cpp", "objectivec", "groovy", "solidity", "zig", "ttcn", "dart"}
"""By lizard's names, those in which braces end the functions, and all braces are tokens."""


class Measures(NamedTuple):
    name: str
    signature: str
    line: int
    end_line: int
    nloc: int
    complexity: int
    tokens: int
    parameter_names: tuple[str, ...]


class _LizardResult(NamedTuple):
    functions: list[Any]
    is_lost: bool


class _ReadPiece(NamedTuple):
    functions: list[Measures]
    lines: int = 0
    ends_here: bool = True


remembered = RecentValues[_ReadPiece](16 << 20)


def in_pieces(ending: str, source: str) -> list[Measures]:
    """The same as `whole`, and faster for a file that is much like an earlier one."""
    if ending != "c" or _RAW_STRING.search(source):
        return whole(ending, source)
    cuts = [*(brace.end() for brace in _TOP_BRACE.finditer(source)), len(source)]
    last_cut = len(cuts) - 1
    found: list[Measures] = []
    start = lines = cut = 0
    stride = 1
    while cut <= last_cut:
        piece = _piece(source[start : cuts[cut]], is_last=cut == last_cut)
        if not piece.ends_here:
            # Growing fourfold keeps the cost linear where no cut holds.
            cut = min(cut + stride, last_cut)
            stride *= 4
            continue
        for name, signature, line, end_line, *rest in piece.functions:
            found.append(Measures(name, signature, line + lines, end_line + lines, *rest))  # type: ignore[arg-type]
        start = cuts[cut]
        lines += piece.lines
        cut += 1
        stride = 1
    return found


def whole(ending: str, source: str) -> list[Measures]:
    """What lizard finds in a file with this extension, in the order in which the functions end."""
    reading = _read(ending, source)
    if reading.is_lost:
        raise UnreadableCode("lizard lost its way: the starts and the ends of its blocks do not pair up")
    return [_measures(function) for function in reading.functions]


def _piece(text: str, is_last: bool) -> _ReadPiece:
    piece = remembered.get((text, is_last))
    if piece is None:
        piece = _ReadPiece(whole("c", text)) if is_last else _probed(text)
        remembered.put((text, is_last), piece, len(text) + 500)
    return piece


def _probed(text: str) -> _ReadPiece:
    reading = _read("c", text + _PROBE + _CLOSERS)
    if reading.is_lost or not reading.functions:
        return _ReadPiece([], ends_here=False)
    *functions, probe = reading.functions
    if _state(probe) != _state_alone():
        return _ReadPiece([], ends_here=False)
    # Lizard's own count of lines, which a form feed in a comment raises.
    return _ReadPiece([_measures(function) for function in functions], lines=probe.start_line - 1)


@cache
def _state_alone() -> tuple[Any, ...]:
    (probe,) = _read("c", _PROBE).functions
    return _state(probe)


def _state(probe: Any) -> tuple[Any, ...]:
    measures = _measures(probe)
    anywhere = measures._replace(line=0, end_line=measures.end_line - measures.line)
    return anywhere, probe.top_nesting_level, getattr(probe, "defined_in_function", False)


class _BlockWatch:
    """A step in lizard's chain of tokens, which sees whether every block was ended."""

    def __init__(self) -> None:
        self._reader: Any = None
        self._braces_pair_up = True

    def __call__(self, tokens: Iterator[str], reader: Any) -> Iterator[str]:
        self._reader = reader
        return self._counted(tokens) if reader.language_names[0] in _BRACE_LANGUAGES else tokens

    def _counted(self, tokens: Iterator[str]) -> Iterator[str]:
        depth = 0
        for token in tokens:
            if token == "{":
                depth += 1
            elif token == "}":
                depth -= 1
                if depth < 0:
                    self._braces_pair_up = False
            yield token
        if depth:
            self._braces_pair_up = False

    @property
    def is_lost(self) -> bool:
        if self._reader.language_names[0] in _BRACE_LANGUAGES:
            return not self._braces_pair_up
        context = self._reader.context
        # A function that was begun and never ended is not listed.
        begun = [*context.stacked_functions, context.current_function] if context.stacked_functions else []
        return any(function.token_count > 1 for function in begun if function.name != "*global*")


def _read(ending: str, source: str) -> _LizardResult:
    for order in _ORDERS:
        source = source.replace(order, order.replace(" ", "_"))
    watch = _BlockWatch()
    analyzer = lizard.FileAnalyzer([*lizard.analyze_file.processors, watch])
    with redirect_stderr(io.StringIO()) as complaint:
        try:
            found = analyzer.analyze_source_code(f"source.{ending}", source).function_list
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            # One odd file must not cost its commit the other files.
            raise UnreadableCode(f"lizard gave up: {error!r}") from error
    if complaint.getvalue():  # It then returns the functions so far, as if they were all.
        raise UnreadableCode(f"lizard gave up: {complaint.getvalue().strip()}")
    return _LizardResult(list(found), watch.is_lost)


def _measures(function: Any) -> Measures:
    return Measures(
        name=function.name,
        signature=function.long_name,
        line=function.start_line,
        end_line=function.end_line,
        nloc=function.nloc,
        complexity=function.cyclomatic_complexity,
        tokens=function.token_count,
        parameter_names=tuple(function.parameters),
    )
