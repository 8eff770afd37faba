"""Parts as HTML. They are built as a tree, so no text can become markup."""

import html
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

import msgspec

from repomine import formatting
from repomine.report import labels
from repomine.report.html.parts import (
    Amount,
    Chart,
    CommandLine,
    Figures,
    Finding,
    Part,
    TablePart,
    Text,
    View,
)

_HALF = 76
"""The letters of a row that fit into half of the page."""


def tag(name: str, /, *content: Element | str, **attributes: str) -> Element:
    """Its content is one text, or elements. An empty text, or an empty attribute, stands for nothing."""
    given = {key.strip("_").replace("_", "-"): value for key, value in attributes.items() if value}
    element = Element(name, {key: formatting.printable(value) for key, value in given.items()})
    element.text = formatting.printable("".join(item for item in content if isinstance(item, str)))
    element.extend(item for item in content if not isinstance(item, str))
    return element


def script(code: str, **attributes: str) -> Element:
    element = tag("script", **attributes)
    element.text = code
    return element


def markup(element: Element) -> str:
    return tostring(element, "unicode", "html")


def is_empty(part: Part) -> bool:
    return part.view is None if isinstance(part, Chart) else isinstance(part, TablePart) and not part.rows


def of(part: Part) -> Element:
    match part:
        case Chart():
            return _chart(part)
        case TablePart():
            return _table(part)
        case Figures():
            tiles = (tag("div", tag("dt", name), tag("dd", value)) for name, value in part.values.items())
            return tag("dl", *tiles)
        case Finding():
            return tag("li", labels.name(part.text))
        case CommandLine():
            code = tag("div", tag("pre", part.text), tag("button", "Copy"), class_="command")
            return tag("div", code, _note(part.note), class_="card")
        case Text():
            return tag("p", part.text, class_="warning" if part.warning else "text")


def _note(text: str) -> Element | str:
    return text and tag("p", text, class_="note")


def _chart(chart: Chart) -> Element:
    assert chart.view
    saves = (tag("button", kind.upper(), value=kind, title="Save this chart") for kind in ("svg", "png"))
    return tag(
        "figure",
        tag("figcaption", tag("h3", formatting.clipped(chart.title, 160)), *saves),
        tag("div", class_="plot"),
        tag("div", *_legend(chart.view), class_="keys"),
        _note(chart.note),
        # Inside a script element only "<" can end the data, and JSON has another way to spell it.
        script(msgspec.json.encode(chart.view).decode().replace("<", "\\u003c"), type="application/json"),
        class_="card" if chart.wide else "card half",
    )


def _legend(view: View) -> Iterator[Element]:
    """Plotly's own scrolls where it does not fit, and so hides some series. This one wraps."""
    for place, trace in enumerate(view.traces if view.layout.get("showlegend") else ()):
        if "name" in trace:
            name = html.unescape(trace["name"].replace("<br>", ""))
            yield tag("button", name, value=str(place), style=f"--key:{_colour(trace)}", aria_pressed="true")


def _colour(trace: dict[str, Any]) -> str:
    if "colorscale" in trace:
        return str(trace["colorscale"][-1][1])
    return str((trace.get("line") or trace["marker"])["color"])


def _number(cell: object) -> float | None:
    if isinstance(cell, Amount):
        return cell.value
    return cell if isinstance(cell, int | float) and not isinstance(cell, bool) else None


def _table(table: TablePart) -> Element:
    heads, columns = [], []
    for place, (name, cells) in enumerate(zip(table.header, zip(*table.rows, strict=True), strict=True)):
        right = any(_number(it) is not None for it in cells) if table.left is None else place >= table.left
        kind, order = "number" * right, "descending" * (name == table.order)
        heads.append(tag("th", tag("button", name), class_=kind, aria_sort=order))
        columns.append(list(_cells(cells, kind, bars=bool(kind and order))))
    rows = (tag("tr", *cells) for cells in zip(*columns, strict=True))
    grid = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows))
    content = tag("div", grid, class_="scroll"), _note(table.note)
    if table.folded:
        return tag("details", tag("summary", table.title), *content, class_="card")
    letters = sum(4 + max(8, *(len(cell.text or "") for cell in cells[:10])) for cells in columns)
    return tag("div", tag("h3", table.title), *content, class_="card half" if letters <= _HALF else "card")


def _cells(cells: Sequence[object], kind: str, bars: bool) -> Iterator[Element]:
    largest = max(_number(cell) or 0 for cell in cells) * bars
    for cell in cells:
        text = formatting.clipped(labels.cell(cell), labels.LONGEST)
        yield tag(
            "td",
            text,
            class_=kind or "long" * (len(text) > 24),
            data_order=f"{cell.value:.12g}" if isinstance(cell, Amount) else "",
            style=f"--bar:{max(_number(cell) or 0, 0) / largest:.2f}" if largest > 0 else "",
        )
