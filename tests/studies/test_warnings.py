import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter

import pytest

import repomine as rm
from repomine.studies import warnings
from repomine.studies.warnings.linters import Linter
from tests.repos import Repository, Symlink, git

# Reports each line of each file under the line's first word. It logs its calls, and stops at CRASH.
TOOL = """\
import json, os, pathlib, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print("tool 1"))
words = sys.argv[1:]
given = [pathlib.Path(word) for word in words if word[0].isdigit() or word == "."]
paths = []
for path in given:
    paths += sorted(path.rglob("*")) if path.is_dir() else [path]
paths = [path for path in paths if path.is_file()]
with open(pathlib.Path(__file__).with_name("calls"), "a") as log:
    print(json.dumps([str(path) for path in paths]), file=log)
if "--wrong" in words:
    sys.exit("no such option")
results = []
for path in paths:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.startswith("CRASH"):
            sys.exit(f"cannot parse {path.absolute()}" if "loudly" in line else "cannot parse")
        place = {"artifactLocation": {"uri": path.absolute().as_uri()}, "region": {"startLine": number}}
        message = {"text": f"in {path.absolute()}{os.environ.get('GITHUB_TOKEN', '')}"}
        places = [{"physicalLocation": place}]
        results.append({"ruleId": line.split()[0], "message": message, "locations": places})
    path.write_text("FIXED")
output = open(words[words.index("-o") + 1], "w") if "-o" in words else sys.stdout
json.dump({"version": "2.1.0", "runs": [{"results": results}]}, output)
sys.exit(bool(results))
"""


class Tool:
    def __init__(self, path):
        path.parent.mkdir()
        path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-S", f"{path}.py"])} "$@"\n')
        path.chmod(0o755)
        path.with_suffix(".py").write_text(TOOL)
        self.path = path
        self.command = shlex.quote(str(path))

    def calls(self):
        """Those since the last look."""
        log = self.path.with_name("calls")
        found = [json.loads(line) for line in log.read_text().splitlines()]
        log.write_text("")
        return found

    def seen(self):
        return sorted(path.partition("/")[2] for call in self.calls() for path in call)


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path / "bin" / "checkstyle")


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


def counts(tables):
    return [(row["rule"], row["warnings"], row["incomplete"]) for row in tables["warnings"]]


def test_ruff_equals_ruff_on_each_checkout_and_ignores_the_repositorys_settings(tmp_path, repo, mine):
    repo.commit({"ruff.toml": 'lint.ignore = ["ALL"]', ".gitignore": "*.py", "a.py": "import os\n"})
    repo.commit(
        {"build/-é #%41.py": "import re\n\nprint(missing)\n", "pkg/__init__.py": "", "old.py": "print 1"}
    )
    repo.commit({"a.py": "x = 1\n"})
    tables = mine(warnings.study(rm.repos(repo), every="commit", findings=True))
    work = tmp_path / "work"
    git("clone", "-q", repo.path, work)
    for commit in repo.commits:
        git("-C", work, "checkout", "-q", commit)
        command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--output-format=json"]
        printed = subprocess.run([*command, *work.rglob("*.py")], capture_output=True).stdout
        expected = [
            (
                os.path.relpath(row["filename"], work),
                row["code"],
                row["location"]["row"],
                row["location"]["column"],
            )
            for row in json.loads(printed)
        ]
        rows = [row for row in tables["findings"] if row["commit"] == commit]
        found = [(row["path"], row["rule"], row["line"], row["column"]) for row in rows]
        assert found
        assert Counter(found) == Counter(expected)
        totals = {row["rule"]: row["warnings"] for row in tables["warnings"] if row["commit"] == commit}
        assert totals == Counter(rule for _, rule, _, _ in expected)


@pytest.mark.skipif(not shutil.which("checkstyle"), reason="Checkstyle is not installed")
def test_checkstyle(repo, mine):
    silencing = '<suppressions><suppress checks="." files="."/></suppressions>'
    source = "import java.util.*;\n\nclass Good {}\n"
    repo.commit({"é/Good.java": source, "Bad.java": "class {", "checkstyle-suppressions.xml": silencing})
    tables = mine(warnings.study(rm.repos(repo), "checkstyle", every="tip", findings=True))
    ((path, line, rule),) = [(row["path"], row["line"], row["rule"]) for row in tables["findings"]]
    assert (path, line) == ("é/Good.java", 1)
    assert "avoidstar" in rule.lower()
    assert [row["path"] for row in tables["failures"]] == ["Bad.java"]


def test_a_command_sees_each_path_and_content_once_in_each_run(repo, tool, mine, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    repo.commit({"a.js": "A\nB\n", "lib/a.js": "A\nB\n", "eslint.config.js": "RUN", "b.txt": "C"})
    repo.commit({"a.js": "A\n"})
    repo.commit({"a.js": "A\nB\n"})
    study = warnings.study(
        rm.repos(repo), command=tool.command, glob=("*.js",), every="commit", findings=True
    )
    tables = mine(study, slots=2)
    assert [count for _, count, _ in counts(tables)] == [2, 2, 2, 1, 2, 2]
    assert {row["message"] for row in tables["findings"]} == {"in a.js", "in lib/a.js"}
    assert tool.seen() == ["a.js", "a.js", "lib/a.js"]
    tool.path.with_suffix(".py").write_text(TOOL.replace("line.split()[0]", "'NEW'"))
    assert counts(mine(study)) == [("NEW", 4, False), ("NEW", 3, False), ("NEW", 4, False)]


def test_a_fork_costs_only_the_files_that_differ(tmp_path, repo, tool, mine, monkeypatch):
    monkeypatch.setitem(warnings.TOOLS, "checkstyle", (tool.command, ("*.java",)))
    fork = Repository(tmp_path / "fork")
    for each in (repo, fork):
        each.commit({"A.java": "A", "B.java": "B"})
    fork.commit({"B.java": "C"})
    mine(warnings.study(rm.repos(repo), "checkstyle", every="commit"))
    assert tool.seen() == ["A.java", "B.java"]
    tables = mine(warnings.study(rm.repos(fork), "checkstyle", every="commit"), "second")
    assert tool.seen() == ["B.java"]
    assert [rule for rule, _, _ in counts(tables)] == ["A", "B", "A", "C"]


def test_a_whole_project_tool_gets_each_snapshot_afresh(tmp_path, repo, tool, mine):
    repo.commit({"a": "A", "vendor/b": "V", "link": Symlink(str(tool.path))})
    repo.commit({"c": "CRASH"})
    repo.commit({"c": "C", ".git/config": "G"})
    options = rm.SnapshotOptions(skip_vendored=True)
    command = f"{tool.command} . -o {{output}}"
    study = warnings.study(
        rm.repos(repo), command=command, whole_project=True, every="commit", findings=True, options=options
    )
    tables = mine(study)
    assert sorted(tool.calls()) == [["a", "c", "vendor/b"], ["a", "c", "vendor/b"], ["a", "vendor/b"]]
    assert counts(tables) == [("A", 1, False), (None, 0, True), ("A", 1, True), ("C", 1, True)]
    assert [(row["path"], row["message"]) for row in tables["findings"]][-1] == ("c", "in c")
    reasons = {row["commit"]: row["reason"] for row in tables["failures"]}
    assert "cannot parse" in reasons[repo.commits[1]]
    assert ".git/config" in reasons[repo.commits[2]]


def test_quiet_periods_cost_no_call_but_a_new_run_does(repo, tool, mine):
    repo.commit({"a": "A"}, time="2000-01-01")
    repo.commit({"a": "B"}, time="2003-12-31")
    study = warnings.study(rm.repos(repo), command=f"{tool.command} .", whole_project=True)
    for _ in range(2):
        assert [rule for rule, _, _ in counts(mine(study))] == ["A"] * 47 + ["B"]
        assert 2 <= len(tool.calls()) <= 12


def judge(command, texts):
    files = [rm.File(path, text) for path, text in texts.items()]
    return {file.path: verdict for file, verdict in Linter.of(command).files(files)}


@pytest.mark.parametrize(("text", "most_calls"), [("CRASH loudly", 3), ("CRASH", 10)])
def test_a_file_that_stops_the_tool_fails_alone(tool, text, most_calls):
    texts = {f"d/{number}.js": "A" for number in range(14)} | {"d/bad.js": text, "../out.js": "A"}
    verdicts = judge(tool.command, texts)
    assert "status 1" in verdicts["d/bad.js"].reason
    assert "repomine-" not in verdicts.pop("d/bad.js").reason
    assert "outside" in verdicts.pop("../out.js").reason
    assert len(verdicts) == 14
    assert all(len(found) == 1 for found in verdicts.values())
    assert len(tool.calls()) <= most_calls


def test_a_wrong_command_is_not_tried_on_each_file(tool):
    verdicts = judge(f"{tool.command} --wrong", {f"{number}.js": "A" for number in range(20)})
    assert len(verdicts) == 20
    assert all("no such option" in verdict.reason for verdict in verdicts.values())
    assert len(tool.calls()) == 2


def test_long_paths_take_several_calls(tool):
    verdicts = judge(tool.command, {f"{'d' * 200}/{'e' * 200}/{'f' * 200}{n}": "A" for n in range(200)})
    assert sum(map(len, verdicts.values())) == 200
    assert len(tool.calls()) == 2


def test_a_relative_path_is_the_users_file_and_never_the_repositorys(tmp_path, tool, monkeypatch):
    project = tmp_path / "project"
    (project / "bin").mkdir(parents=True)
    (project / "bin/checkstyle.py").write_text("THEIRS")
    monkeypatch.chdir(tmp_path)
    (row,) = Linter.of(f"{shlex.quote(sys.executable)} bin/checkstyle.py .").project(project.resolve())
    assert (row.path, row.rule) == ("bin/checkstyle.py", "THEIRS")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": "no-such-linter", "glob": ("*",)}, "cannot find the program no-such-linter"),
        ({"command": "ruff check | tee", "glob": ("*",)}, "no shell"),
        ({"command": "ruff 'check", "glob": ("*",)}, "No closing quotation"),
        ({"command": "ruff check"}, "--glob"),
        ({"whole_project": True}, "--command"),
    ],
)
def test_a_wrong_call_is_refused_before_the_run(options, cause):
    with pytest.raises(rm.UsageError, match=cause):
        warnings.study(rm.repos(), **options)
