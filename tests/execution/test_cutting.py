"""Histories are cut by cost, and a job may stop anywhere without changing a table."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pytest

import repomine as rm
from repomine.errors import UsageError
from repomine.execution import cutting, walking
from repomine.results import trace
from repomine.scheduling import events as ev
from tests.repos import random_history


@dataclass
class Seen:
    what: str


def see(log, item) -> Iterator[Seen]:
    what = item.id if isinstance(item, rm.Commit) else item.commit
    with open(log, "a") as calls:
        print(what, file=calls)
    yield Seen(what)


def nap(seconds, commit: rm.Commit) -> Iterator[Seen]:
    time.sleep(seconds)
    yield Seen(commit.id)


def its_snapshot(commit: rm.Commit) -> Iterator[rm.Snapshot]:
    yield commit.snapshot


def picky(commit: rm.Commit) -> Iterator[Seen | rm.Failure]:
    yield rm.Failure("not this one") if commit.id < "2" else Seen(commit.id)


def jobs(out):
    return [
        job
        for _, event in trace.read_traces(out)[-1]
        if isinstance(event, ev.Submitted)
        for job in event.jobs
    ]


def range_lengths(out):
    _, *ranges = jobs(out)
    return [job.features["commits"] for job in ranges]


def stored(out):
    return {path.name: path.read_bytes() for path in out.glob("*.parquet")}


@pytest.fixture
def restless(monkeypatch):
    """Jobs in this process stop at seeded places, whatever the clock says."""
    chance = random.Random(0)

    def ends(stint, done):
        if len(stint._units) - done < 2 or chance.random() < 0.6:
            return False
        stint.done = done
        stint.rest = stint._cutter.cut(
            stint._walk, stint._units[done:], slots=2, others=0, floor=5, ceiling=2000
        )
        return True

    def begin():
        monkeypatch.setattr(cutting.Stint, "ends", ends)
        monkeypatch.setattr(walking, "_FILES_AHEAD", 3)

    return begin


def test_tables_are_the_same_wherever_jobs_stop(tmp_path, restless):
    repos = rm.repos(random_history(tmp_path / "r", 1, 30))
    task = partial(see, tmp_path / "log")
    commits = repos.commits()
    tables = {
        "seen": commits.each(task),
        "beside": commits.changes(),
        "picked": commits.each(picky).aggregate("repo", n=rm.Count()),
        "yielded": commits.each(its_snapshot).each(task),
        "snapshots": repos.snapshots().each(task),
        **rm.study("lines", repos, every="commit"),
        **rm.study("files", repos),
    }
    rm.run(tables, tmp_path / "whole", quiet=True, slots=1, cache=tmp_path / "cache")
    restless()
    rm.run(tables, tmp_path / "stopped", quiet=True, debug=True)
    assert stored(tmp_path / "stopped") == stored(tmp_path / "whole")
    first, *ranges = jobs(tmp_path / "stopped")
    assert sum(job.parent != first.id for job in ranges) > 5


def test_a_range_that_was_handed_back_is_kept_in_an_update(repo, tmp_path, mine, restless):
    for _ in range(64):
        repo.commit()
    restless()
    study = {"t": rm.repos(repo).commits().each(partial(see, tmp_path / "log"))}
    mine(study, debug=True)
    assert len({job.parent for job in jobs(tmp_path / "out")}) > 2
    repo.commit()
    assert [row["what"] for row in mine(study, debug=True, cache=tmp_path / "empty")["t"]] == repo.commits
    assert sorted((tmp_path / "log").read_text().split()) == sorted(repo.commits)


def test_slow_commits_are_shared_out_and_the_next_run_knows_it(repo, tmp_path, mine):
    for _ in range(8):
        repo.commit()
    study = {"t": rm.repos(repo).commits().each(partial(nap, 0.25))}
    for out in ("first", "second"):
        assert [row["what"] for row in mine(study, out, slots=2)["t"]] == repo.commits
    found_out = range_lengths(tmp_path / "first")
    foreseen = range_lengths(tmp_path / "second")
    assert len(found_out) > 2 and sum(found_out) < 8
    assert foreseen == [1] * 8
    mine({"t": rm.repos(repo).commits()}, "cheap", slots=2)
    assert len(jobs(tmp_path / "cheap")) == 1


def test_ranges_carry_what_the_index_knows(repo, tmp_path, mine):
    for number in range(64):
        files = 20 if number < 8 else 1
        repo.commit({f"{number}-{file}": "a\nb\n" for file in range(files)})
    study = {"t": rm.repos(repo).commits().each(partial(nap, 0))}
    mine({"changes": rm.repos(repo).changes()}, "index", debug=True)
    mine(study, slots=2)
    first, *ranges = jobs(tmp_path / "out")
    assert first.size and ranges[0].features["commits"] < 8 < ranges[-1].features["commits"]
    own = [job.features for job in ranges if job.parent == first.id]
    totals = {name: sum(features[name] for features in own) for name in ("commits", "files", "lines")}
    assert totals == {"commits": 64, "files": 216, "lines": 432}
    assert sum(features["bytes"] for features in own) == pytest.approx(first.size, abs=len(own))


def test_one_machine_must_have_what_a_task_needs(repo, mine):
    repo.commit()
    study = {"t": rm.repos(repo).commits().each(rm.task(needs=["GPU"], on_coordinator=True)(partial(nap, 0)))}
    with pytest.raises(UsageError, match=r"nap needs gpu.*--has gpu"):
        mine(study, has="cuda")
    assert len(mine(study, has=["cuda, Gpu"], debug=True)["t"]) == 1
    for wrong in ("", [3], 3, "coordinator"):
        with pytest.raises(UsageError, match="name"):
            rm.task(needs=wrong)
