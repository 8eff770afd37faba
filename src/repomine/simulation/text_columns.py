"""The tables that both the command and the report show, as columns of text. `first` heads the policies."""

from repomine.formatting import figure
from repomine.simulation.findings import Capacity, PolicyResult

Columns = dict[str, list[str]]


def latencies(rows: list[PolicyResult], first: str) -> Columns:
    return {
        first: [row.label for row in rows],
        "mean": [_mean_latency(row) for row in rows],
        "/ sharing bound": [_over_sharing_bound(row) for row in rows],
        "min": [figure(row.latency_min) for row in rows],
        "p50": [figure(row.latency_p50) for row in rows],
        "p95": [figure(row.latency_p95) for row in rows],
        "p99": [figure(row.latency_p99) for row in rows],
    }


def capacities(sweep: list[Capacity], first: str) -> Columns:
    return {
        first: [capacity.policy for capacity in sweep],
        "load": [_highest_load(capacity) for capacity in sweep],
        "batches a second": [figure(capacity.throughput) for capacity in sweep],
        "lost to redundancy": [_redundancy_cost(capacity) for capacity in sweep],
    }


def _mean_latency(row: PolicyResult) -> str:
    if not row.stable:
        return "unstable"
    return figure(row.latency_mean, row.errors.get("latency_mean"))


def _over_sharing_bound(row: PolicyResult) -> str:
    if not (row.latency_mean and row.sharing_bound):
        return ""
    return f"{row.latency_mean / row.sharing_bound:.2f}"


def _highest_load(capacity: Capacity) -> str:
    if capacity.reached:
        return f"{capacity.load:.2f}"
    return f"at least {capacity.load:.2f}"


def _redundancy_cost(capacity: Capacity) -> str:
    if capacity.redundancy_cost is None:
        return ""
    return f"{capacity.redundancy_cost:z.0%}"
