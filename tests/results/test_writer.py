import pytest

import repomine as rm
from repomine.cli import main
from tests.repos import Repository

STUDY = """
import repomine as rm

def study(repos: rm.Repos) -> rm.Tables:
    commits = repos.commits()
    numbers = rm.sql("SELECT trim(message)::INT AS n FROM commits", commits=commits)
    return {
        "total": rm.sql("SELECT sum(n) AS n FROM given", given=numbers),
        "numbers": numbers,
        "count": rm.sql("SELECT count(*) AS n FROM commits", commits=commits),
        "commits": commits,
    }
"""


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a": "1"}, message="7")
    return repo


def test_a_failed_query_costs_only_its_table_and_those_derived_from_it(tmp_path, repo):
    (tmp_path / "study.py").write_text(STUDY)
    out = tmp_path / "out"
    command = ["run", str(tmp_path / "study.py"), str(repo.path), "--out", str(out), "--slots", "1"]
    assert main(command) == 0
    assert list(rm.load(out)) == ["total", "numbers", "count", "commits"]
    repo.commit({"a": "2"}, message="seven")
    for _ in range(2):
        assert main(command) == 1
        results = rm.load(out)
        assert list(results["count"]) == [{"n": 2}]
        assert len(results["commits"]) == 2
        assert {path.stem for path in out.glob("*.parquet")} == {"count", "commits", "failures"}
        for name, row in zip(("total", "numbers"), results.failures, strict=True):
            assert row["step"] == "sql"
            assert "'seven" in row["reason"]
            assert row["reason"].startswith(f"the table {name} is not written: the SQL of the table numbers")
    assert "seven" in rm.write_report(out).read_text()


def test_a_table_that_fails_on_unchanged_rows_leaves_no_file_in_any_format(tmp_path, repo, mine):
    file = tmp_path / "numbers.csv"
    tables = {"t": rm.sql("SELECT n::INT AS n FROM repos, read_csv(?)", str(file), repos=rm.repos(repo))}
    file.write_text("n\n1\n")
    assert mine(tables, format="csv")["t"] == [{"n": 1}]
    file.write_text("n\none\n")
    assert list(mine(tables)) == ["failures"]
    assert not list((tmp_path / "out").glob("t.*"))
    file.write_text("n\n2\n")
    assert mine(tables, format="csv") == {"t": [{"n": 2}], "failures": []}
    assert not (tmp_path / "out" / "failures.parquet").exists()


def test_a_value_that_no_file_can_hold_fails_its_table(repo, mine):
    tables = mine({"t": rm.sql("SELECT 1::HUGEINT << 70 AS n FROM repos", repos=rm.repos(repo))})
    assert list(tables) == ["failures"]
    assert "table t" in tables["failures"][0]["reason"]


def test_queries_get_the_memory_of_the_run_and_spill_beyond_it(repo, mine):
    repos = rm.repos(repo)
    texts = rm.sql(
        "SELECT repeat('x', 1000) || i AS text FROM repos, range(300000) t(i)", repos=repos
    )  # 300 MB
    tables = {
        "limit": rm.sql("SELECT current_setting('memory_limit') AS size FROM repos", repos=repos),
        "list": rm.sql("SELECT len(list(text)) AS n FROM texts", texts=texts),
        "groups": rm.sql("SELECT count(*) AS n FROM (SELECT DISTINCT text FROM texts)", texts=texts),
    }
    found = mine(tables, memory="300MiB")
    assert found["limit"] == [{"size": "300.0 MiB"}]
    assert found["groups"] == [{"n": 300_000}]
    (failure,) = found["failures"]
    assert "table list" in failure["reason"]
    assert "more memory" in failure["reason"]
    with_two_slots = mine({"limit": tables["limit"]}, "two", memory="300MiB", slots=2)
    assert with_two_slots["limit"] == [{"size": "600.0 MiB"}]
