"""Times `survival` beside git-of-theseus, and `szz` and `files` beside PyDriller, and compares the outputs.

    pip install git-of-theseus pydriller
    python benchmarks/history_studies.py REPOSITORY... [--only survival,szz,files]

Each side is a whole command on two processes, with an empty cache. `git blame` judges every result of
`szz`, and `survival` at the sample where the peer disagrees most.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measure import REPOMINE, git, git_text, own_cpu

CORES = 2


class Times(NamedTuple):
    wall: float
    cpu: float
    """With that of all processes that were waited for."""


def timed(work):
    wall_before = time.perf_counter()
    cpu_before = own_cpu()
    result = work()
    return result, Times(wall=time.perf_counter() - wall_before, cpu=own_cpu() - cpu_before)


def time_command(command):
    _, times = timed(partial(subprocess.run, command, check=True, capture_output=True))
    return times


def repomine(study, clone, *flags):
    """Each table's rows, and the times."""
    out = clone.with_name(study)
    cache = clone.with_name(f"{study}-cache")
    command = [*REPOMINE, "run", study, clone, *flags]
    command += ["--out", out, "--cache", cache, "--slots", str(CORES), "--format", "jsonl"]
    times = time_command(command)
    tables = {}
    for path in out.glob("*.jsonl"):
        tables[path.stem] = [json.loads(line) for line in path.read_bytes().splitlines()]
    return tables, times


def report(name, ours, theirs, *findings):
    speedup = theirs.wall / ours.wall
    print(f"  {name}: {ours.wall:.1f} s against {theirs.wall:.1f} s, {speedup:.1f} times faster")
    print(f"    CPU: {ours.cpu:.1f} s against {theirs.cpu:.1f} s", *findings, sep="\n    ", flush=True)


def blame(clone, commit, path, *options):
    """Each line's commit."""
    porcelain = git_text(clone, "blame", "-p", *options, commit, "--", path)
    return re.findall(r"(?m)^([0-9a-f]{40}) \d+ \d+", porcelain)


def theseus(clone, options):
    """For each commit that it sampled, in order, the lines by year. And the times."""
    out = clone.with_name("theseus")
    command = ["git-of-theseus-analyze", clone, "--outdir", out, "--quiet", "--procs", str(CORES)]
    command += ["--interval", str(options.days * 86400), "--only", options.glob, "--all-filetypes"]
    command += ["--branch", git_text(clone, "branch", "--show-current")]
    times = time_command(command)
    cohorts = json.loads((out / "cohorts.json").read_text())

    # It names its samples only by their times.
    commit_at = {}
    for line in git_text(clone, "rev-list", "--first-parent", "--timestamp", "HEAD").splitlines():
        seconds, commit = line.split()
        commit_at.setdefault(int(seconds), commit)
    moments = [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in cohorts["ts"]]
    samples = [commit_at[moment.timestamp()] for moment in moments]

    lines_by_year = {commit: Counter() for commit in samples}
    for label, curve in zip(cohorts["labels"], cohorts["y"], strict=True):
        year = int(label[-4:])  # "Code added in 2019"
        for commit, lines in zip(samples, curve, strict=True):
            lines_by_year[commit][year] += lines
    return lines_by_year, times


def blamed_years(clone, commit, glob):
    """The lines of the text files by year, as `git blame` has them."""
    years = {}
    for line in git_text(clone, "log", "--format=%H %ct").splitlines():
        origin, seconds = line.split()
        years[origin] = datetime.fromtimestamp(int(seconds), UTC).year
    text_files = git_text(clone, "grep", "-I", "-l", "-z", "", commit, "--", glob).split("\0")[:-1]
    lines_by_year = Counter()
    for name in text_files:
        path = name.removeprefix(f"{commit}:")
        lines_by_year.update(years[origin] for origin in blame(clone, commit, path))
    return lines_by_year


def survival(clone, options):
    peer, theirs = theseus(clone, options)
    samples = list(peer)
    # The peer's samples become the clone's only tags.
    for number, commit in enumerate(samples):
        git(clone, "tag", str(number), commit)
    tables, ours = repomine(
        "survival", clone, "--plain", "--every", "tag", "--path", options.glob, "--clock", "committer"
    )

    found = defaultdict(Counter)
    for row in tables["by_year"]:
        found[row["commit"]][row["year"]] += row["lines"]
    gaps = {}
    for commit in samples:
        surplus = found[commit] - peer[commit]
        shortfall = peer[commit] - found[commit]
        gaps[commit] = surplus.total() + shortfall.total()
    worst = max(reversed(samples), key=gaps.get)
    truth = blamed_years(clone, worst, options.glob)
    assert truth == found[worst], "survival differs from git blame"
    equal = [commit for commit in samples if not gaps[commit]]
    report(
        "survival against git-of-theseus",
        ours,
        theirs,
        f"{len(equal)} of {len(samples)} samples are equal; the worst is off by {gaps[worst]} lines",
        f"there, repomine equals git blame on all {truth.total()} lines",
    )


def open_peer(clone, lock):
    from pydriller import Git

    global PEER
    with lock:  # PyDriller writes to the clone's configuration as it opens it.
        PEER = Git(str(clone))


def peer_suspects(ignore, fix):
    found = PEER.get_commits_last_modified_lines(PEER.get_commit(fix), hashes_to_ignore_path=ignore)
    return {(fix, origin) for origins in found.values() for origin in origins}


def szz(clone, options):
    word_fix = "--message=(?<![a-z])(bug|hot)?fix(e[sd]|ing)?(?![a-z])"
    tables, ours = repomine("szz", clone, word_fix, "--ignore-whitespace", "--all-files")
    fixes = list(dict.fromkeys(row["commit"] for row in tables["szz"]))
    listed = clone / ".git-blame-ignore-revs"
    ignore = str(listed) if listed.exists() else None

    def run_peer():
        with multiprocessing.Pool(CORES, open_peer, (clone, multiprocessing.Lock())) as pool:
            return set().union(*pool.imap_unordered(partial(peer_suspects, ignore), fixes, chunksize=8))

    peer, theirs = timed(run_peer)
    traced = [row for row in tables["szz"] if row["introduced_by"]]
    rows_by_file = defaultdict(list)
    for row in traced:
        rows_by_file[row["commit"], row["path"]].append(row)
    ignoring = ["--ignore-revs-file", ignore] if ignore else []
    for (fix, path), rows in rows_by_file.items():
        truth = blame(clone, f"{fix}^", path, "-w", *ignoring)
        assert all(truth[row["line"] - 1] == row["introduced_by"] for row in rows), (fix, path)
    found = {(row["commit"], row["introduced_by"]) for row in traced}
    report(
        "szz against PyDriller",
        ours,
        theirs,
        f"{len(fixes)} fixes; all {len(traced)} lines equal git blame",
        f"pairs of fix and origin: {len(found & peer)} in both, {len(found - peer)} only in repomine, "
        f"{len(peer - found)} only in PyDriller",
    )


def files(clone, options):
    from pydriller.metrics.process.commits_count import CommitsCount
    from pydriller.metrics.process.contributors_count import ContributorsCount
    from pydriller.metrics.process.contributors_experience import ContributorsExperience
    from pydriller.metrics.process.hunks_count import HunksCount
    from pydriller.metrics.process.lines_count import LinesCount

    def run_peer():
        span = {"since": datetime(1971, 1, 1, tzinfo=UTC), "to": datetime(2099, 1, 1, tzinfo=UTC)}
        lines = LinesCount(str(clone), **span)
        people = ContributorsCount(str(clone), **span)
        return {
            "commits": CommitsCount(str(clone), **span).count(),
            "added": lines.count_added(),
            "deleted": lines.count_removed(),
            "median_hunks": HunksCount(str(clone), **span).count(),
            "authors": people.count(),
            "minor_owners": people.count_minor(),
            "main_share": ContributorsExperience(str(clone), **span).count(),
        }

    tables, ours = repomine("files", clone)
    peer, theirs = timed(run_peer)
    rows = [row for row in tables["files"] if row["alive"] and row["churn"]]
    for row in rows:
        row["main_share"] = round(100 * row["main_share"], 2)
    equal = []
    for column, by_path in peer.items():
        agreeing = [row for row in rows if row[column] == by_path.get(row["path"])]
        equal.append(f"{column} {len(agreeing)}")
    findings = f"of {len(rows)} files at the tip, equal in: {', '.join(equal)}"
    report("files against PyDriller's five metrics, on one process", ours, theirs, findings)


PARTS = {"survival": survival, "szz": szz, "files": files}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--only", default="survival,szz,files")
    parser.add_argument("--days", type=int, default=30, help="between the samples of survival")
    parser.add_argument("--glob", default="*.py", help="the files of survival")
    options = parser.parse_args()
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for repository in options.repositories:
        print(repository, flush=True)
        for name in options.only.split(","):
            with tempfile.TemporaryDirectory() as scratch:
                clone = Path(scratch, "clone")
                git(".", "clone", "--quiet", "--no-tags", repository, clone)
                PARTS[name](clone, options)


if __name__ == "__main__":
    main()
