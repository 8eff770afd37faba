"""Where a pass over a long history stood shortly before its end, so that the next can go on from there.

The files of a commit, with the origin of each line, depend on nothing but that commit and the options. So
they hold however history grows or is rewritten. A pass takes just the commits that it needs: those that its
wanted ones reach without going through a kept one. If no kept commit is in its history, that is all of them.

New commits may come from a branch that forked off long ago. So history is not cut at its end, but a 32nd of
its length before. Each commit before the cut that has a child after it is kept. Most of their files are the
same, and are stored once. The cut moves on when passes have become twice as long as they were.
"""

from array import array
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec import Struct

from repomine.git.history import CommitRef
from repomine.history.ancestry import WrittenFile
from repomine.history.documents import IndexDocument
from repomine.history.file_versions import FileVersion, FileVersions
from repomine.history.marks import Writers, packed
from repomine.history.reader import HistoryReader
from repomine.history.single_blames import BlameOptions

LONG = 512
"""The commits of the shortest history that is worth a checkpoint."""
_PARTS = 32


class Route(NamedTuple):
    commits: Sequence[CommitRef]
    """Those that a pass must go through, in order."""
    starts: Set[str] = frozenset()
    """The kept commits that it needs."""
    to_keep: Set[str] = frozenset()
    """The commits of the next checkpoint, if one is due."""


class _KeptVersion(Struct, array_like=True, omit_defaults=True, gc=False):
    commit: int
    written: WrittenFile
    lines: bytes | None = None
    """Packed. Those of a binary are costly and seldom needed, so it keeps its `sources` instead."""
    sources: list[int | None] = []


class _Kept(Struct, array_like=True):
    """Commits and versions are named by their places in the lists here."""

    ignored: list[str]
    commits: list[str]
    writer_commits: list[int]
    """A writer whose commit has been rewritten since has the place after the last."""
    writer_paths: list[bytes]
    versions: list[_KeptVersion]
    files: dict[str, dict[bytes, int | None]]
    """For each kept commit, the paths whose version differs from the kept commit before it."""


def variant(options: BlameOptions) -> str:
    """Names the documents of passes with these options."""
    flags = options.whitespace, options.first_parent, options.moves, options.copies
    return "".join("y" if flag else "n" for flag in flags)


class Checkpoint:
    def __init__(self, reader: HistoryReader, options: BlameOptions) -> None:
        self._document = IndexDocument(reader.index, f"checkpoint-{variant(options)}", _Kept)
        self._ignored = sorted(options.ignore)
        # Without moves, git looks behind ignored commits, and their versions must be at hand for that.
        self._is_possible = not reader.shallow and (options.moves or not options.ignore)
        self._kept: _Kept | None = None

    def route(self, history: Sequence[CommitRef], wanted: Set[str], keeps: bool) -> Route:
        if not wanted:
            return Route(commits=[])
        if not self._is_possible or len(history) < LONG:
            return Route(history)
        kept = self._document.read()
        self._kept = kept if kept and kept.ignored == self._ignored else None
        kept_commits = self._kept.files.keys() if self._kept else set[str]()
        stops = kept_commits - wanted
        route = _route(history, wanted, stops)
        after_cut = len(history) // _PARTS
        if keeps and len(route.commits) > 2 * after_cut:
            recent = history[-after_cut:]
            to_keep = {parent for commit in recent for parent in commit.parents}
            to_keep -= {commit.id for commit in recent}
            if to_keep != kept_commits:
                return _route(history, wanted | to_keep, stops)._replace(to_keep=to_keep)
        return route

    def restore(self, commits: Set[str], writers: Writers) -> dict[str, FileVersions]:
        """The files of some kept commits. `writers` must be new, and get those of the checkpoint."""
        kept = self._kept
        self._kept = None
        if kept is None or not commits:
            return {}
        places = [writers.place_of.get(commit, writers.nowhere) for commit in kept.commits]
        places.append(writers.nowhere)
        writers.places.extend(places[commit] for commit in kept.writer_commits)
        writers.paths += kept.writer_paths
        versions = _restored_versions(kept)
        restored = {}
        files: FileVersions = {}
        for commit, differences in kept.files.items():
            for path, version in differences.items():
                if version is None:
                    del files[path]
                else:
                    files[path] = versions[version]
            if commit in commits:
                restored[commit] = files.copy()
        return restored

    def replace(
        self, files: Mapping[str, FileVersions], versions: Sequence[FileVersion], writers: Writers
    ) -> None:
        """`versions` are those of the files, and the sources of those whose lines are unknown."""
        numbers = {version: number for number, version in enumerate(versions)}
        kept_versions = []
        for version in versions:
            place = writers.place_of[version.commit.id]
            lines = version.packed
            if lines is None and isinstance(version.lines, array):
                lines = packed(version.lines)
            if lines is None:
                sources = [numbers[source] if source else None for source in version.sources]
                kept_versions.append(_KeptVersion(place, version.written, sources=sources))
            else:
                written = WrittenFile(version.written.path, [], version.written.is_binary)
                kept_versions.append(_KeptVersion(place, written, lines))
        kept = _Kept(
            ignored=self._ignored,
            commits=[commit.id for commit in writers.history],
            writer_commits=writers.places[1:].tolist(),
            writer_paths=writers.paths[1:],
            versions=kept_versions,
            files=dict(_differences(files, numbers)),
        )
        self._document.replace(kept)


def _route(history: Sequence[CommitRef], ends: Set[str], stops: Container[str]) -> Route:
    needed = set(ends)
    commits = []
    starts = set()
    for commit in reversed(history):
        if not needed:
            break
        if commit.id in needed:
            needed.remove(commit.id)
            if commit.id in stops:
                starts.add(commit.id)
            else:
                commits.append(commit)
                needed.update(commit.parents)
    return Route(commits[::-1], starts)


def _differences(
    files: Mapping[str, FileVersions], numbers: Mapping[FileVersion, int]
) -> Iterable[tuple[str, dict[bytes, int | None]]]:
    before: FileVersions = {}
    for commit, now in files.items():
        differences: dict[bytes, int | None] = dict.fromkeys(before.keys() - now.keys())
        differences |= {path: numbers[version] for path, version in now.items() - before.items()}
        yield commit, differences
        before = now


def _restored_versions(kept: _Kept) -> list[FileVersion]:
    versions = []
    for kept_version in kept.versions:
        commit = CommitRef(kept.commits[kept_version.commit], time=0)
        versions.append(
            FileVersion(commit, kept_version.written, [], is_known=True, packed=kept_version.lines)
        )
    for version, kept_version in zip(versions, kept.versions, strict=True):
        version.sources = [None if source is None else versions[source] for source in kept_version.sources]
    return versions
