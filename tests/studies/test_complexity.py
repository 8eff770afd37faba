import csv
import subprocess
import sys

import repomine as rm
from repomine.studies import complexity
from tests.repos import Repository, git

PYTHON = """\
class A:
    def __init__(self):
        self.a = 1


class B:
    def __init__(self):
        self.b = 1


def pick(x):
    return 1 if x else 2
"""
FIRST = "class Z:\n    def __init__(self):\n        self.z = 0 or 1\n\n\n"
C = "int sign(int x) {\r\n  if (x > 0 && x < 9) return 1;\r\n  return 0;\r\n}\r\n"
LIZARD_COLUMNS = (
    "nloc",
    "complexity",
    "tokens",
    "parameters",
    "length",
    "location",
    "path",
    "function",
    "signature",
    "line",
    "end_line",
)


def test_it_equals_lizard_on_each_checkout(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"README": "def no(): pass"})
    repo.commit({"a.py": "\ufeff" + PYTHON, "src/sign.C": C, "chart.js/notes": "function no() {}"})
    repo.commit({"a.py": FIRST + PYTHON, "old.py": b"def caf(): return '\xe9' or 1\n"})
    repo.commit({"src/sign.C": None, "A.java": "class A { void f(int a, int b) { for (;;) {} } }"})
    tables = mine(complexity.study(rm.repos(repo), every="commit"))
    git("clone", "-q", repo.path, tmp_path / "work")
    columns = ("nloc", "complexity", "parameters", "path", "function", "line", "end_line")
    for commit, total in zip(repo.commits, tables["complexity"], strict=True):
        git("-C", tmp_path / "work", "checkout", "-q", commit)
        command = [sys.executable, "-m", "lizard", "--csv"]
        printed = subprocess.run(command, cwd=tmp_path / "work", capture_output=True, text=True).stdout
        expected = [
            [row[name].removeprefix("./") for name in columns]
            for row in csv.DictReader(printed.splitlines(), LIZARD_COLUMNS)
        ]
        functions = [row for row in tables["functions"] if row["commit"] == commit]
        assert sorted([str(row[name]) for name in columns] for row in functions) == sorted(expected)
        assert total["max_complexity"] == max((row["complexity"] for row in functions), default=None)
    assert [row["functions"] for row in tables["complexity"]] == [0, 4, 6, 6]


def test_the_functions_that_a_change_touched(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.py": PYTHON, "gone.c": C})
    repo.commit({"a.py": FIRST + PYTHON.replace("self.b = 1", "self.b = 1 and 2 or 3"), "gone.c": None})
    text = (FIRST + PYTHON).replace("pick(x)", "pick(x, y)").replace("self.b = 1", "self.b = 1 and 2 or 3")
    repo.commit({"a.py": None, "b.py": text})
    repo.commit({"b.py": "import os\n" + text})
    options = rm.SnapshotOptions(range=f"{repo.commits[0]}..")
    tables = mine(complexity.study(rm.repos(repo), "tip", totals_only=True, touched=True, options=options))
    columns = (
        "path",
        "function",
        "line",
        "status",
        "complexity_before",
        "complexity_after",
        "added",
        "deleted",
    )
    assert [tuple(row[name] for name in columns) for row in tables["touched"]] == [
        ("a.py", "__init__", 2, "added", None, 2, 2, 0),
        ("a.py", "__init__", 12, "modified", 1, 3, 1, 1),
        ("gone.c", "sign", 1, "deleted", 3, None, 0, 4),
        ("b.py", "pick", 16, "modified", 2, 2, 1, 1),
    ]
    assert "functions" not in tables


def test_a_file_in_which_the_reader_loses_its_way_is_a_lasting_failure(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.js": "function f() {\n  if (a) {\n}\nfunction g() {}\n", "b.py": PYTHON})
    tables = mine(complexity.study(rm.repos(repo), "tip", touched=True), debug=True)
    assert [(row["path"], row["lasting"]) for row in tables["failures"]] == [("a.js", True)] * 2
    assert [(row["functions"], row["incomplete"]) for row in tables["complexity"]] == [(3, True)]


def test_a_changed_attribute_touches_its_function(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.rs": "#[get(1)]\nfn f() {}\n"})
    repo.commit({"a.rs": "#[get(2)]\nfn f() {}\n"})
    tables = mine(complexity.study(rm.repos(repo), "tip", touched=True))
    assert [(row["status"], row["added"]) for row in tables["touched"]] == [("added", 2), ("modified", 1)]


def test_unreadable_source_is_a_failure(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.py": PYTHON.encode("utf-16"), "b.py": PYTHON})
    tables = mine(complexity.study(rm.repos(repo), "tip", touched=True), debug=True)
    assert [(row["path"], "UTF-16" in row["reason"]) for row in tables["failures"]] == [("a.py", True)] * 2
    assert [(row["functions"], row["incomplete"]) for row in tables["complexity"]] == [(3, True)]
