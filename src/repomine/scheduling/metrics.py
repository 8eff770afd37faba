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


class SlotTime(Struct, frozen=True):
    """How the average slot spent the run. The seconds add up to the makespan."""

    working: float
    fetching: float
    """Only where the worker has no lane to do it."""
    discarded: float
    """On copies that were cancelled."""
    waiting: float
    """For a clone or a job, before its worker's last job ended. Tries that failed count here too."""
    done: float
    """Idle after that."""
    absent: float
    """Before its worker joined, or after it left."""


class _Stay(Struct, gc=False):
    """One worker's time in the run. A worker that joins again has a second stay."""

    worker: Worker
    joined: float
    last_active: float
    left: float = float("inf")

    def seconds_present(self, end: float) -> float:
        return max(0.0, min(self.left, end) - self.joined)

    def seconds_needed(self, end: float) -> float:
        return min(self.seconds_present(end), self.last_active - self.joined)


class Metrics:
    """Give it every event, in order."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._end = 0.0
        self._bytes = 0.0
        self._misses = 0
        self._working = 0.0
        self._fetching = 0.0
        self._discarded = 0.0
        self.last_worker = ""
        """The one that finished the last job."""
        self._present: dict[str, _Stay] = {}
        self._stays: list[_Stay] = []

    def observe(self, event: ev.Event, now: float) -> None:
        # The simulator sends millions of these three, for which `match` is too slow.
        if type(event) is ev.Started:
            return
        if type(event) is ev.Finished or type(event) is ev.Cancelled:
            stay = self._present.get(event.worker)
            if stay:
                if event.seconds:
                    stay.last_active = now
                if type(event) is ev.Finished:
                    self._working += event.seconds
                    self._end = now
                    self.last_worker = event.worker
                else:
                    self._discarded += event.seconds
            return

        if self._start is None:
            self._start = self._end = now
        match event:
            case ev.Fetched() | ev.FetchFailed() if event.worker in self._present:
                stay = self._present[event.worker]
                stay.last_active = now
                self._bytes += event.transferred
                if isinstance(event, ev.Fetched) and event.miss:
                    self._misses += 1
                if not stay.worker.lanes:
                    self._fetching += event.seconds
            case ev.Grew():
                self._bytes += event.transferred
            case ev.Failed() if event.worker in self._present:
                self._present[event.worker].last_active = now
                self._end = now
            case ev.Joined():
                self.observe(ev.Left(event.worker.name), now)
                stay = _Stay(event.worker, joined=now, last_active=now)
                self._present[event.worker.name] = stay
                self._stays.append(stay)
            case ev.Left() if event.worker in self._present:
                self._present.pop(event.worker).left = now

    def summary(self) -> Summary:
        slot_seconds = 0.0
        cost = 0.0
        rent = 0.0
        for stay in self._stays:
            seconds_present = stay.seconds_present(self._end)
            slot_seconds += stay.worker.slots * seconds_present
            rent += stay.worker.price * seconds_present / 3600
            cost += stay.worker.price * stay.seconds_needed(self._end) / 3600
        busy_seconds = self._working + self._fetching + self._discarded
        return Summary(
            makespan=self._end - (self._start or 0.0),
            bytes_fetched=self._bytes,
            cache_misses=self._misses,
            utilisation=min(1.0, busy_seconds / slot_seconds) if slot_seconds else 0.0,
            cost=cost,
            rent=rent,
        )

    def slot_time(self) -> SlotTime:
        slots = sum({stay.worker.name: stay.worker.slots for stay in self._stays}.values()) or 1
        present = sum(stay.worker.slots * stay.seconds_present(self._end) for stay in self._stays)
        needed = sum(stay.worker.slots * stay.seconds_needed(self._end) for stay in self._stays)
        busy = self._working + self._fetching + self._discarded
        return SlotTime(
            working=self._working / slots,
            fetching=self._fetching / slots,
            discarded=self._discarded / slots,
            waiting=max(0.0, needed - busy) / slots,
            done=(present - needed) / slots,
            absent=max(0.0, self._end - (self._start or 0.0) - present / slots),
        )
