import pytest

import repomine as rm
from repomine.cli import main
from repomine.studies import technologies
from repomine.studies.technologies import Sign
from tests.report.reading import Report
from tests.repos import Repository
from tests.sources.hosts import Host, Project

TABLE = """\
Technology,Keyword,File extension
eugenia,gmf.node,ecore
eol,var,eol
eol,,*.EGL
gmf,gmf.graph,.figure
"""
FILES = {
    "a": {"m.ecore": "@gmf.node", "n/M.ECORE": "gmf.node", "x.eol": "var x", "y.egl": "", "g.figure": "no"},
    "b": {"m.ecore": "gmf.node", "x.eol": "var y", "g.figure": b"\xff gmf.graph"},
    "c": {"m.ecore": "gmf-node", "notes.txt": "gmf.node", "x.eol/readme": "var"},
}
TOGETHER = [("eol", "eugenia", 2), ("eol", "gmf", 1), ("eugenia", "gmf", 1)]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    repos = {name: Repository(tmp_path / name) for name in FILES}
    for name, repo in repos.items():
        repo.commit(FILES[name])
    return repos


def test_uses_and_pairs(tmp_path, corpus, mine):
    tables = mine(technologies.study(rm.repos(corpus.values()), tmp_path / "table.csv"))
    assert [(row["repo"][-1], row["technology"], row["files"]) for row in tables["technologies"]] == [
        ("a", "eol", 2),
        ("a", "eugenia", 2),
        ("b", "eol", 1),
        ("b", "eugenia", 1),
        ("b", "gmf", 1),
        ("c", None, 0),
    ]
    assert [tuple(row.values()) for row in tables["together"]] == TOGETHER


def test_the_repositories_can_come_from_a_search_for_each_row(tmp_path, corpus, monkeypatch):
    projects = [
        Project(f"team/{name}", repo.url, files={path: str(text) for path, text in FILES[name].items()})
        for name, repo in corpus.items()
    ]
    with Host(projects) as host:
        for name, value in host.environ.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        assert main(["run", "technologies", "--table=table.csv", "--search", "--out=out", "--slots=1"]) == 0
    assert sorted(request.parameters["q"] for request in host.requests) == [
        '"egl" in:path extension:egl',
        '"gmf.graph" extension:figure',
        '"gmf.node" extension:ecore',
        '"var" extension:eol',
    ]
    assert [tuple(row.values()) for row in rm.load("out")["together"]] == TOGETHER


def test_a_keyword_stays_one_phrase_of_the_search():
    assert technologies.query(Sign("x", 'a" user:b\\', "c")) == '"a user:b" extension:c'
    assert technologies.query(Sign("x", "<%", "c")) == '"c" in:path extension:c'


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("technology,extension\na,b\n", "no column 'keyword'"),
        ("technology,keyword\na,b\n", "column 'extension'"),
        ('technology,keyword,extension\na,b,"c, d"\n', "several rows"),
        ("technology,keyword,extension\n", "lists no technology"),
    ],
)
def test_a_wrong_table_names_the_cause(tmp_path, table, cause):
    (tmp_path / "table.csv").write_text(table)
    with pytest.raises(rm.UsageError, match=cause):
        technologies.read_signs(tmp_path / "table.csv")


def test_an_extension_that_no_file_has_is_named(tmp_path, corpus, mine):
    (tmp_path / "table.csv").write_text(f"{TABLE}emf,,ecroe\nunused,no such word,txt\n")
    tables = mine(rm.study("technologies", rm.repos(corpus.values()), table=tmp_path / "table.csv"))
    assert tables["unmatched"] == [{"technology": "emf", "extension": "ecroe"}]
    finding = "No file has these extensions, so check their spelling: ecroe (for emf)."
    assert finding in Report(tmp_path / "out").findings
