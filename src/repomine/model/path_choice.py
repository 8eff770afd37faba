"""Whether a path, a file or a change is one that patterns choose, under its repository's attributes."""

from repomine.code import roles
from repomine.model.blob import File
from repomine.model.change import Change
from repomine.model.globs import matcher
from repomine.model.repo import Repo
from repomine.model.snapshot import Snapshot


def has_path(globs: tuple[str, ...], path: str, within: Repo | Snapshot | None) -> bool:
    return matcher(globs, within._access if within else None)(path)


def has_file(globs: tuple[str, ...], file: File) -> bool:
    return matcher(globs, file._access)(file.path)


def has_change(globs: tuple[str, ...], change: Change) -> bool:
    """By its new or its old path."""
    matches = matcher(globs, change.commit._batch.access)
    return any(matches(path) for path in (change.path, change.old_path) if path)


def says_generated(file: File) -> bool:
    """Whether its header does, and the project has stated nothing on the matter."""
    return file._stated().generated is None and roles.says_generated(file.data)
