"""Takes repositories into a run one at a time, for as long as more rows are wanted."""

import time
from collections.abc import Callable, Iterator, Mapping

from repomine.execution.output import Quota
from repomine.runtime.run.inbox import Inbox
from repomine.sources.source import Corpus, Gap, Source, Wait


class Sampling:
    """Stands in for `Searching`. Listed repositories come in the order of their rows, then those found."""

    def __init__(self, corpora: Mapping[int, Corpus], inbox: Inbox, quota: Quota) -> None:
        self.errors: dict[str, str] = {}
        self.gaps: list[Gap] = []
        self.active = True
        self._corpora = corpora
        self._inbox = inbox
        self._quota = quota
        self._sources: Iterator[tuple[int, Source]] | None = None

    @property
    def has_enough(self) -> bool:
        return self._quota.rows <= 0

    def collect(self, say: Callable[[str], None]) -> None:
        if self._sources is None:
            self._sources = self._each(say)
        while self.active and not (self.has_enough or self._inbox.open):
            found = next(self._sources, None)
            if found is None:
                self.active = False
            else:
                stage, source = found
                self._inbox.add(stage, source)

    def stop(self) -> None:
        self.active = False

    def _each(self, say: Callable[[str], None]) -> Iterator[tuple[int, Source]]:
        for root, corpus in self._corpora.items():
            yield from ((root, source) for source in sorted(corpus.sources, key=lambda source: source.name))
            for search in corpus.searches:
                for news in search.pages():
                    if isinstance(news, Wait):
                        say(f"Waiting {news.seconds:.0f} s to go on with the search: {news.reason}")
                        time.sleep(news.seconds)
                    else:
                        yield from ((root, source) for source in news.sources)
