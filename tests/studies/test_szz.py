from collections.abc import Iterator
from datetime import UTC, datetime

import pytest

import repomine as rm
from repomine.studies import szz
from tests.git import oracles
from tests.repos import Repository, git, random_history

TEXT = "".join(f"v{number} = {number}\n" for number in range(20))
TOTAL = """def total(items):
    result = 0
    for item in items:
        result -= item.price
    return result
"""


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_every_changed_line_is_blamed_as_git_does(tmp_path, mine):
    repo = random_history(tmp_path / "r", 2, 160)
    found = mine(rm.study("szz", repo, message=".", skip_merges=True, all_files=True))
    files = {}
    for row in found["szz"]:
        if row["introduced_by"]:
            files.setdefault((row["commit"], row["path"]), []).append(row)
    assert len(files) > 50 and not found["failures"]
    plain_commits = repo.git("rev-list", "--no-merges", "main").decode().split()
    assert {row["commit"] for row in found["szz"]} == set(plain_commits)
    for (fix, path), rows in files.items():
        origins = oracles.origins(repo, f"{fix}^", path.encode().replace(rb"\xe9", b"\xe9"))
        assert cells(rows, "introduced_by", "introduced_line") == [origins[row["line"] - 1] for row in rows]


def test_evidence_through_a_rename_and_a_listed_reformat(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"old.py": TEXT})
    bug = repo.commit({"old.py": TEXT + "x = 'bad'\n"}, "Add the prefix fixture")
    repo.commit({"old.py": None, "new.py": "import os\n" + TEXT + "x = 'bad'\n"})
    style = repo.commit({"new.py": "import os\n" + TEXT + 'x = "bad"\n'})
    fix = repo.commit({"new.py": "import os\n" + TEXT + 'x = "ok"\n'}, "Hotfix: x")
    repo.commit({".git-blame-ignore-revs": style})
    (row,) = mine(szz.study(rm.repos(repo.url)))["szz"]
    assert (row["commit"], row["path"], row["line"], row["text"]) == (fix, "new.py", 22, 'x = "bad"')
    assert (row["introduced_by"], row["introduced_path"], row["introduced_line"]) == (bug, "old.py", 21)
    assert (row["introduced_time"].timestamp(), row["reason"]) == (repo.times[bug], None)


def test_a_line_keeps_its_origin_through_a_move_and_new_indentation(repo, mine):
    bug = repo.commit({"a.py": TOTAL + TEXT})
    repo.commit({"a.py": TEXT, "b.py": TOTAL})
    indented = TOTAL.replace("    ", "\t")
    style = repo.commit({"b.py": indented})
    repo.commit({"b.py": indented.replace("-=", "+=")}, "Fix the total")
    for plain, origin, path in [(False, bug, "a.py"), (True, style, "b.py")]:
        studies = rm.study("szz", repo, plain=plain) | rm.study("jit", repo, plain=plain)
        found = mine(studies, f"plain-{plain}", debug=True)
        assert cells(found["szz"], "introduced_by", "introduced_path") == [(origin, path)]
        assert [row["commit"] for row in found["jit"] if row["buggy"]] == [origin]


def test_lines_that_a_fix_only_indents_count_if_it_rewrites_none(repo, mine):
    repo.commit({"a.py": "open()\nread(1)\n"})
    repo.commit({"a.py": "if ready:\n    open()\n    read(2)\n"}, "Fix the size")
    repo.commit({"a.py": "if ready:\n    open()\nread(2)\n"}, "Fix the block")
    assert cells(mine(rm.study("szz", repo), debug=True)["szz"], "text") == [("read(1)",), ("    read(2)",)]
    plain = mine(rm.study("szz", repo, plain=True), "plain", debug=True)["szz"]
    assert cells(plain, "text") == [("open()",), ("read(1)",), ("    read(2)",)]


def test_each_fix_without_a_suspect_has_a_reason(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.c": "/*\n old\n*/\n\nint a;\n", "i.png": b"\0a"}, "fix the root")
    repo.commit({"a.c": "/*\n new\n*/\nint a;\n"}, "fix a comment")
    repo.commit({"i.png": b"\0b"}, "fix an image", branch="side")
    merge = repo.merge("side", message="Merge fix-image")
    repo.commit({}, "fix nothing")
    rows = mine(szz.study(rm.repos(repo)))["szz"]
    words = ["no line of source", "only comments", "no line of source", "no selected file"]
    assert cells(rows, "commit", "introduced_by") == [(id, None) for id in repo.commits if id != merge]
    assert all(word in row["reason"] for word, row in zip(words, rows, strict=True))


def test_listed_fixes_are_found_anywhere_or_said_to_be_missing(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    bug = repo.commit({"a.py": "a = 0\n", "b.py": "b = 0\n"})
    unmerged = repo.commit({"b.py": "b = 1\n"}, branch="release")
    repo.commit({"a.py": "a = 1\n"}, "fix", branch="side")
    merge = repo.merge("side")
    listed = tmp_path / "fixes.csv"
    listed.write_text(
        f"Bugs\n\nIssue;Fix Commit\n1;{merge[:8].upper()}\n2;https://x.org/a/b/commit/{unmerged}\n"
    )
    options = rm.CommitOptions(path=("*.py",))
    rows = mine(szz.study(rm.repos(repo), fixes=(str(listed), "abcdef123"), options=options))["szz"]
    found = [(row["commit"], row["path"], row["introduced_by"]) for row in rows]
    assert found == [(unmerged, "b.py", bug), (merge, "a.py", bug), ("abcdef123", None, None)]
    assert "no repository has" in rows[-1]["reason"]


@pytest.mark.parametrize("wrong", ["absent.txt", "abc", "1.23E+07"])
def test_a_wrong_list_is_refused(wrong):
    with pytest.raises(rm.UsageError, match="neither a file nor a commit id"):
        szz.study(rm.repos(), fixes=(wrong,))


def test_a_shallow_boundary_is_never_a_suspect(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.py": "a = 0\n"})
    repo.commit({"b.py": "b = 0\n"})
    bug = repo.commit({"b.py": "b = 1\n"})
    repo.commit({"a.py": "a = 1\n", "b.py": "b = 2\n"}, "fix")
    git("clone", "-q", "--bare", "--depth=3", repo.url, tmp_path / "shallow")
    found = mine(szz.study(rm.repos(tmp_path / "shallow")))
    assert [(row["path"], row["introduced_by"]) for row in found["szz"]] == [("b.py", bug)]
    assert {row["path"] for row in found["failures"] if "shallow" in row["reason"]} == {"a.py", None}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"tests": True}, [("a.py", False, False), ("tests/test_a.py", True, True)]),
        ({}, [("a.py", False, True)]),
        (
            {"all_files": True},
            [("CHANGES.md", False, True), ("a.py", False, False), ("tests/test_a.py", True, False)],
        ),
    ],
)
def test_which_files_give_evidence_and_which_origin_is_the_latest(repo, mine, flags, expected):
    paths = ["a.py", "tests/test_a.py", "CHANGES.md"]
    for path, time in zip(paths, ["2026-01-01", "2020-01-01", "2020-01-01"], strict=True):
        repo.commit({path: "x = 1\n"}, time=time)
    repo.commit(dict.fromkeys(paths, "x = 2\n"), "fix")
    rows = mine(rm.study("szz", repo, **flags), debug=True)["szz"]
    assert cells(rows, "path", "is_test", "is_latest") == expected


def test_source_that_is_not_text_is_a_failure(repo, mine):
    repo.commit({"a.cs": "int a = 0;\n".encode("utf-16")}, "start")
    repo.commit({"a.cs": "int a = 1;\n".encode("utf-16")}, "fix")
    found = mine(rm.study("szz", repo), debug=True)
    (failure,) = found["failures"]
    assert "UTF-16" in failure["reason"]
    assert not found["szz"]


@pytest.mark.parametrize("others", [0, 60])  # With many files, all are blamed in one pass.
def test_a_revert_is_looked_through(repo, mine, others):
    other_paths = [f"other{number}.py" for number in range(others)]
    bug = repo.commit({"a.py": TEXT + "x = 1\ny = 1\n"} | dict.fromkeys(other_paths, "o = 1\n"))
    undone = repo.commit({"a.py": None, "b.py": TEXT + "z = 0\n"})
    for files in ({"b.py": None, "a.py": TEXT + "x = 1\ny = 1\n"}, {"a.py": None, "b.py": TEXT + "z = 0\n"}):
        undone = repo.commit(files, f"Revert\n\nThis reverts commit {undone}.")
    repo.commit({"b.py": "import os\n" + TEXT + "z = 0\n"})
    back = {"b.py": None, "a.py": "import os\n" + TEXT + "own = 1\nx = 1\ny = 1\n"}
    revert = repo.commit(back, f"This reverts commit {undone[:9]}.\nThis reverts commit {'0' * 40}.")
    repo.commit({"a.py": "import os\n" + TEXT + "x = 1\n"} | dict.fromkeys(other_paths, ""), "fix")
    rows = mine(rm.study("szz", repo, message="fix"), debug=True)["szz"][:2]
    assert cells(rows, "line", "introduced_by", "introduced_line") == [(22, revert, 22), (24, bug, 22)]
    plain = mine(rm.study("szz", repo, message="fix", all_files=True), out="plain", debug=True)["szz"][:2]
    assert cells(plain, "introduced_by") == [(revert,), (revert,)]


def test_a_report_rules_out_what_was_written_later(repo, tmp_path, mine):
    bug = repo.commit({"a.py": "a = 0\n"}, time="2020-03-14T23:00")
    later = repo.commit({"b.py": "b = 0\n", "c.py": "c = 0\n", "d.py": "d = 0\n"}, time="2020-03-15T01:00")
    both = repo.commit({"a.py": "a = 1\n", "b.py": "b = 1\n"})
    too_new = repo.commit({"c.py": ""})
    undated = repo.commit({"d.py": ""})
    listed = tmp_path / "fixes.csv"
    listed.write_text(
        f"Fix;Date reported;Fix date\n{both[:8]};14.03.2020;x\n{too_new};Mar 14, 2020;x\n{undated};NA;x\n"
    )
    rows = mine(rm.study("szz", repo, fixes=listed), debug=True)["szz"]
    expected = [(both, bug, True), (too_new, None, False), (undated, later, True)]
    assert cells(rows, "commit", "introduced_by", "is_latest") == expected
    assert "after the bug was reported" in rows[1]["reason"]

    def own_fixes(commit: rm.Commit) -> Iterator[rm.Fix]:
        if commit.id in (both, too_new, undated):
            yield rm.Fix(commit.id, None if commit.id == undated else datetime(2020, 3, 15, tzinfo=UTC))

    repos = rm.repos(repo)
    assert mine({"szz": rm.suspects(repos, fixes=repos.commits().each(own_fixes))}, "own")["szz"] == rows
    listed.write_text(f"fix,reported\n{both},3/4/2020\n")
    with pytest.raises(rm.UsageError, match=r"line 2: .* day first or month first"):
        rm.read_fixes([str(listed)])


@pytest.mark.parametrize("header", ["", "fix,date\n", "commit,created_at\n"])
def test_dates_that_may_be_others_are_said_to_be_unused(tmp_path, capsys, header):
    listed = tmp_path / "fixes.csv"
    listed.write_text(f"{header}abcdef1,2020-09-13\n")
    assert rm.read_fixes([str(listed)]) == (rm.Fix("abcdef1"),)
    assert "dates are not used" in capsys.readouterr().err


FIXED = "abc1234" * 5 + "abcde"
BUGGY = "def5678" * 5 + "defab"


@pytest.mark.parametrize(
    ("choice", "text"),
    [
        ("", f"bug.id,revision.id.buggy,revision.id.fixed,report.id\n1,{BUGGY},{FIXED},1234567\n"),
        ("#fix=true", f"commit_id,project,buggy,fix\n{FIXED},x/y,False,True\n{BUGGY},x/y,True,False\n"),
        ("", f'[{{"repo_name": "x/y", "fix_commit_hash": "{FIXED}", "bug_commit_hash": ["{BUGGY}"]}}]'),
        ("", f'{FIXED} (HEAD -> main) Revert "a, b", commit {BUGGY} #12\n'),
        ("", f"https://github.com/x/y/commit/{FIXED}#diff-{BUGGY}L3\n"),
        ("", f"- [Crash](https://github.com/x/y/commit/{FIXED}), at last\n"),
        ("#2", f"{BUGGY} {FIXED}\n"),
    ],
)
def test_lists_of_fixes(tmp_path, choice, text):
    path = tmp_path / "fixes"
    path.write_text(text)
    assert rm.read_fixes([f"{path}{choice}"]) == (rm.Fix(FIXED),)
    if choice:
        with pytest.raises(rm.UsageError, match="fixes#"):
            rm.read_fixes([str(path)])
