"""Streams the contents of many files."""

import threading
from collections.abc import Callable, Iterator, Sequence

from repomine.git.process import GitError
from repomine.model.access import Access


class BlobReader:
    """Reads a batch of blobs: nothing until one is wanted, then one fetch and one stream for all."""

    def __init__(self, access: Access, ids: Callable[[], Sequence[str]]) -> None:
        self.access = access  # An opened repository lasts as long as its access.
        self.store = access.store
        self._unfetched = ids if access.store.fetch else None
        self._places: dict[str, int] = {}
        self._stream: Iterator[bytes | GitError] = iter(())
        self._next = 0
        self._lock = threading.Lock()

    def expect(self, ids: Sequence[str]) -> None:
        """Say which blobs may be read next, and in what order."""
        with self._lock:
            if self._next:
                for _ in self._stream:  # Git can serve again only after a whole answer.
                    pass
            self._places = {id: place for place, id in enumerate(dict.fromkeys(ids))}
            self._stream = self.store.read_many(list(self._places))
            self._next = 0

    def read(self, id: str) -> bytes:
        self._fetch()
        if id in self._places:
            with self._lock:
                content = self._advance_to(id)
            if isinstance(content, GitError):
                raise content
            if content is not None:
                return content
        return self.access.blob(id)

    def size(self, id: str) -> int:
        self._fetch()
        (found,) = self.store.look_up([id])
        if found is None:
            raise self.store.damage(f"object {id} is absent")
        _, size = found
        return size

    def _advance_to(self, id: str) -> bytes | GitError | None:
        """A blob from the stream, or None if the stream has passed it."""
        place = self._places.get(id, -1)
        content = None
        while self._next <= place:
            content = next(self._stream)
            self._next += 1
        return content

    def _fetch(self) -> None:
        with self._lock:
            if self._unfetched:
                self.store.require(self._unfetched())
                self._unfetched = None
