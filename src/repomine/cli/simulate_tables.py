"""A comparison of policies as text."""

from collections.abc import Sequence
from math import floor, log10

from rich.filesize import decimal

from repomine.plural import count
from repomine.simulation.findings import Capacity, Comparison, Row


def show(found: Comparison, latencies: bool) -> None:
    seeds = found.rows[-1].seeds
    print(
        f"{found.scenario}: {found.jobs:,} jobs, {count(seeds, 'seed')}"
        + ("" if found.rows[-1].cluster else f", {count(found.workers, 'worker')}")
        + ". Times are in seconds; ± is the 95% confidence interval."
    )
    _metrics(found.rows)
    if found.stream or latencies:
        _latencies(found)
    if found.sweep:
        _sweep(found.sweep)
    if found.notes:
        print("", *found.notes, sep="\n")


def _metrics(rows: list[Row]) -> None:
    columns = {
        "policy": [row.label for row in rows],
        "time": [_figure(row.makespan, row.errors.get("makespan")) for row in rows],
        "/ bound": [f"{row.makespan / row.bound:.2f}" if row.bound else "" for row in rows],
        "data": [_bytes(row.bytes_fetched, row.errors.get("bytes_fetched")) for row in rows],
        "cache misses": [_plain(row.cache_misses, row.errors.get("cache_misses"), 1) for row in rows],
        "usage %": [_plain(100 * row.utilisation, 100 * row.errors.get("utilisation", 0), 1) for row in rows],
    }
    if not any(row.cache_misses for row in rows):
        del columns["data"], columns["cache misses"]
    if any(row.rent for row in rows):
        columns["rent"] = [_figure(row.rent or None, row.errors.get("rent")) for row in rows]
        columns["if released when done"] = [_figure(row.cost or None, row.errors.get("cost")) for row in rows]
    if any(row.given_up for row in rows):
        columns["jobs given up"] = [_plain(row.given_up, None, 1) for row in rows]
    _table(columns)


def _latencies(found: Comparison) -> None:
    rows = found.rows
    _table(
        {
            "latency of a batch": [row.label for row in rows],
            "mean": [
                _figure(r.latency_mean, r.errors.get("latency_mean")) if r.stable else "unstable"
                for r in rows
            ],
            "/ sharing bound": [
                f"{r.latency_mean / r.sharing_bound:.2f}" if r.latency_mean and r.sharing_bound else ""
                for r in rows
            ],
            "min": [_figure(row.latency_min) for row in rows],
            "p50": [_figure(row.latency_p50) for row in rows],
            "p95": [_figure(row.latency_p95) for row in rows],
            "p99": [_figure(row.latency_p99) for row in rows],
        }
    )
    print()
    if not all(row.stable for row in rows):
        print("Unstable: the queue was still growing when the arrivals ended, so there is no mean to give.")
    if bound := rows[-1].sharing_bound:
        print(f"The processor-sharing bound E[S] / (1 - load) is {_figure(bound)}.")
    means = {row.label: row.latency_mean for row in rows if row.latency_mean is not None}
    best = min(means, key=means.__getitem__, default=None)
    for order in found.orders:
        if best in (order.first, order.second) and order.verdict != "unstable":
            print(f"{order}.")


def _sweep(sweep: list[Capacity]) -> None:
    points = sweep[0].points
    columns = {"load": [f"{p.load:g}" for p in points], "sharing bound": [_figure(p.bound) for p in points]}
    for one in sweep:
        columns[one.policy] = [
            _figure(p.latency_mean, p.error) if p.stable else "unstable" for p in one.points
        ]
    _table(columns, "Mean latency")
    columns = {"load": columns["load"], "arriving": [_figure(point.arrival_rate) for point in points]}
    _table(
        columns | {one.policy: [_figure(p.throughput) for p in one.points] for one in sweep},
        "Batches a second",
    )
    _table(
        {
            "capacity": [one.policy for one in sweep],
            "load": [f"{'' if one.reached else 'at least '}{one.load:.2f}" for one in sweep],
            "batches a second": [_figure(one.throughput) for one in sweep],
            "lost to redundancy": [
                "" if o.redundancy_cost is None else f"{o.redundancy_cost:z.0%}" for o in sweep
            ],
        }
    )


def _table(columns: dict[str, list[str]], title: str = "") -> None:
    """The first column is set left. An empty one is left out."""
    filled = [[name, *_aligned(cells)] for name, cells in columns.items() if any(cells)]
    widths = [max(map(len, cells)) for cells in filled]
    print(f"\n{title}" if title else "")
    for first, *rest in zip(*filled, strict=True):
        print("   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def _aligned(cells: Sequence[str]) -> list[str]:
    """With each ± under the other."""
    parts = [cell.partition(" ±") for cell in cells]
    width = max(len(sign + error) for _, sign, error in parts)
    return [value + (sign + error).ljust(width * (value != "unstable")) for value, sign, error in parts]


def _figure(value: float | None, error: float | None = None) -> str:
    """To three significant digits, and never fewer than the whole part has."""
    if value is None:
        return ""
    digits = max(0, 2 - floor(log10(value))) if value > 0 else 0
    return f"{value:.2e}" if digits > 6 else _plain(value, error, digits)


def _plain(value: float, error: float | None, digits: int) -> str:
    return f"{value:,.{digits}f}" + (f" ± {error:,.{digits}f}" if error else "")


def _bytes(value: float, error: float | None) -> str:
    return decimal(round(value)) + (f" ± {error / value:.1%}" if error else "") if value else "0"
