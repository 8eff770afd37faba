"""A simulation's page: the policies side by side, and the warehouse paper's three principles."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import asdict

from repomine import formatting
from repomine.formatting import duration, figure
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.charts.plots import Bars, View
from repomine.report.parts import (
    CommandLine,
    Document,
    Figures,
    Paragraph,
    Part,
    PlotlyChart,
    Section,
    Sentence,
    Subject,
    TablePart,
)
from repomine.simulation import explanation, text_columns
from repomine.simulation.findings import Capacity, Comparison, Latency, PolicyResult

_INTERVALS = "± is the 95% confidence interval."
_BOUND = {"mode": "lines", "line": {"color": colours.SLATE, "dash": "dash", "width": 1.5}}
_WHISKERS = {"thickness": 1, "width": 3}
_WHOLE_BARS = 4
"""A bar of more than so many times the shortest does not set the scale."""
_SLOT_TIME = {
    "working": "working",
    "fetching": "fetching",
    "discarded": "discarded copies",
    "waiting": "waiting",
    "done": "idle at the end",
    "absent": "away",
}


class _Ranked(NamedTuple):
    """A stable policy, with the measure by which the policies are ranked."""

    seconds: float
    error: float
    label: str
    bound: float | None
    place: int
    """In the table, which decides its colour."""


def document(comparison: Comparison) -> Document:
    side_by_side = [
        *_verdict(comparison),
        _sizes(comparison),
        _ranking(comparison),
        _metrics(comparison.rows),
        *map(Paragraph, comparison.notes),
    ]
    sections = [
        Section("Policies", side_by_side),
        Section("Why", [*map(Sentence, explanation.reasons(comparison)), _slot_time(comparison.rows)]),
        Section("What each policy does", _descriptions(comparison)),
        Section("Latency", list(_latencies(comparison))),
        Section("Capacity", list(_capacity(comparison)) if comparison.sweep else []),
    ]
    policies = formatting.clipped(", ".join(dict.fromkeys(row.policy for row in comparison.rows)), 300)
    caption = comparison.about or f"A simulation of {policies}"
    subject = Subject(comparison.scenario or "Simulation", caption, sections)
    details = []
    if comparison.command:
        promise = "The seeds are fixed, so this gives the same figures."
        details.append(
            Section("Reproduce the simulation", [CommandLine(shlex.join(comparison.command), promise)])
        )
    return Document("simulation", subject, details)


def _descriptions(comparison: Comparison) -> list[Part]:
    return [Paragraph(f"{policy}: {text}") for policy, text in comparison.policies.items() if text]


def _slot_time(rows: list[PolicyResult]) -> TablePart:
    seconds = {row.label: asdict(row.slot_time) for row in rows if row.slot_time}
    columns = {"policy": list(seconds)}
    for part, heading in _SLOT_TIME.items():
        if any(parts[part] > 1e-6 for parts in seconds.values()):
            columns[heading] = [figure(round(parts[part], 6)) for parts in seconds.values()]
    note = (
        "In seconds; each row adds up to the run's time. A slot waits for a clone or a job, "
        "and is idle at the end once its worker has finished."
    )
    return _table("How the average slot spent the run", columns, note)


def _sizes(comparison: Comparison) -> Figures:
    sizes = {"Jobs": comparison.jobs}
    if not any(row.cluster for row in comparison.rows):
        sizes["Workers"] = comparison.workers
    sizes["Seeds"] = max((row.seeds for row in comparison.rows), default=0)
    return Figures({name: f"{number:,}" for name, number in sizes.items()})


def _style(place: int) -> dict[str, Any]:
    """A policy looks the same in every chart."""
    return {"color": colours.nth(place), "width": 2}


def _measure_title(comparison: Comparison) -> str:
    return "Mean latency" if comparison.stream else "Time to finish"


def _fastest_first(comparison: Comparison) -> list[_Ranked]:
    measure = "latency_mean" if comparison.stream else "makespan"
    stable = [
        _Ranked(getattr(row, measure), row.errors.get(measure, 0), row.label, row.bound, place)
        for place, row in enumerate(comparison.rows)
        if getattr(row, measure) is not None
    ]
    return sorted(stable, key=lambda policy: policy.seconds)


def _verdict(comparison: Comparison) -> Iterator[Part]:
    ranked = _fastest_first(comparison)
    if ranked:
        yield from _winner(comparison, ranked[0], ranked[1:])
    lossy = [row.label for row in comparison.rows if row.given_up]
    if lossy:
        yield Sentence(f"Jobs were given up under {labels.listed(lossy)}, so those times are for less work.")
    stable = {policy.place for policy in ranked}
    unstable = [row.label for place, row in enumerate(comparison.rows) if place not in stable]
    if unstable:
        yield Sentence(f"The queue grows without end under {labels.listed(unstable, 10)}.")


def _winner(comparison: Comparison, best: _Ranked, others: list[_Ranked]) -> Iterator[Part]:
    time = duration(best.seconds)
    how = f"has a mean latency of {time}" if comparison.stream else f"finishes in {time}"
    if others:
        yield Figures({"Fastest": best.label})
        how = f"is the fastest, and {how}"
    yield Figures({_measure_title(comparison): time})
    yield Sentence(f"{best.label} {how}.")
    if len(others) == 1:
        yield _against(best, others[0], others[0].label)
    elif others:
        yield _against(best, others[0], f"{others[0].label}, the second fastest,")
        yield _against(best, others[-1], f"{others[-1].label}, the slowest,")
    if best.bound and not comparison.stream:
        yield Sentence(
            f"The lower bound is {duration(best.bound)}, "
            f"and {best.label} takes {best.seconds / best.bound:.2f} times that."
        )


def _against(best: _Ranked, other: _Ranked, name: str) -> Sentence:
    if other.seconds == best.seconds:
        return Sentence(f"{name} is exactly as fast.")
    saved = labels.percent(1 - best.seconds / other.seconds)
    text = f"{name} takes {duration(other.seconds)}, so {best.label} saves {saved} of that."
    if other.seconds - best.seconds <= best.error + other.error:
        text += " Their confidence intervals overlap, so this may be chance."
    return Sentence(text)


def _ranking(comparison: Comparison) -> PlotlyChart:
    title = _measure_title(comparison)
    ranked = _fastest_first(comparison)
    if not ranked:
        return PlotlyChart(title, None)
    end = _end_of_scale(ranked)
    unit = labels.time_unit(end)
    times = [(policy.label, policy.seconds / unit.seconds) for policy in ranked]
    view = Bars.of(times, unit.name, [colours.nth(policy.place) for policy in ranked]).view()
    errors = plots.rounded([policy.error / unit.seconds for policy in ranked])
    (trace,) = view.traces
    trace["error_x"] = {"array": errors, "color": colours.SLATE, **_WHISKERS}
    trace["textposition"] = "none"
    view.layout["xaxis"] = plots.axis(unit.name, range=[0, end / unit.seconds])
    view.layout["margin"] = {"r": 15}
    note = "Shorter is better. Whiskers are 95% confidence intervals."
    cut = [_cut_mark(row, policy) for row, policy in enumerate(ranked) if policy.seconds > end]
    if cut:
        view.layout["annotations"] = cut
        note += " A bar that runs off the scale has its time written on it."
    return PlotlyChart(title, view, note)


def _end_of_scale(ranked: list[_Ranked]) -> float:
    """In seconds. One slow policy must not squeeze the others into slivers."""
    shortest = ranked[0].seconds
    whole = [policy for policy in ranked if policy.seconds <= _WHOLE_BARS * shortest]
    longest = max(policy.seconds + min(policy.error, policy.seconds) for policy in whole)
    if len(whole) == len(ranked):
        return 1.05 * longest or 1.0
    # A cut bar must still look clearly the longest.
    return max(1.3 * longest, 2.5 * shortest) or ranked[-1].seconds


def _cut_mark(row: int, policy: _Ranked) -> dict[str, Any]:
    return {
        "text": f"{duration(policy.seconds)} →",
        "xref": "paper",
        "x": 1,
        "xanchor": "right",
        "y": row,
        "showarrow": False,
        "bgcolor": colours.SLATE,
        "font": {"color": "#fff"},
    }


def _table(title: str, columns: dict[str, list[str]], note: str) -> TablePart:
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return TablePart(title, list(filled), list(zip(*filled.values(), strict=True)), note, left=1)


def _metrics(rows: list[PolicyResult]) -> TablePart:
    def column(measure: str, scale: float = 1) -> list[str]:
        return [figure(getattr(row, measure) * scale, row.errors.get(measure, 0) * scale) for row in rows]

    columns = {
        "policy": [row.label for row in rows],
        "time (s)": column("makespan"),
        "over the lower bound": [f"{row.makespan / row.bound:.2f}" if row.bound else "" for row in rows],
    }
    if any(row.cache_misses for row in rows):
        columns["data fetched (MB)"] = column("bytes_fetched", 1e-6)
        columns["cache misses"] = column("cache_misses")
    columns["slots busy (%)"] = column("utilisation", 100)
    if any(row.rent for row in rows):
        columns["rent"] = column("rent")
        columns["if released when done"] = column("cost")
    if any(row.given_up for row in rows):
        columns["jobs given up"] = column("given_up")
    return _table("The policies side by side", columns, _INTERVALS)


def distributions(latencies: Mapping[str, Latency], one: str, many: str, note: str) -> list[PlotlyChart]:
    """The cumulative distributions overlaid, and the same with the tail magnified."""
    all_seconds = [seconds for latency in latencies.values() for seconds, _ in latency.curve]
    if not all_seconds:
        return []
    shortest = min(all_seconds)
    longest = max(all_seconds)
    unit = labels.time_unit(longest)
    title = f"latency in {unit.name}"
    has_long_tail = any(latency.p50 and 15 * latency.p50 < longest for latency in latencies.values())
    if shortest > 0 and has_long_tail:
        across = plots.log_axis(title, shortest, longest)
    else:
        across = plots.axis(title, range=[0, 1.02 * longest / unit.seconds])

    def view(up: dict[str, Any], of_tail: bool) -> View:
        traces = [
            _distribution(name, latency, place, unit, of_tail)
            for place, (name, latency) in enumerate(latencies.items())
            if latency.curve
        ]
        return View(traces, {"xaxis": across, "yaxis": up, "showlegend": len(latencies) > 1})

    whole = view(plots.axis(f"{many} done by then", tickformat=".0%", range=[0, 1.02]), of_tail=False)
    tail = view(plots.axis(f"{many} that take longer", type="log", tickformat="~p", dtick=1), of_tail=True)
    return [
        PlotlyChart(f"Latency of a {one}", whole, note, wide=False),
        PlotlyChart("The tail of that latency", tail, "The share is on a logarithmic scale.", wide=False),
    ]


def _distribution(
    name: str, latency: Latency, place: int, unit: labels.TimeUnit, of_tail: bool
) -> dict[str, Any]:
    times = [seconds / unit.seconds for seconds, _ in latency.curve]
    done = [0, *(share for _, share in latency.curve)]  # It rises from nothing at its first time.
    return {
        "name": labels.wrapped(name),
        "x": plots.rounded([times[0], *times]),
        "y": plots.rounded([1 - share for share in done] if of_tail else done),
        "mode": "lines",
        "line": _style(place) | {"shape": "hv" if len(times) < 90 else "linear"},
        "hovertemplate": "%{fullData.name}<br>%{x:,.3~r}: %{y:.3~p}<extra></extra>",
    }


def _latencies(comparison: Comparison) -> Iterator[Part]:
    rows = comparison.rows
    unstable = Latency(stable=False, batches=0)
    latencies = {row.label: comparison.latencies.get(row.label, unstable) for row in rows}
    note = "Further left is better."
    if comparison.stream:
        note += " Warm-up is left out."
    yield from distributions(latencies, "batch", "batches", note)
    note = _INTERVALS
    if not all(row.stable for row in rows):
        note += " Unstable: the queue still grew when the arrivals ended."
    yield _table("Latency in seconds", text_columns.latencies(rows, "policy"), note)
    orders = [[str(order)] for order in comparison.orders[:1000]]
    title = "Which distribution is smaller, beyond sampling error"
    yield TablePart(title, ["pair by pair"], orders, folded=len(orders) > 6)


def _capacity(comparison: Comparison) -> Iterator[Part]:
    sweep = comparison.sweep
    places = {row.policy: place for place, row in enumerate(comparison.rows)}
    lines = [
        {
            "name": labels.wrapped(capacity.policy),
            "mode": "lines+markers",
            "line": _style(places.get(capacity.policy, place)),
        }
        for place, capacity in enumerate(sweep)
    ]
    yield Sentence(_carries_the_most(sweep))
    yield _latency_against_load(sweep, lines)
    yield _throughput_against_load(sweep, lines)
    yield _table("Capacity", text_columns.capacities(sweep, "policy"), "")


def _carries_the_most(sweep: list[Capacity]) -> str:
    keeping_up = [capacity.policy for capacity in sweep if not capacity.reached]
    if len(keeping_up) > 1:
        return f"{labels.listed(keeping_up, 10)} kept up with every load that was tried."
    best = max(sweep, key=lambda capacity: capacity.throughput)
    carried = f"{figure(best.throughput)} batches a second"
    if not best.reached:
        carried = f"at least {carried}"
    if len(sweep) > 1:
        carried = f"the most, {carried}"
    return f"{best.policy} carries {carried}."


def _against_load(sweep: list[Capacity], traces: list[dict[str, Any]], **layout: Any) -> View:
    shared = {"xaxis": plots.axis("load"), "hovermode": "x unified", "showlegend": True}
    return View(traces, shared | layout, [point.load for point in sweep[0].points])


def _throughput_against_load(sweep: list[Capacity], lines: list[dict[str, Any]]) -> PlotlyChart:
    traces = [
        line | {"y": plots.rounded([point.throughput for point in capacity.points])}
        for line, capacity in zip(lines, sweep, strict=True)
    ]
    arriving = plots.rounded([point.arrival_rate for point in sweep[0].points])
    traces.append({**_BOUND, "name": "arriving", "y": arriving})
    view = _against_load(sweep, traces, yaxis=plots.axis("batches a second"))
    return PlotlyChart(
        "Throughput against load", view, "Below its capacity, a policy carries all that arrives."
    )


def _latency_against_load(sweep: list[Capacity], lines: list[dict[str, Any]]) -> PlotlyChart:
    traces: list[dict[str, Any]] = []
    for line, capacity in zip(lines, sweep, strict=True):
        means = plots.rounded([point.latency_mean for point in capacity.points])
        errors = plots.rounded([point.error or 0 for point in capacity.points])
        traces.append(line | {"y": means, "error_y": {"array": errors, **_WHISKERS}})
    bounds = plots.rounded([point.bound for point in sweep[0].points])
    traces.append({**_BOUND, "name": "processor-sharing bound", "y": bounds})
    drawn = [value for trace in traces for value in trace["y"] if value] or [1]
    up = plots.log_axis("mean latency in seconds", min(drawn), max(drawn))
    note = (
        "The bound, E[S] / (1 - load), is the mean if all batches shared the whole cluster equally; "
        "a good policy stays below it. A curve ends where its policy becomes unstable."
    )
    return PlotlyChart("Latency against load", _against_load(sweep, traces, yaxis=up, height=400), note)
