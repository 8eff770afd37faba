"""A comparison of policies as text."""

import textwrap
from collections.abc import Sequence

from repomine.formatting import count, figure, printable, size
from repomine.simulation import explanation, text_columns
from repomine.simulation.findings import Capacity, Comparison, Point, PolicyResult

_WIDTH = 110


def show(comparison: Comparison, latencies: bool) -> None:
    print(_headline(comparison))
    _print_words(comparison)
    _print_metrics(comparison.rows)
    if comparison.stream or latencies:
        _print_latencies(comparison)
    if comparison.sweep:
        _print_sweep(comparison.sweep)
    if comparison.notes:
        print()
        for note in comparison.notes:
            print(note)


def _headline(comparison: Comparison) -> str:
    simulated = comparison.rows[-1]  # The first row may be a real run.
    facts = [f"{comparison.jobs:,} jobs", count(simulated.seeds, "seed")]
    if not simulated.cluster:
        facts.append(count(comparison.workers, "worker"))
    legend = "Times are in seconds; ± is the 95% confidence interval."
    return f"{comparison.scenario}: {', '.join(facts)}. {legend}"


def _print_words(comparison: Comparison) -> None:
    policies = [f"{policy}: {text}" for policy, text in comparison.policies.items() if text]
    for paragraphs, indent in (
        ([comparison.about], ""),
        (policies, "    "),
        (explanation.reasons(comparison), ""),
    ):
        if any(paragraphs):
            print()
        for paragraph in paragraphs:
            print(textwrap.fill(printable(paragraph), _WIDTH, subsequent_indent=indent))


def _print_metrics(rows: list[PolicyResult]) -> None:
    columns = {
        "policy": [row.label for row in rows],
        "time": [figure(row.makespan, row.errors.get("makespan")) for row in rows],
        "/ bound": [f"{row.makespan / row.bound:.2f}" if row.bound else "" for row in rows],
    }
    if any(row.cache_misses for row in rows):
        columns["data"] = [_bytes(row.bytes_fetched, row.errors.get("bytes_fetched")) for row in rows]
        columns["cache misses"] = [_tenths(row.cache_misses, row.errors.get("cache_misses")) for row in rows]
    columns["usage %"] = [
        _tenths(100 * row.utilisation, 100 * row.errors.get("utilisation", 0)) for row in rows
    ]
    if any(row.rent for row in rows):
        columns["rent"] = [figure(row.rent or None, row.errors.get("rent")) for row in rows]
        columns["if released when done"] = [figure(row.cost or None, row.errors.get("cost")) for row in rows]
    if any(row.given_up for row in rows):
        columns["jobs given up"] = [_tenths(row.given_up) for row in rows]
    _print_table(columns)


def _print_latencies(comparison: Comparison) -> None:
    rows = comparison.rows
    _print_table(text_columns.latencies(rows, "latency of a batch"))
    print()
    if not all(row.stable for row in rows):
        print("Unstable: the queue was still growing when the arrivals ended, so there is no mean to give.")
    bound = rows[-1].sharing_bound
    if bound:
        print(f"The processor-sharing bound E[S] / (1 - load) is {figure(bound)}.")
    means = {row.label: row.latency_mean for row in rows if row.latency_mean is not None}
    best = min(means, key=lambda label: means[label], default=None)
    for order in comparison.orders:
        if best in (order.first, order.second) and order.verdict != "unstable":
            print(f"{order}.")


def _print_sweep(sweep: list[Capacity]) -> None:
    points = sweep[0].points  # Every policy met the same loads and arrivals.
    loads = [f"{point.load:g}" for point in points]
    latencies = {"load": loads, "sharing bound": [figure(point.bound) for point in points]}
    throughputs = {"load": loads, "arriving": [figure(point.arrival_rate) for point in points]}
    for capacity in sweep:
        latencies[capacity.policy] = [_mean_latency(point) for point in capacity.points]
        throughputs[capacity.policy] = [figure(point.throughput) for point in capacity.points]
    _print_table(latencies, "Mean latency")
    _print_table(throughputs, "Batches a second")
    _print_table(text_columns.capacities(sweep, "capacity"))


def _print_table(columns: text_columns.Columns, title: str = "") -> None:
    """The first column is set left. An empty one is left out."""
    filled = [[heading, *_aligned(cells)] for heading, cells in columns.items() if any(cells)]
    first_width, *other_widths = [max(map(len, cells)) for cells in filled]
    print()
    if title:
        print(title)
    for first, *others in zip(*filled, strict=True):
        padded = [cell.rjust(width) for cell, width in zip(others, other_widths, strict=True)]
        print("   ".join([first.ljust(first_width), *padded]).rstrip())


def _aligned(cells: Sequence[str]) -> list[str]:
    """With each ± under the other."""
    parts = [cell.partition(" ±") for cell in cells]
    error_width = max(len(sign + error) for _, sign, error in parts)
    aligned = []
    for value, sign, error in parts:
        if value == "unstable":
            aligned.append(value)
        else:
            aligned.append(value + (sign + error).ljust(error_width))
    return aligned


def _mean_latency(point: Point) -> str:
    return figure(point.latency_mean, point.error) if point.stable else "unstable"


def _tenths(value: float, error: float | None = None) -> str:
    if error:
        return f"{value:,.1f} ± {error:,.1f}"
    return f"{value:,.1f}"


def _bytes(value: float, error: float | None) -> str:
    if not value:
        return "0"
    if error:
        return f"{size(value)} ± {error / value:.1%}"
    return size(value)
