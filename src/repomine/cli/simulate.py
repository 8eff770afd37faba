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
from repomine.simulation.analysis.comparing import FOR_LISTS, compare, default_policies, default_seeds
from repomine.simulation.analysis.ledgers import write_ledger
from repomine.simulation.analysis.schedules import schedule
from repomine.simulation.engine.loop import simulate
from repomine.simulation.replay.recorded import RecordedRun, recorded
from repomine.simulation.scenarios.loading import caption, load, moved, resized, shipped
from repomine.simulation.scenarios.overrides import parse_override
from repomine.simulation.scenarios.schema import Scenario

_DEFAULT_PROCESSES = 8


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    options = _parse(parser, argv)
    real = recorded(options.scenario) if _is_run_folder(options.scenario) else None
    overrides = dict(parse_override(text) for text in options.set)
    scenario = load(real.scenario if real else options.scenario, overrides)
    clusters = _clusters(scenario, options.cluster, options.workers)
    first = next(iter(clusters.values()))
    policies = _policies(options, first, real)
    seeds = default_seeds(first) if options.seeds is None else options.seeds

    # What can be refused is refused before the long work begins.
    if options.sweep and len(clusters) > 1:
        raise UsageError("--sweep takes one cluster")
    if options.out:
        findings.target(options.out)
    if options.ledger and real:
        write_ledger(options.ledger, real.scenario, real.schedule)
    elif options.ledger and policies:
        write_ledger(options.ledger, first, schedule(simulate(first, policies[0])))

    comparison = compare(clusters, policies, seeds, options.processes, real)
    comparison.scenario = options.scenario
    is_as_written = not (real or overrides or options.cluster or options.workers)
    if is_as_written:
        comparison.about = f"{caption(options.scenario)} {comparison.about}".lstrip()
    comparison.command = ["repomine", "simulate", *argv]
    report_needs_sweep = options.out and comparison.stream and len(clusters) == 1
    if options.sweep or report_needs_sweep:
        comparison.sweep = capacity.sweep(
            first,
            policies,
            loads=options.sweep or capacity.LOADS,
            seeds=options.seeds or min(seeds, capacity.SEEDS),
            processes=options.processes,
        )

    if options.out:
        comparison.save(options.out)
    if options.json:
        print(json.dumps(_json_objects(comparison), indent=2))
    else:
        show(comparison, options.latency)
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
        default=min(os.cpu_count() or 1, _DEFAULT_PROCESSES),
        metavar="N",
        help=f"how many cores a large comparison uses (default: all, up to {_DEFAULT_PROCESSES})",
    )
    return parser.parse_args(argv)


# argparse names these two functions in its errors, as in "invalid counts value".
def counts(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def loads(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _is_run_folder(source: str) -> bool:
    """A folder that happens to be called like a shipped scenario counts only if a run wrote it."""
    if source in shipped():
        return os.path.isdir(f"{source}/.repomine")
    return os.path.isdir(source)


def _policies(options: argparse.Namespace, scenario: Scenario, real: RecordedRun | None) -> list[str]:
    if options.policy:
        return catalog.split(",".join(options.policy))
    if not real:
        return list(default_policies(scenario))
    if options.cluster or options.workers:  # The question is about machines, not about policies.
        return [catalog.DEFAULT]
    return list(FOR_LISTS)


def _clusters(scenario: Scenario, files: list[Path], sizes: list[int]) -> dict[str, Scenario]:
    """The scenario on each cluster that was asked for, by name. Its own cluster has the empty name."""
    clusters = {str(path): moved(scenario, path) for path in files} or {"": scenario}
    if not sizes:
        return clusters
    resized_clusters = {}
    for file_name, cluster in clusters.items():
        for size in sizes:
            name = "1 worker" if size == 1 else f"{size} workers"
            if file_name:
                name += f" of {file_name}"
            resized_clusters[name] = resized(cluster, size)
    return resized_clusters


def _json_objects(comparison: findings.Comparison) -> list[dict[str, object]]:
    capacities = {swept.policy: swept for swept in comparison.sweep}
    objects = []
    for row in comparison.rows:
        analyses = {
            "orders": [order for order in comparison.orders if row.label in (order.first, order.second)],
            "capacity": None if row.real else capacities.get(row.policy),
        }
        objects.append(msgspec.to_builtins(row) | msgspec.to_builtins(analyses))
    return objects
