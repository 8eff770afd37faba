"""Users' own pages, and how a table keeps the page of its study."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import repomine as rm
from repomine.cli import main
from repomine.results import manifest
from repomine.studies import Study
from tests.report.reading import Report
from tests.repos import Repository

STUDY = """
import repomine as rm

def study(repos):
    return {"log": repos.commits()}
"""
PAGE = """
def page(report):
    rows = report.sql("SELECT author_name AS author, count(*) commits FROM log GROUP BY 1 ORDER BY 2 DESC;")
    report.figure("Authors", len(rows))
    report.sentence(f"{rows[0]['author']} leads.")
    report.table("Authors", rows)
    report.chart("Commits", rows)
    report.chart("By day", report.sql("SELECT time, author_name, count(*) FROM log GROUP BY ALL"), "layers")
"""
STORED = Path("out/.repomine/pages.json")


@pytest.fixture(scope="module")
def repos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    one = Repository(folder / "one")
    one.commit({"a.py": "1\n"}, time="2020-01-01", author="Ann <ann@example.org>")
    one.commit({"a.py": "2\n"}, "Fix it", time="2020-01-02", author="Ann <ann@example.org>")
    two = Repository(folder / "two")
    two.commit({"b.py": "1\n"}, time="2020-01-02", author="Bo <bo@example.org>")
    return [str(one), str(two)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(source, repos):
    Path("own.py").write_text(source)
    return main(["run", "own.py", *repos, "--out=out", "--debug", "--quiet"])


def mined(tables):
    rm.run(tables, "out", debug=True, quiet=True)
    return Report("out")


def test_a_page_is_drawn_by_the_run_and_the_report_runs_no_code(repos):
    assert run(STUDY + PAGE, repos) == 0
    Path("own.py").write_text("open('ran', 'w')")
    report = Report("out")
    assert not Path("ran").exists()
    assert report.findings == ["Ann leads."]
    assert report.figures["Authors"] == "2"
    assert report.rows("Authors") == [{"author": "Ann", "commits": "2"}, {"author": "Bo", "commits": "1"}]
    assert report.bars("Commits") == {"Ann": 2, "Bo": 1}
    assert report.series("By day")["Bo"] == {"2020-01-01": 0, "2020-01-02": 1}
    assert report.of(repos[1]).findings == ["Bo leads."]


def test_an_edited_page_is_drawn_again_and_refuses_no_run(repos):
    run(STUDY + PAGE, repos)
    Path("own.py").write_text(STUDY + PAGE.replace("leads", "wins"))
    assert main(["report", "out", "--study", "own.py"]) == 0
    assert Report("out").findings == ["Ann wins."]
    assert run(STUDY + PAGE.replace("leads", "is first"), repos) == 0
    assert Report("out").findings == ["Ann is first."]
    assert run(STUDY, repos) == 0
    assert "there were 3 rows" in Report("out").findings[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("report.sql('FROM nowhere')", "nowhere"),
        ("report.chart('c', [{'a': 'x', 'b': 'y'}])", "needs numbers in the column b"),
        ("report.chart('c', [], 'pie')", "one of bars"),
        ("report.table('t', [(1, 2)])", "are dicts"),
    ],
)
def test_a_page_that_raises_costs_no_table(line, cause, repos, capsys):
    assert run(f"{STUDY}\ndef page(report):\n    {line}\n", repos) == 0
    assert cause in capsys.readouterr().err
    assert len(rm.load("out")["log"]) == 3
    report = Report("out")
    assert "The page of own could not be drawn" in report.text
    assert "there were 3 rows" in report.findings[0]
    assert main(["report", "out", "--study", "own.py"]) == 2


@pytest.mark.parametrize(
    ("period", "start"),
    [
        (2020, "2020-01-01"),
        ("2020-09", "2020-09-01"),
        ("2020-W37", "2020-09-07"),
        ("2020-09-13", "2020-09-13"),
    ],
)
def test_a_chart_takes_any_period(period, start, repos):
    run(f"{STUDY}\ndef page(report):\n    report.chart('c', [dict(at={period!r}, a=1, b=2)], 'lines')", repos)
    assert Report("out").series("c") == {"a": {start: 1}, "b": {start: 2}}


def test_a_year_takes_no_comma(repos):
    run(f"{STUDY}\ndef page(report):\n    report.table('t', [dict(year=2020, lines=2020)])", repos)
    assert Report("out").rows("t") == [{"year": "2020", "lines": "2,020"}]


def test_stored_text_stays_text(repos):
    run(STUDY + PAGE, repos)
    STORED.write_text(STORED.read_text().replace("Ann", "<a href=x>Ann</a>"))
    report = Report("out")
    assert report.findings == ["<a href=x>Ann</a> leads."]
    assert "&lt;a href=x&gt;Ann&lt;/a&gt;" in report.bars("Commits")
    assert "<a href=x>" not in report.path.read_text()


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [
        ('"#4478dc"', '"red;position:fixed"'),
        ('"%Y-%m-%d"', '"<b>%Y"'),
        ('"type":"Chart"', '"type":"PlotlyChart"'),
        ('["Ann",2]', '["Ann"]'),
        ('"pages":[', '"pages":'),
    ],
)
def test_a_damaged_page_is_left_out_and_said_to_be(intact, damaged, repos):
    run(STUDY + PAGE, repos)
    assert intact in STORED.read_text()
    STORED.write_text(STORED.read_text().replace(intact, damaged))
    report = Report("out")
    assert "--study FILE" in report.text
    assert "there were 3 rows" in report.findings[0]


def test_renamed_tables_keep_their_pages(repos):
    Path("own.py").write_text(STUDY + PAGE)
    tables = {"bugs": rm.study("szz", repos)["szz"], "szz": rm.study("own.py", repos)["log"]}
    findings = mined(tables).findings
    assert findings[:2] == ["Ann leads.", "The lines of 1 of 1 fix lead back to 1 commit."]
    assert rm.load("out").manifest.tables["bugs"].made_by == [manifest.Maker("szz", "szz", built_in=True)]


def test_built_in_findings_follow_those_of_the_study_around_them(repos):
    study = (
        "import repomine as rm\ndef study(repos):\n    return {'log': rm.study('commits', repos)['commits']}"
    )
    run(study + PAGE, repos)
    assert Report("out").findings[:2] == ["Ann leads.", "In January 2020 there were 3 commits."]


def test_two_calls_of_a_study_stay_apart(repos):
    source = rm.repos(repos)
    tables = {name: rm.study("commits", source, author=name)["commits"] for name in ("Ann", "Bo")}
    figures = mined(tables).figures
    assert figures["Commits"] == "2"
    assert figures["Commits (Activity (Bo))"] == "1"


def test_a_copied_folder_has_the_same_page_and_says_nothing_twice(repos):
    shutil.copytree(Study("overview").source, "mine")
    expected = mined(rm.study("overview", repos)).findings
    shutil.rmtree("out")
    assert mined(rm.study("mine", repos)).findings == expected
    assert len(set(expected)) == len(expected)


def test_a_folder_of_an_earlier_release_is_drawn_by_its_study(repos):
    expected = mined(rm.study("commits", repos)).findings
    record = manifest.read(Path("out"))
    tables = {name: replace(table, made_by=[]) for name, table in record.tables.items()}
    manifest.write(replace(record, repomine="0.2.0", study="commits", tables=tables), Path("out"))
    assert Report("out").findings == expected


def test_a_manifest_cannot_name_a_file_to_run(repos):
    mined(rm.study("commits", repos))
    Path("trap.py").write_text("open('ran', 'w')")
    file = Path("out/manifest.json")
    record = json.loads(file.read_text())
    record["study"] = "trap.py"
    record["tables"]["commits"]["made_by"][0]["study"] = "trap.py"
    file.write_text(json.dumps(record))
    assert "there were 3 rows" in Report("out").findings[0]
    assert not Path("ran").exists()


def test_a_run_that_draws_nothing_imports_no_page(repos):
    program = f"""
import sys
from repomine.cli import main
assert main(["run", "szz", {repos[0]!r}, "--debug", "--quiet"]) == 0
print(*(name for name in sys.modules if name.endswith(".page") or name.startswith("repomine.report")))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_no_slot_imports_a_folder_s_page(repos):
    Path("own").mkdir()
    Path("own/__init__.py").write_text(STUDY)
    Path("own/page.py").write_text(
        f"print('imported', file=open({str(Path('log').absolute())!r}, 'a'))\n{PAGE}"
    )
    assert main(["run", "own", *repos, "--out=out", "--slots=1", "--quiet"]) == 0
    assert Path("log").read_text() == "imported\n"
    assert Report("out").findings == ["Ann leads."]
