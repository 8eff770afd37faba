"""Follows files through their renames."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import repomine as rm

Note = TypeVar("Note")


class Moved(Protocol):
    """A `Change`, or a row with these three of its fields."""

    @property
    def path(self) -> str: ...
    @property
    def old_path(self) -> str | None: ...
    @property
    def status(self) -> str: ...


def maybe_renamed(change: rm.Change) -> bool:
    """Whether this may be one half of a rename, in a commit too large for git to look for edited renames."""
    return change.rename_limit_hit and change.status in ("added", "deleted")


@dataclass(eq=False)
class _FollowedFile(Generic[Note]):
    names: list[str]
    notes: list[Note] = field(default_factory=list)


class Renames(Generic[Note]):
    """Follows files through renames, and keeps a list of your notes for each file.

    An old name goes on standing for a renamed file until a new file takes it, because another branch may
    still edit the file there.
    """

    def __init__(self) -> None:
        self._files: list[_FollowedFile[Note]] = []
        self._by_name: dict[str, _FollowedFile[Note]] = {}

    def follow(self, changes: Sequence[Moved]) -> list[list[Note]]:
        """Give the list of notes for the file of each change. Call it once for each commit, parents first."""
        files = list(map(self._find, changes))
        for change, file in zip(changes, files, strict=True):
            if change.old_path is not None:
                file.names.append(change.path)
                self._by_name[change.path] = file
        return [file.notes for file in files]

    def _find(self, change: Moved) -> _FollowedFile[Note]:
        name = change.old_path or change.path
        file = self._by_name.get(name)
        if file is None or (change.status == "added" and file.names[-1] != name):
            file = _FollowedFile([name])
            self._files.append(file)
            self._by_name[name] = file
        return file

    def by_last_name(self, alive: Container[str]) -> dict[str, list[Note]]:
        """Give each file's notes under its last name, sorted by name.

        alive: the paths that exist in the end. If branches gave a file different names, one of these wins.
        """
        found: dict[str, list[Note]] = {}
        for file in self._files:
            kept = [name for name in file.names if name in alive and self._by_name[name] is file]
            last_name = (kept or file.names)[-1]
            found.setdefault(last_name, []).extend(file.notes)
        return dict(sorted(found.items()))
