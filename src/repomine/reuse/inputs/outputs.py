"""What tasks make themselves. None of it is an input, however often they read it."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

from repomine.reuse.basis import Premise

_OF_PATHS = ("file", "folder", "presence", "pattern", "path pattern", "program")


class Outputs:
    """An output is a `file` that a task wrote or removed, a `variable` that it set, a `folder` that it made,
    or the `contents` of a folder in which it has a program work, such as its own clone.
    """

    def __init__(self, known: Iterable[Premise] = ()) -> None:
        self._known: set[Premise] = set()
        self._paths: set[bytes] = set()
        self._parents: set[bytes] = set()
        self._whole_folders: set[bytes] = set()
        for output in known:
            self.add(output)

    def add(self, output: Premise) -> bool:
        """Say whether it is news."""
        if output in self._known or self._is_in_whole_folder(output.name):
            return False
        self._known.add(output)
        if output.kind != "variable":
            self._paths.add(output.name)
            self._parents.add(os.path.dirname(output.name) or b".")
        if output.kind == "contents":
            self._whole_folders.add(output.name)
        return True

    def affect(self, premise: Premise) -> bool:
        """Whether the tasks' own doing can change this premise."""
        if premise.kind not in _OF_PATHS:
            return premise.kind == "variable" and premise in self._known
        if premise.name in self._paths or self._is_in_whole_folder(premise.name):
            return True
        if premise.kind in ("pattern", "path pattern"):
            # Here `*` matches a slash too, so it can stand for any number of folders.
            pattern = premise.name.replace(b"**/", b"*")
            return any(fnmatchcase(path, pattern) for path in self._paths)
        return premise.kind == "folder" and premise.name in self._parents

    def _is_in_whole_folder(self, path: bytes) -> bool:
        while self._whole_folders and path not in (b"", b"/"):
            if path in self._whole_folders:
                return True
            path = path.rpartition(b"/")[0]
        return False
