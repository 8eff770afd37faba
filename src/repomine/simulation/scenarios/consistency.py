"""Checks that a scenario's parts fit together. Each `ValueError` names the key that is at fault."""

import graphlib
from collections import Counter, defaultdict

from repomine.scheduling.model import Restriction, Worker
from repomine.simulation.scenarios.schema import MAX_WORKERS, JobRow, Scenario, Workers

_Node = tuple[str, tuple[str, ...]]
"""The name of a job or a stage, and the names that it waits for."""


def check(scenario: Scenario) -> None:
    if bool(scenario.jobs) == bool(scenario.arrivals) or scenario.generate:
        raise ValueError("give one of `jobs` (with at least one job), `generate` and `arrivals`")
    sizes = _check_jobs(scenario.jobs, checked_names(scenario.workers))
    _check_needs(scenario)
    _check_workers(scenario, sizes)
    if scenario.arrivals:
        _check_graph("arrivals.stages", [(stage.name, stage.after) for stage in scenario.arrivals.stages])
    else:
        _check_dependencies(scenario.jobs)


def checked_names(kinds: list[Workers]) -> set[str]:
    """The names of all workers."""
    if not 0 < sum(kind.count for kind in kinds) <= MAX_WORKERS:
        raise ValueError(f"`workers` must count from 1 to {MAX_WORKERS:,} in all")
    names = Counter(name for kind in kinds for name in kind.names())
    [(commonest, count)] = names.most_common(1)
    if count > 1:
        raise ValueError(f"`workers.name`: two workers are called {commonest!r}; give each kind its own name")
    return set(names)


def _check_jobs(jobs: list[JobRow], worker_names: set[str]) -> dict[str, float]:
    """Gives each resource's bytes."""
    sizes: dict[str, float] = {}
    for job in jobs:
        if job.resource is not None and sizes.setdefault(job.resource, job.bytes) != job.bytes:
            raise ValueError(f"`jobs`: the resource {job.resource!r} has two different values of `bytes`")
        if job.only_on is not None and worker_names.isdisjoint(job.only_on):
            raise ValueError(f"`jobs`: `only_on` names no worker: {' '.join(job.only_on)}")
    return sizes


def _check_needs(scenario: Scenario) -> None:
    for wanted in {Restriction(job.only_on, job.needs) for job in scenario.jobs if job.needs}:
        present = (Worker(name, has=kind.has) for kind in scenario.workers for name in kind.names())
        if not any(wanted.admits(worker) for worker in present):
            raise ValueError(f"`jobs`: some need {wanted}, and `workers` has none; give one the key `has`")


def _check_workers(scenario: Scenario, sizes: dict[str, float]) -> None:
    jobs = scenario.jobs
    features = {"seconds"}.union(*(job.features for job in jobs if job.features))
    something_to_fetch = any(sizes.values())
    work_is_in_bytes = any(job.bytes for job in jobs) and not any(job.seconds for job in jobs)
    for index, kind in enumerate(scenario.workers):
        if something_to_fetch and kind.fetch_rate is None:
            raise ValueError(f"`workers[{index}]`: missing key `fetch_rate`")
        if work_is_in_bytes and kind.work_rate is None and not kind.work:
            raise ValueError(f"`workers[{index}]`: missing key `work_rate`")
        for feature in kind.work:
            if feature not in features:
                raise ValueError(f"`workers[{index}].work`: no job has the feature `{feature}`")
        for resource in kind.cached:
            if resource not in sizes:
                raise ValueError(f"`workers[{index}].cached`: no job needs the resource {resource!r}")


def _check_dependencies(jobs: list[JobRow]) -> None:
    """Names are local to a batch, so that a trace can use the same ones in each."""
    batches: dict[int | str | None, list[_Node]] = defaultdict(list)
    for number, job in enumerate(jobs, 1):
        if job.name or job.after or job.parent:
            awaited = job.after if job.parent is None else (*job.after, job.parent)
            batches[job.batch].append((job.name or f"row {number}", awaited))
    for nodes in batches.values():
        _check_graph("jobs", nodes)
    parents = {(job.batch, job.name): job.parent for job in jobs if job.name}
    for job in jobs:
        for other in job.after:
            if parents[job.batch, other] != job.parent:
                raise ValueError(f"`jobs`: a job that is `after` {other!r} must have the same `parent`")


def _check_graph(key: str, nodes: list[_Node]) -> None:
    graph: dict[str, tuple[str, ...]] = {}
    for name, awaited in nodes:
        if name in graph:
            raise ValueError(f"`{key}`: the name {name!r} is used twice in one batch")
        graph[name] = awaited
    for name, awaited in nodes:
        for other in awaited:
            if other not in graph:
                raise ValueError(f"`{key}`: {name!r} waits for {other!r}, which is not in its batch")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        _, cycle = error.args
        raise ValueError(f"`{key}` has a cycle: {' -> '.join(cycle)}") from None
