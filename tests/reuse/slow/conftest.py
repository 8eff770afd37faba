import os
import subprocess
import sys
from pathlib import Path

import pytest

import repomine as rm
from tests.modelserver import ModelServer
from tests.repos import Repository

STUDY = """
import asyncio, functools, json, os, pathlib, urllib.request
from collections.abc import AsyncIterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Label:
    word: str

def ask(prompt):
    body = json.dumps({{"messages": [{{"content": prompt}}]}}).encode()
    with urllib.request.urlopen({url!r}, body) as response:
        return json.load(response)["choices"][0]["message"]["content"]

@rm.task({declared})
async def label(commit: rm.Commit, api_key) -> AsyncIterator[Label]:
    os.environ.get("MODEL_API_KEY")
    yield Label(await asyncio.to_thread(ask, {prompt}))

def study(repos, api_key: str = "first-key"):
    return {{"t": repos.commits().each(functools.partial(label, api_key=api_key))}}
"""


class Lab:
    """A project whose study labels the six commits of one repository."""

    def __init__(self, root, model):
        self.model = model
        self.folder = root / "project"
        self.folder.mkdir()
        self.cache = Path(os.environ["REPOMINE_CACHE"])
        self.repos = [self.history(root / "origin", 6)]
        self.write()

    @staticmethod
    def history(path, length):
        """Histories share as many commits as the shorter one has."""
        repo = Repository(path)
        for number in range(length):
            repo.commit(
                {"a": str(number)}, f"Add {number}" if number % 2 else f"Fix {number}", time=10**9 + number
            )
        return repo

    def write(self, prompt="commit.message", declared="keep=True, concurrency=4"):
        (self.folder / "study.py").write_text(
            STUDY.format(url=self.model.url, prompt=prompt, declared=declared)
        )

    def edit(self, old, new):
        study = self.folder / "study.py"
        study.write_text(study.read_text().replace(old, new))

    def command(self, *options, out="out"):
        return [
            sys.executable,
            "-BP",
            "-m",
            "repomine",
            "run",
            "study.py",
            *self.repos,
            "--out",
            out,
            *options,
        ]

    def run(self, *options, out="out"):
        command = self.command(*options, out=out)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def pays(self, *options, out="out"):
        """Run it, and give the number of requests."""
        done = self.run(*options, out=out)
        assert done.returncode == 0, done.stderr
        return len(self.model.asked())

    def stops(self, *options, out="out"):
        done = self.run(*options, out=out)
        assert (done.returncode, self.model.asked()) == (2, []), done.stderr
        return done.stderr

    def labels(self, out="out"):
        return [row["word"] for row in rm.load(self.folder / out)["t"]]


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer() as server:
        yield server


@pytest.fixture
def lab(tmp_path, model):
    return Lab(tmp_path, model)
