"""Finds out which workers can read the repositories that a run names by a path."""

import asyncio
from collections.abc import Container, Sequence
from itertools import chain

from repomine.runtime.cluster.link import Gate
from repomine.runtime.cluster.members import Members
from repomine.runtime.cluster.messages import UNREADABLE, Probe, mark
from repomine.sources.source import Source


def paths_of(source: Source) -> list[str]:
    """What a worker must have on its own machine to read it."""
    if source.archives:
        return [archive.location for archive in source.archives if archive.is_file]
    return [source.key] if source.local or source.location.startswith("file:") else []


class LocalRepos:
    """A job is tied to the workers that could read its path when it was made.

    That would leave late joiners idle on a shared filesystem. So in a run that has nothing but paths, one
    that every worker can read ties nothing, and whoever joins later must be able to read it too.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        paths = [paths_of(source) for source in sources]
        self._only_paths = bool(paths) and all(paths)
        self._marks: dict[str, str | None] = dict.fromkeys(chain.from_iterable(paths))
        """What this machine last saw."""
        self._reads: dict[str, dict[str, bool]] = {}
        """By worker and path: whether it finds the same repository there."""
        self._shared: set[str] = set()
        """The paths that every worker must be able to read."""
        self._ties: dict[tuple[str, ...], str] = {}
        """For each set of workers to which jobs are tied, one of its paths."""
        self._looking = asyncio.Lock()

    async def vet(self, gate: Gate, worker: str) -> str | None:
        self._reads[worker] = await self._probe(gate, worker, list(self._marks))
        lacking = [path for path in self._shared if not self._reads[worker].get(path)]
        if lacking:
            return f"it does not have the repository {min(lacking)}. Give URLs to mine on every machine."
        return None

    async def readers(self, path: str, members: Members) -> tuple[str, ...] | None:
        if path in self._shared:
            return None
        known = path in self._marks
        names = list(members.links)
        self._marks.setdefault(path, None)
        for name in names:
            if path not in self._reads[name]:
                self._reads[name] |= await self._probe(members.gate, name, [path])
        able = tuple(sorted(name for name in names if self._reads[name][path]))
        # A worker that is on its way in has passed `vet` already.
        if known and self._only_paths and all(reads.get(path) for reads in self._reads.values()):
            self._shared.add(path)
            return None
        # One that has read it may be away just now.
        able = able or tuple(sorted(name for name, reads in self._reads.items() if reads.get(path)))
        if able:
            self._ties.setdefault(able, path)
        return able

    def awaited(self, present: Container[str]) -> str:
        for able, path in list(self._ties.items()):
            if not any(name in present for name in able):
                return f"What is left of {path} waits for worker {' or '.join(able)}: no other can read it."
        return ""

    async def _probe(self, gate: Gate, worker: str, paths: list[str]) -> dict[str, bool]:
        marks = await gate.ask(worker, Probe(paths)) if paths else []
        theirs = dict(zip(paths, marks, strict=True))
        async with self._looking:
            for path in paths:
                # A difference may only mean that the repository has moved since this machine looked.
                ours = self._marks[path]
                readable = not theirs[path].startswith(UNREADABLE)
                if ours is None or (readable and theirs[path] != ours):
                    self._marks[path] = await asyncio.to_thread(mark, path)
        return {path: theirs[path] == self._marks[path] for path in paths}
