"""Runs the examples of the README and of each page, in order, in an empty folder that holds `repos.txt`.

A comment on the line before a block changes that: `<!-- not run -->` or `<!-- file: NAME -->`.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repos import random_history

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^(?:<!-- (not run|file: \S+) -->\n)?```(\w*)\n(.*?)^```$")
READER = """
import json, pathlib, subprocess, sys

def read(blocks):
    for note, language, text in blocks:
        if note:
            pathlib.Path(note.removeprefix("file: ")).write_text(text)
        elif language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", text], check=True, stdin=subprocess.DEVNULL)
        else:
            exec(compile(text, "<example>", "exec"), globals())

read(json.load(sys.stdin))
"""


def examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [b for b in blocks if b[0].startswith("file") or (not b[0] and b[1] in ("python", "sh"))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    hub, folder = tmp_path / "hub", tmp_path / "work"
    names = ("pallets/flask", "psf/requests")
    repos = [random_history(hub / name, seed, 20, odd=False) for seed, name in enumerate(names)]
    folder.mkdir()
    (folder / "repos.txt").write_text("".join(f"{repo}\n" for repo in repos))
    redirects = (
        f'[url "{r.url}"]\ninsteadOf = https://github.com/{n}{end}\n'
        for r, n in zip(repos, names, strict=True)
        for end in ("", ".git")
    )
    nowhere = f'[url "{(tmp_path / "nowhere").as_uri()}/"]\ninsteadOf = https://\n'
    (tmp_path / "gitconfig").write_text("".join([*redirects, nowhere]))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", READER],
        input=json.dumps(examples(page)),
        text=True,
        cwd=folder,
        env={**os.environ, "PATH": path, "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=280,
    )
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
