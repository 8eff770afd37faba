"""Reads trackers in the background. Each service has one thread, so a wait for one does not stop another."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

from repomine.errors import UsageError
from repomine.sources.forges.api import Api, ServiceError
from repomine.sources.forges.trackers.copies import Copy
from repomine.sources.forges.trackers.locating import Project
from repomine.sources.forges.trackers.updating import Advance, update
from repomine.sources.source import Wait

CANNOT = "cannot read the tracker"


@dataclass(eq=False)
class Reading:
    """The update of one copy."""

    name: str
    """The repository's."""
    copy: Copy
    limit: int | None = None
    """It pauses when it has stored so many."""
    count: int = 0
    total: int | None = None
    is_busy: bool = False
    is_paused: bool = False
    failure: str | None = None
    steps: Iterator[Wait | Advance] | None = None


_Orders = queue.SimpleQueue[tuple[Reading, Project] | None]
"""What a service's thread is to read. None ends it."""


class TrackerReader:
    """`tell` hears, in the service's thread, of each wait, each end (as None), and each error of our own."""

    def __init__(self, round: int, tell: Callable[[Reading, Wait | Exception | None], None]) -> None:
        self._round = round
        self._tell = tell
        self._orders: dict[str, _Orders] = {}
        self._stop = threading.Event()

    def read(self, reading: Reading, project: Project) -> None:
        """Start it, or go on after its pause."""
        service = project.service.api
        if service not in self._orders:
            self._orders[service] = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=[self._orders[service]], daemon=True).start()
        reading.is_busy = True
        reading.is_paused = False
        self._orders[service].put((reading, project))

    def stop(self) -> None:
        self._stop.set()
        for orders in self._orders.values():
            orders.put(None)

    def _serve(self, orders: _Orders) -> None:
        api = None
        refusal = None
        with ExitStack() as stack:
            for reading, project in iter(orders.get, None):
                if self._stop.is_set():
                    return
                own_error = None
                try:
                    if refusal:  # Asking again for each repository would only repeat its waits.
                        raise refusal
                    api = api or stack.enter_context(closing(Api(project.service, CANNOT)))
                    self._read(reading, project, api)
                except UsageError as error:
                    refusal = error if isinstance(error, ServiceError) else None
                    reading.failure = str(error)
                except (LookupError, TypeError, ValueError, AttributeError) as error:
                    assert api
                    cause = api.clean(f"{type(error).__name__}: {error}")
                    reading.failure = f"{CANNOT}: its answer is not as the API describes it ({cause})"
                except Exception as error:
                    own_error = error
                self._tell(reading, own_error)

    def _read(self, reading: Reading, project: Project, api: Api) -> None:
        copy = reading.copy
        if reading.steps is None:
            tracker = project.tracker(api, copy.subject, copy.place.parts)
            reading.steps = update(tracker, copy, self._round)
        for news in reading.steps:
            if isinstance(news, Wait):
                self._tell(reading, news)
                self._stop.wait(news.seconds)
            else:
                reading.count += news.stored
                reading.total = news.total
            reading.is_paused = reading.limit is not None and reading.count >= reading.limit
            if reading.is_paused or self._stop.is_set():
                return
