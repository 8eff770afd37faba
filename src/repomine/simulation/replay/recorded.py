"""A real run as a scenario, to ask what another policy or another cluster would have made of it.

Each job that ended becomes a row, with the seconds that it would have taken on a typical worker. Each worker
becomes a kind of its own, with its speed and its link as they are fitted to the run. A job that another one
created comes when that one ends, and not at the time at which it really came. Likewise, one that takes
rows in order comes when the jobs that feed it have ended.
"""

from math import inf, nan
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.metrics import Summary
from repomine.simulation.analysis.demand import Demand
from repomine.simulation.analysis.schedules import Schedule, assemble
from repomine.simulation.replay.fitted_links import FittedLinks
from repomine.simulation.replay.precedence import precedence
from repomine.simulation.replay.recording import RecordedJob, Recording, read_recordings
from repomine.simulation.replay.recutting import recut
from repomine.simulation.replay.speeds import Timing, speeds
from repomine.simulation.scenarios.loading import load
from repomine.simulation.scenarios.schema import JobRow, Network, Noise, Scenario, Workers
from repomine.simulation.scenarios.workload import listed

_NOISE = 0.05
"""No run repeats exactly. A little noise lets the seeds differ in the luck of their placements."""
_SHORTEST_JOB = 1e-6


class RecordedRun(Struct, kw_only=True):
    """A real run: what was measured, and a scenario with its jobs and workers."""

    policy: str
    metrics: Summary
    given_up: int
    schedule: Schedule
    scenario: Scenario
    notes: list[str]
    """What the scenario had to assume."""
    divisible: bool

    def divided(self, scenario: Scenario) -> Scenario:
        """A changed `scenario`, with its histories split as finely as a real run on its workers would."""
        if not self.divisible:
            return scenario
        jobs = recut(scenario.jobs, slots_before=self.scenario.slot_count(), slots_now=scenario.slot_count())
        return replace(scenario, jobs=jobs)


def recorded(run_dir: str | Path) -> RecordedRun:
    """Of a run that was run again after it had finished, take the time that did the most work."""
    recordings = read_recordings(Path(run_dir))
    recording = max(reversed(recordings), key=_seconds_worked)
    ended = [entry for entry in recording.jobs if entry.ended is not None]
    if not ended:
        raise UsageError(f"no job of the run in {run_dir} has ended, so there is nothing to replay")
    notes = []
    if len(recordings) > 1:
        notes.append(f"The folder holds {len(recordings)} runs; this is the one that did the most work.")
    unfinished = recording.unfinished()
    if unfinished:
        notes.append(f"The run has not ended; its {unfinished:,} open jobs are left out.")
    if recording.departures:
        notes.append("Workers left during the run; the replay keeps them to the end.")
    replica = _Replica(recording, ended)
    scenario = replica.scenario()
    return RecordedRun(
        policy=recording.policy,
        metrics=recording.timeline.metrics.summary(),
        given_up=len([entry for entry in ended if entry.failed]),
        schedule=_measured_schedule(recording, ended, scenario),
        scenario=scenario,
        notes=notes + replica.assumptions(),
        divisible=recording.divisible,
    )


def _seconds_worked(recording: Recording) -> float:
    return sum(entry.seconds for entry in recording.jobs)


def _measured_schedule(recording: Recording, ended: list[RecordedJob], scenario: Scenario) -> Schedule:
    """The scenario's rows are the ended jobs, in their order."""
    batches = {ended[job.id]: job.batch for _, job in listed(scenario)}
    service, work = Demand(scenario).batches()
    arrived = [inf] * len(work)
    completed = [0.0] * len(work)
    for entry, batch in batches.items():
        arrived[batch] = min(arrived[batch], entry.submitted)
        completed[batch] = max(completed[batch], entry.ended or 0.0)
    for entry in recording.jobs:
        if entry.ended is None and entry.parent in batches:
            completed[batches[entry.parent]] = nan
    return assemble(scenario, arrived, completed, service, work)


class _Replica:
    """Makes the scenario from a recording's ended jobs."""

    def __init__(self, recording: Recording, ended: list[RecordedJob]) -> None:
        self._recording = recording
        self._ended = ended
        self._speeds = _work_speeds(ended)
        self._links = FittedLinks(recording)
        self._resources = {entry.job.resource for entry in ended if entry.job.resource in self._links.sizes}
        """Those that a job needed, and whose size is known."""

    def scenario(self) -> Scenario:
        scenario = Scenario(
            workers=[self._worker(name) for name in sorted(self._recording.workers)],
            jobs=self._rows(),
            noise=Noise(sd=_NOISE),
            network=self._network(),
            sizes_known=self._most_sizes_were_known(),
            speeds_known=False,
            warmup=0.0,
        )
        return load(scenario)

    def assumptions(self) -> list[str]:
        notes = []
        if self._resources and not self._links.cloned:
            megabytes = self._links.typical_rate / 1e6
            notes.append(f"The run cloned nothing, so links are taken to carry {megabytes:g} MB a second.")
        if any(entry.job.resource is None for entry in self._ended):
            notes.append("Repositories that were read in place cost no fetch, on any worker.")
        return notes

    def _rows(self) -> list[JobRow]:
        rows: dict[RecordedJob, JobRow] = {}
        for place, (entry, earlier) in enumerate(precedence(self._ended).items()):
            job = entry.job
            parent = rows[earlier.parent] if earlier.parent else None
            row = JobRow(
                seconds=max(entry.seconds, _SHORTEST_JOB) * self._speeds.get(entry.worker, 1.0),
                task=job.task,
                at=0.0 if parent else entry.submitted,
                features=job.features,
                batch=parent.batch if parent else job.batch,
                name=str(place),
                after=tuple(str(rows[sibling].name) for sibling in earlier.siblings),
                parent=parent.name if parent else None,
                needs=job.needs,
            )
            # A job that could run on all of this run's workers may run on added ones too.
            if job.only_on and self._recording.workers.keys() - set(job.only_on):
                row.only_on = job.only_on
            if job.resource is not None and job.resource in self._resources:
                row.resource = job.resource
                row.bytes = self._links.sizes[job.resource]
                row.fetch_factor = self._links.fetch_factor(job.resource)
            rows[entry] = row
        return list(rows.values())

    def _worker(self, name: str) -> Workers:
        worker = self._recording.workers[name]
        usable_clones = [
            resource
            for resource in worker.cached
            if resource in self._resources and (name, resource) not in self._links.cloned
        ]
        return Workers(
            name=name,
            slots=worker.slots,
            lanes=worker.lanes,
            fetch_rate=self._links.fetch_rate(name),
            shared_link=self._links.shared,
            speed=self._speeds.get(name, 1.0),
            disk=worker.disk or None,
            price=worker.price,
            cached=usable_clones,
            refresh=self._links.refresh_seconds(name),
            has=worker.has,
            joins=self._recording.joins[name],
        )

    def _network(self) -> Network | None:
        if not self._recording.round_trips:
            return None
        quick_round_trip = float(np.quantile(self._recording.round_trips, 0.25))
        return Network(delay=quick_round_trip / 2)

    def _most_sizes_were_known(self) -> bool:
        first_jobs = [
            entry.job for entry in self._ended if entry.job.resource and not (entry.parent or entry.awaited)
        ]
        with_size = [job for job in first_jobs if job.size is not None]
        return len(with_size) > len(first_jobs) / 2


def _work_speeds(ended: list[RecordedJob]) -> dict[str, float]:
    estimator = Estimator()
    timings = []
    for entry in ended:
        if not entry.failed:
            task, amount = estimator.measure(entry.job)
            timings.append(
                Timing(entry.worker, task, repository=entry.job.batch, amount=amount, seconds=entry.seconds)
            )
    return speeds(timings)
