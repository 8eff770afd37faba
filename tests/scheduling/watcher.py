"""Asks for the time left whenever the controller has decided, as a run's progress line does.

The tests and `benchmarks/lookahead.py` both judge the countdown with this.
"""

from typing import NamedTuple

from repomine.scheduling import catalog
from repomine.scheduling.countdown import Countdown
from repomine.scheduling.policies.combined import AddOn, Combined
from repomine.simulation import simulate


class Reading(NamedTuple):
    now: float
    forecast: float | None
    truth: float

    @property
    def progress(self):
        """The share of the run that is over."""
        return self.now / (self.now + self.truth)

    @property
    def ratio(self):
        return self.forecast / self.truth


class _Watcher(AddOn):
    def attach(self, controller):
        super().attach(controller)
        self.countdown = Countdown(controller)
        self.forecasts = {}

    def observe(self, event):
        self.countdown.observe(event)

    def decide(self):
        self.forecasts[self.controller.now] = self.countdown.seconds_left()


def watched(scenario, policy, seed=0):
    """A `Reading` for each decision of a simulated run."""
    watcher = _Watcher()
    run = simulate(scenario, Combined(catalog.policy(policy), watcher), seed)
    end = max(run.completed)
    return [Reading(now, forecast, truth=end - now) for now, forecast in watcher.forecasts.items()]
