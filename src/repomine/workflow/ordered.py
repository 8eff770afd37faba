"""What a task of `Repos.in_order` gets: one repository's rows of a stream, in history order."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

_Row = TypeVar("_Row")
_State = TypeVar("_State")


class Position(NamedTuple):
    """Where in a repository a row came from.

    commit, time, period, path: the columns of these names, or None where one does not apply.
    """

    commit: str | None = None
    time: datetime | None = None
    period: str | None = None
    path: str | None = None


class Ordered(Generic[_Row]):
    """One repository's rows of a stream, in history order, as a task of `Repos.in_order` gets them.

    Iterating gives pairs of a `Position` and a row. They are read as they are needed, any number of times. To
    test a task, make one with `Ordered(lambda: iter(pairs))`.
    """

    def __init__(
        self, read: Callable[[], Iterator[tuple[Position, _Row]]], gaps: list[Position] | None = None
    ):
        self._read = read
        self.gaps = gaps or []
        """Where a failure may have kept rows from the stream."""

    def __iter__(self) -> Iterator[tuple[Position, _Row]]:
        return self._read()

    def rows(self) -> Iterator[_Row]:
        """Iterate over the rows without their positions."""
        return (row for _, row in self)

    def fold(self, step: Callable[[_State, Position, _Row], object], start: Callable[[], _State]) -> _State:
        """Make a state with `start()`, and return it after `step(state, position, row)` has had each row.

        An update goes on from a kept state, if the rows still begin as they did. For that, both functions
        must leave the repository alone and change nothing but the state.
        """
        state = start()
        for position, row in self:
            step(state, position, row)
        return state
