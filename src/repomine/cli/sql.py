"""`repomine sql`: mines the tables that a query names, and prints its answer."""

import argparse
import copy
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from repomine.cli import answers, flags, mining
from repomine.errors import RunError, UsageError
from repomine.formatting import count, printable
from repomine.results import formats
from repomine.results.named_tables import TableReference, references
from repomine.results.tables import Results
from repomine.sources.notes import silenced
from repomine.studies import BUILT_IN, Study
from repomine.workflow import plan, streams
from repomine.workflow.columns import quote

_HINT = (
    f"The tables are: {', '.join(BUILT_IN)} and failures. "
    "Write a study's other tables as in files.coupling; `repomine studies` lists them."
)
_FAILURES = TableReference("", "failures")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.usage = "repomine sql QUERY SOURCE... [options] [the options of the studies that it names]"
    parser.epilog = _HINT
    parser.add_argument("sql", metavar="QUERY", help="a SELECT in DuckDB's dialect")
    parser.add_argument("--out", metavar="DIR", help="keep the mined tables here (default: keep none)")
    answers.add_arguments(parser)
    mining.add_arguments(parser)
    # The query decides which flags there are, so it is read first.
    flags.add(first := copy.deepcopy(parser), "most studies", Study("commits").flags)
    query = answers.checked(first.parse_known_intermixed_args(argv)[0].sql)
    with answers.mistakes(_HINT):
        named = [it for it in references(query) if (it.schema or it.table) in BUILT_IN]
    if not named:
        _check(query, {}, {})
        raise UsageError(f"the query names no table to mine. {_HINT}")
    studies = {name: Study(name) for name in sorted({it.schema or it.table for it in named})}
    every_flag = {flag.name: flag for study in studies.values() for flag in study.flags}.values()
    flags.add(parser, ", ".join(studies), every_flag)
    parsed = parser.parse_intermixed_args(argv)
    tables, views = _tables(named, studies, parsed)
    _check(query, tables, views)
    options = flags.given(parsed, every_flag)
    for flag in every_flag:
        others = [it.name for it in studies.values() if flag.name not in (own.name for own in it.flags)]
        if flag.name in options and others and not parsed.quiet:
            print(f"{flag.spelling} does not apply to {', '.join(others)}.", file=sys.stderr)
    results = mining.mine(parsed, tables, parsed.out, options=options)
    if parsed.quiet and (failure := next(iter(results.failures), None)):  # The summary would have told.
        told = f"{count(len(results.failures), 'failure')}, such as {failure['repo']}: {failure['reason']}"
        print(printable(f"repomine: the answer may be incomplete: {told}"), file=sys.stderr)
    try:
        _answer(query, results, views, parsed)
        return 1 if results.failures_to_retry else 0
    finally:
        if parsed.out is None:
            shutil.rmtree(results.path)


def _tables(
    named: list[TableReference], studies: dict[str, Study], parsed: argparse.Namespace
) -> tuple[dict[str, Any], dict[TableReference, str]]:
    """The tables to mine, by their names in the run's folder, and the name that each reference leads to."""
    repos, tables, views = streams.repos(*parsed.sources), {}, {}
    for name, study in studies.items():
        own = [it for it in named if name == (it.schema or it.table)]
        values = flags.given(parsed, study.flags)
        with silenced(parsed.quiet):
            offered = study.tables(repos, values)
        for flag in filter(flags.is_switch, study.flags):  # Some tables come only with a switch.
            if missing := {it.table for it in own if it.schema} - offered.keys():
                with silenced(True):
                    more = study.tables(repos, values | {flag.name: True})
                if missing & more.keys():
                    values[flag.name], offered = True, more
        main = name if name in offered else next(iter(offered))
        for reference in own:
            if (table := reference.table if reference.schema else main) not in offered:
                raise UsageError(f"{name} has no table {table!r}; it has {', '.join(offered)}")
            views[reference] = name if table == main else f"{name}_{table}"
            tables[views[reference]] = offered[table]
    return dict(sorted(tables.items())), views


class _NoRows:
    def pieces(self, stream: int) -> Iterator[Any]:
        return iter(())

    def gaps(self) -> Iterator[Any]:
        return iter(())

    failures = gaps


def _check(query: str, tables: streams.Tables, views: dict[TableReference, str]) -> None:
    """Run the query on empty tables, so that a mistake shows before anything is fetched."""
    from repomine.results.writer import write_tables

    with tempfile.TemporaryDirectory(prefix="repomine-") as scratch, closing(formats.connect()) as db:
        planned = plan.make(tables)[0] if tables else plan.Plan()
        empty = write_tables(planned, _NoRows(), "parquet", Path(scratch), 0)
        for reference, name in (views | {_FAILURES: "failures"}).items():
            db.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(reference.schema or 'main')}")
            rows = formats.from_file(Path(scratch, empty[name].file), empty[name].columns)
            db.execute(f"CREATE VIEW {reference.sql} AS {rows}")
        with answers.mistakes(_HINT):
            db.execute(query)


def _answer(
    query: str, results: Results, views: dict[TableReference, str], parsed: argparse.Namespace
) -> None:
    with closing(formats.connect()) as db, answers.mistakes(_HINT):
        for reference, name in (views | {_FAILURES: "failures"}).items():
            if name not in results.manifest.tables:
                raise RunError(f"there is no answer, since the table {name} could not be made")
            db.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(reference.schema or 'main')}")
            results.add_views(db, {reference.sql: name})
        answers.show(db, query, parsed)
