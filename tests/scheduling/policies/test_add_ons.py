from repomine.scheduling import events as ev
from tests.scheduling.policies.scenes import logged, placed, play, worker

WORKERS = [worker("quick"), worker("slow", speed=0.01)]


def first_cancelled(run):
    return logged(run, ev.Cancelled)[0]


def test_a_backup_starts_when_a_job_is_overdue_and_the_first_to_finish_counts():
    run = play("pull+backups", WORKERS, [{"seconds": 2}] * 2 + [{"seconds": 1, "at": 50}])
    assert placed(run)[:3] == [(0, 0, "quick"), (0, 1, "slow"), (3, 1, "quick")]
    assert run.completed[1] == 5
    assert first_cancelled(run) == ev.Cancelled("slow", job=1, seconds=5)


def test_nothing_is_backed_up_while_all_is_on_time():
    run = play("pull+backups", [worker("w", count=3)], [{"seconds": 2}] * 7)
    assert len(placed(run)) == 7


def test_clones_start_together_and_the_loser_is_cancelled():
    run = play("round-robin+clones", WORKERS[::-1], [{"seconds": 2}, {"seconds": 2, "at": 50}])
    assert placed(run)[:2] == [(0, 0, "slow"), (0, 0, "quick")]
    assert run.completed[0] == 2
    assert first_cancelled(run) == ev.Cancelled("slow", job=0, seconds=2)
