from tests.scheduling.policies.scenes import placed, play, worker


def test_an_idle_slot_takes_the_next_job():
    jobs = [{"seconds": seconds} for seconds in (5, 1, 1, 1)]
    run = play("pull", [worker("a"), worker("b")], jobs)
    assert placed(run) == [(0, 0, "a"), (0, 1, "b"), (1, 2, "b"), (2, 3, "b")]


def test_jobs_bound_to_a_busy_worker_hold_up_no_other():
    jobs = [{"seconds": 1, "only_on": ["a"]}] * 3 + [{"seconds": 1}]
    run = play("pull", [worker("a"), worker("b")], jobs)
    assert placed(run) == [(0, 0, "a"), (0, 3, "b"), (1, 1, "a"), (2, 2, "a")]
