"""A simulator that drives the same controller, stations and policies as a real run, and analyses of both."""

from repomine.simulation.capacity import sweep
from repomine.simulation.comparison import compare
from repomine.simulation.engine import Run, Stalled, simulate
from repomine.simulation.ledgers import ledger
from repomine.simulation.principles import latency, order, sharing
from repomine.simulation.reader import load, resized
from repomine.simulation.replay import Recorded, recorded
from repomine.simulation.scenario import Scenario
from repomine.simulation.schedules import Schedule, schedule

__all__ = [
    "Recorded",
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
