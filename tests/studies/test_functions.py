import random

import pytest

import repomine as rm
from repomine.code.functions import reparsing
from tests.repos import Repository

BO = "Bo <bo@example.org>"


def function(name, seed, version=0, parameters="items"):
    body = "".join(f"    x{seed}_{n} = load{seed}(items, {seed}{n})\n" for n in range(5))
    return f"def {name}({parameters}):\n{body}    return {version}\n\n\n"


@pytest.fixture
def study(tmp_path, mine):
    def run(repo, out="out", **options):
        return mine(rm.study("functions", rm.repos(repo), **options), out, debug=True)

    return run


def pick(rows, names):
    return [tuple(row[name] for name in names.split()) for row in rows]


@pytest.fixture
def life(tmp_path):
    repo = Repository(tmp_path / "life")
    other = function("other", 2)
    repo.commit({"a.py": function("f", 1) + other, "b.py": "import os\n"})
    repo.commit({"a.py": function("f", 1, 0, "items, more") + other}, author=BO)
    repo.commit({"a.py": function("g", 1, 0, "items, more") + other})
    repo.commit({"a.py": other, "b.py": function("g", 1, 1, "items, more")})
    repo.commit({"b.py": function("g", 1, "1  # one", "items, more")})
    repo.commit({"b.py": None, "c.py": function("g", 1, "1  # one", "items, more")})
    repo.commit({"a.py": None, "c.py": function("g", 1, 2, "items, more")}, "Fix g")
    return repo


def test_a_function_keeps_its_identity(life, study):
    tables = study(life)
    assert pick(tables["functions"], "function_id path function status old_path old_function cosmetic") == [
        (1, "a.py", "f", "added", None, None, False),
        (2, "a.py", "other", "added", None, None, False),
        (1, "a.py", "f", "modified", None, None, False),
        (1, "a.py", "g", "renamed", None, "f", False),
        (1, "b.py", "g", "moved", "a.py", None, False),
        (1, "b.py", "g", "modified", None, None, True),
        (1, "c.py", "g", "moved", "b.py", None, True),
        (1, "c.py", "g", "modified", None, None, False),
        (2, "a.py", "other", "deleted", None, None, False),
    ]
    assert pick(tables["alive"], "function_id path function line end_line commits authors incomplete") == [
        (1, "c.py", "g", 1, 7, 7, 2, False)
    ]
    assert "before" not in tables["functions"][0]
    assert not tables["failures"]


def test_the_commit_options_choose_pairs_of_source(life, study):
    tables = study(life, message="fix", source=True)
    before = function("g", 1, "1  # one", "items, more").removesuffix("\n\n")
    after = function("g", 1, 2, "items, more").removesuffix("\n\n")
    assert pick(tables["functions"], "function_id before after") == [
        (1, before, after),
        (2, function("other", 2).removesuffix("\n\n"), None),
    ]
    early = study(life, "early", range=f"{life.commits[1]}..{life.commits[2]}")
    assert pick(early["alive"], "path function commits") == [("a.py", "g", 1), ("a.py", "other", 0)]


def test_an_update_equals_a_fresh_run(life, study):
    study(life)
    life.commit({"c.py": function("new", 3) + function("h", 1, 2, "items, more")})
    assert study(life) == study(life, "fresh")


def test_branches_meet(tmp_path, study):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.py": function("f", 1) + function("g", 2) + function("gone", 3)})
    repo.commit({"a.py": function("f", 1, 1) + function("g", 2) + function("new", 4)}, branch="side")
    repo.commit({"a.py": function("e", 1) + function("g", 2) + function("gone", 3)})
    merge = repo.merge("side", {"a.py": function("e", 1, 1) + function("g", 2, 9) + function("new", 4)})
    tables = study(repo)
    in_merge = [row for row in tables["functions"] if row["commit"] == merge]
    assert pick(in_merge, "function status") == [("g", "modified")]
    assert pick(tables["alive"], "function_id function commits") == [(1, "e", 3), (2, "g", 2), (4, "new", 1)]
    line = study(repo, "line", first_parent=True)["functions"]
    assert [row["function"] for row in line if row["commit"] == merge] == ["e", "g", "new", "gone"]


def test_random_edits_never_mix_functions(tmp_path, study):
    repo = Repository(tmp_path / "repo")
    luck = random.Random(3)
    state = {}
    expected = []
    for step in range(1, 80):
        seed = luck.choice([*state, step, step])
        path, name, version = state.get(seed, ("a.py", "run", 0))
        edited = path, name, step
        renamed = path, f"f{step}", version
        moved = "b.py" if path == "a.py" else "a.py", name, version
        state[seed] = luck.choice([edited, renamed, moved])
        files = {"a.py": "import a\n", "b.py": "import b\n"}
        for key in sorted(state, key=lambda key: key * 7 % 11):  # Not in the order of their age.
            path, name, version = state[key]
            files[path] += function(name, key, version)
        expected.append((repo.commit(files), list(state).index(seed) + 1))
    tables = study(repo)
    assert pick(tables["functions"], "commit function_id") == expected
    assert sorted(row["function_id"] for row in tables["alive"]) == list(range(1, len(state) + 1))


def test_an_unreadable_version_is_a_failure_and_breaks_no_history(tmp_path, study):
    repo = Repository(tmp_path / "repo")
    for content in (
        function("f", 1),
        function("f", 1).encode("utf-16"),
        *(function("f", 1, n) for n in (1, 2)),
    ):
        repo.commit({"a.py": content, "b.py": function("g", 2)})
    tables = study(repo)
    assert [(row["path"], "UTF-16" in row["reason"]) for row in tables["failures"]] == [("a.py", True)] * 2
    assert pick(tables["alive"], "function_id commits incomplete") == [(1, 2, True), (2, 1, False)]


@pytest.mark.parametrize("name", ["functions", "complexity", "refactorings"])
def test_a_parser_out_of_time_is_no_lasting_failure(name, tmp_path, mine, monkeypatch):
    repo = Repository(tmp_path / "slow")
    repo.commit({"a.py": function("f", 1), "slow.py": f"def {name}():\n" + "    x = 1\n" * 4000})
    monkeypatch.setattr(reparsing, "_SECONDS", -1)
    failures = mine(rm.study(name, rm.repos(repo)), "out", debug=True)["failures"]
    assert set(pick(failures, "path reason lasting")) == {
        ("slow.py", "the parser did not come to an end in its time", False)
    }


def test_a_function_stays_incomplete_when_its_file_is_renamed(repo, mine):
    source = "def f(x):\n    return x\n"
    repo.commit({"old.py": source, "other.py": "def g():\n    return 1\n"})
    repo.commit({"old.py": source.encode("utf-16")})
    repo.commit({"old.py": source})
    repo.commit({"old.py": None, "new.py": source})
    alive = mine(rm.study("functions", repo), debug=True)["alive"]
    assert {row["function"]: row["incomplete"] for row in alive} == {"f": True, "g": False}
