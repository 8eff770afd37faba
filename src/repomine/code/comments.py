"""The kind of each line. No prefix can tell: in C, `*p = 0` is code, and so is `//` in a string.

One pattern for each language cuts a file into runs of code, comments and docstrings. A line's kind follows
from which of these leave anything on it. No Python code runs for a token or a line, as that is far slower.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import repeat
from typing import Literal, NamedTuple, TypeVar

from stringzilla import Str

from repomine.code.content import Content
from repomine.code.notation import notation_of

LineKind = Literal["blank", "comment", "docstring", "code"]
_KINDS: tuple[LineKind, ...] = ("blank", "comment", "docstring", "code")
_EMPTY_LINE = re.compile(rb"\n[ \t\r\f\v]*+(?=\n)")
_ALL_BUT_NEWLINE = bytes(range(256)).replace(b"\n", b"")
_T = TypeVar("_T")


class _Reader(NamedTuple):
    cut: re.Pattern[bytes]
    """Matches some code, and then a comment or a docstring if one follows."""
    opening: re.Pattern[bytes]
    marks: list[tuple[bytes, bytes]]


def line_kinds(file: Content) -> list[LineKind]:
    """For each line as git counts them. One that holds any code is code."""
    lines = _each_layer(file, lambda layer: list(map(bool, map(bytes.strip, layer.split(b"\n")[:-1]))))
    return list(map(_KINDS.__getitem__, map(sum, zip(*lines, strict=True))))


def line_counts(file: Content) -> dict[LineKind, int]:
    empty = _each_layer(file, lambda layer: len(_EMPTY_LINE.findall(b"\n" + layer)))
    # The lines of each kind, together with those of the kinds before it.
    totals = [0, *empty, file.lines]
    return {kind: totals[at + 1] - totals[at] for at, kind in enumerate(_KINDS)}


def code_lines(file: Content, lines: Mapping[int, str]) -> list[int]:
    """Give the numbers of those `lines` of a file that hold code or a docstring.

    lines: text by line number, such as `Change.lines_deleted`.
    """
    filled = {
        at: bare for at, line in lines.items() if (bare := line.encode().removeprefix(BOM_UTF8).strip())
    }
    if not filled or not (reader := _reader(file.language)):
        return list(filled)
    doubtful = {at for at, line in filled.items() if reader.opening.match(line)}
    if not (doubtful or reader.marks):
        return list(filled)
    data, last = file.data.removeprefix(BOM_UTF8), max(filled)
    split = (whole := Str(data)).split(b"\n", last + 1)
    starts = {at: split[at - 1].offset_within(whole) for at in sorted(filled)}
    for opening, closing in reader.marks:
        doubtful.update(_maybe_inside(data, starts, opening, closing))
    if not doubtful:
        return list(filled)
    # One line more, since it can make a directive of the comment that opens before it.
    end = split[after].offset_within(whole) if (after := max(doubtful) + 1) < len(split) else None
    left = _emptied(reader.cut.split(data[:end]), reader, "comment").split(b"\n")
    return [at for at in filled if at not in doubtful or left[at - 1].strip()]


def _maybe_inside(data: bytes, starts: Mapping[int, int], opening: bytes, closing: bytes) -> Iterator[int]:
    """The lines before which an opening mark is not surely closed. Most are not, and need no closer look."""
    inside, searched = False, 0
    for line, start in starts.items():
        if (opened := data.rfind(opening, searched, start)) >= 0:
            inside, searched = True, opened + len(opening)
        if inside := inside and not (closing and data.find(closing, searched, start) >= 0):
            yield line
        searched = start


def _each_layer(file: Content, read: Callable[[bytes], _T]) -> tuple[_T, _T, _T]:
    """What `read` makes of the file, of that without comments, and of that without docstrings too."""
    data = file.data.removeprefix(BOM_UTF8)
    if file.data and not data.endswith(b"\n"):
        data += b"\n"
    whole = read(data)
    if not (reader := _reader(file.language)):
        return whole, whole, whole
    parts = reader.cut.split(data)
    uncommented = read(_emptied(parts, reader, "comment"))
    if "docstring" not in reader.cut.groupindex:
        return whole, uncommented, uncommented
    return whole, uncommented, read(_emptied(parts, reader, "docstring"))


def _emptied(parts: list[bytes], reader: _Reader, group: str) -> bytes:
    """Leaves only the newlines of one group in what `reader.cut` split, and joins it again."""
    step, places = reader.cut.groups + 1, reader.cut.groupindex
    chosen = slice(places[group], None, step)
    parts[chosen] = map(bytes.translate, parts[chosen], repeat(None), repeat(_ALL_BUT_NEWLINE))
    for inner in places.keys() - {"code", "comment", "docstring"}:
        parts[places[inner] :: step] = repeat(b"", len(parts) // step)
    return b"".join(parts)


@cache
def _reader(language: str) -> _Reader | None:
    if not (notation := notation_of(language)):
        return None
    comments, literals, directives, docstring, preamble = notation
    opening = "|".join(it.opening for it in comments)
    rules = [*(it.opening for it in comments), *literals, *directives, docstring or opening]
    special = re.escape("".join(sorted({rule.removeprefix("\\")[0] for rule in rules if rule[0] != "("})))
    # The `r` of a raw docstring is left for that.
    plain = rf"[^{special}]+(?!(?<=[rRuU])(?<!\S.)[\"'])" if docstring else f"[^{special}]++"
    stop = f"{opening}|{docstring}" if docstring else opening
    token = "|".join([plain, *directives, f"(?!{stop})(?:{'|'.join([*literals, '.'])})"])
    # The bound keeps the matcher's stack small. The next match goes on from there.
    unless_directive = f"(?!{'|'.join(directives)})" if directives else ""
    pattern = rf"(?P<code>(?:\A{preamble})?(?:{token}){{0,999}})"
    pattern += f"(?P<comment>(?:{unless_directive}(?:{'|'.join(it.opening + it.rest for it in comments)}))?)"
    pattern += f"(?P<docstring>(?:{docstring})?)" if docstring else ""
    marks = [(it.marks[0].encode(), it.marks[1].encode()) for it in comments if it.marks]
    return _Reader(re.compile(pattern.encode(), re.DOTALL), re.compile(opening.encode()), marks)
