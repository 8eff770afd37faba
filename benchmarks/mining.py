"""`lines`, `changes`, use of cores and fetching, each beside its baseline, with outputs compared.

Give bare clones. The slow baselines, checking out and PyDriller, are timed on evenly spread runs of
consecutive commits and scaled to the whole history.
"""

import argparse
import itertools
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from measure import REPOMINE, git, measure, median, own_cpu

import repomine as rm

COSTLY = """
import ast, os
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Nodes:
    nodes: int

def parse(file: rm.Blob) -> Iterator[Nodes]:
    with open("calls", "a") as calls:
        calls.write(f"{file.id} {file.name}\\n")
    try:
        yield Nodes(len(ast.dump(ast.parse(file.data))))
    except SyntaxError:
        pass

def study(repos):
    return {"t": repos.snapshots().files("*.py").each(parse).aggregate("repo", "commit", n=rm.Sum("nodes"))}
"""
ONE_FILE = """
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Content:
    data: bytes

def read(file: rm.Blob) -> Iterator[Content]:
    yield Content(file.data)

def study(repos, name: str):
    return {"t": repos.files("/" + name).each(read)}
"""
_numbers = itertools.count()


def run(study, *arguments, out=None, cache=None, pinned=()):
    out, cache = out or f"out{next(_numbers)}", cache or f"cache{next(_numbers)}"
    return measure([*pinned, *REPOMINE, "run", study, *arguments, "--out", out, "--cache", cache, "--quiet"])


def stretches(commits, share):
    """Runs of 20 consecutive commits that make up about this share of all."""
    return [commits[start : start + 20] for start in range(0, len(commits), round(20 / share))]


def check_out_and_count(repo, share):
    """CPU seconds for the whole history, and the lines at the sampled commits."""
    commits = git(repo, "rev-list", "--reverse", "--first-parent", "HEAD").decode().split()
    git(".", "clone", "-q", "--shared", "--no-checkout", repo, "work")
    Path("work/.git/info").mkdir(exist_ok=True)
    Path("work/.git/info/attributes").write_text("* -text -ident -filter\n")
    cpu, totals = 0.0, {}
    for stretch in stretches(commits, share):
        git("work", "checkout", "-q", "-f", stretch[0] + "^" * (stretch[0] != commits[0]))
        began = own_cpu()
        for commit in stretch:
            git("work", "checkout", "-q", "-f", commit)
            totals[commit] = 0
            for folder, folders, names in os.walk("work"):
                folders[:] = [name for name in folders if name != ".git"]
                for path in (os.path.join(folder, name) for name in names):
                    if not os.path.islink(path):
                        with open(path, "rb") as file:
                            data = file.read()
                        if data and b"\0" not in data[:8000]:
                            totals[commit] += data.count(b"\n") + (data[-1] != 10)
        cpu += own_cpu() - began
    shutil.rmtree("work")
    return cpu * len(commits) / len(totals), totals


def lines(repo, share, repeats):
    firsts, agains, warms = [], [], []
    for repeat in range(repeats):
        out, cache = f"lines{repeat}", f"lines-cache{repeat}"
        firsts.append(run("lines", repo, out=out, cache=cache))
        agains.append(run("lines", repo, out=out, cache=cache))
        warms.append(run("lines", repo, cache=cache))
    first, again, warm = median(firsts), median(agains), median(warms)
    ours = dict(rm.load("lines0").sql("SELECT commit, sum(lines) FROM lines GROUP BY ALL").fetchall())
    baseline, totals = check_out_and_count(repo, share)
    assert totals == {commit: ours[commit] for commit in totals}, f"the lines of {repo} differ"
    print(f"lines: {first.cpu:.2f} CPU s, {first.wall:.2f} s wall, {first.megabytes:.0f} MB")
    print(f"  checking out: {baseline:.0f} CPU s, {baseline / first.cpu:.1f} times ours")
    print(f"    at {len(totals):,} of {len(ours):,} commits, with equal totals")
    print(f"  again with nothing new: {again.cpu / first.cpu:.2f} of the first run")
    print(f"  into a new folder, with the results cached: {warm.cpu / first.cpu:.2f} of the first run")


def numstat(repo):
    rows = Counter()
    fields = iter(git(repo, "log", "--numstat", "-M", "-z", "--format=%H").split(b"\0")[:-1])
    for field in fields:
        if b"\t" not in field:
            commit = field.decode()
            continue
        added, deleted, path = field.lstrip(b"\n").split(b"\t", 2)
        path = path or (next(fields) and next(fields))
        counts = (None, None) if added == b"-" else (int(added), int(deleted))
        rows[commit, path.decode("utf-8", "backslashreplace"), *counts] += 1
    return rows


def pydriller(repo, share):
    """CPU seconds for the whole history, and the rows of the sampled commits."""
    from pydriller import Git

    commits = git(repo, "rev-list", "--reverse", "HEAD").decode().split()
    sampled = [commit for stretch in stretches(commits, share) for commit in stretch]
    git(".", "clone", "-q", "--shared", "--no-checkout", repo, "work")
    began, reader, rows = own_cpu(), Git("work"), set()
    for commit in sampled:
        for file in reader.get_commit(commit).modified_files:
            rows.add((commit, file.new_path or file.old_path, file.added_lines, file.deleted_lines))
    reader.clear()
    cpu = own_cpu() - began
    shutil.rmtree("work")
    return cpu * len(commits) / len(sampled), rows


def changes(repo, share, repeats):
    logs, costs = [], []
    for repeat in range(repeats):
        logs.append(measure(["git", "-C", repo, "log", "--numstat", "-M"]))
        costs.append(run("changes", repo, out=f"changes{repeat}"))
    log, cost = median(logs).cpu, median(costs)
    query = "SELECT commit, path, added, deleted, kind FROM changes WHERE NOT is_merge"
    rows = rm.load("changes0").sql(query).fetchall()
    ours = Counter(row[:4] for row in rows if row[4] != "submodule")
    submodules = {row[:2] for row in rows if row[4] == "submodule"}
    theirs = Counter({row: n for row, n in numstat(repo).items() if row[:2] not in submodules})
    assert ours == theirs, f"the changes of {repo} differ from git's"
    baseline, drilled = pydriller(repo, share)
    agreed, sampled = (
        len(drilled & {(commit, path, a or 0, d or 0) for commit, path, a, d, _ in rows}),
        len(drilled),
    )
    print(f"changes: {cost.cpu:.2f} CPU s, {cost.wall:.2f} s wall, {cost.megabytes:.0f} MB")
    print(f"  git log --numstat -M: {log:.2f} CPU s; ours is {cost.cpu / log:.2f} times that; all rows equal")
    print(f"  PyDriller: {baseline:.0f} CPU s, {baseline / cost.cpu:.1f} times ours")
    print(f"    {agreed:,} of its {sampled:,} sampled rows agree")


def cores(repo, share, repeats):
    Path("costly.py").write_text(COSTLY)
    runs = {1: [], 2: []}
    for count in (1, 2) * repeats:
        Path("calls").write_text("")
        pinned = (
            ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]
            if shutil.which("taskset")
            else []
        )
        shutil.rmtree(f"cores{count}", ignore_errors=True)
        runs[count].append(run("costly.py", repo, "--slots", count, out=f"cores{count}", pinned=pinned))
    walls = {count: median(costs).wall for count, costs in runs.items()}
    calls = Path("calls").read_text().splitlines()
    assert list(rm.load("cores1")["t"]) == list(rm.load("cores2")["t"])
    print(
        f"parsing every Python file: {walls[1]:.1f} s on one core, "
        f"{walls[2]:.1f} s on two, "
        f"{walls[1] / walls[2]:.2f} times faster; "
        f"{len(calls) / len(set(calls)):.3f} calls for each distinct file"
    )


def fetching(repo, share, repeats):
    Path("one.py").write_text(ONE_FILE)
    git(".", "clone", "-q", "--bare", "--no-local", "--single-branch", repo, "served")
    git("served", "config", "uploadpack.allowFilter", "true")
    name = next(n for n in git(repo, "ls-tree", "--name-only", "HEAD").decode().split() if "README" in n)
    run("one.py", Path("served").absolute().as_uri(), "--name", name, out="one", cache="one-cache")
    assert [row["data"] for row in rm.load("one")["t"]] == [git(repo, "show", f"HEAD:{name}")]
    whole, ours = (sum(p.stat().st_size for p in Path(f).rglob("*.pack")) for f in ("served", "one-cache"))
    print(f"fetching {name}: {ours:,} bytes, {whole / ours:.0f} times fewer than a clone")


PARTS = {part.__name__: part for part in (lines, changes, cores, fetching)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=os.path.realpath)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument(
        "--share", type=float, default=0.1, help="of the commits that slow baselines are timed on"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of which the median is shown")
    given = parser.parse_args()
    for repo in given.repos:
        print(Path(repo).name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            for name in given.only or PARTS:
                if name != "cores" or repo == given.repos[0]:  # It is slow, and one history shows it.
                    PARTS[name](repo, given.share, given.repeats)
