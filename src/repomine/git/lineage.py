"""Blames every file of many commits at the cost of diffing each change once.

What `git blame` says of a version of a file follows from what it says of the versions before: a line
that is unchanged against a parent, the first such parent, keeps its origin there. So one walk records
which versions each one comes from, and origins then flow forward through the versions that matter.
Where a rename needs judging, git's blame is asked about that one step.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from repomine.git import diffs
from repomine.git.blame import Span, blame
from repomine.git.history import Link
from repomine.git.hunks import Hunk, Pair, hunks
from repomine.git.process import GitError
from repomine.git.store import Store

Label = TypeVar("Label", bound=Hashable)

_SNIFFED = 8000
"""Git calls a file binary if it has a zero among this many first bytes."""


@dataclass(slots=True, eq=False)
class _Version:
    link: Link
    path: bytes
    blob: str
    sources: tuple["_Version", ...] = ()
    candidates: "dict[tuple[str, bytes], _Version] | None" = None
    """What it may be renamed from, by commit and path. Only git can choose."""
    spans: list[Span] | None = None
    """Git's choice: `sources` then has a version for each span that is older than this commit."""
    uses: int = 0
    lines: list[int] | GitError | None = None
    """The number of each line's label, kept while it has `uses`."""

    def take(self) -> list[int] | GitError:
        lines = self.lines
        assert lines is not None
        self.uses -= 1
        if not self.uses:
            self.lines = None
        return lines


_Files = dict[bytes, _Version]


@dataclass
class Census(Generic[Label]):
    """A commit's lines by the label of their origin, without those of the files that `failed`."""

    commit: str
    lines: Counter[Label]
    failed: dict[bytes, GitError]


def census(
    store: Store,
    links: Sequence[Link],
    commits: Container[str],
    label: Callable[[Link], Label],
    keep: Callable[[bytes], bool],
) -> Iterator[Census[Label]]:
    """Count the lines of the text files to `keep` at `commits`, along `links`: their whole history."""
    versions: list[_Version] = []
    samples: list[tuple[str, list[bytes], _Files]] = []
    last: _Files = {}
    for commit, files in _walk(store, links, commits, versions):
        changed = {path: version for path, version in files.items() - last.items() if keep(path)}
        samples.append((commit, [*(last.keys() - files.keys()), *changed], changed))
        last = files.copy()
    binary = _binary(store, [version.blob for *_, changed in samples for version in changed.values()])
    for *_, changed in samples:
        for path in [path for path, version in changed.items() if version.blob in binary]:
            del changed[path]
        for version in changed.values():
            version.uses += 1

    numbers: dict[Label, int] = {}
    flow = _flow(store, _needed(store, versions), lambda link: numbers.setdefault(label(link), len(numbers)))
    totals: Counter[int] = Counter()
    counted: dict[bytes, Counter[int]] = {}
    failed: dict[bytes, GitError] = {}
    for commit, gone, changed in samples:
        for path in gone:
            totals.subtract(counted.pop(path, ()))
            failed.pop(path, None)
        for path, version in changed.items():
            while version.lines is None:
                next(flow)
            if isinstance(lines := version.take(), GitError):
                failed[path] = lines
            else:
                counted[path] = Counter(lines)
                totals.update(counted[path])
        alive = Counter({name: totals[number] for name, number in numbers.items() if totals[number]})
        yield Census(commit, alive, dict(sorted(failed.items())))


def _walk(
    store: Store, links: Sequence[Link], wanted: Container[str], versions: list[_Version]
) -> Iterator[tuple[str, _Files]]:
    """Collect all `versions`, and yield the regular files of each wanted commit."""
    children = Counter(parent for link in links for parent in link.parents)
    held: dict[str, _Files] = {}
    for start in range(0, len(links), 256):
        window = links[start : start + 256]
        firsts = [Link(link.id, link.time, link.parents[:1]) for link in window]
        for link, diff in zip(window, diffs.changes(store, firsts, renames=False, counts=False), strict=True):
            if isinstance(diff, GitError):
                raise type(diff)(f"commit {link.id}: {diff}")
            parents = [held[parent] for parent in link.parents]
            children.subtract(link.parents)
            updates = _step(link, diff.entries, parents, versions)
            # The last child takes over its parent's files. The others need a copy.
            files = {} if not parents else parents[0].copy() if children[link.parents[0]] else parents[0]
            for path, version in updates:
                if version:
                    files[path] = version
                else:
                    files.pop(path, None)
            for parent in link.parents:
                if not children[parent]:
                    held.pop(parent, None)
            if children[link.id]:
                held[link.id] = files
            if link.id in wanted:
                yield link.id, files


def _step(
    link: Link, entries: list[diffs.Entry], parents: list[_Files], versions: list[_Version]
) -> list[tuple[bytes, _Version | None]]:
    """The version of each path that differs from the first parent."""
    deleted = {entry.path for entry in entries if entry.status == "D" and entry.path in parents[0]}
    movable: dict[str, list[_Version]] = {}
    for path in deleted:
        movable.setdefault(parents[0][path].blob, []).append(parents[0][path])
    candidates = None
    updates: list[tuple[bytes, _Version | None]] = []
    for entry in entries:
        path, blob = entry.path, entry.new_id
        if not entry.new_mode.startswith("100"):
            updates.append((path, None))
            continue
        sources = tuple(files[path] for files in parents if path in files)
        version = next((source for source in sources if source.blob == blob), None)
        if not version and entry.status == "A" and len(parents) == 1 and len(movable.get(blob, ())) == 1:
            (version,) = movable[blob]
        if not version:
            version = _Version(link, path, blob, sources)
            versions.append(version)
            if len(sources) < len(parents) and (deleted or len(parents) > 1):
                if candidates is None:
                    candidates = _candidates(link, entries, parents)
                version.candidates = candidates
        updates.append((path, version))
    return updates


def _candidates(
    link: Link, entries: list[diffs.Entry], parents: list[_Files]
) -> dict[tuple[str, bytes], _Version]:
    """The parents' versions that an added file can descend from: at a changed path, or at a vanished one."""
    changed = {entry.path for entry in entries}
    return {
        (parent, path): files[path]
        for parent, files in zip(link.parents, parents, strict=True)
        for path in (files.keys() & changed) | (set() if files is parents[0] else files.keys() - parents[0])
    }


def _binary(store: Store, blobs: list[str]) -> set[str]:
    distinct = list(dict.fromkeys(blobs))
    contents = zip(distinct, store.read_many(distinct), strict=True)
    return {id for id, content in contents if isinstance(content, bytes) and b"\0" in content[:_SNIFFED]}


def _needed(store: Store, versions: list[_Version]) -> list[_Version]:
    """The versions that have uses, and all that they come from, oldest first."""
    for version in reversed(versions):
        if version.uses and version.candidates:
            link, candidates = version.link, version.candidates
            try:
                version.spans = blame(store, link.id, version.path, stop=link.parents)
                older = (span for span in version.spans if span.commit != link.id)
                version.sources = tuple(candidates[span.commit, span.path] for span in older)
            except GitError as error:
                version.lines, version.sources = error, ()
        if version.uses:
            for source in version.sources:
                source.uses += 1
    return [version for version in versions if version.uses and version.lines is None]


def _pairs(version: _Version) -> list[Pair]:
    if version.spans is not None:
        return []
    return [(source.blob, version.blob) for source in version.sources] or [(None, version.blob)]


def _flow(store: Store, versions: list[_Version], number: Callable[[Link], int]) -> Iterator[None]:
    """Give one more version its lines at each step."""
    differences = hunks(store, [pair for version in versions for pair in _pairs(version)])
    for version in versions:
        steps = [next(differences) for _ in _pairs(version)]
        sources = [source.take() for source in version.sources]
        if error := next((it for it in (*sources, *steps) if isinstance(it, GitError)), None):
            version.lines = error
        else:
            olds = [lines for lines in sources if isinstance(lines, list)]
            own = number(version.link)
            if version.spans is None:
                version.lines = _merge(olds or [[]], [it for it in steps if isinstance(it, list)], own)
            else:
                version.lines = _gather(olds, version.spans, version.link.id, own)
        yield


def _apply(old: list[int], changes: list[Hunk], fill: int) -> list[int]:
    new: list[int] = []
    at = 0
    for start, deleted, added in changes:
        new += old[at:start]
        new += [fill] * added
        at = start + deleted
    new += old[at:]
    return new


def _merge(olds: list[list[int]], changes: list[list[Hunk]], own: int) -> list[int]:
    if len(olds) == 1:
        return _apply(olds[0], changes[0], own)
    lines, *others = (_apply(old, hunks, -1) for old, hunks in zip(olds, changes, strict=True))
    for other in [*others, [own] * len(lines)]:
        lines = [first if first >= 0 else second for first, second in zip(lines, other, strict=True)]
    return lines


def _gather(olds: list[list[int]], spans: list[Span], commit: str, own: int) -> list[int]:
    sources = iter(olds)
    lines: list[int] = []
    for span in spans:
        start = span.first - 1
        lines += [own] * span.length if span.commit == commit else next(sources)[start : start + span.length]
    return lines
