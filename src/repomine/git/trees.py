"""Measures trees without expanding them: a few objects can stand for billions of paths."""

import re

from repomine.git.limits import MAX_DEPTH, MAX_FILES
from repomine.git.process import LimitError
from repomine.git.store import Store

_Entries = dict[bytes, str]


def too_many_files() -> LimitError:
    return LimitError(f"the tree expands to more than {MAX_FILES:,} paths, which is the limit")


def too_deep() -> LimitError:
    return LimitError(f"the tree is nested more than {MAX_DEPTH} folders deep, which is the limit")


class Gauge:
    """Counts the paths in which two trees differ, visiting each distinct pair of trees once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entry = re.compile(rb"(\d+) ([^\0]*)\0(.{%d})" % (len(store.empty_tree) // 2), re.DOTALL)
        self._known: dict[tuple[str, str], tuple[int, int]] = {}

    def check(self, old: str | None, new: str) -> None:
        """Raise if the difference between two commits is beyond a limit. No `old` is the empty tree."""
        self._count(
            tree_of(self._store, old) if old else self._store.empty_tree, tree_of(self._store, new), 0
        )

    def _count(self, old: str, new: str, depth: int) -> tuple[int, int]:
        if old == new:
            return 0, 0
        if depth > MAX_DEPTH:
            raise too_deep()
        if (old, new) not in self._known:
            (old_files, old_folders), (new_files, new_folders) = self._read(old), self._read(new)
            files = len({name for name, _ in old_files.items() ^ new_files.items()})
            folders, empty = 1, self._store.empty_tree
            for name in old_folders | new_folders:
                below = self._count(old_folders.get(name, empty), new_folders.get(name, empty), depth + 1)
                files += below[0]
                folders += below[1] or (name not in old_folders or name not in new_folders)
            # Folders get more room, so that a tree of real files is always judged by its files.
            if files > MAX_FILES or folders > 10 * MAX_FILES:
                raise too_many_files()
            self._known[old, new] = files, folders
        return self._known[old, new]

    def _read(self, tree: str) -> tuple[_Entries, _Entries]:
        files: _Entries = {}
        folders: _Entries = {}
        for mode, name, id in self._entry.findall(self._store.read(tree)):
            kind = folders if mode.lstrip(b"0") == b"40000" else files
            # A malformed tree can repeat a name, and git expands each repeat.
            kind[name + b"/%d" % len(kind) if name in kind else name] = id.hex()
        return files, folders


def tree_of(store: Store, commit: str) -> str:
    return store.read(commit)[len("tree ") :][: len(store.empty_tree)].decode()
