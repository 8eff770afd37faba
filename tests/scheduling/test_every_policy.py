"""What holds for every policy, whatever happens to the workers."""

import os
import pickle
from collections import Counter

import pytest
from msgspec.structs import replace

from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.commands import Accept, Assign, GiveUp
from repomine.scheduling.controller import TRIES
from repomine.scheduling.model import Worker
from repomine.scheduling.policies.combined import AddOn
from repomine.simulation import load, simulate
from repomine.simulation.analysis.demand import Demand
from repomine.simulation.scenarios.workload import listed, predecessors
from tests.simulation.worlds import hostile

SEEDS = int(os.environ.get("REPOMINE_SEEDS", "40"))
PLAIN = [name for name in catalog.POLICIES if not isinstance(catalog.part(name), AddOn)]
# Add-ons decide on interface 4, so they can join only the policies that leave it open.
OPEN = [name for name in PLAIN if 4 not in catalog.part(name).interfaces]
POLICIES = [
    *PLAIN,
    *(f"{name}+{add_on}" for name in OPEN for add_on in ("backups", "clones")),
    "sparrow(late_binding=false)",
    "sparrow(batch_sampling=false, probes=1)",
    "gang(slice=0.7)",
]


def check_the_flow(scenario, run):
    """Each job goes only where and when it may, and gets one verdict, which it has earned."""
    jobs = {job.id: job for _, job in listed(scenario)}
    verdicts = {}
    failures = Counter()
    finished = set()
    tools = {}
    for _, entry in run.log:
        match entry:
            case ev.Joined():
                tools[entry.worker.name] = entry.worker.has
            case ev.Finished():
                finished.add((entry.worker, entry.job))
            case ev.Failed():
                failures[entry.job] += 1
            case Assign():
                assert entry.job.id not in verdicts
                assert entry.worker in (entry.job.only_on or tools)
                assert set(entry.job.needs) <= set(tools[entry.worker])
                assert all(other in verdicts for other in predecessors(entry.job))
            case Accept():
                assert (entry.worker, entry.job) in finished
            case GiveUp():
                assert failures[entry.job] >= TRIES
        if isinstance(entry, Accept | GiveUp):
            assert entry.job not in verdicts
            verdicts[entry.job] = type(entry)
    created = {job.id for job in jobs.values() if job.parent is None or verdicts.get(job.parent) is Accept}
    assert verdicts.keys() == created


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.sampled(every=2)
def test_each_job_ends_exactly_once_while_one_worker_lives(policy):
    for seed in range(SEEDS):
        scenario = hostile(seed)
        run = simulate(scenario, policy, seed, log=True)
        check_the_flow(scenario, run)
        if not scenario.failures:
            assert run.accepted == len(scenario.jobs)


@pytest.mark.parametrize("policy", ["pull", "random", "round-robin+backups", "sparrow", "sparrow+clones"])
def test_that_holds_for_many_controllers(policy):
    for seed in range(SEEDS):
        scenario = replace(hostile(seed), controllers=3)
        check_the_flow(scenario, simulate(scenario, policy, seed, log=True))


@pytest.mark.parametrize("policy", PLAIN)
def test_the_same_seed_gives_the_same_run(policy):
    for seed in range(5):
        first = simulate(hostile(seed), policy, seed, log=True)
        second = simulate(hostile(seed), policy, seed, log=True)
        assert first.metrics == second.metrics
        assert first.completed == second.completed
        assert [time for time, _ in first.log] == [time for time, _ in second.log]


@pytest.mark.parametrize("policy", POLICIES)
def test_jobs_that_no_worker_can_run_yet_hold_up_no_others(policy):
    jobs = [{"seconds": 1, "needs": ["gpu"]}] * 3 + [{"seconds": 1}] * 4
    workers = [{"name": "plain"}, {"name": "late", "has": ["gpu"], "joins": 100}]
    run = simulate(load({"jobs": jobs, "workers": workers}), policy)
    assert max(run.completed[:3]) == pytest.approx(103)
    assert max(run.completed[3:]) == pytest.approx(4)


def test_no_policy_beats_the_bound():
    for seed in range(SEEDS):
        scenario = replace(hostile(seed), noise=None, failures=None)
        start = min([job.at for job in scenario.jobs] + [kind.joins for kind in scenario.workers])
        ends = [max(simulate(scenario, policy, seed).completed) for policy in PLAIN]
        assert min(ends) >= max(start, Demand(scenario).bound()) - 1e-6


@pytest.mark.parametrize("policy", PLAIN)
def test_the_half_on_a_worker_travels_without_the_policy(policy):
    made = catalog.policy(policy)
    made.unpicklable = lambda: None
    agent = made.agent(Worker("w"))
    assert type(pickle.loads(pickle.dumps(agent))) is type(agent)
