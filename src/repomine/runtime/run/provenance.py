"""Keeps rows that were made by different code, or from different inputs, out of one table.

`reuse` finds what differs. This module keeps its records in the ledger, and decides what follows:

| The folder's rows | What happens |
|---|---|
| rest on the same code and inputs | The run goes on with them. |
| were made by another build of repomine | All is mined again. A vanished repository keeps its rows. |
| rest on other code or inputs | The run is refused, unless the user has asked for `fresh` or `keep_rows`. |
"""

import os
import time
from collections.abc import Sequence, Set
from typing import Any

import msgspec
from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.formatting import count
from repomine.masking import masked_options
from repomine.results import manifest
from repomine.reuse.agreement import Agreement, InputReading, InputReport
from repomine.reuse.basis import Basis, Premise, States, have_changed
from repomine.reuse.code import fingerprint
from repomine.reuse.places import Places
from repomine.reuse.shelves import Shelf
from repomine.runtime.run import layouts
from repomine.runtime.run.run_folder import Folder
from repomine.workflow.plan import Plan

_FIRST_RELEASE = "0.1.0"
_MOST_INHERITED = 8


class WorkflowIdentity(msgspec.Struct):
    """A workflow, as one build of repomine sees it. The fingerprint cannot be compared across builds."""

    build: str = msgspec.field(name="release")
    fingerprint: str
    study: str | None
    options: dict[str, Any]
    """Secrets are masked."""
    tables: list[str]
    steps: int = 0


class Provenance:
    """Resumes the folder's last round, or starts the next. With `keep_rows`, a change is only recorded."""

    def __init__(
        self,
        folder: Folder,
        plan: Plan,
        identity: WorkflowIdentity,
        code: States,
        places: Places,
        fresh: bool,
        keep_rows: bool,
        recompute: Set[str],
    ) -> None:
        self._folder = folder
        self._places = places
        self._keep_rows = keep_rows
        if recompute and not fresh:
            fresh = not self._is_recomputing(recompute)
        earlier = None if fresh else self._earlier(identity)
        is_upgrade = earlier is not None and earlier.build != identity.build
        if earlier is None:
            goes_on = False
        elif is_upgrade:
            goes_on = self._upgrade(earlier, identity, plan)
        else:
            goes_on = self._compare(earlier, identity, plan, code)
        if not goes_on:
            folder.clear()
        self._ledger = ledger = folder.ledger
        if is_upgrade or not goes_on or ledger.get("finished"):
            ledger.set("finished", False)
            ledger.set("round", ledger.get("round", 0) + 1)
        if recompute and not goes_on:
            ledger.set("recomputed", dict.fromkeys(recompute, time.time_ns()))
            ledger.set("recomputing round", ledger.get("round"))
        self.recomputed: dict[str, int] = ledger.get("recomputed", {})
        """By task, the time from which its results count."""
        self.name: str = ledger.get("name") or os.urandom(8).hex()
        """Stands for these rows in the cache, where their tasks' results are kept."""
        self.salt: str = ledger.get("salt") or os.urandom(16).hex()
        ledger.set("name", self.name)
        ledger.set("salt", self.salt)
        ledger.set("workflow", identity)
        ledger.set("code", list(Basis.of(code, self.salt).states.items()))
        ledger.set("layouts", self._layouts() | {identity.build: layouts.of(plan)})
        ledger.commit()
        self.outputs = tuple(ledger.outputs())
        self.waived = frozenset(ledger.get("waived", [], list[tuple[Premise, str]]))
        self._agreement = Agreement(ledger.readings(), self.outputs)

    @property
    def earlier_inputs(self) -> tuple[Premise, ...]:
        return self._agreement.earlier_inputs

    @property
    def mixed(self) -> list[str]:
        return list(self._folder.ledger.get("mixed", []))

    def with_inheritance(self, shelves: dict[int, Shelf]) -> dict[int, Shelf]:
        """Let each task read the shelves that it had earlier in this folder, since their rows count here."""
        earlier = self._ledger.get("shelves", {}, dict[int, list[str]])
        keys = {}
        heirs = {}
        for node, shelf in shelves.items():
            inherited = [key for key in earlier.get(node, []) if key != shelf.key][:_MOST_INHERITED]
            heirs[node] = replace(shelf, inherited=tuple(inherited))
            if not shelf.is_passing:
                keys[node] = [shelf.key, *inherited]
        self._ledger.set("shelves", keys)
        return heirs

    def with_waivers(self, shelves: dict[int, Shelf], bases_so_far: set[bytes]) -> dict[int, Shelf]:
        """Tell kept tasks which bases count as holding. `bases_so_far` are to count from now on."""
        self.waive_answers({basis: [] for basis in bases_so_far})
        waived = frozenset(self._ledger.get("waived answers", [], list[bytes]))
        told = dict(shelves)
        for node, shelf in shelves.items():
            if shelf.keeping:
                keeping = replace(shelf.keeping, keeps_rows=self._keep_rows, waived=waived)
                told[node] = replace(shelf, keeping=keeping)
        return told

    def waive_answers(self, changes_by_basis: dict[bytes, list[str]]) -> None:
        earlier = self._ledger.get("waived answers", [], list[bytes])
        self._ledger.set("waived answers", sorted({*earlier, *changes_by_basis}))
        self._mix([change for changes in changes_by_basis.values() for change in changes])

    def judge(self, report: InputReport) -> None:
        """Record what a worker read, and stop the run if the rows so far were made with something else."""
        for output in report.outputs:
            if self._agreement.outputs.add(output):
                self._ledger.note_output(output)
        changed = self._agreement.changed(report)
        as_here = [
            premise._replace(name=os.fsencode(self._places.local(premise.text))) for premise in changed
        ]
        if changed and not self._keep_rows:
            where = "" if report.worker == "local" else f" on the worker {report.worker}"
            raise self._refusal(f"rows that were made with other inputs: {have_changed(as_here)}{where}")
        if changed:
            self._mix(as_here)
            self.waived |= {
                (premise, state) for premise in changed for state in self._agreement.states_of(premise)
            }
            self._ledger.set("waived", sorted(self.waived))
        for premise in report.states if report.read else changed:
            reading = InputReading(premise, report.worker, report.states[premise])
            self._agreement.accept(reading)
            self._ledger.note_reading(reading)

    def waivable(self) -> frozenset[tuple[Premise, str]]:
        """The states that count as unchanged. With `keep_rows`, so do all that the rows so far rest on."""
        if not self._keep_rows:
            return self.waived
        return self.waived | {(reading.premise, reading.state) for reading in self._ledger.readings()}

    def _is_recomputing(self, tasks: Set[str]) -> bool:
        """Whether a run that recomputes these was stopped. The same command then goes on with it."""
        ledger = self._folder.ledger
        is_under_way = ledger.get("recomputing round") == ledger.get("round") and not ledger.get("finished")
        return is_under_way and tasks <= ledger.get("recomputed", {}).keys()

    def _compare(self, earlier: WorkflowIdentity, now: WorkflowIdentity, plan: Plan, code: States) -> bool:
        """Whether the run goes on with the rows that this build of repomine has made."""
        ledger = self._folder.ledger
        stored = Basis(ledger.get("salt"), dict(ledger.get("code", [], list[tuple[Premise, str]])))
        changed = fingerprint.differences(stored, code)
        if not changed or not ledger.has_rows():
            return not changed
        rows_fit = earlier.steps == now.steps and self._layouts().get(now.build) == layouts.of(plan)
        if not (rows_fit and self._keep_rows):
            raise self._refusal(f"the results of another workflow: {have_changed(changed)}", rows_fit)
        self._mix(changed)
        return True

    def _upgrade(self, earlier: WorkflowIdentity, now: WorkflowIdentity, plan: Plan) -> bool:
        """Whether another build's rows stay, for the repositories that cannot be mined again."""
        ledger = self._folder.ledger
        difference = _difference_of_calls(earlier, now)
        if difference is None and earlier.build not in self._layouts():
            layout = layouts.inferred(plan, ledger.first_rows())
            if layout is None:
                difference = "its tables have other columns"
            else:
                ledger.set("layouts", self._layouts() | {earlier.build: layout})
        if difference and ledger.has_rows():
            raise self._refusal(f"the results of another workflow: {difference}", can_keep_rows=False)
        ledger.forget_premises()  # Everything is mined again, with the inputs as they are now.
        return difference is None

    def _refusal(self, holds: str, can_keep_rows: bool = True) -> UsageError:
        from repomine.reuse.slow.deposit import count_answers

        keep = "; --keep-rows (keep_rows=True) if that changes no row" if can_keep_rows else ""
        paid = "".join(
            f"It took {count(calls, 'kept call')} of {task}, which only --recompute {task} makes again. "
            for task, calls in count_answers(self._folder.path).items()
        )
        return UsageError(
            f"{self._folder.path} holds {holds}. {paid}"
            f"Add --fresh (fresh=True) to mine it all again{keep}; or choose another --out"
        )

    def _mix(self, changed: Sequence[Premise | str]) -> None:
        self._folder.ledger.set("mixed", sorted({*self.mixed, *map(str, changed)}))

    def _layouts(self) -> dict[str, layouts.Layout]:
        return dict(self._folder.ledger.get("layouts", {}, dict[str, layouts.Layout]))

    def _earlier(self, now: WorkflowIdentity) -> WorkflowIdentity | None:
        ledger = self._folder.ledger
        stored: WorkflowIdentity | None = ledger.get("workflow", None, WorkflowIdentity)
        digest = ledger.get("fingerprint")
        if stored or digest is None:
            return stored
        # In format 1 only a finished run said more than its fingerprint.
        if (self._folder.path / manifest.FILE).exists():
            record = manifest.read(self._folder.path)
            if record.fingerprint == digest:
                tables = [name for name in record.tables if name != "failures"]
                return WorkflowIdentity(_FIRST_RELEASE, digest, record.study, record.options, tables)
        return WorkflowIdentity(_FIRST_RELEASE, digest, now.study, now.options, [])


def _difference_of_calls(earlier: WorkflowIdentity, now: WorkflowIdentity) -> str | None:
    """A study's file may be given by another path, and a release may add tables to a built-in study."""
    if os.path.basename(earlier.study or "") != os.path.basename(now.study or ""):
        return f"it is of {earlier.study or 'a study that was run from Python'}"
    options = masked_options(earlier.options)
    names = sorted(options.keys() | now.options.keys())
    changed = [Premise.of("option", name) for name in names if options.get(name) != now.options.get(name)]
    if changed:
        return have_changed(changed)
    lacking = sorted(set(earlier.tables) - set(now.tables))
    return f"this one lacks its table {lacking[0]}" if lacking else None
