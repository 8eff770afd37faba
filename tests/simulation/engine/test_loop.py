"""Small runs whose figures can be worked out by hand."""

import os
import statistics
import subprocess
import sys

import pytest

from repomine.errors import UsageError
from repomine.scheduling import events as ev
from repomine.scheduling.policy import Policy
from repomine.simulation import Stalled, load, simulate
from tests.scheduling.policies.scenes import job, play, worker


def logged(run, kind):
    return [entry for _, entry in run.log if isinstance(entry, kind)]


def test_the_four_metrics_and_the_price():
    workers = [worker("a", work_rate=2, price=3600), worker("b", price=3600)]
    metrics = play("round-robin", workers, [job("x"), job("y", 2), job("x")]).metrics
    assert metrics.makespan == 20
    assert metrics.bytes_fetched == 12
    assert metrics.cache_misses == 2
    assert metrics.utilisation == 24 / 40
    assert metrics.rent == 40
    assert metrics.cost == 24


def test_prefetching_hides_all_but_the_first_fetch():
    jobs = [job(name) for name in "xyz"]
    assert play("pull", [worker("w")], jobs).metrics.makespan == 60
    assert play("pull", [worker("w")], jobs, prefetch=True).metrics.makespan == 40


@pytest.mark.parametrize(("shared", "ends"), [(False, [4, 10]), (True, [8, 14])])
def test_lanes_have_a_link_each_or_share_one(shared, ends):
    run = play("pull", [worker("w", lanes=2, shared_link=shared)], [job("x"), job("y", 4)])
    assert [time for time, entry in run.log if isinstance(entry, ev.Fetched)] == ends
    assert [fetch.seconds for fetch in logged(run, ev.Fetched)] == ends


def test_a_small_disk_drops_the_clone_that_was_used_longest_ago():
    run = play("pull", [worker("w", disk=20)], [job(name) for name in "xyxzxy"])
    assert [fetch.resource for fetch in logged(run, ev.Fetched)] == list("xyzy")


def test_a_clone_larger_than_the_disk_waits_for_its_first_jobs_children():
    jobs = [job("x", name="first"), job("x", parent="first"), job("x", parent="first")]
    assert play("round-robin", [worker("w", disk=5)], jobs).metrics.cache_misses == 1


def test_a_cached_clone_is_refreshed_and_is_no_miss():
    metrics = play("pull", [worker("w", cached=["x"], refresh=3)], [job("x")] * 2).metrics
    assert metrics.makespan == 23
    assert metrics.cache_misses == 0
    assert metrics.bytes_fetched == 0


def test_drift_changes_the_rate_in_the_middle_of_a_job():
    drifting = worker("w", drift=[{"at": 4, "work": 0.5}])
    assert play("pull", [drifting], [{"seconds": 10}]).metrics.makespan == 16


def test_a_worker_that_dies_loses_its_work_and_keeps_its_clones():
    metrics = play("pull", [worker("w", dies=15, rejoins=17)], [job("x")]).metrics
    assert metrics.makespan == 27
    assert metrics.cache_misses == 1


def test_messages_take_their_delay_and_queue_for_the_link():
    network = {"delay": 1, "bandwidth": 100, "job_bytes": 200, "result_bytes": 50}
    run = play("pull", [worker("w", count=2)], [{"seconds": 10}] * 2, network=network)
    # Sending (the second job waits for the first), delay, work, sending the result, and delay.
    assert list(run.completed) == [2 + 1 + 10 + 0.5 + 1, 4 + 1 + 10 + 0.5 + 1]


def test_a_policy_sees_only_what_the_scenario_makes_known():
    run = play("pull", [worker("w")], [job("x")], sizes_known=False, speeds_known=False)
    [joined] = logged(run, ev.Joined)
    [submitted] = logged(run, ev.Submitted)
    assert joined.worker.fetch_rate is None
    assert joined.worker.work_rate is None
    assert submitted.jobs[0].size is None


@pytest.mark.parametrize(("redraw", "mean"), [(False, 1.0), (True, 0.5)])
def test_a_repeated_job_keeps_its_time_or_draws_a_new_one(redraw, mean):
    arrivals = {"batches": 2000, "load": 1e-4, "service": {"distribution": "exponential", "mean": 1}}
    run = simulate(load({"arrivals": arrivals, "workers": [{"count": 2}], "redraw": redraw}), "pull+clones")
    assert (sum(run.completed) - sum(run.arrived)) / 2000 == pytest.approx(mean, rel=0.08)


@pytest.mark.parametrize(
    ("service", "median"),
    [
        ({"distribution": "constant", "mean": 2}, 2),
        ({"distribution": "exponential", "mean": 2}, 1.386),
        ({"distribution": "lognormal", "mean": 2, "cv": 1}, 1.414),
        ({"distribution": "pareto", "mean": 2, "shape": 3}, 1.680),
        ({"distribution": "empirical", "values": [1, 1, 4]}, 1),
    ],
)
def test_service_times_have_their_mean_and_median(service, median):
    arrivals = {"batches": 1, "jobs_per_batch": 6000, "load": 0.5, "service": service}
    run = simulate(load({"arrivals": arrivals, "workers": [{}]}), "pull")
    assert statistics.fmean(run.workload.seconds) == pytest.approx(2, rel=0.08)
    assert statistics.median(run.workload.seconds) == pytest.approx(median, rel=0.08)


def test_a_run_that_cannot_end_says_why():
    class Dawdler(Policy):
        def ready(self, job):
            self.woke(None)

        def woke(self, token):
            self.controller.wake(self.controller.now + 1)

    with pytest.raises(Stalled, match="no worker lives; jobs left: 1"):
        play("pull", [worker("w", dies=3)], [job("x")])
    with pytest.raises(Stalled, match="the policy places no more jobs"):
        simulate(load({"workers": [worker("w")], "jobs": [job("x")]}), Dawdler())


def test_a_policy_for_one_controller_is_refused_for_many():
    with pytest.raises(UsageError, match="serves one controller only"):
        play("bidding", [worker("w")], [job("x")], controllers=2)


def test_another_process_with_other_hashes_gives_the_same_result():
    def output(hash_seed):
        arguments = ["simulate", "churn", "--json", "--seeds=1", "--set=generate.jobs=30"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-m", "repomine", *arguments], env=environment)

    first = output("1")
    assert b'"lookahead"' in first
    assert output("2") == first
