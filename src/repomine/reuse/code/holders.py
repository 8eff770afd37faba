"""Keeps what a task left in its globals from counting as an edit of the workflow.

`.head()` and `--debug` run tasks in the user's own process. A task that fills a global there, as with a
cache or a model that it loads once, would leave another workflow behind. So the holders that such a run
changed are remembered with their earlier contents. While a later run describes and packs its workflow, each
of them that is still as the tasks left it gets those contents back. The user sees no difference.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple, Protocol


class Holder(Protocol):
    @property
    def key(self) -> tuple[int, str]: ...

    def get(self) -> list[Any]:
        """The objects that it holds."""

    def put(self, objects: list[Any]) -> None: ...


class Entry(NamedTuple):
    """A global name, which need not be set."""

    namespace: dict[str, Any]
    name: str

    @property
    def key(self) -> tuple[int, str]:
        return id(self.namespace), self.name

    def get(self) -> list[Any]:
        return [self.namespace[self.name]] if self.name in self.namespace else []

    def put(self, objects: list[Any]) -> None:
        if objects:
            self.namespace[self.name] = objects[0]
        else:
            self.namespace.pop(self.name, None)


class Attribute(NamedTuple):
    """Of a class, or of a closure's cell."""

    owner: Any
    name: str

    @property
    def key(self) -> tuple[int, str]:
        return id(self.owner), self.name

    def get(self) -> list[Any]:
        if isinstance(self.owner, type):
            return [vars(self.owner).get(self.name)]  # Without binding a method.
        return [getattr(self.owner, self.name, None)]

    def put(self, objects: list[Any]) -> None:
        setattr(self.owner, self.name, objects[0])


class Contents(NamedTuple):
    container: list[Any] | dict[Any, Any] | set[Any] | deque[Any]

    @property
    def key(self) -> tuple[int, str]:
        return id(self.container), ""

    def get(self) -> list[Any]:
        """A dict gives each key and then its value."""
        if isinstance(self.container, dict):
            return list(chain.from_iterable(self.container.items()))
        return list(self.container)

    def put(self, objects: list[Any]) -> None:
        self.container.clear()
        if isinstance(self.container, dict):
            for key, value in zip(objects[::2], objects[1::2], strict=True):
                self.container[key] = value
        elif isinstance(self.container, set):
            self.container.update(objects)
        else:
            self.container.extend(objects)


class _Filling(NamedTuple):
    holder: Holder
    before: list[Any]
    after: list[Any]


_FILLED: dict[tuple[int, str], _Filling] = {}


@contextmanager
def emptied() -> Iterator[None]:
    """Meanwhile, the globals are as if no task had run in this process."""
    for key, filling in list(_FILLED.items()):
        if not _are_same(filling.holder.get(), filling.after):  # The user has set it since.
            del _FILLED[key]
    for filling in _FILLED.values():
        filling.holder.put(filling.before)
    try:
        yield
    finally:
        for filling in _FILLED.values():
            filling.holder.put(filling.after)


@contextmanager
def watched(holders: Iterable[Holder]) -> Iterator[None]:
    """Remember which of these change meanwhile."""
    at_the_start = {holder.key: (holder, holder.get()) for holder in holders}
    try:
        yield
    finally:
        for key, (holder, objects) in at_the_start.items():
            if not _are_same(holder.get(), objects):
                before = _FILLED[key].before if key in _FILLED else objects
                _FILLED[key] = _Filling(holder, before, holder.get())


def _are_same(some: list[Any], others: list[Any]) -> bool:
    # A set may list the same objects in another order once it has been refilled.
    return sorted(map(id, some)) == sorted(map(id, others))
