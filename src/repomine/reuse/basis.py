"""The record of what a result depends on, and the one test of whether it still holds.

A *premise* is one thing that a result rests on, such as a file or the `.mailmap`. Its *state* is a text that
differs whenever the thing does. A *basis* lists a result's premises with the states that they had. The result
holds for as long as each premise is found in that state.

States are salted before they are stored or sent, since an option or a variable may hold a password.
"""

import hmac
import os
from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from repomine.model.pin_facts import FactKind

CodeKind = Literal["workflow", "python", "steps", "definition", "settings", "option", "task", "columns"]
InputKind = Literal[
    "file", "folder", "presence", "pattern", "path pattern", "contents", "variable", "program", "library"
]

ABSENT = ""
"""The state of what is not there, salted or not."""

_WORDS = {
    "workflow": "the workflow's code or options",
    "definition": "the definition of {}",
    "task": "its code or what it is given",
    "columns": "the type of its rows",
    "person": "what .mailmap says of an author",
    "ignored": ".git-blame-ignore-revs",
    "attributes": ".gitattributes",
    "python": "the version of Python",
    "steps": "the choice of steps",
    "settings": "what the task {} is given or declared with",
    "option": "the option {}",
    "presence": "the presence of {}",
    "pattern": "the list of files that match {}",
    "path pattern": "the list of files that match {}",
    "contents": "the input {}",
    "variable": "the environment variable {}",
}
_MOST_NAMED = 5


class Premise(NamedTuple):
    kind: CodeKind | InputKind | FactKind
    name: bytes = b""
    """Bytes, because a path or a person's name need not be valid text."""

    @classmethod
    def of(cls, kind: CodeKind | InputKind, name: str) -> "Premise":
        return cls(kind, os.fsencode(name))

    @property
    def text(self) -> str:
        return os.fsdecode(self.name)

    def __str__(self) -> str:
        words = _WORDS.get(self.kind, f"the {self.kind} {{}}")
        return words.format(self.name.decode(errors="backslashreplace"))


States = dict[Premise, str]
Waived = Container[tuple[Premise, str]]
"""Salted states that count as unchanged, because the user said so with `--keep-rows`."""


class Basis(Struct, frozen=True, array_like=True):
    salt: str
    states: States
    """They are salted."""

    @classmethod
    def of(cls, states: Mapping[Premise, str], salt: str) -> "Basis":
        return cls(salt, {premise: salted(state, salt) for premise, state in states.items()})

    def changed(self, state_of: Callable[[Premise], str], waived: Waived = ()) -> list[Premise]:
        """The premises that `state_of` now finds in another state. With none, the result holds."""
        return [
            premise
            for premise, state in self.states.items()
            if (premise, state) not in waived and salted(state_of(premise), self.salt) != state
        ]

    def holds(self, state_of: Callable[[Premise], str], waived: Waived = ()) -> bool:
        return not self.changed(state_of, waived)


def joined(bases: Sequence[Basis]) -> Basis | None:
    """The basis of several results together. None if they disagree, and so cannot all hold."""
    salt = bases[0].salt
    states: States = {}
    for basis in bases:
        if basis.salt != salt:
            return None
        for premise, state in basis.states.items():
            if states.setdefault(premise, state) != state:
                return None
    return Basis(salt, states)


@lru_cache(8)  # Each job salts the same few.
def salted(state: str, salt: str) -> str:
    if state == ABSENT:
        return ABSENT
    return hmac.digest(salt.encode(), state.encode(errors="backslashreplace"), "sha256")[:16].hex()


def have_changed(premises: Sequence[Premise | str]) -> str:
    """Such as `the file a.txt and the option since have changed`."""
    names = [str(premise) for premise in premises[:_MOST_NAMED]]
    if len(premises) > _MOST_NAMED:
        names.append(f"{len(premises) - _MOST_NAMED:,} more")
    if len(names) == 1:
        return f"{names[0]} has changed"
    return f"{', '.join(names[:-1])} and {names[-1]} have changed"
