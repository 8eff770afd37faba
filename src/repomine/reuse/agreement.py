"""Sees to it that all the rows of one run rest on the same inputs.

Workers report each input that their tasks read, and as they join they report how they find those of the
earlier rows. Each machine is held to what it read itself, since a variable or a program may rightly differ
from one to the next. A machine with a new name must agree with one of the earlier ones.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from repomine.reuse.basis import ABSENT, Premise, States
from repomine.reuse.inputs.outputs import Outputs


class InputReport(Struct):
    worker: str
    states: States
    """They are salted."""
    outputs: list[Premise]
    read: bool = True
    """False where the worker only looked, as it joined."""


class InputReading(NamedTuple):
    premise: Premise
    worker: str
    state: str


class Agreement:
    def __init__(self, readings: Iterable[InputReading], outputs: Iterable[Premise]) -> None:
        self.outputs = Outputs(outputs)
        self._states: dict[Premise, dict[str, str]] = defaultdict(dict)
        """By worker."""
        for premise, worker, state in readings:
            if not self.outputs.affect(premise):
                self._states[premise][worker] = state
        self._earlier = {premise: set(states.values()) for premise, states in self._states.items()}
        self._confirmed: set[Premise] = set()

    @property
    def earlier_inputs(self) -> tuple[Premise, ...]:
        """Those of the rows from earlier invocations."""
        return tuple(self._earlier)

    def changed(self, report: InputReport) -> list[Premise]:
        return [
            premise
            for premise, state in report.states.items()
            if not self.outputs.affect(premise) and self._has_changed(premise, state, report)
        ]

    def states_of(self, premise: Premise) -> set[str]:
        """All in which the rows so far have found an input."""
        return set(self._states[premise].values())

    def accept(self, reading: InputReading) -> None:
        self._states[reading.premise][reading.worker] = reading.state

    def _has_changed(self, premise: Premise, state: str, report: InputReport) -> bool:
        own = self._states[premise].get(report.worker)
        if own is not None:
            if state == own:
                self._confirmed.add(premise)
            return state != own
        known = self._earlier.get(premise, {state})
        # While an earlier machine still has its value, another value is that machine's own, not an edit.
        may_be_its_own = not report.read or premise in self._confirmed or len(known) > 1
        if premise.kind == "variable" and may_be_its_own:
            return False
        return state not in known and (report.read or state != ABSENT)
