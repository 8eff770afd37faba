"""Makes Python tell of reads for which it has no audit event, by raising events of our own.

| Event | Raised when |
|---|---|
| `variable read`, `variable set` | `os.environ` is used. |
| `path tested` | `os.stat`, `os.lstat` or `os.access` is called, as by `exists` and `is_file`. |
| `path spelled` | A `Path` becomes text or `os.path.join` makes one, as on the way to compiled code. |
| `database written` | SQLite prepares a statement that changes rows. |
"""

import _sqlite3
import functools
import os
import pathlib
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

_CHANGES_ROWS = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_ABILITIES = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids)


def install(listener: Listener, spelled_paths: bool) -> ExitStack:
    """Hand every audit event to `listener`, until the result is closed."""
    undo = ExitStack()

    def replace(owner: Any, name: str, value: Any) -> None:
        undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    for environment in (os.environ, os.environb):
        replace(environment, "__class__", _Environment)
    for name in ("stat", "lstat", "access"):
        original = getattr(os, name)
        replace(os, name, _testing(original))
        for able in _ABILITIES:
            if original in able:  # `shutil` looks the functions up there.
                able.add(getattr(os, name))
                undo.callback(able.discard, getattr(os, name))
    connect = _connecting(sqlite3.connect)
    for module in (sqlite3, sqlite3.dbapi2, _sqlite3):
        replace(module, "connect", connect)
    if spelled_paths:
        replace(os.path, "join", _spelling(os.path.join))
        replace(pathlib.Path, "__str__", _spelling(pathlib.Path.__str__))
    _listeners().append(listener)
    undo.callback(_listeners().remove, listener)
    return undo


def database_path(address: Any) -> str:
    """The file that `sqlite3.connect` opens for a path or a `file:` address."""
    text = os.fsdecode(address)
    if not text.startswith("file:"):
        return text
    from urllib.parse import unquote, urlsplit

    return unquote(urlsplit(text).path)


@functools.cache
def _listeners() -> list[Listener]:
    """An audit hook cannot be removed, so one serves each listener in turn."""
    listeners: list[Listener] = []

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        for listener in listeners:
            listener(event, arguments)

    sys.addaudithook(hear)
    return listeners


def _testing(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original, assigned=("__name__", "__qualname__", "__doc__"))
    def test(path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            sys.audit("path tested", path)
        return original(path, *arguments, **options)

    test.__module__ = "os"  # So it is pickled by its name.
    return test


def _spelling(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def spell(*arguments: Any) -> Any:
        text = original(*arguments)
        sys.audit("path spelled", text)
        return text

    return spell


def _connecting(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        path = database_path(database)

        def authorise(action: int, table: str | None, _: Any, schema: str | None, *rest: Any) -> int:
            # A program that only reads may still say CREATE TABLE IF NOT EXISTS, which names `sqlite_master`.
            if action in _CHANGES_ROWS and schema == "main" and not str(table).startswith("sqlite_"):
                sys.audit("database written", path)
            return sqlite3.SQLITE_OK

        connection = original(database, *arguments, **options)
        connection.set_authorizer(authorise)
        return connection

    return connect


class _Environment(os._Environ):  # type: ignore[type-arg]
    """`os.environ`, which raises no audit event of its own when it is read."""

    _copying: list[Any] = []  # noqa: RUF012 (replaced, never added to)
    """The names that a loop over all variables will ask for, last first. Passing them on is no read."""

    def __iter__(self) -> Iterator[Any]:
        names = list(super().__iter__())
        self._copying = names[::-1]
        return iter(names)

    def __getitem__(self, key: Any) -> Any:
        if self._copying and self._copying[-1] == key:
            self._copying.pop()
        else:
            self._copying = []
            sys.audit("variable read", os.fsdecode(key))
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        sys.audit("variable set", os.fsdecode(key))
        super().__setitem__(key, value)
