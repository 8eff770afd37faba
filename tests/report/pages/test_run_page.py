import pytest

import repomine as rm
from repomine.report.pages import run_page
from repomine.scheduling import events as ev
from repomine.scheduling.estimators import replay
from repomine.scheduling.model import Job, Worker
from repomine.simulation import recorded
from tests.report.reading import Report, trace
from tests.repos import random_history

TIMELINE = "Timeline of each worker"
JOINED = ev.Joined(Worker("w", slots=2, lanes=1))


def work(job, start, end, worker="w"):
    return (start, ev.Started(worker, job)), (end, ev.Finished(worker, job, end - start))


def spans(report):
    traces = report.charts[TIMELINE]["traces"]
    return {bars["name"]: list(zip(bars["base"], bars["x"], bars["y"], strict=True)) for bars in traces}


def test_fetching_and_work_stand_apart_and_the_metrics_add_up(tmp_path):
    events = [
        (0, JOINED),
        (0, ev.Submitted([Job(id, resource="r", batch=id) for id in (1, 2, 3)])),
        (0, ev.Fetching("w", "r")),
        (2, ev.Fetched("w", "r", 5e6, 3e6, 2)),
        *work(1, 2, 10),
        *work(2, 2, 4),
        *work(3, 4, 6),
    ]
    report = Report(trace(tmp_path, *events))
    assert spans(report) == {"work": [(2, 2, 0), (4, 2, 0), (2, 8, 1)], "fetching": [(0, 2, 2.2)]}
    wanted = {"Time": "10 s", "Data fetched": "3.0 MB", "Cache misses": "1", "Slots busy": "60%"}
    assert (wanted | {"Least latency": "4 s", "Mean latency": "6.67 s"}).items() <= report.figures.items()
    replayed = replay(sorted(events, key=lambda pair: pair[0]))
    ratios = {time: predicted / actual for time, _, predicted, actual in replayed}
    assert report.series("Estimation error over time")["job"] == pytest.approx(ratios, rel=1e-4)
    assert "has not finished" in report.text


@pytest.mark.parametrize("modelled", [100, 0])
def test_a_resumed_run_is_one_timeline(tmp_path, monkeypatch, modelled):
    monkeypatch.setattr(run_page, "_MODELLED", modelled)
    jobs = [Job(1, batch=1), Job(2, batch=2)]
    trace(tmp_path, (0, JOINED), (0, ev.Submitted(jobs)), (0, ev.Started("w", 2)), *work(1, 0, 3))
    trace(tmp_path, (50, JOINED), (50, ev.Submitted(jobs[1:])), *work(2, 50, 54))
    trace(tmp_path, (0, JOINED), (0, ev.Submitted(jobs)), *work(1, 0, 1), *work(2, 0, 1))
    report = Report(tmp_path)
    assert [span[:2] for span in spans(report)["work"]] == [(0, 3), (3, 4), (7, 1), (7, 1)]
    assert [span[:2] for span in spans(report)["work that failed or was stopped"]] == [(0, 3)]
    assert [row["time"] for row in report.rows("Each time the command ran")] == ["3 s", "4 s", "1 s"]
    assert (report.figures["Time"], report.figures["Mean latency"]) == ("8 s", "5 s")


def test_many_jobs_are_drawn_as_shares_of_time(tmp_path):
    events = [(0, JOINED), (0, ev.Submitted([Job(id, batch=id % 10) for id in range(4000)]))]
    events += [event for id in range(4000) for event in work(id, id / 10, (id + 1) / 10)]
    events += [(0, ev.Fetching("w", "r")), (101, ev.Fetched("w", "r", 1, 1, 101))]
    working, fetching = Report(trace(tmp_path, *events)).charts[TIMELINE]["traces"]
    assert working["z"][0] == [50] * 200
    assert fetching["z"][1] == [100] * 50 + [50] + [0] * 149


def test_a_stream_of_repositories_is_held_against_the_bound(tmp_path):
    events = [(0, ev.Joined(Worker("w")))]
    for id in range(100):
        events += [(2 * id, ev.Submitted([Job(id, batch=id)])), *work(id, 2 * id, 2 * id + 1)]
    assert "processor-sharing bound is 2.02 s" in Report(trace(tmp_path, *events)).text


@pytest.mark.parametrize("events", [[], [(0, JOINED)], [(0, JOINED), (0, ev.Started("w", 1))]])
def test_a_run_that_was_killed_at_once(tmp_path, events):
    assert "0 jobs" in Report(trace(tmp_path, *events)).text


def test_a_real_run_shows_the_metrics_of_its_manifest(tmp_path):
    repo = random_history(tmp_path / "repo", seed=1)
    results = rm.run({"commits": rm.repos(repo.url).commits()}, tmp_path / "out", slots=1, quiet=True)
    report = Report(results.path)
    metrics = results.manifest.metrics
    assert float(report.figures["Time"].removesuffix(" s")) == pytest.approx(metrics["makespan"], rel=0.01)
    assert report.figures["Cache misses"] == "1"
    assert spans(report).keys() == {"work", "fetching"}


def test_a_worker_does_not_idle_through_an_invocation_that_it_did_not_join(tmp_path):
    jobs = [Job(1, batch=1), Job(2, batch=2)]
    trace(tmp_path, (0, ev.Joined(Worker("w"))), (0, ev.Submitted(jobs)), *work(1, 0, 3))
    trace(tmp_path, (0, ev.Joined(Worker("other"))), (0, ev.Submitted(jobs[1:])), *work(2, 0, 9, "other"))
    assert Report(tmp_path).figures["Slots busy"] == "100%"
    assert recorded(tmp_path).metrics.utilisation == 1
