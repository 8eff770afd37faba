from repomine.scheduling import events as ev
from repomine.scheduling.commands import Assign
from repomine.scheduling.controller import Controller
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policies.registry import Registry
from tests.scheduling.policies.scenes import homes, job, logged, placed, play, said, worker

THREE = [worker("w1"), worker("w2"), worker("w3")]
TWO_HOLDERS = [worker("a", cached=["r"]), worker("b", cached=["r"]), worker("c")]


def test_the_scenario_of_section_5_1():
    """j1-r1 and j2-r2 go through the general queue; the next r1 goes to busy w1, though w3 is idle."""
    run = play("registry", THREE, [job("r1"), job("r2", at=1), job("r1", at=2)])
    assert placed(run) == [(0, 0, "w1"), (1, 1, "w2"), (2, 2, "w1")]


def test_step_5_a_dead_workers_records_go_and_return_when_it_restarts():
    workers = [worker("w1", cached=["r1", "r2"], dies=5, rejoins=20), worker("w2"), worker("w3")]
    run = play("registry", workers, [job("r1", at=10), job("r2", at=21), job("r2", at=22)])
    assert placed(run) == [(10, 0, "w2"), (21, 1, "w1"), (22, 2, "w1")]


def test_one_slow_worker_monopolises_a_repeated_repository():
    """The weakness that section 5.2 reports, also when all jobs are there from the start."""
    run = play("registry", [worker("slow", work_rate=0.1), worker("fast")], [job("r")] * 5)
    assert homes(run) == ["slow"] * 5


def test_the_least_busy_holder_is_preferred():
    assert homes(play("registry", TWO_HOLDERS, [job("r")] * 4)) == list("abab")


def test_the_dedicated_queue_goes_before_the_general_one():
    run = play("registry", THREE[:1], [job("r1"), job("r2", at=1), job("r1", at=2)])
    assert [event.job for event in logged(run, ev.Started)] == [0, 2, 1]


def test_the_choice_among_holders_can_be_replaced():
    def last_unless_busy(job, holders):
        return holders[-1] if len(holders[-1].jobs) < 2 else None

    run = play(Registry(prefer=last_unless_busy), TWO_HOLDERS, [job("r")] * 3)
    assert homes(run) == list("bba")


def test_only_a_busy_worker_sends_heartbeats():
    run = play("registry", THREE, [job("r", 22), job("s", 1, at=500)])
    assert [name for name, _ in said(run)] == ["w1"] * 4


def test_records_go_after_three_missed_heartbeats_and_return_with_the_next():
    controller = Controller(Registry(heartbeat=1))

    def submit(number, now):
        commands = controller.handle([ev.Submitted([Job(number, resource="r")])], now)
        return [command.worker for command in commands if isinstance(command, Assign)]

    controller.handle([ev.Joined(Worker("a", cached={"r": 1})), ev.Joined(Worker("b"))], now=0)
    assert submit(0, now=100) == ["a"]
    assert submit(1, now=102.9) == ["a"]
    assert submit(2, now=103.1) == ["b"]
    controller.handle([ev.Heard("a", "heartbeat"), ev.Finished("a", 0, 1), ev.Finished("a", 1, 1)], now=104)
    assert submit(3, now=104) == ["a"]


def test_an_evicted_clone_is_struck_off():
    controller = Controller(Registry())
    joins = [ev.Joined(Worker("other")), ev.Joined(Worker("holder", cached={"r": 1}))]
    events = [*joins, ev.Evicted("holder", "r"), ev.Submitted([Job(0, resource="r")])]
    assert controller.handle(events, now=0) == [Assign("other", Job(0, resource="r"))]
