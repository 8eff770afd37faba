"""Checks functions: their histories against CodeTracker's oracle, and their figures against lizard.

    python benchmarks/functions.py oracle FOLDER REPOSITORY...
    python benchmarks/functions.py lizard REPOSITORY... [--show N]
    python benchmarks/functions.py versions REPOSITORY... [--every N]

FOLDER is `src/main/resources/oracle/method` of github.com/jodavimehran/code-tracker. Each repository is a
local clone, and is scored on the methods whose start commit it has. `lizard` compares the complexities at the
tip, and shows N disagreements for each language. `versions` reads every version of every Nth path both after
the one before it and afresh, and the results must be equal.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import astuple
from pathlib import Path

import lizard
from measure import git

import repomine as rm
from repomine.code.functions import by_tree, finding
from repomine.code.functions.language_tables import GRAMMARS

NOT_CODE = {"documentation change", "container change", "moved"}


def has(repository, commit):
    asked = subprocess.run(["git", "-C", repository, "cat-file", "-e", commit], capture_output=True)
    return asked.returncode == 0


def history_of(results, method):
    """The commit, the path and `cosmetic` of each row of one of the oracle's methods."""
    alive = results.sql(
        "SELECT function_id FROM alive WHERE path = ? AND ends_with(function, '::' || ?) "
        "ORDER BY abs(line - ?) LIMIT 1",
        method["filePath"],
        method["functionName"],
        method["functionStartLine"],
    ).fetchall()
    if not alive:
        return []
    return results.sql(
        "SELECT commit, path, cosmetic FROM functions WHERE function_id = ?", *alive[0]
    ).fetchall()


def score(repository, methods_by_start, scratch):
    counts = defaultdict(Counter)
    for start, methods in methods_by_start.items():
        tables = rm.study("functions", str(repository), range=f"..{start}", path="*.java")
        results = rm.run(tables, scratch / start, cache=scratch / "cache", quiet=True)
        for method in methods:
            expected = method["expectedChanges"]
            true = {change["commitId"] for change in expected if change["changeType"] not in NOT_CODE}
            rows = history_of(results, method)
            changed = {commit for commit, _, cosmetic in rows if not cosmetic}
            # Like `git log FILE`, the oracle passes over a branch whose changes to the file a merge dropped.
            paths = {path for _, path, _ in rows}
            listed = set(git(repository, "rev-list", start, "--", *paths).decode().split())
            for name, found in (("all commits", changed), ("those in `git log FILE`", changed & listed)):
                counts[name].update(methods=1, right=len(found & true), found=len(found), true=len(true))
    return counts


def show(title, counts):
    for name, count in counts.items():
        precision = count["right"] / count["found"]
        recall = count["right"] / count["true"]
        print(
            f"{title}, {name}: precision {precision:.3f}, recall {recall:.3f}"
            f" ({count['methods']} methods, {count['true']} commits)",
            flush=True,
        )


def against_oracle(options):
    oracle = defaultdict(list)
    for path in sorted(options.folder.rglob("*.json")):
        method = json.loads(path.read_bytes())
        oracle[method["startCommitId"]].append(method)
    totals = defaultdict(Counter)
    for repository in options.repositories:
        methods = {start: group for start, group in oracle.items() if has(repository, start)}
        with tempfile.TemporaryDirectory() as scratch:
            counts = score(repository.resolve(), methods, Path(scratch))
        show(repository, counts)
        for name, count in counts.items():
            totals[name] += count
    show("All", totals)


def blobs(repository, ids_and_paths):
    command = ["git", "-C", repository, "cat-file", "--batch"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        for id, path in ids_and_paths:
            reader.stdin.write(f"{id}\n".encode())
            reader.stdin.flush()
            _, _, size = reader.stdout.readline().split()
            yield path, rm.Blob(path, reader.stdout.read(int(size) + 1)[:-1])


def source_files(repository, *revisions):
    """The id and the path of each version of each file that may have functions, the oldest first."""
    options = ["--objects", "--filter=object:type=blob", "--missing=allow-any"]
    listing = git(repository, "rev-list", *options, *revisions)
    for line in reversed(listing.splitlines()):
        id, _, path = line.decode(errors="replace").partition(" ")
        if rm.Blob(path, "").language in (*GRAMMARS, "C"):
            yield id, path


def compare(path, file, counts, disagreements):
    """Functions are matched by their first and last line, where only one function has those."""
    try:
        ours = file.functions
    except ValueError as error:
        counts["refused"] += 1
        disagreements["refused"].append(f"{path}: {error}")
        return
    theirs = lizard.analyze_file.analyze_source_code(file.name, file.text).function_list
    counts.update(files=1, ours=len(ours), theirs=len(theirs))
    our_places = Counter((function.line, function.end_line) for function in ours)
    their_places = Counter((function.start_line, function.end_line) for function in theirs)
    complexities = {(function.line, function.end_line): function.complexity for function in ours}
    for function in theirs:
        place = function.start_line, function.end_line
        where = f"{path}:{function.start_line}-{function.end_line} {function.name}"
        if place not in our_places:
            disagreements["placed otherwise"].append(where)
        elif our_places[place] == their_places[place] == 1:
            counts["matched"] += 1
            if complexities[place] == function.cyclomatic_complexity:
                counts["equal"] += 1
            else:
                figures = f"{complexities[place]}, lizard {function.cyclomatic_complexity}"
                disagreements["complexity"].append(f"{where}: {figures}")


def against_lizard(options):
    counts = defaultdict(Counter)
    disagreements = defaultdict(lambda: defaultdict(list))
    for repository in options.repositories:
        for path, file in blobs(repository, source_files(repository, "--no-walk", "HEAD")):
            if file.language in GRAMMARS:
                compare(path, file, counts[file.language], disagreements[file.language])
    for language, count in sorted(counts.items()):
        print(
            f"{language}: {count['files']:,} files read and {count['refused']} refused;"
            f" {count['ours']:,} functions, lizard {count['theirs']:,}; of {count['matched']:,} on the same"
            f" lines, {count['equal'] / max(1, count['matched']):.2%} have its complexity"
        )
        for kind, places in disagreements[language].items():
            for place in random.Random(1).sample(places, min(options.show, len(places))):
                print(f"  {kind}: {place}")


def reading(file, in_pieces):
    try:
        functions = finding.functions_in(file, in_pieces)
    except ValueError as error:
        return str(error)
    return [(astuple(function), function.text, function._declared.code) for function in functions]


def against_fresh(options):
    for repository in options.repositories:
        versions = defaultdict(list)
        for id, path in source_files(repository, "HEAD"):
            versions[path].append((id, path))
        counts = Counter()
        for path in sorted(versions)[:: options.every]:
            files = [file for _, file in blobs(repository, versions[path])]
            began = time.process_time()
            in_order = [reading(file, in_pieces=True) for file in files]
            between = time.process_time()
            for file, found in zip(files, in_order, strict=True):
                by_tree.forget()
                assert found == reading(file, in_pieces=False), (path, file.id)
            counts.update(in_order=between - began, afresh=time.process_time() - between)
            counts.update(versions=len(files), refused=sum(1 for found in in_order if isinstance(found, str)))
        print(
            f"{repository}: {counts['versions']:,} versions equal, of which {counts['refused']} refused;"
            f" {counts['in_order']:.1f} s against {counts['afresh']:.1f} s",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    checks = parser.add_subparsers(required=True)
    oracle = checks.add_parser("oracle")
    oracle.add_argument("folder", type=Path)
    figures = checks.add_parser("lizard")
    figures.add_argument("--show", type=int, default=0)
    versions = checks.add_parser("versions")
    versions.add_argument("--every", type=int, default=1)
    for check, function in ((oracle, against_oracle), (figures, against_lizard), (versions, against_fresh)):
        check.add_argument("repositories", nargs="+", type=Path, help="local clones")
        check.set_defaults(function=function)
    options = parser.parse_args()
    options.function(options)


if __name__ == "__main__":
    main()
