"""The commands `run` and `query`, and a study's own code, as users bring them."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import repomine as rm
from repomine.cli import main
from tests.repos import Repository

STUDY = """
from __future__ import annotations
import functools, re
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm
import words

@dataclass
class Todo:
    todos: int

@functools.cache
def pattern():
    from late.more import SUFFIX
    return re.compile(words.WORD + SUFFIX)

def todos(file: rm.Blob) -> Iterator[Todo]:
    yield Todo(len(pattern().findall(file.text)))

def study(repos: rm.Repos, glob: str = "*.py") -> rm.Tables:
    counts = repos.snapshots(every="month").files(glob).each(todos)
    return {"trend": counts.aggregate("repo", "period", "commit", todos=rm.Sum("todos"))}

if __name__ == "__main__":
    print(rm.run(study(rm.repos("repos.csv")), out="todo")["trend"].df()["todos"].tolist())
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repo = Repository(tmp_path / "r")
    repo.commit({"a.py": "TODO TODO", "a.js": "TODO", "=1+1": ""}, time="2020-01-01")
    repo.commit({"b.py": "TODO FIXME"}, time="2020-03-01")
    (tmp_path / "repos.csv").write_text(f"Stars;Repository\n5;{repo.url}\n")
    (tmp_path / "todo.py").write_text(STUDY)
    (tmp_path / "words.py").write_text("WORD = 'TODO'\n")
    (tmp_path / "late").mkdir()
    (tmp_path / "late" / "more.py").write_text("SUFFIX = ''\n")
    return tmp_path


def python(*arguments, **options):
    return subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True, **options)


def repomine(*arguments):
    return python("-P", "-m", "repomine", *arguments)


def trend(folder):
    return [row["todos"] for row in rm.load(folder)["trend"]]


def test_one_study_is_one_workflow_as_a_script_a_cell_and_a_command(here):
    assert python("todo.py").stdout == "[2, 2, 3]\n"
    cell = python("-c", "import sys; exec(compile(sys.stdin.read(), '<cell>', 'exec'))", input=STUDY)
    assert cell.stdout == "[2, 2, 3]\n", cell.stderr
    (here / "todo.py").write_text(f"# A comment changes nothing.\n{STUDY}")
    done = repomine("run", "todo.py", "repos.csv", "--out", "todo")
    assert (done.returncode, done.stdout) == (0, "")
    assert "todo/trend.parquet" in done.stderr

    assert repomine("run", "todo.py", "--glob", "*.js", "repos.csv").returncode == 0
    assert trend("todo-results") == [1, 1, 1]
    for module, text in (("words.py", "WORD = 'FIXME'\n"), ("late/more.py", "SUFFIX = '$'\n")):
        (here / module).write_text(text)
        refused = repomine("run", "todo.py", "repos.csv", "--out", "todo")
        assert refused.returncode == 2
        assert "--fresh" in refused.stderr
        assert repomine("run", "todo.py", "repos.csv", "--out", "todo", "--fresh").returncode == 0
        assert trend("todo") == [0, 0, 1]


def test_a_study_whose_module_holds_something_unpicklable_is_imported_in_the_slots(here):
    locked = STUDY.replace("    yield Todo", "    with LOCK: yield Todo")
    (here / "todo.py").write_text(
        locked.replace("import words", "import words, threading\nLOCK = threading.Lock()")
    )
    assert repomine("run", "todo.py", "repos.csv").returncode == 0
    assert trend("todo-results") == [2, 2, 3]
    assert "Make that object inside the task" in python("todo.py").stderr


def test_mistakes_show_the_users_own_frames_and_no_others(here):
    (here / "todo.py").write_text(STUDY.replace("file.text", "file.txt"))
    done = repomine("run", "todo.py", "repos.csv")
    assert done.returncode == 1
    assert done.stderr.count("line 19, in todos") == 1
    assert "2 failures" in done.stderr
    (here / "todo.py").write_text(STUDY.replace("repos.snapshots", "repos.snapshot"))
    broken = repomine("run", "todo.py", "repos.csv")
    assert broken.returncode == 2
    assert "line 22, in study" in broken.stderr
    assert os.path.dirname(rm.__file__) not in done.stderr + broken.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run line r", "did you mean lines"),
        ("run lines", "nothing to mine"),
        ("run lines absent.txt", "no list file"),
        ("run lines r --format xls", "one of parquet"),
        ("run lines r --slots 0", "slots must be"),
        ("run lines r --timeout -1", "above 0"),
        ("run lines r --memory lots", "lots"),
        ("run lines r --policy gang", "cannot serve a real run"),
        ("run lines r --out repos.csv", "cannot write to"),
        ("query r x", "not a run's folder"),
    ],
)
def test_a_wrong_call_says_why(here, capsys, arguments, message):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_query(here, capfd):
    assert main(["run", "changes", "r", "--out", "o", "--format", "CSV", "--slots", "1"]) == 0
    capfd.readouterr()

    def answer(*arguments):
        assert main(["query", "o", *arguments]) == 0
        printed = capfd.readouterr()
        assert printed.err == ""
        return printed.out

    sql = "SELECT path, sum(added) AS n FROM changes WHERE path < 'b' GROUP BY ALL ORDER BY ALL"
    assert answer(sql) == "path,n\n'=1+1,0\na.js,1\na.py,1\n"
    assert json.loads(answer(sql, "--format", "jsonl").splitlines()[0]) == {"path": "=1+1", "n": 0}
    assert "│ a.js" in answer("--format", "table", sql)
    assert answer("SELECT '=x'::ENUM('=x') AS e") == "e\n'=x\n"
    assert answer().startswith("changes (4 rows): repo, commit")
    assert main(["query", "o", "FROM nowhere"]) == 2
    assert "The tables are: changes, failures" in capfd.readouterr().err
    results = rm.load("o")
    assert len(results["changes"].pl()) == results["changes"].arrow().num_rows == 4


def test_a_terminal_shows_progress(here):
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "repomine", "run", "lines", "repos.csv"]
    with subprocess.Popen(arguments, stderr=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "120"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"0/1 repositories" in shown
    assert b"0 failures" in shown
    assert b"Mined 1 repository" in shown
