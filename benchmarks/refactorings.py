"""Scores the study `refactorings` against RefactoringMiner's oracles, by commit, kind and function.

    python benchmarks/refactorings.py FOLDER REPOSITORY... [--show]

FOLDER is `src/test/resources/oracle` of github.com/tsantalis/RefactoringMiner. Each repository is a local
clone, and is scored on those of the oracles' commits that it has. A function is compared by its own name,
without its class. `--show` lists each wrong and each missed refactoring.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import repomine as rm

RENAME = "rename function"
MOVE = "move function"
EXTRACT = "extract function"
INLINE = "inline function"
FUNCTION_KINDS = [RENAME, MOVE, EXTRACT, INLINE]
PARAMETER_KINDS = ["add parameter", "remove parameter", "rename parameter"]

# The start of a description, the words that precede the resulting function, and the kinds that it counts as.
DESCRIPTIONS = [
    ("Rename Method", " to ", [RENAME]),
    ("Move And Rename Method", " to ", [MOVE, RENAME]),
    ("Move Method", " to ", [MOVE]),
    ("Pull Up Method", " to ", [MOVE]),
    ("Push Down Method", " to ", [MOVE]),
    ("Extract Method", "Method", [EXTRACT]),
    ("Extract And Move Method", "Method", [EXTRACT]),
    ("Inline Method", " inlined to ", [INLINE]),
    ("Move And Inline Method", " inlined to ", [INLINE]),
    ("Add Parameter", " in method ", ["add parameter"]),
    ("Remove Parameter", " in method ", ["remove parameter"]),
    ("Rename Parameter", " in method ", ["rename parameter"]),
]
# The oracles' finer words for a parameter that came or went.
FINER_DESCRIPTIONS = [
    ("Parameterize ", " in method ", ["add parameter"]),
    ("Split Parameter", " in method ", ["add parameter", "remove parameter"]),
    ("Localize Parameter", " in method ", ["remove parameter"]),
]
NAME_BEFORE_BRACKET = re.compile(r"([^\s(]*)\(")


class Fact(NamedTuple):
    commit: str
    kind: str
    function: str


class Oracle(NamedTuple):
    """The files and the kinds that were labelled, and each commit's descriptions that were found true."""

    glob: str
    kinds: list[str]
    descriptions: dict[str, list[str]]


def read_oracles(folder):
    for language, glob in (("python", "*.py"), ("javascript", "*.js")):
        descriptions = {}
        for commit in json.loads((folder / f"{language}-dataset/data.json").read_bytes()):
            true = [entry for entry in commit["refactorings"] if entry["validation"] in ("TP", "CTP")]
            descriptions.setdefault(commit["sha1"], []).extend(entry["description"] for entry in true)
        yield Oracle(glob, FUNCTION_KINDS + PARAMETER_KINDS, descriptions)

    descriptions = defaultdict(list)
    for file in sorted(folder.glob("tse-dataset/*.json")):
        for commit in json.loads(file.read_bytes())["results"]:
            for found_by in ("commonRefactoring", "ourApproach", "baseline"):
                true = [entry for entry in commit.get(found_by, []) if entry["validation"]]
                descriptions[commit["sha1"]] += [entry["description"] for entry in true]
    yield Oracle("*.java", FUNCTION_KINDS, descriptions)


def first_name_in(text):
    name = NAME_BEFORE_BRACKET.search(text)
    return own_name(name[1]) if name else ""


def own_name(function):
    return re.split(r"::|\.", function)[-1]


def expected_facts(oracle, commits, meanings):
    facts = set()
    for commit in commits:
        for description in oracle.descriptions[commit]:
            for start, before_result, kinds in meanings:
                if description.startswith(start):
                    source, _, result = description.partition(before_result)
                    name = first_name_in(result)
                    # The oracles also speak of a rename where only the object before the name is another.
                    is_renamed = first_name_in(source) != name
                    facts.update(Fact(commit, kind, name) for kind in kinds if kind != RENAME or is_renamed)
    return facts


def present(repository, commits):
    command = ["git", "-C", repository, "cat-file", "--batch-check"]
    answer = subprocess.run(command, input="\n".join(commits), capture_output=True, text=True, check=True)
    return [line.split()[0] for line in answer.stdout.splitlines() if not line.endswith("missing")]


def found_facts(repository, commits, glob):
    """Each commit is a range of its own, so that one which no branch leads to is scored too."""
    facts = set()
    with tempfile.TemporaryDirectory() as scratch:
        for commit in commits:
            tables = rm.study(
                "refactorings", repository, range=f"{commit}^..{commit}", first_parent=True, path=glob
            )
            results = rm.run(
                tables, Path(scratch, commit), cache=Path(scratch, "cache"), debug=True, quiet=True
            )
            rows = results.sql("SELECT kind, function, old_function FROM refactorings").fetchall()
            facts.update(fact_of(commit, *row) for row in rows)
    return facts


def fact_of(commit, kind, function, old_function):
    # The oracles name a removed parameter's function as it was.
    name = old_function if kind == "remove parameter" else function
    return Fact(commit, kind, own_name(name))


def print_score(title, kinds, expected, found):
    expected = {fact for fact in expected if fact.kind in kinds}
    found = {fact for fact in found if fact.kind in kinds}
    right = len(expected & found)
    precision = f"{right / len(found):.3f}" if found else "-"
    recall = f"{right / len(expected):.3f}" if expected else "-"
    print(
        f"  {title:24} oracle {len(expected):4}  found {len(found):4}  precision {precision}  recall {recall}"
    )


def print_scores(oracle, commits, found, show):
    expected = expected_facts(oracle, commits, DESCRIPTIONS + FINER_DESCRIPTIONS)
    print(f"{oracle.glob}: {len(commits)} commits")
    for kind in oracle.kinds:
        print_score(kind, [kind], expected, found)
    print_score("renames and extractions", [RENAME, EXTRACT], expected, found)
    print_score("all", oracle.kinds, expected, found)
    print_score(
        "all, without finer words", oracle.kinds, expected_facts(oracle, commits, DESCRIPTIONS), found
    )
    if show:
        for fact in sorted(found ^ expected):
            if fact.kind in oracle.kinds:
                print("wrong " if fact in found else "missed", fact.commit[:10], fact.kind, fact.function)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()

    for oracle in read_oracles(arguments.folder):
        commits = []
        found = set()
        for repository in arguments.repositories:
            its_commits = present(repository, oracle.descriptions)
            commits += its_commits
            found |= found_facts(repository, its_commits, oracle.glob)
        if commits:
            print_scores(oracle, commits, found, arguments.show)


if __name__ == "__main__":
    main()
