from tests.scheduling.policies.scenes import homes, job, placed, play, worker


def test_deals_everything_at_once_whatever_the_speeds_and_caches():
    workers = [worker("a", work_rate=0.01), worker("b", cached=["r"]), worker("c")]
    run = play("round-robin", workers, [job("r")] * 7)
    assert placed(run) == [(0, number, name) for number, name in enumerate("abcabca")]


def test_each_slot_has_a_turn():
    run = play("round-robin", [worker("a", slots=2), worker("b")], [job("r")] * 6)
    assert homes(run) == list("aabaab")


def test_a_worker_passed_over_keeps_its_turn():
    run = play("round-robin", [worker("a"), worker("b")], [job("r", only_on=["b"]), job("r"), job("r")])
    assert homes(run) == list("bab")


def test_jobs_that_came_first_are_shared_by_workers_that_join_together():
    run = play("round-robin", [worker("a", joins=5), worker("b", joins=5)], [job("r")] * 4)
    assert homes(run) == list("abab")


def test_a_dead_workers_jobs_are_dealt_again():
    run = play("round-robin", [worker("a", dies=1), worker("b"), worker("c")], [job("r")] * 6)
    assert placed(run)[6:] == [(1, 0, "b"), (1, 3, "c")]
