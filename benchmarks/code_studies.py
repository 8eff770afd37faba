"""Times `complexity` and `warnings` at every commit beside analysing each checkout, and compares the outputs.

    python benchmarks/code_studies.py REPOSITORY... [--only complexity,warnings,fork] [--samples N]

Times are CPU seconds of whole commands with their children. repomine starts with an empty cache and
mines every first-parent commit. The baseline is sampled evenly and scaled: from the commit before,
`git checkout` and then the tool's own command. At each sample the outputs must be equal.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lizard_languages import get_reader_for
from measure import REPOMINE

import repomine as rm
from repomine.studies import complexity, warnings

LIZARD_COLUMNS = (
    "nloc",
    "complexity",
    "tokens",
    "parameters",
    "length",
    "location",
    "path",
    "function",
    "signature",
    "line",
    "end_line",
)
"""Those of `lizard --csv`, by our names where we have them."""
COMPARED_NUMBERS = ("complexity", "line")


class Called(NamedTuple):
    printed: str
    cpu: float


def children_cpu():
    times = os.times()
    return times.children_user + times.children_system


def call(*command, cwd=None, check=True):
    before = children_cpu()
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}  # As for repomine: threads cost ruff more CPU.
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, check=check)
    return Called(printed=done.stdout.decode(errors="replace"), cpu=children_cpu() - before)


def files_of(clone, commit):
    """The id of each regular file, by its path."""
    files = {}
    for entry in call("git", "ls-tree", "-rz", commit, cwd=clone).printed.split("\0"):
        if entry.startswith("100"):
            details, _, path = entry.partition("\t")
            _, _, blob = details.split()
            files[path] = blob
    return files


def first_parent_line(clone):
    """From the root to the tip."""
    return call("git", "rev-list", "--first-parent", "--reverse", "origin/HEAD", cwd=clone).printed.split()


def repomine_cpu(study, source, *flags, out, cache):
    return call(*REPOMINE, "run", study, source, "--out", out, "--cache", cache, "--slots", "2", *flags).cpu


def by_lizard(clone, paths):
    # By name, since lizard passes over copies of a file in a folder.
    paths = [path for path in paths if get_reader_for(path)]
    if not paths:
        return Counter(), 0
    printed, cpu = call(sys.executable, "-m", "lizard", "--csv", *paths, cwd=clone, check=False)
    functions = Counter()
    for row in csv.DictReader(printed.splitlines(), LIZARD_COLUMNS):
        numbers = [int(row[column]) for column in COMPARED_NUMBERS]
        functions[row["path"], *numbers] += 1
    return functions, cpu


def by_ruff(clone, paths):
    paths = [path for path in paths if path.endswith((".py", ".pyi"))]
    if not paths:
        return Counter(), 0
    our_command = warnings.TOOLS["ruff"][0]
    program, *arguments = shlex.split(our_command.removesuffix("--output-file {output}"))
    printed, cpu = call(Path(sys.executable).with_name(program), *arguments, *paths, cwd=clone, check=False)
    [sarif_run] = json.loads(printed)["runs"]
    return Counter((result["ruleId"],) for result in sarif_run["results"]), cpu


PEERS = {
    "complexity": (by_lizard, f"SELECT path, {', '.join(COMPARED_NUMBERS)}, 1 FROM functions"),
    "warnings": (by_ruff, "SELECT rule, warnings FROM warnings"),
}
"""For each study, the peer and a query that gives the same keys, each followed by its count."""
MOST_DIFFERING = {"complexity": 0.02, "warnings": 0}
"""The share of rows that may differ. lizard is wrong on some functions, as `functions.py lizard` shows."""


def compare(study, source, clone, samples):
    analyse, query = PEERS[study]
    out = clone.with_name(study)
    ours = repomine_cpu(study, source, "--every", "commit", out=out, cache=clone.with_name(f"{study}-cache"))
    results = rm.load(out)
    commits = first_parent_line(clone)
    places = sorted({int((step + 0.5) * len(commits) / samples) for step in range(samples)})
    sampled_cpu = 0
    compared_rows = 0
    for place in places:
        commit = commits[place]
        call("git", "checkout", "-qf", commits[max(0, place - 1)], cwd=clone)
        sampled_cpu += call("git", "checkout", "-qf", commit, cwd=clone).cpu
        expected, cpu = analyse(clone, files_of(clone, commit))
        sampled_cpu += cpu
        found = Counter()
        for *key, count in results.sql(f"{query} WHERE commit = ?", commit).fetchall():
            found[tuple(key)] += count
        differing = (found - expected) + (expected - found)
        assert differing.total() <= MOST_DIFFERING[study] * expected.total(), (commit, differing)
        compared_rows += expected.total()
    theirs = sampled_cpu * len(commits) / len(places)
    print(
        f"  {study}: {ours:.1f} s against {theirs:.0f} s, {theirs / ours:.1f} times less; "
        f"{len(commits):,} commits, {compared_rows:,} rows equal at {len(places)} samples",
        flush=True,
    )
    return Counter(ours=ours, theirs=theirs)


@rm.task(version=1)
def counted(file: rm.Blob) -> Iterator[rm.Function | rm.Failure]:
    with open(os.environ["CALLS"], "a") as log:
        print(file.id, file=log)
    yield from complexity.measure(file)


def study(repos: rm.Repos) -> rm.Tables:
    """`complexity` at the tip, with a log of its calls."""
    return {"functions": repos.files(rm.FUNCTION_GLOBS).each(counted)}


def fork(clone):
    """The origin is the repository 20 commits ago, and its fork the repository today."""
    calls = clone.with_name("calls")
    os.environ["CALLS"] = str(calls)
    recent = first_parent_line(clone)[-21:]
    seen = set()
    for name, commit in (("origin", recent[0]), ("fork", recent[-1])):
        source = clone.with_name(name)
        call("git", "checkout", "-qf", "-B", name, commit, cwd=clone)
        call("git", "clone", "-q", "--bare", clone, source)
        calls.write_text("")
        cpu = repomine_cpu(
            __file__, source, out=clone.with_name(f"{name}-out"), cache=clone.with_name("cache")
        )
        # A result is kept by the file's content and its name.
        blobs = files_of(clone, commit)
        files = {(blob, Path(path).name) for path, blob in blobs.items() if get_reader_for(path)}
        analysed = calls.read_text().split()
        assert sorted(analysed) == sorted(blob for blob, _ in files - seen)
        print(f"  {name}: analysed {len(analysed)} of {len(files)} files in {cpu:.1f} s", flush=True)
        seen |= files


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", type=Path, help="local clones")
    parser.add_argument("--only", default="complexity,warnings,fork")
    parser.add_argument("--samples", type=int, default=20)
    options = parser.parse_args()
    totals = {name: Counter() for name in PEERS if name in options.only}
    for source in options.repositories:
        print(source.name)
        with tempfile.TemporaryDirectory() as scratch:
            clone = Path(scratch, "clone")
            call("git", "clone", "-q", source, clone)
            for name, total in totals.items():
                total.update(compare(name, source.resolve(), clone, options.samples))
            if "fork" in options.only:
                fork(clone)
    for name, total in totals.items():
        print(f"all, {name}: {total['theirs'] / total['ours']:.1f} times less CPU")


if __name__ == "__main__":
    main()
