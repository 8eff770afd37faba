"""Runs lizard on a file piece by piece, so that a new version costs only the pieces that changed.

A file is cut between functions. Each piece is read with a probe after it: a small known function. If lizard
measures the probe just as it does alone, then it left the piece in the state in which it starts a file, and
the next piece can be read on its own. If not, as when the cut fell in a string, the piece grows, at worst to
the end of the file.

What a piece gives depends on nothing but its arguments, so remembering it cannot change a result.
Readers that carry more state than a probe shows, such as C++'s list of type names, get whole files.
"""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import lru_cache
from typing import Any, NamedTuple

import lizard

Measures = tuple[str, str, int, int, int, int, int, int]
"""Name, signature, first line, last line, lines of code, complexity, tokens and parameters."""

_REMEMBERED = 16 << 20
"""Characters of source in each of the two generations of pieces."""
_CLOSERS = "*/ ` ' \" ''' \"\"\"\n"
"""They follow a probe, so that a string or a comment that the piece left open swallows it."""
_NUMBERED = "anonymous__"
"""Go's reader numbers closures through the file."""

_DEFINITION = re.compile(r"\n([ \t]*+)(def |class |async def )")
_TOP_BRACE = re.compile(r"\n\}[ \t]*\n(?!\s*catch)")
_INNER_BRACE = re.compile(r"\n([ \t]++)\}[ \t]*(?=\n)")
_RAW_STRING = re.compile(r'R"[^\s()\\]{0,16}\(')
_RECORD = re.compile(r"record\s+\w+\s*[(<]")
_C_PROBE = "int probe__(int a) { a && b; }\n"
_GO_PROBE = "func probe__(a int) { _ = func() {} }\n"

_Cuts = list[tuple[int, str]]
"""Where a piece may end, and the probe that then follows it."""


def _python(source: str) -> _Cuts:
    cuts, outer = [], None
    for match in _DEFINITION.finditer(source):
        indent, word = match.groups()
        if outer is None or len(indent) <= outer:
            outer = None if word == "class " else len(indent)
            cuts.append((match.start(1), f"{indent}def probe__(a):\n{indent} a\n{indent}b\n"))
    return cuts


def _c(source: str) -> _Cuts:
    return [] if _RAW_STRING.search(source) else [(it.end(), _C_PROBE) for it in _TOP_BRACE.finditer(source)]


def _go(source: str) -> _Cuts:
    return [] if _NUMBERED in source else [(it.end(), _GO_PROBE) for it in _TOP_BRACE.finditer(source)]


def _java(source: str) -> _Cuts:
    # A Unicode escape changes how the whole file is split into tokens, and a record how its members are read.
    if "\\u" in source or _RECORD.search(source) or _RAW_STRING.search(source):
        return []
    braces = [(len(it[1]), it.end() + 1) for it in _INNER_BRACE.finditer(source)]
    members, _ = min(braces, default=(0, 0))
    return [(end, _C_PROBE) for indent, end in braces if indent == members]


_CUTTERS: dict[str, Callable[[str], _Cuts]] = {"py": _python, "c": _c, "go": _go, "java": _java}


class _Piece(NamedTuple):
    functions: list[Measures]
    lines: int = 0
    closures: int = 0
    opening: str = ""
    """Without a line break, the code that puts the next piece in its class."""


_Key = tuple[str, str, str, str]
_young: dict[_Key, _Piece | None] = {}
_old: dict[_Key, _Piece | None] = {}
_young_size = 0


def measure(ending: str, source: str) -> list[Measures]:
    """What lizard finds in a file with this extension, in the order in which the functions end."""
    cuts = _CUTTERS[ending](source) if ending in _CUTTERS else []
    if not cuts:
        return whole(ending, source)
    cuts.append((len(source), ""))
    found: list[Measures] = []
    start, at, stride, lines, closures, opening = 0, 0, 1, 0, 0, ""
    while at < len(cuts):
        end, probe = cuts[at]
        if (piece := _remembered((ending, opening, source[start:end], probe))) is None:
            # Growing fourfold keeps the cost linear where no cut holds.
            at, stride = min(at + stride, len(cuts) - 1), 4 * stride
            continue
        for name, signature, line, end_line, nloc, complexity, tokens, parameters in piece.functions:
            if closures and name.startswith(_NUMBERED):
                renumbered = f"{_NUMBERED}{int(name.removeprefix(_NUMBERED)) + closures}"
                name, signature = renumbered, signature.replace(name, renumbered, 1)
            found.append(
                (name, signature, line + lines, end_line + lines, nloc, complexity, tokens, parameters)
            )
        start, at, stride, opening = end, at + 1, 1, piece.opening
        lines, closures = lines + piece.lines, closures + piece.closures
    return found


def whole(ending: str, source: str) -> list[Measures]:
    if ending == "py" and not re.search(r"def\b", source):  # Tables of data can be a project's largest files.
        return []
    return [_figures(function) for function in _lizard(ending, source)]


def _remembered(key: _Key) -> _Piece | None:
    global _young, _old, _young_size
    try:
        return _young[key]
    except KeyError:
        piece = _old[key] if key in _old else _read(*key)
    if _young_size > _REMEMBERED:
        _young, _old, _young_size = {}, _young, 0
    _young[key] = piece
    _young_size += len(key[2]) + 500
    return piece


def _read(ending: str, opening: str, text: str, probe: str) -> _Piece | None:
    """None if the probe shows that the piece does not end here. The last piece has no probe."""
    if not probe:
        return _Piece(whole(ending, opening + text))
    found = _lizard(ending, f"{opening}{text}{probe}{'#' if ending == 'py' else '//'} {_CLOSERS}")
    if not found or not found[-1].name.endswith("probe__"):
        return None
    seen, closures = found.pop(), 0
    if ending == "go":
        if not found or not found[-1].name.startswith(_NUMBERED):
            return None
        closures = int(found.pop().name.removeprefix(_NUMBERED))
    classes = seen.long_name.split("::")[:-1] if ending == "java" else []
    opening = "".join(f"class {name} {{ " for name in classes)
    if _state(ending, seen) != _alone(ending, opening + probe):
        return None
    # Lizard's own count of lines, which a form feed in a comment raises.
    return _Piece([_figures(function) for function in found], seen.start_line - 1, closures, opening)


@lru_cache(1 << 10)
def _alone(ending: str, probe: str) -> tuple[Any, ...] | None:
    found = _lizard(ending, probe)
    return _state(ending, found[-1]) if found else None


def _state(ending: str, probe: Any) -> tuple[Any, ...]:
    name, signature, line, end_line, *counts = _figures(probe)
    # In Python only the functions around a definition matter, and its name shows those.
    depth = 0 if ending == "py" else probe.top_nesting_level
    return name, signature, end_line - line, *counts, depth, getattr(probe, "defined_in_function", False)


def _lizard(ending: str, source: str) -> list[Any]:
    with redirect_stderr(io.StringIO()) as complaint:
        found = lizard.analyze_file.analyze_source_code(f"source.{ending}", source).function_list
    if complaint.getvalue():  # It then returns the functions so far, as if they were all.
        raise ValueError(f"lizard gave up: {complaint.getvalue().strip()}")
    return list(found)


def _figures(it: Any) -> Measures:
    counts = it.nloc, it.cyclomatic_complexity, it.token_count, it.parameter_count
    return it.name, it.long_name, it.start_line, it.end_line, *counts
