import pytest

from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Assign, Cancel, GiveUp
from repomine.scheduling.controller import TRIES, Controller, FlowError
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policies.pull import PullPolicy


def started(*jobs, workers="ab"):
    """A controller whose workers have joined and whose jobs are submitted, and its first commands."""
    controller = Controller(PullPolicy())
    joins = [ev.Joined(Worker(name)) for name in workers]
    commands = controller.handle([*joins, ev.Submitted(list(jobs))], now=0)
    return controller, commands


def test_of_two_copies_the_first_to_finish_counts():
    job = Job(0)
    controller, _ = started(job)
    controller.assign(controller.members["b"], job)
    assert controller.handle([ev.Finished("b", 0, 1), ev.Finished("a", 0, 1)], now=1) == [
        Assign("b", job),
        Accept("b", 0),
        Cancel("a", 0),
    ]


def test_a_dead_workers_job_is_placed_again_and_its_late_result_ignored():
    job = Job(0)
    controller, _ = started(job)
    assert controller.handle([ev.Left("a"), ev.Finished("a", 0, 1)], now=1) == [Assign("b", job)]


def test_a_passing_failure_goes_round_the_workers_and_is_then_given_up():
    controller, commands = started(Job(0))
    tried = []
    while isinstance(commands[0], Assign):
        worker = commands[0].worker
        tried.append(worker)
        commands = controller.handle([ev.Failed(worker, 0, "no route", retry=True)], now=len(tried))
    assert tried == ["a", "b"] * (TRIES // 2)
    assert commands == [GiveUp(0, "no route")]


def test_a_lasting_failure_is_given_up_at_once():
    controller, _ = started(Job(0))
    assert controller.handle([ev.Failed("a", 0, "gone")], now=1) == [GiveUp(0, "gone")]


def test_a_job_waits_for_all_that_it_comes_after():
    last = Job(2, after=(0, 1))
    controller, commands = started(Job(0), Job(1), last, workers="abc")
    assert [command.job.id for command in commands] == [0, 1]
    assert controller.handle([ev.Finished("a", 0, 1)], now=1) == [Accept("a", 0)]
    assert controller.handle([ev.Finished("b", 1, 2)], now=2) == [Accept("b", 1), Assign("c", last)]


def test_a_move_against_the_flow_is_an_error():
    done = Job(0)
    running = Job(1)
    waiting = Job(2, after=(running.id,))
    controller, _ = started(done, running, waiting)
    controller.handle([ev.Finished("a", 0, 1)], now=1)
    for job, why in [(done, "has ended"), (running, "has it already"), (waiting, "waits for other jobs")]:
        with pytest.raises(FlowError, match=why):
            controller.assign(controller.members["b"], job)
    with pytest.raises(FlowError, match="in the inbox already"):
        controller.handle([ev.Submitted([running])], now=2)


def test_it_says_which_kind_of_worker_it_waits_for():
    controller = Controller(catalog.policy("pull"))
    jobs = [Job(1, needs=("gpu", "cuda")), Job(2, needs=("gpu", "cuda")), Job(3, only_on=("a", "b")), Job(4)]

    def waiting(*events):
        controller.handle(events, now=0)
        return {str(worker): count for worker, count in controller.waiting_for().items()}

    assert waiting(ev.Submitted(jobs), ev.Joined(Worker("c", has=("gpu",)))) == {
        "a worker that has gpu and cuda": 2,
        "a worker named a or b": 1,
    }
    assert waiting(ev.Joined(Worker("a", has=("cuda", "gpu")))) == {}
    assert waiting(ev.Finished("a", 1, 1), ev.Left("a"))["a worker that has gpu and cuda"] == 1
