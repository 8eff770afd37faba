"""Whatever a task or a repository does, it costs one failure, and the rest is mined."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.runtime.worker import local
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import has_ended


@dataclass
class Size:
    size: int


def unruly(file: rm.Blob) -> Iterator[Size]:
    yield Size(file.size)
    match file.name:
        case "raise":
            raise KeyError("k")
        case "segfault":
            ctypes.string_at(0)
        case "exit":
            sys.exit(3)
        case "hard-exit":
            os._exit(4)
        case "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        case "killed-once" if not os.path.exists(file.text):
            open(file.text, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            with open(file.text, "w") as note:
                note.write(str(subprocess.Popen(["sleep", "300"]).pid))
            time.sleep(300)
        case "greedy":
            hoard = b"x" * 400_000_000
            time.sleep(len(hoard))
        case "wrong":
            yield Size("big")


def test_each_kind_of_bad_task_fails_its_own_file(tmp_path, mine):
    reasons = {
        "raise": "KeyError: 'k' (test_faults.py, line",
        "segfault": "SIGSEGV",
        "exit": "called exit(3)",
        "hard-exit": "called exit(4)",
        "killed": "SIGKILL",
        "hang": "time limit of 4 s",
        "greedy": "memory limit of 286 MiB",
        "wrong": "the field size must be int, not str",
    }
    repo = Repository(tmp_path / "r")
    repo.commit({name: str(tmp_path / name) for name in [*reasons, "killed-once", "a", "z"]})
    repo.commit({"m": "1"})
    tables = mine({"t": rm.repos(repo).snapshots().files().each(unruly)}, timeout=4, memory="300MB")
    assert [row["path"] for row in tables["t"]] == ["a", "killed-once", "z", "a", "killed-once", "m", "z"]
    assert [row["path"] for row in tables["failures"]] == sorted(reasons)
    for row in tables["failures"]:
        assert reasons[row["path"]] in row["reason"]
        assert row["commit"] == repo.commits[0]
    assert has_ended(int((tmp_path / "hang").read_text()))


def test_a_job_that_keeps_ending_its_slots_fails_alone(tmp_path, mine, monkeypatch):
    monkeypatch.setattr(local, "MOST_CRASHES", 2)
    bad = Repository(tmp_path / "bad")
    good = Repository(tmp_path / "good")
    bad.commit({f"{n}/hard-exit": str(n) for n in range(9)})
    good.commit({"a": ""})
    tables = mine({"t": rm.repos(bad, good).files().each(unruly)})
    assert [row["repo"] for row in tables["t"]] == [str(good)]
    (failure,) = tables["failures"]
    assert failure["repo"] == str(bad)
    assert "more than 2 calls" in failure["reason"]


def test_each_kind_of_bad_repository_fails_alone(tmp_path, mine):
    repos = {name: Repository(tmp_path / name) for name in ("good", "no-commit", "no-blob", "served")}
    for name, repo in repos.items():
        repo.commit({"a": "1", "b": name[-2:]})
        repo.commit({"c": "333"})
    repos["no-commit"].object_file(repos["no-commit"].commits[0]).write_bytes(b"junk")
    repos["no-blob"].object_file(repos["no-blob"].write("blob", b"ob")).unlink()
    with GitServer(tmp_path) as private, GitServer(tmp_path) as stalled, GitServer(tmp_path) as plain:
        private.login = ("user", "secret")
        stalled.stall_after = 0
        remote = {
            private.url("served"): "private",
            stalled.url("served"): "stalled",
            plain.url("no"): "not found",
        }
        sources = rm.repos(list(remote), [repos[name] for name in ("good", "no-commit", "no-blob")])
        tables = mine({"t": sources.snapshots().files().each(unruly)}, timeout=2)
    assert [row["size"] for row in tables["t"]] == [1, 2, 1, 2, 3, 1, 1, 3]
    no_blob, no_commit, *_ = tables["failures"]
    assert no_blob["path"] == "b"
    assert "corrupt" in no_blob["reason"]
    assert no_commit["path"] is None
    assert "corrupt" in no_commit["reason"]
    for url, word in remote.items():
        (failure,) = (row for row in tables["failures"] if url.endswith(row["repo"]))
        assert word in failure["reason"]


def test_a_token_typed_into_a_url_is_used_and_stored_nowhere(tmp_path, mine):
    Repository(tmp_path / "served" / "r").commit({"a": "1"})
    with GitServer(tmp_path / "served") as server:
        server.login = ("user", "s3cr3t-t0ken")
        url = server.url("r").replace("//", "//user:s3cr3t-t0ken@")
        tables = mine({"t": rm.repos(url).files().each(unruly)}, cache=tmp_path / "cache")
    assert len(tables["t"]) == 1
    shutil.rmtree(tmp_path / "served")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()]


@pytest.mark.parametrize("on", ["commits", "files", "rows"])
@pytest.mark.sampled(every=3)
def test_a_slow_leak_loses_no_row(tmp_path, mine, on):
    hoard = []

    def leak(item) -> Iterator[Size]:
        with open(tmp_path / "calls", "a") as calls:
            calls.write(".")
        hoard.append(b"x" * 10**7)
        time.sleep(0.02)
        yield Size(1)

    def many(repo: rm.Repo) -> Iterator[Size]:
        yield from map(Size, range(40))

    repo = Repository(tmp_path / "r")
    for number in range(40):
        repo.commit({str(number): str(number)})
    repos = rm.repos(repo)
    items = {"commits": repos.commits(), "files": repos.files(), "rows": repos.each(many)}[on]
    tables = mine({"t": items.each(leak)}, memory="150MB")
    assert len(tables["t"]) == 40
    assert not tables["failures"]
    assert 40 <= len((tmp_path / "calls").read_text()) < 55
