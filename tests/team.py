"""A cluster of real processes on loopback.

with Team(tmp_path) as team:
    team.join("ann")
    rm.run(tables, cluster=team.file)
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil


def until(condition, what, patience=90):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return result


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Program(subprocess.Popen):
    """A `repomine` command whose output is kept in a file. `prelude` is Python that runs first."""

    def __init__(self, log, *arguments, prelude="pass", environment=None):
        self.log = Path(log)
        code = f"{prelude}; import sys, repomine.cli; sys.exit(repomine.cli.main())"
        with self.log.open("wb") as output:
            super().__init__(
                [sys.executable, "-P", "-c", code, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(environment or {})},
            )

    @property
    def said(self):
        return self.log.read_text()

    def says(self, text, times=1):
        until(lambda: self.said.count(text) >= times or self.poll() is not None, f"{text!r} in {self.log}")
        assert self.said.count(text) >= times, self.said

    def end(self):
        self.kill()
        self.wait()


class Team:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file = self.folder / "team.cluster"
        self.workers = {}
        self._programs = []

    def __enter__(self):
        self.start_scheduler()
        return self

    def __exit__(self, *_):
        for program in self._programs:
            program.end()

    @property
    def port(self):
        return int(json.loads(self.file.read_text())["address"].rpartition(":")[2])

    def start(self, *arguments, **options):
        program = Program(self.folder / f"{len(self._programs)}.log", *arguments, **options)
        self._programs.append(program)
        return program

    def start_scheduler(self):
        self.scheduler = self.start("cluster", "start", self.file)
        self.scheduler.says("Listening")

    def cache(self, worker):
        return self.folder / f"cache-{worker}"

    def launch(self, name, *flags, file=None, environment=None, **options):
        """Start a worker with one slot. Its tasks find its name in `WORKER`, and git sends it as its own."""
        environment = {"WORKER": name, "GIT_HTTP_USER_AGENT": name, **(environment or {})}
        arguments = ["worker", file or self.file, "--name", name, "--slots", 1, "--cache", self.cache(name)]
        self.workers[name] = self.start(*arguments, *flags, environment=environment, **options)
        return self.workers[name]

    def join(self, *names, **options):
        for worker in [self.launch(name, **options) for name in names]:
            worker.says("Joined")
