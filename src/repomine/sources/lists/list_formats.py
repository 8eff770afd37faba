"""Each format as rows of cells. None of them knows where the header is."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists.text import MAX_LINE
from repomine.sources.notes import say

if TYPE_CHECKING:
    from markdown_it.token import Token
    from python_calamine import CalamineSheet

MAX_WORKBOOK = 256 << 20
MAX_CELLS = 20_000_000
MAX_MARKDOWN = 4 << 20

IsEntry = Callable[[str], object]

_BULLET_OR_COMMENT = re.compile(r"^[-*] |(^#|^// |\s#).*")
_BARE_LINK = re.compile(r"https?://[^\s<>()]*[\w/]")
_BEFORE_DESCRIPTION = re.compile(r" [-\u2013\u2014#] |: ")


class Row(NamedTuple):
    number: int
    """Of its line, or of its row in a workbook."""
    cells: list[str]
    """Stripped, and without trailing empty ones."""
    typed: list[str]
    """The cells as they are in the file."""
    line: str = ""
    """Of a CSV file, since only it shows which cells had quotes."""

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def row(number: int, typed: list[str], line: str = "") -> Row:
    cells = [text.strip() for text in typed]
    while cells and not cells[-1]:
        cells.pop()
    return Row(number, cells, typed, line)


def plain(lines: Iterable[str]) -> Iterator[Row]:
    """One entry to a line, without its bullet, quotes and comment."""
    for number, line in enumerate(lines, 1):
        entry = _BULLET_OR_COMMENT.sub("", line.strip())
        yield row(number, [entry.strip(' ,;"')])


def separated(lines: Iterable[str], name: str, separator: str, escape: str | None) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    # Strict, because a stray quote would otherwise swallow the following rows in silence.
    reader = csv.reader(
        remembered(), delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for typed in reader:
            yield row(number, typed, last_line)
            number = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{name}, line {number}: a quoted cell does not end properly ({error})") from None


def sheets(data: bytes, name: str, is_entry: IsEntry) -> dict[str, list[Row]]:
    """The visible sheets of a workbook, by title. A cell that links to an entry stands for it."""
    from zipfile import BadZipFile, ZipFile

    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    too_large = UsageError(f"{name} unpacks to over the limit of {MAX_WORKBOOK >> 20} MiB; save it as CSV")
    if len(data) > MAX_WORKBOOK:
        raise too_large
    rows_by_title = {}
    try:
        if sum(member.file_size for member in ZipFile(io.BytesIO(data)).infolist()) > MAX_WORKBOOK:
            raise too_large
        book = load_workbook(io.BytesIO(data))
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False, load_hyperlinks=True)
                rows_by_title[about.name] = _sheet_rows(sheet, name, is_entry)
    except (CalamineError, BadZipFile) as error:
        raise UsageError(f"{name} is not a readable .xlsx workbook: {error}") from None
    return rows_by_title


def _sheet_rows(sheet: "CalamineSheet", name: str, is_entry: IsEntry) -> list[Row]:
    if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
        raise UsageError(
            f"{name}: {sheet.name!r} spans over the limit of {MAX_CELLS:,} cells; save it as CSV"
        )
    targets = {}
    for link in sheet.hyperlinks:
        if link.target and is_entry(link.target):
            first_cell, _ = link.range
            targets[first_cell] = link.target
    rows = []
    for place, values in enumerate(sheet.to_python(skip_empty_area=False)):
        typed = [targets.get((place, column)) or _cell_text(value) for column, value in enumerate(values)]
        rows.append(row(place + 1, typed))
    return rows


def _cell_text(value: object) -> str:
    """A workbook keeps whole numbers as floats too."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


class _MarkdownItem(NamedTuple):
    """A bullet, or a row of a table."""

    number: int
    tag: str
    """`p` for a bullet, `th` for a table's header, and `td` for its other rows."""
    cells: list[str]


def markdown(text: str, name: str, is_entry: IsEntry) -> list[Row]:
    """A page's table, or else the entries in all its bullets and tables."""
    if len(text) > MAX_MARKDOWN:
        raise UsageError(f"{name} is longer than the limit of {MAX_MARKDOWN:,} characters of Markdown")
    items = _markdown_items(text, is_entry)
    bullets = [row(item.number, item.cells) for item in items if item.tag == "p"]
    table_rows = [row(item.number, item.cells) for item in items if item.tag in ("th", "td")]
    with_entries = sorted(one for one in bullets + table_rows if any(map(is_entry, one.cells)))
    if not with_entries:
        return table_rows or bullets
    passed_over = [
        item for item in items if item.tag != "th" and any(item.cells) and not any(map(is_entry, item.cells))
    ]
    if passed_over:
        first = passed_over[0]
        example = f"line {first.number}, {shown(first.cells[0])}"
        say(f"{name}: passed over {len(passed_over):,} of its bullets and rows, starting with {example}.")
    headers = {tuple(item.cells) for item in items if item.tag == "th"}
    is_one_table = len(headers) == 1 and not any(is_entry(bullet.cell(0)) for bullet in bullets)
    if is_one_table:
        header = table_rows[0]
        by_number = {one.number: one for one in (header, *with_entries)}
        return sorted(by_number.values())
    return [row(one.number, list(filter(is_entry, one.cells))) for one in with_entries]


def _markdown_items(text: str, is_entry: IsEntry) -> list[_MarkdownItem]:
    from markdown_it import MarkdownIt

    items: list[_MarkdownItem] = []
    tokens = MarkdownIt().enable("table").parse(text)
    # The words of a bullet or a cell are one token, after the one that opens their paragraph or cell.
    for before, opening, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before.type in ("list_item_open", "tr_open") and before.map:
            first_line, _ = before.map
            items.append(_MarkdownItem(number=first_line + 1, tag=opening.tag, cells=[]))
        if token.children is not None and (opening.tag in ("th", "td") or before.type == "list_item_open"):
            items[-1].cells.append(_markdown_cell(token.children, is_entry, is_bullet=opening.tag == "p"))
    return items


def _markdown_cell(inline: list["Token"], is_entry: IsEntry, is_bullet: bool) -> str:
    """Its first link to an entry, or else its words, without a bullet's description."""
    words = "".join(token.content for token in inline if token.type in ("text", "code_inline"))
    links = [str(token.attrs["href"]) for token in inline if token.type == "link_open"]
    links += _BARE_LINK.findall(words)
    for link in links:
        if is_entry(link):
            return link
    if not is_bullet:
        return words
    if any(link.startswith("#") for link in links):  # It belongs to the table of contents.
        return ""
    title, *_ = _BEFORE_DESCRIPTION.split(words)
    return title
