import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import repomine as rm
from repomine.git import work_tree
from repomine.git.process import GitError, LimitError
from tests.repos import Executable, Repository, Submodule, Symlink, git, random_history


def on_disk(folder, skip=".git"):
    found = {}
    for path in Path(folder).rglob("*"):
        name = path.relative_to(folder)
        if name.parts[0] == skip:
            continue
        if path.is_symlink():
            found[str(name)] = Symlink(os.readlink(path))
        else:
            found[str(name)] = path.lstat().st_mode, path.read_bytes() if path.is_file() else None
    return found


def by_git(repo, commit, tmp_path):
    clone = tmp_path / "oracle"
    shutil.rmtree(clone, ignore_errors=True)
    git("clone", "--quiet", "--shared", "--no-checkout", repo, clone)
    git("-C", clone, "checkout", "--quiet", commit)
    return on_disk(clone)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_it_is_what_git_checks_out_in_any_order(tmp_path, opened, object_format):
    repo = random_history(tmp_path / "repo", 3, commits=6, odd=False, object_format=object_format)
    repo.commit({"run": Executable("true\n"), "sub": Submodule(), "d/link": Symlink("../run"), "t": "a\n"})
    repo.commit({".gitattributes": "t eol=crlf\nid ident\n", "id": "$Id$\n", b"\xe9\n": "odd"})
    repo.commit({".gitattributes": None, "d/link": None, "d": Symlink("run"), "sub": None, "sub/a": "a"})
    mined = opened(repo)
    for id in repo.commits + repo.commits[::-2]:
        with mined.commit(id).checkout() as folder:
            assert on_disk(folder) == by_git(repo, id, tmp_path)
            assert git("-C", folder, "status", "--porcelain") == b""
            assert git("-C", folder, "log", "--format=%H") == repo.git("log", "--format=%H", id)


def test_only_the_difference_is_written_and_no_object_is_copied(repo, opened):
    repo.commit({"a/same": "1", "edited": "1"})
    repo.commit({"edited": "2"})
    commit = opened(repo).commit(repo.tip)
    with commit.parent.checkout() as folder:
        before = (folder / "a/same").stat()
    with commit.checkout() as folder:
        assert (folder / "a/same").stat().st_ctime_ns == before.st_ctime_ns
        assert (folder / "edited").read_text() == "2"
        assert [path.name for path in (folder / ".git/objects").rglob("*") if path.is_file()] == [
            "alternates"
        ]


def test_nothing_that_a_task_left_stays_or_runs(repo, opened, tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    smudge = f'[filter "x"]\nsmudge = touch {mark}\n'
    (tmp_path / "config").write_text(smudge)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    files = {".gitattributes": "* filter=x\n", "a/b": "1", "c/d": "1", "e": "1", "sub": Submodule()}
    repo.commit(files)
    commit = opened(repo).commit(repo.tip)
    outside = tmp_path / "outside"
    outside.mkdir()
    with commit.checkout() as folder:
        (folder / "e").write_text("2")
        (folder / "sub/.git").mkdir()
        (folder / "new/deep").mkdir(parents=True)
        (folder / "new").chmod(0o500)
        (folder / "c").chmod(0o500)
        shutil.rmtree(folder / "a")
        (folder / "a").symlink_to(outside)
        with (folder / ".git/config").open("a") as config:
            config.write(smudge)
    with commit.checkout() as folder:
        assert on_disk(folder) == by_git(repo, commit.id, tmp_path)
    assert not mark.exists() and not list(outside.iterdir())


def test_a_link_that_leaves_the_tree_is_a_plain_file(repo, opened):
    staying = {"here": ".", "d/top": "..", "loop": "loop", "dangling": "no/file", "far": "d/top/d/../file"}
    leaving = {
        "absolute": "/absent",
        "up": "../x",
        "through": "here/..",
        "d/through": "top/../x",
        "to-one": "up",
        "back": "../checkout/file",
        "unmade": "no/../../x",
        "config": "here/.git/config",
    }
    links = {path: Symlink(target) for path, target in (staying | leaving).items()}
    repo.commit({"file": "1", **links})
    with opened(repo).commit(repo.tip).checkout() as folder:
        git("-C", folder, "reset", "--hard")
        found = on_disk(folder)
        assert {path: found[path].target for path in staying} == staying
        assert {path: found[path][1].decode() for path in leaving} == leaving
        assert git("-C", folder, "status", "--porcelain") == b""


def test_a_link_is_judged_again_when_another_one_changes(repo, opened):
    safe = repo.commit({"d/e/f": "1", "way": Symlink("d/e"), "link": Symlink("way/..")})
    unsafe = repo.commit({"way": Symlink(".")})
    mined = opened(repo)
    for id in (safe, unsafe, safe):
        with mined.commit(id).checkout() as folder:
            assert (folder / "link").is_symlink() == (id == safe)


def test_git_commands_there_change_no_file_of_the_repository(repo, opened):
    repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    commit = opened(repo).commit(repo.commits[0])
    before = on_disk(repo.path)
    with commit.checkout() as folder:
        (folder / "a").write_text("3")
        git("-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-am", "Edit")
        git("-C", folder, "tag", "v1")
        git("-C", folder, "gc", "--prune=now")
    assert on_disk(repo.path) == before


def test_threads_get_a_tree_each(repo, opened):
    for number in range(8):
        repo.commit({"n": str(number)})

    def read(commit):
        with commit.checkout() as folder:
            return int(git("-C", folder, "show", "HEAD:n")), int((folder / "n").read_text())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, opened(repo).commits())) == [(number, number) for number in range(8)]


def test_what_git_or_a_limit_refuses_is_an_error(repo, opened, monkeypatch):
    fine = repo.commit({"a": "12345"})
    inside_git = repo.commit({".git/config": "x"})
    bomb = repo.commit(tree=repo.bomb(), branch="bomb")
    mined = opened(repo)
    with pytest.raises(GitError, match="invalid path"), mined.commit(inside_git).checkout():
        pass
    with pytest.raises(LimitError, match="paths"), mined.commit(bomb).checkout():
        pass
    monkeypatch.setattr(work_tree, "MAX_BYTES", 4)
    with pytest.raises(LimitError, match="larger"), mined.commit(fine).checkout():
        pass


def test_the_parent_is_the_first_one(repo, opened):
    first = repo.commit({"a": "1"})
    repo.commit({"b": "1"}, branch="side")
    second = repo.commit({"a": "2"})
    repo.merge("side")
    merge = opened(repo).commit(repo.tip)
    assert (merge.parent.id, merge.parent.parent.id, merge.parent.parent.parent) == (second, first, None)
    assert [change.path for change in merge.parent.changes()] == ["a"]


def test_a_shallow_repository_lends_what_it_has(repo, opened, tmp_path):
    for number in range(3):
        repo.commit({"n": str(number)})
    git("clone", "--quiet", "--depth=2", repo.url, tmp_path / "shallow")
    commit = opened(tmp_path / "shallow").commit(repo.tip)
    with commit.checkout() as folder:
        assert git("-C", folder, "rev-list", "--count", "HEAD") == b"2\n"
    with pytest.raises(GitError, match="shallow"):
        print(commit.parent.parent)


@dataclass
class Seen:
    text: str
    patches: str


def look(commit: rm.Commit) -> Iterator[Seen]:
    with commit.checkout() as folder:
        patches = subprocess.check_output(["git", "log", "-p", "--format=%H"], cwd=folder, text=True)
        objects = Path((folder / ".git/objects/info/alternates").read_text().strip())
        for path in objects.glob("pack/*.idx"):  # As a git library would.
            path.read_bytes()
        yield Seen((folder / "n").read_text(), patches)


def test_a_blobless_clone_lends_its_whole_history_and_none_of_it_is_an_input(tmp_path, mine):
    repo = Repository(tmp_path / "remote")
    for number in range(3):
        repo.commit({"n": str(number)})
    tables = {"seen": rm.repos(repo.url).commits().each(look)}
    mine(tables)
    repo.commit({"n": "3"})
    rows = mine(tables)["seen"]
    assert [row["text"] for row in rows] == ["0", "1", "2", "3"]
    assert rows[-1]["patches"] == repo.git("log", "-p", "--format=%H").decode()
    assert rm.load(tmp_path / "out").manifest.work.calls_made == 1


def look_back(commit: rm.Commit) -> Iterator[Seen]:
    yield from look(commit.parent.parent)


def test_a_listed_commit_gets_the_history_that_its_clone_lacked(tmp_path, mine):
    repo = Repository(tmp_path / "remote")
    for number in range(6):
        repo.commit({"n": str(number)})
    listed = rm.commits([(repo.url, repo.commits[4])])
    for task, number in ((look, 4), (look_back, 2)):
        tables = mine({"seen": listed.each(task)}, f"out{number}", cache=tmp_path / f"cache{number}")
        patches = repo.git("log", "-p", "--format=%H", repo.commits[number]).decode()
        assert [(row["text"], row["patches"]) for row in tables["seen"]] == [(str(number), patches)]
