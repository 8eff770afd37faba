"""The picture of a run's workflow. Git and the tables are the oracles for its counts."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.results import workflow_record
from tests.report.reading import Report
from tests.repos import random_history


@dataclass
class Size:
    size: int


@dataclass
class Letters:
    letter: rm.Many[str]


def size_of(file: rm.File) -> Iterator[Size]:
    yield Size(file.size)


def is_short(file: rm.File) -> bool:
    return len(file.path) % 2 == 0


def letters(commit: rm.Commit) -> Iterator[Letters]:
    yield Letters(list(commit.id[:3]))


def fragile(commit: rm.Commit) -> Iterator[Size]:
    if commit.message == "Crash":
        os._exit(1)
    time.sleep(0.05)
    yield Size(1)


def by_text(folder):
    return {branch["text"]: branch for branch in Report(folder).branches}


@pytest.mark.parametrize("slots", [1, 2])
def test_each_step_counts_the_items_that_it_gives(tmp_path, slots):
    repo = random_history(tmp_path / "r", seed=3, commits=20, odd=False)
    repos = rm.repos(repo)
    files = repos.snapshots("commit").files()
    tables = {
        "changes": repos.changes(),
        "letters": repos.commits().each(letters),
        "files": files,
        "sizes": files.where(is_short).each(size_of),
    }
    results = rm.run(tables, tmp_path / "out", slots=slots, quiet=True)
    items = {
        text: branch["items"].split()[0]
        for text, branch in by_text(tmp_path / "out").items()
        if branch["items"]
    }
    rows = {name: f"{len(table):,}" for name, table in results.items()}
    assert items == {
        "repositories": "1",
        "commits": str(int(repo.git("rev-list", "--count", "HEAD"))),
        "changed files": rows["changes"],
        "task letters, giving Letters rows": rows["letters"],
        "snapshots, one for each commit": str(int(repo.git("rev-list", "--count", "--first-parent", "HEAD"))),
        "files": rows["files"],
        "those that pass is_short": rows["sizes"],
        "task size_of, giving Size rows": rows["sizes"],
        **{f"table {name}": number for name, number in rows.items()},
    }
    assert 0 < len(results["sizes"]) < len(results["files"])


def test_a_crash_a_retry_and_an_update_count_nothing_twice(tmp_path, repo):
    for message in "One", "Two", "Crash":
        repo.commit({"a": message}, message)
    tables = {"rows": rm.repos(repo, tmp_path.as_uri() + "/missing").commits().each(fragile)}
    for commits in 3, 4:
        results = rm.run(tables, tmp_path / "out", slots=1, quiet=True)
        steps = by_text(tmp_path / "out")
        assert (steps["repositories"]["items"], steps["repositories"]["failed"]) == ("1 item", "1 failure")
        assert steps["commits"]["items"] == f"{commits} items"
        task = steps["task fragile, giving Size rows"]
        assert (task["items"], task["failed"]) == (f"{commits - 1} items", "1 failure")
        assert len(results.failures) == 2
        repo.commit({"a": "more" * commits}, "More")


def test_a_task_s_time_is_its_own(tmp_path, repo):
    for message in "One", "Two":
        repo.commit({"a": message}, message)
    results = rm.run({"rows": rm.repos(repo).commits().each(fragile)}, tmp_path / "out", slots=1, quiet=True)
    record = workflow_record.read(results.path, results.manifest.finished)
    (line,) = [line for line in record.lines if "fragile" in line.text]
    assert sum(record.figures[step].seconds for step in line.steps) >= 0.1


@pytest.mark.parametrize(
    "record", [None, b"{", b'{"finished": "2001-01-01T00:00:00Z", "lines": [], "figures": []}']
)
def test_a_folder_without_its_record_lacks_only_the_picture(tmp_path, repo, record):
    repo.commit({"a": "a\n"})
    rm.run({"commits": rm.repos(repo).commits()}, tmp_path / "out", debug=True, quiet=True)
    file = tmp_path / "out/.repomine/workflow.json"
    file.unlink()
    if record:
        file.write_bytes(record)
    report = Report(tmp_path / "out")
    assert not report.branches and report.tables
