"""A link that the fetches under way share equally."""

from typing import Generic, TypeVar

T = TypeVar("T")


class SharedLink(Generic[T]):
    def __init__(self) -> None:
        self.fetches: dict[str, tuple[float, float, T]] = {}
        """By resource: when it began, the link's share until then, and whatever belongs to it."""
        self.changes = 0
        self._now = 0.0
        self._share = 0.0
        """The seconds of the whole link that a fetch would have had by now, had it always been under way."""

    def start(self, resource: str, now: float, item: T) -> None:
        self._advance(now)
        self.fetches[resource] = (now, self._share, item)

    def alone(self, resource: str, now: float) -> float:
        """The seconds of the whole link that the fetch has had."""
        return self._share + (now - self._now) / len(self.fetches) - self.fetches[resource][1]

    def end(self, resource: str, now: float) -> tuple[T, float, float]:
        """Its item, its seconds, and the seconds that it would have taken alone."""
        self._advance(now)
        began, share, item = self.fetches.pop(resource)
        return item, now - began, self._share - share

    def _advance(self, now: float) -> None:
        self._share += (now - self._now) / max(1, len(self.fetches))
        self._now = now
        self.changes += 1
