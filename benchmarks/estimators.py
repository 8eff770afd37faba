"""The experiment of section 7.3 of Marković's thesis (York, 2025): bidding with and without self-correction.

It runs the shipped scenario `self-correction` with every estimator and at other levels of noise. The seed
also draws the repositories.
"""

import argparse
from collections import Counter
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign
from repomine.scheduling.estimators import METHODS, Estimator, replay
from repomine.scheduling.policies.bidding import Bidding
from repomine.simulation import load, simulate

STAGES = {
    "1": slice(0, 1),
    "2 to 3": slice(1, 3),
    "4 to 10": slice(3, 10),
    "11 to 30": slice(10, 30),
    "31 to last": slice(30, None),
}
"""Of each worker's jobs, those whose errors are averaged together."""


class Figures(NamedTuple):
    seconds: float
    wait: float
    """The mean seconds of a job in its worker's queue."""
    misses: int
    fast_share: float
    """Of all lines, those that the fast worker mined."""
    errors: dict[str, float]
    """By stage."""


def scenario(noise, args, seed):
    # The thesis draws a factor on the time evenly from 1 - noise to 1. Ours is on the rate, and as wide.
    middle = 1 - noise / 2
    factor = {"mean": 1 / middle, "sd": noise / sqrt(12) / middle**2}
    settings = {"generate.seed": seed, "noise": factor, "workers.fetch_rate": args.fetch_rate}
    return load("self-correction", settings)


def measure(world, method, share, args, seed):
    def estimator():
        return Estimator(method, rates={"lines": args.guess}, share=share)

    policy = Bidding(estimator=estimator(), threshold=args.threshold, calibrate=False)
    run = simulate(world, policy, seed, log=True)
    assigned = {}
    waits = []
    lines = Counter()
    for time, entry in run.log:
        if isinstance(entry, Assign):
            assigned[entry.job.id] = time
            lines[entry.worker] += entry.job.features["lines"]
        elif isinstance(entry, ev.Started):
            waits.append(time - assigned[entry.job])
    errors = {}
    for _, worker, predicted, actual in replay(run.log, estimator()):
        errors.setdefault(worker, []).append(abs(predicted / actual - 1))
    return Figures(
        seconds=run.metrics.makespan,
        wait=fmean(waits),
        misses=run.metrics.cache_misses,
        fast_share=lines["fast"] / lines.total(),
        errors={
            stage: fmean(error for own in errors.values() for error in own[jobs])
            for stage, jobs in STAGES.items()
        },
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--threshold", type=int, default=4, help="the queue threshold")
    parser.add_argument("--guess", type=float, default=1 / 0.003, help="the first guess, in lines a second")
    parser.add_argument("--fetch-rate", type=float, default=12e6, help="in bytes a second")
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a confidence interval needs at least 2 seeds")

    first_stage, *later_stages = STAGES
    header = ["Noise", "Estimator", "Seconds", "Time saved", "Wait saved", "Misses", "Fast worker's lines"]
    show(*header, f"Error, a worker's job {first_stage}", *later_stages)
    show("--:", "---", *["--:"] * (5 + len(STAGES)))
    for noise in (0.05, 0.1, 0.15, 0.2):
        worlds = [scenario(noise, args, seed) for seed in range(args.seeds)]
        # `fixed` comes first, as the baseline. Only the last shares, as the thesis's workers do not.
        methods = METHODS if noise == 0.1 else ["fixed", "linear"]
        variants = [(method, False) for method in methods] + [("adaptive", True)]
        for method, share in variants:
            runs = [measure(world, method, share, args, seed) for seed, world in enumerate(worlds)]
            if method == "fixed":
                baseline = runs
            show(
                f"{noise:.0%}",
                f"{method}, shared" if share else method,
                f"{fmean(run.seconds for run in runs):,.0f}",
                saved(runs, baseline, "seconds"),
                saved(runs, baseline, "wait"),
                f"{fmean(run.misses for run in runs):.0f}",
                f"{fmean(run.fast_share for run in runs):.0%}",
                *(f"{fmean(run.errors[stage] for run in runs):.1%}" for stage in STAGES),
            )


def saved(runs, baseline, figure):
    """The mean saving over the same workload without correction, give or take two standard errors."""
    if runs is baseline:
        return ""
    pairs = zip(runs, baseline, strict=True)
    savings = [1 - getattr(run, figure) / getattr(uncorrected, figure) for run, uncorrected in pairs]
    return f"{fmean(savings):.1%} ± {2 * stdev(savings) / sqrt(len(savings)):.1%}"


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
