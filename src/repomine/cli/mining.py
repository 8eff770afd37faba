"""What `run` and `sql` share: the sources, the options of a run, and starting it."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from repomine.results.tables import Results
    from repomine.workflow.streams import Repos, Tables

_PASSED_ON = (
    "slots",
    "cache",
    "cache_budget",
    "policy",
    "timeout",
    "memory",
    "cluster",
    "fresh",
    "keep_rows",
    "recompute",
    "debug",
    "quiet",
    "has",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="*",
        help="a URL, owner/name, a local repository, a zip or tar archive, a list file, "
        "an earlier run's manifest.json, github:QUERY, github-code:QUERY or gitlab:GROUP",
    )
    add = parser.add_argument
    add("--slots", type=int, metavar="N", help="how many jobs run at once (default: one for each core)")
    add("--cache", metavar="DIR", help="where clones and results are kept (default: your user cache)")
    add(
        "--cache-budget",
        metavar="SIZE",
        help="the cache's limit, such as 50GB (default: half of the free disk)",
    )
    add("--policy", metavar="NAME", help="how jobs are placed; see `repomine policies` (default: lookahead)")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the time limit for one call of a task (default: none)",
    )
    add("--memory", metavar="SIZE", help="one slot's limit, such as 2GB (default: its share of the machine)")
    add("--cluster", metavar="FILE", help="mine on the cluster that this file describes")
    add(
        "--has",
        action="append",
        default=[],
        metavar="NAME",
        help="what this machine has, for tasks that need it",
    )
    add("--fresh", action="store_true", help="start anew, and replace the folder's tables")
    add("--keep-rows", action="store_true", help="go on with the rows so far, though code or inputs changed")
    add(
        "--recompute",
        action="append",
        default=[],
        metavar="TASK",
        help="start anew, and call this task again even where its results are kept",
    )
    add("--debug", action="store_true", help="run tasks in this process, and stop at the first error")
    add("--quiet", action="store_true", help="show no progress, notices or summary")


def add_commits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--commits",
        metavar="FILE",
        help="mine only the commits in this list, of repositories and ids or of URLs; it needs no SOURCE",
    )


def repos(parsed: argparse.Namespace) -> "Repos":
    from repomine.workflow import streams

    if parsed.commits is None:
        return streams.repos(*parsed.sources)
    return streams.listed_repos(parsed.commits, *parsed.sources)


def settings(parsed: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(parsed, name) for name in _PASSED_ON}


def mine(parsed: argparse.Namespace, tables: "Tables", out: str | None, **options: Any) -> "Results":
    from repomine.runtime.run.running import run

    try:
        return run(tables, out, **settings(parsed), **options)
    except KeyboardInterrupt:
        if out is not None:
            again = "The same command without --fresh" if parsed.fresh else "The same command"
            print(f"repomine: stopped. {again} goes on from here.", file=sys.stderr)
        raise
