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
from repomine.studies import BUILT_IN, Study, flags_of_fields
from repomine.workflow import listed, plan, streams
from repomine.workflow.columns import quote
from repomine.workflow.options import CommitOptions

_HINT = (
    f"The tables are: {', '.join(BUILT_IN)} and failures. "
    "Write a study's other tables as in files.coupling; `repomine studies` lists them."
)
_FAILURES = TableReference("", "failures")
_LISTED = TableReference("", listed.NAME)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.usage = "repomine sql QUERY SOURCE... [options] [the options of the studies that it names]"
    parser.epilog = _HINT
    parser.add_argument("sql", metavar="QUERY", help="a SELECT in DuckDB's dialect")
    parser.add_argument("--out", metavar="DIR", help="keep the mined tables here (default: keep none)")
    answers.add_arguments(parser)
    mining.add_arguments(parser)
    mining.add_commits(parser)
    # The query decides which flags there are, so it is read first.
    first_parser = copy.deepcopy(parser)
    flags.add(first_parser, "most studies", flags_of_fields(CommitOptions))
    known, _ = first_parser.parse_known_intermixed_args(argv)
    query = answers.checked(known.sql)
    with answers.mistakes(_HINT):
        named = [reference for reference in references(query) if _study_of(reference) in BUILT_IN]
    if not named:
        _check(query, {}, {})
        raise UsageError(f"the query names no table to mine. {_HINT}")
    studies = {name: Study(name) for name in sorted(set(map(_study_of, named)))}
    every_flag = {flag.name: flag for study in studies.values() for flag in study.flags}.values()
    flags.add(parser, ", ".join(studies), every_flag)
    parsed = parser.parse_intermixed_args(argv)
    tables, views = _tables(named, studies, parsed)
    _check(query, tables, views)
    options = flags.given(parsed, every_flag)
    for flag in every_flag:
        others = [
            name for name, study in studies.items() if all(own.name != flag.name for own in study.flags)
        ]
        if flag.name in options and others and not parsed.quiet:
            print(f"{flag.spelling} does not apply to {', '.join(others)}.", file=sys.stderr)
    results = mining.mine(parsed, tables, parsed.out, options=options)
    if parsed.quiet and len(results.failures):  # The summary would have told.
        failure = next(iter(results.failures))
        told = f"{count(len(results.failures), 'failure')}, such as {failure['repo']}: {failure['reason']}"
        print(printable(f"repomine: the answer may be incomplete: {told}"), file=sys.stderr)
    try:
        _answer(query, results, views, parsed)
        return 1 if results.failures_to_retry else 0
    finally:
        if parsed.out is None:
            shutil.rmtree(results.path)


def _study_of(reference: TableReference) -> str:
    """`files` and `files.coupling` both name the study files."""
    return reference.schema or reference.table


def _tables(
    named: list[TableReference], studies: dict[str, Study], parsed: argparse.Namespace
) -> tuple[dict[str, Any], dict[TableReference, str]]:
    """The tables to mine, by their names in the run's folder, and the name that each reference leads to."""
    with silenced(parsed.quiet):
        repos = mining.repos(parsed)
    tables = {}
    views = {_LISTED: listed.NAME} if repos.is_listed else {}
    for name, study in studies.items():
        own = [reference for reference in named if _study_of(reference) == name]
        wanted = {reference.table for reference in own if reference.schema}
        offered = _offered(study, repos, wanted, parsed)
        if parsed.commits is not None:
            study.check_reads_commits(offered)
        main = name if name in offered else next(iter(offered))
        for reference in own:
            table = reference.table if reference.schema else main
            if table not in offered:
                raise UsageError(f"{name} has no table {table!r}; it has {', '.join(offered)}")
            stored_as = name if table == main else f"{name}_{table}"
            views[reference] = stored_as
            tables[stored_as] = offered[table]
    return dict(sorted(tables.items())), views


def _offered(
    study: Study, repos: streams.Repos, wanted: set[str], parsed: argparse.Namespace
) -> streams.Tables:
    """A study's tables. Some come only with a switch, which is turned on if it brings a wanted one."""
    values = flags.given(parsed, study.flags)
    with silenced(parsed.quiet):
        offered: streams.Tables = study.tables(repos, values)
    for switch in filter(flags.is_switch, study.flags):
        missing = wanted - offered.keys()
        if not missing:
            break
        with silenced(True):
            more = study.tables(repos, values | {switch.name: True})
        if missing & more.keys():
            values[switch.name] = True
            offered = more
    return offered


class _NoRows:
    def pieces(self, stream: int) -> Iterator[Any]:
        return iter(())

    def gaps(self) -> Iterator[Any]:
        return iter(())

    def failures(self) -> Iterator[Any]:
        return iter(())


def _check(query: str, tables: streams.Tables, views: dict[TableReference, str]) -> None:
    """Run the query on empty tables, so that a mistake shows before anything is fetched."""
    from repomine.results.writer import write_tables

    with tempfile.TemporaryDirectory(prefix="repomine-") as scratch, closing(formats.connect()) as db:
        planned = plan.Plan()
        if tables:
            planned, _ = plan.make(listed.with_table(tables).tables)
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
