import webbrowser

import pytest

import repomine as rm
from repomine.cli import main
from tests.report.reading import Report, results
from tests.repos import Repository


@pytest.fixture
def folder(tmp_path):
    return results(tmp_path / "out", own="SELECT 1 AS n")


def test_it_replaces_its_own_report_with_the_same_bytes(folder, capsys):
    assert main(["report", str(folder)]) == 0
    assert capsys.readouterr().out == f"{folder / 'report.html'}\n"
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert rm.write_report(folder) == folder / "report.html"
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_out_is_a_file_or_a_folder(folder, tmp_path):
    assert rm.write_report(folder, tmp_path / "new" / "a.html").is_file()
    assert rm.write_report(folder, tmp_path / "new") == tmp_path / "new" / "report.html"
    assert not (folder / "report.html").exists()


@pytest.mark.parametrize("content", [b"", b"<html>mine</html>"])
def test_it_never_replaces_another_file(folder, content, capsys):
    (folder / "report.html").write_bytes(content)
    assert main(["report", str(folder)]) == 2
    assert "was not written by repomine" in capsys.readouterr().err
    assert (folder / "report.html").read_bytes() == content


def test_it_keeps_an_edited_report_and_follows_no_link(folder, tmp_path):
    path = rm.write_report(folder)
    edited = path.read_bytes().replace(b"<h1>", b"<h1>Our ")
    path.write_bytes(edited)
    with pytest.raises(rm.UsageError, match="was changed"):
        rm.write_report(folder)
    assert path.read_bytes() == edited
    (tmp_path / "link.html").symlink_to(tmp_path / "nowhere")
    with pytest.raises(rm.UsageError, match="not written by repomine"):
        rm.write_report(folder, tmp_path / "link.html")


def test_wrong_folders_get_a_clear_message(folder, tmp_path):
    for source, out, message in [
        (tmp_path / "missing", None, "there is no folder"),
        (folder / "own.parquet", None, "is a file"),
        (tmp_path, None, "neither a run nor a simulation"),
        (folder, folder / "own.parquet" / "a.html", "cannot write"),
    ]:
        with pytest.raises(rm.UsageError, match=message):
            rm.write_report(source, out)


@pytest.mark.parametrize(
    "name", ["own.parquet", "manifest.json", "simulation.json", ".repomine/trace-1.jsonl"]
)
def test_a_damaged_file_is_named(folder, name):
    (folder / ".repomine").mkdir()
    (folder / name).write_text("garbage\n")
    with pytest.raises(rm.UsageError, match=name):
        rm.write_report(folder)
    assert not (folder / "report.html").exists()


def test_repo_takes_the_end_of_a_name(tmp_path):
    names = ["github.com/a/flask", "github.com/b/flask", "github.com/b/reflask"]
    folder = results(tmp_path / "out", names, own=f"SELECT unnest({names}) AS repo, unnest([1, 2, 3]) AS n")
    for typed in "B/Flask", "https://github.com/b/flask.git/", names[1]:
        report = Report(folder, repo=typed)
        assert report.path == folder / "report-github.com-b-flask.html"
        assert report.findings == ["In own, the sum of n is 2."]
    for typed, message in (
        ("flask", "fits several .*a/flask and .*b/flask$"),
        ("ref", "no repo.*has .*reflask$"),
    ):
        with pytest.raises(rm.UsageError, match=message):
            rm.write_report(folder, repo=typed)


def test_overview_prints_what_its_page_says_and_open_shows_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_only_once(url):
        opened.append(url)
        return len(opened) == 1

    monkeypatch.setattr(webbrowser, "open", open_only_once)
    page = tmp_path / "overview-results" / "report.html"
    Repository("r").commit({"a\x1b[2J\n.py": "def f(x): return x or 1\n"})
    assert main(["run", "overview", "r", "--debug"]) == 0
    printed = capsys.readouterr().out
    assert page.exists() and not opened
    findings = Report(page.parent).findings
    assert printed.splitlines() == ["", *findings, "", "The report is overview-results/report.html"]
    assert "hot spot is a\\x1b[2J .py" in printed
    assert main(["run", "commits", "r", "--debug", "--quiet", "--open"]) == 0
    assert capsys.readouterr() == ("", "")
    assert main(["report", "overview-results", "--open"]) == 0
    assert opened == [(tmp_path / "commits-results" / "report.html").as_uri(), page.as_uri()]
    assert "no browser could be started" in capsys.readouterr().err
    page.write_text("mine")
    assert main(["run", "overview", "r", "--debug"]) == 2
    assert "the tables are written" in capsys.readouterr().err and page.read_text() == "mine"


def test_a_study_keeps_its_own_parameter_called_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Repository("r").commit({"a": ""})
    (tmp_path / "s.py").write_text("def study(repos, open=False):\n    return {str(open): repos.commits()}")
    assert main(["run", "s.py", "r", "--debug", "--open"]) == 0
    assert list(rm.load("s-results")) == ["True"] and not (tmp_path / "s-results" / "report.html").exists()
