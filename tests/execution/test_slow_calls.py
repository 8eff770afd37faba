"""A slow task gives the tables that a plain one gives."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.errors import UsageError
from tests.repos import random_history
from tests.sources.trackers.host import Ticket


@dataclass
class Size:
    size: int


@dataclass
class Twice:
    twice: int


def size_of(item):
    if isinstance(item, rm.Blob):
        return len(item.data)
    if isinstance(item, rm.Change):
        return len(item.path)
    return len(item.message if isinstance(item, rm.Commit) else item.files())


def measure(item) -> Iterator[Size]:
    yield Size(size_of(item))


async def measure_async(item) -> AsyncIterator[Size]:
    await asyncio.sleep(size_of(item) % 3 / 500)  # So that they end in another order.
    yield Size(size_of(item))


@rm.task(keep=True)
def measure_kept(item) -> Iterator[Size]:
    yield Size(size_of(item))


def double(row: Size) -> Iterator[Twice]:
    if row.size % 5 == 0:
        raise ValueError("five")
    yield Twice(2 * row.size)


async def double_async(row: Size) -> list[Twice]:
    return list(double(row))


def double_batch(rows: list[Size]) -> Iterator[tuple[Size, Twice]]:
    return ((row, twice) for row in rows for twice in double(row))


async def double_async_batch(rows: list[Size]) -> AsyncIterator[tuple[Size, Twice]]:
    for pair in double_batch(rows):
        yield pair


def is_odd(item):
    return size_of(item) % 2


async def is_odd_async(item):
    return is_odd(item)


def tables(repos, test, first, second):
    streams = {
        "commits": (repos.commits(), "commit"),
        "changes": (repos.changes(), "commit"),
        "snapshots": (repos.snapshots(), "commit"),
        "files": (repos.snapshots().files(), "commit"),
    }
    made = {"of_odd_snapshots": repos.snapshots().where(test).files().each(first)}
    for name, (stream, unit) in streams.items():
        made[name] = second(stream.each(first))
        made[f"{name}_odd"] = stream.where(test).each(first)
        made[f"{name}_sums"] = made[name].aggregate("repo", unit, total=rm.Sum("twice"))
    return made


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (measure_async, lambda rows: rows.each(double_async)),
        (measure_kept, lambda rows: rows.each_batch(double_batch, 7)),
        (measure, lambda rows: rows.each_batch(double_async_batch, 3)),
    ],
)
@pytest.mark.sampled(every=2)
def test_every_kind_of_item_gives_the_same_rows_in_the_same_order(mine, tmp_path, first, second):
    repos = rm.repos(random_history(tmp_path / "repo", 3, 25, odd=False))
    plain = mine(tables(repos, is_odd, measure, lambda rows: rows.each(double)), "plain")
    slow = mine(tables(repos, is_odd_async, first, second), "slow", slots=2)
    for results in plain, slow:
        results["failures"] = {(row["path"] or row["commit"]) for row in results["failures"]}
    assert all(plain.values())
    assert slow == plain


@rm.task(concurrency=4)
async def troubled(commit: rm.Commit) -> AsyncIterator[Size]:
    match commit.message:
        case "raises":
            raise ValueError("no")
        case "waits":
            await asyncio.sleep(60)
        case "blocks":
            time.sleep(60)
        case "crashes":
            os._exit(3)
        case "exits":
            sys.exit(1)
    await asyncio.sleep(0.01)
    yield Size(1)


def test_trouble_costs_one_call(mine, repo):
    troubles = {
        "raises": "ValueError",
        "waits": "time limit",
        "blocks": "time limit",
        "crashes": "exit(3)",
        "exits": "exit(1)",
    }
    expected = {}
    for message, reason in troubles.items():
        repo.commit({"a": message}, "fine")
        expected[repo.commit({"b": message}, message)] = reason
    results = mine({"t": rm.repos(repo).commits().each(troubled)}, timeout=1)
    assert len(results["t"]) == len(results["failures"]) == 5
    assert all(expected[row["commit"]] in row["reason"] for row in results["failures"])


async def read_later(commit: rm.Commit) -> AsyncIterator[Size]:
    folder = await asyncio.to_thread(commit.snapshot.directory)
    await asyncio.sleep(0.02)
    yield Size(int((folder / "a").read_text()))


def test_each_call_keeps_its_own_directory(mine, repo):
    for number in range(20):
        repo.commit({"a": str(number)})
    rows = mine({"t": rm.repos(repo).commits().each(read_later)})["t"]
    assert [row["size"] for row in rows] == list(range(20))


def test_head_pays_only_for_its_rows_even_in_a_notebook(mine, repo, tmp_path):
    for number in range(20):
        repo.commit({"a": str(number)})
    log = tmp_path / "calls"

    @rm.task(keep=True, concurrency=10)
    async def logged(commit: rm.Commit) -> AsyncIterator[Size]:
        with log.open("a") as file:
            file.write(".")
        yield Size(1)

    stream = rm.repos(repo).commits().each(logged)

    async def cell():
        return stream.head(3)

    assert len(asyncio.run(cell())) == len(log.read_text()) == 3
    assert len(mine({"t": stream})["t"]) == len(log.read_text()) == 20


def test_repositories_and_issues_are_items_too(mine, hosted):
    @rm.task(keep=True)
    async def name_length(repo: rm.Repo) -> AsyncIterator[Size]:
        yield Size(len(repo.name))

    @rm.task(keep=True)
    async def title_length(issue: rm.Issue) -> AsyncIterator[Size]:
        yield Size(len(issue.title))

    hosted.tracker.add(Ticket(1, title="four"))
    repos = rm.repos("team/app")
    results = mine({"r": repos.each(name_length), "i": repos.issues().each(title_length)})
    assert [row["size"] for row in results["r"] + results["i"]] == [len("github.com/team/app"), 4]


def test_a_plain_run_does_not_import_asyncio(repo, tmp_path):
    repo.commit({"a": "1"})
    script = """
import sys
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Seen:
    seen: bool

@rm.task(keep=True)
def look(commit: rm.Commit) -> Iterator[Seen]:
    yield Seen("asyncio" in sys.modules)

print(list(rm.repos(sys.argv[1]).commits().each(look).collect())[0]["seen"], "asyncio" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, repo], text=True) == "False False\n"


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: rm.task(concurrency=0), "from 1 to 1000"),
        (lambda: rm.task(keep=True, volatile=True), "both kept and volatile"),
        (lambda: rm.repos("a/b").in_order(measure_async), "in an .each"),
    ],
)
def test_what_cannot_work_is_refused(declare, message):
    with pytest.raises(UsageError, match=message):
        declare()
