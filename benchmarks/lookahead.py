"""How close `lookahead` comes to the best schedule, how it fares elsewhere, and what deciding costs.

    python benchmarks/lookahead.py FOLDER... [--seeds N] [--random N] [--jobs N]

A FOLDER holds scenarios and a reference.csv with the columns scenario, bound and, optionally, bound_prefetch.
"""

import argparse
import csv
import time
from pathlib import Path
from random import Random
from statistics import fmean, geometric_mean

from repomine.scheduling.policies.lookahead import Lookahead
from repomine.simulation import load, simulate

MB = 1e6
RIVALS = ("pull", "bidding")
NOISE = {"mean": 0.85, "sd": 0.05}
CASES = {
    "speeds known": ({"speeds_known": True}, "bound"),
    "speeds unknown": ({}, "bound"),
    "sizes unknown too": ({"sizes_known": False}, "bound"),
    "speeds known, prefetch": ({"speeds_known": True, "prefetch": True}, "bound"),
    "prefetch, over the bound without": ({"prefetch": True}, "bound"),
    "prefetch, over its own bound": ({"prefetch": True}, "bound_prefetch"),
    "the same, speeds known": ({"speeds_known": True, "prefetch": True}, "bound_prefetch"),
}


def against_bounds(folder, seeds):
    with open(folder / "reference.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    print(f"\n{folder.name}: makespan over the bound, geometric mean (worst), {seeds} seeds")
    makespans = {}
    for case, (changes, bound) in CASES.items():
        if bound not in rows[0]:
            continue
        cells = []
        for policy in ("lookahead", *RIVALS):
            ratios = []
            for row in rows:
                key = (row["scenario"], policy, *changes.items())
                if key not in makespans:
                    scenario = load(folder / f"{row['scenario']}.toml", {"speeds_known": False, **changes})
                    runs = (simulate(scenario, policy, seed) for seed in range(seeds))
                    makespans[key] = fmean(run.metrics.makespan for run in runs)
                ratios.append(makespans[key] / float(row[bound]))
            cells.append(f"{policy} {geometric_mean(ratios):.3f} ({max(ratios):.2f})")
        print(f"  {case:34}", "   ".join(cells), flush=True)


def random_jobs(random):
    """Single jobs, equal groups, a few popular repositories, or first jobs that create ranges of commits."""
    shape = random.choice(["single", "groups", "popular", "ranges"])
    repositories = random.choice([10, 30, 80])
    spread, blur = random.uniform(0.5, 1.8), random.choice([0.0, 0.3, 1.0])
    gap = random.choice([0.0, 0.0, 0.0, 0.5])
    jobs = []
    for number in range(repositories):
        size = 60 * MB * random.lognormvariate(0, spread)
        hardness = random.lognormvariate(0, blur)
        job = {"resource": f"r{number}", "bytes": size, "at": number * gap}
        if shape == "ranges":
            jobs.append({**job, "task": "survey", "name": f"r{number}", "seconds": 0.05})
            commits = size / MB * 20 * random.lognormvariate(0, 0.5)
            parts = min(12, 1 + int(commits / 1500))
            part = {"task": "range", "parent": f"r{number}", "features": {"commits": commits / parts}}
            jobs += [{**job, **part, "seconds": commits / parts * hardness / 400}] * parts
        else:
            count = {"single": 1, "groups": 4, "popular": 1 + repositories // (number + 1)}[shape]
            seconds = size / (50 * MB) * hardness
            jobs += [{**job, "seconds": seconds * random.lognormvariate(0, blur / 3)} for _ in range(count)]
    if shape != "ranges":
        random.shuffle(jobs)
    return jobs


def random_scenario(seed):
    """Unequal workers, of which some drift, die, join late or have small disks."""
    random = Random(seed)
    jobs = random_jobs(random)
    corpus = sum({job["resource"]: job["bytes"] for job in jobs}.values())
    lanes, spread = random.choice([0, 1, 1, 3]), random.choice([0.0, 0.5, 1.0])
    workers = [
        {
            "name": f"w{number}",
            "slots": random.choice([1, 1, 2, 4, 8]),
            "lanes": lanes,
            "fetch_rate": 30 * MB * random.lognormvariate(0, spread),
            "speed": random.lognormvariate(0, spread),
            "disk": random.choice([None, None, corpus / 5]),
        }
        for number in range(random.choice([1, 2, 3, 5, 8, 14]))
    ]
    horizon = (corpus / (30 * MB) + sum(job["seconds"] for job in jobs) / 3) / len(workers)
    for worker in workers[1:]:
        at, factor = horizon * random.uniform(0.1, 0.7), random.choice([0.1, 0.3, 3.0])
        troubles = [
            {"drift": [{"at": at, "fetch": factor, "work": factor}]},
            {"joins": at},
            {"dies": at},
            {"dies": at, "rejoins": 1.5 * at},
        ]
        worker.update(random.choice([*troubles, *[{}] * 8]))
    return {
        "jobs": jobs,
        "workers": workers,
        "noise": {"mean": 1.0, "sd": random.choice([0.05, 0.2])},
        "network": {"delay": random.choice([0.0, 0.01, 0.05])},
        "stragglers": {"share": random.choice([0.0, 0.0, 0.02])},
        "sizes_known": random.random() < 0.6,
        "speeds_known": False,
    }


def against_rivals(count, seeds=3):
    print(f"\n{count} random scenarios, {seeds} seeds each: lookahead over the other policy")
    results = {policy: [] for policy in ("lookahead", *RIVALS)}
    for number in range(count):
        scenario = load(random_scenario(number))
        for policy, means in results.items():
            runs = [simulate(scenario, policy, seed).metrics for seed in range(seeds)]
            means.append((fmean(run.makespan for run in runs), fmean(run.bytes_fetched for run in runs)))
    for rival in RIVALS:
        pairs = list(zip(results["lookahead"], results[rival], strict=True))
        times = [ours[0] / theirs[0] for ours, theirs in pairs]
        data = geometric_mean(ours[1] / theirs[1] for ours, theirs in pairs)
        print(
            f"  {rival:8} time {geometric_mean(times):.2f} (worst {max(times):.2f},",
            f"above 1.1 in {sum(ratio > 1.1 for ratio in times)})   bytes {data:.2f}",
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
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--random", type=int, default=200, help="how many random scenarios; 0 skips them")
    parser.add_argument("--jobs", type=int, default=100_000, help="for the cost of deciding; 0 skips it")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        against_bounds(folder, arguments.seeds)
    if arguments.random:
        against_rivals(arguments.random)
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
