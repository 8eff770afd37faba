from random import Random

import pytest
from msgspec.structs import replace

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Cancel
from repomine.simulation import simulate
from tests.scheduling.policies.lookahead.scenes import job, placed, play, worker
from tests.simulation.worlds import hostile

JOBS = [job(f"r{number}") for number in range(6)]


def commands(run, kind):
    return [(entry.job, entry.worker) for _, entry in run.log if isinstance(entry, kind)]


def test_a_straggler_is_backed_up_and_the_first_to_finish_counts():
    workers = [worker("a"), worker("stuck", drift=[{"at": 55, "work": 0.001}])]
    run = play("lookahead", workers, JOBS)
    *first, (time, late, helper) = placed(run)
    assert (40, late, "stuck") in first
    assert (helper, time > 60) == ("a", True)
    assert commands(run, Accept)[-1] == (late, "a")
    assert commands(run, Cancel) == [(late, "stuck")]
    assert run.metrics.makespan < 150
    assert play("lookahead(backups=false)", workers, JOBS).metrics.makespan > 5000


def test_the_original_counts_if_it_recovers():
    pause = [{"at": 55, "work": 0.001}, {"at": 0, "work": 1}]
    stuck = play("lookahead", [worker("a"), worker("b", drift=pause)], JOBS)
    time, late, _ = placed(stuck)[-1]
    run = play("lookahead", [worker("a"), worker("b", drift=[*pause, {"at": time + 1}])], JOBS)
    assert commands(run, Accept)[-1] == (late, "b")
    assert commands(run, Cancel) == [(late, "a")]


def test_nothing_is_copied_while_jobs_keep_their_time():
    run = play("lookahead", [worker("w", count=4)], JOBS, noise={"sd": 0.02})
    assert len(placed(run)) == len(JOBS)


def test_a_lone_worker_never_repeats_a_job():
    laptop = worker("a", slots=8, drift=[{"at": 15, "work": 0.001}])
    assert len(placed(play("lookahead", [laptop], JOBS))) == len(JOBS)


def test_an_endless_first_fetch_is_blamed_on_the_worker():
    workers = [worker("a"), worker("slow", fetch_rate=0.01)]
    run = play("lookahead", workers, JOBS, speeds_known=False, sizes_known=False)
    assert run.metrics.makespan < 150


def test_a_job_that_is_long_everywhere_does_not_spread_over_the_cluster():
    jobs = [{"seconds": 10_000}] + [{"seconds": 1}] * 100
    run = play("lookahead", [{"count": 10}], jobs, speeds_known=False)
    assert sum(number == 0 for _, number, _ in placed(run)) <= 3
    assert run.metrics.makespan == 10_000


def test_a_long_job_behind_a_deep_queue_of_short_ones_is_moved():
    jobs = [{"seconds": 0.001}] * 1000 + [{"seconds": 10}] * 8 + [{"seconds": 0.001}] * 100
    run = play("lookahead", [{"count": 4}], jobs, speeds_known=False, network={"delay": 0.01})
    assert run.metrics.makespan < 35


def test_no_job_waits_behind_a_fetch_whose_job_is_gone():
    jobs = [job("shared", 10)] * 4 + [job("huge", 50)] + [job("tiny", 0.5)] * 2 + [job("last", 4)]
    workers = [worker("good", fetch_rate=5, work_rate=10), worker("thin", fetch_rate=0.5, work_rate=10)]
    for order in (jobs, jobs[::-1], [jobs[5], jobs[4], *jobs[:4], *jobs[6:]]):
        run = play("lookahead", workers, order, speeds_known=False, sizes_known=False)
        alone = play("pull", workers[:1], order)
        assert run.metrics.makespan < 1.3 * alone.metrics.makespan


def test_a_straggler_among_jobs_that_vary_is_backed_up_by_an_idle_worker():
    random = Random(0)
    jobs = [{"seconds": 10 * random.lognormvariate(0, 0.5)} for _ in range(30)] + [{"seconds": 10, "at": 400}]
    for slow in "ab":
        workers = [{"name": name, "drift": [{"at": 400, "work": 0.02}] * (name == slow)} for name in "ab"]
        assert play("lookahead", workers, jobs, speeds_known=False).metrics.makespan < 450


def test_a_copy_at_work_never_gives_way_to_one_that_has_not_begun():
    for seed in range(150):
        begun, accepted = {}, set()
        for _, entry in simulate(replace(hostile(seed), network=None), "lookahead", seed, log=True).log:
            if isinstance(entry, ev.Started):
                begun.setdefault(entry.job, set()).add(entry.worker)
            elif isinstance(entry, ev.Cancelled | ev.Failed):
                begun.get(entry.job, set()).discard(entry.worker)
            elif isinstance(entry, ev.Left):
                begun = {number: workers - {entry.worker} for number, workers in begun.items()}
            elif isinstance(entry, Accept):
                accepted.add(entry.job)
            elif isinstance(entry, Cancel) and entry.job not in accepted:
                assert begun.get(entry.job) != {entry.worker}


def test_a_fetch_that_nothing_waits_for_is_stopped_and_its_bytes_count():
    workers = [worker("good", fetch_rate=5, work_rate=10), worker("thin", fetch_rate=0.1, work_rate=10)]
    jobs = [job(f"r{number}") for number in range(6)] + [job("late", at=200)]
    run = play("lookahead", workers, jobs, speeds_known=False, sizes_known=False)
    stopped = [entry for _, entry in run.log if isinstance(entry, ev.FetchFailed)]
    assert stopped and all(it.worker == "thin" and it.seconds < 30 for it in stopped)
    assert all(it.transferred == pytest.approx(it.seconds * 1e6) for it in stopped)
    assert run.metrics.bytes_fetched == pytest.approx(7e8 + sum(it.transferred for it in stopped))


def test_an_idle_worker_clones_a_large_history_before_its_ranges_exist():
    def history(name, size, ranges, **keys):
        first = job(name, size, task="first", name=name, seconds=0.05, **keys)
        part = job(name, size, task="range", parent=name, seconds=5, features={"commits": 5000})
        return [first, *[part] * ranges]

    jobs = history("small", 1, 1) + history("large", 30, 30, at=20)
    workers = [{"count": 2, "lanes": 1, "fetch_rate": 1}]
    run = play("lookahead", workers, jobs)
    began = [time for time, it in run.log if isinstance(it, ev.Fetching) and it.resource == "large"]
    assert len(began) == 2 and began[1] < 35
