"""`repomine scenario [list|show|generate]`."""

import argparse
from typing import get_args, get_type_hints

import msgspec

from repomine.errors import UsageError
from repomine.simulation.scenarios.generator import CLUSTERS, as_toml
from repomine.simulation.scenarios.reader import shipped
from repomine.simulation.scenarios.schema import Generate


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    actions = parser.add_subparsers(dest="action")
    actions.add_parser("list", help="list the shipped scenarios (the default)")
    show = actions.add_parser("show", help="print a shipped scenario, as the start of your own")
    show.add_argument("name", choices=shipped(), metavar="NAME", help="one that `repomine scenario` lists")
    generate = actions.add_parser("generate", help="print a scenario with one of the thesis's workloads")
    add = generate.add_argument
    add("workload", choices=get_args(get_type_hints(Generate)["workload"]), help="the mix of jobs")
    add("--cluster", choices=CLUSTERS, default="slow_fast", help="the workers (default: %(default)s)")
    add("--jobs", type=int, default=120, metavar="N", help="how many jobs (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="the random seed (default: %(default)s)")
    options = parser.parse_args(argv)
    if options.action == "show":
        print(shipped()[options.name].read_text(encoding="utf-8"), end="")
    elif options.action == "generate":
        try:
            wanted = msgspec.convert(
                {key: vars(options)[key] for key in Generate.__struct_fields__}, Generate
            )
        except msgspec.ValidationError:
            raise UsageError("--jobs must be from 1 to 1,000,000") from None
        print(as_toml(wanted, options.cluster))
    else:
        for name, path in shipped().items():
            print(f"{name:<18}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")
        print("\nRun one with `repomine simulate NAME`; print it with `repomine scenario show NAME`.")
    return 0
