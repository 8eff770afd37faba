"""The bulk of a page: the further rows of its tables, and its map.

Each lies packed in a script element of its own, which its card names. A page works without them and says what
it lacks, so they get only the room that the pages leave.
"""

import base64
import zlib
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import msgspec

from repomine.report.html import elements
from repomine.report.maps import CodeMap
from repomine.report.parts import Part, TablePart

_TAGS = 70
"""More than the bytes that stand around a packed text."""


class Annexes:
    """Those of one page."""

    def __init__(self, page: str) -> None:
        self._page = page
        self.scripts: list[Element] = []
        self.size = 0

    def element_of(self, part: Part) -> Element:
        """The part's element, which names its annex if it has one."""
        element = elements.of(part)
        content = _content(part)
        if content:
            id = f"{self._page}-annex-{len(self.scripts)}"
            element.set("data-annex", id)
            script = packed(msgspec.json.encode(content), effort=6, id=id)
            self.scripts.append(script)
            self.size += _size(script)
        return element


def fitting(scripts: Iterable[Element], room: int) -> tuple[list[Element], int]:
    """As many as there is room for, from the smallest on, and the room that is left."""
    kept = []
    for script in sorted(scripts, key=_size):
        if _size(script) <= room:
            room -= _size(script)
            kept.append(script)
    return kept, room


def of_smallest_pages(pages: list[Annexes], room: int) -> list[Annexes]:
    """A page is whole or brief, and leaving out the largest lets the most be whole."""
    kept = []
    for annexes in sorted(pages, key=lambda annexes: annexes.size):
        room -= annexes.size
        if room < 0:
            break
        kept.append(annexes)
    return kept


def packed(content: bytes, effort: int, id: str) -> Element:
    text = base64.b64encode(zlib.compress(content, effort)).decode()
    return elements.script(text, type="text/plain", id=id)


def _size(script: Element) -> int:
    return len(script.text or "") + _TAGS


def _content(part: Part) -> object:
    if isinstance(part, TablePart):
        return elements.further_columns(part)
    return part if isinstance(part, CodeMap) else None
