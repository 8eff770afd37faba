"""A user's file of any format as one table: a header, and the rows that the user's choices keep."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice
from shlex import quote
from typing import Any, NamedTuple, TextIO

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists import documents, formats
from repomine.sources.lists.formats import Row
from repomine.sources.lists.text import ZIP, lines, open_text, split_choices

SAMPLE = 100
"""The rows from which a file's layout is told."""

_MARKDOWN = re.compile(r"^ *([-*+]|\d+\.) .*\]\(http|^\|? *:?-{3,}:? *\|", re.MULTILINE)
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x", "✓", "include", "included", "keep"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0", "exclude", "excluded", "drop"), "false"),
}


class Kind(NamedTuple):
    """What a table is expected to list."""

    headings: Sequence[str]
    """Patterns of `heading`s, the most telling first."""
    identify: Callable[[str], str | None] = lambda _: None
    """What a cell names, if entries can be told by their form."""
    links: str = ""
    """A pattern of the links that lead to entries, on pages that link to much else."""

    def rank(self, text: str) -> int:
        ranks = (rank for rank, pattern in enumerate(self.headings) if re.fullmatch(pattern, heading(text)))
        return next(ranks, len(self.headings))

    def is_heading(self, text: str) -> bool:
        return len(text) < 100 and self.rank(text) < len(self.headings) and not re.search(r"^\W*/|://", text)

    def is_entry(self, text: str) -> bool:
        is_wanted = "://" not in text or re.match(self.links, text)
        return bool(is_wanted and self.identify(text)) and not self.is_heading(text)


class ListTable:
    def __init__(self, name: str, choices: list[str], reading: "_Reading") -> None:
        self.name, self._choices, self._unit = name, choices, reading.unit
        self.header, self.separator, self.records = reading.header.cells, reading.separator, reading.records
        self.filters: dict[int, str] = {}
        self.chosen: int | None = None
        for column, equals, value in (choice.partition("=") for choice in choices):
            if equals and column != "sheet":
                self.filters[self._place(column)] = truth(value)
            elif not equals:
                self.chosen = self._place(column)
        below = (it for it in _filled(reading.rows) if it.number > reading.header.number)
        rest = (it for it in below if it.cells != self.header)
        self.sample = list(islice(rest, SAMPLE))
        self._rows = chain(self.sample, rest)

    def rows(self) -> Iterator[Row]:
        wanted = {column: value for column, value in self.filters.items() if value != "any"}
        row = None
        for row in (it for it in self._rows if all(truth(it.cell(c)) == v for c, v in wanted.items())):
            yield row
        if wanted and row is None:
            raise UsageError(f"{self.name}: no row has {' and '.join(c for c in self._choices if '=' in c)}")

    def aligned(self) -> Iterator[Row]:
        """The rows, for a reader of several columns, which a stray separator would shift."""
        for row in self.rows():
            if len(row.cells) > len(self.header):
                raise UsageError(
                    f"{self.where(row)}: {len(row.cells)} cells under {len(self.header)} headings; "
                    f"put quotes around a value that holds {self.separator!r}"
                )
            yield row

    def find(self, pattern: str) -> list[int]:
        """The columns with such a heading, but those that the user waived."""
        found = (at for at, text in enumerate(self.header) if re.fullmatch(pattern, heading(text)))
        return [at for at in found if self.filters.get(at) != "any"]

    def label(self, column: int) -> str:
        """The heading by which the user can choose a column, or else its number."""
        text = self.header[column] if column < len(self.header) else ""
        usable = heading(text) and text.isprintable() and not re.search("[#=@]", text)
        return text if usable and len(self.find(heading(text))) == 1 else str(column + 1)

    def spelled(self, choice: str) -> str:
        """What to type for one more choice."""
        return quote("#".join([self.name, *self._choices, choice]))

    def where(self, row: Row) -> str:
        return f"{self.name}, {self._unit} {row.number}"

    def _place(self, column: str) -> int:
        if column.isdecimal() and int(column[:9]):
            return int(column[:9]) - 1
        if len(found := self.find(heading(column))) != 1:
            known = (
                f"its columns are {', '.join(map(shown, self.header))}" if self.header else "it has no header"
            )
            raise UsageError(
                f"{self.name} has {len(found) or 'no'} columns {column!r}; {known}. Give its number"
            )
        return found[0]


def heading(text: str) -> str:
    """`Full name`, `full_name` and `fullName` are one heading."""
    return re.sub(r"[\W_]", "", text).casefold()


def truth(text: str) -> str:
    """One spelling for all that mean true, and one for false."""
    return _TRUTHS.get(text.casefold(), text.casefold())


def is_comment(row: Row) -> bool:
    """`#12` is a number, and `#REF!` a spreadsheet's error."""
    return bool(re.match(r"#(?!\d*$|N/A$|[A-Z/0]+[!?]$)|// ", row.cells[0]))


def is_sum(row: Row) -> bool:
    return row.cells[0].lower().rstrip(":") in ("total", "sum", "subtotal", "grand total")


@contextmanager
def open_table(spec: str | os.PathLike[str], kind: Kind) -> Iterator[ListTable]:
    name, choices = split_choices(os.fspath(spec))
    suffix = name.lower().removesuffix(".gz").rpartition(".")[2]
    kind = kind._replace(identify=cache(kind.identify))
    with open_text(name) as (file, start):
        if start.startswith(ZIP):
            reading = _workbook(file.buffer.read(formats.MAX_WORKBOOK + 1), name, choices, kind)
        elif suffix in ("json", "jsonl", "ndjson") or re.match(r'\{|\[\s*([\[\]{"]|$)', start):
            reading = _json(file, name)
        else:
            reading = _text(lines(file, name), name, suffix, kind)
        yield ListTable(name, choices, reading)


class _Reading(NamedTuple):
    """One way to read a file."""

    rows: Iterable[Row]
    header: Row
    """Row 0, with no cells, if there is none."""
    entries: int = 0
    headings: int = 0
    separator: str = ""
    unit: str = "line"
    records: Sequence[dict[str, Any]] = ()
    """The first ones, of JSON."""


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (it for it in rows if it.cells[1:] or (it.cells and not it.cells[0].startswith(("#", "```"))))


def _headed(rows: list[Row], kind: Kind, titled: bool = True) -> _Reading:
    """Finds the header, above the first entry. Unless `titled`, a lone cell must be a known heading."""
    sample = list(islice(_filled(rows), SAMPLE))
    hits = [
        {at for at, text in enumerate(row.cells[:1000]) if kind.identify(text) and not kind.is_heading(text)}
        for row in sample
    ]
    hits = [set() if is_comment(row) else found for row, found in zip(sample, hits, strict=True)]
    # A heading such as `CI/CD` reads as an entry too, but no others follow in its column.
    counts = Counter(chain.from_iterable(hits))
    first = max(
        (n for n, found in enumerate(hits) if found),
        default=None,
        key=lambda n: (max(counts[at] for at in hits[n]), -n),
    )
    above = sample[:first]
    # A heading's word further down a list of bare words is one of them.
    words = next((it.number for it in above if re.fullmatch(r"\S+", " ".join(it.cells))), 0)
    known = {it.number: sum(map(kind.is_heading, it.cells[:1000])) for it in above}
    named = [it for it in above if known[it.number] and (it.cells[1:] or it.number <= words or not words)]
    # A title may be a known heading too, but it fills fewer cells.
    header = max(named, key=lambda it: (len(it.cells) > 1, known[it.number], len(it.cells)), default=None)
    if first is not None and (header is None or not header.cells[1:]):
        width = sum(map(bool, sample[first].cells))
        above = [it for it in above if not is_comment(it)]
        full = (it for it in above if sum(map(bool, it.cells)) >= width > 1)
        header = next(full, above[-1] if above and (titled or width > 1) and not header else header)
    header = header or formats.row(0, [])
    return _Reading(rows, header, sum(map(bool, hits)), known.get(header.number, 0))


def _text(rest: Iterator[str], name: str, suffix: str, kind: Kind) -> _Reading:
    start = _at_least(rest, 1 << 16)
    if suffix in ("md", "markdown") or (suffix not in ("csv", "tsv") and _MARKDOWN.search("".join(start))):
        start += _at_least(rest, formats.MAX_MARKDOWN)
        if rows := formats.markdown("".join(start), name, kind.is_entry):
            return _headed(rows, kind)
    # MySQL's dumps, such as GHTorrent's, write \N for nothing and \" for a quote.
    escape = "\\" if re.search(r",\\N[,\n]", "".join(start)) else None
    readers: dict[str, Callable[[Iterable[str]], Iterator[Row]]] = {"": formats.plain}
    readers |= {it: partial(formats.separated, name=name, separator=it, escape=escape) for it in ",;\t| "}

    def tried(separator: str) -> tuple[tuple[int, ...], _Reading]:
        rows: list[Row] = []
        with suppress(UsageError):
            rows += islice(_filled(readers[separator](start)), SAMPLE)
        it = _headed(rows, kind, suffix in ("csv", "tsv"))._replace(separator=separator)
        split = [len(row.cells) > 1 for row in rows if row.number > it.header.number]
        # Titles, paths and notes hold spaces, so spaces separate only when nothing else does.
        if separator == " ":
            return (it.entries > 0, False, 0, it.headings if any(split[:1]) else -1, -1), it
        return (it.entries > 0, it.entries > 0, it.entries, it.headings, 0 if it.entries else sum(split)), it

    _, best = max(map(tried, readers), key=lambda found: found[0])
    return best._replace(rows=readers[best.separator](chain(start, rest)))


def _at_least(rest: Iterator[str], size: int) -> list[str]:
    taken = []
    while size >= 0 and (line := next(rest, None)) is not None:
        taken.append(line)
        size -= len(line)
    return taken


def _workbook(data: bytes, name: str, choices: list[str], kind: Kind) -> _Reading:
    sheets = {title: _headed(rows, kind) for title, rows in formats.sheets(data, name, kind.is_entry).items()}
    if asked := [choice[6:].casefold() for choice in choices if choice.startswith("sheet=")]:
        fit = [title for title in sheets if title.casefold() in asked]
    else:
        fit = [title for title, it in sheets.items() if it.entries or it.headings]
        fit = fit or [title for title, it in sheets.items() if any(_filled(it.rows))] or [*sheets][:1]
    if len(fit) != 1:
        titles = fit or [*sheets] or ["NAME"]
        example = quote(f"{name}#sheet={titles[0]}")
        raise UsageError(f"{name}: choose one of the sheets {', '.join(map(repr, titles))}, as in {example}")
    return sheets[fit[0]]._replace(unit="row")


def _json(file: TextIO, name: str) -> _Reading:
    rest = documents.records(file, name)
    first = list(islice(rest, SAMPLE))
    header = list(dict.fromkeys(key for record in first for key in documents.fields(record)))[:1000]
    # No cell is trimmed, so that a record without the wanted field is refused and not passed over.
    cells = ([it.get(key, "") for key in header or [""]] for it in map(documents.fields, chain(first, rest)))
    rows = (Row(number, [text.strip() for text in typed], typed) for number, typed in enumerate(cells, 1))
    return _Reading(rows, formats.row(0, header), unit="entry", records=first)
