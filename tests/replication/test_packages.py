import json
import shutil
import subprocess
import sys

import pytest

import repomine as rm
from repomine.cli import main
from repomine.replication.pseudonyms import Pseudonyms
from tests.repos import Repository

SECRET = "hunter2-hunter2-hunter2"
PEOPLE = ("Ann Lee", "ann@example.org", "zorro", "z@example.org", "Cy Young", "cy@example.org")
STUDY = """
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import helper
import repomine as rm

PREFIX = Path("data/prefix.txt").read_text()
Path(".env").exists() and Path(".env").read_text()

@dataclass
class Row:
    who: str
    counts: dict[str, int]
    label: str

@rm.task(keep=True)
def label(words: Path, api_key: str, commit: rm.Commit) -> Iterator[Row]:
    yield Row(commit.author_name, {commit.author_name: 1}, PREFIX + words.read_text() + helper.answer())

def study(repos: rm.Repos, words: Path, api_key: str) -> rm.Tables:
    labels = repos.commits().each(partial(label, words, api_key))
    pivot = rm.sql("SELECT count(*) AS zor" + "ro FROM labels", labels=labels)
    return {"labels": labels, "commits": repos.commits(), "pivot": pivot}

def page(report: rm.Page) -> None:
    report.sentence("First came " + report.sql("SELECT who FROM labels")[0]["who"])
"""


def repomine(folder, *arguments, status=0):
    command = [sys.executable, "-m", "repomine", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def everything_in(package):
    files = b"".join(path.read_bytes() for path in package.rglob("*") if path.is_file())
    return files.decode(errors="replace") + str([list(table) for table in rm.load(package).values()])


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """Has a finished run in `work/out`. Each call of its kept task gave a random answer."""
    top = tmp_path_factory.mktemp("replication")
    repo = Repository(top / "repo")
    repo.commit(
        {"a": "1"}, "Start\n\nCo-authored-by: Cy Young <cy@example.org>", author="Ann Lee <ann@example.org>"
    )
    repo.commit({"a": "2"}, "Do as ann lee and @zorro said", author="zorro <z@example.org>")
    (top / "work/data").mkdir(parents=True)
    (top / "work/study.py").write_text(STUDY)
    (top / "work/helper.py").write_text("import os\ndef answer():\n    return os.urandom(4).hex()\n")
    (top / "work/data/prefix.txt").write_text("P")
    (top / "work/.env").write_text("A=private-value")
    (top / "work/words.txt").write_text("W")
    options = ["--words", top / "work/words.txt", "--api-key", SECRET, "--cache", top / "cache", "--slots", 1]
    repomine(top / "work", "run", "study.py", repo, "--out", "out", "--format", "csv", *options)
    repo.commit({"a": "3"})
    repomine(top, "export", "work/out", "plain")
    return top


def test_another_folder_reproduces_it_with_the_kept_answers(top, tmp_path):
    shutil.copytree(top / "plain", tmp_path / "package")
    before = everything_in(tmp_path / "package")
    for private in (SECRET, "private-value", str(top / "work")):
        assert private not in before
    assert "First came Ann Lee" in before
    assert "--api-key" in repomine(tmp_path, "reproduce", "package", "--out", "again", status=2)
    said = repomine(tmp_path, "reproduce", "package", "--out", "again", "--api-key", "another", "--slots", 1)
    assert "helper.py" in said and "labels: the same (2 rows)" in said and "other options" not in said
    assert (tmp_path / "again/labels.csv").read_bytes() == (top / "work/out/labels.csv").read_bytes()
    assert everything_in(tmp_path / "package") == before


def test_pseudonyms_are_everywhere_and_a_swap_of_people_shows(top, tmp_path):
    repomine(tmp_path, "export", top / "work/out", "package", "--pseudonymise")
    everything = everything_in(tmp_path / "package").lower()
    assert [person for person in PEOPLE if person.lower() in everything] == []
    tables = rm.load(tmp_path / "package")
    first, second = tables["commits"]
    assert [row["who"] for row in tables["labels"]] == [first["author_name"], second["author_name"]]
    assert "{name} <{email}>".format(**first["co_authors"][0]) in first["message"]
    assert second["message"] == f"Do as {first['author_name']} and @{second['author_name']} said"
    assert f"first came {first['author_name']}" in everything

    file = tmp_path / "package/commits.csv"
    file.write_text(file.read_text().replace(second["author_name"], first["author_name"], 1))
    said = repomine(tmp_path, "reproduce", "package", "--out", "again", "--api-key", "x", status=1)
    assert "labels: the same" in said and "commits: differs" in said and "commits.csv was changed" in said


def test_changed_code_and_a_folder_in_use_are_refused(top, tmp_path, capsys):
    assert main(["export", str(top / "work/out"), str(top / "plain")]) == 2
    helper = top / "work/helper.py"
    original = helper.read_text()
    helper.write_text(original + "# edited")
    try:
        assert main(["export", str(top / "work/out"), str(tmp_path / "package")]) == 2
    finally:
        helper.write_text(original)
    assert "helper.py has changed since the run" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "edit",
    [
        {"study": "../study.py"},
        {"working": "/tmp"},
        {"files": {"study/../../x": ""}},
        {"files": {"link": ""}},
    ],
)
def test_no_path_leaves_a_package(top, tmp_path, capsys, edit):
    package = shutil.copytree(top / "plain", tmp_path / "package")
    (package / "link").symlink_to(top / "work/words.txt")
    record = package / "replication.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | edit))
    assert main(["reproduce", str(package), "--out", str(tmp_path / "again")]) == 2
    assert "refused" in capsys.readouterr().err and not (tmp_path / "again").exists()


def test_no_option_leaves_a_package(top, tmp_path):
    record = shutil.copytree(top / "plain", tmp_path / "package") / "manifest.json"
    record.write_text(record.read_text().replace("<package>/study/", "../"))
    said = repomine(tmp_path, "reproduce", "package", "--out", "again", "--api-key", "x", status=2)
    assert "leads out of its folder" in said


def test_a_manifest_with_other_options_gets_a_notice(top, tmp_path):
    repomine(tmp_path, "run", "commits", top / "repo", "--since", "2019", "--out", "first", "--debug")
    said = repomine(tmp_path, "run", "commits", "first/manifest.json", "--out", "second", "--debug")
    assert "--since was '2019' and is not given" in said


def test_what_only_looks_like_a_person_stays():
    pseudonyms = Pseudonyms()
    pseudonyms.learn("Will <will@localhost>")
    code = "Will use @property, git@github.com:a/b, logo@2x.png and react@18.2.0\n  author: str"
    assert pseudonyms.text(code) == code
    assert pseudonyms.text("Ask WILL@localhost.") == f"Ask {pseudonyms.person('will@localhost')}."
    assert "Eve" not in pseudonyms.text("Thanks to Eve Ott <eve@example.org> for it")
    assert pseudonyms.person("Will") != Pseudonyms().person("Will")
