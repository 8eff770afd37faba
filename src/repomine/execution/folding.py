"""An aggregate's groups: folded inside a job, and merged afterwards where they span jobs.

A group's key has an outer part, which is the same for a whole commit or snapshot, and then an inner part.
An aggregate is *closed* if its outer part names one commit or snapshot. Its job then writes final rows, one
line for each of those. Any other is *open*: its jobs write partial groups, each with its key and the state of
its accumulators, and `merge` joins those in the order of their keys.

A snapshot with no rows must still count as zero, so its job writes a *mark*: a partial group with no state.
A failure leaves a *gap*, which makes each group incomplete whose key agrees with all that is known of it.
"""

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
_OF_A_SNAPSHOT = ("time", "period", "commit")
_OUTER = ("repo", *_OF_A_SNAPSHOT)


def getter(wanted: Sequence[int]) -> Callable[[Sequence[Any]], Key]:
    """As `itemgetter`, but it always gives a tuple."""
    if len(wanted) > 1:
        return itemgetter(*wanted)
    if wanted:
        (place,) = wanted
        return lambda row: (row[place],)
    return lambda row: ()


class Group:
    """Rows can be taken out of one that is `live`, by a negative weight."""

    __slots__ = ("accumulators", "cells", "rows")

    def __init__(self, makers: Sequence[Maker], live: bool = False) -> None:
        self.accumulators = [make(live) for make in makers]
        self.rows = 0
        self.cells: Key = ()
        """Its stored row after the outer key, for as long as that holds."""

    def add(self, readers: Sequence[Callable[[Row], Any]], row: Row, weight: int) -> None:
        for accumulator, read in zip(self.accumulators, readers, strict=True):
            accumulator.add(read(row), weight)
        self.rows += weight
        self.cells = ()

    def results(self) -> list[Any]:
        return [accumulator.result() for accumulator in self.accumulators]


class Shape:
    """How one aggregate reads rows and writes its own."""

    def __init__(self, plan: Plan, node: int) -> None:
        step = plan.nodes[node].step
        assert isinstance(step, steps.GroupBy)
        given = plan.nodes[plan.parent(node)]
        columns = {name: ORIGIN[name] for name in given.origin}
        columns |= {column.name: column for column in given.columns}
        place_of = places(given.columns)

        outer = [name for name in _OUTER if name in step.by and name in given.origin]
        inner = [name for name in step.by if name not in outer]
        self.outer = getter([place_of[name] for name in outer])
        self.inner = getter([place_of[name] for name in inner])
        self.split = len(outer)
        """Where a key's inner part starts."""
        self.keys = [columns[name] for name in outer + inner]
        self.origin_places = [place_of[name] if name in given.origin else None for name in outer + inner]
        self.by_snapshot = any(name in _OF_A_SNAPSHOT for name in outer)

        aggregates = [aggregate for _, aggregate in step.aggregates]
        self.makers = [maker for _, maker in (aggregate.bind(columns) for aggregate in aggregates)]
        self.readers = [itemgetter(*map(place_of.__getitem__, each.inputs())) for each in aggregates]
        inputs = [name for aggregate in aggregates for name in aggregate.inputs()]
        used = getter([place_of[name] for name in (*inner, *inputs)])
        is_hashable = not any(columns[name].nested for name in inputs)
        self.used = used if is_hashable else lambda row: (repr(used(row)),)
        """All that a row gives to its snapshot's groups, as a key."""
        self.reads_snapshot = any(name in _OF_A_SNAPSHOT and name in given.origin for name in inputs)
        """Whether an aggregate's input is the commit, the time or the period."""

        key_places = [step.by.index(name) for name in outer + inner]
        result_places = range(len(step.by), len(plan.nodes[node].columns))
        self._row = row_type((*key_places, *result_places))
        self._gaps: _Gaps = {}
        self._outer_gaps: _Gaps = {}

    @property
    def blank_inner(self) -> list[None]:
        return [None] * (len(self.keys) - self.split)

    def order(self, inner: Key) -> Any:
        return [rank(value, column.sql) for value, column in zip(inner, self.keys[self.split :], strict=True)]

    def add_gap(self, origin: Sequence[Any]) -> bool:
        """Note a part that is lacking. Say whether that is news."""
        known = {
            key_place: origin[origin_place]
            for key_place, origin_place in enumerate(self.origin_places)
            if origin_place is not None and origin[origin_place] is not None
        }
        is_news = tuple(known.values()) not in self._gaps.get(tuple(known), ())
        self._gaps.setdefault(tuple(known), set()).add(tuple(known.values()))
        outer = {place: value for place, value in known.items() if place < self.split}
        self._outer_gaps.setdefault(tuple(outer), set()).add(tuple(outer.values()))
        return is_news

    def forget_gaps(self) -> None:
        self._gaps.clear()
        self._outer_gaps.clear()

    def final(self, key: Key, group: Group) -> Any:
        return self._row(*key, *self._results(key, group))

    def _results(self, key: Key, group: Group) -> list[Any]:
        """Each aggregate's, and then whether the group is incomplete."""
        try:
            return [*group.results(), bool(self._gaps) and _lacks(key, self._gaps)]
        except TypeError:  # A sum that no 64-bit column can hold.
            return [*(None for _ in self.makers), True]

    def lines(self, outer: Key, groups: dict[Key, Group]) -> Iterator[tuple[Any, int]]:
        """One commit's or snapshot's rows, as columns, and how many. Most groups are as in the last one."""
        for inner, group in groups.items():
            if self._gaps or not group.cells:
                group.cells = (*inner, *self._results(outer + inner, group))
        rows = [group.cells for group in groups.values()]
        if self._gaps:  # The next snapshot may lack nothing.
            for group in groups.values():
                group.cells = ()
        for start in range(0, len(rows), _ROWS_IN_A_LINE):
            some = rows[start : start + _ROWS_IN_A_LINE]
            yield self._row(*outer, *zip(*some, strict=True)), len(some)

    def zero(self, outer: Key, listed: bool = False) -> Any:
        """The row of a snapshot that has no others."""
        cells = [*self.blank_inner, *Group(self.makers).results(), _lacks(outer, self._outer_gaps)]
        if listed:
            cells = [[cell] for cell in cells]
        return self._row(*outer, *cells)


def _lacks(key: Key, gaps: _Gaps) -> bool:
    return any(tuple(key[place] for place in known) in values for known, values in gaps.items())


class Fold:
    """An aggregate within one job."""

    def __init__(self, plan: Plan, node: int, output: Output) -> None:
        self.shape = Shape(plan, node)
        self._is_open = plan.is_open(node)
        self._node = node
        self._output = output
        self._groups: dict[Key, Group] = {}
        self._marks: dict[Key, None] = {}
        """A set that keeps its order."""
        self._unit_has_rows = False
        self._partial = row_type(range(len(self.shape.keys) + 1))

    def add(self, row: Row, weight: int = 1) -> None:
        shape = self.shape
        key = shape.outer(row) + shape.inner(row)
        group = self._groups.get(key)
        if group is None:
            if self._is_open and len(self._groups) >= _GROUPS_IN_MEMORY:
                self._write_groups()
            group = self._groups[key] = Group(shape.makers)
        group.add(shape.readers, row, weight)

    def gap(self, origin: Origin) -> None:
        if self._is_open:
            is_news = self.shape.add_gap(origin)
            if is_news:
                self._output.write(GAPS, (self._node, origin))
        elif origin.commit is not None:
            self.shape.add_gap(origin)
        if origin.commit is not None:
            self.mark(origin)

    def mark(self, origin: Origin) -> None:
        """This snapshot counts as zero if it gives no row."""
        self._marks[self.shape.outer(origin)] = None

    def write_snapshot(self, outer: Key, groups: dict[Key, Group]) -> None:
        if self._is_open:
            for inner, group in groups.items():
                self._write_partial(outer + inner, group)
        elif groups:
            self._unit_has_rows = True
            for line, rows in self.shape.lines(outer, groups):
                self._output.write(self._node, line, rows)

    def end_unit(self) -> None:
        """A commit or a snapshot is over."""
        if self._is_open:
            return
        if self._groups:
            self._write_groups()
        if not self._unit_has_rows:
            for outer in self._marks:
                self._output.write(self._node, self.shape.zero(outer, listed=True))
        self._marks.clear()
        self._unit_has_rows = False
        self.shape.forget_gaps()

    def finish(self) -> None:
        self._write_groups()
        for outer in self._marks:
            self._output.write(self._node, self._partial(*outer, *self.shape.blank_inner, (outer, None)))

    def _write_partial(self, key: Key, group: Group) -> None:
        states = [accumulator.state() for accumulator in group.accumulators]
        self._output.write(self._node, self._partial(*key, (key, states)))

    def _write_groups(self) -> None:
        if self._is_open:
            for key, group in self._groups.items():
                self._write_partial(key, group)
        elif self._groups:  # They are all of one commit or snapshot.
            split = self.shape.split
            keys = sorted(self._groups, key=lambda key: self.shape.order(key[split:]))
            self.write_snapshot(keys[0][:split], {key[split:]: self._groups[key] for key in keys})
        self._groups.clear()


def merge(shape: Shape, partials: Iterable[tuple[list[Any], list[Any] | None]]) -> Iterator[Any]:
    """Final rows, from partial groups and marks that are sorted by key."""
    has_any_row = False
    for outer, alike in groupby(partials, key=lambda partial: partial[0][: shape.split]):
        has_any_row = True
        has_groups = False
        without_marks = ((key, states) for key, states in alike if states is not None)
        for key, same in groupby(without_marks, key=itemgetter(0)):
            has_groups = True
            group = Group(shape.makers)
            for _, states in same:
                for accumulator, state in zip(group.accumulators, states, strict=True):
                    accumulator.merge(state)
            yield shape.final(tuple(key), group)
        if not has_groups:
            yield shape.zero(tuple(outer))
    if not has_any_row and not shape.keys:
        yield shape.zero(())
