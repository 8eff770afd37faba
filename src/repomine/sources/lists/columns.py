"""Taking columns from a table: by their headings, or the one that lists the entries."""

import os
import re
from collections.abc import Iterator, Sequence

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists.formats import Row
from repomine.sources.lists.table import Kind, ListTable, heading, is_comment, is_sum, open_table, truth
from repomine.sources.notes import say

_PROSE = "homepage(url)?|website|description|(default)?branch|license"
_KEEPS = (
    "(is|to)?(included?|keep|use|selected|chosen|valid|relevant|eligible|confirmed|verified)(in.+|for.+)?"
    "|in(study|scope|sample)|decision|status|label|(isa?)?((bug)?fix(ing)?(commit)?|bug|corrective)"
)
_DROPS = "(is|to)?(excluded?|skip|skipped|ignored?|drop|dropped|omit)(from.+)?"


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str],
    optional: Sequence[str] = (),
    exact: Sequence[str] = (),
) -> list[dict[str, str]]:
    """Read the rows of a user's CSV file or workbook, as dicts of text.

    columns: the headings that it must have. They match whatever their case, spacing and punctuation.
    optional: further columns, which are left out if they are missing.
    exact: the columns that keep the spaces within their quotes. All other cells are stripped.
    """
    with open_table(path, Kind([heading(column) for column in (*columns, *optional)])) as table:
        if not table.header and not table.sample:
            raise UsageError(f"{table.name} is empty; it needs the columns {', '.join(columns)}")
        places = {column: table.find(heading(column)) for column in (*columns, *optional)}
        for column, found in places.items():
            if found[1:]:
                raise UsageError(f"{table.name}: two columns are headed {column!r}")
            if not found and column in columns:
                raise UsageError(
                    f"{table.name} has no column {column!r}; its header must name {', '.join(columns)}"
                )
        return [
            {column: _text(table, row, at[0], column in exact) for column, at in places.items() if at}
            for row in _unfiltered(table, table.aligned())
        ]


def read_names(
    path: str | os.PathLike[str], headings: Sequence[str], pattern: str | None = None
) -> list[str]:
    """Read names from a file with one to a line, or from the column of a table that holds them.

    headings: regular expressions for that column's heading, the most telling first. They see it in lower
        case, without spaces and punctuation.
    pattern: if names have a form, a regular expression for a cell that holds one. Its first group is the
        name.
    """

    def identify(text: str) -> str | None:
        return found[1].lower() if pattern and (found := re.fullmatch(pattern, text)) else None

    kind, names = Kind([text.replace("_", "") for text in headings], identify), []
    with open_table(path, kind) as table:
        for row, column in entries(table, kind, choose(table, kind, headings[0])):
            if text := _text(table, row, column):
                if not (found := re.fullmatch(pattern or r"([^\s,;|]+)", text)):
                    raise UsageError(f"{table.where(row)}: {shown(text)} is not one {headings[0]}")
                names.append(found[1])
    if not names:
        raise UsageError(f"{table.name} lists no {headings[0]}")
    return names


def candidates(table: ListTable, kind: Kind) -> dict[int, list[str | None]]:
    """The columns in which most filled cells are entries, with what each sampled row names there."""
    rows, found = [row for row in table.sample if not is_comment(row) and not is_sum(row)], {}
    for at in sorted(
        set(range(max((len(row.cells) for row in rows), default=0))[:1000]) - {*table.find(_PROSE)}
    ):
        named = [kind.identify(row.cell(at)) for row in rows]
        filled = sum(bool(row.cell(at)) for row in rows)
        if any(named) and (2 * sum(map(bool, named)) > filled or rank(table, kind, at) == 0):
            found[at] = named
    return found


def rank(table: ListTable, kind: Kind, column: int) -> int:
    return kind.rank(table.header[column] if column < len(table.header) else "")


def abbreviates(table: ListTable, short: int, long: int) -> bool:
    """Whether one column holds the last parts of another's addresses."""
    ends = ((row.cell(long).lower(), re.escape(row.cell(short).lower())) for row in table.sample)
    return 2 * sum(bool(re.search(rf"/{end}(\.git)?(/|$)", text)) for text, end in ends) > len(table.sample)


def choose(table: ListTable, kind: Kind, what: str) -> list[int]:
    """The column of the entries, and then any that say the same, for the rows where it is empty."""
    width = max(len(table.header), *(len(row.cells) for row in table.sample), 1)
    if table.chosen is not None or width == 1 or not table.sample:
        return [table.chosen or 0]
    named, unknown = candidates(table, kind), len(kind.headings)
    ranks = {at: rank(table, kind, at) for at in range(min(width, 1000))}
    best, *others = sorted(named or ranks, key=ranks.__getitem__)
    both = {
        at: [_agree(a, b) for a, b in zip(named[best], named[at], strict=True) if a and b] for at in named
    }
    rivals = [at for at in others if ranks[at] == ranks[best] and not (named and all(both[at]))]
    if ranks[best] == unknown:
        rivals += [at for at in ranks if ranks[at] < unknown - 1 and not abbreviates(table, at, best)]
    if rivals:
        labels = [table.label(at) for at in sorted({best, *rivals})]
        raise UsageError(
            f"{table.name}: the {what} could be in column {' or '.join(map(repr, labels[:10]))}; "
            f"choose one, as in {table.spelled(table.label(best))}"
        )
    limit = max(ranks[best], unknown - 1)
    same = [
        at
        for at in named
        if ranks[at] == ranks[best] or (ranks[at] <= limit and 2 * sum(both[at]) > len(both[at]))
    ]
    # Only a URL tells the host, and a short name is no match for a whole one.
    lacks = {
        at: [all(mark not in it.cell(at) for it in table.sample) for mark in ("://", "/")] for at in same
    }
    return sorted(same, key=lambda at: (lacks[at], ranks[at])) or [best]


def entries(
    table: ListTable, kind: Kind, columns: list[int], also: Sequence[int | None] = ()
) -> Iterator[tuple[Row, int]]:
    """Each row, with the first of the columns that it fills. In the end, says which were read."""
    used = {at for at in also if at is not None}
    for row in _unfiltered(table, (row for row in table.rows() if not is_comment(row))):
        column = next((at for at in columns if row.cell(at)), columns[0])
        # `sum` may be an entry where entries have no form.
        is_footer = is_sum(row) and row.cell(column) in ("", row.cells[0]) and candidates(table, kind)
        if not is_footer:
            used.add(column)
            yield row, column
    if used and table.chosen is None and (table.header or any(row.cells[1:] for row in table.sample)):
        labels = " and ".join(repr(table.label(at)) for at in sorted(used))
        say(f"{table.name}: took {'columns' if len(used) > 1 else 'column'} {labels}.")


def _agree(a: str, b: str) -> bool:
    """A short name agrees with a longer one that ends in it."""
    return a == b or a.endswith(f"/{b}") or b.endswith(f"/{a}")


def _unfiltered(table: ListTable, rows: Iterator[Row]) -> Iterator[Row]:
    """Stops in the end if a column marks some rows as unwanted, and the user has not said what to do."""
    wanted = dict.fromkeys(table.find(_KEEPS), "true") | dict.fromkeys(table.find(_DROPS), "false")
    seen: dict[int, set[str]] = {at: set() for at in wanted if at not in table.filters}
    for row in rows:
        for at, values in seen.items():
            values |= {truth(row.cell(at))} & {"true", "false", ""}
        yield row
    for at, values in seen.items():
        if values - {wanted[at], ""} or values == {"true", ""}:
            label, value = table.label(at), wanted[at] if wanted[at] in values or "" not in values else ""
            raise UsageError(
                f"{table.name}: column {label!r} seems to say which rows count; keep those with "
                f"{table.spelled(f'{label}={value}')}, or all with {table.spelled(f'{label}=any')}"
            )


def _text(table: ListTable, row: Row, column: int, exact: bool = False) -> str:
    text = row.cell(column)
    if re.search(r"[\ud800-\udfff]", text):
        raise UsageError(f"{table.where(row)}: the text is not UTF-8; save the file as UTF-8")
    if exact and text and (typed := row.typed[column]) != text:
        if not row.line or '"{}"'.format(typed.replace('"', '""')) in row.line:
            text = typed
        elif sum(cell != cell.strip() for cell in row.typed) == 1:  # Else the cells are padded.
            raise UsageError(
                f"{table.where(row)}: {typed!r} ends in a space; remove it, or add quotes to keep it"
            )
    if not exact:  # CSV files, ours too, keep a spreadsheet from seeing a formula with an apostrophe.
        text = re.sub(r"^'(?=[=+@-])", "", text)
    return text.replace("\xa0", " ")
