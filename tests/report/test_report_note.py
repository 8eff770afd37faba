"""Findings are drawn again exactly when they may have changed."""

import shutil
from pathlib import Path

import pytest

import repomine as rm
from repomine.report import report_note
from repomine.report.pages.subjects import Subjects
from tests.report.reading import Report
from tests.repos import Repository

STUDY = """
def study(repos):
    return {"commits": repos.commits()}

def page(report):
    report.sentence(f"I see {len(report.sql('FROM commits'))}.")
"""


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(STUDY)
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"})
    mine(repo)
    assert Report("out").findings == ["I see 1."]
    return repo


@pytest.fixture
def drawn(repo, monkeypatch):
    """The subjects that are drawn after the first report."""
    subjects = []
    draw = Subjects.of

    def noting(self, repository):
        subjects.append(repository)
        return draw(self, repository)

    monkeypatch.setattr(Subjects, "of", noting)
    return subjects


def mine(repo):
    rm.run(rm.study("own.py", repo), "out", debug=True, quiet=True)


def test_the_same_tables_get_only_new_details(repo, drawn):
    before = Path("out/report.html").read_bytes()
    mine(repo)
    renewed = rm.write_report("out").read_bytes()
    assert not drawn
    assert renewed != before
    whole = rm.write_report("out", "whole.html").read_bytes()
    assert drawn
    mark = b"<!-- the details of the run -->"
    assert renewed.split(mark)[1] == whole.split(mark)[1]


def test_new_rows_and_an_edited_page_show(repo):
    repo.commit({"a": "2"})
    mine(repo)
    assert Report("out").findings == ["I see 2."]
    Path("own.py").write_text(STUDY.replace("I see", "We count"))
    mine(repo)
    assert Report("out").findings == ["We count 2."]


def test_a_folder_from_elsewhere_and_other_code_draw_anew(drawn, monkeypatch):
    shutil.copytree("out", "copy")
    rm.write_report("copy")
    assert len(drawn) == 1
    monkeypatch.setattr(report_note, "_installed_files", lambda: [1])
    rm.write_report("out")
    assert len(drawn) == 2


def test_a_damaged_note_is_passed_over(drawn):
    Path("out/.repomine/report.json").write_text('{"digest": ')
    assert Report("out").findings == ["I see 1."]
    assert drawn
