"""Measures the cost and accuracy of `people`, `szz` and `jit`, and the growth of several studies.

    python benchmarks/people_and_defects.py speed REPOSITORY...
    python benchmarks/people_and_defects.py growth
    python benchmarks/people_and_defects.py identities REPOSITORY...
    python benchmarks/people_and_defects.py oracle bugfix_commits_all.json FOLDER

`identities` hides each repository's .mailmap and takes it as the truth. `oracle` takes the fixes of Rosa and
others (github.com/grosa1/icse2021-szz-replication-package) whose repositories are in FOLDER/OWNER/NAME.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

from measure import REPOMINE, SEALED, git, measure, own_cpu

import repomine as rm

GROWING = {
    **{study: study for study in ("people", "szz", "jit", "files", "functions", "releases", "sloc")},
    "dependencies": "events",
    "overview": "hotspots",
}
"""Each study, with a table that grows with the history."""


def run(study, repo, cache, *flags):
    out = tempfile.mkdtemp(dir=".")
    command = [*REPOMINE, "run", study, repo, *flags, "--out", out, "--cache", cache, "--quiet"]
    return measure(command, (0, 1)), rm.load(out)


def speed(*repos):
    for repo in repos:
        g = measure(["git", "-C", repo, "log", "--numstat", "-M"]).cpu
        print(f"{repo.name}: G is {g:.1f} CPU s", flush=True)
        for study, before in (("szz", ()), ("szz", ("changes", "survival")), ("jit", ()), ("people", ())):
            cache = tempfile.mkdtemp(dir=".")
            for other in before:
                run(other, repo, cache)
            cost, results = run(study, repo, cache)
            after = f" after {' and '.join(before)}" if before else ""
            print(f"  {study}{after}: {cost.cpu / g:.2f} G, {len(results.failures)} failures", flush=True)
        with rm.open(repo, cache=cache) as opened:
            start = own_cpu()
            people = opened.people()
            print(f"  joining {len(people.aliases)} identities from the index: {own_cpu() - start:.2f} s")


def growth():
    """Every commit edits one busy file and one of many, every fifth is a fix, and every 20th a release.

    The authors, the files and the months grow with the commits.
    """
    for size in (2000, 20_000):
        git(".", "init", "-q", "--bare", "-b", "main", repo := f"r{size}")
        stream = []
        for n in range(size):
            who, message = n % (size // 10) * (n % 2), "fix" if n % 5 == 0 else "add"
            stream.append(
                f"commit refs/heads/main\ncommitter P {who}x Q <{who}@x.org> {10**9 + 9000 * n} +0000"
            )
            stream.append(f"data 3\n{message}")
            for path in ("busy.py", f"d{n % 30}/e{n // 30 % 10}/f{n * 7919 % (size // 10)}.py"):
                stream.append(f"M 100644 inline {path}\ndata <<END\ndef f():\n    return {n}\nEND")
            if n % 20 == 0:
                stream.append(f"M 100644 inline requirements.txt\ndata <<END\nflask=={n}\nEND")
                stream.append(f"reset refs/tags/v{n}\nfrom refs/heads/main")
        subprocess.run(
            ["git", "-C", repo, "fast-import", "--quiet"],
            input="\n".join([*stream, ""]),
            text=True,
            env=SEALED,
            check=True,
        )
        for study, table in GROWING.items():
            cost, results = run(study, repo, tempfile.mkdtemp(dir="."), *["--history"] * (table == "events"))
            assert len(results[table]) >= size / 20 and not len(results.failures)
            print(f"{study}, {size} commits: {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB", flush=True)


def pairs(keys):
    """The pairs of items that a chain of shared keys joins."""
    groups = {}
    for item, own in keys.items():
        joined = {item}.union(*(groups.get(key, ()) for key in own))
        groups |= {key: joined for member in joined for key in keys[member]}
    return {pair for group in groups.values() for pair in combinations(sorted(group), 2)}


def score(name, found, truth):
    recall, precision = len(found & truth) / len(truth), len(found & truth) / len(found)
    f1 = 2 * len(found & truth) / (len(found) + len(truth))
    print(f"  {name}: recall {recall:.3f}, precision {precision:.3f}, F1 {f1:.3f}", flush=True)


def identities(*repos):
    for repo in repos:
        git(".", "clone", "-q", "--bare", "--shared", repo, hidden := f"{repo.name}-hidden")
        log = git(hidden, "log", "--format=%an%x00%ae%x00%aN").decode(errors="backslashreplace")
        proper = {(name, email): [to] for name, email, to in (it.split("\0") for it in log.splitlines())}
        # A last commit, in the name of the one before, deletes every file.
        author = git(hidden, "log", "-1", "--format=%an%n%ae").decode().splitlines()
        tree = git(hidden, "hash-object", "-w", "-t", "tree", os.devnull).decode().strip()
        as_them = "-c", f"user.name={author[0]}", "-c", f"user.email={author[1]}"
        tip = git(hidden, *as_them, "commit-tree", tree, "-p", "HEAD", "-m", "Hide").decode().strip()
        git(hidden, "update-ref", "HEAD", tip)
        with rm.open(hidden, cache="cache") as opened:
            ours = {tuple(it): [alias.person] for it, alias in opened.people().aliases.items()}
        simple = {it: [it[1].lower(), *[(it[0].lower(),)] * (" " in it[0])] for it in proper}
        print(f"{repo.name}: {len(proper)} identities, {len(truth := pairs(proper))} true pairs")
        score("people", pairs(ours), truth)
        score("same address or same full name", pairs(simple), truth)


def oracle(file, folder):
    fixes = [it for it in json.loads(file.read_text()) if (folder / it["repo_name"]).exists()]
    repos = sorted({str(folder / it["repo_name"]) for it in fixes})
    Path("repos.txt").write_text("\n".join(repos))
    # The oracle's other dates are made up from the answer, so they would flatter.
    lists = {"undated": ("fix_commit_hash",), "dated": ("fix_commit_hash", "earliest_issue_date")}
    for name, columns in lists.items():
        Path(f"{name}.json").write_text(
            json.dumps([{key: it.get(key, "") for key in columns} for it in fixes])
        )
    for name, flags in (
        ("--all-files", ["--fixes=undated.json", "--all-files"]),
        ("default", ["--fixes=undated.json"]),
        ("--skip-tests", ["--fixes=undated.json", "--skip-tests"]),
        ("with report dates", ["--fixes=dated.json"]),
    ):
        results = run("szz", "repos.txt", "cache", *flags)[1]
        rows = [row for row in results["szz"] if row["repo"]]
        present = {row["commit"] for row in (*rows, *results.failures)}
        known = [it for it in fixes if it["fix_commit_hash"] in present]
        truth = {(it["fix_commit_hash"], bug) for it in known for bug in it["bug_commit_hash"]}
        print(
            f"{name}: {len(known)} fixes in {len({it['repo_name'] for it in known})} repositories, "
            f"{sum('earliest_issue_date' in it for it in known)} dated, {len(results.failures)} failures"
        )
        score("all", {(it["commit"], it["introduced_by"]) for it in rows if it["introduced_by"]}, truth)
        score("is_latest", {(it["commit"], it["introduced_by"]) for it in rows if it["is_latest"]}, truth)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, growth, identities, oracle)}
    if not sys.argv[1:] or sys.argv[1] not in parts:
        sys.exit(__doc__)
    paths = [Path(it).resolve() for it in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        parts[sys.argv[1]](*paths)
