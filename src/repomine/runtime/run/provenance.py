"""Keeps rows that were made by different code, or from different inputs, out of one table."""

import os
from collections import defaultdict
from typing import Any

import msgspec

from repomine import __version__
from repomine.errors import UsageError
from repomine.execution import inputs
from repomine.results import manifest
from repomine.runtime.protocol import Inputs
from repomine.runtime.run import layouts
from repomine.runtime.run.folder import Folder
from repomine.workflow.plan import Plan

_NAMED = 5


class WorkflowIdentity(msgspec.Struct):
    """A workflow, as one release sees it. The fingerprint cannot be compared across releases."""

    release: str
    fingerprint: str
    study: str | None
    options: dict[str, Any]
    tables: list[str]
    steps: int = 0


class Provenance:
    """Resumes the folder's last round, or starts the next. With `keep_rows`, a change is only recorded."""

    def __init__(
        self, folder: Folder, plan: Plan, identity: WorkflowIdentity, fresh: bool, keep_rows: bool
    ) -> None:
        self._folder, self._ledger, self._keep_rows = folder, folder.ledger, keep_rows
        ledger, earlier, layout = folder.ledger, self._earlier(identity), layouts.of(plan)
        stored = msgspec.convert(ledger.get("layouts", {}), dict[str, layouts.Layout])
        upgraded = earlier is not None and earlier.release != __version__
        if earlier is None or fresh:
            same = False
        elif upgraded:
            same = _is_same_call(earlier, identity)
            if same and earlier.release not in stored:
                if (found := layouts.inferred(plan, ledger.first_rows())) is not None:
                    stored[earlier.release] = found
                same = found is not None
        else:
            same = earlier.fingerprint == identity.fingerprint
        if earlier and not (same or fresh) and ledger.has_rows():
            alike = not upgraded and earlier.steps == identity.steps and stored[__version__] == layout
            if not (alike and keep_rows):
                keep = "; --keep-rows (keep_rows=True) if the difference changes no row" * alike
                raise UsageError(
                    f"{folder.path} holds the results of another workflow: its code or its options differ. "
                    f"Add --fresh (fresh=True) to replace them{keep}; or choose another --out"
                )
            self._mix(["the workflow's code or options"])
        elif not same:
            folder.clear()
            stored = {}
        if upgraded:  # Everything is mined again, with the inputs as they are now.
            ledger.forget_inputs()
            ledger.set("mixed", [])
        if upgraded or not stored or ledger.get("finished"):
            ledger.set("finished", False)
            ledger.set("round", ledger.get("round", 0) + 1)
        self.name: str = (not upgraded and ledger.get("name")) or os.urandom(8).hex()
        """Stands for these rows in the cache, where their tasks' results are kept."""
        self.salt: str = ledger.get("salt") or os.urandom(16).hex()
        for name, fact in (
            ("workflow", identity),
            ("layouts", stored | {__version__: layout}),
            ("salt", self.salt),
            ("name", self.name),
        ):
            ledger.set(name, fact)
        ledger.commit()
        self._written = {name for name, _, state in ledger.inputs() if state is None}
        self._states: dict[str, dict[str, str]] = defaultdict(dict)
        for name, worker, state in ledger.inputs():
            if state is not None and name not in self._written:
                self._states[name][worker] = state
        self._confirmed: set[str] = set()
        self._before = {name: set(states.values()) for name, states in self._states.items()}

    @property
    def recorded(self) -> tuple[str, ...]:
        """The inputs of the rows from earlier invocations."""
        return tuple(self._before)

    @property
    def mixed(self) -> list[str]:
        return list(self._ledger.get("mixed", []))

    def judge(self, found: Inputs) -> None:
        """Record what a worker read, and stop the run if the rows so far were made with something else."""
        for name in set(found.written) - self._written:
            self._written.add(name)
            self._ledger.note_input(name, "", None)
        states = {name: state for name, state in found.states.items() if name not in self._written}
        changed = [name for name, state in states.items() if self._has_changed(name, state, found)]
        if changed and not self._keep_rows:
            names = ", ".join(map(inputs.shown, changed[:_NAMED]))
            more = f" and {len(changed) - _NAMED:,} more" * (len(changed) > _NAMED)
            where = f" on the worker {found.worker}" * (found.worker != "local")
            raise UsageError(
                f"{self._folder.path} holds rows that were made with other inputs: {names}{more} "
                f"{'have' if changed[1:] else 'has'} changed{where}. Add --fresh (fresh=True) to mine "
                "it all again; --keep-rows (keep_rows=True) if that changes no row; or choose another --out"
            )
        self._mix([inputs.shown(name) for name in changed])
        for name in states if found.read else changed:
            self._states[name][found.worker] = states[name]
            self._ledger.note_input(name, found.worker, states[name])

    def _has_changed(self, name: str, state: str, found: Inputs) -> bool:
        """Each machine is held to what it read itself. A new one must agree with some earlier one."""
        if (own := self._states[name].get(found.worker)) is not None:
            if state == own:
                self._confirmed.add(name)
            return state != own
        known = self._before.get(name, {state})
        # While an earlier machine still has its value, another value is that machine's own, not an edit.
        if name.startswith("variable ") and (not found.read or name in self._confirmed or len(known) > 1):
            return False
        return state not in known and (found.read or state != inputs.ABSENT)

    def _mix(self, changes: list[str]) -> None:
        if changes:
            self._ledger.set("mixed", sorted({*self.mixed, *changes}))

    def _earlier(self, now: WorkflowIdentity) -> WorkflowIdentity | None:
        if (stored := self._ledger.get("workflow")) is not None:
            return msgspec.convert(stored, WorkflowIdentity)
        if (fingerprint := self._ledger.get("fingerprint")) is None:
            return None
        # In format 1 only a finished run said more than its fingerprint.
        if (self._folder.path / manifest.FILE).exists():
            record = manifest.read(self._folder.path)
            if record.fingerprint == fingerprint:
                tables = [name for name in record.tables if name != "failures"]
                return WorkflowIdentity("0.1.0", fingerprint, record.study, record.options, tables)
        return WorkflowIdentity("0.1.0", fingerprint, now.study, now.options, [])


def _is_same_call(earlier: WorkflowIdentity, now: WorkflowIdentity) -> bool:
    """A study's file may be given by another path, and a release may add tables to a built-in study."""
    studies = {it.study and os.path.basename(it.study) for it in (earlier, now)}
    return len(studies) == 1 and earlier.options == now.options and {*earlier.tables} <= {*now.tables}
