"""What each release brought, and which release first shipped each commit."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import repomine as rm

from .series import ReleaseSeries, main_series, series_of

RECENT = timedelta(days=730)


class Brought(NamedTuple):
    release: rm.Release
    previous: str | None
    commits: Iterable[str]


class VersionPlace(NamedTuple):
    """A release's place among the versions."""

    series: str
    version: str
    prerelease: bool
    main_series: bool
    version_order: int
    recent: bool


class VersionedTags:
    """The releases among a repository's tags. `series` names the main series, if the user has chosen it."""

    def __init__(self, repo: rm.Repo, tagged: rm.TaggedHistory, series: str | None) -> None:
        self._tagged = tagged
        self._tags = tagged.releases()
        self._all_series = series_of(self._tags, repo.name.rpartition("/")[2].removesuffix(".git"))
        self._recent: datetime | None = tagged.end - RECENT if tagged.end else None
        self.main: ReleaseSeries | None = None
        if series is not None:
            self.main = next((known for known in self._all_series if known.is_called(series)), None)
        elif self._recent:
            self.main = main_series(self._all_series, self._recent)

    @property
    def series_names(self) -> list[str]:
        return sorted(series.name for series in self._all_series)

    def shipping(self) -> list[rm.Release]:
        """The releases that count as shipping a commit, each with those that it was the first to hold."""
        return self._tagged.releases([tag.tag.tag for tag in self.main.stable]) if self.main else []

    def releases(self) -> Iterable[tuple[Brought, VersionPlace]]:
        """In the order of their release. Each brought what it has and its previous one lacks."""
        places = {}
        previous: dict[str, str | None] = {}
        for series in self._all_series:
            previous |= series.previous_tags()
            for order, tag in enumerate(series.tags, 1):
                places[tag.tag.tag] = VersionPlace(
                    series=series.name,
                    version=tag.version.text,
                    prerelease=tag.version.is_prerelease,
                    main_series=series is self.main,
                    version_order=order,
                    recent=self._recent is not None and tag.time >= self._recent,
                )
        for release in self._tagged.chosen(self._tags):
            if release.tag in places:
                commits = self._tagged.between(previous[release.tag], release.tag)
                yield Brought(release, previous[release.tag], commits), places[release.tag]
