"""`repomine query`."""

import argparse
import os
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.cli import answers
from repomine.formatting import count, printable
from repomine.results import formats
from repomine.results.tables import Results
from repomine.runtime.run.loading import open_results
from repomine.workflow.columns import quote

if TYPE_CHECKING:
    import duckdb


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.usage = "repomine query DIR... [SQL] [options]"
    parser.add_argument(
        "words",
        metavar="DIR... [SQL]",
        nargs="+",
        help="the folders of runs, then a query in DuckDB's dialect; without one, list the tables",
    )
    parser.add_argument(
        "--partial",
        action="store_true",
        help="while a folder is being updated, read what the update has finished, and not the earlier tables",
    )
    answers.add_arguments(parser)
    parsed = parser.parse_intermixed_args(argv)
    folders = parsed.words
    query = ""
    if len(folders) > 1 and not os.path.isdir(folders[-1]):
        query = answers.checked(folders.pop())
    runs = _by_name(folders, parsed.partial)
    for results in runs.values():
        if results.unfinished:
            print(printable(f"{results.path}: {results.unfinished}"), file=sys.stderr)
    if not query:
        for schema, results in runs.items():
            for name, table in results.manifest.tables.items():
                lead = f"{schema}." if len(runs) > 1 else ""
                print(printable(f"{lead}{name} ({count(table.rows, 'row')}): {', '.join(table.columns)}"))
        return 0
    with closing(formats.connect()) as db:
        with answers.mistakes(""):
            hint = _add_views(db, runs)
        with answers.mistakes(hint):
            answers.show(db, query, parsed)
    return 0


def _by_name(folders: list[str], partial: bool) -> dict[str, Results]:
    """A run goes by its folder's name, or by the path as typed where two folders have one name."""
    by_real_path = {os.path.realpath(os.path.expanduser(folder)): folder for folder in folders}
    paths = [os.path.normpath(folder) for folder in by_real_path.values()]
    names = [os.path.basename(os.path.abspath(path)) for path in paths]
    uses = Counter(name.lower() for name in names)
    runs = {}
    for name, path in zip(names, paths, strict=True):
        is_unique = uses[name.lower()] == 1
        runs[printable(name if is_unique else path)] = open_results(Path(path), partial)
    return runs


def _add_views(db: "duckdb.DuckDBPyConnection", runs: dict[str, Results]) -> str:
    """Each table as `run.table`, and under its own name where that has one meaning. Says what there is."""
    if len(runs) == 1:
        (only,) = runs.values()
        only.add_views(db, {quote(name): name for name in only.manifest.tables})
        return f"The tables are: {', '.join(only.manifest.tables)}"
    holders: dict[str, list[str]] = {}
    for schema, results in runs.items():
        db.execute(f"CREATE SCHEMA IF NOT EXISTS memory.{quote(schema)}")
        results.add_views(db, {_qualified(schema, name): name for name in results.manifest.tables})
        for name in results.manifest.tables:
            holders.setdefault(name.lower(), []).append(schema)
    plain = []
    notes = []
    for name, schemas in holders.items():
        reason = _why_apart(name, [runs[schema] for schema in schemas])
        if reason:
            as_typed = (schema if schema.isidentifier() else quote(schema) for schema in schemas)
            choices = " or ".join(f"{schema}.{name}" for schema in as_typed)
            notes.append(f"{name} is in several runs, which {reason}: write {choices}")
        else:
            union = " UNION ALL BY NAME ".join(f"FROM {_qualified(schema, name)}" for schema in schemas)
            db.execute(f"CREATE TEMP VIEW {quote(name)} AS {union}")
            plain.append(name)
    return "\n".join([f"The tables are: {', '.join(plain)}", *notes])


def _qualified(schema: str, table: str) -> str:
    return f"memory.{quote(schema)}.{quote(table)}"


def _why_apart(table: str, runs: list[Results]) -> str | None:
    """One table never mixes rows of different code, and counts no repository twice."""
    if len(runs) == 1 or table == "failures":
        return None
    if len({(run.manifest.fingerprint, repr(run.manifest.options)) for run in runs}) > 1:
        return "differ in their study, options or release"
    repos = [repo.name for run in runs for repo in run.manifest.repositories]
    if len(set(repos)) < len(repos):
        return "share a repository"
    for run in runs:
        for name, entry in run.manifest.tables.items():
            if name.lower() == table and "repo" not in entry.columns:
                return "each sum up their own repositories"
    return None
