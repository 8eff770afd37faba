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
from tests.sources.hosts import Host, Project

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
def host(tmp_path, monkeypatch):
    """Three repositories, one to a page. Mining one makes the file `NAME.mined`."""
    projects = []
    for name in "abc":
        repo = Repository(tmp_path / name)
        repo.commit({name: str(tmp_path / f"{name}.mined")})
        projects.append(Project(f"team/{name}", repo.url, kilobytes=7))
    (tmp_path / "study.py").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    with Host(projects, page_size=1) as host:
        for name, value in host.environ.items():
            monkeypatch.setenv(name, value)
        yield host


def start(source):
    command = [sys.executable, "-m", "repomine", "run", "study.py", source, "--out", "out", "--slots", "1"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def finish(run):
    said = run.communicate(timeout=120)[1]
    return run.returncode, said


def pages(host):
    return [int(request.parameters.get("page", 1)) for request in host.requests]


def seen():
    return [row["file"] for row in rm.load("out")["seen"]]


@pytest.mark.parametrize("source", ["github:user:team", "gitlab:team"])
def test_mining_starts_while_paging_and_a_resumed_run_asks_only_for_the_rest(tmp_path, host, source):
    released = threading.Event()
    host.edit = lambda request, reply: reply if len(host.requests) < 2 or released.wait(120) else "drop"
    run, deadline = start(source), time.monotonic() + 120
    try:
        while not ((tmp_path / "a.mined").exists() and len(host.requests) == 2):
            assert run.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
    finally:
        run.send_signal(signal.SIGKILL)
        released.set()
        finish(run)
    assert finish(start(source))[0] == 0
    assert pages(host) == [1, 2, 2, 3]
    assert seen() == ["a", "b", "c"]


def test_a_wait_is_shown_and_a_gap_is_in_the_manifest_but_no_token(tmp_path, host):
    host.script = [(429, {"retry-after": "1"}, {"message": "secondary rate limit"})]
    host.edit = lambda request, reply: (*reply[:2], reply[2] | {"total_count": 4})
    _, said = finish(start("github:user:team"))
    assert "Waiting 1 s" in said and "counts 4 results but gave 3" in said
    assert seen() == ["a", "b", "c"]
    (gap,) = json.loads((tmp_path / "out/manifest.json").read_text())["gaps"]
    assert gap["search"] == "github:user:team" and "counts 4 results but gave 3" in gap["reason"]
    assert not any(
        host.token.encode() in path.read_bytes() for path in tmp_path.glob("out/**/*") if path.is_file()
    )


def test_a_search_that_breaks_off_keeps_its_rows_and_goes_on_later(host):
    host.script = [None, (401, {}, {"message": "Bad credentials"})]
    assert finish(start("github:user:team"))[0] == 1
    assert seen() == ["a"]
    assert "Bad credentials" in next(iter(rm.load("out").failures))["reason"]
    assert finish(start("github:user:team"))[0] == 0
    assert seen() == ["a", "b", "c"]
