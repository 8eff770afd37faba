"""Our makespans beside those of Marković's thesis (York, 2025), cell by cell, and over a lower bound.

FOLDER holds scenarios and a reference.csv with the columns scenario, bound and bound_prefetch,
and where the thesis has a figure, thesis_flink, thesis_spark, thesis_crossflow and so on.
Without FOLDER, the scenarios are those of scenarios.py, whose sizes are not the thesis's.
"""

import argparse
import csv
import tempfile
import tomllib
from pathlib import Path
from statistics import fmean, geometric_mean

import scenarios
from msgspec.structs import replace

from repomine.scheduling import catalog
from repomine.simulation import load, simulate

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
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (rotate if args.rotate else compare)(args.folder or scenarios.write(Path(scratch))[0], args)


def rotate(folder, args):
    scenario = load(folder / f"{args.rotate}.toml")
    workers = [replace(kind, name=name, count=1) for kind in scenario.workers for name in kind.names()]
    turns = [replace(scenario, workers=workers[at:] + workers[:at]) for at in range(len(workers))]
    for policy in args.policy:
        runs = ([simulate(turn, policy, seed) for seed in range(args.seeds)] for turn in turns)
        print(policy, *(f"{fmean(run.metrics.makespan for run in seeds):,.0f}" for seeds in runs))


def compare(folder, args):
    overrides = {}
    for setting in args.set:
        key, _, value = setting.partition("=")
        overrides[key] = tomllib.loads(f"value = {value}")["value"]

    print("Mean seconds [least to most over the seeds, where they differ by half] (the thesis's figure)\n")
    show("Scenario", "Bound", *args.policy)
    show("---", *["--:"] * (1 + len(args.policy)))
    ratios = {policy: [] for policy in args.policy}
    against = {policy: [] for policy in args.policy}
    with (folder / "reference.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            scenario = load(folder / f"{row['scenario']}.toml", overrides)
            bound = float(row["bound_prefetch" if scenario.prefetch else "bound"])
            cells = []
            for policy in args.policy:
                times = [simulate(scenario, policy, seed).metrics.makespan for seed in range(args.seeds)]
                ratios[policy].append(fmean(times) / bound)
                cell = f"{fmean(times):.0f}"
                if max(times) > 1.5 * min(times):
                    cell += f" [{min(times):.0f} to {max(times):.0f}]"
                if theirs := row.get(COLUMNS.get(policy, "")):
                    against[policy].append(fmean(times) / float(theirs))
                    cell += f" ({theirs})"
                cells.append(cell)
            show(row["scenario"], f"{bound:.0f}", *cells)
    show("Over the bound, geometric mean", "", *(f"{geometric_mean(r):.3f}" for r in ratios.values()))
    show("Over the bound, worst", "", *(f"{max(r):.2f}" for r in ratios.values()))
    if any(against.values()):
        means = (f"{geometric_mean(r):.2f}" if r else "" for r in against.values())
        show("Over the thesis, geometric mean", "", *means)


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
