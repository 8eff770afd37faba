"""Reading a run that is going or was stopped. The oracle is the same run once it has finished."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest

import repomine as rm
from repomine.cli import main
from repomine.runtime.run import running
from repomine.runtime.run.loading import open_results
from repomine.runtime.run.partial_tables import partial_results
from repomine.runtime.run.tracking import Tracking
from repomine.studies import BUILT_IN
from tests.report.reading import Report
from tests.repos import Repository, random_history
from tests.team import until

GATED = """
import os, time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    files: int

def gated(commit: rm.Commit) -> Iterator[Row]:
    if commit.message == "Break":
        raise ValueError("broken")
    while commit.message == "Wait" and os.environ["SLURM_GATE"] == "shut":  # Such a variable is no input.
        time.sleep(0.05)
    yield Row(len(commit.changes()))

def study(repos):
    rows = repos.commits().each(gated)
    return {
        "rows": rows,
        "changes": repos.changes(),
        "each": rows.aggregate("repo", files=rm.Sum("files"), usual=rm.Top("files", 2)),
        "total": rows.aggregate(files=rm.Sum("files")),
        "most": rm.sql("SELECT repo, max(files) AS files FROM t GROUP BY ROLLUP (repo) ORDER BY 1", t=rows),
    }

def page(report):
    report.sentence(f"There are {len(report.sql('FROM rows'))} rows.")
"""


@dataclass
class Length:
    letters: int


def length(commit: rm.Commit) -> Iterator[Length]:
    yield Length(len(commit.message))


@pytest.fixture
def corpus(tmp_path):
    """The last one waits for as long as the gate is shut."""
    (tmp_path / "gated.py").write_text(GATED)
    repos = [Repository(tmp_path / name) for name in "abc"]
    for size, repo in enumerate(repos, 1):
        repo.commit({f"file{number}": "text\n" for number in range(size)}, "Start")
        repo.commit({"file0": "more\n"}, "Go on")
    repos[0].commit({"file0": "broken\n"}, "Break")
    repos[-1].commit({"file0": "late\n"}, "Wait")
    return repos


@pytest.fixture
def start(tmp_path):
    started = []

    def start(repos, gate, *flags):
        command = ["run", "gated.py", *map(str, repos), "--out", "out", "--slots", "2", "--quiet", *flags]
        environment = {**os.environ, "SLURM_GATE": gate}
        started.append(
            subprocess.Popen([sys.executable, "-m", "repomine", *command], cwd=tmp_path, env=environment)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def before_and_after(monkeypatch):
    """Gives a run's tables as a reader gets them just before its end, and then its own."""

    def both(tables, out):
        seen = []
        publish = running.publish

        def look_first(*arguments):
            seen.append(partial_results(out, is_going=True))
            publish(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(running, "publish", look_first)
            final = rm.run(tables, out, slots=1, quiet=True)
        return seen[0], final

    return both


def when_finished(folder, repositories):
    def look():
        try:
            unfinished = open_results(folder, partial=True).unfinished
        except rm.UsageError:  # The run is only starting.
            return False
        return unfinished and unfinished.is_going and unfinished.finished == repositories

    until(look, f"{repositories} finished repositories")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_finished_repositories_have_the_rows_that_they_have_in_the_end(
    tmp_path, corpus, start, ending, capsys
):
    out = tmp_path / "out"
    run = start(corpus, "shut")
    when_finished(out, 2)
    going = rm.load(out)
    assert "is still going: 2 of 3 repositories are finished" in capsys.readouterr().err
    assert "2 of 3" in repr(going) and "2 of 3" in going["rows"]._repr_html_()
    assert going.unfinished.provisional == ["total", "most"]
    assert main(["export", str(out), str(tmp_path / "package")]) == 2
    assert "only a finished run can be exported" in capsys.readouterr().err
    run.send_signal(ending)
    run.wait(60)

    before = contents(out)
    stopped = rm.load(out)
    assert main(["query", str(out), "SELECT count(DISTINCT repo) AS repos FROM rows"]) == 0
    said = capsys.readouterr()
    assert said.out.split() == ["repos", "2"]
    assert said.err.count("was stopped: 2 of 3 repositories are finished") == 2
    page = rm.write_report(out, tmp_path / "page.html", study=tmp_path / "gated.py").read_text()
    assert "2 of 3 repositories finished" in page and "There are 4 rows." in page and "broken" in page
    assert contents(out) == before
    assert [path.name for path in out.iterdir()] == [".repomine"]

    assert start(corpus, "open").wait(60) == 1
    final = rm.load(out)
    assert final.unfinished is None and capsys.readouterr().err == ""
    finished = {str(repo) for repo in corpus[:2]}
    for partial in going, stopped:
        for name in "rows", "changes", "each", "most", "failures":
            assert list(partial[name]) == [row for row in final[name] if row["repo"] in finished]
            assert len(partial[name])
        assert list(partial["total"]) == [{"files": 5, "incomplete": True}]
    steps = {branch["text"]: branch for branch in Report(out).branches}
    assert steps["commits"]["items"] == "8 items"
    task = steps["task gated, giving Row rows"]
    assert (task["items"], task["failed"]) == ("7 items", "1 failure")


def test_a_run_that_has_finished_nothing_has_empty_tables_and_no_findings(tmp_path, corpus, start):
    out = tmp_path / "out"
    start(corpus[2:], "shut")
    when_finished(out, 0)
    results = rm.load(out)
    assert (results.unfinished.finished, results.unfinished.total) == (0, 1)
    assert list(results["rows"]) == [] and results["rows"].columns[-1] == "files"
    assert list(results["total"]) == [{"files": 0, "incomplete": True}]
    report = Report(out)
    assert "0 of 1 repository finished" in report.text and not report.findings


def test_an_update_shows_the_earlier_tables_or_its_own_and_says_which(tmp_path, corpus, start, capsys):
    out = tmp_path / "out"
    start(corpus[:2], "open").wait(60)
    earlier = list(rm.load(out)["rows"])
    corpus[0].commit({"file0": "new\n"}, "New")
    corpus[1].commit({"file0": "new\n"}, "Wait")
    run = start(corpus[:2], "shut")
    when_finished(out, 1)
    assert list(rm.load(out)["rows"]) == earlier
    assert "A later run is still going. These are the tables of the run of 2" in capsys.readouterr().err
    assert "A later run is still going" in Report(out).text
    assert [row["repo"] for row in rm.load(out, partial=True)["rows"]] == [str(corpus[0])] * 3
    assert main(["query", str(out), "--partial"]) == 0
    assert "1 of 2 repositories is finished" in capsys.readouterr().err
    assert main(["export", str(out), str(tmp_path / "package")]) == 2
    run.kill()
    run.wait()

    start(corpus[1:], "shut")  # The finished one is no longer listed.
    when_finished(out, 0)
    assert rm.load(out, partial=True).unfinished.total == 2


def test_a_refused_run_leaves_the_folder_finished(tmp_path, repo):
    repo.commit({"a": "a\n"})
    word = tmp_path / "word"
    word.write_text("one")

    def reads(commit: rm.Commit) -> Iterator[Length]:
        yield Length(len(word.read_text()))

    tables = {"rows": rm.repos(repo).commits().each(reads)}
    rm.run(tables, tmp_path / "out", slots=1, quiet=True)
    word.write_text("another")
    with pytest.raises(rm.UsageError, match="other inputs"):
        rm.run(tables, tmp_path / "out", slots=1, quiet=True)
    assert rm.load(tmp_path / "out").unfinished is None


def test_the_stored_outline_gives_the_tables_of_the_built_in_studies(tmp_path, before_and_after):
    repos = rm.repos([random_history(tmp_path / f"r{seed}", seed, 6, odd=False) for seed in (1, 2)])
    names = set(BUILT_IN) - {"issues", "syntax", "technologies", "warnings"}  # Those need an input.
    tables = {
        f"{study}_{name}": table for study in sorted(names) for name, table in rm.study(study, repos).items()
    }
    partial, final = before_and_after(tables, tmp_path / "out")
    assert list(partial) == list(final)
    for name in final:
        differing = "incomplete" if "repo" not in final[name].columns else None
        rows = [[cell for column, cell in row.items() if column != differing] for row in final[name]]
        assert [
            [cell for column, cell in row.items() if column != differing] for row in partial[name]
        ] == rows, name


def test_stored_sql_reaches_no_file_and_keeps_no_secret(tmp_path, repo, monkeypatch, before_and_after):
    monkeypatch.setenv("SERVICE_TOKEN", "a-long-secret-value")
    repo.commit({"a": "a\n"}, "Start")
    (tmp_path / "own.csv").write_text("word\nyes\n")
    rows = rm.repos(repo).commits().each(length)
    tables = {
        "dated": rm.sql(
            "SELECT typeof(?) AS kind, letters + ?[1] AS more FROM t", date(2020, 1, 2), (3, 4), t=rows
        ),
        "outside": rm.sql(f"FROM '{tmp_path / 'own.csv'}'"),
        "secret": rm.sql("SELECT length(?) AS letters", "a-long-secret-value"),
    }
    partial, final = before_and_after(tables, tmp_path / "out")
    assert list(partial["dated"]) == list(final["dated"]) == [{"kind": "DATE", "more": 8}]
    assert list(partial) == ["dated"] and len(final) == 3
    assert "The table outside is left out" in str(partial.unfinished)
    assert partial.unfinished.left_out["secret"] == "its SQL holds a secret"
    assert not any(b"a-long-secret-value" in content for content in contents(tmp_path / "out").values())


def test_a_repository_that_waits_for_its_tracker_is_not_finished(tmp_path, hosted, monkeypatch):
    tables = {"issues": rm.repos("github.com/team/app").issues()}
    rm.run(tables, tmp_path / "out", slots=1, quiet=True)

    def interrupt(self, say):
        if self._arrived:
            raise KeyboardInterrupt

    monkeypatch.setattr(Tracking, "collect", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rm.run(tables, tmp_path / "out", slots=1, quiet=True)
    assert rm.load(tmp_path / "out", partial=True).unfinished.finished == 0
