"""A run that was killed, or that is brought up to date, ends with the tables of a fresh one."""

import os
import signal
import subprocess
import sys

from repomine.cli import main
from tests.repos import random_history

STUDY = """
import os, signal
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    id: str

def die_at(place):
    if os.environ.get("SLURM_KILL") == place:  # Such a variable is no input.
        os.kill(os.getpid(), signal.SIGKILL)

def in_range(commit: rm.Commit) -> Iterator[Row]:
    with open("calls", "a") as calls:
        calls.write(commit.id + "\\n")
    die_at(str(os.path.getsize("calls") // len(commit.id + "\\n")))
    yield Row(commit.id)

def last(repo: rm.Repo, rows: rm.Ordered[Row]) -> Iterator[Row]:
    die_at("the end")
    yield Row(repo.name)

def study(repos):
    tables = {}
    for name in ("overview", "functions", "people", "jit", "releases", "sloc", "files", "dependencies"):
        options = {"history": True} if name == "dependencies" else {}
        tables |= {f"{name}_{key}": table for key, table in rm.study(name, repos, **options).items()}
    return tables | {"last": repos.in_order(last, rows=repos.commits().each(in_range))}
"""


def test_killed_and_updated_runs_equal_a_fresh_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "every.py").write_text(STUDY)
    repo = random_history(tmp_path / "r", 4, 25)
    code = "def f(a):\n    b = a\n    c = b\n    return c + {}\n"
    for number in range(3):
        repo.commit({"f.py": code.format(number), "requirements.txt": f"flask=={number}\n"}, "Fix f")
    commits = int(repo.git("rev-list", "--count", "main"))

    def run(out, kill=None):
        """The commits that it mined."""
        words = ["run", "every.py", str(repo), f"--out={out}", f"--cache={out}-cache", "--format=jsonl"]
        words += ["--debug", "--quiet"]
        (tmp_path / "calls").write_text("")
        if kill:
            done = subprocess.run(
                [sys.executable, "-m", "repomine", *words], env=os.environ | {"SLURM_KILL": kill}
            )
            assert done.returncode == -signal.SIGKILL
        else:
            assert main(words) == 0
        return (tmp_path / "calls").read_text().split()

    def written(out):
        return {path.name: path.read_bytes() for path in (tmp_path / out).glob("*.jsonl")}

    run("out", kill="25")
    assert 0 < len(run("out", kill="the end")) < commits
    assert run("out") == []
    run("fresh")
    assert written("out") == written("fresh")
    assert len(written("out")) > 20

    # What comes later can change earlier rows: who is who, a file's name, a commit's label and its release.
    repo.commit(
        {".mailmap": "Ann <ann@example.org> <bo@example.org>\n", "f.py": None, "g.py": code.format(2)}
    )
    repo.commit({"g.py": code.format(9), "requirements.txt": "rich\n"}, "Fix g", author="Di <di@example.org>")
    repo.tag("late", annotated=True)
    assert 0 < len(run("out")) < commits
    run("later")
    assert written("out") == written("later") != written("fresh")
