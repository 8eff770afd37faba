"""Many runs, on several processes if asked."""

import copy
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

from msgspec import Struct

from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.scheduling.metrics import SlotTime, Summary
from repomine.scheduling.policy import Policy, PolicyError
from repomine.simulation.analysis.schedules import Schedule, schedule
from repomine.simulation.engine.loop import simulate
from repomine.simulation.scenarios.schema import Scenario

MAX_SEEDS = 10_000
_WORTH_PROCESSES = 100_000
"""Fewer jobs than this are done before more processes have started."""


class Trial(NamedTuple):
    scenario: Scenario
    policy: str | Policy
    seed: int


class TrialResult(Struct):
    metrics: Summary
    given_up: int
    schedule: Schedule
    slot_time: SlotTime | None = None
    last_worker: str = ""


def by_label(policies: str | Sequence[str | Policy]) -> dict[str, str | Policy]:
    """The policies by their labels. One that cannot be made is refused before anything runs."""
    if isinstance(policies, str):
        policies = catalog.split(policies)
    chosen: dict[str, str | Policy] = {}
    for policy in policies:
        try:
            catalog.policy(policy)
        except PolicyError as error:
            raise UsageError(str(error)) from None
        label = catalog.label(policy)
        if label in chosen and chosen[label] != policy:
            label = f"{label} {len(chosen) + 1}"
        chosen[label] = policy
    if not chosen:
        raise UsageError("name at least one policy; `repomine policies` lists them")
    return chosen


def checked_seeds(count: int) -> range:
    if not 0 < count <= MAX_SEEDS:
        raise UsageError(f"the number of seeds must be from 1 to {MAX_SEEDS:,}, not {count}")
    return range(count)


def run_trials(trials: Sequence[Trial], processes: int = 1) -> list[TrialResult]:
    """In the order of the trials, and the same for any number of processes."""
    processes = min(processes, len(trials))
    jobs = sum(trial.scenario.job_count() for trial in trials)
    if processes < 2 or jobs < _WORTH_PROCESSES:
        return [_run_trial(trial) for trial in trials]
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        return list(pool.map(_run_trial, trials))


def _run_trial(trial: Trial) -> TrialResult:
    run = simulate(trial.scenario, copy.deepcopy(trial.policy), trial.seed)
    return TrialResult(
        metrics=run.metrics,
        given_up=run.given_up,
        schedule=schedule(run),
        slot_time=run.slot_time,
        last_worker=run.last_worker,
    )
