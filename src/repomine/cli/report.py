"""`repomine report DIR`."""

import argparse
import sys
from pathlib import Path

from repomine.studies import report_of


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    add = parser.add_argument
    add("folder", metavar="DIR", help="what `repomine run` or `repomine simulate --out` wrote")
    add("--out", metavar="FILE", help="the file to write (default: DIR/report.html)")
    add("--repo", metavar="NAME", help="make the page of this repository alone; the end of its name will do")
    add("--study", metavar="FILE", help="draw the page of this study's file or folder again")
    add(
        "--partial",
        action="store_true",
        help="while a folder is being updated, draw what the update has finished, and not the earlier tables",
    )
    add("--open", action="store_true", help="show the report in your browser")
    parsed = parser.parse_args(argv)
    path = report_of(
        parsed.folder, parsed.out, repo=parsed.repo, study=parsed.study, partial=parsed.partial
    ).path
    print(path)
    if parsed.open:
        show(path)
    return 0


def show(path: Path) -> None:
    import webbrowser

    if not webbrowser.open(path.absolute().as_uri()):
        print(f"repomine: no browser could be started here. Open {path} in one yourself.", file=sys.stderr)
