"""The three basic studies, and the choice of commits and snapshots, with git as the oracle."""

from collections import Counter
from datetime import UTC, datetime

import pytest

import repomine as rm
from repomine.studies import changes, commits, lines
from tests.repos import Repository, Submodule, git, random_history


def text(raw):
    return raw.decode("utf-8", "backslashreplace")


def all_three(repos):
    return commits.study(repos) | changes.study(repos) | lines.study(repos)


def ids(rows):
    return [row["commit"] for row in rows]


def numstat(repo, commit):
    """Each change's path, old path, added lines and deleted lines, as git shows them."""
    fields = iter(repo.git("show", "--format=", "--numstat", "-M", "-z", commit).split(b"\0")[:-1])
    for field in fields:
        added, deleted, path = field.split(b"\t", 2)
        old_path = None
        if not path:  # A rename has its two paths in fields of their own.
            old_path = text(next(fields))
            path = next(fields)
        if added == b"-":
            yield text(path), old_path, None, None
        else:
            yield text(path), old_path, int(added), int(deleted)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_tables_equal_gits_answers(tmp_path, mine, object_format):
    repo = random_history(tmp_path / "r", len(object_format), 40, object_format=object_format)
    tables = mine(all_three(rm.repos(repo)), slots=2)
    assert tables["failures"] == []

    log = repo.git("log", "--reverse", "--date-order", "--format=%H|%P|%ct|%aN|%aE|%s").splitlines()
    assert [text(line) for line in log] == [
        f"{row['commit']}|{' '.join(row['parents'])}|{row['time'].timestamp():.0f}|{row['author_name']}|"
        f"{row['author_email']}|{row['message']}"
        for row in tables["commits"]
    ]

    totals = Counter()
    for row in tables["lines"]:
        totals[row["commit"]] += row["lines"]
    assert list(totals) == repo.git("rev-list", "--reverse", "--first-parent", "HEAD").decode().split()
    for commit, total in totals.items():
        found = repo.git("grep", "-I", "-c", "-h", "", commit, check=False)
        assert total == sum(map(int, found.split()))

    for commit in (row["commit"] for row in tables["commits"] if not row["is_merge"]):
        rows = [row for row in tables["changes"] if row["commit"] == commit]
        for row, (path, old_path, added, deleted) in zip(rows, numstat(repo, commit), strict=True):
            assert (row["path"], row["old_path"]) == (path, old_path)
            counts = (None, None) if row["kind"] == "submodule" else (added, deleted)
            assert (row["added"], row["deleted"]) == counts


def test_tables_do_not_depend_on_slots_policy_cache_or_git_settings(tmp_path, mine, monkeypatch):
    repos = rm.repos([random_history(tmp_path / f"r{seed}", seed).url for seed in (3, 1)])
    expected = mine(all_three(repos))
    settings = tmp_path / "gitconfig"
    (tmp_path / "attributes").write_text("*.py binary\n")
    settings.write_text(
        f"[diff]\nrenames=false\nalgorithm=patience\n[core]\nattributesFile={tmp_path}/attributes\n"
        "bigFileThreshold=10\n[i18n]\nlogOutputEncoding=latin1\n[log]\nshowRoot=false\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    assert mine(all_three(repos), "warm", slots=3, policy="bidding") == expected
    assert mine(all_three(repos), "cold", slots=2, policy="pull", cache=tmp_path / "other") == expected


def test_odd_histories(tmp_path, mine):
    merge = Repository(tmp_path / "merge")
    base = merge.commit({"f": "a\n"})
    merge.commit({"f": "a\ny\n", "clean": "1\n"}, branch="side", parents=[base])
    merge.commit({"f": "a\nx\n"})
    merged = merge.merge("side", {"f": "a\nz\n", "only_in_merge": "1\n2\n"})
    odd = Repository(tmp_path / "odd")
    odd.commit({"i.php": "1\n2", "i.png": b"\0\n\n"}, b"caf\xe9", author=b"Ren\xe9 <r@x>", zone="+51800")
    odd.commit({"i.php": "", ".mailmap": "Real <real@x> <r@x>"}, author=" <>")
    odd.commit({"i.php": None, ".mailmap": None, "lib.js": Submodule()}, time=10**14)
    odd.commit({".mailmap": "Real <real@x> <r@x>"}, time=1)
    empty = Repository(tmp_path / "empty")
    tables = mine(all_three(rm.repos(merge, odd, empty)))

    assert tables["failures"] == []
    own = [
        (row["path"], row["added"], row["deleted"], row["is_merge"])
        for row in tables["changes"]
        if row["commit"] == merged
    ]
    assert own == [("f", 1, 1, True), ("only_in_merge", 2, 0, True)]
    first, second, third, _ = (row for row in tables["commits"] if row["repo"] == str(odd))
    assert first["author_name"] == "Real"
    assert first["author_name_recorded"] == "Ren\\xe9"
    assert first["message"] == "caf\\xe9"
    assert first["time"].timestamp() == 1_600_000_000
    assert second["author_name"] == ""
    assert third["time"] is None
    sizes = [
        (row["language"], row["files"], row["lines"]) for row in tables["lines"] if row["repo"] == str(odd)
    ]
    assert sizes == [("PHP", 1, 2), ("Other", 1, 1), ("PHP", 1, 0), (None, 0, 0), ("Other", 1, 1)]
    kinds = {row["path"]: (row["kind"], row["added"]) for row in tables["changes"]}
    assert (kinds["lib.js"], kinds["i.png"]) == (("submodule", None), ("binary", None))


def test_a_shallow_repository_says_so_and_invents_no_changes(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    first, second, third = (repo.commit({f"{n}.py": "x\n"}) for n in range(3))
    git("clone", "--bare", "--depth=2", repo.url, tmp_path / "cut")
    cut = rm.repos(tmp_path / "cut")
    tables = mine(all_three(cut) | {"total": cut.commits().aggregate(n=rm.Count())})
    assert [(row["commit"], row["parents"]) for row in tables["commits"]] == [
        (second, [first]),
        (third, [second]),
    ]
    assert [(row["commit"], row["path"]) for row in tables["changes"]] == [(third, "2.py")]
    assert tables["total"] == [{"n": 2, "incomplete": True}]
    assert {failure["commit"] for failure in tables["failures"]} == {second}
    assert all("shallow" in failure["reason"] for failure in tables["failures"])


def test_commit_filters(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    a = repo.commit({"src/a.py": "1"}, "Start", time="2020-01-31T23:59:59")
    wrong = repo.commit({"doc.md": "1"}, "Fix docs", time="2001-01-01", author="Bo [b] <bo@x>")
    repo.tag("v1", annotated=True)
    side = repo.commit({"src/b.py": "1"}, time="2020-02-01", branch="side", parents=[a])
    merge = repo.merge("side", time="2020-03-01")
    other = repo.commit({"x": "1"}, time="2020-04-01", branch="other")
    cases = {
        "since": ({"since": 2020}, [a, side, merge]),
        "until": ({"since": "1 Jan 2020", "until": "2020/01"}, [a]),
        "range": ({"range": "v1.."}, [side, merge]),
        "ids": ({"range": f"{a[:8]}..side"}, [side]),
        "branch": ({"branch": "side"}, [a, side]),
        "all": ({"branch": "*", "since": "2020-03"}, [merge, other]),
        "author": ({"author": "bo [B]"}, [wrong]),
        "message": ({"message": "^fix"}, [wrong]),
        "path": ({"path": "/src/"}, [a, side]),
        "merges": ({"merges": True}, [merge]),
        "first": ({"first_parent": True, "merges": False}, [a, wrong]),
        "sample": ({"sample": 2}, [a, merge]),
        "absent": ({"branch": "nope"}, []),
    }
    tables = mine({name: rm.repos(repo.url).commits(**options) for name, (options, _) in cases.items()})
    assert {name: ids(tables[name]) for name in cases} == {name: found for name, (_, found) in cases.items()}
    assert [row["reason"] for row in tables["failures"]] == ["it has no branch, tag or commit 'nope'"]


def test_snapshots(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    a = repo.commit({"f": "1"}, time="2020-11-30T23:59:59", zone="+0200")
    repo.tag("z")
    repo.commit({"f": "2"}, time="2030-01-01")
    b = repo.commit({"f": "3"}, time="2021-01-01", author_time="2014-01-01")
    repo.commit({"g": "1"}, time="2021-01-20", branch="side")
    c = repo.merge("side", time="2021-03-01")
    repo.tag("a", annotated=True)
    repos = rm.repos(repo)
    every = {name: repos.snapshots(name) for name in ("month", "year", "week", "day", "tag", "tip")}
    tables = mine(
        every | {"two": repos.snapshots(2), "part": repos.snapshots("month", since="2020-12-15", until=2020)}
    )

    def stops(name):
        return [(row["period"], row["commit"]) for row in tables[name]]

    assert stops("month") == [("2020-11", a), ("2020-12", a), ("2021-01", b), ("2021-02", b), ("2021-03", c)]
    assert stops("year") == [("2020", a), ("2021", c)]
    assert stops("week")[3:6] == [("2020-W52", a), ("2020-W53", b), ("2021-W01", b)]
    assert len(tables["day"]) == 92
    assert stops("tag") == [("z", a), ("a", c)]
    assert stops("part") == [("2020-12", a)]
    assert (ids(tables["two"]), ids(tables["tip"])) == ([a, c], [c])
    assert tables["tip"][0]["time"] == datetime(2021, 3, 1, tzinfo=UTC)


def test_input_beyond_the_limits_fails_alone(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    before = repo.commit({"a.py": "1\n"})
    bomb = repo.commit(tree=repo.bomb())
    deep = repo.commit({"d/" * 300 + "f": "1\n"})
    after = repo.commit({"d/" * 300 + "f": None, "a.py": "1\n2\n"})
    tables = mine(lines.study(rm.repos(repo)))
    assert [(row["commit"], row["lines"], row["incomplete"]) for row in tables["lines"]] == [
        (before, 1, False),
        (bomb, 0, True),
        (deep, 0, True),
        (after, 2, False),
    ]
    reasons = {row["commit"]: row["reason"] for row in tables["failures"]}
    assert "1,000,000 paths" in reasons[bomb]
    assert "256 folders" in reasons[deep]
