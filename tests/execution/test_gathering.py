"""`Repos.in_order`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pytest

import repomine as rm
from tests.repos import random_history


@dataclass
class Size:
    files: int


@dataclass
class Total:
    commit: str
    so_far: int
    gaps: int


def size(broken, commit: rm.Commit) -> Iterator[Size]:
    assert not (broken / commit.id).exists()
    yield Size(len(commit.changes()))


def running_total(pause, repo: rm.Repo, sizes: rm.Ordered[Size]) -> Iterator[Total]:
    total = 0
    for position, row in sizes:
        time.sleep(pause)
        total += row.files
        yield Total(position.commit, so_far=total, gaps=len(sizes.gaps))


def test_rows_come_in_history_order_and_a_failure_costs_only_itself(tmp_path, mine, opened):
    built = [random_history(tmp_path / name, seed, 40) for seed, name in enumerate("ab")]
    repos = rm.repos(built)
    totals = repos.in_order(partial(running_total, 0), sizes=repos.commits().each(partial(size, tmp_path)))
    study = {"totals": totals, "count": totals.aggregate("repo", n=rm.Count())}
    commits = [commit for repo in built for commit in opened(repo).commits()]
    broken = tmp_path / commits[5].id
    broken.touch()
    tables = mine(study, slots=3)
    sound = [commit.id for commit in commits if commit.id != broken.name]
    assert [row["commit"] for row in tables["totals"]] == sound
    assert [row["incomplete"] for row in tables["count"]] == [True, False]
    assert tables["totals"][0]["gaps"] == len(tables["failures"]) == 1
    broken.unlink()
    tables = mine(study)
    last = {row["repo"]: row["so_far"] for row in tables["totals"]}
    assert sum(last.values()) == sum(len(commit.changes()) for commit in commits)
    assert not tables["failures"] and not any(row["gaps"] for row in tables["totals"])


def test_the_time_limit_holds_for_each_row(repo, tmp_path, mine):
    for _ in range(20):
        repo.commit()
    sizes = rm.repos(repo).commits().each(partial(size, tmp_path))
    totals = rm.repos(repo).in_order(partial(running_total, 0.1), sizes=sizes)
    assert len(mine({"t": totals}, timeout=1)["t"]) == 20


def test_built_in_streams_are_inputs_too(repo, mine):
    def added(repo, changes) -> Iterator[Size]:
        yield from (Size(row.added) for position, row in changes if position.path == "a")

    repo.commit({"a": "1\n2\n", "b": "1\n"})
    repos = rm.repos(repo)
    assert mine({"t": repos.in_order(added, changes=repos.changes())})["t"][0]["files"] == 2
    with pytest.raises(rm.UsageError, match="a repository and other"):
        repos.in_order(added, other=repos.changes())
    with pytest.raises(rm.UsageError, match="the same repositories"):
        mine({"t": repos.in_order(added, changes=rm.repos("./elsewhere").changes())})
