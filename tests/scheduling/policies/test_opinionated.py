import pytest

from repomine.scheduling.policies.opinionated import Opinionated
from tests.scheduling.policies.scenes import homes, job, placed, play, said, worker

THREE = [worker(f"w{number}", cached=[f"r{number}"]) for number in (1, 2, 3)]
DELAY = {"delay": 0.01}


def answers(run, job):
    return [(worker, note.accepted) for worker, note in said(run) if note.job == job]


def test_figure_11():
    """Jobs 1 to 3 find their clones. All three workers flag job 4, and the next to meet it again accepts."""
    run = play("opinionated", THREE, [job(f"r{number}") for number in range(1, 7)], network=DELAY)
    assert [answers(run, number) for number in range(3)] == [[("w1", True)], [("w2", True)], [("w3", True)]]
    *flags, last = answers(run, 3)
    assert sorted(flags) == [("w1", False), ("w2", False), ("w3", False)]
    assert last == (homes(run)[3], True)
    assert run.metrics.cache_misses == 3


@pytest.mark.parametrize("network", [{}, DELAY])
def test_a_declined_job_reaches_the_idle_worker_that_has_its_clone(network):
    run = play("opinionated", THREE, [job("r3"), job("r1"), job("r2")], network=network)
    assert homes(run) == ["w3", "w1", "w2"]


def test_a_repository_is_cloned_again_while_its_holder_is_busy():
    run = play("opinionated", [THREE[0], worker("w2")], [job("r1"), job("r1")])
    assert answers(run, 1) == [("w2", False), ("w2", True)]
    assert run.metrics.cache_misses == 1


def test_a_declined_job_goes_to_the_back_of_the_queue():
    run = play("opinionated", THREE[:1], [job("new"), job("r1")])
    assert [assignment.job for assignment in placed(run)] == [1, 0]


def test_the_criterion_can_be_replaced():
    def fits(station, job):
        wanted = "big" if job.size > 100 else "small"
        return station.info.name == wanted

    run = play(Opinionated(accept=fits), [worker("small"), worker("big")], [job("a", 500), job("b", 5)])
    assert homes(run) == ["big", "small"]


def test_workers_that_want_nothing_decline_each_job_at_most_once():
    run = play(Opinionated(accept=lambda station, job: False), [worker("w", count=3)], [{"seconds": 1}] * 20)
    declines = [(worker, note.job) for worker, note in said(run) if not note.accepted]
    assert run.accepted == 20
    assert 20 <= len(declines) == len(set(declines))


def test_an_offer_to_a_worker_that_dies_returns_to_the_queue():
    run = play("opinionated", [worker("a", dies=0.5), worker("b")], [job("r")], network={"delay": 1})
    assert homes(run) == ["b"]
