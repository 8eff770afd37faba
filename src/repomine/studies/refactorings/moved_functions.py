"""Tells a function that moved from one that only went along with its class, its file or its outer function.

A function's home is the class or the object that holds it in its file, or the file alone. A home has a
successor if it is gone after the commit, and most of its functions are in one home that is new. Then the home
was renamed or moved, and its functions have stayed where they were.
"""

from collections import Counter
from typing import NamedTuple

from .paired import Paired, Site


class _FunctionHome(NamedTuple):
    file: str
    """The path after the commit, so that it is the same on both sides of a renamed file."""
    owner: str


def _home(site: Site) -> _FunctionHome:
    return _FunctionHome(site.file.change.path, site.function.owner or site.holder)


class Moves:
    def __init__(self, paired: Paired) -> None:
        self._successions = _successions(paired)

    def has_moved(self, old: Site, new: Site) -> bool:
        if old.is_in_local_class or new.is_in_local_class:
            return False
        outers = [site.outer.pairable for site in (old, new) if site.outer]
        if any(outer.partner in outers for outer in outers):
            return False
        if (_home(old), _home(new)) in self._successions:
            return False
        if old.file is not new.file:
            return True
        if outers:
            # If a function around it came or went, then it only went along with the code that holds it.
            return all(outer.partner for outer in outers)
        return old.function.owner != new.function.owner

    def detail(self, old: Site, new: Site) -> str | None:
        """The classes or functions that it left and entered, unless only its file differs."""
        left = _surroundings(old)
        entered = _surroundings(new)
        return f"{left} -> {entered}" if left != entered else None


def _surroundings(site: Site) -> str:
    if site.outer:
        return site.outer.function.function
    return site.function.owner or "(top level)"


def _successions(paired: Paired) -> set[tuple[_FunctionHome, _FunctionHome]]:
    routes = Counter((_home(old), _home(new)) for old, new in paired.pairs())
    kept = Counter[_FunctionHome]()
    for (left, _), functions in routes.items():
        kept[left] += functions
    main_routes = [
        (left, entered)
        for (left, entered), functions in routes.items()
        if left != entered and bool(left.owner) == bool(entered.owner) and 2 * functions > kept[left]
    ]
    homes_before = set(map(_home, paired.before.values()))
    homes_after = set(map(_home, paired.after.values()))
    # A file outlives its functions, and a class cannot succeed it.
    homes_before |= {
        _FunctionHome(file.change.path, "") for file in paired.files if file.change.status != "added"
    }
    homes_after |= {
        _FunctionHome(file.change.path, "") for file in paired.files if file.change.status != "deleted"
    }
    # One class can take the name that another gives up.
    homes_before -= {left for left, _ in main_routes if left.owner}
    homes_after -= {entered for _, entered in main_routes if entered.owner}
    return {
        (left, entered)
        for left, entered in main_routes
        if left not in homes_after and entered not in homes_before
    }
