import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

import repomine as rm
from repomine.cli import main
from repomine.report.html import document
from repomine.results import formats, manifest
from tests.report.reading import Made, Report, results
from tests.repos import Repository

STUDY = """
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial

import repomine as rm

@dataclass
class Echo:
    said: str

def echo(said, commit: rm.Commit) -> Iterator[Echo]:
    yield Echo(said)

def study(repos, word: tuple[str, ...] = (), loud: bool = True, at_most: int = 1, day: date | None = None):
    return {"echo": repos.commits().each(partial(echo, repr((word, loud, at_most, day))))}
"""


def test_the_command_reproduces_the_tables_through_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"})
    Path("my study.py").write_text(STUDY)
    words = ["--word", 'it\'s $(touch x) * "q"\n<b>', "--word=-x", "--word", ""]
    flags = [*words, *shlex.split("--no-loud --at-most -3 --day 2020-02 --format jsonl --timeout 60")]
    assert main(["run", "my study.py", str(repo), *flags, "--out", "the results", "--quiet"]) == 0
    repo.commit({"a": "2"})
    (command,) = Report("the results").commands
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-c", command], check=True, env=os.environ | {"PATH": path})
    assert Path("the results-again/echo.jsonl").read_text() == Path("the results/echo.jsonl").read_text()
    assert len(rm.load("the results-again")["echo"]) == 1
    assert not Path("x").exists()


def test_a_run_from_python_is_reproduced_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"})

    def study(repos):
        return {"commits": repos.commits()}

    first = rm.run(study(rm.repos(repo)), "it's", slots=1, quiet=True)
    again = eval(Report(first.path).commands[0], {"rm": rm, "study": study})
    assert again.path != first.path
    assert list(again["commits"]) == list(first["commits"])


def test_failures_are_listed_and_grouped_by_cause(tmp_path):
    failures = """SELECT 'r' || i % 7 AS repo, NULL::VARCHAR AS commit, 'f' || i AS path, 'parse' AS step,
        if(i < 990, 'bad byte at ' || i || ' of src/' || i, 'it hangs') AS reason FROM range(1000) t(i)"""
    report = Report(results(tmp_path / "out", failures=failures, own="SELECT 1 AS n, true AS incomplete"))
    assert "The run had 1,000 failures" in report.text
    assert report.tables["The most common causes"][1:] == [
        ["bad byte at 0 of src/0", "990", "7", "parse"],
        ["it hangs", "10", "7", "parse"],
    ]
    assert report.tables["1,000 failures"][2] == ["bad byte at 1 of src/1", "r1", "", "f1", "parse"]
    assert "failures.parquet has all" in report.text
    assert "own has 1 incomplete row" in report.text


def test_a_run_in_which_everything_failed(tmp_path):
    url = (tmp_path / "missing").as_uri()
    assert main(["run", "lines", url, "--out", str(tmp_path / "out"), "--quiet"]) == 1
    report = Report(tmp_path / "out")
    assert "nothing to draw" in report.text
    assert "could not be mined" in report.text
    assert "missing" in report.rows("1 failure")[0]["repository"]


def test_a_failed_repository_is_neither_counted_nor_promised(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"})
    missing = (tmp_path / "missing").as_uri()
    whole = Report(rm.run({"commits": rm.repos(repo).commits()}, tmp_path / "a", debug=True).path)
    assert "gives the same tables" in whole.text
    assert main(["run", "commits", str(repo), missing, "--out", str(tmp_path / "b"), "--slots=1"]) == 1
    report = Report(tmp_path / "b")
    assert "1 of 2 repositories\n" in report.text
    assert "same tables" not in report.text and "no pin for 1 repository" in report.text
    lost, found = report.rows("Repositories and their pinned commits")
    assert lost["commit"] == "no pin"
    assert found == {"repository": str(repo), "commit": repo.tip}
    assert "1 failure" in report.of(lost["repository"]).tables
    assert "1 failure" not in report.of(str(repo)).tables


@pytest.mark.parametrize(
    "doubt",
    [
        {"mixed": ["the code"]},
        {"trackers": [manifest.TrackerRead("r", "issue", "api", "r", datetime.now(UTC), 1)]},
    ],
)
def test_the_same_tables_are_not_promised_of_what_no_pin_holds(tmp_path, doubt):
    folder = results(tmp_path / "out", own="SELECT 1 AS n")
    manifest.write(replace(manifest.read(folder), **doubt), folder)
    assert "the tables may differ" in Report(folder).text


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_large_text_table_is_read_without_buffering_all_of_it(tmp_path, monkeypatch, format):
    monkeypatch.setattr(formats, "_SMALL_FILE", 1000)
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"})
    lines = "repeat('\"x\"' || chr(10) || repeat('y', 996), if(i = 9, 2000, 5))"
    query = f"SELECT {lines} AS text FROM commits, range(1000) t(i)"
    tables = {"texts": rm.sql(query, commits=rm.repos(repo).commits())}
    found = rm.run(tables, tmp_path / "out", format=format, slots=1, quiet=True)
    assert 2e6 < found.manifest.tables["texts"].row_limit < 2.1e6
    assert found.sql("SELECT count(*), max(length(text)) FROM texts").fetchall() == [(1000, 2_000_000)]
    assert "could not be drawn" not in Report(found.path).text


def test_the_largest_parts_give_way_to_the_size_limit(tmp_path, monkeypatch):
    failures = "SELECT 'r' AS repo, 'c' AS commit, 'p' AS path, 's' AS step, repeat('<', 300) AS reason"
    folder = results(tmp_path / "out", failures=f"{failures} FROM range(300)", own="SELECT 1 AS n")
    limit = rm.write_report(folder).stat().st_size - 20_000
    monkeypatch.setattr(document, "_LARGEST", limit)
    report = Report(folder)
    assert report.path.stat().st_size < limit
    assert "to keep this file small: 300 failures" in report.text
    assert "The most common causes" in report.tables


def test_ten_thousand_repositories_give_a_small_page(tmp_path):
    query = """SELECT 'host/repo' || r AS repo, c::VARCHAR AS commit,
        to_timestamp(1e9 + r * 4e4 + c * 1e7) AS time, 'language ' || r % 50 AS language, r + c AS lines
        FROM range(10000) a(r), range(3) b(c) ORDER BY r, c"""
    report = Report(
        results(tmp_path / "out", [f"host/repo{r}" for r in range(10_000)], lines=Made("lines", query))
    )
    layers = report.series("Lines by language")
    assert sum(list(layer.values())[-1] for layer in layers.values()) == sum(range(2, 10_002))
    assert len(layers) == 11
    assert next(iter(report.series("Lines by repository"))) == "host/repo9999"
    assert report.path.stat().st_size < 3e6
    assert "no room for 9,980 more repositories" in report.text
    alone = Report(tmp_path / "out", repo="repo7777")
    assert alone.figures["Lines"] == "7,779" and not alone.choices
    assert "repo1" not in alone.path.read_text().partition('id="library"')[0]


def test_the_chooser_reaches_each_repository_that_there_is_room_for(tmp_path, monkeypatch):
    names = [f"host/it's {r}" for r in range(120)]
    query = (
        "SELECT 'host/it''s ' || r AS repo, 'f' AS technology, r AS files FROM range(120) a(r), range(r + 1)"
    )
    report = Report(results(tmp_path / "out", names, technologies=Made("technologies", query)))
    assert list(report.choices) == sorted(names) and "no room" not in report.text
    assert report.of(names[9]).rows("The most used technologies") == [{"technology": "f", "files": "90"}]
    limit = report.path.stat().st_size - 80_000
    monkeypatch.setattr(document, "_LARGEST", limit)
    report = Report(tmp_path / "out")
    kept = len(report.choices)
    assert report.path.stat().st_size < limit
    assert 0 < kept < 120 and set(report.choices) == set(names[-kept:])
    assert f"no room for {120 - kept} more repositories" in report.text and "--repo NAME" in report.text
