"""What the `.gitattributes` files at the tip state about each path, in any commit."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from repomine.code.roles import ATTRIBUTES, NOTHING_STATED, Stated
from repomine.git.attribute_rules import FILE_NAME, AttributeRules
from repomine.git.process import GitError, LimitError
from repomine.history import changes
from repomine.history.reader import HistoryReader

_REMEMBERED_TIPS = 16
_recent: OrderedDict[tuple[Path, str], "Attributes"] = OrderedDict()
"""Finding the files takes a list of the whole tree, which a process should not make for each job."""


class Attributes:
    """It is false if nothing is stated about any path."""

    def __init__(self, files: Mapping[bytes, bytes]) -> None:
        self._rules = AttributeRules(files, ATTRIBUTES)
        self.summary = self._rules.summary()
        self.of = lru_cache(1 << 16)(self._stated)

    def __bool__(self) -> bool:
        return bool(self.summary)

    def _stated(self, path: bytes) -> Stated:
        attributes = self._rules.of(path)
        return Stated.of(attributes) if attributes else NOTHING_STATED


NO_ATTRIBUTES = Attributes({})


def at_tip(history: HistoryReader, tip: str, is_local: bool) -> Attributes:
    store = history.store
    attributes = _recent.get((store.git_dir, tip))
    if attributes is not None:
        return attributes

    ids = _files_by_folder(history, tip)
    store.require(list(ids.values()))
    # Git goes without a file that a user's partial clone lacks. In a clone of ours, that is damage.
    absent = set(store.absent(list(ids.values()))) if is_local and ids else set()
    contents = {folder: _content(history, id) for folder, id in ids.items() if id not in absent}
    attributes = Attributes(contents) or NO_ATTRIBUTES
    if not (absent or store.damaged):
        _recent[store.git_dir, tip] = attributes
        if len(_recent) > _REMEMBERED_TIPS:
            _recent.popitem(last=False)
    return attributes


def _files_by_folder(history: HistoryReader, tip: str) -> dict[bytes, str]:
    """A tip that cannot be listed must not cost the older snapshots. Its top file then counts alone."""
    listing = next(changes.deltas(history, [tip]))
    if isinstance(listing, GitError):
        (top,) = history.store.look_up([f"{tip}:{FILE_NAME.decode()}"])
        if top is None:
            return {}
        id, _ = top
        return {b"": id}
    return {
        path.removesuffix(FILE_NAME): id
        for path, id, _ in listing
        if id and (path == FILE_NAME or path.endswith(b"/" + FILE_NAME))
    }


def _content(history: HistoryReader, id: str) -> bytes:
    try:
        return history.store.read(id)
    except LimitError:  # Git too ignores so large a file.
        return b""
