"""The index is filled in ranges for an ordered task that blames, which declares nothing."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pytest

import repomine as rm
from repomine.cache.folder import Cache
from repomine.execution import cutting, filling
from repomine.git.process import GitError
from repomine.history import ancestry
from repomine.history.index import Index
from repomine.model import blame
from repomine.results import trace
from repomine.scheduling import events
from tests.git import oracles
from tests.repos import random_history


class Origin(NamedTuple):
    origin: str
    lines: int


class Total(NamedTuple):
    lines: int


def alive_at(revision, repo: rm.Repo) -> Iterator[Origin]:
    (alive,) = repo.alive([repo.commit(revision).snapshot], lambda commit: commit.id)
    yield from (Origin(*pair) for pair in alive.lines.items())


def total(repo: rm.Repo, origins: rm.Ordered[Origin]) -> Iterator[Total]:
    yield Total(sum(row.lines for row in origins.rows()))


def catching_all(repo: rm.Repo) -> Iterator[Origin]:
    with suppress(BaseException):
        yield from alive_at("main", repo)


def both_ways(repo: rm.Repo) -> Iterator[Total]:
    yield Total(sum(row.lines for row in alive_at("main", repo)))
    files = [(repo.tip.commit, file.path_bytes, None) for file in repo.files() if not file.is_binary]
    yield Total(sum(map(len, repo.blame(files, ignore_whitespace=True))))


@pytest.fixture
def history(tmp_path):
    return random_history(tmp_path / "history", 2, 40, odd=False)


@pytest.fixture
def worked_out(monkeypatch):
    """Makes ranges short. Counts the commits that are compared, by whether a range does it."""
    counts = Counter()
    in_range = []
    sort_files = ancestry._sort_files
    fill = filling.fill

    def counting(*arguments):
        counts["in ranges" if in_range else "in order"] += 1
        return sort_files(*arguments)

    def filling_range(*arguments):
        in_range.append(True)
        fill(*arguments)
        in_range.pop()

    monkeypatch.setattr(ancestry, "_sort_files", counting)
    monkeypatch.setattr(filling, "fill", filling_range)
    monkeypatch.setattr(filling, "_WINDOW", 4)
    monkeypatch.setattr(filling, "_SHORTEST_RANGE", 4)
    monkeypatch.setattr(cutting, "_MOST_UNITS", 8)
    return counts


def origins(rows):
    return {row["origin"]: row["lines"] for row in rows}


def reached(history, revision):
    return int(history.git("rev-list", "--count", revision))


def test_only_the_commits_that_the_task_reads_are_filled_and_only_once(history, mine, worked_out):
    middle = history.commits[25]
    for out in ("first", "second"):
        tables = mine({"t": rm.repos(history).in_order(partial(alive_at, middle))}, out, debug=True)
        assert origins(tables["t"]) == oracles.alive(history, middle)
        assert worked_out == {"in ranges": reached(history, middle)}


def test_a_later_ordered_task_waits_for_the_one_that_starts_again(history, mine, worked_out):
    repos = rm.repos(history)
    alive = repos.in_order(partial(alive_at, "main"))
    # The commits make other jobs first, so that both tasks are jobs of their own.
    study = {"commits": repos.commits(), "t": repos.in_order(total, origins=alive)}
    assert mine(study, debug=True)["t"][0]["lines"] == oracles.alive(history, history.tip).total()
    assert worked_out == {"in ranges": reached(history, "main")}


def test_two_tasks_share_the_ranges_that_fill_the_same_tier(history, tmp_path, mine, worked_out):
    repos = rm.repos(history)
    one_task = {"commits": repos.commits(), "a": repos.in_order(partial(alive_at, "main"))}
    two_tasks = one_task | {"b": repos.in_order(partial(alive_at, history.tip))}
    jobs = []
    for out, study in (("one", one_task), ("two", two_tasks)):
        tables = mine(study, out, cache=tmp_path / f"{out} cache", debug=True, policy="round-robin")
        jobs.append(rm.load(tmp_path / out).manifest.work.jobs_run)
    assert tables["a"] == tables["b"]
    assert jobs[1] == jobs[0] + 2  # The second task starts twice.
    assert worked_out == {"in ranges": 2 * reached(history, "main")}


def test_each_way_of_comparing_is_filled(history, mine, worked_out, monkeypatch):
    monkeypatch.setattr(blame, "FEW", 0)
    rows = mine({"t": rm.repos(history).in_order(both_ways)}, debug=True)["t"]
    assert [row["lines"] for row in rows] == [oracles.alive(history, history.tip).total()] * 2
    assert worked_out == {"in ranges": 2 * reached(history, "main")}


def test_a_task_that_catches_everything_loses_no_row(history, mine, worked_out):
    tables = mine({"t": rm.repos(history).in_order(catching_all)}, debug=True)
    assert origins(tables["t"]) == oracles.alive(history, history.tip)


def test_facts_travel_to_a_machine_that_lacks_them(history, tmp_path, mine, worked_out, monkeypatch):
    fill = filling.fill

    def fill_elsewhere(job, names, commits):
        reader = job.access.history
        own_index = reader.index
        reader.index = Index(Cache(tmp_path / "elsewhere"), own_index.repo)
        fill(job, names, commits)
        reader.index.close()
        reader.index = own_index

    monkeypatch.setattr(filling, "fill", fill_elsewhere)
    tables = mine({"t": rm.repos(history).in_order(partial(alive_at, "main"))}, debug=True)
    assert origins(tables["t"]) == oracles.alive(history, history.tip)
    assert worked_out == {"in ranges": reached(history, "main")}


def test_nothing_is_lost_with_a_range_that_is_given_up(history, mine, worked_out, monkeypatch):
    def refuse(*arguments):
        raise GitError("refused")

    monkeypatch.setattr(filling, "fill", refuse)
    alive = rm.repos(history).in_order(partial(alive_at, "main"))
    tables = mine({"t": alive.aggregate("repo", lines=rm.Sum("lines"))}, debug=True)
    (row,) = tables["t"]
    assert row["lines"] == oracles.alive(history, history.tip).total()
    assert not row["incomplete"] and not tables["failures"]


def test_slots_share_a_long_history(repo, tmp_path, mine):
    for number in range(520):
        repo.commit({"a": f"{number}\n"})
    tables = mine({"t": rm.repos(repo).in_order(partial(alive_at, "main"))}, slots=2)
    assert origins(tables["t"]) == {repo.tip: 1}
    (events_of_run,) = trace.read_traces(tmp_path / "out")
    submitted = [event for _, event in events_of_run if isinstance(event, events.Submitted)]
    ranges = [job for event in submitted for job in event.jobs if job.task.startswith("index")]
    assert [job.features["commits"] for job in ranges] == [256, 264]
