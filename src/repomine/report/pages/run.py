"""A run's section: the four metrics, its workers over time, the estimator's error, and the latencies."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from repomine import formatting, simulation
from repomine.report import labels
from repomine.report.charts import colours, plots, timeline
from repomine.report.html.parts import Amount, Chart, Figures, Part, Section, TablePart, Text, View
from repomine.report.pages.activity import RunActivity
from repomine.report.pages.comparison import distributions
from repomine.results.trace import Trace
from repomine.scheduling.metrics import Summary

_DOTS, _STEPS, _LISTED = 1500, 40, 200
_SHORTEST = 1e-4
_MODELLED = 200_000
"""The most jobs of which a model is built for the latency bound. It takes about 2 kB for each."""


def section(folder: Path, traces: list[Trace]) -> Section:
    activity = RunActivity(traces)
    jobs = sum(machine.jobs for machine in activity.machines.values())
    slots = sum(machine.slots for machine in activity.machines.values())
    policies = ", ".join(dict.fromkeys(invocation.trace.policy for invocation in activity.invocations))
    told = (
        f"{formatting.count(jobs, 'job')} on {formatting.count(len(activity.machines), 'worker')} with "
        f"{formatting.count(slots, 'slot')}, placed by {formatting.clipped(policies, 200)}."
    )
    if several := len(activity.invocations) > 1:
        told += f" The command ran {len(activity.invocations)} times; the pauses between are left out."
    parts: list[Part] = [
        Text(told),
        Figures({name: it.text for name, it in _metrics(activity.metrics).items()}),
        timeline.timeline(activity),
        timeline.load(activity),
        _errors(activity),
    ]
    parts += [_workers(activity)] if len(activity.machines) > 1 else []
    parts += [_invocations(activity)] if several else []
    parts += _latencies(folder, activity) if jobs else []
    return Section("How the run went", parts)


def _metrics(metrics: Summary) -> dict[str, Amount]:
    return {
        "Time": Amount(formatting.duration(metrics.makespan), metrics.makespan),
        "Data fetched": Amount(formatting.size(metrics.bytes_fetched), metrics.bytes_fetched),
        "Cache misses": Amount(f"{metrics.cache_misses:,}", metrics.cache_misses),
        "Slots busy": Amount(f"{metrics.utilisation:.0%}", metrics.utilisation),
    } | ({"Rent": Amount(formatting.figure(metrics.rent), metrics.rent)} if metrics.rent else {})


def _errors(activity: RunActivity) -> Chart:
    title = "Estimation error over time"
    if not len(activity.estimates):
        return Chart(title, None)
    times = activity.estimates[:, 0] / labels.time_unit(activity.now)[1]
    predicted, actual = activity.estimates[:, 1:].clip(_SHORTEST).T
    ratios = predicted / actual
    groups = np.array_split(np.arange(len(times)), min(_STEPS, max(1, len(times) // 8)))
    low, middle, high = np.array([np.percentile(ratios[group], [10, 50, 90]) for group in groups]).T
    band: dict[str, Any] = {
        "mode": "lines",
        "line": {"width": 0, "color": colours.BLUE + "40"},
        "hoverinfo": "skip",
    }
    traces: list[dict[str, Any]] = [
        band | {"y": plots.rounded(low), "showlegend": False},
        band
        | {
            "y": plots.rounded(high),
            "name": "8 of 10 jobs",
            "fill": "tonexty",
            "fillcolor": colours.BLUE + "40",
        },
        {"y": plots.rounded(middle), "name": "median", "mode": "lines", "line": {"color": colours.BLUE}},
    ] * (len(groups) > 1)
    drawn = low.min(), high.max()
    if len(times) <= _DOTS:
        drawn = ratios.min(), ratios.max()
        dots = {"x": plots.rounded(times), "y": plots.rounded(ratios), "name": "job", "mode": "markers"}
        traces.append(
            dots | {"cliponaxis": False, "marker": {"color": colours.SLATE, "size": 5, "opacity": 0.7}}
        )
    layout = timeline.clock(activity)
    layout["yaxis"] = plots.log_axis("predicted / actual seconds", *drawn)
    layout["shapes"].append(
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "layer": "below"}
        | {"line": {"color": colours.GREEN, "width": 1.5}}
    )
    view = View(traces, layout, plots.rounded([np.median(times[group]) for group in groups]))
    note = (
        f"1 is exact. The median error is {np.median(abs(ratios - 1)):.0%}. "
        "Replayed with an estimator that knows nothing of earlier runs."
    )
    return Chart(title, view, note, wide=False)


def _workers(activity: RunActivity) -> TablePart:
    spans, seconds = activity.spans, np.zeros((len(activity.machines), 2))
    np.add.at(seconds, (spans[:, 0].astype(int), spans[:, 1].astype(int) % 2), spans[:, 3] - spans[:, 2])
    rows = [
        (
            name,
            m.slots,
            m.jobs,
            *(Amount(formatting.duration(it), it) for it in seconds[m.number]),
            Amount(formatting.size(m.fetched), m.fetched),
            m.misses,
        )
        for name, m in sorted(activity.machines.items())[:_LISTED]
    ]
    header = "worker", "slots", "jobs", "work", "fetching", "data fetched", "cache misses"
    note = f"The first {_LISTED} by name." * (len(activity.machines) > _LISTED)
    return TablePart("Workers", header, rows, note, left=1, folded=len(rows) > 10)


def _invocations(activity: RunActivity) -> TablePart:
    rows = [
        (datetime.fromtimestamp(one.trace.started, UTC), one.trace.policy, *_metrics(one.metrics).values())[
            :6
        ]
        for one in activity.invocations[-_LISTED:]
    ]
    header = "started (UTC)", "policy", "time", "data fetched", "cache misses", "slots busy"
    note = f"The last {_LISTED}." * (len(activity.invocations) > _LISTED)
    return TablePart("Each time the command ran", header, rows, note, left=2, folded=len(rows) > 10)


def _latencies(folder: Path, activity: RunActivity) -> Iterator[Part]:
    note = "From a repository's first job being submitted to its last one ending. "
    if activity.submitted <= _MODELLED:
        schedule = simulation.recorded(folder).schedule
        note += _against_bound(schedule)
        note += " Of a run that was repeated, the time that did the most work counts." * (
            len(activity.invocations) > 1
        )
    else:
        arrived, completed = activity.batches.reshape(-1, 2).T
        unknown = np.full(len(arrived), np.nan)
        schedule = simulation.Schedule(arrived=arrived, completed=completed, service=unknown, work=unknown)
        note += "For the processor-sharing bound of so large a run, use `repomine simulate DIR --latency`."
    found = simulation.latency([schedule])
    if not found.stable:
        yield Text("Repositories came faster than they were mined, so latency has no settled distribution.")
    if found.mean is not None:
        figures = {
            "Least": found.minimum,
            "Median": found.p50,
            "Mean": found.mean,
            "99th percentile": found.p99,
        }
        yield Figures(
            {f"{name} latency": formatting.duration(value or 0.0) for name, value in figures.items()}
        )
        charts = distributions({"this run": found}, "repository", "repositories", note)
        yield from charts if len(found.curve) > 1 else [Text(note)]


def _against_bound(schedule: simulation.Schedule) -> str:
    if not len(schedule.latencies()):
        return ""
    sharing = simulation.sharing([schedule])
    alone = f"With the cluster to itself, one would take {formatting.duration(sharing.service)} on average."
    if sharing.bound and sharing.ratio:
        return (
            f"{alone} At load {sharing.load:.2f} the processor-sharing bound is "
            f"{formatting.duration(sharing.bound)}, and the mean is {sharing.ratio:.2f} times that."
        )
    return alone + " They came all at once, so no processor-sharing bound applies." * (sharing.load is None)
