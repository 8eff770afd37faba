from repomine.scheduling.commands import Tell
from repomine.simulation import compare, load
from tests.scheduling.policies.scenes import homes, logged, placed, play, worker


def test_a_batch_sends_two_probes_a_job_to_different_workers():
    run = play("sparrow(late_binding=false)", [worker("w", count=50)], [{"seconds": 1, "batch": 0}] * 10)
    probed = [probe.worker for probe in logged(run, Tell)]
    assert len(probed) == len(set(probed)) == 20
    assert len(set(homes(run)) & set(probed)) == 10


def test_late_binding_gives_the_job_to_the_worker_that_is_free_first():
    jobs = [{"seconds": 9, "only_on": ["a"]}, {"seconds": 3, "only_on": ["b"]}, {"seconds": 1, "at": 1}]
    workers = [worker("a"), worker("b")]
    late = play("sparrow", workers, jobs)
    early = play("sparrow(late_binding=false)", workers, jobs)
    assert placed(late)[-1] == (3, 2, "b")
    assert placed(early)[-1].time == 1


def test_each_technique_lowers_the_latency_as_in_the_paper():
    scenario = load(
        "warehouse",
        {"workers.count": 100, "arrivals.batches": 600, "arrivals.jobs_per_batch": 10, "arrivals.load": 0.7},
    )
    means = [row.latency_mean for row in compare(scenario, seeds=1).rows]
    assert len(means) == 4
    assert means == sorted(means)
