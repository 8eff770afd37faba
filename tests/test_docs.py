"""Runs the examples of the README and of each page, in order, in an empty folder that holds `repos.txt`.

A comment on the line before a block changes that: `<!-- not run -->`, `<!-- file: NAME -->`,
`<!-- fails -->` for commands that must exit with status 1, or `<!-- needs: PROGRAM -->` for those that run
only where that is installed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import repomine as rm
from docs import generate
from tests.repos import random_history

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^(?:<!-- (not run|fails|file: \S+|needs: \S+) -->\n)?```(\w*)\n(.*?)^```$")
READER = """
import json, pathlib, subprocess, sys

def read(blocks):
    for note, language, text in blocks:
        if note.startswith("file"):
            pathlib.Path(note.removeprefix("file: ")).write_text(text)
        elif language == "sh":
            status = subprocess.call(["bash", "-e", "-o", "pipefail", "-c", text], stdin=subprocess.DEVNULL)
            assert status == (note == "fails"), text
        else:
            exec(compile(text, "<example>", "exec"), globals())

read(json.load(sys.stdin))
"""


class Block(NamedTuple):
    note: str
    language: str
    text: str

    @property
    def is_example(self):
        if self.note.startswith("file"):
            return True
        if self.note.startswith("needs"):
            return shutil.which(self.note.removeprefix("needs: ")) is not None
        return self.note != "not run" and self.language in ("python", "sh")


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    blocks = map(Block._make, BLOCK.findall(page.read_text()))
    return [block for block in blocks if block.is_example]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_run(page, tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    repos = []
    redirects = []
    for seed, name in enumerate(("pallets/flask", "psf/requests")):
        repo = random_history(tmp_path / "hub" / name, seed, 20, odd=False)
        if page.stem == "replication":  # It needs a fix of a function.
            repo.commit({"half.py": "def half(x):\n    return x / 2\n"}, "Add half")
            repo.commit({"half.py": "def half(x):\n    if x:\n        return x / 2\n"}, "Fix half")
        if page.stem == "other-languages":
            repo.commit({"todo.py": "x = 1\n# TODO: é\n"}, 'Say "é\\😀".\n\nMore.')
        repos.append(repo)
        for ending in ("", ".git"):
            redirects.append(f'[url "{repo.url}"]\ninsteadOf = https://github.com/{name}{ending}\n')
    redirects.append(f'[url "{(tmp_path / "nowhere").as_uri()}/"]\ninsteadOf = https://\n')
    (folder / "repos.txt").write_text("".join(f"{repo}\n" for repo in repos))
    (tmp_path / "gitconfig").write_text("".join(redirects))
    settings = {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "BROWSER": "true",
    }
    done = subprocess.run(
        [sys.executable, "-c", READER],
        input=json.dumps(examples(page)),
        text=True,
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=280,
    )
    assert done.returncode == 0, done.stdout[-3000:]
    if page.stem == "replication":
        assert "1 kept answer from the package" in done.stdout and "labels: the same (1 row)" in done.stdout
    if page.stem == "other-languages" and shutil.which("node"):
        assert [(row["line"], row["comment"]) for row in rm.load(folder / "todos")["todos"]] == [
            (2, "# TODO: é")
        ] * 2
    if page.stem == "other-languages" and shutil.which("javac"):
        *_, last = rm.load(folder / "subjects")["subjects"]
        assert (last["length"], last["has_period"]) == (10, True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    listed = {index.parent / file for file in re.findall(r"\]\(([^)#]*)", index.read_text())}
    assert listed == set(index.parent.rglob("*.md")) - {index}


@pytest.mark.parametrize("page", generate.PAGES, ids=name_of)
def test_a_reference_is_complete_and_current(page):
    """Writing it raises if a public name, member or option has no description."""
    assert page.read_text() == generate.PAGES[page](), "run `make docs`"
