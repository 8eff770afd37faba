"""Work that need not wait for other work does not, and the tables are the same."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pytest

import repomine as rm


@dataclass
class Size:
    size: int


def size(file: rm.Blob) -> Iterator[Size]:
    yield Size(file.size)


def count_files(snapshot: rm.Snapshot) -> Iterator[Size]:
    yield Size(len(snapshot.files()))


def one(commit: rm.Commit) -> Iterator[Size]:
    yield Size(1)


def meet(folder, own, repo: rm.Repo, rows: rm.Ordered[Size]) -> Iterator[Size]:
    """Gives how many tasks have been here, once both are or ten seconds have passed."""
    (folder / own).touch()
    deadline = time.monotonic() + 10
    while len(os.listdir(folder)) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    yield Size(len(os.listdir(folder)))


def total(repo: rm.Repo, first: rm.Ordered[Size], second: rm.Ordered[Size]) -> Iterator[Size]:
    yield Size(sum(row.size for row in [*first.rows(), *second.rows()]))


def test_ordered_tasks_run_side_by_side_and_before_the_one_that_they_feed(repo, tmp_path, mine):
    for _ in range(40):
        repo.commit()
    (tmp_path / "met").mkdir()
    repos = rm.repos(repo)
    rows = repos.commits().each(one)
    first, second = (repos.in_order(partial(meet, tmp_path / "met", name), rows=rows) for name in "ab")
    tables = mine({"total": repos.in_order(total, first=first, second=second)}, slots=2)
    assert [row["size"] for row in tables["total"]] == [4]


@pytest.mark.parametrize("until", [None, "2030"])
def test_the_files_of_one_snapshot_are_shared_out_beside_other_steps(repo, tmp_path, mine, until):
    repo.commit({f"{number}.txt": "x" * number for number in range(70)})
    tip = rm.repos(repo).snapshots("tip", until=until)
    study = {
        "sizes": tip.files().each(size),
        "sum": tip.files().each(size).aggregate("repo", size=rm.Sum("size")),
        "files": tip.each(count_files),
        "chosen": tip.where(bool_of).files("1*").each(size),
        "tip": tip,
    }
    shared = mine(study, "shared", slots=2)
    assert rm.load(tmp_path / "shared").manifest.work.jobs_run > 3
    assert shared == mine(study, "alone", slots=1)
    assert [len(shared[name]) for name in study] == [70, 1, 1, 11, 1]


def bool_of(item):
    return bool(item)
