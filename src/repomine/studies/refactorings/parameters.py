"""The parameters that a function gained, lost or renamed.

Parameters are compared by name, so a new type, default or order is no change. Whether a name that went and
one that came are one parameter is a sum of evidence: the body uses both between the same tokens, the names
are alike, and they stand in the same place. The place alone is enough if no other parameter changed, or if
the body uses neither and the count of parameters is the same.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple

from repomine.code.functions.function import Function, Outline

_RECEIVERS = {"self", "cls", "this"}
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_MOST_PAIRS = 400
"""If more names went and came than make this many pairs, only those in the same place are compared."""
_LONGEST_NAME = 100
_ENOUGH = 0.75
_IN_PLACE = 0.375
_ASSIGNED = ("right", "assignment")

_Places = tuple[int, int]
"""A place among the old parameters, and one among the new."""
_Uses = Counter[tuple[str, str]]
"""The tokens on the left and on the right of a name, wherever a body has it."""


class ParameterChange(NamedTuple):
    kind: str
    detail: str | None


def parameter_changes(old: Function, new: Function) -> Iterator[ParameterChange]:
    if old.text == new.text or old.signature == new.signature:
        return
    before = _names(old.outline)
    after = _names(new.outline)
    removed = _lacking(before, after)
    added = _lacking(after, before)
    renames = _renames(old.outline, new.outline, removed, added) if removed and added else {}
    for old_place, new_place in sorted(renames.items()):
        # To give a parameter its first name, or to take that away, renames nothing.
        if removed[old_place] and added[new_place]:
            yield ParameterChange("rename parameter", f"{removed[old_place]} -> {added[new_place]}")
    for place in sorted(removed.keys() - renames.keys()):
        yield ParameterChange("remove parameter", removed[place] or None)
    for place in sorted(added.keys() - renames.values()):
        yield ParameterChange("add parameter", added[place] or None)


def _names(outline: Outline) -> tuple[str, ...]:
    """Without the object that a method is called on, which no caller passes."""
    names = outline.parameters
    return names[1:] if names and names[0] in _RECEIVERS else names


def _lacking(names: tuple[str, ...], others: tuple[str, ...]) -> dict[int, str]:
    """The names that the others lack, by their places. A name such as `_` can occur several times."""
    spare = Counter(others)
    lacking = {}
    for place, name in enumerate(names):
        if spare[name]:
            spare[name] -= 1
        else:
            lacking[place] = name
    return lacking


def _renames(old: Outline, new: Outline, removed: dict[int, str], added: dict[int, str]) -> dict[int, int]:
    """From the old place of each renamed parameter to its new place. The best fits are taken first."""
    old_names = _names(old)
    new_names = _names(new)
    growth = len(new_names) - len(old_names)
    old_uses = _uses(old, {*old_names, *new_names})
    new_uses = _uses(new, {*old_names, *new_names})
    if len(removed) * len(added) <= _MOST_PAIRS:
        places = list(product(removed, added))
    else:
        places = [(place, place) for place in removed if place in added]

    likenesses = {}
    fits = {}
    for old_place, new_place in places:
        old_name = removed[old_place]
        new_name = added[new_place]
        if _is_variable(new_uses[old_name]) or _is_variable(old_uses[new_name]):
            continue
        was = old_uses[old_name]
        now = new_uses[new_name]
        fit = _overlap(was, now) + _name_likeness(old_name, new_name)
        likenesses[old_place, new_place] = fit
        if new_place in (old_place, old_place + growth):
            fit += _IN_PLACE
            is_only_change = len(removed) == len(added) == 1 and bool(was) == bool(now)
            if is_only_change or not (growth or was or now):
                fit += _ENOUGH
        if fit >= _ENOUGH:
            fits[old_place, new_place] = fit
    return _without_rivals(_best_first(fits), likenesses)


def _best_first(fits: dict[_Places, float]) -> dict[int, int]:
    renames = {}
    taken = set()
    for old_place, new_place in sorted(fits, key=fits.__getitem__, reverse=True):
        if old_place not in renames and new_place not in taken:
            renames[old_place] = new_place
            taken.add(new_place)
    return renames


def _without_rivals(renames: dict[int, int], likenesses: dict[_Places, float]) -> dict[int, int]:
    """If a name that is left over is about as alike, a parameter was split or merged, and not renamed."""
    sources = {new_place: old_place for old_place, new_place in renames.items()}
    contested = set()
    for (old_place, new_place), likeness in likenesses.items():
        if (old_place in renames) == (new_place in sources) or likeness < _IN_PLACE:
            continue
        source = sources.get(new_place, old_place)
        if likeness >= 0.8 * likenesses[source, renames[source]]:
            contested.add(source)
    return {old_place: new_place for old_place, new_place in renames.items() if old_place not in contested}


def _is_variable(uses: _Uses) -> bool:
    """Whether a statement starts by assigning to the name. Then it lives on as a variable, or was one."""
    return _ASSIGNED in uses


def _overlap(one: _Uses, other: _Uses) -> float:
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _name_likeness(one: str, other: str) -> float:
    """It is 0 for names with little in common. `_` only marks a parameter as unused, so it fits any name."""
    one = one.strip("_")
    other = other.strip("_")
    if not one or not other:
        return _ENOUGH - _IN_PLACE
    if _words(one) <= _words(other) or _words(other) <= _words(one):
        return _ENOUGH - _IN_PLACE
    likeness = SequenceMatcher(None, one[:_LONGEST_NAME].lower(), other[:_LONGEST_NAME].lower()).ratio()
    return likeness / 2 if likeness >= 0.6 else 0


def _words(name: str) -> set[str]:
    return set(_BETWEEN_WORDS.sub(" ", name).lower().split())


def _uses(outline: Outline, names: set[str]) -> dict[str, _Uses]:
    uses = defaultdict[str, _Uses](Counter)
    for statement in outline.statements:
        tokens = ("", *statement, "")
        for left, token, right in zip(tokens, statement, tokens[2:], strict=False):
            if token not in names or left == ".":
                continue
            if right in ("=", ":=") and left not in ("(", ","):
                uses[token][_ASSIGNED] += 1
            else:
                uses[token].update([("left", left), ("right", right)])
    return uses
