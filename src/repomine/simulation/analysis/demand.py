"""What a list of jobs asks of its cluster, whatever the policy: a least makespan, and service times.

A job is a row of *amounts*, and a kind of worker is a row of *paces*, which are its seconds for one unit of
each amount. The job's time there, at mean speed, is the product of the two rows. Their columns are

    1 (for a fixed time)   seconds   bytes   each feature...   the bytes to fetch

so all columns but the last are work.

The least makespan is the larger of two bounds. One is the longest chain of jobs, each on the worker that
suits it best. The other, the *volume*, is the time that the cluster needs if jobs can be divided at will.
That is a linear program, and we work on its dual. Put any price on each kind's slots and lanes: the jobs
cost at least their cheapest offers, and the cluster earns at most all its prices each second, so the ratio
of the two is a bound. The search raises the prices of what is overused, and keeps the best bound it meets.
"""

import graphlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from repomine.simulation.scenarios.schema import JobRow, Scenario, Workers
from repomine.simulation.scenarios.workload import listed, predecessors

Floats = NDArray[np.float64]

_WORK = slice(None, -1)
_FETCH = -1
"""The columns of amounts and of paces."""

_EFFORT = 100_000_000
"""How many (job, kind of worker) costs the search for a bound may work out. Less only weakens the bound."""
_MAX_STEPS = 600
_CLOSE_ENOUGH = 1.001
_CHUNK = 1_000_000
"""How many such costs are in memory at once."""
_NOT_ZERO = 1e-300


class Demand:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._jobs = [job for _, job in listed(scenario)]
        self._kinds = [kind for kind in scenario.workers if kind.count]
        self._features = sorted({feature for kind in self._kinds for feature in kind.work} - {"seconds"})
        self._slots = np.array([kind.count * kind.slots for kind in self._kinds], dtype=float)
        self._paces: Floats = np.array([self._paces_of(kind) for kind in self._kinds]) / scenario.mean_noise()
        cached = {resource for kind in self._kinds for resource in kind.cached}
        self._amounts = np.array([self._amounts_of(row, cached) for row in scenario.jobs])
        """Each job bears the whole fetch of its resource."""
        self._shared_amounts = self._with_shared_fetches()

    def bound(self) -> float:
        """No policy ends sooner at mean speed, even if it knows everything."""
        paces = self._best_paces()
        work = _quickest(self._amounts[:, _WORK], paces[:, _WORK])
        fetch_and_work = _quickest(self._amounts, paces)
        arrivals = [row.at if row.parent is None else 0.0 for row in self._scenario.jobs]
        ends_alone = np.maximum(work + arrivals, fetch_and_work)
        longest_chain = float(self._chained(ends_alone, work).max())
        return max(self.volume(), longest_chain)

    def volume(self) -> float:
        """The seconds that the whole cluster needs if jobs can be divided at will."""
        amounts, repeats = np.unique(self._shared_amounts, axis=0, return_counts=True)
        amounts *= repeats[:, None]
        paces = self._best_paces()
        seconds_alone = paces @ amounts.sum(axis=0)
        if not seconds_alone.all():
            return 0.0

        # Capacities, prices and uses have an entry for each kind's slots, and then one for each kind's lanes.
        kinds = len(self._kinds)
        lanes = np.array([self._effective_lanes(kind) for kind in self._kinds], dtype=float)
        capacity = np.concatenate([self._slots, np.maximum(lanes, _NOT_ZERO)])
        slot_entries = np.arange(kinds)
        fetch_entries = np.where(lanes > 0, slot_entries + kinds, slot_entries)
        prices = np.concatenate([1 / seconds_alone, np.where(lanes > 0, 1 / seconds_alone, 0.0)])

        best = 0.0
        affordable_steps = 1 + _EFFORT // (len(amounts) * (kinds + 20))
        for step in range(min(_MAX_STEPS, affordable_steps)):
            prices /= prices @ capacity  # The cluster now earns 1 each second, so a cost is a time.
            used = _use_at_cheapest(amounts, paces, prices, fetch_entries)
            cost = float(prices @ used)
            best = max(best, cost)
            # This placement could really be done in the longest of these times, so no bound exceeds that.
            busy_seconds = used / capacity
            if not cost or busy_seconds.max() < _CLOSE_ENOUGH * best:
                break
            overuse = np.minimum(busy_seconds / cost - 1, 1)
            prices *= np.exp(overuse * 0.5 * 0.99**step)  # Ever smaller steps let the prices settle.
        return best

    def batches(self) -> tuple[Floats, Floats]:
        """Each batch's seconds alone on an average worker's slots, and its seconds of the whole cluster."""
        # Each kind counts in the average by how fast it would get through all the jobs.
        rates = self._slots / np.maximum(self._paces @ self._shared_amounts.sum(axis=0), _NOT_ZERO)
        average_paces = rates / rates.sum() @ self._paces
        seconds = self._shared_amounts @ average_paces
        batch_of_job = np.zeros(len(seconds), dtype=int)
        batch_of_job[[job.id for job in self._jobs]] = [job.batch for job in self._jobs]
        work = np.bincount(batch_of_job, weights=seconds)
        # Alone, a batch takes as long as its work on all slots, or as its longest chain.
        service = work / self._slots.sum()
        np.maximum.at(service, batch_of_job, self._chained(seconds, seconds))
        if self._scenario.is_stream():  # Its load is measured against the best use of unequal workers.
            return service, work * self.volume() / max(work.sum(), _NOT_ZERO)
        return service, work / self._slots.sum()

    def _amounts_of(self, row: JobRow, cached: set[str]) -> tuple[float, ...]:
        features = row.features or {}
        feature_amounts = [features.get(feature, 0.0) for feature in self._features]
        needs_fetch = row.resource is not None and row.resource not in cached
        to_fetch = row.bytes * row.fetch_factor if needs_fetch else 0.0
        return (1.0, row.seconds, row.bytes, *feature_amounts, to_fetch)

    def _paces_of(self, kind: Workers) -> list[float]:
        fixed = kind.work.get("seconds", 0.0)
        per_byte = 1 / kind.work_rate if kind.work_rate else 0.0
        per_feature = [kind.work.get(feature, 0.0) for feature in self._features]
        work_paces = [pace / kind.speed for pace in (fixed, 1.0, per_byte, *per_feature)]
        per_fetched_byte = 1 / kind.fetch_rate if kind.fetch_rate else 0.0
        return [*work_paces, per_fetched_byte]

    def _with_shared_fetches(self) -> Floats:
        """The amounts if each job bears a part of its resource's fetch, in proportion to its work."""
        numbers: dict[str | None, int] = {}
        resources = np.array([numbers.setdefault(row.resource, len(numbers)) for row in self._scenario.jobs])
        work = self._amounts[:, _WORK] @ self._paces[:, _WORK].mean(axis=0) + 1e-12
        work_on_resource = np.bincount(resources, weights=work)
        amounts = self._amounts.copy()
        amounts[:, _FETCH] *= work / work_on_resource[resources]
        return amounts

    def _effective_lanes(self, kind: Workers) -> int:
        """Of all workers of this kind. Lanes that share a link carry no more than one."""
        lanes = self._scenario.lanes(kind)
        if kind.shared_link:
            lanes = min(lanes, 1)
        return lanes * kind.count

    def _best_paces(self) -> Floats:
        """With each worker at the best that its drift ever makes it."""
        paces = self._paces.copy()
        for own_paces, kind in zip(paces, self._kinds, strict=True):
            own_paces[_WORK] /= max([1.0, *(step.work for step in kind.drift)])
            own_paces[_FETCH] /= max([1.0, *(step.fetch for step in kind.drift)])
        return paces

    def _chained(self, ends_alone: Floats, seconds: Floats) -> Floats:
        """When each job ends if it waits for its predecessors, but never for a slot."""
        ends = ends_alone.copy()
        awaited = {job.id: predecessors(job) for job in self._jobs if job.after or job.parent is not None}
        for job_id in graphlib.TopologicalSorter(awaited).static_order():
            if job_id in awaited:
                start = max(ends[other] for other in awaited[job_id])
                ends[job_id] = max(ends[job_id], start + seconds[job_id])
        return ends


def _use_at_cheapest(
    amounts: Floats, paces: Floats, prices: Floats, fetch_entries: NDArray[np.int_]
) -> Floats:
    """The seconds for which each kind's slots and lanes are used, if every job takes its cheapest offer."""
    kinds = len(paces)
    work_offers = paces[:, _WORK] * prices[:kinds, None]
    fetch_offers = paces[:, _FETCH] * prices[fetch_entries]
    offers = np.column_stack([work_offers, fetch_offers])
    used = np.zeros(len(prices))
    for chunk in _chunks(amounts, kinds):
        takers = (chunk @ offers.T).argmin(axis=1)
        seconds = chunk * paces[takers]
        used += np.bincount(takers, weights=seconds[:, _WORK].sum(axis=1), minlength=len(used))
        used += np.bincount(fetch_entries[takers], weights=seconds[:, _FETCH], minlength=len(used))
    return used


def _quickest(amounts: Floats, paces: Floats) -> Floats:
    """Each job's seconds on the kind of worker that suits it best."""
    parts: list[Floats] = [(chunk @ paces.T).min(axis=1) for chunk in _chunks(amounts, len(paces))]
    return np.concatenate(parts)


def _chunks(amounts: Floats, kinds: int) -> Iterator[Floats]:
    length = max(1, _CHUNK // kinds)
    for start in range(0, len(amounts), length):
        yield amounts[start : start + length]
