"""A cluster of real processes on loopback: whole runs, placement, the rate of tiny jobs, and random kills.

python benchmarks/cluster.py histories [--link BYTES]
python benchmarks/cluster.py placement [SCENARIO.toml...]
python benchmarks/cluster.py tiny
python benchmarks/cluster.py kills
"""

import argparse
import json
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import histories as whole_runs
import scenarios
from emulation import POLICIES, compare
from measure import REPOMINE, kept_or_scratch

import repomine as rm
from repomine.cache.folder import Cache
from repomine.execution.cutting import Crowd
from repomine.runtime.run.costs import Costs
from repomine.simulation import recorded
from tests.gitserver import GitServer
from tests.repos import Repository, random_history
from tests.team import Team, until

STUDY = """
import os, time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    number: int

def slow(commit: rm.Commit) -> Iterator[Row]:
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as calls:
        calls.write(".")
    time.sleep(0.01)
    yield from map(Row, range(3))

def study(repos: rm.Repos) -> rm.Tables:
    rows = repos.commits().each(slow)
    return {"rows": rows, "sums": rows.aggregate("repo", total=rm.Sum("number")), "changes": repos.changes()}
"""
WORKERS = ("ann", "bo", "cy")
VICTIMS = ("slots", "worker", "scheduler", "run")


@dataclass
class Tiny:
    done: bool


def tiny_task(snapshot: rm.Snapshot) -> Iterator[Tiny]:
    yield Tiny(True)


def tiny(folder, options):
    """Whole runs, ledger included, in which every snapshot is a job of its own."""
    repo = Repository(folder / "repo")
    for _ in range(options.jobs):
        repo.commit()
    repo.git("repack", "-adq")
    # A run cuts its history to suit the slots that it believes in.
    Costs.crowd = lambda *_: Crowd(slots=options.jobs)
    tables = {"rows": rm.repos(repo.url).snapshots().each(tiny_task)}
    with Team(folder / "team") as team:
        team.join("ann", "bo")
        for policy in options.policy.split(","):
            out = folder / policy
            results = rm.run(
                tables, out, cluster=team.file, cache=folder / "cache", policy=policy, quiet=True
            )
            assert [row["commit"] for row in results["rows"]] == repo.commits
            seconds = json.loads((out / "manifest.json").read_text())["metrics"]["makespan"]
            jobs = recorded(out).scenario.job_count()
            assert jobs > options.jobs
            print(f"{policy}: {jobs:,} jobs in {seconds:.1f} s, {jobs / seconds:,.0f} a second", flush=True)


def table_bytes(out):
    return {path.name: path.read_bytes() for path in out.glob("*.jsonl")}


def kill_slots(worker):
    for child in psutil.Process(worker.pid).children():
        with suppress(psutil.Error):
            if "repomine.runtime.worker.slot" in " ".join(child.cmdline()):
                child.kill()


def run_under_fire(team, arguments, chance, calls, commits):
    """Give the run's last process, and the victims. The file `calls` grows by a byte with each call."""
    run = team.start(*arguments)
    victims = []

    def await_calls(count):
        until(lambda: calls.stat().st_size >= count or run.poll() is not None, "calls")

    for moment in sorted(chance.sample(range(1, commits), chance.randint(1, 3))):
        await_calls(moment)
        victim = chance.choice(VICTIMS)
        worker = chance.choice(WORKERS)
        if run.poll() is not None:
            break
        victims.append(victim)
        if victim == "slots":
            kill_slots(team.workers[worker])
        elif victim == "worker":
            team.workers[worker].end()
            team.launch(worker)
        elif victim == "scheduler":
            team.scheduler.end()
            team.start_scheduler()
        else:
            run.end()
            run = team.start(*arguments)
    return run, victims


def kills(folder, options):
    """In each run, one to three victims get SIGKILL after seeded numbers of calls, and start again."""
    repos = [random_history(folder / "served" / f"{seed}", seed, commits=40) for seed in range(5)]
    commits = sum(int(repo.git("rev-list", "--count", "HEAD")) for repo in repos)
    study = folder / "study.py"
    study.write_text(STUDY)
    calls = folder / "calls"
    killed = Counter()
    equal_runs = 0
    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        urls = [server.url(repo.path.name) for repo in repos]
        command = ["run", study, *urls, "--format", "jsonl", "--cache", folder / "cache"]
        subprocess.run([*REPOMINE, *command, "--out", folder / "laptop", "--quiet"], check=True)
        expected = table_bytes(folder / "laptop")
        assert expected["rows.jsonl"].count(b"\n") == 3 * commits
        team.join(*WORKERS)
        for seed in range(options.first, options.first + options.runs):
            chance = random.Random(seed)
            out = folder / f"out-{seed}"
            policy = chance.choice([*POLICIES, "pull+backups"])
            # One worker starts without clones, so that fetches are killed too.
            Cache(team.cache(chance.choice(WORKERS))).shrink(0, set())
            calls.write_text("")
            arguments = [*command, "--out", out, "--cluster", team.file, "--policy", policy]
            run, victims = run_under_fire(team, arguments, chance, calls, commits)
            killed.update(victims)
            if run.wait(300) == 0 and table_bytes(out) == expected:
                verdict = "equal"
                equal_runs += 1
            else:
                verdict = "WRONG"
                print(run.said)
            call_count = calls.stat().st_size
            print(f"seed {seed}, {policy}: {verdict}; {call_count} calls for {commits} commits", flush=True)
    print(f"{equal_runs} of {options.runs} runs equal the laptop's; killed: {dict(killed)}")
    if equal_runs < options.runs:
        sys.exit(1)


def histories(folder, options):
    """A dozen histories of 8 to 2,000 commits. With --link, also under Dask's own scheduling."""
    whole_runs.compare(folder, options)


def placement(folder, options):
    """The policies beside Dask's own scheduling. The default scenarios are the mixed ones of scenarios.py."""
    paths = options.scenarios or scenarios.files(scenarios.mixed, folder / "mixed")
    for index, path in enumerate(paths):
        compare(path, folder / f"{index}", options)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)

    def add_part(part):
        """Gives the function that adds its arguments."""
        subparser = parts.add_parser(part.__name__, description=part.__doc__)
        subparser.set_defaults(part=part)
        return subparser.add_argument

    add = add_part(histories)
    add("--seconds", type=float, default=60, help="the total work over the total speed")
    add("--link", type=float, help="each worker's bytes a second (default: no limit)")
    add("--commit-bytes", type=int, default=4000)
    add("--runs", type=int, default=1)
    add("--seed", type=int, default=0)

    add = add_part(placement)
    add("scenarios", nargs="*", type=Path, help="with jobs as resource,bytes, and workers with both rates")
    add("--bytes", type=float, default=200, help="how many times smaller the repositories are")
    add("--time", type=float, default=4, help="how many times sooner it all happens")
    add("--policy", default="dask,lookahead", help=f"any of dask, {', '.join(POLICIES)}")
    add("--seed", type=int, default=0)

    add = add_part(tiny)
    add("--jobs", type=int, default=10_000)
    add("--policy", default="lookahead")

    add = add_part(kills)
    add("--runs", type=int, default=8)
    add("--first", type=int, default=0, help="the first seed")

    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the runs in this new folder")
    options = parser.parse_args()
    with kept_or_scratch(options.keep) as folder:
        options.part(folder, options)


if __name__ == "__main__":
    main()
