"""The rows of the files that stand in the current snapshot, kept up to date by difference."""

from collections.abc import Callable
from typing import Any

import msgspec

from repomine.execution.folding import Fold, Group, Key, getter
from repomine.execution.output import Output, row_type
from repomine.workflow import columns
from repomine.workflow.columns import Origin, Row
from repomine.workflow.plan import Plan

_OF_THE_FILE = Origin._fields.index("path")
"""Where the part of a row starts that is the same in every snapshot."""


class Standing:
    """Told of each row as its file enters and leaves, and then of each snapshot."""

    def enter(self, path: bytes, row: Row) -> None:
        pass

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        """`snapshots` is how many the row stood in."""

    def show(self, origin: Origin) -> None:
        pass


class Repeating(Standing):
    """Gives every row again for every snapshot, for an aggregate that reads both."""

    def __init__(self, sink: Callable[[Row], None]) -> None:
        self._sink = sink
        self._rows: dict[bytes, list[Row]] = {}

    def enter(self, path: bytes, row: Row) -> None:
        self._rows.setdefault(path, []).append(row[_OF_THE_FILE:])

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        self._rows.pop(path, None)

    def show(self, origin: Origin) -> None:
        head, sink = origin[:_OF_THE_FILE], self._sink
        for path in sorted(self._rows):
            for tail in self._rows[path]:
                sink(head + tail)


class Writing(Standing):
    """For a table: a file's rows are encoded once, and each snapshot puts its own columns before them."""

    def __init__(self, plan: Plan, node: int, output: Output) -> None:
        at = columns.places(plan.nodes[node].columns)
        places = [at[column.name] for column in plan.columns(node)]
        split = sum(place < _OF_THE_FILE for place in places)
        self._head = row_type(range(split)), getter(places[:split])
        self._tail = row_type(range(split, len(places))), getter(places[split:])
        self._node, self._output = node, output
        self._lines: dict[bytes, list[bytes]] = {}

    def enter(self, path: bytes, row: Row) -> None:
        make, pick = self._tail
        self._lines.setdefault(path, [b""]).append(msgspec.json.encode(make(*pick(row)))[1:] + b"\n")

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        self._lines.pop(path, None)

    def show(self, origin: Origin) -> None:
        make, pick = self._head
        head = msgspec.json.encode(make(*pick(origin)))[:-1] + b","
        for _, lines in sorted(self._lines.items()):
            self._output.write_lines(self._node, head.join(lines), len(lines) - 1)


class Weighing(Standing):
    """For an aggregate that does not tell snapshots apart: a row counts once for each that it stood in."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        if snapshots:
            self._fold.add(row, snapshots)


class Running(Standing):
    """For an aggregate by snapshot: the last one's groups, plus what entered, minus what left."""

    def __init__(self, fold: Fold) -> None:
        self._fold, self._shape = fold, fold.shape
        self._groups: dict[Key, Group] = {}
        self._sorted = True
        self._due: dict[Key, list[Any]] = {}
        """A row and its net weight, by what the aggregate reads. Most rows of an edited file cancel out."""

    def enter(self, path: bytes, row: Row) -> None:
        self._due.setdefault(self._shape.used(row), [row, 0])[1] += 1

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        self._due.setdefault(self._shape.used(row), [row, 0])[1] -= 1

    def _add(self, row: Row, weight: int) -> None:
        key = self._shape.inner(row)
        if (group := self._groups.get(key)) is None:
            group = self._groups[key] = Group(self._shape.makers, live=True)
            self._sorted = False
        group.add(self._shape.readers, row, weight)
        if not group.rows:
            del self._groups[key]

    def show(self, origin: Origin) -> None:
        for row, weight in self._due.values():
            if weight:
                self._add(row, weight)
        self._due.clear()
        if not self._sorted:
            self._groups = {key: self._groups[key] for key in sorted(self._groups, key=self._shape.order)}
            self._sorted = True
        self._fold.write_snapshot(self._shape.outer(origin), self._groups)
