"""Each study through the command, `rm.run` and `repomine sql`, and loops over `rm.open`, in CPU seconds.

The inputs are a tiny repository, each bare clone that you give, and a list of tiny ones. Every run starts
with an empty cache, and the interfaces must agree on the rows.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from index import same_tables
from measure import REPOMINE, measure
from scale import build

import repomine as rm

STUDIES = (
    *("overview", "commits", "changes", "lines", "sloc", "files", "survival", "szz", "jit", "people"),
    *("complexity", "functions", "releases", "dependencies", "shared", "warnings"),
)
RUN = """
import sys, repomine as rm
rm.run(rm.study(sys.argv[1], rm.repos(sys.argv[2])), "api", cache="cache", quiet=True)
"""
OPEN = """
import sys, repomine as rm
rows = 0
for source in open(sys.argv[1]).read().split():
    repo = rm.open(source, cache="cache")
    rows += len({})
print(rows)
"""
LOOPS = {
    "commits": "[(it.author_name, it.message) for it in repo.commits()]",
    "changes": "[(it.path, it.added) for commit in repo.commits() for it in commit.changes()]",
}


def tiny(name, salt):
    """Ten commits, each of which edits a function in one of three files."""
    source = b"def f(x):\n    if x > %d:\n        return %d\n    return x\n"
    return build(name, ([(f"m{step % 3}.py", source % (salt, step))] for step in range(10)))


def cold(command):
    for folder in ("cache", "api"):
        shutil.rmtree(folder, ignore_errors=True)
    with open("printed", "w+") as printed:
        cpu = measure(command, (0, 1), stdout=printed).cpu
        printed.seek(0)
        return cpu, printed.read().split()


def compare(study, listed):
    shutil.rmtree("out", ignore_errors=True)
    shared = listed, "--cache", "cache", "--quiet"
    costs = {"command": cold([*REPOMINE, "run", study, *shared, "--out", "out"])[0]}
    name, table = next(iter(rm.load("out").manifest.tables.items()))
    costs["rm.run"], _ = cold([sys.executable, "-c", RUN, study, listed])
    assert same_tables("out", "api")
    costs["sql"], answer = cold([*REPOMINE, "sql", f"SELECT count(*) FROM {study}.{name}", *shared])
    assert int(answer[-1]) == table.rows
    if study in LOOPS:
        costs["rm.open"], answer = cold([sys.executable, "-c", OPEN.format(LOOPS[study]), listed])
        assert int(answer[-1]) == table.rows
    print(f"  {study:<14}" + "".join(f"{way} {cpu:6.2f}   " for way, cpu in costs.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="*", type=Path)
    parser.add_argument("--list", type=int, default=100, help="how many repositories the list has")
    parser.add_argument("--only", action="append", choices=STUDIES)
    given = parser.parse_args()
    repos = [repo.resolve() for repo in given.repos]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        many = [tiny(f"r{number}", number) for number in range(given.list)]
        inputs = {"one of ten commits": many[:1], **{repo.name: [repo] for repo in repos}}
        for title, sources in (inputs | {f"a list of {given.list:,}": many}).items():
            print(title)
            Path("list.txt").write_text("".join(f"{source}\n" for source in sources))
            for study in given.only or STUDIES:
                compare(study, "list.txt")
