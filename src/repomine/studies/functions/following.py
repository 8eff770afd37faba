"""Follows functions through history.

Tracing a commit is the costly half, and needs no other commit: it says, for each function of each file that
the commit wrote, which function of a parent's files it was. Following the traces in order then gives every
version of a file the identities of its functions. Those are kept by path and content, so each branch finds
the ones of its own version, however the branches interleave.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from operator import attrgetter
from typing import NamedTuple

import msgspec

from repomine.code.functions.finding import FUNCTION_GLOBS
from repomine.code.functions.function import Function
from repomine.code.functions.pairing import (
    FunctionChange,
    Pairable,
    Pairables,
    has_name_of,
)
from repomine.model.blob import File
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.studies.refactorings.extractions import extractions_in
from repomine.studies.refactorings.paired import Paired, UnreadFiles

_MINIFIED = 1000
"""Bytes to a line. Thousands of functions can share such a line, and each would repeat it as its source."""


@dataclass
class FunctionEvent:
    """What one commit did to one function. It is a row of the study `functions`.

    function_id: a number that the function keeps for life, within one repository.
    path, function, signature, line: its file, name, signature and first line.
    status: `added`, `deleted`, `modified`, `renamed` or `moved`.
    old_path, old_function: its earlier file and name, if they changed. For a function that was added by
        extraction, they say which one it came from.
    cosmetic: whether only its layout, comments, docstrings or place changed.
    before, after: its source, if that was asked for.
    """

    function_id: int
    path: str
    function: str
    signature: str
    line: int
    status: str
    old_path: str | None
    old_function: str | None
    cosmetic: bool
    before: str | None
    after: str | None


class _FunctionsOfFile(msgspec.Struct, array_like=True):
    path: str
    blob: str
    names: list[int]


class _PackedTrace(msgspec.Struct, array_like=True):
    """Functions are numbered through all the `old` versions, and on through the `new` ones."""

    old: list[_FunctionsOfFile]
    new: list[_FunctionsOfFile]
    origins: list[int | None]
    """For each new function, the number of the old one that it was."""
    events: list[FunctionEvent]
    """Each has its function's number in place of an identity."""


@dataclass
class FunctionTrace:
    """A row that says where one commit's functions come from, for `FunctionHistory.follow`.

    data: the facts in a packed form, which only repomine reads.
    failed: the reason for each path that could not be read.
    lasting: whether those failures are lasting, as `Failure` means it.
    """

    data: bytes
    failed: dict[str, str]
    lasting: bool = False

    @classmethod
    def of(
        cls, commit: Commit, keeps: Callable[[Change], bool] = lambda _: True, source: bool = False
    ) -> "FunctionTrace":
        """Trace the functions of one commit. This needs no other commit, so it can run on any core.

        keeps: which of the commit's changes to look at.
        source: whether the events should carry each function's source.
        """
        unread = UnreadFiles()
        changes = list(filter(keeps, commit.changes(FUNCTION_GLOBS)))
        sides = [_AgainstParent.of(changes, unread)]
        if changes and not commit.first_parent:
            paths = {change.path for change in changes}
            for parent in commit.parents[1:]:
                there = commit.changes(FUNCTION_GLOBS, base=parent)
                sides.append(_AgainstParent.of([change for change in there if change.path in paths], unread))
        data = msgspec.msgpack.encode(_FunctionTracer(sides, unread.reasons, source).trace())
        for side in sides:
            side.paired.dissolve()
        return cls(data, unread.reasons, lasting=unread.are_lasting(commit))


class _FileWithFunctions(NamedTuple):
    file: File
    functions: Pairables

    def version(self) -> _FunctionsOfFile:
        names = _names([candidate.function for candidate in self.functions])
        return _FunctionsOfFile(path=self.file.path, blob=self.file.id, names=names)


@dataclass
class _AgainstParent:
    """A commit's files beside those of one parent."""

    paired: Paired
    old: list[_FileWithFunctions] = field(default_factory=list)
    new: dict[str, _FileWithFunctions] = field(default_factory=dict)

    @classmethod
    def of(cls, changes: Sequence[Change], unread: UnreadFiles) -> "_AgainstParent":
        side = cls(Paired.of(changes, unread))
        for file in side.paired.files:
            change = file.change
            if change.before:
                side.old.append(_FileWithFunctions(change.before, file.versions.before))
            if change.after:
                side.new[change.path] = _FileWithFunctions(change.after, file.versions.after)
        return side

    def extracted_from(self) -> dict[Pairable, Pairable]:
        """For each extracted function, the old one that gave it the most of its code."""
        best_first = sorted(extractions_in(self.paired), key=attrgetter("share"), reverse=True)
        sources: dict[Pairable, Pairable] = {}
        for extraction in best_first:
            sources.setdefault(extraction.helper.pairable, extraction.caller.pairable)
        return sources

    def lost(self) -> list[Pairable]:
        return [old for listing in self.old for old in listing.functions if old.partner is None]


class _FunctionTracer:
    """Makes one commit's trace from its sides, of which the first parent's comes first."""

    def __init__(self, sides: Sequence[_AgainstParent], failed: dict[str, str], with_source: bool) -> None:
        self._sides = sides
        self._with_source = with_source
        self._old = [listing for side in sides for listing in side.old]
        self._new = [listing for path, listing in sides[0].new.items() if path not in failed]
        self._paths: dict[Pairable, str] = {}
        for file, functions in (*self._old, *self._new):
            self._paths.update(dict.fromkeys(functions, file.path))
        self._numbers = dict(zip(self._paths, count()))
        self._extracted_from = sides[0].extracted_from() if len(sides) == 1 else {}

    def trace(self) -> _PackedTrace:
        origins: list[int | None] = []
        events = []
        for listing in self._new:
            for now, was, is_own in self._descents(listing):
                origins.append(self._numbers[was] if was else None)
                if is_own and not (was and self._is_untouched(was, now)):
                    events.append(self._event(was, now))
        events += [self._event(was, None) for was in self._deleted()]
        return _PackedTrace(
            old=[listing.version() for listing in self._old],
            new=[listing.version() for listing in self._new],
            origins=origins,
            events=events,
        )

    def _descents(self, listing: _FileWithFunctions) -> Iterator[tuple[Pairable, Pairable | None, bool]]:
        """Each function, the one that it was, and whether what differs is this commit's own doing."""
        if len(self._sides) == 1:
            for now in listing.functions:
                yield now, now.partner, True
            return
        path = listing.file.path
        by_parent = [side.new[path].functions for side in self._sides if path in side.new]
        for now, *as_seen_from_others in zip(*by_parent, strict=True):
            earlier = [seen.partner for seen in (now, *as_seen_from_others) if seen.partner]
            equal = [was for was in earlier if was.text == now.text]
            if equal:
                yield now, equal[0], False
            else:
                yield now, earlier[0] if earlier else None, not _only_combines(now, earlier)

    def _deleted(self) -> Iterator[Pairable]:
        """A merge has deleted only what every parent had."""
        first, *others = self._sides
        lost_elsewhere = [{self._place(old) for old in side.lost()} for side in others]
        for was in first.lost():
            if all(self._place(was) in places for places in lost_elsewhere):
                yield was

    def _place(self, candidate: Pairable) -> tuple[str, str]:
        return self._paths[candidate], candidate.function.signature

    def _is_untouched(self, was: Pairable, now: Pairable) -> bool:
        is_in_place = self._paths[was] == self._paths[now]
        return is_in_place and was.text == now.text and has_name_of(was.function, now.function)

    def _event(self, was: Pairable | None, now: Pairable | None) -> FunctionEvent:
        change = FunctionChange(was.function if was else None, now.function if now else None)
        shown = now or was
        assert shown
        path = self._paths[shown]
        source = was or self._extracted_from.get(shown)
        old_path = self._paths[source] if source and self._paths[source] != path else None
        names_source = change.status in ("renamed", "added")
        return FunctionEvent(
            function_id=self._numbers[shown],
            path=path,
            function=shown.function.function,
            signature=shown.function.signature,
            line=shown.function.line,
            status="moved" if was and old_path else change.status,
            old_path=old_path,
            old_function=source.function.function if source and names_source else None,
            cosmetic=change.cosmetic,
            before=self._source(change.before),
            after=self._source(change.after),
        )

    def _source(self, function: Function | None) -> str | None:
        if function is None or not self._with_source:
            return None
        lines = function.end_line - function.top_line + 1
        return function.source if len(function.source_bytes) <= _MINIFIED * lines else None


def _only_combines(merged: Pairable, earlier: Pairables) -> bool:
    """Whether a merge did no more to a function than to combine its parents' lines."""
    if len(earlier) < 2:
        return False
    parents = [_distinct_lines(was) for was in earlier]
    return set.intersection(*parents) <= _distinct_lines(merged) <= set.union(*parents)


def _distinct_lines(candidate: Pairable) -> set[bytes]:
    return {line.strip() for line in candidate.text.splitlines()}


def _names(functions: Sequence[Function]) -> list[int]:
    return [zlib.crc32(function.signature.encode()) for function in functions]


class FunctionHistory:
    """Follows functions through history, and gives each a number that it keeps for life."""

    def __init__(self) -> None:
        self._fresh = count(1)
        self._ids: dict[tuple[str, str], Sequence[int]] = {}
        self._latest: dict[str, _FunctionsOfFile] = {}
        self._alive: set[int] = set()

    def follow(self, trace: FunctionTrace) -> Iterator[FunctionEvent]:
        """Give the events of one commit. Call it once with each commit's trace, parents first."""
        step = msgspec.msgpack.decode(trace.data, type=_PackedTrace)
        ids = [id for version in step.old for id in self._of(version)]
        taken: set[int] = set()
        origins = iter(step.origins)
        for version in step.new:
            inherited = [
                None if origin is None else ids[origin] for origin in islice(origins, len(version.names))
            ]
            claimed = [self._claim(id, taken) for id in inherited]
            self._keep(version, claimed)
            ids += claimed
        for event in step.events:
            event.function_id = ids[event.function_id]
        return iter(step.events)

    def alive(self, path: str, blob: str, functions: Sequence[Function]) -> list[int]:
        """Give the `function_id` of each function in one file of the last snapshot, and none twice."""
        return [
            self._claim(id, self._alive) for id in self._of(_FunctionsOfFile(path, blob, _names(functions)))
        ]

    def _claim(self, id: int | None, taken: set[int]) -> int:
        """Two branches can each carry a function somewhere else. Once they meet, one copy is new."""
        if id is None or id in taken:
            id = next(self._fresh)
        taken.add(id)
        return id

    def _of(self, version: _FunctionsOfFile) -> Sequence[int]:
        if (version.path, version.blob) not in self._ids:
            # No traced commit wrote it, so signatures tie it to the last version that is known.
            last = self._latest.get(version.path)
            known = dict(zip(_nth(last.names), self._ids[last.path, last.blob], strict=True)) if last else {}
            self._keep(version, [known.get(name) or next(self._fresh) for name in _nth(version.names)])
        return self._ids[version.path, version.blob]

    def _keep(self, version: _FunctionsOfFile, ids: list[int]) -> None:
        self._ids[version.path, version.blob] = array("I", ids)
        self._latest[version.path] = version


def _nth(names: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each name with how often it has occurred so far, which tells namesakes apart."""
    seen = Counter[int]()
    for name in names:
        seen[name] += 1
        yield name, seen[name]
