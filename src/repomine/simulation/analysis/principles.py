"""The analyses of Exton and Read's design principles, on the schedules of one policy's runs.

Latencies within a run are correlated, so sampling error comes from whole runs, or where there are few,
from long stretches of them.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, sqrt
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from repomine.simulation.analysis.demand import Floats
from repomine.simulation.analysis.intervals import RISK, half_width, student
from repomine.simulation.analysis.schedules import Schedule
from repomine.simulation.findings import Latency, Order, Sharing

_SAMPLES = 10
"""Runs are cut into stretches until there are this many."""
_CURVE_QUANTILES = np.concatenate([np.linspace(0, 0.95, 96), 1 - np.geomspace(0.05, 1e-5, 75)[1:], [1.0]])
"""The quantiles at which a distribution is kept: evenly up to 95%, and then ever closer to the maximum."""
_COMPARED_QUANTILES = np.concatenate([[0.01], np.linspace(0.05, 0.95, 19), [0.98, 0.99, 0.995, 0.999]])
_ALLOWED_GROWTH = 1.3
"""The factor by which a settled queue may still grow, besides what chance explains."""


class _QueueLengths(NamedTuple):
    """How many batches were overdue on average, in the first and the last third after the warm-up."""

    early: float
    late: float


def stable(runs: Sequence[Schedule]) -> bool:
    """Whether a stream has settled: its queue in the last third is no longer than in the first, bar chance.

    At the edge of its capacity a queue grows with the square root of the arrivals, which sets the scale.
    """
    if any(run.overloaded for run in runs):
        return False
    queues = [_queue_lengths(run) for run in runs if run.load is not None]
    if not queues:
        return True
    growth = median(queue.late - _ALLOWED_GROWTH * queue.early for queue in queues)
    chance = sqrt(len(runs[0].arrived)) * max(0.25, 1 / sqrt(len(runs)))
    return growth <= chance


def latency(runs: Sequence[Schedule]) -> Latency:
    """Principle 1: the distribution, its minimum and its tail. The percentiles are means over the runs."""
    by_run = [run.latencies() for run in runs]
    pooled = np.concatenate(by_run)
    is_stable = stable(runs)
    if not is_stable or not len(pooled):
        return Latency(stable=is_stable, batches=len(pooled))
    samples = by_run if runs[0].load is None else _samples(runs)
    percentiles = [np.percentile(latencies, [50, 95, 99]) for latencies in by_run]
    p50, p95, p99 = np.mean(percentiles, axis=0).tolist()
    times = np.unique(np.quantile(pooled, _CURVE_QUANTILES, method="inverted_cdf"))
    return Latency(
        stable=True,
        batches=len(pooled),
        mean=float(pooled.mean()),
        error=half_width([float(sample.mean()) for sample in samples]),
        minimum=float(times[0]),
        p50=p50,
        p95=p95,
        p99=p99,
        maximum=float(times[-1]),
        curve=list(zip(times.tolist(), _shares_done(pooled, times).tolist(), strict=True)),
    )


def order(
    first: Sequence[Schedule], second: Sequence[Schedule], names: tuple[str, str] = ("first", "second")
) -> Order:
    """Principle 1: whether one distribution is stochastically smaller, or where the two cross.

    A difference counts where it leaves a 95% band that holds for all compared quantiles at once.
    Equally many runs are paired in order, as equal seeds give every policy the same jobs.
    """
    first_name, second_name = names
    result = Order(first=first_name, second=second_name, verdict="indistinct")
    if not (stable(first) and stable(second)):
        result.verdict = "unstable"
        return result
    first_samples = _samples(first)
    second_samples = _samples(second)
    sample_count = min(len(first_samples), len(second_samples))
    if sample_count < 2:
        return result

    pooled = np.concatenate([*first_samples, *second_samples])
    # Just above each quantile, so that rounding does not split equal latencies.
    times = np.unique(np.quantile(pooled, _COMPARED_QUANTILES)) * (1 + 1e-6)
    first_shares = np.array([_shares_done(sample, times) for sample in first_samples])
    second_shares = np.array([_shares_done(sample, times) for sample in second_samples])
    lead = first_shares.mean(axis=0) - second_shares.mean(axis=0)

    # No share is known more finely than to a batch or two.
    error = np.maximum(_standard_error(first_shares, second_shares), 2 / len(pooled))
    band = student(sample_count - 1, RISK / len(times)) * error
    significant = np.flatnonzero(abs(lead) > band).tolist()
    if not significant:
        return result
    result.leads = bool(lead[significant[0]] > 0)
    result.crossings = _crossings(times, lead, significant)
    if result.crossings:
        result.verdict = "cross"
    elif result.leads:
        result.verdict = "smaller"
    else:
        result.verdict = "larger"
    return result


def sharing(runs: Sequence[Schedule]) -> Sharing:
    """Principle 3: the mean latency over E[S] / (1 - load), which gang scheduling attains."""
    service = fmean(float(run.service[run.warmup :].mean()) for run in runs)
    load = None if runs[0].load is None else fmean(run.load or 0.0 for run in runs)
    bound = service / (1 - load) if load is not None and load < 1 else None
    ratio = None
    if bound and stable(runs):
        latencies = np.concatenate([run.latencies() for run in runs])
        ratio = float(latencies.mean()) / bound
    return Sharing(service=service, load=load, bound=bound, ratio=ratio)


def _standard_error(first: Floats, second: Floats) -> Floats:
    """Of the difference between the means of each column. The rows are samples."""
    if len(first) == len(second):
        variance = (first - second).var(axis=0, ddof=1) / len(first)
    else:
        variance = first.var(axis=0, ddof=1) / len(first) + second.var(axis=0, ddof=1) / len(second)
    error: Floats = np.sqrt(variance)
    return error


def _crossings(times: Floats, lead: Floats, significant: list[int]) -> list[float]:
    """Between two significant leads of opposite sign, the time at which the lead first reaches 0."""
    crossings = []
    for before, after in pairwise(significant):
        if lead[before] * lead[after] < 0:
            turn = next(place for place in range(before, after) if lead[before] * lead[place + 1] <= 0)
            fraction = lead[turn] / (lead[turn] - lead[turn + 1])
            crossings.append(float(times[turn] + fraction * (times[turn + 1] - times[turn])))
    return crossings


def _queue_lengths(run: Schedule) -> _QueueLengths:
    start, end = run.window()
    third = (end - start) / 3
    if not third:
        return _QueueLengths(early=0.0, late=0.0)
    due = run.arrived + run.service

    def mean_overdue(begin: float) -> float:
        overdue_from = np.maximum(due, begin)
        overdue_until = np.fmin(run.completed, begin + third)
        return float(np.maximum(overdue_until - overdue_from, 0).sum()) / third

    return _QueueLengths(early=mean_overdue(start), late=mean_overdue(end - third))


def _samples(runs: Sequence[Schedule]) -> list[Floats]:
    """The latencies, in stretches that are long enough to count as independent."""
    stretches_per_run = ceil(_SAMPLES / len(runs))
    samples = []
    for run in runs:
        stretches = np.array_split(run.latencies(), stretches_per_run)
        samples += [stretch for stretch in stretches if len(stretch)]
    return samples


def _shares_done(latencies: Floats, times: Floats) -> Floats:
    """For each of the times, the share of the latencies that are no longer."""
    return np.searchsorted(np.sort(latencies), times, side="right") / len(latencies)
