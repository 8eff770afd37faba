"""Remembers which study gave each table, from the call of the study until the manifest is written.

A table is known by its identity, so it keeps its study under any name. Whatever is made of it, by a further
step or by SQL, is a new table, and the study's page would not be true of that.
"""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from repomine.results.manifest import Maker


class Drawer(Protocol):
    """What a run and a report need of a study."""

    name: str
    files_read: list[str]

    @property
    def source(self) -> Path: ...
    @property
    def is_built_in(self) -> bool: ...
    @property
    def has_page(self) -> bool: ...
    @property
    def source_options(self) -> Sequence[str]: ...
    def draw(self, report: Any) -> None: ...


@dataclass(eq=False)
class StudyCall:
    study: Drawer
    inputs: tuple[Any, ...]
    """Where these are equal, two calls of a study count as one."""
    number: int = 0
    """Among the run's calls of studies of that name."""
    choice: dict[str, Any] = field(default_factory=dict)
    """As in `Maker`."""


class _Gift(NamedTuple):
    call: StudyCall
    table: str


_gifts: dict[int, list[_Gift]] = {}
"""By the identity of a table that is still in use: the calls that gave it, from the inside out."""


def remember(call: StudyCall, tables: Mapping[str, Any]) -> None:
    for name, table in tables.items():
        if id(table) not in _gifts:
            weakref.finalize(table, _gifts.pop, id(table))
            _gifts[id(table)] = []
        _gifts[id(table)].append(_Gift(call, name))


class Makers:
    """The studies behind the tables of one run."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        self.calls: list[StudyCall] = []
        self.by_table = {
            name: [self._maker(gift) for gift in _gifts.get(id(table), ())] for name, table in tables.items()
        }

    @property
    def have_own_page(self) -> bool:
        return any(call.study.has_page for call in self.calls if not call.study.is_built_in)

    def _maker(self, gift: _Gift) -> Maker:
        study = gift.call.study
        return Maker(
            study=study.name,
            table=gift.table,
            built_in=study.is_built_in,
            call=self._number(gift.call),
            has_page=study.is_built_in or study.has_page,
            choice=gift.call.choice,
        )

    def _number(self, call: StudyCall) -> int:
        namesakes = [known for known in self.calls if known.study.name == call.study.name]
        for known in namesakes:
            if known.inputs == call.inputs:
                return known.number
        self.calls.append(StudyCall(call.study, call.inputs, number=len(namesakes)))
        return len(namesakes)
