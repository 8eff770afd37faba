"""`repomine run --cluster` from a list of URLs, on three workers of unequal speed whose task sleeps."""

import json
import os
import pty
import random
import re
import subprocess
import time
from contextlib import closing, suppress
from itertools import islice
from statistics import median

from emulation import by_dask
from measure import REPOMINE

import repomine as rm
from repomine.cache.folder import Cache
from repomine.execution import bundle, output
from repomine.execution.cutting import Cost
from repomine.execution.ranges import Range
from repomine.runtime.protocol import Dispatch, JobSpec, RunConfig
from repomine.runtime.run.ledger import Ledger
from repomine.scheduling.model import Job
from repomine.scheduling.range_sizes import CEILING
from repomine.studies import Study
from repomine.workflow import plan as planning
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import Team

SPEEDS = {"fast": 10, "medium": 3.3, "slow": 1}
LENGTHS = [round(8 * 250 ** (place / 11)) for place in range(12)]
"""From 8 to 2,000 commits, each the same multiple of the one before."""
TIME_LEFT = re.compile(rb"about (?:(\d+) min ?)?(?:([\d.]+) s)? left")
STUDY = """
import os, time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    seconds: float

@rm.task(reads="everything")
def work(commit: rm.Commit) -> Iterator[Row]:
    # What one call oversleeps, the next one spares, so that a busy machine does not change the speed.
    seconds = float(commit.message) / float(os.environ["SPEED"]) - float(os.environ.get("OVERSLEPT", 0))
    due = time.monotonic() + seconds
    time.sleep(max(0, seconds))
    os.environ["OVERSLEPT"] = str(time.monotonic() - due)
    yield Row(float(commit.message))

def study(repos: rm.Repos) -> rm.Tables:
    return {"rows": repos.commits().each(work)}
"""


def corpus(root, options):
    """Commits differ in cost, and together they are `options.seconds` of work for all three workers."""
    chance = random.Random(options.seed)
    lengths = chance.sample(LENGTHS, len(LENGTHS))
    costs = [[chance.lognormvariate(0, 0.5) for _ in range(length)] for length in lengths]
    scale = options.seconds * sum(SPEEDS.values()) / sum(map(sum, costs))
    for number, history in enumerate(costs):
        repo = Repository(root / f"r{number}")
        stream = bytearray()
        for when, cost in enumerate(history, 1_600_000_000):
            stream += b"commit refs/heads/main\ncommitter Ann <ann@example.org> %d +0000\n" % when
            stream += b"data <<END\n%.6f\nEND\nM 644 inline data\n" % (cost * scale)
            stream += b"data %d\n%s\n" % (options.commit_bytes, chance.randbytes(options.commit_bytes))
        command = ["git", "-C", repo.path, "fast-import", "--quiet", "--depth=0"]
        subprocess.run(command, input=stream, check=True)
        yield repo


def on_terminal(command):
    """The command's seconds, and each time left that it showed after a fifth of them, over the true one."""
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    shown = []
    began = time.monotonic()
    with subprocess.Popen(command, stderr=terminal, env=environment) as run:
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while text := os.read(screen, 65536):
                for minutes, seconds in TIME_LEFT.findall(text):
                    left = 60 * int(minutes or 0) + float(seconds or 0)
                    shown.append((time.monotonic() - began, left))
    assert run.returncode == 0
    total = time.monotonic() - began
    os.close(screen)
    # In the last fifth, the rounding to seconds and the writing of the tables would be what is measured.
    ratios = [left / (total - elapsed) for elapsed, left in shown if total / 5 <= elapsed <= 4 * total / 5]
    return total, ratios


def commits_of(repo):
    """As a `Range` holds them: id, time and parents."""
    commits = []
    for line in repo.git("log", "--reverse", "--format=%H %ct %P").decode().splitlines():
        commit, seconds, *parents = line.split()
        commits.append((commit, int(seconds), parents))
    return commits


def same_ranges(out, plan, repos):
    """What each job of a run has mined, as jobs that wait for no other."""
    [walk] = plan.children[0]
    dispatches = {}
    with closing(Ledger(next(out.rglob("ledger.sqlite")))) as ledger:
        for number, repo in enumerate(repos, 1):
            state = ledger.repo(number)
            commits = iter(commits_of(repo))
            for job in ledger.jobs(number):
                if not job.units:
                    continue
                [piece] = output.pack([Range(walk, list(islice(commits, job.units)))])
                spec = JobSpec(
                    source=state.source,
                    need=plan.need(0),
                    stage=0,
                    pin=state.pin,
                    range=piece,
                    costs={walk: Cost(CEILING, timed_here=True)},
                )
                dispatches[job.id] = Dispatch(Job(job.id, resource=state.source.key), spec)
    return dispatches


def start_afresh(server, team):
    server.sent.clear()
    for name in SPEEDS:
        Cache(team.cache(name)).shrink(0, set())


def run_command(server, team, study, urls, *, out, cache):
    """The seconds of the whole command, and of its mining."""
    start_afresh(server, team)
    command = [*REPOMINE, "run", study, urls, "--cluster", team.file, "--out", out, "--cache", cache]
    seconds, ratios = on_terminal(command)
    assert len(rm.load(out)["rows"]) == sum(LENGTHS)
    mining = json.loads((out / "manifest.json").read_text())["metrics"]["makespan"]
    load, _, _ = os.getloadavg()
    print(
        f"command {seconds:.1f} s, mining {mining:.1f} s, {server.sent.total() / 1e6:.1f} MB; "
        f"time left {min(ratios):.2f} to {max(ratios):.2f} of the truth; "
        f"load {load:.1f}",
        flush=True,
    )
    return seconds, mining


def run_dask(server, team, config, dispatches):
    start_afresh(server, team)
    seconds, pieces = by_dask(team, config, dispatches, lanes=dict.fromkeys(SPEEDS))
    rows = [row for job_pieces in pieces.values() for row in output.read(job_pieces, dict)]
    assert len(rows) == sum(LENGTHS)
    print(f"Dask, {len(pieces)} ranges: {seconds:.1f} s, {server.sent.total() / 1e6:.1f} MB", flush=True)
    return seconds


def compare(folder, options):
    study = folder / "study.py"
    study.write_text(STUDY)
    plan, _ = planning.make(Study(str(study)).tables(rm.repos("unused/unused"), {}))
    command_times = []
    mining_times = []
    dask_times = []
    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        repos = list(corpus(server.root, options))
        urls = folder / "urls.txt"
        urls.write_text("".join(f"{server.url(repo.path.name)}\n" for repo in repos))
        for name, speed in SPEEDS.items():
            team.launch(name, environment={"SPEED": str(speed)}).says("Joined")
            if options.link:
                server.rates[name] = options.link
        for run in range(options.runs):
            out = folder / f"out-{run}"
            command, mining = run_command(server, team, study, urls, out=out, cache=folder / f"cache-{run}")
            command_times.append(command)
            mining_times.append(mining)
            if options.link:
                config = RunConfig(bundle=bundle.pack(plan), invocation=f"{run}", shelves={})
                dask_times.append(run_dask(server, team, config, same_ranges(out, plan, repos)))
    command = median(command_times)
    mining = median(mining_times)
    ideal = options.seconds
    print(f"over work / speed: command {command / ideal:.3f}, mining {mining / ideal:.3f}")
    if dask_times:
        print(f"mining ends {median(dask_times) / mining:.2f} times sooner than with Dask's own scheduling")
