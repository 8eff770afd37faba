import pytest

import repomine as rm
from repomine.cli import main
from tests.report.reading import Report
from tests.repos import Repository


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repo = Repository(tmp_path / "repo")
    repo.commit({"src/a.py": "1\n"}, time="2018-01-01")
    repo.tag("v1")
    repo.branch("old", repo.tip)
    repo.commit({"src/a.py": "2\n", "b.py": "2\n"}, time="2019-01-01")
    return repo


def drawn(tables):
    return Report(rm.run(tables, "out", debug=True, quiet=True).path)


@pytest.mark.parametrize(
    ("options", "caption", "tile"),
    [
        ({"until": "2018-06"}, "until 2018-06", "Files at the end of June 2018"),
        ({"until": "2999"}, "until 2999", "Files today"),
        ({"branch": "old"}, "the branch old", "Files on the branch old"),
        ({"range": "..v1"}, "the range ..v1", "Files at v1"),
        ({"range": "v1.."}, "the range v1..", "Changed files that exist today"),
        (
            {"path": "src/", "sample": 2, "first_parent": True, "skip_tests": True},
            "paths that match src/; a sample of 2 commits; first-parent commits only; without tests",
            "Changed files that exist today",
        ),
    ],
)
def test_a_studys_options_are_stated(repo, options, caption, tile):
    report = drawn(rm.study("files", repo, **options))
    assert f" · Chosen: {caption}\n" in report.text
    assert tile in report.figures


def test_a_whole_history_has_no_remark(repo):
    assert "Chosen" not in drawn(rm.study("overview", repo)).text


def test_the_steps_of_a_users_own_tables_are_stated_and_name_nobody(repo, tmp_path):
    repos = rm.repos(repo)
    recent = repos.commits(since="2019", until="2020", author="Ann")
    tables = {"counted": rm.sql("SELECT count(*) AS n FROM c", c=recent), "all": repos.commits(until="2020")}
    chosen = "since 2019-01-01 (in counted); until 2020-12-31; authors who match a pattern (in counted)"
    assert f"Chosen: {chosen}\n" in drawn(tables).text
    assert "Ann" not in (tmp_path / "out" / "manifest.json").read_text()


def test_a_list_of_commits_is_stated(repo, tmp_path):
    (tmp_path / "list.csv").write_text(f"repo,commit\n{repo},{repo.tip}\n")
    assert main(["run", "commits", "--commits", "list.csv", "--out", "out", "--debug", "--quiet"]) == 0
    report = Report("out")
    assert "Chosen: listed commits only\n" in report.text
    assert "In January 2019 there was 1 chosen commit." in report.findings
