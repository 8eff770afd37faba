"""What the thesis's policies have in common."""

import pickle

import pytest

from repomine.scheduling import catalog
from repomine.scheduling.model import Worker
from tests.scheduling.policies.scenes import homes, job, placed, play, repositories, worker

PULLING = ["delay", "opinionated", "registry", "bidding"]


@pytest.mark.parametrize("policy", PULLING)
def test_created_jobs_go_before_the_rest_of_the_input(policy):
    jobs = [{"seconds": 1, "name": "first"}, *[{"seconds": 1}] * 3, {"seconds": 1, "parent": "first"}]
    run = play(policy, [worker("a")], jobs)
    first_three = [assignment.job for assignment in placed(run)[:3]]
    assert 4 in first_three


@pytest.mark.parametrize("policy", PULLING)
def test_a_job_for_an_absent_worker_holds_up_no_other(policy):
    run = play(policy, [worker("a"), worker("b", joins=50)], [job("r", only_on=["b"]), job("s")])
    assert placed(run) == [(0, 1, "a"), (50, 0, "b")]


@pytest.mark.parametrize("policy", PULLING)
def test_a_lane_fetches_while_the_slot_works(policy):
    run = play(policy, [worker("a", lanes=1)], repositories(5))
    assert run.metrics.makespan == 60


@pytest.mark.parametrize("policy", PULLING)
def test_a_late_worker_gets_its_share(policy):
    run = play(policy, [worker("a"), worker("b", joins=1)], repositories(10))
    assert homes(run).count("b") == 5


@pytest.mark.parametrize("policy", PULLING)
def test_agents_and_notes_survive_pickling(policy):
    workers = [worker("a"), worker("b", work_rate=3)]
    jobs = [job(f"r{number % 3}") for number in range(9)]
    shipped = catalog.policy(policy)
    agent = shipped.agent
    shipped.agent = lambda info: pickle.loads(pickle.dumps(agent(info)))
    run = play(shipped, workers, jobs)
    assert pickle.loads(pickle.dumps(run.log)) == play(policy, workers, jobs).log
    assert len(pickle.dumps(agent(Worker("c")))) < 5000


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        ("delay(wait=-1)", "wait"),
        ("opinionated(accept=yes)", "accept"),
        ("registry(prefer=first)", "prefer"),
        ("registry(heartbeat=0)", "heartbeat"),
        ("bidding(timeout=0)", "timeout"),
        ("bidding(retries=-1)", "retries"),
        ("bidding(threshold=0)", "threshold"),
        ("bidding(cost=3)", "cost"),
        ("bidding(estimator=forest)", "choose from fixed"),
        ("bidding(estimator=3)", "choose from fixed"),
        ("bidding(estimator=builtins:dict)", "subclass of"),
    ],
)
def test_a_wrong_option_is_named(policy, named):
    with pytest.raises(catalog.PolicyError, match=named):
        catalog.policy(policy)
