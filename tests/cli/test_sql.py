"""`repomine sql`, and `repomine query` on several runs."""

import os
import tempfile
from typing import NamedTuple

import pytest

import repomine as rm
from repomine.cli import main
from repomine.results.named_tables import references
from tests.repos import Repository


class Reply(NamedTuple):
    status: int
    answer: str
    said: str


@pytest.fixture
def ask(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name in "rs":
        repo = Repository(tmp_path / name)
        repo.commit({"a.py": "def f():\n    pass\n", "b.py": "1\n"}, time="2019-01-01")
        repo.commit({"a.py": "def f():\n    return 1\n", "b.py": "1\n2\n3\n"}, time="2021-01-01")

    def ask(command, *arguments):
        slots = [] if command == "query" else ["--slots=1"]
        status = main([command, *arguments, *slots])
        printed = capfd.readouterr()
        return Reply(status, answer=printed.out, said=printed.err)

    return ask


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("FROM Lines l, files.coupling WHERE 1 IN (FROM szz) -- changes", "lines szz files.coupling"),
        ("WITH commits AS (FROM changes) SELECT 'szz', files FROM commits", "changes"),
        ("WITH commits AS (FROM commits) FROM commits", "commits"),
        ("WITH a AS (FROM lines), lines AS (SELECT 1) FROM a, lines", "lines"),
        ("FROM (WITH szz AS (SELECT 1) FROM szz), szz", "szz"),
        ("WITH RECURSIVE files AS (FROM lines UNION FROM files) FROM files", "lines"),
        ("PIVOT changes ON status IN ('added')", "changes"),
        ("DESCRIBE szz;", "szz"),
    ],
)
def test_the_tables_that_a_query_names(query, named):
    assert [reference.sql.replace('"', "") for reference in references(query)] == named.split()


def test_a_join_is_answered_and_leaves_nothing(ask, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    query = (
        "SELECT year(commits.time) y, sum(added) n FROM changes JOIN commits USING (repo, commit) GROUP BY 1"
    )
    status, answer, _ = ask("sql", "--since", "2020", query, "r", "s")
    assert (status, answer) == (0, "y,n\n2021,6\n")
    assert sorted(os.listdir()) == ["r", "s", "scratch"]
    assert not os.listdir(scratch)


def test_only_the_named_tables_are_mined_and_kept(ask):
    query = "SELECT together, status FROM files.coupling, complexity.touched ORDER BY ALL LIMIT 1"
    status, answer, said = ask("sql", query, "r", "--out=o", "--skip-bots")
    assert (status, answer) == (0, "together,status\n2,added\n")
    assert "--skip-bots does not apply to complexity" in said
    assert list(rm.load("o")) == ["complexity_touched", "files_coupling"]
    assert ask("sql", "FROM complexity.touched, files.coupling", "r", "--out=o", "--skip-bots").status == 0
    assert rm.load("o").manifest.work.jobs_run == 0


def test_a_table_turns_on_the_switch_that_brings_it_whatever_its_name(ask):
    status, answer, _ = ask("sql", "SELECT count(*) n FROM dependencies.events", "r", "--debug")
    assert (status, answer) == (0, "n\n0\n")


@pytest.mark.parametrize("quiet", [[], ["--quiet"]])
def test_a_failure_is_reported_beside_the_answer(ask, quiet):
    status, answer, said = ask("sql", "SELECT count(*) n FROM commits, failures", "r", "./gone", *quiet)
    assert (status, answer) == (1, "n\n2\n")
    assert "1 failure" in said
    assert "gone" in said


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT nope FROM lines", "nope"),
        ("FROM lines, comits", "The tables are: agents, changes"),
        ("FROM files.pairs", "it has files, coupling"),
        ("SELECT 1", "names no table"),
        ("FROM lines; FROM szz", "one SELECT"),
        ("COPY lines TO 'x.csv'", "one SELECT"),
        ("SELECT '\udce9' FROM lines", "not UTF-8"),
    ],
)
def test_a_wrong_query_fetches_nothing(ask, tmp_path, query, message):
    status, answer, said = ask("sql", query, (tmp_path / "r").as_uri(), "--cache=c", "--out=o")
    assert (status, answer) == (2, "")
    assert message in said
    assert sorted(os.listdir()) == ["r", "s"]


def test_several_runs(ask):
    for call in ("commits r --out=a", "commits s --out=b", "commits r --out=old/a", "changes r --out=main"):
        assert ask("run", *call.split()).status == 0

    def counted(tables, *folders):
        status, answer, said = ask("query", *folders, f"SELECT count(*) FROM {tables}")
        return said if status else int(answer.split()[1])

    assert counted("changes JOIN commits USING (repo, commit)", "a", "main") == 4
    assert counted("commits", "a", "b") == 4
    assert counted("b.commits", "a", "b/") == counted("commits", "a", "./a") == 2
    assert counted('"old/a".commits', "a", "old/a") == 2
    assert counted("failures", "a", "old/a", "main") == 0
    assert 'share a repository: write a.commits or "old/a".commits' in counted("commits", "a", "old/a")
    assert ask("run", "commits", "s", "--out=late", "--since=2020").status == 0
    assert "differ in their study, options" in counted("commits", "a", "late")
    assert "b.commits (2 rows): repo" in ask("query", "a", "b").answer


def test_a_query_on_listed_commits_may_name_their_list(ask, tmp_path):
    tip = (tmp_path / "r/refs/heads/main").read_text().strip()
    (tmp_path / "list.csv").write_text(f"repo,commit,label\n./r,{tip},bug\n")
    query = "SELECT label, sum(added) AS added FROM listed JOIN changes USING (repo, commit) GROUP BY 1"
    assert ask("sql", query, "--commits", "list.csv").answer.split() == ["label,added", "bug,3"]
