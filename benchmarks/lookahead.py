"""How close `lookahead` comes to the best schedule, how it fares elsewhere, and what deciding costs.

    python benchmarks/lookahead.py [FOLDER...] [--seeds N] [--random N] [--mining N] [--jobs N]

A FOLDER holds scenarios and a reference.csv with the columns scenario, bound and, optionally, bound_prefetch.
Without one, those of scenarios.py are used. A FOLDER without bounds is held against the other policies.
The defaults take a sample. The manual has --seeds 10 --random 300 --mining 40 --jobs 100000.
"""

import argparse
import csv
import sys
import tempfile
import time
from itertools import product
from math import inf
from pathlib import Path
from random import Random
from statistics import fmean, geometric_mean, median

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import scenarios
from scenarios import MB, random_scenario

from repomine.scheduling import catalog
from repomine.scheduling.policies.lookahead import Lookahead
from repomine.simulation import load, simulate
from tests.scheduling.watcher import watched

RIVALS = ("pull", "bidding", "pull+backups")
NOISE = {"mean": 0.85, "sd": 0.05}
UNKNOWN = {"sizes_known": False, "prefetch": True}
CASES = {
    "a lane, nothing known": (UNKNOWN, "bound_prefetch", False),
    "a lane, the second run": (UNKNOWN, "bound_prefetch", True),
    "a lane, sizes known": ({"prefetch": True}, "bound_prefetch", False),
    "a lane, all known": ({"speeds_known": True, "prefetch": True}, "bound_prefetch", False),
    "the same, over the bound without": ({"speeds_known": True, "prefetch": True}, "bound", False),
    "no lane, nothing known": ({"sizes_known": False}, "bound", False),
    "no lane, sizes known": ({}, "bound", False),
    "no lane, all known": ({"speeds_known": True}, "bound", False),
}


def makespan(scenario, spec, seed, second):
    """A `second` run starts with empty caches too, but recalls what a first one, with other luck, learned."""
    policy = catalog.policy(spec)
    if second:
        policy.recall(simulate(scenario, spec, -1 - seed).policy.memory())
    return simulate(scenario, policy, seed).metrics.makespan


def against_bounds(folder, seeds):
    with open(folder / "reference.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    print(f"\n{folder.name}: makespan over the bound, geometric mean (worst), {seeds} seeds")
    makespans = {}
    for case, (changes, bound, second) in CASES.items():
        if bound not in rows[0]:
            continue
        cells = []
        for policy in ("lookahead", "bidding", "pull"):
            ratios = []
            for row in rows:
                key = (row["scenario"], policy, second, *changes.items())
                if key not in makespans:
                    scenario = load(folder / f"{row['scenario']}.toml", {"speeds_known": False, **changes})
                    makespans[key] = fmean(makespan(scenario, policy, seed, second) for seed in range(seeds))
                ratios.append(makespans[key] / float(row[bound]))
            cells.append(f"{policy} {geometric_mean(ratios):.3f} ({max(ratios):.2f})")
        print(f"  {case:34}", "   ".join(cells), flush=True)


def against_rivals(title, sources, seeds):
    print(f"\n{title}, {seeds} seeds each: lookahead over the other policy")
    results = {policy: [] for policy in ("lookahead", *RIVALS)}
    for scenario in map(load, sources):
        for policy, means in results.items():
            runs = [simulate(scenario, policy, seed).metrics for seed in range(seeds)]
            means.append((fmean(run.makespan for run in runs), fmean(run.bytes_fetched for run in runs)))
    results["the best"] = list(map(min, *(results[rival] for rival in RIVALS)))
    for rival in (*RIVALS, "the best"):
        pairs = list(zip(results["lookahead"], results[rival], strict=True))
        times = [ours[0] / theirs[0] for ours, theirs in pairs]
        data = geometric_mean(ours[1] / theirs[1] for ours, theirs in pairs)
        print(
            f"  {rival:12} time {geometric_mean(times):.2f} (worst {max(times):.2f},",
            f"above 1.1 in {sum(ratio > 1.1 for ratio in times)})   bytes {data:.2f}",
            flush=True,
        )


def time_left(count):
    print(f"\n{count} runs on unequal histories: the factor by which the time left is off")
    for blur, hinted in product((0.0, 0.5), (False, True)):
        errors = {share: [] for share in (0.2, 0.4, 0.6, 0.8)}
        for seed in range(count):
            answers = watched(load(scenarios.mining(seed, hinted, blur)), "lookahead", seed)
            for share, found in errors.items():
                left, truth = next((left, true) for now, left, true in answers if now >= share * (now + true))
                found.append(max(left / truth, truth / left) if left and truth > 0 else inf)
        for share, found in errors.items():
            print(
                f"  blur {blur}, sizes {'known' if hinted else 'unknown':8}",
                f"after {share:.0%}: median {median(found):.2f},",
                f"within 1.5 in {fmean(error <= 1.5 for error in found):.0%},",
                f"within 2 in {fmean(error <= 2 for error in found):.0%}",
                flush=True,
            )


def decision_cost(jobs, each):
    """CPU seconds a job inside the controller, and the makespan, on 200 workers of four kinds."""
    random = Random(0)
    sizes = [60 * MB * random.lognormvariate(0, 1) for _ in range(jobs // each)]
    rows = [{"resource": f"r{n}", "bytes": size} for n, size in enumerate(sizes)] * each
    rates = [(130, 25), (12, 200), (33, 67), (8, 16)]
    workers = [
        {"name": f"kind{n}", "count": 50, "fetch_rate": fetch * MB, "work_rate": work * MB}
        for n, (fetch, work) in enumerate(rates)
    ]
    scenario = load(
        {"jobs": rows, "workers": workers, "noise": NOISE, "speeds_known": False, "prefetch": True}
    )
    policy = Timed()
    makespan = simulate(scenario, policy).metrics.makespan
    return policy.seconds / jobs, makespan


class Timed(Lookahead):
    """Adds up the CPU time of its controller, which includes its own and its estimator's."""

    seconds = 0.0

    def attach(self, controller):
        super().attach(controller)
        handle = controller.handle

        def timed(events, now):
            start = time.process_time()
            commands = handle(events, now)
            self.seconds += time.process_time() - start
            return commands

        controller.handle = timed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--random", type=int, default=40, help="how many random scenarios; 0 skips them")
    parser.add_argument("--mining", type=int, default=10, help="runs for the time left; 0 skips them")
    parser.add_argument("--jobs", type=int, default=20_000, help="for the cost of deciding; 0 skips it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in arguments.folders or scenarios.write(Path(scratch)):
            if (folder / "reference.csv").exists():
                against_bounds(folder, arguments.seeds)
            else:
                against_rivals(folder.name, sorted(folder.glob("*.toml")), arguments.seeds)
    if count := arguments.random:
        against_rivals(f"{count} random scenarios", map(random_scenario, range(count)), arguments.seeds)
    if arguments.mining:
        time_left(arguments.mining)
    if jobs := arguments.jobs:
        print("\nCPU a job on 200 workers")
        for each in (1, 5):
            few, many = decision_cost(jobs // 10, each)[0], decision_cost(jobs, each)[0]
            print(
                f"  {each} jobs a repository: {few * 1e3:.2f} ms at {jobs // 10:,} jobs,",
                f"{many * 1e3:.2f} ms at {jobs:,}, ratio {many / few:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
