"""Measures trees without expanding them: a few objects can stand for billions of paths.

A tree object is a row of entries, each `MODE NAME\\0` and then the id in binary. Ten trees that each name the
next one ten times hold ten billion files. The count for a pair of trees is therefore remembered, and the work
grows with the number of objects and not with that of paths.
"""

import re
from typing import NamedTuple

from repomine.git.limits import MAX_DEPTH, MAX_FILES
from repomine.git.process import LimitError
from repomine.git.store import Store

_MAX_FOLDERS = 10 * MAX_FILES
"""Folders get more room, so that a tree of real files is always judged by its files."""
_FOLDER_MODE = b"40000"


class _TreeEntries(NamedTuple):
    """Ids by name."""

    files: dict[bytes, str]
    folders: dict[bytes, str]


class _Differing(NamedTuple):
    """How many paths differ between two trees, at any depth."""

    files: int
    folders: int


def too_many_files() -> LimitError:
    return LimitError(f"the tree expands to more than {MAX_FILES:,} paths, which is the limit")


def too_deep() -> LimitError:
    return LimitError(f"the tree is nested more than {MAX_DEPTH} folders deep, which is the limit")


class Gauge:
    """Counts the paths in which two trees differ, visiting each distinct pair of trees once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        id_bytes = len(store.empty_tree) // 2
        self._entry = re.compile(rb"(\d+) ([^\0]*)\0(.{%d})" % id_bytes, re.DOTALL)
        self._known: dict[tuple[str, str], _Differing] = {}

    def check(self, old: str | None, new: str) -> None:
        """Raise if the difference between two commits is beyond a limit. No `old` is the empty tree."""
        old_tree = tree_of(self._store, old) if old else self._store.empty_tree
        self._count(old_tree, tree_of(self._store, new), depth=0)

    def _count(self, old_tree: str, new_tree: str, depth: int) -> _Differing:
        if old_tree == new_tree:
            return _Differing(files=0, folders=0)
        if depth > MAX_DEPTH:
            raise too_deep()
        if (old_tree, new_tree) in self._known:
            return self._known[old_tree, new_tree]

        old = self._read(old_tree)
        new = self._read(new_tree)
        empty = self._store.empty_tree
        files = len({name for name, _ in old.files.items() ^ new.files.items()})
        folders = 1
        for name in old.folders | new.folders:
            below = self._count(old.folders.get(name, empty), new.folders.get(name, empty), depth + 1)
            files += below.files
            if name in old.folders and name in new.folders:
                folders += below.folders
            else:
                folders += max(1, below.folders)  # Git visits even an empty folder that came or went.
        if files > MAX_FILES or folders > _MAX_FOLDERS:
            raise too_many_files()
        differing = _Differing(files=files, folders=folders)
        self._known[old_tree, new_tree] = differing
        return differing

    def _read(self, tree: str) -> _TreeEntries:
        entries = _TreeEntries(files={}, folders={})
        for mode, name, id in self._entry.findall(self._store.read(tree)):
            ids = entries.folders if mode.lstrip(b"0") == _FOLDER_MODE else entries.files
            if name in ids:
                name += b"/%d" % len(ids)  # A malformed tree can repeat a name, and git expands each repeat.
            ids[name] = id.hex()
        return entries


def tree_of(store: Store, commit: str) -> str:
    """A commit's first line is `tree ID`."""
    start = len("tree ")
    return store.read(commit)[start : start + len(store.empty_tree)].decode()
