"""Streams the contents of many files."""

from collections.abc import Callable, Iterator, Sequence

from repomine.git.process import GitError
from repomine.model.access import Access


class BlobReader:
    """Reads a batch of blobs: nothing until one is wanted, then one fetch and one stream for all."""

    def __init__(self, access: Access, ids: Callable[[], Sequence[str]]) -> None:
        self._access, self.store = access, access.store  # An opened repository lasts as long as its access.
        self._unfetched = ids if access.store.fetch else None
        self._places: dict[str, int] = {}
        self._stream: Iterator[bytes | GitError] = iter(())
        self._next = 0

    def expect(self, ids: Sequence[str]) -> None:
        """Say which blobs may be read next, and in what order."""
        if self._next:
            for _ in self._stream:  # Git can serve again only after a whole answer.
                pass
        self._places = {id: place for place, id in enumerate(dict.fromkeys(ids))}
        self._stream = self.store.read_many(list(self._places))
        self._next = 0

    def read(self, id: str) -> bytes:
        self._fetch()
        place = self._places.get(id, -1)
        while self._next <= place:
            content = next(self._stream)
            self._next += 1
            if self._next > place:
                if isinstance(content, GitError):
                    raise content
                return content
        return self._access.blob(id)

    def size(self, id: str) -> int:
        self._fetch()
        (found,) = self.store.look_up([id])
        if found is None:
            raise self.store.damage(f"object {id} is absent")
        return found[1]

    def _fetch(self) -> None:
        if self._unfetched:
            self.store.require(self._unfetched())
            self._unfetched = None
