"""An item as the line that a program gets. Its values are in their stored form, which suits JSON."""

import base64
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from operator import attrgetter
from pathlib import Path
from typing import Any

from repomine.dates import stamp
from repomine.model.access import Access
from repomine.model.blob import Blob
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.repo import Repo, Snapshot
from repomine.workflow import columns
from repomine.workflow.columns import Column, Origin
from repomine.workflow.tasks import Command

_Getter = Callable[[Any], Any]

# In ASCII alone, so that neither a program's locale nor its idea of a line's end can matter.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _time_of(item: Commit | Snapshot) -> str | None:
    time = item.time
    return stamp(time) if time else None


def _text_of(file: Blob | None) -> str | None:
    return file.text if file else None


_NO_OWN_COLUMNS: dict[type, dict[str, _Getter]] = {
    Commit: {"commit": attrgetter("id"), "time": _time_of, "patch": attrgetter("patch")},
    Change: {
        "commit": attrgetter("commit.id"),
        "time": lambda change: _time_of(change.commit),
        "path": attrgetter("path"),
        "text": lambda change: _text_of(change.after),
        "old_text": lambda change: _text_of(change.before),
        "diff": attrgetter("diff"),
    },
    Snapshot: {"commit": attrgetter("commit"), "time": _time_of, "period": attrgetter("period")},
    Blob: {
        "path": attrgetter("path"),
        "text": attrgetter("text"),
        "data": lambda file: base64.b64encode(file.data).decode(),
    },
}
"""What can be told of an item besides `repo` and the columns of its type."""


def as_line(values: dict[str, Any]) -> bytes:
    return f"{_encode(values)}\n".encode()


def row_picker(command: Command, given: tuple[Column, ...]) -> Callable[[Any, Origin], tuple[Any, ...]]:
    """Makes a command's item from a row of an earlier task: what it is told, and last its tree's commit.

    Kept results are found by their item, so that must hold each part of the origin that they can depend on.
    """
    places = columns.places(given)
    picked = [places[name] for name in command.columns or ()]
    if command.tree:
        picked.append(Origin._fields.index("commit"))

    def pick(values: Any, origin: Origin) -> tuple[Any, ...]:
        row = (*origin, *values)
        return tuple(row[place] for place in picked)

    return pick


def teller(command: Command, access: Access) -> Callable[[Any], dict[str, Any]]:
    """Reads an item through the model, which notes what a result depends on as it does for any task."""
    names = command.columns or ()
    if command.item is None:
        return lambda picked: dict(zip(names, picked, strict=False))
    getters = {name: _getter(name, command.item, access) for name in names}
    # A file's size costs a request to git, unless its content has been read.
    reads_content = command.item is Blob and not {"text", "data"}.isdisjoint(names)

    def tell(item: Any) -> dict[str, Any]:
        if reads_content:
            item.data  # noqa: B018
        return {name: get(item) for name, get in getters.items()}

    return tell


def checkout(item: Any, access: Access) -> AbstractContextManager[Path] | None:
    """None for a repository without commits."""
    if isinstance(item, Repo):
        item = item.tip
    if item is None:
        return None
    if isinstance(item, Change):
        item = item.commit
    if isinstance(item, Commit):
        return item.checkout()
    commit = item.commit if isinstance(item, Snapshot) else item[-1]
    return Repo.opened(access).commit(commit).checkout()


def _getter(name: str, item_type: Any, access: Access) -> _Getter:
    if name == "repo":
        return lambda item: access.repo_name()
    if name not in item_type.COLUMNS:
        return _NO_OWN_COLUMNS[item_type][name]
    convert = columns.column(name, item_type.COLUMNS[name]).convert
    return lambda item: convert(getattr(item, name))
