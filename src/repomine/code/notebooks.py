"""The code cells of a Jupyter notebook, and where they lie in its JSON.

Jupyter writes each line of a cell as one string on a line of its own. So a line of code has a line number in
the file, and diffs, blame and functions can all use that one. The decoder gives each cell, and each cell's
source, as the very bytes that the file has, and searching for those gives their place. Outputs, which are
most of a notebook, are never decoded.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from repomine.code import languages
from repomine.code.comments import LineKind

_KINDS_BY_WEIGHT = ("blank", "comment", "docstring", "code")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_LINE_AND_BREAK = re.compile(r"[^\n]*\n|[^\n]+")
_NOT_A_NUMBER = re.compile(rb" (?:NaN|-?Infinity)(?=,?\r?\n)")
"""Python writes these into outputs, though JSON lacks them."""
_MAGIC = re.compile(r"[ \t]*+(?:[\w, ]++=[ \t]*+)?(?:%%?[A-Za-z]|![^=]|\?)|[\w.]++\?\??\s*$")
_FOREIGN_CELL = re.compile(r"%%(?!time|capture|prun|debug)")
"""A magic such as `%%bash`, below which the cell is not in Python."""


class NotebookError(ValueError):
    """The file is not a notebook."""


class CodeLine(NamedTuple):
    number: int
    """Of the line of JSON on which it starts."""
    text: str


class Notebook(NamedTuple):
    language: str
    lines: list[CodeLine]

    def code(self) -> bytes:
        """The lines of the code cells, one after another."""
        return "".join(f"{line.text}\n" for line in self.lines).encode()

    def kinds_in_place(self, kinds: list[LineKind], count: int) -> list[LineKind]:
        """From the kind of each line of `code`, make those of the file's `count` lines."""
        placed: list[LineKind] = ["blank"] * count
        for line, kind in zip(self.lines, kinds, strict=True):
            placed[line.number - 1] = max(placed[line.number - 1], kind, key=_KINDS_BY_WEIGHT.index)
        return placed

    def code_in_place(self) -> bytes:
        """Each line at its number, with empty lines between. Lines that share a number move down."""
        placed: list[str] = []
        for line in self.lines:
            placed += ["\n"] * (line.number - 1 - len(placed))
            placed.append(f"{line.text}\n")
        return "".join(placed).encode()


class _Kernel(Struct):
    name: str | None = None
    language: str | None = None


class _Metadata(Struct):
    kernelspec: _Kernel | None = None
    language_info: _Kernel | None = None
    language: str | None = None


class _Cell(Struct):
    cell_type: Literal["code", "markdown", "raw", "heading", "html", "plaintext"]
    source: Raw = Raw()
    input: Raw = Raw()
    """The source, before version 4 of the format."""


class _Worksheet(Struct):
    cells: list[Raw] = []


class _NotebookJson(Struct):
    cells: list[Raw] = []
    worksheets: list[_Worksheet] = []
    """They held the cells before version 4 of the format."""
    metadata: _Metadata = field(default_factory=_Metadata)


@lru_cache(2)  # A task asks several things of one file, or of a change's two sides.
def read(data: bytes) -> Notebook:
    """Raises `NotebookError`."""
    data = data.removeprefix(BOM_UTF8)
    if b" NaN" in data or b"Infinity" in data:
        data = _NOT_A_NUMBER.sub(b" null", data)
    try:
        document = msgspec.json.decode(data.rstrip() or b"{}", type=_NotebookJson)
        cells = list(_code_cells(data, document))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise NotebookError(str(error)) from None
    language = _kernel_language(document.metadata)
    if language == "Python":
        cells = [_without_magics(cell) for cell in cells]
    return Notebook(language, [line for cell in cells for line in cell])


def edited(deleted: Mapping[int, str], added: Mapping[int, str]) -> dict[int, str]:
    """Those of a diff's deleted lines of JSON that did not only gain or lose a line after them.

    A cell's last line is `"x = 1"`, and any other is `"x = 1\\n",`.
    """
    remaining = set(map(_without_its_end, added.values()))
    return {number: line for number, line in deleted.items() if _without_its_end(line) not in remaining}


def _without_its_end(line: str) -> str:
    return line.strip().removesuffix(",").removesuffix('"').removesuffix("\\n")


def fault(data: bytes) -> str | None:
    """Why it cannot be read, or None if it can."""
    try:
        read(data)
    except NotebookError as error:
        return f"the notebook cannot be read: {error}"
    return None


def _kernel_language(metadata: _Metadata) -> str:
    kernel = metadata.kernelspec or _Kernel()
    last_run = metadata.language_info or _Kernel()
    words = [word for word in (kernel.language, last_run.name, metadata.language) if word]
    for word in [*words, kernel.name or ""]:
        # A version may follow, as in `C++17` and `julia-1.9`.
        language = languages.named(word) or languages.named(word.rstrip("0123456789.- "))
        if language:
            return language
    return languages.NOTEBOOK if words else "Python"


def _code_cells(data: bytes, document: _NotebookJson) -> Iterator[list[CodeLine]]:
    older_cells = [cell for sheet in document.worksheets for cell in sheet.cells]
    offset = 0
    number = 1
    for raw_cell in document.cells or older_cells:
        written = bytes(raw_cell)
        start = data.index(written, offset)
        number += data.count(b"\n", offset, start)
        cell = msgspec.json.decode(written, type=_Cell)
        source = bytes(cell.source) or bytes(cell.input)
        if cell.cell_type == "code" and source:
            first_number = number + written.count(b"\n", 0, written.rindex(source))
            yield _lines_of(source, first_number)
        offset = start + len(written)
        number += written.count(b"\n")


def _lines_of(source: bytes, number: int) -> list[CodeLine]:
    """A source is one string or a list of them, and a string may hold any part of the text."""
    lines: list[CodeLine] = []
    offset = 0
    unfinished: list[str] = []
    first_number = number
    for string in _STRING.finditer(source):
        number += source.count(b"\n", offset, string.start())
        offset = string.end()
        for part in _LINE_AND_BREAK.findall(msgspec.json.decode(string[0], type=str)):
            if not unfinished:
                first_number = number
            unfinished.append(part)
            if part.endswith("\n"):
                lines.append(CodeLine(first_number, "".join(unfinished).rstrip("\r\n")))
                unfinished = []
    if unfinished:
        lines.append(CodeLine(first_number, "".join(unfinished)))
    return lines


def _without_magics(cell: list[CodeLine]) -> list[CodeLine]:
    """IPython's commands are code, but would lead a reader of Python astray. Each becomes `pass`."""
    if cell and _FOREIGN_CELL.match(cell[0].text):
        return [CodeLine(line.number, "pass" if line.text.strip() else "") for line in cell]
    return [_as_pass(line) if _is_magic(line.text) else line for line in cell]


def _is_magic(text: str) -> bool:
    # The last line of a long string may start as a magic does.
    return bool(_MAGIC.match(text)) and '"""' not in text and "'''" not in text


def _as_pass(line: CodeLine) -> CodeLine:
    indent = line.text.removesuffix(line.text.lstrip())
    return CodeLine(line.number, f"{indent}pass")
