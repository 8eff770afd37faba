import pytest

from repomine.scheduling import catalog
from tests.scheduling.policies.lookahead.scenes import homes, job, play, repositories, worker

RENTED = worker("rented", price=10)
WORKERS = [worker("own", price=1), RENTED]
JOBS = repositories(40, size=90)
"""Two hours of work."""
pytestmark = pytest.mark.parametrize("name", ["lookahead", "bidding"])


@pytest.mark.parametrize(
    ("options", "hours", "cost"),
    [
        ("", 1, 11),
        # The rented worker saves an hour for 9 more.
        ("(hour_value=10)", 1, 11),
        ("(hour_value=8)", 2, 2),
        ("(hour_value=0)", 2, 2),
    ],
)
def test_a_worker_is_used_if_the_time_it_saves_is_worth_its_price(name, options, hours, cost):
    metrics = play(name + options, WORKERS, JOBS).metrics
    assert metrics.makespan == pytest.approx(hours * 3600)
    assert metrics.cost == pytest.approx(cost)


def test_a_dear_worker_that_is_fast_enough_is_the_cheap_one(name):
    workers = [worker("own", price=1), worker("rented", price=10, fetch_rate=20, work_rate=20)]
    run = play(f"{name}(hour_value=0)", workers, JOBS, speeds_known=False)
    assert homes(run).count("rented") >= 38


def test_a_dear_worker_still_runs_what_no_other_can(name):
    run = play(f"{name}(hour_value=0)", WORKERS, [*JOBS, job("there", only_on=["rented"])])
    assert homes(run) == ["own"] * 40 + ["rented"]


def test_a_dear_worker_takes_over_from_a_dead_one(name):
    run = play(f"{name}(hour_value=0)", [worker("own", price=1, dies=1000), RENTED], JOBS)
    assert run.accepted == 40


def test_a_negative_value_is_refused(name):
    with pytest.raises(catalog.PolicyError, match="hour_value must be 0 or more"):
        catalog.policy(f"{name}(hour_value=-1)")
