"""`repomine studies`: each study's options, and the columns of its tables."""

import argparse
import textwrap
from typing import Any

from repomine.cli import flags
from repomine.results.writer import check_queries
from repomine.studies import BUILT_IN, REQUIRED, Study
from repomine.workflow import plan
from repomine.workflow.streams import repos

_WIDTH = 100


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("study", nargs="?", help="explain this one, or a Python file or folder")
    chosen = parser.parse_args(argv).study
    if chosen:
        _explain(chosen)
    else:
        _list_all()
    return 0


def columns(study: Study, values: dict[str, Any]) -> dict[str, list[str]]:
    """Of each table that the study gives with these options."""
    planned, _ = plan.make(study.tables(repos(), values))
    return check_queries(planned)


def _explain(chosen: str) -> None:
    study = Study(chosen)
    required = [f"{flag.spelling} {flag.name.upper()}" for flag in study.flags if flag.default is REQUIRED]
    explained = argparse.ArgumentParser(
        usage=f"repomine run {chosen} SOURCE... {' '.join(required)}".replace("%", "%%"),
        description=study.description.replace("%", "%%"),
        add_help=False,
    )
    flags.add(explained, study.name, study.flags)
    print(explained.format_help(), "tables:", *_table_lines(study, "  "), sep="\n")
    print(f"\nsource, to copy as the start of your own:\n  {study.source}")


def _list_all() -> None:
    for study in map(Study, BUILT_IN):
        print(_fill(f"{study.name}: ", " ".join(study.description.split())))
        print(_fill("    options: ", " ".join(flag.spelling for flag in study.flags)))
        print(*_table_lines(study, "    table "), sep="\n", end="\n\n")
    print("What the options mean:  repomine studies NAME")
    print("To mine:                repomine run NAME SOURCE...")


def _table_lines(study: Study, lead: str) -> list[str]:
    tables = study.stated_tables
    if not tables:
        if any(flag.default is REQUIRED for flag in study.flags):
            return [f"{lead}they depend on its required options"]
        tables = _columns_with_each_switch(study)
    return [_fill(f"{lead}{table}: ", " ".join(names)) for table, names in tables.items()]


def _columns_with_each_switch(study: Study) -> dict[str, list[str]]:
    tables = columns(study, {})
    for switch in filter(flags.is_switch, study.flags):
        for table, names in columns(study, {switch.name: True}).items():
            if table not in tables:
                tables[f"{table} (with {switch.spelling})"] = names
    return tables


def _fill(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * 8, break_on_hyphens=False)
