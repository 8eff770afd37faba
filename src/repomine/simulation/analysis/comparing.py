"""Policies, and perhaps clusters, side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, islice
from statistics import fmean

from msgspec.structs import astuple

from repomine.scheduling.metrics import SlotTime, Summary
from repomine.scheduling.policy import Policy
from repomine.simulation import explanation
from repomine.simulation.analysis.demand import Demand
from repomine.simulation.analysis.intervals import half_width
from repomine.simulation.analysis.principles import latency, order, sharing
from repomine.simulation.analysis.schedules import Schedule
from repomine.simulation.analysis.trials import Trial, TrialResult, by_label, checked_seeds, run_trials
from repomine.simulation.findings import Comparison, Latency, PolicyResult
from repomine.simulation.replay.recorded import RecordedRun
from repomine.simulation.scenarios.schema import Scenario

FOR_LISTS = ("lookahead", "bidding", "opinionated", "registry", "delay", "pull", "round-robin")
FOR_STREAMS = ("pull", "sparrow", "round-robin", "random")
FOR_MANY_CONTROLLERS = ("sparrow", "round-robin", "random")
SEEDS = 10
_JOBS_PER_POLICY = 200_000
"""By default a policy gets as many seeds as stay within this many jobs."""
_FEW_LATENCIES = 10


def compare(
    scenario: Scenario | Mapping[str, Scenario],
    policies: str | Sequence[str | Policy] | None = None,
    seeds: int | None = None,
    processes: int = 1,
    real: RecordedRun | None = None,
) -> Comparison:
    """Run each policy with the seeds from 0. A mapping names the same jobs on several clusters.

    Where they are the jobs of a `real` run, it is set beside them in the first row.
    """
    clusters = dict(scenario) if isinstance(scenario, Mapping) else {"": scenario}
    if real:
        clusters = {name: real.divided(cluster) for name, cluster in clusters.items()}
    first = next(iter(clusters.values()))
    chosen = by_label(default_policies(first) if policies is None else policies)
    if seeds is None:
        seeds = default_seeds(first)
    trials = [
        Trial(cluster, policy, seed)
        for cluster in clusters.values()
        for policy in chosen.values()
        for seed in checked_seeds(seeds)
    ]
    results = iter(run_trials(trials, processes))

    comparison = Comparison(
        about=explanation.of_scenario(first, with_workers=len(clusters) == 1),
        policies={label: explanation.of_policy(policy) for label, policy in chosen.items()},
        jobs=first.job_count(),
        workers=first.worker_count(),
        stream=first.is_stream(),
        rows=[],
        latencies={},
        orders=[],
    )
    schedules: dict[str, list[Schedule]] = {}

    def add_row(label: str, policy: str, runs: list[TrialResult], workers: int) -> PolicyResult:
        schedules[label] = [run.schedule for run in runs]
        comparison.latencies[label] = latency(schedules[label])
        row = _row(label, policy, workers, runs, comparison.latencies[label])
        comparison.rows.append(row)
        return row

    if real:
        measured = TrialResult(metrics=real.metrics, given_up=real.given_up, schedule=real.schedule)
        row = add_row(f"{real.policy} (measured)", real.policy, [measured], real.scenario.worker_count())
        row.real = True
        comparison.jobs = real.scenario.job_count()
        comparison.notes = list(real.notes)
    for cluster_name, cluster in clusters.items():
        bound = None if cluster.is_stream() else Demand(cluster).bound()
        for policy in chosen:
            label = f"{policy} on {cluster_name}" if cluster_name else policy
            row = add_row(label, policy, list(islice(results, seeds)), cluster.worker_count())
            row.cluster = cluster_name
            row.bound = bound

    if comparison.stream and any(_is_brief(runs[0]) for runs in schedules.values()):
        comparison.notes.append(
            "The arrivals last only a few latencies, so the run is mostly warm-up: add batches."
        )
    for one, other in combinations(schedules, 2):
        comparison.orders.append(order(schedules[one], schedules[other], names=(one, other)))
    return comparison


def default_seeds(scenario: Scenario) -> int:
    return max(1, min(SEEDS, _JOBS_PER_POLICY // scenario.job_count()))


def default_policies(scenario: Scenario) -> Sequence[str]:
    if scenario.policies:
        return scenario.policies
    if scenario.controllers > 1:
        return FOR_MANY_CONTROLLERS
    if any(job.resource for job in scenario.jobs):
        return FOR_LISTS
    return FOR_STREAMS


def _is_brief(run: Schedule) -> bool:
    start, end = run.window()
    return end - start < _FEW_LATENCIES * float(run.service.mean())


def _row(label: str, policy: str, workers: int, runs: list[TrialResult], latencies: Latency) -> PolicyResult:
    means = {}
    errors = {}
    for metric in Summary.__struct_fields__:
        values = [getattr(run.metrics, metric) for run in runs]
        means[metric] = fmean(values)
        errors[metric] = half_width(values)
    errors["latency_mean"] = latencies.error
    shared = sharing([run.schedule for run in runs])
    return PolicyResult(
        policy=policy,
        makespan=means["makespan"],
        bytes_fetched=means["bytes_fetched"],
        cache_misses=means["cache_misses"],
        utilisation=means["utilisation"],
        latency_mean=latencies.mean,
        latency_p50=latencies.p50,
        latency_p95=latencies.p95,
        latency_p99=latencies.p99,
        latency_min=latencies.minimum,
        stable=latencies.stable,
        cost=means["cost"],
        rent=means["rent"],
        given_up=fmean(run.given_up for run in runs),
        bound=None,
        sharing_bound=shared.bound,
        errors={metric: error for metric, error in errors.items() if error is not None},
        seeds=len(runs),
        workers=workers,
        label=label,
        slot_time=_mean_slot_time(runs),
        last_worker=_usual_last_worker(runs),
        service=shared.service,
    )


def _mean_slot_time(runs: list[TrialResult]) -> SlotTime | None:
    seconds_by_run = [astuple(run.slot_time) for run in runs if run.slot_time]
    if not seconds_by_run:
        return None
    return SlotTime(*map(fmean, zip(*seconds_by_run, strict=True)))


def _usual_last_worker(runs: list[TrialResult]) -> str:
    ((name, times),) = Counter(run.last_worker for run in runs).most_common(1)
    return name if 2 * times > len(runs) else ""
