import random

import pytest

from repomine.workflow.columns import quote
from tests.report.reading import Report, results


@pytest.fixture
def draw(tmp_path):
    return lambda query, repos="r", **more: Report(results(tmp_path / "out", repos, own=query, **more))


@pytest.mark.parametrize(
    ("first", "second", "starts"),
    [
        ("2020", "2021", ("2020-01-01", "2021-01-01")),
        ("2020-11", "2020-12", ("2020-11-01", "2020-12-01")),
        ("2020-W53", "2021-W01", ("2020-12-28", "2021-01-04")),
        ("2020-02-28", "2020-02-29", ("2020-02-28", "2020-02-29")),
    ],
)
def test_periods_give_a_trend_in_any_order_of_rows(draw, first, second, starts):
    rows = f"('r', '{second}', 'b', 9), ('r', '{first}', 'a', 1), ('r', '{first}', 'b', 2)"
    layers = draw(f"SELECT *, false AS incomplete FROM (VALUES {rows}) t(repo, period, kind, todos)").series(
        "own: todos by kind"
    )
    assert layers == {
        "a": dict(zip(starts, [1, 0], strict=True)),
        "b": dict(zip(starts, [2, 9], strict=True)),
    }


def test_means_are_not_added_across_repositories(draw):
    query = "SELECT *, 4 AS max_depth FROM unnest(['a', 'b']) r(repo), unnest(['2020', '2021']) p(period)"
    curves = draw(query, "ab").series("own: max_depth, mean of a snapshot's rows")
    assert curves == {repo: {"2020-01-01": 4, "2021-01-01": 4} for repo in "ab"}


def test_counts_made_by_sql_are_not_carried_forward(draw):
    query = "FROM (VALUES ('a', '2020', 5), ('b', '2020', 2), ('b', '2021', 1)) t(repo, period, fixes)"
    assert draw(query, "ab").series("own: fixes by repo")["a"] == {"2020-01-01": 5, "2021-01-01": None}


def test_a_figure_of_each_commit_is_not_added_over_time(draw):
    rows = "('1', '2020-01-01', 4), ('1', '2020-01-01', 6), ('2', '2020-01-01', 20), ('3', '2020-01-02', 7)"
    report = draw(
        f"SELECT 'r' AS repo, commit, t::TIMESTAMP AS time, size FROM (VALUES {rows}) v(commit, t, size)"
    )
    assert report.series("own: size per commit, mean of each day") == {
        "size": {"2020-01-01": 15, "2020-01-02": 7}
    }


def test_tags_without_times_and_plain_facts_give_bars(draw):
    report = draw(
        "FROM (VALUES ('v1', 3), ('v2', 5)) t(period, todos)",
        licences="FROM (VALUES ('MIT', 1), ('MIT', 2), ('GPL', 3)) t(licence, line)",
    )
    assert report.bars("own: sum of todos by period") == {"v2": 5, "v1": 3}
    assert report.bars("licences: rows by licence") == {"MIT": 2, "GPL": 1}
    assert report.tables["licences by licence"] == [["licence", "rows"], ["MIT", "2"], ["GPL", "1"]]
    assert report.findings == [
        "In own, the sum of todos is 8.",
        "Among 2 values of period, v2 has the highest sum of todos: 5.",
        "In licences, the number of rows is 3.",
        "Among 2 values of licence, MIT has the most rows: 2.",
    ]


def test_twin_columns_give_a_heat_map(draw):
    report = draw("FROM (VALUES ('x', 'y', 2)) t(lib_a, lib_b, uses)")
    assert report.cells("own: uses by lib_a and lib_b") == {("x", "y"): 2, ("y", "x"): 2}


@pytest.mark.parametrize(
    "value", ["i", "i * i", "i / 1000", "-i", "i % 3", "1e-9 * i", "1e12 + i", "0.1 * (i % 4)"]
)
def test_a_histogram_counts_every_row(draw, value):
    view = draw(f"SELECT {value} AS size FROM range(1000) t(i)").charts["own: rows by size"]
    assert sum(view["traces"][0]["y"]) == 1000
    names = view["layout"]["xaxis"]["ticktext"]
    assert 2 < len(set(names)) == len(names) <= 24


def test_any_mix_of_columns_can_be_drawn(tmp_path):
    names = ["repo", "commit", "time", "period", "path", "incomplete", "lines", "language", "value", "key"]
    names += ["x_a", "x_b", 'a"b $1 ?', "select", "{x}", "snapshot", "mean", "rows"]
    values = [
        *("i", "i % 2 = 0", "i / 0", "1e308 * (i % 2)", "i::DECIMAL(9, 2)", "NULL::BIGINT", "NULL::VARCHAR"),
        *("'n' || i % 3", "'2020-0' || 1 + i % 3", "if(i % 2, NULL, 'it''s')", "[i]", "{'a': i}", "''"),
        *("'ab'::BLOB", "to_timestamp(0)", "NULL::TIMESTAMP"),
        *("to_timestamp(1e9 + i * 1e6)", "DATE '2020-01-01' + i::INT"),
    ]
    usual = {"repo": "'n' || i % 3", "time": "to_timestamp(1e9 + i * 1e6)", "period": "'2020-0' || 1 + i % 3"}
    draw = random.Random(0)
    for repos in ["r"], ["r"], ["n0", "n1"]:
        queries = {}
        for table in ["lines", "commits", "a table", *map(str, range(9))]:
            chosen = dict.fromkeys(draw.sample(names[:5], draw.randint(0, 4)) + draw.sample(names, 3))
            cells = {name: draw.choice([usual.get(name), None]) or draw.choice(values) for name in chosen}
            listed = ", ".join(f"{cell} AS {quote(name)}" for name, cell in cells.items())
            queries[table] = f"SELECT {listed} FROM range({draw.choice([0, 1, 20, 20, 20])}) t(i)"
        report = Report(results(tmp_path / "out", repos, **queries))
        assert report.charts
        for shown in report, *map(report.of, report.choices):
            assert "could not be drawn" not in shown.text
        assert report.path.read_text().count(".parquet: ") == len(queries)


def test_a_table_that_only_shares_a_built_in_name_is_judged_for_itself(tmp_path):
    query = "SELECT 'r' AS repo, unnest(['2020', '2021']) AS period, unnest([4, 9]) AS commits, 1 AS authors"
    report = Report(results(tmp_path / "out", activity=query))
    assert report.findings[0] == "Among 2 values of period, 2021 has the highest sum of commits: 9."


def test_each_figure_keeps_its_own_tile(draw):
    rows = "FROM (VALUES ('2020', 10, 4), ('2021', 15, 2)) t(period, n, m)"
    query = f"SELECT 'r' AS repo, false AS incomplete, period, n, m {rows}"
    figures = draw(query, more=query.replace("15", "7")).figures
    wanted = {
        "N": "15",
        "N since the end of 2020": "+50%",
        "M since the end of 2020": "-50%",
        "N (more)": "7",
    }
    assert wanted.items() <= figures.items()
