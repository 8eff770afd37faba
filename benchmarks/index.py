"""First questions, second questions and updates, in multiples of what git needs for `log --numstat -M`.

Give bare clones. A second question has other options, a new folder, and a cache in which `changes` and
`survival` have run. For a question with `--plain`, that `survival` has it too. The tables of each second
question are compared with the same study's from an empty cache.
"""

import argparse
import filecmp
import shutil
from collections import Counter
from pathlib import Path

from measure import ALLOW_FAILURES, folder_bytes, git, git_text, in_scratch, measure, study_command

import repomine as rm

OTHER_OPTIONS = {
    "changes": ["--skip-bots"],
    "files": ["--skip-bots"],
    "survival": ["--clock", "committer"],
    "szz": ["--skip-bots"],
    "survival --plain": ["--clock", "committer"],
    "szz --plain": ["--skip-bots"],
}
PARTS = [*OTHER_OPTIONS, "updates"]
NEW_COMMITS = 20


def run(study, repo, *options, out, cache):
    name, *flags = study.split()
    return measure(study_command(name, repo, *flags, *options, out=out, cache=cache), ALLOW_FAILURES)


def same_tables(one, other):
    tables = Path(one).glob("*.parquet")
    return all(filecmp.cmp(table, Path(other, table.name), shallow=False) for table in tables)


def added_by_git(log):
    """How many changes of text files added each number of lines, in what `git log --numstat -z` wrote."""
    counts = Counter()
    fields = iter(log.split(b"\0"))
    for field in fields:
        if not field.strip():
            continue
        added, _, path = field.lstrip().split(b"\t", 2)
        if not path:  # A rename's two paths follow as fields of their own.
            next(fields)
            next(fields)
        if added.isdigit():
            counts[int(added)] += 1
    return counts


def check_counts(results, log):
    expected = added_by_git(log)
    query = "SELECT added, count(*) FROM changes WHERE NOT is_merge AND added IS NOT NULL GROUP BY added"
    found = Counter(dict(results.sql(query).fetchall()))
    assert not found - expected
    # Git also counts a submodule's line, which has no counts here.
    [(submodules,)] = results.sql("SELECT count(*) FROM changes WHERE kind = 'submodule'").fetchall()
    assert (expected - found).total() <= submodules


def report(name, usage, unit, symbol="G"):
    print(
        f"  {name:<26}{usage.cpu / unit:5.2f} {symbol:<6}{usage.cpu:6.1f} CPU s, "
        f"wall {usage.wall / usage.cpu:.2f} of that, {usage.megabytes:.0f} MB",
        flush=True,
    )


def questions(repo, unit, studies):
    for study in studies:
        first = run(study, repo, *OTHER_OPTIONS[study], out=f"first-{study}", cache=f"cache-{study}")
        report(f"{study}, first", first, unit)
    run("changes", repo, out="changes", cache="after changes")
    check_counts(rm.load("changes"), Path("log").read_bytes())
    for study in studies:
        survival = "survival --plain" if study.endswith("--plain") else "survival"
        if not Path(f"after {survival}").exists():
            shutil.copytree("after changes", f"after {survival}")
            run(survival, repo, out=survival, cache=f"after {survival}")
        shutil.copytree(f"after {survival}", f"warm-{study}")
        second = run(study, repo, *OTHER_OPTIONS[study], out=f"second-{study}", cache=f"warm-{study}")
        report(f"{study}, second", second, unit)
        assert same_tables(f"first-{study}", f"second-{study}")
    index_bytes = max(folder_bytes(folder) for folder in Path().glob("warm*/index"))
    clone_bytes = folder_bytes(repo / "objects")
    print(f"  the index has {index_bytes / 1e6:.1f} MB, {index_bytes / clone_bytes:.2f} of the clone")


def updates(repo, unit):
    read_every_object = ["git", "-C", repo, "cat-file", "--batch-all-objects", "--unordered", "--batch"]
    floor = measure(read_every_object).cpu
    git(".", "clone", "-q", "--bare", "--shared", repo, "moving")
    tip = git_text(repo, "rev-parse", "HEAD")
    for study in ("lines", "changes"):
        git("moving", "update-ref", "HEAD", f"{tip}~{NEW_COMMITS}")
        run(study, "./moving", out=f"updated-{study}", cache=f"update-{study}")
        git("moving", "update-ref", "HEAD", tip)
        updated = run(study, "./moving", out=f"updated-{study}", cache=f"update-{study}")
        report(f"{study}, updated", updated, unit)
        fresh = run(study, "./moving", out=f"fresh-{study}", cache=f"empty-{study}")
        assert same_tables(f"updated-{study}", f"fresh-{study}")
        if study == "lines":
            report("lines, first", fresh, floor, "floors")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS)
    options = parser.parse_args()
    parts = options.only or PARTS
    studies = [study for study in OTHER_OPTIONS if study in parts]
    for repo in map(Path.resolve, options.repos):
        with in_scratch():
            numstat = ["git", "-C", repo, "log", "--numstat", "-M", "-z", "--format="]
            with open("log", "wb") as log:
                unit = measure(numstat, stdout=log).cpu
            print(f"{repo.name}: G is {unit:.1f} CPU s")
            if studies:
                questions(repo, unit, studies)
            if "updates" in parts:
                updates(repo, unit)


if __name__ == "__main__":
    main()
