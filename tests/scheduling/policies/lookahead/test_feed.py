"""When jobs are assigned: to keep slots and lanes busy, within the disk."""

from random import Random

import pytest

from repomine.scheduling import events as ev
from tests.scheduling.policies.lookahead.scenes import job, placed, play, repositories, worker

UNKNOWN = {"speeds_known": False, "sizes_known": False}


def split(count, remote=True):
    """Repositories of ten units whose short first job creates four ranges of five seconds."""
    jobs = []
    for number in range(count):
        clone = job(f"r{number}") if remote else {}
        jobs.append({**clone, "name": f"r{number}", "task": "survey", "seconds": 0.1})
        jobs += [{**clone, "parent": f"r{number}", "seconds": 5, "features": {"commits": 500}}] * 4
    return jobs


def test_a_lane_fetches_while_the_slot_works():
    run = play("lookahead", [worker("a", lanes=1)], repositories(10))
    assert run.metrics.makespan == 110


def test_fetching_ahead_stays_within_the_disk():
    run = play("lookahead", [worker("a", lanes=3, fetch_rate=100, disk=60)], repositories(40))
    waiting = 0
    most = 0
    for _, entry in run.log:
        if isinstance(entry, ev.Fetching):
            waiting += 1
        elif isinstance(entry, ev.Finished):
            waiting -= 1
        most = max(most, waiting)
    assert 2 <= most <= 6
    assert run.metrics.cache_misses == 40


@pytest.mark.parametrize("fetch_rate", [10, 1000])
def test_a_corpus_five_times_the_disk_is_cloned_once(fetch_rate):
    laptop = {"slots": 4, "lanes": 3, "fetch_rate": fetch_rate, "disk": 200}
    run = play("lookahead", [laptop], split(100), **UNKNOWN)
    assert run.metrics.cache_misses == 100
    assert run.metrics.utilisation > 0.98


def test_old_clones_are_used_before_new_ones_push_them_out():
    names = [f"r{number}" for number in range(100)]
    laptop = worker("a", slots=2, lanes=2, disk=300, cached=names[-30:], refresh=0.1)
    run = play("lookahead", [laptop], [job(name) for name in names], **UNKNOWN)
    assert run.metrics.cache_misses <= 72


def test_created_jobs_go_before_the_rest_of_the_list():
    run = play("lookahead", [{}], split(20, remote=False), **UNKNOWN)
    jobs_per_repository = 5
    order = [assignment.job // jobs_per_repository for assignment in placed(run)]
    # The simulator submits children just after their parent's end, when its slot has been filled again.
    assert all(max(order[: place + 1]) - repository <= 2 for place, repository in enumerate(order))


@pytest.mark.parametrize("seed", range(5))
def test_a_lone_worker_has_no_idle_slot_while_a_job_waits(seed):
    random = Random(seed)
    jobs = [{"seconds": random.lognormvariate(0, 2), "task": random.choice("ab")} for _ in range(100)]
    run = play("lookahead", [{"slots": 4, "lanes": 2}], jobs, seed, **UNKNOWN)
    starts = [time for time, entry in run.log if isinstance(entry, ev.Started)]
    ends = [time for time, entry in run.log if isinstance(entry, ev.Finished)]
    assert starts == [0] * 4 + ends[:-4]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("remote", [False, True])
def test_tiny_jobs_are_queued_deep_enough_for_a_slow_network(workers, remote):
    clones = repositories(3000, size=1) if remote else [{}] * 3000
    jobs = [{"seconds": 0.001, **clone} for clone in clones]
    cluster = [{"count": workers, "slots": 2, "lanes": 2, "fetch_rate": 1000}]
    run = play("lookahead", cluster, jobs, network={"delay": 0.01}, **UNKNOWN)
    # One job to a slot at a time would pass under 100 a second on each worker.
    assert len(jobs) / run.metrics.makespan > 1000 * workers


@pytest.mark.parametrize(("seconds", "most_at_once"), [(0.0049, 10), (1, 1)])
def test_only_tiny_jobs_are_given_in_groups_on_a_quick_network(seconds, most_at_once):
    run = play("lookahead", [{}], [{"seconds": seconds}] * 100, network={"delay": 0.0001}, **UNKNOWN)
    ends = [time for time, entry in run.log if isinstance(entry, ev.Finished)]
    given = [assignment.time for assignment in placed(run)]
    at_once = [number - sum(end <= time for end in ends) for number, time in enumerate(given, 1)]
    assert max(at_once) == most_at_once


def test_a_short_first_job_does_not_deepen_the_queue_for_long_ones():
    jobs = [job("tiny", 0.01, at=0)] + [job(f"r{number}", at=0.5) for number in range(6)]
    run = play("lookahead", [worker("a")], jobs, network={"delay": 0.05}, speeds_known=False)
    early = [assignment for assignment in placed(run) if assignment.time < 20]
    assert len(early) == 2
    assert len(placed(run)) == len(jobs)
