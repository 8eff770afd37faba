"""`rm.open`, `.head()`, `.collect()` and debugging."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import psutil
import pytest

import repomine as rm
from tests.repos import Repository, git, random_history


@dataclass
class Seen:
    process: int


def test_an_opened_repository_has_what_a_task_gets(tmp_path):
    built = random_history(tmp_path / "r", 1, 30)
    built.tag("v1", built.commits[0])
    with rm.open(built.url) as repo:
        expected = built.git("rev-list", "main").decode().split()
        assert sorted(commit.id for commit in repo.commits()) == sorted(expected)
        assert repo.tags["v1"] == built.commits[0]
        assert repo.tip.commit == built.tip
        assert built.tip[:10] in repr(repo.commit("main"))
        assert not repo.problems
    with pytest.raises(rm.UsageError, match="one repository"):
        rm.open("github:stars:>1")
    with pytest.raises(rm.GitError, match="absent: there is no such folder"):
        rm.open(tmp_path / "absent")


def test_it_lasts_as_long_as_something_of_it_is_in_use(repo):
    repo.commit({"a": "text"})
    before = len(psutil.Process().children())
    (file,) = rm.open(repo).files()
    gc.collect()
    assert file.text == "text"
    del file
    gc.collect()
    assert len(psutil.Process().children()) == before


def test_a_shallow_history_is_not_lost_at_the_prompt(repo, tmp_path, opened):
    commits = [repo.commit({"a": text}) for text in "123"]
    git("clone", "-q", "--bare", "--depth=2", repo.url, tmp_path / "cut")
    with pytest.warns(UserWarning, match="shallow"):
        cut = opened(tmp_path / "cut")
        assert len(list(cut.commits())) == 2
    assert [commit for commit, _ in cut.problems] == commits[1:2]


def test_a_head_is_the_start_of_the_whole(tmp_path):
    repos = rm.repos([random_history(tmp_path / name, seed, 12) for seed, name in enumerate("ba")])
    files = repos.snapshots().files()
    for stream in (
        repos.commits(),
        repos.changes(),
        files,
        files.aggregate("repo", "commit", "language", files=rm.Count()),
        repos.changes().aggregate("path", n=rm.Count()),
    ):
        whole = list(stream.collect(slots=1))
        for n in (0, 5, len(whole) - 1, len(whole) + 1):
            assert list(stream.head(n)) == whole[:n]


def test_a_head_mines_and_fetches_no_more_than_it_needs(tmp_path):
    first = Repository(tmp_path / "a")
    second = Repository(tmp_path / "b")
    for repo in (first, second):
        repo.commit({f"{number}": f"{number}" for number in range(500)})
        for _ in range(50):
            repo.commit()
    calls = []

    def see(item) -> Iterator[Seen]:
        calls.append(item)
        yield Seen(os.getpid())

    repos = rm.repos(second.url, first.url)
    for stream, most in ((repos.commits(), 3), (repos.files(), 32)):
        calls.clear()
        assert len(stream.each(see).head(3, cache=tmp_path / "cache")) == 3
        assert 3 <= len(calls) <= most
    assert len(list(tmp_path.glob("cache/clones/*/state.json"))) == 1


@pytest.mark.parametrize("error", [KeyError("k"), OSError("disk"), rm.GitError("git")])
def test_debugging_raises_the_first_error_in_this_process(repo, mine, error):
    commits = [repo.commit(), repo.commit()]

    def see(commit: rm.Commit) -> Iterator[Seen]:
        if commit.id == commits[-1]:
            raise error
        yield Seen(os.getpid())

    with pytest.raises(type(error)) as raised:
        mine({"t": rm.repos(repo.url).commits().each(see)}, debug=True)
    assert raised.value is error
    commits.append(None)  # No commit raises any more.
    rows = mine({"t": rm.repos(repo).commits().each(see)}, debug=True)["t"]
    assert {row["process"] for row in rows} == {os.getpid()}
    assert type(os.environ) is os._Environ


def test_an_error_names_its_cause_and_with_debug_its_commit_and_only_the_users_frames(repo, tmp_path):
    commit = repo.commit(message="Hello")
    (tmp_path / "study.py").write_text(
        "def parses(commit):\n    return compile('print 1', 'old.py', 'exec')\n"
        "def study(repos):\n    return {'t': repos.commits().where(parses)}\n"
    )
    command = [sys.executable, "-m", "repomine", "run", "study.py", repo]
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    plain = subprocess.run(command, **options)
    debugged = subprocess.run([*command, "--debug"], **options)
    assert "[parses] SyntaxError: Missing parentheses" in plain.stderr
    assert "(old.py, line 1)" in plain.stderr
    assert debugged.stderr.count(", in ") == 1
    assert "line 2, in parses" in debugged.stderr
    assert f"for <Commit {commit[:10]}" in debugged.stderr


def test_a_breakpoint_needs_debug(repo, tmp_path):
    repo.commit(message="Hello")
    (tmp_path / "study.py").write_text(
        "def stop(commit):\n    breakpoint()\n    return True\n"
        "def study(repos):\n    return {'t': repos.commits().where(stop)}\n"
    )
    command = [sys.executable, "-m", "repomine", "run", "study.py", repo]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "input": "p commit.message * 2\nc\n"}
    plain = subprocess.run(command, **options)
    debugged = subprocess.run([*command, "--debug"], **options)
    assert plain.returncode == 1
    assert "add --debug" in plain.stderr
    assert "(Pdb)" not in plain.stdout
    assert debugged.returncode == 0
    assert "HelloHello" in debugged.stdout
