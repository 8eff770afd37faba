import random
import re

import pytest

from repomine.history import changes
from tests.git import oracles
from tests.repos import Executable, Submodule, Symlink, git, random_history

TEXT = "".join(f"line {number}\n" for number in range(20))


def counted(commit):
    """Each path's old path, added lines and deleted lines."""
    return {
        change.path_bytes: (
            change.before.path_bytes if change.old_path else None,
            change.added,
            change.deleted,
        )
        for change in commit.changes()
        if change.kind != "submodule"
    }


def changes_of(commits):
    return [change for commit in commits for change in commit.changes()]


@pytest.mark.parametrize("seed, object_format", [(0, "sha1"), (1, "sha1"), (2, "sha1"), (3, "sha256")])
def test_changes_equal_numstat(tmp_path, opened, seed, object_format):
    repo = random_history(tmp_path / "r", seed, 50, object_format=object_format)
    for commit in opened(repo).commits():
        modules = {change.path_bytes for change in commit.changes() if change.kind == "submodule"}
        expected = oracles.changes(repo, commit.id, commit.parents)
        assert counted(commit) == {path: counts for path, counts in expected.items() if path not in modules}


def test_a_merge_of_a_rename_and_an_edit_lists_the_file_once(repo, opened):
    repo.commit({"a": TEXT})
    repo.commit({"a": None, "b": TEXT + "side\n"}, branch="side")
    repo.commit({"a": "main\n" + TEXT})
    repo.merge("side", {"b": "main\n" + TEXT + "side\n"})
    assert counted(opened(repo).commit("main")) == {b"b": (b"a", 1, 0)}


def test_a_merge_lists_its_deletion_of_a_file_that_the_other_side_copied(repo, opened):
    repo.commit({"a": TEXT})
    repo.commit({"b": TEXT}, branch="side")
    repo.commit({"c": "c\n"})
    repo.merge("side", {"a": None})
    merge = opened(repo).commit("main")
    assert counted(merge) == {b"a": (None, 0, 20)}
    assert merge.changes()[0].patch.startswith("diff --git a/a b/a\ndeleted file")


def test_an_octopus_merge_lists_only_its_own_changes(repo, opened):
    root = repo.commit({"a": "a\n"})
    sides = [repo.commit({name: name}, parents=[root], branch=None) for name in "xyz"]
    repo.commit({"y": "y", "z": "z", "own": "1\n2\n"}, parents=sides)
    assert counted(opened(repo).commit("main")) == {b"own": (None, 2, 0)}


def test_a_file_in_place_of_a_submodule_is_counted_as_git_counts_it(repo, opened):
    first = repo.commit({"lib": Submodule()})
    repo.commit({"lib": "1\n2\n"})
    assert counted(opened(repo).commit("main")) == oracles.changes(repo, repo.tip, [first])


@pytest.mark.parametrize("adjacent", [False, True])
def test_deltas_rebuild_every_snapshot_in_any_order(tmp_path, opened, adjacent):
    repo = random_history(tmp_path / "r", 4, 80)
    commits = random.Random(0).choices(repo.commits, k=60)
    deltas = changes.deltas(opened(repo)._access.history, commits, adjacent)
    files = {}
    for commit, delta in zip(commits, deltas, strict=True):
        for path, blob, executable in delta:
            if blob:
                files[path] = blob, executable
            else:
                del files[path]
        assert files == oracles.regular_files(repo, commit)


def test_a_root_adds_everything_whatever_it_was_compared_with_before(repo, opened):
    root = repo.commit({"a": "a\n"})
    repo.commit({"b": "b\n"})
    first = opened(repo).commit(root)
    assert [change.status for change in first.changes(base=repo.tip)] == ["deleted"]
    assert [(change.status, change.path) for change in first.changes()] == [("added", "a")]


def test_the_text_has_the_counted_lines_and_hunks(tmp_path, opened):
    repo = random_history(tmp_path / "r", 5, 60)
    repo.commit({"trap": "diff --git a/x b/x\n@@ -1 +1 @@\n", "late zero": "x\n" * 5000 + "\0\0\n", "z": "z"})
    repo.commit({"trap": "--- a/x\n+++ b/x\nindex\n@@ -1 +1 @@\nBinary", "z": "y", "big": "x\n" * 300_000})
    repo.commit({"big": "y\n" * 300_000})
    for change in changes_of(opened(repo).commits()):
        if change.status != "typechanged" and change.kind != "submodule":
            assert len(change.lines_added) == (change.added or 0)
            assert len(change.lines_deleted) == (change.deleted or 0)
            assert len(change.hunks) == change.hunk_count


def changed_lines(diff):
    """Each deleted and each added line of a unified diff, by its number."""
    deleted = {}
    added = {}
    for line in diff.split("\n"):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old_number, new_number = map(int, header.groups())
        elif line.startswith("-"):
            deleted[old_number] = line[1:]
            old_number += 1
        elif line.startswith("+"):
            added[new_number] = line[1:]
            new_number += 1
        elif line.startswith(" "):
            old_number += 1
            new_number += 1
    return deleted, added


@pytest.mark.parametrize("step", [1, 7])
def test_the_lines_of_hunks_are_those_of_gits_patch(tmp_path, opened, step):
    repo = random_history(tmp_path / "r", 11, 70)
    for content in ("", "\n\n", "a\r\nb", b"a\r\n\xff\n", Symlink("b"), "a\nb\n", b"\0", "", None):
        repo.commit({"odd": content})
    changes = changes_of(list(opened(repo).commits())[::-step])
    assert len(changes) > 70 / step
    for change in changes:
        assert (change.lines_deleted, change.lines_added) == changed_lines(change.diff), change


def test_a_change_of_type_does_not_shift_the_diffs_after_it(repo, opened):
    repo.commit({"a": "old\n", "b": "1\n"})
    repo.commit({"a": Symlink("b"), "b": "2\n"})
    a, b = opened(repo).commit("main").changes()
    assert a.diff.startswith("@@ -1 +0,0 @@\n-old\n@@ -0,0 +1 @@\n+b\n")
    assert b.diff == "@@ -1 +1 @@\n-1\n+2\n"


def test_git_applies_each_patch(tmp_path, opened):
    repo = random_history(tmp_path / "r", 6, 25, odd=False)
    repo.commit({"latin": b"caf\xe9\n", "image": b"\0\1", "run": "true\n", "é é": "a\r\n", "old": TEXT})
    repo.commit(
        {"latin": b"th\xe9\n" * 99, "image": b"\0\2", "run": Executable("true\n"), "é é": Symlink("run")}
    )
    repo.commit({"latin": None, "old": None, "new": TEXT + "more", "empty": "", "module": Submodule()})
    work = tmp_path / "work"
    git("init", "-q", work)
    git("-C", work, "fetch", "-q", repo, "main")
    for commit in opened(repo).commits(first_parent=True):
        for patches in ([commit.patch], [change.patch for change in commit.changes()]):
            git("-C", work, "read-tree", commit.parents[0] if commit.parents else "--empty")
            git("-C", work, "apply", "--cached", stdin="".join(patches).encode(), check=any(patches))
            assert git("-C", work, "write-tree") == repo.git("rev-parse", f"{commit.id}^{{tree}}")


def test_a_commit_beyond_the_rename_limit_says_so(repo, opened):
    repo.commit({f"old{number}": "old\n" for number in range(7001)})
    repo.commit({f"old{number}": None for number in range(7001)} | {f"{n}": "new\n" for n in range(7000)})
    assert [commit.changes()[0].rename_limit_hit for commit in opened(repo).commits()] == [False, True]
