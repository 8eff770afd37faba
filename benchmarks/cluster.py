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
import tempfile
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


def kills(folder, options):
    """In each run, one to three victims get SIGKILL after seeded numbers of calls, and start again."""
    repos = [random_history(folder / "served" / f"{seed}", seed, commits=40) for seed in range(5)]
    commits = sum(int(repo.git("rev-list", "--count", "HEAD")) for repo in repos)
    (folder / "study.py").write_text(STUDY)
    calls, killed, wrong = folder / "calls", Counter(), []

    def tables(out):
        return {path.name: path.read_bytes() for path in out.glob("*.jsonl")}

    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        urls = [server.url(repo.path.name) for repo in repos]
        command = [
            "run",
            folder / "study.py",
            *urls,
            "--format",
            "jsonl",
            "--cache",
            folder / "cache",
            "--out",
        ]
        subprocess.run([sys.executable, "-m", "repomine", *command, folder / "laptop", "--quiet"], check=True)
        expected = tables(folder / "laptop")
        assert expected["rows.jsonl"].count(b"\n") == 3 * commits
        team.join("ann", "bo", "cy")
        for seed in range(options.first, options.first + options.runs):
            chance, out = random.Random(seed), folder / f"out-{seed}"
            policy = chance.choice([*POLICIES, "pull+backups"])
            arguments = [*command, out, "--cluster", team.file, "--policy", policy]
            Cache(team.cache(chance.choice(sorted(team.workers)))).shrink(0, set())
            calls.write_text("")
            run = team.start(*arguments)
            for moment in sorted(chance.sample(range(1, commits), chance.randint(1, 3))):
                until(lambda m=moment, r=run: calls.stat().st_size >= m or r.poll() is not None, "calls")
                victim, name = (
                    chance.choice(("slots", "worker", "scheduler", "run")),
                    chance.choice(("ann", "bo", "cy")),
                )
                if run.poll() is not None:
                    break
                killed[victim] += 1
                if victim == "slots":
                    for child in psutil.Process(team.workers[name].pid).children():
                        with suppress(psutil.Error):
                            if "repomine.runtime.worker.slot" in " ".join(child.cmdline()):
                                child.kill()
                elif victim == "worker":
                    team.workers[name].end()
                    team.launch(name)
                elif victim == "scheduler":
                    team.scheduler.end()
                    team.start_scheduler()
                else:
                    run.end()
                    run = team.start(*arguments)
            if run.wait(300) != 0 or tables(out) != expected:
                wrong.append(seed)
                print(run.said)
            verdict = "WRONG" if seed in wrong else "equal"
            print(
                f"seed {seed}, {policy}: {verdict}; {calls.stat().st_size} calls for {commits} commits",
                flush=True,
            )
    print(f"{options.runs - len(wrong)} of {options.runs} runs equal the laptop's; killed: {dict(killed)}")
    return bool(wrong)


def histories(folder, options):
    """A dozen histories of 8 to 2,000 commits. With --link, also under Dask's own scheduling."""
    whole_runs.compare(folder, options)


def placement(folder, options):
    """The policies beside Dask's own scheduling. The default scenarios are the mixed ones of scenarios.py."""
    for index, scenario in enumerate(options.scenarios or scenarios.files(scenarios.mixed, folder / "mixed")):
        compare(scenario, folder / f"{index}", options)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    added = {}
    for part in (histories, placement, tiny, kills):
        added[part] = parts.add_parser(part.__name__, description=part.__doc__)
        added[part].set_defaults(part=part)
    add = added[histories].add_argument
    add("--seconds", type=float, default=60, help="the total work over the total speed")
    add("--link", type=float, help="each worker's bytes a second (default: no limit)")
    add("--commit-bytes", type=int, default=4000)
    add("--runs", type=int, default=1)
    add("--seed", type=int, default=0)
    add = added[placement].add_argument
    add("scenarios", nargs="*", type=Path, help="with jobs as resource,bytes, and workers with both rates")
    add("--bytes", type=float, default=200, help="how many times smaller the repositories are")
    add("--time", type=float, default=4, help="how many times sooner it all happens")
    add("--policy", default="dask,lookahead", help=f"any of dask, {', '.join(POLICIES)}")
    add("--seed", type=int, default=0)
    added[tiny].add_argument("--jobs", type=int, default=10_000)
    added[tiny].add_argument("--policy", default="lookahead")
    added[kills].add_argument("--runs", type=int, default=8)
    added[kills].add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the runs in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=not options.keep)
        return options.part(folder.resolve(), options)


if __name__ == "__main__":
    sys.exit(main())
