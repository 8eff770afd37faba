"""Principle 2: each policy's capacity, from a sweep over load.

The scenario's batches are played as a stream at each load, where 1 fills the cluster. A policy's capacity
is the most load that it got done in any of these runs, which an overloaded run shows best.
"""

from collections.abc import Sequence
from itertools import islice
from math import ceil
from random import Random
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.scheduling.policies.combined import AddOn
from repomine.scheduling.policy import Policy
from repomine.simulation.analysis.demand import Demand
from repomine.simulation.analysis.principles import latency, sharing
from repomine.simulation.analysis.schedules import Schedule
from repomine.simulation.analysis.trials import Trial, by_label, checked_seeds, run_trials
from repomine.simulation.findings import Capacity, Point
from repomine.simulation.scenarios.schema import Arrivals, JobRow, Scenario
from repomine.simulation.scenarios.workload import listed_batches

LOADS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 1.2)
SEEDS = 3
_BATCHES = 1000
"""A list of jobs is repeated until it has this many batches, or as many jobs as `_JOBS`."""
_MIN_BATCHES = 100
"""However many jobs they have."""
_JOBS = 20_000
"""Longer `arrivals` are cut to this many jobs, or to `_JOBS_PER_SLOT` if that is more."""
_JOBS_PER_SLOT = 100


def sweep(
    scenario: Scenario,
    policies: str | Sequence[str | Policy],
    loads: Sequence[float] = LOADS,
    seeds: int = SEEDS,
    processes: int = 1,
) -> list[Capacity]:
    """A policy with an add-on is also run without it, to show what the redundancy costs."""
    if not loads or not all(0.001 <= load <= 100 for load in loads):
        raise UsageError("a sweep's loads must be from 0.001 to 100, where 1 fills the cluster")
    loads = sorted(set(loads))
    chosen = by_label(policies)
    plain_policies = {}
    for label, policy in chosen.items():
        plain = _without_add_ons(policy)
        if plain:
            plain_policies[label] = plain
    for plain in plain_policies.values():
        chosen[plain] = plain

    runs: dict[str, dict[float, list[Schedule]]] = {label: {} for label in chosen}
    for load in loads:
        streams = {seed: at_load(scenario, load, seed) for seed in checked_seeds(seeds)}
        trials = [
            Trial(stream, policy, seed) for policy in chosen.values() for seed, stream in streams.items()
        ]
        results = iter(run_trials(trials, processes))
        for label in chosen:
            runs[label][load] = [result.schedule for result in islice(results, seeds)]

    capacities = {label: _capacity(label, runs[label]) for label in chosen}
    for label, plain in plain_policies.items():
        if capacities[label].reached and capacities[plain].reached:
            capacities[label].redundancy_cost = 1 - capacities[label].load / capacities[plain].load
    return list(capacities.values())


def at_load(scenario: Scenario, load: float, seed: int = 0) -> Scenario:
    """The scenario's batches as a stream of this load.

    A trace is played faster or slower. Jobs that came all at once, as in a real run, come as a Poisson
    stream, round after round, each round on clones of its own.
    """
    if scenario.arrivals:
        batches = _batches_worth_running(scenario, scenario.arrivals)
        return replace(scenario, arrivals=replace(scenario.arrivals, load=load, batches=batches))
    round_seconds = Demand(scenario).volume() / load
    if not round_seconds:
        raise UsageError("the jobs take no time, so there is no load to sweep")
    if scenario.is_stream():
        return replace(scenario, jobs=_stretched(scenario.jobs, round_seconds))
    return replace(scenario, jobs=_poisson_rounds(scenario, round_seconds, seed))


def _batches_worth_running(scenario: Scenario, arrivals: Arrivals) -> int:
    enough_jobs = max(_JOBS, _JOBS_PER_SLOT * scenario.slot_count())
    enough_batches = enough_jobs * arrivals.batches // arrivals.job_count()
    return min(arrivals.batches, max(_BATCHES, enough_batches))


def _stretched(rows: list[JobRow], seconds: float) -> list[JobRow]:
    """The same arrivals, from 0 to `seconds`."""
    start = min(row.at for row in rows)
    end = max(row.at for row in rows)
    return [replace(row, at=(row.at - start) / (end - start) * seconds) for row in rows]


def _poisson_rounds(scenario: Scenario, round_seconds: float, seed: int) -> list[JobRow]:
    """In each round all batches arrive once, in a new order."""
    batches = _self_contained_batches(scenario)
    affordable_rounds = max(_JOBS / len(scenario.jobs), _MIN_BATCHES / len(batches))
    rounds = ceil(min(_BATCHES / len(batches), affordable_rounds))
    cached = {resource for kind in scenario.workers for resource in kind.cached}
    random = Random(f"stream {seed}")
    now = 0.0
    rows: list[JobRow] = []
    for round_number in range(rounds):
        for batch in random.sample(batches, len(batches)):
            now += random.expovariate(len(batches) / round_seconds)
            batch_name = len(rows)
            for row in batch:
                resource = row.resource
                if resource is not None and resource not in cached:
                    resource = f"{resource} {round_number}"
                rows.append(replace(row, at=now, batch=batch_name, resource=resource))
    return rows


def _self_contained_batches(scenario: Scenario) -> list[list[JobRow]]:
    """Each batch's rows, named by their jobs' ids."""
    batches = []
    for jobs in listed_batches(scenario):
        ids = {job.id for job in jobs}
        if not all(ids.issuperset(job.after) for job in jobs):
            raise UsageError("a sweep needs jobs that wait for one another to have the same `batch`")
        rows = [
            replace(
                scenario.jobs[job.id],
                name=str(job.id),
                after=tuple(str(other) for other in job.after),
                parent=None if job.parent is None else str(job.parent),
            )
            for job in jobs
        ]
        batches.append(rows)
    return batches


def _without_add_ons(policy: str | Policy) -> str | None:
    """`pull` for `pull+clones`. None if there is no add-on, or if the policy is not given by name."""
    if not isinstance(policy, str):
        return None
    parts = catalog.split(policy, "+")
    if len(parts) < 2:
        return None
    return next(part for part in parts if not isinstance(catalog.part(part), AddOn))


def _capacity(policy: str, runs_by_load: dict[float, list[Schedule]]) -> Capacity:
    points = [_point(load, runs) for load, runs in runs_by_load.items()]
    most_load = max(min(load, fmean(map(_carried_load, runs))) for load, runs in runs_by_load.items())
    lightest_runs = runs_by_load[min(runs_by_load)]
    work_per_batch = fmean(float(run.work.mean()) for run in lightest_runs)
    return Capacity(
        policy=policy,
        points=points,
        throughput=most_load / work_per_batch,
        load=most_load,
        reached=not points[-1].stable,
    )


def _point(load: float, runs: list[Schedule]) -> Point:
    latencies = latency(runs)
    return Point(
        load=load,
        arrival_rate=fmean(_rate(run, run.arrived) for run in runs),
        throughput=fmean(_rate(run, run.completed) for run in runs),
        stable=latencies.stable,
        latency_mean=latencies.mean,
        error=latencies.error,
        latency_p99=latencies.p99,
        bound=sharing(runs).bound,
    )


def _rate(run: Schedule, times: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The weight of the batches whose times lie in the run's window, for each second of it."""
    start, end = run.window()
    if end <= start:
        return 0.0
    in_window = (times > start) & (times <= end)
    return float(np.where(in_window, weights, 0.0).sum()) / (end - start)


def _carried_load(run: Schedule) -> float:
    """The load that a run got done. It is weighed by work, as some policies favour small batches.

    Time slicing leaves much work half done until the backlog drains, so the rate up to then counts too.
    """
    by_end = np.argsort(run.completed)
    ends = run.completed[by_end]
    rates_so_far = np.cumsum(run.work[by_end]) / ends
    while_draining = float(rates_so_far[ends >= run.arrived[-1]].max())
    while_arriving = _rate(run, run.completed, weights=run.work)
    return max(while_arriving, while_draining)
