from random import Random

import pytest

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.scheduling.countdown import Countdown
from repomine.scheduling.model import Job, Worker
from repomine.scheduling.policies.lookahead import Lookahead
from repomine.scheduling.policies.pull import PullPolicy
from repomine.simulation import load
from tests.scheduling.watcher import watched
from tests.simulation.worlds import hostile


def worst_factor(readings):
    return max(max(reading.ratio, 1 / reading.ratio) for reading in readings)


def history(name, commits, random):
    """At 50 commits a second. A first job mines a short history itself, and cuts a long one into ranges."""
    clone = {"resource": name, "bytes": commits * 5e3}
    first = {**clone, "task": "first", "name": name, "seconds": 0.05}
    ranges = commits // 100
    if not ranges:
        first["seconds"] += commits / 50
    jobs = [first]
    for _ in range(ranges):
        length = commits / ranges
        seconds = length / 50 * random.uniform(0.6, 1.4)
        jobs.append(
            {**clone, "task": "range", "parent": name, "features": {"commits": length}, "seconds": seconds}
        )
    return jobs


def seconds_left_after(events, now, slots=1):
    controller = Controller(PullPolicy())
    countdown = Countdown(controller)
    for event in [ev.Joined(Worker("w", slots)), *events]:
        countdown.observe(event)
        controller.handle([event], now)
    return countdown.seconds_left()


def test_it_does_not_teach_the_estimator_of_a_policy_again():
    policy = Lookahead()
    controller = Controller(policy)
    countdown = Countdown(controller, policy.estimator)
    jobs = [Job(number, "task") for number in range(4)]
    for event in [ev.Joined(Worker("w", 1)), ev.Submitted(jobs), ev.Finished("w", 0, seconds=2)]:
        countdown.observe(event)
        controller.handle([event], 2)
    assert policy.estimator.experience("w", jobs[0]) == 1
    assert countdown.seconds_left() == pytest.approx(6)


def test_equal_jobs_on_one_slot_are_counted_down_exactly():
    first, *others = watched(load({"jobs": [{"seconds": 3}] * 9, "workers": [{}]}), "pull")
    assert first.forecast is None
    assert [reading.forecast for reading in others] == pytest.approx([reading.truth for reading in others])


@pytest.mark.parametrize("policy", ["lookahead", "pull"])
@pytest.mark.parametrize("longest_first", [False, True])
def test_unequal_histories_are_forecast_within_a_half_after_a_fifth(policy, longest_first):
    random = Random(0)
    lengths = sorted([8, 20, 30, 50, 90, 150, 200, 400, 600, 900, 1200, 2000], reverse=longest_first)
    jobs = []
    for number, commits in enumerate(lengths):
        jobs += history(f"r{number}", commits, random)
    workers = [{"name": f"w{speed}", "speed": speed, "lanes": 2, "fetch_rate": 2e7} for speed in (2, 1)]
    readings = watched(load({"jobs": jobs, "workers": workers, "speeds_known": False}), policy)
    assert worst_factor(reading for reading in readings if 0.2 <= reading.progress <= 0.8) < 1.5


def test_a_resumed_range_is_not_taken_for_a_whole_repository():
    """Its first job ended in an earlier run, so this one has never seen its parent."""
    first = Job(1, "first", size=1e9)
    created = Job(2, "range", features={"commits": 10}, parent=1)
    resumed = Job(3, "range", features={"commits": 70}, parent=0)
    events = [
        ev.Submitted([first]),
        ev.Finished("w", first.id, seconds=0.1),
        ev.Submitted([created]),
        ev.Finished("w", created.id, seconds=1),
        ev.Submitted([resumed]),
    ]
    assert seconds_left_after(events, now=1.1) == pytest.approx(7)


@pytest.mark.parametrize(("commits_planned", "seconds_left"), [(10, 40), (410, 10)])
def test_a_long_range_is_spread_over_the_slots_once_ranges_are_seen_to_hand_back(
    commits_planned, seconds_left
):
    first = Job(0, "first")
    timed = Job(1, "range", features={"commits": commits_planned}, parent=first.id)
    long = Job(2, "range", features={"commits": 400}, parent=first.id)
    events = [
        ev.Submitted([first]),
        ev.Finished("w", first.id, seconds=0),
        ev.Submitted([timed, long]),
        ev.Finished("w", timed.id, seconds=1, features={"commits": 10}),
    ]
    assert seconds_left_after(events, now=1, slots=4) == pytest.approx(seconds_left)


def test_there_is_no_telling_while_a_needed_worker_is_missing():
    jobs = [{"seconds": 1}] * 3 + [{"seconds": 1, "needs": ["gpu"]}] * 2
    workers = [{"name": "plain"}, {"name": "late", "has": ["gpu"], "joins": 50}]
    readings = watched(load({"jobs": jobs, "workers": workers}), "pull")
    assert min(reading.now for reading in readings if reading.forecast is not None) == 50


@pytest.mark.parametrize("policy", ["lookahead", "pull"])
def test_whatever_happens_a_forecast_is_a_time(policy):
    for seed in range(40):
        for reading in watched(hostile(seed), policy):
            assert reading.forecast is None or 0 <= reading.forecast < 1e9


def test_an_overdue_job_shows_that_its_worker_is_slow():
    jobs = [{"seconds": 1, "features": {"commits": 1}}] * 100
    workers = [{"name": "fast"}, {"name": "slow", "count": 3, "speed": 0.02}]
    readings = watched(load({"jobs": jobs, "workers": workers, "speeds_known": False}), "pull")
    assert worst_factor(reading for reading in readings if 15 < reading.now < 45) < 1.5


def test_a_fetch_tells_its_size_before_it_ends():
    jobs = [{"resource": name, "bytes": size, "seconds": 0.1} for name, size in [("a", 1e6), ("b", 1e9)]]
    scenario = load({"jobs": jobs, "workers": [{"fetch_rate": 1e7}], "sizes_known": False})
    for seed in range(5):
        readings = watched(scenario, "pull", seed)
        assert worst_factor(reading for reading in readings if 2 < reading.now < 50) < 4
