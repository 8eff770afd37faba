"""Pages through searches beside the mining, and keeps each one's place in the ledger."""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from repomine.errors import UsageError
from repomine.runtime.run.inbox import Inbox
from repomine.runtime.run.ledger import Ledger
from repomine.sources.source import Gap, Search, SearchPage, Wait


class _SearchPlace(msgspec.Struct):
    round: int = 0
    cursor: str | None = None
    done: bool = False
    gaps: list[Gap] = []


class _DueSearch(NamedTuple):
    stage: int
    search: Search


class Searching:
    """One thread serves all searches, because the services ask for one request at a time."""

    has_enough = False

    def __init__(
        self, searches: Sequence[tuple[int, Search]], inbox: Inbox, ledger: Ledger, wake: Callable[[], None]
    ) -> None:
        self.errors: dict[str, str] = {}
        """The searches that broke off, with the reason."""
        self._inbox = inbox
        self._ledger = ledger
        self._wake = wake
        self._places: dict[str, _SearchPlace] = {}
        self._due: dict[str, _DueSearch] = {}
        self._news: queue.SimpleQueue[tuple[str, SearchPage | Wait | Exception]] = queue.SimpleQueue()
        self._stop = threading.Event()
        for stage, search in searches:
            name = f"search {stage} {search.spec}"
            place = msgspec.convert(ledger.get(name, {}), _SearchPlace)
            if place.round != inbox.round:
                place = _SearchPlace(inbox.round)
            self._places[name] = place
            inbox.add_known(ledger.found(name, inbox.round))
            if not place.done:
                self._due[name] = _DueSearch(stage, search)
        if self._due:
            threading.Thread(target=self._page, args=[dict(self._due)], daemon=True).start()

    @property
    def active(self) -> bool:
        return bool(self._due)

    @property
    def gaps(self) -> list[Gap]:
        return [gap for place in self._places.values() for gap in place.gaps]

    def stop(self) -> None:
        self._stop.set()

    def collect(self, say: Callable[[str], None]) -> None:
        """Put what has been found into the inbox."""
        while not self._news.empty():
            name, news = self._news.get()
            if isinstance(news, Wait):
                say(
                    f"Waiting {news.seconds:.0f} s to go on with {self._due[name].search.spec}: {news.reason}"
                )
            elif isinstance(news, SearchPage):
                self._take_page(name, news, say)
            else:
                self._break_off(name, news)

    def _take_page(self, name: str, page: SearchPage, say: Callable[[str], None]) -> None:
        found = [self._inbox.add(self._due[name].stage, source) for source in page.sources]
        self._ledger.note_found(name, found, self._inbox.round)
        place = self._places[name]
        place.cursor = page.cursor
        place.done = page.cursor is None
        place.gaps += page.gaps
        self._ledger.set(name, place)
        for gap in page.gaps:
            say(f"{gap.search} misses some repositories: {gap.reason}")
        if place.done:
            del self._due[name]

    def _break_off(self, name: str, error: Exception) -> None:
        """The run goes on with what the search found in any round, unless it then has nothing to mine."""
        found_earlier = self._ledger.found(name, 0)
        if not isinstance(error, UsageError) or not (found_earlier or self._inbox.repos):
            raise error
        self._inbox.add_known(found_earlier)
        search = self._due.pop(name).search
        self.errors[search.spec] = str(error)

    def _page(self, searches: dict[str, _DueSearch]) -> None:
        for name, due in searches.items():
            try:
                for news in due.search.pages(self._places[name].cursor):
                    self._news.put((name, news))
                    self._wake()
                    if self._stop.wait(news.seconds if isinstance(news, Wait) else 0):
                        return
            except Exception as error:
                self._news.put((name, error))
                self._wake()
