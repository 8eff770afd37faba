from random import Random

import pytest

from repomine.simulation import load
from tests.scheduling.watcher import watched
from tests.simulation.worlds import hostile


def test_equal_jobs_on_one_slot_are_counted_down_exactly():
    first, *others = watched(load({"jobs": [{"seconds": 3}] * 9, "workers": [{}]}), "pull")
    assert first[1] is None
    assert [left for now, left, _ in others if now] == pytest.approx([true for now, _, true in others if now])


@pytest.mark.parametrize("policy", ["lookahead", "pull"])
@pytest.mark.parametrize("order", [1, -1])
def test_unequal_histories_are_forecast_within_a_half_after_a_fifth(policy, order):
    random, jobs = Random(0), []
    for number, commits in enumerate([8, 20, 30, 50, 90, 150, 200, 400, 600, 900, 1200, 2000][::order]):
        repo, parts = {"resource": f"r{number}", "bytes": commits * 5e3}, commits // 100
        jobs.append(
            repo | {"task": "first", "name": f"r{number}", "seconds": 0.05 + commits / 50 * (not parts)}
        )
        part = {"task": "range", "parent": f"r{number}", "features": {"commits": commits / max(1, parts)}}
        jobs += [
            repo | part | {"seconds": commits / parts / 50 * random.uniform(0.6, 1.4)} for _ in range(parts)
        ]
    workers = [{"name": f"w{speed}", "speed": speed, "lanes": 2, "fetch_rate": 2e7} for speed in (2, 1)]
    answers = watched(load({"jobs": jobs, "workers": workers, "speeds_known": False}), policy)
    ratios = [left / true for now, left, true in answers if 0.2 <= now / (now + true) <= 0.8]
    assert 1 / 1.5 < min(ratios) <= max(ratios) < 1.5


def test_there_is_no_telling_while_a_needed_worker_is_missing():
    jobs = [{"seconds": 1}] * 3 + [{"seconds": 1, "needs": ["gpu"]}] * 2
    workers = [{"name": "plain"}, {"name": "late", "has": ["gpu"], "joins": 50}]
    answers = watched(load({"jobs": jobs, "workers": workers}), "pull")
    assert {now >= 50 for now, left, _ in answers if left is not None} == {True}


def test_whatever_happens_a_forecast_is_a_time():
    for seed in range(40):
        assert all(left is None or 0 <= left < 1e9 for _, left, _ in watched(hostile(seed), "pull"))


def test_an_overdue_job_shows_that_its_worker_is_slow():
    jobs = [{"seconds": 1, "features": {"commits": 1}}] * 100
    workers = [{"name": "fast"}, {"name": "slow", "count": 3, "speed": 0.02}]
    answers = watched(load({"jobs": jobs, "workers": workers, "speeds_known": False}), "pull")
    ratios = [left / true for now, left, true in answers if 15 < now < 45]
    assert 1 / 1.5 < min(ratios) <= max(ratios) < 1.5


def test_a_fetch_tells_its_size_before_it_ends():
    jobs = [{"resource": name, "bytes": size, "seconds": 0.1} for name, size in [("a", 1e6), ("b", 1e9)]]
    scenario = {"jobs": jobs, "workers": [{"fetch_rate": 1e7}], "sizes_known": False}
    for seed in range(5):
        ratios = [left / true for now, left, true in watched(load(scenario), "pull", seed) if 2 < now < 50]
        assert 1 / 4 < min(ratios) <= max(ratios) < 4
