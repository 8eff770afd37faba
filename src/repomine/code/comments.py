"""The kind of each line. No prefix can tell: in C, `*p = 0` is code, and so is `//` in a string.

One pattern for each language cuts a file into runs of code, comments and docstrings. From these come three
layers with the same lines: the file as it is, the file without its comments, and that without its docstrings
too. A line's kind follows from how many layers leave anything on it: none for a blank line, one for a
comment, two for a docstring and three for code. No Python code runs for a token or a line, as that is far
slower.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import Literal, NamedTuple, TypeVar

from repomine.code.content import Content
from repomine.code.notation import Notation, notation_of

LineKind = Literal["blank", "comment", "docstring", "code"]
_KIND_BY_LAYERS: tuple[LineKind, ...] = ("blank", "comment", "docstring", "code")
_EMPTY_LINE = re.compile(rb"\n[ \t\r\f\v]*+(?=\n)")
_ALL_BUT_NEWLINE = bytes(range(256)).replace(b"\n", b"")
_Reading = TypeVar("_Reading")


class _CommentPatterns(NamedTuple):
    cut: re.Pattern[bytes]
    """Matches some code, and then a comment or a docstring if one follows."""
    opening: re.Pattern[bytes]
    """Matches where a comment may open."""
    marks: list[tuple[bytes, bytes]]
    """The opening and closing marks of the comments that can span lines."""


@dataclass
class CodeComment:
    """A comment in a file.

    line, end_line: its first and last line.
    text: the comment as it is written, with its marks. It is decoded as `Blob.text` is.
    trailing: whether code stands before it on its first line.
    """

    line: int
    end_line: int
    text: str
    trailing: bool


def comments_in(file: Content) -> list[CodeComment]:
    patterns = _patterns_of(file.language)
    if patterns is None:
        return []
    found = []
    line = 1
    is_after_code = False
    for cut in patterns.cut.finditer(file.code.removeprefix(BOM_UTF8)):
        for kind, text in _parts_of(cut):
            _, line_break, last_line = text.rpartition(b"\n")
            if kind == "comment":
                written = text.rstrip().decode(errors="backslashreplace")
                found.append(CodeComment(line, line + written.count("\n"), written, trailing=is_after_code))
            if line_break:
                line += text.count(b"\n")
                is_after_code = False
            if kind != "comment" and last_line.strip():
                is_after_code = True
    return found


def _parts_of(cut: re.Match[bytes]) -> Iterator[tuple[str, bytes]]:
    for kind in ("code", "comment", "docstring"):
        if kind in cut.re.groupindex and cut[kind]:
            yield kind, cut[kind]


def line_kinds(file: Content) -> list[LineKind]:
    """For each line as git counts them. One that holds any code is code."""
    layers = _read_layers(file, _which_lines_are_filled)
    filled_layers = map(sum, zip(*layers, strict=True))
    return list(map(_KIND_BY_LAYERS.__getitem__, filled_layers))


def line_counts(file: Content) -> dict[LineKind, int]:
    blank, empty_without_comments, empty_without_docstrings = _read_layers(file, _count_empty_lines)
    return {
        "blank": blank,
        "comment": empty_without_comments - blank,
        "docstring": empty_without_docstrings - empty_without_comments,
        "code": file.lines - empty_without_docstrings,
    }


def code_lines(file: Content, lines: Mapping[int, str]) -> list[int]:
    """Give the numbers of those `lines` of a file that hold code or a docstring.

    lines: text by line number, such as `Change.lines_deleted`.
    """
    if file.is_notebook:
        kinds = file.line_kinds
        return [number for number in lines if kinds[number - 1] in ("code", "docstring")]
    filled = {}
    for number, line in lines.items():
        stripped = line.encode().removeprefix(BOM_UTF8).strip()
        if stripped:
            filled[number] = stripped
    if not filled:
        return []
    patterns = _patterns_of(file.language)
    if patterns is None:
        return list(filled)

    # Cutting a file is slow, so it is done only as far as the last line that could be a comment.
    doubtful = {number for number, line in filled.items() if patterns.opening.match(line)}
    if not doubtful and not patterns.marks:
        return list(filled)
    data = file.data.removeprefix(BOM_UTF8)
    file_lines = data.split(b"\n", max(filled) + 1)
    starts = _line_starts(file_lines, sorted(filled))
    for opening, closing in patterns.marks:
        doubtful.update(_maybe_inside(data, starts, opening, closing))
    if not doubtful:
        return list(filled)

    # One line more, since it can make a directive of the comment that opens before it.
    beginning = b"\n".join(file_lines[: max(doubtful) + 1]) + b"\n"
    uncommented = _emptied(patterns.cut.split(beginning), patterns, "comment").split(b"\n")
    return [number for number in filled if number not in doubtful or uncommented[number - 1].strip()]


def _line_starts(file_lines: Sequence[bytes], numbers: Iterable[int]) -> dict[int, int]:
    """The offset in the file of each of these lines, whose numbers ascend."""
    starts = {}
    previous = 1
    offset = 0
    for number in numbers:
        between = file_lines[previous - 1 : number - 1]
        offset += len(b"".join(between)) + len(between)
        starts[number] = offset
        previous = number
    return starts


def _maybe_inside(data: bytes, starts: Mapping[int, int], opening: bytes, closing: bytes) -> Iterator[int]:
    """The lines before which an opening mark is not surely closed. Most are not, and need no closer look."""
    inside = False
    searched = 0
    for number, start in starts.items():
        opened = data.rfind(opening, searched, start)
        if opened >= 0:
            inside = True
            searched = opened + len(opening)
        if inside and closing and data.find(closing, searched, start) >= 0:
            inside = False
        if inside:
            yield number
        searched = start


def _which_lines_are_filled(layer: bytes) -> list[bool]:
    lines = layer.split(b"\n")[:-1]
    return list(map(bool, map(bytes.strip, lines)))


def _count_empty_lines(layer: bytes) -> int:
    return len(_EMPTY_LINE.findall(b"\n" + layer))


def _read_layers(file: Content, read: Callable[[bytes], _Reading]) -> tuple[_Reading, _Reading, _Reading]:
    """What `read` makes of the file, of that without comments, and of that without docstrings too."""
    data = file.data.removeprefix(BOM_UTF8)
    if file.data and not data.endswith(b"\n"):
        data += b"\n"
    whole = read(data)
    patterns = _patterns_of(file.language)
    if patterns is None:
        return whole, whole, whole
    parts = patterns.cut.split(data)
    uncommented = read(_emptied(parts, patterns, "comment"))
    if "docstring" not in patterns.cut.groupindex:
        return whole, uncommented, uncommented
    return whole, uncommented, read(_emptied(parts, patterns, "docstring"))


def _emptied(parts: list[bytes], patterns: _CommentPatterns, group: str) -> bytes:
    """Leaves only the newlines of one group in what `patterns.cut` split, and joins the parts again.

    For each match, `re.split` gives the text before it and then every group, so one slice holds all the
    texts of a group. The list is changed in place, and a second call empties a second group.
    """
    step = patterns.cut.groups + 1
    places = patterns.cut.groupindex
    chosen = slice(places[group], None, step)
    parts[chosen] = map(bytes.translate, parts[chosen], repeat(None), repeat(_ALL_BUT_NEWLINE))
    # A group inside a literal, such as a here-document's word, repeats text that `code` already holds.
    for inner in places.keys() - {"code", "comment", "docstring"}:
        parts[places[inner] :: step] = repeat(b"", len(parts) // step)
    return b"".join(parts)


@cache
def _patterns_of(language: str) -> _CommentPatterns | None:
    notation = notation_of(language)
    if notation is None:
        return None
    opening = "|".join(rule.opening for rule in notation.comments)
    comment = "|".join(rule.opening + rule.rest for rule in notation.comments)
    unless_directive = f"(?!{'|'.join(notation.directives)})" if notation.directives else ""
    token = _code_token(notation, opening)

    # The bound keeps the matcher's stack small. The next match goes on from there.
    cut = rf"(?P<code>(?:\A{notation.preamble})?(?:{token}){{0,999}})"
    cut += f"(?P<comment>(?:{unless_directive}(?:{comment}))?)"
    if notation.docstring:
        cut += f"(?P<docstring>(?:{notation.docstring})?)"

    marks = [rule.marks for rule in notation.comments if rule.marks]
    return _CommentPatterns(
        cut=re.compile(cut.encode(), re.DOTALL),
        opening=re.compile(opening.encode()),
        marks=[(start.encode(), end.encode()) for start, end in marks],
    )


def _code_token(notation: Notation, comment_opening: str) -> str:
    """A pattern for one piece of code: ordinary characters, a directive, a literal or any one character."""
    rules = [*(rule.opening for rule in notation.comments), *notation.literals, *notation.directives]
    if notation.docstring:
        rules.append(notation.docstring)
    first_characters = {rule.removeprefix("\\")[0] for rule in rules if not rule.startswith("(")}
    special = re.escape("".join(sorted(first_characters)))
    if notation.docstring:
        # The `r` of a raw docstring is left for the docstring's own pattern.
        ordinary = rf"[^{special}]+(?!(?<=[rRuU])(?<!\S.)[\"'])"
        end_of_code = f"{comment_opening}|{notation.docstring}"
    else:
        ordinary = f"[^{special}]++"
        end_of_code = comment_opening
    literal_or_character = "|".join([*notation.literals, "."])
    return "|".join([ordinary, *notation.directives, f"(?!{end_of_code})(?:{literal_or_character})"])
