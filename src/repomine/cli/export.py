"""`repomine export RUN_DIR FOLDER`."""

import argparse
from pathlib import Path

from repomine.formatting import printable


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    add = parser.add_argument
    add("run", metavar="RUN_DIR", help="the folder of a finished run")
    add("folder", metavar="FOLDER", help="a new folder for the package")
    add("--pseudonymise", action="store_true", help="replace people's names, addresses and logins")
    add("--cache", metavar="DIR", help="where the repositories' people are read (default: the run's cache)")
    parsed = parser.parse_args(argv)

    from repomine.replication.exporting import export

    told = export(Path(parsed.run), Path(parsed.folder), parsed.pseudonymise, parsed.cache)
    print(*map(printable, [f"The package is {parsed.folder}", *told]), sep="\n")
    return 0
