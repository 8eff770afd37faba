import shlex

import pytest

from repomine.cli import main
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker
from repomine.simulation.findings import read_comparison
from tests.report.reading import Report, trace


def simulated(folder, *arguments):
    assert main(["simulate", *arguments, "--seeds", "2", "--processes", "1", "--out", str(folder)]) == 0
    return Report(folder), read_comparison(folder)


def test_a_stream_has_distributions_and_latency_against_load(tmp_path):
    arguments = "mmk", "--set", "arrivals.batches=300", "--policy", "random,pull", "--sweep", "0.3,0.6,1.5"
    report, found = simulated(tmp_path / "a b", *arguments)
    for row, line in zip(found.rows, report.charts["Latency of a batch"]["traces"], strict=True):
        assert (line["name"], line["y"][0], line["y"][-1]) == (row.label, 0, 1)
        assert line["x"][-1] == pytest.approx(found.latencies[row.label].maximum, rel=1e-4)
    curves = report.series("Latency against load")
    for one in found.sweep:
        assert curves[one.policy].pop(1.5) is None
        assert curves[one.policy] == pytest.approx({p.load: p.latency_mean for p in one.points[:2]}, rel=1e-4)
    bound = curves["processor-sharing bound"]
    assert bound[0.6] / bound[0.3] == pytest.approx(0.7 / 0.4, rel=0.01)
    assert [row[0] for row in report.tables["The policies side by side"]] == ["policy", "random", "pull"]
    random, pull = (row.latency_mean for row in found.rows)
    assert report.findings[0] == f"pull is the fastest, and has a mean latency of {pull:.3g} s."
    assert f"so pull saves {1 - pull / random:.0%} of that." in report.findings[1]
    assert shlex.split(report.commands[0]) == found.command


def test_an_overloaded_policy_gets_no_mean(tmp_path):
    arguments = "--set", "arrivals.batches=200", "--set", "arrivals.load=1.5", "--sweep", "1.5"
    report, _ = simulated(tmp_path, "mm1", "--policy", "pull", *arguments)
    assert report.tables["Latency in seconds"] == [["policy", "mean"], ["pull", "unstable"]]
    assert report.findings[0] == "The queue grows without end under pull."
    assert not {"Mean latency", "Latency of a batch"} & report.charts.keys()


def test_a_what_if_beside_its_run_shows_both(tmp_path):
    events = [(0, ev.Joined(Worker("w"))), (0, ev.Submitted([Job(id, batch=id) for id in range(4)]))]
    for id in range(4):
        events += [(id, ev.Started("w", id)), (id + 1, ev.Finished("w", id, 1))]
    report, found = simulated(trace(tmp_path, *events), str(tmp_path), "--workers", "1,2")
    assert "Timeline of each worker" in report.charts
    assert report.bars("Time to finish") == pytest.approx({r.label: r.makespan for r in found.rows}, rel=1e-4)


def test_the_page_says_what_was_simulated_and_why_the_winner_won(tmp_path):
    """Dealt in turn, the slow worker gets two jobs of 100 seconds. The fast one could do all four in 40."""
    scenario = tmp_path / "unequal.toml"
    scenario.write_text(
        "jobs = [{ seconds = 10 }, { seconds = 10 }, { seconds = 10 }, { seconds = 10 }]\n"
        'workers = [{ name = "quick" }, { name = "crawler", speed = 0.1 }]'
    )
    report, found = simulated(tmp_path / "out", str(scenario), "--policy", "round-robin,pull")
    assert found.about == (
        "The scenario has 4 jobs. "
        "They run on 1 worker called quick (1 slot) and 1 worker called crawler (1 slot, speed 0.1)."
    )
    assert found.policies["round-robin"].startswith("Deals each job at once to the next slot in turn")
    assert report.tables["How the average slot spent the run"] == [
        ["policy", "working", "idle at the end"],
        ["round-robin", "110", "90.0"],
        ["pull", "65.0", "35.0"],
    ]
    assert report.findings[-1] == (
        "pull ends 1 min 40 s before round-robin, under which the average slot spends "
        "55 s more idle after its worker's last job and 45 s more at work on the same jobs. "
        "The others wait for the worker crawler. More of the work runs where it is slow."
    )
