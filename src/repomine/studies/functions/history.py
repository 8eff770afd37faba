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
from itertools import count

import msgspec

from repomine.code.functions.finding import FUNCTION_GLOBS, Function
from repomine.code.functions.pairing import (
    Candidate,
    Candidates,
    FunctionChange,
    Versions,
    label,
    pair_across,
)
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.blob import File
from repomine.model.change import Change
from repomine.model.commit import Commit

_MINIFIED = 1000
"""Bytes to a line. Thousands of functions can share such a line, and each would repeat it as its source."""


@dataclass
class FunctionEvent:
    """What one commit did to one function. It is a row of the study `functions`.

    function_id: a number that the function keeps for life, within one repository.
    path, function, signature, line: its file, name, signature and first line.
    status: `added`, `deleted`, `modified`, `renamed` or `moved`.
    old_path, old_function: its earlier file and name, if they changed.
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


class _Version(msgspec.Struct, array_like=True):
    path: str
    blob: str
    names: list[int]


class _Trace(msgspec.Struct, array_like=True):
    """Functions are numbered through all the `old` versions, and on through the `new` ones."""

    old: list[_Version]
    new: list[_Version]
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
        failed: dict[str, str] = {}
        changes = list(filter(keeps, commit.changes(FUNCTION_GLOBS)))
        sides = [_Side.of(changes, failed)]
        if changes and not commit.first_parent:
            paths = {change.path for change in changes}
            for parent in commit.parents[1:]:
                there = commit.changes(FUNCTION_GLOBS, base=parent)
                sides.append(_Side.of([change for change in there if change.path in paths], failed))
        data = msgspec.msgpack.encode(_trace(sides, failed, source))
        return cls(data, failed, lasting=not commit.is_repo_damaged)


@dataclass
class _Side:
    """A commit's files beside those of one parent."""

    old: list[tuple[File, Candidates]] = field(default_factory=list)
    new: dict[str, tuple[File, Candidates]] = field(default_factory=dict)

    @classmethod
    def of(cls, changes: Sequence[Change], failed: dict[str, str]) -> "_Side":
        side, files = cls(), []
        for change in changes:
            try:
                files.append(file := Versions(change))
            except FetchError:  # No fault of this file: the job is tried again.
                raise
            except (GitError, ValueError) as error:
                failed[change.path] = str(error)
                continue
            if change.before:
                side.old.append((change.before, file.before))
            if change.after:
                side.new[change.path] = change.after, file.after
        pair_across(files)
        return side


def _trace(sides: Sequence[_Side], failed: dict[str, str], source: bool) -> _Trace:
    old = [version for side in sides for version in side.old]
    new = [version for path, version in sides[0].new.items() if path not in failed]
    paths = {it: file.path for file, functions in (*old, *new) for it in functions}
    numbers = dict(zip(paths, count()))
    origins: list[int | None] = []
    events = []

    def place(it: Candidate) -> tuple[str, str]:
        return paths[it], label(it.function.function)

    def record(was: Candidate | None, now: Candidate | None) -> None:
        if was and now and was.source == now.source and place(was) == place(now):
            return
        change = FunctionChange(was.function if was else None, now.function if now else None)
        shown = now or was
        assert shown
        old_path = paths[was] if was and paths[was] != paths[shown] else None
        old_name = was.function.function if was and change.status == "renamed" else None
        it, status = shown.function, "moved" if old_path else change.status
        before, after = (_source(side) if source and side else None for side in (was, now))
        where = numbers[shown], paths[shown], it.function, it.signature, it.line
        events.append(FunctionEvent(*where, status, old_path, old_name, change.cosmetic, before, after))

    for file, _ in new:
        for same in zip(*(side.new[file.path][1] for side in sides if file.path in side.new), strict=True):
            now, earlier = same[0], [it.partner for it in same if it.partner]
            was = next((it for it in earlier if it.source == now.source), earlier[0] if earlier else None)
            origins.append(was and numbers[was])
            if len(sides) == 1 or _is_merges_own(now, earlier):
                record(was, now)
    # A merge has deleted only what every parent had.
    lost = [[it for _, some in side.old for it in some if not it.partner] for side in sides]
    elsewhere = [{(paths[it], it.function.signature) for it in some} for some in lost[1:]]
    for was in lost[0]:
        if all((paths[was], was.function.signature) in names for names in elsewhere):
            record(was, None)
    before, after = (
        [_Version(file.path, file.id, _names([it.function for it in some])) for file, some in versions]
        for versions in (old, new)
    )
    return _Trace(before, after, origins, events)


def _is_merges_own(now: Candidate, earlier: Candidates) -> bool:
    """Whether a merge did more to a function than to combine its parents' lines."""
    if any(it.source == now.source for it in earlier):
        return False
    lines, *parents = ({line.strip() for line in it.source.splitlines()} for it in (now, *earlier))
    return len(parents) < 2 or not set.intersection(*parents) <= lines <= set.union(*parents)


def _source(it: Candidate) -> str | None:
    lines = it.function.end_line - it.function.line + 1
    return it.function.source if len(it.source) <= _MINIFIED * lines else None


def _names(functions: Sequence[Function]) -> list[int]:
    return [zlib.crc32(function.signature.encode()) for function in functions]


class FunctionHistory:
    """Follows functions through history, and gives each a number that it keeps for life."""

    def __init__(self) -> None:
        self._fresh = count(1)
        self._ids: dict[tuple[str, str], Sequence[int]] = {}
        self._latest: dict[str, _Version] = {}
        self._alive: set[int] = set()

    def follow(self, trace: FunctionTrace) -> Iterator[FunctionEvent]:
        """Give the events of one commit. Call it once with each commit's trace, parents first."""
        step = msgspec.msgpack.decode(trace.data, type=_Trace)
        ids = [id for version in step.old for id in self._of(version)]
        taken: set[int] = set()
        origins = iter(step.origins)
        for version in step.new:
            start = len(ids)
            for _, origin in zip(version.names, origins, strict=False):
                ids.append(self._claim(None if origin is None else ids[origin], taken))
            self._keep(version, ids[start:])
        for event in step.events:
            event.function_id = ids[event.function_id]
        return iter(step.events)

    def alive(self, path: str, blob: str, functions: Sequence[Function]) -> list[int]:
        """Give the `function_id` of each function in one file of the last snapshot, and none twice."""
        return [self._claim(id, self._alive) for id in self._of(_Version(path, blob, _names(functions)))]

    def _claim(self, id: int | None, taken: set[int]) -> int:
        """Two branches can each carry a function somewhere else. Once they meet, one copy is new."""
        taken.add(id := next(self._fresh) if id is None or id in taken else id)
        return id

    def _of(self, version: _Version) -> Sequence[int]:
        if (version.path, version.blob) not in self._ids:
            # No traced commit wrote it, so signatures tie it to the last version that is known.
            last = self._latest.get(version.path)
            known = dict(zip(_nth(last.names), self._ids[last.path, last.blob], strict=True)) if last else {}
            self._keep(version, [known.get(name) or next(self._fresh) for name in _nth(version.names)])
        return self._ids[version.path, version.blob]

    def _keep(self, version: _Version, ids: list[int]) -> None:
        self._ids[version.path, version.blob] = array("I", ids)
        self._latest[version.path] = version


def _nth(names: Sequence[int]) -> Iterator[tuple[int, int]]:
    seen = Counter[int]()
    for name in names:
        seen[name] += 1
        yield name, seen[name]
