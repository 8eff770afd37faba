"""`lines`, `changes`, use of cores and fetching, each beside its baseline, with outputs compared.

Give bare clones. The slow baselines, checking out and PyDriller, are timed on evenly spread runs of
consecutive commits and scaled to the whole history.
"""

import argparse
import itertools
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from measure import folder_bytes, git, git_text, in_scratch, measure, median, own_cpu, study_command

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
STRETCH = 20
_numbers = itertools.count()


class CountedChange(NamedTuple):
    commit: str
    path: str
    added: int | None
    deleted: int | None


def run(study, *arguments, out=None, cache=None, launcher=()):
    """By default, into a new folder and with an empty cache."""
    out = out or f"out{next(_numbers)}"
    cache = cache or f"cache{next(_numbers)}"
    return measure([*launcher, *study_command(study, *arguments, out=out, cache=cache)])


def stretches(commits, share):
    """Runs of consecutive commits that make up about this share of all."""
    starts = range(0, len(commits), round(STRETCH / share))
    return [commits[start : start + STRETCH] for start in starts]


def count_lines(work_tree):
    """Of its text files, which as for git are those without a zero in their first 8,000 bytes."""
    total = 0
    for folder, subfolders, names in os.walk(work_tree):
        if ".git" in subfolders:
            subfolders.remove(".git")
        for name in names:
            path = os.path.join(folder, name)
            if os.path.islink(path):
                continue
            with open(path, "rb") as file:
                data = file.read()
            if data and b"\0" not in data[:8000]:
                total += data.count(b"\n")
                if not data.endswith(b"\n"):
                    total += 1
    return total


def check_out_and_count(repo, share):
    """CPU seconds for the whole history, and the lines at the sampled commits."""
    commits = git_text(repo, "rev-list", "--reverse", "--first-parent", "HEAD").split()
    git(".", "clone", "-q", "--shared", "--no-checkout", repo, "work")
    Path("work/.git/info").mkdir(exist_ok=True)
    Path("work/.git/info/attributes").write_text("* -text -ident -filter\n")
    cpu = 0.0
    totals = {}
    for stretch in stretches(commits, share):
        # The jump to a stretch is not timed, as a walk through all commits would not make it.
        first = stretch[0]
        git("work", "checkout", "-q", "-f", first if first == commits[0] else f"{first}^")
        began = own_cpu()
        for commit in stretch:
            git("work", "checkout", "-q", "-f", commit)
            totals[commit] = count_lines("work")
        cpu += own_cpu() - began
    shutil.rmtree("work")
    return cpu * len(commits) / len(totals), totals


def lines(repo, options):
    first_runs = []
    reruns = []
    warm_runs = []
    for repeat in range(options.repeats):
        out = f"lines{repeat}"
        cache = f"lines-cache{repeat}"
        first_runs.append(run("lines", repo, out=out, cache=cache))
        reruns.append(run("lines", repo, out=out, cache=cache))
        warm_runs.append(run("lines", repo, cache=cache))
    first = median(first_runs)
    again = median(reruns)
    warm = median(warm_runs)
    ours = dict(rm.load("lines0").sql("SELECT commit, sum(lines) FROM lines GROUP BY ALL").fetchall())
    baseline, totals = check_out_and_count(repo, options.share)
    assert totals == {commit: ours[commit] for commit in totals}, f"the lines of {repo} differ"
    print(f"lines: {first.cpu:.2f} CPU s, {first.wall:.2f} s wall, {first.megabytes:.0f} MB")
    print(f"  checking out: {baseline:.0f} CPU s, {baseline / first.cpu:.1f} times ours")
    print(f"    at {len(totals):,} of {len(ours):,} commits, with equal totals")
    print(f"  again with nothing new: {again.cpu / first.cpu:.2f} of the first run")
    print(f"  into a new folder, with the results cached: {warm.cpu / first.cpu:.2f} of the first run")


def numstat(repo):
    log = git(repo, "log", "--numstat", "-M", "-z", "--format=%H")
    fields = iter(log.removesuffix(b"\0").split(b"\0"))
    for field in fields:
        if b"\t" not in field:
            commit = field.decode()
            continue
        added, deleted, path = field.lstrip(b"\n").split(b"\t", 2)
        if not path:  # A rename's old and new paths follow as fields of their own.
            next(fields)
            path = next(fields)
        is_binary = added == b"-"
        yield CountedChange(
            commit=commit,
            path=path.decode("utf-8", "backslashreplace"),
            added=None if is_binary else int(added),
            deleted=None if is_binary else int(deleted),
        )


def pydriller(repo, share):
    """CPU seconds for the whole history, and the rows of the sampled commits."""
    from pydriller import Git

    commits = git_text(repo, "rev-list", "--reverse", "HEAD").split()
    sampled = [commit for stretch in stretches(commits, share) for commit in stretch]
    git(".", "clone", "-q", "--shared", "--no-checkout", repo, "work")
    rows = set()
    began = own_cpu()
    reader = Git("work")
    for commit in sampled:
        for file in reader.get_commit(commit).modified_files:
            rows.add((commit, file.new_path or file.old_path, file.added_lines, file.deleted_lines))
    reader.clear()
    cpu = own_cpu() - began
    shutil.rmtree("work")
    return cpu * len(commits) / len(sampled), rows


def changes(repo, options):
    git_runs = []
    our_runs = []
    for repeat in range(options.repeats):
        git_runs.append(measure(["git", "-C", repo, "log", "--numstat", "-M"]))
        our_runs.append(run("changes", repo, out=f"changes{repeat}"))
    git_cpu = median(git_runs).cpu
    ours = median(our_runs)

    results = rm.load("changes0")
    query = "SELECT commit, path, added, deleted FROM changes WHERE NOT is_merge"
    rows = [CountedChange(*row) for row in results.sql(query).fetchall()]
    submodules = set(results.sql("SELECT commit, path FROM changes WHERE kind = 'submodule'").fetchall())

    def of_files(rows):
        return Counter(row for row in rows if (row.commit, row.path) not in submodules)

    assert of_files(rows) == of_files(numstat(repo)), f"the changes of {repo} differ from git's"

    baseline, drilled = pydriller(repo, options.share)
    # PyDriller gives a binary file the counts 0.
    agreed = drilled & {(row.commit, row.path, row.added or 0, row.deleted or 0) for row in rows}
    print(f"changes: {ours.cpu:.2f} CPU s, {ours.wall:.2f} s wall, {ours.megabytes:.0f} MB")
    print(
        f"  git log --numstat -M: {git_cpu:.2f} CPU s; ours is {ours.cpu / git_cpu:.2f} times that; "
        "all rows equal"
    )
    print(f"  PyDriller: {baseline:.0f} CPU s, {baseline / ours.cpu:.1f} times ours")
    print(f"    {len(agreed):,} of its {len(drilled):,} sampled rows agree")


def pinned_to(core_count):
    """What to put before a command so that it has only so many cores, where the system can do that."""
    if not shutil.which("taskset"):
        return []
    allowed = sorted(os.sched_getaffinity(0))[:core_count]
    return ["taskset", "-c", ",".join(map(str, allowed))]


def cores(repo, options):
    Path("costly.py").write_text(COSTLY)
    runs = {1: [], 2: []}
    for _ in range(options.repeats):
        for count, usages in runs.items():
            out = f"cores{count}"
            Path("calls").write_text("")
            shutil.rmtree(out, ignore_errors=True)
            usages.append(run("costly.py", repo, "--slots", count, out=out, launcher=pinned_to(count)))
    on_one = median(runs[1]).wall
    on_two = median(runs[2]).wall
    calls = Path("calls").read_text().splitlines()
    assert list(rm.load("cores1")["t"]) == list(rm.load("cores2")["t"])
    print(
        f"parsing every Python file: {on_one:.1f} s on one core, {on_two:.1f} s on two, "
        f"{on_one / on_two:.2f} times faster; "
        f"{len(calls) / len(set(calls)):.3f} calls for each distinct file"
    )


def fetching(repo, options):
    Path("one.py").write_text(ONE_FILE)
    git(".", "clone", "-q", "--bare", "--no-local", "--single-branch", repo, "served")
    git("served", "config", "uploadpack.allowFilter", "true")
    names = git_text(repo, "ls-tree", "--name-only", "HEAD").split()
    readme = next(name for name in names if "README" in name)
    run("one.py", Path("served").absolute().as_uri(), "--name", readme, out="one", cache="one-cache")
    assert [row["data"] for row in rm.load("one")["t"]] == [git(repo, "show", f"HEAD:{readme}")]
    whole = folder_bytes("served", "*.pack")
    ours = folder_bytes("one-cache", "*.pack")
    print(f"fetching {readme}: {ours:,} bytes, {whole / ours:.0f} times fewer than a clone")


PARTS = {"lines": lines, "changes": changes, "cores": cores, "fetching": fetching}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("repos", nargs="+", type=os.path.realpath)
    add("--only", action="append", choices=PARTS)
    add("--share", type=float, default=0.1, help="of the commits that slow baselines are timed on")
    add("--repeats", type=int, default=3, help="runs of which the median is shown")
    options = parser.parse_args()
    for repo in options.repos:
        print(Path(repo).name, flush=True)
        with in_scratch():
            for name in options.only or PARTS:
                if name == "cores" and repo != options.repos[0]:  # It is slow, and one history shows it.
                    continue
                PARTS[name](repo, options)


if __name__ == "__main__":
    main()
