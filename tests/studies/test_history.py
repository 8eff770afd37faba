"""What holds for every study: a merge under first_parent, large moves, branches and shallow histories."""

from collections import Counter

import pytest

import repomine as rm
from repomine.studies import changes, commits, complexity, files, lines, shared, survival, szz
from tests.repos import Repository, git, random_history

BO = "Bo <bo@example.org>"
FIRST_PARENT = rm.CommitOptions(first_parent=True)


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_first_parent_churn_equals_gits(tmp_path, mine):
    repo = random_history(tmp_path / "r", 8, 80, odd=False)
    repos = rm.repos(repo.url)
    found = mine(changes.study(repos, FIRST_PARENT) | files.study(repos, options=FIRST_PARENT))
    log = repo.git("log", "--first-parent", "-m", "--numstat", "-M", "--format=").splitlines()
    counts = [tuple(map(int, line.split()[:2])) for line in log if line]
    assert Counter(cells(found["changes"], "added", "deleted")) == Counter(counts)
    assert sum(row["added"] for row in found["files"]) == sum(added for added, _ in counts)
    assert {row["path"].encode() for row in found["files"] if row["alive"]} == set(repo.files[repo.tip])


@pytest.mark.parametrize("sample", [5, None], ids=["file by file", "in one pass"])
def test_first_parent_szz_blames_as_git_does(tmp_path, mine, sample):
    repo = random_history(tmp_path / "r", 2, 120, odd=False)
    options = rm.CommitOptions(message=".", first_parent=True, sample=sample)
    rows = [row for row in mine(szz.study(rm.repos(repo), options=options, plain=True))["szz"] if row["path"]]
    origins = {
        (fix, path): repo.git("blame", "--first-parent", "-sl", "--root", f"{fix}^", "--", path).splitlines()
        for fix, path in set(cells(rows, "commit", "path"))
    }
    assert len(origins) > (0 if sample else 50)
    for row in rows:
        assert origins[row["commit"], row["path"]][row["line"] - 1].startswith(row["introduced_by"].encode())


def test_first_parent_szz_looks_through_a_merge_of_nothing_but_formatting(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit()
    repo.commit({"a.py": "x = 'bad'\n"}, branch="topic")
    bug = repo.merge("topic")
    style = repo.commit({"a.py": 'x = "bad"\n'}, branch="style")
    repo.merge("style")
    repo.commit({"a.py": 'x = "ok"\n', ".git-blame-ignore-revs": style}, "fix")
    assert cells(mine(szz.study(rm.repos(repo), options=FIRST_PARENT))["szz"], "introduced_by") == [(bug,)]


def test_a_first_parent_merge_holds_its_branchs_files(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    copy = Repository(tmp_path / "copy")
    root = repo.commit({"a": "a\n"})
    repo.commit({"vendor/b": "b\n"}, branch="side")
    merge = repo.merge("side")
    copy.commit({"b": "b\n"})
    own = commits.study(rm.repos(repo), rm.CommitOptions(first_parent=True, skip_vendored=True))
    found = mine(shared.study(rm.repos(repo, copy), options=FIRST_PARENT) | own)
    assert cells(found["commits"], "commit") == [(root,)]
    assert set(cells(found["blobs"], "commit")) == {(merge,), (copy.tip,)}


def test_a_branch_wins_over_a_tag_except_in_a_range(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    tagged = repo.commit()
    repo.tag("v1", tagged)
    repo.tag("v0")
    tip = repo.commit(branch="v1")
    for out, repos in ("local", rm.repos(repo)), ("remote", rm.repos(repo.url)):
        tables = {
            "branch": repos.snapshots("tip", branch="v1"),
            "only_tag": repos.commits(branch="v0"),
            "range": repos.commits(range="..v1"),
            "both": repos.commits(range="v1..", branch="v1"),
        }
        found = mine(tables, out)
        assert [row["commit"] for name in tables for row in found[name]] == [tip, tagged, tagged, tip]
    repo.commit(branch="v1")
    again = rm.repos(tmp_path / "remote/manifest.json").snapshots("tip", branch="v1")
    assert cells(mine({"again": again})["again"], "commit") == [(tip,)]


def test_more_than_a_thousand_edited_renames_are_followed(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    texts = ["".join(f"v{file}_{line} = 1\n" for line in range(4)) for file in range(1010)]
    repo.commit({f"old/f{file}": text for file, text in enumerate(texts)})
    moved = {f"new/g{file}": f"{text}more = 1\n" for file, text in enumerate(texts)}
    repo.commit(dict.fromkeys(repo.files[repo.tip]) | moved, "fix", author=BO)
    repos = rm.repos(repo)
    one = rm.SnapshotOptions(path=("g7",))
    found = mine(files.study(repos) | szz.study(repos) | survival.study(repos, "tip", options=one))
    assert cells(found["files"], "main_owner", "incomplete") == [("ann@example.org", False)] * 1010
    assert cells(found["szz"], "introduced_by") == [(None,)]
    assert cells(found["by_author"], "author", "lines") == [("Ann", 4), ("Bo", 1)]


def test_beyond_the_rename_limit_rows_are_marked(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    code = "def f():\n    a = 1\n    b = 2\n    c = 3\n"
    repo.commit({f"old/{file}": "" for file in range(7000)} | {"a.py": code, "stays.py": "x = 1\n"})
    moved = {f"new/{file}x": "\n" for file in range(7000)} | {"b.py": code + "    d\n", "stays.py": "x = 2\n"}
    repo.commit(dict.fromkeys(repo.files[repo.tip]) | moved, "fix", author=BO)
    repos = rm.repos(repo)
    options = rm.CommitOptions(path=("*.py",))
    found = mine(
        files.study(repos, options=options)
        | szz.study(repos, options=options)
        | complexity.study(repos, "tip", touched=True)
        | survival.study(repos, "tip", options=rm.SnapshotOptions(path=("b.py",)))
    )
    assert cells(found["files"], "path", "incomplete") == [
        ("a.py", True),
        ("b.py", True),
        ("stays.py", False),
    ]
    assert set(cells(found["szz"], "path", "incomplete")) == {("a.py", True), ("stays.py", False)}
    assert cells(found["touched"], "incomplete") == [(False,), (True,), (True,)]
    assert cells(found["by_author"], "author", "lines", "incomplete") == [(None, 5, True)]


def test_every_study_of_a_cut_history_says_so(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    for number in range(3):
        repo.tag(f"v{number}", repo.commit({"a.py": f"x = {number}\n"}, "fix"))
    git("clone", "-q", "--bare", "--depth=1", repo.url, tmp_path / "cut")
    repos = rm.repos(tmp_path / "cut")
    studies = [study.study(repos) for study in (commits, changes, files, szz, shared, lines, complexity)]
    studies += [survival.study(repos, "tip"), lines.study(repos, "tag")]
    for number, tables in enumerate(studies):
        failures = mine(tables, str(number))["failures"]
        assert failures, list(tables)
        assert all("shallow" in row["reason"] for row in failures), list(tables)
    assert not mine(lines.study(repos, "tip"))["failures"]
