"""`repomine worker`."""

import argparse
import math
import socket
import time
from pathlib import Path

from repomine.errors import UsageError


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the file that `repomine cluster start` wrote")
    add("--name", default=socket.gethostname(), help="speeds are learned by name (default: the host's)")
    add("--slots", type=int, metavar="N", help="jobs at a time (default: one for each core)")
    add("--lanes", type=int, metavar="N", help="fetches beside the jobs; with 0 a slot fetches, then works")
    add("--cache", type=Path, metavar="DIR", help="the cache's folder")
    add("--cache-budget", metavar="SIZE", help="such as 20GB (default: half of the free disk)")
    add("--price", type=float, default=0.0, help="the cost of an hour, for policies that weigh it")
    add("--has", action="append", metavar="NAME", help="what this machine has, for tasks that need it")
    options = parser.parse_args(argv)
    import asyncio

    from repomine.cache.manager import CloneManager, default_cache, parse_size
    from repomine.formatting import printable
    from repomine.git import process
    from repomine.runtime.cluster.host import WorkerConfig
    from repomine.runtime.cluster.serving import work
    from repomine.runtime.machine import cores
    from repomine.workflow.tasks import capabilities

    _check_range("--slots", options.slots, least=1, most=1024)
    _check_range("--lanes", options.lanes, least=0, most=64)
    if not 0 <= options.price < math.inf:
        raise UsageError(f"--price must be 0 or more, not {options.price}")
    if not (options.name.strip() and options.name.isprintable()):
        raise UsageError("--name must be printable text")
    try:
        process.version()
    except process.GitError as error:
        raise UsageError(str(error)) from None
    budget = None if options.cache_budget is None else parse_size(options.cache_budget)
    cache = CloneManager(options.cache or default_cache()).cache.root
    machine = WorkerConfig(
        name=options.name,
        slots=options.slots or cores(),
        cache=cache,
        budget=budget,
        lanes=options.lanes,
        price=options.price,
        has=capabilities(options.has),
    )

    def say(text: str) -> None:
        print(time.strftime("%H:%M:%S"), printable(text), flush=True)

    asyncio.run(work(options.file, machine, say))
    return 0


def _check_range(flag: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        raise UsageError(f"{flag} must be from {least} to {most}, not {value}")
