"""Tells how a user's file is laid out: its format, its separator or sheet, and which row is the header.

People's files have titles above the header, no header at all, or any separator under any suffix. What we do
know is the `Kind` of thing that the file should list. So each way to read it is tried on its first rows, and
the one that shows the most entries wins, and after that the one that shows the most known headings.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from shlex import quote
from typing import Any, NamedTuple, TextIO

from repomine.errors import UsageError
from repomine.sources.lists import documents, frames, list_formats
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.text import PARQUET, ZIP, lines

SAMPLE = 100
"""The rows from which a file's layout is told."""
MOST_COLUMNS = 1000
"""Further columns are not looked at."""

_SEPARATORS = ("", ",", ";", "\t", "|", " ")
"""The first stands for one entry to a line. Of two that fit equally well, the earlier wins."""
_MARKDOWN = re.compile(r"^ *([-*+]|\d+\.) .*\]\(http|^\|? *:?-{3,}:? *\|", re.MULTILINE)
"""A bullet with a link, or the rule under a table's header."""
_JSON_START = re.compile(r'\{|\[\s*([\[\]{"]|$)')


class Kind(NamedTuple):
    """What a table is expected to list."""

    headings: Sequence[str]
    """Patterns of `heading`s, the most telling first."""
    identify: Callable[[str], str | None] = lambda _: None
    """What a cell names, if entries can be told by their form."""
    links: str = ""
    """A pattern of the links that lead to entries, on pages that link to much else."""

    @property
    def unknown(self) -> int:
        """The rank of a text that is none of the headings."""
        return len(self.headings)

    def rank(self, text: str) -> int:
        """The place of the first pattern that it fits."""
        plain = heading(text)
        ranks = (rank for rank, pattern in enumerate(self.headings) if re.fullmatch(pattern, plain))
        return next(ranks, self.unknown)

    def is_heading(self, text: str) -> bool:
        """A path or a URL is none, even if its letters spell one."""
        return len(text) < 100 and self.rank(text) < self.unknown and not re.search(r"^\W*/|://", text)

    def is_entry(self, text: str) -> bool:
        is_wanted = "://" not in text or re.match(self.links, text)
        return bool(is_wanted and self.identify(text)) and not self.is_heading(text)


class FileLayout(NamedTuple):
    """One way to read a file."""

    rows: Iterable[Row]
    header: Row
    """Row 0, with no cells, if there is none."""
    entries: int = 0
    """How many of the first rows have an entry."""
    headings: int = 0
    """How many of the header's cells are known headings."""
    separator: str = ""
    unit: str = "line"
    """What a row's number counts."""
    records: Sequence[dict[str, Any]] = ()
    """The first ones, of JSON."""


class _Fit(NamedTuple):
    """How well a separator fits. The greater wins, by the first field that differs."""

    has_entries: bool
    has_entries_without_spaces: bool
    entries: int
    headings: int
    split_rows: int


def heading(text: str) -> str:
    """`Full name`, `full_name` and `fullName` are one heading."""
    return re.sub(r"[\W_]", "", text).casefold()


def is_comment(row: Row) -> bool:
    """`#12` is a number, and `#REF!` a spreadsheet's error."""
    return bool(re.match(r"#(?!\d*$|N/A$|[A-Z/0]+[!?]$)|// ", row.cells[0]))


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Without empty rows, and those that are only a comment or the fence around pasted code."""
    for row in rows:
        if len(row.cells) > 1 or (row.cells and not row.cells[0].startswith(("#", "```"))):
            yield row


def layout_of(file: TextIO, start: str, name: str, choices: list[str], kind: Kind) -> FileLayout:
    """`file` and `start` are as `open_text` gives them."""
    _, _, suffix = name.lower().removesuffix(".gz").rpartition(".")
    if start.startswith(ZIP):
        return _of_workbook(file.buffer.read(list_formats.MAX_WORKBOOK + 1), name, choices, kind)
    if start.startswith(PARQUET) and "\0" in start:
        return of_frame(frames.parquet(file.buffer, name))
    if suffix in ("json", "jsonl", "ndjson") or _JSON_START.match(start):
        return _of_json(file, name)
    return _of_text(lines(file, name), name, suffix, kind)


def of_frame(rows: Iterator[Row]) -> FileLayout:
    """Of a table that knows its own header, which comes first."""
    return FileLayout(rows, header=next(rows), unit="row")


def _of_text(rest: Iterator[str], name: str, suffix: str, kind: Kind) -> FileLayout:
    start = _first_lines(rest, characters=1 << 16)
    is_named_as_table = suffix in ("csv", "tsv")
    if suffix in ("md", "markdown") or (not is_named_as_table and _MARKDOWN.search("".join(start))):
        start += _first_lines(rest, characters=list_formats.MAX_MARKDOWN)
        rows = list_formats.markdown("".join(start), name, kind.is_entry)
        if rows:
            return _with_header(rows, kind)
    # MySQL's dumps, such as GHTorrent's, write \N for nothing and \" for a quote.
    escape = "\\" if re.search(r",\\N[,\n]", "".join(start)) else None

    def read(text: Iterable[str], separator: str) -> Iterator[Row]:
        return (
            list_formats.separated(text, name, separator, escape) if separator else list_formats.plain(text)
        )

    def tried(separator: str) -> FileLayout:
        sample: list[Row] = []
        with suppress(UsageError):  # The rows before a broken quote still count.
            sample.extend(islice(filled(read(start, separator)), SAMPLE))
        return _with_header(sample, kind, expects_header=is_named_as_table)._replace(separator=separator)

    best = max(map(tried, _SEPARATORS), key=_fit)
    return best._replace(rows=read(chain(start, rest), best.separator))


def _fit(layout: FileLayout) -> _Fit:
    are_split = [len(row.cells) > 1 for row in layout.rows if row.number > layout.header.number]
    has_entries = layout.entries > 0
    # Titles, paths and notes hold spaces, so spaces separate only when nothing else does.
    if layout.separator == " ":
        is_first_split = any(are_split[:1])
        return _Fit(
            has_entries=has_entries,
            has_entries_without_spaces=False,
            entries=0,
            headings=layout.headings if is_first_split else -1,
            split_rows=-1,
        )
    return _Fit(
        has_entries=has_entries,
        has_entries_without_spaces=has_entries,
        entries=layout.entries,
        headings=layout.headings,
        split_rows=0 if has_entries else are_split.count(True),
    )


def _first_lines(rest: Iterator[str], characters: int) -> list[str]:
    """Takes lines until they have more than so many characters."""
    taken = []
    for line in rest:
        taken.append(line)
        characters -= len(line)
        if characters < 0:
            break
    return taken


def _of_workbook(data: bytes, name: str, choices: list[str], kind: Kind) -> FileLayout:
    rows_by_title = list_formats.sheets(data, name, kind.is_entry)
    sheets = {title: _with_header(rows, kind) for title, rows in rows_by_title.items()}
    asked = [choice.removeprefix("sheet=").casefold() for choice in choices if choice.startswith("sheet=")]
    if asked:
        fitting = [title for title in sheets if title.casefold() in asked]
    else:
        fitting = (
            [title for title, sheet in sheets.items() if sheet.entries or sheet.headings]
            or [title for title, sheet in sheets.items() if any(filled(sheet.rows))]
            or list(sheets)[:1]
        )
    if len(fitting) != 1:
        titles = fitting or list(sheets) or ["NAME"]
        example = quote(f"{name}#sheet={titles[0]}")
        raise UsageError(f"{name}: choose one of the sheets {', '.join(map(repr, titles))}, as in {example}")
    return sheets[fitting[0]]._replace(unit="row")


def _of_json(file: TextIO, name: str) -> FileLayout:
    rest = documents.records(file, name)
    first = list(islice(rest, SAMPLE))
    keys = dict.fromkeys(key for record in first for key in documents.fields(record))
    header = list(keys)[:MOST_COLUMNS]

    def as_row(number: int, record: dict[str, Any]) -> Row:
        """Empty cells stay, so that a record without the wanted field is refused and not passed over."""
        fields = documents.fields(record)
        typed = [fields.get(key, "") for key in header or [""]]
        return Row(number, cells=[text.strip() for text in typed], typed=typed)

    rows = (as_row(number, record) for number, record in enumerate(chain(first, rest), 1))
    return FileLayout(rows, list_formats.row(0, header), unit="entry", records=first)


def _with_header(rows: list[Row], kind: Kind, expects_header: bool = True) -> FileLayout:
    """Finds the header, above the first entry. If none is expected, a lone cell must be a known heading."""
    sample = list(islice(filled(rows), SAMPLE))
    entry_columns = [_entry_columns(row, kind) for row in sample]
    first_entry = _first_entry(entry_columns)
    above = sample[:first_entry]
    header = _header_by_headings(above, kind)
    if first_entry is not None and (header is None or len(header.cells) == 1):
        # Its words tell little or nothing, so go by its shape: it fills as many cells as an entry's row.
        width = _width(sample[first_entry])
        candidates = [row for row in above if not is_comment(row)]
        as_wide = [row for row in candidates if _width(row) >= width > 1]
        if as_wide:
            header = as_wide[0]
        elif header is None and candidates and (expects_header or width > 1):
            header = candidates[-1]
    header = header or list_formats.row(0, [])
    entries = len([columns for columns in entry_columns if columns])
    return FileLayout(rows, header, entries=entries, headings=_count_headings(header, kind))


def _entry_columns(row: Row, kind: Kind) -> set[int]:
    if is_comment(row):
        return set()
    cells = enumerate(row.cells[:MOST_COLUMNS])
    return {column for column, text in cells if kind.identify(text) and not kind.is_heading(text)}


def _first_entry(entry_columns: list[set[int]]) -> int | None:
    """The place of the first row that has an entry in a column with the most entries.

    A heading such as `CI/CD` reads as an entry too, but no others follow in its column.
    """
    counts = Counter(chain.from_iterable(entry_columns))
    most = max(counts.values(), default=0)
    for place, columns in enumerate(entry_columns):
        if any(counts[column] == most for column in columns):
            return place
    return None


def _header_by_headings(rows: list[Row], kind: Kind) -> Row | None:
    # A heading's word further down a list of bare words is one of them.
    first_word = next((row for row in rows if re.fullmatch(r"\S+", " ".join(row.cells))), None)
    if first_word:
        rows = [row for row in rows if len(row.cells) > 1 or row.number <= first_word.number]
    named = [row for row in rows if _count_headings(row, kind)]
    # A title may be a known heading too, but it fills fewer cells.
    return max(
        named, key=lambda row: (len(row.cells) > 1, _count_headings(row, kind), len(row.cells)), default=None
    )


def _count_headings(row: Row, kind: Kind) -> int:
    return len([text for text in row.cells[:MOST_COLUMNS] if kind.is_heading(text)])


def _width(row: Row) -> int:
    """How many cells it fills."""
    return len([text for text in row.cells if text])
