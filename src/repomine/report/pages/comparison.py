"""A simulation's page: the policies side by side, and the warehouse paper's three principles."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from repomine import formatting
from repomine.formatting import figure
from repomine.report import labels
from repomine.report.charts import colours, plots
from repomine.report.html.parts import (
    Chart,
    CommandLine,
    Figures,
    Finding,
    Page,
    Part,
    Section,
    Subject,
    TablePart,
    Text,
    View,
)
from repomine.simulation import tables
from repomine.simulation.findings import Capacity, Comparison, Latency, PolicyResult

_INTERVALS = "± is the 95% confidence interval."
_BOUND = {"mode": "lines", "line": {"color": colours.SLATE, "dash": "dash", "width": 1.5}}


def page(found: Comparison) -> Page:
    seeds = max((row.seeds for row in found.rows), default=0)
    sizes = {"Jobs": f"{found.jobs:,}", "Workers": f"{found.workers:,}", "Seeds": f"{seeds:,}"}
    if any(row.cluster for row in found.rows):
        del sizes["Workers"]
    side_by_side = [*_verdict(found), Figures(sizes), _ranking(found), _metrics(found.rows)]
    sections = [
        Section("Policies", [*side_by_side, *map(Text, found.notes)]),
        Section("Latency", list(_latencies(found))),
        Section("Capacity", list(_capacity(found)) if found.sweep else []),
    ]
    command = CommandLine(shlex.join(found.command), "The seeds are fixed, so this gives the same figures.")
    policies = formatting.clipped(", ".join(dict.fromkeys(row.policy for row in found.rows)), 300)
    subject = Subject(found.scenario or "Simulation", f"A simulation of {policies}", sections)
    return Page("simulation", subject, [Section("Reproduce the simulation", [command])] * bool(found.command))


def _style(place: int) -> dict[str, Any]:
    """A policy looks the same in every chart."""
    return {"color": colours.nth(place), "width": 2}


def _measure(found: Comparison) -> tuple[str, str]:
    return ("latency_mean", "Mean latency") if found.stream else ("makespan", "Time to finish")


def _fastest_first(found: Comparison) -> list[tuple[int, PolicyResult]]:
    """The stable policies, each with its place in the table."""
    key, _ = _measure(found)
    stable = [(place, row) for place, row in enumerate(found.rows) if getattr(row, key) is not None]
    return sorted(stable, key=lambda pair: getattr(pair[1], key))


def _verdict(found: Comparison) -> Iterator[Part]:
    (key, title), rows = _measure(found), [row for _, row in _fastest_first(found)]
    if rows:
        best, *others = rows
        least = getattr(best, key)
        time = formatting.duration(least)
        yield Figures(({"Fastest": best.label} if others else {}) | {title: time})
        how = f"has a mean latency of {time}" if found.stream else f"finishes in {time}"
        yield Finding(f"{best.label} {'is the fastest, and ' * bool(others)}{how}.")
        for role, row in zip(
            ("the second fastest", "the slowest"), others[:1] + others[1:][-1:], strict=False
        ):
            theirs, name = getattr(row, key), row.label + f", {role}," * (len(others) > 1)
            if theirs == least:
                yield Finding(f"{name} is exactly as fast.")
                continue
            saved = labels.percent(1 - least / theirs)
            text = f"{name} takes {formatting.duration(theirs)}, so {best.label} saves {saved} of that."
            unsure = theirs - least <= best.errors.get(key, 0) + row.errors.get(key, 0)
            yield Finding(text + " Their confidence intervals overlap, so this may be chance." * unsure)
        if best.bound and not found.stream:
            yield Finding(
                f"The lower bound is {formatting.duration(best.bound)}, "
                f"and {best.label} takes {least / best.bound:.2f} times that."
            )
    if lossy := [row.label for row in found.rows if row.given_up]:
        yield Finding(f"Jobs were given up under {labels.listed(lossy)}, so those times are for less work.")
    if unstable := [row.label for row in found.rows if getattr(row, key) is None]:
        yield Finding(f"The queue grows without end under {labels.listed(unstable, 10)}.")


def _ranking(found: Comparison) -> Chart:
    (key, title), shown = _measure(found), _fastest_first(found)
    if not shown:
        return Chart(title, None)
    unit, length = labels.time_unit(getattr(shown[-1][1], key))
    view = plots.bars(
        [(row.label, getattr(row, key) / length) for _, row in shown],
        unit,
        [colours.nth(place) for place, _ in shown],
    )
    errors = plots.rounded([row.errors.get(key, 0) / length for _, row in shown])
    view.traces[0] |= {
        "error_x": {"array": errors, "color": colours.SLATE, "thickness": 1, "width": 3},
        "textposition": "none",
    }
    view.layout["xaxis"] = plots.axis(unit)
    return Chart(title, view, "Shorter is better. Whiskers are 95% confidence intervals.")


def _table(title: str, columns: dict[str, list[str]], note: str) -> TablePart:
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return TablePart(title, list(filled), list(zip(*filled.values(), strict=True)), note, left=1)


def _metrics(rows: list[PolicyResult]) -> TablePart:
    def each(key: str, scale: float = 1) -> list[str]:
        return [figure(getattr(row, key) * scale, row.errors.get(key, 0) * scale) for row in rows]

    columns = {
        "policy": [row.label for row in rows],
        "time (s)": each("makespan"),
        "over the lower bound": [f"{row.makespan / row.bound:.2f}" if row.bound else "" for row in rows],
    }
    if any(row.cache_misses for row in rows):
        columns |= {"data fetched (MB)": each("bytes_fetched", 1e-6), "cache misses": each("cache_misses")}
    columns["slots busy (%)"] = each("utilisation", 100)
    if any(row.rent for row in rows):
        columns |= {"rent": each("rent"), "if released when done": each("cost")}
    if any(row.given_up for row in rows):
        columns["jobs given up"] = each("given_up")
    return _table("The policies side by side", columns, _INTERVALS)


def distributions(latencies: Mapping[str, Latency], one: str, many: str, note: str) -> list[Chart]:
    """The cumulative distributions overlaid, and the same with the tail magnified."""
    curves = [(place, name, it.curve) for place, (name, it) in enumerate(latencies.items()) if it.curve]
    if not curves:
        return []
    shortest, longest = min(curve[0][0] for *_, curve in curves), max(curve[-1][0] for *_, curve in curves)
    time, length = labels.time_unit(longest)
    title = f"latency in {time}"
    if shortest > 0 and any(it.p50 and 15 * it.p50 < longest for it in latencies.values()):
        across = plots.log_axis(title, shortest, longest)
    else:
        across = plots.axis(title, range=[0, 1.02 * longest / length])

    def view(tail: bool, down: dict[str, Any]) -> View:
        traces = [
            {
                "name": labels.wrapped(name),
                "x": plots.rounded([seconds / length for seconds, _ in [curve[0], *curve]]),
                "y": plots.rounded([abs(tail - share) for _, share in [(0, 0), *curve]]),
                "mode": "lines",
                "line": _style(place) | {"shape": "hv" if len(curve) < 90 else "linear"},
                "hovertemplate": "%{fullData.name}<br>%{x:,.3~r}: %{y:.3~p}<extra></extra>",
            }
            for place, name, curve in curves
        ]
        return View(traces, {"xaxis": across, "yaxis": down, "showlegend": len(latencies) > 1})

    whole = view(False, plots.axis(f"{many} done by then", tickformat=".0%", range=[0, 1.02]))
    tail = view(True, plots.axis(f"{many} that take longer", type="log", tickformat="~p", dtick=1))
    return [
        Chart(f"Latency of a {one}", whole, note, wide=False),
        Chart("The tail of that latency", tail, "The share is on a logarithmic scale.", wide=False),
    ]


def _latencies(found: Comparison) -> Iterator[Part]:
    rows = found.rows
    latencies = {row.label: found.latencies.get(row.label, Latency(stable=False, batches=0)) for row in rows}
    note = "Further left is better." + " Warm-up is left out." * found.stream
    yield from distributions(latencies, "batch", "batches", note)
    note = " Unstable: the queue still grew when the arrivals ended." * any(not row.stable for row in rows)
    yield _table("Latency in seconds", tables.latencies(rows, "policy"), _INTERVALS + note)
    if orders := [(str(order),) for order in found.orders[:1000]]:
        title = "Which distribution is smaller, beyond sampling error"
        yield TablePart(title, ["pair by pair"], orders, folded=len(orders) > 6)


def _capacity(found: Comparison) -> Iterator[Part]:
    sweep = found.sweep
    places = {row.policy: place for place, row in enumerate(found.rows)}
    lines = [
        {
            "name": labels.wrapped(one.policy),
            "mode": "lines+markers",
            "line": _style(places.get(one.policy, place)),
        }
        for place, one in enumerate(sweep)
    ]
    best = max(sweep, key=lambda one: one.throughput)
    carried = f"{'at least ' * (not best.reached)}{figure(best.throughput)} batches a second"
    if sum(not one.reached for one in sweep) > 1:
        keeping_up = labels.listed([one.policy for one in sweep if not one.reached], 10)
        yield Finding(f"{keeping_up} kept up with every load that was tried.")
    else:
        yield Finding(f"{best.policy} carries {'the most, ' * (len(sweep) > 1)}{carried}.")
    yield _against_load(sweep, lines)
    arriving = plots.rounded([point.arrival_rate for point in sweep[0].points])
    traces = [
        line | {"y": plots.rounded([point.throughput for point in one.points])}
        for line, one in zip(lines, sweep, strict=True)
    ]
    layout = {
        "xaxis": plots.axis("load"),
        "yaxis": plots.axis("batches a second"),
        "hovermode": "x unified",
        "showlegend": True,
    }
    view = View(
        [*traces, _BOUND | {"name": "arriving", "y": arriving}], layout, [p.load for p in sweep[0].points]
    )
    yield Chart("Throughput against load", view, "Below its capacity, a policy carries all that arrives.")
    yield _table("Capacity", tables.capacities(sweep, "policy"), "")


def _against_load(sweep: list[Capacity], lines: list[dict[str, Any]]) -> Chart:
    traces = [
        line
        | {"y": plots.rounded([point.latency_mean for point in one.points])}
        | {
            "error_y": {
                "array": plots.rounded([p.error or 0 for p in one.points]),
                "thickness": 1,
                "width": 3,
            }
        }
        for line, one in zip(lines, sweep, strict=True)
    ]
    bound: dict[str, Any] = {
        "name": "processor-sharing bound",
        "y": plots.rounded([p.bound for p in sweep[0].points]),
    }
    drawn = [value for trace in (*traces, bound) for value in trace["y"] if value] or [1]
    down = plots.log_axis("mean latency in seconds", min(drawn), max(drawn))
    layout = {
        "xaxis": plots.axis("load"),
        "yaxis": down,
        "hovermode": "x unified",
        "showlegend": True,
        "height": 400,
    }
    view = View([*traces, _BOUND | bound], layout, [point.load for point in sweep[0].points])
    note = (
        "The bound, E[S] / (1 - load), is the mean if all batches shared the whole cluster equally; "
        "a good policy stays below it. A curve ends where its policy becomes unstable."
    )
    return Chart("Latency against load", view, note)
