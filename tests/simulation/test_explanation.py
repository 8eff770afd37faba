import pytest
from msgspec.structs import astuple

from repomine.simulation import compare, load, simulate
from repomine.simulation.explanation import of_policy, reasons
from tests.scheduling.policies.scenes import job, worker


@pytest.mark.parametrize("prefetch", [True, False])
def test_a_slots_time_adds_up_to_the_run(prefetch):
    run = simulate(load("churn", {"generate.jobs": 100, "prefetch": prefetch}), "pull+backups")
    assert sum(astuple(run.slot_time)) == pytest.approx(run.metrics.makespan)
    assert run.slot_time.absent > 0
    assert (run.slot_time.fetching == 0) == prefetch


def test_needless_clones_are_named_as_the_reason():
    scenario = load({"jobs": [job("a"), job("b"), job("b"), job("a")], "workers": [worker("w", count=2)]})
    assert reasons(compare(scenario, "round-robin,lookahead", 1)) == [
        "lookahead ends 10 s before round-robin, under which the average slot spends 10 s more fetching. "
        "It fetches 40 B, against 20 B."
    ]


def test_a_stream_is_explained_by_its_waits():
    (reason,) = reasons(compare(load("mmk", {"arrivals.batches": 2000}), "pull,random", 2))
    assert "under pull, and" in reason
    assert "under random, although its slots are idle 2" in reason


def test_a_tie_gets_no_reason():
    scenario = load({"jobs": [{"seconds": 1}] * 4, "workers": [{"count": 2}]})
    (reason,) = reasons(compare(scenario, "pull,round-robin", 2))
    assert "too small" in reason


def test_an_add_on_is_described_after_its_policy():
    assert of_policy("pull+backups").startswith(f"{of_policy('pull')} Start a copy")
