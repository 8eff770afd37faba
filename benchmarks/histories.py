"""`repomine run --cluster` from a list of URLs, on three workers of unequal speed whose task sleeps."""

import json
import os
import pty
import random
import re
import subprocess
import time
from contextlib import closing, suppress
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
from repomine.scheduling.ranges import CEILING
from repomine.studies import Study
from repomine.workflow import plan as planning
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import Team

SPEEDS = {"fast": 10, "medium": 3.3, "slow": 1}
LENGTHS = [round(8 * 250 ** (place / 11)) for place in range(12)]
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
    costs = [[chance.lognormvariate(0, 0.5) for _ in range(n)] for n in chance.sample(LENGTHS, len(LENGTHS))]
    scale = options.seconds * sum(SPEEDS.values()) / sum(map(sum, costs))
    for number, history in enumerate(costs):
        repo, stream = Repository(root / f"r{number}"), bytearray()
        for when, cost in enumerate(history, 1_600_000_000):
            stream += b"commit refs/heads/main\ncommitter Ann <ann@example.org> %d +0000\n" % when
            stream += b"data <<END\n%.6f\nEND\nM 644 inline data\n" % (cost * scale)
            stream += b"data %d\n%s\n" % (options.commit_bytes, chance.randbytes(options.commit_bytes))
        command = ["git", "-C", repo.path, "fast-import", "--quiet", "--depth=0"]
        subprocess.run(command, input=stream, check=True)
        yield repo


def on_terminal(command):
    """The command's seconds, and each time left that it showed after a fifth of them, over the true one."""
    ours, theirs = pty.openpty()
    began, shown = time.monotonic(), []
    with subprocess.Popen(
        command, stderr=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    ) as run:
        os.close(theirs)
        with suppress(OSError):
            while text := os.read(ours, 65536):
                for minutes, seconds in re.findall(rb"about (?:(\d+) min ?)?(?:([\d.]+) s)? left", text):
                    shown.append((time.monotonic() - began, 60 * int(minutes or 0) + float(seconds or 0)))
    assert run.returncode == 0
    total = time.monotonic() - began
    os.close(ours)
    # In the last fifth, the rounding to seconds and the writing of the tables would be what is measured.
    return total, [left / (total - at) for at, left in shown if total / 5 <= at <= 4 * total / 5]


def same_ranges(out, plan, repos):
    """What each job of a run has mined, as jobs that wait for no other."""
    dispatches, walk = {}, plan.children[0][0]
    with closing(Ledger(next(out.rglob("ledger.sqlite")))) as ledger:
        for number, repo in enumerate(repos, 1):
            state, done = ledger.repo(number), 0
            log = repo.git("log", "--reverse", "--format=%H %ct %P").decode().splitlines()
            commits = [(id, int(when), parents) for id, when, *parents in map(str.split, log)]
            for job in (job for job in ledger.jobs(number) if job.units):
                (part,) = output.pack([Range(walk, commits[done : (done := done + job.units)])])
                spec = JobSpec(
                    state.source,
                    plan.need(0),
                    0,
                    state.pin,
                    range=part,
                    costs={walk: Cost(CEILING, timed_here=True)},
                )
                dispatches[job.id] = Dispatch(Job(job.id, resource=state.source.key), spec)
    return dispatches


def compare(folder, options):
    (folder / "study.py").write_text(STUDY)
    plan, _ = planning.make(Study(str(folder / "study.py")).tables(rm.repos("unused/unused"), {}))
    ours, dasks = [], []
    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        repos = list(corpus(server.root, options))
        (folder / "urls.txt").write_text("".join(f"{server.url(repo.path.name)}\n" for repo in repos))
        for name, speed in SPEEDS.items():
            team.launch(name, environment={"SPEED": str(speed)}).says("Joined")
            if options.link:
                server.rates[name] = options.link

        def forget():
            server.sent.clear()
            for name in SPEEDS:
                Cache(team.cache(name)).shrink(0, set())

        for run in range(options.runs):
            forget()
            out, cache = folder / f"out-{run}", folder / f"cache-{run}"
            where = ["--cluster", team.file, "--out", out, "--cache", cache]
            seconds, ratios = on_terminal(
                [*REPOMINE, "run", folder / "study.py", folder / "urls.txt", *where]
            )
            assert len(rm.load(out)["rows"]) == sum(LENGTHS)
            mining = json.loads((out / "manifest.json").read_text())["metrics"]["makespan"]
            ours.append((seconds, mining))
            print(
                f"command {seconds:.1f} s, mining {mining:.1f} s, {server.sent.total() / 1e6:.1f} MB; "
                f"time left {min(ratios):.2f} to {max(ratios):.2f} of the truth; "
                f"load {os.getloadavg()[0]:.1f}",
                flush=True,
            )
            if options.link:
                forget()
                dispatches, config = same_ranges(out, plan, repos), RunConfig(bundle.pack(plan), f"{run}", {})
                seconds, rows = by_dask(team, config, dispatches, dict.fromkeys(SPEEDS))
                assert sum(1 for data in rows.values() for _ in output.read(data, dict)) == sum(LENGTHS)
                dasks.append(seconds)
                print(
                    f"Dask, {len(rows)} ranges: {seconds:.1f} s, {server.sent.total() / 1e6:.1f} MB",
                    flush=True,
                )
    command, mining = map(median, zip(*ours, strict=True))
    print(
        f"over work / speed: command {command / options.seconds:.3f}, mining {mining / options.seconds:.3f}"
    )
    if dasks:
        print(f"mining ends {median(dasks) / mining:.2f} times sooner than with Dask's own scheduling")
