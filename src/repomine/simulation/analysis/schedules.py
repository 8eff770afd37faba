"""What the warehouse paper calls the schedule: when each batch of a real or simulated run came and went."""

import graphlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from repomine.simulation.analysis.demand import Demand, Floats
from repomine.simulation.engine.loop import Run
from repomine.simulation.scenarios.schema import Arrivals, Scenario, Stage

WARMUP = 0.1
"""The share of a stream's batches that is left out, unless the scenario says otherwise."""


class Schedule(Struct, kw_only=True):
    """The arrays have an entry for each batch. A stream's batches are in the order of their arrival."""

    arrived: Floats
    completed: Floats
    """NaN for a batch that a real run left unfinished."""
    service: Floats
    """The batch's seconds with the cluster to itself."""
    work: Floats
    """The seconds for which it would fill the whole cluster."""
    warmup: int = 0
    """How many batches at the start are left out of the analyses."""
    load: float | None = None
    """The share of the slots' time that a stream asks for. None if the jobs are no stream."""
    overloaded: bool = False
    """Known to be unstable under every policy."""

    def latencies(self) -> Floats:
        latencies = (self.completed - self.arrived)[self.warmup :]
        return latencies[~np.isnan(latencies)]

    def window(self) -> tuple[float, float]:
        """From the end of the warm-up to the last arrival."""
        return float(self.arrived[self.warmup]), float(self.arrived[-1])


def schedule(run: Run) -> Schedule:
    scenario = run.workload.scenario
    if scenario.arrivals:
        service, work = _service_and_work(scenario, scenario.arrivals, np.array(run.workload.seconds))
    else:
        service, work = Demand(scenario).batches()
    return assemble(scenario, run.arrived, run.completed, service, work)


def assemble(
    scenario: Scenario, arrived: Sequence[float], completed: Sequence[float], service: Floats, work: Floats
) -> Schedule:
    stream = scenario.is_stream()
    warmup_share = scenario.warmup
    if warmup_share is None:
        warmup_share = WARMUP if stream else 0.0

    nominal_load = None
    if scenario.arrivals:
        nominal_load = scenario.arrivals.load / scenario.mean_noise()
    elif stream and arrived[-1] > arrived[0]:
        nominal_load = float(work.sum()) / (arrived[-1] - arrived[0])

    return Schedule(
        arrived=np.array(arrived),
        completed=np.array(completed),
        service=service,
        work=work,
        warmup=int(warmup_share * len(arrived)),
        load=None if nominal_load is None else nominal_load * _mean_slowdown(scenario),
        overloaded=nominal_load is not None and nominal_load >= 1 and not _may_carry_more(scenario),
    )


def _may_carry_more(scenario: Scenario) -> bool:
    """A second draw or a worker that speeds up can carry more than the nominal load."""
    return scenario.redraw or any(step.work > 1 for kind in scenario.workers for step in kind.drift)


def _mean_slowdown(scenario: Scenario) -> float:
    if not scenario.stragglers:
        return 1.0
    return 1 + scenario.stragglers.share * (scenario.stragglers.slowdown - 1)


def _service_and_work(scenario: Scenario, arrivals: Arrivals, drawn_seconds: Floats) -> tuple[Floats, Floats]:
    """The arrays of those names in `Schedule`, from the seconds that were drawn for each job."""
    slots = scenario.slot_count()
    power = scenario.power()
    seconds = drawn_seconds.reshape(arrivals.batches, -1)  # A row for each batch.
    work = seconds.sum(axis=1) / power

    # From here on, they are the seconds on a slot of average speed.
    seconds *= slots / power / scenario.mean_noise()
    if scenario.stragglers:
        straggles = np.random.default_rng(0).random(seconds.shape) < scenario.stragglers.share
        seconds[straggles] *= scenario.stragglers.slowdown
    on_all_slots = seconds.sum(axis=1) / slots
    return np.maximum(_critical_paths(arrivals.graph(), seconds), on_all_slots), work


def _critical_paths(stages: list[Stage], seconds: Floats) -> Floats:
    """Each batch's time if no job waits for a slot. A stage then lasts as long as its longest job."""
    boundaries = np.cumsum([stage.count for stage in stages])[:-1]
    columns = np.split(seconds, boundaries, axis=1)
    ends = {stage.name: jobs.max(axis=1) for stage, jobs in zip(stages, columns, strict=True)}
    awaited = {stage.name: stage.after for stage in stages}
    for name in graphlib.TopologicalSorter(awaited).static_order():
        if awaited[name]:
            ends[name] += np.max([ends[other] for other in awaited[name]], axis=0)
    longest: Floats = np.max(list(ends.values()), axis=0)
    return longest
