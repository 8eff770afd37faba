import json
import subprocess
import sys
from math import inf, nan
from random import Random

import pytest

from repomine.scheduling import events as ev
from repomine.scheduling.estimators import METHODS, Estimator, Method, Speed, replay
from repomine.scheduling.model import Job, Worker
from repomine.simulation import load, simulate

LEARNING = [name for name in METHODS if name != "fixed"]


def job(commits, task="range"):
    return Job(0, task, features={"commits": commits})


def ran(estimator, worker, job, seconds):
    estimator.observe(ev.Submitted([job]))
    estimator.observe(ev.Finished(worker, job.id, seconds))


def steady(estimator, worker, per_commit, task="range", base=0.0):
    """Teach it eight jobs whose seconds lie exactly on a line."""
    for commits in (100, 300, 200, 500, 400, 150, 250, 350):
        ran(estimator, worker, job(commits, task), base + per_commit * commits)
    return estimator


def stored(estimator):
    """Its memory, as the next run reads it."""
    return json.loads(json.dumps(estimator.memory()))


@pytest.mark.parametrize("method", LEARNING)
def test_workers_tasks_and_fetching_are_learned_apart(method):
    estimator = Estimator(method)
    for worker, task, per_commit in [("a", "range", 1), ("b", "range", 2), ("a", "other", 5)]:
        steady(estimator, worker, per_commit, task)
    estimator.observe(ev.Fetched("a", "r", size=1000, transferred=1000, seconds=4))
    estimator.observe(ev.Fetched("a", "r", size=1000, transferred=1, seconds=0.1, miss=False))
    assert estimator.work_time("b", job(10)) == pytest.approx(20)
    assert estimator.work_time("a", job(10, "other")) == pytest.approx(50)
    remote = Job(1, "range", resource="s", size=2000, features={"commits": 10})
    assert estimator.cost("a", remote, cached=True) == pytest.approx(10)
    assert estimator.cost("a", remote, cached=False) == pytest.approx(18)
    assert estimator.cost("a", job(10), cached=False) == pytest.approx(10)


def test_the_fixed_formula_never_changes():
    estimator = steady(Estimator("fixed", rates={"commits": 50}), "a", 1)
    assert estimator.work_time("a", job(100)) == 2


def test_a_declared_rate_holds_until_the_worker_is_measured():
    estimator = Estimator()
    work = Job(0, resource="r", size=100)
    estimator.observe(ev.Joined(Worker("a", fetch_rate=10, work_rate=50)))
    ran(estimator, "b", work, 1000)
    assert estimator.fetch_time("a", work) == 10
    assert estimator.work_time("a", work) == 2
    ran(estimator, "a", work, 3)
    assert estimator.work_time("a", work) == pytest.approx(3)


def test_jobs_without_size_or_features_take_their_mean_time():
    estimator = Estimator()
    for seconds in (2, 3, 4):
        ran(estimator, "a", Job(0), seconds)
    assert estimator.work_time("a", Job(1)) == pytest.approx(3)


def test_the_feature_can_be_chosen():
    estimator = Estimator(feature="files")
    ran(estimator, "a", Job(0, features={"lines": 5, "files": 10}), 1)
    assert estimator.work_time("a", Job(1, features={"lines": 5, "files": 30})) == pytest.approx(3)


def test_a_size_is_measured_or_a_corrected_hint_or_the_mean():
    estimator = Estimator()
    estimator.observe(ev.Submitted([Job(0, resource="hinted", size=8e6)]))
    estimator.observe(ev.Fetched("a", "hinted", size=2e6, transferred=2e6, seconds=1))
    estimator.observe(ev.Joined(Worker("b", cached={"cached": 4e6})))
    assert estimator.sizes.of(Job(0, resource="hinted", size=8e6)) == 2e6
    assert estimator.sizes.of(Job(1, resource="new", size=4e6)) == pytest.approx(1e6)
    assert estimator.sizes.of(Job(2, resource="new")) == 3e6


def test_a_new_worker_starts_as_the_median_one():
    estimator = Estimator()
    for worker, per_commit in [("a", 1), ("b", 2), ("c", 50)]:
        steady(estimator, worker, per_commit)
    assert estimator.work_time("new", job(100)) == pytest.approx(200)


def test_one_job_scales_the_curve_that_others_learned():
    estimator = steady(Estimator(), "a", 0.1, base=40)
    ran(estimator, "b", job(100), 3 * 50)
    assert estimator.work_time("b", job(1000)) == pytest.approx(3 * 140, rel=0.1)


def test_a_worker_that_is_slow_at_one_task_is_expected_slow_at_the_next():
    estimator = Estimator()
    for worker, task, per_commit in [
        ("a", "range", 1),
        ("b", "range", 1),
        ("slow", "range", 3),
        ("a", "other", 5),
    ]:
        steady(estimator, worker, per_commit, task)
    assert estimator.work_time("slow", job(100, "other")) == pytest.approx(1500)


def test_a_new_task_starts_from_one_in_the_same_unit_unless_nothing_is_shared():
    assert steady(Estimator(), "a", 2).work_time("a", job(100, "new")) == pytest.approx(200)
    alone = steady(Estimator(share=False, rates={"commits": 100}), "a", 2)
    assert alone.work_time("a", job(100, "new")) == alone.work_time("b", job(100)) == 1


@pytest.mark.parametrize("factor", [0.05, 0.5, 2, 20])
def test_a_lasting_change_of_speed_is_followed_within_eight_jobs(factor):
    estimator = Estimator()
    for per_commit in (1, 1, 1, 1, factor):
        steady(estimator, "a", per_commit)
    assert estimator.work_time("a", job(100)) == pytest.approx(100 * factor, rel=0.3)


@pytest.mark.parametrize("method", LEARNING)
@pytest.mark.parametrize("outlier", [0, 1e-9, 1e9])
@pytest.mark.parametrize("place", [0, 1, 2, 3, 9])
def test_one_outlier_anywhere_leaves_predictions_sane(method, outlier, place):
    estimator = Estimator(method)
    for number, commits in enumerate([100, 120, 90, 110, 130, 80, 100, 140, 95, 105]):
        ran(estimator, "a", job(commits), outlier if number == place else commits)
        if number >= 2:  # It takes three measurements to tell the odd one.
            assert 30 < estimator.work_time("a", job(100)) < 300
            assert 30 < estimator.work_time("new", job(100)) < 300


@pytest.mark.parametrize("method", METHODS)
def test_no_history_gives_a_negative_or_endless_figure(method):
    random = Random(0)

    def wild():
        odd = [0, -1, nan, inf, 1, 10 ** random.uniform(-12, 20)]
        usual = [random.uniform(1, 1e4)] * 9
        return random.choice(odd + usual)

    for _ in range(30):
        estimator = Estimator(method)
        for _ in range(60):
            ran(estimator, random.choice("ab"), job(wild(), random.choice("xy")), wild())
            assert 0 < estimator.work_time(random.choice("abc"), job(wild(), random.choice("xyz"))) < inf


def test_an_empty_or_tiny_first_job_does_not_make_a_large_one_endless():
    estimator = Estimator()
    estimator.observe(ev.Fetched("a", "empty", size=0, transferred=0, seconds=0.5))
    estimator.observe(ev.Fetched("a", "tiny", size=200, transferred=200, seconds=0.5))
    assert estimator.fetch_time("a", Job(0, resource="r", size=1e9)) <= 500


@pytest.mark.parametrize(("answer", "bounded"), [(7, 7), (-5, 1e-4), (nan, 1e-4), (inf, 2000)])
def test_a_users_method_is_used_and_bounded(answer, bounded):
    class Stubborn(Method):
        def learn(self, amount, seconds):
            pass

        def predict(self, amount):
            return answer

    estimator = Estimator(Stubborn)
    ran(estimator, "a", job(1), 2)
    assert estimator.work_time("a", job(1)) == bounded


@pytest.mark.parametrize("method", LEARNING)
def test_any_method_can_start_from_a_memory(method):
    later = Estimator(method)
    later.recall(stored(steady(Estimator(), "a", 2)))
    assert later.work_time("a", job(10)) == pytest.approx(20)


def test_a_memory_is_bounded_and_keeps_the_latest():
    estimator = Estimator()
    for number in range(1500):
        steady(estimator, f"w{number}", 1)
    for _ in range(100):
        steady(estimator, "w0", 3)
    assert len(json.dumps(estimator.memory())) < 100_000
    later = Estimator(share=False)
    later.recall(estimator.memory())
    assert later.work_time("w0", job(10)) == pytest.approx(30)


@pytest.mark.parametrize(
    "memory", [None, 3, [], {"paces": {}}, {"format": "estimator 2", "tracks": [["a", "t", "u", [[1, 1]]]]}]
)
def test_a_foreign_memory_is_passed_over(memory):
    estimator = Estimator()
    estimator.recall(memory)
    assert estimator.memory()["tracks"] == []


def test_replay_shows_the_error_falling():
    random = Random(0)
    jobs = [{"features": {"lines": random.uniform(1e4, 2e6)}} for _ in range(60)]
    workers = [{"name": "a", "work": {"seconds": 40.7, "lines": 0.00024}}]
    run = simulate(load({"jobs": jobs, "workers": workers, "noise": {"sd": 0.03}}), "pull", log=True)
    rows = list(replay(run.log))
    assert [(time, actual) for time, _, _, actual in rows] == [
        (time, event.seconds) for time, event in run.log if isinstance(event, ev.Finished)
    ]
    errors = [abs(predicted / actual - 1) for _, _, predicted, actual in rows]
    assert errors[0] > 0.5
    assert sum(errors[30:]) / 30 < 0.04


def test_numpy_is_not_imported():
    code = "import sys, repomine.scheduling.estimators; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_speeds_are_read_from_a_stored_memory():
    earlier = Estimator()
    for amount in (100, 200, 300):
        earlier.learn("b", ("churn", "commits"), amount, amount / 50)
    earlier.learn("a", (None, "fetch"), 8e6, 2.0)
    later = Estimator()
    later.recall(stored(earlier))
    assert later.speeds() == [
        Speed(worker="a", task=None, unit="bytes", per_second=4e6, samples=1),
        Speed(worker="b", task="churn", unit="commits", per_second=50.0, samples=3),
    ]


@pytest.mark.parametrize("cause", ["commits", "files", "bytes", "lines"])
def test_each_task_predicts_from_the_feature_that_explains_it(cause):
    random = Random(0)

    def drawn():
        features = {unit: random.lognormvariate(5, 1) for unit in ("commits", "files", "bytes", "lines")}
        return Job(0, features=features)

    earlier = Estimator()
    for worker, per_unit in [("a", 1), ("b", 2)] * 10:
        work = drawn()
        ran(earlier, worker, work, work.features[cause] * per_unit)
    later = Estimator()
    later.recall(stored(earlier))
    for estimator in earlier, later:
        work = drawn()
        assert estimator.work_time("b", work) == pytest.approx(2 * work.features[cause])
        assert [speed.unit for speed in estimator.speeds()] == [cause, cause]


def test_sizes_serve_later_runs_and_are_corrected_as_they_prove_off():
    first = Estimator()
    for resource, size in [("a", 1e6), ("b", 8e6)]:
        first.observe(ev.Fetched("w", resource, size=size, transferred=size, seconds=1))
    second = Estimator()
    second.recall(stored(first))
    assert second.sizes.of(Job(0, resource="b", size=5)) == 8e6
    second.observe(ev.Fetched("w", "a", size=3e6, transferred=3e6, seconds=1))
    assert second.sizes.of(Job(0, resource="b")) == pytest.approx(24e6)
    third = Estimator()
    third.recall(second.memory())
    assert [third.sizes.of(Job(0, resource=name)) for name in "ab"] == [3e6, 8e6]


def test_a_memory_without_sizes_is_read():
    estimator = Estimator()
    estimator.recall({"format": "estimator 1", "tracks": [["a", "range", "commits", [[10, 5]]]]})
    assert estimator.work_time("a", job(20)) == 10


def test_a_range_that_handed_back_its_rest_teaches_only_the_part_that_it_did():
    estimator = Estimator()
    whole = job(1000)
    estimator.observe(ev.Submitted([whole]))
    estimator.observe(ev.Finished("w", whole.id, seconds=5, features={"commits": 10}))
    assert estimator.work_time("w", job(10)) == pytest.approx(5)
    assert whole.features == {"commits": 1000}


def test_a_fetch_under_way_tells_the_size_and_the_link():
    estimator = Estimator()
    wanted = Job(0, resource="r")
    estimator.observe(ev.Receiving("w", "r", received=2e3, size=9e4, seconds=2))
    estimator.observe(ev.Receiving("behind", "r", received=1e3, size=5e4, seconds=2))
    assert estimator.fetch_time("w", wanted) == pytest.approx(90)
    estimator.observe(ev.Fetched("w", "r", size=7e4, transferred=7e4, seconds=70))
    assert estimator.sizes.of(wanted) == 7e4


def test_a_worker_that_mined_a_whole_history_in_a_first_job_is_not_taken_for_slow():
    estimator = Estimator()
    ran(estimator, "cut", Job(0, "repository", size=1e6), 0.01)
    ran(estimator, "mined", Job(1, "repository", size=1e6), 1.0)
    part = Job(2, "range", features={"commits": 100}, parent=0)
    ran(estimator, "cut", part, 3)
    assert estimator.work_time("mined", part) == pytest.approx(3)
