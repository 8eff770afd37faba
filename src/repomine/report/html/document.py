"""A report as one file of bounded size, which holds its scripts and the page of each repository."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Comment, Element

from repomine import __version__, formatting
from repomine.report.html import annexes, elements
from repomine.report.html.annexes import Annexes, packed
from repomine.report.html.elements import markup, script, tag
from repomine.report.parts import Chooser, Document, Figures, Paragraph, Part, Section, Sentence, Subject

_LARGEST = 9_900_000
_PROMISED = 9_999_000
"""The details of later runs may grow into the difference."""
_DETAILS = " the details of the run "
"""A comment before them and after them."""
_FRAME = 10_000
"""More than the bytes that stand around the parts that are counted."""
_SCRIPTS = (
    *("charts.js", "basics.js", "address.js", "visits.js", "tables.js", "chooser.js"),
    *(f"map/{name}.js" for name in ("places", "layout", "colourings", "picture", "details", "card")),
    "document.js",
)


def render(document: Document) -> str:
    code = _assets(*_SCRIPTS)
    style = _assets("document.css", "map/map.css")
    library, library_digest = _library()
    head = _head(f"{document.subject.name} · {document.title}", style, [library_digest, _digest(code)])
    own = Annexes("main")
    article = _article(document.subject, own)
    details, details_bulk = _details(document.details)
    main = tag("main", article, *details, **_about(document.subject))
    room = _fit(main, _LARGEST - _FRAME - _size(library) - len((code + style).encode()) - details_bulk)
    own_annexes, room = annexes.fitting(own.scripts, room)
    navigation = tag("nav", tag("b", "repomine"), tag("span", document.title))
    packed_pages: list[Element] = []
    if document.chooser:
        menu, packed_pages = _chooser(document.chooser, room)
        navigation.append(menu)
    without_scripts = tag("p", "The charts, the sorting and the chooser need JavaScript.", class_="warning")
    body = tag(
        "body",
        navigation,
        tag("noscript", without_scripts),
        document.notice and tag("aside", tag("p", document.notice), role="status"),
        main,
        tag("footer", f"Made by repomine {__version__}, with charts by plotly.js."),
        *own_annexes,
        *packed_pages,
        library,
        script(code),
    )
    return "<!doctype html>\n" + markup(tag("html", head, body, lang="en")) + "\n"


def with_details(report: bytes, sections: list[Section]) -> bytes | None:
    """A report that `render` made, with other details. None if it would become too large."""
    before, _, after = report.split(markup(_details_mark()).encode())
    details, _ = _details(sections)
    renewed = before + "".join(map(markup, details)).encode() + after
    return renewed if len(renewed) <= _PROMISED else None


def _details(sections: list[Section]) -> tuple[list[Element], int]:
    """With their annexes, and the bytes of those."""
    bulk = Annexes("details")
    folded = [_folded(section, bulk) for section in sections]
    return [_details_mark(), *folded, *bulk.scripts, _details_mark()], bulk.size


def _details_mark() -> Any:
    return Comment(_DETAILS)


def _head(title: str, style: str, script_digests: list[str]) -> Element:
    # The browser itself refuses any request, and any script but ours.
    policy = (
        f"default-src 'none'; script-src {' '.join(script_digests)}; "
        "style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", style),
    )


@cache
def _library() -> tuple[Element, str]:
    """Packed, it leaves most of the file to the repositories. More effort would cost more than a page."""
    from plotly.offline import get_plotlyjs

    code = get_plotlyjs()
    return packed(code.encode(), effort=1, id="library"), _digest(code)


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def _size(element: Element) -> int:
    return len(markup(element).encode())


def _about(subject: Subject) -> dict[str, str]:
    """What a chart that is saved says of itself."""
    return {"data_subject": subject.name, "data_caption": subject.caption}


def _article(subject: Subject, bulk: Annexes) -> Element:
    """The figures and sentences of all sections come first. Headings show only where there are several."""
    filled = [section for section in subject.sections if not all(map(elements.is_empty, section.parts))]
    has_headings = len(filled) > 1
    findings = []
    sections = []
    for section in filled:
        heading = section.title if has_headings else ""
        sentences = _elements((part for part in section.parts if isinstance(part, Sentence)), bulk)
        if sentences:
            findings.append(tag("div", heading and tag("b", heading), tag("ul", *sentences)))
        rest = _elements((part for part in section.parts if not isinstance(part, Figures | Sentence)), bulk)
        if rest:
            sections.append(tag("section", heading and tag("h2", heading), *rest))
    opening = tag("section")
    if subject.warnings:
        opening.append(elements.of(Paragraph(" ".join(subject.warnings), warning=True)))
    figures = _figures(filled)
    if figures:
        opening.append(elements.of(Figures(figures)))
    if findings:
        opening.append(tag("div", *findings, class_="card findings"))
    header = tag("header", tag("h1", subject.name), tag("p", subject.caption))
    return tag("article", header, opening, *sections, **_about(subject))


def _figures(sections: list[Section]) -> dict[str, str]:
    """A name that comes again is told apart by its section."""
    figures: dict[str, str] = {}
    for section in sections:
        for part in section.parts:
            if isinstance(part, Figures):
                for name, value in part.values.items():
                    figures[f"{name} ({section.title})" if name in figures else name] = value
    return figures


def _folded(section: Section, bulk: Annexes) -> Element:
    content = tag("section", *_elements(section.parts, bulk))
    return tag("details", tag("summary", tag("h2", section.title)), content, class_="more")


def _elements(parts: Iterable[Part], bulk: Annexes) -> list[Element]:
    return [bulk.element_of(part) for part in parts if not elements.is_empty(part)]


def _fit(main: Element, room: int) -> int:
    """Each part is bounded, but their number is not. The largest give way. Gives the room that is left."""
    homes = {part: section for section in main.iter("section") for part in section}
    sizes = {part: _size(part) for part in homes}
    for part in sorted(sizes, key=sizes.__getitem__):
        if sizes[part] <= room:
            room -= sizes[part]
            continue
        title = part.findtext(".//h3") or part.findtext("summary") or "a part"
        notice = elements.of(Paragraph(f"Left out, to keep this file small: {title}", warning=True))
        section = homes[part]
        section[list(section).index(part)] = notice
        room -= _size(notice)
    return room


def _chooser(chooser: Chooser, room: int) -> tuple[Element, list[Element]]:
    """The menu, and the packed pages to which it leads. Their annexes get the room that is left."""
    links: dict[str, Element] = {}
    pages: list[Element] = []
    whole: list[Annexes] = []
    for subject in chooser.subjects:
        id = f"page-{len(pages)}"
        bulk = Annexes(id)
        page = packed(markup(_article(subject, bulk)).encode(), effort=9, id=id)
        link = tag("a", subject.name, data_page=id, class_="failed" if subject.has_failed else "")
        room -= _size(page) + _size(link)
        if room < 0:
            break
        links[subject.name] = link
        pages.append(page)
        whole = annexes.of_smallest_pages([*whole, bulk], room)
    in_order = [links[name] for name in sorted(links, key=str.casefold)]
    menu = tag(
        "div",
        tag("input", type="search", placeholder="Find a repository", aria_label="Find a repository"),
        tag("div", tag("a", "All repositories"), *in_order, class_="choices"),
    )
    lacking = chooser.repositories - len(pages)
    if lacking:
        more = formatting.count(lacking, "more repository", "more repositories")
        note = f"This file has no room for {more}. Make the page of any one with: {chooser.command}"
        menu.append(tag("p", note, class_="note"))
    element = tag(
        "details", tag("summary", "All repositories"), menu, id="chooser", data_command=chooser.command
    )
    return element, pages + [script for bulk in whole for script in bulk.scripts]
