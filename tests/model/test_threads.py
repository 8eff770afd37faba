"""Threads that share a `Repo` get what a loop gets."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.history import index, walks
from repomine.model import access, batch, blame
from repomine.model.blob import File
from repomine.model.blob_reader import BlobReader
from tests.repos import random_history


@pytest.fixture(autouse=True)
def crowded(monkeypatch):
    """Threads take turns very often, and a short history crosses every boundary that a long one does."""
    monkeypatch.setattr(index, "_SEGMENT_RECORDS", 4)
    monkeypatch.setattr(index, "_BULKY_SHARE", 1)
    monkeypatch.setattr(walks, "_LONG", 1)
    monkeypatch.setattr(batch, "WINDOW", 4)
    monkeypatch.setattr(batch, "_FILES_IN_A_LONG_WINDOW", 12)
    monkeypatch.setattr(access, "_RECENT_BYTES", 1000)
    monkeypatch.setattr(blame, "FEW", 3)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_threads(function, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


def describe(commit):
    facts = [commit.raw, commit.patch]
    for change in commit.changes():
        facts += [change.path, change.old_path, change.added, change.hunks, change.diff]
        facts += [(blamed.commit.id, blamed.original_line) for blamed in change.blame()]
        facts += [(file.size, file.data) for file in (change.before, change.after) if file]
    return facts


def test_commits_read_alike_with_an_empty_index_and_with_a_full_one(tmp_path, opened):
    history = random_history(tmp_path / "history", 1, 40, odd=False)
    expected = [describe(commit) for commit in opened(history).commits()]
    for _ in ("empty", "full"):
        with rm.open(history, cache=tmp_path / "cache") as repo:
            assert in_threads(describe, repo.commits()) == expected


def test_files_that_come_in_one_stream_get_their_own_content(repo, opened):
    contents = {f"{number}.txt": f"{number}\n" * 2000 for number in range(200)}
    repo.commit(contents)
    shared = opened(repo)
    reader = BlobReader(shared._access, list)
    files = [File.stored(file.id, file.path_bytes, reader) for file in shared.files()]
    reader.expect([file.id for file in files])
    assert dict(in_threads(lambda file: (file.path, file.text), files)) == contents


def test_functions_are_found_alike_and_stderr_is_left_alone(repo, opened):
    repo.commit({f"{number}.py": f"def f{number}(a):\n    return a or 1\n" * 5 for number in range(60)})
    files = opened(repo).files()
    stderr = sys.stderr
    found = in_threads(lambda file: file.functions, files)
    assert sys.stderr is stderr
    assert found == [file.functions for file in files]


def test_each_thread_gets_its_own_directory(repo, opened):
    for number in range(12):
        repo.commit({"number": str(number)})
    folders = in_threads(lambda snapshot: snapshot.directory(), opened(repo).snapshots())
    assert [int((folder / "number").read_text()) for folder in folders] == list(range(12))


def test_what_the_threads_of_a_call_consult_counts_for_that_call(repo, opened):
    for name in ("Ann", "Bo", "Cy"):
        repo.commit(author=f"{name} <{name}@example.org>")
    shared = opened(repo)
    commits = list(shared.commits())

    def author(commit):
        return commit.author_name

    _, by_threads = shared._access.consulting(in_threads, author, commits)
    _, by_loop = shared._access.consulting(list, map(author, commits))
    assert len(by_threads) == 3
    assert by_threads == by_loop


@dataclass
class FileText:
    text: str


def read_in_threads(repo: rm.Repo) -> Iterator[FileText]:
    yield from in_threads(lambda snapshot: FileText(snapshot.files()[0].text), repo.snapshots())


def test_a_task_may_use_threads_on_a_remote_repository(repo, mine):
    for number in range(12):
        repo.commit({"number": str(number)})
    tables = mine({"written": rm.repos(repo.url).each(read_in_threads)}, debug=True)
    assert tables["failures"] == []
    assert [int(row["text"]) for row in tables["written"]] == list(range(12))
