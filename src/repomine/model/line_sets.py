"""Sets of line numbers that take room for each run of lines, and not for each line.

A set is a rising list of bounds. Each run has two: its first number, and the one after its last. So a number
is in the set if an odd count of bounds is at or below it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain
from operator import attrgetter
from typing import TypeVar

_Value = TypeVar("_Value")


class LineSet(Set[int]):
    __slots__ = ("_bounds",)

    def __init__(self, runs: Iterable[range] = ()) -> None:
        """Runs count from 0 and may overlap. The numbers of lines count from 1."""
        bounds: list[int] = []
        for run in sorted(filter(None, runs), key=attrgetter("start")):
            if bounds and run.start + 1 <= bounds[-1]:
                bounds[-1] = max(bounds[-1], run.stop + 1)
            else:
                bounds += (run.start + 1, run.stop + 1)
        self._bounds = bounds

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and bisect_right(self._bounds, number) % 2 == 1

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(map(range, self._bounds[::2], self._bounds[1::2]))

    def __len__(self) -> int:
        return sum(self._bounds[1::2]) - sum(self._bounds[::2])

    def __repr__(self) -> str:
        return repr(set(self))

    @classmethod
    def _from_iterable(cls, numbers: Iterable[_Value]) -> set[_Value]:
        """The operators of `Set` go line by line, and give plain sets."""
        return set(numbers)

    def union(self, other: "LineSet") -> "LineSet":
        return self._combined(other, lambda in_own, in_other: in_own or in_other)

    def intersection(self, other: "LineSet") -> "LineSet":
        return self._combined(other, lambda in_own, in_other: in_own and in_other)

    def difference(self, other: "LineSet") -> "LineSet":
        return self._combined(other, lambda in_own, in_other: in_own and not in_other)

    def _combined(self, other: "LineSet", keeps: Callable[[bool, bool], bool]) -> "LineSet":
        combined = LineSet()
        own_bounds = set(self._bounds)
        other_bounds = set(other._bounds)
        in_own = False
        in_other = False
        is_kept = False
        for bound in sorted(own_bounds | other_bounds):
            in_own ^= bound in own_bounds
            in_other ^= bound in other_bounds
            if keeps(in_own, in_other) != is_kept:
                is_kept = not is_kept
                combined._bounds.append(bound)
        return combined


class ByLine(Mapping[int, _Value]):
    """A value for each of some lines, which is found when it is asked for."""

    def __init__(self, lines: LineSet, find: Callable[[int], _Value]) -> None:
        self._lines = lines
        self._find = find

    def __getitem__(self, line: int) -> _Value:
        if line not in self._lines:
            raise KeyError(line)
        return self._find(line)

    def __iter__(self) -> Iterator[int]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def __repr__(self) -> str:
        return repr(dict(self))
