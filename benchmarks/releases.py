"""Checks `releases` against `git tag --contains` and `dependencies --history` against the tip, with times.

    python benchmarks/releases.py [REPOSITORY...] [--sample N] [--commits N]

Each time is the CPU of a whole command on two slots, with an empty cache. Growth is measured on made-up
histories whose commits, tags and modules all grow tenfold.
"""

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from measure import git_text, importing, measure, own_cpu, study_command

import repomine as rm

PARENT_POM = "<groupId>g</groupId><artifactId>parent</artifactId>"


def run(repo, study, *flags):
    """The CPU seconds, and each table's rows."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        command = study_command(study, repo, *flags, "--slots=2", out=out, cache=Path(folder, "cache"))
        usage = measure(command, statuses=(0, 1, 3), stderr=subprocess.DEVNULL)
        results = rm.load(out)
        tables = {**results, "failures": results.failures}
        return usage.cpu, {name: list(rows) for name, rows in tables.items()}


def releases(repo, sample_size):
    cpu, tables = run(repo, "releases", "--all-tags")
    tags = [row["tag"] for row in tables["releases"]]
    shipped = tables["shipped"]
    sample = random.Random(0).sample(shipped, min(sample_size, len(shipped)))
    equal = 0
    equal_by_date = 0
    began = own_cpu()
    for row in sample:
        containing = git_text(repo, "tag", "--sort=creatordate", "--contains", row["commit"]).split()
        if row["tag"] == min(containing, key=tags.index, default=None):
            equal += 1
        if row["tag"] == next(iter(containing), None):
            equal_by_date += 1
    git_cpu = (own_cpu() - began) / len(sample) * len(shipped)
    print(
        f"  releases: {len(tags)} tags, {len(shipped)} commits, {cpu:.1f} s against about "
        f"{git_cpu:.0f} s; {equal} of {len(sample)} equal to git's, {equal_by_date} by the dates as recorded"
    )


def declaration(row, requirement):
    return row["path"], row["ecosystem"], row["package"], row["scope"], requirement


def dependencies(repo):
    cpu, tables = run(repo, "dependencies", "--history")
    replayed = Counter()
    for row in tables["events"]:
        if row["event"] not in ("added", "readable"):
            as_it_was = row | {"path": row["old_path"] or row["path"]}
            replayed[declaration(as_it_was, row["before"])] -= 1
        if row["event"] not in ("removed", "unreadable"):
            replayed[declaration(row, row["after"])] += 1
    tip = Counter(declaration(row, row["requirement"]) for row in tables["dependencies"])
    verdict = "add up" if replayed == tip else "DO NOT add up"
    print(
        f"  dependencies --history: {len(tables['events'])} events, {len(tables['failures'])} failures, "
        f"{cpu:.1f} s; they {verdict} to the tip's {tip.total()} rows"
    )


def changed_file(number, modules):
    """The path and the text of the file that a made-up commit writes."""
    if number == 0:
        return "pom.xml", f"<project>{PARENT_POM}</project>"
    if number % 4:
        return f"src/{number % 50}.txt", f"{number}\n"
    module = number // 4 % modules
    text = (
        f"<project><parent>{PARENT_POM}</parent><dependencies><dependency>"
        f"<groupId>g</groupId><artifactId>a</artifactId><version>{number}</version>"
        "</dependency></dependencies></project>"
    )
    return f"{module // 20}/{module}/pom.xml", text


def made_up(path, commits):
    """Every 20th commit is tagged, and every 4th changes one of `commits / 40` Maven modules."""
    with importing(path) as stream:
        for number in range(commits):
            file, text = changed_file(number, modules=commits // 40)
            signature = f"A <a@example.org> {1_500_000_000 + 600 * number} +0000"
            commands = f"commit refs/heads/main\ncommitter {signature}\ndata 0\n"
            commands += f"M 644 inline {file}\ndata {len(text)}\n{text}\n"
            if number % 20 == 19:
                commands += f"tag v{number}\nfrom refs/heads/main\ntagger {signature}\ndata 0\n"
            stream.write(commands.encode())
    return path


def growth(commits):
    with tempfile.TemporaryDirectory() as folder:
        short_history = made_up(Path(folder, "short.git"), commits // 10)
        long_history = made_up(Path(folder, "long.git"), commits)
        for study in (["releases"], ["dependencies", "--history"]):
            tenth, _ = run(short_history, *study)
            whole, _ = run(long_history, *study)
            print(*study, f"on {commits} commits: {whole:.1f} s, {whole / tenth:.1f} times that on a tenth")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="*", type=Path)
    parser.add_argument("--sample", type=int, default=100, help="commits that git is asked about")
    parser.add_argument("--commits", type=int, default=40_000, help="of the larger made-up history, or 0")
    options = parser.parse_args()
    for repo in options.repos:
        print(repo.name, flush=True)
        releases(repo, options.sample)
        dependencies(repo)
    if options.commits:
        growth(options.commits)


if __name__ == "__main__":
    main()
