import pytest

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign, Wake
from repomine.scheduling.controller import Controller
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policies.delay import Delay
from tests.scheduling.policies.scenes import homes, job, placed, play, worker

HOLDER_AND_OTHER = [worker("holder", cached=["r"]), worker("other")]


def test_a_worker_skips_ahead_to_the_job_whose_clone_it_has():
    run = play("delay", [worker("a", cached=["y"]), worker("b", cached=["x"])], [job("x"), job("y")])
    assert homes(run) == ["b", "a"]
    assert run.metrics.cache_misses == 0


def test_a_job_waits_for_a_holder_that_is_soon_free():
    run = play("delay", HOLDER_AND_OTHER, [job("r", 2)] * 2)
    assert placed(run) == [(0, 0, "holder"), (2, 1, "holder")]


@pytest.mark.parametrize(("policy", "wait"), [("delay", 3), ("delay(wait=7.5)", 7.5), ("delay(wait=0)", 0)])
def test_after_the_wait_any_worker_takes_it(policy, wait):
    run = play(policy, HOLDER_AND_OTHER, [job("r")] * 2)
    assert placed(run) == [(0, 0, "holder"), (wait, 1, "other")]


def test_a_job_without_a_holder_overtakes_one_that_waits():
    run = play("delay", HOLDER_AND_OTHER, [job("r"), job("r"), job("new")])
    assert placed(run) == [(0, 0, "holder"), (0, 2, "other"), (10, 1, "holder")]


def test_a_clone_on_its_way_counts():
    run = play("delay(wait=100)", [worker("a"), worker("b")], [job("r")] * 3)
    assert homes(run) == ["a", "a", "a"]


def test_nothing_waits_for_an_evicted_clone():
    controller = Controller(Delay())
    joins = [ev.Joined(Worker("other")), ev.Joined(Worker("holder", cached={"r": 1}))]
    events = [*joins, ev.Evicted("holder", "r"), ev.Submitted([Job(0, resource="r")])]
    assert controller.handle(events, now=0) == [Assign("other", Job(0, resource="r"))]


def test_a_timer_that_fires_early_still_ends_the_wait():
    controller = Controller(Delay())
    jobs = [Job(0, resource="r"), Job(1, resource="r")]
    commands = controller.handle([ev.Joined(Worker("a")), ev.Joined(Worker("b")), ev.Submitted(jobs)], now=0)
    assert commands == [Assign("a", jobs[0]), Wake(at=3, token=1)]
    assert controller.handle([ev.Woke(1)], now=2.999) == [Assign("b", jobs[1])]
