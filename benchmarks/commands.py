"""What `rm.command` adds to each item, beside a Python task that makes the same rows.

Each run has one slot and an empty cache. A run of one commit is subtracted, which takes out the start of
repomine and of the program. The processor's seconds include the program's own.
"""

import argparse
import shutil
from pathlib import Path

from index import same_tables
from measure import in_scratch, measure, study_command
from scale import build

PROGRAM = """
import json, sys
for line in sys.stdin:
    print(json.dumps([{"length": len(json.loads(line)[sys.argv[1]])}]), flush=True)
"""
STUDY = """
import sys
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    length: int

def of_commit(commit: rm.Commit) -> Iterator[Row]:
    yield Row(len(commit.message))

def of_file(file: rm.File) -> Iterator[Row]:
    yield Row(len(file.text))

def study(repos, items: str = "commits", by: str = "task"):
    program = [sys.executable, "-S", "program.py"]
    if items == "commits":
        command = rm.command([*program, "message"], rows=Row)
        return {"rows": repos.commits().each(of_commit if by == "task" else command)}
    command = rm.command([*program, "text"], rows=Row, text=True)
    return {"rows": repos.files().each(of_file if by == "task" else command)}
"""


def history(name, commits):
    """Each commit adds a file of about 2 kB."""
    files = ((f"d{step // 100}/f{step % 100}.py", b"x = %d\n" % step * 200) for step in range(commits))
    return build(name, ([file] for file in files))


def best_run(repo, items, by, repeats):
    usages = []
    for _ in range(repeats):
        for folder in (by, "cache"):
            shutil.rmtree(folder, ignore_errors=True)
        flags = ["--items", items, "--by", by, "--slots", 1]
        usages.append(measure(study_command("study.py", repo, *flags, out=by, cache="cache")))
    return min(usages, key=lambda usage: usage.wall)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=8000, help="how many commits and files there are")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    with in_scratch():
        Path("program.py").write_text(PROGRAM)
        Path("study.py").write_text(STUDY)
        tiny = history("tiny", 1)
        large = history("large", options.items + 1)
        starts = {by: best_run(tiny, "commits", by, options.repeats) for by in ("task", "command")}
        print(f"{'ms an item':<12}{'task':>16}{'command':>16}{'added':>16}   (wall, CPU)")
        for items in ("commits", "files"):
            walls = {}
            cpus = {}
            for by, start in starts.items():
                usage = best_run(large, items, by, options.repeats)
                walls[by] = 1000 * (usage.wall - start.wall) / options.items
                cpus[by] = 1000 * (usage.cpu - start.cpu) / options.items
            assert same_tables("task", "command")
            for figures in (walls, cpus):
                figures["added"] = figures["command"] - figures["task"]
            print(
                f"{items:<12}" + "".join(f"{walls[key]:>9.3f} {cpus[key]:>6.3f}" for key in walls), flush=True
            )


if __name__ == "__main__":
    main()
