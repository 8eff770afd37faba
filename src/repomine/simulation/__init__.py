"""A simulator that drives the same controller, stations and policies as a real run, and analyses of both."""

from repomine.simulation.analysis.capacity import sweep
from repomine.simulation.analysis.comparing import compare
from repomine.simulation.analysis.ledgers import ledger
from repomine.simulation.analysis.principles import latency, order, sharing
from repomine.simulation.analysis.schedules import Schedule, schedule
from repomine.simulation.engine.loop import Run, Stalled, simulate
from repomine.simulation.replay.recorded import RecordedRun, recorded
from repomine.simulation.scenarios.loading import load, resized
from repomine.simulation.scenarios.schema import Scenario

__all__ = [
    "RecordedRun",
    "Run",
    "Scenario",
    "Schedule",
    "Stalled",
    "compare",
    "latency",
    "ledger",
    "load",
    "order",
    "recorded",
    "resized",
    "schedule",
    "sharing",
    "simulate",
    "sweep",
]
