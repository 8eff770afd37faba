"""Commits, changes and blame, as a task sees them."""

import pytest

import repomine as rm
from repomine.git import line_diffs
from tests.git import oracles
from tests.repos import Repository, git, random_history

TEXT = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def built(tmp_path):
    return Repository(tmp_path / "built")


def test_hunks_turn_before_into_after(tmp_path, opened):
    repo = opened(random_history(tmp_path / "r", 9, 80))
    changes = [change for commit in repo.commits() for change in commit.changes() if change.kind == "text"]
    assert len(changes) > 80
    for change in changes:
        if change.status == "typechanged":
            continue
        old = change.before.text.splitlines() if change.before else []
        new = change.after.text.splitlines() if change.after else []
        assert change.lines_deleted.items() <= dict(enumerate(old, 1)).items()
        assert change.lines_added.items() <= dict(enumerate(new, 1)).items()
        assert (len(change.lines_added), len(change.lines_deleted)) == (change.added, change.deleted)
        for hunk in reversed(change.hunks):
            old[hunk.old_line - 1 : hunk.old_line - 1 + len(hunk.deleted)] = hunk.added
        assert old == new


def test_lines_that_look_like_a_diff_are_lines(built, opened):
    built.commit({"a": "-- a\nkept\nend"})
    built.commit({"a": "++ b\r\n@@ -7 +7 @@\nkept\nend\n"})
    (change,) = opened(built).commit("main").changes()
    assert change.hunks == [(1, ["-- a"], 1, ["++ b\r", "@@ -7 +7 @@"]), (3, ["end"], 4, ["end"])]


def test_changes_against_any_commit(built, opened):
    built.tag("v1", built.commit({"a": TEXT}))
    built.commit({"b": TEXT}, branch="side")
    built.commit({"c": "c\n"})
    built.merge("side", {"a": None})
    merge = opened(built).commit("main")
    (own,) = merge.changes()
    assert (own.path, own.status, len(own.lines_deleted)) == ("a", "deleted", 20)
    since_tag = [(change.path, change.old_path, change.is_merge) for change in merge.changes(base="v1")]
    assert since_tag == [("b", "a", True), ("c", None, True)]
    with pytest.raises(rm.GitError, match="no branch, tag or commit 'v2'"):
        merge.changes(base="v2")


def test_a_file_too_large_to_count_is_not_passed_off_as_binary(built, opened, monkeypatch):
    monkeypatch.setattr(line_diffs, "MAX_BLOB", 10)
    built.commit({"large": "", "small": ""})
    built.commit({"large": b"\0" * 11, "small": b"\0"})
    large, small = opened(built).commit("main").changes()
    assert (small.kind, small.added) == ("binary", None)
    with pytest.raises(rm.GitError, match="11 bytes"):
        _ = large.added


def test_people(built, opened):
    bots = [
        "x[bot] <1+x[bot]@users.x>",
        "snyk-bot <s@x>",
        "Renovate Bot <r@x>",
        "CI <bot@x>",
        "CI <ci_bot@x>",
    ]
    people = ["Abbot <abbot@x>", "Yann Le Bot <le.bot@x>", "Botond <b@bot.x>", "Renovates <r@x>"]
    for author in bots + people:
        built.commit(author=author, message="Say\n\nCo-authored-by: Bo B <bo@x>\nco-authored-by:<cy@x>")
    commits = list(opened(built).commits())
    assert [commit.is_bot for commit in commits] == [True] * len(bots) + [False] * len(people)
    assert commits[0].co_authors == [("Bo B", "bo@x"), ("", "cy@x")]


@pytest.mark.parametrize("copies", [1, 60])
def test_blame_is_alike_for_few_files_and_for_many(built, opened, copies):
    built.commit({"old": TEXT}, author="Bo <bo@example.org>")
    tip = built.commit({"old": None, "new": "first\n" + TEXT})
    repo = opened(built)
    asked = [
        (tip, "new", None),
        (tip, b"new", [2, 1]),
        (tip, "new", []),
        (tip, "old", None),
        (tip, "new", [22]),
    ]
    whole, some, none, absent, beyond = list(repo.blame(asked * copies))[:5]
    assert [(line.commit.id, line.original_line) for line in whole] == oracles.origins(built, tip, "new")
    origins = [(blamed.line, blamed.commit.author_name, blamed.path) for blamed in some]
    assert origins == [(1, "Ann", "new"), (2, "Bo", "old")]
    assert none == []
    assert isinstance(absent, rm.GitError)
    assert isinstance(beyond, rm.GitError)
    assert not repo._access.store.damaged


def test_blame_of_a_snapshot_and_of_a_change(built, opened):
    first = built.commit({"a": "1\n2\n"})
    second = built.commit({"a": "1\n3\n", "b": "new\n"})
    commit = opened(built).commit(second)
    assert [line.commit.id for line in commit.snapshot.blame("a")] == [first, second]
    edited, added = commit.changes()
    assert [line.commit.id for line in edited.blame(edited.lines_deleted)] == [first]
    assert added.blame(added.lines_deleted) == []


def test_on_the_first_parent_line_a_merge_stands_for_its_branch(built, opened):
    built.commit({"a": TEXT})
    written = built.commit({"a": TEXT + "new\n"}, branch="side")
    merged = built.merge("side")
    built.commit({"a": TEXT})
    repo = opened(built)
    _, merge, last = repo.commits(first_parent=True)
    (change,) = merge.changes()
    assert (change.is_merge, change.added, change.lines_added) == (True, 1, {21: "new"})
    assert len(merge.parents) == 2
    assert not repo.commit(merged).changes()
    (line,) = last.changes()[0].blame([21])
    assert (line.commit.id, len(line.commit.changes())) == (merged, 1)
    assert repo.commit(last.id).changes()[0].blame([21])[0].commit.id == written
    assert merge.snapshot.blame("a", [21], first_parent=True)[0].commit.id == merged


def test_the_cut_of_a_shallow_history_is_no_first_commit(built, opened, tmp_path):
    first = built.commit({"a": "1\n"})
    built.commit({"b": "1\n"})
    git("clone", "-q", "--bare", "--depth=1", built.url, tmp_path / "cut")
    commit = opened(tmp_path / "cut").commit("HEAD")
    assert commit.parents == [first]
    with pytest.raises(rm.GitError, match="shallow"):
        commit.changes()


def test_pydrillers_names_lead_to_ours(built, opened):
    built.commit({"a": "1"})
    commit = opened(built).commit("main")
    for thing, name, ours in ((commit, "hash", "id"), (commit.changes()[0], "added_lines", "added")):
        with pytest.raises(AttributeError, match=f"use {ours}$"):
            getattr(thing, name)
