"""How often `lookahead` loses to the best simple policy, over many random scenarios.

The runs go to the scenarios that are in doubt. Each gets one seed. If `lookahead` then takes more than 0.9 of
the best rival's time, it gets three, and if it is still behind, ten.
"""

import argparse
from statistics import geometric_mean

from scenarios import random_scenario

from repomine.simulation import load, simulate

RIVALS = ("pull", "bidding", "pull+backups")
CLEARED_BELOW = {1: 0.9, 3: 1.0}
"""After so many seeds, a scenario with a lower ratio gets no more."""
SEEDS = 10
LIMIT = 1.15


def over_the_best(scenario):
    """`lookahead`'s mean time over the best rival's."""
    seconds = dict.fromkeys(("lookahead", *RIVALS), 0.0)
    for seed in range(SEEDS):
        for policy in seconds:
            seconds[policy] += simulate(scenario, policy, seed).metrics.makespan
        ratio = seconds["lookahead"] / min(seconds[rival] for rival in RIVALS)
        if ratio < CLEARED_BELOW.get(seed + 1, 0):
            break
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=100)
    parser.add_argument("--first", type=int, default=50_000, help="the seed of the first scenario")
    options = parser.parse_args()
    ratios = []
    for number in range(options.first, options.first + options.scenarios):
        ratio = over_the_best(load(random_scenario(number)))
        ratios.append(ratio)
        if ratio > LIMIT:
            print(f"scenario {number}: {ratio:.2f}", flush=True)
        if len(ratios) % 100 == 0 or len(ratios) == options.scenarios:
            within = len([ratio for ratio in ratios if ratio <= LIMIT])
            print(
                f"{within:,} of {len(ratios):,} within {LIMIT};",
                f"geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
