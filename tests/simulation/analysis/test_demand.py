import pytest

from repomine.simulation import load
from repomine.simulation.analysis.demand import Demand
from tests.scheduling.policies.scenes import job, worker

MANY = [job(f"r{number}") for number in range(12)]
CHAIN = [{"seconds": 2, "name": "first", "at": 1}, {"seconds": 3, "after": ["first"]}]


@pytest.mark.parametrize(
    ("workers", "jobs", "keys", "bound"),
    [
        ([worker("a"), worker("b", fetch_rate=3, work_rate=3)], MANY, {}, 60),
        ([worker("a", count=2)], MANY, {"noise": {"mean": 0.5}}, 240),
        ([worker("a", count=2, work_rate=2)], MANY, {"prefetch": True}, 60),
        ([worker("a", count=50)], MANY, {}, 20),
        ([worker("a")], [job("x")] * 3, {}, 40),
        ([worker("a", slots=9)], CHAIN, {}, 6),
    ],
)
def test_the_bound_is_the_optimum_where_that_is_known(workers, jobs, keys, bound):
    scenario = load({"workers": workers, "jobs": jobs, **keys})
    assert Demand(scenario).bound() == pytest.approx(bound, rel=0.005)


def test_each_job_goes_to_the_kind_of_worker_that_suits_it():
    workers = [worker("link", fetch_rate=10), worker("processor", work_rate=10)]
    jobs = [job(f"r{number}", fetch_factor=factor) for number, factor in enumerate([0.1, 10] * 60)]
    # The link takes 20 s for a job with a long fetch and the processor 101 s; the processor 2 s for the rest.
    moved = (60 * 20 - 60 * 2) / (20 + 101)
    scenario = load({"workers": workers, "jobs": jobs})
    assert Demand(scenario).bound() == pytest.approx((60 - moved) * 20, rel=0.01)
