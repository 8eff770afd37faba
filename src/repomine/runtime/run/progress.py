"""What a user sees of a run: a live line on a terminal, and notices anywhere."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from repomine.formatting import duration, printable, size
from repomine.runtime.protocol import Notice
from repomine.runtime.run.inbox import Inbox
from repomine.scheduling import events as ev

if TYPE_CHECKING:
    import rich.progress

_REFRESH = 0.2


class Progress:
    """A `live` line would write over a debugger's prompt."""

    def __init__(self, quiet: bool, live: bool = True) -> None:
        self._quiet = quiet
        self._topics: set[str] = set()
        self._fetched = 0.0
        self._receiving: dict[tuple[str, str], float] = {}
        self._began = time.monotonic()
        self._shown = 0.0
        self._bar: rich.progress.Progress | None = None
        self._notebook = live and not quiet and hasattr(sys.stderr, "set_parent")
        """Jupyter's streams are no terminals, but do write over a line."""
        if live and not quiet and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.BarColumn(20),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                refresh_per_second=1 / _REFRESH,
            )
            self._task = self._bar.add_task("starting", total=1)
            self._bar.start()

    def say(self, text: str) -> None:
        if not self._quiet:
            print(printable(text).rstrip(), file=sys.stderr, flush=True)

    def observe(self, news: ev.Event | Notice) -> None:
        if isinstance(news, ev.Receiving):
            self._receiving[news.worker, news.resource] = news.received
        elif isinstance(news, ev.Fetched | ev.FetchFailed):
            self._receiving.pop((news.worker, news.resource), None)
            self._fetched += news.transferred
        elif isinstance(news, ev.Grew):
            self._fetched += news.transferred
        elif isinstance(news, Notice) and news.topic not in self._topics:
            self._topics.add(news.topic)
            self.say(news.text)

    def show(self, inbox: Inbox, workers: int, searching: bool, forecast: Callable[[], float | None]) -> None:
        now = time.monotonic()
        if not (self._bar or self._notebook) or now - self._shown < _REFRESH:
            return
        self._shown = now
        total = len(inbox.repos)
        or_more = "+" if searching else ""
        parts = [
            f"{total - len(inbox.pending):,}/{total:,}{or_more} repositories",
            f"{size(self._fetched + sum(self._receiving.values()))} fetched",
            f"{inbox.failures:,} failures",
        ]
        if workers > 1:
            parts.append(f"{workers} workers")
        unmined = sum(count / inbox.issued[repo] for repo, count in inbox.pending.items())
        share = 1 - unmined / max(total, 1)
        left = None if searching else forecast()
        spent = now - self._began
        if left is not None and spent + left > 2:
            parts.append(f"about {duration(max(1, round(left)))} left")
            share = spent / (spent + left)
        self._draw(share, "  ".join(parts))

    def writing(self) -> None:
        self._draw(0.999, "writing the tables")

    def _draw(self, share: float, text: str) -> None:
        if self._bar:
            self._bar.update(self._task, completed=share, description=text, refresh=True)
        elif self._notebook:
            print(f"\r{text:<90}\r", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._draw(1, "")
        if self._bar:
            self._bar.stop()
