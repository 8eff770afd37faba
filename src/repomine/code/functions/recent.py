"""A memory of bounded size."""

from collections.abc import Hashable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class RecentValues(Generic[_Value]):
    """Keeps values in two generations. When the young one is full, it becomes the old one.

    A value that is used again returns to the young generation, so only unused ones are forgotten.
    """

    def __init__(self, generation_size: int) -> None:
        self._generation_size = generation_size
        self._young: dict[Hashable, tuple[_Value, int]] = {}
        self._old: dict[Hashable, tuple[_Value, int]] = {}
        self._young_size = 0

    def get(self, key: Hashable) -> _Value | None:
        entry = self._young.get(key)
        if entry is None:
            entry = self._old.get(key)
            if entry is None:
                return None
            self.put(key, *entry)
        value, _ = entry
        return value

    def put(self, key: Hashable, value: _Value, size: int) -> None:
        self._old.pop(key, None)
        _, replaced_size = self._young.pop(key, (None, 0))
        self._young_size -= replaced_size
        if self._young_size > self._generation_size:
            self._old = self._young
            self._young = {}
            self._young_size = 0
        self._young[key] = value, size
        self._young_size += size

    def clear(self) -> None:
        self._young = {}
        self._old = {}
        self._young_size = 0
