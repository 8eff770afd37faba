"""Reads HEAD from the files of an ordinary repository. Starting git costs a seventh of mining a tiny one.

`git help gitrepository-layout` has the format. Ordinary means that the user owns the repository, so git's
ownership check would pass, and that it declares no extension, so it has SHA-1 ids and keeps refs in files.
It is bare or has a folder `.git`, and its HEAD names a branch with a commit. All else is for git to judge.
"""

import os
import re
from typing import NamedTuple

_HEAD = re.compile(rb"ref: (?P<ref>refs/heads/\w[\w-]*(?:/\w[\w-]*)*)\n")
_LOOSE_REF = re.compile(rb"(?P<id>[0-9a-f]{40})\n")
_ORDINARY_VERSION = re.compile(rb"(?m)^\s*repositoryformatversion = 0$")
_MOST_BYTES = 2**16
"""Of a file. Git searches a long list of packed refs more quickly than we could read it."""


class Head(NamedTuple):
    git_dir: str
    object_format: str
    ref: str
    commit: str
    """It is empty while the branch has none."""


def of_ordinary(path: str) -> Head | None:
    """None unless the folder is an ordinary repository."""
    hidden = os.path.join(path, ".git")
    git_dir = hidden if os.path.lexists(hidden) else path
    try:
        if not (_is_own(path) and _is_own(git_dir) and _has_ordinary_layout(git_dir)):
            return None
        head = _HEAD.fullmatch(_read(git_dir, "HEAD"))
        if not head:
            return None
        ref = head["ref"].decode()
        commit = _commit_of(git_dir, ref)
    except OSError:
        return None
    return Head(git_dir, "sha1", ref, commit) if commit else None


def _is_own(folder: str) -> bool:
    return os.stat(folder).st_uid == os.geteuid()


def _has_ordinary_layout(git_dir: str) -> bool:
    names = set(os.listdir(git_dir))
    if not names.issuperset(("objects", "refs")) or "commondir" in names:
        return False
    config = _read(git_dir, "config").lower()
    return bool(_ORDINARY_VERSION.search(config)) and b"[extensions" not in config


def _commit_of(git_dir: str, ref: str) -> str | None:
    """A ref's own file overrides its line among the packed ones."""
    if os.path.lexists(os.path.join(git_dir, ref)):
        found = _LOOSE_REF.fullmatch(_read(git_dir, ref))
    else:
        packed = _read(git_dir, "packed-refs")
        place = packed.find(f" {ref}\n".encode())
        line_start = packed.rfind(b"\n", 0, place) + 1
        found = _LOOSE_REF.fullmatch(packed[line_start:place] + b"\n") if place > 0 else None
    return found["id"].decode() if found else None


def _read(git_dir: str, name: str) -> bytes:
    """A file that is too long counts as empty."""
    with open(os.path.join(git_dir, name), "rb", buffering=0) as file:
        content = file.read(_MOST_BYTES)
    return content if len(content) < _MOST_BYTES else b""
