import csv
import json

import pytest

from repomine.cli import main
from repomine.simulation import compare, load
from repomine.simulation.analysis import trials
from repomine.simulation.findings import read_comparison

SCENARIO = """
jobs = "jobs.csv"
noise = { mean = 1.0, sd = 0.0 }

[[workers]]
name = "w"
count = 2
fetch_rate = 1
work_rate = 1
"""
MINE = """
from repomine.scheduling.policy import Policy

class Last(Policy):
    def __init__(self, place=-1):
        self.place = place

    def ready(self, job):
        self.controller.assign(self.controller.eligible(job)[self.place], job)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(SCENARIO)
    (tmp_path / "jobs.csv").write_text("resource,bytes\na,10\nb,10\nb,10\na,10\n")

    def run(*arguments, status=0):
        assert main(["simulate", *arguments]) == status
        printed = capsys.readouterr()
        return printed.out if status == 0 else printed.err

    return run


def test_json_has_an_object_for_each_policy(run):
    rows = json.loads(run("s.toml", "--policy", "round-robin,lookahead", "--seeds", "2", "--json"))
    keys = "policy makespan bytes_fetched cache_misses utilisation latency_mean latency_p50 bound"
    assert [[row[key] for key in keys.split()] for row in rows] == [
        ["round-robin", 40, 40, 4, 1, 30, 30, 30],
        ["lookahead", 30, 20, 2, 1, 25, 25, 30],
    ]


def test_the_table_has_the_four_metrics_and_the_ratio_to_the_bound(run):
    *_, header, row = run("s.toml", "--policy", "round-robin").splitlines()
    assert header.split() == ["policy", "time", "/", "bound", "data", "cache", "misses", "usage", "%"]
    assert row.split() == ["round-robin", "40.0", "1.33", "40", "B", "4.0", "100.0"]
    assert "±" in run("s.toml", "--policy", "pull", "--set", "noise.sd=0.2").splitlines()[-1]


def test_a_users_own_policy_needs_no_registering(run, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    policies = "mine.py:Last(place=0),mine.py:Last+backups"
    alone, with_backups = json.loads(run("s.toml", "--policy", policies, "--json"))
    assert alone["makespan"] == 60
    assert with_backups["makespan"] <= 60


def test_other_clusters_give_time_and_cost(run, tmp_path):
    (tmp_path / "rented.toml").write_text("[[workers]]\nfetch_rate = 2\nwork_rate = 2\nprice = 3600\n")
    rows = json.loads(run("s.toml", "--policy=pull", "--cluster=rented.toml", "--workers=1,4", "--json"))
    assert [(row["workers"], row["makespan"], row["rent"]) for row in rows] == [(1, 30, 30), (4, 10, 40)]


def test_a_stream_is_saved_with_its_sweep_and_overload_has_no_mean(run, tmp_path):
    short = ["mm1", "--seeds=1", "--set=arrivals.batches=1000"]
    assert "unstable" in run(*short, "--out", "saved")
    saved = read_comparison(tmp_path / "saved")
    stable_at = {point.load: point.stable for point in saved.sweep[0].points}
    assert [stable_at[load] for load in (0.1, 0.7, 1.2)] == [True, True, False]
    _, last_share = saved.latencies["pull"].curve[-1]
    assert last_share == 1
    (row,) = json.loads(run(*short, "--set=arrivals.load=1.1", "--json"))
    assert row["stable"] is False
    assert row["latency_mean"] is None


def test_the_ledger_is_the_papers_table(run, tmp_path):
    run("seven-operations", "--policy=pull", "--set=arrivals.batches=3", "--ledger=ledger.csv")
    rows = list(csv.DictReader((tmp_path / "ledger.csv").read_text().splitlines()))
    assert len(rows) == 3
    third_inputs = "i3.1; i3.2=o3.1; i3.3=o3.1; i3.4=o3.3; i3.5=o3.3; i3.6=o3.3; i3.7=(o3.2 o3.4 o3.5)"
    assert rows[2]["Inputs"] == third_inputs
    for row in rows:
        assert float(row["Arrival Time"]) < float(row["Completion Time"])


def test_files_of_others_are_not_replaced(run, tmp_path):
    (tmp_path / "simulation.json").write_text("{}")
    assert "was not written by repomine" in run("s.toml", "--out", ".", status=2)
    assert "is no ledger" in run("s.toml", "--ledger", "jobs.csv", status=2)
    assert (tmp_path / "simulation.json").read_text() == "{}"
    assert len(load("s.toml").jobs) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds=0"], "seeds must be from 1"),
        (["--policy=gang+clones"], "both decide on interface 4"),
        (["--policy=,"], "name at least one policy"),
        (["--set=noise"], "--set takes KEY=VALUE"),
        (["--workers=0"], "a cluster has from 1"),
        (["--sweep=0"], "loads must be from"),
        (["--cluster=jobs.csv"], "jobs.csv is not a scenario"),
    ],
)
def test_a_wrong_call_is_explained(run, arguments, message):
    assert message in run("s.toml", "--seeds=1", *arguments, status=2)


def test_more_processes_give_the_same_result(monkeypatch):
    monkeypatch.setattr(trials, "_WORTH_PROCESSES", 0)
    scenario = load("mmk", {"arrivals.batches": 200})
    assert compare(scenario, "pull,random", seeds=2, processes=2) == compare(scenario, "pull,random", seeds=2)
