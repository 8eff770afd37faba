"""The state of each kind of input, as this process finds it now."""

import glob
import hashlib
import importlib.util
import os
import shutil
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from repomine.reuse.basis import ABSENT, Premise
from repomine.reuse.places import Places

_MOST_HASHED = 2**28
"""A larger file, such as a model's weights, is known by its size and date."""
_SQLITE_LOG = "-wal"
_DUCKDB_LOG = ".wal"
_BY_PRODUCTS = {"__pycache__", ".git", ".DS_Store"}
"""They change in a declared folder without anybody editing it."""


def state_of(premise: Premise, places: Places) -> str:
    """A relative path starts at the working folder."""
    name = places.local(premise.text)
    try:
        if premise.kind == "variable":
            value = os.environ.get(name)
            found: object = value and places.portable(value)
        elif premise.kind == "program":
            found = _program(name, places)
        else:
            found = _READERS[premise.kind](name)
    except (OSError, ValueError):
        return ABSENT
    if found is None:
        return ABSENT
    return hashlib.sha256(repr(found).encode()).hexdigest()


def signature(path: str) -> tuple[int, ...] | None:
    """Changes whenever a regular file or its database log is written. It begins with the time of that."""
    statuses = []
    for file in (path, path + _SQLITE_LOG, path + _DUCKDB_LOG):
        with suppress(OSError, ValueError):
            statuses.append(os.stat(file))
        if not statuses or not stat.S_ISREG(statuses[0].st_mode):
            return None
    sizes = [status.st_size for status in statuses]
    # Merely opening a SQLite database makes an empty log.
    written = [statuses[0], *(status for status in statuses[1:] if status.st_size)]
    return max(status.st_ctime_ns for status in written), sum(sizes), statuses[0].st_ino


def _file(path: str) -> object:
    """A database counts with the changes that are still in its log."""
    if not os.path.isfile(path):
        return None
    logs = [log for log in (path + _SQLITE_LOG, path + _DUCKDB_LOG) if _has_content(log)]
    if logs == [path + _SQLITE_LOG] and os.path.getsize(path) <= _MOST_HASHED:
        with suppress(sqlite3.Error):
            return _sqlite_digest(path)
    if logs:
        return [_digest(file) for file in (path, *logs)]
    return _digest(path)


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _digest(path: str) -> object:
    status = os.stat(path)
    if status.st_size > _MOST_HASHED:
        return status.st_size, status.st_mtime_ns
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _sqlite_digest(path: str) -> bytes:
    """That of the file as it will be once its log is written back, so that doing so is no change."""
    address = Path(path).absolute().as_uri()
    with closing(sqlite3.connect(f"{address}?mode=ro", uri=True)) as database:
        return hashlib.sha256(database.serialize()).digest()


def _presence(path: str) -> object:
    return stat.S_IFMT(os.stat(path).st_mode)


def _matches(pattern: str, hidden: bool) -> list[str]:
    """From the part of the pattern that has wildcards, so that a moved folder gives the same."""
    fixed = pattern
    while glob.has_magic(fixed):
        fixed = os.path.dirname(fixed)
    found = glob.glob(pattern, recursive=True, include_hidden=hidden)
    return sorted(path.removeprefix(fixed) for path in found)


def _contents(name: str) -> object:
    """Of a file, of all that is in a folder, or of all that matches a pattern."""
    tops = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not tops:
        return None
    return [
        (os.path.basename(top), os.path.relpath(path, top), _file(path))
        for top in tops
        for path in _files_in(top)
    ]


def _files_in(top: str) -> Iterator[str]:
    if not os.path.isdir(top):
        yield top
    visited = set()
    for folder, folders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:  # A link leads in a circle.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(set(folders) - _BY_PRODUCTS)
        for file in sorted(set(files) - _BY_PRODUCTS):
            yield os.path.join(folder, file)


def _program(command: str, places: Places) -> object:
    path = shutil.which(command)
    if path is None:
        return None
    with open(path, "rb") as file:
        if file.read(2) != b"#!":
            return _digest(path)
        script = places.portable(os.fsdecode(file.read()))
    from importlib import metadata

    # The script that pip writes for a package's command is the same in every version.
    commands = metadata.entry_points(group="console_scripts", name=os.path.basename(path))
    return script, [entry.dist and entry.dist.version for entry in commands]


def _library(module: str) -> object:
    spec = importlib.util.find_spec(module)
    if spec is None:
        return None
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), None)
    if not place:
        return None
    folder = os.path.dirname(place)
    if os.path.basename(place).startswith("__init__."):
        folder = os.path.dirname(folder)
    return _installed(folder, module) or _file(place)


def _installed(folder: str, module: str) -> list[str]:
    """The names and versions of the distributions that put a module into a folder."""
    distributions = _distributions(folder)
    # Most are named after their module, which spares reading every distribution's list of files.
    namesakes = [name for name in distributions if name.lower().startswith(f"{module.lower()}-")]
    return namesakes or [name for name in distributions if module in _modules(os.path.join(folder, name))]


@cache
def _distributions(folder: str) -> list[str]:
    return sorted(entry for entry in os.listdir(folder) if entry.endswith((".dist-info", ".egg-info")))


@cache
def _modules(distribution: str) -> set[str]:
    record = os.path.join(distribution, "RECORD")
    if not os.path.isfile(record):
        return set()
    with open(record, encoding="utf-8") as lines:
        return {line.partition("/")[0].partition(".")[0] for line in lines}


_READERS: dict[str, Callable[[str], object]] = {
    "file": _file,
    "folder": lambda path: sorted(os.listdir(path)),
    "presence": _presence,
    "pattern": lambda pattern: _matches(pattern, hidden=False),
    "path pattern": lambda pattern: _matches(pattern, hidden=True),
    "contents": _contents,
    "library": _library,
}
