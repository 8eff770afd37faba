"""Tells comments from code with Pygments. No prefix can: in C, `*p = 0` and `#define` are code."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import repomine as rm

_PROSE = {"Markdown", "reStructuredText", "Text", "CSV", "JSON", "Jupyter Notebook"}
_ONLY_HASH = {"Python", "Cython", "Shell", "YAML", "TOML", "Makefile", "R", "Elixir"}
_DOCUMENTED_IN_COMMENTS = {"Rust", "PHP"}
"""Pygments calls their `///` and `/** */` documentation strings. Python's really are strings."""


def code_lines(file: rm.Blob, lines: Mapping[int, str]) -> list[int]:
    """Of these lines of a file, those that hold more than comments and white space."""
    filled = [number for number, line in lines.items() if line.strip()]
    doubtful = filled
    if file.language in _ONLY_HASH:
        doubtful = [number for number in filled if lines[number].lstrip().startswith("#")]
    if not doubtful or file.language in _PROSE or not (lexer := _lexer(file.name)):
        return filled
    comments = set(doubtful) - _with_code(file, lexer, max(doubtful))
    return [number for number in filled if number not in comments]


def _with_code(file: rm.Blob, lexer: Any, last: int) -> set[int]:
    from pygments.token import Comment, String

    directives = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
    documented = file.language in _DOCUMENTED_IN_COMMENTS
    found: set[int] = set()
    number = 1
    # Pygments would take a lone carriage return for the end of a line, which git does not.
    for kind, value in lexer.get_tokens(file.text.replace("\r\n", "\n").replace("\r", " ")):
        parts = value.split("\n")
        if not ((kind in Comment and kind not in directives) or (documented and kind is String.Doc)):
            found.update(number + step for step, part in enumerate(parts) if part.strip())
        number += len(parts) - 1
        if number > last:
            break
    return found


@cache
def _lexer(name: str) -> Any:
    from pygments.lexers import find_lexer_class_for_filename

    kind = find_lexer_class_for_filename(name)
    return kind and kind(stripnl=False)
