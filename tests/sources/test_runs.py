"""Searches as the source of a whole run."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

import repomine as rm
from tests.repos import Repository
from tests.sources.hosts import Project, with_fields

STUDY = """
import pathlib
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Seen:
    file: str

def see(file: rm.Blob) -> Iterator[Seen]:
    pathlib.Path(file.text).touch()
    yield Seen(file.name)

def study(repos):
    return {"seen": repos.files().each(see)}
"""


@pytest.fixture
def host(tmp_path, serve):
    """Three repositories, one to a page. Mining one makes the file `NAME.mined`."""
    projects = []
    for name in "abc":
        repo = Repository(tmp_path / name)
        repo.commit({name: str(tmp_path / f"{name}.mined")})
        projects.append(Project(f"team/{name}", repo.url, kilobytes=7))
    (tmp_path / "study.py").write_text(STUDY)
    return serve(projects, page_size=1)


def start(source):
    command = [sys.executable, "-m", "repomine", "run", "study.py", source, "--out", "out", "--slots", "1"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def run_to_end(source):
    """Returns the exit status, and what the run said."""
    process = start(source)
    _, said = process.communicate(timeout=120)
    return process.returncode, said


def pages(host):
    return [int(request.parameters.get("page", 1)) for request in host.requests]


def seen():
    return [row["file"] for row in rm.load("out")["seen"]]


@pytest.mark.parametrize("source", ["github:user:team", "gitlab:team"])
def test_mining_starts_while_paging_and_a_resumed_run_asks_only_for_the_rest(tmp_path, host, source):
    released = threading.Event()

    def stall_after_first(request, reply):
        if len(host.requests) > 1 and not released.wait(120):
            return "drop"
        return reply

    host.edit = stall_after_first
    process = start(source)
    deadline = time.monotonic() + 120
    try:
        while not ((tmp_path / "a.mined").exists() and len(host.requests) == 2):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
    finally:
        process.send_signal(signal.SIGKILL)
        released.set()
        process.communicate(timeout=120)
    status, _ = run_to_end(source)
    assert status == 0
    assert pages(host) == [1, 2, 2, 3]
    assert seen() == ["a", "b", "c"]


def test_a_wait_is_shown_and_a_gap_is_in_the_manifest_but_no_token(tmp_path, host):
    host.script = [(429, {"retry-after": "1"}, {"message": "secondary rate limit"})]
    host.edit = lambda request, reply: with_fields(reply, total_count=4)
    _, said = run_to_end("github:user:team")
    assert "Waiting 1 s" in said
    assert "counts 4 results but gave 3" in said
    assert seen() == ["a", "b", "c"]
    (gap,) = json.loads((tmp_path / "out/manifest.json").read_text())["gaps"]
    assert gap["search"] == "github:user:team"
    assert "counts 4 results but gave 3" in gap["reason"]
    files = [path for path in tmp_path.glob("out/**/*") if path.is_file()]
    assert not any(host.token.encode() in path.read_bytes() for path in files)


def test_a_search_that_breaks_off_keeps_its_rows_and_goes_on_later(host):
    host.script = [None, (401, {}, {"message": "Bad credentials"})]
    status, _ = run_to_end("github:user:team")
    assert status == 1
    assert seen() == ["a"]
    assert "Bad credentials" in next(iter(rm.load("out").failures))["reason"]

    status, _ = run_to_end("github:user:team")
    assert status == 0
    assert seen() == ["a", "b", "c"]
