import os
import shutil
from contextlib import closing

import pytest

import repomine as rm
from repomine.git.process import LimitError
from repomine.git.store import Store
from repomine.history import changes
from repomine.model import directory
from repomine.model.directory import Directories, Directory
from tests.repos import Executable, Symlink, random_history


@pytest.fixture
def view(tmp_path):
    """A directory of `tmp_path/repo`, whose `at(commit)` shows that commit."""
    with (
        closing(Store(tmp_path / "repo", "sha1", tmp_path / "views")) as store,
        closing(Directory(store)) as view,
    ):

        def at(commit):
            (listing,) = changes.deltas(rm.open(tmp_path / "repo")._access.history, [commit])
            return view.show({path: (id, executable) for path, id, executable in listing})

        view.at = at
        yield view


def on_disk(folder):
    found = {}
    for parent, folders, names in os.walk(os.fsencode(folder)):
        assert folders or names or parent == os.fsencode(folder), "an empty folder is left"
        for name in folders + names:
            path = os.path.join(parent, name)
            assert not os.path.islink(path)
            if name in names:
                with open(path, "rb") as file:
                    executable = bool(os.stat(path).st_mode & 0o100)
                    found[os.path.relpath(path, os.fsencode(folder))] = file.read(), executable
    return found


def in_git(repo, commit):
    found = {}
    for entry in repo.git("ls-tree", "-rz", commit).split(b"\0")[:-1]:
        header, path = entry.split(b"\t", 1)
        mode, _, id = header.decode().split()
        if mode.startswith("100"):
            found[path] = repo.contents[id], mode == "100755"
    return found


def test_it_holds_each_commits_regular_files_in_any_order(tmp_path, view):
    repo = random_history(tmp_path / "repo", 3, commits=25)
    for commit in repo.commits + repo.commits[::-3]:
        left_out = view.at(commit)
        assert all("file system" in reason for reason in left_out.values())  # macOS refuses some names.
        assert on_disk(view.path) == {
            path: file for path, file in in_git(repo, commit).items() if path not in left_out
        }


def test_only_the_difference_is_written(repo, view):
    view.at(repo.commit({"a/same": "1", "edited": "1", "x": "file", "y/z": "1", "mode": "1"}))
    before = (view.path / "a/same").stat()
    view.at(
        repo.commit({"edited": "2", "x": None, "x/y": "1", "y/z": None, "y": "file", "mode": Executable("1")})
    )
    after = (view.path / "a/same").stat()
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)
    assert on_disk(view.path) == in_git(repo, repo.tip)


def test_what_a_tool_did_is_undone_and_its_links_are_not_followed(tmp_path, repo, view):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("mine")
    view.at(repo.commit(dict.fromkeys(("edited", "gone", "linked", "dir/kept", "shut/a", "mode"), "1")))
    (view.path / "edited").write_text("2")
    (view.path / "gone").unlink()
    (view.path / "linked").unlink()
    (view.path / "linked").symlink_to(outside / "kept")
    shutil.rmtree(view.path / "dir")
    (view.path / "dir").symlink_to(outside)
    (view.path / ".cache/deep").mkdir(parents=True)
    (view.path / "mode").chmod(0o755)
    (view.path / "shut").chmod(0)
    view.at(repo.commit({"dir/new": "1"}))
    assert on_disk(view.path) == in_git(repo, repo.tip)
    shutil.rmtree(view.path)
    view.path.symlink_to(outside)
    view.at(repo.tip)
    assert on_disk(view.path) == in_git(repo, repo.tip)
    assert on_disk(outside) == {b"kept": (b"mine", False)}


def test_no_path_or_link_leads_outside_or_makes_a_repository(tmp_path, repo, view):
    blob = repo.write("blob", b"x")
    folder = repo.tree([("100644", "config", blob)])
    names = ["..", ".", ".git", ".GIT", ".git. ", "GIT~1", ".g\u200cit", "n" * 300]
    entries = [("40000", name, folder) for name in names]
    entries += [("100644", f"{tmp_path}/absolute", blob), ("100644", ".gitignore", blob)]
    # One name as a link and as a folder, which would write through the link.
    entries += [("120000", "out", repo.write("blob", bytes(tmp_path))), ("40000", "out", folder)]
    left_out = view.at(repo.commit(tree=repo.tree(entries)))
    assert set(left_out) == {f"{name}/config".encode() for name in names} | {bytes(tmp_path / "absolute")}
    assert set(on_disk(view.path)) == {b".gitignore", b"out/config"}
    assert os.listdir(view.path.parent) == [view.path.name]
    assert sorted(os.listdir(tmp_path)) == ["repo", "views"]
    assert view.at(repo.commit({"link": Symlink("/"), "a": "1"})) == {}


def test_a_clash_of_names_ends_alike_whatever_came_before(repo, view):
    blob = repo.write("blob", b"x")
    folder = ("40000", "a", repo.tree([("100644", "b", blob)]))
    view.at(repo.commit(tree=repo.tree([folder])))
    left_out = view.at(repo.commit(tree=repo.tree([folder, ("100644", "a", blob)])))
    assert left_out == {b"a/b": "the file system refuses the path: another file has that name"}
    assert set(on_disk(view.path)) == {b"a"}


def test_an_unreadable_file_is_named_and_the_rest_is_there(repo, view):
    repo.commit({"lost": "lost", "fine": "1"})
    repo.object_file(repo.write("blob", b"lost")).unlink()
    assert "absent" in view.at(repo.tip)[b"lost"]
    assert set(on_disk(view.path)) == {b"fine"}


def test_files_above_the_limit_are_refused_before_they_are_written(tmp_path, repo, monkeypatch):
    monkeypatch.setattr(directory, "MAX_BYTES", 10)
    blob = (repo.write("blob", b"123456"), False)
    with (
        closing(Store(tmp_path / "repo", "sha1", tmp_path / "views")) as store,
        closing(Directories(store)) as directories,
    ):
        with pytest.raises(LimitError, match="the snapshot is larger"):
            directories.show({b"a": blob, b"b": blob})
        directories.show({b"a": blob})
        with pytest.raises(LimitError, match="the directories in use"):
            directories.show({b"a": blob})
        directories.release()
        folder, _ = directories.show({b"b": blob})
        assert set(on_disk(folder)) == {b"b"}


def test_each_folder_keeps_its_files_until_the_call_ends_and_is_then_reused(tmp_path, repo):
    commits = [repo.commit({"same": "1", "edited": str(number)}) for number in range(3)]
    with rm.open(tmp_path / "repo") as opened:
        first, second, third = opened.snapshots()
        before = first.directory()
        after = second.directory()
        assert on_disk(before) == in_git(repo, commits[0])
        assert on_disk(after) == in_git(repo, commits[1])
        written = (before / "same").stat().st_mtime_ns

        opened._access.end_call()
        assert second.directory() == before
        assert third.directory() == after
        assert on_disk(before) == in_git(repo, commits[1])
        assert on_disk(after) == in_git(repo, commits[2])
        assert (before / "same").stat().st_mtime_ns == written

        opened._access.end_call()
        first.directory()
        opened._access.end_call()
        assert not after.exists()
