"""A page as one file of bounded size, which holds its scripts and the page of each repository."""

import base64
import hashlib
import zlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from xml.etree.ElementTree import Element

from repomine import __version__, formatting
from repomine.report.html import elements
from repomine.report.html.elements import markup, script, tag
from repomine.report.html.parts import Chooser, Figures, Finding, Page, Part, Section, Subject, Text

_LARGEST = 9_900_000
_FRAME = 10_000
"""More than the bytes that stand around the parts that are counted."""


def render(page: Page) -> str:
    code, style = _assets("charts.js", "tables.js", "page.js"), _assets("page.css")
    library, digest = _library()
    # The browser itself refuses any request, and any script but these two.
    policy = (
        f"default-src 'none'; script-src {digest} {_digest(code)}; "
        "style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{page.subject.name} · {page.title}"),
        tag("style", style),
    )
    main = tag("main", _subject(page.subject), *map(_folded, page.details), **_about(page.subject))
    room = _fit(main, _LARGEST - _FRAME - _size(library) - len(code) - len(style))
    chooser, subjects = _chooser(page.chooser, room) if page.chooser else ("", [])
    body = tag(
        "body",
        tag("nav", tag("b", "repomine"), tag("span", page.title), chooser),
        tag(
            "noscript", tag("p", "The charts, the sorting and the chooser need JavaScript.", class_="warning")
        ),
        main,
        tag("footer", f"Made by repomine {__version__}, with charts by plotly.js."),
        *subjects,
        library,
        script(code),
    )
    return "<!doctype html>\n" + markup(tag("html", head, body, lang="en")) + "\n"


@cache
def _library() -> tuple[Element, str]:
    """Packed, it leaves most of the file to the repositories. More effort would cost more than a page."""
    from plotly.offline import get_plotlyjs

    return _packed(text := get_plotlyjs(), effort=1, id="library"), _digest(text)


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def _size(element: Element) -> int:
    return len(markup(element).encode())


def _packed(text: str, effort: int, id: str) -> Element:
    return script(base64.b64encode(zlib.compress(text.encode(), effort)).decode(), type="text/plain", id=id)


def _about(subject: Subject) -> dict[str, str]:
    """What a chart that is saved says of itself."""
    return {"data_subject": subject.name, "data_caption": subject.caption}


def _subject(subject: Subject) -> Element:
    figures: dict[str, str] = {}
    found, sections = [], []
    titled = sum(not all(map(elements.is_empty, section.parts)) for section in subject.sections) > 1
    for section in subject.sections:
        tiles = [tile for part in section.parts if isinstance(part, Figures) for tile in part.values.items()]
        for name, value in tiles:
            figures[f"{name} ({section.title})" if name in figures else name] = value
        if findings := [elements.of(part) for part in section.parts if isinstance(part, Finding)]:
            found.append(tag("div", tag("b", section.title) if titled else "", tag("ul", *findings)))
        if rest := list(_parts([it for it in section.parts if not isinstance(it, Figures | Finding)])):
            sections.append(tag("section", tag("h2", section.title) if titled else "", *rest))
    opening = [
        elements.of(Text(" ".join(subject.warnings), warning=True)) if subject.warnings else "",
        elements.of(Figures(figures)) if figures else "",
        tag("div", *found, class_="card findings") if found else "",
    ]
    header = tag("header", tag("h1", subject.name), tag("p", subject.caption))
    return tag("article", header, tag("section", *opening), *sections, **_about(subject))


def _folded(section: Section) -> Element:
    content = tag("section", *_parts(section.parts))
    return tag("details", tag("summary", tag("h2", section.title)), content, class_="more")


def _parts(parts: list[Part]) -> Iterator[Element]:
    return (elements.of(part) for part in parts if not elements.is_empty(part))


def _fit(main: Element, room: int) -> int:
    """Each part is bounded, but their number is not. The largest give way. Gives the room that is left."""
    sizes = [(_size(part), place, it) for it in main.iter("section") for place, part in enumerate(it)]
    for size, place, section in sorted(sizes, key=lambda entry: entry[0]):
        if size > room:
            title = section[place].findtext(".//h3") or section[place].findtext("summary") or "a part"
            section[place] = elements.of(Text(f"Left out, to keep this file small: {title}", warning=True))
            size = _size(section[place])
        room -= size
    return room


def _chooser(chooser: Chooser, room: int) -> tuple[Element, list[Element]]:
    """The menu, and the packed pages to which it leads."""
    links: dict[str, Element] = {}
    pages: list[Element] = []
    for subject in chooser.subjects:
        page = _packed(markup(_subject(subject)), effort=9, id=f"page-{len(pages)}")
        link = tag("a", subject.name, data_page=page.attrib["id"])
        if (room := room - _size(page) - _size(link)) < 0:
            break
        links[subject.name] = link
        pages.append(page)
    note: Element | str = ""
    if lacking := chooser.repositories - len(pages):
        more = formatting.count(lacking, "more repository", "more repositories")
        told = f"This file has no room for {more}. Make the page of any one with: {chooser.command}"
        note = tag("p", told, class_="note")
    everything = tag("a", "All repositories")
    menu = tag(
        "div",
        tag("input", type="search", placeholder="Find a repository", aria_label="Find a repository"),
        tag("div", everything, *(links[name] for name in sorted(links, key=str.casefold)), class_="choices"),
        note,
    )
    return tag("details", tag("summary", "All repositories"), menu, id="chooser"), pages
