"""A run's section: the four metrics, its workers over time, the estimator's error, and the latencies."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from repomine import formatting, simulation
from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, plots, worker_charts
from repomine.report.charts.plots import View
from repomine.report.pages.activity import Occupation, RunActivity
from repomine.report.pages.simulation_page import distributions
from repomine.report.parts import Amount, Cell, Figures, Paragraph, Part, PlotlyChart, Section, TablePart
from repomine.results.trace import Trace
from repomine.scheduling.metrics import Summary

_MOST_DOTS = 1500
_MOST_GROUPS = 40
_MOST_LISTED = 200
_SHORTEST = 1e-4
_MODELLED = 200_000
"""The most jobs of which a model is built for the latency bound. It takes about 2 kB for each."""


def section(folder: Path, traces: list[Trace]) -> Section:
    activity = RunActivity(traces)
    jobs = sum(worker.jobs for worker in activity.workers.values())
    parts: list[Part] = [
        Paragraph(_summary(activity, jobs)),
        Figures({name: amount.text for name, amount in _metrics(activity.metrics).items()}),
        worker_charts.timeline(activity),
        worker_charts.load(activity),
        _errors(activity),
    ]
    if len(activity.workers) > 1:
        parts.append(_workers(activity))
    if len(activity.invocations) > 1:
        parts.append(_invocations(activity))
    if jobs:
        parts += _latencies(folder, activity)
    return Section("How the run went", parts)


def _summary(activity: RunActivity, jobs: int) -> str:
    slots = sum(worker.slots for worker in activity.workers.values())
    policies = ", ".join(dict.fromkeys(invocation.trace.policy for invocation in activity.invocations))
    text = (
        f"{count(jobs, 'job')} on {count(len(activity.workers), 'worker')} with {count(slots, 'slot')}, "
        f"placed by {formatting.clipped(policies, 200)}."
    )
    if len(activity.invocations) > 1:
        text += f" The command ran {len(activity.invocations)} times; the pauses between are left out."
    return text


def _duration(seconds: float) -> Amount:
    return Amount(formatting.duration(seconds), seconds)


def _size(amount: float) -> Amount:
    return Amount(formatting.size(amount), amount)


def _metrics(metrics: Summary, with_rent: bool = True) -> dict[str, Amount]:
    amounts = {
        "Time": _duration(metrics.makespan),
        "Data fetched": _size(metrics.bytes_fetched),
        "Cache misses": Amount(f"{metrics.cache_misses:,}", metrics.cache_misses),
        "Slots busy": Amount(f"{metrics.utilisation:.0%}", metrics.utilisation),
    }
    if with_rent and metrics.rent:
        amounts["Rent"] = Amount(formatting.figure(metrics.rent), metrics.rent)
    return amounts


def _errors(activity: RunActivity) -> PlotlyChart:
    """A dot for each job where they are few, over the median and the spread of groups of jobs."""
    title = "Estimation error over time"
    estimates = activity.estimates
    if not len(estimates.time):
        return PlotlyChart(title, None)
    times = estimates.time / labels.time_unit(activity.now).seconds
    ratios = estimates.predicted.clip(_SHORTEST) / estimates.actual.clip(_SHORTEST)
    groups = np.array_split(np.arange(len(times)), min(_MOST_GROUPS, max(1, len(times) // 8)))
    low, median, high = np.array([np.percentile(ratios[group], [10, 50, 90]) for group in groups]).T
    traces = _band(low, median, high) if len(groups) > 1 else []
    extent = low.min(), high.max()
    if len(times) <= _MOST_DOTS:
        extent = ratios.min(), ratios.max()
        traces.append(_dots(times, ratios))
    layout = worker_charts.clock(activity)
    layout["yaxis"] = plots.log_axis("predicted / actual seconds", *extent)
    exact = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "layer": "below"}
    layout["shapes"].append(exact | {"line": {"color": colours.GREEN, "width": 1.5}})
    view = View(traces, layout, plots.rounded([np.median(times[group]) for group in groups]))
    note = (
        f"1 is exact. The median error is {np.median(abs(ratios - 1)):.0%}. "
        "Replayed with an estimator that knows nothing of earlier runs."
    )
    return PlotlyChart(title, view, note, wide=False)


def _band(low: np.ndarray, median: np.ndarray, high: np.ndarray) -> list[dict[str, Any]]:
    pale = colours.BLUE + "40"
    edge: dict[str, Any] = {"mode": "lines", "line": {"width": 0, "color": pale}, "hoverinfo": "skip"}
    return [
        edge | {"y": plots.rounded(low), "showlegend": False},
        edge | {"y": plots.rounded(high), "name": "8 of 10 jobs", "fill": "tonexty", "fillcolor": pale},
        {"y": plots.rounded(median), "name": "median", "mode": "lines", "line": {"color": colours.BLUE}},
    ]


def _dots(times: np.ndarray, ratios: np.ndarray) -> dict[str, Any]:
    return {
        "x": plots.rounded(times),
        "y": plots.rounded(ratios),
        "name": "job",
        "mode": "markers",
        "cliponaxis": False,
        "marker": {"color": colours.SLATE, "size": 5, "opacity": 0.7},
    }


def _workers(activity: RunActivity) -> TablePart:
    spans = activity.spans
    seconds = np.zeros((len(activity.workers), 2))
    np.add.at(seconds, (spans.worker, spans.side), spans.seconds)
    rows: list[dict[str, Cell]] = [
        {
            "worker": name,
            "slots": worker.slots,
            "jobs": worker.jobs,
            "work": _duration(seconds[worker.number, Occupation.WORK]),
            "fetching": _duration(seconds[worker.number, Occupation.FETCH]),
            "data fetched": _size(worker.fetched),
            "cache misses": worker.misses,
        }
        for name, worker in sorted(activity.workers.items())[:_MOST_LISTED]
    ]
    note = f"The first {_MOST_LISTED} by name." if len(activity.workers) > _MOST_LISTED else ""
    return _table("Workers", rows, note, left=1)


def _invocations(activity: RunActivity) -> TablePart:
    rows: list[dict[str, Cell]] = [
        {
            "started (UTC)": labels.cell(datetime.fromtimestamp(invocation.trace.started, UTC)),
            "policy": invocation.trace.policy,
            **{
                name.lower(): amount for name, amount in _metrics(invocation.metrics, with_rent=False).items()
            },
        }
        for invocation in activity.invocations[-_MOST_LISTED:]
    ]
    note = f"The last {_MOST_LISTED}." if len(activity.invocations) > _MOST_LISTED else ""
    return _table("Each time the command ran", rows, note, left=2)


def _table(title: str, rows: list[dict[str, Cell]], note: str, left: int) -> TablePart:
    cells = [list(row.values()) for row in rows]
    return TablePart(title, list(rows[0]), cells, note, left=left, folded=len(rows) > 10)


def _latencies(folder: Path, activity: RunActivity) -> Iterator[Part]:
    note = "From a repository's first job being submitted to its last one ending. "
    if activity.submitted <= _MODELLED:
        schedule = simulation.recorded(folder).schedule
        note += _against_bound(schedule)
        if len(activity.invocations) > 1:
            note += " Of a run that was repeated, the time that did the most work counts."
    else:
        unknown = np.full(len(activity.arrived), np.nan)
        schedule = simulation.Schedule(
            arrived=activity.arrived, completed=activity.completed, service=unknown, work=unknown
        )
        note += "For the processor-sharing bound of so large a run, use `repomine simulate DIR --latency`."
    latency = simulation.latency([schedule])
    if not latency.stable:
        yield Paragraph(
            "Repositories came faster than they were mined, so latency has no settled distribution."
        )
    if latency.mean is None:
        return
    figures = {
        "Least latency": latency.minimum,
        "Median latency": latency.p50,
        "Mean latency": latency.mean,
        "99th percentile latency": latency.p99,
    }
    yield Figures({name: formatting.duration(seconds or 0.0) for name, seconds in figures.items()})
    if len(latency.curve) > 1:
        yield from distributions({"this run": latency}, "repository", "repositories", note)
    else:
        yield Paragraph(note)


def _against_bound(schedule: simulation.Schedule) -> str:
    if not len(schedule.latencies()):
        return ""
    sharing = simulation.sharing([schedule])
    text = f"With the cluster to itself, one would take {formatting.duration(sharing.service)} on average."
    if sharing.bound and sharing.ratio:
        text += (
            f" At load {sharing.load:.2f} the processor-sharing bound is "
            f"{formatting.duration(sharing.bound)}, and the mean is {sharing.ratio:.2f} times that."
        )
    elif sharing.load is None:
        text += " They came all at once, so no processor-sharing bound applies."
    return text
