"""Ten times the usual size. Each case runs at a tenth and then whole, and its rows are checked."""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from long_history import realistic
from measure import REPOMINE, SEALED, git, measure

import repomine as rm

FILES = """
def study(repos):
    return {"files": repos.snapshots().files()}
"""


def build(path, commits):
    """A bare repository, from each commit's files."""
    git(".", "init", "-q", "--bare", "--template=", "-b", "main", path)
    importing = ["git", "-C", path, "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet"]
    with subprocess.Popen(importing, stdin=subprocess.PIPE, env=SEALED) as child:
        for number, files in enumerate(commits):
            head = b"commit refs/heads/main\ncommitter A <a@example.org> %d +0000\ndata 1\nm\n"
            child.stdin.write(head % (1_000_000_000 + 600 * number))
            for name, data in files:
                child.stdin.write(b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data))
    return os.path.abspath(path)


def file(number, version=0):
    """Two lines."""
    return f"d{number // 1000}/e{number // 30 % 34}/f{number}.py", b"# %d\nx = %d\n" % (number, version)


def history(commits, files):
    yield map(file, range(files))
    for version in range(1, commits):
        yield [file(version * 7919 % files, version)]


def run(study, *arguments, status=0):
    shutil.rmtree("out", ignore_errors=True)
    cost = measure(
        [*REPOMINE, "run", study, *arguments, "--out", "out", "--cache", "cache", "--quiet"], [status]
    )
    return cost, rm.load("out")


def repositories(size):
    paths = (build(f"r{n}", ([file(k, 5 * n + k)] for k in range(5))) for n in range(size))
    Path("list.txt").write_text("\n".join(paths))
    cost, results = run("lines", "list.txt")
    assert results.sql("SELECT count(*), sum(lines) FROM lines").fetchall() == [(5 * size, 30 * size)]
    yield "lines", cost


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
        cost, results = run(study, "./r")
        assert results.sql(query).fetchall() == [(totals[total],)], study
        yield study, cost


def files(size):
    cost, results = run("lines", build("r", history(100, size)))
    assert results.sql("SELECT DISTINCT files, lines FROM lines").fetchall() == [(size, 2 * size)]
    yield "lines at 100 commits", cost


def rows(size):
    Path("all_files.py").write_text(FILES)
    cost, results = run("all_files.py", build("r", history(size // 10_000, 10_000)))
    assert results.sql("SELECT count(*) FROM files").fetchall() == [(size,)]
    yield "every file of every commit", cost


def megabytes(size):
    """A corpus of one-megabyte repositories, with a cache of a fifth of that."""
    chance = random.Random(0)
    urls = [
        f"file://{build(f'r{n}', ([(f'f{k}', chance.randbytes(50_000))] for k in range(20)))}"
        for n in range(size)
    ]
    cost, results = run("changes", *urls, "--cache-budget", f"{size // 5}MB")
    assert len(results["changes"]) == 20 * size
    kept = sum(path.stat().st_size for path in Path("cache").rglob("*") if path.is_file()) / 1e6
    yield f"changes ({results.manifest.metrics['cache_misses']} clones, {kept:.0f} MB kept)", cost


def refusals():
    good, huge = build("good", history(3, 3)), build("huge", [[("huge.txt", b"x\n" * 500_000_000)]])
    bomb = build("bomb", history(1, 1))
    entry = f"100644 blob {git(bomb, 'rev-parse', 'HEAD:' + file(0)[0]).decode().strip()}"
    for _ in range(10):
        listing = "".join(f"{entry}\t{name}\n" for name in range(10)).encode()
        tree = subprocess.check_output(["git", "-C", bomb, "mktree"], input=listing).decode().strip()
        entry = f"040000 tree {tree}"
    commit = git(
        bomb, "-c", "user.name=A", "-c", "user.email=a@x", "commit-tree", "-p", "HEAD", "-m", "m", tree
    )
    git(bomb, "update-ref", "HEAD", commit.decode().strip())
    for name, bad in (("a tree of 10 billion paths", bomb), ("a file of 1 GB", huge)):
        for study in ("lines", "changes"):
            cost, results = run(study, good, bad, status=1)
            assert any(row["repo"] == good for row in results[study])
            (failure,) = results.failures
            print(f"{name}, {study}: {cost.wall:.1f} s, {cost.megabytes:.0f} MB: {failure['reason']}")
    with open("long.txt", "w") as listing:
        listing.writelines("x" * 1_000_000 for _ in range(1000))
    cost = measure([*REPOMINE, "run", "lines", "long.txt"], [2])
    print(f"a list line of 1 GB: {cost.wall:.1f} s, {cost.megabytes:.0f} MB")


SIZES = {
    repositories: 10_000,
    commits: 500_000,
    files: 200_000,
    rows: 20_000_000,
    megabytes: 500,
}


def in_scratch(work):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        return work()


if __name__ == "__main__":
    names = [*(case.__name__ for case in SIZES), "refusals"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names)
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    given = parser.parse_args()
    for case, full in SIZES.items():
        if case.__name__ in (given.only or names):
            size = int(full * given.scale)
            small, large = (in_scratch(lambda: list(case(n))) for n in (size // 10, size))  # noqa: B023
            for (_, tenth), (what, cost) in zip(small, large, strict=True):
                print(
                    f"{size:,} {case.__name__}, {what}: {cost.wall:.0f} s wall, {cost.cpu:.0f} CPU s, "
                    f"{cost.cpu / tenth.cpu:.1f} times that of a tenth, {cost.megabytes:.0f} MB",
                    flush=True,
                )
    if "refusals" in (given.only or names):
        in_scratch(refusals)
