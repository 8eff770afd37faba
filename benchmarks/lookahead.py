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
from typing import NamedTuple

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


class Case(NamedTuple):
    changes: dict
    """To the scenario."""
    bound: str
    """The column of reference.csv."""
    second_run: bool = False


class Outcome(NamedTuple):
    """A policy's means on one scenario. The least is the one that ended first."""

    makespan: float
    bytes_fetched: float


CASES = {
    "a lane, nothing known": Case(UNKNOWN, "bound_prefetch"),
    "a lane, the second run": Case(UNKNOWN, "bound_prefetch", second_run=True),
    "a lane, sizes known": Case({"prefetch": True}, "bound_prefetch"),
    "a lane, all known": Case({"speeds_known": True, "prefetch": True}, "bound_prefetch"),
    "the same, over the bound without": Case({"speeds_known": True, "prefetch": True}, "bound"),
    "no lane, nothing known": Case({"sizes_known": False}, "bound"),
    "no lane, sizes known": Case({}, "bound"),
    "no lane, all known": Case({"speeds_known": True}, "bound"),
}


def makespan(scenario, spec, seed, second_run):
    """A second run starts with empty caches too, but recalls what a first one, with other luck, learned."""
    policy = catalog.policy(spec)
    if second_run:
        first_run = simulate(scenario, spec, seed=-1 - seed)
        policy.recall(first_run.policy.memory())
    return simulate(scenario, policy, seed).metrics.makespan


def against_bounds(folder, seeds):
    with open(folder / "reference.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    makespans = {}

    def mean_makespan(name, policy, case):
        """Two cases that differ only in their bound share their runs."""
        key = (name, policy, case.second_run, *case.changes.items())
        if key not in makespans:
            scenario = load(folder / f"{name}.toml", {"speeds_known": False, **case.changes})
            makespans[key] = fmean(makespan(scenario, policy, seed, case.second_run) for seed in range(seeds))
        return makespans[key]

    print(f"\n{folder.name}: makespan over the bound, geometric mean (worst), {seeds} seeds")
    for title, case in CASES.items():
        if case.bound not in rows[0]:
            continue
        cells = []
        for policy in ("lookahead", "bidding", "pull"):
            ratios = [mean_makespan(row["scenario"], policy, case) / float(row[case.bound]) for row in rows]
            cells.append(f"{policy} {geometric_mean(ratios):.3f} ({max(ratios):.2f})")
        print(f"  {title:34}", "   ".join(cells), flush=True)


def outcome(scenario, policy, seeds):
    runs = [simulate(scenario, policy, seed).metrics for seed in range(seeds)]
    return Outcome(
        makespan=fmean(run.makespan for run in runs), bytes_fetched=fmean(run.bytes_fetched for run in runs)
    )


def against_rivals(title, sources, seeds):
    print(f"\n{title}, {seeds} seeds each: lookahead over the other policy")
    time_ratios = {rival: [] for rival in (*RIVALS, "the best")}
    byte_ratios = {rival: [] for rival in time_ratios}
    for scenario in map(load, sources):
        ours = outcome(scenario, "lookahead", seeds)
        rivals = {rival: outcome(scenario, rival, seeds) for rival in RIVALS}
        rivals["the best"] = min(rivals.values())
        for rival, theirs in rivals.items():
            time_ratios[rival].append(ours.makespan / theirs.makespan)
            byte_ratios[rival].append(ours.bytes_fetched / theirs.bytes_fetched)
    for rival, times in time_ratios.items():
        losses = [ratio for ratio in times if ratio > 1.1]
        print(
            f"  {rival:12} time {geometric_mean(times):.2f} (worst {max(times):.2f},",
            f"above 1.1 in {len(losses)})   bytes {geometric_mean(byte_ratios[rival]):.2f}",
            flush=True,
        )


def factor_off(readings, share):
    """The error of the first forecast after this share of the run. To have none is to be wrong."""
    reading = next(reading for reading in readings if reading.progress >= share)
    if not reading.forecast or reading.truth <= 0:
        return inf
    return max(reading.ratio, 1 / reading.ratio)


def share_within(factors, limit):
    return len([factor for factor in factors if factor <= limit]) / len(factors)


def time_left(count):
    print(f"\n{count} runs on unequal histories: the factor by which the time left is off")
    for blur, hinted in product((0.0, 0.5), (False, True)):
        runs = [
            watched(load(scenarios.mining(seed, hinted, blur)), "lookahead", seed) for seed in range(count)
        ]
        for share in (0.2, 0.4, 0.6, 0.8):
            factors = [factor_off(readings, share) for readings in runs]
            print(
                f"  blur {blur}, sizes {'known' if hinted else 'unknown':8}",
                f"after {share:.0%}: median {median(factors):.2f},",
                f"within 1.5 in {share_within(factors, 1.5):.0%},",
                f"within 2 in {share_within(factors, 2):.0%}",
                flush=True,
            )


def decision_cost(jobs, jobs_per_repository):
    """CPU seconds a job inside the controller, on 200 workers of four kinds."""
    random = Random(0)
    sizes = [60 * MB * random.lognormvariate(0, 1) for _ in range(jobs // jobs_per_repository)]
    repositories = [{"resource": f"r{number}", "bytes": size} for number, size in enumerate(sizes)]
    rates = [(130, 25), (12, 200), (33, 67), (8, 16)]
    workers = [
        {"name": f"kind{number}", "count": 50, "fetch_rate": fetch * MB, "work_rate": work * MB}
        for number, (fetch, work) in enumerate(rates)
    ]
    scenario = {
        "jobs": repositories * jobs_per_repository,
        "workers": workers,
        "noise": NOISE,
        "speeds_known": False,
        "prefetch": True,
    }
    policy = Timed()
    simulate(load(scenario), policy)
    return policy.seconds / jobs


def cost_of_deciding(jobs):
    print("\nCPU a job on 200 workers")
    for jobs_per_repository in (1, 5):
        few = decision_cost(jobs // 10, jobs_per_repository)
        many = decision_cost(jobs, jobs_per_repository)
        print(
            f"  {jobs_per_repository} jobs a repository: {few * 1e3:.2f} ms at {jobs // 10:,} jobs,",
            f"{many * 1e3:.2f} ms at {jobs:,}, ratio {many / few:.2f}",
            flush=True,
        )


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
    if arguments.random:
        drawn = map(random_scenario, range(arguments.random))
        against_rivals(f"{arguments.random} random scenarios", drawn, arguments.seeds)
    if arguments.mining:
        time_left(arguments.mining)
    if arguments.jobs:
        cost_of_deciding(arguments.jobs)


if __name__ == "__main__":
    main()
