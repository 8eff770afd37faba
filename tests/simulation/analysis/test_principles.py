"""Closed forms are the oracles. `benchmarks/simulator.py` checks them at full length."""

import numpy as np
import pytest

from repomine.simulation import Schedule, compare, latency, load, order, schedule, sharing, simulate, sweep
from repomine.simulation.analysis.intervals import student


def runs(name, policy, seeds, **arrivals):
    scenario = load(name, {f"arrivals.{key}": value for key, value in arrivals.items()})
    return [schedule(simulate(scenario, policy, seed)) for seed in range(seeds)]


def measured(latencies):
    nothing = np.zeros(len(latencies))
    return [Schedule(arrived=nothing, completed=np.array(latencies), service=nothing, work=nothing)]


@pytest.mark.parametrize(
    ("name", "policy", "changes", "exact"),
    [
        ("mm1", "pull", {}, 4.0),
        ("mmk", "pull", {"load": 0.5}, 1.087),
        ("mmk", "random", {"load": 0.5}, 2.0),
        ("mg1", "pull", {"load": 0.3}, 1.696),
        ("mm1", "pull", {"service": {"distribution": "constant", "mean": 1}}, 1.5),
        ("gang", "gang", {"load": 0.3, "batches": 1000, "service.shape": 3}, 1.429),
    ],
)
@pytest.mark.sampled(every=2)
def test_the_mean_latency_matches_its_closed_form(name, policy, changes, exact):
    found = latency(runs(name, policy, 20, **{"batches": 2500, **changes}))
    assert found.mean == pytest.approx(exact, rel=0.03)
    assert abs(found.mean - exact) < 2 * found.error < 0.15 * exact


def test_the_distribution_of_mm1_is_exponential_and_meets_the_sharing_bound():
    schedules = runs("mm1", "pull", 2)
    found = latency(schedules)
    assert found.batches == 2 * 18_000
    for seconds, share in found.curve:
        assert share == pytest.approx(1 - np.exp(-seconds / 4), abs=0.02)
    assert found.p50 == pytest.approx(4 * np.log(2), rel=0.08)
    assert found.p99 == pytest.approx(4 * np.log(100), rel=0.08)
    assert sharing(schedules).bound == pytest.approx(4, rel=0.04)
    assert sharing(schedules).ratio == pytest.approx(1, rel=0.04)


def test_a_batch_alone_takes_its_critical_path():
    constant = {"distribution": "constant", "mean": 1}
    schedules = runs("seven-operations", "pull", 1, load=1e-4, batches=20, service=constant)
    assert sharing(schedules).service == pytest.approx(4)
    assert latency(schedules).mean == pytest.approx(4)


@pytest.mark.parametrize(("policy", "asked"), [("pull", 1.0), ("gang", 1.3), ("pull+clones", 0.8)])
def test_an_overloaded_run_is_unstable_and_has_no_mean(policy, asked):
    settings = {"arrivals.load": asked, "arrivals.batches": 1500, "workers.count": 2}
    found = compare(load("mm1", settings), [policy, "random"], seeds=1)
    overloaded = found.rows[0]
    assert not overloaded.stable
    assert overloaded.latency_mean is None
    assert overloaded.latency_p99 is None
    assert found.orders[0].verdict == "unstable"


def test_a_busy_run_below_its_capacity_is_stable():
    for run in runs("mm1", "pull", 8, load=0.85, batches=4000):
        assert latency([run]).stable


def test_a_shorter_distribution_is_stochastically_smaller():
    quick = runs("mmk", "pull", 3, batches=2000)
    slow = runs("mmk", "random", 3, batches=2000)
    assert order(quick, slow).verdict == "smaller"
    assert order(slow, quick).verdict == "larger"
    assert str(order(slow, quick, ("random", "pull"))) == "pull is stochastically smaller than random"


def test_distributions_cross_where_their_closed_forms_do():
    random = np.random.default_rng(0)
    wide = measured(random.uniform(0, 4, 20_000))
    narrow = measured(random.uniform(1, 3, 20_000))
    found = order(wide, narrow)
    assert found.verdict == "cross"
    assert found.leads
    assert found.crossings == [pytest.approx(2, abs=0.1)]


def test_sampling_error_alone_is_seldom_taken_for_a_difference():
    schedules = runs("mm1", "pull", 40, load=0.7, batches=1000)
    pairs = zip(schedules[::2], schedules[1::2], strict=True)
    verdicts = [order([one], [other]).verdict for one, other in pairs]
    assert verdicts.count("indistinct") >= 18


def test_throughput_follows_the_arrivals_up_to_the_capacity_which_cloning_halves():
    scenario = load("mm1", {"workers.count": 2, "arrivals.batches": 3000})
    cloning, plain = sweep(scenario, ["pull+clones"], [0.3, 0.8, 1.3], seeds=1)
    assert [point.stable for point in cloning.points] == [True, False, False]
    assert [point.stable for point in plain.points] == [True, True, False]
    for point in (*plain.points[:2], cloning.points[0]):
        assert point.throughput == pytest.approx(point.arrival_rate, rel=0.02)
    assert plain.load == pytest.approx(1, abs=0.05)
    assert plain.throughput == pytest.approx(1, abs=0.05)
    assert 0.05 < cloning.redundancy_cost <= 0.52


def test_a_list_of_jobs_is_swept_as_a_stream():
    workers = [{"name": "quick", "speed": 3}, {"name": "slow"}]
    scenario = load({"jobs": [{"seconds": 1}, {"seconds": 3}], "workers": workers})
    pull, blind = sweep(scenario, "pull,round-robin", [0.3, 1.3], seeds=1)
    assert pull.load == pytest.approx(1, rel=0.03)
    assert pull.throughput == pytest.approx(2, rel=0.03)
    assert pull.points[0].stable
    assert 0.45 < blind.load < 0.9


def test_students_t_is_as_in_the_tables():
    found = [student(freedom, 0.05) for freedom in (1, 2, 9, 30)]
    assert found == pytest.approx([12.706, 4.303, 2.262, 2.042], abs=0.001)
