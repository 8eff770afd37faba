"""`repomine studies`: each study's options, and the columns of its tables."""

import argparse
import inspect
import textwrap
from typing import Any

from repomine.cli import flags
from repomine.results.writer import check_queries
from repomine.studies import BUILT_IN, REQUIRED, Study
from repomine.workflow import plan
from repomine.workflow.streams import repos

_WIDTH = 100


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("study", nargs="?", help="explain the options of this one, or of a Python file")
    if chosen := parser.parse_args(argv).study:
        study = Study(chosen)
        usage = " ".join(
            f"{flag.spelling} {flag.name.upper()}" for flag in study.flags if flag.default is REQUIRED
        )
        explained = argparse.ArgumentParser(
            usage=f"repomine run {chosen} SOURCE... {usage}".replace("%", "%%"),
            description=study.description.replace("%", "%%"),
            add_help=False,
        )
        flags.add(explained, study.name, study.flags)
        print(explained.format_help(), "tables:", *_tables(study, "  "), sep="\n")
        print(f"\nsource, to copy as the start of your own:\n  {inspect.getfile(study.function)}")
        return 0
    for study in map(Study, BUILT_IN):
        print(_fill(f"{study.name}: ", " ".join(study.description.split())))
        print(_fill("    options: ", " ".join(flag.spelling for flag in study.flags)))
        print(*_tables(study, "    table "), sep="\n", end="\n\n")
    print(
        "What the options mean:  repomine studies NAME\nTo mine:                repomine run NAME SOURCE..."
    )
    return 0


def columns(study: Study, values: dict[str, Any]) -> dict[str, list[str]]:
    """Of each table that the study gives with these options."""
    return check_queries(plan.make(study.tables(repos(), values))[0])


def _tables(study: Study, lead: str) -> list[str]:
    # A study that cannot be built without an input or a tool states its tables.
    found = {name: said.split() for name, said in study.function.__globals__.get("TABLES", {}).items()}
    if not found and any(flag.default is REQUIRED for flag in study.flags):
        return [f"{lead}they depend on its required options"]
    if not found:
        found = columns(study, {})
        for flag in filter(flags.is_switch, study.flags):
            more = columns(study, {flag.name: True}).items()
            found |= {f"{name} (with {flag.spelling})": names for name, names in more if name not in found}
    return [_fill(f"{lead}{name}: ", " ".join(names)) for name, names in found.items()]


def _fill(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * 8, break_on_hyphens=False)
