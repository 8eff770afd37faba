import re

import repomine as rm
from repomine.studies import files
from repomine.workflow import plan
from tests.repos import Repository, Submodule, Symlink, random_history

BO = "Bo <BO@example.org>"


def text(*changed, lines=40):
    return "".join(
        f"line {number} changed\n" if number in changed else f"line {number}\n" for number in range(lines)
    )


def by_path(found, *columns):
    assert not found["failures"]
    return {row["path"]: tuple(row[column] for column in columns) for row in found["files"]}


def test_metrics_follow_a_rename_past_a_parallel_edit(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    root = repo.commit({"a": text(), "link": Symlink("a"), "module": Submodule()})
    repo.commit({"a": None, "b": text(1, 3, 30)})
    repo.commit({"a": text(20)}, author=BO, branch="side", parents=[root], time="2021-01-01")
    repo.merge("side", {"a": None, "b": text(1, 3, 20, 30)})
    repo.commit({"a": "new\n", "image": b"\0"})
    repo.commit({"a": None})
    found = mine(files.study(rm.repos(repo)))
    assert by_path(found, "alive", "commits", "added", "deleted", "hunks", "median_hunks") == {
        "a": (False, 2, 1, 1, 2, 1),
        "b": (True, 3, 44, 4, 5, 1),
        "image": (True, 1, 0, 0, 0, 0),
    }
    owners = by_path(found, "authors", "main_owner", "main_share", "minor_owners")
    assert owners["b"] == (2, "ann@example.org", 46 / 48, 1)
    assert owners["image"] == (1, None, None, 0)


def test_renames_are_followed_through_commits_that_do_not_count(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"old/a": text(), "other": "1\n"}, author=BO)
    repo.commit({"old/a": None, "src/a": text()})
    repo.commit({"src/a": text(1)}, author=BO)
    found = mine(files.study(rm.repos(repo), options=rm.CommitOptions(path=("/src/",), author="bo@")))
    assert by_path(found, "commits", "churn", "main_owner") == {"src/a": (2, 42, "bo@example.org")}


def test_coupling_leaves_out_wide_commits_and_rare_pairs(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    for number, names in enumerate(["abcd", "ab", "ab", "ac", "a"]):
        repo.commit({name: f"{name}{number}\n" for name in names})
    rows = mine(files.study(rm.repos(repo), max_files=3))["coupling"]
    pairs = [(row["path"], row["other"], row["together"], row["confidence"]) for row in rows]
    assert pairs == [("a", "b", 2, 0.5), ("b", "a", 2, 1.0)]


def lines_that_merges_created(repo):
    raw = repo.git("log", "-c", "--raw", "-M", "--format=").decode(errors="replace")
    blobs = re.findall(r"(?m)^::.* (\w+) AA\t", raw)
    return sum(repo.git("show", blob).count(b"\n") for blob in blobs)


def test_churn_adds_up_to_numstat(tmp_path, mine):
    repo = random_history(tmp_path / "r", 8, 80, odd=False)
    found = mine(files.study(rm.repos(repo)))
    assert not found["failures"]
    numstat = repo.git("log", "--numstat", "-M", "--format=").splitlines()
    counts = [line.split(b"\t") for line in numstat if line]
    all_added = sum(int(added) for added, _, _ in counts) + lines_that_merges_created(repo)
    assert sum(row["added"] for row in found["files"]) == all_added
    assert sum(row["deleted"] for row in found["files"]) == sum(int(deleted) for _, deleted, _ in counts)
    assert {row["path"].encode() for row in found["files"] if row["alive"]} == set(repo.files[repo.tip])


def test_files_and_jit_read_one_stream_of_edits(repo):
    repos = rm.repos(repo)
    shared, _ = plan.make(rm.study("files", repos) | rm.study("jit", repos))
    assert [task.name for task in shared.all_tasks].count("edits") == 1


def test_a_merge_counts_only_for_the_files_that_it_creates(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": text()})
    repo.commit({"lib.c": "int a;\n" * 9, "edited": "1\n"}, branch="library", parents=[])
    brought = {"lib.c": None, "lib/lib.c": "int a;\n" * 9, "edited": "1\n2\n"}
    repo.merge("library", brought | {"a": text(1), "new": "x\n"}, author=BO)
    assert by_path(mine(files.study(rm.repos(repo))), "alive", "added", "main_owner") == {
        "a": (True, 40, "ann@example.org"),
        "edited": (True, 1, "ann@example.org"),
        "lib/lib.c": (True, 9, "ann@example.org"),
        "new": (True, 1, "bo@example.org"),
    }


def test_a_wrong_clock_hides_no_rename_and_ends_no_file(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": text()}, time="2020-01-15")
    repo.commit({"a": None, "b": text()}, time="2099-01-01")
    repo.commit({"b": text(1)}, time="2020-02-15")
    repo.commit({"other": "1\n"}, time="2020-04-15")
    repo.commit({"b": None}, time=1)
    found = mine(files.study(rm.repos(repo), options=rm.CommitOptions(since="2020", until="2020-03")))
    assert by_path(found, "alive", "commits") == {"b": (True, 2)}
