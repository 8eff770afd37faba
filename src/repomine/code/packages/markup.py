"""The XML of a POM or of MSBuild, as leniently as Maven's own parser reads it.

Maven knows HTML's entities, ignores namespaces, and lets stray bytes and control characters pass. So the text
is mended before expat gets it. A file may declare entities of its own, but none that nest or that make it
much larger, since a small file could otherwise fill the memory.
"""

import codecs
import json
import re
from collections import Counter
from html.entities import name2codepoint
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from repomine.code.packages.entries import MAX_BYTES, Malformed

_JAVA_ENCODINGS = {"windows-31j": "cp932", "windows-874": "cp874", "ms1252": "cp1252"}
_DECLARED_ENCODING = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["'](?P<name>[\w.:-]{1,40})["']""")
_CONTROL_CHARACTER = re.compile(r"[\0-\10\13\14\16-\37]")
_ENTITY = re.compile(r"&(?P<name>[^\s&#;]++);")


def parse(data: bytes) -> Element:
    text = _CONTROL_CHARACTER.sub(" ", _decoded(data))
    text, entity_uses = _with_html_entities_as_numbers(text)
    return _tree(text, entity_uses)


def _decoded(data: bytes) -> str:
    """In the encoding that the file declares, since expat itself knows none of Asia's."""
    declared = _DECLARED_ENCODING.match(data)
    name = declared["name"].decode().lower() if declared else json.detect_encoding(data)
    name = _JAVA_ENCODINGS.get(name, name)
    try:
        if codecs.lookup(name).name == "punycode":  # Its time is quadratic.
            raise LookupError
        return data.decode(name, "replace")
    except LookupError:
        raise Malformed(f"unknown encoding: {name}") from None


def _with_html_entities_as_numbers(text: str) -> tuple[str, Counter[str]]:
    """Turns `&copy;` into `&#169;`, and counts the uses of each entity that HTML lacks."""
    uses: Counter[str] = Counter()

    def replace(entity: re.Match[str]) -> str:
        name = entity["name"]
        if name in name2codepoint:
            return f"&#{name2codepoint[name]};"
        uses[name] += 1
        return entity[0]

    return _ENTITY.sub(replace, text), uses


def _tree(text: str, entity_uses: Counter[str]) -> Element:
    expanded_size = len(text)

    def check_entity(name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        nonlocal expanded_size
        if not entity_uses[name]:
            return
        if value is None:  # It stands for another file.
            _refuse_entity(name)
        expanded_size += entity_uses[name] * len(value)
        nests = re.search("&[^#]", value)
        if nests or expanded_size > 2 * MAX_BYTES:
            raise Malformed(f"the entity &{name[:100]}; is past the limit: it nests, or it grows too large")

    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = check_entity
    parser.SkippedEntityHandler = _refuse_entity
    parser.AttlistDeclHandler = _refuse_attributes
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise Malformed(str(error)) from None
    return builder.close()


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise Malformed(f"undefined entity &{name[:100]};")


def _refuse_attributes(*_: object) -> NoReturn:
    """Each element would pay for the defaults of all of them."""
    raise Malformed("its DOCTYPE declares attributes")
