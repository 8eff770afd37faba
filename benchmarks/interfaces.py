"""Each study through the command, `rm.run` and `repomine sql`, and loops over `rm.open`, in CPU seconds.

The inputs are a tiny repository, each bare clone that you give, and a list of tiny ones. Every run starts
with an empty cache, and the interfaces must agree on the rows.
"""

import argparse
import shutil
import sys
from pathlib import Path

from index import same_tables
from measure import ALLOW_FAILURES, REPOMINE, in_scratch, measure, study_command
from scale import build

import repomine as rm

STUDIES = (
    "overview",
    "commits",
    "changes",
    "lines",
    "sloc",
    "files",
    "survival",
    "szz",
    "jit",
    "people",
    "complexity",
    "functions",
    "releases",
    "dependencies",
    "shared",
    "warnings",
    "agents",
    "diffs",
    "owners",
    "refactorings",
)
"""All but `issues`, `syntax` and `technologies`, which need a tracker, a query and a table."""
RUN = """
import sys, repomine as rm
study, listing = sys.argv[1:]
rm.run(rm.study(study, rm.repos(listing)), "api", cache="cache", quiet=True)
"""
OPEN = """
import sys, repomine as rm
rows = 0
for source in open(sys.argv[1]).read().split():
    repo = rm.open(source, cache="cache")
    rows += len({loop})
print(rows)
"""
LOOPS = {
    "commits": "[(commit.author_name, commit.message, commit.agent) for commit in repo.commits()]",
    "changes": "[(change.path, change.added) for commit in repo.commits() for change in commit.changes()]",
    "diffs": "[n for commit in repo.commits() for lines in commit.diff_lines() for n in lines.numbers]",
}


def tiny(name, salt):
    """Ten commits, each of which edits a function in one of three files."""
    source = b"def f(x):\n    if x > %d:\n        return %d\n    return x\n"
    return build(name, ([(f"m{step % 3}.py", source % (salt, step))] for step in range(10)))


def cold(command):
    """Its CPU seconds from an empty cache. What it prints is left in the file `printed`."""
    for folder in ("cache", "api"):
        shutil.rmtree(folder, ignore_errors=True)
    with open("printed", "w") as printed:
        return measure(command, ALLOW_FAILURES, stdout=printed).cpu


def printed_count():
    return int(Path("printed").read_text().split()[-1])


def compare(study, listing):
    shutil.rmtree("out", ignore_errors=True)
    seconds = {}
    seconds["command"] = cold(study_command(study, listing, out="out", cache="cache"))
    first_name, first_table = next(iter(rm.load("out").manifest.tables.items()))

    seconds["rm.run"] = cold([sys.executable, "-c", RUN, study, listing])
    assert same_tables("out", "api")

    query = f"SELECT count(*) FROM {study}.{first_name}"
    seconds["sql"] = cold([*REPOMINE, "sql", query, listing, "--cache", "cache", "--quiet"])
    assert printed_count() == first_table.rows

    if study in LOOPS:
        seconds["rm.open"] = cold([sys.executable, "-c", OPEN.format(loop=LOOPS[study]), listing])
        assert printed_count() == first_table.rows

    cells = "".join(f"{interface} {cpu:6.2f}   " for interface, cpu in seconds.items())
    print(f"  {study:<14}{cells}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="*", type=Path)
    parser.add_argument("--list", type=int, default=100, help="how many the list has; 0 skips it")
    parser.add_argument("--only", action="append", choices=STUDIES)
    options = parser.parse_args()
    repos = [repo.resolve() for repo in options.repos]
    with in_scratch():
        tiny_repos = [tiny(f"r{number}", salt=number) for number in range(options.list or 1)]
        inputs = {"one of ten commits": tiny_repos[:1], **{repo.name: [repo] for repo in repos}}
        if options.list:
            inputs[f"a list of {options.list:,}"] = tiny_repos
        for title, sources in inputs.items():
            print(title)
            Path("list.txt").write_text("".join(f"{source}\n" for source in sources))
            for study in options.only or STUDIES:
                compare(study, "list.txt")


if __name__ == "__main__":
    main()
