"""`repomine report DIR`."""

import argparse


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "folder", metavar="DIR", help="what `repomine run` or `repomine simulate --out` wrote"
    )
    parser.add_argument("--out", metavar="FILE", help="the file to write (default: DIR/report.html)")
    parsed = parser.parse_args(argv)

    from repomine.report import write_report

    print(write_report(parsed.folder, parsed.out))
    return 0
