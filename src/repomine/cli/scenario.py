"""`repomine scenario [list|show|generate]`."""

import argparse

import msgspec

from repomine.errors import UsageError
from repomine.simulation.scenarios.generator import CLUSTERS, WORKLOADS, as_toml
from repomine.simulation.scenarios.loading import caption, shipped
from repomine.simulation.scenarios.schema import Generate


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    options = _parse(parser, argv)
    if options.action == "show":
        print(shipped()[options.name].read_text(encoding="utf-8"), end="")
    elif options.action == "generate":
        _generate(options)
    else:
        _list()
    return 0


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    actions = parser.add_subparsers(dest="action")
    actions.add_parser("list", help="list the shipped scenarios (the default)")

    show = actions.add_parser("show", help="print a shipped scenario, as the start of your own")
    show.add_argument("name", choices=shipped(), metavar="NAME", help="one that `repomine scenario` lists")

    generate = actions.add_parser("generate", help="print a scenario with one of the thesis's workloads")
    add = generate.add_argument
    add("workload", choices=WORKLOADS, help="the mix of jobs")
    add("--cluster", choices=CLUSTERS, default="slow_fast", help="the workers (default: %(default)s)")
    add("--jobs", type=int, default=120, metavar="N", help="how many jobs (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="the random seed (default: %(default)s)")
    return parser.parse_args(argv)


def _generate(options: argparse.Namespace) -> None:
    fields = {"workload": options.workload, "jobs": options.jobs, "seed": options.seed}
    try:
        wanted = msgspec.convert(fields, Generate)
    except msgspec.ValidationError:
        raise UsageError("--jobs must be from 1 to 1,000,000") from None
    print(as_toml(wanted, options.cluster))


def _list() -> None:
    for name, path in shipped().items():
        print(f"{name:<18}{caption(path)}")
    print("\nRun one with `repomine simulate NAME`; print it with `repomine scenario show NAME`.")
