"""Reads the accepted rows and the failures out of the ledger, in their fixed order."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from repomine.results.manifest import Repository
from repomine.runtime.ledger import Entry, Ledger, Mine
from repomine.workflow import output
from repomine.workflow.columns import Origin
from repomine.workflow.output import Flaw
from repomine.workflow.plan import Plan
from repomine.workflow.runner import Range


class Outbox:
    def __init__(
        self, plan: Plan, ledger: Ledger, mines: Iterable[Mine], search_errors: dict[str, str]
    ) -> None:
        self._plan, self._ledger, self._search_errors = plan, ledger, search_errors
        ordered = sorted(mines, key=lambda mine: (mine.source.name, mine.stage, mine.source.key))
        self._jobs = [(mine, job) for mine in ordered for job in ledger.jobs(mine.id)]

    def digest(self) -> str:
        """Changes whenever a row does."""
        state = [(job.id, job.attempt, job.given_up) for _, job in self._jobs], self._search_errors
        return hashlib.sha256(repr(state).encode()).hexdigest()

    def repositories(self) -> list[Repository]:
        listed: dict[str, Repository] = {}
        for mine, job in self._jobs:
            fanned_out = self._plan.parents[mine.stage] is not None
            source, pin = mine.source, mine.pin or {}
            if not job.position and (source.key not in listed or not fanned_out):
                listed[source.key] = Repository(
                    source.name, source.location, pin.get("HEAD"), pin, fanned_out
                )
        return list(listed.values())

    def pieces(self, stream: int) -> Iterator[bytes]:
        for _, job in self._jobs:
            yield from self._ledger.pieces(job.id, stream)

    def gaps(self) -> Iterator[tuple[int, Origin]]:
        yield from output.read(self.pieces(output.GAPS), tuple[int, Any])
        for mine, job in self._jobs:
            if job.attempt is None:  # Given up, or left by a stopped run whose repository has vanished.
                step = mine.stage if job.walk is None else job.walk
                yield from self._plan.gaps(step, (mine.source.name, None, None, None, None))
        for root in (node for node, parent in enumerate(self._plan.parents) if parent is None):
            if self._search_errors:
                yield from self._plan.gaps(root, ("", None, None, None, None))

    def failures(self) -> Iterator[Flaw]:
        for search, reason in self._search_errors.items():
            yield Flaw(None, None, None, "search", f"{search}: {reason}")
        for _, jobs in groupby(self._jobs, lambda pair: pair[0].source.name):
            first: dict[Any, Flaw] = {}
            for mine, job in jobs:
                for flaw in self._flaws(mine, job):
                    key = flaw.step, flaw.path or "", flaw.blob or flaw.commit or "", flaw.reason
                    # The order of different steps' flaws depends on how the work was split.
                    if key not in first or flaw.node < first[key].node:
                        first[key] = flaw
            yield from (first[key] for key in sorted(first))

    def _flaws(self, mine: Mine, job: Entry) -> Iterator[Flaw]:
        if job.failures:
            yield from output.read(self._ledger.pieces(job.id, output.FAILURES), Flaw)
        if job.given_up is None:
            return
        kept = " (its rows are those of an earlier run)" if job.attempt else ""
        if job.walk is None:
            yield Flaw(mine.source.name, None, None, "repository", job.given_up + kept)
            return
        units = next(output.read([self._ledger.range(job.id) or b""], Range)).units
        for commit in dict.fromkeys(unit[0] for unit in units):
            yield Flaw(mine.source.name, commit, None, self._plan.name(job.walk), job.given_up + kept)
