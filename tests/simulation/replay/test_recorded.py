"""A simulated run stands in for the real one where the truth must be known."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import pytest

import repomine as rm
from repomine.errors import UsageError
from repomine.results.trace import TraceWriter
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker
from repomine.simulation import compare, latency, ledger, load, recorded, resized, sharing, simulate, sweep
from tests.repos import random_history


def write_trace(folder, log, policy="pull", divisible=False):
    writer = TraceWriter(folder, policy, divisible)
    for time, entry in log:
        if isinstance(entry, ev.Event):
            writer.write(entry, time)
    writer.close()


def truth():
    """Forty repositories, each with a survey and three ranges, on a fast worker and a slow one."""
    random = Random(1)
    jobs = []
    for number in range(40):
        repository = {"resource": f"r{number}", "bytes": random.uniform(1, 9), "batch": number}
        jobs.append({**repository, "task": "survey", "name": "first", "seconds": 0.01})
        hardness = random.lognormvariate(0, 0.5)
        for _ in range(3):
            commits = random.uniform(10, 200)
            seconds = commits / 100 * hardness * random.lognormvariate(0, 0.2)
            jobs.append(
                {**repository, "parent": "first", "features": {"commits": commits}, "seconds": seconds}
            )
    workers = [
        {"name": "fast", "slots": 2, "fetch_rate": 10, "speed": 3},
        {"name": "slow", "slots": 2, "fetch_rate": 2},
    ]
    keys = {"prefetch": True, "speeds_known": False, "network": {"delay": 0.02}}
    return load({"jobs": jobs, "workers": workers, **keys})


def test_a_trace_predicts_another_policy_on_another_cluster(tmp_path):
    run = simulate(truth(), "pull", log=True)
    write_trace(tmp_path, run.log)
    real = recorded(tmp_path)
    assert real.metrics.makespan == pytest.approx(run.metrics.makespan)
    assert sorted(real.schedule.latencies()) == pytest.approx(sorted(run.completed), abs=1e-5)
    fast, slow = real.scenario.workers
    assert fast.speed / slow.speed == pytest.approx(3, rel=0.2)
    assert fast.fetch_rate / slow.fetch_rate == pytest.approx(5, rel=0.2)
    noisy_truth = load(truth(), {"noise.sd": 0.05})
    for policy, workers in [("round-robin", 2), ("lookahead", 5), ("pull", 1)]:
        [predicted] = compare(resized(real.scenario, workers), policy, seeds=3).rows
        [actual] = compare(resized(noisy_truth, workers), policy, seeds=3).rows
        assert predicted.makespan == pytest.approx(actual.makespan, rel=0.12)
        assert predicted.bytes_fetched == pytest.approx(actual.bytes_fetched, rel=0.12)


@pytest.mark.parametrize("shared", [False, True])
def test_a_trace_shows_whether_lanes_share_their_link(tmp_path, shared):
    scenario = load(truth(), {"workers.lanes": 3, "workers.shared_link": shared})
    write_trace(tmp_path, simulate(scenario, "pull", log=True).log)
    kinds = recorded(tmp_path).scenario.workers
    assert [kind.shared_link for kind in kinds] == [shared, shared]
    assert [kind.fetch_rate for kind in kinds] == pytest.approx([10, 2], rel=0.05)


def test_equal_workers_are_not_told_apart_by_the_luck_of_their_jobs(tmp_path):
    random = Random(0)
    jobs = [{"seconds": random.lognormvariate(0, 1.5)} for _ in range(80)]
    write_trace(tmp_path, simulate(load({"jobs": jobs, "workers": [{"count": 4}]}), "pull", log=True).log)
    assert [kind.speed for kind in recorded(tmp_path).scenario.workers] == pytest.approx([1] * 4, rel=0.25)


def one_slot(seconds_by_job, submitted):
    """The log of one slot that does these jobs in turn."""
    jobs = [Job(number, batch=number) for number in submitted]
    now = 0
    log = [(now, ev.Joined(Worker("w"))), (now, ev.Submitted(jobs))]
    for number, seconds in seconds_by_job.items():
        log.append((now, ev.Started("w", number)))
        now += seconds
        log.append((now, ev.Finished("w", number, seconds)))
    return log


@pytest.mark.parametrize(("divisible", "time"), [(False, 80), (True, 21)])
def test_more_slots_split_a_history_as_a_real_run_would(tmp_path, divisible, time):
    write_trace(tmp_path, one_slot({1: 80, 2: 0.1}, submitted=[1, 2]), divisible=divisible)
    real = recorded(tmp_path)
    _, replayed = compare(resized(real.scenario, 4), "pull", seeds=10, real=real).rows
    assert replayed.makespan == pytest.approx(time, rel=0.05)


def test_a_resumed_run_is_one_run_and_a_quiet_rerun_is_passed_over(tmp_path):
    write_trace(tmp_path, one_slot({1: 5}, submitted=[1, 2]))
    halfway = recorded(tmp_path)
    assert halfway.notes[0] == "The run has not ended; its 1 open jobs are left out."
    write_trace(tmp_path, one_slot({2: 7}, submitted=[2]))
    write_trace(tmp_path, one_slot({1: 0.1, 2: 0.1}, submitted=[1, 2]))
    real = recorded(tmp_path)
    assert real.metrics.makespan == 12
    assert [row.seconds for row in real.scenario.jobs] == [5, 7]


def test_a_folder_without_a_finished_job_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no trace of a run"):
        recorded(tmp_path)
    write_trace(tmp_path, one_slot({}, submitted=[1]))
    with pytest.raises(UsageError, match="nothing to replay"):
        recorded(tmp_path)


def test_the_analyses_serve_a_real_run(tmp_path):
    sources = [random_history(tmp_path / f"r{seed}", seed, commits=24, odd=False).url for seed in range(2)]
    rm.run({"commits": rm.repos(*sources).commits().each(lengths)}, tmp_path / "out", slots=2, quiet=True)
    real = recorded(tmp_path / "out")
    assert real.policy == "lookahead"
    assert real.metrics.cache_misses == 2
    assert real.divisible
    assert latency([real.schedule]).maximum == pytest.approx(real.metrics.makespan, abs=1e-3)
    assert 0 < sharing([real.schedule]).service <= real.metrics.makespan
    second_inputs = [line.inputs.split("; ")[1] for line in ledger(real.scenario, real.schedule)]
    assert second_inputs == ["i1.2=o1.1", "i2.2=o2.1"]
    _, replayed = compare(real.scenario, "pull", seeds=1, real=real).rows
    assert replayed.bytes_fetched == real.metrics.bytes_fetched
    assert sweep(real.scenario, "pull", [2], seeds=1)[0].reached


@dataclass
class Length:
    length: int


def lengths(commit: rm.Commit) -> Iterator[Length]:
    yield Length(len(commit.message))


@pytest.mark.parametrize(("slots", "seconds"), [(1, 25), (2, 17), (16, 13)])
def test_an_ordered_job_comes_when_its_feeders_end(tmp_path, slots, seconds):
    """A first job of 1 s, four ranges of 2 s, 1 s in order, four more ranges, and 7 s in order."""
    log = [(0.0, ev.Joined(Worker("w", slots=2)))]

    def run(start, length, *jobs):
        log.append((start, ev.Submitted(list(jobs))))
        for place, job in enumerate(jobs):
            began = start + place // 2 * length
            log.append((began, ev.Started("w", job.id)))
            log.append((began + length, ev.Finished("w", job.id, seconds=length)))

    def ranges(task, ids, parent):
        return [Job(id, task, parent=parent, features={"commits": 1}) for id in ids]

    run(0.0, 1, Job(1))
    run(1.001, 2, *ranges("commits", [2, 3, 4, 5], parent=1))
    run(5.002, 1, Job(6, "ordered", after=(1, 2, 3, 4, 5)))
    run(6.003, 2, *ranges("index", [7, 8, 9, 10], parent=6))
    run(10.004, 7, Job(11, "ordered", after=tuple(range(1, 11))))
    write_trace(tmp_path, sorted(log, key=lambda entry: entry[0]), divisible=True)
    real = recorded(tmp_path)
    changed = load(real.scenario, {"workers.slots": slots, "noise.sd": 0})
    _, predicted = compare(changed, "pull", seeds=1, real=real).rows
    assert predicted.makespan == pytest.approx(seconds, abs=0.1)


def count_rows(repo: rm.Repo, rows: rm.Ordered[Length]) -> Iterator[Length]:
    yield Length(len(list(rows.rows())))


def test_a_real_trace_says_what_an_ordered_job_waited_for(tmp_path):
    repos = rm.repos(random_history(tmp_path / "repo", 0, commits=40, odd=False).path)
    counted = repos.in_order(count_rows, rows=repos.commits().each(lengths))
    rm.run({"counted": counted}, tmp_path / "out", slots=2, quiet=True)
    jobs = recorded(tmp_path / "out").scenario.jobs
    first, *ranges, ordered = jobs
    assert len(ranges) > 1
    assert ordered.parent == first.name
    assert set(ordered.after) == {row.name for row in ranges}
