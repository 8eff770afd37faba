"""Where jobs go. Workers fetch and work through a unit a second unless told otherwise."""

import json
from random import Random

import pytest

from repomine.scheduling.policies.lookahead import Lookahead
from tests.scheduling.policies.lookahead.scenes import homes, job, placed, play, repositories, worker

PAIR = [worker("a"), worker("b")]


def first_jobs(run):
    return [assignment.job for assignment in placed(run) if assignment.time == 0]


def workers_used(run):
    return {assignment.worker for assignment in placed(run)}


@pytest.mark.parametrize("seed", range(3))
def test_a_repositorys_jobs_stay_together(seed):
    jobs = repositories(4) * 3
    run = play("lookahead", PAIR, jobs, seed)
    assert run.metrics.cache_misses == 4
    assert run.metrics.makespan == 80


def test_a_job_goes_to_its_clone():
    workers = [worker("a", cached=["x"]), worker("b", cached=["y"])]
    run = play("lookahead", workers, [job("y"), job("x"), job("y"), job("x")])
    assert homes(run) == ["b", "a", "b", "a"]
    assert run.metrics.cache_misses == 0


@pytest.mark.parametrize(("fetch_rate", "clones", "makespan"), [(1, 1, 50), (0.1, 0, 90)])
def test_it_clones_again_only_where_that_shortens_the_run(fetch_rate, clones, makespan):
    run = play("lookahead", [worker("a", cached=["r"]), worker("b", fetch_rate=fetch_rate)], [job("r")] * 9)
    assert run.metrics.cache_misses == clones
    assert run.metrics.makespan == pytest.approx(makespan)


def test_each_worker_gets_what_it_is_better_at():
    workers = [worker("link", fetch_rate=10), worker("processor", work_rate=10)]
    jobs = [job("often")] * 10 + [job(f"once{number}") for number in range(2)]
    run = play("lookahead", workers, jobs)
    assert homes(run) == ["processor"] * 10 + ["link"] * 2


def test_a_large_job_at_the_end_of_the_list_starts_first():
    run = play("lookahead", PAIR, [*repositories(8), job("large", 80)])
    assert run.metrics.makespan == 160


def test_a_worker_stays_idle_rather_than_hold_up_the_end():
    workers = [worker("slow", fetch_rate=0.01, work_rate=0.01), worker("fast")]
    run = play("lookahead", workers, repositories(4))
    assert workers_used(run) == {"fast"}


def test_a_job_is_assigned_only_when_a_slot_is_free():
    run = play("lookahead", PAIR, repositories(6))
    assert [assignment.time for assignment in placed(run)] == [0, 0, 20, 20, 40, 40]


def test_the_plan_follows_a_change_of_speed():
    workers = [worker("a"), worker("b", drift=[{"at": 200, "fetch": 0.2, "work": 0.2}])]
    run = play("lookahead", workers, repositories(80))
    # 20 jobs by the change, then 60 at a joint speed of 1.2. Kept as it was, the plan would take 3,200.
    assert run.metrics.makespan <= 1.05 * (200 + 60 * 20 / 1.2)


def test_a_late_worker_takes_its_share_and_a_dead_ones_is_shared_out():
    workers = [worker("a"), worker("late", joins=200), worker("dead", dies=200)]
    run = play("lookahead", workers, repositories(60))
    assert run.metrics.makespan <= 620


def test_jobs_for_an_absent_worker_wait_for_it_and_hold_up_no_other():
    jobs = [job("there", only_on=["late"]), job("here"), job("there", only_on=["late"])]
    run = play("lookahead", [worker("a"), worker("late", joins=100)], jobs)
    assert [(time, name) for time, _, name in placed(run)] == [(0, "a"), (100, "late"), (120, "late")]


def test_clones_that_all_lie_on_one_worker_do_not_leave_the_other_idle():
    names = [f"r{number}" for number in range(90)]
    run = play("lookahead", [worker("a", cached=names), worker("b")], [job(name) for name in names])
    assert run.metrics.makespan <= 620


def test_no_second_clone_while_many_repositories_await_their_first():
    random = Random(0)
    jobs = []
    for number in range(200):
        name = f"r{number}"
        seconds = random.lognormvariate(0, 0.7)
        jobs.append(job(name, name=name, seconds=0.05, task="survey"))
        jobs += [job(name, parent=name, seconds=seconds, features={"commits": seconds})] * 8
    workers = [{"name": "w", "count": 4, "slots": 2, "lanes": 3, "fetch_rate": 10}]
    run = play("lookahead", workers, jobs, speeds_known=False, sizes_known=False)
    assert run.metrics.cache_misses < 270
    assert run.metrics.utilisation > 0.95


def test_an_untried_worker_starts_small_and_the_next_run_knows_it():
    workers = [worker("slow", fetch_rate=0.01, work_rate=0.01), worker("fast")]
    large = [job(f"large{number}", 100) for number in range(6)]
    small = [job(f"small{number}", 5) for number in range(6)]
    first = play("lookahead", workers, large + small, speeds_known=False)
    assert min(first_jobs(first)) >= len(large)

    policy = Lookahead()
    policy.recall(json.loads(json.dumps(first.policy.memory())))
    second = play(policy, workers, [job(f"new{number}", 50) for number in range(6)], speeds_known=False)
    assert workers_used(second) == {"fast"}


def test_an_untried_worker_with_only_a_huge_job_planned_borrows_a_small_one():
    jobs = [job("huge", 1000), *repositories(20)]
    run = play("lookahead", PAIR, jobs, speeds_known=False)
    assert len(first_jobs(run)) == 2
    assert 0 not in first_jobs(run)


@pytest.mark.parametrize(("small_size", "first_size"), [(2, 2), (30, 100)])
def test_among_few_jobs_a_worker_is_tried_only_on_a_brief_one(small_size, first_size):
    big = [job(f"big{number}", 100) for number in range(2)]
    small = [job(f"small{number}", small_size) for number in range(4)]
    jobs = big + small
    run = play("lookahead", [worker("w", count=2)], jobs, speeds_known=False)
    assert {jobs[number]["bytes"] for number in first_jobs(run)} == {first_size}
