"""What slots and the run's desk tell each other."""

from typing import NamedTuple

from msgspec import Struct


class Answer(NamedTuple):
    item: bytes
    """A digest of what the task was given."""
    basis: bytes
    value: bytes
    time: int = 0
    """When the desk got it, in nanoseconds since 1970."""


class Slot(NamedTuple):
    worker: str
    name: str


class ToDesk(Struct):
    slot: Slot


class Ask(ToDesk):
    """For the stored answers. With `for_turn`, the reply waits until this slot alone may make the call."""

    ticket: int
    node: int
    items: list[bytes]
    for_turn: bool


class Settle(ToDesk):
    """Says what became of some items, and ends the turn if there was one."""

    ticket: int | None
    node: int
    new: list[Answer] = []
    used: list[Answer] = []
    outdated: dict[bytes, list[str]] = {}
    """The items that would have to be asked again, each with what has changed."""
    waived: dict[bytes, list[str]] = {}
    """The ids of the bases that held only through `--keep-rows`, each with what has changed."""


class HangUp(ToDesk):
    """The slot has ended, and so have its turns."""


class DeskReply(Struct):
    slot: Slot
    ticket: int
    is_turn: bool
    found: list[Answer]
    may_call: bool
    """False once the run is going to stop, and only counts."""
