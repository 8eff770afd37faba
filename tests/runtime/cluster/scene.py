"""A study whose tasks say where they run and can be held there, so that a fault comes at a known moment."""

import os
import signal
import subprocess
import sys
from typing import NamedTuple

from tests.repos import Repository
from tests.team import until

STUDY = """
import os, pathlib, time
from collections.abc import Iterator
from dataclasses import dataclass

import repomine as rm


@dataclass
class Row:
    text: str


def task(commit: rm.Commit) -> Iterator[Row]:
    import helper

    name = os.environ.get("WORKER")
    if name:
        signals = pathlib.Path(SIGNALS)
        with (signals / f"calls-{name}").open("a") as calls:
            print(os.getpid(), commit.message.strip(), file=calls)
        for _ in range(6000):
            if f"hold-{name}" not in os.listdir(signals):  # It writes there, so the folder is no input.
                break
            time.sleep(0.02)
    yield Row(helper.shout(commit.message))


def study(repos: rm.Repos) -> rm.Tables:
    return {"rows": repos.commits().each(task), "changes": repos.commits().changes()}
"""


class Call(NamedTuple):
    slot: int
    """The id of its process."""
    message: str


class Scene:
    def __init__(self, folder, server):
        self.folder = folder
        self.server = server
        self.repos = [Repository(server.root / f"{folder.name}-{index}") for index in range(4)]
        for index, repo in enumerate(self.repos):
            for number in range(12):
                repo.commit({f"file-{number % 3}": f"{index}\n" * number}, f"commit {index}.{number}")
        self.urls = [server.url(repo.path.name) for repo in self.repos]
        (folder / "study.py").write_text(STUDY.replace("SIGNALS", repr(str(folder))))
        (folder / "helper.py").write_text("def shout(text):\n    return text.upper()\n")

    def arguments(self, out):
        return ["run", self.folder / "study.py", *self.urls, "--out", self.folder / out, "--format", "jsonl"]

    def tables(self, out):
        return {path.name: path.read_text() for path in (self.folder / out).glob("*.jsonl")}

    def on_laptop(self):
        command = [sys.executable, "-m", "repomine", *self.arguments("laptop"), "--slots", "1", "--quiet"]
        # A cache of its own, so that the run on the cluster learns no costs from it.
        subprocess.run([*command, "--cache", self.folder / "laptop-cache"], check=True)
        tables = self.tables("laptop")
        mined = self.repos[: len(self.urls)]
        assert tables["rows.jsonl"].count("COMMIT") == sum(len(repo.commits) for repo in mined)
        return tables

    def start(self, team, *flags, **options):
        return team.start(*self.arguments("cluster"), "--cluster", team.file, *flags, **options)

    def result(self, run):
        assert run.wait(90) == 0, run.said
        assert "Traceback" not in run.said
        return self.tables("cluster")

    def hold(self, *workers):
        for worker in workers:
            (self.folder / f"hold-{worker}").touch()

    def release(self, *workers):
        for worker in workers:
            (self.folder / f"hold-{worker}").unlink()

    def calls(self, worker):
        path = self.folder / f"calls-{worker}"
        lines = path.read_text().splitlines() if path.exists() else []
        return [Call(int(slot), message) for slot, message in (line.split(" ", 1) for line in lines)]

    def busy(self, *workers):
        for worker in workers:
            until(lambda worker=worker: self.calls(worker), f"a job on {worker}")


def freeze(program):
    os.kill(program.pid, signal.SIGSTOP)


def thaw(program):
    os.kill(program.pid, signal.SIGCONT)
