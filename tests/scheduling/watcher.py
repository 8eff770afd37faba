"""Asks for the time left whenever the controller has decided, as a run's progress line does."""

from repomine.scheduling import catalog
from repomine.scheduling.countdown import Countdown
from repomine.scheduling.policies.combined import AddOn, Combined
from repomine.simulation import simulate


class _Watcher(AddOn):
    def attach(self, controller):
        super().attach(controller)
        self.countdown, self.answers = Countdown(controller), {}
        self.observe = self.countdown.observe

    def decide(self):
        self.answers[self.controller.now] = self.countdown.seconds_left()


def watched(scenario, policy, seed=0):
    """The time, the forecast and the truth at each decision."""
    watcher = _Watcher()
    end = max(simulate(scenario, Combined(catalog.policy(policy), watcher), seed).completed)
    return [(now, left, end - now) for now, left in watcher.answers.items()]
