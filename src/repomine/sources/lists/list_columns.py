"""Taking columns from a table: by their headings, or the one that lists the entries.

The entries' column is the one with the most telling heading among those whose cells look like entries. If
another is as likely and lists something else, the user is asked. So they are if a column seems to say which
rows count, since to take all rows or only the marked ones could each be wrong.
"""

import os
import re
from collections.abc import Iterator, Sequence

from repomine.errors import UsageError
from repomine.sources.address import shown
from repomine.sources.lists.file_layout import MOST_COLUMNS, Kind, heading, is_comment
from repomine.sources.lists.list_formats import Row
from repomine.sources.lists.table import ListTable, is_sum, open_table, truth
from repomine.sources.notes import say

# Patterns of headings: of columns that never hold entries, and of those that mark rows to keep or to drop.
_PROSE = "homepage(url)?|website|description|(default)?branch|license"
INCLUDES = "(is|to)?(included?|keep|use|selected|chosen)(in.+|for.+)?|in(study|scope|sample)|decision"
_KEEPS = (
    f"{INCLUDES}|(is|to)?(valid|relevant|eligible|confirmed|verified)(in.+|for.+)?"
    "|status|label|(isa?)?((bug)?fix(ing)?(commit)?|bug|corrective)"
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
    wanted = (*columns, *optional)
    with open_table(path, Kind([heading(column) for column in wanted])) as table:
        if not table.header and not table.sample:
            raise UsageError(f"{table.name} is empty; it needs the columns {', '.join(columns)}")
        places = {}
        for column in wanted:
            found = table.find(heading(column))
            if len(found) > 1:
                raise UsageError(f"{table.name}: two columns are headed {column!r}")
            if found:
                places[column] = found[0]
            elif column in columns:
                advice = f"its header must name {', '.join(columns)}"
                raise UsageError(f"{table.name} has no column {column!r}; {advice}")
        return [
            {column: cell_text(table, row, place, exact=column in exact) for column, place in places.items()}
            for row in _refusing_marks(table, table.aligned())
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
        found = re.fullmatch(pattern, text) if pattern else None
        return found[1].lower() if found else None

    noun = headings[0]
    kind = Kind([text.replace("_", "") for text in headings], identify)
    names = []
    with open_table(path, kind) as table:
        for row, column in entries(table, kind, choose(table, kind, noun)):
            text = cell_text(table, row, column)
            if not text:
                continue
            found = re.fullmatch(pattern or r"([^\s,;|]+)", text)
            if not found:
                raise UsageError(f"{table.where(row)}: {shown(text)} is not one {noun}")
            names.append(found[1])
    if not names:
        raise UsageError(f"{table.name} lists no {noun}")
    return names


def candidates(table: ListTable, kind: Kind) -> dict[int, list[str | None]]:
    """The columns in which most filled cells are entries, with what each sampled row names there."""
    rows = [row for row in table.sample if not is_comment(row) and not is_sum(row)]
    width = max((len(row.cells) for row in rows), default=0)
    prose = table.find(_PROSE)
    names_by_column = {}
    for column in range(min(width, MOST_COLUMNS)):
        if column in prose:
            continue
        names = [kind.identify(row.cell(column)) for row in rows]
        named_cells = len([name for name in names if name])
        filled_cells = len([row for row in rows if row.cell(column)])
        if named_cells and (named_cells > filled_cells / 2 or rank(table, kind, column) == 0):
            names_by_column[column] = names
    return names_by_column


def rank(table: ListTable, kind: Kind, column: int) -> int:
    """How telling a column's heading is. The lowest is the best."""
    return kind.rank(table.title(column))


def abbreviates(table: ListTable, short: int, long: int) -> bool:
    """Whether one column holds the last parts of another's addresses."""

    def holds_in(row: Row) -> bool:
        part = re.escape(row.cell(short).lower())
        return bool(re.search(rf"/{part}(\.git)?(/|$)", row.cell(long).lower()))

    return _mostly([holds_in(row) for row in table.sample])


def choose(table: ListTable, kind: Kind, what: str) -> list[int]:
    """The column of the entries, and then any that say the same, for the rows where it is empty."""
    width = max(len(table.header), *(len(row.cells) for row in table.sample), 1)
    if table.chosen is not None or width == 1 or not table.sample:
        return [table.chosen or 0]
    names = candidates(table, kind)
    ranks = {column: rank(table, kind, column) for column in range(min(width, MOST_COLUMNS))}
    best, *others = sorted(names or ranks, key=lambda column: ranks[column])
    agreements = {column: _agreements(names[best], names[column]) for column in names}
    weakest_heading = kind.unknown - 1

    def says_the_same(column: int) -> bool:
        return column in agreements and all(agreements[column])

    rivals = [column for column in others if ranks[column] == ranks[best] and not says_the_same(column)]
    if ranks[best] == kind.unknown:  # Only its cells speak for it, and a heading may speak for another.
        well_headed = [column for column in ranks if ranks[column] < weakest_heading]
        rivals += [column for column in well_headed if not abbreviates(table, column, best)]
    if rivals:
        labels = [table.label(column) for column in sorted({best, *rivals})]
        raise UsageError(
            f"{table.name}: the {what} could be in column {' or '.join(map(repr, labels[:10]))}; "
            f"choose one, as in {table.spelled(table.label(best))}"
        )

    def can_stand_in(column: int) -> bool:
        if ranks[column] == ranks[best]:
            return True
        return ranks[column] <= max(ranks[best], weakest_heading) and _mostly(agreements[column])

    def preference(column: int) -> tuple[bool, bool, int]:
        """Only a URL tells the host, and a short name is no match for a whole one."""
        cells = [row.cell(column) for row in table.sample]
        lacks_urls = not any("://" in cell for cell in cells)
        lacks_owners = not any("/" in cell for cell in cells)
        return lacks_urls, lacks_owners, ranks[column]

    return sorted(filter(can_stand_in, names), key=preference) or [best]


def entries(
    table: ListTable, kind: Kind, columns: list[int], also: Sequence[int | None] = (), keeps: str = _KEEPS
) -> Iterator[tuple[Row, int]]:
    """Each row, with the first of the columns that it fills. In the end, says which were read.

    also: further columns that the caller reads, to be named with them.
    keeps: a pattern of the headings of columns that mark the rows to keep.
    """
    used = {column for column in also if column is not None}
    rows = (row for row in table.rows() if not is_comment(row))
    for row in _refusing_marks(table, rows, keeps):
        column = next((column for column in columns if row.cell(column)), columns[0])
        # `sum` may be an entry where entries have no form.
        is_footer = is_sum(row) and row.cell(column) in ("", row.cell(0)) and candidates(table, kind)
        if not is_footer:
            used.add(column)
            yield row, column
    had_choice = table.header or any(len(row.cells) > 1 for row in table.sample)
    if used and had_choice and table.chosen is None:
        labels = " and ".join(repr(table.label(column)) for column in sorted(used))
        say(f"{table.name}: took {'columns' if len(used) > 1 else 'column'} {labels}.")


def _mostly(answers: list[bool]) -> bool:
    return answers.count(True) > len(answers) / 2


def _agreements(ours: list[str | None], theirs: list[str | None]) -> list[bool]:
    """For each row in which two columns both name something, whether it is the same."""
    return [_agree(one, other) for one, other in zip(ours, theirs, strict=True) if one and other]


def _agree(one: str, other: str) -> bool:
    """A short name agrees with a longer one that ends in it."""
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def _refusing_marks(table: ListTable, rows: Iterator[Row], keeps: str = _KEEPS) -> Iterator[Row]:
    """Stops in the end if a column marks some rows as unwanted, and the user has not said what to do."""
    keeping_marks = dict.fromkeys(table.find(keeps), "true") | dict.fromkeys(table.find(_DROPS), "false")
    marks_seen: dict[int, set[str]] = {
        column: set() for column in keeping_marks if column not in table.filters
    }
    for row in rows:
        for column, marks in marks_seen.items():
            mark = truth(row.cell(column))
            if mark in ("true", "false", ""):
                marks.add(mark)
        yield row
    for column, marks in marks_seen.items():
        keeping = keeping_marks[column]
        are_some_ticked = marks == {"true", ""}
        if marks <= {keeping, ""} and not are_some_ticked:
            continue
        if keeping not in marks and "" in marks:  # Only the unwanted rows are marked.
            keeping = ""
        label = table.label(column)
        raise UsageError(
            f"{table.name}: column {label!r} seems to say which rows count; keep those with "
            f"{table.spelled(f'{label}={keeping}')}, or all with {table.spelled(f'{label}=any')}"
        )


def cell_text(table: ListTable, row: Row, column: int, exact: bool = False) -> str:
    text = row.cell(column)
    if re.search(r"[\ud800-\udfff]", text):
        raise UsageError(f"{table.where(row)}: the text is not UTF-8; save the file as UTF-8")
    if not exact:  # CSV files, ours too, keep a spreadsheet from seeing a formula with an apostrophe.
        text = re.sub(r"^'(?=[=+@-])", "", text)
    elif text and row.typed[column] != text:
        text = _with_meant_spaces(table, row, column)
    return text.replace("\xa0", " ")


def _with_meant_spaces(table: ListTable, row: Row, column: int) -> str:
    """Of a cell with spaces around it. They are meant within quotes, and in a format that has no quotes."""
    typed = row.typed[column]
    quoted = '"' + typed.replace('"', '""') + '"'
    if not row.line or quoted in row.line:
        return typed
    padded = [cell for cell in row.typed if cell != cell.strip()]
    if len(padded) == 1:  # With more, the spaces only align the columns.
        raise UsageError(
            f"{table.where(row)}: {typed!r} ends in a space; remove it, or add quotes to keep it"
        )
    return row.cell(column)
