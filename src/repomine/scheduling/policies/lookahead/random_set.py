"""A set to draw from."""

from collections.abc import Iterator
from random import Random
from typing import Generic, TypeVar

T = TypeVar("T")


class RandomSet(Generic[T]):
    """Adds, discards and draws in constant time, and in an order that is the same in every run."""

    __slots__ = ("_places", "items")

    def __init__(self) -> None:
        self.items: list[T] = []
        self._places: dict[T, int] = {}

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def __contains__(self, item: T) -> bool:
        return item in self._places

    def add(self, item: T) -> None:
        if item not in self._places:
            self._places[item] = len(self.items)
            self.items.append(item)

    def discard(self, item: T) -> None:
        place = self._places.pop(item, None)
        if place is not None:
            last = self.items.pop()
            if last is not item:
                self.items[place] = last
                self._places[last] = place

    def draw(self, random: Random) -> T:
        return self.items[int(random.random() * len(self.items))]

    def some(self, count: int, random: Random) -> list[T]:
        """All of the items, or `count` of them at even steps from a random one."""
        if len(self.items) <= count:
            return self.items.copy()
        step = len(self.items) // count
        first = int(random.random() * (len(self.items) - step * (count - 1)))
        return self.items[first : first + step * count : step]
