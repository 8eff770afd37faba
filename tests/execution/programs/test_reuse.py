"""A command's results are reused where the program would be told the same, and its code is the same."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import repomine as rm
from tests.repos import Repository

ECHO = "return [{'told': json.dumps(item)}]"
STUDY = """
import sys
from dataclasses import dataclass
import repomine as rm

@dataclass
class Echo:
    told: str

def study(repos):
    return {"told": repos.commits().each(rm.command([sys.executable, "tool.py"], rows=Echo))}
"""


@dataclass
class Echo:
    told: str


@dataclass
class One:
    one: int


def one(item) -> Iterator[One]:
    yield One(1)


@pytest.fixture
def twins(tmp_path):
    """Two repositories with the same commits, each with one content at two paths."""
    repos = [Repository(tmp_path / name) for name in ("first", "second")]
    for repo in repos:
        repo.commit({"a/same.txt": "same", "b/same.txt": "same"})
        repo.commit(message="Change nothing")
    return repos


def repomine(*arguments, cwd):
    command = [sys.executable, "-m", "repomine", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("options", [{}, {"keep": True}], ids=str)
def test_a_file_is_asked_about_once_for_all_that_the_program_is_told(twins, mine, program, options):
    calls = {None: 4, ("repo",): 2, ("path",): 2, ("name",): 1}
    tools = {columns: program(ECHO, name=f"tool{place}") for place, columns in enumerate(calls)}
    files = rm.repos(twins).snapshots().files()
    tables = mine(
        {
            tool.script.stem: files.each(tool.command(Echo, columns=columns, text=True, **options))
            for columns, tool in tools.items()
        }
    )
    for columns, tool in tools.items():
        assert len(tool.items) == calls[columns]
        assert len(tables[tool.script.stem]) == 8
    for row in tables["tool0"]:
        assert f'"repo": "{row["repo"]}", "path": "{row["path"]}"' in row["told"]


@pytest.mark.parametrize("options", [{"version": 1}, {"keep": True}, {"concurrency": 1}], ids=str)
def test_no_answer_serves_an_item_from_elsewhere(twins, mine, program, options):
    repos = rm.repos(twins)
    echo = program(ECHO).command(Echo, **options)
    streams = {
        "commits": repos.commits(),
        "rows": repos.commits().each(one),
        "files": repos.files().each(one),
    }
    tables = mine({name: stream.each(echo) for name, stream in streams.items()})
    for name in streams:
        assert len(tables[name]) == 4
        place = "path" if name == "files" else "commit"
        assert all(row["repo"] in row["told"] and row[place] in row["told"] for row in tables[name])


def test_an_update_asks_only_about_what_is_new_or_told_otherwise(repo, mine, program):
    repo.commit(author="Ann <ann@example.org>")
    repo.commit(author="Bo <bo@example.org>")
    tool = program(ECHO)
    tables = {"told": rm.repos(repo).commits().each(tool.command(Echo, columns=["author_name"]))}
    mine(tables)
    tool.forget()
    mine(tables)
    assert not tool.starts
    repo.commit({".mailmap": "Anna <ann@example.org>\n"}, author="Cy <cy@example.org>")
    mine(tables)
    assert tool.items == [{"author_name": "Anna"}, {"author_name": "Cy"}]


def test_a_version_serves_other_folders_until_the_script_changes(repo, mine, program):
    repo.commit({"a": "a"})
    tool = program("return [{'told': 'old'}]")
    tables = {"told": rm.repos(repo).files().each(tool.command(Echo, version=1))}
    assert mine(tables, "first") == mine(tables, "second")
    assert len(tool.items) == 1
    tool.write("return [{'told': 'new'}]")
    with pytest.raises(rm.UsageError, match=r"tool\.py"):
        mine(tables, "first")
    assert mine(tables, "third")["told"][0]["told"] == "new"
    mine(tables, "third", recompute="tool")
    assert len(tool.items) == 3


@pytest.mark.parametrize(
    "changed", ["java", "tool.jar", "lib/a.jar", "classes/org/B.class", "rules", "extra"]
)
def test_all_that_the_words_name_is_an_input(repo, mine, tmp_path, monkeypatch, changed):
    repo.commit()
    project = tmp_path / "project"
    for name in ("java", "tool.jar", "lib/a.jar", "classes/org/B.class", "rules", "extra"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("#!/bin/sh\nwhile read item; do echo []; done\n")
    (project / "java").chmod(0o755)
    monkeypatch.chdir(project)
    words = ["./java", "-cp", "lib/*:classes", "-jar", "tool.jar", "--rules=rules"]
    tables = {"told": rm.repos(repo).each(rm.command(words, rows=Echo, inputs="extra"))}
    mine(tables)
    with (project / changed).open("a") as file:
        file.write("# more\n")
    with pytest.raises(rm.UsageError, match=changed.partition("/")[0]):
        mine(tables)


def test_a_study_finds_its_script_from_anywhere_and_is_exported_with_it(repo, tmp_path, program):
    repo.commit()
    project = tmp_path / "project"
    project.mkdir()
    (project / "study.py").write_text(STUDY)
    tool = program(ECHO)
    shutil.move(tool.script, project)
    run = ["run", project / "study.py", repo, "--out", project / "out", "--slots", 1]
    for folder in (tmp_path, project):
        done = repomine(*run, cwd=folder)
        assert done.returncode == 0, done.stderr
    assert len(tool.items) == 1

    assert repomine("export", "out", tmp_path / "package", cwd=project).returncode == 0
    tool.write("return []")
    doubtful = repomine(*run, cwd=tmp_path)
    assert doubtful.returncode == 2 and "which differ: give its full path" in doubtful.stderr

    shutil.rmtree(project)
    done = repomine("reproduce", "package", "--out", "again", cwd=tmp_path)
    assert "told: the same (1 row)" in done.stdout + done.stderr
