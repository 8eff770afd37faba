from statistics import fmean, stdev

import pytest

from repomine.scheduling import events as ev
from repomine.simulation import load, simulate
from repomine.simulation.engine.luck import Fortune


def test_policies_meet_the_same_luck_under_one_seed():
    jobs = [{"resource": f"r{number}", "bytes": 1 + number % 7} for number in range(40)]
    workers = [{"count": 2, "fetch_rate": 1, "work_rate": 1}]
    scenario = load({"jobs": jobs, "workers": workers, "noise": {"sd": 0.2}, "stragglers": {"share": 0.2}})

    def times(policy, seed):
        seconds = {}
        for _, event in simulate(scenario, policy, seed, log=True).log:
            if isinstance(event, ev.Finished):
                seconds[event.worker, event.job] = event.seconds
            elif isinstance(event, ev.Fetched):
                seconds[event.worker, event.resource] = event.seconds
        return seconds

    pull = times("pull", seed=1)
    random = times("random", seed=1)
    reseeded = times("pull", seed=2)
    placed_alike = pull.keys() & random.keys()
    assert len(placed_alike) > 20
    assert all(pull[key] == pytest.approx(random[key]) for key in placed_alike)
    assert all(pull[key] != reseeded[key] for key in pull.keys() & reseeded.keys())


def test_each_try_draws_anew():
    fortune = Fortune(0)
    draws = [fortune.draw("w", 1) for _ in range(4000)]
    noise = [luck.noise for luck in draws]
    assert fmean(noise) == pytest.approx(0, abs=0.05)
    assert stdev(noise) == pytest.approx(1, abs=0.05)
    failures = [luck for luck in draws if luck.failure < 0.1]
    assert len(failures) / len(draws) == pytest.approx(0.1, abs=0.02)
