"""Where a workflow's rows lie in the ledger, so that a later release can read a vanished repository's."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from repomine.execution import output
from repomine.workflow.plan import Derived, Plan


class StreamLayout(msgspec.Struct, array_like=True):
    number: int
    columns: list[str]
    listed: list[int] = []
    """See `Plan.listed`."""


Layout = dict[str, StreamLayout]
"""By the name of a table, or of a query's input, as in `pairs/commits/seen`."""

_JSON_TYPES = {"BIGINT": int, "BOOLEAN": bool, "DOUBLE": float | str}


def of_step(plan: Plan, node: int) -> StreamLayout:
    return StreamLayout(node, [column.name for column in plan.columns(node)], plan.listed(node))


def of(plan: Plan) -> Layout:
    def streams(name: str, table: int | Derived) -> Iterator[tuple[str, StreamLayout]]:
        if isinstance(table, int):
            yield name, of_step(plan, table)
        else:
            for input_name, given in table.inputs.items():
                yield from streams(f"{name}/{input_name}", given)

    layout: Layout = {}
    for name, table in plan.tables.items():
        layout.update(streams(name, table))
    return layout


def inferred(plan: Plan, samples: dict[int, bytes]) -> Layout | None:
    """The layout of a ledger of format 1, which recorded none. None if its rows cannot be this plan's.

    Since that format, a workflow's streams have kept their order, and new columns have come last.
    """
    stored = sorted(plan.stored)
    numbers = {node: node for node in stored}
    if not samples.keys() <= plan.stored:
        numbers = dict(zip(stored, samples, strict=False))
    if not samples.keys() <= set(numbers.values()):
        return None
    for node, number in numbers.items():
        if number in samples and not _fits(plan, node, samples[number]):
            return None
    return {
        name: StreamLayout(numbers[stream.number], stream.columns)
        for name, stream in of(plan).items()
        if stream.number in numbers
    }


def _fits(plan: Plan, node: int, piece: bytes) -> bool:
    """Whether the piece's first row, whose keys are `c0`, `c1` and so on, has the types of this step."""
    row = next(output.read([piece], dict[str, Any]))
    if plan.is_open(node):
        return True
    columns = plan.columns(node)
    for key, value in row.items():
        place = int(key.removeprefix("c"))
        if place >= len(columns):
            return False
        column = columns[place]
        json_type = list | dict if column.nested else _JSON_TYPES.get(column.sql, str)
        if value is not None and not isinstance(value, json_type):
            return False
    return True


def translated(pieces: Iterable[bytes], old: StreamLayout, new: StreamLayout) -> Iterable[bytes]:
    """The same rows in another layout. The columns that they lack are null."""
    if (old.columns, old.listed) == (new.columns, new.listed):
        return pieces
    make = output.row_type(range(len(new.columns)))

    def translate(values: Iterable[Any]) -> Any:
        row = dict(zip(old.columns, values, strict=True))
        cells = [row.get(name) for name in new.columns]
        for place in new.listed:
            cells[place] = [cells[place]]
        return make(*cells)

    old_rows = output.rows(map(output.decompress, pieces), len(old.columns), old.listed)
    return output.pack(map(translate, old_rows))
