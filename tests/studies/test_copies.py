"""A built-in study, copied, is a user's own, and a user's folder is a study like any file."""

import os
import re
import shutil
import subprocess
import sys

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
FOLDER = {
    "__init__.py": """
from .method import measure

def study(repos):
    return {"measures": repos.each(measure)}
""",
    "method.py": """
from collections.abc import Iterator
from typing import NamedTuple

from .settings import EARLY

class Measure(NamedTuple):
    total: int

def measure(repo) -> Iterator[Measure]:
    from .deeper.late import LATE

    yield Measure(EARLY + LATE)
""",
    "settings.py": "EARLY = 10\n",
    "deeper/__init__.py": "",
    "deeper/late.py": "LATE = 1\n",
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    repo = random_history(folder / "a", 1, 8, odd=False)
    for result in (1, 2):
        repo.commit(
            {"a.py": f"import os\ndef f(a{result}):\n    return {result}\n", "requirements.txt": "flask\n"}
        )
    return [str(repo), str(shutil.copytree(repo, folder / "fork"))]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_study(folder):
    (folder / "deeper").mkdir(parents=True)
    for name, text in FOLDER.items():
        (folder / name).write_text(text)
    return folder


def run(study, *arguments):
    return main(["run", str(study), *arguments, "--slots=1", "--quiet"])


def totals(out):
    return [row["total"] for row in rm.load(out)["measures"]]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_copy_would_use_none_of_the_original(name):
    package = f"repomine.studies.{name}"
    for file in Study(name).source.rglob("*.py"):
        source = file.read_text()
        assert not re.search(rf"(from|import) {package}\b", source), file
        public_names = set(re.findall(r"\brm\.(\w+)", source)) & set(rm.__all__)
        homes = {getattr(getattr(rm, public), "__module__", "") for public in public_names}
        assert not any(f"{home}.".startswith(f"{package}.") for home in homes), file


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "issues"])  # Its own tests try it.
@pytest.mark.sampled(every=4)
def test_a_copy_gives_the_same_tables(name, sources, tmp_path):
    (tmp_path / "signs.csv").write_text("technology,keyword,extension\nos,import os,py\n")
    copy = shutil.copytree(Study(name).source, tmp_path / f"my_{name}")

    def tables(study, out):
        assert run(study, *sources, *FLAGS.get(name, []), "--out", out) == 0
        return {table: list(rows) for table, rows in rm.load(out).items()}

    expected = tables(name, "built-in")
    assert next(iter(expected.values()))
    assert tables(copy, "copy") == expected


@pytest.mark.parametrize(
    ("module", "edited", "total"), [("settings.py", "EARLY = 20\n", 21), ("deeper/late.py", "LATE = 2\n", 12)]
)
def test_an_edit_to_any_module_is_noticed(module, edited, total, sources, tmp_path, capsys):
    folder = write_study(tmp_path / "own")
    assert run(folder, sources[0]) == 0
    assert run(folder, sources[0]) == 0
    assert totals("own-results") == [11]

    before = (folder / module).stat()
    (folder / module).write_text(edited)
    os.utime(folder / module, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(folder, sources[0]) == 2
    assert "--fresh" in capsys.readouterr().err
    assert run(folder, sources[0], "--fresh") == 0
    assert totals("own-results") == [total]


@pytest.mark.parametrize("spelling", ["./warnings", "my-szz.v2/", "own/__init__.py"])
def test_a_folder_may_have_any_name(spelling, sources, tmp_path):
    write_study(tmp_path / spelling.removesuffix("__init__.py"))
    assert run(spelling, sources[0], "--out=out") == 0
    assert totals("out") == [11]


def test_folders_of_one_name_stay_apart(sources, tmp_path, mine):
    first = write_study(tmp_path / "first" / "own")
    second = write_study(tmp_path / "second" / "own")
    (second / "deeper/late.py").write_text("LATE = 2\n")
    found = mine({folder.parent.name: rm.study(folder, sources[0])["measures"] for folder in (first, second)})
    assert [found[name][0]["total"] for name in ("first", "second")] == [11, 12]


def test_a_built_in_name_says_that_it_hides_a_folder(sources, tmp_path, capsys):
    write_study(tmp_path / "commits")
    assert main(["run", "commits", sources[0], "--slots=1"]) == 0
    assert "write ./commits" in capsys.readouterr().err


def test_a_new_file_or_folder_is_a_built_in_study(tmp_path):
    package = shutil.copytree(rm.__path__[0], tmp_path / "repomine")
    write_study(package / "studies" / "in_a_folder")
    (package / "studies" / "in_a_file.py").write_text(
        "def study(repos):\n    return {'r': repos.commits()}\n"
    )
    (package / "studies" / "left_over" / "__pycache__").mkdir(parents=True)
    program = "from repomine.studies import *; print(*(Study(name).name for name in BUILT_IN))"
    listed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert listed == sorted([*BUILT_IN, "in_a_folder", "in_a_file"])
