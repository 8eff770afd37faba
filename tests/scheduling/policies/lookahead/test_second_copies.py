from random import Random

import pytest
from msgspec.structs import replace

from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Cancel
from repomine.simulation import simulate
from tests.scheduling.policies.lookahead.scenes import job, logged, placed, play, repositories, worker
from tests.simulation.worlds import hostile

JOBS = repositories(6)


def test_a_straggler_is_backed_up_and_the_first_to_finish_counts():
    workers = [worker("a"), worker("stuck", drift=[{"at": 55, "work": 0.001}])]
    run = play("lookahead", workers, JOBS)
    *originals, copy = placed(run)
    assert (40, copy.job, "stuck") in originals
    assert copy.worker == "a"
    assert copy.time > 60
    assert logged(run, Accept)[-1] == Accept("a", copy.job)
    assert logged(run, Cancel) == [Cancel("stuck", copy.job)]
    assert run.metrics.makespan < 150
    assert play("lookahead(backups=false)", workers, JOBS).metrics.makespan > 5000


def test_the_original_counts_if_it_recovers():
    pause = [{"at": 55, "work": 0.001}, {"at": 0, "work": 1}]
    stuck = play("lookahead", [worker("a"), worker("b", drift=pause)], JOBS)
    copy = placed(stuck)[-1]
    recovery = {"at": copy.time + 1}
    run = play("lookahead", [worker("a"), worker("b", drift=[*pause, recovery])], JOBS)
    assert logged(run, Accept)[-1] == Accept("b", copy.job)
    assert logged(run, Cancel) == [Cancel("a", copy.job)]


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
    assert [assignment.job for assignment in placed(run)].count(0) <= 3
    assert run.metrics.makespan == 10_000


def test_a_long_job_behind_a_deep_queue_of_short_ones_is_moved():
    jobs = [{"seconds": 0.001}] * 1000 + [{"seconds": 10}] * 8 + [{"seconds": 0.001}] * 100
    run = play("lookahead", [{"count": 4}], jobs, speeds_known=False, network={"delay": 0.01})
    assert run.metrics.makespan < 35


def test_no_job_waits_behind_a_fetch_whose_job_is_gone():
    shared = [job("shared", 10)] * 4
    huge = job("huge", 50)
    tiny = job("tiny", 0.5)
    last = job("last", 4)
    jobs = [*shared, huge, tiny, tiny, last]
    workers = [worker("good", fetch_rate=5, work_rate=10), worker("thin", fetch_rate=0.5, work_rate=10)]
    for order in (jobs, jobs[::-1], [tiny, huge, *shared, tiny, last]):
        run = play("lookahead", workers, order, speeds_known=False, sizes_known=False)
        alone = play("pull", workers[:1], order)
        assert run.metrics.makespan < 1.3 * alone.metrics.makespan


def test_a_straggler_among_jobs_that_vary_is_backed_up_by_an_idle_worker():
    random = Random(0)
    jobs = [{"seconds": 10 * random.lognormvariate(0, 0.5)} for _ in range(30)] + [{"seconds": 10, "at": 400}]
    slowing = {"drift": [{"at": 400, "work": 0.02}]}
    for workers in ([{"name": "a", **slowing}, {"name": "b"}], [{"name": "a"}, {"name": "b", **slowing}]):
        assert play("lookahead", workers, jobs, speeds_known=False).metrics.makespan < 450


def test_a_copy_at_work_never_gives_way_to_one_that_has_not_begun():
    for seed in range(150):
        run = simulate(replace(hostile(seed), network=None), "lookahead", seed, log=True)
        begun = {}
        accepted = set()
        for _, entry in run.log:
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
    jobs = [*JOBS, job("late", at=200)]
    run = play("lookahead", workers, jobs, speeds_known=False, sizes_known=False)
    stopped = logged(run, ev.FetchFailed)
    assert stopped
    for fetch in stopped:
        assert fetch.worker == "thin"
        assert fetch.seconds < 30
        assert fetch.transferred == pytest.approx(fetch.seconds * 1e6)
    wasted = sum(fetch.transferred for fetch in stopped)
    assert run.metrics.bytes_fetched == pytest.approx(7e8 + wasted)


def test_an_idle_worker_clones_a_large_history_before_its_ranges_exist():
    def history(name, size, ranges, **keys):
        first = job(name, size, task="first", name=name, seconds=0.05, **keys)
        part = job(name, size, task="range", parent=name, seconds=5, features={"commits": 5000})
        return [first, *[part] * ranges]

    jobs = history("small", 1, 1) + history("large", 30, 30, at=20)
    workers = [{"count": 2, "lanes": 1, "fetch_rate": 1}]
    run = play("lookahead", workers, jobs)
    began = [time for time, entry in run.log if isinstance(entry, ev.Fetching) and entry.resource == "large"]
    assert len(began) == 2
    assert max(began) < 35


def throttled_run(drift):
    """The worker with the best link fetches the one large job for 10 seconds, and would work on it for 20."""
    workers = [
        worker("best", fetch_rate=4, work_rate=2, drift=drift),
        worker("other", fetch_rate=2, work_rate=2),
    ]
    return play("lookahead", workers, [job("large", 40)])


def test_a_link_that_drops_casts_doubt_on_the_work_that_is_to_follow():
    run = throttled_run([{"at": 5, "fetch": 0.3, "work": 0.3}])
    original, copy = placed(run)
    assert (original.worker, copy.worker) == ("best", "other")
    assert copy.time < 15
    assert run.metrics.makespan == pytest.approx(copy.time + 40)


def test_the_doubt_costs_no_time_if_only_the_link_was_slow():
    run = throttled_run([{"at": 5, "fetch": 0.4}])
    assert logged(run, Accept) == [Accept("best", 0)]
    assert run.metrics.makespan == pytest.approx(5 + 5 / 0.4 + 20)


def test_a_steady_link_casts_no_doubt():
    assert len(placed(throttled_run([]))) == 1


def test_a_steady_worker_that_stalls_is_backed_up_once_its_job_is_overdue():
    workers = [
        worker("best", fetch_rate=4, drift=[{"at": 101, "work": 0.01}]),
        worker("other", fetch_rate=0.5),
    ]
    jobs = [job("first", 10, only_on=["best"])] * 8 + [job("first", 10, at=100)]
    run = play("lookahead", workers, jobs)
    assert placed(run)[-1].worker == "other"
    assert placed(run)[-1].time < 120
