"""A simulator that drives the same controller, stations and policies as a real run."""

from repomine.simulation.engine import Run, Stalled, simulate
from repomine.simulation.reader import load
from repomine.simulation.scenario import Scenario

__all__ = ["Run", "Scenario", "Stalled", "load", "simulate"]
