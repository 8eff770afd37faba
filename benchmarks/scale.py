"""Ten times the usual size. Each case runs at a tenth and then whole, and its rows are checked."""

import argparse
import os
import random
import shutil
import subprocess
from pathlib import Path

from long_history import realistic
from measure import REPOMINE, folder_bytes, git, git_text, importing, in_scratch, measure, study_command

import repomine as rm

ALL_FILES = """
def study(repos):
    return {"files": repos.snapshots().files()}
"""


def build(path, commits):
    """A bare repository, from each commit's files."""
    header = b"commit refs/heads/main\ncommitter A <a@example.org> %d +0000\ndata 1\nm\n"
    with importing(path, config="fastimport.unpackLimit=0") as stream:
        for number, files in enumerate(commits):
            stream.write(header % (1_000_000_000 + 600 * number))
            for name, data in files:
                stream.write(b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data))
    return os.path.abspath(path)


def file(number, version=0):
    """The path and the content of a file with two lines."""
    path = f"d{number // 1000}/e{number // 30 % 34}/f{number}.py"
    return path, b"# %d\nx = %d\n" % (number, version)


def history(commits, files):
    """The first commit adds all files, and each other one edits one. A prime scatters the edits."""
    yield map(file, range(files))
    for version in range(1, commits):
        yield [file(version * 7919 % files, version)]


def run(study, *arguments):
    shutil.rmtree("out", ignore_errors=True)
    usage = measure(study_command(study, *arguments, out="out", cache="cache"))
    return usage, rm.load("out")


def repositories(size):
    paths = []
    for number in range(size):
        five_commits = [[file(step, version=5 * number + step)] for step in range(5)]
        paths.append(build(f"r{number}", five_commits))
    Path("list.txt").write_text("\n".join(paths))
    usage, results = run("lines", "list.txt")
    assert results.sql("SELECT count(*), sum(lines) FROM lines").fetchall() == [(5 * size, 30 * size)]
    yield "lines", usage


def commits(size):
    """The studies share one cache, in this order."""
    totals = realistic("r", size)
    last = "QUALIFY time = max(time) OVER ()"
    for study, query, total in (
        ("commits", "SELECT count(*) FROM commits", "commits"),
        ("changes", "SELECT count(*) FROM changes WHERE NOT is_merge", "changes"),
        ("files", "SELECT sum(commits) FROM files", "changes"),
        ("lines", f"SELECT sum(lines) FROM (FROM lines {last})", "lines"),
        ("survival", f"SELECT sum(lines) FROM (FROM by_year {last})", "lines"),
        ("szz", "SELECT count(DISTINCT commit) FROM szz", "fixes"),
    ):
        usage, results = run(study, "./r")
        assert results.sql(query).fetchall() == [(totals[total],)], study
        yield study, usage


def files(size):
    usage, results = run("lines", build("r", history(commits=100, files=size)))
    assert results.sql("SELECT DISTINCT files, lines FROM lines").fetchall() == [(size, 2 * size)]
    yield "lines at 100 commits", usage


def rows(size):
    Path("all_files.py").write_text(ALL_FILES)
    usage, results = run("all_files.py", build("r", history(commits=size // 10_000, files=10_000)))
    assert results.sql("SELECT count(*) FROM files").fetchall() == [(size,)]
    yield "every file of every commit", usage


def megabytes(size):
    """A corpus of one-megabyte repositories, with a cache of a fifth of that."""
    chance = random.Random(0)
    urls = []
    for number in range(size):
        twenty_commits = [[(f"f{step}", chance.randbytes(50_000))] for step in range(20)]
        urls.append("file://" + build(f"r{number}", twenty_commits))
    usage, results = run("changes", *urls, "--cache-budget", f"{size // 5}MB")
    assert len(results["changes"]) == 20 * size
    clones = results.manifest.metrics["cache_misses"]
    yield f"changes ({clones} clones, {folder_bytes('cache') / 1e6:.0f} MB kept)", usage


def build_bomb(name):
    """Its tip has ten levels of trees, each of which holds the one below ten times."""
    bomb = build(name, history(commits=1, files=1))
    path, _ = file(0)
    blob = git_text(bomb, "rev-parse", f"HEAD:{path}")
    entry = f"100644 blob {blob}"
    for _ in range(10):
        listing = "".join(f"{entry}\t{number}\n" for number in range(10))
        tree = subprocess.check_output(["git", "-C", bomb, "mktree"], input=listing, text=True).strip()
        entry = f"040000 tree {tree}"
    identity = ["-c", "user.name=A", "-c", "user.email=a@x"]
    commit = git_text(bomb, *identity, "commit-tree", "-p", "HEAD", "-m", "m", tree)
    git(bomb, "update-ref", "HEAD", commit)
    return bomb


def refusals():
    good = build("good", history(commits=3, files=3))
    too_large = {
        "a tree of 10 billion paths": build_bomb("bomb"),
        "a file of 1 GB": build("huge", [[("huge.txt", b"x\n" * 500_000_000)]]),
    }
    for name, bad in too_large.items():
        for study in ("lines", "changes"):
            usage, results = run(study, good, bad)
            assert any(row["repo"] == good for row in results[study])
            [failure] = results.failures
            assert failure["lasting"]
            print(f"{name}, {study}: {usage.wall:.1f} s, {usage.megabytes:.0f} MB: {failure['reason']}")
    with open("long.txt", "w") as listing:
        listing.writelines("x" * 1_000_000 for _ in range(1000))
    usage = measure([*REPOMINE, "run", "lines", "long.txt"], statuses=[2])
    print(f"a list line of 1 GB: {usage.wall:.1f} s, {usage.megabytes:.0f} MB")


FULL_SIZES = {
    repositories: 10_000,
    commits: 500_000,
    files: 200_000,
    rows: 20_000_000,
    megabytes: 500,
}
"""Each case yields what it ran, with its usage."""


def growth(case, size):
    with in_scratch():
        small = list(case(size // 10))
    with in_scratch():
        large = list(case(size))
    for (_, tenth), (what, whole) in zip(small, large, strict=True):
        print(
            f"{size:,} {case.__name__}, {what}: {whole.wall:.0f} s wall, {whole.cpu:.0f} CPU s, "
            f"{whole.cpu / tenth.cpu:.1f} times that of a tenth, {whole.megabytes:.0f} MB",
            flush=True,
        )


def main():
    names = [*(case.__name__ for case in FULL_SIZES), "refusals"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    options = parser.parse_args()
    chosen = options.only or names
    for case, full_size in FULL_SIZES.items():
        if case.__name__ in chosen:
            growth(case, int(full_size * options.scale))
    if "refusals" in chosen:
        with in_scratch():
            refusals()


if __name__ == "__main__":
    main()
