"""Noticing that a worker has slowed down, before the estimator can.

The estimator learns from what has ended, and wants several surprises in a row. A short run has no time for
that. But a fetch tells its progress, so a drop of the link's rate shows within seconds. What throttles a link
often throttles the whole machine, so from then on the worker's jobs are in *doubt* by the same factor, until
one of them ends on time. A doubt changes no plan: it only lets an idle worker start a second copy.
"""

from typing import NamedTuple

from repomine.scheduling import events as ev
from repomine.scheduling.controller import Member
from repomine.scheduling.estimators import Estimator
from repomine.scheduling.estimators.estimator import FETCH

DROP = 1.8
"""A link that is slower than before by this factor has changed. Less is noise."""
STRETCH = 1.2
"""A rate is measured anew once the fetch has lasted so many times as long as at the last measurement."""


class _Measured(NamedTuple):
    """A fetch under way, as of the last measurement of its rate."""

    seconds: float
    received: float
    rate: float
    usual_rate: float


class Slowdown:
    """Of one worker. It must see each event before the estimator has learned from it."""

    def __init__(self, member: Member, estimator: Estimator) -> None:
        self._member = member
        self._estimator = estimator
        self._fetches: dict[str, _Measured] = {}
        self.doubt = 1.0
        """How many times longer than estimated the worker's jobs may take."""

    def rate(self, resource: str) -> float:
        """The bytes a second that a fetch has lately received, or 0 if it has not told."""
        fetch = self._fetches.get(resource)
        return fetch.rate if fetch else 0.0

    def observe(self, event: ev.Event) -> None:
        if isinstance(event, ev.Receiving):
            self._measure(event.resource, event.received, event.seconds)
        elif isinstance(event, ev.Fetched | ev.FetchFailed):
            self._fetches.pop(event.resource, None)
        elif isinstance(event, ev.Finished) and self.doubt > 1 and event.job in self._member.jobs:
            job = event.part_of(self._member.jobs[event.job])
            lateness = event.seconds / self._estimator.work_time(event.worker, job)
            self.doubt = max(1.0, min(self.doubt, lateness))

    def _measure(self, resource: str, received: float, seconds: float) -> None:
        last = self._fetches.get(resource) or _Measured(0.0, 0.0, 0.0, self._known_rate(received))
        if seconds <= last.seconds * STRETCH or received <= last.received:
            return
        rate = (received - last.received) / (seconds - last.seconds)
        self._fetches[resource] = _Measured(seconds, received, rate, usual_rate=last.usual_rate or rate)
        if last.usual_rate > DROP * rate:
            self.doubt = last.usual_rate / rate

    def _known_rate(self, size: float) -> float:
        name = self._member.name
        if self._estimator.experience(name) or self._member.info.fetch_rate:
            return size / self._estimator.predict(name, FETCH, size)
        return 0.0
