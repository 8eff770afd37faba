"""`repomine mailmap DIR FILE`."""

import argparse
from pathlib import Path
from typing import Any

from repomine.errors import UsageError

_HEADER = """\
# Each line gives a person's proper name and address, then another identity of theirs.
# To keep an identity apart, write it in both places. Give this file to a study as --mailmap.
"""


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("folder", metavar="DIR", help="what `repomine run people` wrote")
    parser.add_argument("file", metavar="FILE", type=Path, help="the file to write, which must not exist")
    parsed = parser.parse_args(argv)

    from repomine.history.identities import Identity, proposal
    from repomine.results.tables import Results

    results = Results(parsed.folder)
    if not {"aliases", "people"} <= results.keys():
        raise UsageError(f"{parsed.folder} holds no run of the study people")

    def identity(row: dict[str, Any]) -> Identity:
        # A CSV file does not tell empty text from none.
        return Identity(row["name"] or "", row["email"] or "")

    proper = {(row["repo"], row["person"]): identity(row) for row in results["people"]}
    lines = proposal(
        [proper[alias["repo"], alias["person"]], identity(alias)] for alias in results["aliases"]
    )
    try:
        with parsed.file.open("x", encoding="utf-8") as file:
            file.writelines([_HEADER, *lines])
    except OSError as error:
        raise UsageError(f"cannot write {parsed.file}: {error.strerror}; give another name") from None
    print(f"Wrote {len(lines):,} of {len(results['aliases']):,} identities to {parsed.file}.")
    return 0
