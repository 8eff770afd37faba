"""One repository's index in the cache: facts by tier and key, worked out when they are first asked for.

A tier is one kind of fact, and a key is a hash of the question. New facts wait in memory until there are
enough, and are then appended to the file `facts-FORMAT` as one segment (see `segments`), whose data is a list
of them in MessagePack. A segment that cannot be read counts as absent, so its facts are worked out again.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec

from repomine.cache.folder import Cache, using
from repomine.git import packs
from repomine.git.process import GitError
from repomine.git.store import Store
from repomine.history.segments import KEY, Segments

FORMAT = 2
"""Raise it whenever a tier's records, or their meaning, change."""
_SEGMENT_RECORDS = 256
_SEGMENT_BYTES = 2**21
_TEXT_SHRINKS_BY = 5
_BULKY_SHARE = 1 / 16
"""Of the clone's size, for each bulky tier."""

Fact = TypeVar("Fact")


class Tier(Generic[Fact]):
    """One kind of fact. A `bulky` kind is kept only while it has room, so that the index stays small."""

    def __init__(
        self, number: int, kind: Any, bulky: bool = False, lasts: Callable[[Fact], bool] = lambda fact: True
    ) -> None:
        self.number = number
        self.kind = kind
        self.bulky = bulky
        self.lasts = lasts
        """Whether a fact may be kept. One that comes from a damaged object may not."""
        self.decode: Callable[[bytes], list[Fact]] = msgspec.msgpack.Decoder(list[kind]).decode


def key(question: bytes) -> bytes:
    return hashlib.blake2b(question, digest_size=KEY).digest()


def commit_keys(steps: Sequence[Sequence[str]]) -> list[bytes]:
    """For questions that consist of ids."""
    return [key("".join(step).encode()) for step in steps]


class Index:
    """It holds its cache entry, which keeps that from being pruned, until it is closed.

    Threads take turns to look facts up and to keep them, and work out new ones side by side.
    """

    def __init__(self, cache: Cache, repo: str) -> None:
        self.repo = repo
        self.folder = cache.index_of(repo)
        self._cache = cache
        self._stack = ExitStack()
        self._stack.enter_context(using(self.folder))
        if not (self.folder / "name").exists():
            (self.folder / "name").write_text(repo, "utf-8", "backslashreplace")
        self._segments = self._stack.enter_context(closing(Segments(self.folder / f"facts-{FORMAT}")))
        self._unsaved: dict[int, dict[bytes, Any]] = defaultdict(dict)
        self._unsaved_bulky_bytes = 0
        self._grown = 0
        self._room: float | None = None
        self._lock = threading.RLock()
        self._segment = lru_cache(8)(self._load)
        self.at_hand: dict[str, tuple[Hashable, Any]] = {}
        """For each kind of question about a whole history, the last one with its answer."""

    def facts(
        self,
        store: Store,
        tier: Tier[Fact],
        keys: Sequence[bytes],
        work_out: Callable[[list[int]], Sequence[Fact | GitError]],
    ) -> list[Fact | GitError]:
        """The fact for each key. `work_out` gets the places of the unknown ones. Errors are not kept."""
        found = self.known(tier, keys)
        unknown_places = {key: place for place, key in enumerate(keys) if key not in found}
        if not unknown_places:
            return [found[key] for key in keys]
        made = dict(zip(unknown_places, work_out(list(unknown_places.values())), strict=True))
        sound = {key: fact for key, fact in made.items() if not isinstance(fact, GitError)}
        with self._lock:
            self._keep(store, tier, sound)
        return [made[key] if key in made else found[key] for key in keys]

    def known(self, tier: Tier[Fact], keys: Sequence[bytes]) -> dict[bytes, Fact]:
        with self._lock:
            unsaved = self._unsaved[tier.number]
            found = {key: unsaved[key] for key in keys if key in unsaved} if unsaved else {}
            keys_by_segment = defaultdict(list)
            for key, place in zip(keys, self._segments.places(tier.number, keys), strict=True):
                if place is not None:
                    keys_by_segment[place].append(key)
            for place, wanted in keys_by_segment.items():
                segment = self._segment(tier, place)
                found.update((key, segment[key]) for key in wanted if key in segment)
        return found

    def lacking(self, tier: Tier[Any], keys: Sequence[bytes]) -> set[bytes]:
        """The keys that have no fact. It reads no fact, and so is quick."""
        with self._lock:
            places = self._segments.places(tier.number, keys)
            unsaved = self._unsaved[tier.number]
            return {
                key for key, place in zip(keys, places, strict=True) if place is None and key not in unsaved
            }

    def note_growth(self, size: int) -> None:
        """Count the bytes of another file in its folder toward the cache's budget."""
        with self._lock:
            self._grown += size

    def save(self) -> None:
        """Write what is new. A full disk costs only time."""
        with self._lock:
            for number in list(self._unsaved):
                self._save(number)
            if self._grown:
                with suppress(OSError):
                    self._cache.grow(self._grown)
                self._grown = 0

    def close(self) -> None:
        self.save()
        self._stack.close()

    def _load(self, tier: Tier[Any], place: int) -> dict[bytes, Any]:
        with suppress(msgspec.DecodeError, ValueError):
            if segment := self._segments.read(place):
                keys, data = segment
                return dict(zip(keys, tier.decode(data), strict=True))
        return {}

    def _keep(self, store: Store, tier: Tier[Fact], facts: dict[bytes, Fact]) -> None:
        if tier.bulky:
            if self._room is None:
                self._room = packs.weight(store.git_dir) * _BULKY_SHARE
            unsaved_bytes = self._unsaved_bulky_bytes + len(msgspec.msgpack.encode(list(facts.values())))
            if self._segments.sizes[tier.number] + unsaved_bytes / _TEXT_SHRINKS_BY > self._room:
                return
            self._unsaved_bulky_bytes = unsaved_bytes
        unsaved = self._unsaved[tier.number]
        unsaved.update((key, fact) for key, fact in facts.items() if tier.lasts(fact))
        is_large = tier.bulky and self._unsaved_bulky_bytes > _SEGMENT_BYTES
        if is_large or len(unsaved) >= _SEGMENT_RECORDS / 2:
            self._save(tier.number)
            if tier.bulky:
                self._unsaved_bulky_bytes = 0

    def _save(self, number: int) -> None:
        facts = self._unsaved.pop(number)
        if facts:
            data = msgspec.msgpack.encode(list(facts.values()))
            with suppress(OSError):
                self._grown += self._segments.append(number, list(facts), data)
