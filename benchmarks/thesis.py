"""Our makespans beside those of Marković's thesis (York, 2025), cell by cell, and over a lower bound.

FOLDER holds scenarios and a reference.csv with the columns scenario, bound and bound_prefetch,
and where the thesis has a figure, thesis_flink, thesis_spark, thesis_crossflow and so on.
Without FOLDER, the scenarios are those of scenarios.py, whose sizes are not the thesis's.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

import scenarios
from msgspec.structs import replace

from repomine.scheduling import catalog
from repomine.simulation import load, simulate
from repomine.simulation.scenarios.overrides import parse_override

COLUMNS = {
    "round-robin": "thesis_flink",
    "delay": "thesis_spark",
    "opinionated": "thesis_crossflow",
    "registry": "thesis_registry",
    "bidding": "thesis_bidding",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--policy", type=catalog.split, default=[*COLUMNS, "lookahead"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--rotate", metavar="NAME", help="instead, try this scenario with each worker first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder
        if not folder:
            folder, _ = scenarios.write(Path(scratch))
        if options.rotate:
            rotate(folder, options)
        else:
            compare(folder, options)


def makespans(scenario, policy, seeds):
    return [simulate(scenario, policy, seed).metrics.makespan for seed in range(seeds)]


def rotate(folder, options):
    scenario = load(folder / f"{options.rotate}.toml")
    workers = [replace(kind, name=name, count=1) for kind in scenario.workers for name in kind.names()]
    turns = [replace(scenario, workers=workers[first:] + workers[:first]) for first in range(len(workers))]
    for policy in options.policy:
        means = [fmean(makespans(turn, policy, options.seeds)) for turn in turns]
        print(policy, *(f"{mean:,.0f}" for mean in means))


def compare(folder, options):
    overrides = dict(parse_override(text) for text in options.set)
    with (folder / "reference.csv").open(newline="") as file:
        references = list(csv.DictReader(file))

    print("Mean seconds [least to most over the seeds, where they differ by half] (the thesis's figure)\n")
    show("Scenario", "Bound", *options.policy)
    show("---", "--:", *("--:" for _ in options.policy))
    over_bound = {policy: [] for policy in options.policy}
    over_thesis = {policy: [] for policy in options.policy}
    for reference in references:
        scenario = load(folder / f"{reference['scenario']}.toml", overrides)
        bound = float(reference["bound_prefetch" if scenario.prefetch else "bound"])
        cells = []
        for policy in options.policy:
            times = makespans(scenario, policy, options.seeds)
            mean = fmean(times)
            over_bound[policy].append(mean / bound)
            cell = f"{mean:.0f}"
            if max(times) > 1.5 * min(times):
                cell += f" [{min(times):.0f} to {max(times):.0f}]"
            in_thesis = reference.get(COLUMNS.get(policy, ""))
            if in_thesis:
                over_thesis[policy].append(mean / float(in_thesis))
                cell += f" ({in_thesis})"
            cells.append(cell)
        show(reference["scenario"], f"{bound:.0f}", *cells)

    means = [f"{geometric_mean(ratios):.3f}" for ratios in over_bound.values()]
    show("Over the bound, geometric mean", "", *means)
    show("Over the bound, worst", "", *(f"{max(ratios):.2f}" for ratios in over_bound.values()))
    if any(over_thesis.values()):
        means = [f"{geometric_mean(ratios):.2f}" if ratios else "" for ratios in over_thesis.values()]
        show("Over the thesis, geometric mean", "", *means)


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
