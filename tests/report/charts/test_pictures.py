import pytest

import repomine as rm
from repomine.cli import main
from repomine.studies import BUILT_IN
from tests.report.reading import Report, results
from tests.repos import Repository

TITLES = {
    "commits": ["Commits per day", "Authors with the most commits", "When commits are written"],
    "changes": ["Lines added and deleted per day, without merges", "Files changed most often"],
    "lines": ["Lines by language", "Lines by repository"],
    "sloc": ["Code by language", "Comments by language", "Code by repository"],
    "files": ["Files that change together", "Files changed most often"],
    "survival": ["Lines alive, by the year they were written", "Lines alive, by their author"],
    "szz": ["Fixes with a suspect, per day", "Files fixed most often"],
    "people": ["People with the most commits", "Truck factor"],
    "jit": ["Commits that introduced a defect, per day", "Time until a commit was known to be buggy"],
    "shared": ["Commits in common", "File contents in common"],
    "complexity": ["Mean complexity of a function", "Files whose functions changed most often"],
    "functions": ["Changes to functions per day", "Functions changed most often"],
    "warnings": ["Warnings by rule"],
    "syntax": ["Matches by capture"],
    "dependencies": ["Packages that occur together", "Most used packages", "Changes to dependencies per day"],
    "releases": ["Releases per day", "Time from a commit to its release"],
    "technologies": ["Technologies that occur together"],
}
FLAGS = {
    "complexity": ["--touched"],
    "dependencies": ["--history"],
    "warnings": ["--findings"],
    "syntax": ["--language", "python", "--query", "(identifier) @name", "--matches"],
    "technologies": ["--table", "signs.csv"],
}


def drawn(study, *arguments):
    assert main(["run", study, *map(str, arguments), "--out", "out", "--slots", "1", "--quiet"]) == 0
    return Report("out")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("study", sorted({*BUILT_IN} - {"issues", "overview"}))  # The first needs a tracker.
def test_each_built_in_study_has_its_own_picture(study, tmp_path):
    forks = [Repository(tmp_path / name) for name in ("one", "two")]
    for repo in forks:
        for month in (1, 2, 3):
            code = f"import os\ndef f():\n    return {month}\n"
            files = {"a.py": code, "b.py": code + "x = 1\n", "requirements.txt": "flask\nrich\n"}
            repo.commit(files, "Fix it", time=f"2020-0{month}-15")
        repo.tag("v1")
    (tmp_path / "signs.csv").write_text("technology,keyword,extension\nOS,import os,py\nX,x =,py\n")
    report = drawn(study, *forks, *FLAGS.get(study, ()))
    assert set(TITLES[study]) <= report.charts.keys()
    assert not [title for title in report.charts if ": " in title], "a table fell back on a guess"
    assert "could not be drawn" not in report.text


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_growth_carries_a_finished_repository_forward(tmp_path, format):
    old, new = Repository(tmp_path / "old"), Repository(tmp_path / "new")
    old.commit({"a.py": "1\n" * 10, "b.c": "1\n" * 5}, time="2020-01-01")
    old.commit({"b.c": None}, time="2020-02-01")
    new.commit({"a.py": "1\n" * 100}, time="2020-03-01")
    new.commit({"a.py": "1\n" * 300}, time="2020-04-01")
    report = drawn("lines", old, new, "--format", format)
    days = ["2020-01-01", "2020-02-01", "2020-03-01", "2020-04-01"]
    assert report.series("Lines by language") == {
        "Python": dict(zip(days, [10, 10, 110, 310], strict=True)),
        "C": dict(zip(days, [5, 0, 0, 0], strict=True)),
    }
    assert len(report.charts["Lines by language"]) == 3


def test_growth_ends_on_the_tip_whatever_the_clocks_say(tmp_path):
    repo = Repository(tmp_path / "r")
    times = ["2020-01-01", 5, "2020-02-01", "2999-01-01", "2020-09-01", "2020-03-01", "2020-03-01"]
    for lines, time in zip([1, 70, 2, 80, 90, 60, 7], times, strict=True):
        repo.commit({"a.py": "x\n" * lines}, time=time)
    (curve,) = drawn("lines", repo).series("Lines by language").values()
    assert curve == {"2020-01-01": 1, "2020-02-01": 2, "2020-03-01": 7}
    assert curve["2020-03-01"] == int(repo.git("grep", "-c", "", "main").split(b":")[-1])


def test_one_snapshot_each_gives_bars(tmp_path):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.py": "1\n2\n", "b.c": "1\n"})
    assert drawn("lines", repo, "--every", "tip").bars("Lines by language") == {"Python": 2, "C": 1}


def test_small_layers_are_gathered_and_nothing_is_lost(tmp_path):
    query = """SELECT 'r' AS repo, m::VARCHAR AS commit, make_timestamp(2020, m, 9, 0, 0, 0) AS time,
        '2020-0' || m AS period, 'rule ' || n AS rule, n * m AS warnings
        FROM range(1, 4) a(m), range(1, 101) b(n)"""
    layers = Report(results(tmp_path / "out", warnings=query)).series("Warnings by rule")
    assert list(layers) == [*(f"rule {n}" for n in range(100, 90, -1)), "all the rest"]
    assert [sum(layer[f"2020-0{m}-01"] for layer in layers.values()) for m in (1, 3)] == [5050, 15150]


def test_survival_layers_are_in_the_order_of_their_years(tmp_path):
    query = """SELECT 'r' AS repo, t::VARCHAR AS commit, make_timestamp(t, 1, 1, 0, 0, 0) AS time, y AS year,
        y - 2000 AS lines FROM range(2001, 2021) a(t), range(2001, 2021) b(y) WHERE y <= t ORDER BY t, y"""
    layers = Report(results(tmp_path / "out", by_year=query)).series(
        "Lines alive, by the year they were written"
    )
    assert list(layers) == [str(year) for year in range(2001, 2021)]


def test_the_heat_map_is_symmetric(tmp_path):
    query = "FROM (VALUES ('A', 'B', 3), ('A', '2020', 1)) t(technology_a, technology_b, repos)"
    cells = Report(results(tmp_path / "out", together=query)).cells("Technologies that occur together")
    assert cells == {("A", "B"): 3, ("B", "A"): 3, ("A", "2020"): 1, ("2020", "A"): 1}


def test_the_week_follows_the_authors_clock_and_churn_leaves_merges_out(tmp_path):
    commits = """SELECT 'r' AS repo, TIMESTAMPTZ '2024-01-01 23:30Z' AS time, 'Ann' AS author_name,
        time AS author_time, 120 AS author_offset"""
    changes = """SELECT 'r' AS repo, TIMESTAMPTZ '2024-01-01 12:00Z' AS time, 'a' AS path, *
        FROM (VALUES (5, 2, false), (900, 900, true)) t(added, deleted, is_merge)"""
    report = Report(results(tmp_path / "out", commits=commits, changes=changes))
    assert report.cells("When commits are written") == {("Tuesday", "1"): 1}
    churn = report.series("Lines added and deleted per day, without merges")
    assert churn == {"added": {"2024-01-01": 5}, "deleted": {"2024-01-01": -2}}


def test_first_parent_churn_has_the_merges(tmp_path):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": "1\n"})
    repo.commit({"b": "1\n2\n"}, branch="side")
    repo.merge("side")
    rm.run({"changes": rm.repos(repo).commits(first_parent=True).changes()}, tmp_path / "out", debug=True)
    assert Report(tmp_path / "out").series("Lines added and deleted per day")["added"] == {"2020-09-13": 3}


@pytest.mark.parametrize("wrong", ["2001-01-01", "2024-01-01"])
def test_a_wrong_clock_bends_no_curve(tmp_path, wrong):
    days = ["2020-01-01", "2020-01-11", "2020-01-21", wrong, "2020-01-31"]
    rows = ", ".join(
        f"('{place}', '{day} 00:00Z'::TIMESTAMPTZ, {place})" for place, day in enumerate(days, 1)
    )
    query = f"SELECT 'r' AS repo, 'C' AS language, * FROM (VALUES {rows}) t(commit, time, lines)"
    curve = Report(results(tmp_path / "out", lines=query)).series("Lines by language")["C"]
    assert curve == {"2020-01-01": 1, "2020-01-11": 2, "2020-01-21": 3, "2020-01-31": 5}
