"""`repomine cluster start|status`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from repomine.errors import UsageError
from repomine.formatting import count, printable, size

if TYPE_CHECKING:
    from repomine.runtime.cluster.messages import WorkerStatus


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    actions = parser.add_subparsers(dest="action", required=True)
    start = actions.add_parser(
        "start", help="run the scheduler, and write its address and credentials to FILE"
    )
    status = actions.add_parser("status", help="show the workers, their speeds and their caches")
    for action in (start, status):
        action.add_argument("file", type=Path, metavar="FILE", help="the cluster file, such as team.cluster")
    start.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: loopback)")
    start.add_argument(
        "--port", type=int, help="the port to listen on (default: that in FILE, or a free one)"
    )
    options = parser.parse_args(argv)
    import asyncio

    if options.action == "status":
        _status(options.file)
        return 0
    if not 0 <= (options.port or 0) < 65536:
        raise UsageError(f"--port must be from 0 to 65535, not {options.port}")
    if not options.host.strip():
        raise UsageError("--host is empty: give this machine's name or address")
    from repomine.runtime.cluster.serving import schedule

    file = options.file.expanduser()
    host = options.host.strip("[]")
    asyncio.run(schedule(file, host, options.port, lambda text: print(text, flush=True)))
    return 0


def _status(file: Path) -> None:
    import asyncio

    from repomine.runtime.cluster.status import reports

    found = asyncio.run(reports(file))
    slots = sum(report.slots for report in found.values() if not isinstance(report, str))
    lines = [f"{count(len(found), 'worker')}, {count(slots, 'slot')}"]
    if not found:
        lines.append(f"Join a machine:  repomine worker {file}")
    for name, report in found.items():
        lines.append("")
        if isinstance(report, str):
            lines.append(f"{name}: {report}")
        else:
            lines += _describe(name, report)
    print(printable("\n".join(lines)))


def _describe(name: str, worker: "WorkerStatus") -> list[str]:
    doing = "idle"
    if worker.runs:
        doing = f"{count(worker.running, 'job')} running for {count(worker.runs, 'run')}"
    filled = f"{count(worker.clones, 'clone')}, {size(worker.cached)} of {size(worker.budget)}"
    lines = [f"{name}: {count(worker.slots, 'slot')}, {doing}", f"  cache: {filled}, in {worker.cache}"]
    for speed in worker.speeds:
        if speed.unit == "bytes":
            rate = size(speed.per_second)
        else:
            decimals = 0 if speed.per_second >= 100 else 2
            rate = f"{speed.per_second:,.{decimals}f} {speed.unit}"
        lines.append(f"  {speed.task or 'fetching'}: {rate}/s, from {count(speed.samples, 'measurement')}")
    return lines
