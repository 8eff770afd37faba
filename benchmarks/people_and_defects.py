"""Measures the cost and accuracy of `people`, `szz` and `jit`, and the growth of several studies.

    python benchmarks/people_and_defects.py speed REPOSITORY...
    python benchmarks/people_and_defects.py growth
    python benchmarks/people_and_defects.py identities REPOSITORY...
    python benchmarks/people_and_defects.py oracle bugfix_commits_all.json FOLDER

`identities` hides each repository's .mailmap and takes it as the truth. `oracle` takes the fixes of Rosa and
others (github.com/grosa1/icse2021-szz-replication-package) whose repositories are in FOLDER/OWNER/NAME. It
also scores two halves of those repositories apart: rules are chosen on one, and judged on the other.
"""

import json
import os
import sys
import tempfile
import zlib
from itertools import combinations
from pathlib import Path

from measure import ALLOW_FAILURES, git, git_text, importing, in_scratch, measure, own_cpu, study_command

import repomine as rm

GROWING = {
    "people": "people",
    "szz": "szz",
    "jit": "jit",
    "files": "files",
    "functions": "functions",
    "releases": "releases",
    "sloc": "sloc",
    "dependencies": "events",
    "overview": "hotspots",
}
"""Each study, with a table that grows with the history."""
TIMED = [("szz", ()), ("szz", ("changes", "survival")), ("jit", ()), ("people", ())]
"""Each study, with those that have filled the cache before it."""
SZZ_VARIANTS = {
    "default": ["--fixes=undated.json"],
    "--tests": ["--fixes=undated.json", "--tests"],
    "--plain": ["--fixes=undated.json", "--plain"],
    "--plain --tests, the rules of 0.2.0": ["--fixes=undated.json", "--plain", "--tests"],
    "--all-files": ["--fixes=undated.json", "--all-files"],
    "with report dates": ["--fixes=dated.json"],
}


def new_folder():
    return tempfile.mkdtemp(dir=".")


def run(study, repo, *flags, cache):
    out = new_folder()
    usage = measure(study_command(study, repo, *flags, out=out, cache=cache), ALLOW_FAILURES)
    return usage, rm.load(out)


def speed(*repos):
    for repo in repos:
        git_cpu = measure(["git", "-C", repo, "log", "--numstat", "-M"]).cpu
        print(f"{repo.name}: G is {git_cpu:.1f} CPU s", flush=True)
        for study, earlier_studies in TIMED:
            cache = new_folder()
            for earlier in earlier_studies:
                run(earlier, repo, cache=cache)
            usage, results = run(study, repo, cache=cache)
            title = f"{study} after {' and '.join(earlier_studies)}" if earlier_studies else study
            print(f"  {title}: {usage.cpu / git_cpu:.2f} G, {len(results.failures)} failures", flush=True)
        with rm.open(repo, cache=cache) as opened:
            began = own_cpu()
            people = opened.people()
            print(f"  joining {len(people.aliases)} identities from the index: {own_cpu() - began:.2f} s")


def write_growing_history(path, size):
    """Every commit edits one busy file and one of many, every fifth is a fix, and every 20th a release.

    The authors, the files and the months grow with the commits. One author makes every other commit.
    """
    tenth = size // 10
    with importing(path) as stream:
        for number in range(size):
            author = number % tenth if number % 2 else 0
            message = "fix" if number % 5 == 0 else "add"
            commands = [
                "commit refs/heads/main",
                f"committer P {author}x Q <{author}@x.org> {10**9 + 9000 * number} +0000",
                f"data {len(message)}\n{message}",
            ]
            one_of_many = f"d{number % 30}/e{number // 30 % 10}/f{number * 7919 % tenth}.py"
            for file in ("busy.py", one_of_many):
                commands.append(f"M 100644 inline {file}\ndata <<END\ndef f():\n    return {number}\nEND")
            if number % 20 == 0:
                commands.append(f"M 100644 inline requirements.txt\ndata <<END\nflask=={number}\nEND")
                commands.append(f"reset refs/tags/v{number}\nfrom refs/heads/main")
            stream.write("".join(f"{command}\n" for command in commands).encode())


def growth():
    for size in (2000, 20_000):
        repo = f"r{size}"
        write_growing_history(repo, size)
        for study, table in GROWING.items():
            flags = ["--history"] if study == "dependencies" else []
            usage, results = run(study, repo, *flags, cache=new_folder())
            assert len(results[table]) >= size / 20
            assert len(results.failures) == 0
            print(f"{study}, {size} commits: {usage.cpu:.1f} CPU s, {usage.megabytes:.0f} MB", flush=True)


def joined_pairs(keys_by_item):
    """The pairs of items that a chain of shared keys joins."""
    groups_by_key = {}
    for item, keys in keys_by_item.items():
        group = {item}
        for key in keys:
            group.update(groups_by_key.get(key, ()))
        for member in group:
            for key in keys_by_item[member]:
                groups_by_key[key] = group
    return {pair for group in groups_by_key.values() for pair in combinations(sorted(group), 2)}


def score(name, found, truth):
    right = len(found & truth)
    recall = right / len(truth)
    precision = right / len(found)
    f1 = 2 * right / (len(found) + len(truth))
    print(f"  {name}: recall {recall:.3f}, precision {precision:.3f}, F1 {f1:.3f}", flush=True)


def proper_names(repo):
    """For each name and address, the name that .mailmap gives it, as its only key."""
    log = git(repo, "log", "--format=%an%x00%ae%x00%aN").decode(errors="backslashreplace")
    names = {}
    for line in log.splitlines():
        name, email, proper_name = line.split("\0")
        names[name, email] = [proper_name]
    return names


def hide_mailmap(repo):
    """A last commit, in the name of the one before, deletes every file."""
    name, email = git_text(repo, "log", "-1", "--format=%an%n%ae").split("\n")
    empty_tree = git_text(repo, "hash-object", "-w", "-t", "tree", os.devnull)
    identity = ["-c", f"user.name={name}", "-c", f"user.email={email}"]
    tip = git_text(repo, *identity, "commit-tree", empty_tree, "-p", "HEAD", "-m", "Hide")
    git(repo, "update-ref", "HEAD", tip)


def simple_keys(name, email):
    keys = [("address", email.lower())]
    if " " in name:
        keys.append(("full name", name.lower()))
    return keys


def identities(*repos):
    for repo in repos:
        clone = f"{repo.name}-hidden"
        git(".", "clone", "-q", "--bare", "--shared", repo, clone)
        proper = proper_names(clone)
        hide_mailmap(clone)
        with rm.open(clone, cache="cache") as opened:
            aliases = opened.people().aliases
        # Co-authors are among the aliases, but have no proper name to be scored against.
        ours = {tuple(known): [alias.person] for known, alias in aliases.items() if tuple(known) in proper}
        simple = {(name, email): simple_keys(name, email) for name, email in proper}
        truth = joined_pairs(proper)
        print(f"{repo.name}: {len(proper)} identities, {len(truth)} true pairs")
        score("people", joined_pairs(ours), truth)
        score("same address or same full name", joined_pairs(simple), truth)


def write_fixes(path, fixes, columns):
    rows = [{column: fix.get(column, "") for column in columns} for fix in fixes]
    Path(path).write_text(json.dumps(rows))


def half_of(fix):
    """By repository, so that the halves share no history."""
    return ("development", "held out")[zlib.crc32(fix["repo_name"].lower().encode()) % 2]


def score_szz(name, rows, fixes):
    """A fix that failed or has no suspect counts as missed."""
    truth = {(fix["fix_commit_hash"], bug) for fix in fixes for bug in fix["bug_commit_hash"]}
    ids = {fix["fix_commit_hash"] for fix in fixes}
    blamed = [row for row in rows if row["commit"] in ids and row["introduced_by"]]
    latest = [row for row in blamed if row["is_latest"]]
    for kind, chosen in {"all rows": blamed, "is_latest": latest}.items():
        pairs = {(row["commit"], row["introduced_by"]) for row in chosen}
        score(f"{name}, {len(fixes)} fixes, {kind}", pairs, truth)


def oracle(file, folder):
    fixes = [fix for fix in json.loads(file.read_text()) if (folder / fix["repo_name"]).exists()]
    repos = sorted({str(folder / fix["repo_name"]) for fix in fixes})
    Path("repos.txt").write_text("\n".join(repos))
    # The oracle's other dates are made up from the answer, so they would flatter.
    write_fixes("undated.json", fixes, ["fix_commit_hash"])
    write_fixes("dated.json", fixes, ["fix_commit_hash", "earliest_issue_date"])
    dated = [fix for fix in fixes if "earliest_issue_date" in fix]
    print(f"{len(fixes)} fixes in {len(repos)} repositories, {len(dated)} dated")
    for name, flags in SZZ_VARIANTS.items():
        _, results = run("szz", "repos.txt", *flags, cache="cache")
        rows = list(results["szz"])
        print(f"{name}: {len(results.failures)} failures")
        for half in ("development", "held out"):
            score_szz(half, rows, [fix for fix in fixes if half_of(fix) == half])
        score_szz("whole", rows, fixes)


PARTS = {"speed": speed, "growth": growth, "identities": identities, "oracle": oracle}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    _, part, *arguments = sys.argv
    paths = [Path(argument).resolve() for argument in arguments]
    with in_scratch():
        PARTS[part](*paths)


if __name__ == "__main__":
    main()
