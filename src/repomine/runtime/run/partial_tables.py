"""Makes tables of the repositories that an unfinished run has finished.

It works on a copy of the ledger, in a temporary folder, with the outbox and the writer that the run will use
itself. So a finished repository has the rows that it will have in the end, and the run's folder is only read.

Three kinds of row depend on other repositories too:

- An aggregate's group that spans repositories is given over the finished ones, and is marked `incomplete`.
- A query's row is dropped if its `repo` is null or unfinished. It is a total, or tells of rows that are yet
  to come.
- Any other row of a query stays. Nobody can tell what SQL combines, so its table is named as provisional.

The queries come from the folder, for which nobody vouches. So they can reach no file but the temporary ones.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import msgspec

from repomine.errors import UsageError
from repomine.execution.output import FailureRow
from repomine.results import manifest, workflow_record
from repomine.results.tables import Results
from repomine.results.unfinished import Unfinished
from repomine.results.writer import write_tables
from repomine.runtime import machine
from repomine.runtime.run import live_copy, prospect
from repomine.runtime.run.ledger import Ledger
from repomine.runtime.run.outbox import Outbox
from repomine.runtime.run.prospect import Prospect
from repomine.runtime.run.run_folder import LEDGER, remove_at_exit
from repomine.workflow import steps
from repomine.workflow.columns import Origin
from repomine.workflow.plan import Derived, Plan

_SHARE_OF_MEMORY = 0.25
"""The run needs the rest."""
_OF_FINISHED = (
    """FROM given WHERE repo::VARCHAR NOT IN (SELECT unnest(from_json(?, '["VARCHAR"]'))) AND repo NOT NULL"""
)
_ALL_INCOMPLETE = "SELECT * REPLACE (true AS incomplete) FROM given"


class _FinishedRows:
    """For the writer: the rows of the `finished` repositories, and the failures of all that are `begun`."""

    def __init__(self, plan: Plan, finished: Outbox, begun: Outbox) -> None:
        self._plan = plan
        self._finished = finished
        self._begun = begun

    def pieces(self, stream: int) -> Iterator[bytes]:
        return self._finished.pieces(stream)

    def gaps(self) -> Iterator[tuple[int, Origin]]:
        yield from self._finished.gaps()
        for node, parent in enumerate(self._plan.parents):
            if parent is None:  # Some repository is lacking, and it is none of those that have rows.
                yield from self._plan.gaps(node, Origin(""))

    def failures(self) -> Iterator[FailureRow]:
        return self._begun.failures()


def partial_results(folder: Path, is_going: bool) -> Results:
    scratch = Path(tempfile.mkdtemp(prefix="repomine-"))
    tables = scratch / "tables"
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as copies:
            copy = Path(copies, LEDGER.name)
            live_copy.copy(folder / LEDGER, copy)
            with closing(Ledger(copy)) as ledger:
                unfinished = _write(ledger, tables, is_going)
    except BaseException as error:
        shutil.rmtree(scratch, ignore_errors=True)
        if isinstance(error, OSError | sqlite3.Error | duckdb.Error | msgspec.MsgspecError | LookupError):
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot read the unfinished run in {folder}: {cause}") from None
        raise
    remove_at_exit(scratch)
    results = Results(tables)
    results.path = folder
    results.unfinished = unfinished
    return results


def _write(ledger: Ledger, folder: Path, is_going: bool) -> Unfinished:
    """The tables, the manifest and the record of the workflow."""
    run: Prospect | None = ledger.get(prospect.FACT, None, Prospect)
    if run is None:
        raise LookupError("it is only starting anew, or was stopped at that moment")
    plan = run.outline.plan()
    participants = ledger.participants()
    # A repository can be in several stages, and each must be finished.
    unfinished = {repo.key: repo.name for repo in participants if not repo.is_finished}
    begun_repos = [ledger.repo(repo.id) for repo in participants if repo.is_begun]
    finished_repos = [repo for repo in begun_repos if repo.source.key not in unfinished]
    finished = Outbox(plan, ledger, finished_repos, {}, run.build)
    begun = Outbox(plan, ledger, begun_repos, {}, run.build)
    provisional = [name for name, table in plan.tables.items() if _may_span_repositories(plan, table)]
    for name, table in plan.tables.items():
        if isinstance(table, Derived):
            plan.tables[name] = _narrowed(table, run.query_columns[name], list(unfinished.values()))

    folder.mkdir()
    memory = int(_SHARE_OF_MEMORY * machine.memory())
    tables = write_tables(plan, _FinishedRows(plan, finished, begun), "parquet", folder, memory, sealed=True)
    for leftover in set(os.listdir(folder)) - {table.file for table in tables.values()}:
        if (folder / leftover).is_file():
            (folder / leftover).unlink()
    for name, written in tables.items():
        written.made_by = run.makers.get(name, [])
    record = msgspec.structs.replace(
        run.manifest,
        finished=datetime.now(UTC),
        mixed=ledger.get("mixed", []),
        tables=tables,
        repositories=finished.repositories(),
    )
    manifest.write(record, folder)
    workflow_record.write(begun.workflow(run.lines, record.finished), folder)
    failed = {
        name: "its SQL reads a file, or fails on the rows so far"
        for name in plan.tables
        if name not in tables
    }
    return Unfinished(
        is_going=is_going,
        finished=len(record.repositories),
        total=max(run.listed, len({repo.key for repo in participants})),
        may_grow=run.may_grow,
        provisional=[name for name in provisional if name in tables],
        left_out=run.outline.left_out | failed,
    )


def _may_span_repositories(plan: Plan, table: int | Derived) -> bool:
    if isinstance(table, Derived):
        return True
    step = plan.nodes[table].step
    return isinstance(step, steps.GroupBy) and "repo" not in step.by


def _narrowed(query: Derived, columns: list[str], unfinished: list[str]) -> Derived:
    if "repo" in columns:
        return Derived(_OF_FINISHED, (msgspec.json.encode(unfinished).decode(),), {"given": query})
    if "incomplete" in columns:
        return Derived(_ALL_INCOMPLETE, (), {"given": query})
    return query
