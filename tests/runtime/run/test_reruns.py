"""Stopping a run at any moment, and running a finished one again."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import psutil
import pytest

import repomine as rm
from repomine.runtime.run.inbox import Inbox
from repomine.studies import lines
from tests.repos import Repository, random_history
from tests.team import has_ended, until

SLOW = """
import os, time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    files: int
    noise: str

def slow(commit: rm.Commit) -> Iterator[Row]:
    with open("calls", "a") as calls:
        calls.write(commit.id + "\\n")
    time.sleep(float(os.environ["SLURM_PAUSE"]))  # Such a variable is no input.
    import hashlib
    yield Row(len(commit.changes()), hashlib.shake_128(commit.id.encode()).hexdigest(2000))

def study(repos):
    rows = repos.commits().each(slow)
    return {"rows": rows, "total": rows.aggregate(files=rm.Sum("files"))}
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "calls").touch()
    urls = [random_history(tmp_path / f"r{seed}", seed, 40).url for seed in (1, 2)]

    def start(out, slots=2, pause=0, **options):
        arguments = ["run", "slow.py", *urls, "--out", out, "--format", "jsonl", "--slots", str(slots)]
        return subprocess.Popen(
            [sys.executable, "-m", "repomine", *arguments, "--cache", f"{out}-cache"],
            cwd=tmp_path,
            env={**os.environ, "SLURM_PAUSE": str(pause)},
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    return start


def finish(process):
    """What the command said, and its status."""
    _, said = process.communicate(timeout=120)
    return said, process.returncode


def succeed(process):
    said, status = finish(process)
    assert status == 0, said


def written(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


def test_a_run_stopped_again_and_again_ends_as_if_it_never_was(tmp_path, command):
    calls = tmp_path / "calls"

    def count_calls():
        return len(calls.read_text().split())

    succeed(command("whole"))
    commits = count_calls()
    calls.write_text("")
    chance = random.Random(1)
    stops = [signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM]
    for number, stop in enumerate(stops):
        run = command("out", pause=0.05)
        goal = count_calls() + chance.randint(12, 16)
        if number == 0:
            until(lambda: list(tmp_path.glob("out-cache/clones/*/*")), "a fetch to begin")
        else:
            until(lambda goal=goal: count_calls() >= goal, "more calls")
        children = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
        run.send_signal(stop)
        said, status = finish(run)
        assert status == (130 if stop == signal.SIGINT else -stop)
        assert "Traceback" not in said
        until(lambda children=children: all(map(has_ended, children)), "its children to end")
    assert not written(tmp_path / "out")
    succeed(command("out", slots=1))
    assert written(tmp_path / "out") == written(tmp_path / "whole")
    # Only the jobs under way are repeated: one for each slot, of five commits at most.
    assert commits <= count_calls() <= commits + 3 * 2 * 5

    for limit in (20_000, 120_000, 150_000):  # As on a full disk, no file can grow beyond this.

        def fill(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        said, status = finish(command("full", preexec_fn=fill))
        assert status == 1
        assert "Traceback" not in said
    succeed(command("full"))
    assert written(tmp_path / "full") == written(tmp_path / "whole")


def test_two_runs_cannot_share_a_folder(tmp_path, command):
    first = command("out", pause=60)
    try:
        until((tmp_path / "calls").read_text, "the first call")
        said, status = finish(command("out"))
    finally:
        first.kill()
        finish(first)
    assert status == 2
    assert "another run is using" in said


@dataclass
class Seen:
    message: str


def study(tmp_path, *sources, volatile=False):
    @rm.task(volatile=volatile)
    def see(commit: rm.Commit) -> Iterator[Seen]:
        with open(tmp_path / "calls", "a") as calls:
            calls.write(f"{commit.message}\n")
        assert not (tmp_path / commit.message).exists()
        yield Seen(commit.message)

    return {"seen": rm.repos(*sources).commits().each(see)}


def messages(tables):
    return [row["message"] for row in tables["seen"]]


def called(tmp_path):
    found = Counter((tmp_path / "calls").read_text().split())
    (tmp_path / "calls").write_text("")
    return found


def test_a_finished_run_retries_its_failures_and_fetches_what_is_new(tmp_path, mine):
    a, b, c = (Repository(tmp_path / name) for name in "abc")
    names = [f"a{n}" for n in range(24)]
    for name in names:
        a.commit(message=name)
    root = b.commit(message="b0")
    b.commit(message="b1")
    c.commit(message="c0")
    tables = study(tmp_path, a.url, b.url, c.url)
    (tmp_path / "a5").touch()
    assert len(mine(tables, slots=2)["failures"]) == 1
    shutil.copy(tmp_path / "out" / "manifest.json", tmp_path)
    called(tmp_path)

    (tmp_path / "a5").unlink()
    b.commit(message="forced", parents=[root])
    (tmp_path / "c").rename(tmp_path / "away")
    again = mine(tables)
    assert messages(again) == [*names, "b0", "forced", "c0"]
    assert set(called(tmp_path)) == {"a5", "forced"}
    (failure,) = again["failures"]
    assert failure["repo"].endswith("/c")
    assert "earlier run" in failure["reason"]

    (tmp_path / "away").rename(tmp_path / "c")
    assert mine(tables) == again | {"failures": []}
    table = (tmp_path / "out" / "seen.parquet").stat()
    mine(tables)
    assert (tmp_path / "out" / "seen.parquet").stat().st_ino == table.st_ino
    assert messages(mine(study(tmp_path, c.url))) == ["c0"]
    assert messages(mine(tables)) == messages(again)
    assert not called(tmp_path)

    reproduced = mine(study(tmp_path, tmp_path / "manifest.json"), "copy", cache=tmp_path / "new")
    assert messages(reproduced) == [*names, "b0", "b1", "c0"]


def bool_of(item):
    return bool(item)


def test_a_half_mined_repository_that_vanishes_is_incomplete(tmp_path, mine, monkeypatch):
    repo = random_history(tmp_path / "r", 1, 80)
    other = Repository(tmp_path / "other")
    accept = Inbox.accept

    def stop_at_a_range(inbox, done, size):
        if inbox.open[done.job].position.endswith("2"):
            raise KeyboardInterrupt
        accept(inbox, done, size)

    def count(source):
        total = rm.repos(source.url).commits().where(bool_of).aggregate(n=rm.Count())
        return mine({"n": total}, slots=2)["n"]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Inbox, "accept", stop_at_a_range)
        count(repo)
    count(other)
    shutil.rmtree(repo)
    assert count(repo)[0]["incomplete"]


def test_a_manifest_pins_the_refs_that_its_study_read_and_no_others(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    first = repo.commit()

    def study(source):
        return {"tip": rm.repos(source).tip(), "tags": rm.repos(source).snapshots("tag")}

    mine({"commits": rm.repos(repo.url).commits()}, "without")
    mine(study(repo.url), "with")
    repo.tag("later", repo.commit())
    for folder, tags in (("without", ["later"]), ("with", [])):
        tables = mine(study(tmp_path / folder / "manifest.json"), f"from-{folder}")
        assert [row["commit"] for row in tables["tip"]] == [first]
        assert [row["period"] for row in tables["tags"]] == tags


def test_a_volatile_task_runs_every_time(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit(message="m")
    for _ in range(2):
        mine(study(tmp_path, repo, volatile=True))
    assert called(tmp_path) == {"m": 2}


def test_nothing_is_replaced_unasked(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.py": "1\n"})
    repos = rm.repos(repo)
    out = tmp_path / "out"
    out.mkdir()
    (out / "lines.csv").write_text("mine")
    with pytest.raises(rm.UsageError, match="was not written by repomine"):
        mine(lines.study(repos), format="csv")
    assert mine(lines.study(repos))["lines"][0]["lines"] == 1
    with pytest.raises(rm.UsageError, match="another workflow"):
        mine(lines.study(repos, every="year"))
    mine({"commits": repos.commits()}, fresh=True)
    names = {".repomine", "commits.parquet", "failures.parquet", "lines.csv", "manifest.json"}
    assert set(os.listdir(out)) == names
    assert (out / "lines.csv").read_text() == "mine"
    (out / "commits.parquet").write_text("edited")
    with pytest.raises(rm.UsageError, match="was changed after"):
        mine({"commits": repos.commits()}, fresh=True)
    assert json.loads((out / "manifest.json").read_text())["repositories"][0]["commit"] == repo.tip


def test_only_the_files_that_are_read_are_fetched_and_their_bytes_count(tmp_path, mine):
    chance = random.Random(0)
    repo = Repository(tmp_path / "r")
    for _ in range(2):
        repo.commit({name: chance.randbytes(100_000) for name in ("read", "unread")})
    assert len(mine({"files": rm.repos(repo.url).files("read")})["files"]) == 1
    assert 100_000 < rm.load(tmp_path / "out").manifest.metrics["bytes_fetched"] < 110_000


def test_a_corpus_larger_than_the_cache_stays_within_its_budget(tmp_path, mine):
    chance = random.Random(0)
    repos = [Repository(tmp_path / f"r{n}") for n in range(8)]
    for repo in repos:
        repo.commit({"a.txt": chance.randbytes(200_000).hex()})
    cache = tmp_path / "cache"
    tables = mine(lines.study(rm.repos([repo.url for repo in repos])), cache=cache, cache_budget="600kB")
    assert len(tables["lines"]) == 8
    assert rm.load(tmp_path / "out").manifest.metrics["cache_misses"] == 8
    assert sum(path.stat().st_size for path in cache.rglob("*.pack")) < 600_000
