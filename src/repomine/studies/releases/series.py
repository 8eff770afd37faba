"""Sorts a repository's tags into series of releases, and chooses the main one.

Tags with one name are one series. Two names are one series if the versions of one continue those of the
other, as when a project changes its prefix: the first ends, and the second starts higher. In a monorepo a new
package could seem to continue a retired one, so there the names must also be akin.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import repomine as rm

from .versions import DATES, Version, is_named_after, plain_name, version_in

_UNDATED = datetime.min.replace(tzinfo=UTC)
_PADDED_NUMBER = re.compile(r"(?<!\d)0\d")
"""`1.01` and `1.1` sort alike, but are two versions."""
_MOST_STRAGGLERS = 2
"""Releases that may still get the old prefix, out of habit, once the new one is in use."""


class VersionTag(NamedTuple):
    tag: rm.Release
    version: Version

    @property
    def time(self) -> datetime:
        return self.tag.release_time or _UNDATED


@dataclass(eq=False)
class ReleaseSeries:
    tags: list[VersionTag]
    """From the lowest version to the highest."""
    names: set[str] = field(default_factory=set)
    """All that its tags have had, in plain spelling."""

    @cached_property
    def stable(self) -> list[VersionTag]:
        """Its stable releases, or its candidates if it has no others."""
        return [tag for tag in self.tags if not tag.version.is_prerelease] or self.tags

    @cached_property
    def began(self) -> datetime:
        return min(tag.time for tag in self.tags)

    @cached_property
    def ended(self) -> datetime:
        return max(tag.time for tag in self.tags)

    @property
    def name(self) -> str:
        """That of its highest release."""
        name = self.stable[-1].version.name
        return "" if name == DATES and "" in self.names else name

    def is_called(self, typed: str) -> bool:
        """By a name that it has had, or by a whole prefix such as `ignore-` or `v`."""
        prefix = version_in(f"{typed}1.0", "")
        return plain_name(typed) in self.names or (
            prefix is not None and plain_name(prefix.name) in self.names
        )

    def previous_tags(self) -> dict[str, str | None]:
        """For each release, the highest lower one. For a stable release, that is a stable one too."""
        previous = {}
        lower: list[VersionTag] = []
        lower_stable: list[VersionTag] = []
        for tag in self.tags:
            earlier = lower if tag.version.is_prerelease else lower_stable
            below = (other for other in reversed(earlier) if other.version.key < tag.version.key)
            previous[tag.tag.tag] = next((other.tag.tag for other in below), None)
            lower.append(tag)
            if not tag.version.is_prerelease:
                lower_stable.append(tag)
        return previous


def series_of(tags: Iterable[rm.Release], project: str) -> list[ReleaseSeries]:
    """`project` is the repository's own name."""
    by_name: dict[str, list[VersionTag]] = defaultdict(list)
    for tag in tags:
        version = version_in(tag.tag, project)
        if version:
            # The project's own name is as good as none.
            name = "" if is_named_after(version.name, project) else plain_name(version.name)
            by_name[name].append(VersionTag(tag, version))
    if DATES in by_name and "" not in by_name:
        by_name[""] = by_name.pop(DATES)
    named = [_series(own, {name}) for name, own in sorted(by_name.items())]
    return _joined(sorted(named, key=lambda series: series.began))


def main_series(all_series: list[ReleaseSeries], recent: datetime) -> ReleaseSeries | None:
    """The one without a name of its own, or else the one with the most stable releases since `recent`."""

    def weight(series: ReleaseSeries) -> tuple[bool, bool, int, int]:
        stable = [tag for tag in series.tags if not tag.version.is_prerelease]
        recent_stable = [tag for tag in stable if tag.time >= recent]
        return "" in series.names, bool(stable), len(recent_stable), len(series.stable)

    return max(all_series, key=weight, default=None)


def _series(tags: list[VersionTag], names: set[str]) -> ReleaseSeries:
    releases = _each_version_once(_without_repeats(_with_letters_settled(_without_builds(tags))))
    releases.sort(key=lambda tag: (tag.version.key, tag.time, tag.tag.tag))
    return ReleaseSeries(releases, names | {plain_name(tag.version.name) for tag in tags})


def _without_builds(tags: list[VersionTag]) -> list[VersionTag]:
    """Drop the numbers of a build server, such as `v2234` beside `v4.0.2`.

    A project that goes on from `20.1` to `21` and `22` leaves its dotted versions behind. Builds only count
    along beside them, so most builds are older than the highest dotted version, though far above it.
    """
    dotted = [tag for tag in tags if len(tag.version.numbers) > 1]
    if not dotted:
        return tags
    highest = max(dotted, key=lambda tag: tag.version.key)
    next_major = highest.version.numbers[0] + 1
    far_above = [tag for tag in tags if tag.version.numbers[0] > next_major]
    older = [tag for tag in far_above if tag.time <= highest.time]
    if 2 * len(older) <= len(far_above):
        return tags
    return [tag for tag in tags if tag.version.numbers[0] <= next_major]


def _each_version_once(tags: list[VersionTag]) -> list[VersionTag]:
    """Of one version's tags on several commits, as `2.0` and `v2.0.0`, keep the fullest and then latest."""
    latest = {}
    for tag in sorted(tags, key=lambda tag: (len(tag.version.numbers), tag.time, tag.tag.tag)):
        is_padded = bool(_PADDED_NUMBER.search(tag.version.text))
        latest[tag.version.key, is_padded] = tag
    return list(latest.values())


def _with_letters_settled(tags: list[VersionTag]) -> list[VersionTag]:
    """`1.1.1b` is a patch if it came after `1.1.1`, and otherwise a beta."""
    plain_times = {tag.version.key: tag.time for tag in tags if tag.version.stage == "plain"}
    settled = []
    for tag in tags:
        numbers, _, _ = tag.version.key
        plain_time = plain_times.get(Version("", "", numbers).key)
        if tag.version.has_bare_letter and plain_time and plain_time < tag.time:
            settled.append(VersionTag(tag.tag, tag.version.at("after")))
        else:
            settled.append(tag)
    return settled


def _without_repeats(tags: list[VersionTag]) -> list[VersionTag]:
    """Of the tags on one commit, drop second spellings, and a floating `v1` beside `v1.4.2`."""
    prefixes = Counter(_prefix(tag) for tag in tags)
    by_commit: dict[str, list[VersionTag]] = defaultdict(list)
    for tag in sorted(
        tags, key=lambda tag: (-len(tag.version.numbers), -prefixes[_prefix(tag)], tag.tag.tag)
    ):
        kept = by_commit[tag.tag.commit]
        if not any(_stands_for(tag.version, fuller.version) for fuller in kept):
            kept.append(tag)
    return [tag for kept in by_commit.values() for tag in kept]


def _prefix(tag: VersionTag) -> str:
    return tag.tag.tag[: -len(tag.version.text)]


def _stands_for(version: Version, fuller: Version) -> bool:
    if version.key == fuller.key:
        return True
    length = len(version.numbers)
    is_its_start = length < len(fuller.numbers) and version.numbers == fuller.numbers[:length]
    # `1.0` beside `1.0.0rc1` is the release that the candidate became.
    return is_its_start and version.stage == "plain" and (length == 1 or not fuller.is_prerelease)


def _joined(by_start: list[ReleaseSeries]) -> list[ReleaseSeries]:
    """Let each series, from the oldest on, be taken over by the one that continues it most closely."""
    remaining = list(by_start)
    finished: list[ReleaseSeries] = []
    while remaining:
        old = remaining.pop(0)
        heirs = [new for new in remaining if _continues(old, new, by_start)]
        if heirs:
            heir = min(heirs, key=lambda new: (not _are_akin(old, new), new.tags[0].version.key))
            remaining.remove(heir)
            remaining.insert(0, _series(old.tags + heir.tags, old.names | heir.names))
        else:
            finished.append(old)
    return finished


def _continues(old: ReleaseSeries, new: ReleaseSeries, all_series: list[ReleaseSeries]) -> bool:
    """`old` began first."""
    earlier = [tag for tag in old.tags if tag.time <= new.began]
    stragglers = [tag for tag in old.tags if tag.time > new.began]
    last = earlier[-1].version
    first = new.tags[0].version
    if _are_akin(old, new):
        is_handed_over = old.ended <= new.ended and len(stragglers) <= min(
            _MOST_STRAGGLERS, len(earlier) // 2
        )
        fit = (_is_in_step(straggler, tag) for straggler in stragglers for tag in new.tags)
        return is_handed_over and last.key <= first.key and all(fit)
    others = (series for series in all_series if series.names.isdisjoint(old.names | new.names))
    is_alone = not any(series.began <= new.ended and series.ended >= old.began for series in others)
    is_next = last.key < first.key and first.numbers[0] - last.numbers[0] <= 1
    return is_alone and is_next and old.ended < new.began


def _is_in_step(one: VersionTag, other: VersionTag) -> bool:
    """Whether the later of two releases is the higher."""
    return one.version.key != other.version.key and (one.time < other.time) == (
        one.version.key < other.version.key
    )


def _are_akin(old: ReleaseSeries, new: ReleaseSeries) -> bool:
    """As `moshi-parent` and `parent`, or `tool` and `@team/tool`. A series without a name is akin to any."""
    if {"", DATES} & (old.names | new.names):
        return True
    old_name = plain_name(old.name).replace("/", "-")
    new_name = plain_name(new.name).replace("/", "-")
    return old_name.endswith(f"-{new_name}") or new_name.endswith(f"-{old_name}")
