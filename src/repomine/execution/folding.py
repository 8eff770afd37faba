"""An aggregate's groups: folded inside a job, and merged afterwards where they span jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from repomine.execution.output import GAPS, Output, row_type
from repomine.workflow import steps
from repomine.workflow.aggregates import Maker, rank
from repomine.workflow.columns import ORIGIN, Origin, Row, places
from repomine.workflow.plan import Plan

Key = tuple[Any, ...]
_Gaps = dict[tuple[int, ...], set[Key]]
"""For some places of the key, the values there of the groups that lack a part."""

_GROUPS_IN_MEMORY = 20_000
_ROWS_IN_A_LINE = 5000
_OUTER = ("repo", "time", "period", "commit")


def getter(wanted: Sequence[int]) -> Callable[[Sequence[Any]], Key]:
    if len(wanted) > 1:
        return itemgetter(*wanted)
    return (lambda row: (row[wanted[0]],)) if wanted else lambda row: ()


class Group:
    __slots__ = ("cells", "parts", "rows")

    def __init__(self, makers: Sequence[Maker], live: bool = False) -> None:
        self.parts = [make(live) for make in makers]
        self.rows = 0
        self.cells: Key = ()
        """Its stored row after the outer key, for as long as that holds."""

    def add(self, readers: Sequence[Callable[[Row], Any]], row: Row, weight: int) -> None:
        for part, read in zip(self.parts, readers, strict=True):
            part.add(read(row), weight)
        self.rows += weight
        self.cells = ()

    def results(self) -> list[Any]:
        return [part.result() for part in self.parts]


class Shape:
    """A group's key is its outer part, which is the same for a whole commit or snapshot, then its inner."""

    def __init__(self, plan: Plan, node: int) -> None:
        step, rows = plan.nodes[node].step, plan.nodes[plan.parents[node] or 0]
        assert isinstance(step, steps.GroupBy)
        columns = {name: ORIGIN[name] for name in rows.origin} | {c.name: c for c in rows.columns}
        at = places(rows.columns)
        outer = [name for name in _OUTER if name in step.by and name in rows.origin]
        inner = [name for name in step.by if name not in outer]
        self.outer, self.inner = getter([at[n] for n in outer]), getter([at[n] for n in inner])
        self.split = len(outer)
        self.keys = [columns[name] for name in outer + inner]
        self.origin_places = [at[c.name] if c.name in rows.origin else None for c in self.keys]
        self.makers = [aggregate.bind(columns)[1] for _, aggregate in step.aggregates]
        inputs = [[at[name] for name in aggregate.inputs()] for _, aggregate in step.aggregates]
        read = [name for _, aggregate in step.aggregates for name in aggregate.inputs()]
        self.readers = [itemgetter(*some) for some in inputs]
        used = getter([at[name] for name in (*inner, *read)])
        is_nested = any(columns[name].nested for name in read)
        self.used = (lambda row: (repr(used(row)),)) if is_nested else used
        """All that a row gives to its snapshot's groups, as a key."""
        self.by_snapshot = bool(set(outer) - {"repo"})
        self.reads_snapshot = any(name in rows.origin for name in {*_OUTER[1:]} & {*read})
        """Whether an aggregate's input is the commit, the time or the period."""
        self._row = row_type(
            (*(step.by.index(c.name) for c in self.keys), *range(len(step.by), len(plan.nodes[node].columns)))
        )
        self._gaps: _Gaps = {}
        self._outer_gaps: _Gaps = {}

    def order(self, inner: Key) -> Any:
        return [rank(value, column.sql) for value, column in zip(inner, self.keys[self.split :], strict=True)]

    def add_gap(self, origin: Sequence[Any]) -> bool:
        """Note a part that is lacking. Say whether that is news."""
        known = {at: origin[place] for at, place in enumerate(self.origin_places) if place is not None}
        mask = tuple(at for at, value in known.items() if value is not None)
        news = tuple(known[at] for at in mask) not in self._gaps.get(mask, ())
        for gaps, part in (
            (self._gaps, mask),
            (self._outer_gaps, tuple(at for at in mask if at < self.split)),
        ):
            gaps.setdefault(part, set()).add(tuple(known[at] for at in part))
        return news

    def forget_gaps(self) -> None:
        self._gaps.clear()
        self._outer_gaps.clear()

    @staticmethod
    def _lacks(key: Key, gaps: _Gaps) -> bool:
        return any(tuple(key[at] for at in mask) in known for mask, known in gaps.items())

    def final(self, key: Key, group: Group) -> Any:
        return self._row(*key, *self._results(key, group))

    def _results(self, key: Key, group: Group) -> list[Any]:
        try:
            return [*group.results(), bool(self._gaps) and self._lacks(key, self._gaps)]
        except TypeError:  # A sum that no 64-bit column can hold.
            return [*[None] * len(self.makers), True]

    def lines(self, outer: Key, groups: dict[Key, Group]) -> Iterator[tuple[Any, int]]:
        """One commit's or snapshot's rows, as columns, and how many. Most groups are as in the last one."""
        for inner, group in groups.items():
            if self._gaps or not group.cells:
                group.cells = (*inner, *self._results(outer + inner, group))
        rows = [group.cells for group in groups.values()]
        if self._gaps:
            for group in groups.values():
                group.cells = ()
        for start in range(0, len(rows), _ROWS_IN_A_LINE):
            some = rows[start : start + _ROWS_IN_A_LINE]
            yield self._row(*outer, *zip(*some, strict=True)), len(some)

    def zero(self, outer: Key, listed: bool = False) -> Any:
        """The row of a snapshot that has no others."""
        lacking = self._lacks(outer, self._outer_gaps)
        cells = *[None] * (len(self.keys) - self.split), *Group(self.makers).results(), lacking
        return self._row(*outer, *([cell] if listed else cell for cell in cells))


class Fold:
    """An aggregate within one job. A closed one writes final rows, and an open one partial groups."""

    def __init__(self, plan: Plan, node: int, output: Output) -> None:
        self.shape = Shape(plan, node)
        self.open = plan.is_open(node)
        self._node, self._output = node, output
        self._groups: dict[Key, Group] = {}
        self._marks: dict[Key, None] = {}
        self._written = False
        self._partial = row_type(range(len(self.shape.keys) + 1))

    def add(self, row: Row, weight: int = 1) -> None:
        shape = self.shape
        key = shape.outer(row) + shape.inner(row)
        group = self._groups.get(key)
        if group is None:
            if self.open and len(self._groups) >= _GROUPS_IN_MEMORY:
                self._write_groups()
            group = self._groups[key] = Group(shape.makers)
        group.add(shape.readers, row, weight)

    def gap(self, origin: Origin) -> None:
        if self.open:
            if self.shape.add_gap(origin):
                self._output.write(GAPS, (self._node, origin))
        elif origin.commit is not None:
            self.shape.add_gap(origin)
        if origin.commit is not None:
            self.mark(origin)

    def mark(self, origin: Origin) -> None:
        """This snapshot counts as zero if it gives no row."""
        self._marks[self.shape.outer(origin)] = None

    def write_snapshot(self, outer: Key, groups: dict[Key, Group]) -> None:
        if self.open:
            for inner, group in groups.items():
                self._write_partial(outer + inner, group)
        elif groups:
            self._written = True
            for line, rows in self.shape.lines(outer, groups):
                self._output.write(self._node, line, rows)

    def _write_partial(self, key: Key, group: Group) -> None:
        self._output.write(self._node, self._partial(*key, (key, [part.state() for part in group.parts])))

    def end_unit(self) -> None:
        """A commit or a snapshot is over."""
        if not self.open:
            if self._groups:
                self._write_groups()
            if not self._written:
                for outer in self._marks:
                    self._output.write(self._node, self.shape.zero(outer, listed=True))
            self._marks.clear()
            self._written = False
            self.shape.forget_gaps()

    def finish(self) -> None:
        self._write_groups()
        blank = [None] * (len(self.shape.keys) - self.shape.split)
        for outer in self._marks:
            self._output.write(self._node, self._partial(*outer, *blank, (outer, None)))

    def _write_groups(self) -> None:
        groups, shape = self._groups, self.shape
        if self.open:
            for key, group in groups.items():
                self._write_partial(key, group)
        elif groups:  # They are all of one commit or snapshot.
            keys = sorted(groups, key=lambda key: shape.order(key[shape.split :]))
            self.write_snapshot(keys[0][: shape.split], {key[shape.split :]: groups[key] for key in keys})
        groups.clear()


def merge(shape: Shape, partials: Iterable[tuple[list[Any], list[Any] | None]]) -> Iterator[Any]:
    """Final rows, from partial groups and marks that are sorted by key."""
    empty = True
    for outer, alike in groupby(partials, lambda partial: partial[0][: shape.split]):
        empty = True
        for key, same in groupby((partial for partial in alike if partial[1] is not None), itemgetter(0)):
            group, empty = Group(shape.makers), False
            for _, states in same:
                for part, state in zip(group.parts, states or (), strict=True):
                    part.merge(state)
            yield shape.final(tuple(key), group)
        if empty:
            empty = False
            yield shape.zero(tuple(outer))
    if empty and not shape.keys:
        yield shape.zero(())
