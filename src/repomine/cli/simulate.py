"""`repomine simulate SCENARIO|RUN_DIR`."""

import argparse
import json
import os
import sys
from pathlib import Path

import msgspec

from repomine.cli.simulate_tables import show
from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.simulation import findings
from repomine.simulation.analysis import capacity
from repomine.simulation.analysis.comparison import FOR_LISTS, compare, default_policies, default_seeds
from repomine.simulation.analysis.ledgers import write_ledger
from repomine.simulation.analysis.schedules import schedule
from repomine.simulation.engine.loop import simulate
from repomine.simulation.replay.recorded import recorded
from repomine.simulation.scenarios import reader
from repomine.simulation.scenarios.schema import Scenario


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    options = _parse(parser, argv)
    source = options.scenario
    is_run = os.path.isdir(source) and (
        source not in reader.shipped() or os.path.isdir(f"{source}/.repomine")
    )
    real = recorded(source) if is_run else None
    scenario = reader.load(real.scenario if real else source, dict(map(reader.setting, options.set)))
    clusters = _clusters(scenario, options.cluster, options.workers)
    first = next(iter(clusters.values()))
    policies = catalog.split(",".join(options.policy)) if options.policy else list(default_policies(first))
    if real and not options.policy:
        policies = [catalog.DEFAULT] if "" not in clusters else list(FOR_LISTS)
    if options.sweep and len(clusters) > 1:
        raise UsageError("--sweep takes one cluster")
    if options.out:
        findings.target(options.out)
    seeds = default_seeds(first) if options.seeds is None else options.seeds
    if options.ledger and real:
        write_ledger(options.ledger, real.scenario, real.schedule)
    elif options.ledger and policies:
        write_ledger(options.ledger, first, schedule(simulate(first, policies[0])))
    found = compare(clusters, policies, seeds, options.processes, real)
    found.scenario, found.command = source, ["repomine", "simulate", *argv]
    if options.sweep or (options.out and found.stream and len(clusters) == 1):
        loads, few = options.sweep or capacity.LOADS, options.seeds or min(seeds, capacity.SEEDS)
        found.sweep = capacity.sweep(first, policies, loads, few, options.processes)
    if options.out:
        found.save(options.out)
    if options.json:
        print(json.dumps(_objects(found), indent=2))
    else:
        show(found, options.latency)
    if options.out:
        print(f"Saved. Draw it with: repomine report {options.out}", file=sys.stderr)
    return 0


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    add = parser.add_argument
    add(
        "scenario", metavar="SCENARIO", help="a TOML file, a name from `repomine scenario`, or a run's folder"
    )
    add("--policy", action="append", metavar="A,B", help="the policies to compare; see `repomine policies`")
    add("--seeds", type=int, metavar="N", help="runs of each policy (default: 10, fewer for large scenarios)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a key, such as workers.slots=8",
    )
    add("--workers", type=counts, default=[], metavar="N,M", help="try clusters of these sizes")
    add(
        "--cluster",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="try this file's [[workers]]",
    )
    add("--latency", action="store_true", help="show latencies for a list of jobs too")
    add(
        "--sweep",
        type=loads,
        nargs="?",
        const=capacity.LOADS,
        metavar="LOADS",
        help="find each policy's capacity",
    )
    add(
        "--ledger",
        type=Path,
        metavar="FILE",
        help="write the real run's ledger, or else the first policy's, as CSV",
    )
    add("--json", action="store_true", help="print a list with an object for each policy")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="save the comparison for `repomine report`; a stream is swept too",
    )
    add(
        "--processes",
        type=int,
        default=min(os.cpu_count() or 1, 8),
        metavar="N",
        help="how many cores a large comparison uses (default: all, up to 8)",
    )
    return parser.parse_args(argv)


def counts(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def loads(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _clusters(scenario: Scenario, files: list[Path], sizes: list[int]) -> dict[str, Scenario]:
    clusters = {str(path): reader.moved(scenario, path) for path in files} or {"": scenario}
    if not sizes:
        return clusters
    return {
        f"{size} worker{'s' * (size != 1)}{name and f' of {name}'}": reader.resized(cluster, size)
        for name, cluster in clusters.items()
        for size in sizes
    }


def _objects(found: findings.Comparison) -> list[dict[str, object]]:
    sweeps = {one.policy: one for one in found.sweep}
    objects = []
    for row in found.rows:
        orders = [order for order in found.orders if row.label in (order.first, order.second)]
        more = {"orders": orders, "capacity": None if row.real else sweeps.get(row.policy)}
        objects.append(msgspec.to_builtins(row) | msgspec.to_builtins(more))
    return objects
