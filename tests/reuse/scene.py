"""A project folder with a study whose task logs its calls, and two repositories of one file each."""

import os
import subprocess
import sys
import textwrap

import repomine as rm
from tests.repos import Repository

STUDY = """
import functools, glob, importlib, os, pathlib, sqlite3, subprocess, sys, tempfile
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

HERE = pathlib.Path(__file__).parent

@dataclass
class Row:
    word: str

def output(command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout

@functools.cache
def cached():
    return open("word").read()

@functools.cache
def database(name):
    return sqlite3.connect(name)

@rm.task({declared})
def work(item) -> Iterator[Row | rm.Failure]:
    with open("calls", "a") as calls:
        calls.write(item.id + " ")
{body}
    yield Row(word.strip())

def study(repos, api_key: str = "", since: str | None = None):
    return {{"t": repos.{stream}.each(work)}}
"""


class Scene:
    def __init__(self, root, monkeypatch):
        self.folder = root / "project"
        self.repos = [Repository(root / name) for name in "ab"]
        self._patch = monkeypatch
        for repo in self.repos:
            repo.commit({repo.path.name: "1"})
        for name in ("bin", "site-packages", "words"):
            (self.folder / name).mkdir(parents=True)
        monkeypatch.chdir(self.folder)
        monkeypatch.setenv("PATH", f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(self.folder / "site-packages"), *sys.path]))

    def write(self, body, declared="", stream="files()"):
        """`body` sets `word`."""
        text = STUDY.format(body=textwrap.indent(body, "    "), declared=declared, stream=stream)
        (self.folder / "study.py").write_text(text)

    def say(self, word):
        """Put the word wherever a task could look for it."""
        folder = self.folder
        for old in [*folder.glob("words/*"), *folder.glob("site-packages/*.dist-info/*")]:
            old.unlink()
        for old in folder.glob("site-packages/*.dist-info"):
            old.rmdir()
        (folder / "site-packages" / f"Say_It-{len(word)}.0.dist-info").mkdir()
        texts = {
            "word": word,
            "word.csv": f"w\n{word}\n",
            f"words/{word}": word,
            "bin/say": f"#!/bin/sh\necho {word}\n",
            "plugin.py": f"WORD = {word!r}",
            "site-packages/sayer.py": f"WORD = {word!r}",
            f"site-packages/Say_It-{len(word)}.0.dist-info/RECORD": "sayer.py,,\n",
        }
        for name, text in texts.items():
            (folder / name).write_text(text)
        (folder / "bin/say").chmod(0o755)
        self._patch.setenv("WORD", word)

    def move(self, folder):
        folder.parent.mkdir(exist_ok=True)
        self.folder = self.folder.rename(folder)
        self._patch.chdir(folder)

    def run(self, *options, out="out"):
        (self.folder / "calls").write_text("")
        command = [sys.executable, "-P", "-m", "repomine", "run", "study.py", *self.repos, "--out", out]
        return subprocess.run([*command, "--slots=1", *options], capture_output=True, text=True)

    def succeeds(self, *options, out="out"):
        """Run it, and give what it said."""
        done = self.run(*options, out=out)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def is_refused(self, *options, out="out"):
        """Run it, and give the refusal."""
        done = self.run(*options, out=out)
        assert done.returncode == 2, done.stderr
        return done.stderr

    def words(self, out="out"):
        return [row["word"] for row in rm.load(self.folder / out)["t"]]

    def stored(self):
        """All the bytes in the run's folder."""
        return b"".join(path.read_bytes() for path in self.folder.glob("out/**/*") if path.is_file())

    @property
    def calls(self):
        return (self.folder / "calls").read_text().split()
