"""A link that the fetches under way share equally.

While n fetches are under way, each has 1/n of the link. That is the same for all of them, so one running
total serves: `_share`, the seconds of the whole link that a fetch would have had by now, had it always been
under way. What a real fetch has had is the growth of that total since it began.
"""

from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class OpenFetch(NamedTuple, Generic[Item]):
    item: Item
    """Whatever the caller keeps with it."""
    began: float
    share_before: float


class EndedFetch(NamedTuple, Generic[Item]):
    item: Item
    seconds: float
    alone: float
    """The seconds that it would have taken with the link to itself."""


class SharedLink(Generic[Item]):
    def __init__(self) -> None:
        self.fetches: dict[str, OpenFetch[Item]] = {}
        """By resource."""
        self.changes = 0
        """Counts starts and ends. A forecast holds only until the next one."""
        self._now = 0.0
        self._share = 0.0

    def start(self, resource: str, now: float, item: Item) -> None:
        self._advance(now)
        self.fetches[resource] = OpenFetch(item, began=now, share_before=self._share)

    def alone(self, resource: str, now: float) -> float:
        """The seconds of the whole link that the fetch has had."""
        share_now = self._share + (now - self._now) / len(self.fetches)
        return share_now - self.fetches[resource].share_before

    def end(self, resource: str, now: float) -> EndedFetch[Item]:
        self._advance(now)
        fetch = self.fetches.pop(resource)
        return EndedFetch(fetch.item, seconds=now - fetch.began, alone=self._share - fetch.share_before)

    def _advance(self, now: float) -> None:
        self._share += (now - self._now) / max(1, len(self.fetches))
        self._now = now
        self.changes += 1
