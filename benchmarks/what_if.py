"""Predicts a second real run, with another policy and other workers, from the trace of a first.

    python benchmarks/what_if.py cluster
    python benchmarks/what_if.py slots STUDY SOURCE...

`cluster` starts real workers on loopback behind limited links. Their task sleeps, so that they do not
compete for this machine's cores. `slots` runs any study on one slot and on two, and needs two idle cores.
"""

import argparse
import json
import random
import subprocess
import sys
from itertools import permutations
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from measure import REPOMINE, kept_or_scratch, study_command

from repomine.simulation import recorded
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import Team

STUDY = """
import os, time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    seconds: float

def work(commit: rm.Commit) -> Iterator[Row]:
    time.sleep(float(commit.message) / float(os.environ["SPEED"]))
    yield Row(float(commit.message))

def study(repos: rm.Repos) -> rm.Tables:
    return {"rows": repos.commits().each(work), "changes": repos.changes()}
"""
MACHINES = [(1.0, 1.0e6), (2.5, 0.4e6)]
"""The speed and the bytes a second of the two kinds of worker, which alternate."""
RUNS = [("pull", 2), ("lookahead", 4), ("round-robin", 6), ("bidding", 3)]
"""Each real run's policy and number of workers."""


def predict(first, policy, *changes):
    command = [*REPOMINE, "simulate", first, "--policy", policy, *changes, "--json"]
    _measured, predicted = json.loads(subprocess.check_output(command))
    return predicted


def show(first, second, predicted, out):
    actual = recorded(out).metrics
    line = f"{first:>24} -> {second:24} {actual.makespan:6.1f} s, predicted {predicted['makespan']:6.1f}"
    line += f" ({predicted['makespan'] / actual.makespan - 1:+4.0%})"
    if actual.bytes_fetched:
        line += f", data {predicted['bytes_fetched'] / actual.bytes_fetched - 1:+4.0%}"
    print(line, flush=True)


def corpus(root, count, seed):
    """About a minute of work and 20 MB in all, however many repositories share it."""
    chance = random.Random(seed)
    for number in range(count):
        repo = Repository(root / f"r{number}")
        commits = 5 + int(25 * chance.lognormvariate(0, 0.8))
        hardness = chance.lognormvariate(0, 0.5)
        for _ in range(commits):
            seconds = 2.4 / count * hardness * chance.lognormvariate(0, 0.3)
            repo.commit({"data": chance.randbytes(480_000 // count)}, f"{seconds:.4f}")
        repo.git("repack", "-adq")
        yield f"r{number}"


def mine(folder, policy, study, *arguments):
    """Into the folder that is named after the policy."""
    command = study_command(
        study, *arguments, "--policy", policy, out=folder / policy, cache=folder / f"cache-{policy}"
    )
    subprocess.run(command, check=True)


def launch_workers(team, server, count, lanes):
    for number in range(count):
        name = f"w{number}"
        speed, link_rate = MACHINES[number % len(MACHINES)]
        server.rates[name] = link_rate
        team.launch(name, "--lanes", lanes, environment={"SPEED": str(speed)})
    for worker in team.workers.values():
        worker.says("Joined")


def cluster(folder, options):
    study = folder / "study.py"
    study.write_text(STUDY)
    with GitServer(folder / "served") as server:
        urls = [server.url(name) for name in corpus(server.root, options.repositories, options.seed)]
        for policy, count in RUNS:
            with Team(folder / f"team-{policy}") as team:
                launch_workers(team, server, count, options.lanes)
                mine(folder, policy, study, *urls, "--cluster", team.file)
    for (first, before), (second, count) in permutations(RUNS, 2):
        # The kinds alternate, so an even number of workers has both in the proportion of any other.
        if before % 2 == 0:
            predicted = predict(folder / first, second, "--workers", str(count))
            show(f"{first}, {before} workers", f"{second}, {count} workers", predicted, folder / second)


def slots(folder, options):
    runs = [("pull", 1), ("lookahead", 2)]
    for policy, count in runs:
        mine(folder, policy, options.study, *options.sources, "--slots", str(count))
    for (first, before), (second, count) in permutations(runs, 2):
        predicted = predict(folder / first, second, "--set", f"workers.slots={count}")
        show(f"{first}, --slots {before}", f"{second}, --slots {count}", predicted, folder / second)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    modes = parser.add_subparsers(required=True)
    mode = modes.add_parser("cluster")
    mode.add_argument("--repositories", type=int, default=24)
    mode.add_argument("--lanes", type=int, default=2)
    mode.add_argument("--seed", type=int, default=0)
    mode.set_defaults(measure=cluster)
    mode = modes.add_parser("slots")
    mode.add_argument("study")
    mode.add_argument("sources", nargs="+")
    mode.set_defaults(measure=slots)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the runs in this new folder")
    options = parser.parse_args()
    with kept_or_scratch(options.keep) as folder:
        options.measure(folder, options)


if __name__ == "__main__":
    main()
