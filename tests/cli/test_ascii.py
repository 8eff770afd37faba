import io
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from repomine.cli import COMMANDS, main
from tests.repos import Repository


def test_no_command_needs_more_than_ascii(tmp_path, monkeypatch):
    repo = Repository(tmp_path / "dépôt")
    repo.commit({"é.py": "x\n"})
    out = str(tmp_path / "résultats")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    for arguments in (
        ["run", "changes", repo.url, "--out", out, "--slots", "1"],
        ["query", out, "SELECT path FROM changes", "--format", "table"],
        ["cache", "list"],
        ["studies"],
        ["policies"],
    ):
        assert main(arguments) == 0
    assert rb"\xe9.py" in terminal.buffer.getvalue()
    assert b"+---" in terminal.buffer.getvalue()
    assert rb"\u25" not in terminal.buffer.getvalue()
    for command in COMMANDS:
        with suppress(SystemExit):
            main([command, "--help"])
        assert f"usage: repomine {command}".encode() in terminal.buffer.getvalue()


def test_other_letters_work_in_the_c_locale(tmp_path):
    Repository(tmp_path / "dépôt").commit({"é.py": "x\n", "e.py": "x\n"})

    def repomine(*arguments):
        environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "repomine", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    repomine("run", "changes", "dépôt", "--out=résultats", "--path=é.py", "--cache=à", "--slots=1")
    assert repomine("query", "résultats", "SELECT path = 'é.py' AS same FROM changes") == b"same\ntrue\n"
    assert rb"| \xe9.py" in repomine("query", "résultats", "SELECT path FROM changes", "--format=table")
    repomine("report", "résultats")
    assert (tmp_path / "résultats" / "report.html").exists()


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8")
def test_a_folder_whose_name_is_no_text_is_refused(tmp_path, capfd):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": ""})
    assert main(["run", "commits", repo.url, "--slots=1", "--out", str(tmp_path / "\udce9")]) == 2
    assert "is not UTF-8" in capfd.readouterr().err
