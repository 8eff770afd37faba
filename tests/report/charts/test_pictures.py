import pytest

import repomine as rm
from repomine.cli import main
from tests.report.reading import Made, Report, results
from tests.repos import Repository


def drawn(study, *arguments):
    assert main(["run", study, *map(str, arguments), "--out", "out", "--slots", "1", "--quiet"]) == 0
    return Report("out")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_growth_carries_a_finished_repository_forward(tmp_path, format):
    old = Repository(tmp_path / "old")
    new = Repository(tmp_path / "new")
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
    assert report.of(str(new)).series("Lines by language") == {"Python": {days[2]: 100, days[3]: 300}}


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
    layers = Report(results(tmp_path / "out", warnings=Made("warnings", query))).series("Warnings by rule")
    assert list(layers) == [*(f"rule {n}" for n in range(100, 90, -1)), "all the rest"]
    assert [sum(layer[f"2020-0{m}-01"] for layer in layers.values()) for m in (1, 3)] == [5050, 15150]


def test_survival_layers_are_in_the_order_of_their_years(tmp_path):
    query = """SELECT 'r' AS repo, t::VARCHAR AS commit, make_timestamp(t, 1, 1, 0, 0, 0) AS time, y AS year,
        y - 2000 AS lines FROM range(2001, 2021) a(t), range(2001, 2021) b(y) WHERE y <= t ORDER BY t, y"""
    layers = Report(results(tmp_path / "out", by_year=Made("survival", query))).series(
        "Lines alive, by the year they were written"
    )
    assert list(layers) == [str(year) for year in range(2001, 2021)]


def test_the_heat_map_is_symmetric(tmp_path):
    query = "FROM (VALUES ('A', 'B', 3), ('A', '2020', 1)) t(technology_a, technology_b, repos)"
    cells = Report(results(tmp_path / "out", "ab", together=Made("technologies", query))).cells(
        "Technologies that occur together"
    )
    assert cells == {("A", "B"): 3, ("B", "A"): 3, ("A", "2020"): 1, ("2020", "A"): 1}


def test_the_week_follows_the_authors_clock_and_churn_leaves_merges_out(tmp_path):
    commits = """SELECT 'r' AS repo, TIMESTAMPTZ '2024-01-01 23:30Z' AS time, 'Ann' AS author_name,
        time AS author_time, 120 AS author_offset"""
    changes = """SELECT 'r' AS repo, TIMESTAMPTZ '2024-01-01 12:00Z' AS time, 'a' AS path,
        NULL::VARCHAR AS old_path, 'modified' AS status, *
        FROM (VALUES (5, 2, false), (900, 900, true)) t(added, deleted, is_merge)"""
    report = Report(
        results(tmp_path / "out", commits=Made("commits", commits), changes=Made("changes", changes))
    )
    assert report.cells("When commits are written") == {("Tuesday", "1"): 1}
    churn = report.series("Lines added and deleted per day, without merges")
    assert churn == {"added": {"2024-01-01": 5}, "deleted": {"2024-01-01": -2}}


def test_first_parent_churn_has_the_merges(tmp_path):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": "1\n"})
    repo.commit({"b": "1\n2\n"}, branch="side")
    repo.merge("side")
    rm.run(rm.study("changes", repo, first_parent=True), tmp_path / "out", debug=True)
    assert Report(tmp_path / "out").series("Lines added and deleted per day")["added"] == {"2020-09-13": 3}


@pytest.mark.parametrize("wrong", ["2001-01-01", "2024-01-01"])
def test_a_wrong_clock_bends_no_curve(tmp_path, wrong):
    days = ["2020-01-01", "2020-01-11", "2020-01-21", wrong, "2020-01-31"]
    rows = ", ".join(
        f"('{place}', '{day} 00:00Z'::TIMESTAMPTZ, {place})" for place, day in enumerate(days, 1)
    )
    query = f"SELECT 'r' AS repo, 'C' AS language, * FROM (VALUES {rows}) t(commit, time, lines)"
    curve = Report(results(tmp_path / "out", lines=Made("lines", query))).series("Lines by language")["C"]
    assert curve == {"2020-01-01": 1, "2020-01-11": 2, "2020-01-21": 3, "2020-01-31": 5}


def test_a_name_has_one_colour_on_every_page(tmp_path):
    grid = "FROM range(1, 4) a(r), range(1, 3) b(m), range(14) c(n) WHERE n % r = 0 ORDER BY r, m"
    snapshot = "'r' || r AS repo, m::VARCHAR AS commit, make_timestamp(2020, m, 1, 0, 0, 0) AS time"
    lines = f"SELECT {snapshot}, 'L' || n AS language, 1 + (n * r * 7) % 15 AS lines {grid}"
    years = f"SELECT {snapshot}, 2000 + n AS year, 1 AS lines {grid}"
    report = Report(
        results(
            tmp_path / "out", ["r1", "r2", "r3"], lines=Made("lines", lines), by_year=Made("survival", years)
        )
    )
    for title in "Lines by language", "Lines alive, by the year they were written":
        pages = [report, *map(report.of, report.choices)]
        used = {
            (layer["name"], layer["fillcolor"]) for page in pages for layer in page.charts[title]["traces"]
        }
        assert len(used) == len(dict(used)) == len({colour for _, colour in used}) > 11
