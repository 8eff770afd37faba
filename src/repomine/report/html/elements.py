"""Parts as HTML. They are built as a tree, so no text can become markup."""

import html
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, tostring

import msgspec

from repomine import formatting
from repomine.report import labels
from repomine.report.charts.plots import View
from repomine.report.maps import CodeMap
from repomine.report.parts import (
    Amount,
    Branch,
    Cell,
    Chart,
    CommandLine,
    Figures,
    Paragraph,
    Part,
    PlotlyChart,
    Sentence,
    TablePart,
    Tree,
)

_LETTERS_IN_HALF_A_PAGE = 76
_WRITTEN_ROWS = 40
"""Those of a table that stand in the page, and can be read without its scripts."""


def tag(name: str, /, *content: Element | str, **attributes: str) -> Element:
    """Its content is one text, or elements. An empty text, or an empty attribute, stands for nothing."""
    element = Element(name)
    for key, value in attributes.items():
        if value:
            element.set(key.strip("_").replace("_", "-"), formatting.printable(value))
    for item in content:
        if not isinstance(item, str):
            element.append(item)
        elif item:
            element.text = formatting.printable(item)
    return element


def script(code: str, **attributes: str) -> Element:
    element = tag("script", **attributes)
    element.text = code
    return element


def markup(element: Element) -> str:
    return tostring(element, "unicode", "html")


def is_empty(part: Part) -> bool:
    match part:
        case Chart():
            return part.plot is None
        case PlotlyChart():
            return part.view is None
        case TablePart():
            return not part.rows
        case CodeMap():
            return not part.places
    return False


def of(part: Part) -> Element:
    """Of a part that is not empty."""
    match part:
        case Chart():
            assert part.plot
            return _chart(part, part.plot.view())
        case PlotlyChart():
            assert part.view
            return _chart(part, part.view)
        case TablePart():
            return _table(part)
        case CodeMap():
            body = tag("div", "The map needs JavaScript.", class_="map-body")
            return tag("div", tag("h3", part.title), body, _note(part.note), class_="card map")
        case Figures():
            tiles = (tag("div", tag("dt", name), tag("dd", value)) for name, value in part.values.items())
            return tag("dl", *tiles)
        case Sentence():
            return tag("li", labels.name(part.text))
        case CommandLine():
            code = tag("div", tag("pre", part.text), tag("button", "Copy"), class_="command")
            return tag("div", code, _note(part.note), class_="card")
        case Tree():
            return _tree(part)
        case Paragraph():
            return tag("p", part.text, class_="warning" if part.warning else "text")


def _note(text: str) -> Element | str:
    return tag("p", text, class_="note") if text else ""


def _tree(tree: Tree) -> Element:
    """Lists within lists. The style sheet draws the lines between them."""
    open_lists = [tag("div", role="list", class_="tree")]
    for branch in tree.branches:
        del open_lists[max(branch.depth, 0) + 1 :]
        children = tag("div", role="list")
        open_lists[-1].append(tag("div", _branch(branch), children, role="listitem"))
        open_lists.append(children)
    return tag("div", open_lists[0], _note(tree.note), class_="card")


def _branch(branch: Branch) -> Element:
    name = tag(
        "span",
        branch.number and tag("i", branch.number),
        tag("b", branch.text),
        branch.detail and tag("small", branch.detail),
        class_="name",
    )
    return tag(
        "div",
        name,
        tag("span", branch.failures, class_="failed"),
        tag("span", branch.items, class_="items"),
        tag("span", branch.time, class_="time", style=f"--bar:{branch.share:.3f}"),
        class_="branch leaf" if branch.is_leaf else "branch",
    )


def _chart(chart: Chart | PlotlyChart, view: View) -> Element:
    saves = (tag("button", kind.upper(), value=kind, title="Save this chart") for kind in ("svg", "png"))
    # Inside a script element only "<" can end the data, and JSON has another way to spell it.
    data = msgspec.json.encode(view).decode().replace("<", "\\u003c")
    return tag(
        "figure",
        tag("figcaption", tag("h3", formatting.clipped(chart.title, 160)), *saves),
        tag("div", class_="plot"),
        tag("div", *_legend(view), class_="keys"),
        _note(chart.note),
        script(data, type="application/json"),
        class_="card" if chart.wide else "card half",
    )


def _legend(view: View) -> Iterator[Element]:
    """Plotly's own scrolls where it does not fit, and so hides some series. This one wraps."""
    if not view.layout.get("showlegend"):
        return
    for place, trace in enumerate(view.traces):
        if "name" in trace:
            name = html.unescape(trace["name"].replace("<br>", ""))
            yield tag("button", name, value=str(place), style=f"--key:{_colour(trace)}", aria_pressed="true")


def _colour(trace: dict[str, Any]) -> str:
    if "colorscale" in trace:
        _, strongest = trace["colorscale"][-1]
        return str(strongest)
    return str((trace.get("line") or trace["marker"])["color"])


def further_columns(table: TablePart) -> list[dict[str, list[str]]]:
    """Each column's cells after those that stand in the page. Columns pack better than rows do."""
    return [
        {"texts": list(map(_text, cells)), "orders": list(map(_order, cells))}
        for cells in zip(*table.rows[_WRITTEN_ROWS:], strict=True)
    ]


def _table(table: TablePart) -> Element:
    heads = []
    columns = []
    for place, (name, cells) in enumerate(zip(table.header, zip(*table.rows, strict=True), strict=True)):
        if table.left is None:
            is_numeric = any(_number(cell) is not None for cell in cells)
        else:
            is_numeric = place >= table.left
        style = "number" if is_numeric else ""
        sort = "descending" if name == table.order else ""
        heads.append(tag("th", tag("button", name), class_=style, aria_sort=sort))
        columns.append([_cell(cell, style) for cell in cells[:_WRITTEN_ROWS]])
    rows = (tag("tr", *cells) for cells in zip(*columns, strict=True))
    grid = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows))
    total = max(table.total, len(table.rows))
    content = tag("div", grid, class_="scroll"), _extent(len(columns[0]), total), _note(table.note)
    if table.folded:
        return tag("details", tag("summary", table.title), *content, class_="card", data_total=str(total))
    is_narrow = sum(map(_letters, columns)) <= _LETTERS_IN_HALF_A_PAGE
    style = "card half" if is_narrow else "card"
    return tag("div", tag("h3", table.title), *content, class_=style, data_total=str(total))


def _extent(written: int, total: int) -> Element | str:
    """The page's script puts its own words in place of these."""
    if written == total:
        return ""
    return tag("p", f"These are the first {written} of {total:,} rows.", class_="note extent")


def _letters(column: list[Element]) -> int:
    """The width that its first rows need, with their padding."""
    return 4 + max(8, *(len(cell.text or "") for cell in column[:10]))


def _cell(cell: Cell, style: str) -> Element:
    return tag("td", _text(cell), class_=style, data_order=_order(cell))


def _text(cell: Cell) -> str:
    text = cell if isinstance(cell, str) else labels.cell(cell)
    return formatting.printable(formatting.clipped(text, labels.LONGEST))


def _order(cell: Cell) -> str:
    """What a cell is sorted by, if not by its text."""
    return f"{cell.value:.12g}" if isinstance(cell, Amount) else ""


def _number(cell: Cell) -> float | None:
    if isinstance(cell, Amount):
        return cell.value
    return cell if isinstance(cell, int | float) and not isinstance(cell, bool) else None
