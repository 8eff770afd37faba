"""The jobs of a scenario: what a policy is shown, and the truth that only the simulator knows."""

import graphlib
import math
from array import array
from collections.abc import Callable, Iterator
from random import Random
from statistics import fmean

from repomine.scheduling.model import Job
from repomine.simulation.scenarios.schema import Arrivals, JobRow, Scenario, Service, Workers


class Workload:
    """Job ids and batch numbers count from 0. Equal seeds give every policy the same jobs."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario = scenario
        self.seconds = array("d", (row.seconds for row in scenario.jobs))
        """Each job's own time on a worker of speed 1."""
        self.sizes = {row.resource: row.bytes for row in scenario.jobs if row.resource is not None}
        self.fetch_factors = {
            row.resource: row.fetch_factor for row in scenario.jobs if row.fetch_factor != 1
        }
        self.children: dict[int, list[Job]] = {}
        """The jobs that are submitted when another is accepted."""
        self._random = Random(f"workload {seed}")
        self.arrivals = self._poisson(scenario.arrivals) if scenario.arrivals else self._listed()
        """Each time at which jobs arrive, with those jobs."""

    def redraw(self, job: Job, arrivals: Arrivals, random: Random) -> float:
        stage = next(stage for stage in arrivals.graph() if stage.name == job.task)
        return _sampler(stage.service or arrivals.service, random)()

    def _listed(self) -> Iterator[tuple[float, list[Job]]]:
        by_time: dict[float, list[Job]] = {}
        for time, job in listed(self.scenario):
            if job.parent is None:
                by_time.setdefault(time, []).append(job)
            else:
                self.children.setdefault(job.parent, []).append(job)
        return iter(by_time.items())

    def _poisson(self, arrivals: Arrivals) -> Iterator[tuple[float, list[Job]]]:
        rate = arrival_rate(self.scenario, arrivals)
        stages = arrivals.graph()
        samplers = [_sampler(stage.service or arrivals.service, self._random) for stage in stages]
        # A batch's jobs have consecutive ids, stage after stage.
        offsets: dict[str, range] = {}
        batch_size = 0
        for stage in stages:
            offsets[stage.name] = range(batch_size, batch_size + stage.count)
            batch_size += stage.count
        awaited_offsets = {
            stage.name: [offset for earlier in dict.fromkeys(stage.after) for offset in offsets[earlier]]
            for stage in stages
        }
        now = 0.0
        for batch in range(arrivals.batches):
            now += self._random.expovariate(rate)
            first_id = batch * batch_size
            jobs: list[Job] = []
            for stage, draw_seconds in zip(stages, samplers, strict=True):
                task = stage.name
                after = tuple([first_id + offset for offset in awaited_offsets[task]])
                jobs += [Job(first_id + offset, task, batch=batch, after=after) for offset in offsets[task]]
                if arrivals.same_within_batch:
                    self.seconds.extend([draw_seconds()] * stage.count)
                else:
                    self.seconds.extend([draw_seconds() for _ in range(stage.count)])
            yield now, jobs


def listed(scenario: Scenario) -> list[tuple[float, Job]]:
    """The rows as jobs, in the order of their arrival times. A job's id is the index of its row.

    A row without a `batch` forms one with all the jobs that descend from it.
    """
    rows = scenario.jobs
    ids = {(row.batch, row.name): index for index, row in enumerate(rows) if row.name}
    parents = {index: ids[row.batch, row.parent] for index, row in enumerate(rows) if row.parent}
    after = [tuple([ids[row.batch, name] for name in row.after]) for row in rows]

    awaited: dict[int, tuple[int, ...]] = {}
    for index, earlier in enumerate(after):
        if index in parents:
            awaited[index] = (*earlier, parents[index])
        elif earlier:
            awaited[index] = earlier

    times = [row.at for row in rows]
    roots = list(range(len(rows)))
    for index in graphlib.TopologicalSorter(awaited).static_order():
        # No job comes before one that it waits for: the controller takes an unseen job for an ended one.
        for other in awaited.get(index, ()):
            times[index] = max(times[index], times[other])
        if index in parents:
            roots[index] = roots[parents[index]]

    batch_numbers: dict[object, int] = {}
    jobs = []
    for index in sorted(range(len(rows)), key=times.__getitem__):
        row = rows[index]
        batch_key = ("root", roots[index]) if row.batch is None else row.batch
        job = Job(
            id=index,
            task=row.task,
            resource=row.resource,
            size=row.bytes if scenario.sizes_known and row.bytes else None,
            features=row.features,
            batch=batch_numbers.setdefault(batch_key, len(batch_numbers)),
            after=after[index],
            parent=parents.get(index),
            only_on=row.only_on,
            needs=row.needs,
        )
        jobs.append((times[index], job))
    return jobs


def listed_batches(scenario: Scenario) -> list[list[Job]]:
    """The same jobs, batch by batch."""
    batches: dict[int, list[Job]] = {}
    for _, job in listed(scenario):
        batches.setdefault(job.batch, []).append(job)
    return list(batches.values())


def predecessors(job: Job) -> tuple[int, ...]:
    return job.after if job.parent is None else (*job.after, job.parent)


def work_seconds(kind: Workers, row: JobRow) -> float:
    """A listed job's time on a worker, before noise and drift."""
    seconds = row.seconds
    if kind.work_rate:
        seconds += row.bytes / kind.work_rate
    for feature, seconds_each in kind.work.items():
        if feature == "seconds":
            seconds += seconds_each
        elif row.features:
            seconds += seconds_each * row.features.get(feature, 0.0)
    return seconds / kind.speed


def mean_service(service: Service) -> float:
    if service.distribution == "empirical":
        return fmean(service.values or ())
    return service.mean or 0.0


def arrival_rate(scenario: Scenario, arrivals: Arrivals) -> float:
    """The batches a second that fill `load` of all slots, before noise, stragglers and repeats."""
    work = sum(stage.count * mean_service(stage.service or arrivals.service) for stage in arrivals.graph())
    return arrivals.load * scenario.power() / work


def _sampler(service: Service, random: Random) -> Callable[[], float]:
    """A function that draws a job's seconds. Each distribution is scaled to have the stated mean."""
    mean = mean_service(service)
    match service:
        case Service(distribution="exponential"):
            return lambda: -mean * math.log(1.0 - random.random())
        case Service(distribution="lognormal", cv=cv) if cv:
            variance = math.log1p(cv * cv)
            return lambda: mean * math.exp(random.gauss(-variance / 2, math.sqrt(variance)))
        case Service(distribution="pareto", shape=shape) if shape:
            return lambda: mean * (shape - 1) / shape * random.paretovariate(shape)
        case Service(distribution="empirical", values=list(values)):
            return lambda: random.choice(values)
    return lambda: mean
