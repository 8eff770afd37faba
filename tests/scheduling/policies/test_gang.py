import pytest

from repomine.errors import UsageError
from repomine.scheduling import events as ev
from repomine.simulation import compare, load
from tests.scheduling.policies.scenes import job, play, worker

TWO_GANGS = [{"seconds": 2, "batch": batch, "at": batch / 2} for batch in (0, 0, 1, 1)]


def test_a_batchs_jobs_run_in_the_same_slices_and_keep_their_progress():
    run = play("gang(slice=1)", [worker("w", count=2)], TWO_GANGS)
    starts = {}
    for time, entry in run.log:
        if isinstance(entry, ev.Started):
            starts.setdefault(entry.job, []).append(time)
    assert starts == {0: [0, 1, 3], 1: [0, 1, 3], 2: [0.5, 2, 3.5], 3: [0.5, 2, 3.5]}
    assert list(run.completed) == [3.5, 4]


@pytest.mark.parametrize("policy", ["gang", "gang(slice=2)"])
def test_equal_jobs_wait_as_under_processor_sharing_whatever_the_slice(policy):
    scenario = load("mm1", {"arrivals.service.distribution": "constant", "arrivals.load": 0.4})
    [row] = compare(scenario, policy, seeds=1).rows
    assert row.latency_mean == pytest.approx(2 / (1 - 0.4), rel=0.02)


def test_batches_that_fit_side_by_side_share_a_slice():
    run = play("gang(slice=1)", [worker("w", count=4)], TWO_GANGS)
    assert list(run.completed) == [2, 2.5]


def test_a_suspended_jobs_clone_is_not_evicted():
    run = play("gang(slice=1)", [worker("w", disk=10)], [job("a"), job("b")])
    assert run.metrics.cache_misses == 2


def test_it_refuses_many_controllers():
    with pytest.raises(UsageError, match="gang needs one controller"):
        play("gang", [worker("w")], TWO_GANGS, controllers=2)
