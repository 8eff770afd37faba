"""The four metrics of a run, real or simulated, and its price, from the controller's events."""

from msgspec import Struct

from repomine.scheduling import events as ev
from repomine.scheduling.model import Worker


class Summary(Struct, frozen=True):
    makespan: float
    """Seconds from the first event to the end of the last job."""
    bytes_fetched: float
    cache_misses: int
    utilisation: float
    """The share of the slots' time that went into finished or cancelled work, or into a slot's own fetch."""
    cost: float
    """The price when each worker is paid until its own last job or fetch ends."""
    rent: float
    """The price when each worker is paid for as long as it is there."""


class _Stay(Struct, gc=False):
    worker: Worker
    joined: float
    active: float
    left: float = float("inf")


class Metrics:
    """Give it every event, in order."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._end = 0.0
        self._bytes = 0.0
        self._misses = 0
        self._busy = 0.0
        self._present: dict[str, _Stay] = {}
        self._stays: list[_Stay] = []

    def observe(self, event: ev.Event, now: float) -> None:
        if type(event) is ev.Started:
            return
        if type(event) is ev.Finished or type(event) is ev.Cancelled:
            if stay := self._present.get(event.worker):
                self._busy += event.seconds
                if event.seconds:
                    stay.active = now
                if type(event) is ev.Finished:
                    self._end = now
            return
        if self._start is None:
            self._start = self._end = now
        match event:
            case ev.Fetched() | ev.FetchFailed() if stay := self._present.get(event.worker):
                self._bytes += event.transferred
                self._misses += isinstance(event, ev.Fetched) and event.miss
                stay.active = now
                if not stay.worker.lanes:
                    self._busy += event.seconds
            case ev.Grew():
                self._bytes += event.transferred
            case ev.Failed() if stay := self._present.get(event.worker):
                self._end = stay.active = now
            case ev.Joined():
                self.observe(ev.Left(event.worker.name), now)
                stay = self._present[event.worker.name] = _Stay(event.worker, now, now)
                self._stays.append(stay)
            case ev.Left() if stay := self._present.pop(event.worker, None):
                stay.left = now

    def summary(self) -> Summary:
        offered = cost = rent = 0.0
        for stay in self._stays:
            seconds = max(0.0, min(stay.left, self._end) - stay.joined)
            offered += stay.worker.slots * seconds
            rent += stay.worker.price * seconds / 3600
            cost += stay.worker.price * min(seconds, stay.active - stay.joined) / 3600
        utilisation = min(1.0, self._busy / offered) if offered else 0.0
        return Summary(self._end - (self._start or 0.0), self._bytes, self._misses, utilisation, cost, rent)
