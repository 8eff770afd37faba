"""`repomine reproduce FOLDER --out DIR`."""

import argparse
import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from repomine.cache.folder import default_cache
from repomine.cli import flags
from repomine.formatting import printable
from repomine.replication.reproducing import Reproduction
from repomine.runtime.run.running import run
from repomine.sources.notes import silenced
from repomine.studies import REQUIRED
from repomine.workflow.streams import repos


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.usage = "repomine reproduce FOLDER --out DIR [options] [the study's options]"
    parser.epilog = "It exits with 1 if a table differs. Give a secret option of the study again as its flag."
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="what `repomine export` wrote")
    add("--out", metavar="DIR", required=True, help="the folder for the tables")
    add("--dry-run", action="store_true", help="check the package and say what would run, but run nothing")
    add("--slots", type=int, metavar="N", help="how many jobs run at once (default: one for each core)")
    add("--cache", metavar="DIR", help="where clones and results are kept (default: your user cache)")
    add("--cluster", metavar="FILE", help="mine on the cluster that this file describes")
    add("--has", action="append", default=[], metavar="NAME", help="what this machine has, for its tasks")
    add("--quiet", action="store_true", help="show no progress or summary of the run")
    known, _ = parser.parse_known_args(argv)  # The study's flags are known only once its code has run.
    reproduction = Reproduction(Path(known.folder), Path(known.out))
    print(*map(printable, reproduction.announcement()), sep="\n", flush=True)
    if known.dry_run:
        return 0

    reproduction.unpack()
    with chdir(reproduction.working), silenced(known.quiet):
        study = reproduction.study()
    optional = [flag._replace(default=None) if flag.default is REQUIRED else flag for flag in study.flags]
    flags.add(parser, study.name, optional)
    parsed = parser.parse_args(argv)
    typed = {name: _anchored(value) for name, value in flags.given(parsed, study.flags).items()}
    options = reproduction.options(study, typed)
    reproduction.claim(typed)
    cache = os.path.abspath(os.path.expanduser(parsed.cache or default_cache()))
    cluster = _anchored(parsed.cluster)
    recorded = reproduction.record.run
    with chdir(reproduction.working):
        with silenced(parsed.quiet):
            tables = study.tables(repos(reproduction.manifest_file), options)
        results = run(
            tables,
            reproduction.out,
            format=str(recorded.get("format")),
            slots=parsed.slots,
            cache=cache,
            timeout=recorded.get("timeout"),
            cluster=cluster,
            keep_rows=reproduction.has_answers,  # They serve under another Python too.
            quiet=parsed.quiet,
            has=parsed.has,
            pins=reproduction.manifest_file,
            study=str(study.own_path or study.name),
            options=options,
        )
    verdicts = reproduction.compare(results, cache)
    print(*(printable(f"{verdict.table}: {verdict.words}") for verdict in verdicts), sep="\n")
    return 0 if all(verdict.is_same for verdict in verdicts) else 1


def _anchored(value: Any) -> Any:
    """A typed value that still names the same file when the study runs in another folder."""
    if isinstance(value, list | tuple):
        return type(value)(map(_anchored, value))
    if isinstance(value, Path):
        return value.expanduser().absolute()
    is_file = isinstance(value, str) and os.path.isfile(value.partition("#")[0])
    return os.path.join(os.getcwd(), value) if is_file else value
