"""A built-in study, copied, is a user's own file."""

import ast
import inspect
import shutil

import pytest

import repomine as rm
from repomine.cli import main
from repomine.studies import BUILT_IN, Study
from tests.repos import random_history

FLAGS = {
    "complexity": ["--touched", "--every=2"],
    "syntax": ["--language=python", "--query=(identifier) @name", "--every=2"],
    "szz": ["--message=."],
    "technologies": ["--table=signs.csv"],
    "warnings": ["--every=tip"],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    repo = random_history(folder / "a", 1, 8, odd=False)
    for result in (1, 2):
        repo.commit({"a.py": f"import os\ndef f():\n    return {result}\n", "requirements.txt": "flask\n"})
    return [str(repo), str(shutil.copytree(repo, folder / "fork"))]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_study_uses_only_public_names(name):
    tree = ast.parse(inspect.getsource(inspect.getmodule(Study(name).function)))
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    assert {node.attr for node in attributes if getattr(node.value, "id", "") == "rm"} <= {*rm.__all__}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "issues"])  # Its own tests try it.
def test_a_copy_gives_the_same_tables(name, sources, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "signs.csv").write_text("technology,keyword,extension\nos,import os,py\n")
    copy = tmp_path / f"my_{name}.py"
    shutil.copy(inspect.getfile(Study(name).function), copy)

    def tables(study, out):
        assert main(["run", study, *sources, *FLAGS.get(name, []), "--slots=1", "--quiet", "--out", out]) == 0
        return {table: list(rows) for table, rows in rm.load(out).items()}

    expected = tables(name, "built-in")
    assert next(iter(expected.values())) and tables(str(copy), "copy") == expected
