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
def test_the_mean_latency_matches_its_closed_form(name, policy, changes, exact):
    found = latency(runs(name, policy, 20, **{"batches": 2500, **changes}))
    assert found.mean == pytest.approx(exact, rel=0.03)
    assert abs(found.mean - exact) < 2 * found.error < 0.15 * exact


def test_the_distribution_of_mm1_is_exponential_and_meets_the_sharing_bound():
    schedules = runs("mm1", "pull", 2)
    found = latency(schedules)
    assert found.batches == 2 * 18_000
    assert max(abs(share - 1 + np.exp(-seconds / 4)) for seconds, share in found.curve) < 0.02
    assert (found.p50, found.p99) == pytest.approx((4 * np.log(2), 4 * np.log(100)), rel=0.08)
    assert (sharing(schedules).bound, sharing(schedules).ratio) == pytest.approx((4, 1), rel=0.04)


def test_a_batch_alone_takes_its_critical_path():
    constant = {"distribution": "constant", "mean": 1}
    schedules = runs("seven-operations", "pull", 1, load=1e-4, batches=20, service=constant)
    assert (sharing(schedules).service, latency(schedules).mean) == pytest.approx((4, 4))


@pytest.mark.parametrize(("policy", "asked"), [("pull", 1.0), ("gang", 1.3), ("pull+clones", 0.8)])
def test_an_overloaded_run_is_unstable_and_has_no_mean(policy, asked):
    settings = {"arrivals.load": asked, "arrivals.batches": 1500, "workers.count": 2}
    found = compare(load("mm1", settings), [policy, "random"], seeds=1)
    assert (found.rows[0].stable, found.rows[0].latency_mean, found.rows[0].latency_p99) == (
        False,
        None,
        None,
    )
    assert found.orders[0].verdict == "unstable"


def test_a_busy_run_below_its_capacity_is_stable():
    assert all(latency([one]).stable for one in runs("mm1", "pull", 8, load=0.85, batches=4000))


def test_a_shorter_distribution_is_stochastically_smaller():
    quick, slow = (runs("mmk", policy, 3, batches=2000) for policy in ("pull", "random"))
    assert (order(quick, slow).verdict, order(slow, quick).verdict) == ("smaller", "larger")
    assert str(order(slow, quick, ("random", "pull"))) == "pull is stochastically smaller than random"


def test_distributions_cross_where_their_closed_forms_do():
    random = np.random.default_rng(0)
    found = order(measured(random.uniform(0, 4, 20_000)), measured(random.uniform(1, 3, 20_000)))
    assert (found.verdict, found.leads, found.crossings) == ("cross", True, [pytest.approx(2, abs=0.1)])


def test_sampling_error_alone_is_seldom_taken_for_a_difference():
    schedules = runs("mm1", "pull", 40, load=0.7, batches=1000)
    verdicts = [
        order([one], [other]).verdict for one, other in zip(schedules[::2], schedules[1::2], strict=True)
    ]
    assert verdicts.count("indistinct") >= 18


def test_throughput_follows_the_arrivals_up_to_the_capacity_which_cloning_halves():
    scenario = load("mm1", {"workers.count": 2, "arrivals.batches": 3000})
    cloning, plain = sweep(scenario, ["pull+clones"], [0.3, 0.8, 1.3], seeds=1)
    assert [[point.stable for point in one.points] for one in (cloning, plain)] == [[1, 0, 0], [1, 1, 0]]
    for point in (*plain.points[:2], cloning.points[0]):
        assert point.throughput == pytest.approx(point.arrival_rate, rel=0.02)
    assert (plain.load, plain.throughput) == pytest.approx((1, 1), abs=0.05)
    assert 0.05 < cloning.redundancy_cost <= 0.52


def test_a_list_of_jobs_is_swept_as_a_stream():
    workers = [{"name": "quick", "speed": 3}, {"name": "slow"}]
    scenario = load({"jobs": [{"seconds": 1}, {"seconds": 3}], "workers": workers})
    pull, blind = sweep(scenario, "pull,round-robin", [0.3, 1.3], seeds=1)
    assert (pull.load, pull.throughput) == pytest.approx((1, 2), rel=0.03)
    assert pull.points[0].stable and 0.45 < blind.load < 0.9


def test_students_t_is_as_in_the_tables():
    found = [student(freedom, 0.05) for freedom in (1, 2, 9, 30)]
    assert found == pytest.approx([12.706, 4.303, 2.262, 2.042], abs=0.001)
