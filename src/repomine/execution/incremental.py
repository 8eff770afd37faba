"""The rows of the files that stand in the current snapshot, kept up to date by difference."""

from collections.abc import Callable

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
        head = origin[:_OF_THE_FILE]
        for path in sorted(self._rows):
            for tail in self._rows[path]:
                self._sink(head + tail)


class Writing(Standing):
    """For a table: a file's rows are encoded once, and each snapshot puts its own columns before them.

    The head `{"c0":"repo","c1":"commit",` and a tail such as `"c2":"a.py","c3":7}` make one line.
    """

    def __init__(self, plan: Plan, node: int, output: Output) -> None:
        place_of = columns.places(plan.nodes[node].columns)
        places = [place_of[column.name] for column in plan.columns(node)]
        of_snapshot = [place for place in places if place < _OF_THE_FILE]
        split = len(of_snapshot)
        self._pick_head = getter(of_snapshot)
        self._pick_tail = getter(places[split:])
        self._head_type = row_type(range(split))
        self._tail_type = row_type(range(split, len(places)))
        self._node = node
        self._output = output
        self._tails: dict[bytes, list[bytes]] = {}
        """By path. Each list starts with an empty one, so that joining it puts a head before every tail."""

    def enter(self, path: bytes, row: Row) -> None:
        tail = msgspec.json.encode(self._tail_type(*self._pick_tail(row))).removeprefix(b"{")
        self._tails.setdefault(path, [b""]).append(tail + b"\n")

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        self._tails.pop(path, None)

    def show(self, origin: Origin) -> None:
        head = msgspec.json.encode(self._head_type(*self._pick_head(origin))).removesuffix(b"}") + b","
        for _, tails in sorted(self._tails.items()):
            self._output.write_lines(self._node, head.join(tails), rows=len(tails) - 1)


class Weighing(Standing):
    """For an aggregate that does not tell snapshots apart: a row counts once for each that it stood in."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        if snapshots:
            self._fold.add(row, snapshots)


class _NetRow(msgspec.Struct, gc=False):
    row: Row
    weight: int


class Running(Standing):
    """For an aggregate by snapshot: the last one's groups, plus what entered, minus what left."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._shape = fold.shape
        self._groups: dict[Key, Group] = {}
        self._is_sorted = True
        self._due: dict[Key, _NetRow] = {}
        """By what the aggregate reads of a row. Most rows of an edited file cancel out."""

    def enter(self, path: bytes, row: Row) -> None:
        self._due.setdefault(self._shape.used(row), _NetRow(row, 0)).weight += 1

    def leave(self, path: bytes, row: Row, snapshots: int) -> None:
        self._due.setdefault(self._shape.used(row), _NetRow(row, 0)).weight -= 1

    def show(self, origin: Origin) -> None:
        for due in self._due.values():
            if due.weight:
                self._add(due.row, due.weight)
        self._due.clear()
        if not self._is_sorted:
            self._groups = {key: self._groups[key] for key in sorted(self._groups, key=self._shape.order)}
            self._is_sorted = True
        self._fold.write_snapshot(self._shape.outer(origin), self._groups)

    def _add(self, row: Row, weight: int) -> None:
        key = self._shape.inner(row)
        group = self._groups.get(key)
        if group is None:
            group = self._groups[key] = Group(self._shape.makers, live=True)
            self._is_sorted = False
        group.add(self._shape.readers, row, weight)
        if not group.rows:
            del self._groups[key]
