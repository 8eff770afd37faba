"""Languages and kinds of line against public ground truth, and `sloc` beside cloc and scc."""

import argparse
import ast
import io
import json
import re
import shutil
import subprocess
import tempfile
import tokenize
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from measure import git, in_scratch, measure, study_command

import repomine as rm
from repomine.code.languages import DIALECTS
from repomine.code.notation import notation_of

KINDS = ("code", "comment", "blank")


class Verdict(NamedTuple):
    """What we and the ground truth say of one file: its language, or its lines of each kind."""

    file: str
    language: str | None
    ours: object
    theirs: object


def read(path):
    return rm.Blob(path.name, path.read_bytes())


def counted(file, docstrings_are="comment"):
    counts = {kind: file.line_counts[kind] for kind in KINDS}
    counts[docstrings_are] += file.line_counts["docstring"]
    return counts


def stated_counts(text, pattern):
    """The lines of each kind that a text states, or None. `pattern` has a place for the kind."""
    matches = {kind: re.search(pattern.format(kind=kind), text) for kind in KINDS}
    if not all(matches.values()):
        return None
    return {kind: int(match[1]) for kind, match in matches.items()}


def score(title, verdicts, verbose):
    wrong = [verdict for verdict in verdicts if verdict.ours != verdict.theirs]
    right = len(verdicts) - len(wrong)
    print(f"{title}: {right} of {len(verdicts)} files ({right / len(verdicts):.1%})")
    if verbose:
        for verdict in wrong:
            print(f"  {verdict.file} ({verdict.language}): {verdict.ours}, not {verdict.theirs}")


def linguist(folder):
    samples = folder / "samples"
    for path in sorted(samples.rglob("*")):
        if path.is_file():
            ours = read(path).language
            theirs = path.relative_to(samples).parts[0]
            yield Verdict(path.name, language=ours, ours=ours, theirs=DIALECTS.get(theirs, theirs))


def tokei(folder):
    """Each of its test files states its counts at the top."""
    for path in sorted((folder / "tests/data").iterdir()):
        file = read(path)
        stated = stated_counts(file.text[:300], r"(\d+) {kind}")
        if stated:
            yield Verdict(path.name, file.language, ours=counted(file, docstrings_are="code"), theirs=stated)


def cloc(folder):
    for path in sorted((folder / "tests/inputs").iterdir()):
        answer = folder / f"tests/outputs/{path.name}.yaml"
        if not (path.is_file() and answer.exists()):
            continue
        _, _, totals = answer.read_text().partition("SUM")
        stated = stated_counts(totals, r"{kind}\W*: *(\d+)")
        if stated:
            file = read(path)
            yield Verdict(path.name, file.language, ours=counted(file), theirs=stated)


TRUTHS = {linguist: "github-linguist/linguist", tokei: "XAMPPRocky/tokei", cloc: "AlDanial/cloc"}


def by_python(file):
    """Python's own parser says which strings are statements, and its tokenizer where the comments are."""
    constant_statements = {
        (node.value.lineno, node.value.col_offset)
        for node in ast.walk(ast.parse(file.data))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    }
    code_lines = {1} if file.data.startswith(b"#!") else set()
    for token in tokenize.tokenize(io.BytesIO(file.data).readline):
        is_docstring = token.start in constant_statements and token.string.endswith(('"""', "'''"))
        if token.string.strip() and token.type != tokenize.COMMENT and not is_docstring:
            first_line, _ = token.start
            last_line, _ = token.end
            code_lines.update(range(first_line, last_line + 1))
    counts = dict.fromkeys(KINDS, 0)
    for number, line in enumerate(file.text.split("\n")[: file.lines], 1):
        if not line.strip():
            counts["blank"] += 1
        elif number in code_lines:
            counts["code"] += 1
        else:
            counts["comment"] += 1
    return counts


def beside_cloc(repo, verbose):
    """At the tip, over the files that cloc knows, for each language with a twentieth of the source code."""
    ours = defaultdict(Counter)
    theirs = defaultdict(Counter)
    python_verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-xC", folder], input=git(repo, "archive", "HEAD"), check=True)
        command = ["cloc", "--by-file", "--json", "--quiet", "--skip-uniqueness", "--timeout=0", folder]
        for name, counts in json.loads(subprocess.check_output(command)).items():
            if not name.startswith(folder):  # Its header and its sum.
                continue
            file = read(Path(name))
            if not file.is_source:
                continue
            ours[file.language].update(counted(file))
            theirs[file.language].update({kind: counts[kind] for kind in KINDS})
            if file.language == "Python":
                with suppress(SyntaxError):
                    python_verdicts.append(
                        Verdict(name, "Python", ours=counted(file), theirs=by_python(file))
                    )
    if python_verdicts:
        score(f"{repo.name}, as Python's parser says", python_verdicts, verbose)
    all_code = sum(counts["code"] for counts in theirs.values())
    for language, their_counts in theirs.items():
        if their_counts["code"] > all_code / 20:
            cells = []
            for kind in KINDS:
                our_count = ours[language][kind]
                difference = our_count / max(their_counts[kind], 1) - 1
                cells.append(f"{kind} {our_count:,} ({difference:+.1%})")
            print(repo.name, language, *cells, sep=" | ")


def beside_scc(repo):
    with in_scratch():
        git(".", "clone", "-q", repo, "clone")
        ours = measure(study_command("sloc", "clone", out="out", cache="cache")).cpu
        theirs = measure(["scc", "--timeline", "--depth", "0", "clone"]).cpu
    print(f"{repo.name} | sloc {ours:.1f} CPU s | scc {theirs:.1f} | {theirs / ours:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("repos", nargs="*", type=Path, help="clones; these need scc, and cloc if it is to be compared")
    for truth, project in TRUTHS.items():
        add(f"--{truth.__name__}", type=Path, metavar="FOLDER", help=f"a checkout of {project}")
    add("--verbose", action="store_true", help="list the files that differ")
    options = parser.parse_args()
    for truth in TRUTHS:
        folder = getattr(options, truth.__name__)
        if not folder:
            continue
        verdicts = list(truth(folder))
        score(f"As {truth.__name__} says", verdicts, options.verbose)
        if truth is not linguist:
            known = [verdict for verdict in verdicts if notation_of(verdict.language)]
            score("  where comments are known", known, verbose=False)
    for repo in options.repos:
        if shutil.which("cloc"):
            beside_cloc(repo.resolve(), options.verbose)
        else:
            print(f"{repo.name}: not compared with cloc, which is not installed (`apt install cloc`)")
        beside_scc(repo.resolve())


if __name__ == "__main__":
    main()
