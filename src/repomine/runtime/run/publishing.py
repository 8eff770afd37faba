"""Writes a run's tables and manifest, and moves them into its folder."""

import hashlib
import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from repomine.results import manifest
from repomine.results.makers import Makers
from repomine.runtime import machine
from repomine.runtime.run.outbox import Outbox
from repomine.runtime.run.run_folder import Folder
from repomine.workflow import plan as planning

_SHORT_RERUN = 0.25
"""Seconds. A run that ends sooner has probably found nothing new, and so writes no table."""


@contextmanager
def loading_the_writer(folder: Folder) -> Iterator[None]:
    """Load DuckDB while the workers mine. For most studies that takes as long as writing their tables."""

    def load() -> None:
        with suppress(Exception):  # `publish` will meet the same error, and report it.
            importlib.import_module("repomine.results.writer")

    loader = threading.Timer(_SHORT_RERUN if folder.ledger.get("written") else 0, load)
    loader.start()
    try:
        yield
    finally:
        loader.cancel()
        loader.join()


def publish(
    folder: Folder,
    plan: planning.Plan,
    outbox: Outbox,
    record: manifest.Manifest,
    makers: Makers,
    files: list[str],
    memory: int | None,
) -> None:
    """Write the tables, unless those in the folder hold these very rows already.

    `memory` is what the user allowed all slots together. They have ended, so the queries may use it.
    """
    ledger = folder.ledger
    format = record.run["format"]
    rows_digest = hashlib.sha256(repr((outbox.digest(), plan.tables)).encode()).hexdigest()
    written = ledger.get("written", {})
    has_same_rows = written.get("rows") == rows_digest
    # SQL can read files of the user's, which may have changed.
    has_queries = any(isinstance(table, planning.Derived) for table in plan.tables.values())
    folder.scratch.mkdir()
    if has_same_rows and not has_queries and written["format"] == format and folder.check(files):
        record.tables = msgspec.convert(written["tables"], dict[str, manifest.TableFile])
        new_files = []
    else:
        from repomine.results.writer import write_tables

        share = int(0.7 * machine.memory())  # DuckDB does not count all that it allocates.
        record.tables = write_tables(plan, outbox, format, folder.scratch, min(memory or share, share))
        new_files = [table.file for table in record.tables.values()]
        if plan.tables.keys() - record.tables.keys():  # No earlier file of a failed table may stay.
            has_same_rows = False
            rows_digest = ""
        ledger.set("written", {})
    for name, table in record.tables.items():
        table.made_by = makers.by_table.get(name, [])
    manifest.write(record, folder.scratch)
    folder.publish([*new_files, manifest.FILE], drop_others=not has_same_rows)
    ledger.set("written", {"rows": rows_digest, "format": format, "tables": record.tables})
    ledger.set("finished", True)
    ledger.commit()
